//! Hands the person's actions and keys to plugins.
//!
//! Invariant: later input waits for the plugin, so that it keeps its order, but never for longer than the config says.

use std::time::Duration;

use lockpane_base::error::Result;
use lockpane_term::input::Key;
use tokio::time::timeout;

use crate::{Context, Ui};

impl Ui {
    /// Keys that are typed ahead then reach a pane that the action opens at once.
    pub(crate) fn run_plugin_action(
        &mut self,
        cx: &mut Context,
        plugin: &str,
        id: &str,
        text: Option<String>,
    ) -> Result<()> {
        let mut handled = cx.run_action(plugin, id, text)?;
        self.tasks.spawn_before_input(timeout(self.patience(), async move { handled.recv().await }), |_, _, _| Ok(()));
        Ok(())
    }

    /// Returns whether a plugin is deciding what becomes of the key.
    pub(super) fn offer_to_plugin(&mut self, cx: &mut Context, key: &Key) -> Result<bool> {
        if cx.session().direct_keys().is_empty() {
            return Ok(false);
        }
        let (chord, focus) = (key.chord(), cx.focus()?);
        // Binding a key to `none` keeps it from plugins too.
        let is_free = self.settings.keymap().direct.get(chord).is_none();
        let Some(answer) = is_free.then(|| cx.press_direct_key(chord)).flatten() else { return Ok(false) };
        let key = key.clone();
        self.tasks.spawn_before_input(timeout(self.patience(), answer), move |ui, cx, answer| {
            // If the focus has moved, the key would reach a pane that it was not pressed in.
            if matches!(answer, Ok(Ok(false))) || cx.focus()? != focus {
                return Ok(());
            }
            cx.end_invitation();
            ui.pass_on(cx, key)
        });
        Ok(true)
    }

    fn patience(&self) -> Duration {
        Duration::from_millis(self.settings.config().ui.plugin_wait_ms)
    }
}
