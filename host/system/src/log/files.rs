//! A session's log files, each of a bounded size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use strum::VariantArray;

use super::Line;
use crate::config::{Layer, Level, Paths, create_private_folder};

/// About ten thousand lines. Past this a file becomes `NAME.log.1`, in place of the one before.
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

    pub(super) fn append(&self, layer: Layer, level: Level, line: &str) {
        let _ = append_rotating(&self.file_of(layer), line, MAX_FILE_BYTES);
        if level <= Level::Warn {
            self.trim_main();
            let _ = append_rotating(&self.main, line, u64::MAX);
        }
    }

    /// Copied and emptied, not renamed, since the keeper holds it open.
    pub(super) fn trim_main(&self) {
        if self.main.metadata().is_ok_and(|found| found.len() > MAX_FILE_BYTES) {
            let _ = fs::copy(&self.main, older(&self.main)).and_then(|_| File::create(&self.main));
        }
    }

    /// Those that exist, each after its older part.
    pub fn files(&self) -> Vec<PathBuf> {
        let newest = Layer::VARIANTS.iter().map(|&layer| self.file_of(layer)).chain([self.main.clone()]);
        newest.flat_map(|file| [older(&file), file]).filter(|file| file.is_file()).collect()
    }

    /// Every layer, oldest first.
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
        // A warning is in two files.
        lines.dedup();
        Ok(lines)
    }

    fn file_of(&self, layer: Layer) -> PathBuf {
        self.layers.join(format!("{layer}.log"))
    }
}

/// Opens the file each time, since another session may have rotated it.
pub fn append_rotating(path: &Path, line: &str, max_bytes: u64) -> io::Result<()> {
    let open = || File::options().create(true).append(true).mode(0o600).open(path);
    let mut file = open().or_else(|_| path.parent().map_or(Ok(()), create_private_folder).and_then(|()| open()))?;
    file.write_all(line.as_bytes())?;
    if file.metadata()?.len() > max_bytes {
        fs::rename(path, older(path))?;
    }
    Ok(())
}

fn older(path: &Path) -> PathBuf {
    path.with_extension("log.1")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::Trace;

    #[test]
    fn a_busy_layer_stays_within_its_size_and_pushes_out_no_other() {
        let home = tempfile::tempdir().unwrap();
        let logs = Logs::new(&Paths::under(home.path()), "a.b");
        let write = |level, layer, message: &str| {
            logs.append(layer, level, &format!("{}\n", Line::now(level, layer, Trace::NONE, message)));
        };
        write(Level::Info, Layer::Gate, "first");
        (0..1000).for_each(|_| write(Level::Warn, Layer::Plugin, &".".repeat(4000)));
        write(Level::Warn, Layer::Agent, "last");

        let sizes: Vec<u64> = logs.files().iter().map(|file| file.metadata().unwrap().len()).collect();
        assert!(sizes.len() == 6 && sizes.iter().all(|&size| size < MAX_FILE_BYTES + 5000), "{sizes:?}");
        let messages: Vec<String> = logs.read().unwrap().into_iter().map(|line| line.message).collect();
        assert_eq!(messages.iter().filter(|message| !message.starts_with('.')).collect::<Vec<_>>(), ["first", "last"]);
    }
}
