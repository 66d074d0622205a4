//! Takes an agent's arguments apart, to run it again with the same flags on a conversation that it has had.
//!
//! Invariant: no word is added but those that name the conversation, and the first prompt is never sent again.

use crate::{Agent, is_id};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandLine {
    /// The options that hold for every launch, with their values, in order.
    pub flags: Vec<String>,
    /// The conversation that it was started on.
    pub id: Option<String>,
    /// The first word that is neither an option nor a value.
    pub subcommand: Option<String>,
    /// It takes up a conversation that it does not name, and does nothing that could not be done twice.
    pub continuing: Option<Vec<String>>,
    pub is_headless: bool,
    pub is_serving: bool,
}

impl CommandLine {
    pub fn parse(agent: &Agent, arguments: &[String]) -> Self {
        let (options, mut line) = (&agent.command, Self::default());
        let (mut is_fork, mut continues, mut repeatable) = (false, false, Vec::new());
        let mut words = arguments.iter().take_while(|word| *word != "--").filter(|word| !word.is_empty()).peekable();
        while let Some(word) = words.next() {
            let (name, joined) = word.split_once('=').map_or((&**word, None), |(name, value)| (name, Some(value)));
            let is_in = |list: &[String]| {
                list.iter().any(|it| it.strip_suffix('*').map_or(it == name, |it| name.starts_with(it)))
            };
            let (is_option, names) =
                (word.starts_with('-'), is_in(&options.naming) || is_in(options.resume.as_slice()));
            let is_switch = is_in(&options.switches) || is_in(&options.continuing);
            let most_values = match () {
                () if joined.is_some() || is_switch || !(is_option || names) => 0,
                // This is a short option with its value attached.
                () if is_option && !word.starts_with("--") && word.len() > 2 => 0,
                () if is_in(&options.several_values) => usize::MAX,
                () => 1,
            };
            // A prompt in Markdown can start with a dash too.
            let is_value = |word: &&String| !word.starts_with('-') || word.starts_with("- ");
            let values: Vec<_> = std::iter::from_fn(|| words.next_if(is_value)).take(most_values).collect();
            line.is_headless |= is_in(&options.headless);
            line.is_serving |= is_in(&options.serving);
            is_fork |= is_in(&options.forking);
            line.subcommand = line.subcommand.take().or_else(|| (!is_option).then(|| word.clone()));
            let whole = || [word].into_iter().chain(values.iter().copied()).cloned();
            if names || is_in(&options.continuing) {
                let is_relative = |id: &str| id == "latest" || id.bytes().all(|byte| byte.is_ascii_digit());
                let id = joined.or(values.first().map(|id| id.as_str()));
                (line.id, continues) = (id.filter(|id| is_id(id) && !is_relative(id)).map(String::from), true);
                repeatable.extend(whole());
            } else if is_option && !is_in(&options.once) && !is_in(&options.forking) {
                line.flags.extend(whole());
                repeatable.extend(whole());
            }
        }
        line.id.take_if(|_| is_fork);
        line.continuing = (continues && line.id.is_none() && !is_fork).then_some(repeatable);
        line
    }
}

impl Agent {
    /// The arguments that take up conversation `id` again, if the agent can.
    pub fn resuming(&self, id: &str, flags: &[String]) -> Option<Vec<String>> {
        let word = self.command.resume.clone()?;
        let is_subcommand = !word.starts_with('-');
        let naming = if self.command.joins_id { vec![format!("{word}={id}")] } else { vec![word, id.into()] };
        Some(if is_subcommand { [&naming, flags] } else { [flags, &naming] }.concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(agent: &str, line: &str) -> (&'static Agent, CommandLine) {
        let agent = crate::Catalog::bundled().named(agent).unwrap();
        (agent, CommandLine::parse(agent, &line.split(' ').map(String::from).collect::<Vec<_>>()))
    }

    #[test]
    fn flags_are_kept_and_the_prompt_and_the_old_conversation_are_not() {
        let cases = [
            ("claude", "--model x", "--model x --resume new", None),
            (
                "claude",
                "--verbose hello --add-dir a b --model=x",
                "--verbose --add-dir a b --model=x --resume new",
                None,
            ),
            ("claude", "--settings {} -- --not-a-flag", "--settings {} --resume new", None),
            (
                "claude",
                "-r old --dangerously-skip-permissions go",
                "--dangerously-skip-permissions --resume new",
                Some("old"),
            ),
            ("claude", "--resume old --fork-session", "--resume new", None),
            ("claude", "--resume --model x -c", "--model x --resume new", None),
            ("codex", "--no-daemon -c a=b resume old go", "resume new --no-daemon -c a=b", Some("old")),
            ("codex", "resume --last -mx go", "resume new -mx", None),
            ("codex", "fork old", "resume new", None),
            (
                "copilot",
                "--interactive=go --allow-all-tools --resume=old",
                "--allow-all-tools --resume=new",
                Some("old"),
            ),
            ("gemini", "-y -i go --resume latest", "-y --resume new", None),
            ("opencode", "--prompt=go -m a/b -s ses_1", "-m a/b --session new", Some("ses_1")),
            ("pi", "-e x.js -c --thinking high go", "-e x.js --thinking high --session new", None),
            ("qwen", "--yolo -i go -r old", "--yolo --resume new", Some("old")),
            ("kimi", "--auto -S session_1", "--auto --session new", Some("session_1")),
            ("grok", "--always-approve go -w b", "--always-approve --resume new", None),
            ("cline", "-i go --auto-approve false --id 1_a", "--auto-approve false --id new", Some("1_a")),
        ];
        for (agent, old, new, id) in cases {
            let (agent, line) = parse(agent, old);
            assert_eq!(
                (agent.resuming("new", &line.flags).unwrap().join(" "), line.id.as_deref()),
                (new.into(), id),
                "{old}"
            );
            assert!(!line.is_headless, "{old}");
        }
        for (agent, word) in [("claude", "-p"), ("codex", "exec"), ("gemini", "-p"), ("opencode", "run")] {
            assert!(parse(agent, &format!("{word} go")).1.is_headless, "{word}");
        }
    }

    #[test]
    fn a_launch_that_continues_a_conversation_can_be_repeated_without_its_prompt() {
        let cases = [
            ("claude", "--model x -c go", Some("--model x -c")),
            ("codex", "resume --last", Some("resume --last")),
            ("claude", "-c --fork-session", None),
            ("claude", "--model x", None),
        ];
        for (agent, old, expected) in cases {
            assert_eq!(parse(agent, old).1.continuing.map(|words| words.join(" ")).as_deref(), expected, "{old}");
        }
    }
}
