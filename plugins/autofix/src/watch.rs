//! Follows each pane's commands, and keeps its indicator in step.

use std::cell::RefCell;
use std::collections::BTreeMap;

use lockpane_sdk::pane_suggest::{self, Indicator};
use lockpane_sdk::{PaneId, Result, pane_read, workspace};

use crate::{ACTION, failure, search, settings, typo};

thread_local! {
    /// The words for each pane whose last command failed, whether or not they are shown.
    static FAILED: RefCell<BTreeMap<PaneId, String>> = RefCell::default();
}

pub fn note_finish(pane: PaneId, exit_code: Option<i32>) -> Result {
    forget(pane);
    let Some(code) = exit_code.filter(|&code| code != 0) else { return Ok(()) };
    let settings = settings::get();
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
    show(pane, Some(&words));
    FAILED.with_borrow_mut(|failed| failed.insert(pane, words));
    if settings.auto_suggest {
        search::begin_unasked(pane);
    }
    Ok(())
}

pub fn forget(pane: PaneId) {
    search::end(pane);
    clear_indicator(pane);
}

pub fn forget_all() {
    FAILED.with_borrow(|failed| failed.keys().copied().collect::<Vec<_>>()).into_iter().for_each(forget);
}

pub fn clear_indicator(pane: PaneId) {
    if FAILED.with_borrow_mut(|failed| failed.remove(&pane)).is_some() {
        show(pane, None);
    }
}

pub fn follow_settings() {
    FAILED.with_borrow(|failed| failed.iter().for_each(|(&pane, words)| show(pane, Some(words))));
}

fn show(pane: PaneId, words: Option<&str>) {
    let words = words.filter(|_| settings::get().indicator);
    let indicator = words.map(|words| Indicator { text: words.into(), action: Some(ACTION.into()) });
    // The pane may have closed, and the host itself reports a missing grant.
    let _ = pane_suggest::indicate(pane, indicator.as_ref());
}
