//! `runtime`: the plugin's own config, log, clock and timers.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use wasmtime::component::Resource;

use super::types::DoneTicket;
use super::wit::{runtime as wit, types};
use super::{Host, Result};
use crate::templates;
use lockpane_base::error::Error;
use lockpane_base::mask::{self, Kind};
use lockpane_base::text::label;
use lockpane_gate::Capability;
use lockpane_marketplace::plugins::settings_folder;
use lockpane_services::Use;

/// As much as a notice shows.
const MAX_PROBLEM_CHARS: usize = 400;

impl Host {
    /// A plugin could test guesses against the values that are known from settings and other panes. So those count only
    /// for one that has been trusted with screens or with the way to a model.
    fn secrets_in(&self, text: &str) -> Vec<Range<usize>> {
        let is_trusted = self.core(|core, plugin| {
            [Capability::PaneRead, Capability::Assistant]
                .iter()
                .any(|&it| core.checks().granted_scope(plugin, it).is_some())
        });
        if is_trusted { mask::find_secrets(text, Kind::Screen) } else { mask::find_evident_secrets(text, Kind::Screen) }
    }
}

impl wit::Host for Host {
    fn config(&mut self) -> wasmtime::Result<String> {
        Ok(self.settings.borrow().table.clone())
    }

    fn config_files(&mut self) -> wasmtime::Result<Vec<wit::ConfigFile>> {
        let files = self.settings.borrow().files.clone().into_iter();
        Ok(files.map(|(path, text)| wit::ConfigFile { path: path.display().to_string(), text }).collect())
    }

    fn template(&mut self, template: String, default: String) -> Result<wit::ConfigFile> {
        let folder = settings_folder(&self.worker.paths, self.worker.entry.name());
        let (path, text) = templates::read(&folder, &template, &default)?;
        Ok(wit::ConfigFile { path: path.display().to_string(), text })
    }

    fn locale(&mut self) -> wasmtime::Result<Option<String>> {
        let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Ok(["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().find_map(set))
    }

    fn local_time_zone(&mut self, at_seconds: i64) -> wasmtime::Result<wit::TimeZone> {
        let at = Timestamp::from_second(at_seconds.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second()))?;
        let zone = TimeZone::system();
        let then = zone.to_offset_info(at);
        let (name, abbreviation) = (zone.iana_name().map(String::from), then.abbreviation().into());
        Ok(wit::TimeZone { name, abbreviation, offset_seconds: then.offset().seconds() })
    }

    fn consent(&mut self, pending: u64) -> Result<Resource<DoneTicket>> {
        self.claim_consent(pending)
    }

    fn withdraw(&mut self, ticket: u64) -> wasmtime::Result<()> {
        self.core(|core, plugin| core.plugins().withdraw(plugin, ticket));
        if self.tickets.get(ticket).is_some_and(|slot| matches!(slot.needs, Some(Use::Host(_)))) {
            self.tickets.fail(ticket, Error::withdrawn("the request was cancelled"));
        }
        Ok(())
    }

    fn log(&mut self, level: wit::Level, message: String) -> wasmtime::Result<()> {
        let source = match level {
            wit::Level::Debug => "debug",
            wit::Level::Info => "info",
            wit::Level::Warn => "warn",
            wit::Level::Error => "error",
        };
        self.worker.log.write(source, &message);
        if level == wit::Level::Error {
            self.last_error = Some(message);
        }
        Ok(())
    }

    fn set_problem(&mut self, problem: Option<String>) -> wasmtime::Result<()> {
        self.worker.set_problem(problem.map(|text| label(&mask::mask(&text), MAX_PROBLEM_CHARS)));
        Ok(())
    }

    fn is_granted(&mut self, capability: types::Capability) -> wasmtime::Result<bool> {
        Ok(self.core(|core, plugin| core.checks().granted_scope(plugin, capability.into()).is_some()))
    }

    fn mask_secrets(&mut self, text: String) -> wasmtime::Result<String> {
        Ok(mask::cover(&text, &self.secrets_in(&text), 0))
    }

    fn find_secrets(&mut self, text: String) -> wasmtime::Result<Vec<(u32, u32)>> {
        Ok(self.secrets_in(&text).into_iter().map(|found| (found.start as u32, found.end as u32)).collect())
    }

    fn set_timer(&mut self, milliseconds: u32) -> Result<u64> {
        let timer = self.timers.set(Duration::from_millis(milliseconds.into()));
        self.limited(timer)
    }

    fn cancel_timer(&mut self, timer: u64) -> wasmtime::Result<()> {
        self.timers.cancel(timer);
        Ok(())
    }
}
