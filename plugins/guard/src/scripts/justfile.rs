//! Finds the commands that `just` would run for a recipe. It knows dependencies, and variables that are plain strings.

use std::collections::BTreeMap;

use crate::unknown::OUTPUT;

/// A longer value counts as unknown, so that a file cannot multiply itself.
const MAX_VALUE_BYTES: usize = 256;

#[derive(Default)]
struct Recipe<'a> {
    dependencies: Vec<&'a str>,
    body: Vec<&'a str>,
}

/// With no name, it is the first recipe.
pub fn just_commands(text: &str, name: Option<&str>) -> Vec<String> {
    let text = text.replace("\\\n", " ");
    let (mut variables, mut recipes) = (BTreeMap::new(), BTreeMap::<&str, Recipe>::new());
    let (mut first, mut current) = (None, None);
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(['#', '['])) {
        if line.starts_with([' ', '\t']) {
            current.into_iter().for_each(|name| recipes.entry(name).or_default().body.push(line.trim()));
        } else if let Some((name, value)) = line.split_once(":=") {
            let plain = value.trim().strip_prefix(['"', '\'']).and_then(|value| value.strip_suffix(['"', '\'']));
            let plain = plain.filter(|value| !value.contains(['"', '\'']) && value.len() <= MAX_VALUE_BYTES);
            variables.extend(name.split_whitespace().last().zip(plain));
        } else if let Some((head, dependencies)) = line.rsplit_once(':') {
            current = head.trim_start_matches('@').split_whitespace().next();
            first = first.or(current);
            let dependencies = dependencies.split([' ', '(', ')']).collect();
            recipes.extend(current.map(|name| (name, Recipe { dependencies, body: Vec::new() })));
        }
    }
    let (mut commands, mut pending) = (Vec::new(), Vec::from_iter(name.or(first)));
    while let Some(name) = pending.pop() {
        let Some(Recipe { dependencies, body }) = recipes.remove(name) else { continue };
        pending.extend(dependencies);
        let lines = body.iter().map(|line| interpolated(line.trim_start_matches(['@', '-']), &variables));
        match body.first().filter(|first| first.starts_with("#!")) {
            Some(shebang) if shebang.ends_with("sh") => commands.push(lines.collect::<Vec<_>>().join("\n")),
            Some(_) => {}
            None => commands.extend(lines),
        }
    }
    commands
}

fn interpolated(mut rest: &str, variables: &BTreeMap<&str, &str>) -> String {
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once("{{")
        && let Some((name, after)) = after.split_once("}}")
    {
        text += before;
        text += &variables.get(name.trim()).map_or(OUTPUT.into(), |value| value.to_string());
        rest = after;
    }
    text + rest
}
