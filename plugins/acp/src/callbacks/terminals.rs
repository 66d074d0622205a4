//! `terminal/*`: each of the agent's commands runs in a background tab, which the policies judge before it opens.
//!
//! Invariant: a session reaches only its own terminals, and they close with it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use agent_client_protocol_schema::v1::{
    CreateTerminalRequest, CreateTerminalResponse, TerminalExitStatus, TerminalOutputResponse,
    WaitForTerminalExitResponse,
};
use lockpane_sdk::pane_control::{self, Launch, Placement};
use lockpane_sdk::{Error, PaneId, Result, pane_read, secrets, task, workspace};
use serde_json::{Value, json};

use super::MAX_TARGET_BYTES;
use crate::text::{brief, tail};

const MAX_TERMINALS: usize = 8;
const MAX_OUTPUT_BYTES: usize = 256 << 10;
const MAX_ROWS: u32 = 10_000;

#[derive(Default)]
pub struct Terminals(RefCell<BTreeMap<String, Terminal>>);

struct Terminal {
    pane: PaneId,
    limit: usize,
    /// What it showed when it was last read, for when its pane has gone.
    output: String,
    is_truncated: bool,
    exit: Option<TerminalExitStatus>,
}

impl Terminal {
    fn note_exit(&mut self) {
        if self.exit.is_none() {
            self.exit = match workspace::get_pane(self.pane) {
                Ok(pane) => pane.exit_code.map(|code| TerminalExitStatus::new().exit_code(code.unsigned_abs())),
                Err(_) => Some(hung_up()),
            };
        }
    }

    fn read(&mut self) {
        // In this order, output is whole whenever there is a status.
        self.note_exit();
        if let Ok(text) = pane_read::read_text(self.pane, MAX_ROWS) {
            self.is_truncated = text.len() > self.limit || text.lines().count() >= MAX_ROWS as usize;
            self.output = tail(&text, self.limit).into();
        }
    }

    fn close(&self) {
        pane_control::close(self.pane).detach().ok();
    }
}

fn hung_up() -> TerminalExitStatus {
    TerminalExitStatus::new().signal("SIGHUP")
}

impl Terminals {
    pub async fn create(&self, cwd: &str, request: CreateTerminalRequest) -> Result<Value> {
        if self.0.borrow().len() >= MAX_TERMINALS {
            return Err(Error::Limit(format!("a session may have {MAX_TERMINALS} terminals; release one first")));
        }
        if json!(request).to_string().len() > MAX_TARGET_BYTES {
            return Err(Error::Limit(format!("the command is over {} KiB", MAX_TARGET_BYTES >> 10)));
        }
        let CreateTerminalRequest { command, args, env, cwd: folder, output_byte_limit, .. } = request;
        let name = brief(&format!("agent: {}", secrets::mask(&command)), 30);
        // Agents send a whole shell line as `command`, with no `args`.
        let argv =
            if args.is_empty() { vec!["sh".into(), "-c".into(), command] } else { [vec![command], args].concat() };
        // Nobody is there to leave a pager.
        let unpaged = ["PAGER", "GIT_PAGER"].map(|name| (name.to_owned(), "cat".to_owned()));
        let launch = Launch {
            name: Some(name),
            cwd: Some(Path::new(cwd).join(folder.unwrap_or_default()).to_string_lossy().into_owned()),
            env: unpaged.into_iter().chain(env.into_iter().map(|it| (it.name, it.value))).collect(),
            keep: true,
            ..Launch::command(argv)
        };
        let pane = pane_control::open(&Placement::NewTab, &launch).await?;
        let limit = output_byte_limit.unwrap_or(u64::MAX).min(MAX_OUTPUT_BYTES as u64) as usize;
        let id = format!("pane-{pane}");
        self.0
            .borrow_mut()
            .insert(id.clone(), Terminal { pane, limit, output: String::new(), is_truncated: false, exit: None });
        Ok(json!(CreateTerminalResponse::new(id)))
    }

    pub fn output(&self, id: &str) -> Result<Value> {
        self.with(id, |terminal| {
            terminal.read();
            json!(
                TerminalOutputResponse::new(&terminal.output, terminal.is_truncated).exit_status(terminal.exit.clone())
            )
        })
    }

    pub async fn wait(&self, id: &str) -> Result<Value> {
        let look = |terminal: &mut Terminal| {
            terminal.note_exit();
            terminal.exit.clone()
        };
        Ok(json!(WaitForTerminalExitResponse::new(task::until(|| self.with(id, look).transpose()).await?)))
    }

    pub fn kill(&self, id: &str) -> Result<Value> {
        self.with(id, |terminal| {
            terminal.read();
            if terminal.exit.is_none() {
                terminal.exit = Some(hung_up());
                terminal.close();
            }
            json!({})
        })
    }

    pub fn release(&self, id: &str) -> Result<Value> {
        self.with(id, |terminal| terminal.close())?;
        self.0.borrow_mut().remove(id);
        Ok(json!({}))
    }

    pub fn close_all(&self) {
        self.0.take().values().for_each(Terminal::close);
    }

    fn with<T>(&self, id: &str, act: impl FnOnce(&mut Terminal) -> T) -> Result<T> {
        let unknown = || Error::NotFound(format!("this session has no terminal `{}`", brief(id, 60)));
        self.0.borrow_mut().get_mut(id).map(act).ok_or_else(unknown)
    }
}
