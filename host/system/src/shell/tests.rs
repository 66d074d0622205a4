use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use super::*;

fn words(command: &str) -> Vec<String> {
    command.split_whitespace().map(String::from).collect()
}

#[test]
fn anything_but_an_interactive_start_of_a_known_shell_is_left_alone() {
    let commands = [
        "",
        "sh",
        "bashful",
        "vim bash",
        "bash -c ls",
        "bash -lic ls",
        "bash script.sh",
        "bash -l script.sh",
        "bash --rcfile",
        "bash --posix",
        "bash --version",
        "bash -r",
        "zsh -fc ls",
        "zsh -f script.zsh",
        "fish -c ls",
        "fish -C",
        "fish script.fish",
        "pwsh -Command ls",
        "pwsh -NoProfile script.ps1",
        "pwsh login",
    ];
    let folder = tempfile::tempdir().unwrap();
    for command in commands {
        let (mut argv, mut env) = (words(command), BTreeMap::new());
        inject(&mut argv, &mut env, folder.path()).unwrap();
        assert_eq!((argv, env), (words(command), BTreeMap::new()));
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_script_is_rewritten_only_when_it_differs() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("integration.fish");
    let inode_after_injecting = || {
        inject(&mut words("/usr/bin/fish -l"), &mut BTreeMap::new(), folder.path()).unwrap();
        assert_eq!(fs::read_to_string(&script).unwrap(), Shell::Fish.script());
        fs::metadata(&script).unwrap().ino()
    };
    let first = inode_after_injecting();
    assert_eq!(inode_after_injecting(), first);
    fs::write(&script, "from another version").unwrap();
    assert_ne!(inode_after_injecting(), first);
}

#[test]
fn a_folder_that_cannot_be_written_is_named_and_the_command_still_stands() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for command in ["bash -l", "zsh -f", "fish", "pwsh"] {
        let (mut argv, mut env) = (words(command), BTreeMap::new());
        let error = inject(&mut argv, &mut env, file.path()).unwrap_err();
        assert!(error.to_string().contains(file.path().to_str().unwrap()), "{error}");
        assert_eq!((argv, env), (words(command), BTreeMap::new()));
    }
}

#[test]
fn a_shell_is_named_in_any_case_or_by_its_path() {
    assert_eq!("PowerShell".parse(), Ok(Shell::PowerShell));
    assert_eq!("/bin/zsh".parse(), Ok(Shell::Zsh));
    assert!("tcsh".parse::<Shell>().unwrap_err().to_string().contains("choose bash, zsh, fish or pwsh"));
}
