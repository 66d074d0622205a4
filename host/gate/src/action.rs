//! What can be asked for, and what each thing requires of whoever asks.

use crate::{Capability, PaneId, SEND_PREFIX, SERVE_PREFIX};

/// The two names in the scope of the `assistant` capability.
pub const ASK: &str = "ask";
pub const SERVE: &str = "serve";

/// The action of a confined pane that would reach a host.
pub const CONNECT: &str = "connect";

/// Something that takes the gate's yes. The actions that change a session are defined beside it.
pub trait Action {
    /// Every party to the call must be allowed all of these. An action that needs nothing is refused.
    fn needs(&self) -> Vec<Need>;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    /// The capability is needed, at any scope.
    Any(Capability),
    Pane(Capability, PaneId),
    /// The capability is needed, with this among the names in its scope.
    Named(Capability, String),
    /// The caller must be the person, or have their yes this once.
    Person,
    /// The same, and a command that the person has typed in a pane takes their key in the host's prompt too.
    PersonAtPrompt,
}

impl Need {
    /// No grant or remembered answer can meet it.
    pub fn is_personal(&self) -> bool {
        self.capability().is_none()
    }

    pub fn capability(&self) -> Option<Capability> {
        match self {
            Self::Any(capability) | Self::Pane(capability, _) | Self::Named(capability, _) => Some(*capability),
            Self::Person | Self::PersonAtPrompt => None,
        }
    }

    pub fn pane(&self) -> Option<PaneId> {
        if let Self::Pane(_, pane) = self { Some(*pane) } else { None }
    }

    /// The action that the audit log and remembered answers know it by.
    pub fn action(&self) -> &'static str {
        self.capability().map_or("administer", Into::into)
    }

    pub fn resource(&self) -> String {
        match self {
            Self::Pane(_, pane) => format!("pane {pane}"),
            Self::Named(_, name) => name.clone(),
            Self::Any(_) | Self::Person | Self::PersonAtPrompt => "the session".into(),
        }
    }
}

/// An action that changes none of the session's panes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Use {
    /// Lists what there is, or calls on a service that checks the rest. Each listed pane is checked as `Describe`.
    Session,
    Describe(PaneId),
    Read(PaneId),
    /// Follows the event stream. Each event is checked as `Event` and `PaneEvents`.
    Listen,
    /// Hears an event of this name.
    Event(String),
    SendEvent(String),
    PaneEvents(PaneId),
    /// Shows a notice, perhaps about a pane.
    Notify(Option<PaneId>),
    /// Offers a card or an indicator in a pane.
    Suggest(PaneId),
    /// Puts a question to the person's agent, perhaps about a pane.
    Ask(Option<PaneId>),
    /// Answers other plugins' questions.
    Serve,
    /// Calls the service of this name.
    Call(String),
    ServeCalls(String),
    /// Serves a subcommand.
    Commands,
    /// Judges actions of this name, or submits an agent's.
    Judge(String),
    Policy,
    /// Starts a program that this name in the grant covers.
    StartProcess(String),
    /// Manages the programs that the caller has already started.
    Processes,
    /// Uses a path, or a host, that this name in the grant covers.
    Path(String),
    Host(String),
    Market,
    /// Reads or forgets the plugin's own secret of this name.
    Secret(String),
    /// Adds to the start of this program or, after `env:`, reads or sets this variable of such a start.
    Wrap(String),
    /// Looks at the disk for a case that the plugin is judging.
    Inspect,
    Snapshots,
    Interface,
    /// Takes a key with no prefix, which this name in the grant covers.
    DirectKey(String),
    /// Sees or does what is the person's alone, and widens no trust.
    Oversee,
    /// Widens trust, answers a request or ends the session.
    Administer,
}

impl Action for Use {
    fn needs(&self) -> Vec<Need> {
        use Capability::*;
        vec![match self {
            Self::Session => Need::Any(Workspace),
            Self::Describe(pane) => Need::Pane(Workspace, *pane),
            Self::Read(pane) => Need::Pane(PaneRead, *pane),
            Self::Listen => Need::Any(Events),
            Self::Event(name) => Need::Named(Events, name.clone()),
            Self::SendEvent(name) => Need::Named(Events, format!("{SEND_PREFIX}{name}")),
            Self::PaneEvents(pane) => Need::Pane(Events, *pane),
            Self::Notify(pane) => pane.map_or(Need::Any(Status), |pane| Need::Pane(Status, pane)),
            Self::Suggest(pane) => Need::Pane(PaneSuggest, *pane),
            Self::Ask(None) => Need::Named(Assistant, ASK.into()),
            Self::Ask(Some(pane)) => return vec![Need::Named(Assistant, ASK.into()), Need::Pane(PaneRead, *pane)],
            Self::Serve => Need::Named(Assistant, SERVE.into()),
            Self::Call(service) => Need::Named(Services, service.clone()),
            Self::ServeCalls(service) => Need::Named(Services, format!("{SERVE_PREFIX}{service}")),
            Self::Commands => Need::Any(Commands),
            Self::Judge(action) => Need::Named(Policy, action.clone()),
            Self::Policy => Need::Any(Policy),
            Self::StartProcess(name) => Need::Named(Process, name.clone()),
            Self::Processes => Need::Any(Process),
            Self::Path(name) => Need::Named(Files, name.clone()),
            Self::Host(name) => Need::Named(Http, name.clone()),
            Self::Market => Need::Any(Market),
            Self::Secret(name) => Need::Named(Secrets, name.clone()),
            Self::Wrap(name) => Need::Named(Launchers, name.clone()),
            Self::Inspect => Need::Any(Inspect),
            Self::Snapshots => Need::Any(Snapshots),
            Self::Interface => Need::Any(Ui),
            Self::DirectKey(name) => Need::Named(Ui, name.clone()),
            Self::Oversee => Need::Person,
            Self::Administer => Need::PersonAtPrompt,
        }]
    }
}

/// A bare need asks about a capability, with no particular use in view.
impl Action for Need {
    fn needs(&self) -> Vec<Need> {
        vec![self.clone()]
    }
}
