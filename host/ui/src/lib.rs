//! One attached client's interface: its terminal's bytes in, and frames out. No socket or terminal is touched here.
//!
//! [`Ui`] only routes. It gives each event to the part that it is for (`input`), runs the action that a key stands for
//! (`actions`), and has the parts drawn (`chrome`, `display`). Each part owns its state, and is handed the other parts
//! that it needs as arguments. The session and the gate are reached through [`Context`] alone.
//!
//! Invariants: a key that goes to a pane, and that pane's echo, draw no chrome. Everything here runs under the
//! session's lock, so work that touches the disk goes to `tasks`, and a pane's history is read a slice at a time.
//!
//! To extend it: an action is a row in `config::commands` and an arm in `actions`; a dialog implements
//! [`overlay::Overlay`]; a strip that no pane can cover is an entry in `chrome::bands`.

mod actions;
mod alerts;
mod approvals;
mod card;
mod chrome;
mod context;
mod copy;
mod display;
mod input;
mod overlay;
mod paint;
mod screens;
mod settings;
mod tasks;

use std::collections::VecDeque;
use std::time::Instant;

pub use context::Context;
pub use paint::still;

use self::alerts::Alerts;
use self::approvals::Requests;
use self::card::Cards;
use self::chrome::{Sidebar, Welcome};
use self::copy::{Clipboard, Viewports};
use self::display::{Display, OuterTerminal};
use self::input::{Keyboard, Mode, Pointer};
use self::overlay::{Overlay, OverlaySlot};
use self::settings::Settings;
use self::tasks::Tasks;
use lockpane_base::error::Result;
use lockpane_protocol::stream::{Down, Ending, Hello};
use lockpane_runtime::Plugins;
use lockpane_services::Person;
use lockpane_session::{Message, Notice, Session, ViewId};
use lockpane_system::config::{FileError, KeysConfig, parse_toml};
use lockpane_term::Size;
use lockpane_term::input::{Decoder, Event};

pub struct Ui {
    view: ViewId,
    read_only: bool,
    settings: Settings,
    display: Display,

    decoder: Decoder,
    /// Events wait here while the work that an earlier event started is unfinished.
    unhandled: VecDeque<Event>,
    keyboard: Keyboard,
    pointer: Pointer,

    sidebar: Sidebar,
    welcome: Welcome,
    overlay: OverlaySlot,
    viewports: Viewports,
    clipboard: Clipboard,
    alerts: Alerts,
    requests: Requests,
    cards: Cards,
    secret_timing: screens::SecretTiming,

    tasks: Tasks,
    plugins: Plugins,
    /// How many times `next-layout` has been run.
    layouts_tried: usize,
    ending: Option<Ending>,
}

impl Ui {
    /// Adds a view to the session, with the room that this client has for panes.
    pub fn attach(session: &mut Session, person: &Person, hello: &Hello, plugins: Plugins) -> Self {
        let keys = hello.keys.as_ref().map(|keys| parse_toml::<KeysConfig>(keys, "your [keys]")).transpose();
        let (keys, mistake) = keys.map_or_else(|mistake| (None, Some(mistake)), |keys| (keys, None));
        let settings = Settings::new(session.config().clone(), keys);
        let display = Display::new(hello.size, OuterTerminal::new(hello.env.clone()), settings.config());
        let sidebar = Sidebar::default();
        let room = chrome::plan(&display, &sidebar, settings.config()).pane_size();
        let view =
            session.clients(person).attach_view(room, display.is_narrow(), hello.read_only, hello.view.as_deref());
        if let Some(FileError { key, message, .. }) = mistake {
            let key = key.unwrap_or_default();
            let notice = format!("This machine's keys apply, since its lockpane cannot read yours: {key}: {message}");
            session.clients(person).tell(view, Message::Notice(Notice::new(&notice)));
        }
        Self {
            view,
            read_only: hello.read_only,
            settings,
            display,
            decoder: Decoder::new(),
            unhandled: VecDeque::new(),
            keyboard: Keyboard::default(),
            pointer: Pointer::default(),
            sidebar,
            welcome: Welcome::default(),
            overlay: OverlaySlot::default(),
            viewports: Viewports::default(),
            clipboard: Clipboard::default(),
            alerts: Alerts::new(session),
            requests: Requests::default(),
            cards: Cards::default(),
            secret_timing: Default::default(),
            tasks: Tasks::new(session.view(view).map(|view| view.changed.clone()).unwrap_or_default()),
            plugins,
            layouts_tried: 0,
            ending: None,
        }
    }

    /// Call this once the attach has succeeded. It shows the welcome if this is the first ever, and any problems.
    pub fn greet(&mut self, session: &mut Session, person: &Person) {
        if !self.read_only {
            Welcome::show_if_first(&self.tasks, session.paths());
        }
        for notice in session.problems().all().map(Notice::new).collect::<Vec<_>>() {
            session.clients(person).tell(self.view, Message::Notice(notice));
        }
    }

    pub fn view(&self) -> ViewId {
        self.view
    }

    /// Takes bytes from the outer terminal.
    pub fn feed(&mut self, cx: &mut Context, bytes: &[u8]) {
        self.settings.follow(cx.session(), &mut self.display);
        self.unhandled.extend(self.decoder.feed(bytes, cx.now));
        self.handle_events(cx);
    }

    /// Settles half a sequence that has waited long enough. Call it only when no input is waiting to be read, or a
    /// busy server would take the start of a mouse report for the Escape key.
    pub fn expire_input(&mut self, cx: &mut Context) {
        self.unhandled.extend(self.decoder.expire(cx.now));
        self.handle_events(cx);
    }

    pub fn resize(&mut self, cx: &mut Context, size: Size) {
        self.display.resize(size);
        self.fit(cx);
    }

    /// Does what has fallen due, and what the session has asked. It must be called even while no frame can be sent.
    pub fn tick(&mut self, cx: &mut Context) {
        while let Some(finish) = self.tasks.take_finished() {
            let result = finish(self, cx);
            self.report(cx.now, result);
            self.follow_started(cx);
            self.display.redraw();
        }
        let result = self.clipboard.continue_reading(cx.session(), &mut self.tasks);
        self.report(cx.now, result);
        self.pointer.tick(cx, &mut self.viewports, &mut self.display);
        self.viewports.tick(cx.session(), &mut self.display);
        if !self.unhandled.is_empty() {
            self.handle_events(cx);
        }
        // One burst of input can copy twice, as a triple click does, and only the last copy should be sent.
        if !self.delays_input() {
            self.clipboard.flush(self.display.outer_mut());
        }
        for message in cx.take_messages() {
            match message {
                Message::Notice(notice) => self.alerts.announce(cx, self.settings.config(), &mut self.display, notice),
                Message::Bell => self.display.outer_mut().bell = true,
                Message::Clipboard { .. } if !self.settings.config().ui.pane_clipboard => {
                    self.say(cx.now, "A pane tried to set the clipboard, which ui.pane-clipboard forbids");
                }
                Message::Clipboard { selection, base64 } => {
                    if let Some(report) = self.clipboard.copy_for_pane(self.display.outer_mut(), selection, base64) {
                        self.say(cx.now, &report);
                    }
                }
                Message::Copied { plugin, text } => {
                    let notice = self.clipboard.copy_for_plugin(self.display.outer_mut(), &plugin, &text);
                    self.alerts.announce(cx, self.settings.config(), &mut self.display, notice);
                }
                Message::Detach => self.ending = Some(Ending::Detached),
            }
        }
        self.alerts.tick(cx, self.settings.config(), &mut self.display);
        let [request_is_due, card_is_due] = self.arming_times().map(|time| time.is_some_and(|time| time <= cx.now));
        if request_is_due {
            self.requests.arm();
            self.display.redraw();
        }
        if card_is_due {
            self.cards.arm();
            self.display.redraw();
        }
        // A suggestion never takes the place of another dialog, covers a request, or gets keys that were typed earlier.
        let is_free = !self.overlay.is_open() && !self.requests.is_showing() && !self.delays_input();
        if let Some(suggestion) = cx.take_suggestion().filter(|_| is_free) {
            self.show(screens::InstallDialog::open(cx, &self.tasks, suggestion));
        }
        let question = cx.secret_question().filter(|_| is_free && !self.overlay.is_open());
        if let Some(question) = self.secret_timing.let_in(question, cx.now) {
            self.show(screens::SecretDialog::open(&self.tasks, question));
        }
        self.display.tick(cx.now);
    }

    /// When [`Self::tick`] next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        let next_slice = (self.viewports.is_searching() || self.clipboard.is_reading()).then(Instant::now);
        let times = [self.decoder.deadline(), self.alerts.deadline(), self.pointer.deadline(), self.display.deadline()];
        times.into_iter().chain(self.arming_times()).chain([next_slice, self.secret_timing.deadline()]).flatten().min()
    }

    /// Appends what brings the outer terminal up to date.
    pub fn paint(&mut self, cx: &mut Context, out: &mut Vec<u8>) {
        if !self.display.has_current_chrome(cx) {
            self.settings.follow(cx.session(), &mut self.display);
            self.settings.choose_theme(self.display.outer());
            self.fit(cx);
            let canvas = chrome::draw(self, cx);
            self.display.set_chrome(cx, canvas);
        }
        let is_drawn = self.display.paint(cx, &self.settings, &self.viewports, self.overlay.is_open(), out);
        if is_drawn && self.requests.note_frame(cx.now) | self.cards.note_frame(cx.now) {
            self.display.outer_mut().ask_for_receipt(out);
        }
    }

    /// Whether the last frame left out a pane that was in the middle of an update.
    pub fn is_awaiting_frame(&self) -> bool {
        !self.display.awaited().is_empty()
    }

    /// Whether such a pane has finished. It must be painted now, before it starts another.
    pub fn has_awaited_frame(&self, session: &Session) -> bool {
        self.display.awaited().iter().any(|&pane| !session.pane(pane).is_ok_and(|pane| pane.terminal.synchronized()))
    }

    /// Why the client is to be let go, once it is.
    pub fn ending(&self) -> Option<Ending> {
        self.ending.clone()
    }

    /// Takes the messages that ask the client's own machine to copy text or open a link.
    pub fn take_outbox(&mut self) -> Vec<Down> {
        self.clipboard.take_outbox()
    }

    /// Shows a few words in the status line for a moment.
    pub fn say(&mut self, now: Instant, text: &str) {
        self.alerts.flash(now, text, false);
        self.display.redraw();
    }

    /// When the request and the card on the screen will begin to take an answer, if no key comes before then.
    fn arming_times(&self) -> [Option<Instant>; 2] {
        // Keys that were pressed before either could be seen may still be on their way.
        if self.display.outer().is_behind() || !self.unhandled.is_empty() {
            return [None, None];
        }
        // A prefix that is already down was pressed for something else.
        let is_prefixed = matches!(self.keyboard.mode(), Mode::Prefix { .. });
        [self.requests.arming_time().filter(|_| !is_prefixed), self.cards.arming_time()]
    }

    /// Tells the session how much room the chrome leaves for panes.
    fn fit(&self, cx: &mut Context) {
        let room = chrome::plan(&self.display, &self.sidebar, self.settings.config()).pane_size();
        cx.resize_view(room, self.display.is_narrow());
    }

    fn report(&mut self, now: Instant, result: Result<()>) {
        if let Err(error) = result {
            self.alerts.flash(now, &error.message, true);
            self.display.redraw();
        }
    }

    fn show(&mut self, overlay: impl Overlay + 'static) {
        self.overlay.show(overlay);
        self.display.redraw();
    }
}
