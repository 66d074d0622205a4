//! Lines for `lockpane plugin logs NAME`. `println!`, `eprintln!` and panics go there too.
//!
//! ```
//! lockpane_sdk::info!("watching {} panes", 3);
//! ```

pub use crate::bindings::host::runtime::Level;

/// What [`debug!`](crate::debug), [`info!`](crate::info), [`warn!`](crate::warn) and [`error!`](crate::error) call.
/// In a native build, such as a unit test, it prints to standard error.
pub fn write(level: Level, message: &str) {
    if cfg!(target_arch = "wasm32") {
        crate::bindings::host::runtime::log(level, message);
    } else {
        eprintln!("{level:?}: {message}");
    }
}

/// Logs a detail, with the arguments of `format!`.
#[macro_export]
macro_rules! debug {
    ($($arguments:tt)+) => { $crate::log::write($crate::log::Level::Debug, &::std::format!($($arguments)+)) };
}

/// Logs something that happened, with the arguments of `format!`.
#[macro_export]
macro_rules! info {
    ($($arguments:tt)+) => { $crate::log::write($crate::log::Level::Info, &::std::format!($($arguments)+)) };
}

/// Logs something that went wrong and was got past, with the arguments of `format!`.
#[macro_export]
macro_rules! warn {
    ($($arguments:tt)+) => { $crate::log::write($crate::log::Level::Warn, &::std::format!($($arguments)+)) };
}

/// Logs a failure, with the arguments of `format!`.
#[macro_export]
macro_rules! error {
    ($($arguments:tt)+) => { $crate::log::write($crate::log::Level::Error, &::std::format!($($arguments)+)) };
}
