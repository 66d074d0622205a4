//! Marks panes whose last command failed.

use lockpane_sdk::{EventHandler, PaneId, Plugin, Result, info, status};

struct Failures;

impl Plugin for Failures {
    fn start() -> Self {
        info!("watching for failed commands");
        Failures
    }
}

impl EventHandler for Failures {
    fn on_command_finished(&mut self, pane: PaneId, exit_code: Option<i32>) -> Result {
        let badge = exit_code.filter(|&code| code != 0).map(|code| format!("exit {code}"));
        status::set_badge(pane, badge.as_deref())
    }
}

lockpane_sdk::export!(Failures: EventHandler);
