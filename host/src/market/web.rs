//! Requests to a registry's host, answering its challenge to log in.
//!
//! Invariant: a password is sent only for the host that it was saved for, and never in the clear across a network.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use ureq::Body;
use ureq::http::{Request, Response, StatusCode, header};
use url::{Position, Url};

use super::address::is_loopback;
use crate::config::read_text;
use crate::error::{Error, Result};
use crate::net::{AGENT, REGISTRY_AGENT};
use crate::text::label;

/// Short, since a search waits this long for a host that is not there before it uses what it has.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Ends a transfer that drips. The largest file fits at 40 KiB a second.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Hosts hand large files on to a store or a cache.
const MAX_REDIRECTS: u32 = 5;

/// For a token, a manifest or the words of an error.
const MAX_SMALL_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub struct Web {
    base: Url,
    authorization: Mutex<Option<String>>,
}

impl Web {
    pub fn new(base: &Url) -> Self {
        Self { base: base.clone(), authorization: Mutex::default() }
    }

    pub fn url(&self, path: &str) -> Result<Url> {
        self.base.join(path).map_err(|error| Error::failed(format!("`{}` is no URL: {error}", label(path, 200))))
    }

    /// `None` if there is no such thing. `content` is a body and its media type.
    pub fn send(&self, method: &str, url: &Url, content: Option<(&str, &[u8])>) -> Result<Option<Response<Body>>> {
        let is_ours = url.origin() == self.base.origin();
        let attempt = || send(method, url, self.authorization.lock().clone().filter(|_| is_ours), content);
        let mut response = attempt()?;
        if response.status() == StatusCode::UNAUTHORIZED && is_ours {
            let challenge = response.headers().get(header::WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
            let answer = self.answer(challenge.unwrap_or_default())?;
            *self.authorization.lock() = answer;
            response = attempt()?;
        }
        match response.status() {
            status if status.is_success() => Ok(Some(response)),
            StatusCode::NOT_FOUND => Ok(None),
            _ => Err(self.refusal(url, response)),
        }
    }

    fn answer(&self, challenge: &str) -> Result<Option<String>> {
        let (scheme, parameters) = challenge.split_once(' ').unwrap_or((challenge, ""));
        let login = saved_login(host(&self.base))?.filter(|_| is_private(&self.base));
        if !scheme.eq_ignore_ascii_case("bearer") {
            return Ok(login);
        }
        let mut parameters = challenge_parameters(parameters);
        let realm = parameters.remove("realm").and_then(|realm| Url::parse(realm).ok());
        let Some(mut realm) = realm else { return Ok(None) };
        realm.query_pairs_mut().extend_pairs(parameters.iter().filter(|(key, _)| ["service", "scope"].contains(key)));
        let response = send("GET", &realm, login.filter(|_| is_private(&realm)), None)?;
        if !response.status().is_success() {
            return Err(self.refusal(&realm, response));
        }
        let granted = read_json(response)?;
        Ok(granted["token"].as_str().or(granted["access_token"].as_str()).map(|token| format!("Bearer {token}")))
    }

    fn refusal(&self, url: &Url, response: Response<Body>) -> Error {
        let status = response.status();
        let detail = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => format!(
                "; if it needs a login, use https and put one for \"{}\" under `auths` in ~/.docker/config.json",
                host(&self.base)
            ),
            _ => (read_json(response).unwrap_or_default()["errors"][0]["message"].as_str())
                .map_or(String::new(), |message| format!(" ({})", label(message, 200))),
        };
        Error::failed(format!("{} answered {status}{detail}", &url[..Position::AfterPath]))
    }
}

pub fn read_json(response: Response<Body>) -> Result<Value> {
    let bytes = response.into_body().into_with_config().limit(MAX_SMALL_BYTES).read_to_vec();
    let bytes = bytes.map_err(|error| Error::failed(format!("cannot read the host's answer: {error}")))?;
    serde_json::from_slice(&bytes).map_err(|error| Error::failed(format!("the host's answer is not JSON: {error}")))
}

fn send(
    method: &str,
    url: &Url,
    authorization: Option<String>,
    content: Option<(&str, &[u8])>,
) -> Result<Response<Body>> {
    let mut request = Request::builder().method(method).uri(url.as_str());
    let headers = [
        (header::AUTHORIZATION, authorization.as_deref()),
        (header::CONTENT_TYPE, content.map(|(media_type, _)| media_type)),
        (header::ACCEPT, url.path().contains("/manifests/").then_some(super::oci::MANIFEST_TYPE)),
        // The one file whose content changes.
        (header::CACHE_CONTROL, url.path().ends_with("timestamp.json").then_some("no-cache")),
    ];
    for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        request = request.header(name, value);
    }
    let unreachable = |why: String| Error::failed(format!("cannot reach {}: {}", host(url), label(&why, 200)));
    // Plain HTTP has no use for the person's authorities, so a bad file of them does not stop it.
    let agent =
        REGISTRY_AGENT.as_ref().or_else(|error| (url.scheme() == "http").then_some(&*AGENT).ok_or(error.clone()))?;
    let request = agent
        .configure_request(request.body(()).map_err(|error| unreachable(error.to_string()))?)
        .max_redirects(MAX_REDIRECTS)
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(STALL_TIMEOUT))
        .timeout_global(Some(TRANSFER_TIMEOUT))
        .build();
    let sent = match content {
        Some((_, body)) => agent.run(request.map(|()| body)),
        None => agent.run(request),
    };
    sent.map_err(|error| match error.to_string() {
        why if why.contains("UnknownIssuer") => {
            unreachable(format!("{why}; if its authority is private, name that one's PEM file in SSL_CERT_FILE"))
        }
        why => unreachable(why),
    })
}

/// From `realm="...",scope="..."`. A value can hold commas.
fn challenge_parameters(text: &str) -> BTreeMap<&str, &str> {
    let pieces: Vec<&str> = text.split('"').collect();
    pieces.chunks_exact(2).map(|pair| (pair[0].trim_matches([',', ' ', '=']), pair[1])).collect()
}

/// As `docker login` saves it when it has no credential helper.
fn saved_login(host: &str) -> Result<Option<String>> {
    let folder = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let Some(folder) = folder.or_else(|| Some(std::env::home_dir()?.join(".docker"))) else { return Ok(None) };
    let file = folder.join("config.json");
    let Some(text) = read_text(&file)? else { return Ok(None) };
    let config: Value = serde_json::from_str(&text)
        .map_err(|error| Error::failed(format!("{} is not JSON: {error}", file.display())))?;
    Ok(config["auths"][host]["auth"].as_str().map(|login| format!("Basic {login}")))
}

fn host(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}
