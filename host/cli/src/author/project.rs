//! A plugin's folder: its manifest, its language and its sources.

use std::path::{Path, PathBuf};
use std::{fs, path};

use anyhow::{Context, bail};
use sha2::{Digest, Sha256};

use lockpane_marketplace::plugins::{Manifest, Readme};
use lockpane_system::config::read_text;

pub const MANIFEST_FILE: &str = "plugin.toml";

/// Folders that hold what a build or a test makes or reads, and nothing that a build depends on.
const NOT_SOURCES: [&str; 3] = ["target", "tests", "__pycache__"];

/// Installed libraries. They are part of a build, but too large to watch.
const LIBRARIES: [&str; 3] = ["node_modules", ".venv", "venv"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(aliases = ["javascript", "node", "nodejs"])]
    Js,
    #[value(alias = "typescript")]
    Ts,
    #[value(aliases = ["py", "python3"])]
    Python,
}

impl Language {
    /// The file by which a project is known to be in it.
    pub fn main_file(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Js => "plugin.js",
            Self::Ts => "plugin.ts",
            Self::Python => "plugin.py",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Project {
    /// The absolute path of the project's folder.
    pub folder: PathBuf,
}

impl Project {
    /// Opens the project in `folder` or, with none, the nearest one at or above the current folder.
    pub fn find(folder: Option<&Path>) -> anyhow::Result<Self> {
        let start = path::absolute(folder.unwrap_or(".".as_ref())).context("cannot tell which folder this is")?;
        let mut candidates = start.ancestors().take(if folder.is_some() { 1 } else { usize::MAX });
        match candidates.find(|folder| folder.join(MANIFEST_FILE).is_file()) {
            Some(found) => Ok(Self { folder: found.canonicalize()? }),
            None => bail!(
                "{} has no {MANIFEST_FILE}; name a plugin's folder, or make one with `lockpane plugin new DIR`",
                start.display()
            ),
        }
    }

    /// Reads the manifest, and also returns its text.
    pub fn manifest(&self) -> anyhow::Result<(Manifest, String)> {
        let path = self.folder.join(MANIFEST_FILE);
        let text = read_text(&path)?.with_context(|| format!("{} has gone", path.display()))?;
        Ok((Manifest::parse(&text, &path.display().to_string())?, text))
    }

    /// Reads the file that the manifest names as its README, if it names one.
    pub fn readme(&self, manifest: &Manifest) -> anyhow::Result<Option<String>> {
        let Some(path) = self.readme_file(manifest) else { return Ok(None) };
        let missing = || format!("{} is missing; write it, or take `readme` out of {MANIFEST_FILE}", path.display());
        read_text(&path)?.with_context(missing).map(Some)
    }

    fn readme_file(&self, manifest: &Manifest) -> Option<PathBuf> {
        if let Some(Readme::File(name)) = &manifest.readme { Some(self.folder.join(name)) } else { None }
    }

    pub fn language(&self) -> anyhow::Result<Language> {
        let mut all = [Language::Rust, Language::Ts, Language::Js, Language::Python].into_iter();
        all.find(|language| self.folder.join(language.main_file()).is_file()).with_context(|| {
            let folder = self.folder.display();
            format!("{folder} has no Cargo.toml, plugin.ts, plugin.js or plugin.py, so there is nothing to build")
        })
    }

    /// Where a build puts the package. It does not depend on how cargo is set up.
    pub fn package_path(&self, name: &str) -> PathBuf {
        self.folder.join("target").join(format!("{name}.wasm"))
    }

    /// The folders that hold the author's own sources.
    pub fn source_folders(&self) -> Vec<PathBuf> {
        self.walk(false).0
    }

    /// Changes whenever one of the author's own files does.
    pub fn edits_fingerprint(&self) -> String {
        let readme = self.manifest().ok().and_then(|(manifest, _)| self.readme_file(&manifest));
        self.fingerprint(self.walk(false).1.into_iter().chain(readme))
    }

    /// Changes with the code and its libraries, and not with the manifest.
    pub fn code_fingerprint(&self) -> String {
        let manifest = self.folder.join(MANIFEST_FILE);
        self.fingerprint(self.walk(true).1.into_iter().filter(|file| *file != manifest))
    }

    fn fingerprint(&self, files: impl IntoIterator<Item = PathBuf>) -> String {
        let mut hash = Sha256::new();
        for file in files {
            let found = file.metadata().ok().map(|found| (found.len(), found.modified().ok()));
            hash.update(format!("{:?} {found:?}\n", file.strip_prefix(&self.folder)));
        }
        format!("{:x}", hash.finalize())
    }

    /// Folders and files, in a fixed order. Links to folders are not followed.
    fn walk(&self, with_libraries: bool) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (mut folders, mut files, mut next) = (vec![self.folder.clone()], Vec::new(), 0);
        while let Some(folder) = folders.get(next).cloned() {
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let is_output = NOT_SOURCES.contains(&&*name) && (next == 0 || name.starts_with("__"));
                    let is_own = !name.starts_with('.') && !is_output && !path.join("CACHEDIR.TAG").exists();
                    folders.extend(if LIBRARIES.contains(&&*name) { with_libraries } else { is_own }.then_some(path));
                } else if is_source(&name) {
                    files.push(path);
                }
            }
            next += 1;
        }
        files.sort();
        (folders, files)
    }
}

/// Tells a source file by its extension, so that an editor's swap file or a log in the folder starts no build.
fn is_source(name: &str) -> bool {
    let endings = ["rs", "js", "mjs", "cjs", "ts", "mts", "cts", "py", "so", "toml", "json"];
    !name.starts_with('.') && name.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&ending))
}
