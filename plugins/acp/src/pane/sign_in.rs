//! Signs in to an agent by one of the ways that it offers.
//!
//! Invariant: no credential passes through the plugin. The agent collects its own.

use std::rc::Rc;

use agent_client_protocol_schema::v1::{AuthMethod, AuthenticateRequest, LogoutRequest};
use lockpane_sdk::pane_control::{self, Launch, Placement};
use lockpane_sdk::{Error, Result, pane_read, secrets, task, workspace};
use serde_json::json;

use super::dialog::{self, Item};
use crate::agent::link::Link;
use crate::agent::{catalog, pool};
use crate::chat::Chat;
use crate::session;
use crate::text::brief;
use crate::transcript::Voice;

/// Of what a failed sign-in printed.
const SHOWN_ROWS: u32 = 3;

async fn connect(chat: &Chat) -> Result<Rc<Link>> {
    let agent = catalog::choose(chat.read().agent.as_deref())?;
    pool::connect(&agent).await
}

pub async fn sign_in(chat: &Rc<Chat>) -> Result {
    let link = connect(chat).await?;
    let (title, methods) = (link.title(), link.hello.get().map_or(&[][..], |hello| &hello.auth_methods));
    if methods.is_empty() {
        let by_hand = link.sign_in().map_or("its own command".into(), |command| format!("`{command}`"));
        return Err(Error::Failed(format!("{title} offers no way to sign in from here; use {by_hand}, then /restart")));
    }
    let items = methods.iter().map(|it| Item::new(it.name(), json!(it)["description"].as_str().unwrap_or_default()));
    let Some(at) = dialog::choose(chat, &format!("Sign in to {title}"), items.collect(), 0).await else {
        return Ok(());
    };
    chat.edit().face.is_signing_in = true;
    let undo = task::on_drop(|| chat.edit().face.is_signing_in = false);
    let given_up = || {
        (!chat.read().face.is_signing_in || chat.is_gone())
            .then(|| Err(Error::Failed("Signing in was given up".into())))
    };
    task::race(task::until(given_up), use_method(chat, &link, &methods[at])).await?;
    drop(undo);
    link.is_signed_out.set(false);
    chat.edit().has_failed = false;
    session::ready(chat).await?;
    chat.edit().transcript.say(Voice::Info, &format!("Signed in to {title}."));
    Ok(())
}

async fn use_method(chat: &Chat, link: &Link, method: &AuthMethod) -> Result {
    let older = &json!(method)["_meta"]["terminal-auth"];
    let launch = match (method, older["command"].as_str()) {
        (AuthMethod::Terminal(way), _) => Launch {
            env: way.env.clone().into_iter().collect(),
            ..Launch::command(link.agent.command.iter().chain(&way.args))
        },
        (_, Some(program)) => {
            let args = older["args"].as_array().into_iter().flatten().filter_map(|arg| arg.as_str());
            Launch::command([program].into_iter().chain(args))
        }
        _ => {
            chat.edit()
                .transcript
                .say(Voice::Info, "Waiting for the agent, which may open your browser. Esc gives up.");
            return link.request("authenticate", AuthenticateRequest::new(method.id().clone())).await.map(drop);
        }
    };
    let place = chat.read().face.pane().map_or(Placement::NewTab, Placement::FloatingOver);
    let launch = Launch { name: Some(format!("Sign in to {}", link.title())), focus: true, keep: true, ..launch };
    let pane = pane_control::open(&place, &launch).await?;
    let _undo = task::on_drop(|| drop(pane_control::close(pane).detach()));
    match task::until(|| workspace::get_pane(pane).map(|pane| pane.exit_code).transpose()).await {
        Ok(0) => {
            // It read its credentials when it started.
            link.end(Error::Failed(format!("{} was restarted to sign in", link.title())));
            Ok(())
        }
        Ok(status) => {
            let said = secrets::mask(&pane_read::read_text(pane, SHOWN_ROWS).unwrap_or_default());
            Err(Error::Failed(format!("Signing in ended with status {status}: {}", brief(&said, 400))))
        }
        Err(_) => Err(Error::Failed("Signing in was given up".into())),
    }
}

pub async fn sign_out(chat: &Chat) -> Result {
    let link = connect(chat).await?;
    if link.capabilities().auth.logout.is_none() {
        return Err(Error::Failed(format!("{} offers no way to sign out from here", link.title())));
    }
    session::promptly(&link, "logout", LogoutRequest::new()).await?;
    chat.edit().transcript.say(Voice::Info, &format!("Signed out of {}.", link.title()));
    Ok(())
}
