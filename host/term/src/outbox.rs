//! What the emulator has to say: replies for the program, and events for the workspace.
//!
//! Invariant: both are in stream order and bounded. A reply is queued whole or not at all, and losses are counted.

use std::collections::VecDeque;
use std::fmt;
use std::io::Write;

/// Replies stop being queued at this size, which only a program that asks without reading can reach.
const MAX_REPLY_BYTES: usize = 1 << 20;
/// More than one read of 64 kB can cause. Past either limit the oldest go, so that the latest state gets through.
const MAX_EVENTS: usize = 16_384;
const MAX_EVENT_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Bell,
    TitleChanged,
    CwdChanged,
    /// An OSC 52 write. Both fields hold only characters that are safe to send on in another OSC 52.
    Clipboard {
        selection: String,
        base64: String,
    },
    /// OSC 9, 777 or 99. Neither field holds a control character, and either may be empty.
    Notification {
        title: String,
        body: String,
    },
    /// Everything after `code;`, for a code given to `listen_osc`.
    Osc {
        code: u32,
        payload: String,
    },
    PromptStarted,
    CommandStarted,
    CommandFinished {
        exit_code: Option<i32>,
    },
    /// The program has reset the terminal (RIS).
    Reset,
}

impl Event {
    fn bytes(&self) -> usize {
        match self {
            Self::Clipboard { base64: text, .. } | Self::Osc { payload: text, .. } => text.len(),
            Self::Notification { title, body } => title.len() + body.len(),
            _ => 0,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Outbox {
    replies: Vec<u8>,
    events: VecDeque<Event>,
    event_bytes: usize,
    pub dropped: u64,
}

impl Outbox {
    pub fn takes_replies(&self) -> bool {
        self.replies.len() < MAX_REPLY_BYTES
    }

    pub fn reply(&mut self, text: fmt::Arguments) {
        if !self.takes_replies() || self.replies.write_fmt(text).is_err() {
            self.dropped += 1;
        }
    }

    pub fn announce(&mut self, event: Event) {
        if matches!(event, Event::Bell | Event::TitleChanged | Event::CwdChanged) && self.events.back() == Some(&event)
        {
            return;
        }
        self.event_bytes += event.bytes();
        while self.events.len() >= MAX_EVENTS || self.event_bytes > MAX_EVENT_BYTES {
            let Some(oldest) = self.events.pop_front() else { break };
            self.event_bytes -= oldest.bytes();
            self.dropped += 1;
        }
        self.events.push_back(event);
    }

    pub fn take_replies(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.replies)
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        self.event_bytes = 0;
        std::mem::take(&mut self.events).into()
    }
}
