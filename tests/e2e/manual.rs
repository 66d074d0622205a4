//! Help, completions and man pages.

use std::process::Command;

use crate::support::TestServer;

/// What bash offers for the last of `words`.
fn offered(server: &TestServer, words: &[&str]) -> Vec<String> {
    let script = server.write("completions.bash", server.ok(&["completions", "bash"]));
    let complete = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _lockpane lockpane "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\n' "${COMPREPLY[@]}""#;
    let output = Command::new("bash").args(["-c", complete]).arg(script).arg("lockpane").args(words).output().unwrap();
    String::from_utf8(output.stdout).unwrap().split_whitespace().map(String::from).collect()
}

#[test]
fn completions_offer_commands_and_flags_and_nothing_hidden() {
    let server = TestServer::new();
    assert_eq!(offered(&server, &["capture-"]), ["capture-pane"]);
    assert_eq!(offered(&server, &["capture-pane", "--scr"]), ["--scrollback"]);
    assert_eq!(offered(&server, &["plugin", "gr"]), ["grant"]);
    assert_eq!(offered(&server, &["spa"]), ["spawn"]);
    assert_eq!(offered(&server, &["_"]), [""; 0]);
}

#[test]
fn help_lists_a_plugins_commands_while_it_is_enabled() {
    let server = TestServer::new();
    assert!(server.ok(&["--help"]).contains("Give an agent a branch and a worktree"));
    server.ok(&["plugin", "disable", "worktree"]);
    assert!(!server.ok(&["--help"]).contains("Give an agent a branch and a worktree"));
    assert_eq!(offered(&server, &["workt"]), [""; 0]);
}

#[test]
fn there_is_a_man_page_for_each_command() {
    let server = TestServer::new();
    assert!(server.ok(&["man"]).contains(".TH lockpane 1"));
    server.ok(&["man", "pages"]);
    for page in ["lockpane.1", "lockpane-send-keys.1", "lockpane-plugin-grant.1", "lockpane-spawn.1"] {
        assert!(server.path("home/project/pages").join(page).is_file(), "{page}");
    }
    assert!(!server.path("home/project/pages/lockpane-__compile.1").exists());
}
