//! Put questions to the person's own agent, or serve such questions. Needs the `assistant` capability.
//!
//! ```no_run
//! use lockpane_sdk::assistant::{self, Question};
//!
//! # async fn example() -> lockpane_sdk::Result {
//! let answer = assistant::ask(&Question::new("chat", "Why did this fail?").about(1)).await?;
//! # Ok(()) }
//! ```

use std::pin::Pin;

use crate::bindings::assistant_handler::exports::lockpane::plugin::assistant_handler::Guest;
use crate::bindings::host::assistant as host;
use crate::macros::calls;
use crate::plugin::AsyncExported;
use crate::serving::{self, Job};
use crate::ticket::source;
use crate::{AsyncPlugin, Caller, Error, PaneId, Result, Stream};

pub use host::{Question, QuestionId, reply};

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

/// A question that has been asked. Await it for the whole answer. Dropping it cancels the question.
#[must_use = "dropping it cancels the question"]
pub struct Answer(Result<Stream<host::Answer>>);

impl Answer {
    /// What the server's `on_ask` is given, so that a plugin can know its own question. `None` if it was refused at once.
    pub fn id(&self) -> Option<QuestionId> {
        self.0.as_ref().ok()?.id()
    }

    /// The whole answer. Pieces of it go to `piece` as it forms.
    pub async fn follow(self, mut piece: impl FnMut(&str)) -> Result<String> {
        let mut stream = self.0?;
        loop {
            match stream.next().await? {
                Some(host::Answer::Piece(text)) => piece(&text),
                Some(host::Answer::Whole(text)) => return Ok(text),
                None => return Err(Error::failed("the answer broke off")),
            }
        }
    }
}

impl IntoFuture for Answer {
    type Output = Result<String>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<String>>>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.follow(|_| {}))
    }
}

calls! {
    /// There is no deadline, so wait with [`task::within`](crate::task::within).
    fn ask / ask(question: &Question) -> Answer =
        |caller| Answer(host::ask(question, caller).map(|stream| Stream::new(source!(stream))));
}

/// For the plugin that is granted `serve`.
#[allow(async_fn_in_trait)]
pub trait AsyncAssistantHandler: AsyncPlugin {
    /// Returns the whole answer, and may pass on pieces of it with [`reply`]. Make every call for this question
    /// through `asker`. If nobody waits for the answer any more, this is cancelled.
    async fn on_ask(&'static self, id: QuestionId, question: Question, asker: Caller) -> Result<String>;
}

impl<P: AsyncAssistantHandler> Guest for AsyncExported<P> {
    fn on_ask(id: QuestionId, question: Question, asker: Caller) {
        serving::begin(Job::Question(id), async move {
            host::finish(id, P::get().on_ask(id, question, asker).await.as_deref())
        });
    }

    fn on_ask_cancelled(id: QuestionId) {
        serving::cancel(Job::Question(id));
    }
}
