//! The rules of docs/architecture.md that can be read off the source.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each file beneath `folder`, by its path from there, with its text.
fn files(folder: &str) -> Vec<(PathBuf, String)> {
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let top = root().join(folder);
    let (mut found, mut left) = (Vec::new(), vec![top.clone()]);
    while let Some(path) = left.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => left.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => found.push((path.strip_prefix(&top).unwrap().into(), lossy(&fs::read(&path).unwrap()))),
        }
    }
    assert!(!found.is_empty(), "{folder} is empty");
    found
}

#[test]
fn the_host_names_no_agent() {
    let agent = Regex::new("(?i)claude|codex|gemini|opencode|copilot|anthropic|openai").unwrap();
    for (path, text) in files("host").into_iter().chain(files("wit")) {
        let named = agent.find(&text).filter(|_| !path.ends_with("scrubbed-variables.txt"));
        assert_eq!(named.map(|found| found.as_str()), None, "{}", path.display());
    }
}

#[test]
fn plugins_reach_the_host_through_the_sdk_alone() {
    for (path, text) in ["plugins", "registry/plugins"].into_iter().flat_map(files) {
        let has_own_bindings = ["wit-bindgen", "wit_bindgen", "__private", "wasm_import_module"];
        assert!(!has_own_bindings.iter().any(|sign| text.contains(sign)), "{}", path.display());
    }
}
