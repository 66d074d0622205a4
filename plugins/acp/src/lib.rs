//! A client of the Agent Client Protocol: puts any pane before the person's own agent. See `docs/assistant.md`.

mod agent;
mod ask;
mod callbacks;
mod chat;
mod checkpoints;
mod context;
mod controls;
mod delegate;
mod doctor;
mod incoming;
mod mcp;
mod memory;
mod pane;
mod questions;
mod session;
mod settings;
mod text;
mod transcript;
mod turn;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use lockpane_catalog::shared;
use lockpane_sdk::assistant::{Question, QuestionId};
use lockpane_sdk::commands::Invocation;
use lockpane_sdk::{
    AsyncAssistantHandler, AsyncCommandHandler, AsyncEventHandler, AsyncPlugin, AsyncUiHandler, Caller, PaneId, Result,
};
use serde_json::Value;

use agent::pool::{self, Pool};
use chat::Chat;
use settings::Settings;

struct Acp {
    settings: RefCell<Result<Rc<Settings>>>,
    pool: Pool,
    chats: RefCell<Vec<Rc<Chat>>>,
    /// The runs of `lockpane ask` whose questions are on their way through the host.
    runs: RefCell<BTreeMap<QuestionId, Rc<ask::Run>>>,
    /// The latest prompts, whoever asked, exactly as they were sent. The newest is first.
    sent: RefCell<VecDeque<String>>,
    /// How often the grants have changed.
    grant_changes: Cell<u64>,
}

impl Acp {
    /// The config may name an agent that the person has added.
    async fn refresh_catalog(&'static self) -> Result {
        if shared::refresh().await? { self.on_config_changed().await } else { Ok(()) }
    }
}

impl AsyncPlugin for Acp {
    fn start() -> Self {
        let (pool, chats, runs, sent, grant_changes) = Default::default();
        Self { settings: RefCell::new(settings::load()), pool, chats, runs, sent, grant_changes }
    }

    async fn run(&'static self) -> Result {
        pane::add_actions().ok();
        self.refresh_catalog().await.ok();
        if memory::last_agent().is_some() {
            turn::provide_templates();
        }
        pool::warm().await
    }

    async fn on_config_changed(&self) -> Result {
        *self.settings.borrow_mut() = settings::load();
        let picked: Vec<String> = chat::all().iter().filter_map(|chat| chat.read().agent.clone()).collect();
        pool::drop_outdated(&picked);
        Ok(())
    }

    async fn on_grants_changed(&self) -> Result {
        self.grant_changes.update(|count| count + 1);
        pane::follow_grants()
    }
}

impl AsyncAssistantHandler for Acp {
    async fn on_ask(&self, id: QuestionId, question: Question, asker: Caller) -> Result<String> {
        let run = self.runs.borrow().get(&id).cloned();
        questions::serve(id, question, &asker, run).await
    }
}

impl AsyncCommandHandler for Acp {
    async fn on_run(&'static self, invocation: Invocation, from: Caller) -> Result {
        if settings::current().is_err() {
            self.refresh_catalog().await.ok();
        }
        match invocation.name.as_str() {
            "doctor" => doctor::report(invocation.run),
            "mcp" => mcp::serve(invocation, from, &self.grant_changes).await,
            _ => ask::serve(invocation, from).await,
        }
    }
}

impl AsyncUiHandler for Acp {
    async fn on_action(&self, id: &str, person: Caller) -> Result {
        pane::on_action(id, "", person).await
    }

    async fn on_text(&self, id: &str, text: &str, person: Caller) -> Result {
        pane::on_action(id, text, person).await
    }

    async fn on_key(&self, pane: PaneId, key: &str, text: Option<&str>) -> Result {
        chat::shown_in(pane).inspect(|chat| pane::keys::press(chat, key, text));
        Ok(())
    }

    async fn on_paste(&self, pane: PaneId, text: &str) -> Result {
        chat::shown_in(pane).inspect(|chat| pane::keys::paste(chat, text));
        Ok(())
    }

    async fn on_resize(&self, pane: PaneId, _: u16, _: u16) -> Result {
        chat::shown_in(pane).inspect(|chat| pane::redraw(chat));
        Ok(())
    }

    async fn on_close(&self, pane: PaneId) -> Result {
        chat::shown_in(pane).inspect(|chat| pane::forget_view(chat));
        Ok(())
    }
}

/// `pane.exited` needs no handler: like any event, it makes the tasks that wait for a pane look again.
impl AsyncEventHandler for Acp {
    async fn on_pane_focused(&self, pane: PaneId) -> Result {
        pane::follow_focus(pane);
        Ok(())
    }

    async fn on_pane_closed(&self, _: PaneId) -> Result {
        chat::close_orphans();
        Ok(())
    }

    async fn on_lagged(&self, _: u64) -> Result {
        chat::close_orphans();
        Ok(())
    }

    async fn on_custom(&'static self, name: &str, data: &str, _: Option<PaneId>, sender: Caller) -> Result {
        if name == shared::SERVICE && sender.is_plugin("agents") {
            return self.refresh_catalog().await;
        }
        // Anyone can send an event, and this one says what is gated.
        if name == "agents.hooked" && sender.is_plugin("agents") {
            let hooked: Value = serde_json::from_str(data)?;
            for link in
                pool::running().iter().filter(|link| hooked["plugin"] == "acp" && hooked["label"] == link.title())
            {
                // Such an agent's other hooks run, but the one before a tool call does not.
                link.is_gated.update(|was| was || link.known().is_none_or(|known| known.acp.asks_always.is_none()));
            }
            chat::all().iter().for_each(|chat| chat.has_changed.set(true));
        }
        Ok(())
    }
}

lockpane_sdk::export!(async Acp: AsyncAssistantHandler, AsyncCommandHandler, AsyncUiHandler, AsyncEventHandler);
