//! Follows the environment's secrets from the commands that list them through the filters that may drop them.

use super::Call;
use crate::environment;
use crate::line::Line;
use crate::programs::Arguments;
use crate::rules::wildcard;
use crate::unknown::{OUTPUT, SECRET};

/// A secret that is cut to this many characters shows only what kind it is.
const HARMLESS_CHARACTERS: usize = 12;

/// What a command that lists variables prints. It is `None` for any other command.
pub(super) fn listing(line: &Line, call: Call) -> Option<String> {
    let split = Arguments::split(call.arguments, usize::MAX, |_| false);
    let only_prints = !split.has(|name| !["-p", "-x", "-0"].contains(&name));
    let names = match (call.program, &split.operands[..]) {
        ("printenv", names) => names,
        ("declare" | "typeset", names) if split.has(|name| name == "-p") => names,
        ("env" | "export" | "declare" | "typeset", []) if only_prints => &[],
        ("set", []) if call.arguments.is_empty() => &[],
        _ => return None,
    };
    let secrets = match names {
        [] => environment::secret_names(line),
        _ => names.iter().filter(|name| environment::is_secret(line, name)).map(|name| name.to_string()).collect(),
    };
    Some(secrets.iter().map(|name| format!("{OUTPUT}{name}={SECRET}\n")).chain([OUTPUT.into()]).collect())
}

/// What a command prints of input that holds a secret. It is `None` if it passes on no input.
pub(super) fn filtered(line: &Line, call: Call) -> Option<String> {
    let valued: &[&str] = match call.program {
        "cut" => &["-d", "-f", "-c", "-b"],
        "awk" | "gawk" => &["-F", "-v"],
        "head" | "tail" => &["-c", "-n"],
        _ => &["-e", "--regexp", "-A", "-B", "-C", "-m"],
    };
    let split = Arguments::split(call.arguments, usize::MAX, |name| valued.contains(&name));
    let value = |option: &str| split.values(|name| name == option).pop();
    let is_short = |count: &str| {
        count.rsplit('-').next().and_then(|end| end.parse().ok()).is_some_and(|end: usize| end <= HARMLESS_CHARACTERS)
    };
    let script = value("-e").or(split.operands.first().copied()).unwrap_or_default();
    let keeps = match call.program {
        "grep" | "egrep" | "fgrep" | "rg" => return Some(matching_lines(&split, call.input)),
        "cut" => value("-f") != Some("1") && !value("-c").or(value("-b")).is_some_and(is_short),
        "head" | "tail" => !value("-c").is_some_and(is_short),
        "awk" | "gawk" => {
            !script.contains("print")
                || script.contains("$2") && !script.contains("length")
                || script.contains("print $0")
        }
        // A substitution that takes the rest of the line is there to hide the value.
        "sed" => !script.contains(".*") && !script.contains(".+"),
        "xargs" if !split.operands.is_empty() => return None,
        _ if line.facts.secrets.reformatters.has(call.program) => true,
        _ => return None,
    };
    Some(if keeps { call.input.to_owned() } else { OUTPUT.into() })
}

/// Only the names of the variables are known, so a line is matched by its name.
fn matching_lines(split: &Arguments, input: &str) -> String {
    if split.has(|name| ["-q", "-c", "-l", "--quiet", "--count"].contains(&name)) {
        return OUTPUT.into();
    }
    let mut patterns = split.values(|name| name == "-e" || name == "--regexp");
    patterns.extend(split.operands.first().filter(|_| patterns.is_empty()));
    if split.has(|name| name == "-o")
        && !patterns.iter().any(|pattern| pattern.contains("=.") || pattern.ends_with(".*"))
    {
        return OUTPUT.into();
    }
    let ignores_case = split.has(|name| name == "-i" || name == "--ignore-case");
    let is_inverted = split.has(|name| name == "-v" || name == "--invert-match");
    let is_kept = |text: &&str| {
        let mut choices = patterns.iter().flat_map(|pattern| pattern.split('|'));
        let is_match = |choice: &str| {
            let glob =
                choice.replace(['\\', '(', ')', '$'], "").replace(".*", "*").replace(".+", "*").replace('.', "?");
            let glob = glob.strip_prefix('^').map_or_else(|| format!("*{glob}*"), |rest| format!("{rest}*"));
            let matches = if ignores_case { wildcard::matches_any_case } else { wildcard::matches };
            if choice.contains('[') { !is_inverted } else { matches(&glob, text.trim_start_matches(OUTPUT)) }
        };
        // What a tool prints has no known name, so any pattern may match it.
        text.starts_with(SECRET) || choices.any(is_match) != is_inverted
    };
    input.lines().filter(is_kept).flat_map(|text| [text, "\n"]).collect::<String>() + &OUTPUT.to_string()
}
