//! Keeps a confined pane from using the server to reach past its bounds.
//!
//! Invariant: whatever is opened for a confined pane has exactly that pane's bounds, whoever else takes part.

use strum::IntoEnumIterator;

use super::requests::Draft;
use super::{Actor, Caller, Capability, Gate, Invocation, Need, Refusal, Subject};
use lockpane_base::error::Result;
use lockpane_session::confine::{Bounds, Confine, PaneSocket};
use lockpane_session::{Launch, PaneId};

impl Gate {
    pub fn take_pane_socket(&mut self, pane: PaneId) -> Option<PaneSocket> {
        self.session.take_pane_socket(pane)
    }

    /// A caller on a confined pane's own socket is that pane, whatever its ancestry.
    pub fn identify_confined(&self, pane: PaneId) -> Caller {
        Caller::new(Subject::Pane(pane), Some(pane))
    }

    pub(super) fn is_confined(&self, actor: &Actor) -> bool {
        self.bounds_of(actor).is_some()
    }

    /// For a request that would have the server read a file of the caller's choosing.
    pub fn check_may_name_file(&mut self, actor: &Actor, action: &str, file: &str, advice: &str) -> Result<()> {
        match self.bounds_of(actor) {
            Some(_) => {
                Err(self.refuse(actor, action, file, format!("the server reads no file for a confined pane; {advice}")))
            }
            None => Ok(()),
        }
    }

    /// Gives a launch its bounds: those of the confined pane that wants it, or else those that it asks for.
    pub(super) fn bound_launch(&mut self, actor: &Actor, launch: &mut Launch) -> Result<()> {
        let Some(bounds) = self.bounds_of(actor).cloned() else { return self.session.settle_bounds(launch) };
        if let Confine::Asked(writable) = &launch.confine {
            bounds
                .check_no_wider(writable)
                .map_err(|why| self.refuse(actor, "open-pane", "a wider confinement", why))?;
        }
        launch.confine = Confine::Within(bounds);
        Ok(())
    }

    /// The command may be one that runs what the confined pane has written.
    pub(super) fn check_respawn(&mut self, actor: &Actor, pane: PaneId) -> Result<()> {
        match self.bounds_of(actor) {
            Some(bounds) if self.session.pane(pane)?.bounds() != Some(bounds) => {
                let why = format!("a confined pane cannot start pane {pane} again, which is not confined as it is");
                Err(self.refuse(actor, "respawn-pane", &format!("pane {pane}"), why))
            }
            _ => Ok(()),
        }
    }

    /// A confined pane needs the person's yes for a subcommand whose plugin could carry it out outside.
    pub(super) fn admit_subcommand(&mut self, caller: &Caller, plugin: &str, run: &Invocation) -> Result<(), Refusal> {
        let reach = Capability::iter().find(|&it| reaches_outside(it) && self.plugins[plugin].grant(it).is_some());
        let asks = self.is_confined(&caller.into()) && !self.serves_unasked(plugin, &run.name);
        let Some(capability) = reach.filter(|_| asks) else {
            return Ok(());
        };
        let line = shell_words::join(std::iter::once(&run.name).chain(&run.args));
        let mut draft = Draft::new("run-subcommand", format!("lockpane {line} # in {:?}", run.cwd), vec![Need::Person]);
        draft.ask_because =
            Some(format!("the pane is confined, and {plugin} can act outside with its {capability} grant"));
        self.admit_asking(&caller.into(), Need::Person, |_| draft)
    }

    fn bounds_of(&self, actor: &Actor) -> Option<&Bounds> {
        actor.parties().find_map(|party| match party.subject() {
            Subject::Pane(pane) => self.session.pane_or_remains(*pane).ok()?.bounds(),
            _ => None,
        })
    }
}

/// Whether it can do what a confined pane cannot, even when the gate is not told for whom.
fn reaches_outside(capability: Capability) -> bool {
    use Capability::*;
    match capability {
        Files | Process | Assistant => true,
        PaneSuggest | Market => false,
        Workspace | PaneRead | Events | PaneInput | PaneControl | Status | Ui | Commands | Policy | Http => false,
    }
}

/// A shell comment for the end of a launch's command line. Being part of the line, it is shown to the person and
/// logged, and a remembered yes holds for no other bounds.
pub(super) fn remark(bounds: &Bounds) -> String {
    format!(
        "# confined; can write to {}",
        bounds.roots().map(|root| format!("{root:?}")).collect::<Vec<_>>().join(", ")
    )
}
