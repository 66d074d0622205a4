//! A real session for one test, with a home of its own, the plugin installed and one pane.
//!
//! Invariant: it shares nothing with the person's sessions but the cache of compiled plugins, and ends when dropped.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use toml::Spanned;

use super::outside::Outside;
use super::stand_in::{SOCKET_VARIABLE, StandIn};
use crate::author::{Built, Script};
use crate::link::{Link, Target};
use lockpane_base::error::Code;
use lockpane_gate::Mode;
use lockpane_marketplace::plugins::{self, Change, GrantSpec, Listing};
use lockpane_protocol::Call;
use lockpane_runtime::under_test::{SETUP_VARIABLE, Setup};
use lockpane_system::config::{Paths, create_private_folder, machine_policy};

const SESSION: &str = "default";

/// A test polls, because it waits on several things that have no event in common.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Long enough to compile the bundled plugins on a busy machine.
const START_PATIENCE: Duration = Duration::from_secs(600);
const STOP_PATIENCE: Duration = Duration::from_secs(30);

pub struct TestSession {
    pub stand_in: StandIn,
    /// The names of the events that the plugin has sent.
    pub events: Arc<Mutex<Vec<String>>>,
    pub outside: Arc<Mutex<Outside>>,
    pub name: String,
    link: Link,
    pub home: Home,
}

/// How a command ended.
#[derive(Default)]
pub struct CommandOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl TestSession {
    /// `own` holds the paths of the person's own files. `stop` is set when they interrupt the test.
    pub fn start(script: &Script, built: &Built, own: &Paths, stop: Arc<AtomicBool>) -> anyhow::Result<Self> {
        let (name, mut home) = (built.manifest.name.clone(), Home::new(stop)?);
        home.populate(script, &name, own)?;
        home.install(script, built)?;
        let outside = home.stand_in_for_outside(script, &name)?;

        let socket = home.path("stand-in.sock");
        let listener = UnixListener::bind(&socket)?;
        let program = if script.program.is_empty() { &["program".to_owned()][..] } else { &script.program };
        symlink(std::env::current_exe()?, home.path("bin").join(&program[0]))?;
        let (path, stand_in) =
            (format!("PATH={}", home.path("bin").display()), format!("{SOCKET_VARIABLE}={}", socket.display()));
        let start = ["start", "--size", "80x24", "--env", &path, "--env", &stand_in, "--"].map(String::from);
        let started = home.run(&[&start, program].concat(), START_PATIENCE)?;
        ensure!(started.status == 0, "the test's session did not start: {}", started.stderr.trim());
        listener.set_nonblocking(true)?;
        let accepted = home.poll(STOP_PATIENCE, || Ok(listener.accept().ok()))?.context("the pane did not start")?.0;
        accepted.set_nonblocking(false)?;

        let (events, mut listening) = (Arc::<Mutex<Vec<String>>>::default(), home.target.connect()?);
        let (received, sender) = (events.clone(), format!("plugin:{name}"));
        let listen = request("listen", json!({ "after": 0 }))?;
        thread::spawn(move || {
            listening.stream(&listen, |_, item| {
                received.lock().extend(item["event"].as_str().filter(|_| item["sender"] == sender).map(String::from));
                Ok(())
            })
        });
        Ok(Self { stand_in: StandIn::new(accepted)?, events, outside, name, link: home.target.connect()?, home })
    }

    /// A socket method, called as the person.
    pub fn call(&mut self, method: &str, params: Value) -> anyhow::Result<Value> {
        self.link.call(&request(method, params)?)
    }

    /// Returns once the plugin has handled all that has happened, with its segments and the tab that is shown.
    pub fn settle(&mut self) -> anyhow::Result<Value> {
        self.call("settle-plugin", json!({ "plugin": self.name }))
    }

    /// Each line's source and message.
    pub fn log(&self) -> Vec<(String, String)> {
        let lines = plugins::read_log(&self.home.target.paths, &self.name).unwrap_or_default();
        let parts = lines.iter().filter_map(|line| line.split_once(' ')?.1.split_once(' '));
        parts.map(|(source, message)| (source.to_owned(), message.trim_start().to_owned())).collect()
    }
}

fn request(method: &str, params: Value) -> anyhow::Result<lockpane_protocol::Request> {
    Ok(Call { id: Value::Null, method: method.into(), params, bookmark: None, patience: None }.into_request()?)
}

pub struct Home {
    target: Target,
    stop: Arc<AtomicBool>,
    /// Added to the environment of each command, and so to the session's.
    env: Vec<(&'static str, OsString)>,
    root: TempDir,
}

impl Home {
    fn new(stop: Arc<AtomicBool>) -> anyhow::Result<Self> {
        // TMPDIR is not used, because it can be too long for a socket's path.
        let root = tempfile::Builder::new().prefix("lockpane-test-").tempdir_in("/tmp")?;
        let paths = Paths::under(&root.path().join("lockpane"));
        let target = Target { socket: paths.socket(SESSION), paths, session: SESSION.into() };
        Ok(Self { target, stop, env: Vec::new(), root })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// `lockpane ARGS`, on this session.
    pub fn run(&self, args: &[String], patience: Duration) -> anyhow::Result<CommandOutput> {
        let (stdout, stderr) = (self.path("stdout"), self.path("stderr"));
        let mut command = Command::new(std::env::current_exe()?);
        command.args(args).current_dir(self.path("home")).envs(self.env.iter().cloned());
        command.env("LOCKPANE_HOME", &self.target.paths.config).env("HOME", self.path("home"));
        for of_a_pane in ["LOCKPANE_PANE", "LOCKPANE_SESSION", "LOCKPANE_SOCKET"] {
            command.env_remove(of_a_pane);
        }
        let mut child =
            command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).spawn()?;
        let ended = self.poll(patience, || Ok(child.try_wait()?));
        child.kill().and_then(|()| child.wait())?;
        let Some(status) = ended? else {
            bail!("`lockpane {}` did not end within {} s", shell_words::join(args), patience.as_secs())
        };
        let text = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(CommandOutput { status: status.code().unwrap_or(-1), stdout: text(stdout)?, stderr: text(stderr)? })
    }

    /// Polls until something is found or the time is up.
    pub fn poll<T>(
        &self,
        patience: Duration,
        poll: impl FnMut() -> anyhow::Result<Option<T>>,
    ) -> anyhow::Result<Option<T>> {
        poll_until(&self.stop, patience, poll)
    }

    fn populate(&self, script: &Script, name: &str, own: &Paths) -> anyhow::Result<()> {
        let paths = &self.target.paths;
        [&paths.config, &own.cache, &self.path("home"), &self.path("bin")]
            .into_iter()
            .try_for_each(|folder| create_private_folder(folder))?;
        symlink(&own.cache, &paths.cache)?;
        let table = |key: &str, value: toml::Table| toml::Table::from_iter([(key.to_owned(), value.into())]);
        fs::write(paths.config_file(), table("plugins", table(name, script.config.clone())).to_string())?;
        for (file, content) in &script.files {
            let path = self.path("home").join(file);
            let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
            written.with_context(|| format!("cannot write {} from [files]", file.display()))?;
        }
        Ok(())
    }

    /// Sets up the script's programs, web servers and clock for the session that is about to start.
    fn stand_in_for_outside(&mut self, script: &Script, plugin: &str) -> anyhow::Result<Arc<Mutex<Outside>>> {
        let (outside, folder) = (Arc::<Mutex<Outside>>::default(), self.path("programs"));
        outside.lock().add(&script.programs, &script.http);
        // The plugin may act as it starts, before the first step is played.
        script.steps.first().map(Spanned::get_ref).inspect(|step| outside.lock().add(&step.programs, &step.http));
        create_private_folder(&folder)?;
        Outside::serve_programs(&outside, &script.stand_in_names(), &folder, &self.path("programs.sock"))?;
        let http = script.stands_in_for_http().then(|| self.path("http.sock"));
        http.as_ref().map(|socket| Outside::serve_http(&outside, socket)).transpose()?;

        let clock = script.clock_start().map(|start| start.as_duration().unsigned_abs());
        let setup = Setup { config: self.target.paths.config.clone(), plugin: plugin.into(), http, clock };
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&path)))?;
        self.env = vec![(SETUP_VARIABLE, serde_json::to_string(&setup)?.into()), ("PATH", path)];
        self.env.extend(script.time_zone().map(|name| ("TZ", name.into())));
        Ok(outside)
    }

    /// Installs the plugin. This comes before the session starts, so that the plugin hears of the pane opening.
    fn install(&self, script: &Script, built: &Built) -> anyhow::Result<()> {
        let (paths, policy) = (&self.target.paths, machine_policy::load());
        let apply = |change: Change| change.apply(paths, &policy, &change.describe(paths, &policy)?).map(drop);
        let bundled: Vec<String> = Listing::read(paths)?.plugins.into_iter().map(|plugin| plugin.name).collect();
        if let Some(unknown) = script.with.iter().find(|name| !bundled.contains(name)) {
            bail!("`with` names `{unknown}`, which is not one of: {}", bundled.join(", "));
        }
        for name in bundled.into_iter().filter(|name| !script.with.contains(name)) {
            match apply(Change::Disable { name }) {
                // The machine's policy requires it.
                Err(error) if error.code == Code::Denied => {}
                other => other?,
            }
        }
        let requests = &built.manifest.requests;
        if let Some(unknown) = script.grants.keys().find(|capability| !requests.contains_key(capability)) {
            bail!("[grants] names `{unknown}`, which plugin.toml does not ask for");
        }
        let grants = requests.keys().map(|&capability| {
            let written = script.grants.get(&capability);
            match written.and_then(|word| word.parse().ok()) {
                Some(mode) => GrantSpec { capability, scope: None, mode },
                None => GrantSpec { capability, scope: written.cloned(), mode: Mode::Always },
            }
        });
        Ok(apply(Change::Install {
            file: built.path.clone(),
            digest: built.digest.clone(),
            grants: grants.collect(),
            keep_grants: false,
        })?)
    }
}

pub fn poll_until<T>(
    stop: &AtomicBool,
    patience: Duration,
    mut poll: impl FnMut() -> anyhow::Result<Option<T>>,
) -> anyhow::Result<Option<T>> {
    let deadline = Instant::now() + patience;
    loop {
        ensure!(!stop.load(Ordering::Relaxed), "it was interrupted");
        let found = poll()?;
        let left = deadline.saturating_duration_since(Instant::now());
        if found.is_some() || left.is_zero() {
            return Ok(found);
        }
        thread::sleep(left.min(POLL_INTERVAL));
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.stop = Arc::default();
        self.run(&["kill-server".into()], STOP_PATIENCE).ok();
    }
}
