//! Markdown as rows. Any part of a document can be laid out, so an answer is drawn as it streams.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use super::rows::{self, Row, Span, Style};
use crate::text::plain;

/// Deeper lists and quotes are not indented further.
const MAX_DEPTH: usize = 8;

type Cell = Vec<(Style, String)>;

#[derive(Default)]
struct Layout {
    width: usize,
    rows: Vec<Row>,
    /// The text of the block that is being read.
    spans: Cell,
    styles: Vec<Style>,
    /// One for each open quote or list item: what its next row starts with.
    margins: Vec<String>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// Where each open link leads, and where its text starts.
    links: Vec<(String, usize)>,
    table: Vec<Vec<Cell>>,
}

pub fn render(text: &str, width: usize) -> Vec<Row> {
    let mut layout = Layout { width, ..Layout::default() };
    for event in
        Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS)
    {
        match event {
            Event::Start(tag) => layout.open(tag),
            Event::End(tag) => layout.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => layout.add(Style::PLAIN, &text),
            Event::Code(code) => layout.add(Style::CYAN, &code),
            // Models break lines where they mean to.
            Event::SoftBreak | Event::HardBreak => layout.add(Style::PLAIN, "\n"),
            Event::TaskListMarker(is_done) => layout.add(Style::PLAIN, if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                layout.begin_block();
                layout.rows.push(Row::of(&[(Style::DIM, &"─".repeat(width.min(40)))], width));
            }
            _ => {}
        }
    }
    layout.flush();
    layout.rows
}

fn borrowed(cell: &Cell) -> Vec<Span<'_>> {
    cell.iter().map(|(style, text)| (*style, text.as_str())).collect()
}

impl Layout {
    fn add(&mut self, style: Style, text: &str) {
        self.spans.push((self.styles.last().copied().unwrap_or_default().and(style), plain(text)));
    }

    fn push_style(&mut self, style: Style) {
        self.styles.push(self.styles.last().copied().unwrap_or_default().and(style));
    }

    fn begin_block(&mut self) {
        self.flush();
        if self.lists.is_empty() && self.rows.last().is_some_and(|row| row.width > 0) {
            self.rows.push(Row::default());
        }
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Emphasis => self.push_style(Style::ITALIC),
            Tag::Strong | Tag::TableHead => self.push_style(Style::BOLD),
            Tag::Strikethrough => self.push_style(Style::STRUCK),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.spans.len()));
                self.push_style(Style::UNDERLINED);
            }
            Tag::Heading { .. } => {
                self.begin_block();
                self.push_style(Style::BOLD.and(Style::BLUE));
            }
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.margins.push("│ ".into());
            }
            Tag::List(first) => {
                self.begin_block();
                self.lists.push(first);
            }
            Tag::Item => {
                self.flush();
                let number = self.lists.last_mut().and_then(|next| next.as_mut().map(|n| std::mem::replace(n, *n + 1)));
                self.margins.push(number.map_or("• ".into(), |number| format!("{number}. ")));
            }
            Tag::TableRow | Tag::TableCell => {}
            Tag::Table(_) => {
                self.begin_block();
                self.table = vec![Vec::new()];
            }
            _ => self.begin_block(),
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => drop(self.styles.pop()),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                // Where a link leads is never hidden behind its text.
                let (address, start) = self.links.pop().unwrap_or_default();
                if self.spans.iter().skip(start).map(|(_, text)| text.as_str()).collect::<String>() != address {
                    self.add(Style::DIM, &format!(" ({address})"));
                }
            }
            TagEnd::Heading(_) => {
                self.flush();
                self.styles.pop();
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.flush();
                self.margins.pop();
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::CodeBlock => {
                let code: String = self.spans.drain(..).map(|(_, text)| text).collect();
                self.rows.extend(rows::verbatim(Style::CYAN, &code, self.width));
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.spans);
                self.table.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                self.styles.clear();
                self.table.push(Vec::new());
            }
            TagEnd::Table => self.lay_out_table(),
            _ => self.flush(),
        }
    }

    fn flush(&mut self) {
        if self.spans.is_empty() {
            return;
        }
        let margin = |margins: &[String]| margins[margins.len().saturating_sub(MAX_DEPTH)..].concat();
        let first = margin(&self.margins);
        for marker in self.margins.iter_mut().filter(|marker| !marker.starts_with('│')) {
            *marker = " ".repeat(marker.width());
        }
        let (rest, spans) = (margin(&self.margins), std::mem::take(&mut self.spans));
        self.rows.extend(rows::wrap(&[(Style::DIM, &first)], &[(Style::DIM, &rest)], &borrowed(&spans), self.width));
    }

    /// In columns if they fit, and otherwise as running text.
    fn lay_out_table(&mut self) {
        let table = std::mem::take(&mut self.table);
        let width_of = |cell: &Cell| cell.iter().map(|(_, text)| text.width()).sum::<usize>();
        let column_width = |at: usize| table.iter().filter_map(|row| row.get(at)).map(width_of).max().unwrap_or(0);
        let widths: Vec<usize> = (0..table.first().map_or(0, Vec::len)).map(column_width).collect();
        let fits = widths.iter().map(|width| width + 3).sum::<usize>() <= self.width + 3;
        for row in &table {
            for (at, (cell, width)) in row.iter().zip(&widths).enumerate() {
                self.spans.extend(cell.iter().cloned());
                if at + 1 < row.len() {
                    self.add(Style::DIM, &format!("{} │ ", " ".repeat(if fits { width - width_of(cell) } else { 0 })));
                }
            }
            self.flush();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "# Title\n\nSome **bold** `code` [here](http://a.test).\n\n1. one\n   - two words here ok yes\n2. three\n\n\
        > quoted\n\n```sh\n  ls -l /a/rather/long/path\n```\n\n| a | bb |\n|---|---|\n| ccc | d |\n";

    #[test]
    fn each_kind_of_block_is_laid_out() {
        let expected = "Title\n\nSome bold code here\n(http://a.test).\n\n1. one\n   • two words here ok\n     yes\n2. three\n\n\
            │ quoted\n\n  ls -l /a/rather/long/p↩\nath\n\na   │ bb\nccc │ d";
        assert_eq!(rows::as_text(&render(SAMPLE, 24)), expected);
    }

    #[test]
    fn any_start_of_a_document_fits_any_width() {
        let text = format!("{SAMPLE}{}&#27;[2J 日本", "> - ".repeat(30));
        for (end, _) in text.char_indices() {
            for width in [2, 7, 80] {
                let rows = render(&text[..end], width);
                assert!(rows.iter().all(|row| row.width <= width && !row.ansi.contains("\x1b[2J")), "{end} at {width}");
            }
        }
    }
}
