//! Tells the `undo` plugin of a turn, which it could not otherwise tell from the same agent's turn in another chat.

use std::time::Duration;

use lockpane_sdk::{services, task};
use serde_json::{Value, json};

use crate::chat::Chat;
use crate::session::Session;

/// An agent that is not gated is given its prompt once the project has been saved, or after this long.
const PATIENCE: Duration = Duration::from_secs(10);

const PROMPT_BYTES: usize = 8 << 10;

/// The turn ends when the result is dropped.
pub async fn around_turn(chat: &Chat, session: &Session, prompt: &str) -> impl Drop + use<> {
    let (shown_in, works_in) = (chat.read().face.pane().or(chat.beside()), chat.subject());
    let hosted = json!({ "shown_in": shown_in, "works_in": works_in, "is_gated": session.link.is_gated.get() });
    let news = |moment| json!({ "moment": moment, "agent": session.link.name(), "hosted": hosted });
    let (mut start, stop) = (news("prompt"), news("stop"));
    start["prompt"] = prompt[..prompt.floor_char_boundary(PROMPT_BYTES)].into();
    let ending = task::on_drop(move || task::spawn(tell(stop.clone())));
    task::within(PATIENCE, task::uncancelled(tell(start))).await.ok();
    ending
}

/// The plugin may be disabled, and no turn fails over that.
async fn tell(news: Value) -> lockpane_sdk::Result {
    services::call("undo.follow", &news).await.or(Ok(()))
}
