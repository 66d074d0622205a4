//! Put questions to the person's own agent, or serve such questions. Needs the `assistant` capability.
//!
//! ```no_run
//! use lockpane_sdk::assistant::{self, Question};
//!
//! let ticket = assistant::ask(&Question::new("chat", "Why did this fail?").about(1))?;
//! // Later, in `Plugin::on_outcome`:
//! # let outcome = Ok(String::new());
//! let answer = assistant::answer(outcome)?;
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use crate::bindings::assistant_handler::exports::lockpane::plugin::assistant_handler::Guest;
use crate::bindings::host::assistant as host;
use crate::plugin::Exported;
use crate::{Caller, Error, PaneId, Plugin, Result, Ticket};

pub use host::{Question, QuestionId, cancel, reply};

impl Question {
    /// `purpose` is `chat`, `fix`, or any other lower-case word if `text` holds its own instructions.
    pub fn new(purpose: impl Into<String>, text: impl Into<String>) -> Self {
        Self { text: text.into(), pane: None, purpose: purpose.into(), isolated: false }
    }

    /// Has what the pane shows sent too. Needs `pane-read` for it.
    pub fn about(self, pane: PaneId) -> Self {
        Self { pane: Some(pane), ..self }
    }

    /// Has it answered in a fresh session, in an empty folder, with no tools.
    pub fn isolated(self) -> Self {
        Self { isolated: true, ..self }
    }
}

/// Read the ticket's outcome with [`answer`]. There is no deadline, so set a timer and [`cancel`].
pub fn ask(question: &Question) -> Result<Ticket> {
    host::ask(question, None)
}

/// The whole answer, from the outcome of [`ask`].
pub fn answer(outcome: Result<String>) -> Result<String> {
    Ok(serde_json::from_str(&outcome?)?)
}

/// For the server: settles a question with the whole answer, or with why there is none.
pub fn finish(id: QuestionId, outcome: Result<&str, &Error>) -> Result {
    host::finish(id, outcome)
}

impl Caller {
    /// [`assistant::ask`](ask), for the caller.
    pub fn ask(&self, question: &Question) -> Result<Ticket> {
        host::ask(question, Some(self))
    }
}

/// A server implements `on_ask` and `on_ask_cancelled`. An asker needs this only to follow an answer as it forms.
#[allow(unused_variables)]
pub trait AssistantHandler: Plugin {
    /// Make every call for this question through `asker`. An error [finishes](finish) the question.
    fn on_ask(&mut self, id: QuestionId, question: Question, asker: Caller) -> Result {
        Err(Error::Failed("the plugin that is granted `serve` answers no questions".into()))
    }

    /// Nobody waits for this answer any more.
    fn on_ask_cancelled(&mut self, id: QuestionId) -> Result {
        Ok(())
    }

    /// More of the answer to one of this plugin's own questions.
    fn on_reply(&mut self, ticket: Ticket, piece: &str) -> Result {
        Ok(())
    }
}

impl<P: AssistantHandler> Guest for Exported<P> {
    fn on_ask(id: QuestionId, question: Question, asker: Caller) {
        Self::handle("on_ask", |plugin| plugin.on_ask(id, question, asker).or_else(|error| finish(id, Err(&error))));
    }

    fn on_cancel(id: QuestionId) {
        Self::handle("on_ask_cancelled", |plugin| plugin.on_ask_cancelled(id));
    }

    fn on_reply(ticket: Ticket, piece: String) {
        Self::handle("on_reply", |plugin| plugin.on_reply(ticket, &piece));
    }
}
