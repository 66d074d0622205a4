//! Tells what an agent is doing from the last row of its screen. Record the real one with `lockpane record`.

use lockpane_sdk::status::{self, AgentReport, Source, State};
use lockpane_sdk::{EventHandler, Occupant, PaneId, Plugin, Result, pane_read, workspace};

const AGENT: &str = "my-agent";

struct Detector;

impl Plugin for Detector {
    fn start() -> Self {
        Detector
    }
}

impl EventHandler for Detector {
    fn on_program_changed(&mut self, pane: PaneId, _: Occupant) -> Result {
        self.on_screen_changed(pane)
    }

    fn on_screen_changed(&mut self, pane: PaneId) -> Result {
        let job = workspace::foreground(pane)?;
        // The second word is for a script, which follows its interpreter.
        let mut programs = job.processes.iter().flat_map(|process| process.argv.iter().take(2));
        if !programs.any(|path| path.rsplit('/').next() == Some(AGENT)) {
            return Ok(());
        }
        let screen = pane_read::read_screen(pane)?;
        let state = match screen.last_row() {
            row if row.ends_with("[y/N]") => State::NeedsApproval,
            row if row.starts_with("Working") => State::Working,
            row if row.starts_with('>') => State::Idle,
            _ => State::Unknown,
        };
        status::report(pane, job.occupant, &AgentReport::new(AGENT, state, Source::Screen, screen.last_row()))
    }
}

lockpane_sdk::export!(Detector: EventHandler);
