//! Writes the TypeScript and Python SDKs. It runs while lockpane is built, and is not part of the binary.
//!
//! Invariant: a function that is added to the WIT reaches both SDKs with no edit here or there.
//!
//! `contract` reads the WIT into a `model`, with the `conventions` that WIT cannot state. From that, `typescript` and
//! `python` write the types and a one-line function for each call. The hand-written cores in `sdk/js` and `sdk/python`
//! do the work, by the model's JSON form.

mod contract;
mod conventions;
mod model;
mod python;
mod typescript;

use std::fs;
use std::path::Path;

use anyhow::Context;

/// A path within an SDK, and the text there.
type File = (String, String);

/// Replaces the folder `out` with one that holds `js` and `python`. `root` holds `wit` and `sdk`.
pub fn write_sdks(root: &Path, out: &Path) -> anyhow::Result<()> {
    let interfaces = contract::read(&root.join("wit"))?;
    let schema = serde_json::to_string(&interfaces)?;
    if out.exists() {
        fs::remove_dir_all(out)?;
    }
    let sdks = [("js", typescript::files(&interfaces, &schema)), ("python", python::files(&interfaces, &schema))];
    for (language, files) in sdks {
        for (name, text) in files {
            write(&out.join(language).join(name), text.as_bytes())?;
        }
        // An interface that has hand-written helpers gets that module in place of the generated one.
        copy(&root.join("sdk").join(language), &out.join(language))?;
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> anyhow::Result<()> {
    if from.is_file() {
        return write(to, &fs::read(from)?);
    }
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let name = entry?.file_name();
        if name != "__pycache__" {
            copy(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}

fn write(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content));
    written.with_context(|| format!("cannot write {}", path.display()))
}
