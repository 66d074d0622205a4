//! What `plugin test` puts in place of the network and the clock, for one plugin in the session that it starts.
//!
//! Invariant: this is off unless the server was started with [`SETUP_VARIABLE`] naming its own config folder, and
//! nothing can turn it on later. It decides nothing: a request comes here only once the gate has allowed it.

mod clock;

use std::io::{self, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use clock::ManualClock;
use lockpane_system::config::Paths;

/// Holds a [`Setup`] as JSON.
pub const SETUP_VARIABLE: &str = "LOCKPANE_PLUGIN_TEST";

#[derive(Serialize, Deserialize)]
pub struct Setup {
    /// The test's own config folder. It keeps the variable from reaching any other session by inheritance.
    pub config: PathBuf,
    pub plugin: String,
    /// The socket that answers the plugin's requests.
    pub http: Option<PathBuf>,
    /// Where the plugin's clock stands at first, since the Unix epoch.
    pub clock: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct HttpReply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

static SETUP: LazyLock<Option<Setup>> =
    LazyLock::new(|| serde_json::from_str(&std::env::var(SETUP_VARIABLE).ok()?).ok());
static CLOCK: LazyLock<Option<ManualClock>> = LazyLock::new(|| SETUP.as_ref()?.clock.map(ManualClock::new));

fn setup(paths: &Paths, plugin: &str) -> Option<&'static Setup> {
    SETUP.as_ref().filter(|setup| setup.config == paths.config && setup.plugin == plugin)
}

pub(crate) fn http_socket(paths: &Paths, plugin: &str) -> Option<&'static Path> {
    setup(paths, plugin)?.http.as_deref()
}

pub fn clock(paths: &Paths, plugin: &str) -> Option<&'static ManualClock> {
    setup(paths, plugin).and_then(|_| CLOCK.as_ref())
}

/// Puts one question to the test, and blocks for its answer.
pub fn exchange<T: DeserializeOwned>(socket: &Path, question: &impl Serialize) -> io::Result<T> {
    let mut test = UnixStream::connect(socket)?;
    test.write_all(&serde_json::to_vec(question)?)?;
    test.shutdown(Shutdown::Write)?;
    Ok(serde_json::from_reader(BufReader::new(test))?)
}
