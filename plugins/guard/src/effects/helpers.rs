//! Variables and settings that make a program run another command, such as `GIT_SSH_COMMAND` or `core.fsmonitor`.
//!
//! Invariant: such a helper is asked about unless it is switched off, or is a well-known pager, editor or transport
//! that is given nothing to run.

use super::Call;
use crate::budget::WORD_COST;
use crate::line::Line;
use crate::place::below;
use crate::unknown::is_stand_in;

const RULE: &str = "hidden-command";

const GIT_KEY: &str = "GIT_CONFIG_KEY_";
const GIT_VALUE: &str = "GIT_CONFIG_VALUE_";

/// Judges an assignment by itself, since the variable may be exported already, and a later line may use it.
pub(super) fn check_helper_variable(line: &mut Line, name: &str, value: &str) {
    let is_unknown_setting = name.starts_with(GIT_KEY) && value.contains(is_stand_in);
    if is_unknown_setting || line.programs.helpers.variables.has(name) && !is_harmless_helper(line, value) {
        line.raise(RULE, &format!("{name}={value}"));
    }
}

/// Judges the settings that git would take from the environment, and from its own options if this is git.
pub(super) fn check_git_settings(line: &mut Line, call: Call) {
    let value_of = |name: &str| line.scope.get(name, &line.place).map(|values| values.concat());
    let numbered = line
        .scope
        .names_starting(GIT_KEY)
        .filter_map(|name| Some((value_of(name)?, value_of(&name.replace(GIT_KEY, GIT_VALUE)))));
    let mut settings: Vec<(String, Option<String>)> = numbered.collect();
    let mut options = call.arguments.iter().filter(|_| call.program == "git");
    while let Some(option) = options.next().filter(|word| word.starts_with('-')) {
        let (name, attached) = option.split_once('=').map_or((&**option, None), |(name, rest)| (name, Some(rest)));
        let takes_value = line.programs.helpers.valued_git_options.has(name);
        let value = attached.or_else(|| takes_value.then(|| options.next().map(String::as_str)).flatten());
        settings.extend(match (name, value.and_then(|setting| setting.split_once('='))) {
            ("-c", Some((key, value))) => Some((key.into(), Some(value.into()))),
            ("--config-env", Some((key, variable))) => Some((key.into(), value_of(variable))),
            _ => None,
        });
    }
    line.spend(settings.len() * WORD_COST);
    for (key, value) in settings {
        let is_harmless = value.as_deref().is_some_and(|value| is_harmless_helper(line, value));
        if line.programs.helpers.git_settings.has(&key.to_ascii_lowercase()) && !is_harmless {
            line.raise(RULE, &format!("{key}={}", value.as_deref().unwrap_or("…")));
        }
    }
}

fn is_harmless_helper(line: &Line, value: &str) -> bool {
    let (helpers, mut words) = (&line.programs.helpers, value.split_whitespace());
    let Some(first) = words.next() else { return true };
    // A plugin has git run a confined worktree's hooks and filters through lockpane, which confines them.
    let is_lockpanes = line.place.lockpane.iter().any(|ours| below(value, ours).is_some());
    if line.place.is_plugins && (is_lockpanes || value.contains(" __git-hooks run -- ")) {
        return true;
    }
    let program = ["/usr/bin/", "/bin/"].iter().find_map(|folder| first.strip_prefix(folder)).unwrap_or(first);
    let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || " -_./~=:,@".contains(c));
    let is_switch = |word: &str| word.starts_with('-') && !word.contains(['=', '/', '.']);
    // These options of ssh name a command, a library, or a file of settings that could name either.
    let runs_more = |word: &str| {
        let word = word.to_ascii_lowercase();
        ["command", "provider", "include", "xauth"].iter().any(|part| word.contains(part))
    };
    let loads = |word: &str| word.starts_with('-') && !word.starts_with("-o") && word.contains(['F', 'I']);
    is_plain
        && match program {
            "ssh" => !words.any(|word| runs_more(word) || loads(word)),
            _ => helpers.harmless.has(program) && words.all(is_switch),
        }
}
