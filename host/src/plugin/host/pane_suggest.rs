//! `pane-suggest`: cards and indicators.

use wasmtime::component::Resource;

use super::wit::pane_suggest as wit;
use super::{Host, Result};
use crate::gate::{Caller, Content, Indicator};
use crate::workspace::PaneId;

impl wit::Host for Host {
    fn offer(
        &mut self,
        pane: u32,
        occupant: u64,
        card: wit::Card,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<u64> {
        let content = match card.content {
            wit::Content::Command(wit::Suggestion { command, reason }) => Content::Command { line: command, reason },
            wit::Content::Explanation(text) => Content::Explanation(text),
            wit::Content::Nothing(why) => Content::Nothing(why),
            wit::Content::Waiting(what) => Content::Waiting(what),
        };
        self.ticket(for_caller, |gate, actor| gate.offer_card(actor, PaneId(pane), occupant, &card.title, content))
    }

    fn withdraw(&mut self, ticket: u64) -> Result {
        self.gate(|gate, plugin| gate.withdraw_card(plugin, ticket))
    }

    fn indicate(&mut self, pane: u32, indicator: Option<wit::Indicator>) -> Result {
        let indicator = indicator.map(|wit::Indicator { text, action }| Indicator { text, action });
        self.gate(|gate, plugin| gate.indicate(plugin, PaneId(pane), indicator))
    }
}
