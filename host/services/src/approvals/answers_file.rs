//! `answers.toml`, which every session shares.
//!
//! The file holds no secret: a command with one in it is stored masked, and is recognised by a digest.

use std::path::PathBuf;

use lockpane_base::error::{Error, Result};
use lockpane_base::mask::MASK;
use lockpane_gate::{Lifetime, NewRules, Outcome, Record, Rule};
use lockpane_session::keeper::KeeperInfo;
use lockpane_system::config::{FormatVersion, Paths, parse_toml, read_text, write_atomically};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::digest_key::DigestKey;
use crate::Shared;
use crate::audit::{self, AuditFile};

const FILE_HEADER: &str = "# What you have answered \"always\" to. Remove an entry to be asked again.\nversion = 1\n\n";

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default, skip_serializing, rename = "version")]
    _version: FormatVersion<1>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    allow: Vec<Rule>,
}

/// Its methods use the disk, so none is called under the session's lock.
pub(crate) struct AnswersFile {
    path: PathBuf,
    key: DigestKey,
    /// This is held from reading the file until the gate has been told, so that older contents never follow newer.
    turn: Mutex<()>,
}

impl AnswersFile {
    pub fn new(paths: &Paths) -> Self {
        Self { path: paths.config.join("answers.toml"), key: DigestKey::new(paths), turn: Mutex::default() }
    }

    /// A bad edit keeps the last good answers.
    fn reload(&self, shared: &Shared) {
        let _turn = self.turn.lock();
        let read = self.tell_gate(shared, true);
        let (launcher, is_keeping) = shared.with(|core| {
            core.broker.session.set_problem("answers", read.as_ref().err().map(|error| error.message.as_str()));
            (core.session().launcher().clone(), core.journal().is_keeping())
        });
        // An earlier lockpane cannot match a digest. So this waits until no other session is running, and until this
        // server is past its trial, after which the earlier binary does not come back.
        let is_other = |keeper: &KeeperInfo| keeper.uses(&launcher.paths) && keeper.session != launcher.name;
        if is_keeping
            && read.is_ok_and(|rules| rules.iter().any(Rule::has_secret_in_clear))
            && !KeeperInfo::all().iter().any(is_other)
            && let Err(error) = self.conceal_stored().and_then(|()| self.tell_gate(shared, false))
        {
            tracing::warn!("answers.toml still holds a secret in clear: {error}");
        }
    }

    /// Records each of the new rules, and keeps it. `is_secret` says that the request's text is known to be a secret
    /// only by how it was typed, as at a password prompt.
    pub fn learn(
        &self,
        shared: &Shared,
        log: &AuditFile,
        request: u64,
        new_rules: NewRules,
        is_secret: bool,
    ) -> Result<()> {
        for rule in new_rules.rules {
            let is_hidden_whole = is_secret && rule.cwd.is_some() && !rule.has_secret_in_clear();
            let shown = if is_hidden_whole { Some(MASK.to_owned()) } else { rule.masked_resource() };
            let logged = Rule { resource: shown.clone(), ..rule.clone() }.to_string();
            log.append(Record {
                request: Some(request),
                ..Record::by_person("remember-answer", &logged, Outcome::Allowed)
            })?;
            if new_rules.lifetime == Lifetime::Stored {
                let rule = self.concealed(rule, shown)?;
                self.edit(shared, |stored| stored.push(rule))?;
            } else {
                shared.with(|core| core.broker.gate.rights.answers.keep(rule, new_rules.lifetime));
            }
        }
        Ok(())
    }

    /// Reads the file first, so that other sessions' answers survive and a damaged file is never overwritten.
    pub fn edit(&self, shared: &Shared, edit: impl FnOnce(&mut Vec<Rule>)) -> Result<()> {
        let _turn = self.turn.lock();
        let mut document = Document { allow: self.read()?.1, ..Document::default() };
        edit(&mut document.allow);
        self.write(
            &(FILE_HEADER.to_owned() + &toml::to_string(&document).map_err(|error| self.cannot_write(&error))?),
        )?;
        self.tell_gate(shared, false).map(drop)
    }

    /// With `is_by_hand`, a rule that is new came from outside this server, and so has yet to be recorded.
    fn tell_gate(&self, shared: &Shared, is_by_hand: bool) -> Result<Vec<Rule>> {
        let (_, rules) = self.read()?;
        let key = rules.iter().any(|rule| rule.digest().is_some()).then(|| self.key.load()).flatten();
        shared.with(|core| {
            let added = core.broker.gate.rights.answers.set_stored(rules.clone(), key);
            let is_news = is_by_hand && core.session().has_begun();
            for rule in added.iter().filter(|_| is_news) {
                audit::note_edit(&mut core.broker, "answers.toml", &rule.to_string());
            }
        });
        Ok(rules)
    }

    fn read(&self) -> Result<(String, Vec<Rule>)> {
        let text = read_text(&self.path)?.unwrap_or_default();
        parse_toml::<Document>(&text, self.path.display()).map(|document| (text, document.allow)).map_err(Into::into)
    }

    fn write(&self, text: &str) -> Result<()> {
        write_atomically(&self.path, text.as_bytes()).map_err(|error| self.cannot_write(&error))
    }

    fn cannot_write(&self, error: &dyn std::error::Error) -> Error {
        Error::failed(format!("cannot write {}: {error}", self.path.display()))
    }

    /// Returns the rule as the file is to hold it. `shown` is its resource, masked.
    fn concealed(&self, rule: Rule, shown: Option<String>) -> Result<Rule> {
        match rule.resource.is_none() || rule.resource == shown {
            true => Ok(rule),
            false => Ok(rule.concealed(shown, &self.key.load_or_create()?)),
        }
    }

    /// Masks the entries that an earlier lockpane, or the person, wrote in clear. The rest of the file stays as it is.
    fn conceal_stored(&self) -> Result<()> {
        let (text, rules) = self.read()?;
        let mut document: toml_edit::DocumentMut = text.parse().map_err(|error| Error::failed(format!("{error}")))?;
        for (index, rule) in rules.into_iter().enumerate().filter(|(_, rule)| rule.has_secret_in_clear()) {
            let Rule { action, resource, .. } = self.concealed(rule.clone(), rule.masked_resource())?;
            for (key, new) in [("action", action), ("resource", resource.unwrap_or_default())] {
                let Some(old) = document["allow"][index][key].as_value_mut() else { continue };
                let decor = old.decor().clone();
                *old = new.into();
                *old.decor_mut() = decor;
            }
        }
        self.write(&document.to_string())
    }
}

impl Shared {
    /// This reads the disk.
    pub fn reload_answers(&self) {
        self.with(|core| core.approvals().file.clone()).reload(self);
    }
}
