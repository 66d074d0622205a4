//! Carries out an HTTP request that the gate has allowed.
//!
//! Redirects are not followed, since the gate has seen only the first host.

use std::io::{Cursor, Read};
use std::path::Path;
use std::time::Duration;

use ureq::http::{HeaderMap, Request, header};

use crate::under_test::{HttpReply, HttpRequest, exchange};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_marketplace::net::{self, Cancel, Timeouts};

/// The limit is for one plugin. Each request takes a thread.
pub const MAX_IN_FLIGHT: usize = 8;

const LONGEST_TIMEOUT: Duration = Duration::from_secs(120);

/// This stands for no limit on the whole exchange.
const FOREVER: Duration = Duration::from_secs(u32::MAX as u64);

const PIECE_BYTES: usize = 64 << 10;

/// A request that is well formed, and where it would go.
pub struct Prepared {
    request: Request<Vec<u8>>,
    pub host: String,
    /// This is `None` for the scheme's default port.
    pub port: Option<u16>,
}

impl Prepared {
    pub fn new(method: &str, url: &str, headers: Vec<(String, String)>, body: Vec<u8>) -> Result<Self> {
        let invalid =
            |why: &dyn std::fmt::Display| Error::invalid(format!("cannot request {}: {why}", label(url, 200)));
        let builder = Request::builder().method(method).uri(url);
        let builder = headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        let request = builder.body(body).map_err(|error| invalid(&error))?;
        let (uri, scheme) = (request.uri(), request.uri().scheme_str());
        let Some(authority) = uri.authority().filter(|_| matches!(scheme, Some("http" | "https"))) else {
            return Err(invalid(&"the URL must start with http:// or https://"));
        };
        // Each of these could make the request reach, or seem to reach, another host than the one checked.
        if authority.as_str().contains('@') || request.headers().contains_key(header::HOST) {
            return Err(invalid(&"a user name in the URL, or a `host` header, is not allowed"));
        }
        if authority.port_u16().is_none() && authority.as_str() != authority.host() {
            return Err(invalid(&"its port is not a number up to 65535"));
        }
        let usual_port = if scheme == Some("https") { 443 } else { 80 };
        let (host, port) = (authority.host().to_ascii_lowercase(), uri.port_u16().filter(|port| *port != usual_port));
        Ok(Self { request, host, port })
    }

    /// This blocks until the response has begun. With no timeout, it may last for as long as the server keeps talking.
    pub fn send(self, timeout: Option<Duration>, cancel: &Cancel) -> Result<(Head, Body)> {
        let patience = timeout.unwrap_or(FOREVER).min(LONGEST_TIMEOUT);
        let timeouts = match timeout {
            Some(_) => Timeouts { connect: None, stall: None, whole: patience },
            None => Timeouts { connect: Some(patience), stall: Some(patience), whole: FOREVER },
        };
        let ((head, body), server) = (self.request.into_parts(), Server { host: self.host, patience });
        let sent = net::send(
            Request::from_parts(head, ()),
            Some(&body[..]).filter(|body| !body.is_empty()),
            timeouts,
            Some(cancel),
        );
        let (head, body) = sent.map_err(|why| server.failure(&why, why.is_timeout))?.into_parts();
        let head = Head { status: head.status.as_u16(), headers: as_text(&head.headers) };
        Ok((head, Body { reader: Box::new(body.into_reader()), server }))
    }

    /// Gives the request to the stand-in of a plugin's test, in place of the network.
    pub fn send_to_test(self, socket: &Path) -> Result<(Head, Body)> {
        let ((head, body), server) = (self.request.into_parts(), Server { host: self.host, patience: LONGEST_TIMEOUT });
        let (method, url) = (head.method.to_string(), head.uri.to_string());
        let reply = exchange(socket, &HttpRequest { method, url, headers: as_text(&head.headers), body });
        let reply: Result<HttpReply, String> = reply.unwrap_or_else(|error| Err(error.to_string()));
        let HttpReply { status, headers, body } = reply.map_err(|why| server.failure(&why, false))?;
        Ok((Head { status, headers }, Body { reader: Box::new(Cursor::new(body)), server }))
    }
}

fn as_text(headers: &HeaderMap) -> Vec<(String, String)> {
    // A header is bytes, and Latin-1 is the reading of them that loses nothing.
    let text = |value: &[u8]| match str::from_utf8(value) {
        Ok(text) => text.to_owned(),
        Err(_) => value.iter().map(|&byte| char::from(byte)).collect(),
    };
    headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect()
}

pub struct Head {
    pub status: u16,
    pub headers: Vec<(String, String)>,
}

/// Gives pieces as they arrive, and blocks in between.
pub struct Body {
    reader: Box<dyn Read>,
    server: Server,
}

impl Iterator for Body {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut piece = vec![0; PIECE_BYTES];
        match self.reader.read(&mut piece).map_err(ureq::Error::from) {
            Ok(0) => None,
            Ok(length) => Some(Ok(piece[..length].to_vec())),
            Err(error) => Some(Err(self.server.failure(&error, matches!(error, ureq::Error::Timeout(_))))),
        }
    }
}

struct Server {
    host: String,
    patience: Duration,
}

impl Server {
    fn failure(&self, why: &dyn std::fmt::Display, is_timeout: bool) -> Error {
        let Self { host, patience } = self;
        match is_timeout {
            true => Error::timed_out(format!("{host} did not answer within {patience:?}")),
            false => Error::failed(format!("the request to {host} failed: {why}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_that_is_checked_is_the_host_that_is_reached() {
        let cases = [
            ("https://Example.test/a", Some(("example.test", None))),
            ("https://example.test:443", Some(("example.test", None))),
            ("http://example.test:443", Some(("example.test", Some(443)))),
            ("http://[::1]:81/", Some(("[::1]", Some(81)))),
            ("http://other.test#@example.test", Some(("other.test", None))),
            ("http://example.test@other.test/", None),
            ("http://example.test:99999/", None),
            ("file:///notes", None),
            ("example.test/a", None),
        ];
        for (url, expected) in cases {
            let prepared = Prepared::new("GET", url, Vec::new(), Vec::new()).ok();
            assert_eq!(prepared.as_ref().map(|found| (&found.host[..], found.port)), expected, "{url}");
        }
        let header = vec![("Host".into(), "other.test".into())];
        assert!(Prepared::new("GET", "http://example.test", header, Vec::new()).is_err());
    }
}
