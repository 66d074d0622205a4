//! Marks each pane that shows a key, token or password, and says so once for each, before you share your screen.
//!
//! Invariant: no part of a secret is shown, logged or stored.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use lockpane_sdk::{EventHandler, PaneId, Plugin, Result, config, pane_read, secrets, status};
use serde::Deserialize;

/// A shorter value is more often a number or a word in source code.
const LEAST_CHARS: usize = 8;

/// Past this it forgets them, and may warn of one again.
const MAX_REMEMBERED: usize = 10_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// A value that holds one of these is no secret.
    ignore: Vec<String>,
    /// The badge, and no notice.
    quiet: bool,
}

#[derive(Default)]
struct Secrets {
    settings: Settings,
    marked: HashSet<PaneId>,
    /// Hashes, under a key that ends with this instance.
    told: HashSet<u64>,
    hasher: RandomState,
}

impl Plugin for Secrets {
    fn start() -> Self {
        Self { settings: config::load().unwrap_or_default(), ..Self::default() }
    }

    fn on_config_changed(&mut self) -> Result {
        if let Some(settings) = config::load() {
            self.settings = settings;
        }
        self.marked.clone().into_iter().try_for_each(|pane| self.on_screen_changed(pane))
    }

    /// A badge goes with the grant, so each is set again at the next change.
    fn on_grants_changed(&mut self) -> Result {
        for pane in std::mem::take(&mut self.marked) {
            status::set_badge(pane, None).and_then(|()| self.on_screen_changed(pane)).ok();
        }
        Ok(())
    }
}

impl EventHandler for Secrets {
    fn on_screen_changed(&mut self, pane: PaneId) -> Result {
        let shown =
            pane_read::read_screen(pane)?.rows.iter().rposition(|row| !row.is_empty()).map_or(0, |last| last + 1);
        let text = pane_read::read_text(pane, shown as u32)?;
        let is_ignored = |value: &str| self.settings.ignore.iter().any(|part| !part.is_empty() && value.contains(part));
        let values = secrets::find(&text).into_iter().map(|range| &text[range]);
        let found: Vec<&str> = values.filter(|value| looks_real(value) && !is_ignored(value)).collect();

        let has_changed = if found.is_empty() { self.marked.remove(&pane) } else { self.marked.insert(pane) };
        if has_changed {
            status::set_badge(pane, (!found.is_empty()).then_some("secret on screen"))?;
        }
        if self.told.len() > MAX_REMEMBERED {
            self.told.clear();
        }
        let known = self.told.len();
        self.told.extend(found.iter().map(|value| self.hasher.hash_one(value)));
        // Only as the badge appears, or a key that is being typed would be news at each letter.
        if has_changed && self.told.len() > known && !self.settings.quiet {
            // About no pane, so that whoever is looking at this one is told too.
            status::notify(None, &format!("Pane {pane} shows what looks like a key or a password"))?;
        }
        Ok(())
    }

    fn on_pane_closed(&mut self, pane: PaneId) -> Result {
        self.marked.remove(&pane);
        Ok(())
    }
}

/// Masking takes whatever follows `token =`, to be safe. A warning must leave out types, calls and placeholders.
fn looks_real(value: &str) -> bool {
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(|c: char| c.is_ascii_alphabetic());
    value.len() >= LEAST_CHARS && is_mixed && !value.contains(['(', '<', '[', '{', '…']) && !value.contains("***")
}

lockpane_sdk::export!(Secrets: EventHandler);
