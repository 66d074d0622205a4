//! The process's HTTP client, for registries and `http` grants.
//!
//! Invariant: a request for which a proxy is set goes through that proxy or fails. No redirect is followed here,
//! since the next host may need another proxy, or another grant.

mod forwarding;
mod proxy;
mod trust;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use ureq::config::ConfigBuilder;
use ureq::http::{Request, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Body, ProxyProtocol};

pub use proxy::{Route, choose as choose_proxy, is_loopback};

/// Each client is made when a request first needs it. The one for plain HTTP skips the certificate authorities, which
/// take time to read.
static PLAIN: Mutex<Option<Agent>> = Mutex::new(None);
static SECURE: Mutex<Option<Agent>> = Mutex::new(None);

#[derive(Clone, Copy)]
pub struct Timeouts {
    pub connect: Option<Duration>,
    /// How long a single read may wait.
    pub stall: Option<Duration>,
    pub whole: Duration,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub is_timeout: bool,
    message: String,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { is_timeout: false, message }
    }
}

/// Ends an exchange from another thread, even while the server is silent.
#[derive(Clone, Default)]
pub struct Cancel(Arc<Mutex<(bool, Option<Agent>)>>);

impl Cancel {
    pub fn cancel(&self) {
        let mut state = self.0.lock();
        state.0 = true;
        state.1.take().into_iter().for_each(Agent::shutdown);
    }

    /// Only a whole client can be shut down, so the exchange must have one to itself.
    fn watch(&self, agent: &Agent) {
        match &mut *self.0.lock() {
            (true, _) => agent.clone().shutdown(),
            (false, watched) => *watched = Some(agent.clone()),
        }
    }
}

/// Sends a request and blocks until the response begins. No HTTP status counts as an error. `body` is `None` for
/// methods that must not carry one, even an empty one.
pub fn send(
    mut request: Request<()>,
    body: Option<&[u8]>,
    timeouts: Timeouts,
    cancel: Option<&Cancel>,
) -> Result<Response<Body>, Failure> {
    let route = proxy::choose(request.uri(), |name| std::env::var(name).ok())?;
    let (mut proxy, is_secure) =
        (route.as_ref().map(|route| route.proxy.clone()), request.uri().scheme_str() == Some("https"));
    let mut agent = agent(is_secure || proxy.as_ref().is_some_and(|it| it.protocol() == ProxyProtocol::Https))?;
    let speaks_http = |proxy: &mut ureq::Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    if let Some(proxy) = proxy.take_if(|proxy| !is_secure && speaks_http(proxy)) {
        agent = forwarding::agent(agent.config().clone());
        request = forwarding::address_to(&proxy, request).map_err(|error| error.to_string())?;
    } else if cancel.is_some() {
        agent = agent.config().new_agent();
    }
    cancel.inspect(|cancel| cancel.watch(&agent));
    let request = agent
        .configure_request(request)
        .proxy(proxy)
        .timeout_resolve(timeouts.connect)
        .timeout_connect(timeouts.connect)
        .timeout_per_read(timeouts.stall)
        .timeout_global(Some(timeouts.whole))
        .build();
    let sent = match body {
        Some(body) => agent.run(request.map(|()| body)),
        None => agent.run(request),
    };
    sent.map_err(|error| {
        let mut message = error.to_string();
        if let Some(route) = route {
            message += &format!(", through {route}");
        }
        if message.contains("UnknownIssuer") {
            message += &format!("; {}", trust::ADVICE);
            // The next request reads the authorities again, in case the person has taken the advice.
            SECURE.lock().take();
        }
        Failure { is_timeout: matches!(error, ureq::Error::Timeout(_)), message }
    })
}

fn agent(is_secure: bool) -> Result<Agent, String> {
    let mut kept = if is_secure { SECURE.lock() } else { PLAIN.lock() };
    if let Some(agent) = &*kept {
        return Ok(agent.clone());
    }
    let roots = if is_secure { trust::authorities()? } else { RootCerts::WebPki };
    Ok(kept.insert(config(roots).build().into()).clone())
}

fn config(roots: RootCerts) -> ConfigBuilder<AgentScope> {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build")]
    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    Agent::config_builder()
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).root_certs(roots).build())
        .user_agent(concat!("lockpane/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
}
