//! Takes the connections of one pane, in both directions, and copies their bytes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, net};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest, sink};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Refusal;
use super::dial::dial;
use super::permission::Permission;
use super::request::{self, MAX_HEAD_BYTES, Parsed, Request, SOCKS};
use lockpane_base::hosts::Destination;
use lockpane_session::confine::orders::RelaySpec;
use lockpane_session::confine::ports::Outside;

/// Further connections wait their turn.
const MAX_CONNECTIONS: usize = 1024;

const FIRST_BUFFER_BYTES: usize = 1 << 10;
const BUFFER_BYTES: usize = 64 << 10;
const HEAD_PATIENCE: Duration = Duration::from_secs(60);
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// Closing with input unread would discard the reply, so a refused program has this long to read it.
const LINGER: Duration = Duration::from_secs(2);

/// A program that waits for an answer is looked at this often. If it has closed its side, it has given up.
const BRIEF_WAIT: Duration = Duration::from_secs(1);

/// A listener with no destination is the proxy's.
pub async fn serve(
    spec: RelaySpec,
    link: Outside,
    listeners: Vec<(Option<Destination>, net::TcpListener)>,
    published: Vec<net::TcpListener>,
) -> io::Result<()> {
    let (permission, link) = (Arc::new(Permission::new(spec)), Arc::new(Mutex::new(link)));
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    for (destination, listener) in listeners {
        let permission = permission.clone();
        accept(listener, places.clone(), move |stream| {
            let (client, destination, permission) =
                (Client { stream, unread: Vec::new() }, destination.clone(), permission.clone());
            async move {
                match destination {
                    None => client.proxy(&permission).await,
                    Some(to) => client.forward(to, &permission).await,
                }
            }
        })?;
    }
    for listener in published {
        let (port, link) = (listener.local_addr()?.port(), link.clone());
        accept(listener, places.clone(), move |stream| lead_inside(stream, port, link.clone()))?;
    }
    std::future::pending().await
}

fn accept<F: Future<Output = io::Result<()>> + Send + 'static>(
    listener: net::TcpListener,
    places: Arc<Semaphore>,
    handle: impl Fn(TcpStream) -> F + Send + 'static,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    // Each connection inherits this.
    rustix::net::sockopt::set_tcp_nodelay(&listener, true)?;
    let listener = TcpListener::from_std(listener)?;
    tokio::spawn(async move {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            let place = places.clone().acquire_owned().await;
            let work = handle(stream);
            tokio::spawn(async move { (work.await, place).0 });
        }
    });
    Ok(())
}

async fn lead_inside(mut outside: TcpStream, port: u16, link: Arc<Mutex<Outside>>) -> io::Result<()> {
    let inside = tokio::task::spawn_blocking(move || link.lock().connect_inside(port)).await??;
    inside.set_nonblocking(true).and(inside.set_nodelay(true))?;
    join(&mut outside, &mut TcpStream::from_std(inside)?).await
}

async fn join(one: &mut TcpStream, other: &mut TcpStream) -> io::Result<()> {
    let ((mut from_one, mut to_one), (mut from_other, mut to_other)) = (one.split(), other.split());
    let has_one_ended = AtomicBool::new(false);
    let pass_on = async |from: &mut ReadHalf<'_>, to: &mut WriteHalf<'_>| {
        pump(from, to).await?;
        // After the second, both sockets are closed, which says the same.
        if has_one_ended.swap(true, Ordering::Relaxed) { Ok(()) } else { to.shutdown().await }
    };
    tokio::try_join!(pass_on(&mut from_one, &mut to_other), pass_on(&mut from_other, &mut to_one)).map(drop)
}

/// Most connections carry little, and clearing a whole buffer for each would be a fifth of their cost.
async fn pump(from: &mut (impl AsyncRead + Unpin), to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(FIRST_BUFFER_BYTES);
    while from.read_buf(&mut buffer).await? > 0 {
        to.write_all(&buffer).await?;
        let is_full = buffer.len() == buffer.capacity();
        buffer.clear();
        buffer.reserve(if is_full { BUFFER_BYTES } else { 0 });
    }
    Ok(())
}

/// A connection from a program in the pane.
struct Client {
    stream: TcpStream,
    /// It has sent these bytes, and they have yet to be parsed or passed on.
    unread: Vec<u8>,
}

impl Client {
    async fn proxy(mut self, permission: &Arc<Permission>) -> io::Result<()> {
        let first = self.read(|bytes| Ok(bytes.first().map(|&first| (first, 0)))).await?;
        let reply = if first == Ok(SOCKS) { request::socks_reply } else { request::http_reply };
        let request = match first {
            Ok(SOCKS) => {
                let greeting = self.read(request::socks_greeting).await?.map_err(io::Error::other)?;
                self.stream.write_all(&greeting).await?;
                self.read(request::socks).await?
            }
            _ => self.read(request::http).await?,
        };
        let reached = match &request {
            Ok(request) => self.reach(request, permission).await,
            Err(why) => Err(Refusal::Malformed(why.clone())),
        };
        match (reached, request.ok().and_then(|request| request.plain)) {
            (Err(refusal), _) => {
                self.stream.write_all(&reply(Some(&refusal))).await?;
                self.stream.shutdown().await?;
                timeout(LINGER, pump(&mut self.stream, &mut sink())).await?
            }
            (Ok(server), None) => {
                self.stream.write_all(&reply(None)).await?;
                self.tunnel(server).await
            }
            (Ok(server), Some(plain)) => match plain.length {
                Some(length) => self.exchange(server, length).await,
                None => self.tunnel(server).await,
            },
        }
    }

    /// The protocol is not known, so a refusal can only close the connection.
    async fn forward(self, to: Destination, permission: &Arc<Permission>) -> io::Result<()> {
        match self.reach(&Request { to, plain: None }, permission).await {
            Ok(server) => self.tunnel(server).await,
            Err(_) => Ok(()),
        }
    }

    async fn read<T>(&mut self, parse: impl Fn(&[u8]) -> Parsed<T>) -> io::Result<Result<T, String>> {
        loop {
            match parse(&self.unread) {
                Ok(Some((parsed, taken))) => {
                    self.unread.drain(..taken);
                    return Ok(Ok(parsed));
                }
                Ok(None) if self.unread.len() < MAX_HEAD_BYTES => self.unread.reserve(4 << 10),
                Ok(None) => return Ok(Err(format!("a request's head is limited to {} KiB", MAX_HEAD_BYTES >> 10))),
                Err(why) => return Ok(Err(why)),
            }
            if timeout(HEAD_PATIENCE, self.stream.read_buf(&mut self.unread)).await?? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    async fn reach(&self, request: &Request, permission: &Arc<Permission>) -> Result<TcpStream, Refusal> {
        // A yes may come hours later. What the program has given up on must not keep its place, or be sent then.
        let given_up = async {
            loop {
                tokio::time::sleep(BRIEF_WAIT).await;
                let ready = timeout(Duration::ZERO, self.stream.ready(Interest::READABLE)).await;
                if ready.is_ok_and(|ready| ready.is_ok_and(|ready| ready.is_read_closed())) {
                    return Refusal::Forbidden(format!("the person has yet to answer about {}", request.to));
                }
            }
        };
        let listed = tokio::select! {
            biased;
            listed = permission.to_reach(&request.to) => listed?,
            refusal = given_up => return Err(refusal),
        };
        dial(request, listed).await
    }

    async fn tunnel(mut self, mut server: TcpStream) -> io::Result<()> {
        server.write_all(&self.unread).await?;
        join(&mut self.stream, &mut server).await
    }

    /// Passes on one request's body and its response. Nothing that the program sends after that body goes anywhere.
    async fn exchange(mut self, mut server: TcpStream, length: u64) -> io::Result<()> {
        let ((from_client, mut to_client), (mut from_server, mut to_server)) = (self.stream.split(), server.split());
        let mut from_client = (&self.unread[..]).chain(from_client);
        let upload = async {
            // A server may answer and hang up before it has the whole body, and its answer still counts.
            let _ = pump(&mut (&mut from_client).take(length), &mut to_server).await;
            let _ = pump(&mut from_client, &mut sink()).await;
            let _ = to_server.shutdown().await;
            std::future::pending().await
        };
        tokio::select! {
            never = upload => never,
            copied = pump(&mut from_server, &mut to_client) => copied,
        }
    }
}
