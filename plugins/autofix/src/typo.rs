//! Mends a mistyped command name without asking anyone. No I/O.
//!
//! Invariant: one word of the command line is replaced, by a known name. The output only says which word.

use lockpane_sdk::pane_read::CommandBlock;

/// What a shell exits with when it finds no such command.
const NOT_FOUND: i32 = 127;

/// Said by `sudo` and PowerShell, which exit with 1.
const COMPLAINTS: [&str; 2] = ["command not found", "not recognized as"];

/// The word after one of these is a command's name too.
const LEAD_INS: [&str; 12] =
    ["sudo", "doas", "time", "env", "nohup", "exec", "command", "if", "then", "else", "do", "!"];

const BUILTINS: &str = "cd echo exit export source history alias unalias unset type jobs pushd popd umask ulimit";

/// Commonest first, which settles a tie. One of these that is not installed is missing, not mistyped.
const WELL_KNOWN: &str = "git ls cd cat grep make cargo npm python3 python node docker ssh vim echo exit clear curl sudo \
    mkdir cp mv less find pip pip3 npx pnpm yarn bun deno go rustc java javac ruby perl php lua gcc clang cmake ninja \
    kubectl helm terraform nvim nano emacs code tmux htop btop tree wget rsync zip unzip tar sed awk jq yq rg fd fzf bat \
    gh uv apt dnf yum brew snap man top ping dig zsh fish psql mysql sqlite3 pytest tsc just claude codex gemini";

/// A guess at one of these could do harm, and is left to the agent.
const NEVER_GUESSED: [&str; 11] =
    ["rm", "dd", "shred", "mkfs", "kill", "pkill", "killall", "halt", "reboot", "poweroff", "shutdown"];

const KEY_ROWS: [&str; 3] = ["qwertyuiop", "asdfghjkl", "zxcvbnm"];

/// No name is longer, and comparing takes time.
const MAX_NAME_BYTES: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Typo {
    pub typed: String,
    pub meant: String,
    /// The whole line, mended.
    pub command: String,
}

/// `programs` is called only if a name was not found.
pub fn find(block: &CommandBlock, programs: impl FnOnce() -> Vec<String>) -> Option<Typo> {
    let is_complaint =
        |line: &&str| block.exit_code == Some(NOT_FOUND) || COMPLAINTS.iter().any(|complaint| line.contains(complaint));
    let complaints: Vec<&str> = block.output.lines().rev().take(30).filter(is_complaint).collect();
    let is_blamed = |name: &str| complaints.iter().any(|line| line.split(|c| !is_name_part(c)).any(|it| it == name));
    let blamed: Vec<_> = names_in(&block.command).into_iter().filter(|(_, name)| is_blamed(name)).collect();
    if blamed.is_empty() || block.command.contains(char::is_control) {
        return None;
    }
    let programs = programs();
    let plain = programs.iter().map(String::as_str).filter(|name| name.chars().all(is_name_part));
    let known: Vec<&str> = plain.chain(BUILTINS.split(' ')).collect();
    let (at, typed) = blamed.into_iter().find(|(_, name)| !known.contains(name))?;
    let meant = nearest(typed, &known)?;
    let command = [&block.command[..at], &meant, &block.command[at + typed.len()..]].concat();
    Some(Typo { typed: typed.into(), meant, command })
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._+-".contains(c)
}

/// The bare words that stand where a command's name does, each with its offset.
fn names_in(line: &str) -> Vec<(usize, &str)> {
    let (mut names, mut start, mut expects_name) = (Vec::new(), 0, true);
    let (mut quote, mut is_escaped) = (None, false);
    for (at, c) in line.char_indices().chain([(line.len(), ' ')]) {
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' if quote != Some('\'') => is_escaped = true,
            _ if quote.is_some() => quote = quote.filter(|&open| open != c),
            '\'' | '"' => quote = Some(c),
            ' ' | ';' | '|' | '&' | '(' | ')' => {
                let word = &line[start..at];
                if expects_name && !word.is_empty() && !word.contains('=') && !LEAD_INS.contains(&word) {
                    let is_bare = word.len() <= MAX_NAME_BYTES && word.chars().all(is_name_part);
                    names.extend(is_bare.then_some((start, word)));
                    expects_name = false;
                }
                (start, expects_name) = (at + 1, expects_name || !matches!(c, ' ' | ')'));
            }
            _ => {}
        }
    }
    names
}

fn nearest(typed: &str, known: &[&str]) -> Option<String> {
    let fame = |name: &str| WELL_KNOWN.split_whitespace().position(|it| it == name);
    if fame(typed).is_some() {
        let with_version = format!("{typed}3");
        return known.contains(&&with_version[..]).then_some(with_version);
    }
    let guessable = || known.iter().copied().filter(|name| !NEVER_GUESSED.contains(name));
    let slips = guessable().filter_map(|name| Some((slip(typed, name)?, fame(name).unwrap_or(usize::MAX), name)));
    // As in `cd..` and `ls-la`.
    let with_space = || {
        let (name, rest) = typed.split_at(typed.find(['.', '-'])?);
        let is_short = rest == ".." || rest.starts_with('-') && rest.len() <= 4;
        (is_short && fame(name).is_some() && guessable().any(|it| it == name)).then(|| format!("{name} {rest}"))
    };
    slips.min().map(|(.., name)| name.to_owned()).or_else(with_space)
}

/// How unlikely it is that `typed` was meant as `name`, if it is likely at all. Most short words are one letter away
/// from some program, so the shorter the word, the fewer kinds of slip count.
fn slip(typed: &str, name: &str) -> Option<u8> {
    if typed.len().abs_diff(name.len()) > 2 {
        return None;
    }
    let (typed, name) = (typed.to_ascii_lowercase(), name.to_ascii_lowercase());
    let changed: Vec<(char, char)> = typed.chars().zip(name.chars()).filter(|(ours, its)| ours != its).collect();
    let starts_alike = typed[..1] == name[..name.len().min(1)];
    match (strsim::osa_distance(&typed, &name), typed.len() == name.len(), &changed[..]) {
        (0, ..) => Some(0),
        (1, true, [_, _]) => Some(1),
        (1, true, &[(ours, its)]) if typed.len() >= 3 && are_neighbours(ours, its) => Some(2),
        (1, true, _) => (typed.len() >= 5 && starts_alike).then_some(3),
        (1, false, _) => (typed.len() >= 4 || typed.len() == 3 && starts_alike).then_some(2),
        (2, ..) => (typed.len() >= 7 && starts_alike).then_some(4),
        _ => None,
    }
}

fn are_neighbours(one: char, other: char) -> bool {
    KEY_ROWS.iter().any(|row| row.find(one).zip(row.find(other)).is_some_and(|(a, b)| a.abs_diff(b) == 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROGRAMS: &str = "git gio ls rm zip true tee make python3 grep docker kubectl bash sh sudo cat deploy;x";

    fn mended(command: &str, output: &str, exit_code: i32) -> Option<String> {
        let (command, output) = (command.into(), output.into());
        let block = CommandBlock { command, output, exit_code: Some(exit_code), cwd: None, has_marks: true };
        find(&block, || PROGRAMS.split(' ').map(String::from).collect()).map(|typo| typo.command)
    }

    #[test]
    fn a_slip_is_mended_and_a_missing_program_is_not() {
        let cases = [
            ("gti", Some("git")),
            ("sl", Some("ls")),
            ("GIT", Some("git")),
            ("gut", Some("git")),
            ("gitt", Some("git")),
            ("mak", Some("make")),
            ("dcoker", Some("docker")),
            ("kubeclt", Some("kubectl")),
            ("kubbecl", Some("kubectl")),
            ("exot", Some("exit")),
            ("python", Some("python3")),
            ("cd..", Some("cd ..")),
            ("ls-la", Some("ls -la")),
            ("rg", None),
            ("mr", None),
            ("pip", None),
            ("tree", None),
            ("git", None),
            ("docker-compose", None),
            ("deployx", None),
            ("frobnicate", None),
        ];
        for (typed, expected) in cases {
            let found = mended(&format!("{typed} x"), &format!("bash: {typed}: command not found"), 127);
            assert_eq!(found, expected.map(|name| format!("{name} x")), "{typed}");
        }
    }

    #[test]
    fn only_the_name_that_the_shell_blames_is_replaced() {
        let cases = [
            ("gti log gti", "zsh: command not found: gti", 127, Some("git log gti")),
            ("gti", "fish: Unknown command: gti", 127, Some("git")),
            ("gti", "bash: gti: Befehl nicht gefunden", 127, Some("git")),
            ("gti", "gti: The term 'gti' is not recognized as a name of a cmdlet", 1, Some("git")),
            ("sudo gti", "sudo: gti: command not found", 1, Some("sudo git")),
            ("A='é gti' gti", "sh: 1: gti: not found", 127, Some("A='é gti' git")),
            ("cat \"; gerp\"|gerp x", "bash: gerp: command not found", 127, Some("cat \"; gerp\"|grep x")),
            ("bash a && gti", "bash: gti: command not found", 127, Some("bash a && git")),
            ("make gti", "sh: gti: command not found", 127, None),
            ("./gti", "bash: ./gti: No such file or directory", 127, None),
            ("gti", "gti: bad option", 2, None),
            ("gti\nls", "bash: gti: command not found", 127, None),
        ];
        for (command, output, exit_code, expected) in cases {
            assert_eq!(mended(command, output, exit_code).as_deref(), expected, "{command}");
        }
    }
}
