//! Follows processes up to where they came from, and finds those that have lost their parent.
//!
//! On Linux a keeper adopts its orphans, so parents tell the whole story. On macOS orphans go to process 1, and all
//! that is left of their past is the terminal session that they are in.

use super::{ProcessEntry, native};

/// Longer chains than this only arise when processes are replaced while they are being read.
const MAX_ANCESTORS: usize = 4096;

const INIT: u32 = 1;

/// The system's list of processes.
trait Table {
    fn keepers_adopt(&self) -> bool;
    fn process_entry(&self, pid: u32) -> Option<ProcessEntry>;
    fn children(&self, pid: u32) -> Vec<u32>;
}

struct Native;

impl Table for Native {
    fn keepers_adopt(&self) -> bool {
        native::CAN_ADOPT
    }

    fn process_entry(&self, pid: u32) -> Option<ProcessEntry> {
        native::process_entry(pid)
    }

    fn children(&self, pid: u32) -> Vec<u32> {
        native::children(pid)
    }
}

#[derive(Debug, Default)]
pub struct Ancestry {
    /// The process and all above it, nearest first.
    pub chain: Vec<ProcessEntry>,
    /// The top of the chain is an orphan, and nothing says whose. It may have come from a pane.
    pub is_cut_off: bool,
    /// One of them has a terminal that is still in use.
    pub has_terminal: bool,
}

/// Returns `None` if the chain broke, because one of the processes ended while it was being read.
pub fn ancestry(pid: u32) -> Option<Ancestry> {
    ancestry_in(&Native, pid)
}

/// The orphans in the terminal session that `keeper` leads. A pane's program has a session of its own, so these are
/// what a dead server had started.
pub fn orphans_in_session(keeper: u32) -> Vec<ProcessEntry> {
    orphans_in(&Native, keeper)
}

fn ancestry_in(table: &impl Table, mut pid: u32) -> Option<Ancestry> {
    let mut found = Ancestry::default();
    while found.chain.len() < MAX_ANCESTORS {
        let entry = table.process_entry(pid)?;
        let has_leader = || entry.session == entry.pid || table.process_entry(entry.session).is_some();
        found.chain.push(entry);
        found.has_terminal = found.has_terminal || entry.has_terminal && has_leader();
        // What process 1 starts itself is in its session, or leads a new one.
        let was_adopted_by_init = !table.keepers_adopt() && entry.session != entry.pid && entry.session > INIT;
        pid = match entry.parent {
            parent if parent > INIT => parent,
            _ if !was_adopted_by_init => return Some(found),
            _ if has_leader() => entry.session,
            _ => return Some(Ancestry { is_cut_off: true, ..found }),
        };
    }
    None
}

fn orphans_in(table: &impl Table, keeper: u32) -> Vec<ProcessEntry> {
    let adopted = table.children(if table.keepers_adopt() { keeper } else { INIT });
    let adopted = adopted.into_iter().filter_map(|pid| table.process_entry(pid));
    adopted.filter(|entry| entry.session == keeper && entry.pid != keeper).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each process is its id, its parent, its session and whether it was given a terminal.
    struct Listed(bool, &'static [(u32, u32, u32, bool)]);

    impl Table for Listed {
        fn keepers_adopt(&self) -> bool {
            self.0
        }

        fn process_entry(&self, pid: u32) -> Option<ProcessEntry> {
            let &(_, parent, session, has_terminal) = self.1.iter().find(|it| it.0 == pid)?;
            Some(ProcessEntry { pid, parent, group: pid, session, has_terminal, is_stopped: false })
        }

        fn children(&self, pid: u32) -> Vec<u32> {
            self.1.iter().filter(|it| it.1 == pid).map(|it| it.0).collect()
        }
    }

    /// A keeper (10) with a pane's shell (20), an agent (21) and the shell that it runs a command in (30).
    const MACOS: Listed = Listed(
        false,
        &[
            (10, 1, 10, false),
            (11, 1, 10, false),
            (20, 10, 20, true),
            (21, 20, 20, true),
            (30, 21, 30, false),
            (31, 1, 30, false),
            (41, 1, 40, false),
            (42, 41, 40, false),
            (51, 1, 50, true),
            (60, 1, 1, false),
            (61, 60, 61, true),
            (70, 1, 70, false),
            (80, 41, 80, true),
        ],
    );

    #[test]
    fn without_a_keeper_that_adopts_an_orphan_is_followed_through_its_session() {
        let cases: [(_, _, &[u32], _, _); 7] = [
            ("a job whose shell still runs", 31, &[31, 30, 21, 20, 10], false, true),
            ("a job that has outlived its shell", 42, &[42, 41], true, false),
            ("one whose shell had a terminal", 51, &[51], true, false),
            ("what a dead server started", 11, &[11, 10], false, false),
            ("a shell in a terminal application", 61, &[61, 60], false, true),
            ("a service", 70, &[70], false, false),
            ("a shell in an editor whose own shell has gone", 80, &[80, 41], true, true),
        ];
        for (case, pid, chain, is_cut_off, has_terminal) in cases {
            let found = ancestry_in(&MACOS, pid).unwrap();
            let pids: Vec<u32> = found.chain.iter().map(|entry| entry.pid).collect();
            assert_eq!((&pids[..], found.is_cut_off, found.has_terminal), (chain, is_cut_off, has_terminal), "{case}");
        }
    }

    #[test]
    fn where_keepers_adopt_an_orphan_of_process_one_is_no_running_panes() {
        let found = ancestry_in(&Listed(true, MACOS.1), 42).unwrap();
        assert_eq!((found.chain.len(), found.is_cut_off), (2, false));
    }

    #[test]
    fn a_dead_servers_children_are_found_whoever_adopted_them() {
        let linux = Listed(true, &[(10, 1, 10, false), (11, 10, 10, false), (20, 10, 20, true), (21, 10, 20, true)]);
        for table in [linux, MACOS] {
            assert_eq!(orphans_in(&table, 10).iter().map(|entry| entry.pid).collect::<Vec<_>>(), [11]);
        }
    }
}
