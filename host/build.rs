//! Builds every plugin in `plugins/` and lists the components for the host to embed.

mod build_components;

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use build_components::Result;
use sha2::{Digest, Sha256};

fn main() {
    if let Err(error) = embed_plugins() {
        println!("cargo::error=cannot build the bundled plugins: {error}");
    }
}

fn embed_plugins() -> Result<()> {
    for input in ["plugins", "sdk", "wit", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Where `author/embedded.rs` takes the SDK and the contract from.
    println!("cargo::rustc-env=LOCKPANE_SOURCES={}", root.display());

    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. One folder under TARGET serves every profile, check and clippy.
    let scratch = out.ancestors().nth(4).unwrap_or(&out).join("plugins");
    println!("cargo::rustc-env=LOCKPANE_PLUGIN_SCRATCH={}", scratch.display());

    let mut names = Vec::new();
    for entry in fs::read_dir(root.join("plugins"))? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").exists() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    // No fuzz target loads a plugin.
    if env::var_os("CARGO_CFG_FUZZING").is_some() {
        names.clear();
    }

    let mut list = String::from("&[\n");
    for (name, component) in names.iter().zip(build_components::build(&root, &scratch, &names)?) {
        let path = out.join(format!("{name}.wasm"));
        let digest = format!("{:x}", Sha256::digest(&component));
        fs::write(&path, component)?;
        writeln!(list, "    Bundled {{ name: {name:?}, digest: {digest:?}, component: include_bytes!({path:?}) }},")?;
    }
    Ok(fs::write(out.join("bundled.rs"), list + "]\n")?)
}
