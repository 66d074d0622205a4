//! Finds the login that `docker login` saved for a host: with a credential helper, or in Docker's config file.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use base64::prelude::*;
use serde_json::Value;

use lockpane_base::text::label;
use lockpane_system::config::read_text;

/// Docker Hub goes by several names. Its logins are saved under one more, and its API is at the last of these.
pub const HUB_NAMES: [&str; 4] = ["docker.io", "index.docker.io", "registry.hub.docker.com", HUB_API];
pub const HUB_API: &str = "registry-1.docker.io";
const HUB_KEY: &str = "https://index.docker.io/v1/";

/// The text of a config file, which CI systems give in place of one.
const CONFIG_VARIABLE: &str = "DOCKER_AUTH_CONFIG";

/// A helper may be waiting for the person to unlock a keychain.
const HELPER_PATIENCE: Duration = Duration::from_secs(60);
const MAX_HELPER_BYTES: u64 = 1 << 20;

/// What a helper prints when it has nothing for a host, and the user that it gives with a refresh token.
const HELPER_HAS_NONE: &str = "credentials not found in native keychain";
const TOKEN_USER: &str = "<token>";

#[derive(Clone, PartialEq)]
pub enum Login {
    /// `USER:PASSWORD`, in base64.
    Password(String),
    /// A token that must be exchanged for an access token.
    RefreshToken(String),
    AccessToken(String),
}

/// `host` includes its port, if that is not the usual one. An error says why a login may have been missed.
pub fn saved_for(host: &str) -> Result<Option<Login>, String> {
    let key = if HUB_NAMES.contains(&host) { HUB_KEY } else { host };
    let given = std::env::var(CONFIG_VARIABLE).ok().and_then(|text| serde_json::from_str(&text).ok());
    if let Some(login) = given.and_then(|config| written_in(&config, key)) {
        return Ok(Some(login));
    }
    let config = read_config()?;
    let helper = entry(&config["credHelpers"], key).unwrap_or(&config["credsStore"]);
    let helped = helper.as_str().filter(|name| !name.is_empty()).map_or(Ok(None), |name| ask_helper(name, key));
    match helped {
        Ok(Some(login)) => Ok(Some(login)),
        missed => written_in(&config, key).map_or(missed, |login| Ok(Some(login))),
    }
}

fn read_config() -> Result<Value, String> {
    let folder = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let Some(folder) = folder.or_else(|| Some(std::env::home_dir()?.join(".docker"))) else { return Ok(Value::Null) };
    let file = folder.join("config.json");
    match read_text(&file).map_err(|error| error.message)?.filter(|text| !text.trim().is_empty()) {
        Some(text) => serde_json::from_str(&text).map_err(|error| format!("{} is not JSON: {error}", file.display())),
        None => Ok(Value::Null),
    }
}

/// Older versions of Docker, and other tools, write a URL in place of the host.
fn entry<'a>(table: &'a Value, key: &str) -> Option<&'a Value> {
    let host_in = |key: &str| {
        let host = key.split_once("://").map_or(key, |(_, rest)| rest).split('/').next().unwrap_or_default();
        let host = host.strip_suffix(":443").unwrap_or(host).to_ascii_lowercase();
        if HUB_NAMES.contains(&&*host) { HUB_API.to_owned() } else { host }
    };
    table.get(key).or_else(|| Some(table.as_object()?.iter().find(|(other, _)| host_in(other) == host_in(key))?.1))
}

fn written_in(config: &Value, key: &str) -> Option<Login> {
    let saved = entry(&config["auths"], key)?;
    let field = |name: &str| saved[name].as_str().filter(|text| !text.is_empty()).map(String::from);
    (field("registrytoken").map(Login::AccessToken))
        .or_else(|| field("identitytoken").map(Login::RefreshToken))
        .or_else(|| field("auth").map(Login::Password))
        .or_else(|| Some(password(&field("username")?, &field("password")?)))
}

fn password(user: &str, secret: &str) -> Login {
    Login::Password(BASE64_STANDARD.encode(format!("{user}:{secret}")))
}

fn ask_helper(name: &str, key: &str) -> Result<Option<Login>, String> {
    let program = format!("docker-credential-{name}");
    let failed = |why: &str| format!("the credential helper `{}` {why}", label(&program, 100));
    if name.contains('/') {
        return Err(failed("is a path, and must be a name"));
    }
    let mut command = Command::new(&program);
    command.arg("get").current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut helper = command.spawn().map_err(|error| failed(&format!("cannot be run: {error}")))?;
    // A write error is ignored, because a helper may answer without reading its input.
    let _ = helper.stdin.take().map(|mut stdin| stdin.write_all(key.as_bytes()));
    let (stdout, (sender, printed)) = (helper.stdout.take(), mpsc::channel());
    std::thread::spawn(move || {
        let mut text = String::new();
        let _ = stdout.map(|stdout| stdout.take(MAX_HELPER_BYTES).read_to_string(&mut text));
        sender.send(text)
    });
    let printed = printed.recv_timeout(HELPER_PATIENCE);
    let _ = helper.kill().and_then(|()| helper.wait());
    let printed = printed.map_err(|_| failed(&format!("did not answer within {HELPER_PATIENCE:?}")))?;
    let answer: Value = serde_json::from_str(&printed).unwrap_or_default();
    match (answer["Username"].as_str(), answer["Secret"].as_str()) {
        (_, Some("")) => Ok(None),
        (Some(TOKEN_USER), Some(token)) => Ok(Some(Login::RefreshToken(token.into()))),
        (Some(user), Some(secret)) => Ok(Some(password(user, secret))),
        _ if printed.trim() == HELPER_HAS_NONE => Ok(None),
        // What it printed is not shown, since it may be a secret in a form that is not known.
        _ => Err(failed(&format!("gave no login; see why with `echo {key} | {program} get`"))),
    }
}
