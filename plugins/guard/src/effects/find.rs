//! Commands that run another on each of many paths: `find`, `fd`, `xargs` and `parallel`.

use std::collections::VecDeque;

use lockpane_sdk::inspect::EntryKind;

use super::{Call, launch, run_inner};
use crate::budget::WORD_COST;
use crate::line::Line;
use crate::place::{below, is_everything, join, resolve};
use crate::programs::Arguments;
use crate::rules::Access;
use crate::unknown::{FOUND, NAME, OUTPUT};
use crate::{paths, shell};

const EXEC_ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

/// Of the names under the roots of `find -L`, this many are checked for being links, the shallowest first.
const MAX_NAMES: usize = 400;

/// The options of `xargs` and `parallel` that take a value.
const XARGS_VALUED: &str = "-I -J -n -P -L -s -d -E -a -j -N -S --max-args --max-procs --delimiter --arg-file --jobs \
                            --colsep --joblog --results --timeout --delay --halt --workdir";

/// Follows the expression from left to right, so a test after `-delete` narrows nothing.
pub(super) fn find(line: &mut Line, call: Call) -> String {
    let is_mode = |word: &&String| matches!(word.as_str(), "-H" | "-L" | "-P" | "-E" | "-x" | "-s" | "--");
    let arguments = &call.arguments[call.arguments.iter().take_while(is_mode).count()..];
    let count = arguments.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
    let mut roots: Vec<_> =
        if count == 0 { vec!["."] } else { arguments[..count].iter().map(String::as_str).collect() };
    let follows_links = call.arguments.iter().take_while(is_mode).any(|word| word == "-L")
        || arguments.iter().any(|word| word == "-follow");
    let links = if follows_links && line.is_in_sight() { links_out_of(line, &roots) } else { Vec::new() };
    roots.extend(links.iter().map(String::as_str));
    let paths = |names: &[String]| -> Vec<String> {
        let names = if names.is_empty() { &["*".to_owned()] } else { names };
        roots.iter().flat_map(|root| names.iter().map(move |name| format!("{root}/{FOUND}/{name}"))).collect()
    };
    let (mut names, mut output) = (Vec::new(), None::<String>);
    let (mut is_negated, mut groups) = (false, Vec::new());
    let mut words = arguments[count..].iter();
    while let Some(word) = words.next() {
        if !line.spend(roots.len() * (names.len() + 1) * WORD_COST) {
            return String::new();
        }
        let narrows = !is_negated && !groups.contains(&true);
        let mut value = || words.next().map_or("", String::as_str);
        let name = match word.as_str() {
            "-name" | "-iname" => Some(value().to_owned()).filter(|name| !is_everything(name)),
            "-path" | "-ipath" | "-wholename" | "-regex" | "-iregex" => {
                value().contains(char::is_alphanumeric).then(|| NAME.into())
            }
            "-type" | "-xtype" => (value() == "l").then(|| NAME.into()),
            "-size" => (value() == "0").then(|| NAME.into()),
            "-empty" | "-inum" | "-samefile" | "-lname" => Some(NAME.into()),
            _ => None,
        };
        names.extend(name.filter(|_| narrows));
        match word.as_str() {
            "(" => groups.push(is_negated),
            ")" => drop(groups.pop()),
            "-o" | "-or" if groups.is_empty() && !words.as_slice().is_empty() => names.clear(),
            "-delete" => paths(&names).iter().for_each(|path| paths::access(line, Access::Delete, path)),
            action if EXEC_ACTIONS.contains(&action) => {
                let command: Vec<_> = words.by_ref().take_while(|word| *word != ";" && *word != "+").cloned().collect();
                let printed = for_each(line, &command, "{}", &paths(&names), false);
                output.get_or_insert_default().push_str(&printed);
            }
            _ => {}
        }
        is_negated = matches!(word.as_str(), "!" | "-not");
    }
    output.unwrap_or_else(|| paths(&names).join("\n") + "\n")
}

/// The links under these folders that lead to a folder elsewhere.
fn links_out_of(line: &Line, roots: &[&str]) -> Vec<String> {
    let (mut links, mut left) = (Vec::new(), MAX_NAMES);
    for root in roots.iter().map(|root| resolve(&line.scope.cwd, root)) {
        let Some(real_root) = line.disk.resolve(&root) else { continue };
        let leads_out = |path: &str| line.disk.resolve(path).is_some_and(|real| below(&real, &real_root).is_none());
        let mut pending = VecDeque::from([root]);
        while let Some(folder) = pending.pop_front().filter(|_| left > 0) {
            for name in line.disk.list(&folder).unwrap_or_default().iter().take(left) {
                left -= 1;
                let path = join(&folder, name);
                // These would use up the count, and seldom hold a link to anyone's work.
                let is_bulk = name == ".git" || line.facts.files.disposable_folders.has(name);
                match line.disk.kind(&path) {
                    Some(EntryKind::Link) if line.disk.is_folder(&path) && leads_out(&path) => links.push(path),
                    Some(EntryKind::Folder) if !is_bulk => pending.push_back(path),
                    _ => {}
                }
            }
        }
    }
    links
}

pub(super) fn fd(line: &mut Line, call: Call) -> String {
    let is_exec = |word: &String| matches!(word.as_str(), "-x" | "-X" | "--exec" | "--exec-batch");
    let mut halves = call.arguments.splitn(2, is_exec);
    let valued = ["-e", "--extension", "-t", "--type", "-E", "--exclude", "-d", "--max-depth", "-S", "--size"];
    let split = Arguments::split(halves.next().unwrap_or_default(), usize::MAX, |name| valued.contains(&name));
    let narrows = split.has(|name| valued[..2].contains(&name))
        || split.operands.first().is_some_and(|pattern| pattern.contains(char::is_alphanumeric));
    let name = if narrows { NAME } else { '*' };
    let roots = split.operands.get(1..).filter(|roots| !roots.is_empty()).unwrap_or(&["."]);
    let paths: Vec<_> = roots.iter().map(|root| format!("{root}/{FOUND}/{name}")).collect();
    match halves.next() {
        Some(command) => for_each(line, command, "{}", &paths, true),
        None => paths.join("\n") + "\n",
    }
}

pub(super) fn xargs(line: &mut Line, call: Call) -> String {
    let split = Arguments::split(call.arguments, 0, |name| XARGS_VALUED.split_whitespace().any(|each| each == name));
    let placeholder = split.values(|name| matches!(name, "-I" | "-J" | "--replace")).pop().unwrap_or("{}");
    let mut lists = split.rest.split(|word| word.starts_with(":::"));
    let command = lists.next().unwrap_or_default();
    let mut items: Vec<String> = lists.flatten().cloned().collect();
    if items.is_empty() {
        items.extend(call.input.split_whitespace().map(|item| item.trim_matches(['"', '\'']).to_owned()));
    }
    if items.is_empty() || split.has(|name| matches!(name, "-a" | "--arg-file")) {
        items = vec![OUTPUT.into()];
    }
    for folder in split.values(|name| name == "--workdir") {
        items.iter_mut().for_each(|item| *item = resolve(&resolve(&line.scope.cwd, folder), item));
    }
    match command {
        [] if call.program == "parallel" && split.rest.is_empty() => launch::in_child_shell(line, call.input, &[], ""),
        [] if call.program == "parallel" => launch::in_child_shell(line, &items.join("\n"), &[], ""),
        [] => items.join(" ") + "\n",
        _ if call.program == "parallel" => {
            let script = command.join(" ");
            let script = if script.contains('{') { script } else { format!("{script} {placeholder}") };
            for_each(line, &["sh".into(), "-c".into(), script], placeholder, &items, false)
        }
        _ => for_each(line, command, placeholder, &items, true),
    }
}

/// Runs a command with each item in the placeholder's place, or else with all of them at its end.
fn for_each(line: &mut Line, command: &[String], placeholder: &str, items: &[String], appends: bool) -> String {
    let places: usize = command.iter().map(|word| word.matches(placeholder).count()).sum();
    if placeholder.is_empty() || places == 0 {
        return shell::in_subshell(line, |line| {
            run_inner(line, &[command, if appends { items } else { &[] }].concat(), "")
        });
    }
    let size: usize = command.iter().map(String::len).sum();
    let each = |item: &String| {
        if !line.spend(size + places * item.len()) {
            return String::new();
        }
        let words: Vec<_> = command.iter().map(|word| word.replace(placeholder, item)).collect();
        shell::in_subshell(line, |line| run_inner(line, &words, ""))
    };
    items.iter().map(each).collect()
}
