//! Requests to a registry's host, answering its challenge to log in.
//!
//! Invariant: a password is sent only for the host that it was saved for, and never in the clear across a network.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use ureq::Body;
use ureq::http::{Request, Response, StatusCode, header};
use url::{Position, Url, form_urlencoded};

use super::address::is_loopback;
use super::login::{self, HUB_API, HUB_NAMES, Login};
use crate::net::{self, Timeouts};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;

/// This is short because a search waits this long for an unreachable host before it falls back on the cache.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// This ends a transfer that is very slow but never stalls. The largest file still fits at 40 KiB a second.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Some redirects must be followed, because hosts serve large files from a store or a cache.
const MAX_REDIRECTS: u32 = 5;

/// The size limit for a token, an OCI manifest or an error message.
const MAX_SMALL_BYTES: u64 = 1 << 20;

pub struct Web {
    base: Url,
    /// The login is looked up once, because a credential helper may prompt the person each time that it runs.
    login: OnceLock<Result<Option<Login>, String>>,
    authorization: Mutex<Option<String>>,
}

/// Leaves out the secrets.
impl std::fmt::Debug for Web {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.base.as_str().fmt(f)
    }
}

impl Web {
    pub fn new(base: &Url) -> Self {
        let mut base = base.clone();
        if HUB_NAMES.contains(&host(&base)) {
            base.set_host(Some(HUB_API)).expect("it is a host's name");
        }
        Self { base, login: OnceLock::new(), authorization: Mutex::default() }
    }

    pub fn url(&self, path: &str) -> Result<Url> {
        self.base.join(path).map_err(|error| Error::failed(format!("`{}` is no URL: {error}", label(path, 200))))
    }

    /// Sends a request, and returns `None` if the resource does not exist. `content` is a body and its media type.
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
        // A login that cannot be read must not keep anyone from a registry that needs none.
        let login = is_private(&self.base).then(|| self.login.get_or_init(|| login::saved_for(host(&self.base))));
        let login = login.and_then(|found| found.clone().ok()?);
        let header = |login: Option<Login>| match login? {
            Login::Password(encoded) => Some(format!("Basic {encoded}")),
            Login::AccessToken(token) => Some(format!("Bearer {token}")),
            Login::RefreshToken(_) => None,
        };
        if !scheme.eq_ignore_ascii_case("bearer") || matches!(login, Some(Login::AccessToken(_))) {
            return Ok(header(login));
        }
        let mut parameters = challenge_parameters(parameters);
        let realm = parameters.remove("realm").and_then(|realm| Url::parse(realm).ok());
        let Some(mut realm) = realm else { return Ok(None) };
        parameters.retain(|key, _| ["service", "scope"].contains(key));
        let response = match login.filter(|_| is_private(&realm)) {
            Some(Login::RefreshToken(token)) => {
                let grant = [("grant_type", "refresh_token"), ("refresh_token", &token), ("client_id", "lockpane")];
                let form = form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(grant)
                    .extend_pairs(parameters)
                    .finish();
                send("POST", &realm, None, Some(("application/x-www-form-urlencoded", form.as_bytes())))?
            }
            login => {
                realm.query_pairs_mut().extend_pairs(parameters);
                send("GET", &realm, header(login), None)?
            }
        };
        if !response.status().is_success() {
            return Err(self.refusal(&realm, response));
        }
        let granted = read_json(response)?;
        Ok(granted["token"].as_str().or(granted["access_token"].as_str()).map(|token| format!("Bearer {token}")))
    }

    fn refusal(&self, url: &Url, response: Response<Body>) -> Error {
        let status = response.status();
        let detail = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => match self.login.get() {
                Some(Err(why)) => format!(", and {why}"),
                _ => {
                    let host = Some(host(&self.base)).filter(|host| *host != HUB_API).unwrap_or(HUB_NAMES[0]);
                    format!(
                        "; if it needs a login, use https and run `docker login {host}`, or put one for that host \
                         under `auths` in ~/.docker/config.json"
                    )
                }
            },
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

/// Follows redirects. Neither the authorization nor the content is sent on to another host.
fn send(
    method: &str,
    first: &Url,
    mut authorization: Option<String>,
    content: Option<(&str, &[u8])>,
) -> Result<Response<Body>> {
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        let response = send_once(method, &url, authorization.as_deref(), content)?;
        let status = response.status().as_u16();
        let place = response.headers().get(header::LOCATION).and_then(|place| url.join(place.to_str().ok()?).ok());
        url = match (place, status, content) {
            (Some(next), 301..=303 | 307 | 308, None) => next,
            (Some(next), 307 | 308, Some(_)) if next.origin() == url.origin() => next,
            _ => return Ok(response),
        };
        authorization.take_if(|_| url.origin() != first.origin());
    }
    Err(Error::failed(format!("cannot reach {}: it redirected more than {MAX_REDIRECTS} times", host(first))))
}

fn send_once(
    method: &str,
    url: &Url,
    authorization: Option<&str>,
    content: Option<(&str, &[u8])>,
) -> Result<Response<Body>> {
    let mut request = Request::builder().method(method).uri(url.as_str());
    let headers = [
        (header::AUTHORIZATION, authorization),
        (header::CONTENT_TYPE, content.map(|(media_type, _)| media_type)),
        (header::ACCEPT, url.path().contains("/manifests/").then_some(super::oci::MANIFEST_TYPE)),
        // The timestamp is the only file whose content changes, so it must not come from a cache.
        (header::CACHE_CONTROL, url.path().ends_with("timestamp.json").then_some("no-cache")),
    ];
    for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        request = request.header(name, value);
    }
    let unreachable = |why: String| Error::failed(format!("cannot reach {}: {}", host(url), label(&why, 400)));
    let request = request.body(()).map_err(|error| unreachable(error.to_string()))?;
    let timeouts = Timeouts { connect: Some(CONNECT_TIMEOUT), stall: Some(STALL_TIMEOUT), whole: TRANSFER_TIMEOUT };
    net::send(request, content.map(|(_, body)| body), timeouts, None).map_err(|why| unreachable(why.to_string()))
}

/// Parses the parameters of a login challenge, such as `realm="...",scope="..."`. A value can hold commas.
fn challenge_parameters(text: &str) -> BTreeMap<&str, &str> {
    let pieces: Vec<&str> = text.split('"').collect();
    pieces.chunks_exact(2).map(|pair| (pair[0].trim_matches([',', ' ', '=']), pair[1])).collect()
}

fn host(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}
