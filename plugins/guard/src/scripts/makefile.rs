//! Finds the commands that `make` would run for some targets.
//!
//! It knows rules, prerequisites and plain variables. It takes both sides of a condition, and what a function or an
//! included file would give is unknown.

use std::collections::{BTreeMap, BTreeSet};

use crate::unknown::OUTPUT;

/// Variables can multiply each other without end. Past this many bytes for one Makefile, each counts as unknown.
const MAX_EXPANDED_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 16;

#[derive(Default)]
struct Makefile<'a> {
    variables: BTreeMap<&'a str, String>,
    rules: Vec<Rule<'a>>,
    has_includes: bool,
    expanded_bytes: usize,
}

struct Rule<'a> {
    targets: Vec<String>,
    prerequisites: Vec<String>,
    recipe: Vec<&'a str>,
}

/// `words` are the targets and the `NAME=VALUE` settings that `make` was given.
pub fn make_commands(text: &str, words: &[&str]) -> Vec<String> {
    let text = text.replace("\\\n", " ");
    let settings: BTreeMap<_, _> = words.iter().filter_map(|word| word.split_once('=')).collect();
    let mut makefile = Makefile::parse(&text, &settings);
    let mut goals: Vec<String> = words.iter().filter(|word| !word.contains('=')).map(|word| word.to_string()).collect();
    if goals.is_empty() {
        let first = makefile.rules.iter().flat_map(|rule| &rule.targets).find(|name| !name.starts_with(['.', '%']));
        goals.extend(makefile.variables.get(".DEFAULT_GOAL").or(first).cloned());
    }
    let mut by_target = BTreeMap::<String, Vec<usize>>::new();
    for (index, rule) in makefile.rules.iter().enumerate() {
        rule.targets.iter().for_each(|target| by_target.entry(target.clone()).or_default().push(index));
    }
    let (mut commands, mut seen) = (Vec::new(), BTreeSet::new());
    while let Some(goal) = goals.pop() {
        for index in by_target.remove(&goal).into_iter().flatten().filter(|index| seen.insert(*index)) {
            let Rule { prerequisites, recipe, .. } = &makefile.rules[index];
            goals.extend(prerequisites.iter().cloned());
            let (recipe, first) = (recipe.clone(), prerequisites.first().cloned().unwrap_or_default());
            makefile.variables.extend([("^", prerequisites.join(" ")), ("<", first), ("@", goal.clone())]);
            for command in recipe {
                commands.push(makefile.expand(command, 0).trim_start_matches(['@', '-', '+', ' ', '\t']).to_owned());
            }
        }
    }
    commands
}

impl<'a> Makefile<'a> {
    fn parse(text: &'a str, settings: &BTreeMap<&'a str, &'a str>) -> Self {
        let mut makefile = Self::default();
        let built_in = [("MAKE", "make"), ("RM", "rm -f"), ("CURDIR", "${PWD}")];
        let given = built_in.into_iter().chain(settings.iter().map(|(name, value)| (*name, *value)));
        makefile.variables.extend(given.map(|(name, value)| (name, value.to_owned())));
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let Some(command) = line.strip_prefix('\t') {
                makefile.rules.last_mut().into_iter().for_each(|rule| rule.recipe.push(command));
                continue;
            }
            let line = line.split('#').next().unwrap_or_default().trim();
            let line = ["export ", "override "].iter().fold(line, |line, word| line.trim_start_matches(word));
            let assignment = line.split_once('=').filter(|(left, _)| !left.trim_end_matches(':').contains(':'));
            if let Some(name) = line.strip_prefix("define ") {
                lines.by_ref().find(|line| line.trim() == "endef");
                makefile.variables.insert(name.trim(), OUTPUT.into());
            } else if line.trim_start_matches(['-', 's']).starts_with("include ") {
                makefile.has_includes = true;
            } else if let Some((left, value)) = assignment {
                let name = left.trim_end_matches([':', '?', '+', '!']).trim();
                if !settings.contains_key(name) {
                    makefile.assign(name, left.chars().last(), value.trim());
                }
            } else if let Some((targets, rest)) = line.split_once(':') {
                makefile.add_rule(targets, rest.trim_start_matches(':'));
            }
        }
        makefile
    }

    fn assign(&mut self, name: &'a str, operator: Option<char>, value: &str) {
        match (operator, self.variables.get_mut(name)) {
            (Some('?'), Some(_)) => {}
            (Some('+'), Some(old)) => old.extend([" ", value]),
            (Some('!'), _) => drop(self.variables.insert(name, OUTPUT.into())),
            _ => drop(self.variables.insert(name, value.to_owned())),
        }
    }

    fn add_rule(&mut self, targets: &str, rest: &'a str) {
        let (prerequisites, command) = rest.split_once(';').map_or((rest, None), |(before, it)| (before, Some(it)));
        // A variable for one target alone is not followed, so it may hold anything.
        if let Some((left, _)) = prerequisites.split_once('=') {
            let name = left.trim_end_matches([':', '?', '+']).split_whitespace().last().unwrap_or_default();
            return drop(self.variables.insert(name, OUTPUT.into()));
        }
        let mut names = |text: &str| self.expand(text, 0).split_whitespace().map(str::to_owned).collect();
        let rule =
            Rule { targets: names(targets), prerequisites: names(prerequisites), recipe: Vec::from_iter(command) };
        self.rules.push(rule);
    }

    fn expand(&mut self, text: &str, depth: usize) -> String {
        self.expanded_bytes += text.len() + 1;
        if depth > MAX_DEPTH || self.expanded_bytes > MAX_EXPANDED_BYTES {
            return OUTPUT.into();
        }
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            let (name, length) = reference(after);
            expanded += &match self.variables.get(name).cloned() {
                _ if name == "$" => "$".into(),
                Some(value) => self.expand(&value, depth + 1),
                // What the Makefile does not set comes from the environment, as it would in a shell.
                None if is_plain_name(name) && (!self.has_includes || ["HOME", "PWD"].contains(&name)) => {
                    format!("${{{name}}}")
                }
                None => OUTPUT.into(),
            };
            rest = &after[length..];
        }
        expanded + rest
    }
}

fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The name or the call that follows a `$`, and its length with its brackets.
fn reference(text: &str) -> (&str, usize) {
    if !text.starts_with(['(', '{']) {
        let length = text.chars().next().map_or(0, char::len_utf8);
        return (&text[..length], length);
    }
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(matches!(c, '(' | '{')) - i32::from(matches!(c, ')' | '}'));
        depth == 0
    });
    end.map_or(("", text.len()), |end| (&text[1..end], end + 1))
}
