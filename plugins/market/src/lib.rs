//! Browses the starter catalogue and the person's registries.
//!
//! Invariant: it installs and grants nothing. It names a plugin to the host, which fetches it and asks the person.

mod browser;
mod view;

use std::num::NonZeroU32;
use std::time::Duration;

use lockpane_sdk::task::{self, Task};
use lockpane_sdk::ui::{self, Action, MouseKind, Position};
use lockpane_sdk::{Caller, PaneId, Plugin, Result, UiHandler, config, market, warn};
use serde::Deserialize;

use browser::Browser;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// How often to look for revocations unasked. Left out, the network is used only when the browser is opened.
    refresh_hours: Option<NonZeroU32>,
}

#[derive(Default)]
struct Market {
    browser: Option<Browser>,
    refreshing: Option<Task>,
}

impl Market {
    fn add_action() {
        Action::new("browse", "Browse plugins").with_key("M").offer();
    }

    fn refresh_if_scheduled(&mut self) {
        self.refreshing = config::load::<Settings>().unwrap_or_default().refresh_hours.map(|hours| {
            Task::spawn(async move {
                loop {
                    let notes =
                        market::refresh().await.unwrap_or_else(|error| vec![format!("cannot refresh: {error}")]);
                    notes.iter().for_each(|note| warn!("{note}"));
                    task::sleep(Duration::from_secs(3600) * hours.get()).await?;
                }
            })
        });
    }

    fn close(&mut self) -> Result {
        self.browser.take().map_or(Ok(()), |browser| ui::close_pane(browser.pane()))
    }

    fn update(&mut self, change: impl FnOnce(&mut Browser)) -> Result {
        let Some(browser) = &mut self.browser else { return Ok(()) };
        change(browser);
        browser.catch_up()
    }
}

impl Plugin for Market {
    fn start() -> Self {
        Self::add_action();
        let mut market = Self::default();
        market.refresh_if_scheduled();
        market
    }

    fn on_config_changed(&mut self) -> Result {
        self.refresh_if_scheduled();
        Ok(())
    }

    fn on_grants_changed(&mut self) -> Result {
        Self::add_action();
        // The host closes the pane when the grant goes.
        self.browser.take_if(|browser| ui::size(browser.pane()).is_err());
        self.update(Browser::reload)
    }
}

impl UiHandler for Market {
    fn on_action(&mut self, _: &str, person: Caller) -> Result {
        let was_in_it = self.browser.as_ref().is_some_and(|browser| Some(browser.pane()) == person.pane());
        // Its pane may have gone with its tab.
        self.close().ok();
        if was_in_it {
            return Ok(());
        }
        self.browser = Some(Browser::new(ui::open_pane("", Position::Floating)?)?);
        self.update(Browser::reload)
    }

    fn on_key(&mut self, _: PaneId, key: &str, text: Option<&str>) -> Result {
        if matches!(key, "Escape" | "C-c") { self.close() } else { self.update(|browser| browser.press(key, text)) }
    }

    fn on_paste(&mut self, _: PaneId, text: &str) -> Result {
        self.update(|browser| browser.type_in(text))
    }

    fn on_mouse(&mut self, _: PaneId, kind: MouseKind, col: u16, row: u16) -> Result {
        self.update(|browser| browser.point(kind, col, row))
    }

    fn on_resize(&mut self, _: PaneId, _: u16, _: u16) -> Result {
        self.update(|_| ())
    }

    fn on_close(&mut self, _: PaneId) -> Result {
        self.browser = None;
        Ok(())
    }
}

lockpane_sdk::export!(Market: UiHandler);
