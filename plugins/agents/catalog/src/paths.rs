//! The places where one of an agent's files may be.

use lockpane_sdk::commands::RunId;
use lockpane_sdk::{Error, Result, files};
use serde::Deserialize;

/// One path, or several in order of precedence. One that starts with `$NAME` counts only while that variable is set.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct Paths(Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a path or a list of them")]
enum Written {
    One(String),
    Several(Vec<String>),
}

impl TryFrom<Written> for Paths {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let paths = match written {
            Written::One(path) => vec![path],
            Written::Several(paths) => paths,
        };
        let is_rooted = |path: &String| path.starts_with(['/', '$']) || path.starts_with("~/");
        match paths.iter().all(is_rooted) && paths.iter().any(|path| !path.starts_with('$')) {
            true => Ok(Self(paths)),
            false => Err("each path starts with `/`, `~/` or `$NAME`, and at least one with no variable"),
        }
    }
}

impl Paths {
    pub fn all(&self) -> &[String] {
        &self.0
    }

    /// Returns the one that an agent would use if the caller of `run`, or else the session, started it.
    pub fn choose(&self, run: Option<RunId>) -> Result<String> {
        let (moved, usual): (Vec<_>, Vec<_>) = self.0.iter().partition(|path| path.starts_with('$'));
        for path in moved {
            match files::expand(path, run) {
                Ok(Some(path)) => return Ok(path),
                // The person may have narrowed the grant to the usual places.
                Ok(None) | Err(Error::Denied(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let present = usual.iter().find(|path| usual.len() > 1 && files::stat(path).is_ok());
        Ok(present.unwrap_or(&usual[0]).to_string())
    }
}
