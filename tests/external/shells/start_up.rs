//! An injected shell reads the files that it would have read, and no others.

use std::fs;

use super::session::Home;

/// A home in which each file adds its name to `$seen`.
fn home_with(files: &[&str]) -> Home {
    files.iter().fold(Home::new(), |home, name| home.file(name, &format!("seen=\"$seen {name}\"\n")))
}

#[test]
fn bash_reads_the_files_that_its_options_name() {
    let cases = [
        ("bash -i", ".bashrc"),
        ("bash --noprofile", ".bashrc"),
        ("bash --norc", ""),
        ("bash --noprofile --norc -i", ""),
        ("bash --rcfile 'my rc'", "my rc"),
        ("bash --init-file '~/my rc'", "my rc"),
        ("bash --rcfile missing", ""),
        ("bash --rcfile 'my rc' --norc", ""),
        ("bash -il", ".bash_login"),
        ("bash --login --norc", ".bash_login"),
        ("bash --noprofile -l", ""),
    ];
    for (command, files) in cases {
        let mut session = home_with(&[".bashrc", ".bash_login", ".profile", "my rc"]).start(command);
        assert_eq!(session.run("echo $seen"), (files.into(), 0), "{command}");
        assert_eq!(session.output("env | grep -E '^(LOCKPANE|ENV|PROMPT_COMMAND)'"), "", "{command}");
    }
}

#[test]
fn bash_ends_up_with_the_options_and_variables_that_it_would_have_had() {
    const DUMP: &str =
        "{ shopt; set -o; echo $HISTFILE $MAILCHECK $ENV $hooked $0; printenv ENV; } | sed \"s,$HOME,,\" >dump";
    let home = || Home::new().env("ENV", "mine").env("PROMPT_COMMAND", "hooked=yes");
    // On macOS a login shell is imitated.
    let login = (!cfg!(target_os = "macos")).then_some("bash -l");
    for command in ["bash", "bash --norc", "bash --noediting"].into_iter().chain(login) {
        let mut injected = home().start(command);
        injected.run(DUMP);
        let mut plain = home().spawn(&command.split(' ').collect::<Vec<_>>());
        plain.send(&format!("{DUMP}; echo done-$?\r"));
        plain.wait_for("the dump", |it| it.screen().contains("done-0"));
        let [injected, plain] = [&injected, &plain].map(|it| fs::read_to_string(it.home.path("dump")).unwrap());
        assert_eq!(injected, plain, "{command}");
    }
}

#[test]
fn bash_keeps_a_long_history_that_its_login_files_ask_for() {
    let home = Home::new().file(".profile", "HISTSIZE=5000").file(".bash_history", &"old\n".repeat(2000));
    assert_eq!(home.start("bash -l").output("history | grep -c 'old$'"), "2000");
}

#[test]
fn zsh_reads_its_files_from_the_users_zdotdir() {
    let files = [".zshenv", ".zprofile", ".zshrc", ".zlogin", "z/.zshenv", "z/.zshrc"];
    let cases = [
        ("zsh", false, ".zshenv .zshrc rcs:on"),
        ("zsh -il", false, ".zshenv .zprofile .zshrc .zlogin rcs:on"),
        ("zsh -i", true, "z/.zshenv z/.zshrc rcs:on z"),
        ("zsh -f", false, "rcs:off"),
        ("zsh -fl", true, "rcs:off z"),
    ];
    for (command, own_folder, expected) in cases {
        let home = if own_folder { home_with(&files).env("ZDOTDIR", "z") } else { home_with(&files) };
        let line = "echo ${=seen} rcs:$options[rcs] $(printenv ZDOTDIR) $(env | grep ^LOCKPANE)";
        assert_eq!(home.start(command).output(line), expected, "{command}");
    }
    let moved = home_with(&files).file(".zshenv", "ZDOTDIR=~/z");
    assert_eq!(moved.start("zsh").output("echo ${=seen}"), "z/.zshrc");
}

#[test]
fn fish_and_powershell_keep_the_meaning_of_their_options() {
    let home = || {
        Home::new()
            .file(".config/fish/config.fish", "set seen config")
            .file(".config/powershell/profile.ps1", "$seen = 1")
    };
    let cases = [
        ("fish -l -C 'set -a seen option'", "config option."),
        ("fish --no-config", "."),
        ("pwsh -NoLogo -NoProfile", "."),
        ("pwsh -Login", "1."),
    ];
    for (command, expected) in cases {
        assert_eq!(home().start(command).output("echo \"$seen.\""), expected, "{command}");
    }
}
