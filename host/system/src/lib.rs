//! What lockpane needs of the machine, apart from running panes.

pub mod background;
pub mod config;
pub mod log;
pub mod os;
pub mod shell;
