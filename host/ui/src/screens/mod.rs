//! The large dialogs in which the person manages plugins and looks back: grants, installing, secrets and the audit log.

mod audit;
mod consent;
mod grants;
mod install;
mod modes;
mod secret;

pub use audit::AuditViewer;
pub use grants::GrantsScreen;
pub use install::InstallDialog;
pub use secret::{SecretDialog, SecretTiming};
