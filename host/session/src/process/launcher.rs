//! Turns a launch into a running program. Most of this uses the disk or the keeper, so it happens outside the lock.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_gate::MachinePolicy;
use lockpane_system::background::may_block;
use lockpane_system::config::{Config, Paths};
use lockpane_system::shell::{WRAPPERS_VARIABLE, install_wrapper, without_wrappers, wrappers_in};
use lockpane_term::Size;

use super::environment::{self, with_own_folder};
use super::program::Program;
use super::runnable::{check_passable, check_runnable, is_missing, locate};
use crate::confine::{self, Bounds, Confine, Kit, Role, Setting};
use crate::keeper::{Keeper, Spawn};
use crate::{DETACHED_SIZE, Launch, Pane, PaneId, REFRESHED_ON_ATTACH};

const SHELL_SCRIPTS: &str = "shell";

/// A snapshot of all that the session gives to its programs.
#[derive(Clone)]
pub struct Launcher {
    pub name: String,
    pub paths: Paths,
    /// A reload makes a new `Arc`, so comparing pointers tells whether it has changed.
    pub config: Arc<Config>,
    pub(crate) machine_policy: Arc<MachinePolicy>,
    pub environment: BTreeMap<String, String>,
    pub(crate) keeper: Arc<Keeper>,
    /// The programs that get a wrapper in new panes.
    pub(crate) wrapped: Vec<String>,
}

/// A program that its pane has let go of.
pub struct Released {
    pub(crate) pid: u32,
    pub(crate) kit: Option<Kit>,
}

impl Launcher {
    pub fn new(name: String, paths: Paths, keeper: Arc<Keeper>) -> Self {
        let environment = environment::for_panes(&name, &paths);
        Self {
            name,
            paths,
            config: Arc::default(),
            machine_policy: Arc::default(),
            environment,
            keeper,
            wrapped: Vec::new(),
        }
    }

    pub fn check_keeper(&self) -> Result<()> {
        self.keeper.check_running(&self.name)
    }

    pub fn keeper_pid(&self) -> u32 {
        self.keeper.pid()
    }

    /// The `PATH` of a program that is given no other.
    pub fn default_path(&self) -> String {
        with_own_folder(self.environment.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str))
    }

    /// Whether new panes get this value anyway.
    pub fn passes_on(&self, name: &str, value: &str) -> bool {
        let inherited = self.environment.get(name);
        inherited.is_some_and(|ours| ours == value || name == "PATH" && with_own_folder(ours) == value)
    }

    /// Takes the [`REFRESHED_ON_ATTACH`] variables from a client, dropping those that it lacks.
    pub(crate) fn refresh_environment(&mut self, client: &BTreeMap<String, String>) {
        for name in REFRESHED_ON_ATTACH {
            match client.get(name) {
                Some(value) => self.environment.insert(name.to_owned(), value.clone()),
                None => self.environment.remove(name),
            };
        }
    }

    /// Returns the `PATH` that the pane was started with. A confined pane's `PATH` may name any folder, so the
    /// session's is used for it instead.
    pub fn search_path(&self, pane: &Pane) -> String {
        let own = pane.launch.env.get("PATH").filter(|_| pane.bounds().is_none());
        own.map_or_else(|| self.default_path(), |path| with_own_folder(path))
    }

    /// Turns a request for confinement into bounds. The launch's folder must have been filled in.
    pub fn settle_bounds(&self, launch: &mut Launch) -> Result<()> {
        let Confine::Asked(wishes) = &launch.confine else { return Ok(()) };
        let path = launch.env.get("PATH").or(self.environment.get("PATH"));
        let program = launch.command.first().cloned().or_else(|| self.default_shell().into_iter().next());
        let programs = path.into_iter().flat_map(|path| path.split(':')).chain(program.as_deref());
        let programs = programs.map(PathBuf::from).filter(|path| path.is_absolute()).collect();
        let cwd = launch.cwd.clone().unwrap_or_else(|| "/".into());
        launch.confine =
            Confine::Within(Bounds::around(&cwd, wishes, programs, &launch.env, &self.setting(Role::Pane))?.into());
        Ok(())
    }

    /// Ends the program if it is still running, and removes its files if it was confined.
    pub fn release(&self, Released { pid, kit }: Released) {
        drop(kit);
        self.keeper.release(pid);
    }

    /// Fills in the person's shell and the bounds. Returns whether the launch was for that shell.
    pub(super) fn complete(&self, launch: &mut Launch) -> Result<bool> {
        let runs_default_shell = launch.command.is_empty();
        if runs_default_shell {
            launch.command = self.default_shell();
        }
        self.settle_bounds(launch).map(|()| runs_default_shell)
    }

    /// Fails if the launch could not start, and starts nothing.
    pub(super) fn check(&self, mut launch: Launch, may_look: bool) -> Result<()> {
        self.complete(&mut launch)?;
        self.prepare_program(PaneId(0), &launch, DETACHED_SIZE, may_look, Role::Pane).map(drop)
    }

    pub(super) fn start(&self, id: PaneId, launch: &Launch, size: Size, may_look: bool) -> Result<Program> {
        let (spawn, kit) = self.prepare_program(id, launch, size, may_look, Role::Pane)?;
        let (pid, fd) = self.keeper.spawn(spawn)?;
        let mut program =
            Program::new(pid, fd).map_err(|error| Error::failed(format!("cannot use the new terminal: {error}")))?;
        program.kit = kit;
        Ok(program)
    }

    pub(crate) fn default_shell(&self) -> Vec<String> {
        match (&self.config.terminal.shell[..], self.environment.get("SHELL")) {
            ([], Some(shell)) if !shell.is_empty() => vec![shell.clone()],
            ([], _) => vec![portable_pty::CommandBuilder::new_default_prog().get_shell()],
            (configured, _) => configured.to_vec(),
        }
    }

    /// Everything that can be known to go wrong does so here, before anything runs. Without `may_look`, the
    /// launch's paths may be a confined pane's choice, and are not looked at.
    pub(super) fn prepare_program(
        &self,
        id: PaneId,
        launch: &Launch,
        size: Size,
        may_look: bool,
        role: Role,
    ) -> Result<(Spawn, Option<Kit>)> {
        may_block();
        // A policy that cannot be read must not keep the person from their shell.
        let is_exempt = self.machine_policy.why_closed().is_some() && launch.command == self.default_shell();
        if let Some(why) = self.machine_policy.why_not_launch(&launch.command).filter(|_| !is_exempt) {
            return Err(Error::denied(why));
        }
        let mut cwd = launch.cwd.clone().unwrap_or_else(|| "/".into());
        // The folders before a `..` may be hidden inside.
        if may_look && launch.confine.bounds().is_some() && cwd.iter().any(|part| part == "..") {
            cwd = cwd.canonicalize().unwrap_or(cwd);
        }
        if may_look && !cwd.is_dir() {
            return Err(Error::not_found(format!("there is no folder {}", label(&cwd.to_string_lossy(), 300))));
        }
        let (mut argv, mut env) = (launch.command.clone(), self.environment.clone());
        if let Some(bounds) = launch.confine.bounds() {
            env.retain(|name, value| self.is_passed_inside(bounds, name, value));
        }
        env.insert("TERM".into(), self.config.terminal.term.clone());
        env.extend(launch.env.clone());
        let path = launch.env.get("PATH").map_or_else(|| self.default_path(), |it| environment::with_own_folder(it));
        if may_look {
            if launch.falls_back_on_shell && argv.first().is_some_and(|name| is_missing(name, &path, &cwd)) {
                argv = lockpane_system::shell::after_start_up_files(self.default_shell(), &argv).unwrap_or(argv);
            }
            check_runnable(&argv, &path, &cwd)?;
        }
        check_passable(&argv, &env)?;
        let kit = launch.confine.bounds().map(|_| Kit::new(&self.paths, self.keeper.pid())).transpose()?;
        // A container is shown only the kit, so it needs copies of these scripts there.
        let copies = kit.as_ref().map(Kit::folder).filter(|_| !self.config.gate.confine_command.is_empty());
        let own_files = copies.unwrap_or(&self.paths.state);
        env.extend(self.with_wrappers(&path, may_look, own_files));
        env.insert("LOCKPANE_PANE".into(), id.to_string());
        // A shell would keep a `..` in its idea of the folder. Without the variable, it asks the system.
        match cwd.components().any(|part| part == std::path::Component::ParentDir) {
            true => env.remove("PWD"),
            false => env.insert("PWD".into(), cwd.to_string_lossy().into_owned()),
        };
        if self.config.terminal.shell_integration {
            let scripts = copies.unwrap_or(&self.paths.cache).join(SHELL_SCRIPTS);
            // A shell without marks is better than no shell.
            let _ = lockpane_system::shell::inject(&mut argv, &mut env, &scripts)
                .inspect_err(|error| tracing::warn!("no shell integration in pane {id}: {error}"));
        }
        let mut spawn = Spawn { argv, cwd, env, size, leaves_terminal_unclaimed: false };
        if let Some((bounds, kit)) = launch.confine.bounds().zip(kit.as_ref()) {
            spawn = confine::wrap(spawn, bounds, kit, &self.setting(role))?;
        }
        Ok((spawn, kit))
    }

    pub(super) fn is_passed_inside(&self, bounds: &Bounds, name: &str, value: &str) -> bool {
        bounds.passes_on(name, value) || self.config.gate.confine_variables.iter().any(|kept| kept == name)
    }

    /// Returns `PATH`, with the wrappers of the installed programs first, and the variable that lists every wrapper.
    fn with_wrappers(&self, path: &str, may_look: bool, root: &Path) -> Vec<(String, String)> {
        let (path, mut first, mut all) = (without_wrappers(path), Vec::new(), Vec::new());
        let searched = if may_look { path.clone() } else { self.default_path() };
        for program in &self.wrapped {
            // The program then runs as it would outside lockpane, which is better than a pane that does not open.
            let installed = install_wrapper(root, program).inspect_err(|why| tracing::warn!("no wrapper: {why}"));
            let Ok(folder) = installed else { continue };
            first.extend(locate(program, &searched, Path::new("/")).map(|_| folder.clone()));
            all.push(folder);
        }
        first.push(path);
        let listed = (!all.is_empty()).then(|| (WRAPPERS_VARIABLE.into(), all.join(":")));
        [("PATH".into(), first.join(":"))].into_iter().chain(listed).collect()
    }

    fn setting(&self, role: Role) -> Setting<'_> {
        let (command, readable) = (&self.config.gate.confine_command, &self.config.gate.confine_readable);
        let scripts = [wrappers_in(&self.paths.state), self.paths.cache.join(SHELL_SCRIPTS)];
        let scripts = scripts.into_iter().filter(|_| command.is_empty()).collect();
        Setting {
            paths: &self.paths,
            environment: &self.environment,
            command,
            readable,
            policy: &self.machine_policy,
            role,
            scripts,
        }
    }
}
