//! Stands in for the settings that a project lacks, since only something that exists can be made read-only.
//!
//! Invariant: a placeholder lasts until the last pane that relies on it has ended, because removing it would undo the
//! mounts on it. Each such pane's relay holds a shared lock on it, and only a blank one with the mark is ever removed.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use lockpane_session::confine::orders::RelaySpec;
use lockpane_session::confine::{Entry, GitFolders};

/// The sticky bit changes nothing for one user, and tells a later relay that this is a placeholder.
const MARK: u32 = 0o1000;

/// Another relay may remove one between its being opened and its being locked.
const TRIES: usize = 8;

pub struct Placeholders {
    project: PathBuf,
    wanted: Vec<Entry>,
    /// Parents come before their children.
    held: Vec<(Entry, File)>,
    repository: Option<GitFolders>,
}

impl Placeholders {
    pub fn hold(spec: &RelaySpec) -> anyhow::Result<Self> {
        let (project, wanted, repository) = (spec.project.clone(), spec.held.clone(), spec.repository.clone());
        let mut all = Self { project, wanted, held: Vec::new(), repository };
        all.hold_all().map(|()| all)
    }

    pub fn hold_all(&mut self) -> anyhow::Result<()> {
        let is_gone = |(_, file): &mut (Entry, File)| file.metadata().is_ok_and(|found| found.nlink() == 0);
        for (entry, _) in Vec::from_iter(self.held.extract_if(.., is_gone)).iter().filter(|(it, _)| !it.is_folder) {
            self.exclude(entry, false)?;
        }
        for entry in &self.wanted {
            let is_placeholder =
                |path: &&Path| *path != self.project && path.symlink_metadata().map_or(true, |it| is_marked(&it));
            for path in Vec::from_iter(entry.path.ancestors().take_while(is_placeholder)).into_iter().rev() {
                if self.held.iter().all(|(other, _)| other.path != path) {
                    let step = Entry { path: path.to_owned(), is_folder: entry.is_folder || path != entry.path };
                    let file = self.hold_one(&step).with_context(|| format!("cannot guard {}", path.display()))?;
                    self.held.push((step, file));
                }
            }
        }
        Ok(())
    }

    fn hold_one(&self, entry: &Entry) -> io::Result<File> {
        for _ in 0..TRIES {
            // git takes no notice of an empty folder.
            let made = match entry.is_folder {
                true => fs::DirBuilder::new().mode(0o755 | MARK).create(&entry.path),
                false => self.exclude(entry, true).and_then(|()| {
                    let mut file = File::options().write(true).create_new(true).mode(0o644 | MARK).open(&entry.path)?;
                    file.write_all(entry.blank_text().as_bytes())
                }),
            };
            made.or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })?;
            match File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&entry.path) {
                Ok(file) if file.lock_shared().and_then(|()| file.metadata())?.nlink() > 0 => return Ok(file),
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Err(io::Error::other("it keeps being removed"))
    }

    /// Adds or removes the lines of `info/exclude` that keep a placeholder from being listed or committed.
    fn exclude(&self, Entry { path, .. }: &Entry, is_wanted: bool) -> io::Result<()> {
        let Some(GitFolders { checkout, common, .. }) = &self.repository else { return Ok(()) };
        let escape = |c: char| ["\\".repeat("\\*?[ ".contains(c).into()), c.to_string().replace('\n', "?")].concat();
        let name: String = path.strip_prefix(checkout).unwrap_or(path).to_string_lossy().chars().map(escape).collect();
        // The worktrees of a repository share this file.
        let lines = format!("\n# A placeholder, while a confined pane runs in {checkout:?}\n/{name}\n");
        let common = cap_std::fs::Dir::open_ambient_dir(common, cap_std::ambient_authority())?;
        common.create_dir_all("info")?;
        let options = cap_std::fs::OpenOptions::new().read(true).write(true).create(true).clone();
        let (mut file, mut text) = (common.open_with("info/exclude", &options)?.into_std(), Vec::new());
        file.lock().and_then(|()| file.read_to_end(&mut text))?;
        match (text.windows(lines.len()).position(|found| found == lines.as_bytes()), is_wanted) {
            (None, true) => file.write_all(lines.as_bytes()),
            (Some(at), false) => {
                text.drain(at..at + lines.len());
                file.rewind().and_then(|()| file.write_all(&text)).and_then(|()| file.set_len(text.len() as u64))
            }
            _ => Ok(()),
        }
    }
}

/// A folder that all users share has the same bit.
fn is_marked(found: &fs::Metadata) -> bool {
    found.mode() & (MARK | 0o022) == MARK
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        // Of two relays that end together, the second to let go then finds that it is alone.
        self.held.iter().for_each(|(_, file)| drop(file.unlock()));
        for (entry, file) in self.held.iter().rev().filter(|(_, file)| file.try_lock().is_ok()) {
            if let Some(found) = file.metadata().ok().filter(|found| is_marked(found) && found.nlink() > 0) {
                let is_blank = || io::read_to_string(file.take(16)).is_ok_and(|text| text == entry.blank_text());
                let remove = |path: &PathBuf| if found.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
                // One that has been put to use is the person's from now on.
                if !found.is_dir() && !is_blank() || remove(&entry.path).is_err() {
                    let _ = file.set_permissions(fs::Permissions::from_mode(found.mode() & !MARK));
                }
            }
            if !entry.is_folder {
                let _ = self.exclude(entry, false);
            }
        }
    }
}
