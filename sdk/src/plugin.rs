//! The two kinds of plugin, and the one value that an instance holds.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

use crate::bindings::lifecycle::exports::lockpane::plugin::lifecycle::Guest;
use crate::executor::{self, Signal};
use crate::timer::Timer;
use crate::{Result, task};

/// A plugin whose handlers are plain functions of `&mut self`. The host calls one at a time, and each has a deadline.
#[allow(unused_variables)]
pub trait Plugin: Sized + 'static {
    /// Makes the plugin. After a panic the host starts it again with fresh memory; only the [store](crate::store) lasts.
    fn start() -> Self;

    /// The plugin's [config](crate::config) table or one of its config files changed.
    fn on_config_changed(&mut self) -> Result {
        Ok(())
    }

    /// A grant was given, narrowed or revoked.
    fn on_grants_changed(&mut self) -> Result {
        Ok(())
    }

    /// A [timer](crate::timer) is due.
    fn on_timer(&mut self, timer: Timer) -> Result {
        Ok(())
    }

    /// Lends the plugin to a [task](crate::task). In a handler, which has it already, this panics.
    fn with<T>(call: impl FnOnce(&mut Self) -> T) -> T {
        call(&mut instance::<RefCell<Self>>().borrow_mut())
    }
}

/// A plugin whose handlers are `async`. Each runs as a [task](crate::task), and others run while it waits, so they
/// share the plugin: keep what changes in a `Cell` or a `RefCell`, and hold no borrow across an `.await`.
///
/// A handler may take `&self`, or `&'static self` to lend the plugin to another task.
#[allow(async_fn_in_trait)]
pub trait AsyncPlugin: Sized + 'static {
    /// Makes the plugin. After a panic the host starts it again with fresh memory; only the [store](crate::store) lasts.
    fn start() -> Self;

    /// Runs once the plugin is made, and need never end.
    async fn run(&'static self) -> Result {
        Ok(())
    }

    /// The plugin's [config](crate::config) table or one of its config files changed.
    async fn on_config_changed(&'static self) -> Result {
        Ok(())
    }

    /// A grant was given, narrowed or revoked.
    async fn on_grants_changed(&'static self) -> Result {
        Ok(())
    }

    /// The plugin, from anywhere in it. This panics until `start` has returned.
    fn get() -> &'static Self {
        instance()
    }
}

thread_local! {
    static INSTANCE: Cell<Option<&'static dyn Any>> = const { Cell::new(None) };
}

fn instance<T: 'static>() -> &'static T {
    INSTANCE.get().and_then(|plugin| plugin.downcast_ref()).expect("the plugin has not started")
}

fn install<T: 'static>(make: impl FnOnce() -> T) {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        match panic.location() {
            Some(place) => crate::error!("panicked at {}:{}: {message}", place.file(), place.line()),
            None => crate::error!("panicked: {message}"),
        }
    }));
    INSTANCE.set(Some(Box::leak(Box::new(make()))));
}

fn on_ready(ticket: u64) {
    if executor::raise(Signal::Ticket(ticket)) {
        executor::drive();
    }
}

/// Joins the generated export traits to those that `P` implements.
pub struct Exported<P>(PhantomData<P>);

impl<P: Plugin> Exported<P> {
    pub fn start() {
        install(|| RefCell::new(P::start()));
        executor::drive();
    }

    /// Runs a handler, logs its error, and lets the tasks act on what it did.
    pub(crate) fn handle(handler: &str, call: impl FnOnce(&mut P) -> Result) {
        if let Err(error) = P::with(call) {
            crate::warn!("{handler}: {error}");
        }
        executor::drive();
    }
}

impl<P: Plugin> Guest for Exported<P> {
    fn start() {
        Self::start();
    }

    fn on_config_changed() {
        Self::handle("on_config_changed", P::on_config_changed);
    }

    fn on_grants_changed() {
        Self::handle("on_grants_changed", P::on_grants_changed);
    }

    fn on_timer(timer: Timer) {
        match executor::raise(Signal::Timer(timer)) {
            true => executor::drive(),
            false => Self::handle("on_timer", |plugin| plugin.on_timer(timer)),
        }
    }

    fn on_ready(ticket: u64) {
        on_ready(ticket);
    }
}

/// The same, for an [`AsyncPlugin`].
pub struct AsyncExported<P>(PhantomData<P>);

impl<P: AsyncPlugin> AsyncExported<P> {
    pub fn start() {
        install(P::start);
        handle("run", P::get().run());
    }
}

/// Runs an `async` handler as far as it can go.
pub(crate) fn handle(handler: &'static str, work: impl Future<Output = Result> + 'static) {
    task::spawn(async move { work.await.map_err(|error| error.context(handler)) });
    executor::drive();
}

impl<P: AsyncPlugin> Guest for AsyncExported<P> {
    fn start() {
        Self::start();
    }

    fn on_config_changed() {
        handle("on_config_changed", P::get().on_config_changed());
    }

    fn on_grants_changed() {
        handle("on_grants_changed", P::get().on_grants_changed());
    }

    fn on_timer(timer: Timer) {
        executor::raise(Signal::Timer(timer));
        executor::drive();
    }

    fn on_ready(ticket: u64) {
        on_ready(ticket);
    }
}
