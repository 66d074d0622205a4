//! Takes a session's server away: by a crash, a restart, a shutdown or a power cut.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use lockpane_system::os::process_entry;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{TestServer, eventually};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    Kill,
    Restart,
}

pub const OUTAGES: [Outage; 2] = [Outage::Kill, Outage::Restart];

/// `pid` is as a listing gives it. The process may have ended.
pub fn signal(pid: &Value, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid.as_i64().unwrap() as i32).unwrap(), signal);
}

pub fn is_running(pid: &Value) -> bool {
    process_entry(pid.as_u64().unwrap() as u32).is_some()
}

#[track_caller]
pub fn wait_until_gone(pid: &Value) {
    eventually(&format!("process {pid} end"), || (!is_running(pid)).then_some(()));
}

impl TestServer {
    /// Returns once the old server has gone.
    #[track_caller]
    pub fn suffer(&self, outage: Outage) {
        let pid = &self.json(&["info"])["server_pid"];
        match outage {
            Outage::Kill => signal(pid, Signal::KILL),
            Outage::Restart => drop(self.ok(&["restart-server"])),
        }
        wait_until_gone(pid);
    }

    /// Kills the server, and lets no other start until `meanwhile` has returned.
    #[track_caller]
    pub fn with_no_server<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        struct Stopped(Value);
        impl Drop for Stopped {
            fn drop(&mut self) {
                signal(&self.0, Signal::CONT);
            }
        }
        let info = self.json(&["info"]);
        let keeper = Stopped(info["keeper_pid"].clone());
        signal(&keeper.0, Signal::STOP);
        signal(&info["server_pid"], Signal::KILL);
        wait_until_gone(&info["server_pid"]);
        meanwhile()
    }

    /// Nothing gets to save anything more.
    #[track_caller]
    pub fn cut_power(&self) {
        self.end_with(|processes| {
            [Signal::STOP, Signal::KILL].into_iter().for_each(|it| processes.iter().for_each(|pid| signal(pid, it)));
        });
    }

    /// The server is told to end, as at a shutdown.
    #[track_caller]
    pub fn shut_down(&self) {
        self.end_with(|processes| signal(&processes[0], Signal::TERM));
    }

    #[track_caller]
    fn end_with(&self, end: impl FnOnce(&[Value])) {
        let (info, processes) = (self.json(&["info"]), self.processes());
        end(&processes);
        processes.iter().for_each(wait_until_gone);
        // A process looks dead before its last thread has let go of its descriptors.
        eventually("the socket to close", || UnixStream::connect(info["socket"].as_str().unwrap()).err());
    }

    pub fn saved_file(&self, name: &str) -> PathBuf {
        self.path("lp/state/sessions/default").join(name)
    }

    /// Waits until the saved session and its spare hold this text.
    #[track_caller]
    pub fn wait_until_saved(&self, text: &str) {
        let holds = |name| fs::read_to_string(self.saved_file(name)).is_ok_and(|saved| saved.contains(text));
        eventually(&format!("`{text}` on the disk"), || {
            (holds("session.json") && holds("session.spare")).then_some(())
        });
    }

    /// The server, the keeper, and the panes' programs.
    fn processes(&self) -> Vec<Value> {
        let (info, panes) = (self.json(&["info"]), self.json(&["list-panes"]));
        let programs = panes.as_array().unwrap().iter().map(|pane| &pane["pid"]).filter(|pid| pid.is_u64());
        [&info["server_pid"], &info["keeper_pid"]].into_iter().chain(programs).cloned().collect()
    }
}
