//! `write FOLDER`: writes the SDKs of this checkout there, for the linters.

use std::path::Path;

use anyhow::Context;

fn main() -> anyhow::Result<()> {
    let folder = std::env::args_os().nth(1).context("name the folder to write")?;
    lockpane_bindgen::write_sdks(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), folder.as_ref())
}
