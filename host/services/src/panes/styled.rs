//! A pane's rows with their colours and links.

use lockpane_term::{CellView, Line, Style, Terminal};

/// These bound how long one call holds the lock, and the size of its result.
const MAX_ROWS: u64 = 500;
const MAX_SPANS: usize = 50_000;

/// Each span holds its own copy of a link. Once a call has copied this much, later spans have none.
const MAX_LINK_BYTES: usize = 1 << 20;

/// Neighbouring cells that look alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub text: String,
    pub col: u16,
    pub width: u16,
    pub style: Style,
    pub link: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StyledRow {
    pub spans: Vec<Span>,
    pub wrapped: bool,
}

/// Reads up to `count` rows from `first`, or from the top of the screen.
pub(super) fn read(terminal: &Terminal, first: Option<u64>, count: u64) -> Vec<StyledRow> {
    let top = terminal.screen_top().0;
    let end = top + u64::from(terminal.size().rows);
    let first = first.unwrap_or(top).clamp(terminal.first_line().0, end);
    let (mut spans, mut link_room) = (0, MAX_LINK_BYTES);
    let rows = (first..end.min(first + count.min(MAX_ROWS))).map(Line).map_while(|line| {
        let row = (spans < MAX_SPANS).then(|| read_row(terminal, line, &mut link_room))?;
        spans += row.spans.len();
        Some(row)
    });
    rows.collect()
}

fn read_row(terminal: &Terminal, line: Line, link_room: &mut usize) -> StyledRow {
    let (mut spans, mut last_link) = (Vec::<Span>::new(), None);
    terminal.visit_line(line, |CellView { col, text, width, style, link }| {
        // A terminal keeps each link once, so its address tells it from the others without comparing long texts.
        let address = link.map(std::ptr::from_ref);
        let is_same_link = std::mem::replace(&mut last_link, address) == address;
        match spans.last_mut().filter(|last| last.style == style && is_same_link) {
            Some(last) => {
                last.text.push_str(text);
                last.width += u16::from(width);
            }
            None => {
                let link = link.filter(|link| link.uri.len() <= *link_room).map(|link| link.uri.clone());
                *link_room -= link.as_ref().map_or(0, String::len);
                spans.push(Span { text: text.into(), col, width: width.into(), style, link });
            }
        }
    });
    let wrapped = terminal.wrapped(line);
    // The blanks at the end of a wrapped row are part of its text.
    if let Some(last) =
        spans.last_mut().filter(|last| !wrapped && last.style == Style::default() && last.link.is_none())
    {
        let kept = last.text.trim_end_matches(' ').len();
        last.width -= (last.text.len() - kept) as u16;
        last.text.truncate(kept);
    }
    spans.pop_if(|last| last.text.is_empty());
    StyledRow { spans, wrapped }
}

#[cfg(test)]
mod tests {
    use lockpane_term::{Color, Options, Size};

    use super::*;

    fn shown(cols: u16, rows: u16, output: &str) -> Vec<StyledRow> {
        let mut terminal = Terminal::new(Size { cols, rows }, Options::default());
        terminal.feed(output.as_bytes());
        read(&terminal, None, u64::MAX)
    }

    #[test]
    fn spans_follow_styles_and_links_and_count_columns() {
        let rows = shown(12, 3, "日本 \x1b[31mred\x1b[m\x1b]8;;https://a.test\x07go\x1b]8;;\x07  x  ");
        let first: Vec<_> = rows[0].spans.iter().map(|it| (&*it.text, it.col, it.width, it.link.as_deref())).collect();
        let expected =
            [("日本 ", 0, 5, None), ("red", 5, 3, None), ("go", 8, 2, Some("https://a.test")), ("  ", 10, 2, None)];
        assert_eq!(first, expected);
        assert_eq!(rows[0].spans[1].style.foreground, Color::Indexed(1));
        assert_eq!((rows[0].wrapped, &*rows[1].spans[0].text, rows[1].spans[0].width), (true, "x", 1));
        assert_eq!(rows[2].spans, []);
    }

    #[test]
    fn a_screen_of_long_links_in_many_colours_gives_a_bounded_result() {
        let link = format!("\x1b]8;;https://a.test/{}\x07", "x".repeat(4000));
        let rows = shown(400, 400, &(link + &"\x1b[31ma\x1b[32mb".repeat(80_000)));
        let spans = || rows.iter().flat_map(|row| &row.spans);
        assert_eq!(spans().count(), MAX_SPANS);
        assert!((1..=MAX_LINK_BYTES).contains(&spans().filter_map(|span| span.link.as_ref()).map(String::len).sum()));
    }
}
