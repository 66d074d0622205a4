//! All that is in a folder, for comparing with what was there before.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// Its bytes are escaped, so that a difference can be read.
    File(u32, String),
    Link(PathBuf),
    Folder(u32),
}

/// It follows no link. A repository's own folder is included.
pub fn tree(top: &Path) -> BTreeMap<PathBuf, Node> {
    let (mut found, mut left) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(folder) = left.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let about = path.symlink_metadata().unwrap();
            let mode = about.permissions().mode() & 0o7777;
            let node = match about.file_type() {
                kind if kind.is_dir() => Node::Folder(mode),
                kind if kind.is_symlink() => Node::Link(path.read_link().unwrap()),
                _ => Node::File(mode, fs::read(&path).unwrap().escape_ascii().to_string()),
            };
            found.insert(path.strip_prefix(top).unwrap().to_owned(), node);
            left.extend(about.is_dir().then_some(path));
        }
    }
    found
}
