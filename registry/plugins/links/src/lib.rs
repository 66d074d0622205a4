//! Lists the links and paths that a pane has shown, to paste one at its prompt or open it in the browser.
//!
//! Invariant: what is picked is pasted, quoted, and never run.

mod found;

use lockpane_sdk::pane_input::Input;
use lockpane_sdk::process::Program;
use lockpane_sdk::tui::ratatui::layout::{Constraint, Layout};
use lockpane_sdk::tui::ratatui::style::{Style, Stylize};
use lockpane_sdk::tui::ratatui::widgets::{List, ListState};
use lockpane_sdk::ui::{self, Action, Position};
use lockpane_sdk::{Caller, Error, PaneId, Plugin, Result, UiHandler, task, tui};

/// How far back it looks.
const ROWS: u32 = 500;

const HINTS: &str = "Enter pastes · Ctrl-o opens · Esc closes";

struct Links(Option<Picker>);

struct Picker {
    terminal: tui::Terminal,
    person: Caller,
    source: PaneId,
    found: Vec<String>,
    filter: String,
    list: ListState,
    trouble: Option<Error>,
}

impl Picker {
    fn matching(&self) -> Vec<String> {
        let filter = self.filter.to_lowercase();
        self.found.iter().filter(|text| text.to_lowercase().contains(&filter)).cloned().collect()
    }

    fn draw(&mut self) -> Result {
        let (matching, prompt) = (self.matching(), format!("> {}", self.filter));
        self.list.select(self.list.selected().or(Some(0)));
        let hints = self.trouble.take().map_or(HINTS.dim(), |trouble| trouble.to_string().red());
        let if_empty = if self.found.is_empty() { "This pane shows no link or path" } else { "Nothing matches" };
        let drawn = self.terminal.draw(|frame| {
            let rows = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
            let [top, middle, bottom] = Layout::vertical(rows).areas(frame.area());
            frame.set_cursor_position((prompt.chars().count() as u16, 0));
            frame.render_widget(prompt, top);
            if matching.is_empty() {
                frame.render_widget(if_empty.dim(), middle);
            }
            let list = List::new(matching).highlight_symbol("▸ ").highlight_style(Style::new().bold());
            frame.render_stateful_widget(list, middle, &mut self.list);
            frame.render_widget(hints, bottom);
        });
        drawn.map(drop)
    }

    /// Returns whether it has finished.
    fn press(&mut self, key: &str, text: Option<&str>) -> Result<bool> {
        let chosen = self.matching().into_iter().nth(self.list.selected().unwrap_or(0));
        match (key, chosen) {
            ("Escape" | "C-c", _) => return Ok(true),
            ("Enter", Some(chosen)) => {
                return self
                    .person
                    .send_input(self.source, &[Input::paste(found::quoted(&chosen))])
                    .detach()
                    .map(|()| true);
            }
            ("C-o", Some(chosen)) => return self.open(&chosen).map(|()| true),
            ("Down" | "C-n" | "Tab", _) => self.list.select_next(),
            ("Up" | "C-p", _) => self.list.select_previous(),
            ("BSpace", _) => drop(self.filter.pop()),
            _ => self.narrow(text.unwrap_or_default()),
        }
        Ok(false)
    }

    fn narrow(&mut self, text: &str) {
        self.filter.extend(text.chars().filter(|c| !c.is_control()));
        self.list.select_first();
    }

    fn open(&self, link: &str) -> Result {
        if !found::is_web_link(link) {
            return Err(Error::failed("Only a web link opens; Enter pastes this"));
        }
        // In a session of its own, or a browser that it starts would be ended with it.
        let opener = match self.person.start_process(&Program::new(["setsid", "-w", "xdg-open", link])) {
            Err(Error::NotInstalled(_)) => self.person.start_process(&Program::new(["open", "-u", link])),
            started => started,
        }?;
        task::spawn(async move {
            while opener.next().await?.is_some() {}
            Ok(())
        });
        Ok(())
    }
}

impl Links {
    fn close(&mut self) -> Result {
        self.0.take().map_or(Ok(()), |picker| ui::close_pane(picker.terminal.backend().pane()))
    }
}

impl Plugin for Links {
    fn start() -> Self {
        Action::new("pick", "Pick a link or a path").with_key("u").offer();
        Self(None)
    }

    fn on_grants_changed(&mut self) -> Result {
        std::mem::replace(self, Self::start()).close()
    }
}

impl UiHandler for Links {
    fn on_action(&mut self, _: &str, person: Caller) -> Result {
        let was_on_list = self.0.as_ref().map(|picker| picker.terminal.backend().pane()) == person.pane();
        self.close()?;
        let Some(source) = person.pane().filter(|_| !was_on_list) else { return Ok(()) };
        let text = person.read_text(source, ROWS);
        let terminal = tui::terminal(ui::open_pane("", Position::Floating)?)?;
        let (found, list) = (found::in_text(text.as_deref().unwrap_or_default()), ListState::default());
        self.0
            .insert(Picker { terminal, person, source, found, filter: String::new(), list, trouble: text.err() })
            .draw()
    }

    fn on_key(&mut self, _: PaneId, key: &str, text: Option<&str>) -> Result {
        let Some(picker) = &mut self.0 else { return Ok(()) };
        match picker.press(key, text) {
            Ok(true) => return self.close(),
            pressed => picker.trouble = pressed.err(),
        }
        picker.draw()
    }

    fn on_paste(&mut self, pane: PaneId, text: &str) -> Result {
        self.on_key(pane, "", Some(text))
    }

    fn on_resize(&mut self, _: PaneId, _: u16, _: u16) -> Result {
        self.0.as_mut().map_or(Ok(()), Picker::draw)
    }

    fn on_close(&mut self, _: PaneId) -> Result {
        self.0 = None;
        Ok(())
    }
}

lockpane_sdk::export!(Links: UiHandler);
