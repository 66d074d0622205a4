//! Serves `lockpane hook AGENT MOMENT`: holds a tool call until the gate has decided, and offers the agent's own
//! permission prompts in the queue.
//!
//! Invariant: a call goes ahead only when the gate has said yes to each of its operations, and a prompt is answered
//! only with the person's own answer, unless they have left the agent unattended. Any other ending blocks a call, and
//! leaves a prompt to the agent's dialog.

mod call;
mod checkpoints;
mod kept;
mod origin;
mod payload;
mod reply;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Instant;

use lockpane_catalog::{Dialog, Moment, Tool};
use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::policy::{self, AllowedBy, Entity, Intent};
use lockpane_sdk::status::State;
use lockpane_sdk::{Caller, Cause, Delegate, Error, Identity, PaneId, Result, events, task, workspace};
use serde_json::json;

use crate::offer::Offers;
use crate::wiring::Hooked;
use call::{Operation, USE_TOOL};
use kept::Kept;
use origin::Origin;
use payload::Payload;

/// A call holds the whole of a file that is being written. No model writes one near this size.
const MAX_PAYLOAD_BYTES: usize = 8 << 20;

/// Of all the calls that are being read. The plugin's memory must hold them, and one of them parsed.
const MAX_READING_BYTES: usize = 16 << 20;

/// Of all the calls that are waiting for an answer.
const MAX_WAITING_BYTES: usize = 12 << 20;

/// A call of no more than this is let wait however many others do.
const USUAL_CALL_BYTES: usize = 16 << 10;

/// Real ids are a few dozen bytes.
const MAX_ID_BYTES: usize = 256;

/// A message to the host holds 1 MiB, and the rest of an intent needs a little of it.
const MAX_DEED_BYTES: usize = 1022 << 10;

/// An agent's own prompt follows the person's yes at once, so only the latest few matter.
const MAX_APPROVED: usize = 32;

/// The prompt takes a yes for nothing longer.
const MAX_APPROVED_BYTES: usize = 64 << 10;

const STILL_WAITING: &str = "lockpane did not allow this yet: it needs the person's approval, and they have not answered. \
    The request stays open, and you will be told if they approve. Do not try to do it another way.";

#[derive(Default)]
pub struct Hooks {
    /// Agents' own permission prompts are not put in the queue.
    pub leaves_prompts: Cell<bool>,
    /// The memory that each call takes while it is read. One that is taken out of here is given up.
    reading: RefCell<HashMap<RunId, usize>>,
    waiting_bytes: Cell<usize>,
    /// The prompts that are in the queue. One that is taken out of here is left to its agent's dialog.
    prompts: RefCell<HashMap<RunId, Prompt>>,
    /// What the person has said yes to, until the next call that would do the same.
    approved: RefCell<VecDeque<(Option<PaneId>, Operation)>>,
    /// The panes whose agents were last reported as needing approval.
    at_a_dialog: RefCell<HashSet<PaneId>>,
    /// The panes whose own agents have called a hook.
    hooked: RefCell<HashSet<PaneId>>,
    kept: Kept,
    /// The latest calls that were let through for an agent that runs two agents' hooks, until the second comes.
    passed: RefCell<VecDeque<Passed>>,
}

struct Hook {
    run: RunId,
    agent: Hooked,
    moment: Moment,
    caller: Caller,
    pane: Option<PaneId>,
    began: Instant,
    /// It says nothing of whether the pane's own agent is gated.
    is_only_helper: bool,
    /// Its tool only waits for the person, or for calls that are hooked themselves.
    changes_nothing: bool,
}

#[derive(PartialEq)]
struct Passed {
    pane: Option<PaneId>,
    /// The agent's id for the call.
    id: String,
    operations: Vec<Operation>,
}

struct Prompt {
    pane: Option<PaneId>,
    dialog: Dialog,
    target: String,
}

impl Hooks {
    pub async fn serve(
        &'static self,
        Invocation { run, args, cwd, .. }: Invocation,
        caller: Caller,
        offers: &Offers,
    ) -> Result {
        let named = match args.as_slice() {
            [agent, word] => Hooked::find(agent).zip(Moment::ALL.into_iter().find(|moment| moment.word() == word)),
            _ => None,
        };
        let Some((named, moment)) = named else {
            let (agents, moments) = (Hooked::names(), Moment::ALL.map(Moment::word).join(", "));
            return crate::misused(run, &format!("give an agent ({agents}) and a moment ({moments})"), "hook");
        };
        let began = Instant::now();
        let payload = self.read(run).await.map_err(|error| error.to_string()).and_then(|bytes| Payload::parse(&bytes));
        let has_sent_it =
            |it: &Hooked| it.hooks.known_by.iter().any(|field| payload.as_ref().is_ok_and(|it| it.has(field)));
        let agent =
            Hooked::all().filter(|it| it.hooks.dialect == named.hooks.dialect).find(has_sent_it).unwrap_or(named);
        let unproven = caller.runs_in().filter(|pane| !self.hooked.borrow().contains(pane));
        let is_only_helper = unproven.is_some() && origin::of(agent.agent, &caller) == Origin::Helper;
        // A tool's hook may start in the tool's own folder, which matters only to that call.
        let is_in_own_folder = unproven.is_some() || matches!(moment, Moment::Start | Moment::Prompt);
        if agent.hooks.needs_folder && is_in_own_folder && origin::of(agent.agent, &caller) != Origin::Helper {
            // This fails for an agent that is in no pane.
            caller.require_folder(&cwd).ok();
        }
        if let Some(pane) = caller.runs_in().filter(|_| !is_only_helper) {
            self.hooked.borrow_mut().insert(pane);
            offers.note_hook(pane);
        }
        let mut hook =
            Hook { run, agent, moment, pane: caller.pane(), caller, began, is_only_helper, changes_nothing: false };
        let news = [(Moment::Start, "started"), (Moment::Prompt, "prompted"), (Moment::Stop, "stopped")];
        if let Some((_, says)) = news.into_iter().find(|(moment, _)| *moment == hook.moment) {
            return self.announce(&hook, says, payload.ok()).await;
        }
        let call = payload.and_then(Payload::into_call).and_then(|call| call.unwrapped(agent.agent));
        let (operations, mut call) = match call.and_then(|call| Ok((call.operations(agent.agent)?, call))) {
            Ok(parsed) => parsed,
            Err(why) => {
                if moment == Moment::Done {
                    checkpoints::call_ended(&hook, None).await;
                }
                return hook.give_up(&why);
            }
        };
        let is_question = matches!(agent.agent.tool(&call.name), Some(Tool::Asks));
        hook.changes_nothing = matches!(agent.agent.tool(&call.name), Some(Tool::Asks | Tool::Inert));
        let id = call.id.take().filter(|id| agent.hooks.known_by.is_some() && id.len() <= MAX_ID_BYTES);
        let whole = (moment != Moment::Tool).then(|| call.as_a_whole(&operations));
        // It may hold a whole file, and the answer may be long in coming.
        drop(call);
        match whole {
            None => {
                if is_question {
                    hook.tell("asks-question", None);
                }
                self.judge_once(&hook, operations, id).await
            }
            Some(whole) if moment == Moment::Permission => self.offer(&hook, whole, operations, is_question).await,
            Some(whole) => {
                // It has run, so it was answered in the agent's own dialog.
                self.withdraw_prompts(hook.pane, |prompt| prompt.target == whole.target);
                self.tell_answered(&hook);
                checkpoints::call_ended(&hook, Some(&operations)).await;
                reply::nothing(run)
            }
        }
    }

    /// The person has come to the pane, and should find the dialog there.
    pub fn on_focused(&self, pane: PaneId) {
        self.withdraw_prompts(Some(pane), |prompt| prompt.dialog == Dialog::Afterwards);
    }

    /// Claude Code leaves its hook running after a yes in its own dialog, so the dialog's going is the only sign.
    pub fn on_state(&self, pane: PaneId, state: Option<State>) {
        if state.is_none() {
            self.hooked.borrow_mut().remove(&pane);
        }
        if state == Some(State::NeedsApproval) {
            self.at_a_dialog.borrow_mut().insert(pane);
        } else if self.at_a_dialog.borrow_mut().remove(&pane) {
            self.withdraw_prompts(Some(pane), |prompt| prompt.dialog == Dialog::Alongside);
        }
    }

    async fn read(&self, run: RunId) -> Result<Vec<u8>> {
        let (mut stdin, mut payload) = (commands::read_stdin(run)?, Vec::new());
        self.reading.borrow_mut().insert(run, 0);
        let _done = task::on_drop(|| _ = self.reading.borrow_mut().remove(&run));
        let is_shed = || !self.reading.borrow().contains_key(&run);
        let shed = || Err(Error::Limit("too many large calls came at once; try again".into()));
        while let Some(bytes) = task::race(task::until(|| is_shed().then(shed)), stdin.next()).await? {
            if payload.len() + bytes.len() > MAX_PAYLOAD_BYTES {
                return Err(Error::Limit(format!("the call is over the limit of {} MiB", MAX_PAYLOAD_BYTES >> 20)));
            }
            // Doubling a large buffer would take most of the memory.
            if payload.capacity() - payload.len() < bytes.len() {
                payload.reserve_exact(bytes.len().max(payload.len() / 4));
            }
            payload.extend(bytes);
            let mut reading = self.reading.borrow_mut();
            reading.insert(run, payload.capacity());
            // The largest goes, so that one caller's flood costs the others nothing.
            if reading.values().sum::<usize>() > MAX_READING_BYTES {
                let largest = reading.iter().map(|(&run, &bytes)| (bytes, run)).max();
                reading.retain(|run, _| largest.is_none_or(|(_, largest)| largest != *run));
            }
        }
        Ok(payload)
    }

    /// Serves a moment that is only news, unless files have been read into the prompt.
    async fn announce(&'static self, hook: &Hook, says: &str, payload: Option<Payload>) -> Result {
        // A plugin that runs an agent knows its turns better than its hooks do.
        if hook.caller.runs_in().is_some() && origin::of(hook.agent.agent, &hook.caller) != Origin::Helper {
            // It comes first, so that whoever sees the turn end finds its changes.
            checkpoints::turn(hook, payload.as_ref().and_then(Payload::prompt)).await;
        }
        hook.tell(says, payload.as_ref());
        if !hook.is_only_helper {
            hook.caller.mark_gated()?;
        }
        if let (Identity::Program(Delegate { plugin, label }), None) = (hook.caller.identity(), hook.pane) {
            // Its plugin knows which pane shows it.
            events::emit("agents.hooked", &json!({ "plugin": plugin, "label": label }), None).ok();
        }
        let attaches = hook.agent.hooks.attaches.as_ref().filter(|_| hook.moment == Moment::Prompt);
        let judged = match payload.zip(attaches).map(|(payload, heading)| payload.attached(heading)) {
            Some(Ok(reads)) => self.judge(hook, &reads).await,
            Some(Err(why)) => Err(unjudged(&why)),
            None => Ok(()),
        };
        judged.map_or_else(|why| reply::block_prompt(hook.run, &why), |()| reply::nothing(hook.run))
    }

    /// `id` is given for an agent that may send the same call through two hooks, one after the other.
    async fn judge_once(&'static self, hook: &Hook, operations: Vec<Operation>, id: Option<String>) -> Result {
        let is_small = operations.iter().map(Operation::bytes).sum::<usize>() <= MAX_APPROVED_BYTES;
        let call = Passed { pane: hook.pane, id: id.filter(|_| is_small).unwrap_or_default(), operations };
        let first = self.passed.borrow().iter().position(|passed| *passed == call);
        if let Some(first) = first {
            self.passed.borrow_mut().remove(first);
        } else if let Err(why) = self.judge(hook, &call.operations).await {
            // Its earlier operations have been let through, and no hook will say that they never ran.
            if call.operations.len() > 1 {
                checkpoints::call_ended(hook, Some(&call.operations)).await;
            }
            return reply::block(hook.run, hook.agent, &why);
        } else if !call.id.is_empty() {
            self.passed.borrow_mut().truncate(MAX_APPROVED - 1);
            self.passed.borrow_mut().push_front(call);
        }
        reply::nothing(hook.run)
    }

    /// An error is what the agent is told.
    async fn judge(&'static self, hook: &Hook, operations: &[Operation]) -> Result<(), String> {
        let again: HashSet<&Operation> = operations.iter().collect();
        self.approved.borrow_mut().retain(|(pane, operation)| *pane != hook.pane || !again.contains(operation));
        let bytes = operations.iter().map(Operation::bytes).sum();
        for operation in operations {
            let doubt = (hook.agent.hooks.types_unseen && operation.opens_a_shell())
                .then(|| format!("what {} goes on to type into this shell cannot be judged", hook.agent.title));
            match self.submit(hook, operation, doubt, bytes).await {
                Ok(Some(AllowedBy::Policy)) => {}
                Ok(Some(AllowedBy::Person)) => self.note_approval(hook.pane, operation.clone()),
                Ok(None) => return Err(STILL_WAITING.into()),
                Err(Error::Denied(denial)) if denial.cause != Cause::NotGranted => {
                    return Err(refusal(&denial.message));
                }
                Err(error) => return Err(unjudged(&error.to_string())),
            }
        }
        Ok(())
    }

    /// `whole` stands for the call that the prompt is about, and `operations` for what that would do.
    async fn offer(
        &'static self,
        hook: &Hook,
        whole: Operation,
        operations: Vec<Operation>,
        is_question: bool,
    ) -> Result {
        let Hook { run, agent, pane, .. } = *hook;
        let is_approved = |operation| self.approved.borrow().iter().any(|(at, yes)| (*at, yes) == (pane, operation));
        // A yes to writing a file covers the reading of it that the same call may do.
        let is_implied = |read: &&Operation| {
            read.action == "read" && operations.iter().any(|it| it.action == "write" && it.target == read.target)
        };
        let (call, parts): (Vec<_>, Vec<_>) =
            operations.iter().filter(|it| !is_implied(it)).partition(|operation| operation.action == USE_TOOL);
        let has_yes = call.into_iter().any(is_approved) || !parts.is_empty() && parts.into_iter().all(is_approved);
        // The gate has judged the call itself already.
        let is_unattended = || hook.caller.runs_in().is_some_and(|pane| workspace::is_unattended(pane) == Ok(true));
        if !is_question && (has_yes || is_unattended()) {
            return reply::answer(run, agent, Ok(()));
        }
        if agent.hooks.dialog == Dialog::Alongside && !is_question {
            hook.tell("asks-permission", None);
        }
        let suits_the_queue = match agent.hooks.dialog {
            Dialog::Alongside => true,
            Dialog::Afterwards => pane.is_some_and(|pane| workspace::get_pane(pane).is_ok_and(|it| !it.focused)),
            Dialog::Unknowable => false,
        };
        // The gate never questions the person, so from them its yes would not be an answer.
        if self.leaves_prompts.get() || !suits_the_queue || hook.caller.is_person() || hook.is_hosted() || is_question {
            return reply::nothing(run);
        }
        self.prompts
            .borrow_mut()
            .insert(run, Prompt { pane, dialog: agent.hooks.dialog, target: whole.target.clone() });
        let queued = task::on_drop(|| _ = self.prompts.borrow_mut().remove(&run));
        let doubt = format!("{} asks your permission", agent.title);
        let bytes = operations.iter().chain([&whole]).map(Operation::bytes).sum();
        let withdrawn = task::until(|| (!self.prompts.borrow().contains_key(&run)).then_some(None));
        let outcome = task::race(withdrawn, async { Some(self.submit(hook, &whole, Some(doubt), bytes).await) }).await;
        drop(queued);
        let answer = match outcome {
            Some(Ok(Some(_))) => Ok(operations),
            Some(Err(Error::Denied(denial))) if denial.cause == Cause::Person => {
                checkpoints::call_ended(hook, Some(&operations)).await;
                Err(refusal(&denial.message))
            }
            _ => return reply::nothing(run),
        };
        let answer = answer.map(|approved| approved.into_iter().for_each(|it| self.note_approval(pane, it)));
        self.tell_answered(hook);
        reply::answer(run, agent, answer.as_ref().copied().map_err(String::as_str))
    }

    /// `bytes` is the memory that the hook holds while it waits. Returns `None` if the agent can wait no longer.
    async fn submit(
        &'static self,
        hook: &Hook,
        operation: &Operation,
        ask_because: Option<String>,
        bytes: usize,
    ) -> Result<Option<AllowedBy>> {
        if operation.bytes() > MAX_DEED_BYTES {
            return Err(Error::Limit(format!(
                "the {} is over the limit of {} KiB",
                operation.kind(),
                MAX_DEED_BYTES >> 10
            )));
        }
        if self.waiting_bytes.get() + bytes > MAX_WAITING_BYTES && bytes > USUAL_CALL_BYTES {
            return Err(Error::Limit("too many large calls are waiting for an answer; try again".into()));
        }
        self.waiting_bytes.update(|held| held + bytes);
        let _done = task::on_drop(|| self.waiting_bytes.update(|held| held - bytes));
        let submit = || {
            let ticket = hook.caller.submit(&Intent {
                agent: hook.agent.name.into(),
                action: operation.action.into(),
                resource: Entity {
                    properties: checkpoints::hints(hook),
                    ..Entity::new(operation.kind(), &operation.target)
                },
                cwd: operation.cwd.clone(),
                ask_because,
                on_screen: hook.moment == Moment::Permission && hook.agent.hooks.dialog == Dialog::Alongside,
            });
            hook.is_only_helper.then(|| hook.caller.mark_ungated());
            ticket
        };
        let short = hook.agent.short_hold().zip(hook.caller.runs_in()).filter(|_| hook.moment == Moment::Tool);
        let Some((hold, pane)) = short else { return submit().await.map(Some) };
        let time_left = || hold.saturating_sub(hook.began.elapsed());
        if let Some(earlier) = self.kept.find(pane, operation) {
            match task::until_or(time_left(), || earlier.outcome.borrow().clone()).await? {
                // The gate now lets the call through.
                Some(Ok(_)) => {}
                outcome => return outcome.transpose(),
            }
        }
        let mut ticket = submit();
        // This fails only if it has been decided already.
        ticket.id().map(policy::keep);
        let outcome = task::within(time_left(), &mut ticket).await?.transpose()?;
        if outcome.is_none() {
            self.kept.keep(pane, operation.clone(), ticket);
        }
        Ok(outcome)
    }

    fn withdraw_prompts(&self, pane: Option<PaneId>, which: impl Fn(&Prompt) -> bool) {
        self.prompts.borrow_mut().retain(|_, prompt| prompt.pane != pane || !which(prompt));
    }

    fn tell_answered(&self, hook: &Hook) {
        if !self.prompts.borrow().values().any(|prompt| prompt.pane == hook.pane) {
            hook.tell("answered", None);
        }
    }

    fn note_approval(&self, pane: Option<PaneId>, operation: Operation) {
        let mut approved = self.approved.borrow_mut();
        approved.truncate(MAX_APPROVED - 1);
        if operation.bytes() <= MAX_APPROVED_BYTES {
            approved.push_front((pane, operation));
        }
    }
}

impl Hook {
    /// For `detect`. Any pane can listen, so it holds nothing of the prompt or the call. A hook never fails over it.
    fn tell(&self, says: &str, payload: Option<&Payload>) {
        let origin = origin::of(self.agent.agent, &self.caller);
        if !self.caller.is_person() && origin != Origin::Helper {
            let conversation = payload.and_then(Payload::conversation);
            let conversation = conversation.filter(|id| origin == Origin::Own && id.len() <= MAX_ID_BYTES);
            let is_new = payload.is_some_and(Payload::is_new);
            let news =
                json!({ "agent": self.agent.name, "says": says, "conversation": conversation, "is_new": is_new });
            events::emit("agents.hook", &news, self.pane).ok();
        }
    }

    /// The agent is run by a plugin, outside any pane. That plugin is given its permission prompts.
    fn is_hosted(&self) -> bool {
        self.pane.is_none() && !self.caller.is_person()
    }

    fn give_up(&self, why: &str) -> Result {
        if self.moment != Moment::Tool {
            return reply::nothing(self.run);
        }
        reply::block(self.run, self.agent, &unjudged(why))
    }
}

fn refusal(why: &str) -> String {
    format!("lockpane did not allow this: {why}")
}

fn unjudged(why: &str) -> String {
    format!("lockpane could not judge this, so it was not run: {why}")
}
