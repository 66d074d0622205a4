//! A request laid out in lines, with every character accounted for.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use crate::chrome::{place_of, wrap};
use crate::display::Theme;
use lockpane_base::text::printable;
use lockpane_protocol::wording;
use lockpane_services::Approval;
use lockpane_session::Session;
use lockpane_term::text_width;

const LABEL_COLS: u16 = 7;

/// The widest character takes this many columns when it is spelled out as an escape.
const MIN_TEXT_COLS: u16 = 10;

/// Nobody reads through more than this, so a longer request cannot be approved from the prompt.
const MAX_SHOWN_BYTES: usize = 64 << 10;

/// A longer grapheme cluster holds more than can be seen, so it is spelled out.
const MAX_CLUSTER_CHARS: usize = 4;

pub struct Sheet {
    pub lines: Vec<Line<'static>>,
    /// Why these lines are not the whole request.
    pub shortfall: Option<&'static str>,
}

impl Sheet {
    pub fn new(request: &Approval, session: &Session, theme: &Theme, cols: u16) -> Self {
        let mut shortfall = (cols < LABEL_COLS + MIN_TEXT_COLS).then_some("this terminal is too narrow to show it");
        let cols = cols.saturating_sub(LABEL_COLS).max(MIN_TEXT_COLS);
        let mut exact = |text: &str| {
            let shown = &text[..text.floor_char_boundary(MAX_SHOWN_BYTES)];
            let mut lines = spell_out(shown, cols, theme);
            if shown.len() < text.len() {
                shortfall = Some("it is too long to show in full");
                let rest = wrap(&format!("and {} more bytes, not shown", text.len() - shown.len()), cols);
                lines.extend(rest.into_iter().map(|line| Line::styled(line, theme.error)));
            }
            lines
        };
        let prose = |text: &str| wrap(&printable(text), cols).into_iter().map(Line::from).collect::<Vec<_>>();
        let aimed_at = request.pane.and_then(|pane| session.pane(pane).ok());
        let place = aimed_at.map(|pane| {
            format!("{} in {}, which holds {}", wording::pane(pane.id), place_of(session, pane), pane.label())
        });
        let enters = request.enters.as_ref().filter(|enters| request.resource != format!("{enters}<Enter>"));
        let offer = request
            .offered_rule()
            .map(|rule| format!("You have said yes to this three times. The queue offers: {rule}"));
        let fields = [
            ("who", Some(prose(&wording::request(&request.who, &request.action, request.pane)))),
            ("what", Some(exact(&request.resource))),
            ("enters", enters.map(|enters| exact(enters))),
            ("shows", request.shows.as_ref().map(|line| exact(line))),
            ("where", place.as_deref().map(prose)),
            ("folder", request.cwd.as_deref().map(&mut exact)),
            ("why", Some(prose(&request.reason))),
            ("rule", offer.as_deref().map(prose)),
            ("note", request.reversible.map(|it| prose(it.in_plain_words()))),
        ];
        let mut lines = Vec::new();
        for (label, field) in fields {
            for (index, mut line) in field.into_iter().flatten().enumerate() {
                // The bar keeps a line of the request from passing for a label.
                let label = format!("{:<1$}", if index == 0 { label } else { "     ┆" }, usize::from(LABEL_COLS));
                line.spans.insert(0, Span::styled(label, theme.muted));
                lines.push(line);
            }
        }
        Self { lines, shortfall }
    }
}

/// Breaks lines at the last column and not at words, so that no space is lost. A character that would not show is drawn
/// as an escape, in reverse video.
pub fn spell_out(text: &str, cols: u16, theme: &Theme) -> Vec<Line<'static>> {
    let (mut lines, mut line, mut used) = (Vec::new(), Line::default(), 0);
    let mut put = |piece: &str, style: Style| {
        if used + width(piece) > cols.into() {
            lines.push(std::mem::take(&mut line));
            used = 0;
        }
        match line.spans.last_mut().filter(|span| span.style == style) {
            Some(span) => span.content.to_mut().push_str(piece),
            None => line.push_span(Span::styled(piece.to_owned(), style)),
        }
        used = if piece == "\\n" { cols.into() } else { used + width(piece) };
    };
    for cluster in text.graphemes(true) {
        if !cluster.contains(is_hidden) && width(cluster) > 0 && cluster.chars().count() <= MAX_CLUSTER_CHARS {
            put(cluster, Style::new().bold());
            continue;
        }
        for c in cluster.chars() {
            match c.to_string() {
                plain if !is_hidden(c) && width(&plain) > 0 => put(&plain, Style::new().bold()),
                _ if c == '\x1b' => put("\\e", Theme::chip(theme.error)),
                _ => put(&c.escape_default().to_string(), Theme::chip(theme.error)),
            }
        }
    }
    lines.push(line);
    lines
}

/// This also counts characters that look like a space, and the joiners and selectors that are allowed in other text.
fn is_hidden(c: char) -> bool {
    printable(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8()
        || c.is_whitespace() && c != ' '
        || matches!(
            c,
            '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{200c}' | '\u{200d}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}'
        )
        || matches!(c, '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

/// Returns the greater of the emulator's measure and ratatui's, so that neither cuts the line.
fn width(text: &str) -> usize {
    text_width(text).max(Span::raw(text).width())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_is_shown_and_no_line_is_too_wide() {
        let text = "a  b\x1b[8m\r\n漢字漢字漢字\u{202e}e\u{301}\u{a0}x\u{fe01}\u{e0041}\t end ";
        let expected = r"a  b\e[8m\r\n漢字漢字漢字\u{202e}é\u{a0}x\u{fe01}\u{e0041}\t end ".replace('é', "e\u{301}");
        for cols in MIN_TEXT_COLS..40 {
            let lines = spell_out(text, cols, &Theme::default());
            assert!(lines.iter().all(|line| line.width() <= cols.into()), "{cols}");
            assert_eq!(lines.iter().map(ToString::to_string).collect::<String>(), expected);
        }
    }
}
