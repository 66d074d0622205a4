//! The person's side of the gate: the approval prompt, the grants screen, the install dialog and the audit viewer.

mod audit;
mod consent;
mod errands;
mod grants;
mod install;
mod prompt;
mod requests;
mod sheet;

pub use errands::Errands;
pub use prompt::{draw_in_sidebar, draw_over_status};
pub use requests::Requests;
pub use sheet::spell_out;
