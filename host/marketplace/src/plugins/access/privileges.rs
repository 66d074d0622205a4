//! Checks and describes the names in a scope that hold a [`Privilege`].

use lockpane_base::text::printable;
use lockpane_gate::{Capability, Privilege, Scope};
use lockpane_system::config::parse_direct_key;

/// In `--scope` and in a lock file, this stands for an empty list of privileges. An empty list cannot, because names
/// that are left out mean those that the manifest asks for.
pub const NONE: &str = "none";

/// Returns the names to write where leaving them out would mean `asked`.
pub fn spelled(names: Vec<String>, asked: &[String]) -> Vec<String> {
    if names.is_empty() && !asked.is_empty() { vec![NONE.into()] } else { names }
}

/// Whether the only names that the capability takes are privileges, so that it may have no names at all.
pub fn are_only_names(capability: Capability) -> bool {
    capability.names_are().is_none() && Privilege::of(capability).is_some()
}

/// Returns the privilege that the name holds, and what it applies to.
pub fn split(capability: Capability, name: &str) -> Option<(Privilege, &str)> {
    Privilege::of(capability).and_then(|privilege| Some((privilege, privilege.target(name)?)))
}

pub fn check(privilege: Privilege, target: &str) -> Result<(), String> {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    let (fits, expected) = match privilege {
        Privilege::Unasked => (is_word(target), "a subcommand, as one lower-case word"),
        Privilege::Resume => {
            (is_word(target.trim_start_matches('-')), "one lower-case option or subcommand, such as `--resume`")
        }
        Privilege::Vouched => (
            shell_words::split(target).is_ok_and(|words| words.first().is_some_and(|word| !word.is_empty()))
                && printable(target) == target
                && !target.contains(['*', ',']),
            "the first words of a command, with no `*` or `,`",
        ),
        Privilege::Key => (
            parse_direct_key(target).is_ok() && !target.contains(['*', '?', ',']),
            "a function key, or a key with Ctrl or Alt other than `*`, `?` and `,`, such as `C-h`",
        ),
    };
    if fits { Ok(()) } else { Err(format!("`{}` must be followed by {expected}", privilege.prefix())) }
}

/// Says what the scope's privileges allow, or returns `None` if it has none.
pub fn in_plain_words(capability: Capability, scope: &Scope) -> Option<String> {
    let privilege = Privilege::of(capability)?;
    let targets: Vec<String> = privilege
        .targets(scope)
        .map(|target| match target.starts_with("listed:") {
            true => super::scope::place(target),
            false => format!("`{target}`"),
        })
        .collect();
    let targets = (!targets.is_empty()).then(|| targets.join(" or "))?;
    Some(match privilege {
        Privilege::Unasked => format!("a confined pane can run {targets} without asking you"),
        Privilege::Resume => format!("it can have a program restarted after a reboot, with {targets} and an id added"),
        Privilege::Vouched => format!("it can run {targets} with any arguments where a policy would ask you first"),
        Privilege::Key => format!("when you press {targets}, with no prefix, it can keep the key from the pane"),
    })
}

/// Adds to `granted` each privilege in `asked` that applies to something that `granted` already allows.
///
/// Bundled plugins had their privileges before manifests declared them. So a grants file that narrows a bundled
/// plugin's names, and does not say that its list is exact, is not taken to have withdrawn them.
pub fn with_implied(capability: Capability, granted: &[String], asked: &Scope) -> Vec<String> {
    let mut names = granted.to_vec();
    for name in asked.names.iter().filter(|name| !granted.contains(name)) {
        match split(capability, name) {
            Some((Privilege::Unasked, target)) => {
                names.iter_mut().filter(|plain| *plain == target).for_each(|plain| plain.clone_from(name));
            }
            Some((Privilege::Vouched, target)) if granted.iter().any(|plain| starts_with_words(target, plain)) => {
                names.push(name.clone());
            }
            _ => {}
        }
    }
    names
}

pub fn starts_with_words(command: &str, start: &str) -> bool {
    matches!((shell_words::split(command), shell_words::split(start)), (Ok(words), Ok(start)) if words.starts_with(&start))
}
