//! Takes an agent's arguments apart, to run it again with the same flags on a conversation that it has had.
//!
//! Invariant: no word is added but those that name the conversation, and the first prompt is never sent again.

use crate::{Agent, is_id};

/// An agent's options, as lists split by spaces, in which a final `*` stands for any text. One that is not listed
/// takes one value, unless an option follows it.
struct Options {
    switches: &'static str,
    several_values: &'static str,
    /// Their value is the conversation's id.
    naming: &'static str,
    /// They start a new conversation from the one that is named.
    forking: &'static str,
    /// They apply to the first launch only.
    once: &'static str,
    /// With one of these options or subcommands it has no conversation in the pane.
    headless: &'static str,
}

fn options(agent: Agent) -> Options {
    match agent {
        Agent::Claude => Options {
            switches: "--allow-account-switch --allow-dangerously-* --ax-screen-reader --bare --brief --chrome -c \
                       --continue --dangerously-* --disable-slash-commands --exclude-dynamic-* --fork-session \
                       --forward-subagent-text --ide --include-* --no-* --restricted --safe-mode --strict-mcp-config \
                       --tmux --verbose",
            several_values: "--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools \
                             --file --mcp-config --tools",
            naming: "-r --resume --session-id",
            forking: "--fork-session",
            once: "-c --continue --file --from-pr --teleport --tmux -w --worktree",
            headless: "-p --print --bg --background mcp",
        },
        Agent::Codex => Options {
            switches: "--all --approve-for-me --cloud --dangerously-* --full-auto --last --no-* --oss --search \
                       --strict-config --worktree --yolo",
            several_values: "-i --image",
            naming: "resume",
            forking: "fork",
            once: "--all -i --image --last --worktree",
            headless: "exec e review app-server",
        },
        Agent::Copilot => Options {
            switches: "--allow-all* --assisted-approval --autopilot --banner --continue --disable-builtin-mcps \
                       --disable-client-telemetry --disallow-temp-dir --enable-all-* --enable-memory --experimental \
                       --fleet --no-* --plain-diff --plan --remote --remote-export --screen-reader --share-gist \
                       --trust-folder --yolo",
            several_values: "--allow-tool --allow-url --available-tools --deny-tool --deny-url --excluded-tools \
                             --secret-env-vars",
            naming: "-r --resume --session-id",
            forking: "",
            once: "--attachment --connect --continue -i --interactive -n --name",
            headless: "-p --prompt --acp",
        },
        Agent::Gemini => Options {
            switches: "--accept-raw-output-risk -d --debug --no-* --raw-output -s --sandbox --screen-reader \
                       --skip-trust -y --yolo",
            several_values: "--admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions \
                             --include-directories --policy",
            naming: "-r --resume --session-id",
            forking: "",
            once: "-i --prompt-interactive --session-file -w --worktree",
            headless: "-p --prompt --acp --experimental-acp",
        },
        Agent::Opencode => Options {
            switches: "--auto -c --continue --fork --mdns --mini --no-* --print-logs --pure --standalone",
            several_values: "--cors",
            naming: "-s --session",
            forking: "--fork",
            once: "-c --continue --prompt",
            headless: "acp run serve web",
        },
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandLine {
    /// The options that hold for every launch, with their values, in order.
    pub flags: Vec<String>,
    /// The conversation that it was started on.
    pub id: Option<String>,
    pub is_headless: bool,
}

impl CommandLine {
    pub fn parse(agent: Agent, arguments: &[String]) -> Self {
        let (options, mut line, mut is_fork) = (options(agent), Self::default(), false);
        let mut words = arguments.iter().take_while(|word| *word != "--").filter(|word| !word.is_empty()).peekable();
        while let Some(word) = words.next() {
            let (name, joined) = word.split_once('=').map_or((&**word, None), |(name, value)| (name, Some(value)));
            let is_in = |list: &str| {
                list.split_whitespace().any(|it| it.strip_suffix('*').map_or(it == name, |it| name.starts_with(it)))
            };
            let is_option = word.starts_with('-');
            let most_values = match () {
                () if joined.is_some() || is_in(options.switches) || !(is_option || is_in(options.naming)) => 0,
                // A short option with its value attached.
                () if is_option && !word.starts_with("--") && word.len() > 2 => 0,
                () if is_in(options.several_values) => usize::MAX,
                () => 1,
            };
            // A prompt in Markdown can start with a dash too.
            let is_value = |word: &&String| !word.starts_with('-') || word.starts_with("- ");
            let values: Vec<_> = std::iter::from_fn(|| words.next_if(is_value)).take(most_values).collect();
            line.is_headless |= is_in(options.headless);
            is_fork |= is_in(options.forking);
            if is_in(options.naming) {
                let is_relative = |id: &str| id == "latest" || id.bytes().all(|byte| byte.is_ascii_digit());
                let id = joined.or(values.first().map(|id| id.as_str()));
                line.id = id.filter(|id| is_id(id) && !is_relative(id)).map(String::from);
            } else if is_option && !is_in(options.once) && !is_in(options.forking) {
                line.flags.extend([word].into_iter().chain(values).cloned());
            }
        }
        line.id.take_if(|_| is_fork);
        line
    }
}

impl Agent {
    /// The arguments that take up conversation `id` again.
    pub fn resuming(self, id: &str, flags: &[String]) -> Vec<String> {
        match self {
            Self::Claude | Self::Gemini => [flags, &["--resume".into(), id.into()]].concat(),
            Self::Codex => [&["resume".into(), id.into()], flags].concat(),
            Self::Copilot => [flags, &[format!("--resume={id}")]].concat(),
            Self::Opencode => [flags, &["--session".into(), id.into()]].concat(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Agent::*;

    #[test]
    fn flags_are_kept_and_the_prompt_and_the_old_conversation_are_not() {
        let cases = [
            (Claude, "--model x", "--model x --resume new", None),
            (Claude, "--verbose hello --add-dir a b --model=x", "--verbose --add-dir a b --model=x --resume new", None),
            (Claude, "--settings {} -- --not-a-flag", "--settings {} --resume new", None),
            (
                Claude,
                "-r old --dangerously-skip-permissions go",
                "--dangerously-skip-permissions --resume new",
                Some("old"),
            ),
            (Claude, "--resume old --fork-session", "--resume new", None),
            (Claude, "--resume --model x -c", "--model x --resume new", None),
            (Codex, "--no-daemon -c a=b resume old go", "resume new --no-daemon -c a=b", Some("old")),
            (Codex, "resume --last -mx go", "resume new -mx", None),
            (Codex, "fork old", "resume new", None),
            (Copilot, "--interactive=go --allow-all-tools --resume=old", "--allow-all-tools --resume=new", Some("old")),
            (Gemini, "-y -i go --resume latest", "-y --resume new", None),
            (Opencode, "--prompt=go -m a/b -s ses_1", "-m a/b --session new", Some("ses_1")),
        ];
        for (agent, old, new, id) in cases {
            let line = CommandLine::parse(agent, &old.split(' ').map(String::from).collect::<Vec<_>>());
            assert_eq!((agent.resuming("new", &line.flags).join(" "), line.id.as_deref()), (new.into(), id), "{old}");
            assert!(!line.is_headless, "{old}");
        }
        for (agent, word) in [(Claude, "-p"), (Codex, "exec"), (Gemini, "--acp"), (Opencode, "run")] {
            assert!(CommandLine::parse(agent, &[word.into(), "go".into()]).is_headless, "{word}");
        }
    }
}
