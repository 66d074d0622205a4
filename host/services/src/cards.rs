//! The `pane-suggest` capability: cards and indicators, and what the person's choice on a card does.
//!
//! Invariant: a command is shown only after the policies have judged it, and is typed only by [`Gate::choose`],
//! which takes the person, into the job and the folder that it was judged for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::access::Access;
use super::place::Place;
use super::requests::{Draft, Sequel};
use super::{Actor, Caller, Capability, Gate, Need, Outcome, Person, Record, Refusal, Subject, Ticket};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::{label, printable};
use lockpane_session::{Input, Notice, PaneId};
use lockpane_term::input::{Chord, KeyCode, Modifiers};

/// It must be read to its end before it runs.
const MAX_COMMAND_BYTES: usize = 8000;
const MAX_EXPLANATION_BYTES: usize = 64 << 10;
const MAX_REASON_CHARS: usize = 2000;
const MAX_TITLE_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Command { line: String, reason: String },
    Explanation(String),
    Nothing(String),
    Waiting(String),
}

/// Its text is safe to draw. Only an explanation has line breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    pub id: u64,
    pub pane: PaneId,
    pub plugin: String,
    /// Who the plugin offers it for, unless that is the person.
    pub offered_for: Option<String>,
    pub title: String,
    pub content: Content,
    /// What a policy holds against the command.
    pub warning: Option<String>,
    /// It answers something that the person did.
    pub is_for_person: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Indicator {
    pub text: String,
    pub action: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum CardChoice {
    Run,
    Insert,
    Dismissed,
}

#[derive(Default)]
pub(super) struct Cards {
    /// By ticket.
    offers: BTreeMap<u64, Offer>,
    indicators: BTreeMap<(PaneId, String), (Caller, Indicator)>,
}

struct Offer {
    actor: Actor,
    card: Arc<Card>,
    occupant: u64,
    folder: PathBuf,
    sequel: Sequel,
    is_shown: bool,
}

impl Gate {
    /// The outcome is how the card ended.
    pub fn offer_card(
        &mut self,
        actor: &Actor,
        pane: PaneId,
        occupant: u64,
        title: &str,
        content: Content,
    ) -> Result<Ticket> {
        let (content, mut draft) = self.draft_card(actor, pane, content)?;
        if self.session.refresh_occupant(pane) != Some(occupant) {
            return Err(Error::not_found(format!("pane {pane} has closed, or another program has taken it")));
        }
        let folder = self.session.pane(pane)?.working_folder();
        (draft.in_order, draft.only_warns) = (true, true);
        let (ticket, sequel) = self.submit(actor, draft, |_| Ok(Value::Null))?.with_sequel();
        let card = Card {
            id: ticket.id,
            pane,
            plugin: actor.caller.subject().id(),
            offered_for: Some(actor.principal()).filter(|principal| **principal != actor.caller).map(Caller::name),
            title: label(title, MAX_TITLE_CHARS),
            content,
            warning: None,
            is_for_person: actor.for_caller.as_ref().is_some_and(|caller| *caller.subject() == Subject::Person),
        };
        let offer = Offer { actor: actor.clone(), card: card.into(), occupant, folder, sequel, is_shown: false };
        self.cards.offers.insert(ticket.id, offer);
        Ok(ticket)
    }

    /// The outcome is the policies' judgement.
    pub fn judge_suggestion(&mut self, actor: &Actor, pane: PaneId, line: String) -> Result<Ticket> {
        let (_, mut draft) = self.draft_card(actor, pane, Content::Command { line, reason: String::new() })?;
        draft.dry_run = true;
        self.submit(actor, draft, |_| Ok(Value::Null))
    }

    /// The pane's `PATH`. Its folders may be slow to read, so that is left until the gate has been let go.
    pub fn search_path(&mut self, plugin: &Caller, pane: PaneId) -> Result<String, Refusal> {
        self.admit(&plugin.into(), Need::Pane(Capability::PaneSuggest, pane))?;
        Ok(self.session.search_path(pane)?)
    }

    fn draft_card(&mut self, actor: &Actor, pane: PaneId, content: Content) -> Result<(Content, Draft)> {
        let need = Need::Pane(Capability::PaneSuggest, pane);
        if let Access::Denied(why) = self.access(actor, &need) {
            return Err(self.refuse(actor, need.action(), &need.resource(), why));
        }
        let content = made_safe(content)?;
        self.session.refresh_occupant(pane);
        let target = self.session.pane(pane)?;
        let mut draft = Draft::new(need.action(), "a card with no command", vec![need]);
        if let Content::Command { line, .. } = &content {
            if target.pid().is_none() || target.status.agent().is_some() {
                return Err(Error::invalid(format!("pane {pane} holds no shell to run a command in; choose another")));
            }
            let place = Place::of(&self.session, actor, None, &target.working_folder());
            let mut case = self.command_case(actor, line.clone(), &place, Some(pane));
            let program = target.job().processes.first().map(|leader| &leader.executable);
            case.context.extend([("typed".to_owned(), json!(true)), ("program".to_owned(), json!(program))]);
            (draft.resource, draft.cases) = (line.clone(), vec![case]);
        }
        Ok((content, draft))
    }

    pub fn withdraw_card(&mut self, plugin: &Caller, id: u64) -> Result<(), Refusal> {
        self.admit_holder(plugin, Need::Any(Capability::PaneSuggest))?;
        if self.cards.offers.get(&id).is_none_or(|offer| offer.actor.caller != *plugin) {
            return Err(Error::not_found(format!("card {id} has gone, or is not this plugin's")).into());
        }
        self.close_card(id, Ok("withdrawn".into()));
        Ok(())
    }

    pub fn indicate(&mut self, plugin: &Caller, pane: PaneId, indicator: Option<Indicator>) -> Result<(), Refusal> {
        let need = Need::Pane(Capability::PaneSuggest, pane);
        let key = (pane, plugin.subject().id());
        match indicator {
            Some(Indicator { text, action }) => {
                self.admit(&plugin.into(), need)?;
                self.session.pane(pane)?;
                let indicator = Indicator { text: label(&text, MAX_TITLE_CHARS), action };
                self.cards.indicators.insert(key, (plugin.clone(), indicator));
            }
            None => {
                self.admit_holder(plugin, need)?;
                self.cards.indicators.remove(&key);
            }
        }
        self.session.redraw_chrome();
        Ok(())
    }

    /// Oldest first.
    pub fn cards(&self, _: &Person) -> impl DoubleEndedIterator<Item = &Arc<Card>> {
        self.cards.offers.values().filter(|offer| offer.is_shown).map(|offer| &offer.card)
    }

    /// Each with its pane and its plugin.
    pub fn indicators(&self, _: &Person) -> Vec<(PaneId, String, Indicator)> {
        let each = self.cards.indicators.iter();
        each.map(|((pane, plugin), (_, indicator))| (*pane, plugin.clone(), indicator.clone())).collect()
    }

    /// On an error nothing has been typed, and the card stays.
    pub fn choose(&mut self, _: &Person, id: u64, choice: CardChoice) -> Result<()> {
        self.advance_cards();
        let offer = self.cards.offers.get(&id).filter(|offer| offer.is_shown);
        let Offer { actor, card, folder, .. } = offer.ok_or_else(|| Error::not_found("that card has gone"))?;
        if let (Content::Command { line, .. }, CardChoice::Run | CardChoice::Insert) = (&card.content, choice) {
            let (pane, mut inputs) = (self.session.pane(card.pane)?, vec![Input::Paste(line.clone().into_bytes())]);
            let prompt = pane.prompt_state().ok_or_else(|| Error::failed("not typed: the pane is not at a prompt"))?;
            if choice == CardChoice::Run {
                if !prompt.is_empty {
                    return Err(Error::failed("not run: the prompt line is not empty; Tab inserts it"));
                }
                if pane.working_folder() != *folder {
                    return Err(Error::failed("not run: the folder has changed; Tab inserts it"));
                }
                inputs.push(Input::Key(Chord { code: KeyCode::Enter, modifiers: Modifiers::empty() }.into()));
            }
            let record = Record::new(actor, &format!("{choice}-suggestion"), line, Outcome::Approved);
            let (pane, reason) = (card.pane, card.warning.clone());
            self.audit(Record { pane: Some(pane.0), reason, ..record })?;
            self.session.type_as_person(pane, &inputs)?;
        }
        self.close_card(id, Ok(choice.to_string().into()));
        Ok(())
    }

    /// Another line has been entered in the pane, so what was offered for the last one is out of date.
    pub fn lapse_cards(&mut self, pane: PaneId) {
        let there = self.cards.offers.iter().filter(|(_, offer)| offer.card.pane == pane).map(|(&id, _)| id);
        there.collect::<Vec<_>>().into_iter().for_each(|id| self.close_card(id, Ok("lapsed".into())));
    }

    /// Shows the cards that have been allowed, and removes whatever has lost its grant, its caller or its pane.
    pub(super) fn advance_cards(&mut self) {
        for id in self.cards.offers.keys().copied().collect::<Vec<_>>() {
            let Some(offer) = self.cards.offers.get_mut(&id) else { continue };
            let (pane, decision) = (offer.card.pane, offer.sequel.take_decision());
            let has_left = self.session.refresh_occupant(pane) != Some(offer.occupant);
            let access = self.access(&self.cards.offers[&id].actor, &Need::Pane(Capability::PaneSuggest, pane));
            match (access, decision) {
                _ if has_left => self.close_card(id, Ok("lapsed".into())),
                (Access::Denied(why), _) => self.close_card(id, Err(Error::denied(why))),
                (_, Some(Err(error))) => self.close_card(id, Err(error)),
                (_, Some(Ok(warning))) => self.show_card(id, warning.as_str()),
                (_, None) => {}
            }
        }
        for (key, (plugin, indicator)) in std::mem::take(&mut self.cards.indicators) {
            let access = self.access(&(&plugin).into(), &Need::Pane(Capability::PaneSuggest, key.0));
            match self.session.pane(key.0).is_ok() && !matches!(access, Access::Denied(_)) {
                true => drop(self.cards.indicators.insert(key, (plugin, indicator))),
                false => self.session.redraw_chrome(),
            }
        }
    }

    fn show_card(&mut self, id: u64, warning: Option<&str>) {
        let Some(offer) = self.cards.offers.get_mut(&id) else { return };
        (offer.is_shown, Arc::make_mut(&mut offer.card).warning) = (true, warning.map(String::from));
        let (card, sender) = (offer.card.clone(), offer.actor.caller.subject().clone());
        let replaced = self.cards.offers.range(..id).map(|(_, offer)| &offer.card);
        let replaced = replaced.filter(|old| (old.pane, &old.plugin) == (card.pane, &card.plugin)).map(|old| old.id);
        replaced.collect::<Vec<_>>().into_iter().for_each(|old| self.close_card(old, Ok("withdrawn".into())));
        if matches!(card.content, Content::Command { .. }) && self.may_notify(&sender) {
            let text = format!("{} offers a command in pane {}", card.plugin, card.pane);
            self.session.notify(Notice::about(card.pane, &text));
        }
        self.session.redraw_chrome();
    }

    fn close_card(&mut self, id: u64, outcome: Result<Value>) {
        self.end(id, Outcome::Withdrawn, Error::denied("the card went before it was shown"));
        if let Some(offer) = self.cards.offers.remove(&id) {
            offer.sequel.settle(outcome);
            self.session.redraw_chrome();
        }
    }
}

/// A command is refused rather than tidied: what is judged, shown and typed must be the same text.
fn made_safe(content: Content) -> Result<Content> {
    Ok(match content {
        Content::Command { line, .. } if line.len() > MAX_COMMAND_BYTES => {
            return Err(Error::limit(format!("a command on a card is limited to {MAX_COMMAND_BYTES} bytes")));
        }
        Content::Command { line, .. } if line.trim().is_empty() || printable(&line) != line => {
            let rule = "a command on a card is one line, with no control, direction or invisible character";
            return Err(Error::invalid(rule));
        }
        Content::Command { line, reason } => Content::Command { line, reason: label(&reason, MAX_REASON_CHARS) },
        Content::Explanation(text) if text.len() > MAX_EXPLANATION_BYTES => {
            return Err(Error::limit(format!("an explanation is limited to {} KiB", MAX_EXPLANATION_BYTES >> 10)));
        }
        Content::Explanation(text) => {
            let text = text.trim_end().replace('\t', "    ");
            Content::Explanation(text.lines().map(printable).collect::<Vec<_>>().join("\n"))
        }
        Content::Nothing(why) => Content::Nothing(label(&why, MAX_REASON_CHARS)),
        Content::Waiting(what) => Content::Waiting(label(&what, MAX_REASON_CHARS)),
    })
}
