//! The SDK, the contract and the templates, carried in the binary so that an author needs no checkout.
//!
//! Invariant: all of it comes from the folder that `build.rs` names as `LOCKPANE_SOURCES`, or is written from that.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use include_dir::{Dir, include_dir};
use toml::{Table, Value};

use super::project::Language;

macro_rules! source {
    ($file:literal) => {
        include_str!(concat!(env!("LOCKPANE_SOURCES"), "/", $file))
    };
}

pub static TEMPLATES: Dir = include_dir!("$LOCKPANE_SOURCES/sdk/templates");
pub static WIT: Dir = include_dir!("$LOCKPANE_SOURCES/wit");
static RUST_SDK: Dir = include_dir!("$LOCKPANE_SOURCES/sdk/src");
static JS_SDK: Dir = include_dir!("$OUT_DIR/sdks/js");
static PYTHON_SDK: Dir = include_dir!("$OUT_DIR/sdks/python");

/// A new project starts on the versions that the SDK is tested with. Cargo drops the rest at the first build.
pub const LOCK: &str = source!("Cargo.lock");

/// The folder of a project that lockpane writes.
pub const VENDORED: &str = ".lockpane";

/// Contents by relative path.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Every file beneath `dir`, placed under `under`.
pub fn files(dir: &Dir, under: &str) -> Files {
    let (mut found, mut folders) = (Files::new(), vec![dir]);
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        found.extend(folder.files().map(|file| {
            let within = file.path().strip_prefix(dir.path()).unwrap_or(file.path());
            (Path::new(under).join(within), file.contents().to_vec())
        }));
    }
    found
}

/// What belongs in [`VENDORED`]: the contract, and the SDK of a language.
pub fn vendored(sdk: Option<Language>) -> anyhow::Result<Files> {
    let mut all = files(&WIT, "wit");
    all.insert("LICENSE".into(), source!("LICENSE").into());
    match sdk {
        Some(Language::Rust) => {
            all.extend(files(&RUST_SDK, "sdk/src"));
            all.insert("sdk/Cargo.toml".into(), standalone_sdk_manifest()?.into());
        }
        Some(Language::Js | Language::Ts) => all.extend(files(&JS_SDK, "js")),
        Some(Language::Python) => all.extend(files(&PYTHON_SDK, "python")),
        None => {}
    }
    Ok(all)
}

/// The SDK's `Cargo.toml`, with what it inherits from the workspace written out.
fn standalone_sdk_manifest() -> anyhow::Result<String> {
    let root: Table = source!("Cargo.toml").parse()?;
    let mut manifest: Table = source!("sdk/Cargo.toml").parse()?;
    manifest.retain(|section, _| !["lints", "dev-dependencies"].contains(&section));
    for section in ["package", "dependencies"] {
        for (key, value) in manifest.get_mut(section).and_then(Value::as_table_mut).into_iter().flatten() {
            if value.get("workspace").is_some() {
                *value = root["workspace"][section][key.as_str()].clone();
            }
        }
    }
    Ok(toml::to_string(&manifest)?)
}

/// Writes `wanted` in `folder`, and removes the sources that an earlier lockpane left beside them. An equal file is not
/// touched, so that nothing is built again.
pub fn mirror(folder: &Path, wanted: &Files) -> anyhow::Result<()> {
    for (name, content) in wanted {
        let path = folder.join(name);
        if fs::read(&path).ok().as_ref() != Some(content) {
            // It may be a link, which writing would follow.
            fs::remove_file(&path).ok();
            let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    let is_stale = |path: &PathBuf| {
        let is_source = path.extension().is_some_and(|ending| ["wit", "rs", "ts", "py"].iter().any(|it| ending == *it));
        is_source && path.strip_prefix(folder).is_ok_and(|name| !wanted.contains_key(name))
    };
    let homes = wanted.keys().filter_map(|name| name.parent()).collect::<std::collections::BTreeSet<_>>();
    let present = homes.into_iter().flat_map(|home| fs::read_dir(folder.join(home))).flatten().flatten();
    present.map(|entry| entry.path()).filter(is_stale).try_for_each(fs::remove_file).map_err(Into::into)
}
