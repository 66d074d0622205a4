//! The dialog that installs a suggested plugin: it fetches and verifies, asks through a [`Form`], and makes the change.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ratatui::layout::Position;
use ratatui::style::Style;
use ratatui::text::Span;
use tokio::sync::oneshot;

use super::consent::{Form, WIDTH};
use crate::Context;
use crate::actions::handler;
use crate::chrome::{Canvas, Scene, centered, row, wrap};
use crate::overlay::{Outcome, Overlay, is_cancel};
use crate::tasks::Tasks;
use lockpane_base::error::{Error, Result};
use lockpane_base::text::{label, printable};
use lockpane_marketplace::plugins::{Change, Proposal, Resolver, Spec};
use lockpane_runtime::Plugins;
use lockpane_services::Suggestion;
use lockpane_system::config::{MachinePolicy, Paths};
use lockpane_term::input::{Key, MouseKind};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

const MAX_TITLE_CHARS: usize = 60;

enum Stage {
    /// Once the download has begun, this holds the bytes so far and in all.
    Fetching(Option<(u64, u64)>),
    Asking(Box<Form>),
    /// It holds the time at which the person agreed.
    Installing(Instant),
    Failed(Error),
}

/// The dialog alone keeps this alive, so a task can tell whether it is still open.
struct State {
    stage: Stage,
    installed: Option<oneshot::Sender<()>>,
}

pub struct InstallDialog {
    title: String,
    state: Arc<Mutex<State>>,
}

impl InstallDialog {
    /// Starts to fetch the suggested plugin.
    pub fn open(cx: &mut Context, tasks: &Tasks, Suggestion { registry, name, installed }: Suggestion) -> Self {
        let state = Arc::new(Mutex::new(State { stage: Stage::Fetching(None), installed: Some(installed) }));
        let (title, open) = (label(&format!("Install {name}"), MAX_TITLE_CHARS), Arc::downgrade(&state));
        let (paths, policy) = (cx.session().paths().clone(), cx.machine_policy().clone());
        let ((sender, fetched), watched) = (oneshot::channel(), open.clone());
        // This avoids the runtime's pool, which waits for its threads when the session ends. A failure drops the
        // sender.
        let _ = thread::Builder::new().name("fetch-plugin".into()).spawn(move || {
            let progress = |done, all| _ = enter(&watched, Stage::Fetching(Some((done, all))));
            sender.send(fetch(&paths, policy, &registry, &name, &progress)).ok();
        });
        tasks.spawn(fetched, move |_, _, fetched| {
            let fetched = fetched.unwrap_or_else(|_| Err(Error::failed("the download could not be started")));
            enter(&open, fetched.map_or_else(Stage::Failed, |proposal| Stage::Asking(Box::new(Form::new(proposal)))));
            Ok(())
        });
        Self { title, state }
    }

    fn install(cx: &mut Context, tasks: &Tasks, plugins: &Plugins, open: Weak<Mutex<State>>) -> Result<()> {
        let (person, plugins) = (cx.person()?, plugins.clone());
        let Some(state) = open.upgrade() else { return Ok(()) };
        let mut state = state.lock();
        let Stage::Asking(form) = std::mem::replace(&mut state.stage, Stage::Installing(cx.now)) else { return Ok(()) };
        let (change, installed) = (Change::InstallRelease { order: form.order() }, state.installed.take());
        // The form moves into the task, because dropping it would remove the download.
        let work = async move { plugins.change_as(&person, change).await.map(|()| form.subject()) };
        tasks.spawn(work, move |ui, cx, result| {
            let subject = match result {
                Ok(subject) => subject,
                Err(error) => return enter(&open, Stage::Failed(error.clone())).ok_or(error),
            };
            installed.map(|installed| installed.send(()));
            if open.strong_count() > 0 {
                ui.overlay.close();
            }
            ui.say(cx.now, &format!("Installed {subject}"));
            Ok(())
        });
        Ok(())
    }
}

fn fetch(
    paths: &Paths,
    policy: MachinePolicy,
    registry: &str,
    name: &str,
    progress: &dyn Fn(u64, u64),
) -> Result<Proposal> {
    let (spec, mut resolver) = (Spec::newest(registry, name)?, Resolver::open(paths, policy)?);
    resolver.verify(Some(registry))?;
    resolver.fetch(&resolver.choose(&spec)?, progress)
}

/// Moves the dialog on to a stage. Returns `None` if it has been closed.
fn enter(open: &Weak<Mutex<State>>, stage: Stage) -> Option<()> {
    open.upgrade().map(|state| state.lock().stage = stage)
}

impl InstallDialog {
    /// `give` returns whether the person has said to install.
    fn pass_on(&self, give: impl FnOnce(&mut Form) -> bool) -> Outcome {
        let is_agreed = match &mut self.state.lock().stage {
            Stage::Asking(form) => give(form),
            _ => false,
        };
        let open = Arc::downgrade(&self.state);
        if is_agreed {
            Outcome::StayAnd(handler(move |ui, cx| Self::install(cx, &ui.tasks, &ui.plugins, open.clone())))
        } else {
            Outcome::Stay
        }
    }
}

impl Overlay for InstallDialog {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        let (text, style, hint) = match &mut self.state.lock().stage {
            Stage::Asking(form) => return form.draw(scene, canvas),
            Stage::Fetching(progress) => {
                canvas.expire_at(Instant::now() + PROGRESS_INTERVAL);
                let so_far = |(done, all): (u64, u64)| format!("Downloading: {} of {} KiB", done >> 10, all >> 10);
                (progress.map_or("Verifying…".into(), so_far), Style::new(), "Esc cancels")
            }
            Stage::Installing(began) => {
                let seconds = began.elapsed().as_secs();
                canvas.expire_at(*began + Duration::from_secs(seconds + 1));
                let text = format!("Compiling and installing… {seconds} s\nA large plugin takes up to a minute, once.");
                (text, Style::new(), "Esc hides this")
            }
            Stage::Failed(error) => (error.message.clone(), scene.theme.error, "Esc closes"),
        };
        let cols = centered(scene.body, WIDTH, 1).width.saturating_sub(4);
        let lines: Vec<String> = text.lines().flat_map(|line| wrap(&printable(line), cols)).collect();
        let inside = canvas.panel(centered(scene.body, WIDTH, lines.len() + 4), &self.title, scene.theme);
        canvas.text(row(inside, lines.len() + 1), Span::styled(hint, scene.theme.muted));
        canvas.paragraph(inside, lines.into_iter().map(|line| Span::styled(line, style)));
    }

    fn key(&mut self, key: &Key) -> Outcome {
        let is_typing = matches!(&self.state.lock().stage, Stage::Asking(form) if form.is_typing());
        if is_cancel(key) && !is_typing { Outcome::Close } else { self.pass_on(|form| form.key(key)) }
    }

    fn paste(&mut self, text: &str) -> Outcome {
        self.pass_on(|form| {
            form.paste(text);
            false
        })
    }

    fn mouse(&mut self, kind: MouseKind, at: Position) -> Outcome {
        self.pass_on(|form| form.mouse(kind, at))
    }
}
