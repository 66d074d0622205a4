//! The agent pane, and the keys and palette entries that lead to it.
//!
//! Invariant: the pane is only a view of its tab's chat. Hiding it stops nothing, and loses nothing that was typed.

pub mod dialog;
mod draw;
mod editor;
pub mod keys;
mod markdown;
mod rows;
mod screen;
mod sign_in;
mod slash;

use std::collections::VecDeque;
use std::rc::Rc;

use lockpane_sdk::ui::{self, Action, Position};
use lockpane_sdk::{Caller, Capability, Error, PaneId, Result, status, task, workspace};

use crate::agent::{catalog, hooks, pool};
use crate::chat::{self, Chat, Owner};
use crate::settings::{self, Side};
use crate::text::brief;
use crate::transcript::Voice;
use crate::turn::{self, Prompt, Purpose, Turn};
use crate::{context, delegate, session};

/// What a chat has that only the pane uses.
#[derive(Default)]
pub struct Face {
    view: Option<draw::View>,
    editor: editor::Editor,
    dialogs: VecDeque<dialog::Dialog>,
    /// Which slash command is selected.
    completion: usize,
    /// The draft and then earlier prompts, and which is in the editor.
    recalled: Option<(Vec<String>, usize)>,
    side: Option<Side>,
    /// The agent's name for the conversation.
    pub title: Option<String>,
    /// How many of the agent's requests are with the gate.
    pub approvals: u32,
    pub is_signing_in: bool,
    pub was_ever_shown: bool,
}

impl Face {
    pub fn pane(&self) -> Option<PaneId> {
        self.view.as_ref().map(|view| view.pane)
    }
}

pub fn add_actions() -> Result {
    ui::add_action(&Action::new("toggle", "Show or hide the agent pane").with_key("i"))?;
    ui::add_action(&Action::new("ask", "Ask the agent about this pane").with_text(Some('?')))?;
    let delegate = Action::new("delegate", "Delegate a task to an agent in a new tab");
    ui::add_action(&delegate.with_key("I").with_text(Some('&'))).map(drop)
}

/// The host takes a plugin's panes and actions away with its grant, and says nothing.
pub fn follow_grants() -> Result {
    let is_gone = |chat: &&Rc<Chat>| chat.read().face.pane().is_some_and(|pane| ui::size(pane).is_err());
    chat::all().iter().filter(is_gone).for_each(|chat| forget_view(chat));
    if lockpane_sdk::is_granted(Capability::Ui) { add_actions() } else { Ok(()) }
}

pub async fn on_action(id: &str, text: &str, person: Caller) -> Result {
    act(id, text, person).await.inspect_err(|error| notify(&error.to_string()))
}

async fn act(id: &str, text: &str, person: Caller) -> Result {
    let focused = person.pane().ok_or_else(|| Error::Failed("no pane has the focus".into()))?;
    let chat = match chat::shown_in(focused) {
        Some(chat) => chat,
        None => {
            let chat = Chat::of(Owner::Tab(workspace::get_pane(focused)?.tab));
            chat.edit().subject = Some(focused);
            chat
        }
    };
    let is_shown = chat.read().face.pane().is_some();
    match id {
        "toggle" if is_shown => hide(&chat),
        "toggle" => show(&chat)?,
        "ask" => {
            if !is_shown {
                show(&chat)?;
            }
            if !text.is_empty() {
                crate::memory::note_prompt(text);
                slash::obey(&chat, text.into());
            }
        }
        _ => {
            let picked = chat.read().agent.clone();
            match delegate::start(text, chat.subject(), picked, Some(&person)).await {
                Ok((pane, None)) => notify(&format!("Delegated to pane {pane}, in a tab of its own")),
                Ok((pane, Some(caveat))) => notify(&format!("Delegated to pane {pane}. {caveat}")),
                Err(error) => {
                    notify(&format!("Not delegated: {error}"));
                    give_back(&chat, &format!("/delegate {text}"));
                }
            }
        }
    }
    Ok(())
}

fn show(chat: &Rc<Chat>) -> Result {
    let (pane, settings) = (ui::open_pane("agent", Position::Floating)?, settings::current().unwrap_or_default());
    let side = chat.read().face.side.unwrap_or(settings.dock);
    // In a tab too small to share, it stays floating.
    ui::dock(pane, side.into(), settings.size).ok();
    chat.edit().face.view = Some(draw::View::new(pane, chat.clone()));
    if !std::mem::replace(&mut chat.edit().face.was_ever_shown, true) {
        turn::provide_templates();
    }
    if chat.session().is_none() && !chat.read().has_failed {
        prepare(chat);
    }
    Ok(())
}

pub fn hide(chat: &Chat) {
    let pane = chat.read().face.pane();
    forget_view(chat);
    pane.map(ui::close_pane);
}

pub fn forget_view(chat: &Chat) {
    let view = chat.edit().face.view.take();
    view.into_iter().for_each(|mut view| view.move_badge(None));
}

pub fn clear(chat: &Chat) {
    chat.edit().transcript.clear();
    chat.edit().face.title = None;
    redraw(chat);
}

pub fn redraw(chat: &Chat) {
    chat.edit().face.view.iter_mut().for_each(draw::View::invalidate);
}

/// The agent looks at whichever of its tab's panes the person was in last.
pub fn follow_focus(pane: PaneId) {
    let chats = chat::all();
    if !chats.is_empty() && chat::shown_in(pane).is_none() {
        let owner = workspace::get_pane(pane).ok().map(|pane| Owner::Tab(pane.tab));
        chats
            .iter()
            .filter(|chat| Some(&chat.owner) == owner.as_ref())
            .for_each(|chat| chat.edit().subject = Some(pane));
    }
}

fn notify(text: &str) {
    status::notify(None, &brief(text, 500)).ok();
}

/// Opens the session while the person is still typing.
fn prepare(chat: &Rc<Chat>) {
    let chat = chat.clone();
    task::spawn(async move {
        match session::ready(&chat).await {
            Ok(session) if hooks::untrusted(&session.link, &session.cwd).await.is_ok_and(|hooks| !hooks.is_empty()) => {
                chat.edit()
                    .transcript
                    .say(Voice::Info, "Codex is ungated until you trust lockpane's hooks: type /hooks.");
            }
            Ok(_) => {}
            // A question that is waiting for the session says why itself.
            Err(_) if chat.turn().is_some() => {}
            Err(error) => {
                chat.edit().has_failed = true;
                chat.edit().transcript.say(Voice::Error, &error.to_string());
                offer_sign_in(&chat);
            }
        }
        Ok(())
    });
}

fn offer_sign_in(chat: &Rc<Chat>) {
    let link = catalog::choose(chat.read().agent.as_deref()).ok().and_then(|agent| pool::of(&agent));
    let can_help =
        link.is_some_and(|it| it.is_signed_out.get() && it.hello.get().is_some_and(|it| !it.auth_methods.is_empty()));
    if can_help && chat.read().face.dialogs.is_empty() && chat.read().face.pane().is_some() {
        slash::obey(chat, "/login".into());
    }
}

fn ask(chat: &Rc<Chat>, purpose: Purpose, text: String) {
    let chat = chat.clone();
    task::spawn(async move {
        let subject = chat.subject();
        chat.edit().subject = subject;
        let mut context = None;
        if let Some(pane) = subject.filter(|_| purpose == Purpose::Chat) {
            let unseen = |why: &Error| {
                chat.edit().transcript.say(Voice::Warning, &format!("The agent is not shown pane {pane}: {why}"))
            };
            context = context::snapshot(pane, None, false).await.inspect_err(unseen).ok();
        }
        let turn = Turn::start(&chat, Prompt { purpose, text, context, asked_in: None });
        let outcome = turn.follow(|_| Ok(())).await;
        if outcome.is_err() || !turn.is_sent() {
            give_back(&chat, &turn.prompt.text);
        }
        match outcome {
            _ if chat.is_gone() => {}
            Err(_) if chat.read().face.pane().is_some() => offer_sign_in(&chat),
            Err(error) => notify(&error.to_string()),
            Ok(_) if chat.read().face.pane().is_none() => {
                notify("The agent has answered; open the agent pane to read it")
            }
            Ok(_) => {}
        }
        Ok(())
    });
}

/// Puts what could not be sent back in the editor, before whatever has been typed since.
fn give_back(chat: &Chat, text: &str) {
    let editor = &mut chat.edit().face.editor;
    let since = editor.take();
    editor.set(&if since.is_empty() { text.into() } else { format!("{text}\n{since}") });
}
