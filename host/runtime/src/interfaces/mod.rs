//! The host's side of `wit/`, one file for each interface.
//!
//! Each function converts its arguments, calls the gate, and converts the result. None decides anything.

mod assistant;
mod clipboard;
mod commands;
mod events;
mod files;
mod handles;
mod http;
mod inspect;
mod launchers;
mod market;
mod pane_control;
mod pane_input;
mod pane_read;
mod pane_suggest;
mod policy;
mod policy_context;
mod process;
mod runtime;
mod secrets;
mod services;
mod snapshots;
mod status;
mod store;
mod types;
mod ui;
mod wasi;
mod workspace;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::WasiCtx;

use super::fault::{MAX_HANDLES, Usage};
use super::process::MAX_PROCESSES;
use super::tickets::Tickets;
use super::timers::Timers;
use super::watches::Watches;
use super::worker::Worker;
use lockpane_base::error::{Code, Error};
use lockpane_marketplace::plugins::Settings;
use lockpane_services::{Actor, Caller, Core, Refusal, Shared};

pub use policy_context::CaseContext;

/// The types and traits that are generated from `wit/`.
pub mod wit {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "plugin",
        imports: { default: trappable },
        with: {
            "lockpane:plugin/types.caller": lockpane_services::Caller,
            "lockpane:plugin/types.done-ticket": super::types::DoneTicket,
            "lockpane:plugin/types.pane-ticket": super::types::PaneTicket,
            "lockpane:plugin/types.text-ticket": super::types::TextTicket,
            "lockpane:plugin/types.byte-stream": super::types::ByteStream,
            "lockpane:plugin/assistant.answer-stream": super::assistant::AnswerStream,
            "lockpane:plugin/files.change-stream": super::files::ChangeStream,
            "lockpane:plugin/http.response-ticket": super::http::ResponseTicket,
            "lockpane:plugin/market.found-ticket": super::market::FoundTicket,
            "lockpane:plugin/market.details-ticket": super::market::DetailsTicket,
            "lockpane:plugin/market.notes-ticket": super::market::NotesTicket,
            "lockpane:plugin/market.install-ticket": super::market::InstallTicket,
            "lockpane:plugin/pane-read.output-stream": super::pane_read::OutputStream,
            "lockpane:plugin/pane-suggest.choice-ticket": super::pane_suggest::ChoiceTicket,
            "lockpane:plugin/pane-suggest.warning-ticket": super::pane_suggest::WarningTicket,
            "lockpane:plugin/policy.permission-ticket": super::policy::PermissionTicket,
            "lockpane:plugin/policy.context": super::CaseContext,
            "lockpane:plugin/process.child": crate::process::Running,
            "lockpane:plugin/snapshots.checkpoint-ticket": super::snapshots::CheckpointTicket,
            "lockpane:plugin/snapshots.committed-ticket": super::snapshots::CommittedTicket,
            "lockpane:plugin/snapshots.merge-ticket": super::snapshots::MergeTicket,
            "lockpane:plugin/snapshots.plan": super::snapshots::Plan,
        },
        trappable_error_type: { "lockpane:plugin/types.error" => lockpane_services::Refusal },
    });

    pub use self::exports::lockpane::plugin::command_handler::Invocation;
    pub use self::exports::lockpane::plugin::{event_handler, snapshot_handler, ui_handler};
    pub use self::lockpane::plugin::*;
}

/// This many problems are remembered, so that each is reported once. Past this, new ones are not reported.
const MAX_TOLD: usize = 64;

type Result<T = ()> = std::result::Result<T, Refusal>;

/// What the host holds for one instance.
pub struct Host {
    pub worker: Arc<Worker>,
    pub table: ResourceTable,
    pub usage: Usage,
    pub timers: Timers,
    pub tickets: Tickets,
    pub settings: watch::Receiver<Settings>,
    /// The deadline is measured in CPU time of the worker's thread.
    pub cpu_deadline: Duration,
    /// The last error logged in the present call.
    pub last_error: Option<String>,
    process_slots: Arc<Semaphore>,
    /// The size of the plans of restores that it holds.
    planned_bytes: usize,
    watches: Watches,
    /// The gate knows this instance as this caller.
    caller: Caller,
    wasi: WasiCtx,
    told: HashSet<String>,
}

/// Every interface is linked for every plugin: a call without a grant is refused, and does not trap.
pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    wit::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
    wasi::add_to_linker(&mut linker)?;
    Ok(linker)
}

impl Host {
    pub fn new(worker: Arc<Worker>, caller: Caller) -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let clock = crate::under_test::clock(&worker.paths, worker.entry.name());
        Self {
            table,
            usage: Usage::default(),
            timers: Timers::new(clock),
            tickets: Tickets::default(),
            settings: worker.settings.subscribe(),
            cpu_deadline: Duration::ZERO,
            last_error: None,
            process_slots: Arc::new(Semaphore::new(MAX_PROCESSES)),
            planned_bytes: 0,
            watches: Watches::default(),
            caller,
            wasi: wasi::empty_context(&worker.log, clock),
            told: HashSet::new(),
            worker,
        }
    }

    pub fn forget_denials(&mut self) {
        self.told.clear();
        self.worker.set_denial(None);
    }

    pub fn report_dropped_lines(&mut self) {
        if let Some(why) = self.worker.log.take_overflow() {
            self.report_once(&why);
        }
    }

    fn shared(&self) -> &Shared {
        &self.worker.shared
    }

    /// Makes a call in the plugin's own name.
    fn core<T>(&self, call: impl FnOnce(&mut Core, &Caller) -> T) -> T {
        self.shared().with(|core| call(core, &self.caller))
    }

    /// Does the same for a call that the gate admits. It is made again if its record must first be written.
    fn admitted<T>(&self, mut call: impl FnMut(&mut Core, &Caller) -> Result<T>) -> Result<T> {
        self.shared().recorded(|core| call(core, &self.caller))
    }

    /// Does the same for a call that may be for a caller.
    fn acting<T>(
        &self,
        for_caller: Option<Resource<Caller>>,
        mut call: impl FnMut(&mut Core, &Actor) -> Result<T>,
    ) -> Result<T> {
        let actor = self.actor(for_caller)?;
        self.shared().recorded(|core| call(core, &actor))
    }

    fn actor(&self, for_caller: Option<Resource<Caller>>) -> Result<Actor> {
        let for_caller = for_caller.map(|handle| self.table.get(&handle).cloned()).transpose();
        let for_caller = for_caller.map_err(|error| Error::invalid(format!("that is no caller: {error}")))?;
        Ok(Actor { caller: self.caller.clone(), for_caller })
    }

    /// Passes a result on, telling the person if it is one of the plugin's own limits.
    fn limited<T>(&mut self, result: lockpane_base::error::Result<T>) -> Result<T> {
        if let Err(Error { code: Code::Limit, message, .. }) = &result {
            self.report_once(&format!("refused, because {message}"));
        }
        Ok(result?)
    }

    fn report_once(&mut self, trouble: &str) {
        if self.is_news(trouble) {
            self.worker.report(trouble);
        }
    }

    fn is_news(&mut self, trouble: &str) -> bool {
        self.told.len() < MAX_TOLD && !self.told.contains(trouble) && self.told.insert(trouble.to_owned())
    }
}

fn parse_json<T: serde::de::DeserializeOwned>(what: &str, text: &str) -> Result<T> {
    Ok(serde_json::from_str(text)
        .map_err(|error| Error::invalid(format!("{what} is not the JSON expected: {error}")))?)
}
