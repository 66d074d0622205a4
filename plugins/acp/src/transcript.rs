//! A conversation as it is shown. No I/O happens here.
//!
//! Invariant: it is bounded whatever the agent sends, and an entry keeps its number when older ones go.

use std::collections::VecDeque;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    ContentBlock, Diff, EmbeddedResourceResource, PlanEntry, PlanEntryStatus, ToolCall, ToolCallContent, ToolCallId,
    ToolCallStatus,
};
use serde_json::Value;

use crate::text::{brief, head, parts};

const MAX_ENTRIES: usize = 500;
const MAX_BYTES: usize = 1 << 20;

/// The last entry is laid out again for every frame, so a longer message goes on in another.
const ENTRY_BYTES: usize = 32 << 10;

const SHOWN_OUTPUT_LINES: usize = 6;
const SHOWN_DIFF_LINES: usize = 200;
const SHOWN_LINE_BYTES: usize = 500;
const MAX_DIFFED_BYTES: usize = 512 << 10;
const TIME_TO_DIFF: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Voice {
    Person,
    Agent,
    Thought,
    Info,
    Warning,
    Error,
    /// Shown character for character.
    Verbatim,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    Output,
    Heading,
    Added,
    Removed,
}

#[derive(Debug, PartialEq)]
pub enum Entry {
    Text(Voice, String),
    Tool { id: ToolCallId, title: String, status: ToolCallStatus, details: Vec<(Detail, String)> },
    Plan(Vec<(PlanEntryStatus, String)>),
}

impl Entry {
    fn bytes(&self) -> usize {
        match self {
            Self::Text(_, text) => text.len(),
            Self::Tool { id, title, details, .. } => {
                id.0.len() + title.len() + details.iter().map(|(_, line)| line.len()).sum::<usize>()
            }
            Self::Plan(steps) => steps.iter().map(|(_, step)| step.len()).sum(),
        }
    }
}

#[derive(Default)]
pub struct Transcript {
    entries: VecDeque<Entry>,
    first: usize,
    /// The last entry takes more text in the same voice.
    is_open: bool,
}

impl Transcript {
    /// With their numbers.
    pub fn since(&self, number: usize) -> impl DoubleEndedIterator<Item = (usize, &Entry)> {
        let numbered = self.entries.iter().enumerate().map(|(index, entry)| (self.first + index, entry));
        numbered.skip(number.saturating_sub(self.first))
    }

    pub fn clear(&mut self) {
        *self = Self { first: self.first + self.entries.len(), ..Self::default() };
    }

    /// A whole message.
    pub fn say(&mut self, voice: Voice, text: &str) {
        self.end_message();
        self.stream(voice, text);
        self.end_message();
    }

    pub fn end_message(&mut self) {
        self.is_open = false;
    }

    /// More of a message.
    pub fn stream(&mut self, voice: Voice, text: &str) {
        for part in parts(text, ENTRY_BYTES) {
            let has_room =
                |so_far: &str| so_far.len() < if so_far.ends_with('\n') { ENTRY_BYTES } else { 2 * ENTRY_BYTES };
            match self.entries.back_mut() {
                Some(Entry::Text(same, so_far)) if self.is_open && *same == voice && has_room(so_far) => {
                    *so_far += part
                }
                _ => self.push(Entry::Text(voice, part.into())),
            }
            self.is_open = true;
        }
    }

    pub fn show_plan(&mut self, steps: &[PlanEntry]) {
        let steps =
            steps.iter().take(SHOWN_DIFF_LINES).map(|it| (it.status.clone(), brief(&it.content, SHOWN_LINE_BYTES)));
        match self.entries.back_mut() {
            Some(Entry::Plan(shown)) => *shown = steps.collect(),
            _ => self.push(Entry::Plan(steps.collect())),
        }
    }

    /// In place of the entry for the same call, if there is one.
    pub fn show_call(&mut self, call: &ToolCall) {
        let mut entry = Entry::Tool {
            id: call.tool_call_id.clone(),
            title: title_of(call),
            status: call.status,
            details: details_of(call),
        };
        let this_turn = self.entries.iter_mut().rev().take_while(|it| !matches!(it, Entry::Text(Voice::Person, _)));
        for shown in this_turn {
            if let (Entry::Tool { id, details: old, .. }, Entry::Tool { details: new, .. }) = (&mut *shown, &mut entry)
                && *id == call.tool_call_id
            {
                // The result of an edit is a line of thanks, and the diff says more.
                let is_diff = |details: &[(Detail, String)]| details.iter().any(|(kind, _)| *kind != Detail::Output);
                if is_diff(old) && !is_diff(new) && call.status != ToolCallStatus::Failed {
                    std::mem::swap(old, new);
                }
                *shown = entry;
                return;
            }
        }
        self.push(entry);
    }

    fn push(&mut self, entry: Entry) {
        self.entries.push_back(entry);
        let mut bytes: usize = self.entries.iter().map(Entry::bytes).sum();
        while self.entries.len() > MAX_ENTRIES || bytes > MAX_BYTES && self.entries.len() > 1 {
            bytes -= self.entries.pop_front().map_or(0, |oldest| oldest.bytes());
            self.first += 1;
        }
    }
}

pub fn text_of(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::Image(image) => format!("[an image: {}]", brief(&image.mime_type, 40)),
        ContentBlock::Audio(audio) => format!("[a sound: {}]", brief(&audio.mime_type, 40)),
        ContentBlock::ResourceLink(link) => format!("{} ({})", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            EmbeddedResourceResource::TextResourceContents(file) => file.text,
            _ => "[a file]".into(),
        },
        _ => "[something that cannot be shown here]".into(),
    }
}

/// The command that a call's arguments hold, as a line or as words.
pub fn command_in(input: &Value) -> Option<String> {
    ["command", "cmd"].into_iter().find_map(|key| match &input[key] {
        Value::String(line) if !line.trim().is_empty() => Some(line.clone()),
        Value::Array(words) if !words.is_empty() => {
            Some(shell_words::join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    })
}

/// The command itself where there is one, since a title may be only the model's account of it.
pub fn title_of(call: &ToolCall) -> String {
    let command = call.raw_input.as_ref().and_then(command_in).map(|command| format!("$ {command}"));
    brief(command.as_deref().unwrap_or(&call.title), SHOWN_LINE_BYTES)
}

fn details_of(call: &ToolCall) -> Vec<(Detail, String)> {
    let (mut details, mut output) = (Vec::new(), String::new());
    for content in &call.content {
        match content {
            ToolCallContent::Diff(diff) if details.len() < SHOWN_DIFF_LINES => details.extend(changes(diff)),
            ToolCallContent::Content(it) => output += &(text_of(it.content.clone()) + "\n"),
            _ => {}
        }
    }
    if let Some(raw) = call.raw_output.as_ref().filter(|_| output.is_empty() && details.is_empty()) {
        let mut texts = [raw, &raw["formatted_output"], &raw["output"], &raw["content"], &raw["message"]].into_iter();
        output = texts.find_map(Value::as_str).unwrap_or_default().into();
    }
    let lines = output.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("```"));
    details.extend(first_lines(lines.map(|line| (Detail::Output, line)), SHOWN_OUTPUT_LINES));
    details
}

fn changes(Diff { path, old_text, new_text, .. }: &Diff) -> Vec<(Detail, String)> {
    let (path, old) = (brief(&path.to_string_lossy(), SHOWN_LINE_BYTES), old_text.as_deref().unwrap_or_default());
    if old.len() + new_text.len() > MAX_DIFFED_BYTES {
        return vec![(Detail::Heading, format!("{path} (too large to compare)"))];
    }
    let diff = similar::TextDiff::configure().timeout(TIME_TO_DIFF).diff_lines(old, new_text.as_str());
    let patch = diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string();
    let lines = patch.lines().map(|line| match line.as_bytes().first() {
        Some(b'+') => (Detail::Added, line),
        Some(b'-') => (Detail::Removed, line),
        Some(b'@') => (Detail::Heading, line),
        _ => (Detail::Output, line),
    });
    first_lines([(Detail::Heading, path.as_str())].into_iter().chain(lines), SHOWN_DIFF_LINES)
}

fn first_lines<'a>(mut lines: impl Iterator<Item = (Detail, &'a str)>, count: usize) -> Vec<(Detail, String)> {
    let mut shown: Vec<_> =
        lines.by_ref().take(count).map(|(kind, line)| (kind, head(line, SHOWN_LINE_BYTES).into())).collect();
    if let more @ 1.. = lines.count() {
        shown.push((Detail::Output, format!("… and {more} more")));
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_text_keeps_only_its_end() {
        let mut transcript = Transcript::default();
        (0..4).for_each(|_| transcript.stream(Voice::Agent, &"é".repeat(MAX_BYTES / 2)));
        transcript.stream(Voice::Agent, "the end");
        let sizes: Vec<usize> = transcript.since(0).map(|(_, entry)| entry.bytes()).collect();
        assert!(
            sizes.iter().sum::<usize>() <= MAX_BYTES + 3 * ENTRY_BYTES && sizes.iter().all(|&it| it <= 3 * ENTRY_BYTES)
        );
        assert!(matches!(transcript.since(0).last(), Some((_, Entry::Text(_, text))) if text.ends_with("the end")));
    }

    #[test]
    fn a_call_is_shown_once_and_keeps_its_diff() {
        let mut transcript = Transcript::default();
        let call = ToolCall::new("1", "Edit");
        transcript.show_call(&call.clone().content(vec![Diff::new("/a", "new\n").old_text("old\n").into()]));
        transcript.show_call(&call.status(ToolCallStatus::Completed).raw_output(Value::from("Done")));
        let entries: Vec<_> = transcript.since(0).collect();
        let [(_, Entry::Tool { status: ToolCallStatus::Completed, details, .. })] = &entries[..] else { panic!() };
        assert_eq!(details[2..], [(Detail::Removed, "-old".into()), (Detail::Added, "+new".into())]);
    }
}
