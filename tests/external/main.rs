//! Tests that need installed programs or the shared test data. Run them with `cargo test --test external`.

mod acp_agents;
mod acp_sdk;
mod agents;
mod agents_conversations;
mod agents_drive;
mod agents_launcher;
mod agents_typed;
mod agents_waiting;
mod authoring;
mod autofix;
mod confine;
mod confine_agents;
mod confine_git;
mod confine_home;
mod confine_jobs;
mod confine_network;
mod confine_packages;
mod confine_state;
mod detect_recordings;
mod disks;
mod guard;
mod hooks;
mod languages;
mod launchers;
mod mcp;
mod navigate;
mod network;
mod own_commands;
#[allow(dead_code)]
#[path = "../e2e/plugins_probe.rs"]
mod plugins_probe;
mod programs;
mod recordings;
mod recovery;
mod registries;
mod remote;
mod shells;
mod sshd;
#[path = "../support/mod.rs"]
mod support;
mod undo_agents;
mod worktree_agents;
mod worktree_confine;
mod worktree_gh;

use std::path::PathBuf;

/// The folder of test data that is kept outside the repository.
fn shared() -> PathBuf {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let folder = std::env::var_os("LOCKPANE_SHARED").map_or_else(beside, PathBuf::from);
    assert!(folder.is_dir(), "no test data at {}: set LOCKPANE_SHARED to its folder", folder.display());
    folder
}
