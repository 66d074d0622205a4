//! Keeps the last good text of each source that denies something, so that a mistake in it still denies after the
//! server has been replaced or the machine has rebooted.

use lockpane_sdk::store;

use crate::Source;
use crate::rules::{Rule, Verdict};

/// A longer text could not be handed to the host in one call.
const MAX_KEPT_BYTES: usize = 900 << 10;

/// Where one source's text is in the plugin's store.
pub struct LastGood(String);

impl LastGood {
    /// A path can be longer than a key, so the key holds its FNV-1a hash.
    pub fn of(path: &str) -> Self {
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(format!("rules-1:{:016x}", path.bytes().fold(0xcbf2_9ce4_8422_2325, mix)))
    }

    /// Call once `source` has been given `text`. Keeps a good text, and has a bad one fall back on what was kept.
    pub fn follow(&self, source: &mut Source, text: &str, parse: impl Fn(&str) -> Option<Vec<Rule>>) {
        if source.mistake().is_some() {
            return self.recall(source, parse);
        }
        let denies = source.rules().iter().any(|rule| rule.verdict == Verdict::Deny);
        let wanted = Some(text).filter(|text| denies && text.len() <= MAX_KEPT_BYTES);
        match wanted {
            _ if self.text().as_deref() == wanted => {}
            // On a full disk, the rules still apply for as long as this instance lives.
            Some(text) => drop(store::set_bytes(&self.0, text.as_bytes())),
            None => self.forget(),
        }
    }

    /// Gives a source that has no rules the denials of the text that was kept.
    pub fn recall(&self, source: &mut Source, parse: impl Fn(&str) -> Option<Vec<Rule>>) {
        if let Some(rules) = self.text().filter(|_| source.rules().is_empty()).and_then(|text| parse(&text)) {
            source.deny_as(rules);
        }
    }

    pub fn forget(&self) {
        store::delete(&self.0).ok();
    }

    fn text(&self) -> Option<String> {
        String::from_utf8(store::get_bytes(&self.0).ok()??).ok()
    }
}
