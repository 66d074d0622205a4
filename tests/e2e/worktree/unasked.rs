//! What the person has agreed to once, the guard does not ask about again.

use super::*;

const COPY: &str = "cp ../project/.env .env";

fn trusting_a_copy_of_env(server: TestServer) -> TestServer {
    server.write("home/project/.gitignore", ".env\n");
    server.write("home/project/.env", "A=1\n");
    set_up_with(&server, COPY);
    let server = server.started();
    server.ok(&["worktree", "trust", COPY]);
    server
}

#[test]
fn a_trusted_set_up_command_is_not_asked_about_again() {
    let server = trusting_a_copy_of_env(with_repository());
    server.ok(&["worktree", "new", "a"]);
    server.type_line(1, "lockpane worktree new b; echo status-$?");
    server.wait_for(1, "status-0");
    assert_eq!(read(&server, "home/project.a/.env") + &read(&server, "home/project.b/.env"), "A=1\nA=1\n");

    // The trust is for the set-up command alone, whatever else looks like it.
    let _agent = server.spawn(&["worktree", "new", "c", "--agent", "sh", "--", "-c", COPY]);
    server.ok(&["deny", &server.next_approval()["id"].to_string()]);
    server.type_line(1, &format!("lockpane new-tab -e LOCKPANE_TRUSTED_SET_UP=1 -- sh -c '{COPY}'"));
    assert_has(&server.next_approval()["resource"], "LOCKPANE_TRUSTED_SET_UP=1 sh -c");
}

#[test]
fn a_rule_that_denies_a_trusted_set_up_command_still_holds() {
    let rule = "[[plugins.guard.rule]]\nid = 'mine'\nverdict = 'deny'\nreason = 'No copies'\ncommands = ['cp']\n";
    let server = trusting_a_copy_of_env(with_repository().config(rule));
    assert_has(server.fails(3, &["worktree", "new", "a"]), "No copies");
}

#[test]
fn a_pane_removes_a_clean_worktree_with_a_submodule_unasked() {
    let server = with_repository();
    add_submodule(&server);
    let server = server.started();
    server.type_line(1, "lockpane worktree new -d fix && lockpane worktree remove fix; echo status-$?");
    server.wait_for(1, "status-0");
}
