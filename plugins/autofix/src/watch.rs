//! Follows each pane's commands, and keeps its indicator in step.

use lockpane_sdk::pane_suggest::{self, Indicator};
use lockpane_sdk::{PaneId, Result, pane_read, workspace};

use crate::{ACTION, Autofix, failure, typo};

impl Autofix {
    pub fn note_finish(&'static self, pane: PaneId, exit_code: Option<i32>) -> Result {
        self.forget(pane);
        let Some(code) = exit_code.filter(|&code| code != 0) else { return Ok(()) };
        let settings = self.settings.get();
        if !(settings.indicator || settings.auto_suggest) || workspace::get_pane(pane)?.agent.is_some() {
            return Ok(());
        }
        let block = pane_read::last_command(pane)?;
        if block.exit_code != exit_code || failure::why_none(&block).is_some() {
            return Ok(());
        }
        let words = match typo::find(&block, || pane_suggest::list_programs(pane).unwrap_or_default()) {
            Some(typo) => format!("did you mean {}?", typo.meant),
            None => format!("exit {code}: fix it?"),
        };
        self.show(pane, Some(&words));
        self.failed.borrow_mut().insert(pane, words);
        if settings.auto_suggest {
            self.search(pane, None);
        }
        Ok(())
    }

    pub fn forget(&self, pane: PaneId) {
        self.searches.borrow_mut().remove(&pane);
        self.clear_indicator(pane);
    }

    pub fn forget_all(&self) {
        let panes: Vec<PaneId> = self.failed.borrow().keys().copied().collect();
        panes.into_iter().for_each(|pane| self.forget(pane));
    }

    pub fn clear_indicator(&self, pane: PaneId) {
        if self.failed.borrow_mut().remove(&pane).is_some() {
            self.show(pane, None);
        }
    }

    pub fn follow_settings(&self) {
        self.failed.borrow().iter().for_each(|(&pane, words)| self.show(pane, Some(words)));
    }

    fn show(&self, pane: PaneId, words: Option<&str>) {
        let words = words.filter(|_| self.settings.get().indicator);
        let indicator = words.map(|words| Indicator { text: words.into(), action: Some(ACTION.into()) });
        // The pane may have closed, and the host itself reports a missing grant.
        let _ = pane_suggest::indicate(pane, indicator.as_ref());
    }
}
