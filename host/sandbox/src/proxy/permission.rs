//! Decides whether the pane may reach a host: by its list, or else by asking the gate.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::watch;

use super::Refusal;
use lockpane_base::hosts::Destination;
use lockpane_protocol::{Body, Connect, Request, Response};
use lockpane_session::confine::Listed;
use lockpane_session::confine::orders::RelaySpec;

/// The pane's socket and its share of the queue must have room left for its agent's own calls.
const MAX_HOSTS_WAITING: usize = 16;

/// A server that has crashed or is being restarted is back within these tries.
const SERVER_TRIES: usize = 50;
const SERVER_RETRY: Duration = Duration::from_millis(100);

type Answer = Result<(), String>;

pub struct Permission {
    spec: RelaySpec,
    /// All the connections that want a host at one time share one request.
    waiting: Mutex<HashMap<Destination, watch::Receiver<Option<Answer>>>>,
    /// These stay in reach while there is no server to ask.
    last_allowed: Mutex<HashSet<Destination>>,
}

impl Permission {
    pub fn new(spec: RelaySpec) -> Self {
        Self { spec, waiting: Mutex::default(), last_allowed: Mutex::default() }
    }

    pub async fn to_reach(self: &Arc<Self>, to: &Destination) -> Result<Listed, Refusal> {
        // What the machine's policy forbids goes to the gate all the same, which gives the reason and records it.
        let is_within_limits = self.spec.limits.iter().all(|list| list.iter().any(|host| host.covers(to)));
        if let Some(listed) = self.spec.network.lists(to).filter(|_| is_within_limits) {
            return Ok(listed);
        }
        let refuse = |why| Refusal::Forbidden(format!("this pane is confined, and may not reach {to}: {why}"));
        let mut answer = self.request_for(to).map_err(refuse)?;
        let answer = answer.wait_for(Option::is_some).await.ok().and_then(|answer| answer.clone());
        answer.unwrap_or_else(|| Err("the request was lost".into())).map(|()| Listed::AtPublicAddresses).map_err(refuse)
    }

    /// A request outlasts the connections that wait for it, so that a program's retries do not ask the person anew.
    fn request_for(self: &Arc<Self>, to: &Destination) -> Result<watch::Receiver<Option<Answer>>, String> {
        let mut waiting = self.waiting.lock();
        if let Some(answer) = waiting.get(to) {
            return Ok(answer.clone());
        } else if waiting.len() >= MAX_HOSTS_WAITING && !self.last_allowed.lock().contains(to) {
            return Err(format!("{MAX_HOSTS_WAITING} other hosts are waiting for an answer; try again later"));
        }
        let ((sender, answer), this, to) = (watch::channel(None), self.clone(), to.clone());
        waiting.insert(to.clone(), answer.clone());
        tokio::spawn(async move {
            let answer = this.ask_until_answered(&to).await;
            this.waiting.lock().remove(&to);
            match answer {
                Ok(()) => this.last_allowed.lock().insert(to),
                Err(_) => this.last_allowed.lock().remove(&to),
            };
            sender.send_replace(Some(answer));
        });
        Ok(answer)
    }

    async fn ask_until_answered(&self, to: &Destination) -> Answer {
        for _ in 0..SERVER_TRIES {
            match self.ask(to).await {
                Ok(answer) => return answer,
                Err(_) if self.last_allowed.lock().contains(to) => return Ok(()),
                Err(_) => tokio::time::sleep(SERVER_RETRY).await,
            }
        }
        Err("the session's server is not running, so nobody can be asked".into())
    }

    async fn ask(&self, to: &Destination) -> io::Result<Answer> {
        let mut link = UnixStream::connect(&self.spec.socket).await?;
        let call = serde_json::to_string(&Request::Connect(Connect { to: to.to_string() }))? + "\n";
        link.write_all(call.as_bytes()).await?;
        let mut lines = BufReader::new(link).lines();
        while let Some(line) = lines.next_line().await? {
            match serde_json::from_str::<Response>(&line)?.body {
                Body::Result(_) => return Ok(Ok(())),
                Body::Error(error) => return Ok(Err(error.message)),
                _ => {}
            }
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}
