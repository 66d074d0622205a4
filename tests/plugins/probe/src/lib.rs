//! A plugin that makes whatever calls it is told to, and says what came of them.
//!
//! An order is a list of words: steps with `;` between them, each `[why] [for-caller] FUNCTION ARGUMENT...`. It arrives as
//! `lockpane probe ORDER`, answered on standard output, or as the event `probe.order`, answered in the log. Each step
//! gives one line, `ok VALUE` or `KIND: MESSAGE`; a ticket's line comes when it is settled. After `why`, a refusal
//! gives its cause in place of its message. A stream's items go to the log.

mod calls;
mod disk;
mod faults;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::pending;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use lockpane_sdk::assistant::{self, Question, QuestionId};
use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::events::{ApprovalChange, ClientChange, TabChange, WorkspaceChange};
use lockpane_sdk::policy::{CaseId, Judgement, Request};
use lockpane_sdk::process::Child;
use lockpane_sdk::task::{self, Task};
use lockpane_sdk::ui::KeyUse;
use lockpane_sdk::*;
use serde_json::Value;

use calls::Answer;

#[derive(Default)]
pub struct Probe {
    /// The last run that was told to `hold`, with its caller.
    held: RefCell<Option<(RunId, Rc<Caller>)>>,
    /// The last case that was put off.
    case: Cell<CaseId>,
    /// The last program that was asked for.
    child: RefCell<Option<Rc<Child>>>,
    /// The last ticket that nobody waits for.
    ticket: Cell<u64>,
    /// What reads each stream, oldest first.
    readers: RefCell<Vec<Task>>,
    followed: RefCell<BTreeMap<PaneId, Stream<pane_read::Output>>>,
    timers: RefCell<Vec<Task>>,
    /// The last question that was put off, with its asker.
    question: RefCell<Option<(QuestionId, Rc<Caller>)>>,
}

impl Probe {
    async fn obey(&'static self, order: &[String], caller: Caller, run: Option<RunId>) -> Result {
        let (words, caller): (Vec<&str>, _) = (order.iter().map(String::as_str).collect(), Rc::new(caller));
        let waiting = Rc::new(());
        for step in words.split(|&word| word == ";") {
            let (step, shows_cause) = step.strip_prefix(&["why"]).map_or((step, false), |rest| (rest, true));
            let (step, for_caller) = match step {
                ["for-caller", rest @ ..] => (rest, Some(caller.clone())),
                ["for-held", rest @ ..] => (rest, self.held.borrow().as_ref().map(|(_, caller)| caller.clone())),
                ["for-asker", rest @ ..] => (rest, self.question.borrow().as_ref().map(|(_, asker)| asker.clone())),
                _ => (step, None),
            };
            let (mut outcome, is_awaited) = match calls::make(step, self, &caller, for_caller) {
                Ok(Answer::Now(value)) => (calls::ready(Ok(value)), true),
                Ok(Answer::Later(outcome)) => (outcome, true),
                Ok(Answer::Unawaited(outcome)) => (outcome, false),
                Err(Error::Pending(request)) => {
                    say(run, Err(Error::Pending(request)), false)?;
                    (calls::as_json(task::consent(request)), true)
                }
                Err(error) => (calls::ready(Err(error)), true),
            };
            // What is known at once is said in the order of the steps.
            if let Poll::Ready(outcome) = outcome.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                say(run, outcome, shows_cause)?;
                continue;
            }
            match is_awaited {
                true => info!("issued {}", step.join(" ")),
                false => say(run, Ok("issued".into()), false)?,
            }
            let (run, waiter) = (run.filter(|_| is_awaited), is_awaited.then(|| waiting.clone()));
            task::spawn(async move {
                let said = say(run, outcome.await, shows_cause);
                drop(waiter);
                said
            });
        }
        task::until(|| (Rc::strong_count(&waiting) == 1).then_some(Ok(()))).await
    }
}

fn say(run: Option<RunId>, result: Result<String>, shows_cause: bool) -> Result {
    let line = describe(result, shows_cause);
    info!("answer {line}");
    run.map_or(Ok(()), |run| commands::println(run, line))
}

fn describe(result: Result<String>, shows_cause: bool) -> String {
    match result {
        Ok(value) => format!("ok {value}"),
        Err(Error::Denied(Denial { cause, .. })) if shows_cause => format!("denied: {cause:?}"),
        Err(Error::Denied(Denial { message, .. })) => format!("denied: {message}"),
        Err(Error::Pending(_)) => "pending".into(),
        Err(Error::NotFound(why)) => format!("not-found: {why}"),
        Err(Error::NotInstalled(why)) => format!("not-installed: {why}"),
        Err(Error::Invalid(why)) => format!("invalid: {why}"),
        Err(Error::Limit(why)) => format!("limit: {why}"),
        Err(Error::TimedOut(why)) => format!("timed-out: {why}"),
        Err(Error::Failed(why)) => format!("failed: {why}"),
    }
}

/// Logs `what` if the work is given up.
async fn unless_cancelled<T>(what: &str, work: impl Future<Output = T>) -> T {
    let has_ended = Cell::new(false);
    let _log = task::on_drop(|| {
        if !has_ended.get() {
            info!("{what}");
        }
    });
    let outcome = work.await;
    has_ended.set(true);
    outcome
}

impl AsyncPlugin for Probe {
    fn start() -> Self {
        info!("starting");
        Self::default()
    }

    async fn on_config_changed(&self) -> Result {
        let settings: Option<BTreeMap<String, String>> = config::load();
        let files: Vec<String> = config::files().into_iter().map(|file| file.text).collect();
        info!("config {settings:?} {files:?}");
        Ok(())
    }

    async fn on_grants_changed(&self) -> Result {
        info!("grants changed, pane-read {}", is_granted(Capability::PaneRead));
        Ok(())
    }
}

impl AsyncCommandHandler for Probe {
    async fn on_run(&'static self, invocation: Invocation, from: Caller) -> Result {
        if invocation.args == ["hold"] {
            info!("holding");
            self.held.replace(Some((invocation.run, from.into())));
            return unless_cancelled("cancelled", pending()).await;
        }
        unless_cancelled("cancelled", self.obey(&invocation.args, from, Some(invocation.run))).await
    }
}

macro_rules! heard {
    ($($handler:ident($($argument:ident: $type:ty),*) $line:literal;)+) => {
        $(async fn $handler(&self, $($argument: $type),*) -> Result {
            info!($line, $($argument),*);
            Ok(())
        })+
    };
}

impl AsyncEventHandler for Probe {
    async fn on_custom(&'static self, name: &str, data: &str, _: Option<PaneId>, sender: Caller) -> Result {
        if name == "probe.order" {
            return self.obey(&serde_json::from_str::<Vec<String>>(data)?, sender, None).await;
        }
        info!("heard {name} {data} from {}", sender.name());
        Ok(())
    }

    async fn on_osc(&self, pane: PaneId, code: u32, payload: &str) -> Result {
        info!("heard osc.{code} {pane} {payload}");
        Ok(())
    }

    heard! {
        on_pane_opened(pane: PaneId) "heard pane.opened {}";
        on_pane_renamed(pane: PaneId, name: Option<&str>) "heard pane.renamed {} {:?}";
        on_pane_moved(pane: PaneId, tab: TabId) "heard pane.moved {} {}";
        on_tab_changed(tab: TabId, change: TabChange) "heard tab {} {:?}";
        on_workspace_changed(workspace: WorkspaceId, change: WorkspaceChange) "heard workspace {} {:?}";
        on_client_changed(client: u32, change: ClientChange) "heard client {} {:?}";
        on_approval_changed(request: u64, change: ApprovalChange) "heard approval {} {:?}";
    }
}

impl AsyncUiHandler for Probe {
    /// An action's id is an order, with commas for spaces.
    async fn on_action(&'static self, id: &str, person: Caller) -> Result {
        self.obey(&id.split(',').map(String::from).collect::<Vec<_>>(), person, None).await
    }

    async fn on_direct_key(&self, key: &str, person: Caller) -> Result<KeyUse> {
        info!("pressed {key} in pane {}", person.pane().unwrap_or_default());
        match key {
            "C-h" => task::sleep(Duration::from_millis(50)).await.map(|()| KeyUse::PassOn),
            "C-k" => pending().await,
            "F5" => panic!("at a key"),
            _ => Ok(KeyUse::Taken),
        }
    }

    async fn on_text(&self, id: &str, text: &str, _: Caller) -> Result {
        info!("text for {id}: {text}");
        Ok(())
    }
}

impl AsyncPolicyHandler for Probe {
    async fn judge(&self, case: CaseId, request: Request) -> Result<Judgement> {
        info!("judging {}", request.resource.id);
        self.case.set(case);
        match request.resource.id.as_str() {
            "later" => pending().await,
            "forbidden" | "localhost:1" => Ok(Judgement::deny("the probe forbids it")),
            "fatal" => panic!("while judging"),
            _ => Ok(Judgement::allow()),
        }
    }
}

impl AsyncAssistantHandler for Probe {
    async fn on_ask(&self, id: QuestionId, question: Question, asker: Caller) -> Result<String> {
        info!("asked {question:?} by {}", asker.name());
        match question.text.as_str() {
            "later" => {
                self.question.replace(Some((id, asker.into())));
                unless_cancelled("question cancelled", pending()).await
            }
            "fatal" => panic!("while answering"),
            text => {
                let seen = question.pane.map(|pane| asker.last_command(pane)).transpose()?;
                text.split_inclusive(',').try_for_each(|piece| assistant::reply(id, piece))?;
                Ok(seen.map_or(text.into(), |block| block.output))
            }
        }
    }
}

impl AsyncServiceHandler for Probe {
    async fn on_call(&self, service: &str, request: Value, from: Caller) -> Result<Value> {
        info!("called {service} by {:?}", from.identity());
        match request.as_str().unwrap_or_default() {
            "later" => unless_cancelled("call cancelled", pending()).await,
            "fatal" => panic!("while replying"),
            "refuse" => Err(Error::NotInstalled("it has no such thing".into())),
            "screen" => Ok(from.read_screen(1)?.rows.concat().into()),
            _ => Ok(request),
        }
    }
}

lockpane_sdk::export!(async Probe: AsyncCommandHandler, AsyncEventHandler, AsyncUiHandler, AsyncPolicyHandler,
    AsyncAssistantHandler, AsyncServiceHandler);
