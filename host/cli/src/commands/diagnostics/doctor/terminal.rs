//! Checks of the terminal that the person is at, by asking it.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::termios::{self, OptionalActions};

use super::check::{Check, Status};
use lockpane_system::config::Config;
use lockpane_term::input::{Decoder, Event, Reply};

/// Its name, kitty keys, synchronized output and background; then DA1, which every terminal answers.
const QUERIES: &str = "\x1b[>q\x1b[?u\x1b[?2026$p\x1b]11;?\x1b\\\x1b[c";
const ANSWER_PATIENCE: Duration = Duration::from_secs(3);

pub fn check(config: &Config) -> Vec<Check> {
    let mut checks = outer();
    let term = &config.terminal.term;
    let described = Command::new("infocmp").args(["--", term]).stdout(Stdio::null()).stderr(Stdio::null()).status();
    checks.push(match described {
        Ok(status) if status.success() => found("terminfo", Status::Ok, &format!("panes get TERM={term}")),
        Ok(_) => {
            found("terminfo", Status::Problem, &format!("panes get TERM={term}, which this machine does not know"))
                .advise("install its entry, or change `term` under `[terminal]` in config.toml")
        }
        Err(_) => found("terminfo", Status::Absent, "there is no `infocmp` to look with"),
    });
    checks.push(match crate::client::clipboard_tools().find(|tool| super::check::find_program(tool).is_some()) {
        Some(tool) => found("clipboard", Status::Ok, &format!("{tool}, and OSC 52")),
        None => found("clipboard", Status::Absent, "no tool to use here, so copying relies on your terminal's OSC 52"),
    });
    checks
}

fn outer() -> Vec<Check> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    if !variable("LOCKPANE_PANE").is_empty() {
        return vec![
            found("terminal", Status::Absent, "this is a pane").advise("run this outside lockpane to check yours"),
        ];
    }
    let term = variable("TERM");
    let Some(replies) = ask(&term) else { return vec![found("terminal", Status::Absent, "there is none to ask")] };
    if !replies.iter().any(|reply| matches!(reply, Reply::DeviceAttributes(_))) {
        let silent = found("terminal", Status::Warning, &format!("it answers no query (TERM={term})"));
        return vec![silent.advise("use a terminal that is compatible with xterm")];
    }
    let name =
        replies.iter().find_map(|reply| if let Reply::Version(name) = reply { Some(name.as_str()) } else { None });
    let ability = |name, has: fn(&Reply) -> bool, with: &str, without: &str| match replies.iter().any(has) {
        true => found(name, Status::Ok, with),
        false => found(name, Status::Warning, without),
    };
    let mut checks = vec![
        found("terminal", Status::Ok, &format!("{} (TERM={term})", name.unwrap_or("it gives no name"))),
        ability(
            "keys",
            |reply| matches!(reply, Reply::KittyFlags(_)),
            "the kitty keyboard protocol, so Shift+Enter reaches agents",
            "no kitty keyboard protocol; unless it has modifyOtherKeys, Shift+Enter is plain Enter",
        ),
        ability(
            "drawing",
            |reply| matches!(reply, Reply::Mode { mode: 2026, state: 1 | 2 }),
            "synchronized output",
            "no synchronized output, so a large repaint may flicker",
        ),
        ability(
            "colours",
            |reply| matches!(reply, Reply::Background(_)),
            "it tells its background, so themes can follow it",
            "it does not tell its background, so agents are told that it is dark",
        ),
    ];
    if !variable("TMUX").is_empty() || !variable("STY").is_empty() {
        let nested = found("nesting", Status::Warning, "this is inside tmux or screen, which sees every key first");
        checks.push(nested.advise("run lockpane outside it, or give the two different prefixes"));
    }
    checks
}

/// Queries the terminal. Returns `None` unless this process is in the foreground of one.
fn ask(term: &str) -> Option<Vec<Reply>> {
    let is_in_front = termios::tcgetpgrp(io::stdin()).ok()? == rustix::process::getpgrp();
    let saved = termios::tcgetattr(io::stdin()).ok().filter(|_| is_in_front && io::stdout().is_terminal())?;
    let mut raw = saved.clone();
    raw.make_raw();
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).ok()?;
    // These two print the text of queries that they do not know.
    let queries = if matches!(term, "linux" | "dumb") { "\x1b[c" } else { QUERIES };
    let _ = write!(io::stdout(), "{queries}").and_then(|()| io::stdout().flush());

    let (deadline, mut decoder, mut replies) = (Instant::now() + ANSWER_PATIENCE, Decoder::new(), Vec::new());
    let (stdin, mut buffer) = (io::stdin(), [0; 1024]);
    while !matches!(replies.last(), Some(Reply::DeviceAttributes(_)))
        && let Some(left) = deadline.checked_duration_since(Instant::now())
        && lockpane_system::os::wait_until_ready([(stdin.as_fd(), PollFlags::IN)], Some(left))
            .is_ok_and(|[it]| !it.is_empty())
        && let Ok(length @ 1..) = rustix::io::read(&stdin, &mut buffer)
    {
        let events = decoder.feed(&buffer[..length], Instant::now()).into_iter();
        replies.extend(events.filter_map(|event| if let Event::Reply(reply) = event { Some(reply) } else { None }));
    }
    let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &saved);
    Some(replies)
}

fn found(name: &str, status: Status, detail: &str) -> Check {
    Check::new("terminal", name, status, detail)
}
