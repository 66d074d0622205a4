//! The `inspect` capability: what a policy may see of the disk while it judges a case. The lock is not held meanwhile.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use lockpane_base::error::{Error, Result};
use lockpane_base::mask::{MASK, mask};
use lockpane_base::text::label;
use lockpane_gate::{Caller, Kind, Use};
use lockpane_snapshots::git::{self, Unsaved};
use lockpane_snapshots::{Gap, Project};
use lockpane_system::os;
use rustix::fs::OFlags;

use crate::snapshots::settings_of;
use crate::{Refusal, Shared};

const MAX_READ_BYTES: u64 = 256 << 10;
const MAX_LISTED: usize = 10_000;

/// Linux follows no more links than this in one path.
const MAX_LINKS: usize = 40;

/// A longer value is no setting that a command would be judged by.
const MAX_VARIABLE_BYTES: usize = 8 << 10;

/// Proof that a plugin may look at the disk for one of its cases, for one call.
pub struct Inspection<'a> {
    shared: &'a Shared,
    /// The process whose environment the case would run in.
    asker: Option<u32>,
    /// The project that is saved before it.
    saved_root: Option<PathBuf>,
}

impl<'a> Inspection<'a> {
    pub fn admit(shared: &'a Shared, plugin: &Caller, case: u64) -> Result<Self, Refusal> {
        shared.recorded(|core| {
            let _ = core.broker.admit(&plugin.into(), Use::Inspect)?;
            let request = core.broker.queue().under_review(&plugin.subject().id(), case)?;
            let (gate, session) = (&core.broker.gate, &*core.broker.session);
            let open = gate.request(request).ok_or_else(|| Error::not_found("the request has ended"))?;
            // A line that is typed runs in its pane's environment, and not in that of whoever types it.
            let runs_it = matches!(open.request.kind, Kind::AgentCall { .. } | Kind::DryRun)
                && open.cases.iter().all(|case| !case.context.contains_key("typed"));
            let root = open.cases.first().and_then(|case| case.saved_root());
            let saved_root = root.filter(|_| open.is_saved_first(&gate.rights, session)).map(Path::to_owned);
            Ok(Self { shared, asker: open.actor.principal().process().filter(|_| runs_it), saved_root })
        })
    }

    pub fn stat(&self, path: &str) -> Result<Option<Metadata>> {
        match absolute(path)?.symlink_metadata() {
            Err(error) if is_absent(&error) => Ok(None),
            found => found.map(Some).map_err(|error| unreadable(path, &error)),
        }
    }

    pub fn resolve(&self, path: &str) -> Result<PathBuf> {
        Ok(resolved(absolute(path)?))
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        let (file, mut bytes) = (absolute(path)?, Vec::new());
        // Merely opening a device can do something, and the kernel's own files can block for ever.
        let is_kernels = ["/proc", "/sys"].iter().any(|folder| resolved(file).starts_with(folder));
        if is_kernels || !file.metadata().map_err(|error| unreadable(path, &error))?.is_file() {
            return Err(Error::invalid(format!("{} is not a regular file", label(path, 300))));
        }
        let opened = fs::OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(file);
        opened
            .and_then(|it| it.take(MAX_READ_BYTES).read_to_end(&mut bytes))
            .map_err(|error| unreadable(path, &error))?;
        Ok(bytes)
    }

    pub fn list(&self, path: &str) -> Result<Vec<String>> {
        let entries = fs::read_dir(absolute(path)?).map_err(|error| unreadable(path, &error))?.flatten();
        let mut names: Vec<String> =
            entries.take(MAX_LISTED + 1).map(|it| it.file_name().to_string_lossy().into()).collect();
        names.sort();
        within_limit(names)
    }

    pub fn variables(&self) -> Vec<(String, String)> {
        let masked = |entry: &String| {
            let name = entry.split_once('=').filter(|_| entry.len() <= MAX_VARIABLE_BYTES)?.0;
            let value =
                mask(entry).strip_prefix(name).and_then(|rest| rest.strip_prefix('=')).unwrap_or(MASK).to_owned();
            Some((name.to_owned(), value))
        };
        self.asker.map(os::environment).unwrap_or_default().iter().filter_map(masked).collect()
    }

    pub fn unsaved(&self, path: &str) -> Result<Vec<(PathBuf, Unsaved)>> {
        within_limit(git::unsaved(&resolved_but_last(absolute(path)?))?)
    }

    /// A gap of `None` means that no snapshot is taken there.
    pub fn gaps(&self, path: &str) -> Result<Vec<(PathBuf, Option<Gap>)>> {
        let path = resolved_but_last(absolute(path)?);
        let Some(root) = self.saved_root.as_ref().filter(|root| path.starts_with(root)) else {
            return Ok(vec![(path, None)]);
        };
        let (store, settings) = self.shared.with(|core| (core.snapshots.store.clone(), settings_of(core.session())));
        let gaps = Project::gaps(&store, root, &path, &settings())?;
        within_limit(gaps.into_iter().map(|(path, gap)| (path, Some(gap))).collect())
    }
}

fn absolute(path: &str) -> Result<&Path> {
    super::check_folder(path.as_ref())?;
    let relative = || Error::invalid(format!("`{}` must start with `/`", label(path, 300)));
    Some(Path::new(path)).filter(|path| path.is_absolute()).ok_or_else(relative)
}

fn within_limit<T>(items: Vec<T>) -> Result<Vec<T>> {
    if items.len() > MAX_LISTED { Err(Error::limit("there are over 10,000 paths to list")) } else { Ok(items) }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::InvalidFilename)
}

fn unreadable(path: &str, error: &io::Error) -> Error {
    let message = format!("cannot read {}: {error}", label(path, 300));
    if is_absent(error) { Error::not_found(message) } else { Error::failed(message) }
}

/// Unlike `canonicalize`, this follows a link that leads nowhere yet, as a write through it would.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    fn follow(mut real: PathBuf, path: &Path, links_left: &mut usize) -> PathBuf {
        for part in path.components() {
            match part {
                Component::ParentDir => _ = real.pop(),
                Component::CurDir => {}
                // What is in `/proc/self` and `/dev/fd` here is the server's, and not the asker's.
                _ if real.starts_with("/proc") || real == Path::new("/dev") => real.push(part),
                _ => match real.join(part).read_link().ok().filter(|_| *links_left > 0) {
                    Some(target) => {
                        *links_left -= 1;
                        real = follow(real, &target, links_left);
                    }
                    None => real.push(part),
                },
            }
        }
        real
    }
    follow(PathBuf::new(), path, &mut MAX_LINKS.clone())
}

fn resolved_but_last(path: &Path) -> PathBuf {
    path.parent().zip(path.file_name()).map_or_else(|| resolved(path), |(parent, name)| resolved(parent).join(name))
}
