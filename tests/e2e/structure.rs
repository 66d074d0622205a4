//! The rules of docs/architecture.md that can be read off the source.

use std::collections::BTreeMap;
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

#[test]
fn the_host_and_the_guard_name_no_bundled_plugin() {
    let folders = fs::read_dir(root().join("plugins")).unwrap().map(|entry| entry.unwrap().path());
    let folders = folders.filter(|folder| folder.join("plugin.toml").exists());
    let names: Vec<String> = folders.map(|folder| folder.file_name().unwrap().to_string_lossy().into()).collect();
    let names = names.join("|");
    // Most of the names are also plain words, so this looks for one as a whole string, or as a command's plugin.
    let named = Regex::new(&format!(r#""({names})"|plugin \w+ ({names})\b"#)).unwrap();
    // In these lines the word is not a plugin's name, but a template's alias or the socket method that lists agents.
    let is_other_word = |line: &str| line.contains("#[value(aliases") || line.contains("Vec<AgentInfo>");
    for (path, text) in ["host", "plugins/guard/src"].into_iter().flat_map(files) {
        let is_code = path.extension().is_some_and(|it| it == "rs") && !path.to_string_lossy().contains("tests");
        let code = text.split("#[cfg(test)]\nmod tests {").next().filter(|_| is_code).unwrap_or_default();
        let found = code.lines().find(|line| named.is_match(line) && !is_other_word(line));
        assert_eq!(found, None, "{}", path.display());
    }
}

#[test]
fn no_type_outside_the_emulator_has_more_than_fifty_methods() {
    let block = Regex::new(r"(?ms)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{$(.*?)^\}").unwrap();
    let method = Regex::new(r"(?m)^    (?:pub\S* )?(?:const |async )?fn ").unwrap();
    let mut counts = BTreeMap::<_, usize>::new();
    for (path, text) in files("host").into_iter().filter(|(path, _)| !path.starts_with("term")) {
        for found in block.captures_iter(&text) {
            let name = (path.iter().next().unwrap().to_owned(), found[1].to_owned());
            *counts.entry(name).or_default() += method.find_iter(&found[2]).count();
        }
    }
    assert!(counts.len() > 100, "the types were not found");
    assert_eq!(Vec::from_iter(counts.iter().filter(|(_, count)| **count > 50)), []);
}
