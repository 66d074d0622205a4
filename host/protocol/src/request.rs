//! Every method. The comments here are the command line's help.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::panes::*;
use super::watching::*;
use lockpane_services::{Choice, Entity};

#[derive(Debug, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "method", content = "params", rename_all = "kebab-case")]
#[command(defer = true)]
pub enum Request {
    /// Start a session without attaching, and print its first pane's id
    Start(Start),
    /// Turn the connection into an attached client's stream
    #[command(skip)]
    Attach(super::stream::Hello),
    /// Show the session's version, processes and problems
    Info(Nothing),
    /// Read the config file again now
    ReloadConfig(Nothing),
    /// Replace the server with this binary; the panes and their programs carry on
    RestartServer(Restart),
    /// End the session and everything in it, and discard what is saved of it
    #[command(alias = "kill-session")]
    KillServer(Nothing),

    /// Open a pane in a new tab, and print its id
    #[command(aliases = ["new-window", "neww"])]
    NewTab(Open),
    /// Open a pane beside another, and print its id
    #[command(aliases = ["split-window", "splitw"], disable_help_flag = true)]
    SplitPane(Split),
    /// Open a pane in a new workspace, and print its id
    NewWorkspace(Open),
    /// Open a layout file as a new workspace
    OpenLayout(OpenLayout),

    /// List every pane
    #[command(alias = "lsp")]
    ListPanes(Nothing),
    /// List every tab
    #[command(aliases = ["list-windows", "lsw"])]
    ListTabs(Nothing),
    /// List the workspaces
    ListWorkspaces(Nothing),
    /// Print what a pane shows, its history or its last command
    #[command(alias = "capturep")]
    CapturePane(Capture),
    /// Type keys or text into a pane
    #[command(alias = "send")]
    SendKeys(SendKeys),
    /// Run a command at a pane's prompt, print its output and exit with its status
    Run(RunCommand),
    /// Wait for a state, for some text or for a pane's program to end
    Wait(Wait),

    /// Give a pane the focus
    #[command(aliases = ["select-pane", "selectp"])]
    FocusPane(OnPane),
    /// Resize, pin or zoom a pane
    #[command(alias = "resizep")]
    ResizePane(ResizePane),
    /// Name a pane; an empty name removes it
    RenamePane(RenamePane),
    /// Exchange two panes' places
    #[command(alias = "swapp")]
    SwapPane(SwapPane),
    /// Move a pane to another tab or workspace while it runs
    #[command(alias = "break-pane")]
    MovePane(MovePane),
    /// Run a pane's command again
    RespawnPane(OnPane),
    /// Discard a pane's history
    ClearHistory(OnPane),
    /// Close a pane, hanging up on its program
    #[command(alias = "killp")]
    KillPane(OnPane),

    /// Show a tab
    #[command(alias = "select-window")]
    FocusTab(OnTab),
    /// Name a tab; an empty name removes it
    #[command(alias = "rename-window")]
    RenameTab(RenameTab),
    /// Move a tab within its workspace, or to another
    #[command(alias = "move-window")]
    MoveTab(MoveTab),
    /// Arrange a tab's panes in a preset layout
    SelectLayout(SelectLayout),
    /// Close a tab and its panes
    KillTab(OnTab),
    /// Show a workspace
    FocusWorkspace(OnWorkspace),
    /// Name a workspace
    RenameWorkspace(RenameWorkspace),
    /// Close a workspace and its tabs
    KillWorkspace(OnWorkspace),

    /// List the agents, most urgent first
    Agents(Nothing),
    /// Show what each source says of a pane's agent, and which won
    Explain(OnPane),
    /// Submit a prompt to the agent in a pane
    Prompt(Prompt),
    /// Declare the state of the agent in a pane
    Report(ReportState),
    /// Show a notice to whoever is attached
    #[command(alias = "display-message")]
    Notify(Notify),
    /// Print events as they happen, one JSON object a line
    Listen(Listen),
    /// Send a custom event to plugins and listeners
    SendEvent(SendEvent),

    /// List the requests that are waiting for your answer
    Approvals(Nothing),
    /// Say yes to a waiting request
    Approve(Approve),
    /// Say no to a waiting request
    Deny(Deny),
    /// List the answers that are remembered
    Answers(Nothing),
    /// Forget a remembered answer
    Forget(Forget),

    /// `lockpane record`: each item is a line of an asciicast.
    #[command(skip)]
    Record(super::Recording),
    /// Runs a plugin's palette entry. Only for the person.
    #[command(skip)]
    RunAction(super::RunAction),
    /// Returns once a plugin has handled all that has happened, with its segments and the tab that is shown. Only for the person.
    #[command(skip)]
    SettlePlugin(super::OnPlugin),
    /// Moves the clock of a plugin that is under test. Only for the person.
    #[command(skip)]
    AdvanceClock(super::AdvanceClock),
    /// An AuthZEN evaluation: judges without running or queueing.
    #[command(skip)]
    Evaluate(Evaluation),
    /// Returns once the calling pane, which is confined, may connect to this host. Its relay makes this call.
    #[command(skip)]
    Connect(Connect),
    /// Returns once the caller may do this with the audit log's files.
    #[command(skip)]
    UseAudit(UseAudit),
    /// Returns once the caller may run this on another machine, where it will count as the person.
    #[command(skip)]
    UseRemote(UseRemote),
    /// Returns once the caller may read the logs, or make a bug report.
    #[command(skip)]
    UseLogs(Nothing),
    /// Runs a subcommand that a plugin serves.
    #[command(skip)]
    Invoke(Invoke),
    /// `lockpane plugin list`
    #[command(skip)]
    ListPlugins(Nothing),
    /// `lockpane plugin install`, `grant`, `revoke`, `enable`, `disable` or `remove`
    #[command(skip)]
    ChangePlugin(lockpane_marketplace::plugins::Change),
    /// `lockpane registry add` or `remove`
    #[command(skip)]
    ChangeRegistry(lockpane_marketplace::registry::RegistryChange),
}

impl Request {
    /// Whether a restart need not wait for the call, because its caller repeats it to the next server.
    pub fn outlasts_server(&self) -> bool {
        use Request::*;
        matches!(self, Attach(_) | Wait(_) | Listen(_) | Connect(_))
    }

    /// Whether making it twice is no different from making it once.
    pub fn can_be_repeated(&self) -> bool {
        use Request::*;
        match self {
            Info(_) | ReloadConfig(_) | ListPanes(_) | ListTabs(_) | ListWorkspaces(_) | CapturePane(_) => true,
            Wait(_) | Listen(_) | Agents(_) | Explain(_) | Approvals(_) | Answers(_) | ListPlugins(_) => true,
            Evaluate(_) => true,
            Attach(hello) => hello.command.is_empty(),
            _ => false,
        }
    }
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Restart {
    /// The binary for the new server [default: this one]
    #[arg(long, value_name = "PATH")]
    pub binary: Option<PathBuf>,
}

#[derive(Debug, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    /// From `lockpane approvals`
    pub id: u64,
    /// `pane` lasts until the pane's foreground job ends, `project` is for a host, and `rule` takes the one that is offered
    #[arg(long, value_name = "once|pane|project|always|rule", default_value = "once", value_parser = lockpane_system::config::parse_name::<Choice>)]
    #[serde(default)]
    pub remember: Choice,
}

#[derive(Debug, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deny {
    /// From `lockpane approvals`
    pub id: u64,
    /// Goes back to whoever asked
    #[arg(long, short = 'm', value_name = "TEXT")]
    pub reason: Option<String>,
}

#[derive(Debug, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Forget {
    /// From `lockpane answers`
    pub id: u64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UseAudit {
    pub wanted: AuditUse,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Connect {
    /// `HOST:PORT`
    pub to: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UseRemote {
    pub command: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", prefix = "audit-")]
pub enum AuditUse {
    Read,
    Verify,
    SetAside,
}

/// AuthZEN has unknown fields ignored.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Evaluation {
    pub subject: Entity,
    pub action: NamedAction,
    pub resource: Entity,
    #[serde(default)]
    pub context: Map<String, Value>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NamedAction {
    pub name: String,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Invoke {
    pub name: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub json: bool,
    pub interactive: bool,
    /// `LOCKPANE_TOKEN`, for a descendant of a program that a plugin started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// With this, `name` is a program that is about to start in the caller's place, and this is its environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<std::collections::BTreeMap<String, String>>,
}
