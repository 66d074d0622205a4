//! A made-up session, and one caller of each kind in it.
//!
//! Tab 1 holds pane 1, which opened the target, and the target itself, pane 2. Tab 2 holds pane 3.

use std::sync::Arc;

use lockpane_gate::{Actor, Caller, Capability, Delegate, Enrolment, Facts, Gate, Grant, LentRights, Mode, Opener};
use lockpane_gate::{PaneFacts, PaneId, PaneScope, Scope, Subject, TabId, WorkspaceId};
use strum::IntoEnumIterator;

pub const OPENER: PaneId = PaneId(1);
pub const TARGET: PaneId = PaneId(2);
pub const OTHER: PaneId = PaneId(3);

pub struct World;

impl Facts for World {
    fn pane_facts(&self, id: PaneId) -> Option<PaneFacts> {
        let opener = if id == TARGET { Opener::Pane(OPENER) } else { Opener::Person };
        let tab = TabId(if id == OTHER { 2 } else { 1 });
        self.is_open(id).then(|| PaneFacts { id, tab, opener, occupant: id.0.into(), holds_agent: false })
    }

    fn is_open(&self, pane: PaneId) -> bool {
        [OPENER, TARGET, OTHER].contains(&pane)
    }

    fn is_confined(&self, _: PaneId) -> bool {
        false
    }

    fn still_holds(&self, pane: PaneId, occupant: u64) -> bool {
        occupant == u64::from(pane.0)
    }

    fn working_tab(&self) -> Option<TabId> {
        Some(TabId(1))
    }

    fn workspace_of(&self, _: TabId) -> Option<WorkspaceId> {
        Some(WorkspaceId(1))
    }
}

/// The columns of the table, in order.
pub fn callers(gate: &mut Gate) -> Vec<(&'static str, Actor)> {
    let granted = plugin(gate, "granted", Some((PaneScope::All, Mode::Always)));
    let in_pane = |gate: &Gate, pane| gate.caller(Subject::Pane(pane), Some(pane));
    let capabilities =
        vec![Capability::Workspace, Capability::PaneRead, Capability::PaneControl, Capability::PaneSuggest];
    let lent = LentRights { commands: Vec::new(), capabilities, pane: Some(OTHER) };
    let delegate = Delegate::new(1, &granted, "agent".into(), lent, Arc::default());
    vec![
        ("the person", (&gate.caller(Subject::Person, None)).into()),
        ("the pane that opened the target", (&in_pane(gate, OPENER)).into()),
        ("the target itself", (&in_pane(gate, TARGET)).into()),
        ("another pane", (&in_pane(gate, OTHER)).into()),
        ("a plugin with every grant", (&granted).into()),
        ("a plugin whose grants ask", (&plugin(gate, "asking", Some((PaneScope::All, Mode::Ask)))).into()),
        ("a plugin held to its own panes", (&plugin(gate, "narrow", Some((PaneScope::Own, Mode::Always)))).into()),
        ("a plugin with no grant", (&plugin(gate, "ungranted", None)).into()),
        ("a plugin that acts for another pane", Actor { caller: granted, for_caller: Some(in_pane(gate, OTHER)) }),
        ("a plugin's program in another tab", (&gate.caller(Subject::Program(delegate.into()), None)).into()),
        ("a stranger", (&gate.caller(Subject::Stranger, None)).into()),
        ("the person, typing in another pane", (&gate.typed_caller(OTHER)).into()),
    ]
}

fn plugin(gate: &mut Gate, name: &str, terms: Option<(PaneScope, Mode)>) -> Caller {
    let grant = |capability| {
        terms.map(|(panes, mode)| Grant {
            capability,
            scope: Scope {
                panes: Some(panes),
                names: vec!["*".into(), "send:*".into(), "serve:*".into(), "key:C-h".into()],
            },
            mode,
        })
    };
    let grants = Capability::iter().filter_map(grant).collect();
    gate.rights.enrol(Enrolment { name: name.into(), origin: "test".into(), grants, judges: None, saves: false });
    gate.rights.plugins()[name].caller.clone()
}
