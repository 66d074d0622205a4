//! The agent pane's slash commands: lockpane's own, and those that the agent offers.

use std::rc::Rc;

use lockpane_sdk::{Error, Result, task, ui, workspace};

use super::dialog::{self, Item};
use super::sign_in;
use crate::agent::{catalog, hooks, pool};
use crate::chat::{Chat, State};
use crate::controls::{Control, Role};
use crate::settings::{self, Side};
use crate::text::brief;
use crate::transcript::Voice;
use crate::turn::Purpose;
use crate::{delegate, session};

const OWN: [(&str, &str); 17] = [
    ("help", "List the keys and commands"),
    ("new", "Start a new conversation"),
    ("sessions", "Take up an earlier conversation"),
    ("agent", "[NAME] Choose this tab's agent"),
    ("model", "[NAME] Choose the model"),
    ("mode", "[NAME] Choose how much the agent may do unasked"),
    ("config", "Change the agent's other options"),
    ("fix", "[HINT] Ask why the last command failed"),
    ("delegate", "TASK Hand a task to the agent's own CLI, in a background tab"),
    ("sent", "Show exactly what was last sent"),
    ("stop", "Stop the answer"),
    ("clear", "Clear the pane; the agent still remembers"),
    ("move", "[SIDE] Dock this pane at the top, bottom, left or right"),
    ("login", "Sign in to the agent"),
    ("logout", "Sign out of the agent"),
    ("hooks", "Say whether the agent's tool calls pass the gate, and set that up"),
    ("restart", "Start the agent's process again, for every tab"),
];

const KEYS: &str = "Enter sends · Shift-Enter, Alt-Enter or C-j breaks the line · Up and Down recall · Esc stops the answer · \
                    C-l clears · C-d hides the pane";

pub struct Completion {
    pub name: String,
    pub help: String,
}

fn all(state: &State) -> impl Iterator<Item = Completion> {
    let own = OWN.iter().map(|&(name, help)| Completion { name: name.into(), help: help.into() });
    let theirs = state.commands.iter().filter(|it| OWN.iter().all(|(name, _)| *name != it.name));
    own.chain(theirs.map(|it| Completion { name: brief(&it.name, 100), help: brief(&it.description, 200) }))
}

/// The commands that what is being typed could become, an exact match first.
pub fn completions(state: &State) -> Vec<Completion> {
    let Some(start) = state.face.editor.text().strip_prefix('/').map(str::to_lowercase) else { return Vec::new() };
    let mut found: Vec<_> = all(state).filter(|it| it.name.to_lowercase().starts_with(&start)).collect();
    found.sort_by_key(|it| it.name != start);
    found
}

/// Acts on a line that the person has entered.
pub fn obey(chat: &Rc<Chat>, line: String) {
    let (word, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    // A question may start with a path.
    let Some(name) = word.strip_prefix('/').filter(|name| !name.contains(['/', '.'])) else {
        return super::ask(chat, Purpose::Chat, line);
    };
    let own = OWN.iter().map(|(own, _)| *own).find(|own| own.eq_ignore_ascii_case(name));
    if own.is_none() && chat.read().commands.iter().any(|command| command.name == name) {
        return super::ask(chat, Purpose::Bare, line);
    }
    let (chat, name, rest) = (chat.clone(), brief(name, 60), rest.trim().to_owned());
    task::spawn(async move {
        if let Err(error) = run(&chat, own.unwrap_or(&name), &rest).await {
            chat.edit().transcript.say(Voice::Error, &error.to_string());
            if !rest.is_empty() {
                super::give_back(&chat, &line);
            }
        }
        Ok(())
    });
}

async fn run(chat: &Rc<Chat>, name: &str, rest: &str) -> Result {
    let say = |voice, text: &str| chat.edit().transcript.say(voice, text);
    match name {
        "help" => {
            let lines: String = all(&chat.read()).map(|it| format!("/{:<10} {}\n", it.name, it.help)).collect();
            say(Voice::Verbatim, &lines);
            say(Voice::Info, KEYS);
        }
        "new" => {
            session::leave(chat, None).await;
            super::clear(chat);
            super::prepare(chat);
        }
        "sessions" => pick_conversation(chat).await?,
        "agent" => pick_agent(chat, rest).await?,
        "model" | "mode" => {
            let (session, role) = (session::ready(chat).await?, if name == "mode" { Role::Mode } else { Role::Model });
            match rest {
                "" => pick_value(chat, session::control(chat, &session, role)?).await?,
                word => session::choose(chat, &session, role, word).await?,
            }
        }
        "config" => {
            let title = session::ready(chat).await?.link.title();
            let mut controls = chat.read().controls.0.clone();
            if controls.is_empty() {
                return Err(Error::Failed(format!("{title} offers no options")));
            }
            let items = controls.iter().map(|control| Item::new(&control.name, control.current_name())).collect();
            if let Some(at) = dialog::choose(chat, "Option", items, 0).await {
                pick_value(chat, controls.swap_remove(at)).await?;
            }
        }
        "fix" => super::ask(chat, Purpose::Chat, format!("Why did the last command fail, and what fixes it? {rest}")),
        "delegate" => {
            let picked = chat.read().agent.clone();
            let (pane, caveat) = delegate::start(rest, chat.subject(), picked, None).await?;
            say(Voice::Info, &format!("Delegated to pane {pane}, in a tab of its own."));
            caveat.inspect(|caveat| say(Voice::Warning, caveat));
        }
        "sent" => {
            let sent = chat.read().last_sent.clone();
            sent.map_or_else(|| say(Voice::Info, "Nothing has been sent yet."), |sent| say(Voice::Verbatim, &sent));
        }
        "stop" => chat.stop_turns(),
        "clear" => super::clear(chat),
        "move" => pick_side(chat, rest).await?,
        "login" => sign_in::sign_in(chat).await?,
        "logout" => sign_in::sign_out(chat).await?,
        "hooks" => review_hooks(chat).await?,
        "restart" => {
            let agent = catalog::choose(chat.read().agent.as_deref())?;
            pool::of(&agent).inspect(|link| link.end(Error::Failed(format!("{} was restarted", link.title()))));
            task::until(|| chat.read().opening.is_none().then_some(())).await;
            say(Voice::Info, &format!("{} was restarted.", session::ready(chat).await?.link.title()));
        }
        _ => return Err(Error::Invalid(format!("There is no command /{name}; /help lists them"))),
    }
    Ok(())
}

async fn pick_value(chat: &Rc<Chat>, control: Control) -> Result {
    let items = control.choices.iter().map(|choice| Item::new(&choice.name, &choice.detail)).collect();
    let current = control.choices.iter().position(|choice| choice.value == control.current);
    match dialog::choose(chat, &control.name, items, current.unwrap_or(0)).await {
        Some(at) => session::set(chat, &*session::ready(chat).await?, &control, &control.choices[at].value).await,
        None => Ok(()),
    }
}

async fn pick_agent(chat: &Rc<Chat>, named: &str) -> Result {
    let name = if named.is_empty() {
        let each = catalog::all()?.into_iter().map(|agent| (agent.check(), agent));
        let mut agents: Vec<_> = each.filter(|(check, _)| !matches!(check, Err(Error::Denied(_)))).collect();
        agents.sort_by_key(|(check, _)| check.is_err());
        let items = agents
            .iter()
            .map(|(check, it)| Item::new(&it.title(), if check.is_ok() { it.name() } else { "not installed" }));
        let current = agents.iter().position(|(_, agent)| chat.session().is_some_and(|it| it.link.agent == *agent));
        let Some(at) = dialog::choose(chat, "Agent for this tab", items.collect(), current.unwrap_or(0)).await else {
            return Ok(());
        };
        agents[at].1.name().into()
    } else {
        catalog::spelling(named).map_err(Error::Invalid)?
    };
    let agent = catalog::choose(Some(&name))?;
    if chat.session().is_none_or(|session| session.link.agent != agent) {
        session::leave(chat, None).await;
        chat.edit().agent = Some(name);
        chat.edit()
            .transcript
            .say(Voice::Info, &format!("This tab now asks {}, in a new conversation.", agent.title()));
        super::prepare(chat);
    }
    Ok(())
}

async fn pick_conversation(chat: &Rc<Chat>) -> Result {
    let session = session::ready(chat).await?;
    let mut found =
        session::list(&session.link, chat.subject().and_then(|pane| workspace::working_folder(pane).ok())).await?;
    found.retain(|conversation| *conversation.id != *session.id.0);
    if found.is_empty() {
        return Err(Error::NotFound(format!("{} has no earlier conversation here", session.link.title())));
    }
    let items = found.iter().map(|conversation| Item::new(&conversation.title, &conversation.cwd)).collect();
    match dialog::choose(chat, "Conversation", items, 0).await {
        Some(at) => session::resume(chat, found.swap_remove(at)).await,
        None => Ok(()),
    }
}

async fn pick_side(chat: &Chat, named: &str) -> Result {
    let sides = ["bottom", "right", "top", "left"];
    let named = match named {
        "" => dialog::choose(chat, "Side", sides.map(|side| Item::new(side, "")).into(), 0).await.map(|at| sides[at]),
        named => Some(named),
    };
    let (Some(named), Some(pane)) = (named, chat.read().face.pane()) else { return Ok(()) };
    let side = Side::try_from(named.to_owned()).map_err(|why| Error::Invalid(format!("/move: {why}")))?;
    chat.edit().face.side = Some(side);
    ui::dock(pane, side.into(), settings::current().unwrap_or_default().size)
}

async fn review_hooks(chat: &Rc<Chat>) -> Result {
    let session = session::ready(chat).await?;
    let (link, untrusted) = (&session.link, hooks::untrusted(&session.link, &session.cwd).await?);
    if !untrusted.is_empty() {
        let items =
            vec![Item::new("Trust them", "Codex records their hashes in its config.toml"), Item::new("Not now", "")];
        if dialog::choose(chat, "Codex runs lockpane's hooks only if you trust them", items, 0).await == Some(0) {
            hooks::trust(link, &session.cwd, untrusted).await?;
            link.end(Error::Failed("Codex was restarted to load the hooks".into()));
            session::ready(chat).await?;
            chat.edit()
                .transcript
                .say(Voice::Info, "The hooks are trusted. Codex shows as gated from the next question.");
        }
        return Ok(());
    }
    let standing = match &link.wiring.caveat {
        _ if link.is_gated.get() => {
            "Gated: its hooks put each tool call to the gate, whether or not it asks you.".into()
        }
        Some(caveat) => format!("Ungated: only what it asks permission for reaches the gate. {caveat}"),
        None => "Its hooks are wired in. It shows as gated once one has reached the gate.".into(),
    };
    chat.edit().transcript.say(Voice::Info, &standing);
    Ok(())
}
