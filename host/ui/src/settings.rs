//! The configuration that one client is using, and the keymap and theme that follow from it.

use std::sync::Arc;

use crate::display::{Display, OuterTerminal, Theme};
use crate::input::Keymap;
use lockpane_session::{PluginAction, Session};
use lockpane_system::config::{Config, KeysConfig};

pub struct Settings {
    config: Arc<Config>,
    /// A client on another machine brings its own keys, which replace those in `config`.
    own_keys: Option<KeysConfig>,
    plugin_actions: Vec<PluginAction>,
    keymap: Keymap,
    theme: Theme,
}

impl Settings {
    pub fn new(config: Arc<Config>, own_keys: Option<KeysConfig>) -> Self {
        let keymap = Keymap::new(own_keys.as_ref().unwrap_or(&config.keys), &[]);
        Self { config, own_keys, plugin_actions: Vec::new(), keymap, theme: Theme::default() }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn keymap(&self) -> &Keymap {
        &self.keymap
    }

    pub fn theme(&self) -> &Theme {
        &self.theme
    }

    /// Takes up a reloaded configuration, or a change in the plugins' actions.
    pub fn follow(&mut self, session: &Session, display: &mut Display) {
        if !Arc::ptr_eq(&self.config, session.config()) || self.plugin_actions != session.actions() {
            (self.config, self.plugin_actions) = (session.config().clone(), session.actions().to_vec());
            self.keymap = Keymap::new(self.own_keys.as_ref().unwrap_or(&self.config.keys), &self.plugin_actions);
            display.set_depth(self.config.ui.colors);
        }
    }

    /// The theme depends on the terminal's background, which the terminal may report at any time.
    pub fn choose_theme(&mut self, outer: &OuterTerminal) {
        self.theme = Theme::new(&self.config, outer);
    }
}
