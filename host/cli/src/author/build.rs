//! `plugin build`: runs the language's toolchain, and checks that what it made is a plugin.
//!
//! Invariant: the toolchain's output goes to standard error, and a failed build leaves the last package as it was.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, anyhow, bail, ensure};
use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};

use super::advice;
use super::embedded::{self, Files, VENDORED};
use super::project::{Language, Project};
use super::toolchain::{self, RUST_TARGET};
use super::world::{JS_BUNDLER, JS_ENTRY, PYTHON_ENTRY, WORLD, World};
use lockpane_marketplace::plugins::{self, Inspection, MANIFEST_SECTION, Manifest, Package, README_SECTION};
use lockpane_system::config::Paths;

/// Within a project: the world, the entry module and the toolchain's output.
const WORK: &str = "target/lockpane";

/// Where in jco a build failed, which would bury where in the plugin it did.
static NODE_TRACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^    at .*(file:///|node:).*\n|^(\] \{\n)?  (errors|code): .*\n\}\n").expect("it is valid")
});

#[derive(Debug)]
pub struct Built {
    pub manifest: Manifest,
    pub path: PathBuf,
    pub digest: String,
}

impl Built {
    /// A package that was built some other way.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let component = plugins::read_component(path)?;
        let manifest = Package::parse(&component, &path.display().to_string())?.manifest;
        Ok(Self { manifest, path: std::path::absolute(path)?, digest: plugins::digest(&component) })
    }

    /// Drops its compiled code unless it is installed. Each edit would otherwise leave megabytes in the cache.
    pub fn retire(&self, paths: &Paths) {
        if !Inspection::of_plugin(paths, &self.manifest.name).is_ok_and(|found| found.digest == self.digest) {
            lockpane_runtime::forget_compiled(paths, &self.digest);
        }
    }
}

pub fn build(project: &Project, paths: &Paths) -> anyhow::Result<Built> {
    let ((manifest, text), language) = (project.manifest()?, project.language()?);
    let readme = project.readme(&manifest)?;
    let vendored = project.folder.join(VENDORED);
    // A Rust project may take the SDK from somewhere else.
    let setup = fs::read_to_string(project.folder.join("Cargo.toml")).unwrap_or_default();
    let uses_copy = language != Language::Rust || setup.contains(&format!("{VENDORED}/sdk"));
    let sdk = embedded::vendored(uses_copy.then_some(language))?;
    if uses_copy || vendored.is_dir() {
        embedded::mirror(&vendored, &sdk)?;
    }
    let component = match language {
        Language::Rust => with_cargo(project)?,
        _ => with_section(with_interpreter(project, language, &manifest, &sdk)?, MANIFEST_SECTION, &text),
    };
    let component = match readme {
        Some(readme) => with_section(component, README_SECTION, &readme),
        None => component,
    };
    Package::parse(&component, &manifest.name).map_err(|error| match error.message.contains("has no manifest") {
        true => anyhow!("{} exports no plugin; end src/lib.rs with `lockpane_sdk::export!(YourType);`", manifest.name),
        false => advised(&manifest, &error.message, &error.message),
    })?;

    let built = Built { path: project.package_path(&manifest.name), digest: plugins::digest(&component), manifest };
    let previous = Built::read(&built.path).ok();
    if previous.as_ref().is_none_or(|previous| previous.digest != built.digest) {
        let draft = built.path.with_extension("wasm.new");
        let written = fs::create_dir_all(project.folder.join("target")).and_then(|()| fs::write(&draft, component));
        written
            .and_then(|()| fs::rename(&draft, &built.path))
            .with_context(|| format!("cannot write {}", built.path.display()))?;
        previous.inspect(|previous| previous.retire(paths));
    }
    Ok(built)
}

/// `error`, and what to add to the manifest if `output` shows that to be the cause.
fn advised(manifest: &Manifest, error: &str, output: &str) -> anyhow::Error {
    anyhow!("{error}{}", advice::for_refusal(manifest, output).map(|lines| format!("\n{lines}")).unwrap_or_default())
}

fn with_cargo(project: &Project) -> anyhow::Result<Vec<u8>> {
    let mut cargo = toolchain::cargo(&project.folder)?;
    cargo.args(["build", "--release", "--lib", "--target", RUST_TARGET, "--message-format=json-render-diagnostics"]);
    let ran = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    if !ran.status.success() {
        bail!("cargo could not build the plugin; its messages are above");
    }
    // Only cargo knows where its target folder is. What was asked for is built last.
    let messages = serde_json::Deserializer::from_slice(&ran.stdout).into_iter::<Value>().map_while(Result::ok);
    let files = messages.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    let made = files.filter_map(|file| file.as_str().map(PathBuf::from));
    let component = made.filter(|file| file.extension().is_some_and(|ending| ending == "wasm")).last();
    let advice = r#"cargo made no .wasm file; put `crate-type = ["cdylib"]` under [lib] in Cargo.toml"#;
    Ok(plugins::read_component(&component.context(advice)?)?)
}

/// These toolchains are slow and need not give the same bytes twice, so they run only when something has changed.
fn with_interpreter(
    project: &Project,
    language: Language,
    manifest: &Manifest,
    sdk: &Files,
) -> anyhow::Result<Vec<u8>> {
    let (work, files) = (project.folder.join(WORK), World::of(manifest).files(language));
    let (output, stamp) = (work.join("component.bin"), work.join("built-from"));
    let generated = files.values().chain(sdk.values()).fold(Sha256::new(), Digest::chain_update).finalize();
    let inputs = format!("{} {generated:x}", project.code_fingerprint());
    if !output.is_file() || !fs::read_to_string(&stamp).is_ok_and(|before| before == inputs) {
        let (name, mut tool) = componentizer(project, language)?;
        embedded::mirror(&work, &files)?;
        fs::remove_file(&stamp).ok();
        if language == Language::Ts {
            match toolchain::tsc(&project.folder) {
                Some(mut tsc) => run("tsc", tsc.args(["--project", "."]), manifest)?,
                None => eprintln!("note: types are not checked until you run `npm install` in the plugin's folder"),
            }
        }
        eprintln!("Building {} with {name}", manifest.name);
        run(name, tool.arg("-o").arg(&output), manifest)?;
        fs::write(&stamp, inputs)?;
    }
    Ok(plugins::read_component(&output)?)
}

fn run(name: &str, tool: &mut Command, manifest: &Manifest) -> anyhow::Result<()> {
    let ran = tool.output().with_context(|| format!("cannot run {name}"))?;
    let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    io::stderr().write_all(NODE_TRACE.replace_all(&said, "").as_bytes())?;
    let error = format!("{name} could not build the plugin; its messages are above");
    ensure!(ran.status.success(), advised(manifest, &error, &said));
    Ok(())
}

fn componentizer(project: &Project, language: Language) -> anyhow::Result<(&'static str, Command)> {
    let wit = format!("{WORK}/wit");
    if language == Language::Python {
        let mut tool = toolchain::componentize_py(&project.folder)?;
        tool.args([
            "--wit-path",
            &wit,
            "--world",
            WORLD,
            "--world-module",
            "lockpane_host",
            "componentize",
            PYTHON_ENTRY,
        ]);
        tool.args([WORK, &format!("{VENDORED}/python"), "."].iter().flat_map(|folder| ["--python-path", folder]));
        return Ok(("componentize-py", tool));
    }
    let mut jco = toolchain::jco(&project.folder)?;
    jco.args(["componentize", &format!("{WORK}/{JS_ENTRY}"), "--wit", &wit, "--world-name", WORLD, "--cwd", "."]);
    jco.args(["--bundle", "--bundle-config", &format!("{WORK}/{JS_BUNDLER}")]);
    // QuickJS is an eighth of the size of jco's default engine. The component model's async is off, because a plugin
    // waits with tickets.
    jco.args(["--backend", "qjs", "--backend-qjs-disable-async"]);
    Ok(("jco", jco))
}

fn with_section(mut component: Vec<u8>, name: &str, text: &str) -> Vec<u8> {
    CustomSection { name: name.into(), data: text.as_bytes().into() }.append_to_component(&mut component);
    component
}
