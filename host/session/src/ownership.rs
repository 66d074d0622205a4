//! Keeps a plugin's `own` panes from passing to another plugin that takes its name.

use std::collections::BTreeMap;

use super::{Opener, Session};

impl Session {
    /// `origins` has each installed plugin by name. A pane whose opener is not among them becomes the person's.
    pub fn disown_strays(&mut self, origins: &BTreeMap<&str, String>) {
        let mut has_changed = false;
        for launch in self.panes.values_mut().chain(&mut self.departed).map(|pane| &mut pane.launch) {
            let Opener::Plugin(name) = &launch.opener else { continue };
            let origin = origins.get(&**name);
            // A pane from before origins were kept has none.
            let is_same = origin.is_some() && launch.opener_origin.as_ref().is_none_or(|kept| Some(kept) == origin);
            let kept = origin.filter(|_| is_same).cloned();
            has_changed |= !is_same || kept != launch.opener_origin;
            launch.opener_origin = kept;
            if !is_same && !launch.panel {
                launch.opener = Opener::Person;
            }
        }
        if has_changed {
            self.redraw_chrome();
        }
    }
}
