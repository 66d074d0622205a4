//! Typed input passes the gate as the line that it forms, however many pieces it arrives in.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::place::Place;
use super::requests::Draft;
use super::{Actor, Capability, Case, Entity, Gate, Need, Ticket};
use lockpane_base::error::{Error, Result};
use lockpane_session::{Editing, Input, Pane, PaneId, RunsFirst, SHELL_ESCAPE, Source, State, TypedLine};
use lockpane_system::shell::is_shell;
use lockpane_term::InputModes;
use lockpane_term::input::PASTE_LIMIT;

/// Past this, an unfinished line is only known to be long.
const MAX_LINE_BYTES: usize = 64 << 10;

/// How long a line that is typed ahead may wait for the shell to catch up, if that could spare the person a question.
const CATCH_UP: Duration = Duration::from_millis(500);
const CATCH_UP_AT_START: Duration = Duration::from_secs(5);

pub(super) struct Typing {
    inputs: Vec<Input>,
    judged_in: Circumstances,
    /// Set once it has been found to be ahead of its shell.
    catch_up_by: Option<Instant>,
}

impl Typing {
    pub fn is_ahead_of_shell(&self, now: Instant) -> bool {
        self.judged_in.runs_first.is_some() && self.catch_up_by.is_some_and(|deadline| now < deadline)
    }
}

/// All that a judgement of input rests on, apart from the input.
#[derive(Default, PartialEq)]
struct Circumstances {
    line: TypedLine,
    /// An uncertain line can change and still be recorded as the same, so any further key counts as a change.
    typed_at: Option<Instant>,
    folder: PathBuf,
    runs_first: Option<RunsFirst>,
}

impl Circumstances {
    fn of(pane: &Pane) -> Self {
        Self {
            line: pane.line.clone(),
            typed_at: pane.typed_at().filter(|_| pane.line.uncertain),
            folder: pane.working_folder(),
            runs_first: if is_agent(pane) { None } else { pane.runs_first() },
        }
    }

    /// A shell that has only caught up, and is still in the same folder, changes nothing.
    fn still_hold(&self, now: Self) -> bool {
        *self == Self { runs_first: now.runs_first.or(self.runs_first.clone()), ..now }
    }
}

/// What some input does to a pane's line.
#[derive(Debug, Default, PartialEq)]
struct Formed {
    /// The lines that it would enter, as one script.
    entered: Option<TypedLine>,
    left: TypedLine,
}

impl Gate {
    /// Sends all of `inputs` or none.
    pub fn send(&mut self, actor: &Actor, pane: PaneId, inputs: Vec<Input>) -> Result<Ticket> {
        let is_person = actor.is_person();
        self.submit_typing(actor, pane, inputs.clone(), move |gate| {
            if is_person {
                return gate.session.type_as_person(pane, &inputs).map(Value::from);
            }
            let Formed { entered, left } = form_in(gate.session.pane(pane)?, &inputs);
            entered.inspect(|lines| gate.session.note_entered(pane, &lines.text, lines.uncertain));
            gate.session.type_leaving(pane, &inputs, left).map(Value::from)
        })
    }

    /// Has `inputs` decided on, and leaves the typing to `effect`.
    pub(super) fn submit_typing(
        &mut self,
        actor: &Actor,
        pane: PaneId,
        inputs: Vec<Input>,
        effect: impl FnOnce(&mut Gate) -> Result<Value> + Send + 'static,
    ) -> Result<Ticket> {
        let bytes = inputs.iter().map(|input| match input {
            Input::Text(text) => text.len(),
            Input::Paste(bytes) => bytes.len(),
            Input::Key(_) => 1,
        });
        if bytes.sum::<usize>() > PASTE_LIMIT {
            return Err(Error::limit(format!("input is limited to {} MiB at a time", PASTE_LIMIT >> 20)));
        }
        let mut draft = Draft::new("pane-input", "", vec![Need::Pane(Capability::PaneInput, pane)]);
        // The person's keys are neither judged nor recorded.
        if !actor.is_person() {
            draft.resource = inputs.iter().map(spelled).collect();
            draft.typing = Some(Typing { inputs, judged_in: Default::default(), catch_up_by: None });
            draft.in_order = true;
            draft.logged = Some(self.typed_for_log(actor, pane, &draft.resource));
        }
        self.submit(actor, draft, effect)
    }

    /// Works out what a request's input would enter, now that its turn has come.
    pub(super) fn form_line(&mut self, id: u64, now: Instant) {
        let request = &self.requests.open[&id];
        let pane = request.draft.pane.and_then(|pane| self.session.pane(pane).ok());
        let Some((typing, pane)) = request.draft.typing.as_ref().zip(pane) else { return };
        let judged_in = Circumstances::of(pane);
        let is_continued = !pane.line.text.is_empty() && !pane.is_reading_password();
        let cases = form_in(pane, &typing.inputs).entered.map_or_else(Vec::new, |line| {
            let place = Place::of(&self.session, &request.actor, None, &judged_in.folder);
            let mut case = self.command_case(&request.actor, line.text, &place, Some(pane.id));
            let program = pane.job().processes.first().map(|leader| &leader.executable);
            let typed = [("typed", json!(true)), ("uncertain", json!(line.uncertain)), ("program", json!(program))];
            case.context.extend(typed.map(|(key, value)| (key.to_owned(), value)));
            if let Some(RunsFirst { script, read_by_job, has_unseen, .. }) = &judged_in.runs_first {
                let programs = self.session.programs_named_in(script, pane);
                let first = json!({
                    "script": script, "programs": programs, "read_by_job": read_by_job, "has_unseen": has_unseen,
                });
                case.context.insert("runs_first".into(), first);
            }
            if is_agent(pane) { cases_for_agent(case, pane, &typing.inputs, line.uncertain) } else { vec![case] }
        });
        if let Some(draft) = self.requests.open.get_mut(&id).map(|request| &mut request.draft) {
            // The log's own trail of pieces also holds those that were refused, and so can lose the line's start.
            if let Some((logged, case)) = draft.logged.as_mut().zip(cases.first()).filter(|_| is_continued) {
                logged.line.get_or_insert_with(|| format!("{}<Enter>", lockpane_base::mask::mask(&case.resource.id)));
            }
            if let Some(typing) = &mut draft.typing {
                if let Some(first) = judged_in.runs_first.as_ref().filter(|_| !cases.is_empty()) {
                    typing
                        .catch_up_by
                        .get_or_insert(now + if first.is_starting { CATCH_UP_AT_START } else { CATCH_UP });
                }
                typing.judged_in = judged_in;
            }
            draft.cases = cases;
        }
    }

    pub(super) fn line_has_changed(&self, id: u64) -> bool {
        self.typing_into(id).is_some_and(|(typing, pane)| !typing.judged_in.still_hold(Circumstances::of(pane)))
    }

    pub(super) fn shell_has_moved_on(&self, id: u64) -> bool {
        self.typing_into(id).is_some_and(|(typing, pane)| typing.judged_in != Circumstances::of(pane))
    }

    fn typing_into(&self, id: u64) -> Option<(&Typing, &Pane)> {
        let draft = &self.requests.open[&id].draft;
        draft.typing.as_ref().zip(draft.pane.and_then(|pane| self.session.pane(pane).ok()))
    }
}

/// Text for an agent is a prompt. After a shell escape it is a command too, which no hook of the agent's would see.
fn cases_for_agent(mut command: Case, pane: &Pane, inputs: &[Input], is_uncertain: bool) -> Vec<Case> {
    let text = std::mem::take(&mut command.resource.id);
    let prompt = Case { action: "prompt".into(), resource: Entity::new("text", &text), ..command.clone() };
    let mut input_box = pane.input_box().clone();
    let editing = if pane.takes_keys_in_dialog() { Editing::None } else { input_box.follow(inputs) };
    let is_escaped = text.trim_start().starts_with(SHELL_ESCAPE);
    if !is_escaped && !input_box.may_run_commands && editing != Editing::Recalled {
        return vec![prompt];
    }
    let unescaped = text.lines().map(|line| line.trim_start().strip_prefix(SHELL_ESCAPE).unwrap_or(line));
    command.resource.id = unescaped.map(|line| line.trim_start_matches(SHELL_ESCAPE)).collect::<Vec<_>>().join("\n");
    let is_uncertain = is_uncertain && (editing != Editing::None || pane.input_box().has_draft());
    let facts = [("uncertain", json!(is_uncertain)), ("program", Value::Null), ("may_be_prose", json!(!is_escaped))];
    command.context.extend(facts.map(|(key, value)| (key.to_owned(), value)));
    vec![prompt, command]
}

/// What a pane prints is only a claim, so the process table must bear the report out.
fn is_agent(pane: &Pane) -> bool {
    let processes = &pane.job().processes;
    let is_named = |name: &str| {
        processes.iter().any(|process| {
            // A shell can be given any name. It counts only when it is running a script of that name.
            let words = process.argv.iter().skip(usize::from(is_shell(&process.executable)));
            words.take(4).any(|word| word.contains(name)) && !is_shell(name)
        })
    };
    // One that is starting or ending leaves its input unread, for the shell that comes after it.
    let is_listening = pane.status.agent().is_some_and(|agent| agent.state != State::Unknown);
    let mut reports = pane.status.reports().iter();
    is_listening
        && reports.any(|filed| {
            filed.plugin.is_some() && filed.report.source != Source::Declared && is_named(&filed.report.agent)
        })
}

fn spelled(input: &Input) -> String {
    match input {
        Input::Text(text) => text.clone(),
        Input::Paste(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Input::Key(key) => key.text().unwrap_or_else(|| format!("<{}>", key.chord())),
    }
}

fn form_in(pane: &Pane, inputs: &[Input]) -> Formed {
    form(&pane.line, inputs, pane.terminal.input_modes().bracketed_paste)
}

/// Follows only the editing that every line editor does alike. Any other key makes the line uncertain.
fn form(before: &TypedLine, inputs: &[Input], bracketed_paste: bool) -> Formed {
    let mut formed = Formed { entered: None, left: before.clone() };
    for input in inputs {
        let mut bytes = Vec::new();
        input.encode(&InputModes::default(), &mut bytes);
        // A bracketed line break should wait for Enter, but only the pane says so: it is judged now and again then.
        let keeps_line = bracketed_paste && matches!(input, Input::Paste(_));
        let text = String::from_utf8_lossy(&bytes);
        let mut has_break = false;
        let mut rest = &text[..];
        while let Some(c) = rest.chars().next() {
            let moves = moving_key_length(rest);
            rest = &rest[moves.unwrap_or(c.len_utf8())..];
            let line = &mut formed.left;
            match c {
                '\r' | '\n' if keeps_line => {
                    line.text.push('\n');
                    has_break = true;
                }
                '\r' | '\n' => formed.enter(true),
                c if !c.is_control() || keeps_line && c == '\t' => line.text.push(c),
                '\x03' if !keeps_line => *line = TypedLine::default(),
                '\x15' if !keeps_line && !line.uncertain && !line.text.contains('\n') => line.text.clear(),
                '\x7f' if !keeps_line && line.text.ends_with(|c: char| c.is_ascii()) => drop(line.text.pop()),
                '\x04' | '\x0c' | '\x1a' | '\x7f' if line.text.is_empty() && !line.uncertain => {}
                _ => {
                    line.uncertain = true;
                    // Line editors bind some keys to running the line, or the substitutions in it.
                    if moves.is_none() {
                        formed.enter(false);
                    }
                }
            }
        }
        if has_break {
            formed.enter(false);
        }
    }
    if formed.left.text.len() > MAX_LINE_BYTES {
        formed.left = TypedLine { text: String::new(), uncertain: true };
    }
    formed
}

/// The length of the key at the start of `rest`, if it only moves, deletes or recalls.
fn moving_key_length(rest: &str) -> Option<usize> {
    match rest.as_bytes() {
        [b'\x1b'] => Some(1),
        [first, ..] if b"\x01\x02\x06\x08\t\x0b\x0c\x0e\x10\x15\x17\x7f".contains(first) => Some(1),
        // No other sequence will do: `CSI u`, `CSI 27;...~` and `SS3 M` can each spell Enter.
        [b'\x1b', b'[' | b'O', b'A'..=b'D' | b'F' | b'H', ..] => Some(3),
        [b'\x1b', b'[', b'1'..=b'6', b'~', ..] => Some(4),
        _ => None,
    }
}

impl Formed {
    fn enter(&mut self, clears: bool) {
        // Otherwise a run of such keys or pastes would repeat the line once for each.
        if let Some(script) =
            self.entered.as_mut().filter(|script| !clears && (script.uncertain || script.text.len() > MAX_LINE_BYTES))
        {
            script.uncertain = true;
            return;
        }
        let line = if clears { std::mem::take(&mut self.left) } else { self.left.clone() };
        match &mut self.entered {
            _ if line == TypedLine::default() => {}
            Some(script) => {
                script.text.extend(["\n", &line.text]);
                script.uncertain |= line.uncertain;
            }
            None => self.entered = Some(line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use lockpane_term::input::Chord;

    /// Each piece is sent by itself. `<Name>` is a key and `[text]` a paste.
    fn entered(pieces: &[&str], bracketed: bool) -> Vec<(String, bool)> {
        let mut line = TypedLine::default();
        let mut scripts = Vec::new();
        for piece in pieces {
            let input = match piece.as_bytes() {
                [b'<', name @ .., b'>'] => Input::Key(str::from_utf8(name).unwrap().parse::<Chord>().unwrap().into()),
                [b'[', text @ .., b']'] => Input::Paste(text.to_vec()),
                _ => Input::Text(piece.to_string()),
            };
            let formed = form(&line, &[input], bracketed);
            scripts.extend(formed.entered.map(|script| (script.text, script.uncertain)));
            line = formed.left;
        }
        scripts
    }

    #[test]
    fn input_is_judged_as_the_line_that_it_forms() {
        type Entered<'a> = &'a [(&'a str, bool)];
        let cases: [(&str, &[&str], Entered); 12] = [
            ("in pieces", &["ma", "ke", "<Space>", "x", "<Enter>"], &[("make x", false)]),
            ("not yet entered", &["make"], &[]),
            ("an empty line", &["<Enter>"], &[]),
            ("several lines at once", &["cd a\nls\rpw"], &[("cd a\nls", false)]),
            ("other spellings of Enter", &["a", "<C-j>", "b", "<C-m>"], &[("a", false), ("b", false)]),
            ("backspace", &["lsx", "<BSpace>", "\r"], &[("ls", false)]),
            ("cleared", &["junk", "<C-u>", "a\r", "junk", "<C-c>", "b\r"], &[("a", false), ("b", false)]),
            ("moved within", &["s", "<Home>", "l", "<Enter>"], &[("sl", true)]),
            ("recalled", &["<C-p>", "<Enter>"], &[("", true)]),
            ("run by another key", &["ls", "<C-o>"], &[("ls", true)]),
            ("Enter in the kitty protocol", &["ls", "\x1b[13u"], &[("ls", true)]),
            ("a plain paste", &["[a\nb]", "<Enter>"], &[("a", false), ("b", false)]),
        ];
        for (case, pieces, expected) in cases {
            let expected: Vec<_> = expected.iter().map(|&(text, uncertain)| (text.to_owned(), uncertain)).collect();
            assert_eq!(entered(pieces, false), expected, "{case}");
        }
    }

    #[test]
    fn a_bracketed_paste_is_judged_when_pasted_and_again_with_what_follows() {
        assert_eq!(entered(&["[a\nb]", "c\r"], true), [("a\nb".to_owned(), false), ("a\nbc".to_owned(), false)]);
    }
}
