//! From the key, or from `auto-suggest`, to a card.
//!
//! Invariant: a pane has at most one search, and ending it takes back its question and its card. So a reply that
//! comes after the pane has moved on has nowhere to go.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use lockpane_sdk::pane_suggest::{self, Card, Choice, Content};
use lockpane_sdk::task::{self, Task};
use lockpane_sdk::{AsyncPlugin, Caller, PaneId, Result, workspace};

use crate::Autofix;
use crate::advice::Advice;
use crate::inquiry::{self, Inquiry};

/// Of commands that were entered together, only the last is worth a question. The prompt's hooks finish meanwhile.
const SETTLING: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Search {
    pane: PaneId,
    /// Once they have pressed the key, the cards are theirs and take the keys.
    person: RefCell<Option<Rc<Caller>>>,
    has_new_press: Cell<bool>,
}

/// Why a card is no longer the last word.
#[derive(PartialEq)]
enum Turn {
    Closed(Choice),
    KeyPressed,
}

impl Autofix {
    /// Begins the pane's search or, if one is under way, tells it that the person has pressed the key.
    pub fn search(&'static self, pane: PaneId, person: Option<Caller>) {
        let begin = || {
            let search = Rc::new(Search { pane, ..Search::default() });
            let running = search.clone();
            let task = Task::spawn(async move {
                let outcome = running.run().await;
                self.searches.borrow_mut().remove(&pane);
                outcome
            });
            (search, task)
        };
        let mut searches = self.searches.borrow_mut();
        let entry = searches.entry(pane).and_modify(|(search, _)| search.has_new_press.set(true));
        entry.or_insert_with(begin).0.person.replace(person.map(Rc::new));
    }
}

impl Search {
    async fn run(&self) -> Result {
        if self.person().is_none() {
            task::within(SETTLING, self.next_press()).await?;
        }
        loop {
            let Some(advice) = self.advise().await.unwrap_or_else(|error| Some(Advice::NoFix(error.to_string())))
            else {
                return Ok(());
            };
            // The cause may have been mended since, so the key at a card with no fix starts afresh.
            if self.present(advice).await? != Turn::KeyPressed {
                return Ok(());
            }
        }
    }

    /// `None` if there is nothing more to show.
    async fn advise(&self) -> Result<Option<Advice>> {
        let person = self.person();
        let inquiry = Inquiry::open(self.pane, person.as_deref()).await?;
        if let Some(why) = inquiry.why_nothing_failed().await? {
            return Ok(person.is_some().then(|| Advice::NoFix(why.into())));
        }
        if let Some(typo) = inquiry.typo()
            && !self.is_guess_passed_over(typo.into()).await
        {
            return Ok(None);
        }
        let mut answer = pin!(inquiry.ask_agent(""));
        let advice = loop {
            let waited = async { Err(self.show_waiting().await) };
            match task::race(async { Ok(answer.as_mut().await) }, waited).await {
                Ok(advice) => break advice,
                Err(turn) => match turn? {
                    Turn::KeyPressed => {}
                    Turn::Closed(_) => return Ok(None),
                },
            }
        };
        if inquiry.is_stale().await? { Ok(None) } else { advice.map(Some) }
    }

    /// Pressing the key at a guess that already has the keys asks for the agent's view instead.
    async fn is_guess_passed_over(&self, mut guess: Advice) -> bool {
        if let Advice::Fix { reason, .. } = &mut guess {
            reason.push_str(" Ask again to hear from your agent.");
        }
        loop {
            let was_asked_for = self.person().is_some();
            match self.show(&card_for(&guess)).await {
                Ok(Turn::KeyPressed) if !was_asked_for => {}
                Ok(Turn::KeyPressed) | Err(_) => return true,
                Ok(Turn::Closed(choice)) => break self.note_choice(choice),
            }
        }
        false
    }

    /// Unasked, the wait is not worth covering any of the pane.
    async fn show_waiting(&self) -> Result<Turn> {
        match self.person() {
            Some(_) => self.show(&Card::new("fix", Content::Waiting("Asking your agent…".into()))).await,
            None => self.next_press().await,
        }
    }

    /// Shows the advice until its card is closed or, if it holds no fix, until the key is pressed again.
    async fn present(&self, mut advice: Advice) -> Result<Turn> {
        loop {
            match self.show(&card_for(&advice)).await {
                turn if matches!(advice, Advice::NoFix(_)) => return turn,
                Ok(Turn::KeyPressed) => {}
                Ok(Turn::Closed(choice)) => {
                    self.note_choice(choice);
                    return Ok(Turn::Closed(choice));
                }
                Err(error) => {
                    let refused = if let Advice::Fix { .. } = advice { inquiry::refused(error) } else { Err(error) };
                    advice = refused.unwrap_or_else(|error| Advice::NoFix(error.to_string()));
                }
            }
        }
    }

    /// The card is taken back when the key is pressed, or the wait is given up.
    async fn show(&self, card: &Card) -> Result<Turn> {
        let occupant = task::once_allowed(|| workspace::get_pane(self.pane)).await?.occupant;
        let choice = match self.person() {
            Some(person) => person.offer(self.pane, occupant, card),
            None => pane_suggest::offer(self.pane, occupant, card),
        };
        task::race(async { choice.await.map(Turn::Closed) }, self.next_press()).await
    }

    async fn next_press(&self) -> Result<Turn> {
        task::until(|| self.has_new_press.take().then_some(Ok(Turn::KeyPressed))).await
    }

    fn note_choice(&self, choice: Choice) {
        if choice != Choice::Lapsed {
            Autofix::get().clear_indicator(self.pane);
        }
    }

    fn person(&self) -> Option<Rc<Caller>> {
        self.person.borrow().clone()
    }
}

fn card_for(advice: &Advice) -> Card {
    match advice {
        Advice::Fix { command, reason } => Card::command("fix", command, reason),
        Advice::Explanation(text) => Card::new("explanation", Content::Explanation(text.clone())),
        Advice::NoFix(why) => Card::new("no fix", Content::Nothing(format!("No fix: {why}"))),
    }
}
