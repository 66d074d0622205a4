//! The rules that one file, or the config table, adds to the floor.
//!
//! Invariant: a mistake never loosens anything. Until it is mended, the last good rules that deny still do, none
//! allows, and everything else asks, since the broken text may hold a deny that has never been read.

use lockpane_sdk::config::ConfigError;

use crate::rules::{Rule, Verdict, parse_rules};

#[derive(Default)]
pub struct Source {
    rules: Vec<Rule>,
    mistake: Option<String>,
    warning: Option<String>,
}

impl Source {
    pub fn read_own(&mut self, file: &str, text: &str) {
        self.update(parse_rules(file, text));
    }

    /// A repository can only tighten.
    pub fn read_repository(&mut self, file: &str, text: &str) {
        self.read_own(file, text);
        let allowing = self.rules.extract_if(.., |rule| rule.verdict == Verdict::Allow);
        let ids: Vec<_> = allowing.map(|rule| rule.id).collect();
        self.warning = (!ids.is_empty()).then(|| {
            format!("{file}: a repository's rules can only ask or deny, so these are ignored: {}", ids.join(", "))
        });
    }

    pub(crate) fn update(&mut self, read: Result<Vec<Rule>, ConfigError>) {
        match read {
            Ok(rules) => *self = Self { rules, ..Self::default() },
            Err(mistake) => self.fail(mistake.to_string()),
        }
    }

    pub(crate) fn fail(&mut self, mistake: String) {
        self.rules.retain(|rule| rule.verdict == Verdict::Deny);
        self.mistake = Some(mistake);
    }

    /// Takes only the rules that deny, from a text that was good earlier.
    pub(crate) fn deny_as(&mut self, earlier: Vec<Rule>) {
        self.rules = earlier.into_iter().filter(|rule| rule.verdict == Verdict::Deny).collect();
    }

    /// A file is empty for a moment while it is being saved, so only removing it drops what it denied.
    pub(crate) fn note_emptied(&mut self, file: &str) {
        self.rules.retain(|rule| rule.verdict == Verdict::Deny);
        self.mistake = None;
        let warning = || format!("{file} is empty; its last deny rules apply until it is removed or rewritten");
        self.warning = (!self.rules.is_empty()).then(warning);
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub(crate) fn mistake(&self) -> Option<&str> {
        self.mistake.as_deref()
    }

    /// What the person should be told.
    pub fn problem(&self) -> Option<String> {
        let mistake = self.mistake.as_ref().map(|mistake| format!("{mistake}. The guard asks until this is mended"));
        mistake.or_else(|| self.warning.clone())
    }
}
