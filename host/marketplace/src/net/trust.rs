//! The authorities whose certificates are trusted.

use std::path::PathBuf;

use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use ureq::tls::{Certificate, RootCerts};

const FILE_VARIABLE: &str = "SSL_CERT_FILE";
const FOLDER_VARIABLE: &str = "SSL_CERT_DIR";

pub const ADVICE: &str =
    "if its authority is private, add it to the system's trust store, or name that one's PEM file in SSL_CERT_FILE";

/// Returns the system's certificate authorities, or those in the file that the person has named. If the system has
/// none, it returns Mozilla's.
pub fn authorities() -> Result<RootCerts, String> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let mut found = load_native_certs().certs;
    if let Some(file) = variable(FILE_VARIABLE) {
        let refuse = |why: &str| format!("{FILE_VARIABLE} names {}, which {why}", file.display());
        std::fs::File::open(&file).map_err(|error| refuse(&format!("cannot be read: {error}")))?;
        if found.is_empty() {
            return Err(refuse("holds no PEM certificate"));
        }
    } else if variable(FOLDER_VARIABLE).is_some() {
        // As in OpenSSL, naming a folder does not put the system's own file out of use.
        found.extend(load_certs_from_paths(openssl_probe::probe().cert_file.as_deref(), None).certs);
    }
    let found: Vec<_> = found.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    Ok(if found.is_empty() { RootCerts::WebPki } else { found.into() })
}
