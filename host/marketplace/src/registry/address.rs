//! Where a registry is. The address only says where to fetch from: trust comes from the pinned root.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use url::Url;

use lockpane_base::text::{label, printable};

const FORMS: &str = "a folder, an http:// or https:// URL, or oci://HOST/REPOSITORY";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Address {
    Folder(PathBuf),
    /// The URL always ends with `/`.
    Web(Url),
    /// The repository's place in the API: `SCHEME://HOST/v2/REPOSITORY/`.
    Oci(Url),
}

impl Address {
    /// Parses an address from the command line, where a folder may be a relative path.
    pub fn from_argument(text: &str) -> Result<Self, String> {
        if text.contains("://") || text.starts_with("~/") {
            return Self::try_from(text.to_owned());
        }
        let folder = std::fs::canonicalize(text).or_else(|_| std::path::absolute(text));
        folder.map(Self::Folder).map_err(|error| format!("{error}; give {FORMS}"))
    }

    /// Returns each spelling of the address that a machine's policy might use.
    pub(crate) fn spellings(&self) -> Vec<String> {
        let mut spellings = vec![self.to_string()];
        match self {
            Self::Folder(folder) => {
                let real = folder.canonicalize().unwrap_or_else(|_| folder.clone());
                spellings.extend([real.display().to_string(), format!("file://{}", real.display())]);
            }
            Self::Oci(api) => spellings.push(api.as_str().replacen("/v2/", "/", 1)),
            Self::Web(_) => {}
        }
        spellings.iter().map(|it| it.trim_end_matches('/')).flat_map(|it| [it.to_owned(), format!("{it}/")]).collect()
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        let refuse = |why: &str| format!("`{}` is no registry's address: {why}", label(text, 200));
        let Some((scheme, rest)) = text.split_once("://") else {
            let in_home = text.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            let folder = Some(in_home.unwrap_or_else(|| text.into())).filter(|folder| folder.is_absolute());
            return folder.map(Self::Folder).ok_or_else(|| refuse("a folder must start with `/` or `~/`"));
        };
        let parse = |scheme: &str| {
            let url = Url::parse(&format!("{scheme}://{}/", rest.trim_end_matches('/')));
            match url.map_err(|error| refuse(&error.to_string()))? {
                url if !url.username().is_empty() || url.password().is_some() => {
                    Err("an address holds no user name or password; put them in ~/.docker/config.json".to_owned())
                }
                url if url.query().is_some() || url.fragment().is_some() => Err(refuse("it cannot hold `?` or `#`")),
                url => Ok(url),
            }
        };
        match &*scheme.to_ascii_lowercase() {
            "file" => parse("file")?.to_file_path().map(Self::Folder).map_err(|()| refuse("write file:///PATH")),
            scheme @ ("http" | "https") => parse(scheme).map(Self::Web),
            scheme @ ("oci" | "oci+http" | "oci+https") => {
                let by_default = if is_loopback(&parse("http")?) { "http" } else { "https" };
                let mut api = parse(scheme.strip_prefix("oci+").unwrap_or(by_default))?;
                let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-/".contains(c);
                if api.path() == "/" || !api.path().chars().all(is_plain) {
                    return Err(refuse("write oci://HOST/REPOSITORY, in lower case and with no tag"));
                }
                api.set_path(&format!("/v2{}", api.path()));
                Ok(Self::Oci(api))
            }
            _ => Err(refuse(&format!("give {FORMS}"))),
        }
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        match address {
            Address::Folder(folder) => folder.components().as_path().display().to_string(),
            Address::Web(url) => url.as_str().trim_end_matches('/').to_owned(),
            Address::Oci(api) => {
                let (scheme, rest) = api.as_str().split_once("://").unwrap_or_default();
                let unusual =
                    if (scheme == "http") == is_loopback(&api) { String::new() } else { format!("+{scheme}") };
                format!("oci{unusual}://{}", rest.replacen("/v2/", "/", 1).trim_end_matches('/'))
            }
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&printable(&String::from(self.clone())))
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(crate::net::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_written_one_way_and_reads_back_the_same() {
        let cases = [
            (" /srv/plugins/ ", "/srv/plugins"),
            ("file:///srv/my%20plugins", "/srv/my plugins"),
            ("HTTPS://Example.test:443/plugins/", "https://example.test/plugins"),
            ("oci://example.test/team/plugins", "oci://example.test/team/plugins"),
            ("oci+http://example.test/plugins", "oci+http://example.test/plugins"),
            ("oci+http://127.0.0.1:5000/plugins", "oci://127.0.0.1:5000/plugins"),
        ];
        for (written, expected) in cases {
            let address = Address::try_from(written.to_owned()).unwrap();
            assert_eq!(address.to_string(), expected);
            assert_eq!(Address::try_from(expected.to_owned()), Ok(address));
        }
    }

    #[test]
    fn what_is_no_address_is_refused_with_the_cause() {
        let cases = [
            ("plugins", "must start with"),
            ("ftp://example.test", "give a folder"),
            ("https://me:secret@example.test", "no user name or password"),
            ("https://example.test/?a", "cannot hold"),
            ("oci://example.test", "oci://HOST/REPOSITORY"),
            ("oci://example.test/plugins:latest", "no tag"),
        ];
        for (written, expected) in cases {
            let error = Address::try_from(written.to_owned()).unwrap_err();
            assert!(error.contains(expected) && !error.contains("secret"), "{written}: {error}");
        }
    }
}
