//! Shell integration in real shells. Needs bash, zsh, fish and pwsh on `PATH`; put other versions first to try those.

mod session;
mod start_up;

use std::fs;
use std::path::Path;

use lockpane_system::shell::Shell;
use session::{Home, Session};

/// One shell, set up as someone's own: a two-line prompt that shows the last status, and hooks that write to `hooks`.
struct Setup {
    shell: Shell,
    program: &'static str,
    rc_file: &'static str,
    rc: &'static str,
    /// The prompt's last line after a failure with status 3.
    failed_prompt: &'static str,
    load_script: &'static str,
    /// Typed on three lines, and prints `1` and `2`.
    multi_line: &'static str,
    /// Wraps the prompt as a virtual environment does.
    prefix_prompt: &'static str,
}

const BASH: Setup = Setup {
    shell: Shell::Bash,
    program: "bash",
    rc_file: ".bashrc",
    rc: r#"set -u
alias printf=false history=false
draw() { PS1="top\n${venv-}mine $?> "; echo prompt >> ~/hooks; echo noise; }
PROMPT_COMMAND=draw
trap '[[ $BASH_COMMAND == *"exit 3"* ]] && echo command >> ~/hooks' DEBUG
"#,
    failed_prompt: "mine 3>",
    load_script: "source ~/script.ps1",
    multi_line: "for i in 1 2; do\recho $i\rdone\r",
    prefix_prompt: "venv='(venv) '",
};

const ZSH: Setup = Setup {
    shell: Shell::Zsh,
    program: "zsh",
    rc_file: ".zshrc",
    rc: r#"setopt no_unset ksh_arrays warn_create_global
alias print=false
draw() { PS1=$'top\n'"${venv-}mine $?> "; echo prompt >> ~/hooks; }
precmd() { echo noise; }
note() { echo command >> ~/hooks; echo noise; }
precmd_functions=(draw) preexec_functions=(note)
"#,
    ..BASH
};

const FISH: Setup = Setup {
    shell: Shell::Fish,
    program: "fish",
    rc_file: ".config/fish/config.fish",
    rc: r#"function fish_prompt; printf 'top\nmine %s> ' $status; end
function on_prompt --on-event fish_prompt; echo prompt >> ~/hooks; end
function on_command --on-event fish_preexec; echo command >> ~/hooks; end
set fish_autosuggestion_enabled 0
"#,
    multi_line: "for i in 1 2\recho $i\rend\r",
    prefix_prompt: "functions -c fish_prompt old; function fish_prompt; old | string replace mine '(venv) mine'; end",
    ..BASH
};

const POWERSHELL: Setup = Setup {
    shell: Shell::PowerShell,
    program: "pwsh",
    rc_file: ".config/powershell/profile.ps1",
    rc: r#"Set-StrictMode -Version Latest
function prompt { $ok = $?; 'prompt' >> ~/hooks; Write-Host top; "mine $ok> " }
Set-PSReadLineOption -PredictionSource None -AddToHistoryHandler { 'command' >> ~/hooks; $true }
"#,
    failed_prompt: "mine False>",
    load_script: ". ~/script.ps1",
    multi_line: "foreach ($i in 1, 2) {\recho $i\r}\r",
    prefix_prompt: r#"$old = $function:prompt; function prompt { "(venv) $(& $old)" }"#,
};

impl Setup {
    /// Every shell's script is `script.ps1`, because only PowerShell minds the name.
    fn home(&self) -> Home {
        Home::new().file(self.rc_file, self.rc).file("script.ps1", self.shell.script())
    }

    fn start(&self) -> Session {
        self.home().start(self.program)
    }
}

macro_rules! for_every_shell {
    ($($test:ident),* $(,)?) => {
        for_every_shell!(@one bash BASH $($test)*);
        for_every_shell!(@one zsh ZSH $($test)*);
        for_every_shell!(@one fish FISH $($test)*);
        for_every_shell!(@one powershell POWERSHELL $($test)*);
    };
    (@one $module:ident $setup:ident $($test:ident)*) => {
        mod $module {
            $(#[test] fn $test() { super::$test(&super::$setup) })*
        }
    };
}

for_every_shell!(
    commands_are_reported_with_the_users_prompt_and_hooks_in_place,
    an_abandoned_or_empty_line_is_no_command,
    the_folder_is_reported_whatever_its_name,
    loading_twice_doubles_nothing,
    children_inherit_nothing,
    the_script_is_inert_in_another_terminal,
);

fn commands_are_reported_with_the_users_prompt_and_hooks_in_place(setup: &Setup) {
    let mut session = setup.start();
    assert_eq!(session.terminal.shell(), Some(setup.program));
    assert_eq!(session.run("echo 'a;b  %41 é你 & \\z'; echo two"), ("a;b  %41 é你 & \\z\ntwo".into(), 0));
    assert_eq!(session.run("sh -c 'printf unended; exit 3'"), ("unended".into(), 3));
    assert!(session.prompt().ends_with(setup.failed_prompt), "{}", session.describe());
    let hooks = fs::read_to_string(session.home.path("hooks")).unwrap();
    assert!(hooks.ends_with("prompt\ncommand\nprompt\n"), "{hooks}");

    let (command, output, status) = session.enter(setup.multi_line);
    let words = |text: &str| text.replace(';', " ").split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!((words(&command), output.as_str(), status), (words(setup.multi_line), "1\n2", 0));

    session.run(setup.prefix_prompt);
    assert_eq!(session.run("echo again"), ("again".into(), 0));
    assert!(session.prompt().starts_with("(venv) mine"), "{}", session.describe());
}

fn an_abandoned_or_empty_line_is_no_command(setup: &Setup) {
    let mut session = setup.start();
    session.run("sh -c 'exit 2'");
    session.press("\r");
    session.send("echo never");
    session.wait_for("the typing", |it| it.screen().ends_with("echo never"));
    session.interrupt();
    session.press("\r");
    assert_eq!(session.run("echo next"), ("next".into(), 0));
    assert_eq!(session.terminal.commands_started(), 2);
}

fn the_folder_is_reported_whatever_its_name(setup: &Setup) {
    let mut session = setup.start();
    for name in ["a b;c", "100%41 #?&", "é你 $x"] {
        let path = session.home.path(name);
        fs::create_dir(&path).unwrap();
        let literally = if setup.shell == Shell::PowerShell { "-LiteralPath " } else { "" };
        session.run(&format!("cd {literally}'{}'", path.display()));
        assert_eq!(session.terminal.cwd().map(|cwd| cwd.path.as_str()), path.to_str());
    }
}

fn loading_twice_doubles_nothing(setup: &Setup) {
    let mut session =
        setup.home().file(setup.rc_file, &format!("{}{}\n", setup.rc, setup.load_script)).start(setup.program);
    session.run(setup.load_script);
    let before = session.raw.len();
    assert_eq!(session.output("echo once"), "once");
    let since_output = &session.raw[before..][session.raw[before..].find("\x1b]133;C").unwrap()..];
    for mark in ["133;C", "133;D", "9001;ShellType"] {
        assert_eq!(since_output.matches(mark).count(), 1, "{mark}: {since_output:?}");
    }
    let prompt = since_output.split("133;B").next().unwrap();
    assert_eq!(prompt.matches("133;A").count(), 1, "{prompt:?}");
}

fn children_inherit_nothing(setup: &Setup) {
    let mut session = setup.home().env("PS1", "exported> ").env("PROMPT_COMMAND", ":").start(setup.program);
    session.run("env > env.txt");
    let env = fs::read_to_string(session.home.path("env.txt")).unwrap();
    assert!(env.contains("HOME="));
    // A shell may name the folder that it is installed in, and ours has the project's name.
    let env = std::env::var("LOCKPANE_TOOLS").map_or(env.clone(), |tools| env.replace(&tools, ""));
    for line in env.lines().filter(|line| !line.starts_with("PATH=")) {
        assert!(!["lockpane", "133;", "zdotdir"].iter().any(|trace| line.to_lowercase().contains(trace)), "{line}");
    }
}

fn the_script_is_inert_in_another_terminal(setup: &Setup) {
    let rc = format!("{}{}\n", setup.rc, setup.load_script);
    let mut session = setup.home().file(setup.rc_file, &rc).env("TERM_PROGRAM", "another").spawn(&[setup.program]);
    session.wait_for("the prompt", |it| it.screen().contains("mine"));
    assert!(!session.raw.contains("aid=") && !session.raw.contains("9001"), "{}", session.describe());
}

#[test]
fn the_innermost_shell_is_known_and_each_level_keeps_its_own_commands() {
    let mut home = Home::new();
    for setup in [BASH, ZSH, FISH] {
        let script = format!("script.{}", setup.program);
        home =
            home.file(&script, setup.shell.script()).file(setup.rc_file, &format!("{}source ~/{script}\n", setup.rc));
    }
    let mut session = home.start("bash");
    for inner in ["zsh", "fish", "bash"] {
        session.press(&format!("{inner}\r"));
        assert_eq!(session.terminal.shell(), Some(inner));
        assert_eq!(session.run("cd /; sh -c 'echo inside; exit 4'"), ("inside".into(), 4));
    }
    for (inner, outer) in [("bash", "fish"), ("fish", "zsh"), ("zsh", "bash")] {
        session.send("exit 7\r");
        session.wait_for("the outer shell", |it| {
            it.terminal.shell() == Some(outer) && it.terminal.prompt_input().is_some()
        });
        let last = session.terminal.last_command().unwrap();
        assert_eq!((last.command.as_str(), last.exit_code), (inner, Some(7)), "{}", session.describe());
    }
    assert_eq!(Path::new(&session.terminal.cwd().unwrap().path), session.home.path(""));
}

#[cfg(target_os = "linux")]
#[test]
fn a_prompt_costs_no_fork() {
    for setup in [BASH, ZSH, FISH] {
        let mut session = setup.start();
        session.run("sh -c true");
        let before = session.child_faults();
        (0..3).for_each(|_| session.press("\r"));
        assert!(before > 0 && session.child_faults() == before, "{}", setup.program);
    }
}

#[test]
fn the_status_and_last_argument_survive_the_prompt() {
    for setup in [BASH, ZSH] {
        let mut session = Home::new().file(setup.rc_file, "").start(setup.program);
        session.run("true | sh -c 'exit 5'");
        let statuses = if setup.shell == Shell::Bash { "${PIPESTATUS[*]}" } else { "$pipestatus" };
        assert_eq!(session.output(&format!("echo $? {statuses}")), "5 0 5");
        session.run(": last");
        assert_eq!(session.output("echo $_"), "last");
    }
}

#[test]
fn a_syntax_error_is_a_failed_command() {
    for (setup, expected) in [(BASH, 2), (ZSH, 1)] {
        let mut session = Home::new().file(setup.rc_file, "").start(setup.program);
        session.run("true");
        let (output, status) = session.run("echo )");
        assert!(output.contains("error near") && status == expected, "{}", session.describe());
    }
}

#[test]
fn lines_entered_together_are_all_reported() {
    for setup in [BASH, ZSH, FISH] {
        let mut session = setup.start();
        session.send("\x1b[200~echo a\recho b\x1b[201~\r");
        session.wait_for("the second line to end", |it| {
            it.terminal.last_command().is_some_and(|last| it.terminal.command_output(&last).trim_end().ends_with('b'))
        });
        // Older versions of bash run their prompt hooks between the lines, which makes two commands of them.
        let commands: Vec<_> = session.terminal.commands().map(|block| block.command).collect();
        assert_eq!(commands.join("\n"), "echo a\necho b", "{}", setup.program);
    }
}

#[test]
fn zsh_reports_each_end_once_as_its_options_and_hooks_change() {
    let mut session = Home::new().file(".zshrc", "PROMPT_EOL_MARK='<eol>'").start("zsh");
    assert_eq!(session.run("printf a; false"), ("a".into(), 1));
    assert!(session.screen().contains("a<eol>"));
    let reset = "precmd_functions=() preexec_functions=()";
    let late_theme = "theme() { PS1='new> ' }; precmd_functions+=(theme)";
    for line in ["unsetopt prompt_sp", "setopt prompt_sp", "PROMPT_EOL_MARK=", reset, late_theme, "true"] {
        assert_eq!(session.run(&format!("{line}; sh -c 'exit 3'")).1, 3, "{line}");
        assert_eq!(session.raw.matches("133;D").count(), session.raw.matches("133;C").count(), "{line}");
    }
}

#[test]
fn powershell_tells_a_failed_cmdlet_from_an_earlier_program() {
    let mut session = POWERSHELL.start();
    for (line, status) in [("sh -c 'exit 3'", 3), ("Get-Item nothing", 1), ("sh -c 'exit 3'", 3), ("throw 'x'", 1)] {
        assert_eq!(session.run(line).1, status, "{line}");
    }
    assert_eq!(session.run("echo \"$? $LASTEXITCODE $($Error.Count)\""), ("False 3 2".into(), 0));
}

#[test]
fn bash_never_reports_a_stale_line_from_its_history() {
    let settings = [
        "HISTCONTROL=ignoreboth:erasedups",
        "HISTIGNORE='*echo*'",
        "set +o history",
        "HISTSIZE=0",
        "HISTSIZE=2 HISTTIMEFORMAT='%F '",
        "shopt -u cmdhist",
        "shopt -u promptvars",
        "HISTCONTROL=ignorespace PROMPT_COMMAND='history -s other'",
    ];
    for setting in settings {
        let mut session = Home::new().file(".bashrc", setting).file(".bash_history", "stale\n").start("bash");
        for word in [" echo a", "echo b", "echo b", "echo c", " echo d", "echo b"] {
            assert_eq!(session.output(word), word[word.len() - 1..], "{setting}");
        }
    }
}

#[test]
fn bash_keeps_working_as_its_hooks_are_changed() {
    let mut session = Home::new().file(".bashrc", "set -u; trap 'echo trapped' ERR").start("bash");
    let changes = [
        (r#"PROMPT_COMMAND="${PROMPT_COMMAND:+$PROMPT_COMMAND;}seen=a\$?""#, "a0"),
        (r#"PROMPT_COMMAND="$PROMPT_COMMAND; seen+=b""#, "a0b"),
        (r#"PROMPT_COMMAND="seen=c; $PROMPT_COMMAND"; PS1="(x) $PS1""#, "a0b"),
    ];
    for (change, seen) in changes {
        session.press(&format!("{change}\r"));
        assert_eq!(session.run("echo $seen"), (seen.into(), 0));
        assert_eq!(session.run("sh -c 'exit 3'"), ("trapped".into(), 3));
    }
    assert_eq!(session.screen().matches("trapped").count(), changes.len());
    assert_eq!(session.output("echo \"$PS1\" | grep -o '133;[AB]' | xargs"), "133;A 133;B");
    for line in ["PROMPT_COMMAND=true", "unset PROMPT_COMMAND", "true"] {
        assert_eq!(session.run(&format!("{line}; sh -c 'exit 4'")).1, 4, "{line}");
    }
}

#[test]
fn bash_runs_an_array_of_hooks_and_leaves_them_the_statuses_of_a_pipeline() {
    let rc = r#"first() { a=${PIPESTATUS[*]}; }; PROMPT_COMMAND=(first 'b=$?')"#;
    let mut session = Home::new().file(".bashrc", rc).start("bash");
    assert_eq!(session.run("false | sh -c 'exit 3'").1, 3);
    // Before 5.1, bash runs only the first element.
    let (seen, _) = session.run("echo $((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)):$a:$b");
    assert!(seen == "1:1 3:3" || seen == "0:3:", "{seen}");
}

#[test]
fn a_debug_trap_that_the_last_hook_arms_fires_for_the_typed_command() {
    let rc = r#"trap '[[ ${armed-} ]] && armed= first=$BASH_COMMAND' DEBUG; PROMPT_COMMAND='armed=1'"#;
    let mut session = Home::new().file(".bashrc", rc).start("bash");
    for _ in 0..2 {
        assert_eq!(session.output("echo \"$first\""), "echo \"$first\"");
    }
}

#[test]
fn bash_without_ps0_marks_commands_from_the_debug_trap() {
    let as_version_three = Shell::Bash.script().replace("BASH_VERSINFO[0] * 100", "300");
    for rc in [BASH.rc, "shopt -s extdebug 2>/dev/null"] {
        let rc = format!("{rc}\n{as_version_three}");
        let mut session = Home::new().file(".bashrc", &rc).start("bash");
        assert_eq!(session.run("echo a; sh -c 'exit 3' last"), ("a".into(), 3));
        session.press("\r");
        assert_eq!(session.run("echo $? | cat"), ("3".into(), 0));
        assert_eq!(session.run("echo b >/dev/null"), (String::new(), 0));
        assert_eq!(session.terminal.commands_started(), 3);
    }
}
