//! From the key, or from `auto-suggest`, to a card.
//!
//! Invariant: a pane has at most one search, and ending it takes back its question and its card. So a reply that
//! comes after the pane has moved on has nowhere to go.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use lockpane_sdk::pane_suggest::{self, Card, Choice, Content};
use lockpane_sdk::{Caller, PaneId, Result, Ticket, task, workspace};

use crate::advice::Advice;
use crate::inquiry::{self, Inquiry};
use crate::watch;

/// Of commands that were entered together, only the last is worth a question. The prompt's hooks finish meanwhile.
const SETTLING: Duration = Duration::from_millis(200);

thread_local! {
    static SEARCHES: RefCell<BTreeMap<PaneId, Rc<Search>>> = RefCell::default();
}

#[derive(Default)]
struct Search {
    pane: PaneId,
    /// Once they have pressed the key, the cards are theirs and take the keys.
    person: RefCell<Option<Rc<Caller>>>,
    has_new_press: Cell<bool>,
    card: Cell<Option<Ticket>>,
}

/// Why a card is no longer the last word.
#[derive(PartialEq)]
enum Turn {
    Closed(Choice),
    KeyPressed,
}

pub fn ask_for(pane: PaneId, person: Caller) {
    let under_way = SEARCHES.with_borrow(|searches| searches.get(&pane).cloned());
    under_way.as_ref().inspect(|search| search.has_new_press.set(true));
    under_way.unwrap_or_else(|| begin(pane)).person.replace(Some(person.into()));
}

pub fn begin_unasked(pane: PaneId) {
    begin(pane);
}

pub fn end(pane: PaneId) {
    SEARCHES.with_borrow_mut(|searches| searches.remove(&pane));
}

fn begin(pane: PaneId) -> Rc<Search> {
    let search = Rc::new(Search { pane, ..Search::default() });
    SEARCHES.with_borrow_mut(|searches| searches.insert(pane, search.clone()));
    let own = search.clone();
    task::spawn(async move {
        let is_current = || SEARCHES.with_borrow(|all| all.get(&pane).is_some_and(|it| Rc::ptr_eq(it, &own)));
        let result = task::race(task::until(|| (!is_current()).then_some(Ok(()))), own.run()).await;
        // It may have gone already.
        let _ = own.card.take().map(pane_suggest::withdraw);
        if is_current() {
            end(pane);
        }
        result
    });
    search
}

impl Search {
    async fn run(&self) -> Result {
        if self.person().is_none() {
            task::within(SETTLING, self.next_press()).await?;
        }
        match self.advise().await {
            Err(error) => self.present(Advice::NoFix(error.to_string())).await,
            done => done,
        }
    }

    async fn advise(&self) -> Result {
        let person = self.person();
        let inquiry = Inquiry::open(self.pane, person.as_deref()).await?;
        match inquiry.why_nothing_failed().await? {
            Some(why) if person.is_some() => return self.present(Advice::NoFix(why.into())).await,
            Some(_) => return Ok(()),
            None => {}
        }
        if let Some(typo) = inquiry.typo()
            && !self.is_guess_passed_over(typo.into()).await
        {
            return Ok(());
        }
        let mut answer = pin!(inquiry.ask_agent(""));
        let advice = loop {
            let waited = async { Err(self.show_waiting().await) };
            match task::race(async { Ok(answer.as_mut().await) }, waited).await {
                Ok(advice) => break advice,
                Err(turn) => match turn? {
                    Turn::KeyPressed => {}
                    Turn::Closed(_) => return Ok(()),
                },
            }
        };
        if inquiry.is_stale().await? {
            return Ok(());
        }
        self.present(advice?.unwrap_or_else(|| Advice::NoFix(inquiry::too_slow()))).await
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

    async fn present(&self, mut advice: Advice) -> Result {
        loop {
            match self.show(&card_for(&advice)).await {
                // The cause may have been mended since, so the key starts afresh.
                Ok(Turn::KeyPressed) if matches!(advice, Advice::NoFix(_)) => {
                    break begin(self.pane).person.swap(&self.person);
                }
                Ok(Turn::KeyPressed) => {}
                Ok(Turn::Closed(_)) if matches!(advice, Advice::NoFix(_)) => return Ok(()),
                Ok(Turn::Closed(choice)) => break self.note_choice(choice),
                Err(error) if matches!(advice, Advice::Fix { .. }) => advice = inquiry::refused(error)?,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The card stays until another replaces it or the search ends.
    async fn show(&self, card: &Card) -> Result<Turn> {
        let occupant = task::once_allowed(|| workspace::get_pane(self.pane)).await?.occupant;
        let ticket = match self.person() {
            Some(person) => person.offer(self.pane, occupant, card)?,
            None => pane_suggest::offer(self.pane, occupant, card)?,
        };
        self.card.set(Some(ticket));
        let closed = async { pane_suggest::choice(task::outcome(ticket).await).map(Turn::Closed) };
        task::race(self.next_press(), closed).await
    }

    async fn next_press(&self) -> Result<Turn> {
        task::until(|| self.has_new_press.take().then_some(Ok(Turn::KeyPressed))).await
    }

    fn note_choice(&self, choice: Choice) {
        if choice != Choice::Lapsed {
            watch::clear_indicator(self.pane);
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
