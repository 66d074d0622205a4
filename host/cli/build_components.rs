//! Builds workspace members as wasm components with a nested cargo. Used by `build.rs` and by the tests.
//!
//! The build runs in a copy of the sources, in which a file is touched only when its content changes. So checkouts
//! that share a target folder neither rebuild what is equal nor take each other's output for their own.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::{env, io};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TARGET: &str = "wasm32-wasip2";

/// All that cargo needs to load the workspace and build any member but the host.
const SOURCES: [&str; 7] = ["Cargo.toml", "Cargo.lock", "wit", "sdk", "plugins", "registry/plugins", "tests/plugins"];

/// Returns the component of the package `lockpane-NAME` for each of `names`.
pub fn build(root: &Path, scratch: &Path, names: &[String]) -> Result<Vec<Vec<u8>>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let (sources, target) = (scratch.join("src"), scratch.join("target"));
    fs::create_dir_all(sources.join("tests"))?;
    let lock = File::create(scratch.join("lock"))?;
    lock.lock()?;

    add_target_if_missing()?;
    for source in SOURCES {
        mirror(&root.join(source), &sources.join(source))?;
    }
    for host_crate in fs::read_dir(root.join("host"))? {
        let folder = Path::new("host").join(host_crate?.file_name());
        fs::create_dir_all(sources.join(&folder))?;
        mirror(&root.join(&folder).join("Cargo.toml"), &sources.join(&folder).join("Cargo.toml"))?;
    }

    let mut cargo = Command::new(program("CARGO", "cargo"));
    cargo.current_dir(&sources).args(["build", "--locked", "--lib", "--profile=plugin", "--target", TARGET]);
    cargo.args(names.iter().map(|name| format!("--package=lockpane-{name}")));
    // With the outer cargo's build folder it would wait for that cargo's lock.
    cargo.arg("--target-dir").arg(&target).env("CARGO_BUILD_BUILD_DIR", &target);
    // Flags meant for the host break the wasm link. Set and empty, they override those in config files too.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("RUSTC_WORKSPACE_WRAPPER");
    let output = cargo.output()?;
    if !output.status.success() {
        eprintln!("{}", String::from_utf8_lossy(&output.stderr));
        let first = String::from_utf8_lossy(&output.stderr).lines().find(|l| l.starts_with("error")).map(String::from);
        let packages = names.join(" -p lockpane-");
        let first = first.unwrap_or_default();
        return Err(format!("{first}; for details run `cargo build --target {TARGET} -p lockpane-{packages}`").into());
    }

    let built = target.join(TARGET).join("plugin");
    names.iter().map(|name| Ok(fs::read(built.join(format!("lockpane_{}.wasm", name.replace('-', "_"))))?)).collect()
}

fn program(variable: &str, default: &str) -> OsString {
    env::var_os(variable).unwrap_or_else(|| default.into())
}

fn add_target_if_missing() -> Result<()> {
    let query =
        Command::new(program("RUSTC", "rustc")).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    let installed = Path::new(String::from_utf8(query.stdout)?.trim()).is_dir();
    if installed || Command::new("rustup").args(["target", "add", TARGET]).status().is_ok_and(|exit| exit.success()) {
        return Ok(());
    }
    Err(format!("the {TARGET} target is not installed; run `rustup target add {TARGET}`").into())
}

/// Makes `copy` equal to `original`, which may be a file, a folder or absent.
fn mirror(original: &Path, copy: &Path) -> io::Result<()> {
    if copy.is_dir() && !original.is_dir() {
        fs::remove_dir_all(copy)?;
    } else if copy.is_file() && !original.is_file() {
        fs::remove_file(copy)?;
    }
    if original.is_file() {
        let content = fs::read(original)?;
        if fs::read(copy).ok().as_ref() != Some(&content) {
            fs::write(copy, content)?;
        }
    } else if original.is_dir() {
        fs::create_dir_all(copy)?;
        let entries = fs::read_dir(original)?.chain(fs::read_dir(copy)?).collect::<io::Result<Vec<_>>>()?;
        let names: std::collections::BTreeSet<_> = entries.iter().map(|entry| entry.file_name()).collect();
        for name in names {
            mirror(&original.join(&name), &copy.join(&name))?;
        }
    }
    Ok(())
}
