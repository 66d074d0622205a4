//! Turns a pane's rows into hints: what each would copy, which cells it takes, and its label.

use std::collections::HashMap;
use std::ops::Range;

use lockpane_sdk::pane_read::{Attributes, Span, StyledRow};
use unicode_width::UnicodeWidthStr;

use crate::find;
use crate::settings::Settings;

/// More could not be read, and would take long to draw.
const MAX_HINTS: usize = 2000;

pub struct Hint {
    pub text: String,
    pub label: String,
    /// Each piece is a row and some of its columns. The label goes on the first.
    pub cells: Vec<(u16, Range<u16>)>,
}

/// Rows that wrap, as one text.
#[derive(Default)]
struct Line<'a> {
    text: String,
    /// Each span comes with its row, and its bytes in `text`.
    spans: Vec<(u16, Range<usize>, &'a Span)>,
}

/// The lowest come first, and get the shortest labels. Equal texts share one.
pub fn in_rows(rows: &[StyledRow], settings: &Settings) -> Vec<Hint> {
    let hints = lines(rows).into_iter().rev().flat_map(|line| line.hints(settings));
    let mut hints: Vec<Hint> = hints.take(MAX_HINTS).collect();
    let mut numbers = HashMap::new();
    for hint in &hints {
        let next = numbers.len();
        numbers.entry(hint.text.clone()).or_insert(next);
    }
    let labels = settings.alphabet.labels(numbers.len());
    hints.iter_mut().for_each(|hint| hint.label.clone_from(&labels[numbers[&hint.text]]));
    hints
}

fn lines(rows: &[StyledRow]) -> Vec<Line<'_>> {
    let (mut lines, mut line) = (Vec::new(), Line::default());
    for (number, row) in (0..).zip(rows) {
        for span in &row.spans {
            // What cannot be seen must not be copied.
            if span.attributes.contains(Attributes::HIDDEN) {
                line.text.push(' ');
                continue;
            }
            line.spans.push((number, line.text.len()..line.text.len() + span.text.len(), span));
            line.text.push_str(&span.text);
        }
        if !row.wrapped {
            lines.push(std::mem::take(&mut line));
        }
    }
    lines.push(line);
    lines
}

impl Line<'_> {
    /// They come from right to left. A link that the program made wins over anything that is found in its text.
    fn hints(&self, settings: &Settings) -> Vec<Hint> {
        let links = self.spans.chunk_by(|a, b| a.2.link == b.2.link);
        let links =
            links.filter_map(|spans| Some((spans[0].1.start..spans.last()?.1.end, spans[0].2.link.as_deref()?)));
        let found = find::in_line(&self.text, &settings.patterns).into_iter().map(|at| (at.clone(), &self.text[at]));
        let (mut is_taken, mut kept) = (vec![false; self.text.len()], Vec::new());
        for (bytes, text) in links.chain(found) {
            if !is_taken[bytes.clone()].contains(&true) {
                is_taken[bytes.clone()].fill(true);
                kept.push((bytes, text));
            }
        }
        kept.sort_by_key(|(bytes, _)| std::cmp::Reverse(bytes.start));
        let hint =
            |(bytes, text): (_, &str)| Hint { text: text.into(), label: String::new(), cells: self.cells(bytes) };
        kept.into_iter().take(MAX_HINTS).map(hint).filter(|hint| !hint.cells.is_empty()).collect()
    }

    fn cells(&self, bytes: Range<usize>) -> Vec<(u16, Range<u16>)> {
        let first = self.spans.partition_point(|(_, own, _)| own.end <= bytes.start);
        let touched = self.spans[first..].iter().take_while(|(_, own, _)| own.start < bytes.end);
        let piece = |(row, own, span): &(u16, Range<usize>, &Span)| {
            let column =
                |byte: usize| span.col + span.text[..byte.clamp(own.start, own.end) - own.start].width() as u16;
            (*row, column(bytes.start)..column(bytes.end))
        };
        touched.map(piece).collect()
    }
}

#[cfg(test)]
mod tests {
    use lockpane_sdk::pane_read::Color;

    use super::*;

    fn span(text: &str, col: u16) -> Span {
        let (foreground, background, attributes) = (Color::Default, Color::Default, Attributes::empty());
        Span { text: text.into(), col, width: text.width() as u16, foreground, background, attributes, link: None }
    }

    fn texts(spans: Vec<Span>, settings: &Settings) -> Vec<String> {
        in_rows(&[StyledRow { spans, wrapped: false }], settings).into_iter().rev().map(|hint| hint.text).collect()
    }

    #[test]
    fn what_is_worth_copying_is_found_without_what_surrounds_it() {
        let cases: [(&str, &[&str]); 9] = [
            ("see (https://a.test/x_(y)?q=1).", &["https://a.test/x_(y)?q=1"]),
            ("│https://a.test/b│", &["https://a.test/b"]),
            ("  --> src/main.rs:12:5", &["src/main.rs"]),
            ("File \"/srv/é.py\", in `~/notes`", &["/srv/é.py", "~/notes"]),
            ("   664833c..487f19e  main -> origin/main", &["664833c", "487f19e", "origin/main"]),
            ("+++ b/lib/a.c", &["lib/a.c"]),
            ("10.0.0.12:80 at 0x7ffe", &["10.0.0.12", "0x7ffe"]),
            ("id=123e4567-e89b-12d3-a456-426614174000.", &["123e4567-e89b-12d3-a456-426614174000"]),
            ("defaced 3/4 e.g. 1.25 12/25/2026 / --out=1", &[]),
        ];
        for (text, expected) in cases {
            assert_eq!(texts(vec![span(text, 0)], &Settings::default()), expected, "{text}");
        }
    }

    #[test]
    fn links_and_the_persons_patterns_win_and_hidden_text_is_left_out() {
        let patterns = ["ticket (T-\\d+)", "x*"].map(|text| text.to_owned().try_into().unwrap()).into();
        let link = Span { link: Some("file:///srv/a.md".into()), ..span("a.md", 0) };
        let hidden = Span { attributes: Attributes::HIDDEN, ..span("/unseen", 24) };
        let spans = vec![link, span(" ticket T-12/b /seen", 4), hidden];
        assert_eq!(texts(spans, &Settings { patterns, ..Settings::default() }), ["file:///srv/a.md", "T-12", "/seen"]);
    }

    #[test]
    fn a_hint_follows_wide_characters_and_wrapping_and_equal_texts_share_a_label() {
        let row = |text, wrapped| StyledRow { spans: vec![span(text, 0)], wrapped };
        let hints =
            in_rows(&[row("日本 /srv", true), row("/app x", false), row("/b /srv/app", false)], &Settings::default());
        let found: Vec<_> = hints.iter().map(|hint| (&*hint.label, &*hint.text)).collect();
        assert_eq!(found, [("a", "/srv/app"), ("s", "/b"), ("a", "/srv/app")]);
        assert_eq!(hints[2].cells, [(0, 5..9), (1, 0..4)]);
    }
}
