//! A pane's output as a stream.
//!
//! Invariants: the pane never waits for the reader, and the right to read the pane is checked again for each item.

use std::collections::VecDeque;
use std::sync::Arc;

use lockpane_base::error::Result;
use lockpane_gate::{Actor, Decision, Facts, Use};
use lockpane_session::{PaneId, Piece, Tap};

use crate::broker::Broker;
use crate::{Refusal, Shared};

/// Small reads are joined up to this size, so that a flood takes few calls into the plugin.
const ITEM_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    Bytes(Vec<u8>),
    /// The reader fell behind, and output was left out here.
    Gap,
}

/// The pane's output is copied only until this is dropped.
pub struct Following {
    shared: Shared,
    actor: Actor,
    pane: PaneId,
    tap: Arc<Tap>,
    /// The person said yes to this stream, so it goes on under a grant that is set to `ask`.
    was_agreed: bool,
    pieces: VecDeque<Piece>,
    /// A gap follows `pieces`.
    has_gap: bool,
}

impl Shared {
    pub fn follow(&self, actor: &Actor, pane: PaneId) -> Result<Following, Refusal> {
        let (was_agreed, tap) = self.recorded(|core| {
            let was_agreed = core.broker.decide(actor, &Use::Read(pane)) != Decision::Allowed;
            Ok((was_agreed, core.reading().tap(actor, pane)?))
        })?;
        let (shared, actor) = (self.clone(), actor.clone());
        Ok(Following { shared, actor, pane, tap, was_agreed, pieces: VecDeque::new(), has_gap: false })
    }
}

impl Following {
    /// Returns `None` once the pane has closed and all of its output has been taken. This is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Output>> {
        loop {
            let is_open = self.shared.clone().with(|core| self.check_and_refill(&mut core.broker))?;
            let mut bytes = Vec::new();
            while bytes.len() < ITEM_BYTES
                && let Some(piece) = self.pieces.pop_front()
            {
                bytes.extend(piece.bytes);
            }
            match () {
                () if !bytes.is_empty() => return Ok(Some(Output::Bytes(bytes))),
                () if std::mem::take(&mut self.has_gap) => return Ok(Some(Output::Gap)),
                () if !is_open => return Ok(None),
                () => self.tap.arrival().await,
            }
        }
    }

    /// Returns whether the pane is still open.
    fn check_and_refill(&mut self, broker: &mut Broker) -> Result<bool> {
        match self.was_agreed {
            true => broker.refuse_if_denied(&self.actor, &Use::Read(self.pane))?,
            false => broker.require_standing(&self.actor, &Use::Read(self.pane))?,
        }
        if self.pieces.is_empty() && !self.has_gap {
            let backlog = self.tap.take();
            (self.pieces, self.has_gap) = (backlog.pieces.into(), backlog.overflowed);
        }
        Ok(broker.session.is_open(self.pane))
    }
}
