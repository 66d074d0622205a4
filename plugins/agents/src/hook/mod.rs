//! Serves `lockpane hook AGENT MOMENT`: holds a tool call until the gate has decided, and offers the agent's own
//! permission prompts in the queue.
//!
//! Invariant: a call goes ahead only when the gate has said yes to each of its operations, and a prompt is answered
//! only with the person's own answer. Any other ending blocks a call, and leaves a prompt to the agent's dialog.

mod call;
mod reply;

use std::collections::{HashMap, HashSet, VecDeque};

use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::policy::{Entity, Intent};
use lockpane_sdk::{Caller, Error, PaneId, Result, Ticket, events, workspace};
use serde::Deserialize;
use serde_json::json;

use crate::catalog::{self, Agent, Dialog, Moment, Tool};
use call::{Operation, ToolCall};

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

/// How the gate words the person's refusal, as against a request that lapsed.
const PERSON_SAID_NO: &str = "the person said no";

#[derive(Default)]
pub struct Hooks {
    /// Whether agents' own permission prompts are put in the queue.
    pub queues_prompts: bool,
    reading: HashMap<RunId, (Hook, Vec<u8>)>,
    waiting: HashMap<Ticket, Waiting>,
    /// What the person has said yes to, until the next call that would do the same.
    approved: VecDeque<(Option<PaneId>, Operation)>,
    /// The panes whose agents were last reported as needing approval.
    at_a_dialog: HashSet<PaneId>,
}

struct Hook {
    run: RunId,
    agent: &'static Agent,
    moment: Moment,
    caller: Caller,
    pane: Option<PaneId>,
}

struct Waiting {
    hook: Hook,
    /// What the gate has now.
    operation: Operation,
    /// Of a call, the operations still to be judged, last first. Of a prompt, those that it is about.
    others: Vec<Operation>,
}

impl Waiting {
    fn bytes(&self) -> usize {
        self.others.iter().chain([&self.operation]).map(Operation::bytes).sum()
    }
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(alias = "sessionId")]
    session_id: Option<String>,
}

#[derive(Deserialize)]
struct Allowed {
    asked: bool,
}

impl Hooks {
    pub fn begin(&mut self, Invocation { run, args, .. }: Invocation, caller: Caller) -> Result {
        let named = match args.as_slice() {
            [agent, word] => catalog::find(agent).zip(Moment::ALL.into_iter().find(|moment| moment.word() == word)),
            _ => None,
        };
        let Some((agent, moment)) = named else {
            let (agents, moments) = (catalog::names(), Moment::ALL.map(Moment::word).join(", "));
            return crate::misused(run, &format!("give an agent ({agents}) and a moment ({moments})"), "hook");
        };
        self.reading.insert(run, (Hook { run, agent, moment, pane: caller.pane(), caller }, Vec::new()));
        commands::read_stdin(run)
    }

    pub fn on_stdin(&mut self, run: RunId, bytes: Option<&[u8]>) -> Result {
        if let Some(((_, payload), bytes)) = self.reading.get_mut(&run).zip(bytes)
            && payload.len() + bytes.len() <= MAX_PAYLOAD_BYTES
        {
            // Doubling a large buffer would take most of the memory.
            if payload.capacity() - payload.len() < bytes.len() {
                payload.reserve_exact(bytes.len().max(payload.len() / 4));
            }
            payload.extend(bytes);
            return self.shed_largest_call();
        }
        let Some((hook, payload)) = self.reading.remove(&run) else { return Ok(()) };
        let news = [(Moment::Start, "started"), (Moment::Prompt, "prompted"), (Moment::Stop, "stopped")];
        if let Some((_, says)) = news.into_iter().find(|(moment, _)| *moment == hook.moment) {
            let id = serde_json::from_slice(&payload).ok().and_then(|it: Envelope| it.session_id);
            hook.tell(says, id.filter(|id| id.len() <= MAX_ID_BYTES));
            hook.caller.mark_gated()?;
            if hook.is_hosted() {
                // Its plugin knows which pane shows it.
                events::emit("agents.hooked", &json!({ "caller": hook.caller.name() }), None).ok();
            }
            return reply::nothing(run);
        }
        let call = match bytes {
            Some(_) => Err(format!("the call is over the limit of {} MiB", MAX_PAYLOAD_BYTES >> 20)),
            None => ToolCall::parse(&payload),
        };
        drop(payload);
        match call.and_then(|call| Ok((call.operations(hook.agent)?, call))) {
            Err(why) => hook.give_up(&why),
            Ok((mut operations, call)) if hook.moment == Moment::Call => {
                if matches!(call.tool(hook.agent), Some(Tool::Asks)) {
                    hook.tell("asks-question", None);
                }
                let again: HashSet<&Operation> = operations.iter().collect();
                self.approved.retain(|(pane, operation)| *pane != hook.pane || !again.contains(operation));
                operations.reverse();
                self.judge_next(hook, operations)
            }
            Ok((operations, call)) if hook.moment == Moment::Permission => self.offer(hook, &call, operations),
            Ok((operations, call)) => {
                // It has run, so it was answered in the agent's own dialog.
                let whole = call.as_a_whole(&operations);
                self.withdraw_prompts(hook.pane, |waiting| waiting.operation.target == whole.target);
                self.tell_answered(&hook);
                reply::nothing(run)
            }
        }
    }

    /// The largest goes, so that one caller's flood costs the others nothing.
    fn shed_largest_call(&mut self) -> Result {
        let sizes = self.reading.iter().map(|(&run, (_, payload))| (payload.capacity(), run));
        let is_over = sizes.clone().map(|(bytes, _)| bytes).sum::<usize>() > MAX_READING_BYTES;
        match sizes.max().filter(|_| is_over).and_then(|(_, run)| self.reading.remove(&run)) {
            Some((hook, _)) => hook.give_up("too many large calls came at once; try again"),
            None => Ok(()),
        }
    }

    pub fn on_outcome(&mut self, ticket: Ticket, outcome: &Result<String>) -> Result {
        let Some(Waiting { hook, operation, others }) = self.waiting.remove(&ticket) else { return Ok(()) };
        let is_call = hook.moment == Moment::Call;
        match outcome {
            Ok(text) if is_call => {
                if serde_json::from_str(text).is_ok_and(|Allowed { asked }| asked) {
                    self.note_approval(hook.pane, operation);
                }
                self.judge_next(hook, others)
            }
            Ok(_) => {
                others.into_iter().for_each(|operation| self.note_approval(hook.pane, operation));
                self.tell_answered(&hook);
                reply::answer(hook.run, hook.agent, Ok(()))
            }
            Err(Error::Denied(why)) if is_call => reply::block(hook.run, hook.agent, &refusal(why)),
            Err(Error::Denied(why)) if why.starts_with(PERSON_SAID_NO) => {
                self.tell_answered(&hook);
                reply::answer(hook.run, hook.agent, Err(&refusal(why)))
            }
            Err(error) => hook.give_up(&error.to_string()),
        }
    }

    pub fn on_cancel(&mut self, run: RunId) {
        self.reading.remove(&run);
        self.waiting.retain(|_, waiting| waiting.hook.run != run);
    }

    /// The person has come to the pane, and should find the dialog there.
    pub fn on_focused(&mut self, pane: PaneId) {
        self.withdraw_prompts(Some(pane), |waiting| waiting.hook.agent.dialog == Dialog::Afterwards);
    }

    /// Claude Code leaves its hook running after a yes in its own dialog, so the dialog's going is the only sign.
    pub fn on_state(&mut self, pane: PaneId, state: Option<&str>) {
        if state == Some("needs-approval") {
            self.at_a_dialog.insert(pane);
        } else if self.at_a_dialog.remove(&pane) {
            self.withdraw_prompts(Some(pane), |waiting| waiting.hook.agent.dialog == Dialog::Alongside);
        }
    }

    fn judge_next(&mut self, hook: Hook, mut operations: Vec<Operation>) -> Result {
        let Some(operation) = operations.pop() else { return reply::nothing(hook.run) };
        let doubt = (hook.agent.types_unseen && operation.opens_a_shell())
            .then(|| format!("what {} goes on to type into this shell cannot be judged", hook.agent.title));
        self.submit(Waiting { hook, operation, others: operations }, doubt)
    }

    fn offer(&mut self, hook: Hook, call: &ToolCall, operations: Vec<Operation>) -> Result {
        let is_approved =
            |operation: &Operation| self.approved.iter().any(|(pane, yes)| (*pane, yes) == (hook.pane, operation));
        if !operations.is_empty() && operations.iter().all(is_approved) {
            return reply::answer(hook.run, hook.agent, Ok(()));
        }
        let is_question = matches!(call.tool(hook.agent), Some(Tool::Asks));
        if hook.agent.dialog == Dialog::Alongside && !is_question {
            hook.tell("asks-permission", None);
        }
        let suits_the_queue = match hook.agent.dialog {
            Dialog::Alongside => true,
            Dialog::Afterwards => hook.pane.is_some_and(|pane| workspace::get_pane(pane).is_ok_and(|it| !it.focused)),
            Dialog::Unknowable => false,
        };
        // The gate never questions the person, so from them its yes would not be an answer.
        if !self.queues_prompts || !suits_the_queue || hook.caller.is_person() || hook.is_hosted() || is_question {
            return reply::nothing(hook.run);
        }
        let doubt = format!("{} asks your permission", hook.agent.title);
        self.submit(Waiting { hook, operation: call.as_a_whole(&operations), others: operations }, Some(doubt))
    }

    fn submit(&mut self, waiting: Waiting, ask_because: Option<String>) -> Result {
        let Waiting { hook, operation, .. } = &waiting;
        if operation.bytes() > MAX_DEED_BYTES {
            return hook.give_up(&format!(
                "the {} is over the limit of {} KiB",
                operation.kind(),
                MAX_DEED_BYTES >> 10
            ));
        }
        let held = self.waiting.values().chain([&waiting]).map(Waiting::bytes).sum::<usize>();
        if held > MAX_WAITING_BYTES && waiting.bytes() > USUAL_CALL_BYTES {
            return hook.give_up("too many large calls are waiting for an answer; try again");
        }
        let intent = Intent {
            agent: hook.agent.name.into(),
            action: operation.action.into(),
            resource: Entity::new(operation.kind(), &operation.target),
            cwd: operation.cwd.clone(),
            ask_because,
            on_screen: hook.moment == Moment::Permission && hook.agent.dialog == Dialog::Alongside,
        };
        match hook.caller.submit(&intent) {
            Ok(ticket) => drop(self.waiting.insert(ticket, waiting)),
            Err(error) => hook.give_up(&error.to_string())?,
        }
        Ok(())
    }

    /// Ending a run takes its request out of the queue.
    fn withdraw_prompts(&mut self, pane: Option<PaneId>, which: impl Fn(&Waiting) -> bool) {
        let is_prompt_here = |hook: &Hook| hook.moment == Moment::Permission && hook.pane == pane;
        for (_, waiting) in self.waiting.extract_if(|_, waiting| is_prompt_here(&waiting.hook) && which(waiting)) {
            // The hook may have ended already.
            reply::nothing(waiting.hook.run).ok();
        }
    }

    fn tell_answered(&self, hook: &Hook) {
        if !self.waiting.values().any(|it| it.hook.moment == Moment::Permission && it.hook.pane == hook.pane) {
            hook.tell("answered", None);
        }
    }

    fn note_approval(&mut self, pane: Option<PaneId>, operation: Operation) {
        self.approved.truncate(MAX_APPROVED - 1);
        if operation.bytes() <= MAX_APPROVED_BYTES {
            self.approved.push_front((pane, operation));
        }
    }
}

impl Hook {
    /// For `detect`. Any pane can listen, so it holds nothing of the prompt or the call. A hook never fails over it.
    fn tell(&self, says: &str, conversation: Option<String>) {
        if !self.caller.is_person() {
            let news = json!({ "agent": self.agent.name, "says": says, "conversation": conversation });
            events::emit("agents.hook", &news, self.pane).ok();
        }
    }

    /// The agent is run by a plugin, outside any pane. That plugin is given its permission prompts.
    fn is_hosted(&self) -> bool {
        self.pane.is_none() && !self.caller.is_person()
    }

    fn give_up(&self, why: &str) -> Result {
        if self.moment != Moment::Call {
            return reply::nothing(self.run);
        }
        reply::block(self.run, self.agent, &format!("lockpane could not judge this, so it was not run: {why}"))
    }
}

fn refusal(why: &str) -> String {
    format!("lockpane did not allow this: {why}")
}
