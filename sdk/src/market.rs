//! Look through the starter catalogue and the person's registries. Needs the `market` capability.
//!
//! ```no_run
//! # async fn example() -> lockpane_sdk::Result {
//! let found = lockpane_sdk::market::search("ports").await?;
//! let names: Vec<String> = found.listings.into_iter().map(|listing| listing.name).collect();
//! # Ok(()) }
//! ```
//!
//! All text is safe to draw. [`offer`] hands over to the host, which asks the person.

use crate::bindings::host::market as host;
use crate::task::once_allowed;
use crate::ticket::ticket;
use crate::{PaneId, Result};

pub use host::{Asked, Details, Found, Listing};

/// Looks in what was last verified, and uses no network.
pub async fn search(text: &str) -> Result<Found> {
    ticket!(once_allowed(|| host::search(text)).await).await
}

pub async fn describe(registry: &str, name: &str) -> Result<Details> {
    ticket!(once_allowed(|| host::describe(registry, name)).await).await
}

/// Verifies each registry again. Gives sentences for the person: what failed, and what was disabled.
pub async fn refresh() -> Result<Vec<String>> {
    ticket!(once_allowed(host::refresh).await).await
}

/// Has the host ask the person, who is in one of the plugin's own panes. Gives whether they installed it.
pub async fn offer(pane: PaneId, registry: &str, name: &str) -> Result<bool> {
    ticket!(once_allowed(|| host::offer(pane, registry, name)).await).await
}
