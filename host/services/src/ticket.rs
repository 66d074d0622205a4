//! How a caller learns the outcome of what could not be answered at once.

use std::pin::Pin;
use std::task::{Context, Poll};

use lockpane_base::error::{Error, Result};
use serde_json::Value;
use tokio::sync::{oneshot, watch};

use crate::Receipt;

/// Why a call that usually answers at once has not.
#[derive(Debug)]
pub enum Refusal {
    Error(Error),
    /// The person is being asked. If the ticket succeeds, make the call again.
    Pending(Ticket),
    /// The call is allowed, but the first of its kind must reach the audit log. Then make it again.
    Recording(Receipt),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Resolves to the outcome of a request.
#[derive(Debug)]
pub struct Ticket {
    /// This is also the id of its approval, if it comes to need one.
    pub id: u64,
    /// This becomes true when the request is put to the person.
    pub asking: watch::Receiver<bool>,
    outcome: oneshot::Receiver<Result<Value>>,
}

impl Future for Ticket {
    type Output = Result<Value>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        Pin::new(&mut self.outcome)
            .poll(context)
            .map(|sent| sent.unwrap_or_else(|_| Err(Error::withdrawn("the session is ending"))))
    }
}

/// The other end of a request's tickets.
#[derive(Default)]
pub(crate) struct Reply(Vec<oneshot::Sender<Result<Value>>>);

impl Reply {
    pub fn ticket(&mut self, id: u64, asking: watch::Receiver<bool>) -> Ticket {
        let (holder, outcome) = oneshot::channel();
        self.0.push(holder);
        Ticket { id, asking, outcome }
    }

    pub fn send(self, outcome: Result<Value>) {
        self.0.into_iter().for_each(|holder| _ = holder.send(outcome.clone()));
    }
}
