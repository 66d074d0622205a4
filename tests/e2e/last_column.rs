//! Text that reaches the last column of a pane.

use crate::support::TestServer;

#[test]
fn erasing_to_the_end_of_a_full_row_keeps_its_last_character() {
    let server = TestServer::start();
    // As `grep --color` marks a match, and as a progress line is redrawn.
    let text = r"0123456789abcdef\e[31m\e[Kghij\e[m\e[Kklm\nABCDEFGHIJKLMNOPQRST\e[J\nend";
    let pane = server.open(&["new-tab", "--size", "20x6", "--keep", "--", "printf", text]);
    assert!(server.wait_for(pane, "end").starts_with("0123456789abcdefghij\nklm\nABCDEFGHIJKLMNOPQRST\nend"));
}
