//! Tells who is on the other end of the socket, from the process table. Nothing that they say gives them rights.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::{Core, Shared};
use lockpane_gate::{Caller, Subject};
use lockpane_session::confine::Bounds;
use lockpane_session::keeper::KeeperInfo;
use lockpane_session::{Launcher, PaneId, TypedCommands};
use lockpane_system::config::Paths;
use lockpane_system::os::{self, Ancestry, ProcessEntry};

/// A program that is being started can call before its process id is known here, so its identity is looked up again
/// this often.
const START_POLL_SPACING: Duration = Duration::from_millis(2);
const MAX_START_POLLS: usize = 5000;

/// A command in a pane that never stops writing counts as the pane after this many looks.
const MAX_OUTPUT_POLLS: usize = 250;

/// A socket peer's place among processes. It is read before the lock is taken.
struct Lineage {
    /// The peer comes first. The chain is empty if the peer has gone.
    chain: Vec<ProcessEntry>,
    /// The keepers above it, nearest first.
    keepers: Vec<KeeperInfo>,
    stray: Option<Stray>,
}

/// A process with no keeper above it and no terminal, which may nevertheless have come from a pane.
///
/// One that has a terminal is not among these: a terminal or an editor that was once opened from a pane is the
/// person's, whatever variables it has inherited.
enum Stray {
    /// The process has a pane's variables, with this as `LOCKPANE_HOME`. Variables only ever take rights away.
    FromPane { home: Option<PathBuf> },
    /// The system cannot say where it came from.
    Untraceable,
}

impl Lineage {
    fn of(pid: Option<u32>) -> Self {
        let ancestry = ancestry_of(pid);
        let keepers = keepers_in(&ancestry.chain);
        let stray = keepers.is_empty().then(|| Stray::at_top_of(&ancestry, os::environment)).flatten();
        Self { chain: ancestry.chain, keepers, stray }
    }

    fn has_strayed_from(&self, paths: &Paths) -> bool {
        match &self.stray {
            Some(Stray::FromPane { home: Some(home) }) => home.canonicalize().ok() == paths.config.canonicalize().ok(),
            Some(Stray::FromPane { home: None }) => *paths != Paths::under(&paths.config),
            Some(Stray::Untraceable) => true,
            None => false,
        }
    }
}

impl Stray {
    fn at_top_of(ancestry: &Ancestry, environment_of: impl Fn(u32) -> Vec<String>) -> Option<Self> {
        if ancestry.has_terminal {
            return None;
        }
        if ancestry.is_cut_off {
            return Some(Self::Untraceable);
        }
        // A process is in its parent's terminal session unless it has been adopted or has left it.
        let parents = ancestry.chain.iter().skip(1).map(Some).chain([None]);
        let links = ancestry.chain.iter().zip(parents);
        let detached = links.filter(|(entry, parent)| parent.is_none_or(|parent| parent.session != entry.session));
        let is_panes = |environment: &Vec<String>| {
            ["LOCKPANE_PANE", "LOCKPANE_SOCKET"].iter().all(|name| os::variable(environment, name).is_some())
        };
        let environment = detached.map(|(entry, _)| environment_of(entry.pid)).find(is_panes)?;
        let home = os::variable(&environment, "LOCKPANE_HOME").filter(|home| !home.is_empty());
        Some(Self::FromPane { home: home.map(PathBuf::from) })
    }
}

fn ancestry_of(pid: Option<u32>) -> Ancestry {
    // An ancestor that ends mid-walk breaks the chain, and the next walk follows the adoption.
    pid.and_then(|pid| (0..3).find_map(|_| os::ancestry(pid))).unwrap_or_default()
}

fn keepers_in(chain: &[ProcessEntry]) -> Vec<KeeperInfo> {
    // A keeper leads a session of its own, which spares reading most ancestors' arguments.
    chain.iter().filter(|entry| entry.pid == entry.session).filter_map(|entry| KeeperInfo::of(entry.pid)).collect()
}

/// Whether this process runs inside a session that uses these files, or has outlived one. With no server to ask the
/// person through, such a process must not change them.
pub fn enclosing_session(paths: &Paths) -> bool {
    let own = Lineage::of(Some(std::process::id()));
    own.keepers.iter().any(|keeper| keeper.uses(paths)) || own.has_strayed_from(paths)
}

/// The keepers of the sessions that this process runs inside, innermost first.
pub fn enclosing_keepers() -> Vec<KeeperInfo> {
    keepers_in(&ancestry_of(Some(std::process::id())).chain)
}

/// The socket of the innermost session that this process runs inside.
pub fn enclosing_socket() -> Option<PathBuf> {
    enclosing_keepers().into_iter().next().map(|keeper| keeper.socket)
}

async fn typed_by_person(shared: &Shared, caller: &Caller, peer: &Lineage, launcher: &Launcher) -> Option<Caller> {
    let pane = caller.runs_in()?;
    // The shell marked the start of this command, and the end of the last, before it ran anything.
    for _ in 0..MAX_OUTPUT_POLLS {
        let is_behind = |core: &mut Core| TypedCommands(core.broker.session.panes_mut()).is_behind(pane, &peer.chain);
        if !shared.with(is_behind)? {
            let binaries = [std::process::id(), launcher.keeper_pid()].map(os::installed_executable);
            let binaries: Vec<PathBuf> = binaries.into_iter().flatten().collect();
            return shared.with(|core| {
                let is_typed = TypedCommands(core.broker.session.panes_mut()).claim(pane, &peer.chain, &binaries);
                is_typed.then(|| core.broker.gate.typed_caller(pane))
            });
        }
        tokio::time::sleep(START_POLL_SPACING).await;
    }
    None
}

impl Shared {
    /// A peer with no process id is in a namespace that cannot be seen from here.
    pub async fn identify(&self, pid: Option<u32>) -> Caller {
        let peer = Lineage::of(pid);
        for _ in 0..MAX_START_POLLS {
            let (found, may_be_starting, launcher) = self.with(|core| {
                let may_be_starting = core.broker.starts > 0 || core.processes().is_any_starting();
                (place_inside(core, &peer), may_be_starting, core.session().launcher().clone())
            });
            if let Some(caller) = found {
                return typed_by_person(self, &caller, &peer, &launcher).await.unwrap_or(caller);
            } else if !peer.chain.iter().any(|entry| entry.pid == launcher.keeper_pid()) {
                let subject = match peer.keepers.is_empty() && peer.stray.is_none() {
                    true => subject_outside(&peer, &launcher),
                    // This compares folders on the disk.
                    false => self.off_thread(move |_| subject_outside(&peer, &launcher)).await,
                };
                return self.with(|core| core.broker.gate.caller(subject, None));
            } else if !may_be_starting {
                break;
            }
            tokio::time::sleep(START_POLL_SPACING).await;
        }
        self.with(|core| core.broker.gate.caller(Subject::Stranger, None))
    }

    /// A caller on a confined pane's own socket is that pane, whatever its ancestry. A confined job's has its `bounds`.
    pub fn identify_confined(&self, pane: PaneId, bounds: Option<Arc<Bounds>>) -> Caller {
        let caller = self.with(|core| core.broker.gate.caller(Subject::Pane(pane), Some(pane)));
        bounds.map_or_else(|| caller.clone(), |bounds| caller.confined_to(bounds))
    }
}

/// Finds the pane, or the plugin's program, that the peer descends from.
fn place_inside(core: &mut Core, peer: &Lineage) -> Option<Caller> {
    // A pane's program leads its terminal session, which holds orphans too unless they leave it.
    let pane_of = |entry: &ProcessEntry| {
        core.session().panes().find(|pane| pane.pid().is_some_and(|pid| [entry.pid, entry.session].contains(&pid)))
    };
    if let Some(pane) = peer.chain.iter().find_map(pane_of) {
        return Some(core.broker.gate.caller(Subject::Pane(pane.id), Some(pane.id)));
    }
    let processes = core.processes();
    processes.above(&peer.chain).map(|process| processes.descendant_of(process))
}

/// This is for a peer that does not descend from this session's keeper.
fn subject_outside(peer: &Lineage, launcher: &Launcher) -> Subject {
    // A session that was started from a pane, with files of its own, is already under that pane's control. So the pane
    // gains nothing by counting as the person there.
    let merely_encloses_us = |keeper: &KeeperInfo| {
        !keeper.uses(&launcher.paths)
            && os::ancestry(launcher.keeper_pid())
                .is_some_and(|ours| ours.chain[1..].iter().any(|entry| entry.pid == keeper.pid))
    };
    let is_unplaced = peer.chain.is_empty() || peer.has_strayed_from(&launcher.paths);
    if is_unplaced || !peer.keepers.iter().all(merely_encloses_us) { Subject::Stranger } else { Subject::Person }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_with_no_keeper_above_it_is_the_person_only_if_nothing_speaks_against_that() {
        let entry =
            |pid, session| ProcessEntry { pid, parent: 0, group: pid, session, has_terminal: false, is_stopped: false };
        let (ours, of_a_pane) = (Paths::under("/".as_ref()), ["LOCKPANE_PANE=1", "LOCKPANE_SOCKET=s"]);
        let cases = [
            // (case, the process with a pane's variables, their home, is cut off, has a terminal, is refused)
            ("a service", 0, "/", false, false, false),
            ("an orphan of a pane", 3, "/", false, false, true),
            ("a daemon that a pane started", 2, "/", false, false, true),
            ("one from a session with other files", 3, "/elsewhere", false, false, false),
            ("a script that sets the variables for one command", 1, "/", false, false, false),
            ("a terminal that was opened from a pane", 3, "/", false, true, false),
            ("an orphan that cannot be traced", 0, "/", true, false, true),
            ("a terminal under one", 0, "/", true, true, false),
        ];
        for (case, marked, home, is_cut_off, has_terminal, expected) in cases {
            let ancestry = Ancestry { chain: vec![entry(1, 2), entry(2, 2), entry(3, 9)], is_cut_off, has_terminal };
            let variables = || of_a_pane.map(String::from).into_iter().chain([format!("LOCKPANE_HOME={home}")]);
            let stray = Stray::at_top_of(&ancestry, |pid| variables().filter(|_| pid == marked).collect());
            let lineage = Lineage { chain: ancestry.chain, keepers: Vec::new(), stray };
            assert_eq!(lineage.has_strayed_from(&ours), expected, "{case}");
        }
    }
}
