//! The `pane-suggest` capability: cards and indicators, and what the person's choice on a card does.
//!
//! Invariant: a command is shown only after the policies have judged it, and is typed only by [`Cards::choose`],
//! which takes the person, into the job and the folder that it was judged for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lockpane_base::error::{Error, Result};
use lockpane_base::text::{label, printable};
use lockpane_gate::{Actor, Caller, Kind, Outcome, Person, Record, Request, Subject, Use};
use lockpane_session::{Input, Notice, PaneId};
use serde_json::{Value, json};

use crate::background::Lane;
use crate::broker::{Broker, Job, Payload};
use crate::panes::status::Notices;
use crate::policy::place::{Origin, command_case};
use crate::ticket::Reply;
use crate::{Receipt, Refusal, Ticket};

/// A command is not typed later than this after the person chose it, since they may have turned to something else.
const CHOICE_LIFE: Duration = Duration::from_secs(5);

/// The person must be able to read a command to its end before it runs.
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
    /// A policy's objection to the command.
    pub warning: Option<String>,
    /// The card responds to something that the person did.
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

/// The outcome of an offer.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CardEnding {
    Run,
    Insert,
    Dismissed,
    Withdrawn,
    Lapsed,
}

#[derive(Default)]
pub(crate) struct State {
    /// The offers are keyed by ticket number.
    offers: BTreeMap<u64, Offer>,
    indicators: BTreeMap<(PaneId, String), (Caller, Indicator)>,
}

struct Offer {
    actor: Actor,
    card: Arc<Card>,
    occupant: u64,
    folder: PathBuf,
    reply: Reply,
    is_shown: bool,
}

pub struct Cards<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
    pub(crate) notices: &'a mut Notices,
}

impl<'a> Cards<'a> {
    /// The outcome is how the card ended.
    pub fn offer(
        &mut self,
        actor: &Actor,
        pane: PaneId,
        occupant: u64,
        title: &str,
        content: Content,
    ) -> Result<Ticket> {
        let (content, request, payload) = self.draft(actor, pane, content, Kind::Suggestion)?;
        let target = self.broker.session.pane(pane)?;
        if target.job().occupant != occupant {
            return Err(Error::not_found(format!("pane {pane} has closed, or another program has taken it")));
        }
        let folder = target.folders().working();
        let ticket = self.broker.submit(actor, Use::Suggest(pane), request, payload, |_| Job::ShowCard)?;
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
        let offer = Offer {
            actor: actor.clone(),
            card: card.into(),
            occupant,
            folder,
            reply: self.broker.take_reply(ticket.id),
            is_shown: false,
        };
        self.state.offers.insert(ticket.id, offer);
        Ok(ticket)
    }

    /// The outcome is the policies' judgement.
    pub fn judge(&mut self, actor: &Actor, pane: PaneId, line: String) -> Result<Ticket> {
        let (_, request, payload) =
            self.draft(actor, pane, Content::Command { line, reason: String::new() }, Kind::DryRun)?;
        self.broker.submit(actor, Use::Suggest(pane), request, payload, |_| Job::Nothing)
    }

    /// Returns the pane's `PATH`. Its folders may be slow to read, so that is left until the lock has been let go.
    pub fn search_path(&mut self, plugin: &Caller, pane: PaneId) -> Result<String, Refusal> {
        let _ = self.broker.admit(&plugin.into(), Use::Suggest(pane))?;
        Ok(self.broker.session.launcher().search_path(self.broker.session.pane(pane)?))
    }

    /// Another plugin's card is left alone.
    pub(crate) fn withdraw(&mut self, plugin: &Caller, id: u64) {
        if self.state.offers.get(&id).is_some_and(|offer| offer.actor.caller == *plugin) {
            self.close(id, Ok(json!(CardEnding::Withdrawn)));
        }
    }

    pub fn indicate(&mut self, plugin: &Caller, pane: PaneId, indicator: Option<&Indicator>) -> Result<(), Refusal> {
        let key = (pane, plugin.subject().id());
        match indicator {
            Some(Indicator { text, action }) => {
                let _ = self.broker.admit(&plugin.into(), Use::Suggest(pane))?;
                self.broker.session.pane(pane)?;
                let indicator = Indicator { text: label(text, MAX_TITLE_CHARS), action: action.clone() };
                self.state.indicators.insert(key, (plugin.clone(), indicator));
            }
            None => {
                self.broker.refuse_if_denied(&plugin.into(), &Use::Suggest(pane))?;
                self.state.indicators.remove(&key);
            }
        }
        self.broker.session.redraw_chrome();
        Ok(())
    }

    /// The oldest comes first.
    pub fn shown(self, _: &Person) -> impl DoubleEndedIterator<Item = &'a Arc<Card>> + use<'a> {
        self.state.offers.values().filter(|offer| offer.is_shown).map(|offer| &offer.card)
    }

    /// Each indicator comes with its pane and its plugin.
    pub fn indicators(&self, _: &Person) -> Vec<(PaneId, String, Indicator)> {
        let each = self.state.indicators.iter();
        each.map(|((pane, plugin), (_, indicator))| (*pane, plugin.clone(), indicator.clone())).collect()
    }

    /// A command is typed once it is in the audit log, and the receipt says whether it was. After an error, here or
    /// there, nothing has been typed and the card stays.
    pub fn choose(&mut self, person: &Person, id: u64, choice: CardChoice) -> Result<Option<Receipt>> {
        let Some((record, _)) = self.check_choice(id, choice)? else {
            self.close(id, Ok(choice.to_string().into()));
            return Ok(None);
        };
        let (log, person, receipt) = (self.broker.audit.file.clone(), person.clone(), Receipt::default());
        let (typed, chosen) = (receipt.clone(), Instant::now());
        self.broker.background.run(Lane::Records, move |shared| {
            let recorded = log.append(record.clone());
            shared.with(|core| {
                typed.settle(recorded.and_then(|()| {
                    let outcome = match chosen.elapsed() < CHOICE_LIFE {
                        true => core.cards().type_choice(&person, id, choice),
                        false => Err(Error::failed("not typed: the audit log took too long; choose it again")),
                    };
                    outcome.inspect_err(|error| {
                        core.broker
                            .gate
                            .record(Record { outcome: Outcome::Withdrawn, ..record }.because(&error.message));
                    })
                }));
                core.broker.session.redraw_chrome();
            });
        });
        Ok(Some(receipt))
    }

    fn type_choice(&mut self, person: &Person, id: u64, choice: CardChoice) -> Result<()> {
        if let Some((_, inputs)) = self.check_choice(id, choice)? {
            self.broker.session.keyboard().type_chosen(person, self.state.offers[&id].card.pane, &inputs)?;
        }
        self.close(id, Ok(choice.to_string().into()));
        Ok(())
    }

    /// Returns the record of the choice and what it would type, unless it types nothing.
    fn check_choice(&mut self, id: u64, choice: CardChoice) -> Result<Option<(Record, Vec<Input>)>> {
        self.end_lapsed();
        let offer = self.state.offers.get(&id).filter(|offer| offer.is_shown);
        let Offer { actor, card, folder, .. } = offer.ok_or_else(|| Error::not_found("that card has gone"))?;
        let (Content::Command { line, .. }, CardChoice::Run | CardChoice::Insert) = (&card.content, choice) else {
            return Ok(None);
        };
        let (pane, mut inputs) = (self.broker.session.pane(card.pane)?, vec![Input::Paste(line.clone().into_bytes())]);
        let prompt = pane.prompt_state().ok_or_else(|| Error::failed("not typed: the pane is not at a prompt"))?;
        if choice == CardChoice::Run {
            if !prompt.is_empty {
                return Err(Error::failed("not run: the prompt line is not empty; Tab inserts it"));
            }
            if pane.folders().working() != *folder {
                return Err(Error::failed("not run: the folder has changed; Tab inserts it"));
            }
            inputs.push(Input::enter());
        }
        let record = Record::new(actor, &format!("{choice}-suggestion"), line, Outcome::Approved);
        Ok(Some((Record { pane: Some(card.pane.0), reason: card.warning.clone(), ..record }, inputs)))
    }

    /// Another line has been entered in the pane, so what was offered for the last one is out of date.
    pub fn lapse(&mut self, pane: PaneId) {
        let there = self.state.offers.iter().filter(|(_, offer)| offer.card.pane == pane).map(|(&id, _)| id);
        there.collect::<Vec<_>>().into_iter().for_each(|id| self.close(id, Ok(json!(CardEnding::Lapsed))));
    }

    /// Removes whatever has lost its grant, its caller or its pane.
    pub(crate) fn end_lapsed(&mut self) {
        for id in self.state.offers.keys().copied().collect::<Vec<_>>() {
            let Offer { actor, card, occupant, .. } = &self.state.offers[&id];
            if self.broker.session.panes_mut().refresh_occupant(card.pane) != Some(*occupant) {
                self.close(id, Ok(json!(CardEnding::Lapsed)));
            } else if let Some(why) = self.broker.decide(actor, &Use::Suggest(card.pane)).denial() {
                self.close(id, Err(Error::withdrawn(why)));
            }
        }
        let (broker, before) = (&mut *self.broker, self.state.indicators.len());
        self.state.indicators.retain(|&(pane, _), (plugin, _)| {
            broker.session.pane(pane).is_ok()
                && broker.decide(&(&*plugin).into(), &Use::Suggest(pane)).denial().is_none()
        });
        if self.state.indicators.len() != before {
            broker.session.redraw_chrome();
        }
    }

    pub(crate) fn show(&mut self, id: u64, warning: Option<String>) {
        let Some(offer) = self.state.offers.get_mut(&id) else { return };
        (offer.is_shown, Arc::make_mut(&mut offer.card).warning) = (true, warning);
        let (card, sender) = (offer.card.clone(), offer.actor.caller.subject().clone());
        let replaced = self.state.offers.range(..id).map(|(_, offer)| &offer.card);
        let replaced = replaced.filter(|old| (old.pane, &old.plugin) == (card.pane, &card.plugin)).map(|old| old.id);
        replaced.collect::<Vec<_>>().into_iter().for_each(|old| self.close(old, Ok(json!(CardEnding::Withdrawn))));
        if matches!(card.content, Content::Command { .. }) && self.notices.admit(&sender) {
            let text = format!("{} offers a command in pane {}", card.plugin, card.pane);
            self.broker.session.notify(Notice::about(card.pane, &text));
        }
        self.broker.session.redraw_chrome();
    }

    pub(crate) fn close(&mut self, id: u64, outcome: Result<Value>) {
        self.broker.queue().withdraw(id, Error::withdrawn("the card went before it was shown"));
        if let Some(offer) = self.state.offers.remove(&id) {
            offer.reply.send(outcome);
            self.broker.session.redraw_chrome();
        }
    }

    fn draft(
        &mut self,
        actor: &Actor,
        pane: PaneId,
        content: Content,
        kind: Kind,
    ) -> Result<(Content, Request, Payload)> {
        self.broker.refuse_if_denied(actor, &Use::Suggest(pane))?;
        let content = made_safe(content)?;
        self.broker.session.panes_mut().refresh_occupant(pane);
        let (session, request) =
            (&self.broker.session, |resource: &str| Request::new(kind, "pane-suggest", resource).on(Some(pane)));
        let target = session.pane(pane)?;
        let Content::Command { line, .. } = &content else {
            return Ok((content, request("a card with no command"), Payload::Nothing));
        };
        if target.pid().is_none() || target.status.agent().is_some() {
            return Err(Error::invalid(format!("pane {pane} holds no shell to run a command in; choose another")));
        }
        let (request, mut case) = (request(line), command_case(actor, line.clone(), Some(pane)));
        let program = target.job().processes.first().map(|leader| &leader.executable);
        case.context.extend([("typed".to_owned(), json!(true)), ("program".to_owned(), json!(program))]);
        Ok((
            content,
            request,
            Payload::cases(session, Origin::of(session, actor, None), vec![(case, target.folders().working())]),
        ))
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
