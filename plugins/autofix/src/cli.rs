//! `lockpane fix`: prints the advice that a card would hold, and runs nothing.

use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::{Caller, Error, PaneId, Result};
use serde_json::json;

use crate::advice::Advice;
use crate::inquiry::{self, Inquiry};

const WRONG_USAGE: u8 = 2;
const DENIED: u8 = 3;
const TIMED_OUT: u8 = 124;

const HELP: &str = "\
Suggest a fix for the command that has just failed in a pane, and run nothing

Usage: lockpane fix [OPTIONS] [HINT]...

Arguments:
  [HINT]...  What you wanted. With one, your agent is asked even about a mistyped name or a command that succeeded

Options:
  -t, --target <ID>  The pane [default: the caller's own, or else the focused one]
      --json         Print {kind: \"fix\", command, reason} or {kind: \"explain\", text}
  -h, --help         Print help

Example: lockpane fix -t 2 --json";

#[derive(Debug, Default, PartialEq)]
struct Arguments {
    pane: Option<PaneId>,
    hint: String,
    wants_help: bool,
}

pub async fn serve(Invocation { run, args, json, .. }: Invocation, from: Caller) -> Result {
    let end = |status, error| fail(run, json, status, &error);
    let arguments = match parse(&args) {
        Ok(Arguments { wants_help: true, .. }) => return commands::println(run, HELP),
        Ok(arguments) => arguments,
        Err(why) => return end(WRONG_USAGE, Error::Invalid(format!("{why}; see `lockpane fix --help`"))),
    };
    match advise(arguments, &from).await {
        Ok((advice, warning)) => {
            commands::println(run, if json { as_json(advice, warning) } else { as_text(advice, warning) })
        }
        Err(error @ Error::TimedOut(_)) => end(TIMED_OUT, error),
        Err(error @ Error::Denied(_)) => end(DENIED, error),
        Err(error) => end(1, error),
    }
}

/// With what a policy holds against the command.
async fn advise(Arguments { pane, hint, .. }: Arguments, from: &Caller) -> Result<(Advice, Option<String>)> {
    let pane = pane.or(from.pane()).ok_or_else(|| Error::NotFound("no pane has the focus; name one with -t".into()))?;
    let inquiry = Inquiry::open(pane, Some(from)).await?;
    if let Some(why) = inquiry.why_nothing_failed().await?.filter(|_| hint.is_empty()) {
        return Err(Error::NotFound(format!("nothing to fix in pane {pane}: {why}")));
    }
    let advice = match inquiry.typo().filter(|_| hint.is_empty()) {
        Some(typo) => typo.into(),
        None => inquiry.ask_agent(&hint).await?,
    };
    let Advice::Fix { command, .. } = &advice else { return Ok((advice, None)) };
    Ok(match from.judge_suggestion(pane, command).await {
        Ok(warning) => (advice, warning),
        Err(error) => (inquiry::refused(error)?, None),
    })
}

fn as_json(advice: Advice, warning: Option<String>) -> String {
    let value = match (advice, warning) {
        (Advice::Fix { command, reason }, None) => json!({ "kind": "fix", "command": command, "reason": reason }),
        (Advice::Fix { command, reason }, Some(warning)) => {
            json!({ "kind": "fix", "command": command, "reason": reason, "warning": warning })
        }
        (Advice::Explanation(text), _) => json!({ "kind": "explain", "text": text }),
        (Advice::NoFix(why), _) => json!({ "kind": "explain", "text": format!("No fix: {why}"), "no_fix": true }),
    };
    value.to_string()
}

/// All but the command is a shell comment, so that no other words run if the lot is pasted.
fn as_text(advice: Advice, warning: Option<String>) -> String {
    let (command, words) = match advice {
        Advice::Fix { command, reason } => (Some(command), reason),
        Advice::Explanation(text) => (None, text),
        Advice::NoFix(why) => (None, format!("No fix: {why}")),
    };
    let warning = warning.map(|warning| format!("Warning: {warning}")).unwrap_or_default();
    let comments =
        warning.lines().chain(words.lines()).map(|line| format!("# {}", line.replace(char::is_control, " ")));
    command.into_iter().chain(comments).collect::<Vec<_>>().join("\n")
}

fn fail(run: RunId, json: bool, status: u8, error: &Error) -> Result {
    let code = match error {
        Error::TimedOut(_) => "timed-out",
        Error::Denied(_) | Error::Pending(_) => "denied",
        Error::NotFound(_) | Error::NotInstalled(_) => "not-found",
        Error::Invalid(_) => "invalid",
        Error::Limit(_) => "limit",
        Error::Failed(_) => "failed",
    };
    let line = match json {
        true => json!({ "error": { "code": code, "message": error.to_string() } }).to_string(),
        false => format!("error: {error}"),
    };
    commands::write_stderr(run, format!("{line}\n").as_bytes())?;
    commands::exit(run, status)
}

fn parse(words: &[String]) -> Result<Arguments, String> {
    let (mut arguments, mut hint, mut words) = (Arguments::default(), Vec::new(), words.iter().map(String::as_str));
    while let Some(word) = words.next() {
        let joined = word.strip_prefix("--target=").or(word.strip_prefix("-t").map(|id| id.trim_start_matches('=')));
        let id = match (word, joined) {
            ("-t" | "--target", _) => words.next().ok_or("-t needs a pane's id")?,
            (_, Some(id)) => id,
            _ => {
                match word {
                    "--" => hint.extend(&mut words),
                    "-h" | "--help" => arguments.wants_help = true,
                    _ if word.starts_with('-') => return Err(format!("there is no option {word:?}")),
                    _ => hint.push(word),
                }
                continue;
            }
        };
        let pane = id.trim_start_matches('%').parse();
        arguments.pane = Some(pane.map_err(|_| format!("{id:?} is not a pane's id, which is a number"))?);
    }
    Ok(Arguments { hint: hint.join(" ").trim().into(), ..arguments })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Arguments, String> {
        parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn a_pane_is_named_in_any_of_the_usual_ways_and_the_rest_is_the_hint() {
        for line in ["-t 3 use -- -j", "use -t3 -- -j", "--target=3 use -- -j", "--target %3 -- use -j"] {
            assert_eq!(parsed(line), Ok(Arguments { pane: Some(3), hint: "use -j".into(), wants_help: false }));
        }
        for (line, mistake) in [("-t", "needs a pane"), ("-t x", "not a pane's id"), ("--run", "no option")] {
            assert!(parsed(line).unwrap_err().contains(mistake), "{line}");
        }
    }

    #[test]
    fn only_the_command_is_printed_as_one() {
        let fix = Advice::Fix { command: "make".into(), reason: "a\nb\rc\x1b".into() };
        assert_eq!(as_text(fix, Some("risky".into())), "make\n# Warning: risky\n# a\n# b c ");
    }
}
