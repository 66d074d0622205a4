//! Builds the bundled plugins and the starter catalogue, and lists the components for the host to embed.

mod build_components;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use build_components::Result;
use sha2::{Digest, Sha256};

fn main() {
    if let Err(error) = embed_plugins() {
        println!("cargo::error=cannot build the bundled plugins: {error}");
    }
}

fn embed_plugins() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let root = sources(&out)?;
    // `include_dir` does not tell cargo what it read.
    println!("cargo::rerun-if-changed=demo");
    // Where `author/embedded.rs` takes the SDK and the contract from.
    println!("cargo::rustc-env=LOCKPANE_SOURCES={}", root.display());

    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. One folder under TARGET serves every profile, check and clippy.
    let usual = || out.ancestors().nth(4).unwrap_or(&out).join("plugins");
    let scratch = env::var_os("LOCKPANE_PLUGIN_BUILD").map_or_else(usual, PathBuf::from);
    println!("cargo::rustc-env=LOCKPANE_PLUGIN_SCRATCH={}", scratch.display());

    let (bundled, starter) = (crates_in(&root.join("plugins"))?, crates_in(&root.join("registry/plugins"))?);
    let mut components = build_components::build(&root, &scratch, &[&bundled[..], &starter].concat())?.into_iter();
    for (file, names) in [("bundled.rs", bundled), ("starter.rs", starter)] {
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

/// The checkout or, in the package that cargo publishes, a copy of it: see `scripts/link-bundle`.
fn sources(out: &Path) -> Result<PathBuf> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    if package.join("sdk/Cargo.toml").exists() {
        for input in ["plugins", "registry/plugins", "sdk", "wit", "Cargo.toml", "Cargo.lock"] {
            println!("cargo::rerun-if-changed={input}");
        }
        return Ok(package);
    }
    println!("cargo::rerun-if-changed=host/bundle");
    let copy = out.join("sources");
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    unbundle(&package.join("host/bundle"), &copy)?;
    Ok(copy)
}

fn unbundle(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        return Ok(fs::write(to, fs::read(from)?)?);
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        unbundle(&from.join(&name), &to.join(name.trim_end_matches(".link")))?;
    }
    Ok(())
}

fn crates_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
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
    Ok(names)
}
