//! Wrappers stay first on `PATH` in each real shell, and work in a confined pane.

use std::fs;

use crate::support::TestServer;

const PRINTS: &str = r#"echo "real $1 ${3-} $((6 * 7))""#;

#[test]
fn an_agent_that_a_start_up_file_puts_on_the_path_is_wrapped_in_each_shell() {
    let mut server = TestServer::new();
    server.env.insert("POWERSHELL_UPDATECHECK".into(), "Off".into());
    fs::create_dir(server.path("home/my tools")).unwrap();
    fs::rename(server.script("claude", PRINTS), server.path("home/my tools/claude")).unwrap();
    server.write("home/.bashrc", "PS1='test$ '; PATH=~/'my tools':$PATH");
    server.write("home/.zshrc", "PS1='test$ '; setopt nounset ksharrays; PATH=~/'my tools':$PATH");
    let fish = "function fish_prompt; echo 'test$ '; end; set -gx PATH ~/'my tools' $PATH";
    server.write("home/.config/fish/config.fish", fish);
    let pwsh = "function prompt { 'test$ ' }; $env:PATH = \"$HOME/my tools:$env:PATH\"";
    server.write("home/.config/powershell/profile.ps1", pwsh);
    let server = server.started();
    for shell in ["bash", "zsh", "fish", "pwsh"] {
        let pane = server.open(&["new-tab", "--", shell]);
        server.wait_for(pane, r"test\$$");
        server
            .type_line(pane, r#"claude first; sh -c 'echo "wrappers: $(echo $PATH | grep -o -e -launchers | wc -l)"'"#);
        let screen = server.wait_for(pane, r"wrappers: \d");
        assert!(screen.contains("real --settings first 42") && screen.contains("wrappers: 1"), "{shell}:\n{screen}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_agent_in_a_confined_pane_is_wrapped_with_no_question() {
    let server = TestServer::new();
    server.script("claude", PRINTS);
    let server = server.started();
    let pane = server.open(&["new-tab", "--confine", crate::confine::WITH_PROMPT]);
    server.wait_for(pane, r"test\$$");
    server.type_line(pane, "claude first");
    server.wait_for(pane, "real --settings first 42");
}
