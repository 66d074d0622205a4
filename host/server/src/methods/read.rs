//! The methods that read a pane and follow the event stream.

use serde_json::{Value, json};

use crate::socket::connection::Connection;
use crate::socket::masking::as_told_to;
use lockpane_base::error::Result;
use lockpane_base::mask::{Kind, mask_after};
use lockpane_protocol::{Body, Capture, Listen};
use lockpane_services::{Filter, Mail};
use lockpane_session::PaneId;

/// How much history is searched with a screen, for the start of a secret that ends on it.
const ROWS_BEFORE_SCREEN: u64 = 1000;

/// Putting more lines than this into an answer would delay a key.
const LONG_CAPTURE_LINES: usize = 10_000;

pub async fn capture(conn: &mut Connection, capture: Capture) -> Result<Value> {
    let pane = conn.pane(&capture.on)?;
    if capture.last_command {
        let mut last = conn.admitted(|core, actor| Ok(json!(core.reading().pane(actor, pane)?.last_command()))).await?;
        if conn.caller.pane() != Some(pane) {
            last["command"] = as_told_to(&conn.caller, last["command"].take());
        }
        return Ok(last);
    }
    if capture.masked {
        return capture_masked(conn, pane).await;
    }
    let (mut lines, mut next, mut end) = (Vec::<String>::new(), capture.scrollback.then_some(0), None);
    let (mut runs_on, mut epoch) = (false, None);
    // A long history is read a page at a time, so that typing carries on meanwhile.
    loop {
        let (page, joined) = conn
            .admitted(|core, actor| {
                let pane = core.reading().pane(actor, pane)?;
                let start = || pane.history(None, 0).top.saturating_add_signed(capture.start.unwrap_or(0));
                let page = pane.history(Some(next.unwrap_or_else(start)), u64::MAX);
                let joined = capture.join.then(|| pane.joined(page.first, page.first + page.rows.len() as u64));
                Ok((page, joined))
            })
            .await?;
        if epoch.replace(page.epoch).is_some_and(|earlier| earlier != page.epoch) {
            // A rewrap has renumbered the lines, so this page does not follow the last.
            (lines, next, end, runs_on) = (Vec::new(), capture.scrollback.then_some(0), None, false);
            continue;
        }
        let after = page.first + page.rows.len() as u64;
        let mut rows = joined.map_or(page.rows, |text| text.lines().map(str::to_owned).collect()).into_iter();
        if let Some(last) = lines.last_mut().filter(|_| runs_on) {
            last.extend(rows.next());
        }
        lines.extend(rows);
        if after >= page.end.min(*end.get_or_insert(page.end)) {
            let is_long = lines.len() > LONG_CAPTURE_LINES;
            let answer = move || Value::from_iter([("pane", json!(pane)), ("lines", Value::from(lines))]);
            return Ok(if is_long { conn.server.shared.off_thread(|_| answer()).await } else { answer() });
        }
        (next, runs_on) = (Some(after), capture.join && page.wrapped.last() == Some(&true));
        tokio::task::yield_now().await;
    }
}

async fn capture_masked(conn: &mut Connection, pane: PaneId) -> Result<Value> {
    let (earlier, screen) = conn
        .admitted(|core, actor| {
            let pane = core.reading().pane(actor, pane)?;
            let page = pane.history(None, 0);
            let first = page.top.saturating_sub(ROWS_BEFORE_SCREEN).max(page.oldest);
            Ok((pane.joined(first, page.top), pane.joined(page.top, page.end)))
        })
        .await?;
    let masked = conn.server.shared.off_thread(move |_| mask_after(&earlier, &screen, Kind::Screen)).await;
    Ok(json!({ "pane": pane, "lines": masked.lines().collect::<Vec<_>>() }))
}

/// Ends only when the caller hangs up or the session does.
pub async fn listen(conn: &mut Connection, Listen { events, pane, after }: Listen) -> Result<Value> {
    let mut filter = Filter::default();
    for pattern in events.iter().map(String::as_str).chain(events.is_empty().then_some("*")) {
        filter.set(pattern, pane, true)?;
    }
    if !events.iter().any(|pattern| pattern == "pane.screen") {
        filter.set("pane.screen", None, false)?;
    }
    if let Some(pane) = pane {
        conn.admitted(|core, actor| core.listing().exit_code(actor, pane)).await?;
    }
    let after = conn.bookmark::<Value>()?.and_then(|place| place["after"].as_u64()).or(after);
    let (mailbox, last) = conn
        .admitted(|core, actor| {
            Ok((core.events().listen(&actor.caller, filter.clone(), after)?, core.events().last_seq()))
        })
        .await?;
    conn.send_bookmark(json!({ "after": after.unwrap_or(last) })).await?;
    loop {
        let item = match mailbox.next().await {
            Mail::Event(event) => as_told_to(&conn.caller, event.to_json()),
            Mail::Lagged(missed) => json!({ "event": "gap", "missed": missed }),
            _ => continue,
        };
        conn.send(Body::Item(item)).await?;
    }
}
