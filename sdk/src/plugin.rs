//! The [`Plugin`] trait, the one value of it that an instance holds, and the macro that exports it.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use crate::bindings::lifecycle::exports::lockpane::plugin::lifecycle::Guest;
use crate::timer::Timer;
use crate::{Result, Ticket};

/// What every plugin implements. The host calls one method at a time, and each call has a deadline.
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

    /// A ticket was settled. On success the text is JSON: `null`, unless the function that issued it says more.
    /// By default a failure is logged.
    fn on_outcome(&mut self, ticket: Ticket, outcome: Result<String>) -> Result {
        outcome.map(drop)
    }
}

thread_local! {
    static INSTANCE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

/// Joins the generated export traits to those that `P` implements.
pub struct Exported<P>(PhantomData<P>);

impl<P: Plugin> Exported<P> {
    pub fn start() {
        std::panic::set_hook(Box::new(|panic| {
            let message = panic.payload_as_str().unwrap_or("no message");
            match panic.location() {
                Some(place) => crate::error!("panicked at {}:{}: {message}", place.file(), place.line()),
                None => crate::error!("panicked: {message}"),
            }
        }));
        INSTANCE.set(Some(Box::new(P::start())));
    }

    pub(crate) fn with<T>(call: impl FnOnce(&mut P) -> T) -> T {
        INSTANCE.with_borrow_mut(|instance| {
            call(instance.as_mut().and_then(|plugin| plugin.downcast_mut()).expect("the host calls `start` first"))
        })
    }

    /// Runs a handler, and logs its error.
    pub(crate) fn handle(handler: &str, call: impl FnOnce(&mut P) -> Result) {
        if let Err(error) = Self::with(call) {
            crate::warn!("{handler}: {error}");
        }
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
        Self::handle("on_timer", |plugin| plugin.on_timer(timer));
    }

    fn on_outcome(ticket: Ticket, outcome: Result<String>) {
        Self::handle("on_outcome", |plugin| plugin.on_outcome(ticket, outcome));
    }
}

/// Makes a type the crate's plugin, and embeds the `plugin.toml` beside its `Cargo.toml`.
///
/// After the colon come the handler traits that it implements: any of `EventHandler`, `UiHandler`, `CommandHandler`,
/// `PolicyHandler`, `ProcessHandler` and `AssistantHandler`. One that is not named is not exported, and is never called.
///
/// ```no_run
/// # struct Mine;
/// # impl lockpane_sdk::Plugin for Mine { fn start() -> Self { Mine } }
/// # impl lockpane_sdk::EventHandler for Mine {}
/// # impl lockpane_sdk::UiHandler for Mine {}
/// lockpane_sdk::export!(Mine: EventHandler, UiHandler);
/// ```
#[macro_export]
macro_rules! export {
    ($plugin:ty $(: $($handler:ident),+ $(,)?)?) => {
        // Natively nothing is exported. This still checks the traits, and keeps the plugin from counting as unused.
        const _: fn() = {
            const fn start<P: $crate::Plugin $($(+ $crate::$handler)+)?>() -> fn() {
                $crate::__private::Exported::<P>::start
            }
            start::<$plugin>()
        };

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            const MANIFEST: &[u8] = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/plugin.toml"));

            #[unsafe(link_section = "lockpane-manifest")]
            static SECTION: [u8; MANIFEST.len()] = *MANIFEST.first_chunk().unwrap();

            type LockpaneExports = $crate::__private::Exported<$plugin>;
            $crate::__export_handler!(Plugin, LockpaneExports);
            $($($crate::__export_handler!($handler, LockpaneExports);)+)?
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export_handler {
    (Plugin, $ty:ident) => { $crate::__export_handler!(@ lifecycle, export_lifecycle, $ty); };
    (EventHandler, $ty:ident) => { $crate::__export_handler!(@ event_handler, export_event_handler, $ty); };
    (UiHandler, $ty:ident) => { $crate::__export_handler!(@ ui_handler, export_ui_handler, $ty); };
    (CommandHandler, $ty:ident) => { $crate::__export_handler!(@ command_handler, export_command_handler, $ty); };
    (PolicyHandler, $ty:ident) => { $crate::__export_handler!(@ policy_handler, export_policy_handler, $ty); };
    (ProcessHandler, $ty:ident) => { $crate::__export_handler!(@ process_handler, export_process_handler, $ty); };
    (AssistantHandler, $ty:ident) => { $crate::__export_handler!(@ assistant_handler, export_assistant_handler, $ty); };
    (@ $world:ident, $export:ident, $ty:ident) => {
        // In a block of its own, since each world's expansion uses the same item names.
        const _: () = {
            $crate::__private::$world::$export!($ty with_types_in $crate::__private::$world);
        };
    };
}
