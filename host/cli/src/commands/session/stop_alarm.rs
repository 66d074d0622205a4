//! Gives an attached person their terminal back when they type at a server that has been stopped.
//!
//! The server reads the terminal itself, so no key can detach from a stopped one. Nothing here runs until a key is
//! pressed.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::event::PollFlags;

use crate::link::{Stuck, Watch};

/// How long after a key press the server's state is checked.
const PAUSE: Duration = Duration::from_millis(500);

/// Dropping it ends the watch.
pub struct StopAlarm(Arc<OnceLock<Stuck>>);

impl StopAlarm {
    /// The alarm is a `SIGHUP` to this process, which ends the attachment.
    pub fn set(mut watch: Watch) -> Self {
        let cause = Arc::new(OnceLock::new());
        let weak = Arc::downgrade(&cause);
        let _ = std::thread::Builder::new().spawn(move || {
            let mut was_stopped = false;
            loop {
                if !was_stopped {
                    let _ = lockpane_system::os::wait_until_ready([(rustix::stdio::stdin(), PollFlags::IN)], None);
                }
                std::thread::sleep(PAUSE);
                let (Some(cause), stopped) = (weak.upgrade(), watch.stopped_server()) else { return };
                if let (true, Some(stuck)) = (std::mem::replace(&mut was_stopped, stopped.is_some()), stopped) {
                    cause.get_or_init(|| stuck);
                    let _ = signal_hook::low_level::raise(libc::SIGHUP);
                    return;
                }
            }
        });
        Self(cause)
    }

    pub fn cause(&self) -> Option<&Stuck> {
        self.0.get()
    }
}
