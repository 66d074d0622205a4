//! The subcommands: their help, and the options and operands that each takes.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use lexopt::{Arg, Parser, ValueExt};

/// (short name, long name, what its value is called, help). An empty text means that it has none.
type Flag = (&'static str, &'static str, &'static str, &'static str);

pub struct Command {
    pub name: &'static str,
    operands: &'static str,
    most_operands: usize,
    about: &'static str,
    flags: &'static [Flag],
    json: &'static str,
    example: &'static str,
}

const BASE: Flag = ("", "--base", "BRANCH", "Start from, and later merge into, this branch [default: the current one]");
const CONFINE: Flag = ("", "--confine", "", "Let the set-up command and the agent write only to the worktree");
const UNATTENDED: Flag = ("", "--unattended", "", "Confine them, and answer the agent's own prompts");
const ALLOW: Flag =
    ("", "--allow", "HOST[:PORT]", "With --confine, let them reach this host unasked. It can be repeated");
const READABLE: Flag = ("", "--readable", "PATH", "With --confine, let them read this too. It can be repeated");
const PUBLISH: Flag =
    ("", "--publish", "PORT", "With --confine, let this machine reach a server there. It can be repeated");
const CWD: Flag = ("-c", "--cwd", "DIR", "A folder in the repository [default: the current one]");
const NAME: Flag = ("-n", "--name", "NAME", "A name for the pane");
const NO_FOCUS: Flag = ("-d", "--no-focus", "", "Leave the focus where it is");
const MADE: &str = "{id, branch, base, path, agent, hooks}";

pub const SPAWN: Command = Command {
    name: "spawn",
    operands: "AGENT --worktree BRANCH [PROMPT] [-- AGENT_ARGS...]",
    most_operands: 2,
    about: "Start a coding agent in a worktree and workspace of its own, and print the pane's id",
    flags: &[
        ("", "--worktree", "BRANCH", "The branch to make, or to check out"),
        BASE,
        CONFINE,
        UNATTENDED,
        ALLOW,
        READABLE,
        PUBLISH,
        CWD,
        NAME,
        NO_FOCUS,
    ],
    json: MADE,
    example: "claude --worktree fix-login 'Make the login test pass'",
};

pub const SUBCOMMANDS: [Command; 8] = [
    Command {
        name: "worktree new",
        operands: "BRANCH [PROMPT] [-- AGENT_ARGS...]",
        most_operands: 2,
        about: "Make a branch, a worktree and a workspace, and print the pane's id",
        flags: &[
            ("-a", "--agent", "AGENT", "Start this agent there, in place of a shell"),
            BASE,
            CONFINE,
            UNATTENDED,
            ALLOW,
            READABLE,
            PUBLISH,
            CWD,
            NAME,
            NO_FOCUS,
        ],
        json: MADE,
        example: "fix-login --agent claude 'Make the login test pass'",
    },
    Command {
        name: "worktree list",
        operands: "",
        most_operands: 0,
        about: "List this repository's worktrees, or all of them from outside a repository",
        flags: &[("", "--refresh", "", "Ask gh now, even if it has been asked lately")],
        json: "[{branch, base, path, panes, added, removed, uncommitted, uncounted, pull_request, error}]",
        example: "--refresh",
    },
    Command {
        name: "worktree diff",
        operands: "[BRANCH]",
        most_operands: 1,
        about: "Show all that a worktree has changed since its base, committed or not",
        flags: &[("", "--stat", "", "Only count each file's lines")],
        json: "{branch, base, files: [{path, added, removed, untracked}], uncounted, patch}",
        example: "fix-login --stat",
    },
    Command {
        name: "worktree commit",
        operands: "[BRANCH] --message TEXT",
        most_operands: 1,
        about: "Commit everything in a worktree, new files included, but for what looks secret",
        flags: &[
            ("-m", "--message", "TEXT", "The commit message"),
            ("", "--include", "PATH", "Commit this file or folder even if it looks secret. It can be repeated"),
        ],
        json: "{branch, commit, left_out}",
        example: "fix-login -m 'Keep the session across a redirect'",
    },
    Command {
        name: "worktree merge",
        operands: "[BRANCH]",
        most_operands: 1,
        about: "Merge a worktree's branch into its base. From a pane, this waits for your yes",
        flags: &[],
        json: "{branch, base, commit}",
        example: "fix-login",
    },
    Command {
        name: "worktree pr",
        operands: "[BRANCH]",
        most_operands: 1,
        about: "Push a worktree's branch and open its pull request with gh. From a pane, this waits for your yes",
        flags: &[
            ("", "--title", "TEXT", "Its title [default: from the commits]"),
            ("", "--draft", "", "Open it as a draft"),
        ],
        json: "{branch, url}",
        example: "fix-login --draft",
    },
    Command {
        name: "worktree remove",
        operands: "[BRANCH]",
        most_operands: 1,
        about: "Remove a worktree with its workspace and branch, unless work would be lost",
        flags: &[
            ("", "--keep-branch", "", "Keep the branch, so that its commits need not have been merged"),
            (
                "-f",
                "--force",
                "",
                "Discard unfinished work, an agent's turn, and the ignored files that a refusal named",
            ),
            (
                "",
                "--discard-all",
                "",
                "Like --force, for ignored files not yet named too. From a pane, both need your yes",
            ),
        ],
        json: "{branch, path, notes}",
        example: "fix-login",
    },
    Command {
        name: "worktree trust",
        operands: "COMMAND",
        most_operands: 1,
        about: "Let this repository's set-up command run in new worktrees, as long as it is exactly COMMAND",
        flags: &[("", "--forget", "", "Trust none, in place of COMMAND")],
        json: "{repository, command}",
        example: "'npm ci'",
    },
];

pub fn overview() -> String {
    let rows = SUBCOMMANDS.iter().map(|command| {
        let name = command.name.trim_start_matches("worktree ");
        format!("  {name:<7} {}\n", command.about.split(". ").next().unwrap_or_default())
    });
    format!(
        "Give each agent a git worktree of its own, and take its work to a merge or a pull request\n\n\
         Usage: lockpane worktree COMMAND\n\nCommands:\n{}\n\
         Without BRANCH, a command means the worktree that it is run in. Each has --help and --json.\n\
         To review an agent's work, press the prefix and then `g` in its pane.\n",
        rows.collect::<String>()
    )
}

#[derive(Debug, Default, PartialEq)]
pub struct Arguments {
    operands: Vec<String>,
    /// Each option's values, by its long name. An option that takes no value has an empty one.
    options: BTreeMap<&'static str, Vec<String>>,
    /// What followed `--`.
    pub rest: Vec<String>,
}

impl Arguments {
    pub fn operand(&self, index: usize) -> Option<&str> {
        self.operands.get(index).map(String::as_str)
    }

    pub fn value(&self, long: &str) -> Option<&str> {
        self.values(long).last().map(String::as_str)
    }

    pub fn values(&self, long: &str) -> &[String] {
        self.options.get(long).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, long: &str) -> bool {
        self.options.contains_key(long)
    }
}

impl Command {
    /// Returns `None` if the words ask for help.
    pub fn parse(&self, words: &[String]) -> Result<Option<Arguments>, String> {
        let arguments = self.read(Parser::from_args(words)).map_err(|error| match error {
            lexopt::Error::UnexpectedOption(option) => format!("there is no option {option:?}"),
            lexopt::Error::UnexpectedValue { option, .. } => format!("{option} takes no value"),
            other => other.to_string(),
        })?;
        match arguments.as_ref().and_then(|arguments| arguments.operand(self.most_operands)) {
            Some(extra) => Err(format!("unexpected argument {extra:?} (put text with spaces in quotes)")),
            None => Ok(arguments),
        }
    }

    fn read(&self, mut parser: Parser) -> Result<Option<Arguments>, lexopt::Error> {
        let mut arguments = Arguments::default();
        loop {
            if let Some(mut words) = parser.try_raw_args() {
                if words.next_if(|word| word == "--").is_some() {
                    let rest =
                        if self.operands.contains("-- ") { &mut arguments.rest } else { &mut arguments.operands };
                    rest.extend(words.map(|word| word.to_string_lossy().into_owned()));
                } else if let Some(text) = words.next_if(is_prose) {
                    arguments.operands.push(text.string()?);
                    continue;
                }
            }
            let option = match parser.next()? {
                None => return Ok(Some(arguments)),
                Some(Arg::Short('h') | Arg::Long("help")) => return Ok(None),
                Some(Arg::Short(letter)) => format!("-{letter}"),
                Some(Arg::Long(name)) => format!("--{name}"),
                Some(Arg::Value(operand)) => {
                    arguments.operands.push(operand.string()?);
                    continue;
                }
            };
            let flag = self.flags.iter().find(|(short, long, ..)| [*short, *long].contains(&option.as_str()));
            let &(_, long, takes, _) = flag.ok_or(lexopt::Error::UnexpectedOption(option))?;
            let value = match takes {
                "" => String::new(),
                _ => parser.value().map_err(|_| format!("{long} needs a {takes}"))?.string()?,
            };
            arguments.options.entry(long).or_default().push(value);
        }
    }

    pub fn help(&self) -> String {
        let Self { name, operands, about, example, .. } = self;
        let json = format!("Print {}", self.json);
        let flags =
            self.flags.iter().copied().chain([("", "--json", "", &json[..]), ("-h", "--help", "", "Print help")]);
        let row = |(short, long, takes, help): (&str, &str, &str, &str)| {
            let short = if short.is_empty() { String::new() } else { format!("{short},") };
            format!("  {short:<3} {:<18} {help}\n", format!("{long} {takes}"))
        };
        let flags: String = flags.map(row).collect();
        format!(
            "{about}\n\nUsage: lockpane {name} [OPTIONS] {operands}\n\nOptions:\n{flags}\nExample: lockpane {name} {example}\n"
        )
    }
}

/// A prompt may well start with a dash, as a list does. No option has a space in its name.
fn is_prose(word: &OsStr) -> bool {
    word.to_string_lossy().split('=').next().is_some_and(|name| name.contains(char::is_whitespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(words: &[&str]) -> Result<Option<Arguments>, String> {
        SPAWN.parse(&words.iter().map(|word| word.to_string()).collect::<Vec<_>>())
    }

    #[test]
    fn a_prompt_is_never_taken_for_an_option() {
        for prompt in ["- one\n- two", "--force it", "a=b", "--x y=z"] {
            let arguments = parse(&["a", prompt, "--worktree=b=c", "-d", "--", "-h"]).unwrap().unwrap();
            assert_eq!((arguments.operand(1), arguments.value("--worktree")), (Some(prompt), Some("b=c")));
            assert!(arguments.has("--no-focus") && arguments.rest == ["-h"]);
        }
    }

    #[test]
    fn short_options_can_be_joined_to_each_other_and_to_a_value() {
        let arguments = parse(&["a", "-dnfirst", "-c", "-odd"]).unwrap().unwrap();
        assert_eq!((arguments.value("--name"), arguments.value("--cwd")), (Some("first"), Some("-odd")));
        assert!(arguments.has("--no-focus"));
        assert_eq!(parse(&["a", "-dh"]), Ok(None));
    }

    #[test]
    fn a_mistake_is_named() {
        let cases: [(&[&str], &str); 4] = [
            (&["--nope"], "no option \"--nope\""),
            (&["a", "--worktree"], "--worktree needs a BRANCH"),
            (&["--confine=no"], "takes no value"),
            (&["a", "fix", "it"], "unexpected argument \"it\""),
        ];
        for (words, expected) in cases {
            assert!(parse(words).unwrap_err().contains(expected), "{words:?}");
        }
    }
}
