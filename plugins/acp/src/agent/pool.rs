//! Starts agents, and starts them again.
//!
//! Invariant: an agent has at most one process, and none for a person who has not been using it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{ClientCapabilities, Implementation, InitializeRequest, InitializeResponse};
use lockpane_sdk::process::{self, News, Program, Rights};
use lockpane_sdk::{AsyncPlugin, Error, Result, task};
use serde_json::json;

use super::catalog::{self, Agent};
use super::hooks::Wiring;
use super::link::Link;
use crate::{Acp, incoming, memory, settings};

/// The slowest agent takes 25 s on a busy machine.
const SECONDS_TO_START: u32 = 45;

/// Warming waits until the session's first prompt is drawn.
const WARM_AFTER: Duration = Duration::from_secs(1);

/// An agent that dies twice within this is left for the next question to start.
const RESTART_GAP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Pool {
    links: RefCell<Vec<Rc<Link>>>,
    /// The agents whose hooks are being asked for.
    planning: RefCell<BTreeSet<&'static str>>,
    last_death: Cell<Option<Instant>>,
}

pub fn running() -> Vec<Rc<Link>> {
    let mut links = Acp::get().pool.links.borrow_mut();
    links.retain(|link| link.ending().is_none());
    links.clone()
}

pub fn of(agent: &Agent) -> Option<Rc<Link>> {
    running().into_iter().find(|link| link.agent == *agent)
}

/// How long an agent has for anything that involves no model.
pub fn patience() -> Duration {
    Duration::from_secs(settings::current().unwrap_or_default().timeout.min(SECONDS_TO_START).into())
}

/// The agent's process, once it has said hello.
pub async fn connect(agent: &Agent) -> Result<Rc<Link>> {
    let (name, planning) = (agent.name(), &Acp::get().pool.planning);
    task::until(|| planning.borrow_mut().insert(name).then_some(())).await;
    let turn = task::on_drop(|| planning.borrow_mut().retain(|other| *other != name));
    let link = match of(agent) {
        Some(link) => link,
        None => start(agent, Wiring::of(agent).await?)?,
    };
    drop(turn);
    task::until(|| link.ending().map(Err).or(link.hello.get().map(|_| Ok(())))).await?;
    Ok(link)
}

fn start(agent: &Agent, wiring: Wiring) -> Result<Rc<Link>> {
    let program = Program { env: wiring.env.clone(), ..Program::new(agent.command.iter().chain(&wiring.args)) };
    let link = Rc::new(Link::new(agent.clone(), process::start(&program)?, wiring));
    let rights = Rights { label: link.title(), commands: vec!["hook".into()], ..Rights::default() };
    // This fails only if it will not start, which its news says better.
    link.child.set_rights(Some(&rights)).ok();
    Acp::get().pool.links.borrow_mut().push(link.clone());
    attend(&link, listen);
    Ok(link)
}

/// Runs `work` as a task of its own, whose failure ends the agent.
fn attend(link: &Rc<Link>, work: impl AsyncFnOnce(&Rc<Link>) -> Result + 'static) {
    let link = link.clone();
    task::spawn(async move {
        work(&link).await.unwrap_or_else(|error| link.end(error));
        Ok(())
    });
}

async fn listen(link: &Rc<Link>) -> Result {
    while let Some(news) = link.child.next().await? {
        match news {
            _ if link.ending().is_some() => {}
            News::Started => attend(link, greet),
            News::Stderr(bytes) => link.complain(&bytes),
            News::Stdout(bytes) => {
                for message in link.decode(&bytes) {
                    incoming::receive(link, message).await;
                }
            }
            News::Exited(status) => note_exit(link, status),
        }
    }
    Ok(())
}

async fn greet(link: &Rc<Link>) -> Result {
    let capabilities: ClientCapabilities = serde_json::from_value(json!({
        "fs": { "readTextFile": true, "writeTextFile": true },
        "terminal": true,
        "auth": { "terminal": true },
        "elicitation": { "form": {}, "url": {} },
        "plan": {},
        "session": { "compaction": {}, "notices": {}, "configOptions": { "boolean": {} } },
        // What opencode and Copilot look for in place of `auth.terminal`.
        "_meta": { "terminal-auth": true },
    }))?;
    let request = InitializeRequest::new(ProtocolVersion::V1)
        .client_capabilities(capabilities)
        .client_info(Implementation::new("lockpane", env!("CARGO_PKG_VERSION")));
    let Some(answer) = task::within(patience(), link.request("initialize", request)).await? else {
        link.fail(&format!("did not answer in {} s, and was stopped; check that it speaks ACP", patience().as_secs()));
        return Ok(());
    };
    let hello: InitializeResponse = serde_json::from_value(answer?).map_err(|error| link.misspoke(error))?;
    if hello.protocol_version != ProtocolVersion::V1 {
        let (title, version) = (link.title(), hello.protocol_version);
        return Err(Error::Failed(format!("{title} speaks version {version} of ACP, and lockpane speaks version 1")));
    }
    link.hello.set(hello).ok();
    Ok(())
}

/// Starts the agent ahead of the first question, for a person who has been asking it things lately.
pub async fn warm() -> Result {
    if settings::current().is_ok_and(|settings| settings.warm) && memory::was_used_lately() {
        task::sleep(WARM_AFTER).await?;
        let agent = catalog::choose(None)?;
        if memory::last_agent().as_deref() == Some(agent.name()) {
            connect(&agent).await?;
        }
    }
    Ok(())
}

fn note_exit(link: &Link, status: i32) {
    link.fail(&match status {
        129.. => format!("was killed by signal {}", status - 128),
        _ => format!("exited with status {status}"),
    });
    let last_death = Acp::get().pool.last_death.replace(Some(Instant::now()));
    let is_repeated = last_death.is_some_and(|last| last.elapsed() < RESTART_GAP);
    if link.hello.get().is_some() && !is_repeated && settings::current().is_ok_and(|settings| settings.warm) {
        let agent = link.agent.clone();
        task::spawn(async move {
            task::sleep(WARM_AFTER).await?;
            connect(&agent).await.map(drop)
        });
    }
}

/// Ends the agents that the config no longer describes, or that it has passed over and no tab has `picked`.
pub fn drop_outdated(picked: &[String]) {
    let (Ok(all), Ok(settings)) = (catalog::all(), settings::current()) else { return };
    let is_wanted =
        |name: &str| settings.agent.as_deref().is_none_or(|it| it == name) || picked.iter().any(|it| it == name);
    for link in running().iter().filter(|link| !all.contains(&link.agent) || !is_wanted(link.agent.name())) {
        link.end(Error::Failed(format!("{} was stopped, because [plugins.acp] changed", link.title())));
    }
}
