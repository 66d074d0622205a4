//! What a script says that programs and web servers answer.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatchPattern;

use lockpane_runtime::under_test::{HttpReply, HttpRequest};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProgramAnswer {
    #[serde(deserialize_with = "lockpane_system::config::command")]
    pub command: Vec<String>,
    #[serde(default)]
    pub stdout: Content,
    #[serde(default)]
    pub stderr: Content,
    #[serde(default)]
    pub status: u8,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpAnswer {
    url: String,
    /// Without this, it answers any method.
    method: Option<String>,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    body: Content,
    /// The request fails with this, as if the server could not be reached.
    error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a text, or a list of bytes from 0 to 255")]
pub enum Content {
    Text(String),
    Bytes(Vec<u8>),
}

impl Default for Content {
    fn default() -> Self {
        Self::Bytes(Vec::new())
    }
}

impl Content {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

impl ProgramAnswer {
    /// The name under which it is put on `PATH`, if its command begins with one.
    pub fn name(&self) -> Option<&str> {
        let name = self.command.first()?;
        (!name.contains('*') && Path::new(name).file_name() == Some(name.as_ref())).then_some(name)
    }

    pub fn is_for(&self, command: &[String]) -> bool {
        is_match(&self.command.join("\0"), &command.join("\0"))
    }
}

impl HttpAnswer {
    pub fn check(&self) -> Result<(), &'static str> {
        if !["http://", "https://", "*"].iter().any(|start| self.url.starts_with(start)) {
            return Err("the `url` of an `http` answer begins with http://, https:// or *");
        }
        self.status
            .is_none_or(|status| (100..600).contains(&status))
            .then_some(())
            .ok_or("an HTTP `status` is 100 to 599")
    }

    pub fn is_for(&self, HttpRequest { method, url, .. }: &HttpRequest) -> bool {
        self.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(method)) && is_match(&self.url, url)
    }

    pub fn reply(&self) -> Result<HttpReply, String> {
        let headers = self.headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone())).collect();
        let reply = HttpReply { status: self.status.unwrap_or(200), headers, body: self.body.bytes().into() };
        self.error.clone().map_or(Ok(reply), Err)
    }
}

/// `*` stands for any text. `?` is only itself, since URLs hold it.
fn is_match(pattern: &str, text: &str) -> bool {
    WildMatchPattern::<'*', { char::MAX }>::new(pattern).matches(text)
}
