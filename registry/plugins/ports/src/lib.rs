//! Shows the TCP ports that each pane's foreground job listens on, as in `:3000 :9229`.
//!
//! No event says that a socket has opened. So it looks a few times after a program starts, and once a while after
//! output. In a quiet session it runs nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use lockpane_sdk::process::{self, Channel, ProcessId, Program};
use lockpane_sdk::timer::{self, Timer};
use lockpane_sdk::{Error, EventHandler, Occupant, PaneId, Plugin, ProcessHandler, Result, Ticket};
use lockpane_sdk::{set_problem, status, workspace};

const SS: [&str; 2] = ["ss", "-Hltnp"];
const LSOF: [&str; 5] = ["lsof", "-nP", "-iTCP", "-sTCP:LISTEN", "-Fpn"];

/// The waits before each look after a program has changed. Output alone brings only the last.
const WAITS: [Duration; 3] = [Duration::from_millis(700), Duration::from_secs(3), Duration::from_secs(15)];
const LAST: usize = WAITS.len() - 1;

#[derive(Default)]
struct Ports {
    /// The next look, and which of the waits it is.
    next: Option<(Timer, usize)>,
    /// What the running command has printed.
    listing: Option<Vec<u8>>,
    /// Looking again would only be refused, or ask the person, again.
    has_given_up: bool,
}

impl Ports {
    /// Never puts off a look that would come sooner.
    fn plan(&mut self, wait: usize) -> Result {
        if !self.has_given_up && self.next.is_none_or(|(_, planned)| wait < planned) {
            self.next.replace((timer::after(WAITS[wait])?, wait)).inspect(|&(old, _)| timer::cancel(old));
        }
        Ok(())
    }

    fn give_up(&mut self, why: Error) -> Result {
        (self.has_given_up, self.listing) = (true, None);
        set_problem(Some(&format!("cannot list ports with ss or lsof: {why}")));
        Ok(())
    }
}

impl Plugin for Ports {
    fn start() -> Self {
        Self { next: timer::after(WAITS[0]).ok().map(|timer| (timer, LAST)), ..Self::default() }
    }

    fn on_grants_changed(&mut self) -> Result {
        self.has_given_up = false;
        set_problem(None);
        self.plan(0)
    }

    fn on_timer(&mut self, _: Timer) -> Result {
        if let Some((_, wait)) = self.next.take().filter(|&(_, wait)| wait < LAST) {
            self.plan(wait + 1)?;
        }
        if self.has_given_up || self.listing.is_some() {
            return self.plan(LAST);
        }
        self.listing = Some(Vec::new());
        let started = match process::start(&Program::new(SS)) {
            Err(Error::NotFound(_)) => process::start(&Program::new(LSOF)),
            started => started,
        };
        started.map(drop).or_else(|why| self.give_up(why))
    }

    fn on_outcome(&mut self, _: Ticket, outcome: Result<String>) -> Result {
        outcome.map(drop).or_else(|why| self.give_up(why))
    }
}

impl EventHandler for Ports {
    fn on_program_changed(&mut self, _: PaneId, _: Occupant) -> Result {
        self.plan(0)
    }

    fn on_screen_changed(&mut self, _: PaneId) -> Result {
        self.plan(LAST)
    }

    fn on_pane_exited(&mut self, _: PaneId, _: i32) -> Result {
        self.plan(0)
    }
}

impl ProcessHandler for Ports {
    fn on_output(&mut self, _: ProcessId, channel: Channel, bytes: &[u8]) -> Result {
        if let (Channel::Stdout, Some(listing)) = (channel, &mut self.listing) {
            listing.extend(bytes);
        }
        Ok(())
    }

    fn on_exit(&mut self, _: ProcessId, _: i32) -> Result {
        let listeners = listeners(&String::from_utf8_lossy(&self.listing.take().unwrap_or_default()));
        for pane in workspace::list_panes()? {
            let Ok(job) = workspace::foreground(pane.id) else { continue };
            let own = listeners.iter().filter(|(_, pid)| job.processes.iter().any(|process| process.pid == *pid));
            let mut ports: Vec<String> = own.map(|(port, _)| format!(":{port}")).collect();
            ports.dedup();
            status::set_badge(pane.id, Some(ports.join(" ").as_str()).filter(|badge| !badge.is_empty()))?;
        }
        Ok(())
    }
}

/// Each port and process, from what either program prints.
fn listeners(listing: &str) -> BTreeSet<(u16, u32)> {
    let port_of = |address: &str| address.rsplit(':').next()?.parse().ok();
    let (mut found, mut lsof_pid) = (BTreeSet::new(), None);
    for line in listing.lines() {
        match line.split_at_checked(1) {
            Some(("p", pid)) => lsof_pid = pid.parse().ok(),
            Some(("n", address)) => found.extend(port_of(address).zip(lsof_pid)),
            _ => {
                let pids = line.split(",pid=").skip(1).map(|rest| rest.split(',').next()?.parse().ok());
                found.extend(pids.filter_map(|pid| line.split_whitespace().nth(3).and_then(port_of).zip(pid)));
            }
        }
    }
    found
}

lockpane_sdk::export!(Ports: EventHandler, ProcessHandler);

#[test]
fn both_programs_listings_are_read() {
    let ss = "LISTEN 0 511 0.0.0.0:3000 0.0.0.0:* users:((\"a b\",pid=7,fd=3),(\"c\",pid=8,fd=3))\n\
              LISTEN 0 128 [::1]:80 [::]:* users:((\"d\",pid=9,fd=4))\nLISTEN 0 128 *:22 *:*\n";
    let lsof = "p7\nf3\nn*:3000\np8\nf3\nn127.0.0.1:3000\np9\nf4\nn[::1]:80\n";
    for listing in [ss, lsof] {
        assert_eq!(listeners(listing), BTreeSet::from([(80, 9), (3000, 7), (3000, 8)]));
    }
}
