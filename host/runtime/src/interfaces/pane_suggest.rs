//! `pane-suggest`: cards and indicators.

use std::collections::BTreeSet;
use std::{env, fs};

use serde_json::Value;
use wasmtime::component::Resource;

use super::handles::{Handle, handle, parsed};
use super::wit::pane_suggest as wit;
use super::{Host, Result};
use lockpane_base::error::{self, Cause, Error};
use lockpane_services::{Caller, CardEnding, Content, Indicator, Judgement, Verdict};
use lockpane_session::PaneId;

const MAX_PROGRAMS: usize = 20_000;

pub type ChoiceTicket = Handle<wit::Choice>;
pub type WarningTicket = Handle<Option<String>>;

handle!(ticket wit::HostChoiceTicket, wit::Choice);
handle!(ticket wit::HostWarningTicket, Option<String>);

super::types::same_names!(CardEnding => wit::Choice: Run, Insert, Dismissed, Withdrawn, Lapsed);

fn warning(outcome: Value) -> error::Result<Option<String>> {
    let Judgement { verdict, reason, .. } = parsed(outcome)?;
    match verdict {
        Verdict::Allow => Ok(None),
        Verdict::Ask => Ok(Some(reason)),
        Verdict::Deny => Err(Error::denied(reason).because(Cause::Policy)),
    }
}

impl wit::Host for Host {
    fn offer(
        &mut self,
        pane: u32,
        occupant: u64,
        card: wit::Card,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<Resource<ChoiceTicket>> {
        let content = match card.content {
            wit::Content::Command(wit::Suggestion { command, reason }) => Content::Command { line: command, reason },
            wit::Content::Explanation(text) => Content::Explanation(text),
            wit::Content::Nothing(why) => Content::Nothing(why),
            wit::Content::Waiting(what) => Content::Waiting(what),
        };
        self.request(
            for_caller,
            |ending| parsed::<CardEnding>(ending).map(Into::into),
            |shared, actor| {
                Ok(shared.with(|core| core.cards().offer(actor, PaneId(pane), occupant, &card.title, content))?)
            },
        )
    }

    fn judge(
        &mut self,
        pane: u32,
        command: String,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<Resource<WarningTicket>> {
        self.request(for_caller, warning, |shared, actor| {
            Ok(shared.with(|core| core.cards().judge(actor, PaneId(pane), command))?)
        })
    }

    fn list_programs(&mut self, pane: u32) -> Result<Vec<String>> {
        let path = self.admitted(|core, plugin| core.cards().search_path(plugin, PaneId(pane)))?;
        let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
        let entries = folders.filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten().take(MAX_PROGRAMS);
        let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()));
        let names: BTreeSet<String> = files.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        Ok(names.into_iter().collect())
    }

    fn indicate(&mut self, pane: u32, indicator: Option<wit::Indicator>) -> Result {
        let indicator = indicator.map(|wit::Indicator { text, action }| Indicator { text, action });
        self.admitted(|core, plugin| core.cards().indicate(plugin, PaneId(pane), indicator.as_ref()))
    }
}
