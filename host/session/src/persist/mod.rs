//! A session as it outlives its server: `recover` takes over after a crash or a restart, and `restore` after a reboot.

pub mod recover;
pub mod restore;
pub mod saved;
pub mod shutdown;
pub mod store;
pub mod wall_clock;
