//! Carries out an HTTP request that the gate has allowed.
//!
//! Redirects are not followed, since the gate has seen only the first host.

use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{Request, header};

use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_marketplace::net::{self, Timeouts};

/// The limit is for one plugin. Each request takes a thread.
pub const MAX_IN_FLIGHT: usize = 8;

const LONGEST_TIMEOUT: Duration = Duration::from_secs(120);

/// The body is copied into the plugin's memory whole.
const MAX_RESPONSE_BYTES: u64 = 4 << 20;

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

    /// This blocks until the response has arrived.
    pub fn send(self, timeout: Duration) -> Result<Value> {
        let (host, timeout) = (self.host, timeout.min(LONGEST_TIMEOUT));
        let late = || Error::timed_out(format!("{host} did not answer within {timeout:?}"));
        let failed = |why: &dyn std::fmt::Display| Error::failed(format!("the request to {host} failed: {why}"));
        let explain = |error| match error {
            ureq::Error::Timeout(_) => late(),
            ureq::Error::BodyExceedsLimit(_) => {
                Error::limit(format!("the answer from {host} is over the limit of {} MiB", MAX_RESPONSE_BYTES >> 20))
            }
            error => failed(&error),
        };
        let ((head, body), timeouts) =
            (self.request.into_parts(), Timeouts { connect: None, stall: None, whole: timeout });
        let sent = net::send(Request::from_parts(head, ()), Some(&body[..]).filter(|body| !body.is_empty()), timeouts);
        let (head, body) = sent.map_err(|why| if why.is_timeout { late() } else { failed(&why) })?.into_parts();
        let body = body.into_with_config().limit(MAX_RESPONSE_BYTES).read_to_vec().map_err(explain)?;
        let headers =
            head.headers.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())));
        let headers: Vec<_> = headers.collect();
        Ok(json!({ "status": head.status.as_u16(), "headers": headers, "body": String::from_utf8_lossy(&body) }))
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
