//! Keeps a request in the queue when its agent cannot wait any longer, and tells the agent of a later yes.
//!
//! Invariant: the yes lets nothing through here. The agent makes the call again, and the gate knows it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use lockpane_sdk::policy::AllowedBy;
use lockpane_sdk::status::State;
use lockpane_sdk::{PaneId, Result, Ticket, pane_input, task, workspace};

use super::call::Operation;

/// The gate lets the call through for this long after the yes.
const YES_LIFE: Duration = Duration::from_secs(600);

/// No event says that a draft has been sent or cleared.
const RETRY_SPACING: Duration = Duration::from_secs(1);

/// This is enough for the agent to tell which of its calls is meant.
const QUOTED_CHARS: usize = 200;

pub struct Request {
    pane: PaneId,
    operation: Operation,
    pub outcome: RefCell<Option<Result<AllowedBy>>>,
}

#[derive(Default)]
pub struct Kept(RefCell<Vec<Rc<Request>>>);

impl Kept {
    /// Returns the request that is waiting for this same operation. While it is held, the agent is told of no answer.
    pub fn find(&self, pane: PaneId, operation: &Operation) -> Option<Rc<Request>> {
        let is_it = |it: &&Rc<Request>| (it.pane, &it.operation) == (pane, operation);
        self.0.borrow().iter().find(is_it).cloned()
    }

    pub fn keep(&'static self, pane: PaneId, operation: Operation, ticket: Ticket<AllowedBy>) {
        let request = Rc::new(Request { pane, operation, outcome: RefCell::default() });
        self.0.borrow_mut().push(request.clone());
        task::spawn(async move {
            let outcome = ticket.await;
            self.0.borrow_mut().retain(|other| !Rc::ptr_eq(other, &request));
            let is_news = outcome.is_ok() && Rc::strong_count(&request) == 1;
            request.outcome.replace(Some(outcome));
            if is_news { tell(pane, &request.operation).await } else { Ok(()) }
        });
    }
}

async fn tell(pane: PaneId, operation: &Operation) -> Result {
    // To some agents, a word that starts with `@` names a file to attach.
    let quoted = operation.target.chars().take(QUOTED_CHARS).map(|c| if c.is_control() || c == '@' { ' ' } else { c });
    let text = format!(
        "lockpane: the person has now approved the call that could not wait ({} {}). If it is still wanted, make \
         exactly that call again within ten minutes.",
        operation.action,
        quoted.collect::<String>()
    );
    let (occupant, began) = (workspace::get_pane(pane)?.occupant, Instant::now());
    while let Some(now) =
        workspace::get_pane(pane).ok().filter(|it| it.occupant == occupant && began.elapsed() < YES_LIFE)
    {
        if matches!(now.state, Some(State::Idle | State::Done | State::Error)) {
            match pane_input::prompt(pane, &text).await {
                Err(error) if error.cause().is_none() => {}
                told => return told,
            }
        }
        task::sleep(RETRY_SPACING).await?;
    }
    Ok(())
}
