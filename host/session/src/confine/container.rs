//! Confines with the person's own command, `[gate] confine-command`.
//!
//! Invariant: the command runs with the session's environment, in `/`. The launch's folder and variables are in a
//! script that runs inside, and its words come only after that script's name.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use shell_words::quote;

use super::mounts::{Mount, Mounts};
use super::{Bounds, Kit, Setting, find_tool, refuse, shown, text, trusted_folders};
use crate::keeper::Spawn;
use lockpane_base::error::Result;
use lockpane_base::text::label;

/// This also matches a `$` before the placeholder, because `${name}` belongs to a shell.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$?\{[a-z][a-z_-]*\}").expect("a valid pattern"));

/// Of the session's own variables, only these mean the same on another system.
const PORTABLE_VARIABLES: [&str; 5] = ["COLORTERM", "LOCKPANE_SESSION", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];

/// Container engines split a mount's description at these.
const SEPARATORS: [char; 4] = [':', ',', '"', '\n'];

/// Each placeholder, and the paths that it stands for.
type Values = [(&'static str, Vec<PathBuf>)];

pub fn wrap(spawn: Spawn, bounds: &Bounds, mounts: &Mounts, kit: &Kit, setting: &Setting) -> Result<Spawn> {
    if !bounds.network.published.is_empty() {
        return Err(refuse("`confine-command` has the say over its network; publish the port in that command"));
    }
    let name = &setting.command[0];
    let tool = find_tool(name, bounds, setting).ok_or_else(|| {
        let advice = "install it, or correct `confine-command` under `[gate]` in config.toml";
        refuse(format!(
            "there is no program `{}` outside the places that the pane can write to; {advice}",
            label(name, 200)
        ))
    })?;
    let within = |wanted: Mount| -> Vec<PathBuf> {
        mounts
            .iter()
            .filter(|(path, mount)| **mount == wanted && bounds.holds(path))
            .map(|(path, _)| path.clone())
            .collect()
    };
    let (mut read_only, hidden) = (within(Mount::ReadOnly), within(Mount::Hidden));
    if let Some(own) = hidden.first().filter(|_| !setting.command.iter().any(|word| word.contains("{hidden}"))) {
        let advice = "cover it with `{hidden}` in `confine-command`, or move it";
        return Err(refuse(format!("the pane could write to lockpane's own {}; {advice}", shown(own))));
    }
    for own in [kit.folder(), kit.binary()].map(Path::to_owned).into_iter().chain(bounds.readable.clone()) {
        if !read_only.contains(&own) {
            read_only.push(own);
        }
    }
    let values = [
        ("{project}", vec![bounds.project.clone()]),
        ("{kit}", vec![kit.folder().to_owned()]),
        ("{writable}", within(Mount::Writable)),
        ("{read-only}", read_only),
        ("{hidden}", hidden),
    ];
    let script = kit.write("start.sh", start_script(&spawn, kit, setting)?.as_bytes())?;
    let command = [vec!["/bin/sh".to_owned(), text(&script)?], spawn.argv].concat();

    let mut argv = vec![text(&tool)?];
    for word in &setting.command[1..] {
        argv.extend(if word == "{command}" { command.clone() } else { expand(word, &values)? });
    }
    if !setting.command.iter().any(|word| word == "{command}") {
        argv.extend(command);
    }
    let mut env = setting.environment.clone();
    env.insert("PATH".into(), trusted_folders(bounds, setting).join(":"));
    Ok(Spawn { argv, cwd: "/".into(), env, size: spawn.size, leaves_terminal_unclaimed: false })
}

/// Repeats the word for each path that its placeholder stands for. A word with no placeholder is returned as it is.
fn expand(word: &str, values: &Values) -> Result<Vec<String>> {
    let mistake = |why: &str| refuse(format!("`{}` in `confine-command` {why}", label(word, 200)));
    let mut names = PLACEHOLDER.find_iter(word).map(|found| found.as_str()).filter(|name| !name.starts_with('$'));
    let Some(name) = names.next() else { return Ok(vec![word.to_owned()]) };
    if names.any(|other| other != name) {
        return Err(mistake("has two different placeholders; give each a word of its own"));
    }
    let known = "use {project}, {kit}, {writable}, {read-only} or {hidden}, or {command} as a word of its own";
    let (_, paths) = values
        .iter()
        .find(|(known, _)| *known == name)
        .ok_or_else(|| mistake(&format!("is not understood; {known}")))?;
    let fill = |path: &PathBuf| {
        let value = text(path)?;
        if word != name && value.contains(SEPARATORS) {
            return Err(mistake(&format!(
                "cannot take {}, which holds a `:`, `,`, `\"` or line break; rename it",
                shown(path)
            )));
        }
        let replace = |found: &Captures| if &found[0] == name { value.clone() } else { found[0].to_owned() };
        Ok(PLACEHOLDER.replace_all(word, replace).into_owned())
    };
    paths.iter().map(fill).collect()
}

/// The script needs nothing in the container but `/bin/sh`. The container keeps its own `PATH`.
fn start_script(spawn: &Spawn, kit: &Kit, setting: &Setting) -> Result<String> {
    let mut script = format!("cd -- {} || exit\n", quote(&text(&spawn.cwd)?));
    // A command that passes its own environment on would bring back the secrets that have been left out.
    let is_shell_name =
        |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !name.starts_with(char::is_numeric);
    for name in setting.environment.keys().filter(|name| !spawn.env.contains_key(*name) && is_shell_name(name)) {
        script += &format!("unset {name}\n");
    }
    for (name, value) in spawn.env.iter().filter(|(name, _)| *name != "PATH") {
        if PORTABLE_VARIABLES.contains(&name.as_str()) || setting.environment.get(name) != Some(value) {
            script += &format!("export {}\n", quote(&format!("{name}={value}")));
        }
    }
    Ok(script + &format!("export PATH=\"$PATH\":{}\nexec \"$@\"\n", quote(&text(&kit.folder().join("bin"))?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_repeated_for_each_path_of_its_placeholder() {
        let values = [
            ("{writable}", vec!["/a b".into(), "/{kit}".into()]),
            ("{kit}", vec!["/x:y".into()]),
            ("{hidden}", Vec::new()),
        ];
        let cases: [(&str, Result<&[&str], &str>); 8] = [
            ("--rm", Ok(&["--rm"])),
            ("-v={writable}:{writable}", Ok(&["-v=/a b:/a b", "-v=/{kit}:/{kit}"])),
            ("--tmpfs={hidden}", Ok(&[])),
            ("echo ${kit} {}", Ok(&["echo ${kit} {}"])),
            ("{kit}", Ok(&["/x:y"])),
            ("-v={kit}:/k", Err("cannot take /x:y")),
            ("{kit}{hidden}", Err("two different placeholders")),
            ("{writeable}", Err("use {project}")),
        ];
        for (word, expected) in cases {
            match (expand(word, &values), expected) {
                (Ok(words), Ok(expected)) => assert_eq!(words, expected, "{word}"),
                (Err(error), Err(expected)) => assert!(error.message.contains(expected), "{word}: {error}"),
                (found, _) => panic!("{word}: {found:?}"),
            }
        }
    }
}
