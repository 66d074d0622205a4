//! Carries a plugin's subcommand between the caller and the gate.

use std::collections::VecDeque;
use std::path::Path;

use base64::prelude::*;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::socket::connection::Connection;
use crate::socket::pane_socket;
use crate::socket::wire::QUICK_BYTES;
use lockpane_base::error::{Error, Result};
use lockpane_protocol::{Body, Invoke, RunInput, RunItem};
use lockpane_services::{Invocation, RunOutput, Start};
use lockpane_session::ConfinedJob;
use lockpane_session::confine::Wishes;

/// Keeps each piece of input within what one call into a plugin can carry.
const MAX_INPUT_PIECE: usize = 64 << 10;

pub async fn invoke(
    conn: &mut Connection,
    Invoke { name, args, cwd, json, interactive, token, launch }: Invoke,
) -> Result<Value> {
    if let Some(token) = token {
        let holder = conn.with(|core| core.processes().show_token(&conn.caller, &token))?;
        if holder != conn.caller {
            conn.with(|core| core.hang_up(&conn.caller));
            conn.caller = holder;
        }
    }
    let start = launch.map(|env| Start { program: name.clone(), env });
    let name = if start.is_some() { format!("launch:{name}") } else { name };
    let invocation = Invocation { run: 0, name, args, cwd: cwd.to_string_lossy().into_owned(), json, interactive };
    let mut run =
        conn.admitted(|core, actor| core.commands().start(&actor.caller, &invocation, start.as_ref())).await?;
    let (mut stdin, mut unsent) = (None::<mpsc::Sender<_>>, VecDeque::new());
    loop {
        let output = tokio::select! {
            output = run.output.recv() => output,
            line = conn.wire.read_line(), if stdin.is_some() && unsent.is_empty() => {
                unsent = pieces_of(conn, line?).await?;
                continue;
            }
            room = async { stdin.clone()?.reserve_owned().await.ok() }, if !unsent.is_empty() => {
                let piece = unsent.pop_front().flatten();
                if piece.is_none() || room.is_none() {
                    (stdin, unsent) = Default::default();
                }
                room.map(|room| room.send(piece));
                continue;
            }
        };
        let item = match output.ok_or_else(|| Error::failed("the session is ending"))? {
            RunOutput::Stdout(bytes) => RunItem::Stdout(BASE64_STANDARD.encode(bytes)),
            RunOutput::Stderr(bytes) => RunItem::Stderr(BASE64_STANDARD.encode(bytes)),
            RunOutput::WantsStdin(sender) => {
                stdin = Some(sender);
                RunItem::WantsStdin
            }
            RunOutput::Additions(args, env) => RunItem::Additions { args, env },
            RunOutput::Confine(wishes) => match confine_job(conn, (&cwd, start.as_ref()), *wishes).await? {
                Some(item) => item,
                None => continue,
            },
            RunOutput::Exit(status) => return Ok(json!({ "status": status })),
            RunOutput::Abandoned(error) => return Err(error),
        };
        conn.send(Body::Item(json!(item))).await?;
    }
}

/// Returns what the wrapper is to become, unless it is confined already.
async fn confine_job(
    conn: &mut Connection,
    (cwd, start): (&Path, Option<&Start>),
    wishes: Wishes,
) -> Result<Option<RunItem>> {
    let (caller, server) = (&conn.caller, conn.server.clone());
    let launcher = conn.with(|core| core.terminals().launcher_unless_confined(caller));
    let Some(launcher) = launcher else { return Ok(None) };
    let place =
        caller.runs_in().zip(caller.process()).ok_or_else(|| Error::failed("only a pane's program can be confined"))?;
    let (cwd, env) = (cwd.to_owned(), start.map(|start| start.env.clone()).unwrap_or_default());
    let (job, spawn) =
        server.shared.off_thread(move |_| ConfinedJob::prepare(&launcher, place, cwd, env, wishes)).await?;
    let item = RunItem::Confined { script: job.script(), command: spawn.argv, env: spawn.env.into_iter().collect() };
    pane_socket::spawn_for_job(server, job);
    Ok(Some(item))
}

/// `None` is the end of the input.
async fn pieces_of(conn: &mut Connection, line: Option<Vec<u8>>) -> Result<VecDeque<Option<Vec<u8>>>> {
    let bytes = match line {
        Some(line) if line.len() > QUICK_BYTES => conn.server.shared.off_thread(move |_| decode(&line)).await?,
        Some(line) => decode(&line)?,
        None => None,
    };
    Ok(bytes.map_or([None].into(), |bytes| bytes.chunks(MAX_INPUT_PIECE).map(|piece| Some(piece.to_vec())).collect()))
}

fn decode(line: &[u8]) -> Result<Option<Vec<u8>>> {
    let invalid = |error: &dyn std::error::Error| Error::invalid(format!(r#"expected {{"stdin": BASE64}}: {error}"#));
    let input = serde_json::from_slice::<RunInput>(line).map_err(|error| invalid(&error))?;
    input.stdin.map(|text| BASE64_STANDARD.decode(text)).transpose().map_err(|error| invalid(&error))
}
