//! Serves `assistant`: finds the conversation for each question, and returns the answer.

use std::rc::Rc;
use std::time::Duration;

use agent_client_protocol_schema::v1::StopReason;
use lockpane_sdk::assistant::{self, Question, QuestionId};
use lockpane_sdk::{Caller, Error, Result, secrets, task, workspace};

use crate::chat::{self, Chat, Owner};
use crate::turn::{Heard, MAX_ANSWER_BYTES, Prompt, Purpose, Turn, cut_short};
use crate::{ask, context};

/// A session can cost the agent a process, so a guest's is not kept for long.
const GUEST_STAY: Duration = Duration::from_secs(10 * 60);
const MAX_ISOLATED_AT_ONCE: usize = 4;

/// `run` is there if the question came from `lockpane ask`.
pub async fn serve(id: QuestionId, question: Question, asker: &Caller, run: Option<Rc<ask::Run>>) -> Result<String> {
    let purpose = match question.purpose.as_str() {
        "chat" => Purpose::Chat,
        "fix" => Purpose::Fix,
        _ => Purpose::Bare,
    };
    let context = match question.pane {
        Some(pane) => Some(context::snapshot(pane, Some(asker), purpose == Purpose::Fix).await?),
        None => None,
    };
    // A plugin may have put what a pane showed into its text. What the person types is theirs to send.
    let text = if run.is_some() {
        question.text.clone()
    } else {
        context::escape_mentions(&secrets::mask(&question.text), false)
    };
    let prompt = Prompt { purpose, text, context, asked_in: asker.pane().or(question.pane) };
    if question.isolated {
        let isolated = || chat::all().iter().filter(|chat| chat.owner == Owner::Isolated).count();
        task::until(|| (isolated() < MAX_ISOLATED_AT_ONCE).then_some(())).await;
    }
    let chat = Chat::of(owner(&question, run.as_ref().is_some_and(|run| run.is_persons), asker));
    let _undo = task::on_drop(|| close_when_unused(chat.clone()));
    if question.pane.is_some() {
        chat.edit().subject = question.pane;
    }
    if let Some(run) = run {
        return run.converse(&chat, prompt).await.map(|()| String::new());
    }
    let (turn, mut whole) = (Turn::start(&chat, prompt), String::new());
    let ending = turn.follow(|heard| match heard {
        Heard::Answer(piece) if whole.len() + piece.len() > MAX_ANSWER_BYTES => {
            Err(Error::Limit(format!("the agent's answer is over the limit of {} KiB", MAX_ANSWER_BYTES >> 10)))
        }
        Heard::Answer(piece) => {
            whole += &piece;
            // An asker that has fallen behind still gets the whole at the end.
            assistant::reply(id, &piece).ok();
            Ok(())
        }
        Heard::Remark(_) => Ok(()),
    });
    match (ending.await?.reason, purpose) {
        (StopReason::Cancelled, _) => Err(Error::Failed("the agent stopped before it had answered".into())),
        (_, Purpose::Chat) => Ok(whole),
        // What is to be parsed must be whole, and without the agent's remarks on the way to it.
        (reason, _) => cut_short(reason).map_or(Ok(turn.last_message()), |why| Err(Error::Failed(why.into()))),
    }
}

/// A plugin gets no turn in the tab's conversation even when it acts for the person: it could ask what was said there.
fn owner(question: &Question, is_persons: bool, asker: &Caller) -> Owner {
    match question.pane.and_then(|pane| workspace::get_pane(pane).ok()).map(|pane| pane.tab) {
        _ if question.isolated => Owner::Isolated,
        Some(tab) if is_persons => Owner::Tab(tab),
        tab => Owner::Guest(asker.identity(), tab),
    }
}

fn close_when_unused(chat: Rc<Chat>) {
    task::spawn(async move {
        task::until(|| chat.turn().is_none().then_some(())).await;
        let ended = chat.read().turns_ended;
        let is_used = || (chat.is_gone() || chat.turn().is_some() || chat.read().turns_ended != ended).then_some(());
        match chat.owner {
            Owner::Tab(_) => {}
            Owner::Guest(..) if task::until_or(GUEST_STAY, is_used).await?.is_some() => {}
            _ => chat.close(),
        }
        Ok(())
    });
}
