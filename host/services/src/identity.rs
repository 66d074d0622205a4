//! Tells who is on the other end of the socket, from the process table. Nothing that they say gives them rights.

use std::path::PathBuf;

use super::{Caller, Gate, Subject};
use lockpane_session::keeper::Nameplate;
use lockpane_system::config::Paths;
use lockpane_system::os::{self, Ancestry, Kinship};

/// A socket peer's place among processes. It is read before taking the gate's lock.
pub struct Lineage {
    /// The peer first. Empty if it has gone.
    chain: Vec<Kinship>,
    /// The keepers above it, nearest first.
    keepers: Vec<Nameplate>,
    stray: Option<Stray>,
}

/// A process with no keeper above it and no terminal, which may nevertheless have come from a pane.
///
/// One that has a terminal is not among these: a terminal or an editor that was once opened from a pane is the
/// person's, whatever variables it has inherited.
enum Stray {
    /// It has a pane's variables, with this as `LOCKPANE_HOME`. They only ever take rights away.
    FromPane { home: Option<PathBuf> },
    /// The system cannot say where it came from.
    Untraceable,
}

impl Lineage {
    /// A peer with no process id is in a namespace that cannot be seen from here.
    pub fn of(pid: Option<u32>) -> Self {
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
        let detached = links.filter(|(kin, parent)| parent.is_none_or(|parent| parent.session != kin.session));
        let is_panes = |environment: &Vec<String>| {
            ["LOCKPANE_PANE", "LOCKPANE_SOCKET"].iter().all(|name| os::variable(environment, name).is_some())
        };
        let environment = detached.map(|(kin, _)| environment_of(kin.pid)).find(is_panes)?;
        let home = os::variable(&environment, "LOCKPANE_HOME").filter(|home| !home.is_empty());
        Some(Self::FromPane { home: home.map(PathBuf::from) })
    }
}

fn ancestry_of(pid: Option<u32>) -> Ancestry {
    // An ancestor that ends mid-walk breaks the chain, and the next walk follows the adoption.
    pid.and_then(|pid| (0..3).find_map(|_| os::ancestry(pid))).unwrap_or_default()
}

fn keepers_in(chain: &[Kinship]) -> Vec<Nameplate> {
    // A keeper leads a session of its own, which spares reading most ancestors' arguments.
    chain.iter().filter(|kin| kin.pid == kin.session).filter_map(|kin| Nameplate::of(kin.pid)).collect()
}

/// Whether this process runs inside a session that uses these files, or has outlived one. With no server to ask the
/// person through, such a process must not change them.
pub fn enclosing_session(paths: &Paths) -> bool {
    let own = Lineage::of(Some(std::process::id()));
    own.keepers.iter().any(|keeper| keeper.uses(paths)) || own.has_strayed_from(paths)
}

/// The keepers of the sessions that this process runs inside, innermost first.
pub fn enclosing_keepers() -> Vec<Nameplate> {
    keepers_in(&ancestry_of(Some(std::process::id())).chain)
}

/// The socket of the innermost session that this process runs inside.
pub fn enclosing_socket() -> Option<PathBuf> {
    enclosing_keepers().into_iter().next().map(|keeper| keeper.socket)
}

impl Gate {
    pub fn identify(&self, peer: &Lineage) -> Caller {
        let subject = self.subject_of(peer);
        if let Some(process) = self.process_above(&peer.chain).filter(|_| subject == Subject::Stranger) {
            return self.descendant_of(process);
        }
        let pane = if let Subject::Pane(pane) = subject { Some(pane) } else { None };
        Caller::new(subject, pane)
    }

    fn subject_of(&self, peer: &Lineage) -> Subject {
        // A pane's program leads its terminal session, which holds orphans too unless they leave it.
        let pane_of = |kin: &Kinship| {
            self.session.panes().find(|pane| pane.pid().is_some_and(|pid| [kin.pid, kin.session].contains(&pid)))
        };
        if let Some(pane) = peer.chain.iter().find_map(pane_of) {
            return Subject::Pane(pane.id);
        }
        let own_keeper = self.session.keeper_pid();
        // A session started from a pane with files of its own is that pane's plaything, and gives it nothing.
        let merely_encloses_us = |keeper: &Nameplate| {
            !keeper.uses(self.session.paths())
                && os::ancestry(own_keeper).is_some_and(|ours| ours.chain[1..].iter().any(|kin| kin.pid == keeper.pid))
        };
        let descends_from_us = peer.chain.iter().any(|kin| kin.pid == own_keeper);
        let is_unplaced = peer.chain.is_empty() || peer.has_strayed_from(self.session.paths());
        if is_unplaced || descends_from_us || !peer.keepers.iter().all(merely_encloses_us) {
            return Subject::Stranger;
        }
        Subject::Person
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_with_no_keeper_above_it_is_the_person_only_if_nothing_speaks_against_that() {
        let kin =
            |pid, session| Kinship { pid, parent: 0, group: pid, session, has_terminal: false, is_stopped: false };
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
            let ancestry = Ancestry { chain: vec![kin(1, 2), kin(2, 2), kin(3, 9)], is_cut_off, has_terminal };
            let variables = || of_a_pane.map(String::from).into_iter().chain([format!("LOCKPANE_HOME={home}")]);
            let stray = Stray::at_top_of(&ancestry, |pid| variables().filter(|_| pid == marked).collect());
            let lineage = Lineage { chain: ancestry.chain, keepers: Vec::new(), stray };
            assert_eq!(lineage.has_strayed_from(&ours), expected, "{case}");
        }
    }
}
