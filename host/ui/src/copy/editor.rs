//! Opens a pane's history in the person's editor, through a temporary file.

use std::io::Write;
use std::path::PathBuf;

use tempfile::TempPath;

use super::reader::Slices;
use crate::display::OuterTerminal;
use crate::tasks::{Tasks, off_thread, on_disk};
use lockpane_base::error::{Error, Result};
use lockpane_session::{Launch, Placement};
use lockpane_system::config::{Paths, create_private_folder};

/// Runs the editor with the words of `$EDITOR`, and removes the file however the editor ends.
const EDIT_AND_REMOVE: &str = r#"trap 'rm -f -- "$0"' EXIT; trap exit HUP TERM; "$@" "$0""#;

/// These editors start at a given line with `+N`.
const TAKE_A_LINE: [&str; 7] = ["vi", "vim", "nvim", "nano", "emacs", "micro", "kak"];

pub struct Editor {
    command: Vec<String>,
    /// Where the temporary file goes.
    folder: PathBuf,
}

impl Editor {
    pub fn choose(outer: &OuterTerminal, paths: &Paths) -> Result<Self> {
        let chosen = ["VISUAL", "EDITOR"].map(|name| outer.variable(name).trim());
        let command = shell_words::split(chosen.into_iter().find(|editor| !editor.is_empty()).unwrap_or("vi"));
        let command = command.map_err(|error| Error::invalid(format!("cannot read $EDITOR: {error}")))?;
        Ok(Self { command, folder: paths.runtime.clone() })
    }

    /// Writes the file in the background, and then opens the editor in a floating pane.
    pub fn open(self, tasks: &mut Tasks, history: Slices) {
        let work = async move {
            let text = off_thread(|| Ok(history.join())).await?;
            on_disk(move || self.save(text.trim_end())).await
        };
        tasks.spawn_before_input(work, |_, cx, saved| {
            let (mut path, launch) = saved?;
            let opening = cx.focus().and_then(|over| cx.open(Placement::Floating { over }, launch));
            let receipt = opening.clone();
            tokio::spawn(async move {
                // Dropping the path removes the file, unless the editor's wrapper is there to do that.
                path.disable_cleanup(async { receipt?.settled().await }.await.is_ok());
                tokio::task::spawn_blocking(|| drop(path));
            });
            opening.map(drop)
        });
    }

    fn save(mut self, text: &str) -> Result<(TempPath, Launch)> {
        let write = || {
            create_private_folder(&self.folder)?;
            let mut file = tempfile::Builder::new().prefix("history-").suffix(".txt").tempfile_in(&self.folder)?;
            writeln!(file, "{text}").map(|()| file.into_temp_path())
        };
        let path = write().map_err(|error| Error::failed(format!("cannot save the history: {error}")))?;
        let name = self.command.first().and_then(|path| path.rsplit('/').next());
        if name.is_some_and(|name| TAKE_A_LINE.contains(&name)) {
            self.command.push(format!("+{}", text.lines().count().max(1)));
        }
        let wrapper = ["/bin/sh", "-c", EDIT_AND_REMOVE, &path.to_string_lossy()].map(String::from);
        let command = wrapper.into_iter().chain(self.command).collect();
        Ok((path, Launch { command, name: Some("history".into()), ..Launch::default() }))
    }
}
