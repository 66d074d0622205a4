//! Carries out a file operation that the gate has allowed.
//!
//! Invariant: every path is opened beneath the granted folder through `cap-std`, so no link or race leads out of it.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt};

use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_services::GrantedPath;

/// This is half of what one message may hold, so that what is read can be written back.
const MAX_READ_BYTES: u32 = 512 << 10;

/// A listing is copied into the plugin's memory whole, within one call's deadline.
const MAX_LISTED: usize = 100_000;

pub fn read(path: &GrantedPath, offset: u64, length: u32) -> Result<Vec<u8>> {
    beneath(path, "read", |folder, name| {
        // The file is opened without blocking, in case it is a pipe.
        let mut file = folder.open_with(name, OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK))?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a plain file"));
        }
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset))?;
        file.take(length.min(MAX_READ_BYTES).into()).read_to_end(&mut bytes)?;
        Ok(bytes)
    })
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
    beneath(path, "write", |folder, name| {
        // The name is resolved first, so that writing through a link does not replace the link.
        let name = match folder.canonicalize(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => name.to_owned(),
            real => real?,
        };
        folder.create_dir_all(name.parent().unwrap_or(Path::new("")))?;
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

fn beneath<T>(path: &GrantedPath, verb: &str, act: impl FnOnce(&Dir, &Path) -> io::Result<T>) -> Result<T> {
    open(path, verb == "write").and_then(|(folder, name)| act(&folder, &name)).map_err(|error| {
        let cannot = format!("cannot {verb} {}", label(&path.whole().to_string_lossy(), 300));
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::not_found(format!("{cannot}: {error}")),
            ErrorKind::InvalidInput => Error::invalid(format!("{cannot}: {error}")),
            // cap-std's refusals are the ones that did not come from the system.
            ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                Error::denied(format!("{cannot}: a link leads out of the granted folder"))
            }
            _ => Error::failed(format!("{cannot}: {error}")),
        }
    })
}

/// The granted folder and the path within it. If what is granted is the file itself, that is the folder above.
fn open(GrantedPath { root, granted, rest }: &GrantedPath, create: bool) -> io::Result<(Dir, PathBuf)> {
    let open_ambient = |path: &Path| {
        if create {
            std::fs::create_dir_all(path)?;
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
            Err(_) if create => folder.create_dir(step)?,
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
