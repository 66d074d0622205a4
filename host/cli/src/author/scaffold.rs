//! `plugin new`: a project from a template.
//!
//! Invariant: no file that exists is changed.

use std::fs::{self, File};
use std::io::Write;
use std::path::{self, Path};

use anyhow::{Context, bail};

use super::embedded::{self, Files, LOCK, TEMPLATES, VENDORED};
use super::project::Language;
use lockpane_base::error::Error;
use lockpane_marketplace::plugins::{Name, is_bundled};

/// Stands for the plugin's name in a template.
const PLACEHOLDER: &str = "my-plugin";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Template {
    /// Hears an event and shows a badge
    #[value(aliases = ["basic", "minimal", "hello", "badge"])]
    Default,
    /// Reads an agent's state from its screen
    #[value(aliases = ["detect", "detection"])]
    Detector,
    /// Judges commands before they run
    #[value(aliases = ["guard", "gate"])]
    Policy,
    /// Draws a pane of its own
    #[value(aliases = ["ui", "tui", "pane"])]
    Panel,
}

/// Returns the plugin's name, which unless it is given comes from the folder's.
pub fn scaffold(folder: &Path, name: Option<String>, template: Template, language: Language) -> anyhow::Result<String> {
    let name = checked_name(name.unwrap_or_else(|| name_from(folder)))?;
    let files = project_files(&name, template, language)?;
    let shown = folder.display();
    if folder.symlink_metadata().is_ok() {
        // Hidden files, such as those of a new repository, may stay.
        for entry in fs::read_dir(folder).with_context(|| format!("cannot make a plugin in {shown}"))? {
            let found = entry?.file_name();
            if !found.as_encoded_bytes().starts_with(b".") || files.keys().any(|path| path.starts_with(&found)) {
                bail!("{shown} already holds {}, so nothing was written; name a new or empty folder", found.display());
            }
        }
    }
    for (path, content) in files {
        let path = folder.join(path);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create_new(&path));
        made.and_then(|mut file| file.write_all(&content))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(name)
}

fn name_from(folder: &Path) -> String {
    let full = folder.canonicalize().or_else(|_| path::absolute(folder)).unwrap_or_default();
    let last = full.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    last.split([' ', '_', '.', '-']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

fn checked_name(name: String) -> Result<String, Error> {
    let refuse = |why: &str| Error::invalid(format!("cannot call it `{name}`: {why}; give another with --name"));
    match Name::try_from(name.clone()) {
        Err(why) => Err(refuse(&why)),
        Ok(_) if is_bundled(&name) => Err(refuse("that is the name of a bundled plugin")),
        Ok(Name(name)) => Ok(name),
    }
}

fn project_files(name: &str, template: Template, language: Language) -> anyhow::Result<Files> {
    let own = TEMPLATES.get_dir::<&str>(template.into()).context("the template is missing from this build")?;
    let package = ("package.json.in", "package.json");
    let (source, setup) = match language {
        Language::Rust => ("src/lib.rs", vec![("Cargo.toml.in", "Cargo.toml")]),
        Language::Js => ("plugin.js", vec![package, ("tsconfig.json.in", "jsconfig.json")]),
        Language::Ts => ("plugin.ts", vec![package, ("tsconfig.json.in", "tsconfig.json")]),
        Language::Python => ("plugin.py", vec![("pyproject.toml.in", "pyproject.toml")]),
    };
    let mut files = embedded::files(own, "");
    files.retain(|path, _| [source, "plugin.toml", "tests"].iter().any(|kept| path.starts_with(kept)));
    for (from, to) in [("README.md.in", "README.md"), ("gitignore.in", ".gitignore")].into_iter().chain(setup) {
        files.extend(TEMPLATES.get_file(from).map(|file| (to.into(), file.contents().to_vec())));
    }
    for content in files.values_mut() {
        let mut text = String::from_utf8_lossy(content).replace(PLACEHOLDER, name);
        if template == Template::Panel {
            text = text.replace("features = []", r#"features = ["ratatui"]"#);
        }
        *content = text.into();
    }
    files.extend((language == Language::Rust).then(|| ("Cargo.lock".into(), LOCK.into())));
    let vendored = embedded::vendored(Some(language))?;
    files.extend(vendored.into_iter().map(|(path, bytes)| (Path::new(VENDORED).join(path), bytes)));
    Ok(files)
}
