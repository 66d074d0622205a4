//! A plugin that draws a pane with ratatui.

use lockpane_sdk::tui::ratatui::{style::Stylize, widgets::Block, widgets::Paragraph};
use lockpane_sdk::ui::{self, Position};
use lockpane_sdk::{PaneId, Plugin, Result, UiHandler, tui};

struct Panel {
    terminal: tui::Terminal,
    key: String,
}

impl Panel {
    fn draw(&mut self) -> Result {
        let text = Paragraph::new(format!("键 key: {}", self.key).green()).block(Block::bordered());
        self.terminal.draw(|frame| frame.render_widget(text, frame.area())).map(drop)
    }
}

impl Plugin for Panel {
    fn start() -> Self {
        let terminal = ui::open_pane("Panel", Position::NewTab).and_then(tui::terminal).expect("`ui` is granted");
        let mut panel = Self { terminal, key: "none yet".into() };
        panel.draw().expect("the pane is open");
        panel
    }
}

impl UiHandler for Panel {
    fn on_key(&mut self, _: PaneId, key: &str, _: Option<&str>) -> Result {
        self.key = key.into();
        self.draw()
    }

    fn on_resize(&mut self, _: PaneId, _: u16, _: u16) -> Result {
        self.draw()
    }
}

lockpane_sdk::export!(Panel: UiHandler);
