//! Privileges: names in a grant that spare the person a question that they would otherwise be asked.
//!
//! A privilege is a name with a prefix, such as `resume:--resume`. Since it is part of a grant's scope, it is shown
//! at install, counts as widening on update, and ends when the grant does.

use crate::{Capability, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    /// A confined pane may run this subcommand without the person's yes, and a restart does not wait for it.
    Unasked,
    /// This option or subcommand, with an id, may be added to a command that starts by itself after a reboot.
    Resume,
    /// The policies are told that the plugin answers for a command that starts with these words.
    Vouched,
    /// The plugin hears this key with no prefix, before the pane does.
    Key,
}

impl Privilege {
    /// Returns the privilege that the capability's names can hold, if there is one.
    pub fn of(capability: Capability) -> Option<Self> {
        match capability {
            Capability::Commands => Some(Self::Unasked),
            Capability::Status => Some(Self::Resume),
            Capability::Process | Capability::PaneControl => Some(Self::Vouched),
            Capability::Ui => Some(Self::Key),
            _ => None,
        }
    }

    pub fn prefix(self) -> &'static str {
        match self {
            Self::Unasked => "unasked:",
            Self::Resume => "resume:",
            Self::Vouched => "vouched:",
            Self::Key => "key:",
        }
    }

    /// Returns what the name applies this privilege to, or `None` if it is an ordinary name.
    pub fn target(self, name: &str) -> Option<&str> {
        name.strip_prefix(self.prefix())
    }

    /// Returns everything that the scope applies this privilege to.
    pub fn targets(self, scope: &Scope) -> impl Iterator<Item = &str> {
        scope.names.iter().filter_map(move |name| self.target(name))
    }

    /// Returns the name without this privilege's prefix, whether or not it has it.
    pub fn strip(self, name: &str) -> &str {
        self.target(name).unwrap_or(name)
    }
}
