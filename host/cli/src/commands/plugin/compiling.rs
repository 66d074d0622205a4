//! Says that a plugin is being compiled, which takes half a minute for one that holds an interpreter.
//!
//! The compiler does not tell how far it has got, so what is shown is the time that has passed.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use lockpane_system::config::Paths;

const TICK: Duration = Duration::from_millis(100);

/// A compile that is over sooner needs no word.
const QUIET_AT_FIRST: Duration = Duration::from_secs(1);

/// Where standard error is not a terminal, a line is added this often.
const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// Runs `work`, and reports on standard error for as long as something is being compiled.
pub fn report_during<T>(paths: &Paths, name: &str, work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let (spinner, mut began, mut lines) = (ProgressBar::new_spinner(), None, 0);
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                began = lockpane_runtime::is_compiling(paths).then(|| began.unwrap_or_else(Instant::now));
                let Some(elapsed) = began.map(|it| it.elapsed()).filter(|it| *it >= QUIET_AT_FIRST) else { continue };
                let words = format!("Compiling {name}, once for this machine: {} s", elapsed.as_secs());
                if io::stderr().is_terminal() {
                    spinner.set_message(words);
                    spinner.tick();
                } else if elapsed >= LINE_INTERVAL * lines {
                    eprintln!("{words}");
                    lines += 1;
                }
            }
            spinner.finish_and_clear();
        });
        let _until_done = working;
        work()
    })
}
