//! Who is asking.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::{Capability, Need, Opener, PaneId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// An attached client, a caller outside every session, or a command that the person has typed in a pane.
    Person,
    Pane(PaneId),
    Plugin(Arc<str>),
    /// A descendant of a program that a plugin started and lent some rights.
    Program(Arc<Delegate>),
    /// A process that is inside some session but in none of this one's panes, or that ended before it could be placed.
    /// It may do nothing.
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

    pub fn as_opener(&self) -> Opener {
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

/// The socket rights that a plugin has lent to a program that it started.
#[derive(Clone, Debug)]
pub struct LentRights {
    pub commands: Vec<String>,
    pub capabilities: Vec<Capability>,
    pub pane: Option<PaneId>,
}

/// A program's descendants, as the holders of one set of lent rights.
#[derive(Debug)]
pub struct Delegate {
    pub id: u64,
    pub plugin: String,
    pub label: String,
    pub(crate) lender: Caller,
    rights: LentRights,
    /// Whoever supervises the program sets this when it ends, or is told to end.
    program_has_ended: Arc<AtomicBool>,
    is_revoked: AtomicBool,
}

impl Delegate {
    pub fn new(
        id: u64,
        lender: &Caller,
        label: String,
        rights: LentRights,
        program_has_ended: Arc<AtomicBool>,
    ) -> Self {
        let (plugin, lender) = (lender.subject().id(), lender.clone());
        Self { id, plugin, label, lender, rights, program_has_ended, is_revoked: false.into() }
    }

    /// The rights end with the program, and with the instance that lent them.
    pub fn rights(&self) -> Option<&LentRights> {
        let has_ended = [&*self.program_has_ended, &self.is_revoked].iter().any(|flag| flag.load(Ordering::Relaxed));
        (!has_ended && !self.lender.is_gone()).then_some(&self.rights)
    }

    pub fn revoke(&self) {
        self.is_revoked.store(true, Ordering::Relaxed);
    }
}

impl PartialEq for Delegate {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Delegate {}

impl Hash for Delegate {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

/// One connection or plugin instance of a subject. Only the gate makes these, and its tickets end with it.
#[derive(Clone, Debug)]
pub struct Caller(Arc<Presence>);

#[derive(Debug)]
struct Presence {
    subject: Subject,
    pane: Option<PaneId>,
    /// It is a command that the person has typed in that pane.
    is_typed: bool,
    /// It is a client, so what it types comes from a keyboard.
    is_attached: AtomicBool,
    gone: AtomicBool,
    /// It cannot wait for an answer past this time.
    deadline: OnceLock<Instant>,
    /// The person has said yes to the run that this is the handle of.
    agreed: AtomicBool,
    /// The plugin's program that it descends from.
    program: Option<u64>,
    /// The process at the other end of the socket.
    process: OnceLock<u32>,
    /// It is in a sandbox of its own within its pane. The session knows what this holds.
    sandbox: Option<Arc<dyn Any + Send + Sync>>,
    /// A handle can stand for several parties. These are the parties, and what the gate has already let them do.
    behind: Vec<Caller>,
    cleared: Vec<Need>,
}

impl Presence {
    fn new(subject: Subject, pane: Option<PaneId>) -> Self {
        let (is_typed, is_attached, gone, deadline, agreed, program, process, behind, cleared) = Default::default();
        Self {
            subject,
            pane,
            is_typed,
            is_attached,
            gone,
            deadline,
            agreed,
            program,
            process,
            sandbox: None,
            behind,
            cleared,
        }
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
    pub(crate) fn new(subject: Subject, pane: Option<PaneId>) -> Self {
        Self(Arc::new(Presence::new(subject, pane)))
    }

    pub(crate) fn typed_in(pane: PaneId) -> Self {
        Self(Arc::new(Presence { is_typed: true, ..Presence::new(Subject::Person, Some(pane)) }))
    }

    /// Another caller of the same standing, which lasts when this one has gone. `focus` is for one that is in no pane.
    pub fn twin(&self, focus: Option<PaneId>) -> Self {
        let twin = Presence::new(self.subject().clone(), self.pane().or(focus));
        Self(Arc::new(Presence { is_typed: self.is_typed(), sandbox: self.0.sandbox.clone(), ..twin }))
    }

    /// The same pane, as called from a job of its that is confined to `bounds`.
    pub fn confined_to(&self, bounds: Arc<dyn Any + Send + Sync>) -> Self {
        Self(Arc::new(Presence { sandbox: Some(bounds), ..Presence::new(self.subject().clone(), self.pane()) }))
    }

    pub fn sandbox(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.0.sandbox.as_deref()
    }

    pub fn descending_from(&self, program: u64) -> Self {
        Self(Arc::new(Presence { program: Some(program), ..Presence::new(self.subject().clone(), self.pane()) }))
    }

    /// One handle for all the parties to a request that has been allowed `cleared`. It goes by their principal.
    pub fn standing_for(actor: &Actor, cleared: Vec<Need>) -> Self {
        let pane = actor.for_caller.as_ref().and_then(Self::pane);
        let sandbox = actor.principal().0.sandbox.clone();
        let alone = Presence { sandbox, ..Presence::new(actor.principal().subject().clone(), pane) };
        Self(Arc::new(Presence { behind: actor.parties().cloned().collect(), cleared, ..alone }))
    }

    pub(crate) fn with_those_behind(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.0.behind)
    }

    pub(crate) fn is_cleared_for(&self, need: &Need) -> bool {
        self.0.cleared.contains(need)
    }

    pub fn program(&self) -> Option<u64> {
        self.0.program
    }

    pub fn process(&self) -> Option<u32> {
        self.0.process.get().copied()
    }

    pub fn note_process(&self, pid: Option<u32>) {
        let _ = pid.map(|pid| self.0.process.set(pid));
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.0.deadline.get().copied()
    }

    pub fn note_deadline(&self, deadline: Option<Instant>) {
        let _ = deadline.map(|deadline| self.0.deadline.set(deadline));
    }

    /// Whether it is a command that the person has typed in a pane.
    pub fn is_typed(&self) -> bool {
        self.0.is_typed
    }

    pub fn is_attached(&self) -> bool {
        self.0.is_attached.load(Ordering::Relaxed)
    }

    pub fn note_attached(&self) {
        self.0.is_attached.store(true, Ordering::Relaxed);
    }

    /// The pane that its process runs in.
    pub fn runs_in(&self) -> Option<PaneId> {
        self.pane().filter(|_| self.is_typed() || matches!(self.subject(), Subject::Pane(_)))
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

    /// The caller as a sentence would name it.
    pub fn name(&self) -> String {
        match self.subject() {
            Subject::Person => "the person".into(),
            Subject::Pane(pane) => format!("pane {pane}"),
            Subject::Plugin(name) => format!("plugin {name}"),
            Subject::Program(holder) => format!("{} (run by {})", holder.label, holder.plugin),
            Subject::Stranger => "a process outside this session's panes".into(),
        }
    }

    pub fn is_gone(&self) -> bool {
        self.0.gone.load(Ordering::Relaxed)
    }

    pub fn has_persons_agreement(&self) -> bool {
        self.0.subject == Subject::Person || self.0.agreed.load(Ordering::Relaxed)
    }

    pub fn note_persons_agreement(&self) {
        self.0.agreed.store(true, Ordering::Relaxed);
    }

    pub(crate) fn leave(&self) {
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
    pub fn parties(&self) -> impl Iterator<Item = &Caller> {
        std::iter::once(&self.caller).chain(self.for_caller.iter().flat_map(Caller::with_those_behind))
    }

    pub fn is_person(&self) -> bool {
        self.parties().all(|party| *party.subject() == Subject::Person)
    }

    /// The party that answers for a request: the one it is made for, unless that is the person.
    pub fn principal(&self) -> &Caller {
        self.for_caller.as_ref().filter(|caller| *caller.subject() != Subject::Person).unwrap_or(&self.caller)
    }

    pub fn plugin(&self) -> Option<&str> {
        match self.caller.subject() {
            Subject::Plugin(name) => Some(name),
            _ => None,
        }
    }
}
