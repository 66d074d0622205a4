//! The process's HTTP clients, for registries and `http` grants. Each is made when the first request needs it.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use ureq::Agent;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use crate::error::{Error, Result};

const ROOTS_VARIABLE: &str = "SSL_CERT_FILE";

/// It follows no redirect unless a request says so, and takes no status for an error.
pub static AGENT: LazyLock<Agent> = LazyLock::new(|| agent(RootCerts::WebPki));

/// The same, but with the authorities that the person has named, since a company's host often has a private one.
pub static REGISTRY_AGENT: LazyLock<Result<Agent>> = LazyLock::new(|| {
    let Some(file) = std::env::var_os(ROOTS_VARIABLE).filter(|file| !file.is_empty()).map(PathBuf::from) else {
        return Ok(AGENT.clone());
    };
    let refuse = |why: &str| Error::failed(format!("{ROOTS_VARIABLE} names {}, which {why}", file.display()));
    let pem = std::fs::read(&file).map_err(|error| refuse(&format!("cannot be read: {error}")))?;
    let certificate = |item| if let PemItem::Certificate(certificate) = item { Some(certificate) } else { None };
    let roots: Vec<_> = parse_pem(&pem).map_while(Result::ok).filter_map(certificate).collect();
    if roots.is_empty() { Err(refuse("holds no PEM certificate")) } else { Ok(agent(roots.into())) }
});

fn agent(roots: RootCerts) -> Agent {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build")]
    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).root_certs(roots).build())
        .user_agent(concat!("lockpane/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0);
    config.build().into()
}
