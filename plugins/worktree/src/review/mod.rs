//! The review pane: a worktree's diff by file, with comments to its agent, commit, merge and pull request.
//!
//! Invariant: a merge or a push is of the commit that its question showed, and keys typed earlier never answer it.

mod draw;
mod patch;

use lockpane_sdk::tui::{Inboxes, Input};
use lockpane_sdk::ui::{self, Action, Position};
use lockpane_sdk::{Caller, Error, PaneId, Result, status, tui, workspace};

pub use patch::plain;

use crate::changes::Changes;
use crate::finish::{self, Ready};
use crate::tree::Tree;
use crate::{commit, merge, recover};
use patch::{Kind, Line};

/// A draft is shown on one line, whole.
const MAX_DRAFT_CHARS: usize = 1000;

const SIDEWAYS_STEP: u16 = 20;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Comment,
    Commit,
}

enum Mode {
    Reading,
    Writing(Purpose),
    /// With the remote to push to, or else for a merge.
    Confirming(Ready, Option<String>),
}

struct View {
    tree: Tree,
    changes: Changes,
    /// Why `changes` is empty, if that is not because nothing has changed.
    trouble: Option<String>,
    file: usize,
    lines: Vec<Line>,
    line: usize,
    /// The first line and column shown, and how many lines are.
    top: usize,
    left: u16,
    page: usize,
    mode: Mode,
    /// By purpose. Each is kept until it has been used.
    drafts: [String; 2],
    message: String,
}

impl View {
    fn draft(&self, purpose: Purpose) -> &str {
        &self.drafts[purpose as usize]
    }
}

struct Review {
    pane: PaneId,
    inboxes: &'static Inboxes,
    terminal: tui::Terminal,
    person: Caller,
    view: View,
}

pub fn offer() {
    Action::new("review", "Review the worktree's changes").with_key("g").offer();
    // This fails only if the action could not be added, which has been logged.
    ui::offer_for_agents("review").ok();
}

/// For the worktree that the focused pane is in. This returns when the review's pane has closed.
pub async fn open(person: Caller, inboxes: &'static Inboxes) -> Result {
    let cwd = person.pane().map(workspace::get_pane).transpose()?.map(|pane| pane.cwd).unwrap_or_default();
    let Some(tree) = Tree::around(&cwd)? else {
        return status::notify(None, "this pane is in no worktree; make one with `lockpane worktree new`");
    };
    let pane = ui::open_pane(&tree.branch, Position::NewTab)?;
    let view = View {
        tree,
        changes: Changes::default(),
        trouble: None,
        file: 0,
        lines: Vec::new(),
        line: 0,
        top: 0,
        left: 0,
        page: 1,
        mode: Mode::Reading,
        drafts: Default::default(),
        message: String::new(),
    };
    inboxes.open(pane);
    Review { pane, inboxes, terminal: tui::terminal(pane)?, person, view }.run().await
}

impl Review {
    async fn run(mut self) -> Result {
        let mut outcome = self.reload().await;
        while self.inboxes.is_open(self.pane) {
            if let Err(error) = outcome {
                self.view.message = format!("✗ {error}");
            }
            self.draw()?;
            outcome = match self.inboxes.next(self.pane).await {
                Some(Input::Key { name, text }) => self.press(&name, text).await,
                Some(Input::Paste(text)) => self.write(&text),
                Some(Input::Resized) | None => Ok(()),
            };
        }
        Ok(())
    }

    fn draw(&mut self) -> Result {
        self.terminal.draw(|frame| draw::draw(frame, &mut self.view)).map(drop)
    }

    fn announce(&mut self, doing: &str) -> Result {
        self.view.message = doing.into();
        self.draw()
    }

    async fn press(&mut self, key: &str, text: Option<String>) -> Result {
        self.view.message.clear();
        match (std::mem::replace(&mut self.view.mode, Mode::Reading), key) {
            (Mode::Reading, _) => {
                self.command(text.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or(key)).await
            }
            (Mode::Confirming(ready, remote), "y") => self.conclude(&ready, remote).await,
            (Mode::Confirming(..), _) | (Mode::Writing(_), "Escape" | "C-c") => Ok(()),
            (Mode::Writing(purpose), "Enter") => self.submit(purpose).await,
            (Mode::Writing(purpose), _) => {
                self.view.mode = Mode::Writing(purpose);
                let draft = &mut self.view.drafts[purpose as usize];
                match key {
                    "BSpace" => draft.truncate(draft.char_indices().last().map_or(0, |(at, _)| at)),
                    "C-u" => draft.clear(),
                    "C-w" => draft.truncate(draft.trim_end().rfind(' ').map_or(0, |at| at + 1)),
                    _ => return self.write(&text.unwrap_or_default()),
                }
                Ok(())
            }
        }
    }

    fn write(&mut self, text: &str) -> Result {
        let Mode::Writing(purpose) = self.view.mode else { return Ok(()) };
        let draft = &mut self.view.drafts[purpose as usize];
        if draft.chars().count() + text.chars().count() > MAX_DRAFT_CHARS {
            return Err(Error::Limit(format!("that would be over the limit of {MAX_DRAFT_CHARS} characters")));
        }
        draft.extend(text.chars().map(|c| if c.is_control() { ' ' } else { c }));
        Ok(())
    }

    async fn command(&mut self, key: &str) -> Result {
        let view = &mut self.view;
        let (last, files) = (view.lines.len().saturating_sub(1), view.changes.files.len().max(1));
        match key {
            "j" | "Down" => view.line = last.min(view.line + 1),
            "k" | "Up" => view.line = view.line.saturating_sub(1),
            "Space" | "PageDown" | "NPage" | "C-d" => view.line = last.min(view.line + view.page),
            "b" | "PageUp" | "PPage" | "C-u" => view.line = view.line.saturating_sub(view.page),
            "g" | "Home" => view.line = 0,
            "G" | "End" => view.line = last,
            "h" | "Left" => view.left = view.left.saturating_sub(SIDEWAYS_STEP),
            "l" | "Right" => view.left = (view.left + SIDEWAYS_STEP).min(patch::MAX_LINE_CHARS as u16),
            "n" | "Tab" | "p" | "BTab" | "S-Tab" => {
                view.file = (view.file + if matches!(key, "n" | "Tab") { 1 } else { files - 1 }) % files;
                (view.line, view.left) = (0, 0);
                self.load_file().await;
            }
            "c" => view.mode = Mode::Writing(Purpose::Comment),
            "C" => view.mode = Mode::Writing(Purpose::Commit),
            "m" | "P" => return self.ask(key == "P").await,
            "r" => return self.reload().await,
            "q" | "Escape" | "C-c" => {
                self.inboxes.close(self.pane);
                return ui::close_pane(self.pane);
            }
            _ => {}
        }
        Ok(())
    }

    async fn reload(&mut self) -> Result {
        let changes = recover::and_notify().await.and(Changes::of(&self.view.tree).await);
        let view = &mut self.view;
        view.trouble = changes.as_ref().err().map(Error::to_string);
        let changes = changes.unwrap_or_default();
        let shown = view.changes.files.get(view.file).map(|file| &file.path);
        view.file = changes.files.iter().position(|file| Some(&file.path) == shown).unwrap_or(0);
        view.changes = changes;
        self.load_file().await;
        Ok(())
    }

    async fn load_file(&mut self) {
        let view = &mut self.view;
        view.lines = match view.changes.files.get(view.file) {
            None => view.trouble.iter().flat_map(|trouble| trouble.lines()).map(Line::note).collect(),
            Some(file) => match view.changes.patch(&view.tree, Some(file)).await {
                Ok(patch) => patch::parse(&patch),
                Err(error) => vec![Line::note(&format!("This file cannot be shown: {error}"))],
            },
        };
        view.line = view.line.min(view.lines.len().saturating_sub(1));
    }

    async fn ask(&mut self, is_push: bool) -> Result {
        let tree = self.view.tree.clone();
        let ready = finish::ready(&tree).await?;
        if ready.commit != self.view.changes.commit {
            self.reload().await?;
            return Err(Error::Failed("there are new commits since you opened this; here they are".into()));
        }
        let remote = if is_push { Some(finish::remote_of(&tree).await?) } else { None };
        self.view.message = match &remote {
            Some(remote) => format!("Push {} to {remote} and open its pull request?", ready.in_words(&tree)),
            None => format!("Merge {} into {}?", ready.in_words(&tree), tree.base),
        };
        self.view.mode = Mode::Confirming(ready, remote);
        self.inboxes.clear(self.pane);
        Ok(())
    }

    async fn conclude(&mut self, ready: &Ready, remote: Option<String>) -> Result {
        self.announce(if remote.is_some() { "Pushing…" } else { "Merging…" })?;
        let tree = &self.view.tree;
        self.view.message = match remote {
            Some(remote) => format!("✓ {}", finish::propose(tree, ready, &remote, (None, false), &self.person).await?),
            None => {
                merge::merge(tree, ready, &self.person).await?;
                format!("✓ Merged {} into {}", tree.branch, tree.base)
            }
        };
        self.reload().await
    }

    async fn submit(&mut self, purpose: Purpose) -> Result {
        let text = self.view.draft(purpose).trim().to_owned();
        if text.is_empty() {
            return Ok(());
        }
        self.announce(if purpose == Purpose::Comment { "Sending…" } else { "Committing…" })?;
        self.view.message = match purpose {
            Purpose::Comment => format!("✓ Sent to {}", self.comment(&text).await?),
            Purpose::Commit => {
                let made = commit::commit(&self.view.tree, &text, &[], &self.person).await?;
                let besides =
                    commit::in_words(&made.left_out).map(|words| format!(", and {words}")).unwrap_or_default();
                format!("✓ Committed {:.10}{besides}", made.commit)
            }
        };
        self.view.drafts[purpose as usize].clear();
        self.reload().await
    }

    /// Returns the agent's name.
    async fn comment(&self, text: &str) -> Result<String> {
        let view = &self.view;
        let place = view.changes.files.get(view.file).map_or(String::new(), |file| {
            let line = view.lines.get(view.line).and_then(|line| Some((line.kind, line.number?)));
            match (plain(&file.path), line) {
                (path, Some((Kind::Removed, number))) => format!(" on {path}, removed line {number}"),
                (path, Some((_, number))) => format!(" on {path}:{number}"),
                (path, None) => format!(" on {path}"),
            }
        });
        // The one that the review was opened from, if it is an agent.
        let agent = view.tree.agents()?.into_iter().min_by_key(|pane| Some(pane.id) != self.person.pane());
        let agent =
            agent.ok_or_else(|| Error::Failed("no agent is running in this worktree; the comment is kept".into()))?;
        let sent = self.person.prompt(agent.id, &format!("Review comment{place}: {text}")).await;
        sent.map_err(|error| Error::Failed(format!("the comment is kept: {error}")))?;
        Ok(agent.agent.unwrap_or_default())
    }
}
