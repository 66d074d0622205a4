//! `assistant`: questions, and their answers.

use wasmtime::component::Resource;

use super::wit::{assistant as wit, types};
use super::{Host, Result};
use lockpane_base::error::Error;
use lockpane_services::{Caller, Question};
use lockpane_session::PaneId;

impl wit::Host for Host {
    fn ask(&mut self, question: wit::Question, for_caller: Option<Resource<Caller>>) -> Result<u64> {
        let wit::Question { text, pane, purpose, isolated } = question;
        let question = Question { text, pane: pane.map(PaneId), purpose, isolated };
        self.ticket(for_caller, |shared, actor| shared.ask(actor, question))
    }

    fn cancel(&mut self, ticket: u64) -> Result {
        Ok(self.core(|core, plugin| core.questions().cancel(plugin, ticket))?)
    }

    fn reply(&mut self, id: u64, piece: String) -> Result {
        Ok(self.core(|core, plugin| core.questions().reply(plugin, id, piece))?)
    }

    fn finish(&mut self, id: u64, outcome: std::result::Result<String, types::Error>) -> Result {
        let outcome = outcome.map_err(|error| match error {
            types::Error::Denied(why) => Error::denied(why),
            types::Error::NotFound(why) => Error::not_found(why),
            types::Error::Invalid(why) => Error::invalid(why),
            types::Error::Limit(why) => Error::limit(why),
            types::Error::Failed(why) => Error::failed(why),
            types::Error::Pending(_) => Error::denied("answering needs your yes to a request; give it, and ask again"),
        });
        Ok(self.core(|core, plugin| core.questions().finish(plugin, id, outcome))?)
    }
}

impl From<Question> for wit::Question {
    fn from(Question { text, pane, purpose, isolated }: Question) -> Self {
        Self { text, pane: pane.map(|pane| pane.0), purpose, isolated }
    }
}
