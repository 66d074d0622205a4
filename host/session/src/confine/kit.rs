//! A kit is the one folder of lockpane's that a confined program sees. It holds the pane's socket, the `lockpane`
//! command and the instructions for starting the program.
//!
//! Invariant: the folder and the socket last exactly as long as the program that they were made for.

use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tokio::sync::oneshot;

use super::{refuse, shown};
use lockpane_base::error::Result;
use lockpane_system::config::{Paths, claim_folder, create_private_folder, is_private_folder};

/// This variable is set in a confined pane's environment.
pub(super) const MARK: &str = "LOCKPANE_CONFINED";

/// This path leads to the kit from inside, for a program whose environment has been emptied.
pub(super) const FIXED_PLACE: &str = "/run/lockpane-pane";

const SOCKET: &str = "socket";

pub struct Kit {
    folder: PathBuf,
    binary: PathBuf,
    socket: Option<PaneSocket>,
    _closes_socket: oneshot::Sender<()>,
}

/// Whoever connects to this is the pane that it was made for.
pub struct PaneSocket {
    pub listener: UnixListener,
    /// Resolves when the pane's program has gone.
    pub closed: oneshot::Receiver<()>,
}

impl Kit {
    pub fn new(paths: &Paths, keeper: u32) -> Result<Self> {
        // A sandbox keeps the folder that was mounted in it, so one that a logout had deleted could not be made again.
        let lasting = Some(paths.spare_runtime()).filter(|folder| claim_folder(folder).is_ok());
        let folder =
            kits_in(lasting.as_ref().unwrap_or(&paths.runtime), keeper).join(format!("{:08x}", fastrand::u32(..)));
        let make = || {
            create_private_folder(&folder.join("bin"))?;
            let kit = Self::open(folder.clone())?;
            symlink(&kit.binary, folder.join("bin/lockpane"))?;
            Ok(kit)
        };
        make().map_err(|error: io::Error| refuse(format!("cannot make its socket in {}: {error}", shown(&folder))))
    }

    /// Listens in a kit's folder. A server that takes over a running program calls this to give it its socket back.
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        let _ = fs::remove_file(folder.join(SOCKET));
        let listener = UnixListener::bind(folder.join(SOCKET))?;
        listener.set_nonblocking(true)?;
        let (_closes_socket, closed) = oneshot::channel();
        let binary = lockpane_system::os::installed_binary()?;
        Ok(Self { folder, binary, socket: Some(PaneSocket { listener, closed }), _closes_socket })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn take_socket(&mut self) -> Option<PaneSocket> {
        self.socket.take()
    }

    pub(super) fn binary(&self) -> &Path {
        &self.binary
    }

    pub(super) fn socket_path(&self) -> PathBuf {
        self.folder.join(SOCKET)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, bytes).map_err(|error| refuse(format!("cannot write {}: {error}", shown(&path))))?;
        Ok(path)
    }
}

impl Drop for Kit {
    fn drop(&mut self) {
        // The program outlives a server that crashes, so a panic must leave its kit in place.
        if !std::thread::panicking() {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

/// The socket of the confined pane that this process is in.
pub fn own_socket() -> Option<PathBuf> {
    let named = env::var_os(MARK).and(env::var_os("LOCKPANE_SOCKET")).map(PathBuf::from);
    // This tests for the folder and not the socket, so that a pane whose server has gone still counts as confined.
    named.or_else(|| Path::new(FIXED_PLACE).is_dir().then(|| Path::new(FIXED_PLACE).join(SOCKET)))
}

/// The folders of all of a session's kits.
pub fn kit_folders(paths: &Paths, keeper: u32) -> Vec<PathBuf> {
    let places = [Some(paths.runtime.clone()), Some(paths.spare_runtime()).filter(|spare| is_private_folder(spare))];
    let entries = places.into_iter().flatten().flat_map(|place| fs::read_dir(kits_in(&place, keeper))).flatten();
    entries.flatten().map(|entry| entry.path()).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// Removes what a session's server left behind.
pub fn remove_kits(paths: &Paths, keeper: u32) {
    let _ = fs::remove_dir_all(kits_in(&paths.runtime, keeper));
    let spare = paths.spare_runtime();
    if is_private_folder(&spare) {
        let _ = fs::remove_dir_all(kits_in(&spare, keeper)).and_then(|()| fs::remove_dir(&spare));
    }
}

fn kits_in(folder: &Path, keeper: u32) -> PathBuf {
    folder.join(format!("panes-{keeper}"))
}
