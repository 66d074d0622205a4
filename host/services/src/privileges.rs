//! Looks up the privileges that plugins hold. A privilege counts only while the grant that names it is held.

use lockpane_gate::Privilege;

use super::{Actor, Caller, Capability, Gate};

impl Gate {
    /// Whether some plugin holds `unasked:` for the subcommand.
    pub fn is_unasked_subcommand(&self, subcommand: &str) -> bool {
        self.plugins.keys().any(|plugin| self.serves_unasked(plugin, subcommand))
    }

    pub(super) fn serves_unasked(&self, plugin: &str, subcommand: &str) -> bool {
        self.privileged(plugin, Capability::Commands).any(|name| name == subcommand)
    }

    /// Returns the options and subcommands that the plugin may add to a command that resumes an agent.
    pub(super) fn resume_words(&self, plugin: &str) -> Vec<String> {
        self.privileged(plugin, Capability::Status).map(String::from).collect()
    }

    /// Whether the acting plugin answers for the command. It cannot answer for what a caller asks of it, unless it
    /// starts a process to which the person has agreed.
    pub(super) fn is_vouched(&self, actor: &Actor, capability: Capability, command: &[String]) -> bool {
        let has_agreed = |caller: &Caller| capability == Capability::Process && caller.has_persons_agreement();
        let covers = |words| shell_words::split(words).is_ok_and(|words| command.starts_with(&words));
        actor.for_caller.as_ref().is_none_or(has_agreed)
            && actor.plugin().is_some_and(|plugin| self.privileged(plugin, capability).any(covers))
    }

    fn privileged(&self, plugin: &str, capability: Capability) -> impl Iterator<Item = &str> {
        let grant = self.plugins.get(plugin).and_then(|plugin| plugin.grant(capability));
        Privilege::of(capability).zip(grant).into_iter().flat_map(|(privilege, grant)| privilege.targets(&grant.scope))
    }
}
