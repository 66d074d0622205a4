//! Runs the instance's tasks, at the end of each call from the host.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

type Work = Pin<Box<dyn Future<Output = ()>>>;

/// What a task can wait for from the host.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    Ticket(u64),
    Timer(u64),
    /// No other task can go on. This one comes from the executor itself.
    Lull(u64),
}

thread_local! {
    /// A task's work is taken out while it is polled.
    static TASKS: RefCell<BTreeMap<u64, Option<Work>>> = RefCell::default();
    static LAST_ID: Cell<u64> = const { Cell::new(0) };
    static READY: RefCell<VecDeque<u64>> = RefCell::default();
    static WAITING: RefCell<BTreeMap<Signal, Waker>> = RefCell::default();
    /// These wait on the plugin's own state, which any handler or task may change.
    static WATCHING: RefCell<Vec<Waker>> = RefCell::default();
    /// These go on, one at a time, when no other task can.
    static GIVING_WAY: RefCell<VecDeque<Signal>> = RefCell::default();
    static HAS_MOVED: Cell<bool> = const { Cell::new(false) };
}

struct Alarm(u64);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        // A task that watches two things is woken twice. Polled twice, it would watch four, and so on.
        READY.with_borrow_mut(|ready| ready.extend((!ready.contains(&self.0)).then_some(self.0)));
    }
}

fn next_id() -> u64 {
    LAST_ID.replace(LAST_ID.get() + 1) + 1
}

pub fn spawn(work: Work) -> u64 {
    let id = next_id();
    TASKS.with_borrow_mut(|tasks| tasks.insert(id, Some(work)));
    READY.with_borrow_mut(|ready| ready.push_back(id));
    note_progress();
    id
}

pub fn cancel(id: u64) {
    // The work is dropped after the borrow has ended, because it may own other tasks.
    if let Some(work) = TASKS.with_borrow_mut(|tasks| tasks.remove(&id)) {
        drop(work);
        note_progress();
    }
}

pub fn is_running(id: u64) -> bool {
    TASKS.with_borrow(|tasks| tasks.contains_key(&id))
}

pub fn wait_for(signal: Signal, waker: &Waker) {
    WAITING.with_borrow_mut(|waiting| waiting.insert(signal, waker.clone()));
}

pub fn is_waited_for(signal: Signal) -> bool {
    WAITING.with_borrow(|waiting| waiting.contains_key(&signal))
}

pub fn forget(signal: Signal) {
    WAITING.with_borrow_mut(|waiting| waiting.remove(&signal));
}

/// Returns whether a task was waiting for it.
pub fn raise(signal: Signal) -> bool {
    WAITING.with_borrow_mut(|waiting| waiting.remove(&signal)).map(Waker::wake).is_some()
}

/// Wakes the task whenever anything may have changed.
pub fn watch(waker: &Waker) {
    WATCHING.with_borrow_mut(|watching| watching.push(waker.clone()));
}

/// The signal that is raised when the tasks next come to rest.
pub fn next_lull() -> Signal {
    let signal = Signal::Lull(next_id());
    GIVING_WAY.with_borrow_mut(|waiting| waiting.push_back(signal));
    signal
}

/// A task has moved on, and may have done what another watches for.
pub fn note_progress() {
    HAS_MOVED.set(true);
}

/// Runs every task as far as it can go.
pub fn drive() {
    note_progress();
    loop {
        while let Some(id) = READY.with_borrow_mut(VecDeque::pop_front) {
            poll(id);
        }
        if HAS_MOVED.take() {
            WATCHING.take().into_iter().for_each(Waker::wake);
        } else if let Some(lull) = GIVING_WAY.with_borrow_mut(VecDeque::pop_front) {
            raise(lull);
        } else {
            return;
        }
    }
}

fn poll(id: u64) {
    let Some(mut work) = TASKS.with_borrow_mut(|tasks| tasks.get_mut(&id)?.take()) else { return };
    let waker = Waker::from(Arc::new(Alarm(id)));
    if work.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
        cancel(id);
    } else if is_running(id) {
        TASKS.with_borrow_mut(|tasks| tasks.insert(id, Some(work)));
    }
}
