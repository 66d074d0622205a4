//! Follows a task runner into the commands that it would run: `npm run`, `make` and `just`.

use super::{Call, launch};
use crate::line::Line;
use crate::place::{join, parent, resolve};
use crate::programs::Arguments;
use crate::scripts::{Script, just_commands, make_commands, package_commands};

/// What a bare `install` runs of the package's own.
const INSTALL_SCRIPTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];

/// What the commands print. It is `None` if this is no task runner, or if its file cannot be read.
pub(super) fn run_task(line: &mut Line, call: Call) -> Option<String> {
    if !line.is_in_sight() || line.reading.is_in_file {
        return None;
    }
    let (script, folder, commands) = match call.program {
        "npm" | "pnpm" | "yarn" | "bun" => package_script(line, call)?,
        "make" | "gmake" => make(line, call)?,
        "just" => just(line, call)?,
        _ => return None,
    };
    let task = format!("{} {}", script.path, call.arguments.join(" "));
    if line.reading.tasks.contains(&task) {
        return None;
    }
    line.reading.tasks.push(task);
    let output = script.follow(line, |line| {
        (line.scope.cwd, line.scope.cwd_if_cd_failed) = (folder, None);
        commands.iter().map(|command| launch::in_child_shell(line, command, &[], "")).collect()
    });
    line.reading.tasks.pop();
    Some(output)
}

/// The file, the folder that its commands run in, and the commands.
type Task = (Script, String, Vec<String>);

fn package_script(line: &Line, call: Call) -> Option<Task> {
    let (folders, others) = (["--prefix", "-C", "--cwd", "--dir"], ["-w", "--workspace", "-F", "--filter"]);
    let split = Arguments::split(call.arguments, usize::MAX, |name| folders.contains(&name) || others.contains(&name));
    // These choose packages by name, and the guard does not know where those are.
    if split.has(|name| others.contains(&name)) {
        return None;
    }
    let (names, rest): (&[&str], &[&str]) = match &split.operands[..] {
        ["run" | "run-script", name, rest @ ..] => (std::slice::from_ref(name), rest),
        [] if call.program != "yarn" || !call.arguments.is_empty() => return None,
        ["install" | "i" | "ci"] | [] if split.has(|name| name == "--ignore-scripts") => return None,
        ["install" | "i" | "ci"] | [] => (&INSTALL_SCRIPTS, &[]),
        ["t", rest @ ..] => (&["test"], rest),
        [name, ..] if call.program == "npm" && !["test", "start", "stop", "restart"].contains(name) => return None,
        [name, rest @ ..] => (std::slice::from_ref(name), rest),
    };
    // npm keeps the options before `--` for itself. The others pass on all that follows the script's name.
    let start = if call.program == "npm" { "--" } else { names[0] };
    let passed = call.arguments.iter().position(|word| word == start).map(|at| &call.arguments[at + 1..]);
    let passed: Vec<&str> = passed.map_or(rest.to_vec(), |words| words.iter().map(String::as_str).collect());
    let quoted = passed.iter().filter(|word| **word != "--").map(|word| format!("'{}'", word.replace('\'', "")));
    let start = folder_after(line, &split, &folders);
    let folder = line.disk.nearest_with(&start, "package.json")?;
    let script = Script::at(line, join(folder, "package.json"))?;
    let commands = package_commands(&script.text, names, &quoted.collect::<Vec<_>>().join(" "));
    Some((script, folder.to_owned(), commands))
}

fn make(line: &Line, call: Call) -> Option<Task> {
    let (folders, files) = (["-C", "--directory"], ["-f", "--file", "--makefile"]);
    let is_valued = |name: &str| folders.contains(&name) || files.contains(&name) || ["-I", "-o", "-W"].contains(&name);
    let split = Arguments::split(call.arguments, usize::MAX, is_valued);
    if split.has(|name| ["-n", "-q", "-v", "-h", "--dry-run", "--just-print", "--version", "--help"].contains(&name)) {
        return None;
    }
    let folder = folder_after(line, &split, &folders);
    let named = split.values(|name| files.contains(&name));
    let names = if named.is_empty() { &["GNUmakefile", "makefile", "Makefile"] } else { &named[..] };
    let script = names.iter().find_map(|name| Script::at(line, resolve(&folder, name)))?;
    // A number is the value of `-j`.
    let words: Vec<_> = split.operands.iter().copied().filter(|word| word.parse::<u32>().is_err()).collect();
    let commands = make_commands(&script.text, &words);
    Some((script, folder, commands))
}

fn just(line: &Line, call: Call) -> Option<Task> {
    let is_file = |name: &str| name == "-f" || name == "--justfile";
    let split = Arguments::split(call.arguments, 0, is_file);
    if split.has(|name| !is_file(name) && !["-q", "--quiet", "-v", "--verbose", "--yes"].contains(&name)) {
        return None;
    }
    let nearest = |name: &&str| Some(join(line.disk.nearest_with(&line.scope.cwd, name)?, name));
    let named = split.values(is_file).pop().map(|file| resolve(&line.scope.cwd, file));
    let script = Script::at(line, named.or_else(|| ["justfile", "Justfile", ".justfile"].iter().find_map(nearest))?)?;
    let commands = just_commands(&script.text, split.rest.iter().map(String::as_str).find(|word| !word.contains('=')));
    let folder = parent(&script.path).to_owned();
    Some((script, folder, commands))
}

fn folder_after(line: &Line, split: &Arguments, options: &[&str]) -> String {
    let folders = split.values(|name| options.contains(&name));
    folders.into_iter().fold(line.scope.cwd.clone(), |cwd, folder| resolve(&cwd, folder))
}
