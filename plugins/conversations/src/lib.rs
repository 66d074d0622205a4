//! Lists live and past conversations across agents, and takes the person to one. See `docs/conversations.md`.

mod cli;
mod launches;
mod listing;
mod opening;
mod picker;
mod printing;
mod scan;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use lockpane_sdk::commands::{Invocation, RunId};
use lockpane_sdk::timer::{self, Timer};
use lockpane_sdk::ui::{self, Action};
use lockpane_sdk::{Caller, CommandHandler, EventHandler, PaneId, Plugin, Result, Ticket, UiHandler, events};

use cli::Run;
use launches::Launches;
use listing::{Listing, Row};
use opening::{Asker, Openings};
use picker::{Choice, Picker};
use printing::Printing;

/// The host does not say when a slow reader has caught up.
const PRINT_RETRY: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Conversations {
    launches: Launches,
    listing: Listing,
    openings: Openings,
    runs: BTreeMap<RunId, Run>,
    picker: Option<Picker>,
    /// For the next slice of the scan.
    scan_timer: Option<Timer>,
    printing: Vec<Printing>,
    print_timer: Option<Timer>,
}

impl Plugin for Conversations {
    fn start() -> Self {
        let mut plugin = Self::default();
        if let Err(error) = plugin.on_grants_changed() {
            lockpane_sdk::warn!("{error}");
        }
        plugin
    }

    fn on_grants_changed(&mut self) -> Result {
        self.picker.take_if(|picker| ui::size(picker.pane).is_err());
        let title = "Find a conversation, live or past (sessions)".into();
        ui::add_action(&Action { id: "list".into(), title, key: Some("H".into()) }).and(ask_detect())
    }

    fn on_timer(&mut self, timer: Timer) -> Result {
        if self.scan_timer.take_if(|armed| *armed == timer).is_some() {
            return self.scan();
        }
        if self.print_timer.take_if(|armed| *armed == timer).is_some() {
            return self.print();
        }
        self.openings.on_timer(timer);
        self.tell_outcomes()
    }

    fn on_outcome(&mut self, ticket: Ticket, outcome: Result<String>) -> Result {
        if let Some((&id, run)) = self.runs.iter_mut().find(|(_, run)| run.consent == Some(ticket)) {
            run.consent = None;
            return match outcome {
                Ok(_) => self.begin_scan(),
                Err(error) => self.runs.remove(&id).map_or(Ok(()), |run| run.finish(Err(error))),
            };
        }
        self.openings.on_outcome(ticket, outcome);
        self.tell_outcomes()
    }
}

impl Conversations {
    fn begin_scan(&mut self) -> Result {
        self.listing.begin_scan();
        self.scan()
    }

    /// Does a slice of the scan, and shows whoever waits what there is to show.
    fn scan(&mut self) -> Result {
        let is_complete = self.listing.scan.advance();
        if !is_complete && self.scan_timer.is_none() {
            self.scan_timer = Some(timer::after(Duration::ZERO)?);
        }
        if !is_complete && self.picker.as_ref().is_none_or(|picker| !picker.lags(self.listing.scan.found.len())) {
            return Ok(());
        }
        let (rows, troubles) = (self.listing.rows(&self.launches), &self.listing.scan.troubles);
        if is_complete {
            let ready: Vec<_> = self.runs.extract_if(.., |_, run| run.consent.is_none()).collect();
            for (_, run) in ready {
                // Its caller may have gone.
                self.printing.extend(run.answer(&rows, troubles, &mut self.openings).ok().flatten());
            }
        }
        self.picker.iter_mut().try_for_each(|picker| picker.fill(&rows, troubles, is_complete))?;
        self.print().and(self.tell_outcomes())
    }

    fn print(&mut self) -> Result {
        self.printing.retain_mut(|printing| printing.advance().unwrap_or(false));
        if !self.printing.is_empty() && self.print_timer.is_none() {
            self.print_timer = Some(timer::after(PRINT_RETRY)?);
        }
        Ok(())
    }

    fn tell_outcomes(&mut self) -> Result {
        while let Some((asker, outcome)) = self.openings.next_ended() {
            match (asker, outcome) {
                (Asker::Command(run), outcome) => drop(run.finish(outcome)),
                (Asker::Picker, Ok(_)) => self.close_picker()?,
                (Asker::Picker, Err(error)) => self.picker.iter_mut().try_for_each(|it| it.refuse(&error))?,
            }
        }
        Ok(())
    }

    fn close_picker(&mut self) -> Result {
        self.picker.take().map_or(Ok(()), |picker| ui::close_pane(picker.pane))
    }

    fn choose(&mut self, row: Row, person: Rc<Caller>) -> Result {
        // It may have started or ended since the list was drawn.
        let now = self.listing.rows(&self.launches).into_iter().find(|it| it.is_same(&row));
        self.openings.begin(now.map_or(Row { pane: None, ..row }, Rc::unwrap_or_clone), person, Asker::Picker);
        self.tell_outcomes()
    }
}

/// What was said before this instance listened is said again.
fn ask_detect() -> Result {
    events::emit("detect.repeat", &(), None)
}

impl CommandHandler for Conversations {
    fn on_run(&mut self, invocation: Invocation, from: Caller) -> Result {
        let id = invocation.run;
        self.runs.extend(Run::begin(invocation, from)?.map(|run| (id, run)));
        Ok(())
    }

    fn on_cancel(&mut self, run: RunId) -> Result {
        self.runs.remove(&run);
        Ok(())
    }
}

impl EventHandler for Conversations {
    /// Anyone can send an event, and these say what to run.
    fn on_custom(&mut self, name: &str, data: &str, pane: Option<PaneId>, sender: Caller) -> Result {
        match (name, sender.name().as_str(), pane) {
            ("detect.conversation", "plugin detect", Some(pane)) => self.launches.note(pane, data),
            ("agents.planned", "plugin agents", _) => self.openings.on_plan(data).and(self.tell_outcomes()),
            _ => Ok(()),
        }
    }

    fn on_lagged(&mut self, _: u64) -> Result {
        ask_detect()
    }
}

impl UiHandler for Conversations {
    fn on_action(&mut self, _: &str, person: Caller) -> Result {
        self.close_picker().ok();
        self.picker = Some(Picker::open(person)?);
        self.begin_scan()
    }

    fn on_key(&mut self, _: PaneId, key: &str, text: Option<&str>) -> Result {
        match self.picker.as_mut().map(|picker| picker.press(key, text)).transpose()?.flatten() {
            Some(Choice::Close) => self.close_picker(),
            Some(Choice::Take(row, person)) => self.choose(*row, person),
            None => Ok(()),
        }
    }

    fn on_paste(&mut self, pane: PaneId, text: &str) -> Result {
        self.on_key(pane, "", Some(text))
    }

    fn on_resize(&mut self, _: PaneId, _: u16, _: u16) -> Result {
        self.picker.iter_mut().try_for_each(Picker::draw)
    }

    fn on_close(&mut self, pane: PaneId) -> Result {
        self.picker.take_if(|picker| picker.pane == pane);
        Ok(())
    }
}

lockpane_sdk::export!(Conversations: CommandHandler, EventHandler, UiHandler);
