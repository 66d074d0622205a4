//! Makes a connection that has been allowed, directly or through the person's own proxy.
//!
//! Invariant: a name is resolved once, after it has been allowed, and what is dialled is among the addresses checked.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use ureq::ProxyProtocol;

use super::Refusal;
use super::request::{MAX_HEAD_BYTES, Plain, Request};
use lockpane_base::hosts::{Destination, Host, is_public};
use lockpane_marketplace::net::{Route, choose_proxy};
use lockpane_session::confine::Listed;

/// One address that drops packets must not keep the next from being tried.
const ADDRESS_PATIENCE: Duration = Duration::from_secs(10);
const PROXY_PATIENCE: Duration = Duration::from_secs(60);

/// The head of a plain request has been sent on the connection that this returns.
pub async fn dial(Request { to, plain }: &Request, listed: Listed) -> Result<TcpStream, Refusal> {
    let unreachable = |why: &dyn std::fmt::Display| Refusal::Unreachable(format!("cannot reach {to}: {why}"));
    let url = format!("{}://{to}", if plain.is_some() { "http" } else { "https" });
    let uri = url.parse().map_err(|error| unreachable(&error))?;
    let connected = match choose_proxy(&uri, |name| std::env::var(name).ok()).map_err(|why| unreachable(&why))? {
        Some(route) => {
            let through = timeout(PROXY_PATIENCE, through_proxy(&route, to, plain.as_ref())).await;
            through
                .unwrap_or_else(|late| Err(late.into()))
                .map_err(|error| io::Error::other(format!("{route}: {error}")))
        }
        None => {
            let addresses = checked(to, resolve(to).await.map_err(|error| unreachable(&error))?, listed)?;
            async { send_head(connect(addresses).await?, plain.as_ref()).await }.await
        }
    };
    connected.map_err(|error| unreachable(&error))
}

async fn resolve(to: &Destination) -> io::Result<Vec<SocketAddr>> {
    let at = |address: IpAddr| SocketAddr::new(address, to.port);
    Ok(match &to.host {
        Host::Address(address) => vec![at(*address)],
        host if host.is_loopback() => vec![at(Ipv4Addr::LOCALHOST.into()), at(Ipv6Addr::LOCALHOST.into())],
        Host::Name(name) => lookup_host((name.as_str(), to.port)).await?.collect(),
    })
}

/// Whoever owns a name chooses its address. Only `localhost` and an address itself show the person where they lead.
fn checked(to: &Destination, found: Vec<SocketAddr>, listed: Listed) -> Result<Vec<SocketAddr>, Refusal> {
    let is_plain = matches!(to.host, Host::Address(_)) || to.host.is_loopback() || listed == Listed::AtAnyAddress;
    match found.iter().any(|address| !is_plain && !is_public(address.ip())) {
        true => Err(Refusal::Forbidden(format!(
            "{} leads to a private address; the person can open the pane with `--allow {to}`",
            to.host
        ))),
        false => Ok(found),
    }
}

async fn connect(addresses: impl IntoIterator<Item = SocketAddr>) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("it has no address");
    for address in addresses {
        match timeout(ADDRESS_PATIENCE, TcpStream::connect(address)).await.unwrap_or_else(|late| Err(late.into())) {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

async fn send_head(mut stream: TcpStream, plain: Option<&Plain>) -> io::Result<TcpStream> {
    if let Some(plain) = plain {
        stream.write_all(&plain.head("", "")).await?;
    }
    Ok(stream)
}

async fn through_proxy(Route { proxy, .. }: &Route, to: &Destination, plain: Option<&Plain>) -> io::Result<TcpStream> {
    if proxy.protocol() != ProxyProtocol::Http {
        return Err(io::Error::other("a confined pane can use only a proxy that starts with http://"));
    }
    let login = proxy.username().map_or(String::new(), |user| {
        let pair = format!("{user}:{}", proxy.password().unwrap_or_default());
        format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair))))
    });
    let mut stream = connect(lookup_host((proxy.host().trim_matches(['[', ']']), proxy.port())).await?).await?;
    // Proxies often refuse a tunnel to port 80. But one must not be sent what follows a body, which could name any host.
    if let Some(plain) = plain.filter(|plain| plain.length.is_some()) {
        stream.write_all(&plain.head(&format!("http://{to}"), &login)).await?;
        return Ok(stream);
    }
    open_tunnel(&mut stream, to, &login).await?;
    send_head(stream, plain).await
}

/// Asks an HTTP proxy for a tunnel. An error holds the status line of its refusal.
pub async fn open_tunnel(proxy: &mut TcpStream, to: &Destination, login: &str) -> io::Result<()> {
    proxy.write_all(format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{login}\r\n").as_bytes()).await?;
    let mut head = Vec::new();
    // The bytes after the head belong to the tunnel, and must stay unread.
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
        head.push(proxy.read_u8().await?);
    }
    let head = String::from_utf8_lossy(&head);
    match head.lines().next().and_then(|line| line.split_once(' ')).map_or("", |(_, status)| status) {
        status if status.starts_with('2') => Ok(()),
        status => Err(io::Error::other(status.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_lead_to_a_private_address_only_if_the_person_listed_it() {
        let cases = [
            ("a.test:1", "203.0.113.1", Listed::AtPublicAddresses, true),
            ("a.test:1", "203.0.113.1 127.0.0.1", Listed::AtPublicAddresses, false),
            ("a.test:1", "::ffff:169.254.169.254", Listed::AtPublicAddresses, false),
            ("a.localhost:1", "::1", Listed::AtPublicAddresses, false),
            ("a.test:1", "10.0.0.1", Listed::AtAnyAddress, true),
            ("localhost:1", "127.0.0.1", Listed::AtPublicAddresses, true),
            ("10.0.0.1:1", "10.0.0.1", Listed::AtPublicAddresses, true),
        ];
        for (to, addresses, listed, is_dialled) in cases {
            let found = addresses.split(' ').map(|address| SocketAddr::new(address.parse().unwrap(), 1)).collect();
            let outcome = checked(&Destination::parse(to, None).unwrap(), found, listed);
            assert_eq!(outcome.is_ok(), is_dialled, "{to} at {addresses}");
        }
    }
}
