//! The server's logs: a rotated file for each layer, written through `tracing`.
//!
//! Invariants: an event is one printable line with its secrets masked, and a log that cannot be written stops nothing.
//! One thread masks and writes, so the thread that logs may hold a lock.
//! A `debug!` that belongs to a [`Trace`] is written at the `info` level too, so a prompt can be followed afterwards.

mod files;
mod line;
mod queue;
mod trace;

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, SystemTime};

use parking_lot::RwLock;
use tracing::field::Field;
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, SubscriberExt};

pub use files::{Logs, append_rotating};
pub use line::Line;
pub use trace::Trace;

use self::queue::{Entry, Queue};
use crate::config::{Layer, Level, LogConfig, Paths};

/// The `target` for what an agent is sent and does. Any other event's layer follows from its module.
pub const AGENT: &str = "lockpane_agent";

static SETTINGS: LazyLock<RwLock<LogConfig>> = LazyLock::new(RwLock::default);
static QUEUE: LazyLock<Queue> = LazyLock::new(Queue::default);

/// Starts the thread that writes this process's events. Call [`flush`] before exiting.
pub fn start(paths: &Paths, session: &str) {
    let logs = Logs::new(paths, session);
    logs.trim_main();
    let writer = thread::Builder::new().name("log".into()).spawn(move || {
        loop {
            QUEUE.write_next_batch(|entry| logs.append(&Line::from(entry)));
        }
    });
    match writer {
        Ok(_) => _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Recorder)),
        // Standard error is the session's main log.
        Err(error) => _ = writeln!(io::stderr(), "cannot start the thread that writes the logs: {error}"),
    }
}

/// Blocks until every event logged before this call has been written, or until `patience` has passed.
pub fn flush(patience: Duration) {
    QUEUE.flush(patience);
}

pub fn configure(settings: &LogConfig) {
    SETTINGS.write().clone_from(settings);
}

/// Puts the events that the settings ask for in the queue.
struct Recorder;

impl<S: Subscriber> tracing_subscriber::Layer<S> for Recorder {
    fn register_callsite(&self, site: &'static Metadata<'static>) -> Interest {
        if site.is_event() && layer_of(site).is_some() { Interest::sometimes() } else { Interest::never() }
    }

    fn enabled(&self, site: &Metadata, _: Context<S>) -> bool {
        let wanted = layer_of(site).map(|layer| SETTINGS.read().level_of(layer));
        wanted.is_some_and(|wanted| match level_of(site) {
            Level::Debug if Trace::current().is_some() => wanted >= Level::Info,
            level => wanted >= level,
        })
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let Some(layer) = layer_of(event.metadata()) else { return };
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        let level = level_of(event.metadata());
        QUEUE.push(Entry { time: SystemTime::now(), level, layer, trace: Trace::current(), message });
    }
}

fn layer_of(site: &Metadata) -> Option<Layer> {
    let mut path = site.target().strip_prefix("lockpane_")?.split("::");
    Some(match (path.next()?, path.next()) {
        ("ui", _) | ("server", Some("attach")) => Layer::Client,
        ("gate" | "services", _) => Layer::Gate,
        ("runtime", _) | ("marketplace", Some("plugins")) => Layer::Plugin,
        ("agent", _) => Layer::Agent,
        ("session", Some("keeper")) => Layer::Server,
        ("session" | "term", _) | ("system", Some("shell")) => Layer::Workspace,
        _ => Layer::Server,
    })
}

fn level_of(site: &Metadata) -> Level {
    match *site.level() {
        tracing::Level::ERROR => Level::Error,
        tracing::Level::WARN => Level::Warn,
        tracing::Level::INFO => Level::Info,
        tracing::Level::DEBUG => Level::Debug,
        tracing::Level::TRACE => Level::Trace,
    }
}
