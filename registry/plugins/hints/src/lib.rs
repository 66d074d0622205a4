//! Covers the focused pane with a copy that has a label on each link, path and hash, and copies the one that is typed.

mod draw;
mod find;
mod hint;
mod settings;

use lockpane_sdk::pane_read::StyledRow;
use lockpane_sdk::ui::{self, Action, Position};
use lockpane_sdk::{Caller, PaneId, Plugin, Result, UiHandler, clipboard, config, tui};

use self::hint::Hint;
use self::settings::Settings;

struct Hints {
    settings: Settings,
    cover: Option<Cover>,
}

struct Cover {
    terminal: tui::Terminal,
    rows: Vec<StyledRow>,
    hints: Vec<Hint>,
    /// The start of a label.
    typed: String,
    /// While this is shown, any key closes the cover.
    message: Option<String>,
}

impl Cover {
    fn pane(&self) -> PaneId {
        self.terminal.backend().pane()
    }

    fn draw(&mut self) -> Result {
        let drawn = self.terminal.draw(|frame| {
            draw::screen(frame.buffer_mut(), &self.rows, &self.hints, &self.typed);
            self.message.iter().for_each(|text| draw::message(frame.buffer_mut(), text));
        });
        drawn.map(drop)
    }

    /// Returns whether it has finished.
    fn press(&mut self, key: &str, text: Option<&str>) -> Result<bool> {
        if self.message.is_some() || matches!(key, "Escape" | "C-c" | "C-g") {
            return Ok(true);
        }
        if key == "BSpace" {
            self.typed.pop();
        }
        let typed = format!("{}{}", self.typed, text.unwrap_or_default().to_lowercase());
        match self.hints.iter().find(|hint| hint.label.starts_with(&typed)) {
            Some(hint) if hint.label == typed => return clipboard::write(&hint.text).map(|()| true),
            Some(_) => self.typed = typed,
            None => {}
        }
        Ok(false)
    }
}

impl Hints {
    fn close(&mut self) -> Result {
        self.cover.take().map_or(Ok(()), |cover| ui::close_pane(cover.pane()))
    }

    fn cover_at(&mut self, pane: PaneId) -> Option<&mut Cover> {
        self.cover.as_mut().filter(|cover| cover.pane() == pane)
    }
}

impl Plugin for Hints {
    fn start() -> Self {
        Action::new("copy", "Copy a link, path or hash by its label").with_key("h").offer();
        Self { settings: config::load().unwrap_or_default(), cover: None }
    }

    fn on_config_changed(&mut self) -> Result {
        if let Some(settings) = config::load() {
            self.settings = settings;
        }
        Ok(())
    }

    fn on_grants_changed(&mut self) -> Result {
        std::mem::replace(self, Self::start()).close()
    }
}

impl UiHandler for Hints {
    fn on_action(&mut self, _: &str, person: Caller) -> Result {
        let was_on_cover = self.cover.as_ref().map(Cover::pane) == person.pane();
        self.close()?;
        let Some(source) = person.pane().filter(|_| !was_on_cover) else { return Ok(()) };
        let read = person.read_styled(source, None, u32::MAX);
        // The cover opens before the search, so that it has the keys however long that takes.
        let terminal = tui::terminal(ui::open_pane("", Position::Cover)?)?;
        let hints = hint::in_rows(read.as_deref().unwrap_or_default(), &self.settings);
        let nothing = hints.is_empty().then(|| "No link, path or hash here. Any key goes back.".to_owned());
        let message = read.as_ref().err().map(ToString::to_string).or(nothing);
        self.cover
            .insert(Cover { terminal, rows: read.unwrap_or_default(), hints, typed: String::new(), message })
            .draw()
    }

    fn on_key(&mut self, pane: PaneId, key: &str, text: Option<&str>) -> Result {
        let Some(cover) = self.cover_at(pane) else { return Ok(()) };
        match cover.press(key, text) {
            Ok(true) => return self.close(),
            pressed => cover.message = pressed.err().map(|error| error.to_string()),
        }
        cover.draw()
    }

    /// The pane beneath has been rewrapped, so the copy is out of date.
    fn on_resize(&mut self, pane: PaneId, _: u16, _: u16) -> Result {
        if self.cover_at(pane).is_some() { self.close() } else { Ok(()) }
    }

    fn on_close(&mut self, pane: PaneId) -> Result {
        self.cover.take_if(|cover| cover.pane() == pane);
        Ok(())
    }
}

lockpane_sdk::export!(Hints: UiHandler);
