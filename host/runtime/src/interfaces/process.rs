//! `process`: programs on pipes.

use std::fs;

use wasmtime::component::Resource;

use super::handles::Taken;
use super::wit::process as wit;
use super::{Host, Result};
use crate::process::{MAX_PROCESSES, Running};
use crate::tickets::Slot;
use lockpane_base::error::Error;
use lockpane_services::{Caller, LentRights, Token};
use lockpane_session::{PaneId, Piped};
use lockpane_system::config::create_private_folder;
use lockpane_system::log::Trace;

impl wit::Host for Host {
    fn start(&mut self, program: wit::Program, for_caller: Option<Resource<Caller>>) -> Result<Resource<Running>> {
        let wit::Program { command, cwd, env } = program;
        let cwd = cwd.map(Into::into).or_else(std::env::home_dir).unwrap_or_else(|| "/".into());
        self.check_room()?;
        let full = |_| Error::limit(format!("a plugin may run at most {MAX_PROCESSES} programs at once"));
        let slot = self.limited(self.process_slots.clone().try_acquire_owned().map_err(full))?;
        let start = self.shared().start_process(&self.actor(for_caller)?, Piped { command, cwd, env })?;
        let (running, news) = Running::start(start, slot);
        let id = running.id;
        let child = self.push(running).inspect_err(|_| self.end_process(id))?;
        self.tickets.hold(id, Slot::stream(news));
        Ok(child)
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
}

impl Host {
    fn running(&mut self, child: &Resource<Running>) -> Result<&mut Running> {
        Ok(self.table.get_mut(child).map_err(|error| Error::invalid(format!("that is no child: {error}")))?)
    }

    fn end_process(&self, id: u64) {
        self.core(|core, plugin| core.processes().abandon(plugin, id));
    }
}

impl wit::HostChild for Host {
    fn id(&mut self, child: Resource<Running>) -> wasmtime::Result<u64> {
        Ok(self.table.get(&child)?.id)
    }

    fn take(&mut self, child: Resource<Running>) -> Taken<Option<wit::News>> {
        let running = self.table.get_mut(&child)?;
        Ok(self.tickets.take(running.id).inspect(|news| running.log(news)).map(|news| news.map_err(Into::into)))
    }

    fn write(&mut self, child: Resource<Running>, bytes: Vec<u8>) -> Result {
        let (id, _entered) = (self.running(&child)?.id, Trace::current().or_begin().enter());
        self.core(|core, plugin| core.processes().admit_input(plugin, id))?;
        self.running(&child)?.write(bytes)?;
        // A program's output belongs to the trace of its last input.
        self.tickets.get(id).into_iter().for_each(|slot| slot.trace = Trace::current());
        Ok(())
    }

    fn close_stdin(&mut self, child: Resource<Running>) -> Result {
        let id = self.running(&child)?.id;
        self.core(|core, plugin| core.processes().admit(plugin, id))?;
        self.running(&child).map(Running::close_input)
    }

    fn kill(&mut self, child: Resource<Running>) -> Result {
        let id = self.running(&child)?.id;
        Ok(self.core(|core, plugin| core.processes().kill(plugin, id))?)
    }

    fn issue_token(&mut self, child: Resource<Running>, rights: wit::Rights) -> Result<wit::Token> {
        let (process, (label, rights)) = (self.running(&child)?.id, lent(rights));
        let Token { id, env } =
            self.core(|core, plugin| core.processes().issue_token(plugin, process, &label, rights))?;
        // Once an upgrade has replaced the file, the bare name finds its successor.
        let own = std::env::current_exe().ok().filter(|file| file.exists());
        Ok(wit::Token { id, env, executable: own.map_or("lockpane".into(), |file| file.display().to_string()) })
    }

    fn revoke_token(&mut self, child: Resource<Running>, token: u64) -> Result {
        let id = self.running(&child)?.id;
        Ok(self.core(|core, plugin| core.processes().revoke_token(plugin, id, token))?)
    }

    fn set_rights(&mut self, child: Resource<Running>, rights: Option<wit::Rights>) -> Result {
        let id = self.running(&child)?.id;
        Ok(self.core(|core, plugin| core.processes().set_rights(plugin, id, rights.map(lent)))?)
    }

    fn drop(&mut self, child: Resource<Running>) -> wasmtime::Result<()> {
        let id = self.table.delete(child)?.id;
        self.tickets.release(id);
        self.end_process(id);
        Ok(())
    }
}

fn lent(wit::Rights { label, commands, capabilities, pane }: wit::Rights) -> (String, LentRights) {
    (
        label,
        LentRights {
            commands,
            capabilities: capabilities.into_iter().map(Into::into).collect(),
            pane: pane.map(PaneId),
        },
    )
}
