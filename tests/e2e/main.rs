//! The product as people use it: the real binary, real terminals, real shells and real components.

mod audit;
mod authoring;
mod authoring_tests;
mod authzen;
mod capabilities;
mod capabilities_callers;
mod capabilities_outside;
mod client;
mod client_drawing;
mod confine;
mod copy;
mod detect;
mod gate;
mod guard;
mod hooks;
mod hooks_integrate;
mod hooks_spawn;
mod hooks_stand_in;
mod keys;
mod machine_policy;
mod mouse;
mod plugins;
mod plugins_faults;
mod plugins_probe;
mod process;
mod prompt;
mod prompting;
mod record;
mod remote;
mod sessions;
#[path = "../support/mod.rs"]
mod support;
mod ui;
mod waiting;
mod workspace;
mod worktree;
