//! A new pane's program is looked for where whoever asked for the pane would find it.
//!
//! Invariant: a caller's `PATH` is put into the launch before it is judged, and is spelled out in the line that is
//! judged. It never reaches a program that a plugin runs for itself, which is found on the session's.

use std::collections::HashSet;

use lockpane_gate::{Actor, Subject};
use lockpane_session::Launch;
use lockpane_system::os;
use lockpane_system::shell::without_wrappers;

/// A `PATH` with more folders than this is spelled in full, since shortening one takes quadratic time.
const MAX_SHORTENED_FOLDERS: usize = 256;

/// Gives each launch the `PATH` of the process that asked, followed by the rest of the session's.
pub(super) fn take_from_caller<'a>(actor: &Actor, session: &str, launches: impl IntoIterator<Item = &'a mut Launch>) {
    let asker = actor.for_caller.as_ref().unwrap_or(&actor.caller);
    let environment = asker.process().map(os::environment).unwrap_or_default();
    let path = os::variable(&environment, "PATH").map(without_wrappers).filter(|path| !path.is_empty());
    let path = path.as_ref().map(|path| without_repeats(path.split(':').chain(session.split(':'))));
    let path = path.filter(|path| *path != without_repeats(session.split(':'))).map(|path| path.join(":"));
    // The person has pressed a key, so there is no process whose `PATH` could be taken.
    let is_at_the_keys = *asker.subject() == Subject::Person && asker.process().is_none();
    for launch in launches.into_iter().filter(|launch| !launch.env.contains_key("PATH")) {
        launch.env.extend(path.clone().map(|path| ("PATH".to_owned(), path)));
        launch.falls_back_on_shell = is_at_the_keys;
    }
}

/// A variable's value as a shell would spell it, with `"$PATH"` standing for the session's folders.
pub(super) fn spell(name: &str, value: &str, session: &str) -> String {
    let folders: Vec<&str> = value.split(':').collect();
    let shortened = |before: usize| {
        let start = without_repeats(folders[..before].iter().copied().chain(session.split(':')));
        let quoted = |folders: &[&str]| folders.iter().map(|it| shell_words::quote(it).into_owned()).collect();
        let after = folders.strip_prefix(&start[..])?;
        Some([quoted(&folders[..before]), vec![r#""$PATH""#.to_owned()], quoted(after)].concat().join(":"))
    };
    let can_be_shortened = name == "PATH" && folders.len() <= MAX_SHORTENED_FOLDERS;
    let short = can_be_shortened.then(|| (0..=folders.len()).find_map(shortened)).flatten();
    short.unwrap_or_else(|| shell_words::quote(value).into_owned())
}

/// Drops repeated folders, since a search never gets anything from the second occurrence.
fn without_repeats<'a>(folders: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    folders.filter(|folder| seen.insert(*folder)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_spelled_by_what_it_adds_to_the_sessions() {
        let cases = [
            ("/new:/a:/b", r#"/new:"$PATH""#),
            ("/a:/b:/my tools", r#""$PATH":'/my tools'"#),
            ("/b:/new:/a", r#"/b:/new:"$PATH""#),
            (":/a:/b", r#"'':"$PATH""#),
            ("/new:/a", "/new:/a"),
        ];
        for (path, expected) in cases {
            assert_eq!(spell("PATH", path, "/a:/b:/a"), expected);
        }
        assert_eq!(spell("MANPATH", "/new:/a:/b", "/a:/b"), "/new:/a:/b");
    }
}
