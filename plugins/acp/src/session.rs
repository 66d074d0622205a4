//! A chat's session with its agent: opening, loading, changing its settings and closing it.
//!
//! Invariant: no prompt goes to a session that is not yet in its agent's strictest mode, or the one the person chose.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use agent_client_protocol_schema::v1::{
    CloseSessionRequest, DeleteSessionRequest, EnvVariable, ListSessionsRequest, ListSessionsResponse,
    LoadSessionRequest, LoadSessionResponse, McpServer, McpServerStdio, NewSessionRequest, NewSessionResponse,
    SessionConfigOptionValue, SessionId, SetSessionConfigOptionRequest, SetSessionConfigOptionResponse,
    SetSessionModeRequest, ToolCall, ToolCallId,
};
use lockpane_sdk::process::{self, Rights};
use lockpane_sdk::{Capability, Error, Result, task, workspace};
use serde::Serialize;
use serde_json::{Value, json};

use crate::agent::link::Link;
use crate::agent::{catalog, hooks, pool};
use crate::callbacks::Terminals;
use crate::chat::{self, Chat, Owner};
use crate::controls::{Control, Controls, Role, Route};
use crate::memory::{self, Conversation};
use crate::text::brief;
use crate::transcript::Voice;
use crate::{incoming, settings};

/// An agent that cannot close a session is restarted, when idle, to be rid of this many.
const MAX_ABANDONED: u32 = 50;
const MAX_LISTED_PAGES: usize = 4;

pub type Opening = Rc<OnceCell<Result>>;

#[derive(Clone)]
pub struct Earlier {
    pub conversation: Conversation,
    /// The person asked for it, so it is shown again, and a new one will not do.
    pub is_chosen: bool,
}

pub struct Session {
    pub link: Rc<Link>,
    pub id: SessionId,
    pub cwd: String,
    token: Option<u64>,
    /// It has had the chat template.
    pub is_instructed: Cell<bool>,
    /// What the agent sends is history that is on the screen already.
    pub is_muted: Cell<bool>,
    /// The tool calls that have not finished.
    pub calls: RefCell<BTreeMap<String, ToolCall>>,
    /// Files that the person has just let a tool call write.
    pub writable: RefCell<Vec<String>>,
    pub terminals: Terminals,
}

impl Session {
    fn new(link: &Rc<Link>, id: SessionId, cwd: &str, token: Option<u64>) -> Rc<Self> {
        Rc::new(Self {
            link: link.clone(),
            id,
            cwd: cwd.into(),
            token,
            is_instructed: Cell::default(),
            is_muted: Cell::default(),
            calls: RefCell::default(),
            writable: RefCell::default(),
            terminals: Terminals::default(),
        })
    }

    pub fn is_with(&self, link: &Link) -> bool {
        std::ptr::eq(&*self.link, link)
    }

    pub fn call(&self, id: &ToolCallId) -> Option<ToolCall> {
        self.calls.borrow().get(&*id.0).cloned()
    }

    pub fn conversation(&self, title: &str) -> Conversation {
        let (agent, id) = (self.link.agent.name().into(), self.id.to_string());
        Conversation { agent, id, cwd: self.cwd.clone(), title: title.into() }
    }

    /// With `forget`, the agent is asked to keep no record of it either.
    pub fn close(&self, forget: bool) {
        self.terminals.close_all();
        let (link, can) = (&self.link, self.link.capabilities().session_capabilities);
        if link.ending().is_some() {
            return;
        }
        self.token.map(|token| link.child.revoke_token(token));
        if forget && can.delete.is_some() {
            link.post("session/delete", DeleteSessionRequest::new(self.id.clone())).ok();
        } else if can.close.is_some() {
            link.post("session/close", CloseSessionRequest::new(self.id.clone())).ok();
        } else {
            link.abandoned.update(|count| count + 1);
            let is_idle = chat::all().iter().all(|chat| chat.turn().is_none() && chat.read().opening.is_none());
            if link.abandoned.get() >= MAX_ABANDONED && is_idle {
                link.end(Error::Failed(format!("{} was restarted to free its old sessions", link.title())));
            }
        }
    }
}

/// For a request that involves no model. An agent that says nothing at all meanwhile is hung, and is stopped.
pub async fn promptly(link: &Link, method: &str, params: impl Serialize) -> Result<Value> {
    let heard = link.heard.get();
    task::within(pool::patience(), link.request(method, params)).await?.unwrap_or_else(|| {
        let what = format!("did not answer `{method}` in {} s", pool::patience().as_secs());
        if link.heard.get() == heard {
            link.fail(&format!("{what}, and was stopped"));
        }
        Err(link.ending().unwrap_or_else(|| Error::Failed(format!("{} {what}", link.title()))))
    })
}

/// The chat's session, opened if need be. Giving up the wait does not stop the opening.
pub async fn ready(chat: &Rc<Chat>) -> Result<Rc<Session>> {
    let under_way = chat.read().opening.clone();
    let opening = match under_way {
        Some(opening) => opening,
        None => {
            let picked = chat.read().agent.clone();
            let wanted = picked.or(settings::current()?.agent.clone());
            let is_wanted = |it: &Rc<Session>| wanted.as_deref().is_none_or(|name| name == it.link.agent.name());
            match chat.session().filter(is_wanted) {
                Some(session) => return Ok(session),
                None => begin_opening(chat.clone()),
            }
        }
    };
    task::until(|| opening.get().cloned()).await?;
    let session = chat.read().session.clone();
    session.ok_or_else(|| Error::Failed("the conversation was closed".into()))
}

/// Stops what is under way, and leaves the chat with no session. The next carries on from `earlier`.
pub async fn leave(chat: &Chat, earlier: Option<Earlier>) {
    chat.stop_turns();
    task::until(|| (chat.turn().is_none() && chat.read().opening.is_none()).then_some(())).await;
    detach(chat);
    let mut state = chat.edit();
    (state.earlier, state.usage, state.has_failed) = (earlier, None, false);
}

pub fn detach(chat: &Chat) {
    let session = chat.edit().session.take();
    session.inspect(|session| session.close(chat.owner == Owner::Isolated));
}

fn begin_opening(chat: Rc<Chat>) -> Opening {
    let opening = chat.edit().opening.insert(Opening::default()).clone();
    let outcome = opening.clone();
    task::spawn(async move {
        detach(&chat);
        let opened = open(&chat).await;
        if opened.is_err() || chat.is_gone() {
            detach(&chat);
        }
        chat.edit().opening = None;
        outcome.set(opened).ok();
        Ok(())
    });
    opening
}

async fn open(chat: &Rc<Chat>) -> Result {
    let picked = chat.read().agent.clone();
    let link = pool::connect(&catalog::choose(picked.as_deref())?).await?;
    let (tools, token) = terminal_tools(chat, &link).unzip();
    let tools = Vec::from_iter(tools);
    let earlier = chat.read().earlier.clone().filter(|earlier| earlier.conversation.agent == link.agent.name());
    let mut opened = None;
    if let Some(earlier) = earlier {
        let loaded = load(chat, &link, &earlier, tools.clone(), token).await;
        if loaded.is_err() && (link.is_signed_out.get() || link.ending().is_some()) {
            return loaded.map(drop);
        }
        chat.edit().earlier = loaded.is_ok().then(|| Earlier { is_chosen: false, ..earlier.clone() });
        match loaded {
            Err(error) if earlier.is_chosen => return Err(error),
            Err(error) => chat.tell(Voice::Warning, &format!("This is a new conversation: {error}")),
            Ok(answer) => opened = Some(answer),
        }
    }
    let opened = match opened {
        Some(answer) => answer,
        None => create(chat, &link, tools, token).await?,
    };
    let models = opened["models"].clone();
    let LoadSessionResponse { modes, config_options, .. } = serde_json::from_value(opened).unwrap_or_default();
    chat.edit().controls = Controls::new(config_options.unwrap_or_default(), modes, &models);
    let session = chat.read().session.clone();
    let Some(session) = session else { return Ok(()) };
    incoming::replay_early(chat, &session);
    tighten(chat, &session).await?;
    if let Some(model) = settings::current()?.model.as_ref().filter(|_| picked.is_none())
        && let Err(error) = choose(chat, &session, Role::Model, model).await
    {
        chat.tell(Voice::Warning, &format!("`model` under [plugins.acp] was not applied: {error}"));
    }
    Ok(())
}

async fn create(chat: &Chat, link: &Rc<Link>, tools: Vec<McpServer>, token: Option<u64>) -> Result<Value> {
    let is_isolated = chat.owner == Owner::Isolated;
    let subject = chat.subject().filter(|_| !is_isolated);
    let cwd = subject.and_then(|pane| workspace::working_folder(pane).ok()).map_or_else(process::empty_folder, Ok)?;
    let request = NewSessionRequest::new(&cwd).mcp_servers(tools).meta(hooks::session_meta(link, is_isolated));
    chat.edit().session = None;
    let answer = promptly(link, "session/new", request).await.inspect_err(|_| {
        token.map(|token| link.child.revoke_token(token));
    })?;
    let created: NewSessionResponse = serde_json::from_value(answer.clone()).map_err(|error| link.misspoke(error))?;
    if chat::with_session(link, &created.session_id.0).is_some() {
        return Err(Error::Failed(format!("{} gave two conversations one id, so only the first works", link.title())));
    }
    chat.edit().session = Some(Session::new(link, created.session_id, &cwd, token));
    Ok(answer)
}

async fn load(
    chat: &Chat,
    link: &Rc<Link>,
    earlier: &Earlier,
    tools: Vec<McpServer>,
    token: Option<u64>,
) -> Result<Value> {
    let (Conversation { id, cwd, .. }, can) = (&earlier.conversation, link.capabilities());
    let method = match (can.load_session, can.session_capabilities.resume.is_some()) {
        (true, _) => "session/load",
        (false, true) => "session/resume",
        _ => return Err(Error::Failed(format!("{} cannot take up an earlier one", link.title()))),
    };
    if chat::with_session(link, id).is_some() {
        return Err(Error::Failed("that conversation is open in another tab".into()));
    }
    let session = Session::new(link, SessionId::new(id.as_str()), cwd, token);
    session.is_instructed.set(true);
    session.is_muted.set(!earlier.is_chosen);
    chat.edit().session = Some(session.clone());
    // The two methods take the same fields.
    let request = LoadSessionRequest::new(session.id.clone(), cwd).mcp_servers(tools);
    let answer = promptly(link, method, request.meta(hooks::session_meta(link, false))).await;
    session.is_muted.set(false);
    session.calls.take();
    chat.edit().transcript.end_message();
    answer
}

/// `lockpane mcp`, with a token for this tab. It can read the whole tab, so only the person's conversation has it.
fn terminal_tools(chat: &Chat, link: &Link) -> Option<(McpServer, u64)> {
    let Owner::Tab(_) = chat.owner else { return None };
    let rights = Rights {
        label: link.title(),
        commands: vec!["mcp".into()],
        capabilities: [Capability::Workspace, Capability::PaneRead, Capability::PaneSuggest, Capability::PaneControl]
            .into(),
        pane: chat.subject(),
    };
    let token = link.child.issue_token(&rights).inspect_err(|error| lockpane_sdk::warn!("{error}")).ok()?;
    let env = token.env.into_iter().map(|(name, value)| EnvVariable::new(name, value)).collect();
    let server = McpServerStdio::new("lockpane", token.executable).args(vec!["mcp".into()]).env(env);
    Some((McpServer::Stdio(server), token.id))
}

async fn tighten(chat: &Chat, session: &Session) -> Result {
    let Some(modes) = chat.read().controls.get(Role::Mode).cloned() else { return Ok(()) };
    let wanted = session
        .link
        .known()
        .map_or(catalog::STRICT_MODES.into(), |known| Vec::from_iter(known.acp.strict_mode.as_deref()));
    match wanted.into_iter().find(|mode| modes.choices.iter().any(|choice| choice.value == *mode)) {
        Some(mode) if mode != modes.current => set(chat, session, &modes, mode).await.map_err(|error| {
            Error::Failed(format!("the agent was not used, because it could not be made to ask first: {error}"))
        }),
        _ => Ok(()),
    }
}

/// Sets the mode or model by a word that the person gave.
pub async fn choose(chat: &Chat, session: &Session, role: Role, word: &str) -> Result {
    let control = control(chat, session, role)?;
    let choice = control.find(word).ok_or_else(|| {
        let offered = control.choices.iter().map(|choice| choice.value.as_str()).collect::<Vec<_>>().join(", ");
        Error::Failed(format!(
            "{} has no `{}`; it offers {}",
            session.link.title(),
            brief(word, 60),
            brief(&offered, 500)
        ))
    })?;
    set(chat, session, &control, &choice.value).await
}

pub fn control(chat: &Chat, session: &Session, role: Role) -> Result<Control> {
    let what = if role == Role::Mode { "modes" } else { "models" };
    let none = || Error::Failed(format!("{} offers no choice of {what}", session.link.title()));
    chat.read().controls.get(role).cloned().ok_or_else(none)
}

pub async fn set(chat: &Chat, session: &Session, control: &Control, value: &str) -> Result {
    let option = |id: &String, value: SessionConfigOptionValue| {
        ("session/set_config_option", json!(SetSessionConfigOptionRequest::new(session.id.clone(), id.clone(), value)))
    };
    let (method, params) = match &control.route {
        Route::Select(id) => option(id, value.into()),
        Route::Switch(id) => option(id, (value == "true").into()),
        Route::SetMode => ("session/set_mode", json!(SetSessionModeRequest::new(session.id.clone(), value.to_owned()))),
        Route::SetModel => ("session/set_model", json!({ "sessionId": session.id, "modelId": value })),
    };
    let answer = promptly(&session.link, method, params).await?;
    let controls = &mut chat.edit().controls;
    controls.note(|other| other.route == control.route, value);
    match serde_json::from_value::<SetSessionConfigOptionResponse>(answer) {
        Ok(answer) if !answer.config_options.is_empty() => controls.set_options(answer.config_options),
        _ => {}
    }
    Ok(())
}

/// Those begun here, latest first, and then the others that the agent knows of in `cwd`.
pub async fn list(link: &Link, cwd: Option<String>) -> Result<Vec<Conversation>> {
    let agent = link.agent.name();
    let mut found: Vec<_> = memory::conversations().into_iter().filter(|it| it.agent == agent).collect();
    let mut request = ListSessionsRequest::new().cwd(cwd.map(std::path::PathBuf::from));
    for _ in (0..MAX_LISTED_PAGES).filter(|_| link.capabilities().session_capabilities.list.is_some()) {
        let answer = promptly(link, "session/list", &request).await?;
        let page: ListSessionsResponse = serde_json::from_value(answer).map_err(|error| link.misspoke(error))?;
        for listed in page.sessions {
            let (id, cwd) = (listed.session_id.to_string(), listed.cwd.to_string_lossy().into_owned());
            if found.iter().all(|known| known.id != id) {
                let title = brief(listed.title.as_deref().unwrap_or(&id), 100);
                found.push(Conversation { agent: agent.into(), id, cwd, title });
            }
        }
        request.cursor = page.next_cursor;
        if request.cursor.is_none() {
            break;
        }
    }
    Ok(found)
}

pub async fn resume(chat: &Rc<Chat>, conversation: Conversation) -> Result {
    let agent = conversation.agent.clone();
    leave(chat, Some(Earlier { conversation, is_chosen: true })).await;
    if !catalog::choose(chat.read().agent.as_deref()).is_ok_and(|usual| usual.name() == agent) {
        chat.edit().agent = Some(agent);
    }
    crate::pane::clear(chat);
    ready(chat).await.map(drop)
}
