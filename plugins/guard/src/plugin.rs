//! Connects the guard to the host: its config, a repository's file, and requests.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use lockpane_sdk::policy::{self, CaseId, Judgement, Request};
use lockpane_sdk::{Capability, Error, Plugin, PolicyHandler, Result, config, files};

use crate::disk::Host;
use crate::last_good::LastGood;
use crate::place::RunsFirst;
use crate::rules::{Rule, RuleList, parse_rules};
use crate::{Context, Guard, Sandbox, Scratch, Sight, Source, Verdict};

const REPOSITORY_FILE: &str = ".lockpane/guard.toml";

/// It is read for every request, and anyone can commit one.
const MAX_REPOSITORY_FILE_BYTES: u32 = 64 << 10;

/// Past this the parsed files are dropped, and read again as they are needed.
const MAX_REPOSITORIES: usize = 32;

/// Past this, what the longest idle pane has made is forgotten, and deleting it is asked about.
const MAX_PANES: usize = 64;

pub struct GuardPlugin {
    guard: Guard,
    table: Source,
    files: BTreeMap<String, Source>,
    /// By path, with the bytes that each was parsed from.
    repositories: BTreeMap<String, (Vec<u8>, Source)>,
    /// What each pane has made for itself, with the pane that asked last at the front.
    scratches: Vec<(u32, Scratch)>,
    problem: String,
}

impl Plugin for GuardPlugin {
    fn start() -> Self {
        let mut plugin = Self {
            guard: Guard::default(),
            table: Source::default(),
            files: BTreeMap::new(),
            repositories: BTreeMap::new(),
            scratches: Vec::new(),
            problem: String::new(),
        };
        plugin.read_config();
        plugin
    }

    fn on_config_changed(&mut self) -> Result {
        self.read_config();
        Ok(())
    }
}

impl PolicyHandler for GuardPlugin {
    fn judge(&mut self, case: CaseId, request: Request) -> Option<Judgement> {
        let (context, pane) = (Context::from(&request.context), request.context.pane());
        let roots = context.project.iter().chain(&context.repository);
        let paths: BTreeSet<_> =
            roots.map(|root| format!("{}/{REPOSITORY_FILE}", root.trim_end_matches('/'))).collect();
        if self.repositories.len() >= MAX_REPOSITORIES {
            self.repositories.retain(|path, _| paths.contains(path));
        }
        for path in &paths {
            self.read_repository(path);
            self.show_problems();
        }
        let repository = paths.iter().filter_map(|path| self.repositories.get(path)).map(|(_, source)| source);
        let sources: Vec<_> = [&self.table].into_iter().chain(self.files.values()).chain(repository).collect();
        let mut scratch = pane
            .and_then(|pane| self.scratches.iter().position(|(whose, _)| *whose == pane))
            .map_or_else(Scratch::default, |at| self.scratches.remove(at).1);
        let sight = Sight { inspect: &Host(case), scratch: &mut scratch };
        let finding = self.guard.judge_seeing(&request.action, &request.resource.id, &context, &sources, sight);
        self.scratches.splice(..0, pane.map(|pane| (pane, scratch)));
        self.scratches.truncate(MAX_PANES);
        if let Some(is_recoverable) = finding.recoverable {
            // The verdict stands whether or not the person can be told this.
            policy::mark_recoverable(case, is_recoverable).ok();
        }
        let verdict = match finding.verdict {
            Verdict::Allow => policy::Verdict::Allow,
            Verdict::Ask => policy::Verdict::Ask,
            Verdict::Deny => policy::Verdict::Deny,
        };
        Some(Judgement { verdict, reason: finding.reason, rule: Some(finding.rule) })
    }
}

impl From<&policy::Context> for Context {
    fn from(context: &policy::Context) -> Self {
        let policy::Place { cwd, started_in, project, worktrees, repository, home, lockpane_paths } = context.place();
        let (plugin, vouched) = (context.starter().map(|starter| starter.plugin), context.is_vouched());
        let started_in = Some(started_in);
        let placed = Self {
            cwd,
            started_in,
            project,
            worktrees,
            repository,
            home,
            lockpane_paths,
            plugin,
            vouched,
            sandbox: context.sandbox().map(|policy::Sandbox { writable, read_only, readable, has_own_git_folder }| {
                Sandbox { writable, read_only, readable, has_own_git_folder }
            }),
            ..Self::default()
        };
        let Some(policy::Typing { program, uncertain, may_be_prose, runs_first }) = context.typing() else {
            return placed;
        };
        let runs_first = runs_first.map(|policy::RunsFirst { script, has_unseen, programs, read_by_job }| RunsFirst {
            script,
            has_unseen,
            programs,
            read_by_job,
        });
        Self { typed: true, program, uncertain, may_be_prose, runs_first, ..placed }
    }
}

fn parse_file(text: &str) -> Option<Vec<Rule>> {
    parse_rules("", text).ok()
}

impl GuardPlugin {
    fn read_config(&mut self) {
        self.table.update(config::get::<RuleList<Rule>>().and_then(|table| table.checked("config.toml")));
        let table = config::get::<serde_json::Value>().unwrap_or_default().to_string();
        let parse_table = |text: &str| Some(serde_json::from_str::<RuleList<Rule>>(text).ok()?.rule);
        LastGood::of("config.toml").follow(&mut self.table, &table, parse_table);
        let mut before = mem::take(&mut self.files);
        for file in config::files() {
            let mut source = before.remove(&file.path).unwrap_or_default();
            source.read_own(&file.path, &file.text);
            LastGood::of(&file.path).follow(&mut source, &file.text, parse_file);
            self.files.insert(file.path, source);
        }
        before.keys().for_each(|removed| LastGood::of(removed).forget());
        self.show_problems();
    }

    fn read_repository(&mut self, path: &str) {
        let read = match files::read(path, 0, MAX_REPOSITORY_FILE_BYTES + 1) {
            Err(Error::NotFound(_)) => {
                return self.repositories.remove(path).into_iter().for_each(|_| LastGood::of(path).forget());
            }
            // The person has chosen to do without repositories' rules.
            Err(Error::Denied(_)) if !lockpane_sdk::is_granted(Capability::Files) => return self.repositories.clear(),
            Err(error) => Err(error.to_string()),
            Ok(bytes) if bytes.len() > MAX_REPOSITORY_FILE_BYTES as usize => {
                Err(format!("it is over the limit of {} KiB", MAX_REPOSITORY_FILE_BYTES >> 10))
            }
            Ok(bytes) => Ok(bytes),
        };
        let (parsed, source) = self.repositories.entry(path.to_owned()).or_default();
        match read {
            Ok(bytes) if bytes == *parsed && !bytes.is_empty() => {}
            Ok(bytes) if bytes.trim_ascii().is_empty() => {
                LastGood::of(path).recall(source, parse_file);
                source.note_emptied(path);
                parsed.clear();
            }
            Ok(bytes) => {
                let text = String::from_utf8_lossy(&bytes);
                source.read_repository(path, &text);
                LastGood::of(path).follow(source, &text, parse_file);
                *parsed = bytes;
            }
            Err(why) => {
                source.fail(format!("{path}: {why}"));
                LastGood::of(path).recall(source, parse_file);
                parsed.clear();
            }
        }
    }

    fn show_problems(&mut self) {
        let repositories = self.repositories.values().map(|(_, source)| source);
        let sources = [&self.table].into_iter().chain(self.files.values()).chain(repositories);
        let problem = sources.filter_map(Source::problem).collect::<Vec<_>>().join("; ");
        if problem != self.problem {
            lockpane_sdk::set_problem(Some(problem.as_str()).filter(|problem| !problem.is_empty()));
            self.problem = problem;
        }
    }
}
