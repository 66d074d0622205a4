//! A session: workspaces that hold tabs that hold panes, the programs in them, and each client's view of them.
//!
//! Anyone who has a [`Session`] can read it. Whatever a caller can ask to have changed takes the gate's permit for
//! that very action, so a missed check does not compile:
//!
//! ```compile_fail,E0308
//! # use lockpane_session::{Change, PaneId, Session, ViewId};
//! fn close(session: &mut Session, view: ViewId) -> lockpane_base::error::Result<()> {
//!     let action = Change::Close(PaneId(1)).aimed_at(session)?;
//!     session.change(view, action)
//! }
//! ```
//!
//! With a permit, the same call compiles:
//!
//! ```
//! # use lockpane_session::{Change, PaneId, Session, ViewId};
//! fn close(session: &mut Session, view: ViewId, person: &lockpane_gate::Person) -> lockpane_base::error::Result<()> {
//!     let action = Change::Close(PaneId(1)).aimed_at(session)?;
//!     session.change(view, person.permit(action))
//! }
//! ```
//!
//! Invariants: every workspace has a tab, every tab has a tiled pane, and a pane's id is never reused. No method of
//! [`Session`] uses a disk or waits for another process. Such work is done by a [`Launcher`], or left in the [`Outbox`].

mod actions;
mod additions;
pub mod confine;
mod events;
pub mod keeper;
mod keyboard;
mod model;
mod outbox;
mod pane;
mod persist;
mod process;
mod session;
mod status;
mod tracked;

use lockpane_base::error::{Error, Result};
use lockpane_term::Size;

pub use actions::{
    AimedChange, Change, Copying, Opening, PanelChange, PanelEdit, PanelOutcome, Prompting, Restart, Target,
};
pub use actions::{ResumeRequest, StatusChange, StatusEdit, Typing};
pub use additions::Binding;
pub use additions::actions::{ActionText, PluginAction};
pub use additions::direct_keys::DirectKey;
pub use additions::panels::Position;
pub use additions::segments::{PluginSegment, Segment, Side};
pub use events::{Event, EventKind, TabChange, WorkspaceChange};
pub use keyboard::Keyboard;
pub use lockpane_gate::{Opener, PaneFacts, PaneId, TabId, WorkspaceId};
pub use model::buffers::PasteBuffers;
pub use model::layout::{Axis, Direction, Divider, Preset};
pub use model::layout_file::LayoutFile;
pub use model::notices::{Message, Notice, Problems};
pub use model::rearrange::{Destination, Resize};
pub use model::tab::{Arrangement, Length, Placed, Tab, Workspace};
pub use model::views::View;
pub use model::{Clients, Model};
pub use outbox::{Outbox, PanelInput};
pub use pane::folder::Folder;
pub use pane::input::{Input, Lines, PastedPrompt, TypedLine};
pub use pane::input_box::{Editing, InputBox, SHELL_ESCAPE};
pub use pane::job::{Job, NeededFolder, Process, needed_folder, note_needed_folder, note_start};
pub use pane::journal::LAST_GOOD_SLOT;
pub use pane::output::{RecentOsc, SCREEN_EVENT_SPACING};
pub use pane::own_lines::TypedCommands;
pub use pane::tap::{Piece, Tap};
pub use pane::typed_ahead::{RunsFirst, programs_named_in};
pub use pane::{Pane, Panes};
pub use persist::recover::{adopt_strays, declare_ready, take_over};
pub use persist::restore::restore;
pub use persist::saved::{Changes, Reader, Saved};
pub use persist::store::Store;
pub use process::confined_job::{
    ConfinedJob, JobRecord, MUST_CONFINE, bounds_in_front, has_confined_job, note_confined_job,
};
pub use process::environment::REFRESHED_ON_ATTACH;
pub use process::launch::{Launch, Placement};
pub use process::launcher::{Launcher, Released};
pub use process::open::{Locked, open, restart};
pub use process::piped::{Group, Piped};
pub use process::program::Pty;
pub use session::Session;
pub use status::liveness::{Liveness, SILENCE};
pub use status::reports::Reports;
pub use status::resume::{Resume, ResumeDraft, TiedResume};
pub use status::{Agent, Badge, Filed, Report, Source, State, Status, Tone};

/// A session's tabs have this size until a client attaches.
const DETACHED_SIZE: Size = Size { cols: 120, rows: 40 };

/// This is several times the largest screen. A pane's grid grows with the product of the two.
pub const MAX_SIZE: Size = Size { cols: 2000, rows: 1000 };

/// Names are labels in the chrome, so longer ones are cut.
const MAX_NAME_CHARS: usize = 200;

lockpane_base::numbered!(ViewId);

/// An empty name counts as no name.
fn tidy_name(name: &str) -> Option<String> {
    Some(lockpane_base::text::label(name, MAX_NAME_CHARS)).filter(|name| !name.is_empty())
}

fn check_size(size: Size) -> Result<Size> {
    if (1..=MAX_SIZE.cols).contains(&size.cols) && (1..=MAX_SIZE.rows).contains(&size.rows) {
        return Ok(size);
    }
    Err(Error::limit(format!("a pane's size must be from 1x1 to {}x{}", MAX_SIZE.cols, MAX_SIZE.rows)))
}
