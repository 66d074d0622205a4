//! Sends each method to its handler. No handler holds a policy, or can reach a pane except through the gate.

mod approvals;
mod conditions;
mod invoke;
mod panes;
mod plugin_tests;
mod plugins;
mod prompt;
mod read;
mod record;
mod wait;

use std::time::Duration;

use lockpane_base::error::{Error, Result};
use lockpane_protocol::{AuditUse, Request, Restart};
use lockpane_services::{Answer, CustomEvent, Use};
use lockpane_session::{Change, Destination, Placement};
use serde_json::{Value, json};

use crate::socket::connection::Connection;
use crate::{Server, Stop, attach, reload, saving};

/// Whoever is about to read the logs waits no longer than this for the lines that are on their way there.
const LOG_PATIENCE: Duration = Duration::from_secs(1);

pub async fn dispatch(conn: &mut Connection, request: Request) -> Result<Value> {
    use Request::*;
    match request {
        Start(start) => panes::start(conn, start).await,
        Attach(hello) => attach::attach(conn, hello).await,
        Info(_) => Ok(info(conn)),
        ReloadConfig(_) => {
            conn.admit(Use::Session).await?;
            Ok(reload::everything(&conn.server).await?.into())
        }
        RestartServer(restart) => restart_server(conn, restart).await,
        KillServer(_) => kill_server(conn).await,

        NewTab(open) => panes::open(conn, Placement::NewTab, open).await,
        NewWorkspace(mut open) => panes::open(conn, Placement::NewWorkspace(open.name.take()), open).await,
        SplitPane(split) => panes::split(conn, split).await,
        OpenLayout(layout) => panes::open_layout(conn, layout).await,

        ListPanes(_) => panes::list(conn).await,
        ListTabs(_) => Ok(json!(conn.admitted(|core, actor| core.listing().list_tabs(actor)).await?)),
        ListWorkspaces(_) => Ok(json!(conn.admitted(|core, actor| core.listing().list_workspaces(actor)).await?)),
        CapturePane(capture) => read::capture(conn, capture).await,
        SendKeys(keys) => panes::send_keys(conn, keys).await,
        Run(run) => wait::run_command(conn, run).await,
        Wait(wait) => wait::wait(conn, wait).await,

        FocusPane(on) => panes::change(conn, Change::Focus(conn.pane(&on)?)).await,
        ResizePane(resize) => panes::resize(conn, resize).await,
        RenamePane(rename) => panes::change(conn, Change::Rename(conn.pane(&rename.on)?, rename.name)).await,
        SwapPane(swap) => panes::change(conn, Change::Swap(conn.pane(&swap.on)?, swap.with)).await,
        MovePane(to) => {
            let apart = if to.new_workspace { Destination::NewWorkspace } else { Destination::NewTab };
            let destination = to.beside.map_or(apart, |pane| Destination::Beside(pane, to.side));
            panes::change(conn, Change::Move(conn.pane(&to.on)?, destination)).await
        }
        RespawnPane(on) => {
            let pane = conn.pane(&on)?;
            conn.submitted(|core, actor| core.control().restart(actor, pane)).await
        }
        ClearHistory(on) => panes::change(conn, Change::ClearHistory(conn.pane(&on)?)).await,
        KillPane(on) => panes::change(conn, Change::Close(conn.pane(&on)?)).await,

        FocusTab(on) => panes::change_tab(conn, &on, Change::FocusTab).await,
        RenameTab(rename) => panes::change_tab(conn, &rename.on, |tab| Change::RenameTab(tab, rename.name)).await,
        MoveTab(to) => panes::move_tab(conn, to).await,
        SelectLayout(layout) => {
            panes::change_tab(conn, &layout.on, |tab| Change::ApplyPreset(tab, layout.preset)).await
        }
        KillTab(on) => panes::change_tab(conn, &on, Change::CloseTab).await,
        FocusWorkspace(on) => panes::change_workspace(conn, &on, Change::FocusWorkspace).await,
        RenameWorkspace(to) => panes::change_workspace(conn, &to.on, |id| Change::RenameWorkspace(id, to.name)).await,
        KillWorkspace(on) => panes::change_workspace(conn, &on, Change::CloseWorkspace).await,

        Agents(_) => Ok(json!(conn.admitted(|core, actor| core.listing().list_agents(actor)).await?)),
        Explain(on) => {
            let pane = conn.pane(&on)?;
            conn.admitted(|core, actor| Ok(core.reading().pane(actor, pane)?.explanation())).await
        }
        Prompt(prompt) => prompt::prompt(conn, prompt).await,
        Report(report) => panes::report(conn, report).await,
        Notify(notice) => Ok(conn
            .admitted(|core, actor| core.status().notify(&actor.caller, actor.caller.pane(), &notice.text))
            .await?
            .into()),
        Listen(listen) => read::listen(conn, listen).await,
        SendEvent(sent) => {
            let event = CustomEvent::new(sent.event, sent.data.unwrap_or_default())?;
            Ok(conn.admitted(|core, actor| core.events().emit(&actor.caller, &event, sent.pane)).await?.into())
        }
        Approvals(_) => Ok(json!(conn.admitted(|core, actor| core.approvals().list(&actor.caller)).await?)),
        Approve(yes) => approvals::answer(conn, yes.id, Answer::Yes(yes.remember)).await,
        Deny(no) => approvals::answer(conn, no.id, Answer::No(no.reason)).await,
        Answers(_) => conn.submitted(|core, actor| core.approvals().ask_for_remembered(&actor.caller)).await,
        Forget(answer) => conn.submitted(|core, actor| core.approvals().forget(&actor.caller, answer.id)).await,
        UseAudit(audit) => {
            let right = if matches!(audit.wanted, AuditUse::SetAside) { Use::Administer } else { Use::Oversee };
            Ok(conn.as_person(right, audit.wanted.into(), "the audit log of every session").await?.into())
        }
        UseLogs(_) => {
            conn.as_person(Use::Oversee, "read-logs", "the logs and settings of every session").await?;
            conn.server.shared.off_thread(|_| lockpane_system::log::flush(LOG_PATIENCE)).await;
            Ok(Value::Null)
        }
        UseRemote(remote) => Ok(conn.as_person(Use::Oversee, "use-remote", &remote.command).await?.into()),
        Record(recording) => record::record(conn, recording).await,
        RunAction(action) => plugin_tests::run_action(conn, action),
        AdvanceClock(advance) => plugin_tests::advance_clock(conn, advance).await,
        SettlePlugin(on) => plugin_tests::settle_plugin(conn, on).await,
        Evaluate(evaluation) => approvals::evaluate(conn, evaluation).await,
        Connect(connect) => conn.submitted(|core, actor| core.policy().connect(actor, &connect.to)).await,
        ListPlugins(_) => plugins::list_plugins(conn).await,
        ChangePlugin(change) => plugins::change_plugin(conn, change).await,
        ChangeRegistry(change) => plugins::change_registry(conn, change).await,
        Invoke(invoke) => invoke::invoke(conn, invoke).await,
    }
}

/// The answer says nothing about any pane, so any pane may ask. That is how a pane learns why its other calls are
/// refused.
fn info(conn: &Connection) -> Value {
    let (Server { paths, session, keeper, .. }, handshake) = (&*conn.server, &conn.server.keeper.handshake);
    conn.with(|core| {
        let (panes, clients) = core.settings().counts();
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "session": session,
            "server_pid": std::process::id(),
            "keeper_pid": keeper.pid(),
            "keeper_version": handshake.version,
            "binary": lockpane_system::os::installed_binary().unwrap_or_default().to_string_lossy(),
            "crashes": handshake.crashes,
            "crash_loop": handshake.crash_loop,
            "fallback": handshake.fallback,
            "journal_bytes": keeper.memory.bytes(),
            "set_aside": Vec::from_iter(core.settings().problems().under(saving::SET_ASIDE)),
            "socket": paths.socket(session).to_string_lossy(),
            "config": paths.config_file().to_string_lossy(),
            "log": paths.server_log(session).to_string_lossy(),
            "panes": panes,
            "clients": clients,
            "ending": core.settings().has_begun() && panes == 0,
            "last_seq": core.events().last_seq(),
            "caller": conn.caller.subject().to_string(),
            "machine_policy": core.settings().machine_policy().summary(),
            "agents_unseen": core.status().why_agents_go_unseen(),
            "problems": Vec::from_iter(core.settings().problems().all()),
        })
    })
}

async fn restart_server(conn: &mut Connection, Restart { binary }: Restart) -> Result<Value> {
    let binary =
        binary.map_or_else(lockpane_system::os::installed_binary, Ok).map_err(|it| Error::failed(it.to_string()))?;
    if binary.is_relative() {
        return Err(Error::invalid("`binary` must be a full path"));
    }
    let (name, advice) = (binary.to_string_lossy().into_owned(), "restart it from another pane");
    conn.with(|core| core.checks().may_name_file(&conn.caller, "restart-server", &name, advice))?;
    let is_installed = lockpane_system::os::installed_binary().is_ok_and(|installed| installed == binary);
    let right = if is_installed { Use::Oversee } else { Use::Administer };
    conn.as_person(right, "restart-server", &format!("the server, to run {name}")).await?;
    conn.with(|core| core.journal().check_can_hand_over())?;
    let (keeper, session) = (conn.server.keeper.clone(), conn.server.session.clone());
    conn.server
        .shared
        .off_thread(move |_| keeper.check_running(&session).and_then(|()| keeper.replace(binary)))
        .await?;
    conn.with(|core| core.journal().withdraw_questions());
    conn.server.stop.send_if_modified(|stop| stop.is_none().then(|| *stop = Some(Stop::Restart)).is_some());
    Ok(json!({ "server_pid": std::process::id() }))
}

async fn kill_server(conn: &mut Connection) -> Result<Value> {
    let session = format!("session {} and everything in it", conn.server.session);
    conn.as_person(Use::Administer, "kill-server", &session).await?;
    // The reply is written before this task next yields, and so before the server stops.
    conn.server.stop.send_replace(Some(Stop::Kill));
    Ok(json!({ "keeper_pid": conn.server.keeper.pid() }))
}
