//! `events`: subscriptions and custom events.

use super::wit::events as wit;
use super::{Host, Result, parse_json};
use lockpane_session::PaneId;

impl wit::Host for Host {
    fn subscribe(&mut self, pattern: String, pane: Option<u32>) -> Result {
        self.gate(|gate, plugin| gate.subscribe(plugin, &pattern, pane.map(PaneId), true))
    }

    fn unsubscribe(&mut self, pattern: String, pane: Option<u32>) -> Result {
        self.gate(|gate, plugin| gate.subscribe(plugin, &pattern, pane.map(PaneId), false))
    }

    fn emit(&mut self, name: String, data: String, pane: Option<u32>) -> Result {
        let data = parse_json("the event's data", &data)?;
        self.gate(|gate, plugin| gate.emit(plugin, &name, data, pane.map(PaneId)))
    }
}
