//! Write work that spans many calls from the host as `async` tasks.
//!
//! Pass timers to [`ring`] and outcomes to [`settle`], and call [`drive`] at the end of every handler. A plugin has only
//! a few tasks, so all are polled each time and none needs a waker. Dropping a future undoes what it waits for.
//!
//! ```no_run
//! use lockpane_sdk::pane_control::{self, Launch, Placement};
//! use lockpane_sdk::{PaneId, task};
//!
//! task::spawn(async {
//!     let opened = task::outcome(pane_control::open(&Placement::NewTab, &Launch::default())?).await?;
//!     let pane: PaneId = serde_json::from_str(&opened)?;
//!     task::outcome(pane_control::rename(pane, "scratch")?).await.map(drop)
//! });
//! task::drive();
//! ```

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::timer::{self, Timer};
use crate::{Error, Result, Ticket};

type Task = Pin<Box<dyn Future<Output = ()>>>;

thread_local! {
    static TASKS: RefCell<Vec<Task>> = RefCell::default();
    /// A task has moved on, and may have done what another waits for.
    static MOVED: Cell<bool> = const { Cell::new(false) };
    static OUTCOMES: RefCell<BTreeMap<Ticket, Result<String>>> = RefCell::default();
    /// Tickets whose outcomes are still to come, and no longer wanted.
    static WITHDRAWN: RefCell<BTreeSet<Ticket>> = RefCell::default();
    static RUNG: RefCell<BTreeSet<Timer>> = RefCell::default();
}

/// An error goes to the log.
pub fn spawn(task: impl Future<Output = Result> + 'static) {
    MOVED.set(true);
    TASKS.with_borrow_mut(|tasks| {
        tasks.push(Box::pin(async {
            // Its first steps may be what a task before it waits for.
            MOVED.set(true);
            if let Err(error) = task.await {
                crate::warn!("{error}");
            }
        }));
    });
}

/// Runs every task as far as it can go.
pub fn drive() {
    loop {
        MOVED.set(false);
        let mut tasks = TASKS.take();
        tasks.retain_mut(|task| task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        TASKS.with_borrow_mut(|spawned| drop(spawned.splice(..0, tasks)));
        if !MOVED.get() {
            return;
        }
    }
}

/// Waits until `look` finds something.
pub async fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let found = poll_fn(|_| look().map_or(Poll::Pending, Poll::Ready)).await;
    MOVED.set(true);
    found
}

/// `None` if the time runs out first.
pub async fn until_or<T>(patience: Duration, look: impl FnMut() -> Option<T>) -> Result<Option<T>> {
    within(patience, until(look)).await
}

/// `None` if the time runs out first.
pub async fn within<T>(patience: Duration, work: impl Future<Output = T>) -> Result<Option<T>> {
    race(async { Ok(Some(work.await)) }, async { sleep(patience).await.map(|()| None) }).await
}

/// Whichever ends first, or `first` if both can. The other is dropped.
pub async fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    let (mut first, mut second) = (pin!(first), pin!(second));
    poll_fn(|context| match first.as_mut().poll(context) {
        Poll::Pending => second.as_mut().poll(context),
        ready => ready,
    })
    .await
}

pub async fn sleep(time: Duration) -> Result {
    let alarm = timer::after(time)?;
    let _undo = on_drop(|| {
        timer::cancel(alarm);
        RUNG.with_borrow_mut(|rung| rung.remove(&alarm));
    });
    until(|| RUNG.with_borrow(|rung| rung.contains(&alarm)).then_some(())).await;
    Ok(())
}

/// Call it from [`Plugin::on_timer`](crate::Plugin::on_timer).
pub fn ring(timer: Timer) {
    RUNG.with_borrow_mut(|rung| rung.insert(timer));
}

/// If the wait is given up, the request is [withdrawn](crate::withdraw).
pub async fn outcome(ticket: Ticket) -> Result<String> {
    let take = || OUTCOMES.with_borrow_mut(|outcomes| outcomes.remove(&ticket));
    let is_awaited = Cell::new(true);
    let _undo = on_drop(|| {
        if is_awaited.get() && take().is_none() {
            WITHDRAWN.with_borrow_mut(|withdrawn| withdrawn.insert(ticket));
            crate::withdraw(ticket);
        }
    });
    let outcome = until(take).await;
    is_awaited.set(false);
    outcome
}

/// Makes a call that answers at once. If it is [pending](Error::Pending), makes it again after the person's yes.
pub async fn once_allowed<T>(call: impl Fn() -> Result<T>) -> Result<T> {
    match call() {
        Err(Error::Pending(ticket)) => outcome(ticket).await.and_then(|_| call()),
        answer => answer,
    }
}

/// Call it from [`Plugin::on_outcome`](crate::Plugin::on_outcome). The outcome is kept until a task asks for it.
pub fn settle(ticket: Ticket, outcome: Result<String>) {
    if !WITHDRAWN.with_borrow_mut(|withdrawn| withdrawn.remove(&ticket)) {
        OUTCOMES.with_borrow_mut(|outcomes| outcomes.insert(ticket, outcome));
    }
}

/// Runs `undo` when the value is dropped, as it is when the future that holds it is given up.
pub fn on_drop(undo: impl FnMut()) -> impl Drop {
    struct Undo<F: FnMut()>(F);

    impl<F: FnMut()> Drop for Undo<F> {
        fn drop(&mut self) {
            self.0();
        }
    }
    Undo(undo)
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn one_drive_carries_news_between_tasks_and_drops_the_loser_of_a_race() {
        let steps = Rc::new(RefCell::new(Vec::new()));
        let (first, second) = (steps.clone(), steps.clone());
        spawn(async move {
            let loser = async {
                let _undo = on_drop(|| first.borrow_mut().push("undone".to_owned()));
                until(|| None).await
            };
            race(loser, until(|| (!first.borrow().is_empty()).then_some(()))).await;
            Ok(())
        });
        spawn(async move { outcome(7).await.map(|text| second.borrow_mut().push(text)) });
        drive();
        assert!(steps.borrow().is_empty());
        settle(7, Ok("settled".into()));
        drive();
        assert_eq!(*steps.borrow(), ["settled", "undone"]);
    }
}
