//! Save a project's files, see how they have changed, and put them back. Needs the `snapshots` capability.
//!
//! ```no_run
//! use lockpane_sdk::snapshots::{self, ToolCall};
//! use lockpane_sdk::{AsyncSnapshotHandler, Result};
//! # struct Saver;
//! # impl lockpane_sdk::AsyncPlugin for Saver { fn start() -> Self { Saver } }
//!
//! impl AsyncSnapshotHandler for Saver {
//!     async fn on_before_call(&'static self, call: ToolCall) -> Result {
//!         snapshots::capture(&call.project, call.pane, &call.action).await.map(drop)
//!     }
//! }
//! ```

use std::time::Duration;

use crate::bindings::host::snapshots as host;
use crate::bindings::snapshot_handler::exports::lockpane::plugin::snapshot_handler::Guest;
use crate::plugin::AsyncExported;
use crate::ticket::ticket;
use crate::{AsyncPlugin, PaneId, Result, Ticket, task};

pub use crate::bindings::snapshot_handler::exports::lockpane::plugin::snapshot_handler::ToolCall;
pub use host::{
    Change, Checkpoint, CheckpointId, ContentId, Version, VersionKind, changes, checkpoints, history, project_of,
    projects, read,
};

/// This many of the longest paths fit in one message to the host.
const PATHS_PER_MESSAGE: usize = 200;

/// Records what has changed in the project since its last checkpoint.
pub fn capture(project: &str, pane: Option<PaneId>, note: &str) -> Ticket<Checkpoint> {
    ticket!(host::capture(project, pane, note))
}

/// What each path held at the project's latest checkpoint.
pub fn latest(project: &str, paths: &[Vec<u8>]) -> Result<Vec<Option<Version>>> {
    let pages = paths.chunks(PATHS_PER_MESSAGE).map(|paths| host::latest(project, paths));
    Ok(pages.collect::<Result<Vec<_>>>()?.concat())
}

/// The hunks of a unified diff, where 0 is no content. It gives [`Invalid`](crate::Error::Invalid) unless both are text.
pub fn diff(before: ContentId, after: ContentId) -> Ticket<String> {
    ticket!(host::diff(before, after))
}

/// Applies to `current` the change from `base` to `wanted`. The outcome is `None` if they conflict.
pub fn merge(base: Version, current: Version, wanted: Version) -> Ticket<Option<Version>> {
    ticket!(host::merge(base, current, wanted))
}

/// Whether the project's git repository holds each content.
pub fn committed(project: &str, contents: &[ContentId]) -> Ticket<Vec<bool>> {
    ticket!(host::committed(project, contents))
}

/// Takes each path from `before` to `after`, unless it has changed meanwhile, and takes a checkpoint of only that.
pub async fn restore(
    project: &str,
    changes: impl IntoIterator<Item = Change>,
    pane: Option<PaneId>,
    note: &str,
) -> Result<Checkpoint> {
    let (plan, mut changes) = (host::new_plan()?, changes.into_iter().peekable());
    while changes.peek().is_some() {
        plan.add(&changes.by_ref().take(PATHS_PER_MESSAGE).collect::<Vec<_>>())?;
        // This ends the present call from the host, so that a long plan cannot run it past its deadline.
        task::sleep(Duration::ZERO).await?;
    }
    ticket!(host::restore(project, plan, pane, note)).await
}

#[allow(async_fn_in_trait)]
pub trait AsyncSnapshotHandler: AsyncPlugin {
    /// An agent's call that may write waits for this. An error, a panic or a minute's delay makes it a question.
    async fn on_before_call(&'static self, call: ToolCall) -> Result;
}

impl<P: AsyncSnapshotHandler> Guest for AsyncExported<P> {
    fn on_before_call(case: u64, call: ToolCall) {
        crate::plugin::handle("on_before_call", async move {
            let saved = P::get().on_before_call(call).await;
            // The call may have been withdrawn meanwhile.
            host::release(case, saved.as_ref().err().map(ToString::to_string).as_deref()).ok();
            saved
        });
    }
}
