//! The `navigate` starter with real vim, set up as its README says.

use crate::support::starters::{PATIENT_KEYS, readme_block};
use crate::support::{TestServer, eventually};

#[test]
fn the_keys_move_between_vims_windows_and_on_to_the_next_pane_and_back() {
    let server = TestServer::new().config(PATIENT_KEYS).started();
    server.write("home/.vimrc", format!("set noswapfile\n{}", readme_block("navigate", "vim")));
    server.install_as_its_readme_says("navigate");
    let client = server.attach_to_prompt(160, 24);
    client.prefix("%");
    server.wait_for_focus(2);
    server.wait_for(2, r"test\$$");
    client.send("\x08");
    server.wait_for_focus(1);
    client.type_line("vim -O one two");
    client.wait_for_text("|~");

    // In insert mode Ctrl-h rubs out, which shows that vim has the key. Ctrl-\ Ctrl-n leaves that mode.
    client.send("ileftx\x08\x1c\x0e\x0ciright\x1c\x0e");
    client.wait_for("text in both windows", |screen| screen.contains("left ") && screen.contains("|right"));
    assert_eq!(server.pane(1)["focused"], true);

    client.send("\x0c");
    server.wait_for_focus(2);
    client.send("echo shell-$((6 * 7))\r");
    client.wait_for_text("shell-42");

    // Back in vim, the window is the one that was left. Beyond the leftmost there is no pane.
    client.send("\x08A-again\x1c\x0e\x08\x08A-again\x1c\x0e:xa\r");
    let saved = |name: &str| std::fs::read_to_string(server.path("home/project").join(name)).ok();
    eventually("both files", || (saved("one")? == "left-again\n" && saved("two")? == "right-again\n").then_some(()));

    server.type_line(1, "echo back-$((6 * 7))");
    client.wait_for_text("back-42");
    client.send("\x0c");
    server.wait_for_focus(2);
    assert_eq!(server.json(&["approvals"]), serde_json::json!([]));
}
