//! Puts a waiting request to the person in words that say what will happen.
//!
//! The prompt, the sidebar, notices and `lockpane approvals` all take their words from here, so that they agree. The
//! names of actions in JSON and in the audit log are for programs, and are not affected.

use lockpane_gate::Capability;
use lockpane_session::PaneId;

/// A pane has one of these labels while a typed `lockpane` command runs, so they say nothing about who is asking.
const UNINFORMATIVE_LABELS: [&str; 8] = ["lockpane", "sh", "bash", "dash", "zsh", "fish", "nu", "pwsh"];

/// The one name that a pane has in a request. Its label is no name, because it changes with the foreground program.
pub fn pane(id: PaneId) -> String {
    format!("pane {id}")
}

/// A whole sentence, such as "A program in pane 1 wants to rename its tab".
///
/// `who` and `action` are the request's fields of those names, and `target` is the pane that it is aimed at.
pub fn request(who: &str, action: &str, target: Option<PaneId>) -> String {
    let Some(Asker { pane: own, label, through }) = Asker::in_pane(who) else {
        let start = who.chars().next().map_or(0, char::len_utf8);
        // Any other start is a program's own name, whose case must be kept.
        let is_prose = ["plugin ", "the ", "a "].iter().any(|word| who.starts_with(word));
        let first = if is_prose { who[..start].to_uppercase() } else { who[..start].to_owned() };
        return format!("{first}{} wants to {}", &who[start..], aimed(action, target, None));
    };
    let label = label
        .filter(|label| !UNINFORMATIVE_LABELS.contains(label))
        .map(|label| format!(" ({label})"))
        .unwrap_or_default();
    let through = through.map(|plugin| format!(", through plugin {plugin}")).unwrap_or_default();
    format!("A program{label} in {} wants to {}{through}", pane(own), aimed(action, target, Some(own)))
}

/// What an action does, such as "close a pane", for lists that have no room for a sentence.
pub fn effect(action: &str) -> String {
    aimed(action, None, None)
}

/// The parts of a `who` such as "pane 2 (coder) through plugin hooks".
struct Asker<'a> {
    pane: PaneId,
    label: Option<&'a str>,
    through: Option<&'a str>,
}

impl<'a> Asker<'a> {
    fn in_pane(who: &'a str) -> Option<Self> {
        // A label can hold any words, but it is in brackets, which a plugin's name never has.
        let relayed = who.rsplit_once(" through plugin ").filter(|(_, plugin)| !plugin.contains(')'));
        let (asker, through) = relayed.map_or((who, None), |(asker, plugin)| (asker, Some(plugin)));
        let (number, label) = match asker.strip_prefix("pane ")?.split_once(" (") {
            Some((number, label)) => (number, Some(label.strip_suffix(')')?)),
            None => (asker.strip_prefix("pane ")?, None),
        };
        // This is how a program that a plugin runs is named, and the plugin may have called it "pane 1".
        let is_hosted = label.is_some_and(|label| label.starts_with("run by "));
        Some(Self { pane: PaneId(number.parse().ok().filter(|_| !is_hosted)?), label, through })
    }
}

fn aimed(action: &str, target: Option<PaneId>, own: Option<PaneId>) -> String {
    let Some(words) = template(action) else { return format!("use {action}") };
    let holder = |kind: &str| match target {
        None => format!("a {kind}"),
        Some(_) if target == own && kind == "pane" => "its own pane".to_owned(),
        Some(_) if target == own => format!("its {kind}"),
        Some(id) if kind == "pane" => pane(id),
        Some(id) => format!("the {kind} of {}", pane(id)),
    };
    let fill = |words: String, kind: &str| words.replace(&format!("{{{kind}}}"), &holder(kind));
    ["pane", "tab", "workspace"].into_iter().fold(words.to_owned(), fill)
}

/// `{pane}`, `{tab}` and `{workspace}` stand for the target. Plugins can name actions of their own, which have no entry.
fn template(action: &str) -> Option<&'static str> {
    Some(match action {
        // What agents do.
        "execute" => "run a command",
        "read" => "read a file",
        "write" => "write a file",
        "prompt" => "send an agent a prompt",
        "use-tool" => "use a tool",
        "connect" => "connect to a host",
        "resume-agent" => "resume an agent",
        "install-hooks" => "put an agent's tool calls before the gate",

        // Changes to panes, tabs and workspaces.
        "open-pane" => "open a pane",
        "open-layout" => "open a layout's panes",
        "focus-pane" => "move your focus to {pane}",
        "kill-pane" => "close {pane}",
        "respawn-pane" => "restart the program in {pane}",
        "rename-pane" => "rename {pane}",
        "resize-pane" => "resize {pane}",
        "clear-history" => "erase the history of {pane}",
        "swap-pane" => "swap {pane} with another",
        "move-pane" => "move {pane}",
        "focus-tab" => "move your focus to {tab}",
        "kill-tab" => "close {tab}",
        "rename-tab" => "rename {tab}",
        "select-layout" => "rearrange {tab}",
        "move-tab" => "move {tab}",
        "focus-workspace" => "move your focus to {workspace}",
        "kill-workspace" => "close {workspace}",
        "rename-workspace" => "rename {workspace}",

        // What only the person may do unasked.
        "administer" => "manage this session as you",
        "run-subcommand" => "run a plugin's command outside its confinement",
        "approve" => "approve a request for you",
        "approve-for-pane" => "approve a request for you, and more like it until that program ends",
        "approve-for-project" => "approve a request for you, and always allow that host in its project",
        "approve-always" => "approve a request for you, and always allow more like it",
        "deny" => "refuse a request for you",
        "list-answers" => "see your remembered answers",
        "forget-answer" => "forget one of your remembered answers",
        "plugin-install" => "install a plugin",
        "plugin-rollback" => "return a plugin to its previous version",
        "plugin-pin" => "pin or unpin a plugin's version",
        "plugin-grant" => "change what a plugin may do",
        "plugin-revoke" => "take a permission from a plugin",
        "plugin-enable" => "turn a plugin on",
        "plugin-disable" => "turn a plugin off",
        "plugin-remove" => "remove a plugin",
        "plugin-set-secret" => "give a plugin a token or password",
        "plugin-forget-secret" => "take a token or password from a plugin",
        "registry-add" => "add and trust a plugin registry",
        "registry-remove" => "remove a plugin registry",
        "audit-read" => "read the audit log",
        "audit-verify" => "check the audit log for damage",
        "audit-set-aside" => "set the audit log aside and start a new one",
        "read-logs" => "read lockpane's logs and settings",
        "use-remote" => "reach another machine as you",
        "reload-config" => "reload your configuration",
        "restart-server" => "restart this session's server",
        "kill-server" => "end this session and everything in it",
        // A call that has no action of its own goes by the name of its capability.
        _ => for_capability(action.parse().ok()?),
    })
}

fn for_capability(capability: Capability) -> &'static str {
    match capability {
        Capability::Workspace => "see the title, folder and program of {pane}",
        Capability::PaneRead => "read what {pane} shows",
        Capability::Events => "hear when things change",
        Capability::PaneInput => "type into {pane}",
        Capability::PaneControl => "open, change or close panes",
        Capability::Status => "report a state or show a notice for {pane}",
        Capability::Ui => "add its own panes, palette entries or keys",
        Capability::Commands => "add a subcommand to lockpane",
        Capability::Policy => "see and judge what is about to run",
        Capability::Process => "run a program with all of your rights",
        Capability::Files => "use files outside its sandbox",
        Capability::Http => "send data over the network",
        Capability::PaneSuggest => "offer you a command in {pane}",
        Capability::Assistant => "put a question to your agent, or answer one",
        Capability::Market => "look through your registries and suggest plugins",
        Capability::Services => "call on another plugin, or answer one",
        Capability::Clipboard => "put text on your clipboard",
        Capability::Inspect => "look at the files around a request",
        Capability::Snapshots => "save or restore a project's files",
        Capability::Launchers => "add to how a program starts",
        Capability::Secrets => "use a token or password of yours",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_says_who_wants_what_to_happen() {
        let cases = [
            ("pane 1 (lockpane)", "rename-tab", Some(1), "A program in pane 1 wants to rename its tab"),
            ("pane 1 (bash)", "kill-pane", Some(2), "A program in pane 1 wants to close pane 2"),
            ("pane 1", "kill-pane", Some(1), "A program in pane 1 wants to close its own pane"),
            ("pane 1", "kill-tab", Some(2), "A program in pane 1 wants to close the tab of pane 2"),
            ("pane 1", "pane-input", None, "A program in pane 1 wants to type into a pane"),
            (
                "pane 2 (coder) through plugin hooks",
                "execute",
                Some(2),
                "A program (coder) in pane 2 wants to run a command, through plugin hooks",
            ),
            (
                "pane 2 (a through plugin b)",
                "read",
                None,
                "A program (a through plugin b) in pane 2 wants to read a file",
            ),
            ("plugin links", "pane-read", Some(3), "Plugin links wants to read what pane 3 shows"),
            ("pane 1 (run by chat)", "kill-pane", Some(1), "pane 1 (run by chat) wants to close pane 1"),
            ("pane 1", "worktree", None, "A program in pane 1 wants to use worktree"),
        ];
        for (who, action, target, expected) in cases {
            assert_eq!(request(who, action, target.map(PaneId)), expected);
        }
    }
}
