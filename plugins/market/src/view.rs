//! Draws the browser: a search field, the list, and the chosen plugin beside or beneath it.

use lockpane_sdk::market::{Asked, Details, Listing};
use lockpane_sdk::tui::ratatui::Frame;
use lockpane_sdk::tui::ratatui::buffer::Buffer;
use lockpane_sdk::tui::ratatui::layout::Constraint::{Fill, Length};
use lockpane_sdk::tui::ratatui::layout::{Layout, Rect};
use lockpane_sdk::tui::ratatui::style::{Style, Stylize};
use lockpane_sdk::tui::ratatui::text::{Line, Text};
use lockpane_sdk::tui::ratatui::widgets::{Block, Borders, HighlightSpacing, List, Padding, Paragraph, Widget, Wrap};

use crate::browser::Shown;

/// From here on the details go beside the list.
const WIDE_COLS: u16 = 72;
const LIST_COLS: u16 = 34;

const MAX_NOTE_ROWS: usize = 4;

const NOTHING_FOUND: &str = "No plugin matches. Try fewer words, or add a registry: lockpane registry add NAME URL";

pub fn draw(frame: &mut Frame, shown: &mut Shown) {
    let cols = usize::from(frame.area().width.max(1));
    let note_rows: usize = shown.notes.iter().map(|note| note.chars().count().div_ceil(cols)).sum();
    // Wrapping at words can take a row more.
    let note_rows = if note_rows > 1 { MAX_NOTE_ROWS.min(note_rows + 1) } else { note_rows };
    let rows = [Length(2), Fill(1), Length(note_rows as u16), Length(1)];
    let [top, middle, notes, foot] = Layout::vertical(rows).areas(frame.area());

    draw_search(frame, top, shown);
    let mut has_more = false;
    match shown.found.as_ref().map(|found| found.total) {
        Some(0) => frame.render_widget(wrapped(NOTHING_FOUND.dim()), middle),
        _ => has_more = draw_offers(frame, middle, shown),
    }
    frame.render_widget(wrapped(Text::from_iter(shown.notes.iter().map(|note| note.as_str().yellow()))), notes);
    let enter = match shown.chosen() {
        Some(Listing { installed_version: None, .. }) => "Enter install… · ",
        Some(Listing { installed_version: Some(held), version, .. }) if held != version => "Enter update… · ",
        _ => "",
    };
    let pages = match (shown.page > 0, has_more) {
        (false, false) => "",
        (false, true) => "→ more · ",
        (true, false) => "← back · ",
        (true, true) => "←→ pages · ",
    };
    frame.render_widget(format!("{enter}↑↓ choose · {pages}C-r refresh · Esc close").dim(), foot);
}

fn draw_search(frame: &mut Frame, area: Rect, shown: &Shown) {
    let count = match &shown.found {
        _ if shown.is_refreshing => "refreshing…".into(),
        Some(found) if found.total as usize > found.listings.len() => {
            format!("{} of {}", found.listings.len(), found.total)
        }
        Some(found) => format!("{} found", found.total),
        None => String::new(),
    };
    let mut field = Line::from(vec!["› ".cyan(), shown.query.as_str().into()]);
    frame.set_cursor_position((area.x + field.width() as u16, area.y));
    if shown.query.is_empty() {
        field.push_span("Type to search".dim());
    }
    frame.render_widget(Line::from(count).dim().right_aligned(), area);
    frame.render_widget(field, area);
}

/// Returns whether the details have another page.
fn draw_offers(frame: &mut Frame, area: Rect, shown: &mut Shown) -> bool {
    let (layout, side) = match area.width >= WIDE_COLS {
        true => (Layout::horizontal([Length(LIST_COLS), Fill(1)]), Borders::LEFT),
        false => {
            let rows = (shown.offers().len() as u16).min(area.height * 2 / 5);
            (Layout::vertical([Length(rows), Fill(1)]), Borders::TOP)
        }
    };
    let [list_area, rest] = layout.areas(area);
    let list = List::new(shown.offers().iter().map(entry)).highlight_symbol("▸ ").highlight_style(Style::new().bold());
    let list = list.highlight_spacing(HighlightSpacing::Always);
    shown.list_area = list_area;
    frame.render_stateful_widget(list, list_area, &mut shown.list);

    let block = Block::new().borders(side).border_style(Style::new().dim()).padding(Padding::horizontal(1));
    let text = shown.chosen().map(|offer| {
        let is_its = |it: &&Details| it.listing.name == offer.name && it.listing.registry == offer.registry;
        about(offer, shown.details.as_ref().filter(is_its))
    });
    let (text, inside) = (Paragraph::new(text.unwrap_or_default()).wrap(Wrap { trim: false }), block.inner(rest));
    let turned_to = |page: u16| text.clone().scroll((page.saturating_mul(inside.height), 0));
    let has_text = |page: u16| {
        let mut drawn = Buffer::empty(inside);
        turned_to(page).render(inside, &mut drawn);
        drawn.content.iter().any(|cell| cell.symbol() != " ")
    };
    let page = if has_text(shown.page) { shown.page } else { shown.page.saturating_sub(1) };
    frame.render_widget(turned_to(page).block(block), rest);
    let has_more = has_text(page.saturating_add(1));
    shown.page = page;
    has_more
}

fn entry(Listing { name, registry, version, installed_version, .. }: &Listing) -> Line<'static> {
    let state = match installed_version {
        Some(held) if held == version => " ✓ installed".green(),
        Some(held) => format!(" has {held}").yellow(),
        None => "".into(),
    };
    Line::from(vec![name.clone().into(), state, format!(" {registry}").dim()])
}

fn about<'a>(offer: &'a Listing, details: Option<&'a Details>) -> Vec<Line<'a>> {
    let Listing { name, version, description, registry, .. } = offer;
    let mut lines = vec![Line::from(format!("{name} {version}")).bold(), description.as_str().into()];
    let Some(Details { publisher, license, source, readme, bytes, pinned, capabilities, warnings, .. }) = details
    else {
        return lines;
    };
    let signer = |key: &String| format!(" · by {}…", key.chars().take("sha256:".len() + 12).collect::<String>());
    let (signer, pin) = (publisher.as_ref().map(signer).unwrap_or_default(), if *pinned { " · pinned" } else { "" });
    lines.push(format!("{registry} · {} KiB{signer}{pin}", bytes.div_ceil(1024)).dim().into());
    let claims = [("Licence", license), ("Source", source)].into_iter();
    lines.extend(claims.filter_map(|(what, claim)| Some(format!("{what}: {}", claim.as_ref()?).dim().into())));
    lines.extend(warnings.iter().map(|warning| Line::from(format!("Warning: {warning}")).yellow()));
    if capabilities.is_empty() {
        lines.extend([Line::default(), "It asks for no capability.".into()]);
    }
    for Asked { capability, can, reach, reason } in capabilities {
        let reach = if reach.is_empty() { String::new() } else { format!(" ({reach})") };
        let what = Line::from(vec![capability.as_str().bold(), format!(": it can {can}{reach}").into()]);
        lines.extend([Line::default(), what, reason.as_str().dim().into()]);
    }
    if !readme.is_empty() {
        // It comes last and under a heading, so that its author cannot pass a line off as one of those above.
        lines.extend([Line::default(), "Its README, in its author's words".bold().into()]);
        lines.extend(readme.iter().map(|line| Line::from(line.as_str())));
    }
    lines
}

fn wrapped<'a>(text: impl Into<Text<'a>>) -> Paragraph<'a> {
    Paragraph::new(text).wrap(Wrap { trim: true })
}
