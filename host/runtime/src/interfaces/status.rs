//! `status`: agents' states, badges and notices.

use std::time::Duration;

use super::wit::{status as wit, types};
use super::{Host, Result};
use crate::NOTICE_NOTE;
use lockpane_session::{PaneId, Report, Source, StatusEdit};

impl Host {
    fn change_status(&self, pane: u32, edit: StatusEdit) -> Result {
        self.admitted(|core, plugin| core.status().change(plugin, PaneId(pane), edit.clone()))
    }
}

impl wit::Host for Host {
    fn report(&mut self, pane: u32, occupant: u64, report: wit::AgentReport) -> Result {
        let report = Report {
            agent: report.agent,
            state: report.state.into(),
            source: report.source.into(),
            summary: report.summary,
            evidence: report.evidence,
            fresh_for: report.fresh_for_milliseconds.map(|milliseconds| Duration::from_millis(milliseconds.into())),
        };
        self.change_status(pane, StatusEdit::Report { occupant: Some(occupant), report })
    }

    fn withdraw(&mut self, pane: u32, source: Option<wit::Source>) -> Result {
        self.change_status(pane, StatusEdit::Withdraw(source.map(Into::into)))
    }

    fn set_summary(&mut self, pane: u32, occupant: u64, text: Option<String>) -> Result {
        self.change_status(pane, StatusEdit::Summary { occupant, text })
    }

    fn set_draft(&mut self, pane: u32, occupant: u64, has_draft: Option<bool>) -> Result {
        self.change_status(pane, StatusEdit::Draft { occupant, is_shown: has_draft })
    }

    fn set_resume(&mut self, pane: u32, occupant: u64, command: Vec<String>, cwd: Option<String>) -> Result {
        self.shared().set_resume(&self.caller, PaneId(pane), occupant, command, cwd.map(Into::into))
    }

    fn set_badge(&mut self, pane: u32, parts: Vec<types::Part>) -> Result {
        self.change_status(pane, StatusEdit::Badge(super::types::badge(parts)))
    }

    fn alert(&mut self, pane: u32, text: String) -> Result {
        self.change_status(pane, StatusEdit::Alert(text))
    }

    fn notify(&mut self, pane: Option<u32>, text: String) -> Result {
        self.admitted(|core, plugin| core.status().notify(plugin, pane.map(PaneId), &text))?;
        // The notice is logged too, because nobody may be attached to see it.
        self.worker.log.note(&format!("{NOTICE_NOTE}{text}"));
        Ok(())
    }
}

super::types::same_names!(wit::Source => Source: Declared, Transcript, Screen);
