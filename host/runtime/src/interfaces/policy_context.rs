//! `policy.context`: what the host knows of a request, in the contract's types.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use wasmtime::component::Resource;

use super::Host;
use super::wit::policy as wit;
use lockpane_services::Case;

pub struct CaseContext {
    case: Arc<Case>,
    known: Known,
}

/// The keys of a case's AuthZEN context that the host sets.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Known {
    cwd: String,
    started_in: String,
    project: Option<String>,
    worktrees: Vec<String>,
    repository: Option<String>,
    home: Option<String>,
    lockpane_paths: Vec<String>,
    pane: Option<u32>,
    typed: bool,
    program: Option<String>,
    uncertain: bool,
    may_be_prose: bool,
    runs_first: Option<RunsFirst>,
    plugin: Option<String>,
    person_agreed: bool,
    vouched: bool,
    writable: Option<Vec<String>>,
    sandbox: Option<Sandbox>,
}

#[derive(Clone, Deserialize)]
struct Sandbox {
    writable: Vec<String>,
    read_only: Vec<String>,
    readable: Vec<String>,
    has_own_git_folder: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct RunsFirst {
    script: String,
    has_unseen: bool,
    programs: Vec<String>,
    read_by_job: String,
}

impl CaseContext {
    /// A dry run's context is partly its caller's. If that has a known key of the wrong type, this gives the judgement.
    pub fn of(case: Arc<Case>) -> Result<Self, wit::Judgement> {
        match Known::deserialize((&case.context).into_deserializer()) {
            Ok(known) => Ok(Self { case, known }),
            Err(error) => Err(wit::Judgement {
                verdict: wit::Verdict::Ask,
                reason: format!("The request's context is unreadable: {error}"),
                rule: Some("bad-request".into()),
            }),
        }
    }
}

impl wit::HostContext for Host {
    fn place(&mut self, context: Resource<CaseContext>) -> wasmtime::Result<wit::Place> {
        let known = &self.table.get(&context)?.known;
        Ok(wit::Place {
            cwd: known.cwd.clone(),
            started_in: known.started_in.clone(),
            project: known.project.clone(),
            worktrees: known.worktrees.clone(),
            repository: known.repository.clone(),
            home: known.home.clone(),
            lockpane_paths: known.lockpane_paths.clone(),
        })
    }

    fn pane(&mut self, context: Resource<CaseContext>) -> wasmtime::Result<Option<u32>> {
        Ok(self.table.get(&context)?.known.pane)
    }

    fn typing(&mut self, context: Resource<CaseContext>) -> wasmtime::Result<Option<wit::Typing>> {
        let known = &self.table.get(&context)?.known;
        Ok(known.typed.then(|| wit::Typing {
            program: known.program.clone(),
            uncertain: known.uncertain,
            may_be_prose: known.may_be_prose,
            runs_first: known.runs_first.clone().map(|RunsFirst { script, has_unseen, programs, read_by_job }| {
                wit::RunsFirst { script, has_unseen, programs, read_by_job }
            }),
        }))
    }

    fn starter(&mut self, context: Resource<CaseContext>) -> wasmtime::Result<Option<wit::Starter>> {
        let known = &self.table.get(&context)?.known;
        Ok(known.plugin.clone().map(|plugin| wit::Starter { plugin, person_agreed: known.person_agreed }))
    }

    fn is_vouched(&mut self, context: Resource<CaseContext>) -> wasmtime::Result<bool> {
        Ok(self.table.get(&context)?.known.vouched)
    }

    fn writable(&mut self, context: Resource<CaseContext>) -> wasmtime::Result<Option<Vec<String>>> {
        Ok(self.table.get(&context)?.known.writable.clone())
    }

    fn sandbox(&mut self, context: Resource<CaseContext>) -> wasmtime::Result<Option<wit::Sandbox>> {
        let sandbox = self.table.get(&context)?.known.sandbox.clone();
        Ok(sandbox.map(|Sandbox { writable, read_only, readable, has_own_git_folder }| wit::Sandbox {
            writable,
            read_only,
            readable,
            has_own_git_folder,
        }))
    }

    fn to_authzen(&mut self, context: Resource<CaseContext>) -> wasmtime::Result<String> {
        Ok(serde_json::to_string(&self.table.get(&context)?.case.context)?)
    }

    fn drop(&mut self, context: Resource<CaseContext>) -> wasmtime::Result<()> {
        self.table.delete(context)?;
        Ok(())
    }
}
