//! Gives a new server its session, from the last server or from the disk.

use std::io::Read;
use std::sync::Arc;

use lockpane_base::error::Result;
use lockpane_services::Shared;
use lockpane_session::keeper::{Keeper, Memory};
use lockpane_session::{LAST_GOOD_SLOT, Store};
use lockpane_system::config::LastGood;
use parking_lot::Mutex;

use crate::Server;
use crate::saving::Saver;

/// Loads the config texts that were in force under the last server or, if there was none, before the reboot. Each
/// change to them goes to a journal at once, which a full disk cannot prevent, and to the disk with the session.
pub fn last_good(shared: &Shared, memory: &Memory, store: Store) -> Arc<LastGood> {
    let (journal, mut earlier) = (memory.journal(LAST_GOOD_SLOT), Vec::new());
    let unsaved = shared.with(|core| core.journal().unsaved());
    if journal.read_checkpoint().is_none_or(|(_, mut bytes)| bytes.read_to_end(&mut earlier).is_err()) {
        earlier = store.load_last_good();
    }
    let journal = Mutex::new(journal);
    let keep = move |bytes: &[u8]| {
        let mut journal = journal.lock();
        // The texts carry their own version.
        let _ = journal.checkpoint(0, |out| out.write_all(bytes));
        journal.trim();
        unsaved.notify_one();
    };
    keep(&earlier);
    Arc::new(LastGood::new(&earlier, keep))
}

/// Takes over from the last server or, if there was none, brings back what is saved. Returns whether it did the latter.
pub fn recover(shared: &Shared, keeper: &Keeper, saver: &Saver) -> Result<bool> {
    if keeper.handshake.has_served {
        return shared.before_serving(|core| core.journal().take_over(keeper)).map(|()| false);
    }
    // No server has been ready yet, so nobody has seen these programs.
    keeper.handshake.programs.iter().for_each(|&pid| keeper.release(pid));
    saver.load(shared);
    Ok(shared.with(|core| core.settings().has_begun()))
}

pub async fn resume_agents(server: Arc<Server>) {
    for (pane, ticket) in server.shared.with(|core| core.control().resume_agents()) {
        if let Err(error) = async { ticket?.await }.await {
            server.shared.with(|core| core.control().leave_waiting(pane, &error.message));
        }
    }
    server.resumed.send_replace(true);
}
