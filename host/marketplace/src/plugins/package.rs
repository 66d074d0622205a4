//! Reads a plugin's `.wasm` file without compiling it: its manifest, imports and exports.
//!
//! Invariant: a `Package` uses no capability that its manifest does not declare. That makes the manifest an honest
//! summary; what a call may really do is still the gate's decision.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};
use wasmparser::{Chunk, Parser, Payload};

use super::contract;
use super::manifest::{About, Manifest, Readme, readme_text};
use crate::registry::Interfaces;
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_gate::Capability;
use lockpane_system::config::decode_text;

pub const MANIFEST_SECTION: &str = "lockpane-manifest";

/// Holds the file that the manifest names as its README.
pub const README_SECTION: &str = "lockpane-readme";

/// This is over three times the size of a component that embeds a Python interpreter.
const MAX_COMPONENT_BYTES: u64 = 64 << 20;

const MAX_MANIFEST_BYTES: usize = 32 << 10;

/// The version of `wit/`. A component built on any version with the same major and minor number is accepted.
pub const CONTRACT_VERSION: &str = "0.2.0";

pub const FREE_IMPORTS: [&str; 3] = ["types", "runtime", "store"];

/// Each interface that a plugin may export, and the capability that it needs.
pub const HANDLERS: [(&str, Option<Capability>); 8] = [
    ("lifecycle", None),
    ("event-handler", Some(Capability::Events)),
    ("ui-handler", Some(Capability::Ui)),
    ("command-handler", Some(Capability::Commands)),
    ("policy-handler", Some(Capability::Policy)),
    ("service-handler", Some(Capability::Services)),
    ("assistant-handler", Some(Capability::Assistant)),
    ("snapshot-handler", Some(Capability::Snapshots)),
];

/// Languages' standard libraries import these whether or not they are used. They are linked to an empty context.
const INERT_WASI: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

#[derive(Clone, Debug, PartialEq)]
pub struct Package {
    pub manifest: Manifest,
    pub manifest_text: String,
    pub about: About,
    /// Interfaces of `lockpane:plugin`, by their short names.
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    /// Packages of WASI, such as `clocks`.
    pub wasi: Vec<String>,
}

impl Package {
    /// Parses a component. `file` names it in error messages.
    pub fn parse(component: &[u8], file: &str) -> Result<Self> {
        let refuse = |why: String| Error::failed(format!("{file} {why}"));
        if !Parser::is_component(component) {
            return Err(refuse(match Parser::is_core_wasm(component) {
                true => "is a core wasm module, not a component; build it for the wasm32-wasip2 target".into(),
                false => "is not a WebAssembly component; a plugin is one .wasm file".into(),
            }));
        }
        let outline = Outline::of(component).map_err(|error| refuse(format!("is damaged or cut short: {error}")))?;
        let manifest_text = match outline.manifests[..] {
            [bytes] if bytes.len() <= MAX_MANIFEST_BYTES => decode_text(bytes, format!("the manifest in {file}"))?,
            [_] => return Err(refuse(format!("has a manifest over the limit of {} KiB", MAX_MANIFEST_BYTES >> 10))),
            [] => {
                let why = format!("has no manifest; embed plugin.toml in a custom section named `{MANIFEST_SECTION}`");
                return Err(refuse(why));
            }
            _ => return Err(refuse("has more than one manifest; it must have exactly one".into())),
        };
        let manifest = Manifest::parse(&manifest_text, &format!("the manifest in {file}"))?;

        let readme = match (&manifest.readme, outline.readme) {
            (Some(Readme::Text(text)), _) => Some(text.clone()),
            (Some(Readme::File(_)), Some(bytes)) => {
                let text = readme_text(&decode_text(bytes, format!("the README in {file}"))?);
                Some(text.map_err(|why| refuse(format!("cannot be used: {why}")))?)
            }
            _ => None,
        };
        let about = About { license: manifest.license.clone(), source: manifest.source.clone(), readme };

        let mut package =
            Self { manifest, manifest_text, about, imports: Vec::new(), exports: Vec::new(), wasi: Vec::new() };
        outline.imports.iter().try_for_each(|name| package.admit_import(name)).map_err(refuse)?;
        outline.exports.iter().try_for_each(|name| package.admit_export(name)).map_err(refuse)?;
        for names in [&mut package.imports, &mut package.exports, &mut package.wasi] {
            names.sort();
            names.dedup();
        }
        Ok(package)
    }

    /// Whether it is a policy plugin, without whose verdict nothing in its scope may run.
    pub fn judges(&self) -> bool {
        self.exports.iter().any(|name| name == "policy-handler")
    }

    /// Whether agents' calls wait for it to take a snapshot.
    pub fn saves(&self) -> bool {
        self.exports.iter().any(|name| name == "snapshot-handler")
    }

    fn admit_import(&mut self, name: &str) -> Result<(), String> {
        let wasi =
            name.strip_prefix("wasi:").filter(|rest| rest.contains("@0.2.")).and_then(|rest| rest.split_once('/'));
        if let Some((package, _)) = wasi.filter(|(package, _)| INERT_WASI.contains(package)) {
            self.wasi.push(package.into());
            return Ok(());
        }
        let unknown = || format!("imports `{}`, which this lockpane does not provide", label(name, 80));
        let interface = contract_interface(name)?.ok_or_else(unknown)?;
        if !FREE_IMPORTS.contains(&interface) {
            self.require(interface.parse().map_err(|_| unknown())?, "imports", interface)?;
        }
        self.imports.push(interface.into());
        Ok(())
    }

    fn admit_export(&mut self, name: &str) -> Result<(), String> {
        // Toolchains add exports of their own, which the host never calls.
        let Some(interface) = contract_interface(name)? else { return Ok(()) };
        match HANDLERS.iter().find(|(handler, _)| *handler == interface) {
            Some((_, Some(capability))) => self.require(*capability, "exports", interface)?,
            Some((_, None)) => {}
            None => return Err(format!("exports `{}`, which this lockpane does not know", label(name, 80))),
        }
        self.exports.push(interface.into());
        Ok(())
    }

    fn require(&self, capability: Capability, verb: &str, interface: &str) -> Result<(), String> {
        if self.manifest.requests.contains_key(&capability) {
            return Ok(());
        }
        Err(format!(
            "{verb} `{interface}`, to {}, but its manifest does not declare that; \
             its author must add [capabilities.{capability}] to plugin.toml",
            capability.in_plain_words()
        ))
    }
}

/// The short name, if `name` is an interface of `lockpane:plugin`.
fn contract_interface(name: &str) -> Result<Option<&str>, String> {
    let Some(rest) = name.strip_prefix("lockpane:plugin/") else { return Ok(None) };
    let (interface, version) = rest.split_once('@').unwrap_or((rest, "none"));
    let advice = "rebuild it with `lockpane plugin build` in its source folder, or ask its author for an update";
    if contract::is_current(version) { Ok(Some(interface)) } else { Err(contract::mismatch(version, advice)) }
}

#[derive(Default)]
struct Outline<'a> {
    /// The manifest sections at any depth, because a linker leaves the section in the core module that the component
    /// wraps.
    manifests: Vec<&'a [u8]>,
    readme: Option<&'a [u8]>,
    imports: Vec<&'a str>,
    exports: Vec<&'a str>,
}

impl<'a> Outline<'a> {
    fn of(mut bytes: &'a [u8]) -> anyhow::Result<Self> {
        let mut outline = Self::default();
        let (mut parser, mut outer) = (Parser::new(0), Vec::new());
        loop {
            let Chunk::Parsed { consumed, payload } = parser.parse(bytes, true)? else {
                anyhow::bail!("it ends early")
            };
            bytes = &bytes[consumed..];
            match payload {
                Payload::CustomSection(section) if section.name() == MANIFEST_SECTION => {
                    outline.manifests.push(section.data());
                }
                Payload::CustomSection(section) if section.name() == README_SECTION => {
                    outline.readme = Some(section.data());
                }
                Payload::ComponentImportSection(imports) if outer.is_empty() => {
                    imports.into_iter().try_for_each(|item| item.map(|item| outline.imports.push(item.name.name)))?;
                }
                Payload::ComponentExportSection(exports) if outer.is_empty() => {
                    exports.into_iter().try_for_each(|item| item.map(|item| outline.exports.push(item.name.name)))?;
                }
                // The code is skipped, so that listing the bundled plugins does not bring it into memory.
                Payload::CodeSectionStart { size, .. } => {
                    parser.skip_section();
                    bytes = bytes.get(size as usize..).ok_or_else(|| anyhow::anyhow!("it ends early"))?;
                }
                Payload::ModuleSection { parser: inner, .. } | Payload::ComponentSection { parser: inner, .. } => {
                    outer.push(std::mem::replace(&mut parser, inner));
                }
                Payload::End(_) => match outer.pop() {
                    Some(next) => parser = next,
                    None => return Ok(outline),
                },
                _ => {}
            }
        }
    }
}

/// Lists a component's imports and exports. An error is worded to follow the file's name.
pub fn interfaces_of(component: &[u8]) -> Result<Interfaces> {
    let outline = Outline::of(component).map_err(|error| Error::failed(format!("is damaged or cut short: {error}")))?;
    let owned = |names: Vec<&str>| names.into_iter().map(String::from).collect();
    Ok(Interfaces { exports: owned(outline.exports), imports: owned(outline.imports) })
}

pub fn read_component(path: &Path) -> Result<Vec<u8>> {
    let shown = path.display();
    let cannot = |error: std::io::Error| Error::failed(format!("cannot read {shown}: {error}"));
    // The type is checked before the file is opened, because opening a pipe would block.
    if !path.metadata().map_err(cannot)?.is_file() {
        return Err(Error::failed(format!(
            "{shown} is not a file; a plugin is one .wasm file, which `lockpane plugin build` makes"
        )));
    }
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_COMPONENT_BYTES + 1).read_to_end(&mut bytes)).map_err(cannot)?;
    if bytes.len() as u64 > MAX_COMPONENT_BYTES {
        return Err(Error::limit(format!("{shown} is over the limit of {} MiB", MAX_COMPONENT_BYTES >> 20)));
    }
    Ok(bytes)
}

/// SHA-256, in hex.
pub fn digest(component: &[u8]) -> String {
    format!("{:x}", Sha256::digest(component))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANIFEST: &str = "name = 'p'\nversion = '1.0.0'\ndescription = 'd'\n[capabilities.ui]\nreason = 'r'";

    fn sized(bytes: &[u8]) -> Vec<u8> {
        [&[u8::try_from(bytes.len()).ok().filter(|size| *size < 128).unwrap()], bytes].concat()
    }

    /// The sections that matter here, in the binary format. It would not validate, and need not.
    fn component(manifests: usize, import: &str, export: &str) -> Vec<u8> {
        let section = |id: u8, parts: &[&[u8]]| [vec![id], sized(&parts.concat())].concat();
        let mut bytes = b"\0asm\x0d\0\x01\0".to_vec();
        bytes.extend(section(0, &[&sized(MANIFEST_SECTION.as_bytes()), MANIFEST.as_bytes()]).repeat(manifests));
        bytes.extend(section(10, &[&[1, 0], &sized(import.as_bytes()), &[5, 0]]));
        bytes.extend(section(11, &[&[1, 0], &sized(export.as_bytes()), &[5, 0, 0]]));
        bytes
    }

    #[test]
    fn only_what_is_free_inert_or_declared_is_admitted() {
        let (store, lifecycle) = ("lockpane:plugin/store@0.2.0", "lockpane:plugin/lifecycle@0.2.0");
        let cases = [
            (store, lifecycle, None),
            ("lockpane:plugin/ui@0.2.7", "lockpane:plugin/ui-handler@0.2.0", None),
            ("wasi:sockets/tcp@0.2.6", "toolchain-init", None),
            ("lockpane:plugin/pane-input@0.2.0", lifecycle, Some("add [capabilities.pane-input]")),
            (store, "lockpane:plugin/policy-handler@0.2.0", Some("add [capabilities.policy]")),
            ("lockpane:plugin/ui@0.1.0", lifecycle, Some("built for version 0.1.0")),
            ("lockpane:plugin/ui@0.3.0", lifecycle, Some("upgrade lockpane")),
            ("lockpane:plugin/root@0.2.0", lifecycle, Some("does not provide")),
            ("wasi:http/outgoing-handler@0.2.0", lifecycle, Some("does not provide")),
            ("\x1b[2J", lifecycle, Some("imports `\\e[2J`")),
            (store, "lockpane:plugin/root@0.2.0", Some("does not know")),
        ];
        for (import, export, expected) in cases {
            match (Package::parse(&component(1, import, export), "p.wasm"), expected) {
                (Ok(_), None) => {}
                (Err(error), Some(expected)) if error.message.contains(expected) => {}
                (other, _) => panic!("{import} {export}: {other:?}"),
            }
        }
    }

    #[test]
    fn a_file_that_is_no_plugin_is_refused_with_the_cause() {
        let whole = component(1, "wasi:io/poll@0.2.0", "x");
        let cases = [
            (b"#!/bin/sh".to_vec(), "not a WebAssembly component"),
            (b"\0asm\x01\0\0\0".to_vec(), "core wasm module"),
            (whole[..whole.len() - 2].to_vec(), "cut short"),
            (component(0, "x", "x"), "no manifest"),
            (component(2, "x", "x"), "more than one manifest"),
        ];
        for (bytes, expected) in cases {
            let error = Package::parse(&bytes, "p.wasm").unwrap_err().message;
            assert!(error.starts_with("p.wasm ") && error.contains(expected), "{error}");
        }
    }

    #[test]
    fn the_contract_version_and_handlers_are_those_in_the_wit_package() {
        let wit = include_str!("../../../../wit/plugin.wit");
        assert!(wit.contains(&format!("package lockpane:plugin@{CONTRACT_VERSION};")));
        let exported = wit.lines().filter_map(|line| line.trim().strip_prefix("export ")?.strip_suffix(';'));
        assert_eq!(exported.collect::<Vec<_>>(), HANDLERS.map(|(name, _)| name));
    }
}
