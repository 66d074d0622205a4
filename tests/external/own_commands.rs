//! A `lockpane` command that the person types counts as theirs in each real shell, and nothing else in the pane does.

use serde_json::json;

use crate::plugins_probe::assert_has;
use crate::support::{TestClient, TestServer, eventually};

/// A pane may not do this unasked.
const READ: &str = "lockpane capture-pane -t 1";

struct Shell {
    server: TestServer,
    client: TestClient,
    pane: u32,
}

impl Shell {
    /// Pane 1 shows `far-42`, and the shell is in a tab of its own.
    fn open(command: &[&str]) -> Self {
        let mut server = TestServer::new();
        server.env.insert("POWERSHELL_UPDATECHECK".into(), "Off".into());
        server.write("home/.zshrc", "PS1='test$ '");
        server.write("home/.config/fish/config.fish", "function fish_prompt; echo 'test$ '; end");
        let profile = "function prompt { 'test$ ' }; Set-PSReadLineOption -PredictionSource None";
        server.write("home/.config/powershell/profile.ps1", profile);
        let server = server.started();
        server.ok(&["run", "-t", "1", "seq 60; echo far-$((6 * 7))"]);
        let (client, pane) = (server.attach(150, 50), server.open(&[&["new-tab"], command].concat()));
        server.wait_for(pane, r"test\$$");
        client.wait_for("the new tab", |screen| !screen.contains("far-42"));
        Self { server, client, pane }
    }

    /// Presses the keys, and returns what the command printed. `is_asked` says whether it raises a request.
    #[track_caller]
    fn press(&self, keys: &str, is_asked: bool) -> String {
        let screen = || self.server.screen(self.pane);
        self.client.send("\x0c");
        eventually("a clear screen", || (screen().trim() == "test$").then_some(()));
        self.client.send(keys);
        let (mut was_asked, mut has_left) = (false, false);
        let shown = eventually(&format!("{keys:?} to end"), || {
            if let Some(request) = self.server.json(&["approvals"]).get(0) {
                assert!(is_asked, "{keys:?} raised {request}");
                was_asked |= self.server.run(&["deny", &request["id"].to_string()]).status == 0;
            }
            let shown = screen();
            has_left |= shown.trim() != "test$";
            (has_left && shown.trim_end().ends_with("\ntest$") && was_asked == is_asked).then_some(shown)
        });
        assert!(!is_asked || !shown.contains("far-42"), "{keys:?}:\n{shown}");
        shown
    }

    #[track_caller]
    fn runs(&self, line: &str) -> String {
        self.press(&format!("{line}\r"), false)
    }

    #[track_caller]
    fn asks(&self, line: &str) {
        self.press(&format!("{line}\r"), true);
    }

    fn script(&self, name: &str, text: &str) -> String {
        self.server.script(name, text).display().to_string()
    }

    fn tells_the_person_from_what_they_start(&self) {
        assert_has(self.runs(READ), "far-42");
        assert_has(self.runs(&format!("{READ} | grep far")), "far-42");
        assert_has(self.runs("lockpane info"), "caller: person");
        for line in [
            "rename-pane -t 1 'a b'",
            "send-keys -t 1 x",
            "audit",
            "answers",
            "conversations",
            "plugin disable autofix",
        ] {
            self.runs(&format!("lockpane {line}"));
        }
        assert_eq!(self.server.pane(1)["name"], "a b");
        // The same line with a mistake mended, and recalled.
        assert_has(self.press("lockpane capture-pan -t 1\x1b[D\x1b[D\x1b[D\x1b[D\x1b[De\r", false), "far-42");
        assert_has(self.press("\x1b[A\r", false), "far-42");

        self.asks(&self.script("plain", &format!("{READ}; true")));
        self.asks(&self.script("replaced", &format!("exec {READ}")));
        self.asks(&format!("sh -c '{READ}'"));
    }

    /// From here on, only a line that was typed key by key counts.
    fn tells_a_line_that_another_pane_has_helped_with(&self) {
        self.server.write("lp/config.toml", "[gate.panes]\npane-input = 'always'");
        self.server.ok(&["reload-config"]);
        let helper = format!("lockpane send-keys -t {} -l ' '", self.pane);
        self.runs("cd .");
        self.server.ok(&["send-keys", "-t", "1", "C-u"]);
        self.server.ok(&["run", "-t", "1", &helper]);
        self.client.type_line(READ);
        self.server.ok(&["deny", &self.server.next_approval()["id"].to_string()]);
        self.server.wait_for(self.pane, r"said no[^$]*test\$$");
        assert_has(self.runs(READ), "far-42");
        self.press("\x1b[A\r", true);
    }
}

fn check(shell: &str, sourced: &str, eval: &str, hook: &str) {
    let shell = Shell::open(&["--", shell]);
    shell.tells_the_person_from_what_they_start();
    let file = shell.server.write(&format!("home/{sourced}"), READ);
    shell.asks(&format!("{} {}", if sourced.ends_with(".ps1") { "." } else { "source" }, file.display()));
    shell.asks(&format!("{eval} '{READ}'"));
    shell.tells_a_line_that_another_pane_has_helped_with();
    shell.client.send("\x0c");
    shell.client.type_line(&hook.replace("READ", READ));
    assert_has(&shell.server.next_approval()["subject"], "pane:");
}

#[test]
fn in_bash() {
    check("bash", "sourced", "eval", "hook() { true; READ; }; PROMPT_COMMAND=hook");
}

#[test]
fn in_zsh() {
    check("zsh", "sourced", "eval", "precmd() { true; READ; }");
}

#[test]
fn in_fish() {
    check("fish", "sourced", "eval", "function hook --on-event fish_prompt; READ; end");
}

#[test]
fn in_powershell() {
    check("pwsh", "sourced.ps1", "Invoke-Expression", "function prompt { $null; READ }");
}

#[test]
fn loops_and_lines_typed_ahead_count_and_a_mention_is_good_for_one_run() {
    let shell = Shell::open(&[]);
    assert_eq!(
        shell.runs("for pane in 1 1; do lockpane capture-pane -t $pane | grep far-; done").matches("far-42").count(),
        2
    );
    shell.press(&format!("sleep 1\r{READ} >ahead\r{READ} >>ahead\r"), false);
    let ahead = || std::fs::read_to_string(shell.server.path("home/project/ahead")).unwrap_or_default();
    eventually("both to run", || (ahead().matches("far-42").count() == 2).then_some(()));
    let file = shell.server.write("home/sourced", READ);
    shell.asks(&format!("{READ} >/dev/null; source {}", file.display()));
    shell.runs(&format!("false && {READ}"));
    shell.asks(&format!("source {}", file.display()));
    // A script can print the shell's marks, with any text in them.
    let forged = format!(r"printf '\e]133;D\a\e]133;A\a\e]133;B\a\e]133;C;cmdline_url=%s\a' '{READ}'; {READ}");
    shell.asks(&format!("source {}", shell.server.write("home/forged", forged).display()));
    shell.press("\x1b[A\r", true);
}

#[test]
fn subshells_and_several_lines_count_unless_they_define_a_hook() {
    for name in ["bash", "zsh"] {
        let shell = Shell::open(&["--", name]);
        assert_has(shell.runs(&format!("x=$({READ} 2>&1 | grep far-); echo $x")), "far-42");
        assert_has(shell.runs(&format!("(cd /; env A=1 {READ} | grep far-)")), "far-42");
        let looped = shell.runs(&format!("for i in 1 2; do\r{READ} | grep far-\rdone"));
        assert_eq!(looped.matches("far-42").count(), 2, "{looped}");
        shell
            .asks(&format!("{}; false && lockpane capture-pane $X", shell.script("replaced", &format!("exec {READ}"))));
    }
    let shell = Shell::open(&["--", "fish"]);
    shell.client.send(format!("function hook --on-event fish_prompt\r{READ}\rend\r"));
    assert_has(&shell.server.next_approval()["subject"], "pane:");
}

#[test]
fn what_a_job_has_read_neither_counts_nor_spoils_the_next_line() {
    let shell = Shell::open(&[]);
    let reads = |keys: &str| {
        shell.client.type_line("head -1");
        eventually("the job", || (shell.server.pane(shell.pane)["label"] == "head").then_some(()));
        shell.client.send(keys);
        eventually("its end", || (shell.server.pane(shell.pane)["label"] == "bash").then_some(()));
    };
    reads(&format!("{READ}\r"));
    shell.server.type_line(shell.pane, READ);
    shell.server.ok(&["deny", &shell.server.next_approval()["id"].to_string()]);
    shell.server.wait_for(shell.pane, r"said no[^$]*test\$$");
    reads("\x04");
    assert_has(shell.runs(READ), "far-42");
}

#[test]
fn what_widens_trust_answers_or_ends_the_session_takes_one_key() {
    let shell = Shell::open(&[]);
    for line in ["kill-server", "plugin disable guard", "plugin revoke agents launchers"] {
        shell.asks(&format!("lockpane {line}"));
    }
    shell.runs("lockpane integrate claude --yes >/dev/null");
    shell.asks("lockpane integrate claude --undo --yes >/dev/null");
    shell.runs("lockpane plugin revoke autofix ui");
    shell.asks("lockpane plugin grant autofix ui");

    // A request about pane 2 would lapse as soon as a command started there.
    shell.server.type_line(1, "lockpane kill-pane -t 1");
    let id = shell.server.next_approval()["id"].to_string();
    shell.client.type_line(&format!("lockpane deny {id}"));
    shell.client.wait_for_text("A command that you typed in pane 2 wants to refuse a request");
    shell.client.wait_for_text("C-b y yes");
    shell.client.prefix("y");
    eventually("both to go", || (shell.server.json(&["approvals"]) == json!([])).then_some(()));
    assert_has(shell.runs("lockpane attach"), "already");
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_in_a_confined_pane_counts() {
    Shell::open(&["--confine", crate::confine::WITH_PROMPT]).asks(READ);
}
