//! The process's one HTTP client, for registries and `http` grants. It is made when the first request needs it.

use std::sync::{Arc, LazyLock};

use ureq::Agent;
use ureq::tls::TlsConfig;

/// It follows no redirect unless a request says so, and takes no status for an error.
pub static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build")]
    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).build())
        .user_agent(concat!("lockpane/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0);
    config.build().into()
});
