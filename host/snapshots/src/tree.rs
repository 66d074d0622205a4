//! Reaches the paths of a project one name at a time.
//!
//! Invariant: no link is followed, so nothing outside the project is read or written, however the project changes
//! meanwhile.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, fstat, openat, readlinkat, statat};
use rustix::io::Errno;

/// The project's own folder has a mode too, which is kept under this path.
pub(crate) const TOP: &[u8] = b".";

pub(crate) struct Tree {
    pub top: OwnedFd,
    /// Paths mostly come in order, so the last folder is often the next one too.
    last: Option<(Vec<u8>, OwnedFd)>,
}

impl Tree {
    /// It is `None` if the project has gone, or its path now leads somewhere else.
    pub fn open(root: &Path) -> io::Result<Option<Self>> {
        match root.canonicalize().and_then(|real| Ok((real, open_folder(CWD, root.as_os_str().as_bytes())?))) {
            Ok((real, top)) => Ok((real == root).then_some(Self { top, last: None })),
            Err(error) if Errno::from_io_error(&error).is_some_and(is_absent) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns the folder that holds the path, and the path's name there.
    pub fn parent<'a>(&mut self, path: &'a [u8]) -> rustix::io::Result<(BorrowedFd<'_>, &'a [u8])> {
        let (folder, name) = split(path);
        if folder.is_empty() {
            return Ok((self.top.as_fd(), name));
        }
        let last = match self.last.take().filter(|(last, _)| last == folder) {
            Some(last) => last,
            None => {
                let top = rustix::io::fcntl_dupfd_cloexec(&self.top, 0)?;
                (folder.to_owned(), folder.split(|&byte| byte == b'/').try_fold(top, open_folder)?)
            }
        };
        Ok((self.last.insert(last).1.as_fd(), name))
    }

    /// Call this once a folder has been removed or replaced.
    pub fn forget_folder(&mut self) {
        self.last = None;
    }
}

pub(crate) fn open_folder(parent: impl AsFd, name: &[u8]) -> rustix::io::Result<OwnedFd> {
    openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

pub(crate) fn stat(parent: impl AsFd, name: &[u8]) -> rustix::io::Result<Option<Stat>> {
    statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)
        .map(Some)
        .or_else(|it| if is_absent(it) { Ok(None) } else { Err(it) })
}

/// The path is not there as it was named, perhaps because a link or a file has taken a folder's place.
pub(crate) fn is_absent(errno: Errno) -> bool {
    matches!(errno, Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
}

/// They are sorted.
pub(crate) fn names(folder: impl AsFd) -> rustix::io::Result<Vec<Vec<u8>>> {
    let entries = Dir::read_from(folder)?.map(|entry| Ok(entry?.file_name().to_bytes().to_owned()));
    let mut names = entries.collect::<rustix::io::Result<Vec<_>>>()?;
    names.retain(|name| name != b"." && name != b"..");
    names.sort_unstable();
    Ok(names)
}

/// Opens a regular file, and never waits for a pipe that has taken its place.
pub(crate) fn open_file(parent: impl AsFd, name: &[u8]) -> rustix::io::Result<(File, Stat)> {
    let file = openat(parent, name, OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    let stat = fstat(&file)?;
    if file_type(&stat) == FileType::RegularFile { Ok((file.into(), stat)) } else { Err(Errno::NOENT) }
}

/// It gives one byte more than `limit` if there is more.
pub(crate) fn read(file: File, stat: &Stat, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(stat.st_size.cast_unsigned().min(limit) as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_link(parent: impl AsFd, name: &[u8]) -> rustix::io::Result<Vec<u8>> {
    Ok(readlinkat(parent, name, Vec::new())?.into_bytes())
}

/// Returns the start of a regular file that is named by its full path.
pub(crate) fn read_start(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let (file, stat) = open_file(CWD, path.as_os_str().as_bytes()).ok()?;
    read(file, &stat, limit).ok()
}

pub(crate) fn file_type(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub(crate) fn is_folder(stat: &Stat) -> bool {
    file_type(stat) == FileType::Directory
}

#[allow(clippy::useless_conversion, reason = "a mode has 16 bits on macOS")]
pub(crate) fn permissions(stat: &Stat) -> u32 {
    u32::from(stat.st_mode) & 0o7777
}

pub(crate) fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.iter().rposition(|&byte| byte == b'/').map_or((&[], path), |at| (&path[..at], &path[at + 1..]))
}

pub(crate) fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.to_owned() } else { [folder, b"/", name].concat() }
}

/// The folders above the path, outermost first, without the top.
pub(crate) fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..path.len()).filter(|&at| path[at] == b'/').map(|at| &path[..at])
}

pub(crate) fn full_path(root: &Path, path: &[u8]) -> PathBuf {
    if path.is_empty() { root.to_owned() } else { root.join(OsStr::from_bytes(path)) }
}
