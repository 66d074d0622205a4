//! Sums up a transcript from its bytes, however they are cut. No I/O happens here.
//!
//! Invariant: a line counts once it is whole, and one that is not understood changes nothing.

use lockpane_catalog::{Format, is_id};

use crate::entry::{self, Stage, Turn};
use crate::line::Line;

#[derive(Debug)]
pub struct Digest {
    format: Format,
    pub id: Option<String>,
    pub cwd: Option<String>,
    pub is_subtask: bool,
    pub first_prompt: Option<String>,
    pub first_answer: Option<String>,
    pub last_prompt: Option<String>,
    pub turn: Option<Turn>,
    /// The latest that the agent has said, in a format whose end of a turn does not repeat it.
    answer: Option<String>,
    /// How many entries have moved the turn on.
    pub steps: u64,
    pub parsed_bytes: u64,
    /// `None` while passing over a line that is too long or whose start was missed.
    line: Option<Line>,
}

impl Digest {
    pub fn new(format: Format) -> Self {
        let (id, cwd, is_subtask, first_prompt, first_answer, last_prompt, turn) = Default::default();
        let (steps, parsed_bytes, line) = (0, 0, Some(Line::default()));
        Self {
            format,
            answer: None,
            id,
            cwd,
            is_subtask,
            first_prompt,
            first_answer,
            last_prompt,
            turn,
            steps,
            parsed_bytes,
            line,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.take_if(|line| !line.extend(piece));
            if piece.ends_with(b"\n")
                && let Some(line) = self.line.replace(Line::default())
            {
                self.parsed_bytes += line.bytes.len() as u64;
                self.read(&line.bytes);
            }
        }
    }

    /// The next bytes do not follow on from the last, so the turn that was known may long be over.
    pub fn skip(&mut self) {
        (self.line, self.turn, self.last_prompt) = (None, None, None);
    }

    pub(crate) fn read(&mut self, line: &[u8]) {
        let Ok(line) = serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)) else { return };
        let entry = entry::read(self.format, &line);
        self.id = self.id.take().or(entry.id.filter(|id| is_id(id)).map(String::from));
        self.cwd = self.cwd.take().or(entry.cwd.filter(|cwd| cwd.starts_with('/')).map(String::from));
        self.is_subtask |= entry.is_subtask;
        self.answer = entry.answer.and_then(crate::one_line).or(self.answer.take());
        let Some(mut turn) = entry.turn else { return };
        let answer = self.answer.take_if(|_| matches!(turn.stage, Stage::Prompted | Stage::Finished));
        turn.text = turn.text.or(answer);
        if turn.stage == Stage::Prompted {
            self.first_prompt = self.first_prompt.take().or(turn.text.clone());
            self.last_prompt.clone_from(&turn.text);
        }
        if self.first_answer.is_none() && matches!(turn.stage, Stage::Working | Stage::Finished) {
            self.first_answer.clone_from(&turn.text);
        }
        // Between two tools, what it is doing is still the prompt.
        if turn.stage == Stage::Working && turn.text.is_none() && self.is_mid_turn() {
            turn.text.clone_from(&self.last_prompt);
        }
        (self.turn, self.steps) = (Some(turn), self.steps + 1);
    }

    fn is_mid_turn(&self) -> bool {
        self.turn
            .as_ref()
            .is_some_and(|it| matches!(it.stage, Stage::Prompted | Stage::Working | Stage::AsksPermission))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line with what the turn is after it. The shapes are those that the real programs write.
    const CLAUDE: &str = r#"
{"type":"mode","sessionId":"s1"} => none
{"type":"user","cwd":"/p","message":{"content":"<command-name>/model</command-name>"}} => none
{"type":"user","message":{"content":"<b>Fix</b>\n\u001b it"}} => Prompted <b>Fix</b> it
{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"ls"}}]}} => Working Bash: ls
{"type":"assistant","isSidechain":true,"message":{"content":"x","stop_reason":"end_turn"}} => Working Bash: ls
{"type":"user","message":{"content":[{"type":"tool_result"}]}} => Working <b>Fix</b> it
{"type":"assistant","message":{"content":[{"text":"Fixed"}],"stop_reason":"end_turn"}} => Finished Fixed
{"type":"user","message":{"content":[{"text":"[Request interrupted by user]"}]}} => Interrupted
{"type":"assistant","isApiErrorMessage":true,"message":{"content":[{"text":"400"}]}} => Failed 400"#;
    const CODEX: &str = r#"
{"type":"session_meta","payload":{"id":"s1","cwd":"/p","source":"cli"}} => none
{"payload":{"type":"task_started"}} => Working
{"payload":{"type":"item_completed","item":{"type":"UserMessage","content":[{"text":"Fix"}]}}} => Prompted Fix
{"payload":{"type":"function_call","name":"exec_command","arguments":"{\"cmd\":\"ls\"}"}} => Working exec_command: ls
{"payload":{"type":"task_complete","last_agent_message":"Fixed"}} => Finished Fixed
{"payload":{"type":"task_started"}} => Working
{"payload":{"type":"turn_aborted"}} => Interrupted
{"payload":{"type":"task_complete","error":{"message":"400"}}} => Failed 400"#;
    const COPILOT: &str = r#"
{"type":"session.start","data":{"sessionId":"s1","context":{"cwd":"/p"}}} => none
{"type":"user.message","data":{"content":"Fix"}} => Prompted Fix
{"type":"assistant.message","data":{"content":"","toolRequests":[{}]}} => Prompted Fix
{"type":"permission.requested","data":{"permissionRequest":{"fullCommandText":"ls"}}} => AsksPermission ls
{"type":"abort"} => Interrupted
{"type":"permission.completed","data":{"result":{"kind":"cancelled"}}} => Interrupted
{"type":"assistant.message","data":{"content":"Fixed","toolRequests":[]}} => Finished Fixed
{"type":"session.error","data":{"message":"400"}} => Failed 400"#;
    const GEMINI: &str = r#"
{"sessionId":"s1","kind":"main"} => none
{"type":"user","content":[{"text":"<session_context>"}]} => none
{"type":"user","content":[{"text":"Fix"}]} => Prompted Fix
{"type":"user","content":[{"text":"See @a"},{"text":"--- End"}],"displayContent":[{"text":"See @a"}]} => Prompted See @a
{"type":"user","content":[{"text":"Fix"},{"text":"<hook_context>x</hook_context>"}]} => Prompted Fix
{"type":"gemini","content":""} => Prompted Fix
{"type":"gemini","content":"","toolCalls":[{"name":"read_file","args":{"file_path":"a"}}]} => Working read_file: a
{"type":"gemini","content":"Fixed"} => Finished Fixed
{"type":"info","content":"Request cancelled."} => Interrupted
{"type":"error","content":"400"} => Failed 400"#;
    const PI: &str = r#"
{"type":"session","id":"s1","cwd":"/p"} => none
{"type":"message","id":"m1","message":{"role":"user","content":[{"text":"Fix"}]}} => Prompted Fix
{"message":{"role":"assistant","content":[{"type":"toolCall","name":"bash","arguments":{"command":"ls"}}]}} => Working bash: ls
{"message":{"role":"assistant","content":[{"text":"Fixed"}],"stopReason":"stop"}} => Finished Fixed
{"message":{"role":"assistant","content":[],"stopReason":"aborted"}} => Interrupted
{"message":{"role":"assistant","content":[],"stopReason":"error","errorMessage":"400"}} => Failed 400"#;
    const QWEN: &str = r#"
{"sessionId":"s1","type":"user","provenance":"real_user","cwd":"/p","message":{"parts":[{"text":"Fix"}]}} => Prompted Fix
{"type":"assistant","message":{"parts":[{"functionCall":{"name":"glob","args":{"pattern":"*"}}}]}} => Working glob: *
{"type":"tool_result","toolCallResult":{"status":"cancelled"}} => Interrupted
{"type":"assistant","message":{"parts":[{"text":"Fixed"}]}} => Finished Fixed"#;
    const KIMI: &str = r#"
{"type":"profile.bind","environmentDisclosure":{"cwd":"/p"}} => none
{"type":"turn.prompt","input":[{"type":"text","text":"Fix"}],"origin":{"kind":"user"}} => Prompted Fix
{"type":"interaction.request","kind":"approval","request":{"action":"Running: ls"}} => AsksPermission Running: ls
{"event":{"type":"tool.call","name":"Bash","args":{"command":"ls"}}} => Working Bash: ls
{"event":{"type":"content.part","part":{"type":"text","text":"Fixed"}}} => Working Bash: ls
{"type":"turn.ended","reason":"completed"} => Finished Fixed
{"type":"turn.ended","reason":"cancelled"} => Interrupted
{"type":"turn.ended","reason":"failed","error":{"message":"400"}} => Failed 400"#;
    const GROK: &str = r#"
{"params":{"sessionId":"s1","update":{"sessionUpdate":"user_message_chunk","content":{"text":"Fix"}}}} => Prompted Fix
{"params":{"update":{"sessionUpdate":"tool_call","title":"grep","rawInput":{"pattern":"a"}}}} => Working grep: a
{"params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"Fixed"}}}} => Working grep: a
{"params":{"update":{"sessionUpdate":"turn_completed","stop_reason":"end_turn"}}} => Finished Fixed
{"params":{"update":{"sessionUpdate":"turn_completed","stop_reason":"cancelled"}}} => Interrupted
{"params":{"update":{"sessionUpdate":"turn_completed","stop_reason":"error","agent_result":"400"}}} => Failed 400"#;

    fn spell(digest: &Digest) -> String {
        let spell = |turn: &Turn| format!("{:?} {}", turn.stage, turn.text.as_deref().unwrap_or_default());
        digest.turn.as_ref().map_or("none".into(), spell).trim_end().to_owned()
    }

    #[test]
    fn each_format_is_followed_through_damage_and_half_written_lines() {
        let long = format!("{}\n", "x".repeat(crate::line::MAX_LINE_BYTES));
        let damage: [&[u8]; 5] = [b"\n", b"\xff\0\n", b"[1]\n", b"{\"type\":7,\"payload\":[]}\n", long.as_bytes()];
        let formats = [
            (Format::Claude, CLAUDE),
            (Format::Codex, CODEX),
            (Format::Copilot, COPILOT),
            (Format::Gemini, GEMINI),
            (Format::Pi, PI),
            (Format::Qwen, QWEN),
            (Format::Kimi, KIMI),
            (Format::Grok, GROK),
        ];
        for (agent, script) in formats {
            let mut digest = Digest::new(agent);
            for (line, expected) in script.lines().filter_map(|case| case.split_once(" => ")) {
                let (before, (start, end)) = (spell(&digest), line.split_at(line.len() / 2));
                damage.iter().for_each(|bytes| digest.feed(bytes));
                digest.feed(start.as_bytes());
                assert_eq!(spell(&digest), before, "half of {line}");
                digest.feed(format!("{end}\r\n").as_bytes());
                assert_eq!(spell(&digest), expected, "{line}");
            }
            assert_eq!(digest.id.as_deref(), (agent != Format::Kimi).then_some("s1"));
            assert_eq!(digest.cwd.as_deref(), (![Format::Gemini, Format::Grok].contains(&agent)).then_some("/p"));
        }
    }

    #[test]
    fn an_id_that_could_pass_for_an_option_is_no_id() {
        let mut digest = Digest::new(Format::Claude);
        digest.feed(b"{\"sessionId\":\"--yolo\",\"cwd\":\"..\"}\n{\"sessionId\":\"a/b\"}\n");
        assert_eq!((digest.id, digest.cwd), (None, None));
    }
}
