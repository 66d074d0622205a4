//! The folders in which a confined program keeps its state, and the settings that it may read but not change.
//!
//! Invariant: what the program writes in a state folder is seen only by this project's confined panes. The exceptions
//! are the entries that are shared, and the renewed tokens that the relay carries out.

use std::io;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::links::Trail;
use super::{Bounds, refuse, shown};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_system::config::{create_private_folder, read_limited};

/// In each state folder that is kept, this holds a folder for each project.
const STORES: &str = ".lockpane";

/// In a shared entry, this stands for the pane's folder with a dash for each character but letters and digits.
const DASHED_FOLDER: &str = "{dashed-folder}";

/// Each costs a mount or a copy.
const MAX_STATE_ENTRIES: usize = 256;

const MAX_COPIED_BYTES: u64 = 64 << 20;

/// A state folder as a launch asks for it. Each entry is a path in the folder, and a folder's ends with `/`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateFolder {
    /// The first of these counts, leaving out each that starts with `$NAME` while that variable is not set.
    pub path: Vec<String>,
    /// What is written there outlasts the pane.
    pub is_kept: bool,
    pub settings: Vec<String>,
    pub copied: Vec<String>,
    pub sign_in: Vec<String>,
    pub shared: Vec<String>,
}

/// The same, for all of a launch's folders, with full paths.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub kept: Vec<PathBuf>,
    pub(super) passing: Vec<PathBuf>,
    pub(super) settings: Vec<Entry>,
    /// These are in the project, and those that are missing must stay so.
    pub(super) project_settings: Vec<Entry>,
    /// These are in the project, and matter only if they exist.
    pub(super) other_settings: Vec<PathBuf>,
    pub(super) copied: Vec<PathBuf>,
    pub(super) sign_in: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub path: PathBuf,
    pub is_folder: bool,
}

/// A file with a login, and the pane's copy of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SignIn {
    pub original: PathBuf,
    pub store: PathBuf,
    /// The copy's path in `store`.
    pub name: PathBuf,
}

impl Entry {
    fn of(folder: &Path, name: &str) -> Result<Self> {
        let path = Path::new(name);
        if name.is_empty() || !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::invalid(format!(
                "`{}` must be a path within its folder, with no `..`",
                label(name, 200)
            )));
        }
        Ok(Self { path: folder.join(path).components().collect(), is_folder: name.ends_with('/') })
    }

    /// What a program takes for a file with no settings in it.
    pub fn blank_text(&self) -> &'static str {
        let is_json = self.path.extension().is_some_and(|it| it == "json" || it == "jsonc");
        if is_json { "{}\n" } else { "" }
    }
}

impl Bounds {
    /// `variable` looks in the environment that the program will have.
    pub(super) fn add_state(
        &mut self,
        folders: &[StateFolder],
        cwd: &Path,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<()> {
        let count = |it: &StateFolder| 1 + it.settings.len() + it.copied.len() + it.sign_in.len() + it.shared.len();
        if folders.iter().map(count).sum::<usize>() > MAX_STATE_ENTRIES {
            return Err(Error::limit(format!("a pane can list at most {MAX_STATE_ENTRIES} entries of its state")));
        }
        let dashed = cwd.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        for folder in folders {
            let Trail { real, links } = Trail::of(&choose(&folder.path, &variable)?);
            if let Some((link, _)) = links.iter().find(|(link, _)| self.holds(link)) {
                return Err(refuse(format!("its state is behind {}, a link that it could replace", shown(link))));
            }
            self.links.extend(links);
            let entries = |names: &[String]| -> Result<Vec<Entry>> {
                names.iter().map(|name| Entry::of(&real, &name.replace(DASHED_FOLDER, &dashed))).collect()
            };
            let paths = |names: &[String]| Ok::<_, Error>(entries(names)?.into_iter().map(|entry| entry.path));
            // A store in its place would hide the project's own files, and git would take them for deleted.
            if real.starts_with(&self.project) {
                self.state.other_settings.extend(paths(&folder.settings)?.chain(paths(&folder.copied)?));
                continue;
            }
            self.state.settings.extend(entries(&folder.settings)?);
            self.state.copied.extend(paths(&folder.copied)?);
            self.state.sign_in.extend(paths(&folder.sign_in)?);
            // One that no file system could name, or that is a link, is left to the project's own store.
            let can_be_made =
                |path: &PathBuf| path.iter().all(|name| name.len() < 256) && Trail::of(path).links.is_empty();
            self.writable.extend(paths(&folder.shared)?.filter(can_be_made));
            if folder.is_kept { &mut self.state.kept } else { &mut self.state.passing }.push(real);
        }
        Ok(())
    }

    /// A program looks for these in the project's root, and in the folder that it starts in.
    pub(super) fn add_project_settings(&mut self, own: &[String], others: &[String], cwd: &Path) -> Result<()> {
        if own.len() + others.len() > MAX_STATE_ENTRIES {
            return Err(Error::limit(format!("a pane can list at most {MAX_STATE_ENTRIES} of a project's settings")));
        }
        for folder in cwd.ancestors().take_while(|folder| folder.starts_with(&self.project)) {
            for name in own {
                self.state.project_settings.push(Entry::of(folder, name)?);
            }
            for name in others {
                self.state.other_settings.push(Entry::of(folder, name)?.path);
            }
        }
        Ok(())
    }

    /// The folder outside that the pane sees in place of a kept one.
    pub(super) fn store_for(&self, kept: &Path) -> PathBuf {
        kept.join(STORES).join(self.project_digest())
    }

    pub(super) fn sign_ins(&self) -> Vec<SignIn> {
        let each = self.state.sign_in.iter().filter_map(|original| {
            let (kept, name) = self.state.kept_around(original)?;
            Some(SignIn { original: original.clone(), store: self.store_for(kept), name: name.to_owned() })
        });
        each.collect()
    }

    pub(super) fn make_store(&self, kept: &Path) -> Result<PathBuf> {
        let store = self.store_for(kept);
        // People keep these folders in a repository of their settings.
        let made =
            create_private_folder(&store).and_then(|()| std::fs::write(store.with_file_name(".gitignore"), "*\n"));
        made.map(|()| store).map_err(|error| refuse(format!("cannot keep its state in {}: {error}", shown(kept))))
    }

    /// Makes the place for a mount in a store, where an earlier pane may have left a link or anything else.
    pub(super) fn clear_way_to(&self, path: &Path, is_folder: bool) -> Result<()> {
        let Some((kept, name)) = self.state.kept_around(path) else { return Ok(()) };
        let clear = || -> io::Result<()> {
            let mut folder = Dir::open_ambient_dir(self.store_for(kept), cap_std::ambient_authority())?;
            let mut parts = name.iter().peekable();
            while let Some(part) = parts.next() {
                let is_folder = is_folder || parts.peek().is_some();
                match folder.symlink_metadata(part) {
                    Ok(found) if if is_folder { found.is_dir() } else { found.is_file() } => {}
                    found => {
                        if found.is_ok() {
                            folder.remove_file(part).or_else(|_| folder.remove_dir_all(part))?;
                        }
                        if is_folder { folder.create_dir(part) } else { folder.write(part, "") }?;
                    }
                }
                if is_folder {
                    folder = folder.open_dir(part)?;
                }
            }
            Ok(())
        };
        clear().map_err(|error| refuse(format!("cannot make room for {}: {error}", shown(path))))
    }

    /// Each file that the pane gets a copy of, with its text. One with no text is to be removed.
    pub(super) fn copies(&self) -> Result<Vec<(PathBuf, Option<String>)>> {
        let read = |path: &PathBuf| match read_limited(path, MAX_COPIED_BYTES) {
            Ok(bytes) => Ok((path.clone(), Some(String::from_utf8_lossy(&bytes).into_owned()))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok((path.clone(), None)),
            Err(error) => Err(refuse(format!("cannot copy {}: {error}", shown(path)))),
        };
        let mut copies = self.state.copied.iter().map(read).collect::<Result<Vec<_>>>()?;
        for text in copies.iter_mut().filter_map(|(_, text)| text.as_mut()) {
            if let Ok(mut json) = serde_json::from_str::<Value>(text)
                && self.drop_other_projects(&mut json)
            {
                *text = format!("{json:#}");
            }
        }
        for SignIn { original, store, name } in self.sign_ins() {
            // A sign-in that was made inside stays while there is none outside. A copy goes when its original has.
            let mark = PathBuf::from(format!("{}-{}", store.display(), name.to_string_lossy().replace('/', "-")));
            match read(&original)? {
                (_, None) if std::fs::remove_file(&mark).is_err() => {}
                copy => {
                    let _ = copy.1.as_ref().map(|_| std::fs::write(mark, ""));
                    copies.push(copy);
                }
            }
        }
        Ok(copies)
    }

    /// Removes what is filed under the path of another project, or lists only such paths. Of a folder above this
    /// project only the switches stay, such as whether it is trusted. Returns whether anything went.
    fn drop_other_projects(&self, json: &mut Value) -> bool {
        let Value::Object(table) = json else { return false };
        let own = [&*self.project, self.main_checkout()];
        let is_own = |path: &str| own.iter().any(|own| Path::new(path).starts_with(own));
        let is_other = |item: &Value| item.as_str().is_some_and(|path| path.starts_with('/') && !is_own(path));
        let mut has_dropped = false;
        table.retain(|key, value| {
            let stays = match value {
                _ if is_own(key) => true,
                Value::Object(above) if own.iter().any(|own| own.starts_with(key)) && key.starts_with('/') => {
                    let before = above.len();
                    above.retain(|_, value| value.is_boolean());
                    has_dropped |= above.len() < before;
                    true
                }
                _ if key.starts_with('/') => own.iter().any(|own| own.starts_with(key)),
                Value::Array(paths) if key.contains('/') => !paths.iter().all(is_other),
                _ => {
                    has_dropped |= self.drop_other_projects(value);
                    true
                }
            };
            has_dropped |= !stays;
            stays
        });
        has_dropped
    }
}

impl State {
    /// The person's own files that the pane can read, outside the folders that it keeps.
    pub fn shown(&self) -> impl Iterator<Item = &PathBuf> {
        let all = self.settings.iter().map(|entry| &entry.path).chain(&self.copied).chain(&self.sign_in);
        all.filter(|path| self.kept_around(path).is_none())
    }

    /// The innermost kept folder above a path, and the rest of the path.
    fn kept_around<'a>(&'a self, path: &'a Path) -> Option<(&'a Path, &'a Path)> {
        let around = self.kept.iter().filter(|kept| *kept != path);
        around.filter_map(|kept| Some((&**kept, path.strip_prefix(kept).ok()?))).max_by_key(|(kept, _)| *kept)
    }
}

fn choose(paths: &[String], variable: impl Fn(&str) -> Option<String>) -> Result<PathBuf> {
    let expand = |path: &String| {
        let Some(moved) = path.strip_prefix('$') else { return Some(PathBuf::from(path)) };
        let (name, rest) = moved.split_once('/').unwrap_or((moved, ""));
        variable(name).filter(|value| !value.is_empty()).map(|value| Path::new(&value).join(rest))
    };
    let chosen = paths.iter().find_map(expand);
    super::bounds::full_path(&chosen.ok_or_else(|| Error::invalid("a state folder needs a path with no variable"))?)
}
