//! Sends a plain HTTP request through an HTTP proxy, by giving the whole URL in the request's first line.
//!
//! ureq only asks a proxy for a tunnel, and proxies commonly refuse one to any port but 443. It also insists that a
//! path starts with `/`. So the request is addressed to `PROXY/URL`, and that slash is taken out on the way.

use base64::prelude::*;
use ureq::config::Config;
use ureq::http::{HeaderValue, Request, header};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport};
use ureq::{Agent, Error, Proxy};

/// Returns a client that is good for one request, because only the first request line on a connection is rewritten.
pub fn agent(config: Config) -> Agent {
    Agent::with_parts(config, DefaultConnector::new().chain(Forwarding), DefaultResolver::default())
}

pub fn address_to(proxy: &Proxy, mut request: Request<()>) -> Result<Request<()>, ureq::http::Error> {
    let (uri, scheme) = (request.uri().clone(), proxy.uri().scheme_str().unwrap_or("http"));
    let host = uri.authority().map_or("", |authority| authority.as_str());
    *request.uri_mut() = format!("{scheme}://{}:{}/{uri}", proxy.host(), proxy.port()).parse()?;
    request.headers_mut().insert(header::HOST, HeaderValue::try_from(host)?);
    if let Some(user) = proxy.username() {
        let login = BASE64_STANDARD.encode(format!("{user}:{}", proxy.password().unwrap_or_default()));
        request.headers_mut().insert(header::PROXY_AUTHORIZATION, HeaderValue::try_from(format!("Basic {login}"))?);
    }
    Ok(request)
}

#[derive(Debug)]
struct Forwarding;

#[derive(Debug)]
struct ToProxy<T> {
    inner: T,
    has_begun: bool,
}

impl<T: Transport> Connector<T> for Forwarding {
    type Out = ToProxy<T>;

    fn connect(&self, _: &ConnectionDetails, chained: Option<T>) -> Result<Option<Self::Out>, Error> {
        Ok(chained.map(|inner| ToProxy { inner, has_begun: false }))
    }
}

impl<T: Transport> Transport for ToProxy<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, mut amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let output = &mut self.inner.buffers().output()[..amount];
        // An HTTP method holds no slash, so the first slash is the one to remove.
        if !self.has_begun
            && let Some(slash) = memchr::memchr(b'/', output)
        {
            output.copy_within(slash + 1.., slash);
            (amount, self.has_begun) = (amount - 1, true);
        }
        self.inner.transmit_output(amount, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
