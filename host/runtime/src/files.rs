//! Carries out a file operation that the gate has allowed.
//!
//! Invariant: every path is opened beneath the granted folder through `cap-std`, so no link or race leads out of it.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, Metadata, OpenOptions, OpenOptionsExt};

use lockpane_base::error::{Cause, Error, Result};
use lockpane_base::text::label;
use lockpane_services::GrantedPath;

/// This is half of what one message may hold, so that what is read can be written back.
const MAX_READ_BYTES: u32 = 512 << 10;

/// A listing is copied into the plugin's memory whole, within one call's deadline.
const MAX_LISTED: usize = 100_000;

/// The modes of the folders that a call makes, before the umask.
const SHARED_FOLDER: u32 = 0o777;
const PRIVATE_FOLDER: u32 = 0o700;

pub fn read(path: &GrantedPath, offset: u64, length: u32) -> Result<Vec<u8>> {
    beneath(path, "read", |folder, name| {
        // The file is opened without blocking, in case it is a pipe.
        let mut file = folder.open_with(name, OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK))?;
        require_plain(&file.metadata()?)?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset))?;
        file.take(length.min(MAX_READ_BYTES).into()).read_to_end(&mut bytes)?;
        Ok(bytes)
    })
}

/// A whole text of up to one read's size.
pub fn read_text(path: &GrantedPath) -> Result<String> {
    let (bytes, name) = (read(path, 0, MAX_READ_BYTES)?, path.whole());
    if bytes.len() >= MAX_READ_BYTES as usize {
        return Err(Error::limit(format!("{} is over the limit of {} KiB", name.display(), MAX_READ_BYTES >> 10)));
    }
    String::from_utf8(bytes).map_err(|_| Error::invalid(format!("{} is not UTF-8 text", name.display())))
}

pub fn stat(path: &GrantedPath) -> Result<(String, Metadata)> {
    let name = path.whole().file_name().unwrap_or_default().to_string_lossy().into_owned();
    beneath(path, "read", |folder, file| Ok((name, folder.metadata(file)?)))
}

/// The entries are sorted. A link that leads out of the granted folder is described as a link, and is not followed.
pub fn list(path: &GrantedPath) -> Result<Vec<(String, Metadata)>> {
    let mut entries = beneath(path, "list", |folder, name| {
        let entries = folder.read_dir(name)?.take(MAX_LISTED + 1).flatten();
        let described = entries.filter_map(|entry| {
            let itself = entry.metadata().ok()?;
            let linked = itself.is_symlink().then(|| folder.metadata(name.join(entry.file_name())).ok());
            let found = linked.flatten().unwrap_or(itself);
            Some((entry.file_name().to_string_lossy().into_owned(), found))
        });
        Ok(described.collect::<Vec<_>>())
    })?;
    if entries.len() > MAX_LISTED {
        return Err(Error::limit(format!("{} holds over {MAX_LISTED} entries", path.whole().display())));
    }
    entries.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    Ok(entries)
}

pub fn write(path: &GrantedPath, bytes: &[u8]) -> Result<()> {
    making_folders(path, "write", SHARED_FOLDER, |folder, name| {
        // The name is resolved first, so that writing through a link does not replace the link.
        let name = match folder.canonicalize(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => name.to_owned(),
            real => real?,
        };
        let temporary = name.with_file_name(format!(".lockpane-{:016x}", fastrand::u64(..)));
        let mut file = folder.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
        let mut replace = || {
            if let Ok(old) = folder.metadata(&name) {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(bytes)?;
            file.sync_data()?;
            folder.rename(&temporary, folder, &name)
        };
        replace().inspect_err(|_| drop(folder.remove_file(&temporary)))
    })
}

/// What is appended is often a log of a pane, so a new file is private.
pub fn append(path: &GrantedPath, bytes: &[u8]) -> Result<()> {
    making_folders(path, "write", PRIVATE_FOLDER, |folder, name| {
        let mut options = OpenOptions::new();
        let mut file =
            folder.open_with(name, options.append(true).create(true).mode(0o600).custom_flags(libc::O_NONBLOCK))?;
        require_plain(&file.metadata()?)?;
        file.write_all(bytes)
    })
}

pub fn rename(path: &GrantedPath, to: &GrantedPath, may_be_folder: bool) -> Result<()> {
    let (from_folder, from) = beneath(path, "rename", |folder, name| {
        if folder.symlink_metadata(name)?.is_dir() && !may_be_folder {
            return Err(io::Error::new(ErrorKind::InvalidInput, "this grant lets files be renamed, but not folders"));
        }
        Ok((folder.try_clone()?, name.to_owned()))
    })?;
    making_folders(to, "rename to", SHARED_FOLDER, |folder, name| from_folder.rename(&from, folder, name))
}

/// Follows the links that stay inside what is granted.
pub fn resolve(path: &GrantedPath) -> Result<PathBuf> {
    beneath(path, "resolve", |folder, name| folder.canonicalize(name).and_then(|_| path.whole().canonicalize()))
}

pub fn remove(path: &GrantedPath) -> Result<()> {
    // A granted folder cannot be removed from within itself.
    if path.whole() == path.root && std::fs::remove_dir(&path.root).is_ok() {
        return Ok(());
    }
    beneath(path, "remove", |folder, name| match folder.symlink_metadata(name)?.is_dir() {
        true => folder.remove_dir(name),
        false => folder.remove_file(name),
    })
}

fn require_plain(found: &Metadata) -> io::Result<()> {
    found.is_file().then_some(()).ok_or_else(|| io::Error::new(ErrorKind::InvalidInput, "it is not a plain file"))
}

fn beneath<T>(path: &GrantedPath, verb: &str, act: impl FnOnce(&Dir, &Path) -> io::Result<T>) -> Result<T> {
    explained(path, verb, open(path, None).and_then(|(folder, name)| act(&folder, &name)))
}

/// Does the same as [`beneath`], after making the folders above the path with this mode.
fn making_folders<T>(
    path: &GrantedPath,
    verb: &str,
    mode: u32,
    act: impl FnOnce(&Dir, &Path) -> io::Result<T>,
) -> Result<T> {
    let done = open(path, Some(mode)).and_then(|(folder, name)| {
        let above = name.parent().unwrap_or(Path::new(""));
        if folder.open_dir(Path::new(".").join(above)).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            folder.create_dir_with(above, DirBuilder::new().recursive(true).mode(mode))?;
        }
        act(&folder, &name)
    });
    explained(path, verb, done)
}

fn explained<T>(path: &GrantedPath, verb: &str, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|error| {
        let cannot = format!("cannot {verb} {}", label(&path.whole().to_string_lossy(), 300));
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::not_found(format!("{cannot}: {error}")),
            ErrorKind::InvalidInput => Error::invalid(format!("{cannot}: {error}")),
            // cap-std's refusals are the ones that did not come from the system.
            ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                Error::denied(format!("{cannot}: a link leads out of the granted folder")).because(Cause::NotGranted)
            }
            _ => Error::failed(format!("{cannot}: {error}")),
        }
    })
}

/// The granted folder and the path within it. If what is granted is the file itself, that is the folder above.
fn open(GrantedPath { root, granted, rest }: &GrantedPath, new_folder_mode: Option<u32>) -> io::Result<(Dir, PathBuf)> {
    let open_ambient = |path: &Path| {
        if let Some(mode) = new_folder_mode {
            std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), mode).create(path)?;
        }
        Dir::open_ambient_dir(path, ambient_authority())
    };
    let is_itself = rest.as_os_str().is_empty();
    if is_itself && granted.as_os_str().is_empty() && !root.is_dir() {
        let real = root.canonicalize().unwrap_or_else(|_| root.clone());
        let (above, name) = real.parent().zip(real.file_name()).ok_or(ErrorKind::InvalidInput)?;
        return Ok((open_ambient(above)?, name.into()));
    }
    let mut folder = open_ambient(root)?;
    let mut steps = granted.iter().peekable();
    while let Some(step) = steps.next() {
        match folder.symlink_metadata(step) {
            Ok(found) if found.is_symlink() => return Err(ErrorKind::PermissionDenied.into()),
            Ok(found) if found.is_dir() => {}
            _ if is_itself && steps.peek().is_none() => return Ok((folder, step.into())),
            Err(_) if let Some(mode) = new_folder_mode => folder.create_dir_with(step, DirBuilder::new().mode(mode))?,
            _ => {}
        }
        folder = folder.open_dir(step)?;
    }
    Ok((folder, if is_itself { ".".into() } else { rest.clone() }))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;
    use lockpane_base::error::Code;

    #[test]
    fn links_are_followed_only_inside_what_is_granted() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |path: &str| scratch.path().join(path);
        fs::create_dir_all(at("repo/granted")).unwrap();
        ["secret", "repo/secret", "repo/granted/plain"].iter().for_each(|file| fs::write(at(file), "old").unwrap());
        let links = [("plain", "granted/in"), ("../secret", "granted/out"), (".", "wide"), ("secret", "file")];
        links.iter().for_each(|(target, link)| symlink(target, at("repo").join(link)).unwrap());

        let cases = [
            ("repo/granted", "", "in", true),
            ("repo/granted", "", "out", false),
            ("repo/granted/plain", "", "", true),
            ("repo", "granted", "in", true),
            ("repo", "granted/plain", "", true),
            ("repo", "granted", "out", false),
            ("repo", "wide", "secret", false),
            ("repo", "file", "", false),
        ];
        for (root, granted, rest, allowed) in cases {
            let path = GrantedPath { root: at(root), granted: granted.into(), rest: rest.into() };
            let expected = if allowed { Ok(()) } else { Err(Code::Denied) };
            assert_eq!(read(&path, 0, 9).map(drop).map_err(|error| error.code), expected, "{path:?}");
            assert_eq!(resolve(&path).map(drop).map_err(|error| error.code), expected, "{path:?}");
            assert_eq!(append(&path, b"more").map_err(|error| error.code), expected, "{path:?}");
            assert_eq!(write(&path, b"new").map_err(|error| error.code), expected, "{path:?}");
        }
        assert_eq!(fs::read(at("repo/secret")).unwrap(), b"old");
        assert!(at("repo/granted/in").is_symlink());
    }

    #[test]
    fn a_write_makes_its_folders_and_keeps_the_mode() {
        let scratch = tempfile::tempdir().unwrap();
        let path = GrantedPath { root: scratch.path().join("new"), granted: "a".into(), rest: "b/file".into() };
        write(&path, b"one").unwrap();
        fs::set_permissions(path.whole(), fs::Permissions::from_mode(0o750)).unwrap();
        write(&path, b"two").unwrap();
        assert_eq!(read(&path, 1, 9).unwrap(), b"wo");
        assert_eq!(path.whole().metadata().unwrap().permissions().mode() & 0o777, 0o750);
        assert_eq!(list(&GrantedPath { rest: "b".into(), ..path }).unwrap().len(), 1);
    }
}
