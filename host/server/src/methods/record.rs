//! The `record` method: a pane's output as the lines of an asciicast, version 2.
//!
//! Invariant: the right to read the pane is checked again for each batch.

use std::time::{Duration, Instant, SystemTime};

use encoding_rs::{Decoder, UTF_8};
use serde_json::{Value, json};

use crate::sleep_until;
use crate::socket::connection::Connection;
use lockpane_base::error::{Error, Result};
use lockpane_protocol::{Body, Recording};
use lockpane_services::Filter;
use lockpane_session::Piece;
use lockpane_term::{Size, Terminal};
use lockpane_ui::still;

/// Ends when the pane's program does, or the time is up.
pub async fn record(conn: &mut Connection, Recording { on, duration }: Recording) -> Result<Value> {
    let pane = conn.pane(&on)?;
    let duration = duration.map(Duration::try_from_secs_f64).transpose();
    let duration = duration.map_err(|_| Error::invalid("`duration` is a number of seconds"))?;
    let mut endings = Filter::default();
    ["pane.exited", "pane.closed"].into_iter().try_for_each(|name| endings.set(name, Some(pane), true))?;
    let endings = conn.admitted(|core, actor| core.events().listen(&actor.caller, endings.clone(), None)).await?;
    let (tap, first, mut is_over) = conn
        .admitted(|core, actor| {
            let (tap, shown) = (core.reading().tap(actor, pane)?, core.reading().pane(actor, pane)?);
            Ok((tap, repaint(shown.terminal()), !shown.is_alive()))
        })
        .await?;

    let deadline = duration.and_then(|duration| first.at.checked_add(duration));
    let mut cast = Cast { began: first.at, size: first.size, decoder: UTF_8.new_decoder_without_bom_handling() };
    conn.send(Body::Item(cast.header())).await?;
    let mut lines = cast.events(&first);
    loop {
        for line in lines.drain(..) {
            conn.send(Body::Item(line)).await?;
        }
        if is_over {
            return Ok(Value::Null);
        }
        is_over = tokio::select! {
            biased;
            _ = endings.next() => true,
            () = sleep_until(deadline) => true,
            () = tap.arrival() => false,
        };
        // This is done in one hold of the lock, so that the output after a repaint is exactly what followed that
        // screen.
        let (pieces, afresh) = conn
            .admitted(|core, actor| {
                let (shown, backlog) = (core.reading().pane_to_the_end(actor, pane)?, tap.take());
                Ok((backlog.pieces, backlog.overflowed.then(|| repaint(shown.terminal()))))
            })
            .await?;
        for piece in pieces {
            lines.extend(cast.events(&piece));
            tokio::task::coop::consume_budget().await;
        }
        if let Some(screen) = afresh {
            lines.push(json!([cast.seconds(screen.at), "m", "output was dropped: the recorder fell behind"]));
            lines.extend(cast.events(&screen));
        }
    }
}

fn repaint(terminal: &Terminal) -> Piece {
    Piece { at: Instant::now(), size: terminal.size(), bytes: still(terminal) }
}

struct Cast {
    began: Instant,
    size: Size,
    /// Holds a character that was cut between two pieces.
    decoder: Decoder,
}

impl Cast {
    fn header(&self) -> Value {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        json!({ "version": 2, "width": self.size.cols, "height": self.size.rows, "timestamp": now })
    }

    fn events(&mut self, Piece { at, size, bytes }: &Piece) -> Vec<Value> {
        let (time, mut events) = (self.seconds(*at), Vec::new());
        if std::mem::replace(&mut self.size, *size) != *size {
            events.push(json!([time, "r", format!("{}x{}", size.cols, size.rows)]));
        }
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut text, false);
        events.extend((!text.is_empty()).then(|| json!([time, "o", text])));
        events
    }

    fn seconds(&self, at: Instant) -> f64 {
        (at - self.began).as_micros() as f64 / 1e6
    }
}
