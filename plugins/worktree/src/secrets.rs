//! Tells the files that hold secrets, by their names and by what is written in them.

use std::ops::Range;

use lockpane_sdk::secrets;

const NAMES: &str = ".netrc _netrc .pgpass .my.cnf .htpasswd .git-credentials .pypirc .s3cfg .boto .vault-token \
    .dev.vars .dockercfg .authinfo .secrets credentials kubeconfig wallet.dat cookies.txt";

const EXTENSIONS: &str = "env key p8 p12 pfx ppk jks keystore keytab kdbx tfstate kubeconfig ovpn secret token";

/// These say so of a settings file, but not of source code.
const STEMS: &str = "secret secrets credentials creds token service-account service_account serviceaccount \
    serviceaccountkey client_secret client_secrets";

const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];

/// A file with one of these words in its name is meant to be shared.
const SHARED: &str = "example examples sample template tmpl dist defaults schema pub public enc encrypted sops";

const SETTINGS: &str = "json yaml yml toml ini cfg conf config cnf properties xml plist tfvars txt csv";

/// A shorter value that has the shape of a secret, such as a password in a URL, is an example more often than not.
const MIN_TOKEN_BYTES: usize = 16;

/// Room for the first line of a private key and its headers.
const KEY_HEADER_BYTES: usize = 160;

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

fn name_of(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().to_lowercase()
}

/// Whether a file of this name is kept for secrets, whatever it holds.
pub fn is_named_for_secrets(path: &str) -> bool {
    let name = name_of(path);
    if name.split(['.', '-', '_']).any(|word| has(SHARED, word)) {
        return false;
    }
    // An editor's or a person's copy is as secret as the original.
    let copies = ["~", ".bak", ".backup", ".old", ".orig", ".swp"];
    let name = copies.iter().fold(&name[..], |name, ending| name.strip_suffix(ending).unwrap_or(name));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    has(NAMES, name)
        || has(EXTENSIONS, extension)
        || [".env.", ".env-", ".env_"].iter().any(|start| name.starts_with(start))
        || SSH_KEYS.iter().any(|start| name.starts_with(start))
        || extension == "pem" && (stem.contains("key") || stem.contains("priv"))
        || has(SETTINGS, extension) && has(STEMS, stem.split('.').next().unwrap_or_default())
}

/// The strongest sign of a secret in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    None,
    /// A value beside a word such as `password`. Source code is full of these, so only a settings file is held to it.
    Named,
    /// A private key, or a token in the form that its issuer gives it.
    Shaped,
}

impl Sign {
    pub fn of(text: &str) -> Self {
        secrets::find(text).into_iter().map(|found| Self::of_value(text, found)).max().unwrap_or(Self::None)
    }

    fn of_value(text: &str, found: Range<usize>) -> Self {
        let (before, value) = (&text[..found.start], &text[found.clone()]);
        let lead = &before[before.floor_char_boundary(before.len().saturating_sub(KEY_HEADER_BYTES))..];
        if value.len() >= MIN_TOKEN_BYTES && (lead.contains("PRIVATE KEY") || value.contains("PRIVATE KEY")) {
            return Self::Shaped;
        }
        if is_placeholder(value) {
            return Self::None;
        }
        // What is still found without the words around it was found by its shape.
        let start = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "-_./:".contains(c)).len();
        let end = found.end + usize::from(text[found.end..].starts_with('@'));
        let word = &text[start..end];
        if word.len() >= MIN_TOKEN_BYTES && value.len() >= MIN_TOKEN_BYTES - 4 && !secrets::find(word).is_empty() {
            Self::Shaped
        } else {
            Self::Named
        }
    }

    pub fn counts_in(self, path: &str) -> bool {
        let name = name_of(path);
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_settings = has(SETTINGS, extension) || has(EXTENSIONS, extension) || name.starts_with('.');
        let is_shared = name.split(['.', '-', '_']).any(|word| word == "lock" || has(SHARED, word));
        self == Self::Shaped || self == Self::Named && (is_settings || name == "config") && !is_shared
    }
}

/// A plain word, a version, a path, a sentence or a blank to fill in.
fn is_placeholder(value: &str) -> bool {
    let lower = value.to_lowercase();
    value.len() < 6
        || value.len() <= 12 && value.chars().all(char::is_alphabetic)
        || value.trim_start_matches(['^', '~', '>', '=']).chars().all(|c| c.is_ascii_digit() || c == '.')
        || value.starts_with(['<', '{', '[', '$', '%', '^', '~', '.'])
        || value.contains(' ')
        || ["example", "changeme", "placeholder", "your-", "your_"].iter().any(|word| lower.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_says_that_a_file_is_for_secrets_unless_it_is_code_or_meant_to_be_shared() {
        let secret = ".env a/.env.local prod.env .ENV .env~ server.key tls/privkey.pem id_ed25519_work .netrc \
            terraform.tfstate.backup config/secrets.prod.yml .aws/credentials store.p12";
        let plain = ".env.example id_rsa.pub secrets.rs token.py cert.pem environment.ts keys.md secrets.enc.yaml";
        for (names, expected) in [(secret, true), (plain, false)] {
            names.split_whitespace().for_each(|name| assert_eq!(is_named_for_secrets(name), expected, "{name}"));
        }
    }
}
