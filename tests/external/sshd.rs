//! A real sshd on loopback, behind a wire that a test can cut, stall and mend.
// Each test uses its own part of this.
#![allow(dead_code)]

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::support::TestServer;

/// The name under which `ssh` reaches it.
pub const HOST: &str = "box";

const SSHD: &str = "/usr/sbin/sshd";

/// Dropping it ends every connection.
pub struct Sshd {
    folder: PathBuf,
    port: u16,
    wire: Arc<Mutex<Wire>>,
}

#[derive(Default)]
struct Wire {
    is_cut: bool,
    is_gone: bool,
    connections: Vec<Connection>,
}

struct Connection {
    socket: TcpStream,
    sshd: Child,
    is_stalled: bool,
}

impl Sshd {
    /// A login gets the home and the whole environment of `far`, and bash as its shell.
    pub fn start(far: &TestServer) -> Self {
        let folder = far.path("sshd");
        let variables = far.env.iter().map(|(name, value)| format!("{name}={value}"));
        let enter = format!(
            "cd {} && exec env -i {} SSH_CONNECTION=\"$SSH_CONNECTION\" ${{SSH_TTY:+\"SSH_TTY=$SSH_TTY\"}} /bin/bash",
            far.env["HOME"],
            shell_words::join(variables)
        );
        let login = far.write("sshd/login", format!("{enter} ${{SSH_ORIGINAL_COMMAND:+-c \"$SSH_ORIGINAL_COMMAND\"}}"));
        for key in ["host", "user"] {
            keygen(&["-t", "ed25519", "-N", ""], &folder.join(key));
        }
        let (at, login, home) = (folder.display(), login.display(), &far.env["HOME"]);
        let settings = format!(
            "HostKey {at}/host\nAuthorizedKeysFile {at}/user.pub\nStrictModes no\nUsePAM no\nPermitUserRC no\n\
             AuthenticationMethods publickey\nDisableForwarding yes\nPrintMotd no\nPrintLastLog no\n\
             SetEnv HOME={home}\nForceCommand /bin/sh {login}\n"
        );
        let config = far.write("sshd/config", settings);
        // Root's sshd insists on this folder, which its service would otherwise have made.
        let _ = fs::create_dir("/run/sshd");

        let (listener, wire) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Wire::default())));
        let (port, theirs) = (listener.local_addr().unwrap().port(), wire.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !theirs.lock().is_gone) {
                serve(socket, &config, &theirs);
            }
        });
        Self { folder, port, wire }
    }

    /// Puts an `ssh` on `near`'s `PATH` that knows [`HOST`], and reads nothing of the real user's.
    pub fn introduce_to(&self, near: &TestServer) {
        let host_key = fs::read_to_string(self.folder.join("host.pub")).unwrap();
        let known = near.write("ssh/known", format!("{HOST} {host_key}"));
        let settings = format!(
            "HostName 127.0.0.1\nPort {}\nHostKeyAlias {HOST}\nUserKnownHostsFile {}\nIdentityFile {}/user\n\
             IdentitiesOnly yes\nIdentityAgent none\n",
            self.port,
            known.display(),
            self.folder.display()
        );
        let config = near.write("ssh/config", settings);
        near.script("ssh", &format!("exec /usr/bin/ssh -F {} \"$@\"", config.display()));
    }

    /// From now on, `ssh` has to ask for this.
    pub fn lock_key_with(&self, passphrase: &str) {
        keygen(&["-p", "-a", "1", "-P", "", "-N", passphrase], &self.folder.join("user"));
    }

    pub fn refuse_key(&self) {
        fs::write(self.folder.join("user.pub"), "").unwrap();
    }

    /// Closes every connection, and any new one until [`Self::mend`].
    pub fn cut(&self) {
        let mut wire = self.wire.lock();
        wire.is_cut = true;
        wire.connections.iter().for_each(|connection| drop(connection.socket.shutdown(Shutdown::Both)));
    }

    /// The present connections stay open and carry nothing more. New ones are closed until [`Self::mend`].
    pub fn stall(&self) {
        let mut wire = self.wire.lock();
        wire.is_cut = true;
        wire.connections.iter_mut().for_each(|connection| connection.is_stalled = true);
    }

    pub fn mend(&self) {
        self.wire.lock().is_cut = false;
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.cut();
        let mut wire = self.wire.lock();
        wire.is_gone = true;
        for connection in &mut wire.connections {
            let _ = connection.sshd.kill().and_then(|()| connection.sshd.wait());
        }
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn keygen(options: &[&str], file: &Path) {
    let made = Command::new("ssh-keygen").arg("-q").args(options).arg("-f").arg(file).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
}

/// Each connection gets an sshd of its own, as under inetd, so there is no second port to find.
fn serve(socket: TcpStream, config: &Path, wire: &Arc<Mutex<Wire>>) {
    let mut held = wire.lock();
    if held.is_cut {
        return;
    }
    let (ours, theirs) = UnixStream::pair().unwrap();
    let mut sshd = Command::new(SSHD);
    sshd.arg("-i").arg("-f").arg(config).arg("-E").arg(config.with_file_name("log"));
    sshd.stdin(OwnedFd::from(theirs.try_clone().unwrap())).stdout(OwnedFd::from(theirs));
    let sshd = sshd.spawn().expect("sshd is installed; run .ci/tools");
    socket.set_nodelay(true).unwrap();
    let index = held.connections.len();
    held.connections.push(Connection { socket: socket.try_clone().unwrap(), sshd, is_stalled: false });

    let (up, down) = (wire.clone(), wire.clone());
    let (from_ssh, to_sshd) = (socket.try_clone().unwrap(), ours.try_clone().unwrap());
    std::thread::spawn(move || carry(&from_ssh, &to_sshd, &up, index).then(|| to_sshd.shutdown(Shutdown::Both)));
    std::thread::spawn(move || carry(&ours, &socket, &down, index).then(|| socket.shutdown(Shutdown::Both)));
}

/// Returns whether the other end is to learn that this one has closed.
fn carry(mut from: impl Read, mut to: impl Write, wire: &Mutex<Wire>, index: usize) -> bool {
    let (mut buffer, is_stalled) = (vec![0; 64 << 10], || wire.lock().connections[index].is_stalled);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if !is_stalled() && to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    !is_stalled()
}
