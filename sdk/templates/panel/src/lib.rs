//! Keeps a tally in a floating pane, which is drawn with ratatui. The count outlives the session.

use lockpane_sdk::tui::ratatui::{style::Stylize, text::Text};
use lockpane_sdk::ui::{self, Action, Position};
use lockpane_sdk::{Caller, PaneId, Plugin, Result, UiHandler, store, tui};

#[derive(Default)]
struct Tally {
    terminal: Option<tui::Terminal>,
}

impl Tally {
    fn draw(&mut self) -> Result {
        let Some(terminal) = &mut self.terminal else { return Ok(()) };
        let count: u32 = store::get("count")?.unwrap_or(0);
        let text = Text::from_iter([format!("Count: {count}").bold(), "Space adds one, q closes".dim()]);
        terminal.draw(|frame| frame.render_widget(text, frame.area())).map(drop)
    }
}

impl Plugin for Tally {
    fn start() -> Self {
        Action::new("open", "Open the tally").offer();
        Self::default()
    }

    fn on_grants_changed(&mut self) -> Result {
        *self = Self::start();
        Ok(())
    }
}

impl UiHandler for Tally {
    fn on_action(&mut self, _: &str, _: Caller) -> Result {
        if let Some(open) = self.terminal.take() {
            ui::close_pane(open.backend().pane())?;
        }
        self.terminal = Some(tui::terminal(ui::open_pane("Tally", Position::Floating)?)?);
        self.draw()
    }

    fn on_key(&mut self, pane: PaneId, key: &str, _: Option<&str>) -> Result {
        match key {
            "Space" => store::set("count", &(store::get("count")?.unwrap_or(0_u32) + 1))?,
            "q" | "Escape" => self.on_close(pane).and(ui::close_pane(pane))?,
            _ => {}
        }
        self.draw()
    }

    fn on_resize(&mut self, _: PaneId, _: u16, _: u16) -> Result {
        self.draw()
    }

    fn on_close(&mut self, _: PaneId) -> Result {
        self.terminal = None;
        Ok(())
    }
}

lockpane_sdk::export!(Tally: UiHandler);
