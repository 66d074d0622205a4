//! A registry's files as an OCI repository: each file is the one layer of a manifest that is tagged with its name.
//!
//! Tags can be moved by whoever runs the host, so they prove nothing. What is fetched is verified like any other file.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use ureq::Body;

use super::transport::TIMESTAMP;
use super::web::{Web, read_json};
use super::{Address, cannot, lock, sha256, to_json};
use lockpane_base::error::{Error, Result};

pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

/// The annotation that gives a layer a file's name. `oras pull` passes over a layer without it.
const TITLE: &str = "org.opencontainers.image.title";

/// The full names of what a component imports and exports.
#[derive(serde::Serialize)]
pub struct Interfaces {
    pub exports: Vec<String>,
    pub imports: Vec<String>,
}

/// The one layer of a tag's manifest.
struct Layer {
    digest: String,
    has_title: bool,
}

/// Opens a file by its path in the registry's folder. Returns `None` if the repository lacks it.
pub fn open(web: &Web, file: &str) -> Result<Option<Body>> {
    let digest = match file.strip_prefix("targets/").and_then(|name| name.split_once('.')) {
        Some((digest, _)) => format!("sha256:{digest}"),
        None => match layer_of(web, &tag(file))? {
            Some(layer) => layer.digest,
            None => return Ok(None),
        },
    };
    Ok(web.send("GET", &web.url(&format!("blobs/{digest}"))?, None)?.map(|response| response.into_body()))
}

/// Sends what the repository lacks, and returns how many files that was. `progress` is given files done and in all.
pub fn push(
    folder: &Path,
    to: &Address,
    interfaces_of: &dyn Fn(&[u8]) -> Result<Interfaces>,
    progress: &dyn Fn(u64, u64),
) -> Result<usize> {
    let Address::Oci(api) = to else {
        let why = "`push` takes oci://HOST/REPOSITORY; for a web host, copy the folder, with timestamp.json last";
        return Err(Error::invalid(why));
    };
    let (_unchanging, web) = (lock(folder)?, Web::new(api));
    let files = files_in_order(folder)?;
    let read = |file: &str| fs::read(folder.join(file)).map_err(|error| cannot("read", &folder.join(file), error));
    check_is_no_rollback(&web, to, &read)?;
    let mut sent = 0;
    for (done, file) in files.iter().enumerate() {
        progress(done as u64, files.len() as u64);
        // A manifest with no title lacks what other tools need, so it is sent again.
        let held = layer_of(&web, &tag(file))?.filter(|layer| layer.has_title).map(|layer| layer.digest);
        if held.as_ref().and_then(|digest| digest.strip_prefix("sha256:")).is_some_and(|hex| file.contains(hex)) {
            continue;
        }
        let bytes = read(file)?;
        if held != Some(format!("sha256:{}", sha256(&bytes))) {
            let component =
                file.ends_with(".wasm").then(|| component_config(&folder.join(file), &bytes, interfaces_of));
            put_file(&web, file, &bytes, component.transpose()?)?;
            sent += 1;
        }
    }
    Ok(sent)
}

/// Nothing is sent before what it refers to, so the repository is whole at every moment.
fn files_in_order(folder: &Path) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for (part, ending) in [("targets", ".wasm"), ("metadata", ".json")] {
        let entries = fs::read_dir(folder.join(part)).map_err(|error| cannot("read", &folder.join(part), error))?;
        let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        files.extend(names.filter(|name| name.ends_with(ending)).map(|name| format!("{part}/{name}")));
    }
    files.sort_by_key(|file| (file == TIMESTAMP, file.ends_with(".root.json"), file.starts_with("metadata/")));
    Ok(files)
}

/// Refuses to push over another registry or over newer metadata, since either would make every client refuse the
/// repository.
fn check_is_no_rollback(web: &Web, to: &Address, read: &dyn Fn(&str) -> Result<Vec<u8>>) -> Result<()> {
    let first_root = "metadata/1.root.json";
    let ours = format!("sha256:{}", sha256(&read(first_root)?));
    if layer_of(web, &tag(first_root))?.is_some_and(|theirs| theirs.digest != ours) {
        return Err(Error::failed(format!("{to} holds another registry; push to a repository of its own")));
    }
    let Some(theirs) = open(web, TIMESTAMP)? else { return Ok(()) };
    let version = |timestamp: Value| timestamp["signed"]["version"].as_u64();
    let theirs = version(read_json(ureq::http::Response::new(theirs))?);
    if theirs > version(serde_json::from_slice(&read(TIMESTAMP)?).unwrap_or_default()) {
        return Err(Error::failed(format!(
            "{to} is newer than this folder; push from the folder that was last signed"
        )));
    }
    Ok(())
}

/// `timestamp.json`, `3.targets.json`, or `NAME-VERSION` for a component.
fn tag(file: &str) -> String {
    let name = file.rsplit('/').next().unwrap_or(file);
    let component = name.strip_suffix(".wasm").and_then(|name| Some(name.split_once('.')?.1));
    component.unwrap_or(name).replace('+', "_")
}

fn layer_of(web: &Web, tag: &str) -> Result<Option<Layer>> {
    let Some(response) = web.send("GET", &web.url(&format!("manifests/{tag}"))?, None)? else { return Ok(None) };
    let manifest = read_json(response)?;
    let is_digest = |digest: &&str| digest.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b':');
    let layer = &manifest["layers"][0];
    let digest = layer["digest"].as_str().filter(is_digest).map(String::from);
    let digest = digest.ok_or_else(|| Error::failed(format!("the tag {tag} is not a file of a lockpane registry")))?;
    Ok(Some(Layer { digest, has_title: layer["annotations"][TITLE].is_string() }))
}

/// As the CNCF's Wasm OCI Artifact layout has it, so that other tools for WebAssembly can pull the component.
fn component_config(path: &Path, bytes: &[u8], interfaces_of: &dyn Fn(&[u8]) -> Result<Interfaces>) -> Result<Value> {
    let published = path.metadata().and_then(|found| found.modified()).map_err(|error| cannot("read", path, error))?;
    Ok(json!({
        "created": humantime::format_rfc3339_seconds(published.max(UNIX_EPOCH)).to_string(),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [format!("sha256:{}", sha256(bytes))],
        "component": interfaces_of(bytes).map_err(|why| Error::failed(format!("{} {why}", path.display())))?,
    }))
}

/// Uploads a file. If it is a component, `component` is its OCI config.
fn put_file(web: &Web, file: &str, bytes: &[u8], component: Option<Value>) -> Result<()> {
    let mut layer = put_blob(web, if component.is_some() { "application/wasm" } else { "application/json" }, bytes)?;
    layer["annotations"] = json!({ TITLE: tag(file) + if component.is_some() { ".wasm" } else { "" } });
    let config = match component {
        Some(config) => put_blob(web, "application/vnd.wasm.config.v0+json", &to_json(&config)?)?,
        None => put_blob(web, "application/vnd.lockpane.metadata.config.v1+json", b"{}")?,
    };
    let manifest = json!({ "schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": [layer] });
    let url = web.url(&format!("manifests/{}", tag(file)))?;
    web.send("PUT", &url, Some((MANIFEST_TYPE, &to_json(&manifest)?)))?.map(drop).ok_or_else(no_repository)
}

/// Uploads a blob, and returns its OCI descriptor.
fn put_blob(web: &Web, media_type: &str, bytes: &[u8]) -> Result<Value> {
    const BYTES: &str = "application/octet-stream";
    let digest = format!("sha256:{}", sha256(bytes));
    if web.send("HEAD", &web.url(&format!("blobs/{digest}"))?, None)?.is_none() {
        let opened = web.send("POST", &web.url("blobs/uploads/")?, Some((BYTES, &[])))?.ok_or_else(no_repository)?;
        let place = opened.headers().get("location").and_then(|place| place.to_str().ok()).ok_or_else(no_repository)?;
        let mut url = web.url(place)?;
        url.query_pairs_mut().append_pair("digest", &digest);
        web.send("PUT", &url, Some((BYTES, bytes)))?.ok_or_else(no_repository)?;
    }
    Ok(json!({ "mediaType": media_type, "digest": digest, "size": bytes.len() }))
}

fn no_repository() -> Error {
    Error::failed("the host takes no uploads there; check that it is an OCI registry, and that the repository exists")
}
