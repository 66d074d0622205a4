//! Lists the components of the bundled plugins and of the starter catalogue for the host to embed, and writes
//! the TypeScript and Python SDKs.
//!
//! In a checkout they are built here. A published package carries them ready built: see `scripts/package`.

mod build_components;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use build_components::Result;
use sha2::{Digest, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};

/// The file of each list, and the folder of its plugins.
const LISTS: [(&str, &str); 2] = [("bundled.rs", "plugins"), ("starter.rs", "registry/plugins")];

/// This folder exists only in a published package. It is laid out as a checkout is.
const PACKAGED: &str = "host/cli/packaged";

/// Each source in [`PACKAGED`] has this ending, because cargo leaves out any folder that holds a `Cargo.toml`.
const PACKAGED_ENDING: &str = ".packaged";

fn main() {
    if let Err(error) = embed_plugins() {
        println!("cargo::error=cannot build the bundled plugins: {error}");
    }
}

fn embed_plugins() -> Result<()> {
    let (root, out) = (PathBuf::from(env::var("CARGO_MANIFEST_DIR")?), PathBuf::from(env::var("OUT_DIR")?));
    // `include_dir` does not tell cargo what it read.
    println!("cargo::rerun-if-changed=demo");

    let packaged = root.join(PACKAGED);
    let (sources, [bundled, starter], components) = if packaged.is_dir() {
        let sources = out.join("sources");
        if sources.exists() {
            fs::remove_dir_all(&sources)?;
        }
        println!("cargo::rerun-if-changed={PACKAGED}");
        unpack(&packaged, &sources)?;
        let names = plugin_names(&packaged, "plugin.wasm")?;
        let mut components = Vec::new();
        for ((_, folder), names) in LISTS.iter().zip(&names) {
            for name in names {
                components.push(fs::read(packaged.join(folder).join(name).join("plugin.wasm"))?);
            }
        }
        (sources, names, components)
    } else {
        let names = plugin_names(&root, "Cargo.toml")?;
        let mut components = build(&root, &out, &names.concat())?;
        let folders =
            LISTS.iter().zip(&names).flat_map(|((_, folder), names)| names.iter().map(move |it| (folder, it)));
        for ((folder, name), component) in folders.zip(&mut components) {
            add_readme(&root.join(folder).join(name), component)?;
        }
        (root, names, components)
    };
    // `author/embedded.rs` takes the SDK and the contract from there.
    println!("cargo::rustc-env=LOCKPANE_SOURCES={}", sources.display());
    lockpane_bindgen::write_sdks(&sources, &out.join("sdks")).map_err(|error| format!("{error:#}"))?;

    let mut components = components.into_iter();
    for ((file, _), names) in LISTS.iter().zip([bundled, starter]) {
        let mut list = String::from("&[\n");
        for (name, component) in names.iter().zip(&mut components) {
            let path = out.join(format!("{name}.wasm"));
            let digest = format!("{:x}", Sha256::digest(&component));
            fs::write(&path, component)?;
            writeln!(
                list,
                "    Bundled {{ name: {name:?}, digest: {digest:?}, component: include_bytes!({path:?}) }},"
            )?;
        }
        fs::write(out.join(file), list + "]\n")?;
    }
    Ok(())
}

fn build(root: &Path, out: &Path, names: &[String]) -> Result<Vec<Vec<u8>>> {
    for input in ["plugins", "registry/plugins", "sdk", "wit", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. One folder under TARGET serves every profile, check and clippy.
    let usual = || out.ancestors().nth(4).unwrap_or(out).join("plugins");
    let scratch = env::var_os("LOCKPANE_PLUGIN_BUILD").map_or_else(usual, PathBuf::from);
    // The tests build their own plugins in the same folder.
    println!("cargo::rustc-env=LOCKPANE_PLUGIN_SCRATCH={}", scratch.display());
    build_components::build(root, &scratch, names)
}

/// Adds the section that `lockpane plugin build` would.
fn add_readme(folder: &Path, component: &mut Vec<u8>) -> Result<()> {
    let file = folder.join("README.md");
    if file.exists() {
        CustomSection { name: "lockpane-readme".into(), data: fs::read(file)?.into() }.append_to_component(component);
    }
    Ok(())
}

/// Copies the packaged sources beneath `from` to `to`, under their real names.
fn unpack(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_dir() {
            unpack(&entry.path(), &to.join(name))?;
        } else if let Some(name) = name.strip_suffix(PACKAGED_ENDING) {
            fs::write(to.join(name), fs::read(entry.path())?)?;
        }
    }
    Ok(())
}

/// For each of [`LISTS`], returns the sorted names of the subfolders that hold the file `marker`.
fn plugin_names(root: &Path, marker: &str) -> Result<[Vec<String>; 2]> {
    let mut lists = [Vec::new(), Vec::new()];
    for ((_, folder), names) in LISTS.iter().zip(&mut lists) {
        for entry in fs::read_dir(root.join(folder))? {
            let entry = entry?;
            if entry.path().join(marker).exists() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        names.sort();
    }
    Ok(lists)
}
