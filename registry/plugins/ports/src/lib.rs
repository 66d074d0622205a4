//! Shows the TCP ports that each pane's foreground job listens on, as in `:3000 :9229`.
//!
//! No event says that a socket has opened. So it looks a few times after a program starts, and once a while after
//! output. In a quiet session it runs nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use lockpane_sdk::timer::{self, Timer};
use lockpane_sdk::{Error, EventHandler, Occupant, PaneId, Plugin, Result};
use lockpane_sdk::{process, set_problem, status, task, workspace};

const SS: [&str; 2] = ["ss", "-Hltnp"];
const LSOF: [&str; 5] = ["lsof", "-nP", "-iTCP", "-sTCP:LISTEN", "-Fpn"];

/// The waits before each look after a program has changed. Output alone brings only the last.
const WAITS: [Duration; 3] = [Duration::from_millis(700), Duration::from_secs(3), Duration::from_secs(15)];
const LAST: usize = WAITS.len() - 1;

#[derive(Default)]
struct Ports {
    /// The next look, and which of the waits it is.
    next: Option<(Timer, usize)>,
    is_looking: bool,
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
        if self.has_given_up || std::mem::replace(&mut self.is_looking, true) {
            return self.plan(LAST);
        }
        task::spawn(look());
        Ok(())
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

async fn look() -> Result {
    let listing = match process::output(SS).await {
        Err(Error::NotInstalled(_)) => process::output(LSOF).await,
        listed => listed,
    };
    Ports::with(|ports| (ports.is_looking, ports.has_given_up) = (false, listing.is_err()));
    let listing = listing.inspect_err(|why| set_problem(Some(&format!("cannot list ports with ss or lsof: {why}"))))?;
    let listeners = listeners(&listing.text());
    for pane in workspace::list_panes()? {
        let Ok(job) = workspace::foreground(pane.id) else { continue };
        let own = listeners.iter().filter(|(_, pid)| job.processes.iter().any(|process| process.pid == *pid));
        let mut ports: Vec<String> = own.map(|(port, _)| format!(":{port}")).collect();
        ports.dedup();
        status::set_badge(pane.id, Some(ports.join(" ").as_str()).filter(|badge| !badge.is_empty()))?;
    }
    Ok(())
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

lockpane_sdk::export!(Ports: EventHandler);

#[test]
fn both_programs_listings_are_read() {
    let ss = "LISTEN 0 511 0.0.0.0:3000 0.0.0.0:* users:((\"a b\",pid=7,fd=3),(\"c\",pid=8,fd=3))\n\
              LISTEN 0 128 [::1]:80 [::]:* users:((\"d\",pid=9,fd=4))\nLISTEN 0 128 *:22 *:*\n";
    let lsof = "p7\nf3\nn*:3000\np8\nf3\nn127.0.0.1:3000\np9\nf4\nn[::1]:80\n";
    for listing in [ss, lsof] {
        assert_eq!(listeners(listing), BTreeSet::from([(80, 9), (3000, 7), (3000, 8)]));
    }
}
