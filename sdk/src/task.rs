//! Do several things at once. Each `async` handler is a task, and [`spawn`] starts another.
//!
//! Tasks take turns on one thread, and change places only at an `.await`. Dropping a future undoes what it waits for.
//!
//! ```no_run
//! use lockpane_sdk::pane_control::{self, Launch, Placement};
//! use lockpane_sdk::task;
//!
//! task::spawn(async {
//!     let pane = pane_control::open(&Placement::NewTab, &Launch::default()).await?;
//!     pane_control::rename(pane, "scratch").await
//! });
//! ```

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use crate::bindings::host::runtime;
use crate::executor::{self, Signal};
use crate::ticket::ticket;
use crate::{Error, Result, Ticket, timer};

/// It starts when the present handler returns or waits. An error goes to the log.
pub fn spawn(work: impl Future<Output = Result> + 'static) {
    std::mem::forget(Task::spawn(work));
}

/// A task that is cancelled when this is dropped. Keep one in a field, and replace it to start the work afresh.
#[must_use = "dropping it cancels the task"]
pub struct Task(u64);

impl Task {
    /// As [`spawn`].
    pub fn spawn(work: impl Future<Output = Result> + 'static) -> Self {
        Self(executor::spawn(Box::pin(async {
            // Its first steps may be what another task waits for.
            executor::note_progress();
            if let Err(error) = work.await {
                crate::warn!("{error}");
            }
        })))
    }

    pub fn is_running(&self) -> bool {
        executor::is_running(self.0)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        executor::cancel(self.0);
    }
}

/// Runs `work` to its end even if whoever awaits this is cancelled: for steps that must not be left half done.
pub async fn uncancelled<T: 'static>(work: impl Future<Output = T> + 'static) -> T {
    let outcome = Rc::new(Cell::new(None));
    let slot = outcome.clone();
    executor::spawn(Box::pin(async move { slot.set(Some(work.await)) }));
    until(|| outcome.take()).await
}

/// Waits until `look` finds something. It looks again whenever a handler or another task has run.
pub async fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let found = poll_fn(|context| match look() {
        Some(found) => Poll::Ready(found),
        None => {
            executor::watch(context.waker());
            Poll::Pending
        }
    })
    .await;
    executor::note_progress();
    found
}

/// `None` if the time runs out first.
pub async fn until_or<T>(patience: Duration, look: impl FnMut() -> Option<T>) -> Result<Option<T>> {
    within(patience, until(look)).await
}

/// `None` if the time runs out first.
pub async fn within<T>(patience: Duration, work: impl IntoFuture<Output = T>) -> Result<Option<T>> {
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
    let _undo = on_drop(|| timer::cancel(alarm));
    raised(Signal::Timer(alarm)).await;
    Ok(())
}

/// Lets every other task go as far as it can, without waiting for the host.
pub async fn give_way() {
    executor::note_progress();
    raised(executor::next_lull()).await;
}

async fn raised(signal: Signal) {
    let (_undo, mut has_begun) = (on_drop(|| executor::forget(signal)), false);
    poll_fn(|context| {
        if std::mem::replace(&mut has_begun, true) && !executor::is_waited_for(signal) {
            return Poll::Ready(());
        }
        executor::wait_for(signal, context.waker());
        Poll::Pending
    })
    .await;
    executor::note_progress();
}

/// Makes a call that answers at once. While it is [pending](Error::Pending), makes it again after the person's yes.
pub async fn once_allowed<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match call() {
            Err(Error::Pending(request)) => consent(request).await?,
            answer => return answer,
        }
    }
}

/// The person's answer to a call that was [pending](Error::Pending). Ask for it before the handler returns or waits.
pub fn consent(request: u64) -> Ticket {
    ticket!(runtime::consent(request))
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
    use std::cell::RefCell;

    use super::*;
    use crate::executor::drive;

    #[test]
    fn one_drive_carries_news_between_tasks_and_drops_the_loser_of_a_race() {
        let (steps, is_set) = (Rc::new(RefCell::new(Vec::new())), Rc::new(Cell::new(false)));
        let (first, second, flag) = (steps.clone(), steps.clone(), is_set.clone());
        spawn(async move {
            let loser = async {
                let _undo = on_drop(|| first.borrow_mut().push("undone"));
                until(|| None).await
            };
            race(loser, until(|| (!first.borrow().is_empty()).then_some(()))).await;
            Ok(())
        });
        spawn(async move {
            until(|| flag.get().then_some(())).await;
            second.borrow_mut().push("seen");
            Ok(())
        });
        drive();
        assert!(steps.borrow().is_empty());
        is_set.set(true);
        drive();
        assert_eq!(*steps.borrow(), ["seen", "undone"]);
    }

    #[test]
    fn a_task_that_watches_two_things_looks_no_more_often_as_time_goes_on() {
        let looks = Rc::new(Cell::new(0));
        let counted = looks.clone();
        let look = move || {
            counted.set(counted.get() + 1);
            None
        };
        let _task = Task::spawn(race(until(look), until(|| None)));
        (0..10).for_each(|_| drive());
        looks.set(0);
        drive();
        assert_eq!(looks.get(), 1);
    }

    #[test]
    fn a_task_that_gives_way_goes_on_after_all_that_it_set_off() {
        let steps = Rc::new(RefCell::new(Vec::new()));
        for (after, step) in [(2, "third"), (1, "second")] {
            let steps = steps.clone();
            spawn(async move {
                until(|| (steps.borrow().len() == after).then_some(())).await;
                steps.borrow_mut().push(step);
                Ok(())
            });
        }
        let own = steps.clone();
        spawn(async move {
            own.borrow_mut().push("first");
            give_way().await;
            own.borrow_mut().push("last");
            Ok(())
        });
        drive();
        assert_eq!(*steps.borrow(), ["first", "second", "third", "last"]);
    }

    #[test]
    fn dropping_a_task_cancels_all_but_its_uncancelled_work() {
        let (steps, is_set) = (Rc::new(RefCell::new(Vec::new())), Rc::new(Cell::new(false)));
        let (outer, inner, flag) = (steps.clone(), steps.clone(), is_set.clone());
        let task = Task::spawn(async move {
            uncancelled(async move {
                until(|| flag.get().then_some(())).await;
                inner.borrow_mut().push("finished");
            })
            .await;
            outer.borrow_mut().push("went on");
            Ok(())
        });
        drive();
        assert!(task.is_running());
        drop(task);
        is_set.set(true);
        drive();
        assert_eq!(*steps.borrow(), ["finished"]);
    }
}
