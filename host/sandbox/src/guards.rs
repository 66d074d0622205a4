//! Puts a read-only mount back after its place in the project has been replaced or removed from outside, as by an editor
//! or by `git clean`. The kernel drops the mount then, and says so to whoever watches the pane's list of mounts.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use lockpane_session::confine::GUARD_COMMAND;
use lockpane_session::confine::orders::identity;

use crate::placeholders::Placeholders;

/// git removes a file and then makes it again, and would fail if it found a placeholder there.
const TIME_TO_RETURN: Duration = Duration::from_millis(100);

/// This request gives the user namespace that owns another namespace.
const NS_GET_USERNS: libc::Ioctl = 0xb701;

pub struct Guards {
    pub namespace: OwnedFd,
    pub table: OwnedFd,
    pub places: Vec<(PathBuf, bool)>,
}

impl Guards {
    pub fn renew(&self, placeholders: &mut Placeholders) {
        let _ = self.mount();
        if self.places.iter().any(|(path, _)| !path.exists()) {
            std::thread::sleep(TIME_TO_RETURN);
        }
        let _ = placeholders.hold_all();
        let _ = self.mount();
    }

    /// Only a process with one thread can enter a namespace.
    fn mount(&self) -> io::Result<()> {
        let mut command = Command::new("/proc/self/exe");
        command.arg(GUARD_COMMAND).arg(serde_json::to_string(&self.places)?);
        command.stdin(Stdio::from(self.namespace.try_clone()?)).status().map(drop)
    }
}

/// Enters the mount namespace on standard input, and mounts on each of the places that has no mount.
pub fn put_back(places: &str) -> anyhow::Result<ExitCode> {
    let (places, namespace): (Vec<(PathBuf, bool)>, _) = (serde_json::from_str(places)?, io::stdin().as_raw_fd());
    // SAFETY: these calls take only descriptors. The first fails if this is in that user namespace already.
    unsafe {
        libc::setns(libc::ioctl(namespace, NS_GET_USERNS), libc::CLONE_NEWUSER);
        checked(libc::setns(namespace, libc::CLONE_NEWNS))?;
    }
    let is_bare = |path: &Path| !path.is_symlink() && identity(path).is_ok_and(|(_, is_mounted)| !is_mounted);
    for (path, is_read_only) in places.iter().filter(|(path, _)| is_bare(path)) {
        // The bind takes the mounts beneath it along, so even one that a link leads astray uncovers nothing.
        let bound = mount(path, libc::MS_BIND | libc::MS_REC);
        let read_only = libc::MS_REMOUNT | libc::MS_BIND | libc::MS_RDONLY | libc::MS_NOSUID | libc::MS_NODEV;
        let _ = bound.and_then(|()| if *is_read_only { mount(path, read_only) } else { Ok(()) });
    }
    Ok(ExitCode::SUCCESS)
}

fn mount(path: &Path, flags: libc::c_ulong) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: the path is a whole string, and these flags need neither a type nor data.
    checked(unsafe { libc::mount(path.as_ptr(), path.as_ptr(), std::ptr::null(), flags, std::ptr::null()) })
}

fn checked(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
