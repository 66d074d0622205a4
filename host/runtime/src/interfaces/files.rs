//! `files`: folders outside the sandbox. The disk is used after the gate's lock has been let go.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use cap_std::fs::Metadata;
use wasmtime::component::Resource;

use super::handles::{Handle, handle};
use super::wit::files as wit;
use super::{Host, Result};
use crate::files;
use lockpane_base::error::Code;
use lockpane_services::{GrantedPath, follows_panes};

pub type ChangeStream = Handle<Vec<String>>;

handle!(stream wit::HostChangeStream, Vec<String>, then |host, id| host.watches.remove(id));

impl Host {
    pub(super) fn readable_path(&self, path: &str) -> Result<GrantedPath> {
        Ok(self.shared().admit_path(&self.caller, path, false)?.0)
    }

    fn writable_path(&self, path: &str) -> Result<GrantedPath> {
        Ok(self.shared().admit_path(&self.caller, path, true)?.0)
    }

    /// A link may lead out of its granted folder if it leads into another.
    fn real_path(&self, path: &GrantedPath) -> Result<PathBuf> {
        match files::resolve(path) {
            Err(outside) if outside.code == Code::Denied => {
                let real = path.whole().canonicalize().ok();
                // The refusal must not say where the link leads.
                let granted = real.and_then(|real| self.readable_path(&real.to_string_lossy()).ok()).ok_or(outside)?;
                Ok(files::resolve(&granted)?)
            }
            resolved => Ok(resolved?),
        }
    }
}

impl wit::Host for Host {
    fn read(&mut self, path: String, offset: u64, length: u32) -> Result<Vec<u8>> {
        Ok(files::read(&self.readable_path(&path)?, offset, length)?)
    }

    fn stat(&mut self, path: String) -> Result<wit::Entry> {
        Ok(entry(files::stat(&self.readable_path(&path)?)?))
    }

    fn full_path(&mut self, path: String) -> Result<String> {
        Ok(self.readable_path(&path)?.whole().to_string_lossy().into_owned())
    }

    fn expand(&mut self, path: String, run: Option<u64>) -> Result<Option<String>> {
        self.shared().expand_path(&self.caller, run, &path)
    }

    fn list(&mut self, path: String) -> Result<Vec<wit::Entry>> {
        Ok(files::list(&self.readable_path(&path)?)?.into_iter().map(entry).collect())
    }

    fn write(&mut self, path: String, bytes: Vec<u8>) -> Result {
        Ok(files::write(&self.writable_path(&path)?, &bytes)?)
    }

    fn resolve(&mut self, path: String) -> Result<String> {
        Ok(self.real_path(&self.readable_path(&path)?)?.to_string_lossy().into_owned())
    }

    fn append(&mut self, path: String, bytes: Vec<u8>) -> Result {
        Ok(files::append(&self.writable_path(&path)?, &bytes)?)
    }

    fn rename(&mut self, path: String, to: String) -> Result {
        let [from, to] = self.shared().admit_rename(&self.caller, &path, &to)?;
        // Such a grant leaves some paths out, and a folder could carry files to or from one of those.
        let may_be_folder = !follows_panes(&from.1) && !follows_panes(&to.1);
        Ok(files::rename(&from.0, &to.0, may_be_folder)?)
    }

    fn watch(&mut self, path: String) -> Result<Resource<ChangeStream>> {
        self.check_room()?;
        let (path, allowed) = self.shared().admit_path(&self.caller, &path, false)?;
        let (named, id) = (path.whole(), self.next_ticket_id());
        let real = match files::resolve(&path) {
            Err(missing) if missing.code == Code::NotFound => real_if_made(&named).ok_or(missing)?,
            resolved => resolved?,
        };
        let changes = self.watches.add(id, named, real);
        let changes = self.limited(changes)?;
        self.hold_stream(id, Some(allowed), changes)
    }

    fn remove(&mut self, path: String) -> Result {
        Ok(files::remove(&self.writable_path(&path)?)?)
    }
}

/// Where a missing file would be, if the folder above it exists.
fn real_if_made(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

fn entry((name, found): (String, Metadata)) -> wit::Entry {
    let modified = found.modified().ok().and_then(|time| time.into_std().duration_since(UNIX_EPOCH).ok());
    let modified_milliseconds = modified.unwrap_or_default().as_millis() as u64;
    wit::Entry { name, is_folder: found.is_dir(), size: found.len(), modified_milliseconds }
}
