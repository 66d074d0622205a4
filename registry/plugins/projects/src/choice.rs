//! What can be chosen: open workspaces, the folders in the person's roots, and layouts.

use std::collections::HashMap;

use lockpane_sdk::WorkspaceId;
use lockpane_sdk::workspace::WorkspaceInfo;
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Folder(String),
    Layout(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub name: String,
    /// A workspace that was opened in some other way has none.
    pub source: Option<Source>,
    pub open_as: Option<WorkspaceId>,
}

/// Lists what is open first, with the present workspace last among those. `opened` has the workspaces that this plugin
/// opened, which may have been renamed. Any other is taken for a folder's if it has its name.
pub fn list(
    folders: &[String],
    layouts: &[String],
    workspaces: &[WorkspaceInfo],
    opened: &HashMap<Source, WorkspaceId>,
) -> Vec<Choice> {
    let folders = names_of(folders).into_iter().zip(folders.iter().cloned().map(Source::Folder));
    let sources = folders.chain(layouts.iter().map(|name| (name.clone(), Source::Layout(name.clone()))));
    let choice = |(name, source): (String, Source)| {
        let known = workspaces.iter().find(|it| opened.get(&source) == Some(&it.id));
        let is_namesake = |it: &&WorkspaceInfo| it.name == name && !opened.values().any(|id| *id == it.id);
        let namesake = || workspaces.iter().find(is_namesake).filter(|_| matches!(source, Source::Folder(_)));
        let open_as = known.or_else(namesake).map(|it| it.id);
        Choice { name, source: Some(source), open_as }
    };
    let mut choices: Vec<Choice> = sources.map(choice).collect();
    let others: Vec<_> =
        workspaces.iter().filter(|it| choices.iter().all(|known| known.open_as != Some(it.id))).collect();
    choices.extend(others.into_iter().map(|it| Choice { name: it.name.clone(), source: None, open_as: Some(it.id) }));
    let active = workspaces.iter().find(|it| it.active).map(|it| it.id);
    choices.sort_by_key(|choice| (choice.open_as.is_none(), choice.open_as == active, choice.open_as));
    choices
}

/// Names each folder by as many of its last parts as tell it from the others.
fn names_of(folders: &[String]) -> Vec<String> {
    fn end(path: &str, parts: usize) -> &str {
        path.rmatch_indices('/').nth(parts - 1).map_or(path, |(slash, _)| &path[slash + 1..])
    }
    let mut namesakes: HashMap<&str, Vec<&String>> = HashMap::new();
    folders.iter().for_each(|path| namesakes.entry(end(path, 1)).or_default().push(path));
    let name = |path: &String| {
        let is_its_own =
            |parts| namesakes[end(path, 1)].iter().all(|it| *it == path || end(it, parts) != end(path, parts));
        end(path, (1..).find(|&parts| is_its_own(parts)).unwrap_or(1)).to_owned()
    };
    folders.iter().map(name).collect()
}

/// Returns the places of the choices that match, best first.
pub fn matching(choices: &[Choice], filter: &str) -> Vec<usize> {
    let pattern = Pattern::parse(filter, CaseMatching::Ignore, Normalization::Smart);
    let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
    let score = |(place, choice): (usize, &Choice)| {
        let score = pattern.score(Utf32Str::new(&choice.name, &mut buffer), &mut matcher)?;
        Some((!choice.name.eq_ignore_ascii_case(filter.trim()), std::cmp::Reverse(score), place))
    };
    let mut scored: Vec<_> = choices.iter().enumerate().filter_map(score).collect();
    scored.sort();
    scored.into_iter().map(|(.., place)| place).collect()
}

#[test]
fn open_workspaces_lead_and_folders_of_one_name_are_told_apart() {
    let folders = ["~/a/api", "~/a/shop-old", "~/a/shop", "~/b/api", "~/b/web"].map(String::from);
    let workspace = |id, name: &str| WorkspaceInfo { id, name: name.into(), active: id == 1, tabs: Vec::new() };
    let workspaces = [workspace(1, "shop"), workspace(2, "scratch"), workspace(3, "shop-old")];
    let opened = HashMap::from([(Source::Folder("~/b/web".into()), 3), (Source::Layout("dev".into()), 9)]);
    let choices = list(&folders, &["dev".into()], &workspaces, &opened);
    let found: Vec<_> = choices.iter().map(|choice| (choice.name.as_str(), choice.open_as)).collect();
    let closed = ["a/api", "shop-old", "b/api", "dev"].map(|name| (name, None));
    assert_eq!(found, [&[("scratch", Some(2)), ("web", Some(3)), ("shop", Some(1))][..], &closed].concat());
    let names = |filter| matching(&choices, filter).into_iter().map(|it| &*choices[it].name).collect::<Vec<_>>();
    assert_eq!((names("SHOP"), names("bpi"), names("zz")), (vec!["shop", "shop-old"], vec!["b/api"], vec![]));
}
