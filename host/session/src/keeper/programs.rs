//! Starts programs on terminals of their own, and makes sure that they end when told to.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use anyhow::Context;
use portable_pty::{CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::KeeperInfo;
use super::link::{Exit, Spawn};
use lockpane_system::os;

/// How long a program has to tidy up after its terminal hangs up.
pub(super) const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Programs {
    /// Each terminal is filed under the process id of the program that it was opened for.
    terminals: HashMap<u32, Box<dyn MasterPty + Send>>,
    /// These programs have ended. They are remembered because a server can die before it has dealt with one.
    ended: Vec<Exit>,
    /// These process groups have been hung up on. Each comes with the time at which it will be killed.
    pending_kills: Vec<(Instant, Pid)>,
}

impl Programs {
    pub fn spawn(&mut self, spawn: Spawn) -> anyhow::Result<u32> {
        let size = PtySize { cols: spawn.size.cols, rows: spawn.size.rows, ..PtySize::default() };
        let pair = native_pty_system().openpty(size).context("cannot open another terminal")?;
        let mut command = CommandBuilder::from_argv(spawn.argv.into_iter().map(Into::into).collect());
        command.cwd(spawn.cwd);
        command.set_controlling_tty(!spawn.leaves_terminal_unclaimed);
        command.env_clear();
        // JSON cannot carry what is not UTF-8, so that comes from the environment that the session began with.
        for (name, value) in std::env::vars_os().filter(|(_, value)| value.to_str().is_none()) {
            command.env(name, value);
        }
        for (name, value) in spawn.env {
            command.env(name, value);
        }
        let pid = pair.slave.spawn_command(command)?.process_id().context("the program has no process id")?;
        self.terminals.insert(pid, pair.master);
        Ok(pid)
    }

    pub fn terminal(&self, pid: u32) -> Option<BorrowedFd<'_>> {
        let raw = self.terminals.get(&pid)?.as_raw_fd()?;
        // SAFETY: the terminal owns the descriptor, and cannot be dropped while `self` is borrowed.
        Some(unsafe { BorrowedFd::borrow_raw(raw) })
    }

    pub fn pids(&self) -> Vec<u32> {
        self.terminals.keys().copied().collect()
    }

    /// Returns whether it was one of these programs.
    pub fn note_exit(&mut self, exit: Exit) -> bool {
        let is_ours = self.terminals.contains_key(&exit.pid);
        self.ended.extend(is_ours.then_some(exit));
        is_ours
    }

    pub fn ended(&self) -> &[Exit] {
        &self.ended
    }

    /// Ends what a dead server had started. Its orphans are in the keeper's terminal session, which no pane's program
    /// is.
    pub fn end_servers_children(&mut self) {
        let keeper = std::process::id();
        let orphans = os::orphans_in_session(keeper).into_iter();
        let families =
            orphans.flat_map(|entry| os::family(entry.pid, usize::MAX, |entry| KeeperInfo::of(entry.pid).is_none()));
        for entry in families.filter_map(os::process_entry).collect::<Vec<_>>() {
            let Some((pid, group)) = Pid::from_raw(entry.pid as i32).zip(Pid::from_raw(entry.group as i32)) else {
                continue;
            };
            if entry.group == keeper {
                let _ = kill_process(pid, Signal::KILL);
            } else if !self.pending_kills.iter().any(|&(_, pending)| pending == group) {
                let _ = kill_process_group(group, Signal::TERM);
                self.pending_kills.push((Instant::now() + GRACE, group));
            }
        }
    }

    pub fn release(&mut self, pid: u32) {
        self.ended.retain(|exit| exit.pid != pid);
        let Some(terminal) = self.terminals.remove(&pid) else { return };
        // Once the program has been reaped, another process may have its id.
        if os::process_entry(pid).is_none_or(|entry| entry.parent != std::process::id()) {
            return;
        }
        let groups = [Some(pid as i32), terminal.process_group_leader().filter(|&group| group != pid as i32)];
        for group in groups.into_iter().flatten().filter_map(Pid::from_raw) {
            let _ = kill_process_group(group, Signal::HUP);
            let _ = kill_process_group(group, Signal::CONT);
            self.pending_kills.push((Instant::now() + GRACE, group));
        }
    }

    pub fn release_all(&mut self) {
        for pid in self.pids() {
            self.release(pid);
        }
    }

    /// Kills the groups whose grace period is over, and returns the time until the next one's is.
    pub fn enforce(&mut self) -> Option<Duration> {
        let now = Instant::now();
        self.pending_kills.retain(|&(deadline, group)| {
            if deadline <= now {
                let _ = kill_process_group(group, Signal::KILL);
            }
            deadline > now && rustix::process::test_kill_process_group(group).is_ok()
        });
        self.pending_kills.first().map(|&(deadline, _)| deadline - now)
    }
}
