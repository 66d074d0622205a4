//! Sends each method to its handler. No handler holds a policy or has any way to a pane but the gate.

use serde_json::{Value, json};

use super::connection::Connection;
use super::{Stop, reload};
use lockpane_base::error::Result;
use lockpane_gate::Capability;
use lockpane_protocol::Request;
use lockpane_services::{Answer, Change, Need};
use lockpane_session::{Destination, Placement};

impl Connection {
    pub async fn dispatch(&mut self, request: Request) -> Result<Value> {
        use Request::*;
        match request {
            Start(start) => self.start(start).await,
            Attach(hello) => self.attach(hello).await,
            Info(_) => Ok(self.info()),
            ReloadConfig(_) => {
                self.admitted(|gate, actor| gate.admit(actor, Need::Any(Capability::Workspace))).await?;
                Ok(reload::everything(&self.server).await?.into())
            }
            RestartServer(restart) => self.restart_server(restart).await,
            KillServer(_) => self.kill_server().await,

            NewTab(open) => self.open(Placement::NewTab, open).await,
            NewWorkspace(mut open) => self.open(Placement::NewWorkspace(open.name.take()), open).await,
            SplitPane(split) => self.split(split).await,
            OpenLayout(layout) => self.open_layout(layout).await,

            ListPanes(_) => Ok(json!(self.admitted(|gate, actor| gate.list_panes(actor)).await?)),
            ListTabs(_) => Ok(json!(self.admitted(|gate, actor| gate.list_tabs(actor)).await?)),
            ListWorkspaces(_) => Ok(json!(self.admitted(|gate, actor| gate.list_workspaces(actor)).await?)),
            CapturePane(capture) => self.capture(capture).await,
            SendKeys(keys) => self.send_keys(keys).await,
            Run(run) => self.run_command(run).await,
            Wait(wait) => self.wait(wait).await,

            FocusPane(on) => self.change(Change::Focus(self.pane(&on)?)).await,
            ResizePane(resize) => self.resize(resize).await,
            RenamePane(rename) => self.change(Change::Rename(self.pane(&rename.on)?, rename.name)).await,
            SwapPane(swap) => self.change(Change::Swap(self.pane(&swap.on)?, swap.with)).await,
            MovePane(to) => {
                let apart = if to.new_workspace { Destination::NewWorkspace } else { Destination::NewTab };
                let destination = to.beside.map_or(apart, |pane| Destination::Beside(pane, to.side));
                self.change(Change::Move(self.pane(&to.on)?, destination)).await
            }
            RespawnPane(on) => self.change(Change::Respawn(self.pane(&on)?)).await,
            ClearHistory(on) => self.change(Change::ClearHistory(self.pane(&on)?)).await,
            KillPane(on) => self.change(Change::Close(self.pane(&on)?)).await,

            FocusTab(on) => self.change_tab(&on, Change::FocusTab).await,
            RenameTab(rename) => self.change_tab(&rename.on, |tab| Change::RenameTab(tab, rename.name)).await,
            MoveTab(to) => self.move_tab(to).await,
            SelectLayout(layout) => self.change_tab(&layout.on, |tab| Change::ApplyPreset(tab, layout.preset)).await,
            KillTab(on) => self.change_tab(&on, Change::CloseTab).await,
            FocusWorkspace(on) => self.change_workspace(&on, Change::FocusWorkspace).await,
            RenameWorkspace(to) => self.change_workspace(&to.on, |id| Change::RenameWorkspace(id, to.name)).await,
            KillWorkspace(on) => self.change_workspace(&on, Change::CloseWorkspace).await,

            Agents(_) => Ok(json!(self.admitted(|gate, actor| gate.list_agents(actor)).await?)),
            Explain(on) => {
                let pane = self.pane(&on)?;
                self.admitted(|gate, actor| Ok(gate.readable(actor, pane)?.explanation())).await
            }
            Prompt(prompt) => self.prompt(prompt).await,
            Report(report) => self.report(report).await,
            Notify(notice) => Ok(self
                .admitted(|gate, actor| gate.notify(&actor.caller, actor.caller.pane(), &notice.text))
                .await?
                .into()),
            Listen(listen) => self.listen(listen).await,
            SendEvent(sent) => {
                let data = sent.data.unwrap_or_default();
                Ok(self
                    .admitted(|gate, actor| gate.emit(&actor.caller, &sent.event, data.clone(), sent.pane))
                    .await?
                    .into())
            }

            Approvals(_) => Ok(json!(self.admitted(|gate, actor| gate.approvals_for(&actor.caller)).await?)),
            Approve(yes) => self.answer(yes.id, Answer::Yes(yes.remember)).await,
            Deny(no) => self.answer(no.id, Answer::No(no.reason)).await,
            Answers(_) => self.submitted(|gate, actor| gate.ask_for_remembered(&actor.caller)).await,
            Forget(answer) => self.submitted(|gate, actor| gate.forget_answer(&actor.caller, answer.id)).await,
            UseAudit(audit) => Ok(self.as_person(audit.wanted.into(), "the audit log of every session").await?.into()),
            UseLogs(_) => Ok(self.as_person("read-logs", "the logs and settings of every session").await?.into()),
            UseRemote(remote) => Ok(self.as_person("use-remote", &remote.command).await?.into()),
            Record(recording) => self.record(recording).await,
            RunAction(action) => self.run_action(action),
            SettlePlugin(on) => self.settle_plugin(on).await,
            Evaluate(evaluation) => self.evaluate(evaluation).await,
            ListPlugins(_) => self.list_plugins().await,
            ChangePlugin(change) => self.change_plugin(change).await,
            ChangeRegistry(change) => self.change_registry(change).await,
            Invoke(invoke) => self.invoke(invoke).await,
        }
    }

    /// Says nothing of any pane, so any pane may ask. That is how one learns why it is being refused everything else.
    fn info(&self) -> Value {
        self.with(|gate| {
            let (panes, clients) = gate.census();
            json!({
                "version": env!("CARGO_PKG_VERSION"),
                "session": gate.session_name(),
                "server_pid": std::process::id(),
                "keeper_pid": self.server.keeper_pid,
                "keeper_version": gate.greeting().version,
                "binary": lockpane_system::os::installed_binary().unwrap_or_default().to_string_lossy(),
                "crashes": gate.greeting().crashes,
                "crash_loop": gate.greeting().crash_loop,
                "fallback": gate.greeting().fallback,
                "journal_bytes": gate.journal_bytes(),
                "set_aside": gate.problems_under(super::saving::SET_ASIDE),
                "socket": gate.paths().socket(gate.session_name()).to_string_lossy(),
                "config": gate.paths().config_file().to_string_lossy(),
                "log": gate.paths().server_log(gate.session_name()).to_string_lossy(),
                "panes": panes,
                "clients": clients,
                "ending": gate.has_begun() && panes == 0,
                "last_seq": gate.last_seq(),
                "caller": self.caller.subject().to_string(),
                "machine_policy": gate.machine_policy().summary(),
                "agents_unseen": gate.why_agents_go_unseen(),
                "problems": gate.problems(),
            })
        })
    }

    async fn kill_server(&mut self) -> Result<Value> {
        let session = self.with(|gate| format!("session {} and everything in it", gate.session_name()));
        self.as_person("kill-server", &session).await?;
        // The reply is written before this task next yields, and so before the server stops.
        self.server.stop.send_replace(Some(Stop::Kill));
        Ok(json!({ "keeper_pid": self.server.keeper_pid }))
    }
}
