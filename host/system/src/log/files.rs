//! A session's log files, each of a bounded size.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::panic;
use std::path::{Path, PathBuf};

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use strum::VariantArray;

use super::Line;
use crate::config::{Layer, Level, Paths, create_private_folder};

/// This is about ten thousand lines. Past it a file becomes `NAME.log.1`, in place of the one before.
const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Logs {
    /// The standard error of the keeper and the server. It also gets every layer's warnings and errors.
    main: PathBuf,
    layers: PathBuf,
}

impl Logs {
    pub fn new(paths: &Paths, session: &str) -> Self {
        let main = paths.server_log(session);
        Self { layers: main.with_file_name("sessions").join(main.file_stem().unwrap_or_default()), main }
    }

    pub(super) fn append(&self, line: &Line) {
        let text = format!("{line}\n");
        let _ = append_rotating(&self.file_of(line.layer), &text, MAX_FILE_BYTES);
        if line.level <= Level::Warn {
            self.trim_main();
            let _ = append(&self.main, &text);
        }
    }

    /// The main log is copied and emptied instead of renamed, because the keeper holds it open.
    pub(super) fn trim_main(&self) {
        if self.main.metadata().is_ok_and(|found| found.len() > MAX_FILE_BYTES) {
            let _ = fs::copy(&self.main, older(&self.main)).and_then(|_| File::create(&self.main));
        }
    }

    /// Lists the files that exist, each after its older part.
    pub fn files(&self) -> Vec<PathBuf> {
        let newest = Layer::VARIANTS.iter().map(|&layer| self.file_of(layer)).chain([self.main.clone()]);
        newest.flat_map(|file| [older(&file), file]).filter(|file| file.is_file()).collect()
    }

    /// Returns the lines of every layer, oldest first.
    pub fn read(&self) -> io::Result<Vec<Line>> {
        let mut lines = Vec::new();
        for file in self.files() {
            let mut later = humantime::format_rfc3339_micros(file.metadata()?.modified()?).to_string();
            let (first, bytes) = (lines.len(), fs::read(file)?);
            for text in String::from_utf8_lossy(&bytes).lines().rev().filter(|text| !text.trim().is_empty()) {
                let line = Line::read(text, &later);
                later.clone_from(&line.time);
                lines.push(line);
            }
            lines[first..].reverse();
        }
        lines.sort_by(|one, other| one.time.cmp(&other.time));
        // A warning is written both to its layer's file and to the main log.
        lines.dedup();
        Ok(lines)
    }

    fn file_of(&self, layer: Layer) -> PathBuf {
        self.layers.join(format!("{layer}.log"))
    }
}

/// Appends to a file that other processes may be appending to, and rotates it once it is longer than `max_bytes`.
pub fn append_rotating(path: &Path, line: &str, max_bytes: u64) -> io::Result<()> {
    let file = append(path, line)?;
    if file.metadata()?.len() <= max_bytes {
        return Ok(());
    }
    // `FileRotate` assumes that it is the only writer. So one is made for each rotation, under a lock on the folder.
    let folder = File::open(path.parent().unwrap_or(path))?;
    let is_being_rotated = matches!(folder.try_lock(), Err(TryLockError::WouldBlock));
    if is_being_rotated || path.metadata()?.len() <= max_bytes {
        return Ok(());
    }
    let rotate =
        || FileRotate::new(path, AppendCount::new(1), ContentLimit::None, Compression::None, Some(private())).rotate();
    // It panics if somebody removes the files meanwhile.
    panic::catch_unwind(rotate).unwrap_or_else(|_| Err(io::Error::other("the log could not be rotated")))
}

/// The file is opened for each line, since another session may have rotated it.
fn append(path: &Path, line: &str) -> io::Result<File> {
    let open = || private().open(path);
    let mut file = open().or_else(|_| path.parent().map_or(Ok(()), create_private_folder).and_then(|()| open()))?;
    file.write_all(line.as_bytes())?;
    Ok(file)
}

fn private() -> OpenOptions {
    let mut options = File::options();
    options.create(true).append(true).mode(0o600);
    options
}

fn older(path: &Path) -> PathBuf {
    path.with_extension("log.1")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::log::Trace;

    #[test]
    fn a_busy_layer_stays_within_its_size_and_pushes_out_no_other() {
        let home = tempfile::tempdir().unwrap();
        let logs = Logs::new(&Paths::under(home.path()), "a.b");
        let write = |level, layer, message: &str| {
            logs.append(&Line::now(level, layer, Trace::NONE, message));
        };
        write(Level::Info, Layer::Gate, "first");
        (0..1000).for_each(|_| write(Level::Warn, Layer::Plugin, &".".repeat(4000)));
        write(Level::Warn, Layer::Agent, "last");

        let sizes: Vec<u64> = logs.files().iter().map(|file| file.metadata().unwrap().len()).collect();
        assert!(sizes.len() == 6 && sizes.iter().all(|&size| size < MAX_FILE_BYTES + 5000), "{sizes:?}");
        let messages: Vec<String> = logs.read().unwrap().into_iter().map(|line| line.message).collect();
        assert_eq!(messages.iter().filter(|message| !message.starts_with('.')).collect::<Vec<_>>(), ["first", "last"]);
    }

    #[test]
    fn writers_that_share_a_file_keep_one_older_part_of_whole_private_lines() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("logs/shared.log");
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..2000).for_each(|_| append_rotating(&path, "a whole line\n", 10_000).unwrap()));
            }
        });

        assert_eq!(fs::read_dir(home.path().join("logs")).unwrap().count(), 2);
        assert!(older(&path).metadata().unwrap().len() > 10_000);
        for file in [older(&path), path] {
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
            assert!(fs::read_to_string(file).unwrap().lines().all(|line| line == "a whole line"));
        }
    }
}
