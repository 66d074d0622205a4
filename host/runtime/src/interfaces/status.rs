//! `status`: agents' states, badges and notices.

use std::time::Duration;

use super::wit::status as wit;
use super::{Host, Result};
use crate::NOTICE_NOTE;
use lockpane_session::{PaneId, Report, Source, State, StatusEdit, Tone};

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

    fn set_badge(&mut self, pane: u32, text: Option<String>) -> Result {
        self.set_badge_parts(pane, text.into_iter().map(|text| (text, wit::Tone::Plain)).collect())
    }

    fn set_badge_parts(&mut self, pane: u32, parts: Vec<(String, wit::Tone)>) -> Result {
        let parts = parts.into_iter().map(|(text, tone)| (text, tone.into())).collect();
        self.change_status(pane, StatusEdit::Badge(parts))
    }

    fn notify(&mut self, pane: Option<u32>, text: String) -> Result {
        self.admitted(|core, plugin| core.status().notify(plugin, pane.map(PaneId), &text))?;
        // The notice is logged too, because nobody may be attached to see it.
        self.worker.log.note(&format!("{NOTICE_NOTE}{text}"));
        Ok(())
    }
}

impl From<wit::State> for State {
    fn from(state: wit::State) -> Self {
        match state {
            wit::State::Working => Self::Working,
            wit::State::NeedsApproval => Self::NeedsApproval,
            wit::State::NeedsInput => Self::NeedsInput,
            wit::State::Done => Self::Done,
            wit::State::Idle => Self::Idle,
            wit::State::Error => Self::Error,
            wit::State::Unknown => Self::Unknown,
        }
    }
}

impl From<wit::Source> for Source {
    fn from(source: wit::Source) -> Self {
        match source {
            wit::Source::Declared => Self::Declared,
            wit::Source::Transcript => Self::Transcript,
            wit::Source::Screen => Self::Screen,
        }
    }
}

impl From<wit::Tone> for Tone {
    fn from(tone: wit::Tone) -> Self {
        match tone {
            wit::Tone::Plain => Self::Plain,
            wit::Tone::Good => Self::Good,
            wit::Tone::Busy => Self::Busy,
            wit::Tone::Warning => Self::Warning,
            wit::Tone::Bad => Self::Bad,
        }
    }
}
