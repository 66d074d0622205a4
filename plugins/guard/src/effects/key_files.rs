//! Follows what a command reads from a file such as `.env`, to tell a use that shows its values from one that does not.
//!
//! Invariant: on the line itself such a read is asked about unless it is seen to show no value. In a script on disk,
//! where reading settings is ordinary, it is asked about only if the values are seen to be printed or sent.

use std::path::Path;

use super::{Call, is_any};
use crate::judge::{Detail, KEY_FILE_RULE};
use crate::line::Line;
use crate::paths;
use crate::place::{file_name, resolve};
use crate::programs::Arguments;
use crate::rules::{Access, Act};
use crate::unknown::{FRESH, OUTPUT, SECRET};

/// What stands for the content of such a file. It has the shape of a variable, so the same filters can drop it.
pub(super) fn content() -> String {
    format!("{OUTPUT}key-file={SECRET}\n")
}

/// Judges the reading of these paths, and returns whether the command prints a key file.
pub(super) fn read(line: &mut Line, call: Call, words: &[String]) -> bool {
    let (keys, others): (Vec<_>, Vec<_>) = words.iter().partition(|word| is_key_file(line, word));
    others.iter().for_each(|word| paths::access(line, Access::Read, word));
    let Some(path) = keys.first().map(|word| resolve(&line.scope.cwd, word)) else { return false };
    // Only a file of settings has names that can be shown apart from its values.
    let are_settings = keys.iter().all(|word| file_name(word).starts_with(".env"));
    let may_be_filtered = are_settings && passes_lines(call);
    line.judge.is_key_unshown = may_be_filtered || are_settings && shows_only_names(call) || is_backup(line, call);
    keys.iter().for_each(|word| paths::access(line, Access::Read, word));
    line.judge.is_key_unshown = false;
    if line.is_in_script() {
        check_sending(line, call, &path);
        return prints_values(line, call);
    }
    if may_be_filtered {
        line.judge.raise_for_now(KEY_FILE_RULE, Detail::Path(&path));
    }
    may_be_filtered
}

/// What a command prints of a key file that is piped into it. It is `None` if the usual filters decide that.
pub(super) fn piped(line: &mut Line, call: Call) -> Option<String> {
    let is_piped = call.input == content();
    if is_piped && shows_only_names(call) {
        line.judge.withdraw();
        return Some(OUTPUT.into());
    }
    if is_piped && passes_lines(call) && line.judge.can_withdraw() {
        return Some(content());
    }
    line.judge.confirm();
    if is_piped && line.is_in_script() {
        check_sending(line, call, "");
    }
    None
}

fn is_key_file(line: &mut Line, word: &str) -> bool {
    let path = resolve(&line.scope.cwd, word);
    let act = Act::File(Access::Read, &path);
    !line.judge.is_excused
        && !path.contains(FRESH)
        && is_named_like_key(line, &path)
        && !line.judge.ask_added(act, &line.place, Detail::Path(&path))
}

fn is_named_like_key(line: &Line, path: &str) -> bool {
    path.len() <= paths::MAX_PATH_BYTES
        && line.judge.built_in(KEY_FILE_RULE).covers(Act::File(Access::Read, path), &line.place)
}

fn check_sending(line: &mut Line, call: Call, path: &str) {
    if is_any(line, &line.programs.fetchers, call) && !line.judge.is_excused {
        let detail = if path.is_empty() { Detail::Words("") } else { Detail::Path(path) };
        line.judge.object(line.judge.built_in(KEY_FILE_RULE), Act::File(Access::Read, path), &line.place, detail);
    }
}

/// A copy beside the original, in the project, that is named like a key file too is guarded as the original is.
fn is_backup(line: &Line, call: Call) -> bool {
    let split = Arguments::split(call.arguments, usize::MAX, |_| false);
    let ("cp" | "gcp" | "mv" | "gmv", [source, destination]) = (call.program, &split.operands[..]) else {
        return false;
    };
    let [source, path] = [source, destination].map(|word| resolve(&line.scope.cwd, word));
    !split.has(|name| name == "-t" || name == "--target-directory")
        && source != path
        && Path::new(&source).parent() == Path::new(&path).parent()
        && line.place.is_in_project(&path)
        && is_named_like_key(line, &path)
}

/// These print whole lines of what they read, and put them nowhere else.
fn passes_lines(call: Call) -> bool {
    matches!(call.program, "cat" | "grep" | "egrep")
}

/// A script often picks one plain setting out of the file, so a search counts only if it names a secret.
fn prints_values(line: &Line, call: Call) -> bool {
    let secrets = &line.facts.secrets;
    let mut names = call.arguments.iter().flat_map(|word| word.split(|c: char| !c.is_alphanumeric() && c != '_'));
    match call.program {
        "cat" | "tac" | "head" | "tail" | "bat" | "sort" | "base64" | "less" | "more" => true,
        "grep" | "egrep" | "rg" => names.any(|name| name == "v" || secrets.is_secret_name(name)),
        _ => false,
    }
}

/// Whether a filter drops all that follows the `=` of each line.
fn shows_only_names(call: Call) -> bool {
    let valued = ["-d", "--delimiter", "-f", "--fields", "-F", "-e"];
    let split = Arguments::split(call.arguments, usize::MAX, |name| valued.contains(&name));
    let values = |names: &[&str]| split.values(|name| names.contains(&name));
    let scripts = values(&["-e"]);
    let script = scripts.first().or(split.operands.first()).copied().unwrap_or_default();
    match call.program {
        "cut" => {
            values(&valued[..2]) == ["="] && values(&valued[2..4]) == ["1"] && !split.has(|it| it == "--complement")
        }
        "awk" | "gawk" => values(&["-F"]) == ["="] && script.replace(' ', "") == "{print$1}",
        "sed" | "gsed" => {
            let parts: Vec<_> = script.chars().nth(1).map(|mark| script.split(mark).collect()).unwrap_or_default();
            scripts.len() <= 1
                && matches!(parts[..], ["s", "=.*" | "=.*$", new, "" | "g"] if !new.contains(['&', '\\']))
        }
        _ => false,
    }
}
