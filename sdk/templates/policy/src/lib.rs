//! Asks before a command that names production, and refuses one that would destroy it.

use lockpane_sdk::policy::{CaseId, Judgement, Request};
use lockpane_sdk::{Plugin, PolicyHandler};

struct Production;

impl Plugin for Production {
    fn start() -> Self {
        Production
    }
}

impl PolicyHandler for Production {
    fn judge(&mut self, _: CaseId, request: Request) -> Option<Judgement> {
        let has = |word| request.resource.id.split(|c: char| !c.is_alphanumeric()).any(|found| found == word);
        Some(match (has("production"), has("destroy")) {
            (true, true) => Judgement::deny("This would destroy production").with_rule("destroy"),
            (true, false) => Judgement::ask("This touches production").with_rule("production"),
            (false, _) => Judgement::allow(),
        })
    }
}

lockpane_sdk::export!(Production: PolicyHandler);
