//! Masks what a caller inside the session is told of other panes without having to ask.
//!
//! Invariant: only the person gets a listing or an event as it is. Reading a pane is another matter, which takes their yes.

use serde_json::Value;

use lockpane_base::mask::mask_json;
use lockpane_protocol::Request;
use lockpane_services::Caller;

/// Whether its result can hold titles, names, commands, summaries or problems that came from elsewhere.
pub fn is_listing(request: &Request) -> bool {
    use Request::*;
    matches!(request, Info(_) | ListPanes(_) | ListTabs(_) | ListWorkspaces(_) | ListPlugins(_) | Agents(_) | Prompt(_))
        || matches!(request, Wait(wait) if wait.pattern.is_none())
}

pub fn as_told_to(caller: &Caller, mut told: Value) -> Value {
    if caller.as_person().is_none() {
        mask_json(&mut told);
    }
    told
}
