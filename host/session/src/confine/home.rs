//! What a confined pane finds in place of the home folder: the toolchains, git's identity, and copies of some files.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::caches::{self, CACHES_PLACE};
use super::mounts::{Mount, Mounts};
use super::{Bounds, Setting, find_tool};
use lockpane_base::error::Result;
use lockpane_system::config::read_text;

const TOOLCHAINS: &str = include_str!("toolchains.txt");

/// A plugin keeps here the files that it has a wrapped program read. It may write them after a pane has started.
const LAUNCH_FILES: &str = ".local/share/lockpane-hooks";

/// git's own files may hold tokens, so only these settings are copied.
const GIT_SETTINGS: &str =
    r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|excludesfile)|filter\.lfs\..*|pull\.(ff|rebase))$";

/// Each is a mount, and each mount makes the next one slower.
const MAX_LINKED_PROGRAMS: usize = 100;

/// The first process inside makes these.
#[derive(Default, Serialize, Deserialize)]
pub struct Furnishings {
    /// Each file, with its text. One with none is removed.
    files: Vec<(PathBuf, Option<String>)>,
    /// Each link, with the name of what it leads to and whether that is a folder.
    caches: Vec<(PathBuf, String, bool)>,
}

impl Furnishings {
    /// Nothing is planned for a place where the person's own files are in sight.
    pub(super) fn plan(home: &Path, mounts: &Mounts, bounds: &Bounds, setting: &Setting) -> Result<Self> {
        let is_hidden = |path: &PathBuf| *mounts.at(path) == Mount::Private;
        let settings = git_settings(home, bounds, setting);
        // Without the person's list of what to ignore, `git add` would take files that they never commit.
        let ignored = settings.iter().filter(|(key, _)| key == "core.excludesfile").filter_map(|(_, path)| {
            let path = Some(home.join(path.strip_prefix("~/").unwrap_or(path))).filter(is_hidden)?;
            Some((path.clone(), read_text(&path).ok()??))
        });
        let config = Some(home.join(".gitconfig")).filter(is_hidden).map(|path| (path, as_git_config(&settings)));
        let mut files = bounds.copies()?;
        files.retain(|(path, _)| matches!(mounts.at(path), Mount::Private | Mount::From(_)));
        files.extend(ignored.chain(config).map(|(path, text)| (path, Some(text))));
        let caches = caches::all(home, setting.environment).into_iter().filter(|cache| is_hidden(&cache.path));
        Ok(Self { files, caches: caches.map(|cache| (cache.path, cache.name, cache.is_folder)).collect() })
    }

    /// A tool does without what is missing, so a failure does not stop the pane.
    pub fn make(&self) {
        let make_folder_for = |path: &Path| path.parent().map_or(Ok(()), fs::create_dir_all);
        for (path, text) in &self.files {
            // An earlier pane may have left a link or a folder here.
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
            if let Some(text) = text {
                let create = |()| fs::File::options().write(true).create_new(true).mode(0o600).open(path);
                let _ = make_folder_for(path).and_then(create).and_then(|mut file| file.write_all(text.as_bytes()));
            }
        }
        for (link, name, is_folder) in &self.caches {
            let cache = Path::new(CACHES_PLACE).join(name);
            let made = if *is_folder { fs::create_dir_all(&cache) } else { Ok(()) };
            let _ = made.and_then(|()| make_folder_for(link)).and_then(|()| symlink(&cache, link));
        }
    }
}

/// The paths that stay readable. Some may not exist.
pub(super) fn needed_from(home: &Path, bounds: &Bounds, setting: &Setting) -> Vec<PathBuf> {
    let _ = fs::create_dir_all(home.join(LAUNCH_FILES));
    let listed = TOOLCHAINS.lines().filter(|line| !line.starts_with('#')).chain([LAUNCH_FILES]);
    let configured = setting.readable.iter().map(|path| home.join(path.strip_prefix("~").unwrap_or(path)));
    let mut needed: Vec<PathBuf> = listed.map(|name| caches::place_of(name, home, setting.environment)).collect();
    needed.extend(configured.chain(setting.environment.get("RUSTUP_HOME").map(PathBuf::from)));
    let folders = bounds.programs.iter().filter(|path| path.starts_with(home) && !bounds.can_change(path));
    for prefix in folders
        .clone()
        .filter(|it| it.ends_with("bin"))
        .filter_map(|it| it.parent())
        .filter(|it| *it != home && !it.join(".git").exists())
    {
        needed.extend(["include", "lib", "libexec", "pyvenv.cfg"].map(|name| prefix.join(name)));
    }
    let links = folders.flat_map(fs::read_dir).flatten().flatten().map(|it| it.path()).filter(|it| it.is_symlink());
    let installs = links.filter(|link| !bounds.can_change(link)).filter_map(|link| installation_of(&link));
    needed.extend(installs.filter(|path| path.starts_with(home) && path != home).take(MAX_LINKED_PROGRAMS));
    needed
}

/// What a link on `PATH` needs: the packages or the virtual environment around its program, or else that file alone.
fn installation_of(link: &Path) -> Option<PathBuf> {
    let program = link.canonicalize().ok()?;
    let is_program = program.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let environment = || program.ancestors().nth(2).filter(|prefix| prefix.join("pyvenv.cfg").exists());
    is_program.then(|| packages.or_else(environment).unwrap_or(&program).to_owned())
}

type Settings = Vec<(String, String)>;

/// What git last said, with the text of the files that it read.
static LAST_GIT_SETTINGS: Mutex<Option<(Vec<String>, Settings)>> = Mutex::new(None);

/// git is asked in the project, since the person's settings may depend on the folder.
fn git_settings(home: &Path, bounds: &Bounds, setting: &Setting) -> Settings {
    let config_home = setting.environment.get("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
    let files = [
        Some(home.join(".gitconfig")),
        Some(config_home.join("git/config")),
        setting.environment.get("GIT_CONFIG_GLOBAL").map(PathBuf::from),
    ];
    let texts: Option<Vec<String>> =
        files.iter().flatten().map(|file| Some(read_text(file).ok()?.unwrap_or_default())).collect();
    // With no other file included, the same text gives the same settings, and running git takes a tenth of a pane's start.
    let texts = texts.filter(|texts| texts.iter().all(|text| !text.to_lowercase().contains("[include")));
    if let Some((_, settings)) = LAST_GIT_SETTINGS.lock().as_ref().filter(|(last, _)| Some(last) == texts.as_ref()) {
        return settings.clone();
    }
    let Some(mut git) = find_tool("git", bounds, setting).map(Command::new) else { return Vec::new() };
    git.args(["config", "--global", "--includes", "--null", "--get-regexp", GIT_SETTINGS]);
    git.env_clear().envs(setting.environment).current_dir(&bounds.project);
    let printed = super::trial::output(&mut git);
    let settings = printed.iter().flat_map(|printed| printed.split('\0')).filter_map(|entry| entry.split_once('\n'));
    let settings: Settings = settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    // It fails if it finds nothing.
    let is_sure = |texts: &Vec<String>| printed.is_ok() || texts.iter().all(String::is_empty);
    *LAST_GIT_SETTINGS.lock() = texts.filter(is_sure).map(|texts| (texts, settings.clone()));
    settings
}

fn as_git_config(settings: &[(String, String)]) -> String {
    let written = settings.iter().filter_map(|(key, value)| {
        let (section, name) = key.rsplit_once('.')?;
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        Some(format!("[{section}]\n{name} = \"{value}\"\n"))
    });
    written.collect()
}
