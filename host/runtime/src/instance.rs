//! One instance of a plugin: turns what it is waiting for into calls of its exports, each under a deadline.
//!
//! Invariant: after a fault the instance is dropped, never called again.

use std::sync::Arc;

use serde_json::Value;
use tokio::task::yield_now;
use tokio::time::timeout;
use wasmtime::component::{self, ComponentNamedList, InstancePre, Lift, Lower, Resource};
use wasmtime::{Store, UpdateDeadline};

use super::deadline::{CPU_PER_CALL, TIME_PER_CALL, Ticking, cpu_time_of_this_thread};
use super::fault::{Fault, MAX_HANDLES, MAX_TRANSFER_BYTES};
use super::interfaces::{Host, wit};
use super::process::News;
use lockpane_marketplace::plugins::CONTRACT_VERSION;
use lockpane_services::{Caller, Case, Mail, Published};
use lockpane_session::{EventKind, Input, PaneId, PanelInput};
use lockpane_term::input::{KeyKind, MouseKind};

const LIFECYCLE: &str = "lifecycle";
const EVENTS: &str = "event-handler";
const UI: &str = "ui-handler";
const COMMANDS: &str = "command-handler";
const POLICY: &str = "policy-handler";
const PROCESS: &str = "process-handler";
const ASSISTANT: &str = "assistant-handler";

/// These come many times a second, and would bury the rest of the log.
const STREAMED: [&str; 6] = ["on-output", "on-reply", "on-stdin", "on-screen-changed", "on-timer", "on-key"];

type Result<T = ()> = std::result::Result<T, Fault>;

pub struct Instance {
    store: Store<Host>,
    exports: component::Instance,
}

impl Instance {
    pub async fn start(prepared: &InstancePre<Host>, host: Host) -> Result<Self> {
        let mut store = Store::new(prepared.engine(), host);
        store.limiter(|host| &mut host.usage);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
        store.set_max_component_handles(MAX_HANDLES);
        store.epoch_deadline_callback(|store| {
            if cpu_time_of_this_thread() > store.data().cpu_deadline {
                return Err(Fault::Spinning.into());
            }
            // Lets the worker see that it has been retired, or that the time on the clock is up.
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(yield_now())))
        });
        let exports = within_limits(&mut store, async |store| prepared.instantiate_async(store).await).await?;
        let mut instance = Self { store, exports };
        instance.tell(LIFECYCLE, "start", ()).await?;
        Ok(instance)
    }

    /// Waits for one thing to happen, and hands it to the plugin.
    pub async fn handle_next(&mut self) -> Result {
        let host = self.store.data_mut();
        tokio::select! {
            (trace, mail) = host.worker.mailbox.next_traced() => trace.over(self.deliver(mail)).await,
            timer = host.timers.next() => self.tell(LIFECYCLE, "on-timer", (timer,)).await,
            (trace, ticket, outcome) = host.tickets.next() => {
                if let Err(error) = &outcome { host.note_if_denied(error); }
                if let Some(piece) = self.store.data().worker.mailbox.take_reply(ticket) {
                    self.tell(ASSISTANT, "on-reply", (ticket, piece)).await?;
                }
                let outcome = outcome.map(|value| value.to_string()).map_err(wit::types::Error::from);
                trace.over(self.tell(LIFECYCLE, "on-outcome", (ticket, outcome))).await
            }
            (trace, process, news) = host.processes.next() => trace.over(self.deliver_news(process, news)).await,
            _ = host.settings.changed() => self.tell(LIFECYCLE, "on-config-changed", ()).await,
        }
    }

    async fn deliver(&mut self, mail: Mail) -> Result {
        match mail {
            Mail::Event(event) => self.deliver_event(&event).await,
            Mail::Lagged(missed) => self.tell(EVENTS, "on-lagged", (missed,)).await,
            Mail::Marker(_) => Ok(()),
            Mail::GrantsChanged => {
                self.store.data_mut().forget_denials();
                self.tell(LIFECYCLE, "on-grants-changed", ()).await
            }
            Mail::Action { id, person, text } => {
                self.store.data_mut().action_text = text;
                self.store.data_mut().may_take_focus = true;
                let told = self.tell_from(UI, "on-action", person, |person| (id, person)).await;
                self.store.data_mut().may_take_focus = false;
                self.store.data_mut().action_text = None;
                told
            }
            Mail::Panel(pane, input) => self.deliver_panel_input(pane, input).await,
            Mail::Judge { case, request } => self.judge(case, request).await,
            Mail::Run { invocation, from } => {
                self.tell_from(COMMANDS, "on-run", from, |from| (wit::Invocation::from(invocation), from)).await
            }
            Mail::Stdin { run, bytes } => self.tell(COMMANDS, "on-stdin", (run, bytes)).await,
            Mail::Cancel { run } => self.tell(COMMANDS, "on-cancel", (run,)).await,
            Mail::Ask { id, .. } if self.find(ASSISTANT, "on-ask").is_none() => {
                let why = format!(
                    "{} is granted to serve questions, but answers none",
                    self.store.data().worker.entry.name()
                );
                wit::assistant::Host::finish(self.store.data_mut(), id, Err(wit::types::Error::Failed(why))).ok();
                Ok(())
            }
            Mail::Ask { id, question, asker } => {
                let question = wit::assistant::Question::from(question);
                self.tell_from(ASSISTANT, "on-ask", asker, |asker| (id, question, asker)).await
            }
            Mail::CancelAsk { id } => self.tell(ASSISTANT, "on-cancel", (id,)).await,
            Mail::Reply { ticket, piece } => self.tell(ASSISTANT, "on-reply", (ticket, piece)).await,
        }
    }

    async fn deliver_news(&mut self, process: u64, news: News) -> Result {
        match news {
            News::Started(outcome) => {
                if let Err(error) = &outcome {
                    self.store.data_mut().note_if_denied(error);
                }
                let outcome = outcome.map(|()| Value::Null.to_string()).map_err(wit::types::Error::from);
                self.tell(LIFECYCLE, "on-outcome", (process, outcome)).await
            }
            News::Output(channel, bytes) => self.tell(PROCESS, "on-output", (process, channel, bytes)).await,
            News::Exited(status) => self.tell(PROCESS, "on-exit", (process, status)).await,
        }
    }

    async fn deliver_event(&mut self, event: &Published) -> Result {
        let pane = event.pane_id().map(|pane| pane.0);
        match (event.kind.clone(), pane, event.sender.clone()) {
            (EventKind::PaneOpened, Some(pane), _) => self.tell(EVENTS, "on-pane-opened", (pane,)).await,
            (EventKind::PaneClosed, Some(pane), _) => self.tell(EVENTS, "on-pane-closed", (pane,)).await,
            (EventKind::PaneFocused, Some(pane), _) => self.tell(EVENTS, "on-pane-focused", (pane,)).await,
            (EventKind::ScreenChanged, Some(pane), _) => self.tell(EVENTS, "on-screen-changed", (pane,)).await,
            (EventKind::PaneExited { exit_code }, Some(pane), _) => {
                self.tell(EVENTS, "on-pane-exited", (pane, exit_code)).await
            }
            (EventKind::ProgramChanged { occupant }, Some(pane), _) => {
                self.tell(EVENTS, "on-program-changed", (pane, occupant)).await
            }
            (EventKind::CommandFinished { exit_code }, Some(pane), _) => {
                self.tell(EVENTS, "on-command-finished", (pane, exit_code)).await
            }
            (EventKind::AgentChanged { agent, state }, Some(pane), _) => {
                self.tell(EVENTS, "on-agent-changed", (pane, agent, state.map(|state| state.to_string()))).await
            }
            (EventKind::Osc { code, payload }, Some(pane), _) => {
                self.tell(EVENTS, "on-osc", (pane, code, payload)).await
            }
            (EventKind::Custom { name, data }, _, Some(sender)) => {
                self.tell_from(EVENTS, "on-custom", sender, |sender| (name, data.to_string(), pane, sender)).await
            }
            (other, ..) => {
                self.tell(EVENTS, "on-other", (other.name().into_owned(), other.data().to_string(), pane)).await
            }
        }
    }

    async fn deliver_panel_input(&mut self, PaneId(pane): PaneId, input: PanelInput) -> Result {
        match input {
            PanelInput::Typed(Input::Key(key)) if key.kind == KeyKind::Release || key.is_modifier() => Ok(()),
            PanelInput::Typed(Input::Key(key)) => {
                self.tell(UI, "on-key", (pane, key.chord().to_string(), key.text())).await
            }
            PanelInput::Typed(Input::Text(text)) => self.tell(UI, "on-paste", (pane, text)).await,
            PanelInput::Typed(Input::Paste(bytes)) => {
                self.tell(UI, "on-paste", (pane, String::from_utf8_lossy(&bytes).into_owned())).await
            }
            PanelInput::Mouse(mouse) => {
                let kind = match mouse.kind {
                    MouseKind::Press(_) => "press",
                    MouseKind::Release(_) => "release",
                    MouseKind::Drag(_) => "drag",
                    MouseKind::Move => "move",
                    MouseKind::WheelUp => "wheel-up",
                    MouseKind::WheelDown => "wheel-down",
                    MouseKind::WheelLeft | MouseKind::WheelRight => return Ok(()),
                };
                self.tell(UI, "on-mouse", (pane, kind, mouse.col, mouse.row)).await
            }
            PanelInput::Resized(size) => self.tell(UI, "on-resize", (pane, size.cols, size.rows)).await,
            PanelInput::Closed => self.tell(UI, "on-close", (pane,)).await,
        }
    }

    async fn judge(&mut self, case: u64, request: Arc<Case>) -> Result {
        let Case { subject, action, resource, context } = Arc::unwrap_or_clone(request);
        let context = Value::Object(context).to_string();
        let request = wit::policy::Request { subject: subject.into(), action, resource: resource.into(), context };
        let answer = self.call::<_, (Option<wit::policy::Judgement>,)>(POLICY, "judge", (case, request)).await?;
        if let Some((Some(judgement),)) = answer {
            // The case may have been withdrawn meanwhile, which is no fault of the plugin's.
            wit::policy::Host::decide(self.store.data_mut(), case, judgement).ok();
        }
        Ok(())
    }

    async fn tell(&mut self, interface: &str, function: &str, arguments: impl Arguments) -> Result {
        self.call::<_, ()>(interface, function, arguments).await.map(drop)
    }

    /// Calls an export that takes a caller. The handle is made only if the plugin has that export.
    async fn tell_from<A: Arguments>(
        &mut self,
        interface: &str,
        function: &str,
        caller: Caller,
        arguments: impl FnOnce(Resource<Caller>) -> A,
    ) -> Result {
        if self.find(interface, function).is_none() {
            return Ok(());
        }
        let handle = self.store.data_mut().table.push(caller).map_err(|_| Fault::Handles)?;
        self.tell(interface, function, arguments(handle)).await
    }

    /// Returns `None` if the plugin does not export the function, since every export is optional.
    async fn call<A: Arguments, R>(&mut self, interface: &str, function: &str, arguments: A) -> Result<Option<R>>
    where
        R: ComponentNamedList + Lift + 'static,
    {
        let Some(index) = self.find(interface, function) else { return Ok(None) };
        let plugin = self.store.data().worker.entry.name();
        match STREAMED.contains(&function) {
            true => tracing::trace!("{plugin} is called: {function}"),
            false => tracing::debug!("{plugin} is called: {function}"),
        }
        let function = self.exports.get_typed_func::<A, R>(&mut self.store, index).map_err(|_| {
            Fault::Crashed(format!("its `{interface}.{function}` does not have the type that the contract gives it"))
        })?;
        within_limits(&mut self.store, async |store| function.call_async(store, arguments).await).await.map(Some)
    }

    fn find(&mut self, interface: &str, function: &str) -> Option<component::ComponentExportIndex> {
        let interface = format!("lockpane:plugin/{interface}@{CONTRACT_VERSION}");
        let interface = self.exports.get_export_index(&mut self.store, None, &interface)?;
        self.exports.get_export_index(&mut self.store, Some(&interface), function)
    }
}

trait Arguments: ComponentNamedList + Lower {}

impl<T: ComponentNamedList + Lower> Arguments for T {}

/// All guest code runs through here.
async fn within_limits<T>(
    store: &mut Store<Host>,
    run: impl AsyncFnOnce(&mut Store<Host>) -> wasmtime::Result<T>,
) -> Result<T> {
    let _ticking = Ticking::begin(store.engine());
    store.set_epoch_deadline(1);
    let host = store.data_mut();
    (host.cpu_deadline, host.last_error) = (cpu_time_of_this_thread() + CPU_PER_CALL, None);
    let outcome = timeout(TIME_PER_CALL, run(store)).await.map_err(|_| Fault::Stalled)?;
    store.data_mut().report_dropped_lines();
    outcome.map_err(|error| Fault::explain(&error, store.data().last_error.as_deref()))
}
