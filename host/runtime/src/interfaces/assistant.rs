//! `assistant`: questions, and their answers.

use futures_util::stream;
use wasmtime::component::Resource;

use super::handles::{Handle, handle, parsed};
use super::wit::{assistant as wit, types};
use super::{Host, Result};
use lockpane_base::error;
use lockpane_services::{Asked, Caller, Question};
use lockpane_session::PaneId;

pub type AnswerStream = Handle<wit::Answer>;

handle!(stream wit::HostAnswerStream, wit::Answer, then |host, id| {
    host.core(|core, plugin| core.plugins().withdraw(plugin, id));
});

/// Pieces that have come meanwhile are joined.
async fn next_of(asked: Option<Asked>) -> Option<(error::Result<wit::Answer>, Option<Asked>)> {
    let (mut asked, mut pieces) = (asked?, Vec::new());
    match asked.pieces.recv_many(&mut pieces, usize::MAX).await {
        0 => Some((asked.ticket.await.and_then(parsed).map(wit::Answer::Whole), None)),
        _ => Some((Ok(wit::Answer::Piece(pieces.concat())), Some(asked))),
    }
}

impl wit::Host for Host {
    fn ask(&mut self, question: wit::Question, for_caller: Option<Resource<Caller>>) -> Result<Resource<AnswerStream>> {
        let wit::Question { text, pane, purpose, isolated } = question;
        let question = Question { text, pane: pane.map(PaneId), purpose, isolated };
        self.check_room()?;
        let asked = self.shared().ask(&self.actor(for_caller)?, question)?;
        self.hold_stream(asked.ticket.id, None, stream::unfold(Some(asked), next_of))
    }

    fn reply(&mut self, id: u64, piece: String) -> Result {
        Ok(self.core(|core, plugin| core.questions().reply(plugin, id, piece))?)
    }

    fn finish(&mut self, id: u64, outcome: std::result::Result<String, types::Error>) -> Result {
        Ok(self.core(|core, plugin| core.questions().finish(plugin, id, outcome.map_err(Into::into)))?)
    }
}

impl From<Question> for wit::Question {
    fn from(Question { text, pane, purpose, isolated }: Question) -> Self {
        Self { text, pane: pane.map(|pane| pane.0), purpose, isolated }
    }
}
