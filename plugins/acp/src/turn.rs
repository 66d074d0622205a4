//! One prompt and its answer.
//!
//! Invariant: a chat's turns run one at a time and in order, and each ends: with the agent's answer, its death, its
//! silence, or a stop that it does not heed.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use agent_client_protocol_schema::v1::{CancelNotification, PromptRequest, PromptResponse, StopReason, ToolCallStatus};
use lockpane_sdk::{AsyncPlugin, Error, PaneId, Result, config, task};

use crate::chat::{Chat, Owner};
use crate::session::{self, Earlier, Session};
use crate::transcript::Voice;
use crate::{Acp, memory, settings};

/// What `assistant` carries. Only the person's own pane and `lockpane ask` are given more.
pub const MAX_ANSWER_BYTES: usize = 256 << 10;

/// After this long without a word, the person is told that the agent is being waited for.
const REMARK_AFTER_SECONDS: u32 = 15;

/// A tool such as a build may rightly be silent this many times longer than a model.
const TOOL_PATIENCE: u32 = 10;

/// Agents end a cancelled turn within a tenth of a second.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

const KEPT_PROMPTS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Chat,
    Fix,
    /// The text holds its own instructions, or is one of the agent's slash commands.
    Bare,
}

pub struct Prompt {
    pub purpose: Purpose,
    pub text: String,
    /// Fenced.
    pub context: Option<String>,
    /// The pane in which the asker waits.
    pub asked_in: Option<PaneId>,
}

impl Prompt {
    /// All that the agent is sent.
    pub fn compose(&self, session: Option<&Session>) -> Result<String> {
        let template = match self.purpose {
            Purpose::Chat if session.is_some_and(|session| session.is_instructed.get()) => None,
            Purpose::Chat => Some(config::template("chat", include_str!("../templates/chat.md"))?.text),
            Purpose::Fix => Some(config::template("fix", include_str!("../templates/fix.md"))?.text),
            Purpose::Bare => None,
        };
        let parts = [template.as_deref(), self.context.as_deref(), Some(&self.text)];
        Ok(parts.into_iter().flatten().map(str::trim).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"))
    }
}

/// Has the templates written out, so that they can be edited before they are first used.
pub fn provide_templates() {
    for purpose in [Purpose::Chat, Purpose::Fix] {
        Prompt { purpose, text: String::new(), context: None, asked_in: None }.compose(None).ok();
    }
}

pub enum Heard {
    Answer(String),
    /// From lockpane, or about a tool.
    Remark(String),
}

#[derive(Clone)]
pub struct Ending {
    pub reason: StopReason,
    pub agent: &'static str,
    pub session: String,
}

pub struct Turn {
    pub prompt: Prompt,
    /// How many of the agent's own requests are waiting for the gate or the person.
    pub held: Cell<u32>,
    /// Only the first junk line is remarked on.
    pub has_seen_junk: Cell<bool>,
    is_sent: Cell<bool>,
    is_stopped: Cell<bool>,
    silent_seconds: Cell<u32>,
    fault: OnceCell<Error>,
    heard: RefCell<VecDeque<Heard>>,
    /// The agent's latest message.
    message: RefCell<String>,
    is_message_over: Cell<bool>,
    outcome: OnceCell<Result<Ending>>,
}

impl Turn {
    /// Queues it behind the chat's other turns.
    pub fn start(chat: &Rc<Chat>, prompt: Prompt) -> Rc<Self> {
        let turn = Rc::new(Self {
            prompt,
            held: Cell::default(),
            has_seen_junk: Cell::default(),
            is_sent: Cell::default(),
            is_stopped: Cell::default(),
            silent_seconds: Cell::default(),
            fault: OnceCell::new(),
            heard: RefCell::default(),
            message: RefCell::default(),
            is_message_over: Cell::default(),
            outcome: OnceCell::new(),
        });
        chat.edit().turns.push_back(turn.clone());
        let (chat, running) = (chat.clone(), turn.clone());
        task::spawn(async move {
            let outcome = running.run(&chat).await;
            running.conclude(&chat, outcome);
            Ok(())
        });
        turn
    }

    pub fn stop(&self) {
        self.is_stopped.set(true);
    }

    /// Stops it, and makes this its outcome.
    pub fn abort(&self, why: Error) {
        self.fault.set(why).ok();
        self.stop();
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.get()
    }

    pub fn is_sent(&self) -> bool {
        self.is_sent.get()
    }

    pub fn is_over(&self) -> bool {
        self.outcome.get().is_some()
    }

    pub fn note_life(&self) {
        self.silent_seconds.set(0);
    }

    pub fn hear(&self, piece: String) {
        let mut message = self.message.borrow_mut();
        let follows_another = self.is_message_over.take() && !std::mem::take(&mut *message).is_empty();
        if message.len() <= MAX_ANSWER_BYTES {
            *message += &piece;
        }
        self.heard.borrow_mut().push_back(Heard::Answer(if follows_another { format!("\n\n{piece}") } else { piece }));
    }

    /// What the agent says next is a new message.
    pub fn end_message(&self) {
        self.is_message_over.set(true);
    }

    pub fn last_message(&self) -> String {
        self.message.borrow().clone()
    }

    pub fn remark(&self, text: &str) {
        self.heard.borrow_mut().push_back(Heard::Remark(text.into()));
    }

    /// Passes on all that is heard until it ends. Giving up the wait, or an error from `listen`, stops the turn.
    pub async fn follow(&self, mut listen: impl FnMut(Heard) -> Result) -> Result<Ending> {
        let _undo = task::on_drop(|| self.stop());
        loop {
            let next = || self.heard.borrow_mut().pop_front().map(Ok).or_else(|| self.outcome.get().cloned().map(Err));
            match task::until(next).await {
                Ok(heard) => listen(heard)?,
                Err(outcome) => return outcome,
            }
        }
    }

    async fn run(self: &Rc<Self>, chat: &Rc<Chat>) -> Result<Ending> {
        let stopped = || task::until(|| self.is_stopped().then_some(()));
        let opened = async {
            task::until(|| chat.turn().filter(|first| Rc::ptr_eq(first, self))).await;
            if chat.session().is_none() {
                self.remark_if_slow(chat);
            }
            Some(session::ready(chat).await)
        };
        let stopped_early = async {
            stopped().await;
            None
        };
        let Some(session) = task::race(stopped_early, opened).await.transpose()? else {
            return Ok(Ending { reason: StopReason::Cancelled, agent: "", session: String::new() });
        };
        let link = &session.link;
        let _checkpoints = crate::checkpoints::around_turn(chat, &session, &self.prompt.text).await;
        let sent = crate::context::for_agent(&self.record(chat, &session)?, link.known().map(|known| known.acp));
        let mut reply = pin!(link.request("session/prompt", PromptRequest::new(session.id.clone(), vec![sent.into()])));
        let interrupted = async {
            task::race(stopped(), self.watch(chat, &session)).await;
            None
        };
        let answer = match task::race(async { Some(reply.as_mut().await) }, interrupted).await {
            Some(answer) => Some(answer?),
            None => {
                let heard = link.heard.get();
                link.notify("session/cancel", CancelNotification::new(session.id.clone()));
                if task::within(TIME_TO_STOP, reply).await?.is_none() {
                    give_up_on(chat, &session, link.heard.get() == heard);
                }
                None
            }
        };
        let reason = match answer.map(serde_json::from_value::<PromptResponse>) {
            Some(answer) => answer.map_err(|error| link.misspoke(error))?.stop_reason,
            None => StopReason::Cancelled,
        };
        link.is_signed_out.set(false);
        let ending = Ending { reason, agent: link.agent.name(), session: session.id.to_string() };
        self.fault.get().cloned().map_or(Ok(ending), Err)
    }

    /// Notes the prompt wherever it is kept, and returns what to send.
    fn record(&self, chat: &Chat, session: &Session) -> Result<String> {
        let sent = self.prompt.compose(Some(session))?;
        session.is_instructed.update(|was| was || self.prompt.purpose == Purpose::Chat);
        let mut kept = Acp::get().sent.borrow_mut();
        kept.truncate(KEPT_PROMPTS - 1);
        kept.push_front(sent.clone());
        memory::note_use(session.link.agent.name());
        let conversation = session.conversation(&self.prompt.text);
        if matches!(chat.owner, Owner::Tab(_)) {
            memory::note_conversation(conversation.clone());
        }
        let mut state = chat.edit();
        state.transcript.say(Voice::Person, &self.prompt.text);
        (state.last_sent, state.earlier) = (Some(sent.clone()), Some(Earlier { conversation, is_chosen: false }));
        self.is_sent.set(true);
        Ok(sent)
    }

    fn remark_if_slow(self: &Rc<Self>, chat: &Rc<Chat>) {
        let (turn, chat) = (self.clone(), chat.clone());
        task::spawn(async move {
            let has_begun = || (turn.is_sent() || turn.is_over()).then_some(());
            if task::until_or(Duration::from_secs(REMARK_AFTER_SECONDS.into()), has_begun).await?.is_none() {
                chat.tell(
                    Voice::Info,
                    &format!("The agent has not answered in {REMARK_AFTER_SECONDS} s; still waiting for it to start."),
                );
            }
            Ok(())
        });
    }

    /// Returns once the agent has been silent for too long.
    async fn watch(&self, chat: &Chat, session: &Session) {
        let title = session.link.title();
        while task::sleep(Duration::from_secs(1)).await.is_ok() {
            let silent = if self.held.get() > 0 { 0 } else { self.silent_seconds.get() + 1 };
            self.silent_seconds.set(silent);
            let has_tool = !session.calls.borrow().is_empty();
            let timeout = settings::current().unwrap_or_default().timeout;
            if silent >= timeout.saturating_mul(if has_tool { TOOL_PATIENCE } else { 1 }) {
                let advice = "ask again, or raise `timeout` under [plugins.acp]";
                return self.abort(Error::Failed(format!(
                    "{title} said nothing for {silent} s, so the question was cancelled; {advice}"
                )));
            }
            if silent == REMARK_AFTER_SECONDS && !has_tool {
                chat.tell(Voice::Info, &format!("{title} has said nothing for {silent} s; still waiting."));
            }
        }
    }

    fn conclude(self: &Rc<Self>, chat: &Chat, outcome: Result<Ending>) {
        match &outcome {
            Ok(ending) => lockpane_sdk::debug!("the turn ended: {:?}", ending.reason),
            Err(error) => lockpane_sdk::info!("the turn failed: {error}"),
        }
        let session = chat.read().session.clone().filter(|_| self.is_sent());
        let mut state = chat.edit();
        for mut call in session.iter().flat_map(|session| session.calls.take().into_values()) {
            call.status = ToolCallStatus::Failed;
            state.transcript.show_call(&call);
        }
        session.inspect(|session| drop(session.writable.take()));
        match outcome.as_ref().map(|ending| cut_short(ending.reason)) {
            Ok(None) => state.transcript.end_message(),
            Ok(Some(why)) => state.transcript.say(Voice::Info, why),
            Err(error) => state.transcript.say(Voice::Error, &error.to_string()),
        }
        state.turns.retain(|other| !Rc::ptr_eq(other, self));
        (state.has_failed, state.turns_ended) = (outcome.is_err(), state.turns_ended + 1);
        self.outcome.set(outcome).ok();
    }
}

/// Whatever it says later in that session would pass for the answer to the next prompt.
fn give_up_on(chat: &Chat, session: &Session, is_silent: bool) {
    if is_silent {
        session.link.fail("had hung, and was stopped");
    } else {
        chat.edit().earlier = None;
    }
    session::detach(chat);
    chat.tell(
        Voice::Warning,
        &format!("{} did not stop when told to. It starts afresh for the next question.", session.link.title()),
    );
}

/// Why an answer is not whole, if it is not.
pub fn cut_short(reason: StopReason) -> Option<&'static str> {
    match reason {
        StopReason::Cancelled => Some("Stopped."),
        StopReason::Refusal => Some("The agent declined to go on."),
        StopReason::MaxTokens | StopReason::MaxTurnRequests => Some("The answer was cut off at the agent's limit."),
        _ => None,
    }
}
