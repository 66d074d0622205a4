//! Carries a plugin's subcommand between the caller and the gate.

use std::time::Duration;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::socket::connection::Connection;
use crate::socket::wire::QUICK_BYTES;
use lockpane_base::error::{Error, Result};
use lockpane_protocol::{Body, Invoke, RunInput, RunItem};
use lockpane_services::{Invocation, RunOutput};

/// How soon input is offered again to a plugin whose mailbox was full.
const INPUT_RETRY: Duration = Duration::from_millis(5);

/// Keeps each piece of input within what one call into a plugin can carry.
const MAX_INPUT_PIECE: usize = 64 << 10;

pub async fn invoke(
    conn: &mut Connection,
    Invoke { name, args, cwd, json, interactive, token }: Invoke,
) -> Result<Value> {
    if let Some(token) = token {
        let holder = conn.with(|core| core.processes().show_token(&conn.caller, &token))?;
        if holder != conn.caller {
            conn.with(|core| core.hang_up(&conn.caller));
            conn.caller = holder;
        }
    }
    let invocation = Invocation { run: 0, name, args, cwd: cwd.to_string_lossy().into_owned(), json, interactive };
    let mut run = conn.admitted(|core, actor| core.commands().start(&actor.caller, &invocation)).await?;
    let mut is_reading = false;
    loop {
        let output = tokio::select! {
            output = run.output.recv() => output,
            line = conn.wire.read_line(), if is_reading => {
                is_reading = pass_on_input(conn, run.id, line?).await?;
                continue;
            }
        };
        let item = match output.ok_or_else(|| Error::failed("the session is ending"))? {
            RunOutput::Stdout(bytes) => RunItem::Stdout(BASE64_STANDARD.encode(bytes)),
            RunOutput::Stderr(bytes) => RunItem::Stderr(BASE64_STANDARD.encode(bytes)),
            RunOutput::WantsStdin => {
                is_reading = true;
                RunItem::WantsStdin
            }
            RunOutput::Exit(status) => return Ok(json!({ "status": status })),
            RunOutput::Abandoned(error) => return Err(error),
        };
        conn.send(Body::Item(json!(item))).await?;
    }
}

/// Returns whether more may follow.
async fn pass_on_input(conn: &mut Connection, run: u64, line: Option<Vec<u8>>) -> Result<bool> {
    let bytes = match line {
        Some(line) if line.len() > QUICK_BYTES => conn.server.shared.off_thread(move |_| decode(&line)).await?,
        Some(line) => decode(&line)?,
        None => None,
    };
    let pieces: Vec<Option<&[u8]>> =
        bytes.as_ref().map_or(vec![None], |bytes| bytes.chunks(MAX_INPUT_PIECE).map(Some).collect());
    for piece in pieces {
        while !conn.with(|core| core.commands().feed(&conn.caller, run, piece.map(<[u8]>::to_vec))) {
            tokio::time::sleep(INPUT_RETRY).await;
        }
    }
    Ok(bytes.is_some())
}

fn decode(line: &[u8]) -> Result<Option<Vec<u8>>> {
    let invalid = |error: &dyn std::error::Error| Error::invalid(format!(r#"expected {{"stdin": BASE64}}: {error}"#));
    let input = serde_json::from_slice::<RunInput>(line).map_err(|error| invalid(&error))?;
    input.stdin.map(|text| BASE64_STANDARD.decode(text)).transpose().map_err(|error| invalid(&error))
}
