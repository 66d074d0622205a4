//! Programs that run on pipes instead of in a pane, each in a process group of its own.
//!
//! They are children of the server, so they descend from the keeper and belong to no pane.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Child;

use super::environment;
use crate::Launcher;
use crate::process::runnable::check_runnable;
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;

/// How long a program has to tidy up, such as by removing its lock files, before it is killed.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Piped {
    pub command: Vec<String>,
    pub cwd: PathBuf,
    pub env: Vec<(String, String)>,
}

impl Launcher {
    pub fn prepare_piped(&self, Piped { command: argv, cwd, env }: &Piped) -> Result<Command> {
        let is_name = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some((name, _)) = env.iter().find(|(name, value)| !is_name(name) || value.contains('\0')) {
            let rule = "a name is letters, digits and `_`, and a value holds no NUL";
            return Err(Error::invalid(format!("cannot set the variable `{}`: {rule}", label(name, 100))));
        }
        if !cwd.is_absolute() || !cwd.is_dir() {
            let cwd = label(&cwd.to_string_lossy(), 300);
            return Err(Error::not_found(format!("`{cwd}` is not the full path of a folder")));
        }
        let path = self.environment.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        let path = environment::with_own_folder(path);
        // A relative entry would let the choice of folder decide what a granted name runs.
        let folders: Vec<&str> = path.split(':').filter(|folder| folder.starts_with('/')).collect();
        check_runnable(argv, &folders.join(":"), cwd)?;
        let is_program =
            |file: &PathBuf| file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok();
        let file = match argv[0].contains('/') {
            true => None,
            false => folders.iter().map(|folder| Path::new(folder).join(&argv[0])).find(is_program),
        };
        // With a full path and no hook before exec, starting it does not copy the server's address space.
        let mut command = Command::new(file.unwrap_or_else(|| cwd.join(&argv[0])));
        command.arg0(&argv[0]).args(&argv[1..]).current_dir(cwd).process_group(0);
        command.env_clear().envs(&self.environment).env("PATH", &path).env("PWD", cwd).envs(env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(command)
    }
}

/// One program and what it starts, shared between whoever runs it and whoever may end it.
#[derive(Clone, Default)]
pub struct Group {
    life: Arc<Mutex<Life>>,
    has_ended: Arc<AtomicBool>,
}

#[derive(Clone, Copy, Default)]
enum Life {
    #[default]
    Unborn,
    Starting,
    Running(Pid),
    Ending(Pid),
    Over,
}

impl Group {
    /// Refuses if the group has been ended meanwhile.
    pub fn spawn(&self, command: Command) -> Result<Child> {
        let stopped = || Error::withdrawn("it was stopped before it started");
        match &mut *self.life.lock() {
            life @ Life::Unborn => *life = Life::Starting,
            _ => return Err(stopped()),
        }
        // The group is read under the session's lock, so its readers must not have to wait while the program starts.
        let name = label(&command.get_program().to_string_lossy(), 200);
        let child = tokio::process::Command::from(command).spawn();
        let child = child.map_err(|error| Error::failed(format!("cannot run `{name}`: {error}")))?;
        let leader = child.id().and_then(|pid| Pid::from_raw(pid as i32)).ok_or_else(stopped)?;
        match &mut *self.life.lock() {
            life @ Life::Starting => *life = Life::Running(leader),
            _ => return Err(stopped()).inspect_err(|_| _ = kill_process_group(leader, Signal::KILL)),
        }
        Ok(child)
    }

    /// Asks the group to end, and kills it after the grace period.
    pub fn end(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
        let mut life = self.life.lock();
        match *life {
            Life::Unborn | Life::Starting => *life = Life::Over,
            Life::Running(leader) => {
                *life = Life::Ending(leader);
                drop(life);
                let _ = kill_process_group(leader, Signal::TERM);
                // This uses a thread, since the runtime that started the program may be gone by then.
                let group = self.clone();
                let reaper = thread::Builder::new().name("process-grace".into()).spawn(move || {
                    thread::sleep(GRACE);
                    group.kill();
                });
                if reaper.is_err() {
                    self.kill();
                }
            }
            Life::Ending(_) | Life::Over => {}
        }
    }

    pub fn kill(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
        if let Life::Running(leader) | Life::Ending(leader) = std::mem::replace(&mut *self.life.lock(), Life::Over) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }

    /// Returns the leader's process id, as long as it is running and has not been asked to end.
    pub fn leader(&self) -> Option<u32> {
        if let Life::Running(leader) = *self.life.lock() { Some(leader.as_raw_nonzero().get() as u32) } else { None }
    }

    /// This is set once it has ended, or has been asked to.
    pub fn end_flag(&self) -> Arc<AtomicBool> {
        self.has_ended.clone()
    }

    /// Its program may be running already, though its process id is not yet known.
    pub fn is_starting(&self) -> bool {
        matches!(*self.life.lock(), Life::Starting)
    }

    pub fn is_over(&self) -> bool {
        matches!(*self.life.lock(), Life::Over)
    }
}
