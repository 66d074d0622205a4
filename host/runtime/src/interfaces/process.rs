//! `process`: programs on pipes.

use std::fs;

use wasmtime::component::Resource;

use super::wit::process as wit;
use super::{Host, Result};
use lockpane_base::error::Error;
use lockpane_services::{Caller, LentRights, Token};
use lockpane_session::{PaneId, Piped};
use lockpane_system::config::{create_private_folder, parse_name};
use lockpane_system::log::Trace;

impl wit::Host for Host {
    fn start(&mut self, program: wit::Program, for_caller: Option<Resource<Caller>>) -> Result<u64> {
        let wit::Program { command, cwd, env } = program;
        let cwd = cwd.map(Into::into).or_else(std::env::home_dir).unwrap_or_else(|| "/".into());
        self.limited(self.processes.check_room())?;
        let start = self.shared().start_process(&self.actor(for_caller)?, Piped { command, cwd, env })?;
        Ok(self.processes.run(start))
    }

    fn check(&mut self, command: Vec<String>, agent: Option<String>) -> Result {
        self.shared().check_process(&self.caller, command, agent.as_deref())
    }

    fn empty_folder(&mut self) -> Result<String> {
        self.core(|core, plugin| core.processes().admit_any(plugin))?;
        let folder = self.worker.paths.state.join("empty").join(self.worker.entry.name());
        // The folder itself stays, since a program may be running in it.
        let emptied = create_private_folder(&folder).and_then(|()| {
            fs::read_dir(&folder)?.try_for_each(|entry| match entry? {
                entry if entry.file_type()?.is_dir() => fs::remove_dir_all(entry.path()),
                entry => fs::remove_file(entry.path()),
            })
        });
        emptied.map_err(|error| Error::failed(format!("cannot empty {}: {error}", folder.display())))?;
        Ok(folder.to_string_lossy().into_owned())
    }

    fn write(&mut self, process: u64, bytes: Vec<u8>) -> Result {
        let _entered = Trace::current().or_begin().enter();
        self.core(|core, plugin| core.processes().admit_input(plugin, process))?;
        Ok(self.processes.write(process, bytes)?)
    }

    fn close_stdin(&mut self, process: u64) -> Result {
        self.core(|core, plugin| core.processes().admit(plugin, process))?;
        self.processes.close_input(process);
        Ok(())
    }

    fn kill(&mut self, process: u64) -> Result {
        Ok(self.core(|core, plugin| core.processes().kill(plugin, process))?)
    }

    fn issue_token(&mut self, process: u64, rights: wit::Rights) -> Result<wit::Token> {
        let (label, rights) = parse_rights(rights)?;
        let Token { id, env } =
            self.core(|core, plugin| core.processes().issue_token(plugin, process, &label, rights))?;
        // Once an upgrade has replaced the file, the bare name finds its successor.
        let own = std::env::current_exe().ok().filter(|file| file.exists());
        Ok(wit::Token { id, env, executable: own.map_or("lockpane".into(), |file| file.display().to_string()) })
    }

    fn revoke_token(&mut self, process: u64, token: u64) -> Result {
        Ok(self.core(|core, plugin| core.processes().revoke_token(plugin, process, token))?)
    }

    fn set_rights(&mut self, process: u64, rights: Option<wit::Rights>) -> Result {
        let rights = rights.map(parse_rights).transpose()?;
        Ok(self.core(|core, plugin| core.processes().set_rights(plugin, process, rights))?)
    }
}

fn parse_rights(wit::Rights { label, commands, capabilities, pane }: wit::Rights) -> Result<(String, LentRights)> {
    let capabilities = capabilities.iter().map(|name| parse_name(name)).collect::<std::result::Result<_, String>>();
    Ok((label, LentRights { commands, capabilities: capabilities.map_err(Error::invalid)?, pane: pane.map(PaneId) }))
}
