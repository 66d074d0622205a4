//! What is written with each checkpoint. These are stored, so a later version must go on reading them.

use lockpane_sdk::snapshots::{self, Checkpoint, CheckpointId};
use lockpane_sdk::{AsyncPlugin, PaneId, Ticket};
use serde::{Deserialize, Serialize};

use crate::Undo;
use crate::lasting::Lasting;

const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Note {
    version: u32,
    /// It tells one instance of the plugin from the next, which knows nothing of the calls that were running.
    pub instance: u64,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "kebab-case")]
pub enum Event {
    /// With `is_whole`, the agent has no hooks, and all that happens in the turn counts as its one call.
    Turn {
        agent: String,
        prompt: String,
        is_whole: bool,
    },
    /// `key` stands for the whole of the target, of which `text` is the start. With `is_unsure`, it may be another
    /// chat's call.
    Call {
        agent: String,
        action: String,
        text: String,
        key: u32,
        lasting: Vec<Lasting>,
        is_unsure: bool,
    },
    /// The agent's call has been waiting at its own permission prompt, and starts now.
    Again {
        agent: String,
    },
    /// With no keys, it is not known which of the agent's calls has ended.
    Done {
        agent: String,
        keys: Vec<u32>,
    },
    /// A screen can be misread, so only an end that a hook tells of is certain.
    End {
        agent: String,
        is_certain: bool,
    },
    Undo(Undone),
    /// It reverses the undo of this group. If a conflict has kept it from doing all of that, the undo still stands.
    Redo {
        group: CheckpointId,
        is_partial: bool,
    },
    /// The undo or redo before it could not write all that it meant to.
    Failed,
    /// The person has been told that an interrupted undo was finished.
    Told,
    #[serde(other)]
    Look,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Undone {
    /// It is the same for the checkpoints of one undo in several projects.
    pub group: CheckpointId,
    /// The checkpoints whose changes it took back.
    pub steps: Vec<CheckpointId>,
    /// Those that it has dealt with in full, though it may have left some changes alone.
    pub settled: Vec<CheckpointId>,
    /// It has left some that force would undo.
    pub has_conflicts: bool,
}

impl Note {
    /// It is `None` for another plugin's checkpoint, or that of a later version.
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str::<Self>(text).ok().filter(|note| note.version <= FORMAT)
    }
}

impl Event {
    pub fn written_by(self, instance: u64) -> String {
        serde_json::to_string(&Note { version: FORMAT, instance, event: self }).unwrap_or_default()
    }

    pub fn written(self) -> String {
        self.written_by(Undo::get().recorder.instance())
    }

    /// The checkpoint is asked for at once, so they keep the order of these calls.
    pub fn take(self, project: &str, pane: Option<PaneId>) -> Ticket<Checkpoint> {
        snapshots::capture(project, pane, &self.written())
    }
}
