//! The version of the plugin contract, and what to tell someone whose plugin was built on another.
//!
//! There is no adapter between versions. Such a plugin stays installed, with its grants and store, and does not start.

use semver::Version;

use super::installed::library::Entry;
use super::package::CONTRACT_VERSION;
use lockpane_base::text::label;

/// Whatever was stored with no version was built on this one.
pub fn first() -> String {
    "0.1.0".into()
}

/// Whether this lockpane runs a component that was built on `version`.
pub fn is_current(version: &str) -> bool {
    let series = |version: &str| version.rsplit_once('.').map(|(series, _)| series.to_owned());
    series(version) == series(CONTRACT_VERSION)
}

pub fn is_older(version: &str) -> bool {
    let [theirs, ours] = [version, CONTRACT_VERSION].map(|version| Version::parse(version).ok());
    !is_current(version) && theirs < ours
}

/// Says why a component does not run, in words that follow its name. `advice` is for one that is too old.
pub fn mismatch(version: &str, advice: &str) -> String {
    let advice = if is_older(version) { advice } else { "upgrade lockpane" };
    let version = label(version, 20);
    format!(
        "was built for version {version} of the plugin contract, and this lockpane has {CONTRACT_VERSION}; {advice}"
    )
}

/// Says why an installed plugin does not start, and how to get it back.
pub fn why_not_run(entry: &Entry) -> Option<String> {
    let name = entry.name();
    let way = match entry.source {
        Some(_) => format!("run `lockpane plugin update {name}`,"),
        None => format!(
            "in its source folder, run `lockpane plugin build && lockpane plugin install target/{name}.wasm`. \
             Without the source, install its author's update,"
        ),
    };
    let advice = format!("{way} or turn it off with `lockpane plugin disable {name}`. Its grants and data are kept");
    (!is_current(&entry.contract)).then(|| format!("it {}", mismatch(&entry.contract, &advice)))
}
