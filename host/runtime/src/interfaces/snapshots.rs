//! `snapshots`: checkpoints of projects, and restoring from them.

use wasmtime::component::Resource;

use super::handles::{Handle, handle};
use super::types::TextTicket;
use super::wit::{snapshot_handler, snapshots as wit};
use super::{Host, Result};
use lockpane_base::error::{self, Error};
use lockpane_services::{Snapshots, ToolCall, Use};
use lockpane_session::PaneId;
use lockpane_snapshots::{Change, Checkpoint, Gap, Kind, Label, Version};

const MAX_READ_BYTES: usize = 512 << 10;
const MAX_PER_CALL: usize = 2000;

/// Of all of an instance's plans. This is 500,000 changes with paths of the usual length.
const MAX_PLANNED_BYTES: usize = 96 << 20;

pub type CheckpointTicket = Handle<wit::Checkpoint>;
pub type MergeTicket = Handle<Option<wit::Version>>;
pub type CommittedTicket = Handle<Vec<bool>>;

handle!(ticket wit::HostCheckpointTicket, wit::Checkpoint);
handle!(ticket wit::HostMergeTicket, Option<wit::Version>);
handle!(ticket wit::HostCommittedTicket, Vec<bool>);

#[derive(Default)]
pub struct Plan {
    changes: Vec<Change>,
    bytes: usize,
}

impl Host {
    fn snapshots(&self) -> Result<Snapshots> {
        Snapshots::admit(self.shared(), &self.caller)
    }

    fn hold_work<T: Send + 'static, F: Future<Output = error::Result<T>> + Send + 'static>(
        &mut self,
        begin: impl FnOnce(Snapshots) -> error::Result<F>,
    ) -> Result<Resource<Handle<T>>> {
        self.check_room()?;
        let outcome = begin(self.snapshots()?)?;
        self.hold_ticket(self.next_ticket_id(), Some(Use::Snapshots), outcome)
    }

    fn hold_checkpoint(
        &mut self,
        project: &str,
        changes: Option<Vec<Change>>,
        about: (Option<u32>, String),
    ) -> Result<Resource<CheckpointTicket>> {
        self.hold_work(|snapshots| {
            let taken = snapshots.checkpoint(project, changes, about)?;
            Ok(async move { taken.await.map(|taken| checkpoint(&snapshots, taken)) })
        })
    }

    fn take_plan(&mut self, plan: Resource<Plan>) -> Result<Vec<Change>> {
        let plan = self.table.delete(plan).map_err(|error| Error::invalid(format!("that is no plan: {error}")))?;
        self.planned_bytes -= plan.bytes;
        Ok(plan.changes)
    }
}

impl wit::HostPlan for Host {
    fn add(&mut self, plan: Resource<Plan>, changes: Vec<wit::Change>) -> Result {
        let bytes: usize = changes.iter().map(|change| size_of::<Change>() + change.path.len()).sum();
        if self.planned_bytes + bytes > MAX_PLANNED_BYTES {
            return self.limited(Err(Error::limit("a plan is limited to about 500,000 changes")));
        }
        let plan = self.table.get_mut(&plan).map_err(|error| Error::invalid(format!("that is no plan: {error}")))?;
        plan.changes.extend(changes.into_iter().map(Into::into));
        plan.bytes += bytes;
        self.planned_bytes += bytes;
        Ok(())
    }

    fn drop(&mut self, plan: Resource<Plan>) -> wasmtime::Result<()> {
        self.planned_bytes -= self.table.delete(plan)?.bytes;
        Ok(())
    }
}

impl wit::Host for Host {
    fn project_of(&mut self, pane: u32) -> Result<Option<String>> {
        Ok(self.snapshots()?.project_of(PaneId(pane))?.map(|root| root.to_string_lossy().into_owned()))
    }

    fn projects(&mut self, pane: Option<u32>) -> Result<Vec<String>> {
        let snapshots = self.snapshots()?;
        let roots = snapshots.store().history().projects(pane.map(|pane| (&*snapshots.session, pane)))?;
        Ok(roots.iter().map(|root| root.to_string_lossy().into_owned()).collect())
    }

    fn capture(&mut self, project: String, pane: Option<u32>, note: String) -> Result<Resource<CheckpointTicket>> {
        self.hold_checkpoint(&project, None, (pane, note))
    }

    fn checkpoints(&mut self, project: String, before: Option<u64>) -> Result<Vec<wit::Checkpoint>> {
        let snapshots = self.snapshots()?;
        let page = snapshots.store().history().checkpoints(&project, before)?;
        Ok(page.into_iter().map(|it| checkpoint(&snapshots, it)).collect())
    }

    fn changes(&mut self, checkpoint: u64, after: Vec<u8>) -> Result<Vec<wit::Change>> {
        Ok(self.snapshots()?.store().history().changes(checkpoint, &after)?.into_iter().map(Into::into).collect())
    }

    fn history(&mut self, project: String, path: Vec<u8>) -> Result<Vec<(u64, wit::Change)>> {
        let found = self.snapshots()?.store().history().of_path(&project, &path)?;
        Ok(found.into_iter().map(|(checkpoint, change)| (checkpoint, change.into())).collect())
    }

    fn latest(&mut self, project: String, paths: Vec<Vec<u8>>) -> Result<Vec<Option<wit::Version>>> {
        let versions = self.snapshots()?.store().history().latest(project.as_ref(), few(&paths)?)?;
        Ok(versions.into_iter().map(|version| version.map(Into::into)).collect())
    }

    fn read(&mut self, content: u64, offset: u64) -> Result<Vec<u8>> {
        let bytes = self.snapshots()?.store().history().content(content)?;
        let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..)).unwrap_or_default();
        Ok(rest[..rest.len().min(MAX_READ_BYTES)].to_vec())
    }

    fn diff(&mut self, before: u64, after: u64) -> Result<Resource<TextTicket>> {
        self.hold_work(|snapshots| Ok(snapshots.read(move |store| store.history().diff(before, after))))
    }

    fn merge(
        &mut self,
        base: wit::Version,
        current: wit::Version,
        wanted: wit::Version,
    ) -> Result<Resource<MergeTicket>> {
        let versions = [base, current, wanted].map(Into::into);
        self.hold_work(|it| Ok(it.read(move |store| Ok(store.history().merge(versions)?.map(Into::into)))))
    }

    fn committed(&mut self, project: String, contents: Vec<u64>) -> Result<Resource<CommittedTicket>> {
        self.hold_work(|snapshots| {
            let (root, _) = (snapshots.known(&project)?, few(&contents)?);
            Ok(snapshots.read(move |store| store.history().committed(&root, &contents)))
        })
    }

    fn new_plan(&mut self) -> Result<Resource<Plan>> {
        self.snapshots()?;
        self.push(Plan::default())
    }

    fn restore(
        &mut self,
        project: String,
        plan: Resource<Plan>,
        pane: Option<u32>,
        note: String,
    ) -> Result<Resource<CheckpointTicket>> {
        let changes = self.take_plan(plan)?;
        self.hold_checkpoint(&project, Some(changes), (pane, note))
    }

    fn release(&mut self, case: u64, trouble: Option<String>) -> Result {
        Ok(self.core(|core, plugin| core.policy().release(plugin, case, trouble.as_deref()))?)
    }
}

fn few<T>(items: &[T]) -> error::Result<&[T]> {
    let too_many = || Error::limit(format!("one call takes at most {MAX_PER_CALL} paths or contents"));
    Some(items).filter(|items| items.len() <= MAX_PER_CALL).ok_or_else(too_many)
}

fn checkpoint(reader: &Snapshots, taken: Checkpoint) -> wit::Checkpoint {
    let Checkpoint { id, root, at_milliseconds, label, changed, head, was_interrupted } = taken;
    let Label { session, pane, owner, note } = label;
    wit::Checkpoint {
        id,
        project: root,
        at_milliseconds,
        pane,
        session_has_ended: reader.has_ended(&session),
        other_session: (session != reader.session).then_some(session),
        note: if owner == reader.owner() { note } else { String::new() },
        changed,
        commit: head,
        was_interrupted,
    }
}

impl From<Version> for wit::Version {
    fn from(Version { kind, mode, size, content }: Version) -> Self {
        let kind = match kind {
            Kind::File => wit::VersionKind::File,
            Kind::Link => wit::VersionKind::Link,
            Kind::Folder => wit::VersionKind::Folder,
            Kind::Unsaved(Gap::Remade) => wit::VersionKind::Remade,
            Kind::Unsaved(_) => wit::VersionKind::Unsaved,
        };
        Self { kind, mode, size, content }
    }
}

impl From<wit::Version> for Version {
    fn from(wit::Version { kind, mode, size, content }: wit::Version) -> Self {
        let kind = match kind {
            wit::VersionKind::File => Kind::File,
            wit::VersionKind::Link => Kind::Link,
            wit::VersionKind::Folder => Kind::Folder,
            wit::VersionKind::Remade => Kind::Unsaved(Gap::Remade),
            wit::VersionKind::Unsaved => Kind::Unsaved(Gap::Other),
        };
        Self { kind, mode, size, content }
    }
}

impl From<Change> for wit::Change {
    fn from(Change { path, before, after }: Change) -> Self {
        Self { path, before: before.map(Into::into), after: after.map(Into::into) }
    }
}

impl From<wit::Change> for Change {
    fn from(wit::Change { path, before, after }: wit::Change) -> Self {
        Self { path, before: before.map(Into::into), after: after.map(Into::into) }
    }
}

impl From<ToolCall> for snapshot_handler::ToolCall {
    fn from(ToolCall { agent, source, pane, action, target, properties, project }: ToolCall) -> Self {
        let properties = serde_json::Value::Object(properties).to_string();
        Self { agent, source: (&source).into(), pane: pane.map(|pane| pane.0), action, target, properties, project }
    }
}
