//! One attached client's interface: its terminal's bytes in, and frames out. No socket or terminal is touched here.
//!
//! `keys` and `mouse` route input, `actions` does what it asks, `chrome` and `overlay` draw with ratatui, and `paint`
//! lays that over the panes. Invariant: a key that goes to a pane, and that pane's echo, draw no chrome.
//!
//! To extend it: an action is a row in `config::commands` and an arm in `actions`; a dialog implements
//! [`overlay::Overlay`]; a strip that no pane can cover is an entry in `chrome::bands`.

mod actions;
mod alerts;
mod attention;
mod card;
mod chrome;
mod clipboard;
mod context;
mod copy;
mod frame;
mod gate;
mod keymap;
mod keys;
mod lists;
mod mouse;
mod outer;
mod overlay;
mod paint;
mod theme;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

pub use context::Context;
pub use paint::still;

use self::alerts::Alerts;
use self::card::Cards;
use self::chrome::{Drawn, Sidebar};
use self::copy::Viewport;
use self::gate::{Errands, Requests};
use self::keymap::Keymap;
use self::keys::Mode;
use self::mouse::Pointer;
use self::outer::Outer;
use self::overlay::Overlay;
use self::paint::Screen;
use self::theme::Theme;
use lockpane_base::error::Result;
use lockpane_protocol::stream::{Down, Ending, Hello};
use lockpane_runtime::Plugins;
use lockpane_session::{MAX_SIZE, Message, Notice, PaneId, PluginAction, Session, ViewId};
use lockpane_system::config::{Config, FileError, KeysConfig, parse_toml};
use lockpane_term::Size;
use lockpane_term::input::{Decoder, Event, KeyCode};

pub struct Ui {
    view: ViewId,
    read_only: bool,
    size: Size,
    decoder: Decoder,
    outer: Outer,
    screen: Screen,

    /// What `keymap` was made from.
    config: Arc<Config>,
    /// The client's own, if it brought any that could be read.
    keys: Option<KeysConfig>,
    plugin_actions: Vec<PluginAction>,
    keymap: Keymap,
    theme: Theme,

    mode: Mode,
    /// Keys that are down and that no pane was told of, so that none is told of their release.
    swallowed: Vec<KeyCode>,
    pointer: Pointer,
    sidebar: Sidebar,
    overlay: Option<Box<dyn Overlay>>,
    /// The panes that are scrolled back, selected in, or in copy mode.
    viewports: BTreeMap<PaneId, Viewport>,
    alerts: Alerts,
    requests: Requests,
    cards: Cards,
    errands: Errands,
    plugins: Plugins,
    welcome: bool,
    /// How many times `next-layout` has been run.
    layouts_tried: usize,

    drawn: Drawn,
    /// The session's chrome revision that `drawn` shows. `None` after any change of this client's own.
    drawn_revision: Option<u64>,
    /// Panes that were in the middle of a synchronized update at the last frame.
    awaited: Vec<PaneId>,
    /// Since when frames have been held back for one of them.
    held_since: Option<Instant>,
    outbox: Vec<Down>,
    ending: Option<Ending>,
}

impl Ui {
    /// Adds a view to the session, with the room that this client has for panes.
    pub fn attach(session: &mut Session, hello: &Hello, plugins: Plugins) -> Self {
        let (config, outer, size) = (session.config().clone(), Outer::new(hello.env.clone()), bounded(hello.size));
        let keys = hello.keys.as_ref().map(|keys| parse_toml::<KeysConfig>(keys, "your [keys]")).transpose();
        let (keys, mistake) = keys.map_or_else(|mistake| (None, Some(mistake)), |keys| (keys, None));
        let mut ui = Self {
            view: ViewId::DETACHED,
            read_only: hello.read_only,
            size,
            decoder: Decoder::new(),
            screen: Screen::new(size, outer.depth(config.ui.colors)),
            keymap: Keymap::new(keys.as_ref().unwrap_or(&config.keys), &[]),
            keys,
            theme: Theme::default(),
            outer,
            config,
            plugin_actions: Vec::new(),
            mode: Mode::Normal,
            swallowed: Vec::new(),
            pointer: Pointer::default(),
            sidebar: Sidebar::default(),
            overlay: None,
            viewports: BTreeMap::new(),
            alerts: Alerts::new(session),
            requests: Requests::default(),
            cards: Cards::default(),
            errands: Errands::default(),
            plugins,
            welcome: false,
            layouts_tried: 0,
            drawn: Drawn::default(),
            drawn_revision: None,
            awaited: Vec::new(),
            held_since: None,
            outbox: Vec::new(),
            ending: None,
        };
        let room = chrome::plan(&ui, session).panes;
        ui.view = session.attach_view(
            Size { cols: room.width, rows: room.height },
            ui.is_narrow(),
            ui.read_only,
            hello.view.as_deref(),
        );
        if let Some(FileError { key, message, .. }) = mistake {
            let key = key.unwrap_or_default();
            let notice = format!("This machine's keys apply, since its lockpane cannot read yours: {key}: {message}");
            session.tell(ui.view, Message::Notice(Notice::new(&notice)));
        }
        ui
    }

    /// For when the attach has succeeded: the welcome if it is the first ever, and any standing problems.
    pub fn greet(&mut self, session: &mut Session) {
        let marker = session.paths().state.join("welcomed");
        self.welcome = !self.read_only && !marker.exists();
        if self.welcome {
            // If this fails, the worst outcome is a second welcome.
            let _ = std::fs::File::create(&marker);
        }
        for notice in session.problems().map(Notice::new).collect::<Vec<_>>() {
            session.tell(self.view, Message::Notice(notice));
        }
    }

    pub fn view(&self) -> ViewId {
        self.view
    }

    /// Takes bytes from the outer terminal.
    pub fn feed(&mut self, cx: &mut Context, bytes: &[u8]) {
        self.follow_config(cx.session());
        let events = self.decoder.feed(bytes, cx.now);
        self.handle(cx, events);
    }

    /// Settles half a sequence that has waited long enough. Call it only when no input is waiting to be read, or a
    /// busy server would take the start of a mouse report for the Escape key.
    pub fn expire_input(&mut self, cx: &mut Context) {
        let events = self.decoder.expire(cx.now);
        self.handle(cx, events);
    }

    pub fn resize(&mut self, cx: &mut Context, size: Size) {
        self.size = bounded(size);
        self.repaint_everything();
        self.fit(cx);
    }

    /// Does what has fallen due, and what the session has asked. It must be called even while no frame can be sent.
    pub fn tick(&mut self, cx: &mut Context) {
        for message in cx.own_view().take_messages(self.view) {
            match message {
                Message::Notice(notice) => self.announce(cx, notice),
                Message::Bell => self.outer.bell = true,
                Message::Clipboard { selection, base64 } => self.copy_for_pane(cx.now, selection, base64),
                Message::Detach => self.end(Ending::Detached),
            }
        }
        self.tick_alerts(cx);
        self.tick_requests(cx.now);
        self.tick_card(cx.now);
        self.follow_suggestion(cx);
        self.finish_errands(cx);
        self.tick_pointer(cx);
        self.tick_viewports(cx);
        if self.drawn.expires.take_if(|at| *at <= cx.now).is_some() {
            self.redraw();
        }
    }

    /// When [`Self::tick`] next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        let searching = self.viewports.values().any(Viewport::is_searching).then(Instant::now);
        let times = [self.decoder.deadline(), self.alerts.deadline(), self.pointer.deadline(), self.drawn.expires];
        times.into_iter().flatten().chain(searching).chain(self.arming_time()).chain(self.card_arming_time()).min()
    }

    /// Set once the client is to be let go.
    pub fn ending(&self) -> Option<Ending> {
        self.ending.clone()
    }

    pub fn take_outbox(&mut self) -> Vec<Down> {
        std::mem::take(&mut self.outbox)
    }

    /// Shows a few words in the status line for a moment.
    pub fn say(&mut self, now: Instant, text: &str) {
        self.alerts.flash(now, text, false);
        self.redraw();
    }

    fn handle(&mut self, cx: &mut Context, events: Vec<Event>) {
        for event in events {
            // What follows the detach keys is meant for the shell outside.
            if self.ending.is_some() {
                return;
            }
            self.requests.hear(&event, cx.now);
            if matches!(event, Event::Paste(_) | Event::PasteRefused { .. }) {
                self.outer.ask_again();
            }
            let result = match event {
                Event::Key(key) => self.on_key(cx, key),
                Event::Mouse(mouse) => self.on_mouse(cx, mouse),
                Event::Paste(bytes) => self.on_paste(cx, bytes),
                Event::PasteRefused { limit } => Err(clipboard::paste_too_large(limit)),
                Event::Focus(focused) => {
                    cx.own_view().set_outer_focus(self.view, focused);
                    Ok(())
                }
                Event::Reply(reply) => {
                    self.cards.note_receipt(cx.now);
                    self.outer.learn(reply);
                    self.redraw();
                    Ok(())
                }
            };
            self.report(cx.now, result);
        }
        let session = cx.own_view();
        let counts = self.outer.has_answered && session.current_view() == self.view;
        if counts && *session.appearance() != self.outer.appearance {
            session.set_appearance(self.outer.appearance);
        }
    }

    fn report(&mut self, now: Instant, result: Result<()>) {
        if let Err(error) = result {
            self.alerts.flash(now, &error.message, true);
            self.redraw();
        }
    }

    fn end(&mut self, ending: Ending) {
        self.ending = Some(ending);
    }

    fn show(&mut self, overlay: impl Overlay + 'static) {
        self.overlay = Some(Box::new(overlay));
        self.redraw();
    }

    fn redraw(&mut self) {
        self.drawn_revision = None;
    }

    fn repaint_everything(&mut self) {
        self.screen = Screen::new(self.size, self.outer.depth(self.config.ui.colors));
        self.redraw();
    }

    /// It shows one pane at a time, as on a phone.
    fn is_narrow(&self) -> bool {
        self.size.cols <= chrome::NARROW_COLS
    }
}

fn bounded(size: Size) -> Size {
    Size { cols: size.cols.clamp(1, MAX_SIZE.cols), rows: size.rows.clamp(1, MAX_SIZE.rows) }
}
