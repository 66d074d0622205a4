//! Reads, checks and words the scope of a capability, the same way for manifests, the grants file and `--scope`.

use std::collections::BTreeMap;

use toml::Spanned;

use super::{listed, privileges};
use lockpane_base::text::{is_plain_name, printable};
use lockpane_gate::{ASK, ENV_PREFIX, EXACT_PREFIX, SEND_PREFIX, SERVE, SERVE_PREFIX};
use lockpane_gate::{Capability, PaneScope, Privilege, Scope};
use lockpane_system::config::{FileError, parse_name};

/// Keeps a consent prompt short enough to read, and each check of a grant quick.
const MAX_NAMES: usize = 64;

/// A path that is longer would not open anyway.
const MAX_NAME_BYTES: usize = 1024;

/// Refuses a scope that the capability does not take, or that lacks a part it needs.
pub(crate) fn check(capability: Capability, scope: &Scope) -> Result<(), String> {
    match (capability.is_scoped_by_pane(), scope.panes) {
        (true, None) => return Err("say which panes, for example scope = \"own\" or scope = \"all\"".into()),
        (false, Some(_)) => return Err(format!("`{capability}` is not scoped by pane; remove `scope`")),
        _ => {}
    }
    match (capability.names_are(), scope.names.len()) {
        (Some(what), 0) => Err(format!("list its {what} in `names`")),
        (None, 1..) if !privileges::are_only_names(capability) => {
            Err(format!("`{capability}` takes no names; remove `names`"))
        }
        (_, count) if count > MAX_NAMES => Err(format!("{count} names is over the limit of {MAX_NAMES}")),
        _ => scope.names.iter().try_for_each(|name| check_name(capability, name)),
    }
}

pub(super) fn check_name(capability: Capability, name: &str) -> Result<(), String> {
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("a name is over the limit of {MAX_NAME_BYTES} bytes"));
    }
    if listed::parse(capability, name).is_some() {
        return Ok(());
    }
    if let Some((privilege, target)) = privileges::split(capability, name) {
        return privileges::check(privilege, target);
    }
    if let Some(privilege) = Privilege::of(capability).filter(|_| privileges::are_only_names(capability)) {
        return Err(format!("`{capability}` takes no names but those that start with `{}`", privilege.prefix()));
    }
    let made_of = |text: &str, others: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || others.contains(c))
    };
    let is_config_key = |text: &str| text.strip_prefix("config:").is_some_and(|key| made_of(key, "-_"));
    let (fits, expected) = match capability {
        Capability::Files => {
            let path = name.strip_prefix("write:").unwrap_or(name);
            let variable = path.strip_prefix('$').and_then(|rest| rest.split('/').next()).unwrap_or_default();
            let rooted = ["/", "~/", "project/", "pane-folder/"].iter().any(|root| path.starts_with(root))
                || !variable.is_empty() && variable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            // A variable may name a file, beside which another lies.
            let goes_up = path.split('/').skip(if variable.is_empty() { 0 } else { 2 }).any(|part| part == "..");
            let plain = printable(path) == path && !path.contains('*') && !goes_up;
            (
                rooted && plain || is_config_key(path),
                "a path that starts with `/`, `~/`, `$NAME`, `project/` or `pane-folder/` and holds no `..` or `*`, or `config:KEY`; \
                 put `write:` before it to allow writing",
            )
        }
        Capability::Http => (
            is_config_key(name) || made_of(name, ".-*:[]") && !name.starts_with("config:"),
            "a lower-case host such as `example.com` or `example.com:8443`, or `config:KEY`",
        ),
        Capability::Launchers if !name.starts_with(ENV_PREFIX) => {
            (made_of(name, "-_.") && !name.starts_with(['-', '.']), "a program's name in lower case, such as `make`")
        }
        Capability::Process | Capability::Launchers if let Some(variable) = name.strip_prefix(ENV_PREFIX) => (
            !variable.is_empty() && variable.chars().all(|c| c.is_ascii_alphanumeric() || "_*".contains(c)),
            "`env:` and a variable's name, with `*` for any text",
        ),
        Capability::Process => {
            let name = name.strip_prefix(EXACT_PREFIX).unwrap_or(name);
            let has_program =
                shell_words::split(name).is_ok_and(|words| words.first().is_some_and(|word| !word.is_empty()));
            let plain = printable(name) == name && !name.contains(['*', ',']) && !name.starts_with("config:");
            (
                has_program && plain || is_config_key(name),
                "the first words of a command, such as `git status`, with no `*` or `,`, or `config:KEY`; \
                 put `exact:` before it to allow no other argument",
            )
        }
        Capability::Events if name == SEND_PREFIX => (false, "followed by the name of the event to send"),
        Capability::Assistant => ([ASK, SERVE].contains(&name), "`ask` or `serve`"),
        Capability::Services => (
            (name.strip_prefix(SERVE_PREFIX).unwrap_or(name).split_once('.'))
                .is_some_and(|(plugin, word)| is_plain_name(plugin) && is_plain_name(word)),
            "a plugin's name and a lower-case word, such as `notes.search`; put `serve:` before it to serve it",
        ),
        Capability::Secrets => (is_plain_name(name), "a lower-case word, such as `api-token`"),
        Capability::Commands => {
            let is_word = |word: &str| made_of(word, "-") && !word.starts_with('-');
            (
                name.split_once(" --").map_or(is_word(name), |(command, option)| is_word(command) && is_word(option)),
                "a lower-case word, or one and an option, such as `build --remote`",
            )
        }
        _ => (
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-:*".contains(c)),
            "made of letters, digits and `._-:`, with `*` for any text",
        ),
    };
    if fits { Ok(()) } else { Err(format!("`{}` must be {expected}", printable(name))) }
}

/// Reads what follows `--scope`: a pane scope, names, or both, with commas between. `base` supplies a missing part.
pub fn parse(capability: Capability, words: &str, base: &Scope) -> Result<Scope, String> {
    let (mut panes, mut names, mut keeps_names) = (None, Vec::new(), true);
    for word in words.split(',').map(str::trim) {
        match (parse_name::<PaneScope>(word), capability.is_scoped_by_pane(), capability.names_are()) {
            (Ok(_), true, _) if panes.is_some() => return Err("give one pane scope, not several".into()),
            (Ok(scope), true, _) => panes = Some(scope),
            _ if word == privileges::NONE && privileges::are_only_names(capability) => keeps_names = false,
            _ if privileges::split(capability, word).is_some() => names.push(word.to_owned()),
            (Err(choices), true, None) => return Err(choices),
            (_, false, None) if privileges::are_only_names(capability) => names.push(word.to_owned()),
            (_, false, None) => return Err(format!("`{capability}` has no scope; leave it out")),
            (Ok(_), false, Some(what)) => return Err(format!("`{capability}` is scoped by {what}, not by panes")),
            // Without this check, a mistyped pane scope would pass for an event and leave the pane scope as wide as it
            // was.
            (Err(choices), true, Some(_)) if !word.contains(['.', '*', ':']) && !base.covers_name(word) => {
                return Err(format!("{choices}; nor is it an event that the plugin asks for"));
            }
            (Err(_), _, Some(_)) => names.push(word.to_owned()),
        }
    }
    let scope = Scope {
        panes: panes.or(base.panes),
        names: if names.is_empty() && keeps_names { base.names.clone() } else { names },
    };
    check(capability, &scope).map(|()| scope)
}

/// Returns a scope as [`parse`] reads it.
pub fn spelled(capability: Capability, scope: &Scope) -> String {
    let none = (scope.names.is_empty() && privileges::are_only_names(capability)).then(|| privileges::NONE.into());
    let words = scope.panes.iter().map(ToString::to_string).chain(scope.names.iter().cloned()).chain(none);
    words.collect::<Vec<_>>().join(",")
}

/// Completes "It can ...". Some capabilities allow much less under some scopes, and the person should hear that first.
pub fn what_it_can(capability: Capability, scope: &Scope) -> &'static str {
    match (capability, scope.after(SEND_PREFIX).count()) {
        (Capability::Events, 0) => "hear when things change",
        (Capability::Events, sent) if sent == scope.names.len() => "send events that other plugins may act on",
        (Capability::Process, _) if has_only_exact_commands(&scope.names) => {
            "run a fixed list of commands as you, in any folder, adding no argument, variable or input"
        }
        _ => capability.in_plain_words(),
    }
}

pub(crate) fn has_only_exact_commands(names: &[String]) -> bool {
    !names.iter().any(|name| is_open_command(name))
}

/// Whether a name in a `process` scope allows a command with any further arguments.
pub(crate) fn is_open_command(name: &str) -> bool {
    ![EXACT_PREFIX, ENV_PREFIX, Privilege::Vouched.prefix()].iter().any(|prefix| name.starts_with(prefix))
}

/// Describes a scope, as in `all panes; events: pane.opened, pane.closed`. It is empty for a capability with no scope.
pub fn in_plain_words(capability: Capability, scope: &Scope) -> String {
    let name = |name: &String| match (capability, name.strip_prefix("write:")) {
        (Capability::Files, Some(path)) => format!("{} (read and write)", place(path)),
        (Capability::Files, None) => format!("{} (read only)", place(name)),
        (Capability::Http, _) => place(name),
        (Capability::Process | Capability::Launchers, _) if name.starts_with("listed:") => place(name),
        (Capability::Process, _) if name.starts_with("config:") => place(name),
        (Capability::Process, _) if let Some(command) = name.strip_prefix(EXACT_PREFIX) => match command {
            key if key.starts_with("config:") => format!("exactly {}", place(key)),
            _ => format!("exactly `{command}`"),
        },
        (Capability::Process, _) => format!("`{name}` with any arguments"),
        (Capability::Commands, _) => Privilege::Unasked.strip(name).into(),
        (Capability::Services, _) => match name.strip_prefix(SERVE_PREFIX) {
            Some(service) => format!("answer {service}"),
            None => format!("call {name}"),
        },
        _ => name.clone(),
    };
    // Names with this prefix give a right of their own, and are listed apart.
    let apart = match capability {
        Capability::Events => Some((SEND_PREFIX, "it can send")),
        Capability::Process => Some((ENV_PREFIX, "it can set the variables")),
        Capability::Launchers => Some((ENV_PREFIX, "it can read and set the variables")),
        _ => None,
    };
    let listed = scope
        .names
        .iter()
        .filter(|name| Privilege::Vouched.target(name).is_none() || capability != Capability::Process)
        .filter(|name| apart.is_none_or(|(prefix, _)| !name.starts_with(prefix)));
    let list =
        |heading: &str, names: Vec<String>| (!names.is_empty()).then(|| format!("{heading}: {}", names.join(", ")));
    let parts = [
        scope.panes.map(|panes| panes.in_plain_words().to_owned()),
        capability.names_are().and_then(|what| list(what, listed.map(name).collect())),
        apart.and_then(|(prefix, heading)| list(heading, scope.after(prefix).map(place).collect())),
        privileges::in_plain_words(capability, scope),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

pub(super) fn place(name: &str) -> String {
    if let Some((plugin, key)) = name.strip_prefix("listed:").and_then(|rest| rest.split_once('/')) {
        return format!("what you set as `{key}` in the config files of {plugin}");
    }
    if let Some(path) = name.strip_prefix("pane-folder/") {
        return format!("{path}{}any pane's working folder", if path.is_empty() { "" } else { " in " });
    }
    match (name.strip_prefix("config:"), name.strip_prefix("project/")) {
        (Some(key), _) => format!("what you set as `{key}` in its config"),
        (_, Some("")) => "any pane's repository".into(),
        (_, Some(path)) => format!("{path} in any pane's repository"),
        _ => name.into(),
    }
}

/// Turns a TOML table keyed by capability into a map, giving each fault the line of its key.
pub(crate) fn by_capability<Written, Read>(
    table: BTreeMap<String, Spanned<Written>>,
    (file, text, table_key): (&str, &str, &str),
    read: impl Fn(Capability, Written) -> Result<Read, String>,
) -> Result<BTreeMap<Capability, Read>, FileError> {
    let mut found = BTreeMap::new();
    for (key, written) in table {
        let offset = written.span().start;
        let fault = |message| FileError::new(file, message).at(text, offset, format!("{table_key}.{key}"));
        let capability = parse_name(&key).map_err(fault)?;
        if found.insert(capability, read(capability, written.into_inner()).map_err(fault)?).is_some() {
            return Err(fault(format!("`{capability}` is listed twice")));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Capability::*;

    #[test]
    fn a_scope_on_the_command_line_replaces_only_the_parts_that_it_gives() {
        let base = Scope { panes: Some(PaneScope::All), names: vec!["pane.*".into()] };
        let cases = [
            (Events, "own", "panes that it opened; events: pane.*"),
            (Events, "pane.opened, pane.closed", "all panes; events: pane.opened, pane.closed"),
            (Events, "Agents,osc.9", "panes that hold an agent; events: osc.9"),
        ];
        for (capability, words, expected) in cases {
            assert_eq!(in_plain_words(capability, &parse(capability, words, &base).unwrap()), expected);
        }
        let files = parse(Files, "write:~/notes,project/.ci", &Scope::default()).unwrap();
        let expected = "paths: ~/notes (read and write), .ci in any pane's repository (read only)";
        assert_eq!(in_plain_words(Files, &files), expected);
    }

    #[test]
    fn the_words_tell_hearing_from_sending_and_an_exact_command_from_an_open_one() {
        let cases = [
            (Events, "all,a.b", "hear when things change (all panes; events: a.b)"),
            (Events, "all,send:done", "send events that other plugins may act on (all panes; it can send: done)"),
            (
                Process,
                "exact:git status -s",
                "run a fixed list of commands as you, in any folder, adding no argument, variable or input \
                 (commands: exactly `git status -s`)",
            ),
            (
                Process,
                "exact:date,git,env:GIT_*",
                "run programs outside its sandbox, with all of your rights \
                 (commands: exactly `date`, `git` with any arguments; it can set the variables: GIT_*)",
            ),
        ];
        for (capability, words, expected) in cases {
            let scope = parse(capability, words, &Scope::default()).unwrap();
            assert_eq!(
                format!("{} ({})", what_it_can(capability, &scope), in_plain_words(capability, &scope)),
                expected
            );
            assert_eq!(spelled(capability, &scope), words);
        }
        for (capability, words) in [(Events, "all,send:"), (Process, "exact:"), (Process, "git,env:A=b")] {
            assert!(parse(capability, words, &Scope::default()).unwrap_err().contains("must be"), "{words}");
        }
    }

    #[test]
    fn a_scope_that_does_not_fit_its_capability_is_refused() {
        let cases = [
            (PaneRead, "mine", "`mine` is not one of: own, invoked"),
            (PaneRead, "own,all", "one pane scope"),
            (Events, "onw", "`onw` is not one of: own, invoked"),
            (Market, "all", "has no scope"),
            (Ui, "all", "no names but those that start with `key:`"),
            (Ui, "key:a", "a key with Ctrl or Alt"),
            (Ui, "key:C-m", "a key with Ctrl or Alt"),
            (Ui, "key:M-*", "a key with Ctrl or Alt"),
            (Commands, "all", "scoped by subcommands"),
            (Files, "notes", "a path that starts with"),
            (Files, "write:~/a/../.ssh", "holds no `..`"),
            (Http, "https://example.com/", "a lower-case host"),
            (Process, "git *", "the first words of a command"),
            (Process, "'git", "the first words of a command"),
            (Commands, "spawn -x", "a lower-case word"),
            (Http, "config:", "a lower-case host"),
        ];
        for (capability, words, expected) in cases {
            let error = parse(capability, words, &Scope::default()).unwrap_err();
            assert!(error.contains(expected), "{capability} {words}: {error}");
        }
    }
}
