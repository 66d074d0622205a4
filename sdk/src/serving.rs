//! `async` handlers that work for someone, and are cancelled when that someone goes.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::task::Task;
use crate::{Result, executor};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Run(u64),
    Question(u64),
    Call(u64),
}

thread_local! {
    static JOBS: RefCell<BTreeMap<Job, Task>> = RefCell::default();
}

pub fn begin(job: Job, work: impl Future<Output = Result> + 'static) {
    let task = Task::spawn(async move {
        let outcome = work.await;
        forget(job);
        outcome
    });
    JOBS.with_borrow_mut(|jobs| jobs.insert(job, task));
    executor::drive();
}

pub fn cancel(job: Job) {
    forget(job);
    executor::drive();
}

fn forget(job: Job) {
    // The task is dropped after the borrow has ended, since dropping it runs the plugin's code.
    drop(JOBS.with_borrow_mut(|jobs| jobs.remove(&job)));
}
