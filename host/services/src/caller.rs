//! Who is asking.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::{Delegate, Need};
use lockpane_session::{Opener, PaneId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// An attached client, or a caller outside every session.
    Person,
    Pane(PaneId),
    Plugin(Arc<str>),
    /// A descendant of a program that a plugin started and lent some rights.
    Program(Arc<Delegate>),
    /// Inside some session but in none of this one's panes, or gone before it could be placed. It may do nothing.
    Stranger,
}

impl Subject {
    /// The AuthZEN subject type.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Pane(_) => "pane",
            Self::Plugin(_) => "plugin",
            Self::Program(_) => "program",
            Self::Stranger => "stranger",
        }
    }

    pub fn id(&self) -> String {
        match self {
            Self::Pane(pane) => pane.to_string(),
            Self::Plugin(name) => name.to_string(),
            Self::Program(holder) => format!("{}/{}", holder.plugin, holder.label),
            _ => self.kind().to_owned(),
        }
    }

    pub(super) fn as_opener(&self) -> Opener {
        match self {
            Self::Pane(pane) => Opener::Pane(*pane),
            Self::Plugin(name) => Opener::Plugin(name.clone()),
            Self::Program(holder) => Opener::Plugin(holder.plugin.as_str().into()),
            Self::Person | Self::Stranger => Opener::Person,
        }
    }
}

/// The form used in JSON and the audit log: `person`, `pane:3`, `plugin:NAME`, `program:PLUGIN/LABEL` or
/// `stranger`.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pane(_) | Self::Plugin(_) | Self::Program(_) => write!(f, "{}:{}", self.kind(), self.id()),
            _ => f.write_str(self.kind()),
        }
    }
}

/// One connection or plugin instance of a subject. Only the gate makes these, and its tickets end with it.
#[derive(Clone, Debug)]
pub struct Caller(Arc<Presence>);

#[derive(Debug)]
struct Presence {
    subject: Subject,
    pane: Option<PaneId>,
    gone: AtomicBool,
    /// The person has said yes to the run that this is the handle of.
    agreed: AtomicBool,
    /// The plugin's program that it descends from.
    program: Option<u64>,
    /// The process at the other end of the socket.
    process: OnceLock<u32>,
    /// For a handle that stands for several parties: all of them, and what the gate has already let them do.
    behind: Vec<Caller>,
    cleared: Vec<Need>,
}

impl Presence {
    fn new(subject: Subject, pane: Option<PaneId>) -> Self {
        let (gone, agreed, process) = Default::default();
        Self { subject, pane, gone, agreed, program: None, process, behind: Vec::new(), cleared: Vec::new() }
    }
}

/// Proof that a caller is the person.
#[derive(Clone, Debug)]
pub struct Person(Caller);

impl Person {
    pub fn caller(&self) -> &Caller {
        &self.0
    }
}

impl Caller {
    pub(super) fn new(subject: Subject, pane: Option<PaneId>) -> Self {
        Self(Arc::new(Presence::new(subject, pane)))
    }

    pub(super) fn descending_from(&self, program: u64) -> Self {
        Self(Arc::new(Presence { program: Some(program), ..Presence::new(self.subject().clone(), self.pane()) }))
    }

    /// One handle for all the parties to a request that has been allowed `cleared`. It goes by their principal.
    pub(super) fn standing_for(actor: &Actor, cleared: Vec<Need>) -> Self {
        let pane = actor.for_caller.as_ref().and_then(Self::pane);
        let alone = Presence::new(actor.principal().subject().clone(), pane);
        Self(Arc::new(Presence { behind: actor.parties().cloned().collect(), cleared, ..alone }))
    }

    pub(super) fn with_those_behind(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.0.behind)
    }

    pub(super) fn is_cleared_for(&self, need: &Need) -> bool {
        self.0.cleared.contains(need)
    }

    pub(super) fn program(&self) -> Option<u64> {
        self.0.program
    }

    pub(super) fn process(&self) -> Option<u32> {
        self.0.process.get().copied()
    }

    pub fn note_process(&self, pid: Option<u32>) {
        let _ = pid.map(|pid| self.0.process.set(pid));
    }

    pub fn subject(&self) -> &Subject {
        &self.0.subject
    }

    /// The pane that it runs in or, for a handle to the person, the one that had the focus.
    pub fn pane(&self) -> Option<PaneId> {
        self.0.pane
    }

    pub fn as_person(&self) -> Option<Person> {
        (self.0.subject == Subject::Person).then(|| Person(self.clone()))
    }

    /// In words.
    pub fn name(&self) -> String {
        match self.subject() {
            Subject::Person => "the person".into(),
            Subject::Pane(pane) => format!("pane {pane}"),
            Subject::Plugin(name) => format!("plugin {name}"),
            Subject::Program(holder) => format!("{} (run by {})", holder.label, holder.plugin),
            Subject::Stranger => "a process outside this session's panes".into(),
        }
    }

    pub(super) fn is_gone(&self) -> bool {
        self.0.gone.load(Ordering::Relaxed)
    }

    pub(super) fn has_persons_agreement(&self) -> bool {
        self.0.subject == Subject::Person || self.0.agreed.load(Ordering::Relaxed)
    }

    pub(super) fn note_persons_agreement(&self) {
        self.0.agreed.store(true, Ordering::Relaxed);
    }

    pub(super) fn leave(&self) {
        self.0.gone.store(true, Ordering::Relaxed);
    }
}

impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// A caller, and whoever it is acting for. Both must be allowed.
#[derive(Clone, Debug, PartialEq)]
pub struct Actor {
    pub caller: Caller,
    pub for_caller: Option<Caller>,
}

impl From<&Caller> for Actor {
    fn from(caller: &Caller) -> Self {
        Self { caller: caller.clone(), for_caller: None }
    }
}

impl Actor {
    pub(super) fn parties(&self) -> impl Iterator<Item = &Caller> {
        std::iter::once(&self.caller).chain(self.for_caller.iter().flat_map(Caller::with_those_behind))
    }

    pub(super) fn is_person(&self) -> bool {
        self.parties().all(|party| *party.subject() == Subject::Person)
    }

    /// The party that answers for a request: the one it is made for, unless that is the person.
    pub(super) fn principal(&self) -> &Caller {
        self.for_caller.as_ref().filter(|caller| *caller.subject() != Subject::Person).unwrap_or(&self.caller)
    }

    pub(super) fn plugin(&self) -> Option<&str> {
        match self.caller.subject() {
            Subject::Plugin(name) => Some(name),
            _ => None,
        }
    }
}
