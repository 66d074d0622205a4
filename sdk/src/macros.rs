//! The macro that exports a plugin, and those that let each handler and each call be written once.

/// Makes a type the crate's plugin, and embeds the `plugin.toml` beside its `Cargo.toml`.
///
/// After the colon come the handler traits that it implements. One that is not named is not exported, and is never
/// called. For an [`AsyncPlugin`](crate::AsyncPlugin), put `async` first.
///
/// ```no_run
/// # struct Mine;
/// # impl lockpane_sdk::Plugin for Mine { fn start() -> Self { Mine } }
/// # impl lockpane_sdk::EventHandler for Mine {}
/// # impl lockpane_sdk::UiHandler for Mine {}
/// lockpane_sdk::export!(Mine: EventHandler, UiHandler);
/// ```
///
/// ```no_run
/// # struct Mine;
/// # impl lockpane_sdk::AsyncPlugin for Mine { fn start() -> Self { Mine } }
/// # impl lockpane_sdk::AsyncEventHandler for Mine {}
/// lockpane_sdk::export!(async Mine: AsyncEventHandler);
/// ```
#[macro_export]
macro_rules! export {
    (async $plugin:ty $(: $($handler:ident),+ $(,)?)?) => {
        $crate::export!(@ AsyncPlugin, AsyncExported, $plugin $($(, $handler)+)?);
    };
    (@ $kind:ident, $exported:ident, $plugin:ty $(, $handler:ident)*) => {
        // Natively nothing is exported. This still checks the traits, and keeps the plugin from counting as unused.
        const _: fn() = {
            const fn start<P: $crate::$kind $(+ $crate::$handler)*>() -> fn() {
                $crate::__private::$exported::<P>::start
            }
            start::<$plugin>()
        };

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            const MANIFEST: &[u8] = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/plugin.toml"));

            #[unsafe(link_section = "lockpane-manifest")]
            static SECTION: [u8; MANIFEST.len()] = *MANIFEST.first_chunk().unwrap();

            type LockpaneExports = $crate::__private::$exported<$plugin>;
            $crate::__export_handler!(@ lifecycle, export_lifecycle, LockpaneExports);
            $($crate::__export_handler!($handler, LockpaneExports);)*
        };
    };
    ($plugin:ty $(: $($handler:ident),+ $(,)?)?) => {
        $crate::export!(@ Plugin, Exported, $plugin $($(, $handler)+)?);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export_handler {
    ($(EventHandler)? $(AsyncEventHandler)?, $ty:ident) => {
        $crate::__export_handler!(@ event_handler, export_event_handler, $ty);
    };
    ($(UiHandler)? $(AsyncUiHandler)?, $ty:ident) => {
        $crate::__export_handler!(@ ui_handler, export_ui_handler, $ty);
    };
    ($(CommandHandler)? $(AsyncCommandHandler)?, $ty:ident) => {
        $crate::__export_handler!(@ command_handler, export_command_handler, $ty);
    };
    ($(PolicyHandler)? $(AsyncPolicyHandler)?, $ty:ident) => {
        $crate::__export_handler!(@ policy_handler, export_policy_handler, $ty);
    };
    ($(ServiceHandler)? $(AsyncServiceHandler)?, $ty:ident) => {
        $crate::__export_handler!(@ service_handler, export_service_handler, $ty);
    };
    (AsyncAssistantHandler, $ty:ident) => {
        $crate::__export_handler!(@ assistant_handler, export_assistant_handler, $ty);
    };
    (AsyncSnapshotHandler, $ty:ident) => {
        $crate::__export_handler!(@ snapshot_handler, export_snapshot_handler, $ty);
    };
    (@ $world:ident, $export:ident, $ty:ident) => {
        // In a block of its own, since each world's expansion uses the same item names.
        const _: () = {
            $crate::__private::$world::$export!($ty with_types_in $crate::__private::$world);
        };
    };
}

/// Defines a handler trait, its `async` twin, and the exports that call them. `[String, as_str]` after an argument
/// gives its type in the contract, and the method that lends it. The four blocks add items to those four things.
macro_rules! handlers {
    (
        $(#[$about:meta])* trait $plain:ident, $asynchronous:ident;
        $($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty $([$owned:ty, $lend:ident])?),*);)*
        { $($plain_items:tt)* } { $($async_items:tt)* } { $($plain_exports:tt)* } { $($async_exports:tt)* }
    ) => {
        $(#[$about])*
        #[allow(unused_variables)]
        pub trait $plain: $crate::Plugin {
            $($(#[$doc])* fn $name(&mut self, $($argument: $type),*) -> $crate::Result { Ok(()) })*
            $($plain_items)*
        }

        $(#[$about])*
        #[allow(unused_variables, async_fn_in_trait)]
        pub trait $asynchronous: $crate::AsyncPlugin {
            $($(#[$doc])* async fn $name(&'static self, $($argument: $type),*) -> $crate::Result { Ok(()) })*
            $($async_items)*
        }

        impl<P: $plain> Guest for $crate::plugin::Exported<P> {
            $(fn $name($($argument: $crate::macros::handlers!(@first $($owned,)? $type)),*) {
                Self::handle(stringify!($name), |plugin| plugin.$name($($argument $(.$lend())?),*));
            })*
            $($plain_exports)*
        }

        impl<P: $asynchronous> Guest for $crate::plugin::AsyncExported<P> {
            $(fn $name($($argument: $crate::macros::handlers!(@first $($owned,)? $type)),*) {
                $crate::plugin::handle(stringify!($name), async move { P::get().$name($($argument $(.$lend())?),*).await });
            })*
            $($async_exports)*
        }
    };
    (@first $first:ty $(, $rest:ty)?) => { $first };
}

/// Defines calls twice: as a function that acts with the plugin's own rights, and, under the name after the slash,
/// as a method of [`Caller`](crate::Caller). The name between the bars is the `for-caller` to pass to the host.
macro_rules! calls {
    ($(
        $(#[$doc:meta])* fn $name:ident / $method:ident($($argument:ident: $type:ty),*) -> $result:ty
            = |$caller:ident| $body:expr;
    )*) => {
        $($(#[$doc])* pub fn $name($($argument: $type),*) -> $result {
            let $caller = None;
            $body
        })*

        /// Each of these needs both the plugin and the caller to be allowed, so that nobody borrows the plugin's rights.
        impl $crate::Caller {
            $($(#[$doc])* pub fn $method(&self, $($argument: $type),*) -> $result {
                let $caller = Some(self);
                $body
            })*
        }
    };
}

pub(crate) use {calls, handlers};
