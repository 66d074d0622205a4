//! How a server comes by its session, and how it asks to be replaced.

use std::io::Read;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::connection::Connection;
use super::saving::Saver;
use super::{Server, Stop};
use lockpane_base::error::{Error, Result};
use lockpane_protocol::Restart;
use lockpane_services::Shared;
use lockpane_session::keeper::Memory;
use lockpane_session::{LAST_GOOD_SLOT, Store};
use lockpane_system::config::LastGood;

/// The texts that were in force under the last server or, if there was none, before the reboot. Each change to them
/// goes to a journal at once, which a full disk cannot prevent, and to the disk with the session.
pub fn last_good(shared: &Shared, memory: &Memory) -> Arc<LastGood> {
    let (journal, mut earlier) = (memory.journal(LAST_GOOD_SLOT), Vec::new());
    let (store, unsaved) = shared.with(|gate| (Store::new(gate.paths(), gate.session_name()), gate.unsaved()));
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
pub fn recover(shared: &Shared, saver: &Saver) -> Result<bool> {
    if shared.with(|gate| gate.greeting().has_served) {
        return shared.with(|gate| gate.take_over()).map(|()| false);
    }
    saver.load(shared);
    Ok(shared.with(|gate| gate.has_begun()))
}

pub async fn resume_agents(server: Arc<Server>) {
    for (pane, ticket) in server.shared.with(|gate| gate.judge_resumes()) {
        let judged = async { ticket?.await }.await;
        server.shared.with(|gate| gate.resume(pane, judged));
    }
    server.resumed.send_replace(true);
}

impl Connection {
    pub async fn restart_server(&mut self, Restart { binary }: Restart) -> Result<Value> {
        let binary = binary
            .map_or_else(lockpane_system::os::installed_binary, Ok)
            .map_err(|it| Error::failed(it.to_string()))?;
        if binary.is_relative() {
            return Err(Error::invalid("`binary` must be a full path"));
        }
        let (name, advice) = (binary.to_string_lossy().into_owned(), "restart it from another pane");
        self.with(|gate| gate.check_may_name_file(&(&self.caller).into(), "restart-server", &name, advice))?;
        self.as_person("restart-server", &format!("the server, to run {name}")).await?;
        self.with(|gate| gate.prepare_restart(binary))?;
        self.server.stop.send_if_modified(|stop| stop.is_none().then(|| *stop = Some(Stop::Restart)).is_some());
        Ok(json!({ "server_pid": std::process::id() }))
    }
}
