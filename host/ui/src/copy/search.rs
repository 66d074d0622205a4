//! Searches a pane's history a slice at a time, so that a long history holds up nobody's typing.

use std::ops::RangeInclusive;

use regex::{Regex, RegexBuilder};

use super::selection::Extent;
use super::text::{Text, last_line, logical_line};
use crate::overlay::Field;
use lockpane_term::{Line, Point, Terminal};

/// Searching this many lines takes about a millisecond.
const LINES_PER_STEP: u64 = 2000;

/// Later input waits for this many steps of a search, which cover ten times the default history.
const MAX_STEPS_BEFORE_INPUT: usize = 50;

/// No ordinary pattern comes near this size. A larger one, such as `\w{999}`, would take long to compile.
const MAX_REGEX_BYTES: usize = 1 << 20;

pub struct Search {
    pub field: Field,
    pub forward: bool,
    pub is_editing: bool,
    /// The cursor and the top line when it began.
    pub origin: (Point, Line),
    pub note: &'static str,
    regex: Option<Regex>,
    scan: Option<Scan>,
    /// How many steps the latest scan has taken.
    steps: usize,
}

struct Scan {
    forward: bool,
    next: Line,
    /// On the first line, only matches that lie beyond this point count.
    beyond: Option<Point>,
    /// This many lines have been read since the last match.
    read: u64,
    /// This many matches have still to be passed.
    wanted: u32,
}

pub enum Progress {
    Idle,
    Running,
    Found(Point),
    Missing,
}

impl Search {
    pub fn new(forward: bool, origin: (Point, Line)) -> Self {
        Self { field: Field::default(), forward, is_editing: true, origin, note: "", regex: None, scan: None, steps: 0 }
    }

    pub fn is_running(&self) -> bool {
        self.scan.is_some()
    }

    pub fn delays_input(&self) -> bool {
        self.is_running() && !self.is_editing && self.steps < MAX_STEPS_BEFORE_INPUT
    }

    /// Changes the pattern, and starts again from the origin. What is not a regular expression is taken literally.
    pub fn edit(&mut self, change: impl FnOnce(&mut Field)) {
        change(&mut self.field);
        let pattern = self.field.text();
        let unescaped = pattern.char_indices().filter(|&(at, _)| !pattern[..at].ends_with('\\'));
        let any_case = !unescaped.into_iter().any(|(_, c)| c.is_uppercase());
        let compile = |it: &str| RegexBuilder::new(it).case_insensitive(any_case).size_limit(MAX_REGEX_BYTES).build();
        self.regex =
            compile(pattern).or_else(|_| compile(&regex::escape(pattern))).ok().filter(|_| !pattern.is_empty());
        self.again(self.origin.0, false, 1);
    }

    pub fn again(&mut self, from: Point, reverse: bool, count: u32) {
        let forward = self.forward != reverse;
        self.scan = Some(Scan { forward, next: from.line, beyond: Some(from), read: 0, wanted: count });
        (self.note, self.steps) = ("", 0);
    }

    pub fn step(&mut self, terminal: &Terminal) -> Progress {
        let Some(mut scan) = self.scan.take() else { return Progress::Idle };
        let Some(regex) = &self.regex else { return Progress::Missing };
        let (first, last) = (terminal.first_line(), last_line(terminal));
        self.steps += 1;
        let mut budget = LINES_PER_STEP;
        while budget > 0 {
            // A fast program can push the place out of the history between two steps.
            let lines = logical_line(terminal, scan.next.clamp(first, last));
            let length = lines.end().0 - lines.start().0 + 1;
            budget = budget.saturating_sub(length);
            let beyond = scan.beyond.take();
            let is_ahead = |at: &Point| beyond.is_none_or(|from| if scan.forward { *at > from } else { *at < from });
            let mut starts = matches(regex, terminal, &lines).into_iter().map(|found| found.start).filter(is_ahead);
            match if scan.forward { starts.next() } else { starts.next_back() } {
                Some(found) if scan.wanted <= 1 => return Progress::Found(found),
                Some(found) => {
                    scan = Scan { next: found.line, beyond: Some(found), read: 0, wanted: scan.wanted - 1, ..scan }
                }
                None if scan.read > last.0 - first.0 => {
                    self.note = "no match";
                    return Progress::Missing;
                }
                None => {
                    scan.read += length;
                    let wraps = if scan.forward { *lines.end() >= last } else { *lines.start() <= first };
                    scan.next = match (scan.forward, wraps) {
                        (true, true) => first,
                        (false, true) => last,
                        (true, false) => Line(lines.end().0 + 1),
                        (false, false) => Line(lines.start().0 - 1),
                    };
                    self.note = if wraps { "wrapped" } else { self.note };
                }
            }
        }
        self.scan = Some(scan);
        Progress::Running
    }

    /// The matches that touch some rows.
    pub fn matches_in(&self, terminal: &Terminal, rows: RangeInclusive<Line>) -> Vec<Extent> {
        let (mut found, mut next) = (Vec::new(), *rows.start());
        while let Some(regex) = self.regex.as_ref().filter(|_| next <= *rows.end()) {
            let lines = logical_line(terminal, next);
            let shown = |it: &Extent| it.end.line >= *rows.start() && it.start.line <= *rows.end();
            found.extend(matches(regex, terminal, &lines).into_iter().filter(shown));
            next = Line(lines.end().0 + 1);
        }
        found
    }
}

fn matches(regex: &Regex, terminal: &Terminal, lines: &RangeInclusive<Line>) -> Vec<Extent> {
    // Plain text is much quicker to read than cells, and most lines do not match.
    let plain = terminal.text_between(lines.start().start(), Point { line: *lines.end(), col: u16::MAX });
    if !regex.is_match(plain.trim_end_matches(' ')) {
        return Vec::new();
    }
    let line = Text::read(terminal, lines);
    let places = regex.find_iter(&line.text).filter(|found| !found.is_empty()).map(|found| line.place(found.range()));
    places.map(|place| Extent { start: place.start, end: place.end, is_rectangle: false }).collect()
}
