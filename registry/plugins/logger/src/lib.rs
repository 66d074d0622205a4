//! Appends a pane's output to a file, from one run of its action to the next.
//!
//! Invariant: a log has no hole that it does not mark.

mod plain;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::Offset;
use lockpane_sdk::pane_read::{self, Output};
use lockpane_sdk::ui::Action;
use lockpane_sdk::{AsyncPlugin, AsyncUiHandler, Caller, Error, PaneId, Result, config, files, status, task, timer};
use serde::Deserialize;

use self::plain::Plain;

/// After the person stops a log, what the pane had printed already gets this long to arrive.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

const GAP: &str = "[logger: output was left out here, because it came faster than it could be written]\n";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Settings {
    folder: String,
    /// Escape sequences are kept.
    raw: bool,
    /// A log ends at this size, so that a runaway program cannot fill the disk.
    max_mib: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { folder: "~/lockpane-logs".into(), raw: false, max_mib: 1024 }
    }
}

#[derive(Default)]
struct Logger {
    /// Each pane that is being logged has a flag that stops its log.
    logged: RefCell<HashMap<PaneId, Rc<Cell<bool>>>>,
}

struct LogFile {
    path: String,
    /// A raw log has none.
    plain: Option<Plain>,
    bytes: u64,
    max_mib: u32,
}

impl LogFile {
    fn create(pane: PaneId) -> Result<Self> {
        let (Settings { folder, raw, max_mib }, now) = (config::get()?, Timestamp::now());
        let offset =
            Offset::from_seconds(timer::local_time_zone(now.as_second()).offset_seconds).map_err(Error::failed)?;
        let time = offset.to_datetime(now).strftime("%Y-%m-%d-%H%M%S");
        let path = format!("{}/{time}-pane-{pane}.log", folder.trim_end_matches('/'));
        files::append(&path, &[])?;
        let plain = || Plain::new(pane_read::read_screen(pane).is_ok_and(|screen| screen.alternate));
        Ok(Self { path, plain: (!raw).then(plain), bytes: 0, max_mib })
    }

    fn add(&mut self, output: Output) -> Result {
        let bytes = match (output, &mut self.plain) {
            (Output::Bytes(bytes), None) => bytes,
            (Output::Bytes(bytes), Some(plain)) => plain.feed(&bytes).into_bytes(),
            (Output::Gap, plain) => (plain.as_mut().map_or("\r\n".into(), Plain::finish) + GAP).into_bytes(),
        };
        self.bytes += bytes.len() as u64;
        if self.bytes > u64::from(self.max_mib) << 20 {
            return Err(Error::Limit(format!("it reached {} MiB, which is `max-mib` in its config", self.max_mib)));
        }
        bytes.chunks(256 << 10).try_for_each(|bytes| files::append(&self.path, bytes))
    }

    fn finish(&mut self) -> Result {
        self.plain.as_mut().map_or(Ok(()), |plain| files::append(&self.path, plain.finish().as_bytes()))
    }
}

/// Runs until the pane closes, or until `is_stopped` is set. Returns the file's path.
async fn log(pane: PaneId, is_stopped: &Cell<bool>) -> Result<String> {
    let mut output = task::once_allowed(|| pane_read::follow(pane)).await?;
    let mut file = LogFile::create(pane)?;
    tell(&format!("Logging pane {pane} to {}", file.path));
    status::set_badge(pane, Some("● log")).ok();
    let copy = async {
        while let Some(item) = output.next().await? {
            file.add(item)?;
        }
        Ok(())
    };
    let stop = async {
        task::until(|| is_stopped.get().then_some(())).await;
        task::sleep(LAST_OUTPUT).await
    };
    task::race(stop, copy).await.and(file.finish()).map(|()| file.path)
}

/// Logging works without the `status` grant, and the plugin's own log then has these words.
fn tell(text: &str) {
    if status::notify(None, text).is_err() {
        lockpane_sdk::info!("{text}");
    }
}

impl AsyncPlugin for Logger {
    fn start() -> Self {
        Self::default()
    }

    async fn run(&self) -> Result {
        Action::new("toggle", "Start or stop logging the pane to a file").with_key("L").offer();
        config::load::<Settings>();
        Ok(())
    }

    async fn on_config_changed(&'static self) -> Result {
        self.run().await
    }

    async fn on_grants_changed(&'static self) -> Result {
        self.run().await
    }
}

impl AsyncUiHandler for Logger {
    async fn on_action(&self, _: &str, person: Caller) -> Result {
        let Some(pane) = person.pane() else { return Ok(()) };
        if let Some(is_stopped) = self.logged.borrow_mut().remove(&pane) {
            is_stopped.set(true);
            return Ok(());
        }
        let is_stopped = self.logged.borrow_mut().entry(pane).or_default().clone();
        let outcome = log(pane, &is_stopped).await;
        // The person may have started another log of this pane while this one was ending.
        self.logged.borrow_mut().retain(|_, other| !Rc::ptr_eq(other, &is_stopped));
        if !self.logged.borrow().contains_key(&pane) {
            status::set_badge(pane, None).ok();
        }
        tell(&match outcome {
            Ok(path) => format!("Saved the log of pane {pane} as {path}"),
            Err(error) => format!("Not logging pane {pane}: {error}"),
        });
        Ok(())
    }
}

lockpane_sdk::export!(async Logger: AsyncUiHandler);
