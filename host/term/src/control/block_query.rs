//! Contour's mode 2034, by which a program asks about the commands run in its pane.
//!
//! Invariant: it tells nothing unless the gate allows it, and nothing of a command begun before the mode was set.

use serde::{Deserialize, Serialize};

use crate::Terminal;
use crate::parser::csi::Csi;
use crate::shell::Record;

/// One answer holds this much output. Older blocks are left out, and the oldest in it keeps only its output's end.
const MAX_ANSWER_BYTES: usize = 256 << 10;

const NO_DATA: u8 = 0;
const NO_TOKEN: u8 = 2;
const WRONG_TOKEN: u8 = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BlockQuery {
    pub allowed: bool,
    token: Option<[u16; 4]>,
    /// How many commands had begun when the mode was set.
    earlier: u64,
}

impl BlockQuery {
    pub fn is_enabled(&self) -> bool {
        self.token.is_some()
    }

    pub(super) fn disable(&mut self) {
        self.token = None;
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Block<'a> {
    command: Option<&'a str>,
    prompt: &'a str,
    output: String,
    exit_code: i32,
    finished: bool,
    output_line_count: usize,
}

impl Terminal {
    pub(super) fn enable_block_queries(&mut self) {
        let query = &mut self.block_query;
        query.earlier = self.screen.commands.started();
        query.token = getrandom::u64().ok().map(|random| [0, 16, 32, 48].map(|shift| (random >> shift) as u16));
        if let Some([a, b, c, d]) = query.token {
            self.outbox.reply(format_args!("\x1bP>2034;1b{a};{b};{c};{d}\x1b\\"));
        }
    }

    pub(super) fn answer_block_query(&mut self, csi: &Csi) {
        match self.blocks_as_json(csi) {
            Ok(json) => self.outbox.reply(format_args!("\x1bP>1b{{\"version\":1,\"blocks\":{json}}}\x1b\\")),
            Err(status) => self.outbox.reply(format_args!("\x1bP>{status}b\x1b\\")),
        }
    }

    fn blocks_as_json(&self, csi: &Csi) -> Result<String, u8> {
        let query = &self.block_query;
        let token = query.token.filter(|_| self.outbox.takes_replies()).ok_or(NO_DATA)?;
        if csi.values().get(2..6).ok_or(NO_TOKEN)? != token {
            return Err(WRONG_TOKEN);
        } else if !query.allowed {
            return Err(NO_DATA);
        }
        let (finished, count) = match csi.get(0) {
            1 => (true, 1),
            2 => (true, csi.count(1)),
            3 => (false, 1),
            _ => return Err(NO_DATA),
        };
        let newest_first = self.screen.commands.records().rev().take_while(|it| it.block.number > query.earlier);
        let mut room = MAX_ANSWER_BYTES;
        let mut blocks: Vec<_> = newest_first
            .filter(|record| record.block.finished == finished)
            .take(count)
            .map_while(|record| (room > 0).then(|| self.describe_block(record, &mut room)))
            .collect();
        blocks.reverse();
        serde_json::to_string(&blocks).ok().filter(|_| !blocks.is_empty()).ok_or(NO_DATA)
    }

    fn describe_block<'a>(&self, record: &'a Record, room: &mut usize) -> Block<'a> {
        let mut output = self.command_output(&record.block);
        let output_line_count = output.lines().count();
        output.drain(..output.ceil_char_boundary(output.len().saturating_sub(*room)));
        *room = room.saturating_sub(output.len() + record.block.command.len() + record.prompt_text.len());
        Block {
            command: record.declared.then_some(&record.block.command),
            prompt: &record.prompt_text,
            output,
            exit_code: record.block.exit_code.unwrap_or(-1),
            finished: record.block.finished,
            output_line_count,
        }
    }
}
