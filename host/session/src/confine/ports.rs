//! The only way between a confined pane's network and the machine's: sockets that are opened inside and handed out.
//!
//! Invariant: the relay takes listeners only before the pane's program starts, and puts each of their connections
//! through the same checks. So nothing that is handed to it can widen what the pane may reach.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use crate::keeper::link::{receive, send};
use lockpane_base::hosts::{Destination, Host};

/// A connection on loopback takes longer only if the server has stopped accepting them.
const DIAL_PATIENCE: Duration = Duration::from_secs(5);

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// What a descriptor is for.
#[derive(Clone, Serialize, Deserialize)]
pub enum Purpose {
    /// It is no listener, but the link over which commits are handed over.
    Commits,
    /// These are no sockets, but the pane's mount namespace and the list of its mounts.
    Namespace,
    MountTable,
    Forward(Destination),
    /// This one is handed out last. It gets no reply, since it is then the relay's turn to ask.
    Proxy,
}

/// The end of the link that the pane's first process holds.
pub struct Inside(pub UnixStream);

/// The end that the relay holds.
pub struct Outside(pub UnixStream);

impl Inside {
    pub fn open_link_for_commits(&self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        self.hand_out(&Purpose::Commits, theirs).map(|()| ours)
    }

    pub fn hand_out(&self, purpose: &Purpose, descriptor: impl AsFd) -> io::Result<()> {
        send(&self.0, purpose, &[descriptor.as_fd()])?;
        receive::<()>(&self.0).map(drop)
    }

    /// Returns the proxy's address.
    pub fn hand_out_listeners(&self, forwarded: &[Destination]) -> io::Result<SocketAddr> {
        for destination in forwarded {
            let addresses = match destination.host {
                Host::Address(address) => vec![address],
                Host::Name(_) => LOOPBACK.into(),
            };
            // A port below 1024 cannot be bound without a privilege, and is then reached only through the proxy.
            for listener in addresses.into_iter().flat_map(|address| TcpListener::bind((address, destination.port))) {
                self.hand_out(&Purpose::Forward(destination.clone()), listener)?;
            }
        }
        let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        send(&self.0, &Purpose::Proxy, &[proxy.as_fd()])?;
        proxy.local_addr()
    }

    /// Connects to a port inside whenever the relay asks, for as long as the link lasts.
    pub fn serve_published_ports(&self) -> io::Result<()> {
        loop {
            let (port, _) = receive::<u16>(&self.0)?;
            let dial = |address| TcpStream::connect_timeout(&SocketAddr::new(address, port), DIAL_PATIENCE).ok();
            let stream = LOOPBACK.into_iter().find_map(dial);
            send(&self.0, &(), &Vec::from_iter(stream.as_ref().map(AsFd::as_fd)))?;
        }
    }
}

impl Outside {
    pub fn take_sockets(&self) -> io::Result<Vec<(Purpose, OwnedFd)>> {
        let mut listeners = Vec::new();
        loop {
            let (purpose, mut fds) = receive::<Purpose>(&self.0)?;
            listeners.push((purpose.clone(), fds.pop().ok_or(io::ErrorKind::InvalidData)?));
            match purpose {
                Purpose::Proxy => return Ok(listeners),
                _ => send(&self.0, &(), &[])?,
            }
        }
    }

    pub fn connect_inside(&mut self, port: u16) -> io::Result<TcpStream> {
        send(&self.0, &port, &[])?;
        let ((), mut fds) = receive(&self.0)?;
        Ok(fds.pop().ok_or(io::ErrorKind::ConnectionRefused)?.into())
    }
}
