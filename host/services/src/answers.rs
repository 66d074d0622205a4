//! Answers that the person asked to have remembered.
//!
//! A yes is remembered no wider than it was given: a command for that exact text in that folder, and a grant for
//! that subject. A policy's `deny` is never overridden, because these are consulted only in place of asking.
//!
//! The file holds no secret: a command with one in it is stored masked, and is recognised by a digest.

use std::cell::LazyCell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::access::Access;
use super::answer_digest::DigestKey;
use super::approvals::Asking;
use super::requests::{Draft, Request, Stage};
use super::{Caller, Case, Choice, Gate, Need, Outcome, Person, Record, Subject, Ticket};
use lockpane_base::error::{Error, Result};
use lockpane_base::mask::{MASK, mask};
use lockpane_session::PaneId;
use lockpane_session::keeper::Nameplate;
use lockpane_system::config::{FormatVersion, Paths, parse_toml, read_text, write_atomically};

/// A plugin that was told no cannot ask for the same grant again for this long.
const COOLING_OFF: Duration = Duration::from_secs(60);

const FILE_HEADER: &str = "# What you have answered \"always\" to. Remove an entry to be asked again.\nversion = 1\n\n";

/// Comes between the action and the digest of a masked resource. An earlier lockpane refuses a file with a new key or
/// version, and would take the masked text for a command, but it matches nothing to an action that it does not know.
const DIGEST_MARK: &str = " hmac-sha256:";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    /// A subject as the audit log writes it, with a plugin's origin after `@`; or `panes` for any pane.
    subject: String,
    action: String,
    /// Left out, any.
    resource: Option<String>,
    cwd: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct AnswersFile {
    #[serde(default, skip_serializing, rename = "version")]
    _version: FormatVersion<1>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    allow: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Life {
    Job(PaneId, u64),
    Pane(PaneId),
    Stored,
}

/// One remembered answer, as it is listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]

pub struct Remembered {
    pub id: u64,
    pub subject: String,
    pub action: String,
    pub resource: Option<String>,
    pub cwd: Option<String>,
    /// In words.
    pub lasts: String,
}

/// The answers that are in no file, for the next server.
#[derive(Serialize, Deserialize)]
pub(super) struct Transient(Vec<(Rule, Life)>);

pub(super) struct Answers {
    file: PathBuf,
    key: DigestKey,
    kept: Vec<(u64, Rule, Life)>,
    last_id: u64,
    refused: Vec<(Subject, Vec<Need>, Instant)>,
}

impl Answers {
    pub fn new(paths: &Paths) -> Self {
        let (file, key) = (paths.config.join("answers.toml"), DigestKey::new(paths));
        Self { file, key, kept: Vec::new(), last_id: 0, refused: Vec::new() }
    }

    pub fn transient(&self) -> Transient {
        let each = self.kept.iter().filter(|(.., life)| *life != Life::Stored);
        Transient(each.map(|(_, rule, life)| (rule.clone(), *life)).collect())
    }

    pub fn take_over(&mut self, Transient(answers): Transient) {
        answers.into_iter().for_each(|(rule, life)| self.keep(rule, life));
    }

    pub fn note_refusal(&mut self, request: &Request) {
        let now = Instant::now();
        self.refused.retain(|(_, _, until)| now < *until);
        if request.draft.shared && request.actor.plugin().is_some() && request.actor.for_caller.is_none() {
            self.refused.push((request.actor.caller.subject().clone(), request.draft.needs.clone(), now + COOLING_OFF));
        }
    }

    pub fn was_just_refused(&self, request: &Request, now: Instant) -> bool {
        let asked = (request.actor.caller.subject(), &request.draft.needs);
        request.draft.shared
            && self.refused.iter().any(|(subject, needs, until)| (subject, needs) == asked && now < *until)
    }

    pub fn forget_refusals(&mut self) {
        self.refused.clear();
    }

    fn keep(&mut self, rule: Rule, life: Life) {
        if !self.kept.iter().any(|(_, kept, its_life)| (kept, *its_life) == (&rule, life)) {
            self.last_id += 1;
            self.kept.push((self.last_id, rule, life));
        }
    }

    fn read(&self) -> Result<Vec<Rule>> {
        Ok(parse_toml::<AnswersFile>(&read_text(&self.file)?.unwrap_or_default(), self.file.display())?.allow)
    }

    fn reload(&mut self) -> Result<()> {
        let stored = self.read()?;
        if stored.iter().any(|rule| rule.digest().is_some()) {
            self.key.load();
        }
        self.kept.retain(|(_, rule, life)| *life != Life::Stored || stored.contains(rule));
        stored.into_iter().for_each(|rule| self.keep(rule, Life::Stored));
        Ok(())
    }

    /// The rule as the file is to hold it. `shown` is its resource, masked.
    fn concealed(&mut self, rule: Rule, shown: Option<String>) -> Result<Rule> {
        let Some(resource) = rule.resource.as_ref().filter(|_| rule.resource != shown) else { return Ok(rule) };
        let action = format!("{}{DIGEST_MARK}{}", rule.action, self.key.new_digest(resource)?);
        Ok(Rule { action, resource: shown, ..rule })
    }

    fn has_secret_in_clear(&self) -> bool {
        self.kept.iter().any(|(_, rule, life)| *life == Life::Stored && rule.has_secret_in_clear())
    }

    /// Masks the entries that an earlier lockpane, or a hand, wrote in clear. The rest of the file stays as it is.
    fn conceal_stored(&mut self) -> Result<()> {
        let text = read_text(&self.file)?.unwrap_or_default();
        let rules = parse_toml::<AnswersFile>(&text, self.file.display())?.allow;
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
        write_atomically(&self.file, document.to_string().as_bytes())
            .map_err(|error| Error::failed(format!("cannot write {}: {error}", self.file.display())))?;
        self.reload()
    }

    /// Reads the file first, so that other sessions' answers survive and a damaged file is never overwritten.
    fn edit(&mut self, edit: impl FnOnce(&mut Vec<Rule>)) -> Result<()> {
        let mut file = AnswersFile { allow: self.read()?, ..AnswersFile::default() };
        edit(&mut file.allow);
        let cannot =
            |error: &dyn std::error::Error| Error::failed(format!("cannot write {}: {error}", self.file.display()));
        let text = FILE_HEADER.to_owned() + &toml::to_string(&file).map_err(|error| cannot(&error))?;
        write_atomically(&self.file, text.as_bytes()).map_err(|error| cannot(&error))?;
        self.reload()
    }
}

impl Gate {
    /// A bad edit keeps the last good answers.
    pub fn reload_answers(&mut self) {
        let known = self.answers.last_id;
        let problem = self.answers.reload().err();
        let added = self.answers.kept.iter().filter(|(id, ..)| *id > known && self.session.has_begun());
        for rule in added.map(|(_, rule, _)| rule.to_string()).collect::<Vec<_>>() {
            self.audit_edit("answers.toml", &rule);
        }
        // An earlier lockpane cannot match a digest. So this waits until no other session is running, and until this
        // server is past its trial, after which the earlier binary does not come back.
        let is_other = |keeper: &Nameplate| keeper.uses(self.paths()) && keeper.session != self.session_name();
        let is_alone = || !Nameplate::all().iter().any(is_other);
        if problem.is_none()
            && self.keeping.is_some()
            && self.answers.has_secret_in_clear()
            && is_alone()
            && let Err(error) = self.answers.conceal_stored()
        {
            tracing::warn!("answers.toml still holds a secret in clear: {error}");
        }
        self.session.set_problem("answers", problem.as_ref().map(|error| error.message.as_str()));
    }

    pub fn remembered(&self, _: &Person) -> Vec<Remembered> {
        self.list_remembered()
    }

    /// The outcome is a list of [`Remembered`].
    pub fn ask_for_remembered(&mut self, caller: &Caller) -> Result<Ticket> {
        let draft = Draft::new("list-answers", "the remembered answers", vec![Need::Person]);
        self.submit(&caller.into(), draft, |gate| Ok(serde_json::json!(gate.list_remembered())))
    }

    pub fn forget_answer(&mut self, caller: &Caller, id: u64) -> Result<Ticket> {
        let found = self.answers.kept.iter().find(|(kept, ..)| *kept == id).cloned();
        let (_, rule, life) = found
            .ok_or_else(|| Error::not_found(format!("there is no remembered answer {id}; see `lockpane answers`")))?;
        let draft = Draft::new("forget-answer", rule.to_string(), vec![Need::Person]);
        self.submit(&caller.into(), draft, move |gate| {
            if life == Life::Stored {
                gate.answers.edit(|stored| stored.retain(|other| *other != rule))?;
            }
            gate.answers.kept.retain(|(kept, ..)| *kept != id);
            gate.session.redraw_chrome();
            Ok(Value::Null)
        })
    }

    pub(super) fn remembers_grant(&self, subject: &Subject, need: &Need) -> bool {
        need.capability().is_some() && !self.answers.kept.is_empty() && self.remembers(&self.grant_rule(subject, need))
    }

    /// Whether the person has already said yes to all that the request would run.
    pub(super) fn remembers_cases(&self, request: &Request) -> bool {
        let subject = request.actor.principal().subject();
        let is_remembered = |case: &Case| {
            let rule = self.case_rule(subject, case);
            self.remembers(&rule)
                || matches!(subject, Subject::Pane(_)) && self.remembers(&Rule { subject: "panes".into(), ..rule })
        };
        can_remember_cases(request) && request.draft.cases.iter().all(is_remembered)
    }

    pub(super) fn choices(&self, request: &Request, asking: &Asking) -> Vec<(Choice, String)> {
        let mut choices = vec![(Choice::Once, "this once".to_owned())];
        if request.draft.needs.contains(&Need::Person) || asking.about_cases && !can_remember_cases(request) {
            return choices;
        }
        let principal = request.actor.principal();
        if let Some(pane) = principal.pane().or(request.draft.pane) {
            choices.push((Choice::Pane, format!("until the program in pane {pane} ends")));
        }
        let always = match principal.subject() {
            Subject::Pane(pane) if asking.about_grant => format!("for as long as pane {pane} is open"),
            _ if asking.about_grant => format!("always let {} do this", principal.name()),
            _ => "always, for exactly this in this folder".to_owned(),
        };
        choices.push((Choice::Always, always));
        choices
    }

    pub(super) fn remember(&mut self, id: u64, choice: Choice) -> Result<()> {
        let request = &self.requests.open[&id];
        let Stage::Asking(asking) = &request.stage else { return Ok(()) };
        let principal = request.actor.principal();
        let pane = principal.pane().or(request.draft.pane);
        let job = pane.and_then(|pane| Some(Life::Job(pane, self.session.refresh_occupant(pane)?)));
        let life = match (choice, principal.subject(), job) {
            (Choice::Pane, _, Some(job)) => job,
            // A pane's number means nothing in a later session.
            (Choice::Always, Subject::Pane(pane), _) if asking.about_grant => Life::Pane(*pane),
            (Choice::Always, ..) => Life::Stored,
            _ => return Ok(()),
        };
        let mut rules = Vec::new();
        for (party, need) in
            request.actor.parties().flat_map(|party| request.draft.needs.iter().map(move |need| (party, need)))
        {
            if matches!(self.access(&party.into(), need), Access::Ask(_)) && asking.about_grant {
                let rule = self.grant_rule(party.subject(), need);
                rules.push(Rule {
                    resource: rule.resource.filter(|_| life != Life::Stored || need.pane().is_none()),
                    ..rule
                });
            }
        }
        for case in request.draft.cases.iter().filter(|_| asking.about_cases) {
            let rule = self.case_rule(principal.subject(), case);
            let any_pane = life == Life::Stored && matches!(principal.subject(), Subject::Pane(_));
            rules.push(if any_pane { Rule { subject: "panes".into(), ..rule } } else { rule });
        }
        // Some secrets are known only by how they were typed, as at a password prompt.
        let typed_secret = request.draft.logged.as_ref().is_some_and(|logged| {
            logged.resource.contains(MASK) || logged.line.as_ref().is_some_and(|line| line.contains(MASK))
        });
        for rule in rules {
            let is_hidden_whole = typed_secret && rule.cwd.is_some() && !rule.has_secret_in_clear();
            let shown = if is_hidden_whole { Some(MASK.to_owned()) } else { rule.masked_resource() };
            let logged = Rule { resource: shown.clone(), ..rule.clone() }.to_string();
            self.audit(Record {
                request: Some(id),
                ..Record::by_person("remember-answer", &logged, Outcome::Allowed)
            })?;
            match life {
                Life::Stored => {
                    let rule = self.answers.concealed(rule, shown)?;
                    self.answers.edit(|stored| stored.push(rule))?;
                }
                life => self.answers.keep(rule, life),
            }
        }
        self.session.redraw_chrome();
        Ok(())
    }

    /// Drops the answers whose pane or job has gone.
    pub(super) fn prune_answers(&mut self) {
        let kept = std::mem::take(&mut self.answers.kept);
        self.answers.kept = kept.into_iter().filter(|(_, _, life)| self.is_current(*life)).collect();
    }

    fn list_remembered(&self) -> Vec<Remembered> {
        let listed = self.answers.kept.iter().cloned().map(|(id, rule, life)| {
            let (action, resource) = (rule.bare_action().to_owned(), rule.masked_resource());
            let lasts = match life {
                Life::Job(pane, _) => format!("until the program in pane {pane} ends"),
                Life::Pane(pane) => format!("until pane {pane} closes"),
                Life::Stored => "always".to_owned(),
            };
            Remembered { id, subject: rule.subject, action, resource, cwd: rule.cwd, lasts }
        });
        listed.collect()
    }

    fn remembers(&self, wanted: &Rule) -> bool {
        let digest = LazyCell::new(|| self.answers.key.digest(wanted.resource.as_ref()?));
        self.answers.kept.iter().any(|(_, rule, life)| {
            (&rule.subject, rule.bare_action(), &rule.cwd) == (&wanted.subject, &*wanted.action, &wanted.cwd)
                && match rule.digest() {
                    Some(kept) => digest.as_deref() == Some(kept),
                    None => rule.resource.is_none() || rule.resource == wanted.resource,
                }
                && self.is_current(*life)
        })
    }

    fn is_current(&self, life: Life) -> bool {
        match life {
            Life::Job(pane, occupant) => self.session.pane(pane).is_ok_and(|pane| pane.still_holds(occupant)),
            Life::Pane(pane) => self.session.pane(pane).is_ok(),
            Life::Stored => true,
        }
    }

    fn grant_rule(&self, subject: &Subject, need: &Need) -> Rule {
        Rule {
            subject: self.lasting_name(subject),
            action: need.action().into(),
            resource: Some(need.resource()),
            cwd: None,
        }
    }

    fn case_rule(&self, subject: &Subject, case: &Case) -> Rule {
        let (resource, cwd) = (Some(case.resource.id.clone()), Some(case.cwd().to_owned()));
        Rule { subject: self.lasting_name(subject), action: case.action.clone(), resource, cwd }
    }

    /// With its origin, so that no plugin inherits an answer by taking a name.
    fn lasting_name(&self, subject: &Subject) -> String {
        match subject {
            Subject::Plugin(name) => {
                format!("{subject}@{}", self.plugins.get(&**name).map_or("", |plugin| &plugin.origin))
            }
            Subject::Program(holder) => {
                format!("{subject}@{}", self.plugins.get(&holder.plugin).map_or("", |plugin| &plugin.origin))
            }
            _ => subject.to_string(),
        }
    }
}

/// The text of an uncertain line does not say what would run, nor does that of one typed ahead say where.
fn can_remember_cases(request: &Request) -> bool {
    let cases = &request.draft.cases;
    !cases.is_empty() && cases.iter().all(|case| !case.is_uncertain() && !case.context.contains_key("runs_first"))
}

impl Rule {
    fn bare_action(&self) -> &str {
        self.action.split_once(DIGEST_MARK).map_or(&self.action, |(action, _)| action)
    }

    fn digest(&self) -> Option<&str> {
        self.action.split_once(DIGEST_MARK).map(|(_, digest)| digest)
    }

    fn masked_resource(&self) -> Option<String> {
        self.resource.as_deref().map(|resource| mask(resource).into_owned())
    }

    fn has_secret_in_clear(&self) -> bool {
        self.digest().is_none() && self.masked_resource() != self.resource
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {} {}", self.subject, self.bare_action(), self.resource.as_deref().unwrap_or("anything"))?;
        self.cwd.iter().try_for_each(|cwd| write!(f, " in {cwd}"))
    }
}
