//! The `clipboard` capability, which only writes.

use std::sync::Arc;

use lockpane_base::error::Error;
use lockpane_gate::{Caller, Capability, Need};
use lockpane_session::Copying;

use crate::{Refusal, Shared};

/// Many terminals drop a longer OSC 52.
const MAX_COPY_BYTES: usize = 256 << 10;

impl Shared {
    pub fn copy(&self, plugin: &Caller, text: &str) -> Result<(), Refusal> {
        let actor = plugin.into();
        self.with(|core| core.broker.refuse_if_denied(&actor, &Need::Any(Capability::Clipboard)))?;
        if text.len() > MAX_COPY_BYTES {
            return Err(Error::limit(format!("a plugin may copy at most {} KiB at once", MAX_COPY_BYTES >> 10)).into());
        }
        if text.is_empty() {
            return Err(Error::invalid("there is nothing to copy, because the text is empty").into());
        }
        let text = Arc::<str>::from(text);
        self.recorded(|core| {
            let broker = &mut core.broker;
            let focus = broker.session.current_focus().ok_or_else(|| Error::failed("the session has no panes yet"))?;
            let permit = broker.admit(&actor, Copying { plugin: plugin.subject().id(), focus, text: text.clone() })?;
            Ok(broker.session.copy(permit)?)
        })
    }
}
