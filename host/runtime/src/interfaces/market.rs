//! `market`: looking in catalogues, each time on a thread of its own, and suggesting a plugin to the person.

use std::fmt::Display;

use wasmtime::component::Resource;

use super::handles::{Handle, handle};
use super::wit::market as wit;
use super::{Host, Result};
use lockpane_base::error::{self, Error};
use lockpane_base::text::label;
use lockpane_marketplace::plugins::{Details, Resolver, SearchResult, Spec};
use lockpane_services::Use;
use lockpane_session::PaneId;

/// An index could claim any length, and an outcome is copied into the plugin's memory whole.
const MAX_CHARS: usize = 1000;
const MAX_ITEMS: usize = 200;

pub type FoundTicket = Handle<wit::Found>;
pub type DetailsTicket = Handle<wit::Details>;
pub type NotesTicket = Handle<Vec<String>>;
pub type InstallTicket = Handle<bool>;

handle!(ticket wit::HostFoundTicket, wit::Found);
handle!(ticket wit::HostDetailsTicket, wit::Details);
handle!(ticket wit::HostNotesTicket, Vec<String>);
handle!(ticket wit::HostInstallTicket, bool);

impl wit::Host for Host {
    fn search(&mut self, text: String) -> Result<Resource<FoundTicket>> {
        self.with_resolver(move |resolver| {
            let found = resolver.search(&safe(text), None)?;
            Ok(wit::Found { total: found.len() as u32, listings: bounded(found, Into::into) })
        })
    }

    fn describe(&mut self, registry: String, name: String) -> Result<Resource<DetailsTicket>> {
        self.with_resolver(move |resolver| Ok(resolver.details(&Spec::newest(&registry, &name)?)?.into()))
    }

    fn refresh(&mut self) -> Result<Resource<NotesTicket>> {
        self.with_resolver(|resolver| {
            resolver.refresh(None).map(|()| bounded([resolver.revoked.clone(), resolver.notes()].concat(), safe))
        })
    }

    fn offer(&mut self, pane: u32, registry: String, name: String) -> Result<Resource<InstallTicket>> {
        self.check_room()?;
        let outcome =
            self.admitted(|core, plugin| core.suggestions().suggest(plugin, PaneId(pane), &registry, &name))?;
        self.hold_ticket(self.next_ticket_id(), None, async { Ok(outcome.await.is_ok()) })
    }
}

impl Host {
    fn with_resolver<T: Send + 'static>(
        &mut self,
        look: impl FnOnce(&mut Resolver) -> error::Result<T> + Send + 'static,
    ) -> Result<Resource<Handle<T>>> {
        self.check_room()?;
        let (id, policy) = self.admitted(|core, plugin| {
            let _ = core.checks().admit(&plugin.into(), Use::Market)?;
            Ok((core.checks().next_ticket_id(), core.settings().machine_policy().as_ref().clone()))
        })?;
        let paths = self.worker.paths.clone();
        let found = self.in_flight(move |slot, outcome| {
            let found = Resolver::open(&paths, policy).and_then(|mut resolver| look(&mut resolver));
            drop(slot);
            outcome.send(found.map_err(|error| Error { message: safe(&error.message), ..error })).ok();
        })?;
        self.hold_ticket(id, Some(Use::Market), found)
    }
}

impl From<SearchResult> for wit::Listing {
    fn from(SearchResult { summary, registry, installed_version, .. }: SearchResult) -> Self {
        Self {
            registry: safe(registry),
            name: safe(summary.name),
            version: safe(summary.version),
            description: safe(summary.description),
            installed_version: installed_version.map(safe),
        }
    }
}

impl From<Details> for wit::Details {
    fn from(details: Details) -> Self {
        Self {
            listing: wit::Listing {
                registry: safe(details.registry),
                name: safe(details.name),
                version: safe(details.version),
                description: safe(details.description),
                installed_version: details.installed_version.map(safe),
            },
            publisher: details.publisher.map(safe),
            license: details.about.license.map(safe),
            source: details.about.source.map(safe),
            readme: bounded(details.about.readme.unwrap_or_default().lines().collect(), safe),
            bytes: details.bytes,
            pinned: details.pinned,
            capabilities: bounded(details.capabilities, |asked| wit::Asked {
                capability: safe(asked.capability),
                can: safe(asked.can),
                reach: safe(asked.reach),
                reason: safe(asked.reason),
            }),
            warnings: bounded(details.warnings, safe),
        }
    }
}

/// Makes a registry's text safe to draw, and bounds its size.
fn safe(text: impl Display) -> String {
    label(&text.to_string(), MAX_CHARS)
}

fn bounded<T, U>(items: Vec<T>, convert: impl Fn(T) -> U) -> Vec<U> {
    items.into_iter().take(MAX_ITEMS).map(convert).collect()
}
