//! Whether a call is made again after its server has gone, and how.
//!
//! Invariant: a call that changes something is made again only if no server ever read it, or from a bookmark past
//! the change.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use lockpane_protocol::{Body, Call, Request};

/// A call that has been read this often without a word in reply may be what crashes the server.
const MAX_READ_TRIES: u32 = 3;

/// A server that is out of descriptors drops callers unread, for as long as that lasts.
const MAX_UNREAD_TRIES: u32 = 50;

/// Lets the keeper of a session that has ended take its socket away.
const PAUSE: Duration = Duration::from_millis(5);

pub struct Retry {
    pub call: Call,
    changes_nothing: bool,
    /// When a wait gives up.
    pub deadline: Option<Instant>,
    has_heard: bool,
    read_tries: u32,
    unread_tries: u32,
}

impl Retry {
    pub fn new(request: &Request) -> serde_json::Result<Self> {
        let mut call = Call::of(request)?;
        let waits = matches!(request, Request::Wait(_) | Request::Listen(_) | Request::Run(_) | Request::Prompt(_));
        call.bookmark = waits.then(|| json!({}));
        let timeout = call.params["timeout"].as_f64().filter(|_| waits);
        let deadline =
            timeout.and_then(|seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?));
        let changes_nothing = request.can_be_repeated();
        Ok(Self { call, changes_nothing, deadline, has_heard: false, read_tries: 0, unread_tries: 0 })
    }

    pub fn receive(&mut self, body: &Body) {
        (self.has_heard, self.read_tries, self.unread_tries) = (true, 0, 0);
        match (body, &mut self.call.bookmark) {
            (Body::Bookmark(latest), Some(bookmark)) => (*bookmark, self.changes_nothing) = (latest.clone(), true),
            (Body::Item(event), Some(Value::Object(bookmark))) if event["seq"].is_u64() => {
                bookmark.insert("after".into(), event["seq"].clone());
            }
            _ => {}
        }
    }

    /// Decides whether to send the call again. `was_unread` means that the server closed the connection without reading
    /// all of it.
    pub fn again(&mut self, was_unread: bool) -> bool {
        let was_unread = was_unread && !self.has_heard;
        *if was_unread { &mut self.unread_tries } else { &mut self.read_tries } += 1;
        if let Some(deadline) = self.deadline {
            let left = deadline.saturating_duration_since(Instant::now());
            self.call.params["timeout"] = json!(left.as_millis() as f64 / 1000.0);
        }
        std::thread::sleep(PAUSE);
        (was_unread || self.changes_nothing) && self.read_tries < MAX_READ_TRIES && self.unread_tries < MAX_UNREAD_TRIES
    }
}
