//! How a server comes by its session, and how it asks to be replaced.

use std::sync::Arc;

use serde_json::{Value, json};

use super::connection::Connection;
use super::saving::Saver;
use super::{Server, Stop};
use crate::error::{Error, Result};
use crate::gate::Shared;
use crate::protocol::Restart;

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
        let binary = binary.map_or_else(crate::os::installed_binary, Ok).map_err(|it| Error::failed(it.to_string()))?;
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
