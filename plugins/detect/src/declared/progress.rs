//! OSC 9;4, a progress bar. It cannot say that the person is needed, and agents remove the bar when they ask.

use super::{Claim, Effect};
use crate::report::State;

pub(super) fn hear(payload: &str, earlier: Option<State>) -> Effect {
    let Some(fields) = payload.strip_prefix("4;") else { return Effect::Nothing };
    let (state, meaning) = match fields.split(';').next() {
        Some("0") if earlier == Some(State::Working) => (State::Done, "the progress bar is gone"),
        Some("0") if earlier == Some(State::Done) => return Effect::Nothing,
        Some("0" | "4") => return Effect::Clear,
        Some("1" | "3") => (State::Working, "work is in progress"),
        Some("2") => (State::Error, "the work failed"),
        _ => return Effect::Nothing,
    };
    // Programs repeat the sequence to keep the bar alive, whatever else is on the screen.
    if earlier == Some(state) {
        return Effect::Nothing;
    }
    Effect::Set(Claim {
        tentative: state == State::Done,
        ..Claim::new(state, None, None, format!("OSC 9;4 said {meaning}"))
    })
}
