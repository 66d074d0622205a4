//! One instance of a plugin: turns what it is waiting for into calls of its exports, each under a deadline.
//!
//! Invariant: after a fault the instance is dropped, never called again.

use std::sync::Arc;

use tokio::task::yield_now;
use tokio::time::timeout;
use wasmtime::component::{self, ComponentNamedList, InstancePre, Lift, Lower, Resource};
use wasmtime::{Store, UpdateDeadline};

use super::deadline::{CPU_PER_CALL, TIME_PER_CALL, Ticking, cpu_time_of_this_thread};
use super::fault::{Fault, MAX_HANDLES, MAX_TRANSFER_BYTES};
use super::interfaces::{CaseContext, Host, wit};
use lockpane_base::error::Error;
use lockpane_marketplace::plugins::CONTRACT_VERSION;
use lockpane_services::{Caller, Case, Mail, Published};
use lockpane_session::{EventKind, Input, PaneId, PanelInput};
use lockpane_term::input::{KeyKind, MouseKind};

const LIFECYCLE: &str = "lifecycle";
const EVENTS: &str = "event-handler";
const UI: &str = "ui-handler";
const COMMANDS: &str = "command-handler";
const POLICY: &str = "policy-handler";
const SNAPSHOTS: &str = "snapshot-handler";
const SERVICES: &str = "service-handler";
const ASSISTANT: &str = "assistant-handler";

/// These come many times a second, and would bury the rest of the log.
const STREAMED: [&str; 4] = ["on-ready", "on-screen-changed", "on-timer", "on-key"];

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
        host.timers.show_next_to_clock();
        tokio::select! {
            (trace, mail) = host.worker.mailbox.next_traced() => trace.over(self.deliver(mail)).await,
            timer = host.timers.next() => self.tell(LIFECYCLE, "on-timer", (timer,)).await,
            ticket = host.tickets.next() => match host.check_ready(ticket) {
                Some(trace) => trace.over(self.tell(LIFECYCLE, "on-ready", (ticket,))).await,
                None => Ok(()),
            },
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
                self.store.data_mut().fail_ungranted_tickets();
                self.tell(LIFECYCLE, "on-grants-changed", ()).await
            }
            Mail::Action { id, person, text: Some(text) } => {
                self.tell_from(UI, "on-text", person, |person| (id, text, person)).await
            }
            Mail::Action { id, person, text: None } => {
                self.tell_from(UI, "on-action", person, |person| (id, person)).await
            }
            Mail::DirectKey { press, .. } if !self.store.data().is_press_waiting(press) => Ok(()),
            Mail::DirectKey { press, .. } if self.find(UI, "on-direct-key").is_none() => {
                wit::ui::Host::settle_key(self.store.data_mut(), press, true).ok();
                Ok(())
            }
            Mail::DirectKey { press, key, person } => {
                self.tell_from(UI, "on-direct-key", person, |person| (press, key, person)).await
            }
            Mail::Panel(pane, input) => self.deliver_panel_input(pane, input).await,
            Mail::Judge { case, request } => self.judge(case, request).await,
            Mail::Save { case, call } => {
                self.tell(SNAPSHOTS, "on-before-call", (case, wit::snapshot_handler::ToolCall::from(call))).await
            }
            Mail::Run { invocation, from } => {
                self.tell_from(COMMANDS, "on-run", from, |from| (wit::Invocation::from(invocation), from)).await
            }
            Mail::Cancel { run } => self.tell(COMMANDS, "on-cancel", (run,)).await,
            Mail::Ask { id, .. } if self.find(ASSISTANT, "on-ask").is_none() => {
                let refusal = Err(self.serves_none("questions"));
                wit::assistant::Host::finish(self.store.data_mut(), id, refusal).ok();
                Ok(())
            }
            Mail::Ask { id, question, asker } => {
                let question = wit::assistant::Question::from(question);
                self.tell_from(ASSISTANT, "on-ask", asker, |asker| (id, question, asker)).await
            }
            Mail::CancelAsk { id } => self.tell(ASSISTANT, "on-ask-cancelled", (id,)).await,
            Mail::Call { id, .. } if self.find(SERVICES, "on-call").is_none() => {
                let refusal = Err(self.serves_none("calls"));
                wit::services::Host::reply(self.store.data_mut(), id, refusal).ok();
                Ok(())
            }
            Mail::Call { id, service, request, from } => {
                self.tell_from(SERVICES, "on-call", from, |from| (id, service, request, from)).await
            }
            Mail::CancelCall { id } => self.tell(SERVICES, "on-call-cancelled", (id,)).await,
        }
    }

    fn serves_none(&self, what: &str) -> wit::types::Error {
        Error::failed(format!("{} is granted to serve {what}, but answers none", self.store.data().worker.entry.name()))
            .into()
    }

    async fn deliver_event(&mut self, event: &Published) -> Result {
        use wit::event_handler::{ApprovalChange, ClientChange, TabChange, WorkspaceChange};
        let pane = event.pane_id().map(|pane| pane.0);
        match event.kind.clone() {
            EventKind::Custom { name, data } => match event.sender.clone() {
                Some(sender) => {
                    self.tell_from(EVENTS, "on-custom", sender, |sender| (name, data.to_string(), pane, sender)).await
                }
                None => Ok(()),
            },
            EventKind::Tab(tab, change) => self.tell(EVENTS, "on-tab-changed", (tab.0, TabChange::from(change))).await,
            EventKind::Workspace(workspace, change) => {
                self.tell(EVENTS, "on-workspace-changed", (workspace.0, WorkspaceChange::from(change))).await
            }
            EventKind::ClientAttached(id) => {
                self.tell(EVENTS, "on-client-changed", (id.0, ClientChange::Attached)).await
            }
            EventKind::ClientDetached(id) => {
                self.tell(EVENTS, "on-client-changed", (id.0, ClientChange::Detached)).await
            }
            EventKind::ApprovalRequested(id) => {
                self.tell(EVENTS, "on-approval-changed", (id, ApprovalChange::Requested)).await
            }
            EventKind::ApprovalSettled(id) => {
                self.tell(EVENTS, "on-approval-changed", (id, ApprovalChange::Settled)).await
            }
            kind => match pane {
                Some(pane) => self.deliver_pane_event(pane, kind).await,
                None => Ok(()),
            },
        }
    }

    async fn deliver_pane_event(&mut self, pane: u32, kind: EventKind) -> Result {
        match kind {
            EventKind::PaneOpened => self.tell(EVENTS, "on-pane-opened", (pane,)).await,
            EventKind::PaneClosed => self.tell(EVENTS, "on-pane-closed", (pane,)).await,
            EventKind::PaneFocused => self.tell(EVENTS, "on-pane-focused", (pane,)).await,
            EventKind::PaneReset => self.tell(EVENTS, "on-pane-reset", (pane,)).await,
            EventKind::ScreenChanged => self.tell(EVENTS, "on-screen-changed", (pane,)).await,
            EventKind::CommandStarted => self.tell(EVENTS, "on-command-started", (pane,)).await,
            EventKind::PaneExited { exit_code } => self.tell(EVENTS, "on-pane-exited", (pane, exit_code)).await,
            EventKind::PaneRenamed { name } => self.tell(EVENTS, "on-pane-renamed", (pane, name)).await,
            EventKind::PaneMoved { tab } => self.tell(EVENTS, "on-pane-moved", (pane, tab.0)).await,
            EventKind::ProgramChanged { occupant } => self.tell(EVENTS, "on-program-changed", (pane, occupant)).await,
            EventKind::CommandFinished { exit_code } => {
                self.tell(EVENTS, "on-command-finished", (pane, exit_code)).await
            }
            EventKind::AgentChanged { agent, state } => {
                self.tell(EVENTS, "on-agent-changed", (pane, agent, state.map(wit::types::State::from))).await
            }
            EventKind::Osc { code, payload } => self.tell(EVENTS, "on-osc", (pane, code, payload)).await,
            EventKind::Custom { .. }
            | EventKind::Tab(..)
            | EventKind::Workspace(..)
            | EventKind::ClientAttached(_)
            | EventKind::ClientDetached(_)
            | EventKind::ApprovalRequested(_)
            | EventKind::ApprovalSettled(_) => Ok(()),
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
                    MouseKind::Press(_) => wit::ui_handler::MouseKind::Press,
                    MouseKind::Release(_) => wit::ui_handler::MouseKind::Release,
                    MouseKind::Drag(_) => wit::ui_handler::MouseKind::Drag,
                    MouseKind::Move => wit::ui_handler::MouseKind::Move,
                    MouseKind::WheelUp => wit::ui_handler::MouseKind::WheelUp,
                    MouseKind::WheelDown => wit::ui_handler::MouseKind::WheelDown,
                    MouseKind::WheelLeft | MouseKind::WheelRight => return Ok(()),
                };
                self.tell(UI, "on-mouse", (pane, kind, mouse.col, mouse.row)).await
            }
            PanelInput::Resized(size) => self.tell(UI, "on-resize", (pane, size.cols, size.rows)).await,
            PanelInput::Closed => self.tell(UI, "on-close", (pane,)).await,
        }
    }

    async fn judge(&mut self, case: u64, request: Arc<Case>) -> Result {
        let (subject, action, resource) =
            (request.subject.clone().into(), request.action.clone(), request.resource.clone().into());
        let answer = match CaseContext::of(request) {
            Ok(context) => {
                let context = self.store.data_mut().table.push(context).map_err(|_| Fault::Handles)?;
                let request = wit::policy::Request { subject, action, resource, context };
                self.call::<_, (Option<wit::policy::Judgement>,)>(POLICY, "judge", (case, request)).await?
            }
            Err(doubt) => Some((Some(doubt),)),
        };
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
