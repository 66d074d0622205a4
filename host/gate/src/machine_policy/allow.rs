//! The `[allow]` table of a policy file: lists outside which everything is forbidden.
//!
//! Invariant: nothing is allowed by a name that a user or a stranger can choose. A registry is known by its root or its
//! whole address, a file by its digest, and a plugin by where it came from. No pattern is read for those, since `*`
//! would match more hosts and folders than its author had in mind.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use crate::Capability;
use lockpane_base::hosts::HostPattern;
use lockpane_base::text::{is_plain_name, label};

const STARTER: &str = "starter";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Allow {
    registries: Option<Vec<Registry>>,
    files: Option<Vec<File>>,
    capabilities: BTreeMap<Capability, Vec<Holder>>,
    pub hosts: Option<Vec<HostPattern>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
enum Registry {
    Starter,
    Root(Digest),
    Address(String),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
enum File {
    Any,
    One(Digest),
}

/// A plugin that may hold a capability.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
enum Holder {
    /// It is bundled, or in the starter catalogue.
    Shipped(String),
    Published(Digest, String),
    File(Digest),
}

/// It is spelled as `sha256:` and 64 hex digits in lower case.
#[derive(Clone, Debug, PartialEq)]
struct Digest(String);

/// Each method that answers for a list returns `None` if the file has no such list.
impl Allow {
    /// `root` is `None` until the registry has been fetched, and any root on the list may then turn out to be its own.
    pub fn registry(&self, addresses: &[String], root: Option<&str>) -> Option<bool> {
        let is_it = |listed: &Registry| match listed {
            Registry::Starter => false,
            Registry::Root(Digest(listed)) => root.is_none_or(|root| root == listed),
            Registry::Address(listed) => addresses.contains(listed),
        };
        Some(self.registries.as_ref()?.iter().any(is_it))
    }

    /// Answers for a plugin from a file or the starter catalogue. A list of registries would bind nobody if any file
    /// could be installed, so with one, files need a list too.
    pub fn origin(&self, origin: &str) -> Option<bool> {
        if origin == STARTER {
            return Some(self.registries.as_ref()?.contains(&Registry::Starter));
        }
        let is_it = |file: &File| matches!(file, File::Any) || matches!(file, File::One(Digest(it)) if it == origin);
        let is_limited = origin.starts_with("sha256:") && (self.files.is_some() || self.registries.is_some());
        is_limited.then(|| self.files.iter().flatten().any(is_it))
    }

    pub fn holder(&self, capability: Capability, name: &str, origin: &str) -> Option<bool> {
        // An origin holds the first half of its registry's root.
        let root = origin.strip_prefix("registry:").and_then(|signers| signers.split_once('/')).map(|(root, _)| root);
        let is_it = |holder: &Holder| match holder {
            Holder::Shipped(listed) => listed == name && ["bundled", STARTER].contains(&origin),
            Holder::Published(Digest(digest), listed) => {
                listed == name && root.is_some_and(|root| digest.starts_with(&format!("sha256:{root}")))
            }
            Holder::File(Digest(digest)) => digest == origin,
        };
        Some(self.capabilities.get(&capability)?.iter().any(is_it))
    }

    /// Returns how many lists of each kind it has. One that goes lifts a restriction.
    pub fn counts(&self) -> [usize; 4] {
        [
            self.registries.is_some().into(),
            self.files.is_some().into(),
            self.capabilities.len(),
            self.hosts.is_some().into(),
        ]
    }

    pub fn summary(&self) -> Vec<String> {
        fn line(what: &str, items: &[impl fmt::Display]) -> String {
            let items: Vec<String> = items.iter().map(ToString::to_string).collect();
            format!("allows {what}: {}", if items.is_empty() { "none".into() } else { items.join(" ") })
        }
        let files = self.files.as_deref().or(self.registries.as_ref().map(|_| &[][..]));
        let registries = self.registries.iter().map(|registries| line("only the registries", registries));
        let holders = self.capabilities.iter().map(|(it, holders)| line(&format!("`{it}` only to"), holders));
        let hosts = self.hosts.iter().map(|hosts| line("confined panes only the hosts", hosts));
        registries.chain(files.map(|files| line("only the files", files))).chain(holders).chain(hosts).collect()
    }
}

impl Digest {
    fn parse(written: &str) -> Option<Self> {
        let lower = written.to_ascii_lowercase();
        let hex = lower.strip_prefix("sha256:").unwrap_or(&lower);
        (hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(format!("sha256:{hex}")))
    }
}

impl TryFrom<String> for Registry {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let text = written.trim();
        // A path keeps its letter case, since another case may be another place.
        let path_start = text.find("://").map(|at| text[at + 3..].find('/').map_or(text.len(), |end| at + 3 + end));
        match (Digest::parse(text), path_start.or(text.starts_with('/').then_some(0))) {
            (Some(root), _) => Ok(Self::Root(root)),
            _ if text.eq_ignore_ascii_case(STARTER) => Ok(Self::Starter),
            (_, Some(at)) if !text.contains(['*', ',']) => Ok(Self::Address(text[..at].to_lowercase() + &text[at..])),
            _ => Err(format!(
                "`{}` is no registry here, since users choose their registries' names; give the root that \
                 `lockpane registry list` shows, a whole address with no `*`, or `{STARTER}`",
                label(text, 100)
            )),
        }
    }
}

impl TryFrom<String> for File {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let text = written.trim();
        Digest::parse(text).map(Self::One).or((text == "*").then_some(Self::Any)).ok_or_else(|| {
            format!(
                "`{}` is no file here; give the origin that `lockpane plugin inspect` shows, or `*`",
                label(text, 100)
            )
        })
    }
}

impl TryFrom<String> for Holder {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let text = written.trim().to_lowercase();
        let holder = match text.split_once('/') {
            Some((root, name)) if is_plain_name(name) => Digest::parse(root).map(|it| Self::Published(it, name.into())),
            Some(_) => None,
            None if is_plain_name(&text) => Some(Self::Shipped(text.clone())),
            None => Digest::parse(&text).map(Self::File),
        };
        holder.ok_or_else(|| {
            format!(
                "`{}` is no plugin here; write NAME for one that ships with lockpane, sha256:ROOT/NAME for one from \
                 the registry with that root, or sha256:DIGEST for a file",
                label(&text, 120)
            )
        })
    }
}

impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Starter => f.write_str(STARTER),
            Self::Root(Digest(text)) | Self::Address(text) => f.write_str(text),
        }
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if let Self::One(Digest(digest)) = self { digest } else { "*" })
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Shipped(text) | Self::File(Digest(text)) => f.write_str(text),
            Self::Published(Digest(root), name) => write!(f, "{root}/{name}"),
        }
    }
}
