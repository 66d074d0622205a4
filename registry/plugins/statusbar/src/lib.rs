//! Shows the focused pane's git branch, a clock and the person's own words on the status line.
//!
//! Invariant: git runs only after something has happened in the focused pane, and never two at a time.

mod clock;
mod command;
mod settings;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use lockpane_sdk::commands::{self, Invocation};
use lockpane_sdk::process::{self, Program};
use lockpane_sdk::task::{self, Task};
use lockpane_sdk::ui::{self, Action, Segment};
use lockpane_sdk::{AsyncCommandHandler, AsyncEventHandler, AsyncPlugin, AsyncUiHandler, Caller, Error, Occupant};
use lockpane_sdk::{PaneId, Part, Result, Tone, config, timer, workspace};

use self::command::{Request, USAGE};
use self::settings::{Settings, Words};

/// A busy pane's programs change many times a second.
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// On a stalled disk, git is given up on so that other panes' branches can still be shown.
const GIT_PATIENCE: Duration = Duration::from_secs(5);

/// The host allows 16 segments, and the branch and the clock are two.
const MAX_OWN_SEGMENTS: usize = 14;

const BRANCH_ORDER: i32 = 100;
const CLOCK_ORDER: i32 = 200;

#[derive(Default)]
struct StatusBar {
    settings: RefCell<Settings>,
    /// The segments that `lockpane statusbar set` has made, by their ids.
    from_scripts: RefCell<BTreeMap<String, Words>>,
    focus: Cell<Option<PaneId>>,
    is_branch_stale: Cell<bool>,
    shows_date: Cell<bool>,
    clock: Cell<Option<Task>>,
}

impl StatusBar {
    /// Shows everything afresh, since segments go when the `ui` grant does.
    fn show_all(&'static self) -> Result {
        Action::new("date", "Show or hide the date").offer();
        self.clock.set(Some(Task::spawn(self.keep_clock())));
        self.find_focus();
        let (settings, from_scripts) = (self.settings.borrow(), self.from_scripts.borrow());
        for index in 0..MAX_OWN_SEGMENTS {
            let segment = settings.segments.get(index).map(|words| words.to_segment(index as i32));
            ui::set_segment(&format!("config {index}"), segment.as_ref())?;
        }
        from_scripts.iter().try_for_each(|(id, words)| show_for_script(id, Some(words)))
    }

    fn load_settings(&self) {
        match config::load::<Settings>() {
            Some(settings) if settings.segments.len() > MAX_OWN_SEGMENTS => lockpane_sdk::set_problem(Some(&format!(
                "config.toml: segments: there may be at most {MAX_OWN_SEGMENTS}; remove some"
            ))),
            Some(settings) => *self.settings.borrow_mut() = settings,
            None => {}
        }
    }

    fn find_focus(&self) {
        self.focus.set(workspace::list_panes().unwrap_or_default().iter().find(|pane| pane.focused).map(|it| it.id));
        self.is_branch_stale.set(true);
    }

    fn note_activity(&self, pane: PaneId) -> Result {
        match self.focus.get() {
            // The plugin started before the session had a pane.
            None => self.find_focus(),
            Some(focus) if focus == pane => self.is_branch_stale.set(true),
            Some(_) => {}
        }
        Ok(())
    }

    async fn keep_clock(&self) -> Result {
        loop {
            let shown = |settings: &Settings| {
                if self.shows_date.get() { settings.date.clone() } else { settings.clock.clone() }
            };
            let (format, now) = (shown(&self.settings.borrow()), Timestamp::now());
            if format.is_empty() {
                return ui::set_segment("clock", None);
            }
            let zone = timer::local_time_zone(now.as_second());
            let text = format.render(now, zone.offset_seconds, &zone.abbreviation).map_err(Error::failed)?;
            let segment =
                Segment { order: CLOCK_ORDER, action: Some("date".into()), ..Segment::new([Part::plain(text)]) };
            ui::set_segment("clock", Some(&segment))?;
            task::sleep(format.time_to_change(now)).await?;
        }
    }

    async fn show_branch(&self) -> Result {
        let is_wanted = self.settings.borrow().branch;
        let found = match self.focus.get().filter(|_| is_wanted) {
            Some(pane) => task::within(GIT_PATIENCE, branch_in(pane)).await?.unwrap_or(Ok(None)),
            None => Ok(None),
        };
        // After a failure no branch is shown, because the last one may be another pane's.
        let segment = found.clone().ok().flatten().map(|name| Segment { order: BRANCH_ORDER, ..Segment::new([name]) });
        ui::set_segment("branch", segment.as_ref()).and(found.map(drop))
    }
}

/// `git status` would say more, but it runs whatever a repository's own config names.
async fn branch_in(pane: PaneId) -> Result<Option<Part>> {
    let folder = workspace::working_folder(pane)?;
    let branch = process::output(Program::new(["git", "branch", "--show-current"]).cwd(&folder)).await?;
    if branch.status != 0 || !branch.text().is_empty() {
        return Ok((branch.status == 0).then(|| Part::new(format!("on {}", branch.text()), Tone::Busy)));
    }
    let commit = process::output(Program::new(["git", "rev-parse", "--short", "HEAD"]).cwd(folder)).await?;
    Ok((commit.status == 0).then(|| Part::new(format!("at {}", commit.text()), Tone::Warning)))
}

fn show_for_script(id: &str, words: Option<&Words>) -> Result {
    ui::set_segment(id, words.map(|words| words.to_segment(MAX_OWN_SEGMENTS as i32)).as_ref())
}

impl AsyncPlugin for StatusBar {
    fn start() -> Self {
        Self::default()
    }

    async fn run(&'static self) -> Result {
        task::spawn(self.on_config_changed());
        let mut last_error = None;
        loop {
            task::until(|| self.is_branch_stale.take().then_some(())).await;
            let error = self.show_branch().await.err();
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                lockpane_sdk::warn!("cannot show the branch: {error}");
            }
            last_error = error;
            task::sleep(BETWEEN_LOOKS).await?;
        }
    }

    async fn on_config_changed(&'static self) -> Result {
        self.load_settings();
        self.show_all()
    }

    async fn on_grants_changed(&'static self) -> Result {
        self.show_all()
    }
}

impl AsyncEventHandler for StatusBar {
    async fn on_pane_focused(&self, pane: PaneId) -> Result {
        self.focus.set(Some(pane));
        self.note_activity(pane)
    }

    async fn on_program_changed(&self, pane: PaneId, _: Occupant) -> Result {
        self.note_activity(pane)
    }

    async fn on_command_finished(&self, pane: PaneId, _: Option<i32>) -> Result {
        self.note_activity(pane)
    }

    async fn on_lagged(&self, _: u64) -> Result {
        self.find_focus();
        Ok(())
    }
}

impl AsyncUiHandler for StatusBar {
    async fn on_action(&'static self, _: &str, _: Caller) -> Result {
        self.shows_date.set(!self.shows_date.get());
        self.clock.set(Some(Task::spawn(self.keep_clock())));
        Ok(())
    }
}

impl AsyncCommandHandler for StatusBar {
    async fn on_run(&self, Invocation { run, args, .. }: Invocation, _: Caller) -> Result {
        let (id, words) = match command::parse(args) {
            Ok(Request::Help) => return commands::println(run, USAGE),
            Ok(Request::Show(name, words)) => (format!("script {name}"), words),
            Err(error) => {
                commands::write_stderr(run, format!("error: {error}\n{USAGE}\n").as_bytes())?;
                return commands::exit(run, 2);
            }
        };
        let mut from_scripts = self.from_scripts.borrow_mut();
        let is_new = words.is_some() && !from_scripts.contains_key(&id);
        if is_new && from_scripts.len() + self.settings.borrow().segments.len() >= MAX_OWN_SEGMENTS {
            return Err(Error::Limit(format!("there are {MAX_OWN_SEGMENTS} segments already; clear one first")));
        }
        show_for_script(&id, words.as_ref())?;
        from_scripts.remove(&id);
        from_scripts.extend(words.map(|words| (id, words)));
        Ok(())
    }
}

lockpane_sdk::export!(async StatusBar: AsyncEventHandler, AsyncUiHandler, AsyncCommandHandler);
