//! Tells who is on the other end of the socket, from the process table and never from what they say.

use std::path::PathBuf;

use super::{Caller, Gate, Subject};
use crate::config::Paths;
use crate::keeper::Nameplate;
use crate::os::{self, Kinship};

/// A socket peer's place among processes. It is read before taking the gate's lock.
pub struct Lineage {
    /// The peer first. Empty if it has gone.
    chain: Vec<Kinship>,
    /// The keepers above it, nearest first.
    keepers: Vec<Nameplate>,
}

impl Lineage {
    /// A peer with no process id is in a namespace that cannot be seen from here.
    pub fn of(pid: Option<u32>) -> Self {
        // An ancestor that ends mid-walk breaks the chain, and the next walk follows the adoption.
        let chain = pid.and_then(|pid| (0..3).find_map(|_| os::ancestry(pid))).unwrap_or_default();
        // A keeper leads a session of its own, which spares reading most ancestors' arguments.
        let keepers =
            chain.iter().filter(|kin| kin.pid == kin.session).filter_map(|kin| Nameplate::of(kin.pid)).collect();
        Self { chain, keepers }
    }
}

/// Whether this process runs inside a session that uses these files. With no server to ask the person through,
/// such a process must not change them.
pub fn enclosing_session(paths: &Paths) -> bool {
    Lineage::of(Some(std::process::id())).keepers.iter().any(|keeper| keeper.uses(paths))
}

/// The socket of the innermost session that this process runs inside.
pub fn enclosing_socket() -> Option<PathBuf> {
    Lineage::of(Some(std::process::id())).keepers.into_iter().next().map(|keeper| keeper.socket)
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
                && os::ancestry(own_keeper).is_some_and(|ours| ours[1..].iter().any(|kin| kin.pid == keeper.pid))
        };
        let descends_from_us = peer.chain.iter().any(|kin| kin.pid == own_keeper);
        if peer.chain.is_empty() || descends_from_us || !peer.keepers.iter().all(merely_encloses_us) {
            return Subject::Stranger;
        }
        Subject::Person
    }
}
