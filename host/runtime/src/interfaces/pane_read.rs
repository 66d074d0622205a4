//! `pane-read`: what a pane shows and has shown.

use futures_util::stream;
use wasmtime::component::Resource;

use super::handles::{Handle, handle};
use super::wit::pane_read as wit;
use super::{Host, Result};
use lockpane_services::{Caller, CommandOutput, Output, Page, Readable, Screen, Span, StyledRow, Use};
use lockpane_session::{PaneId, RecentOsc};
use lockpane_term::{Attributes, Color, Underline};

pub type OutputStream = Handle<wit::Output>;

handle!(stream wit::HostOutputStream, wit::Output);

impl Host {
    fn reading<T>(&self, pane: u32, for_caller: Option<Resource<Caller>>, read: impl Fn(Readable) -> T) -> Result<T> {
        self.acting(for_caller, |core, actor| core.reading().pane(actor, PaneId(pane)).map(&read))
    }
}

impl wit::Host for Host {
    fn read_screen(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<wit::Screen> {
        let Screen { rows, title, cols, cursor, alternate, revision } =
            self.reading(pane, for_caller, |pane| pane.screen())?;
        let (cursor_row, cursor_col, cursor_visible) = (cursor.row, cursor.col, cursor.visible);
        Ok(wit::Screen { rows, title, cols, cursor_row, cursor_col, cursor_visible, alternate, revision })
    }

    fn read_history(
        &mut self,
        pane: u32,
        first: Option<u64>,
        count: u32,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<wit::Page> {
        let Page { first, rows, oldest, end, .. } =
            self.reading(pane, for_caller, |pane| pane.history(first, count.into()))?;
        Ok(wit::Page { first, rows, oldest, end })
    }

    fn read_styled(
        &mut self,
        pane: u32,
        first: Option<u64>,
        count: u32,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<Vec<wit::StyledRow>> {
        let convert = |StyledRow { spans, wrapped }| wit::StyledRow {
            spans: spans.into_iter().map(Into::into).collect(),
            wrapped,
        };
        Ok(self.reading(pane, for_caller, |pane| pane.styled(first, count.into()))?.into_iter().map(convert).collect())
    }

    fn follow(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<Resource<OutputStream>> {
        self.check_room()?;
        let following = self.shared().follow(&self.actor(for_caller)?, PaneId(pane))?;
        let items = stream::try_unfold(following, async |mut following| {
            Ok(following.next().await?.map(|output| (wit::Output::from(output), following)))
        });
        self.hold_stream(self.next_ticket_id(), Some(Use::Read(PaneId(pane))), items)
    }

    fn read_text(&mut self, pane: u32, rows: u32, for_caller: Option<Resource<Caller>>) -> Result<String> {
        self.reading(pane, for_caller, |pane| pane.last_rows(rows.into()))
    }

    fn last_command(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<wit::CommandBlock> {
        let CommandOutput { command, output, exit_code, cwd, has_marks } =
            self.reading(pane, for_caller, |pane| pane.last_command())?;
        Ok(wit::CommandBlock { command, output, exit_code, cwd, has_marks })
    }

    fn recent_osc(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<Vec<wit::Osc>> {
        self.reading(pane, for_caller, |pane| pane.recent_osc().map(Into::into).collect())
    }
}

impl From<&RecentOsc> for wit::Osc {
    fn from(osc: &RecentOsc) -> Self {
        Self { code: osc.code, payload: osc.payload.clone(), age_milliseconds: osc.at.elapsed().as_millis() as u64 }
    }
}

impl From<Output> for wit::Output {
    fn from(output: Output) -> Self {
        match output {
            Output::Bytes(bytes) => Self::Bytes(bytes),
            Output::Gap => Self::Gap,
        }
    }
}

impl From<Span> for wit::Span {
    fn from(Span { text, col, width, style, link }: Span) -> Self {
        let has = |attribute| style.attributes.contains(attribute);
        let flags = [
            (has(Attributes::BOLD), wit::Attributes::BOLD),
            (has(Attributes::DIM), wit::Attributes::DIM),
            (has(Attributes::ITALIC), wit::Attributes::ITALIC),
            (style.underline != Underline::None, wit::Attributes::UNDERLINE),
            (has(Attributes::BLINK), wit::Attributes::BLINK),
            (has(Attributes::REVERSE), wit::Attributes::INVERSE),
            (has(Attributes::HIDDEN), wit::Attributes::HIDDEN),
            (has(Attributes::STRIKE), wit::Attributes::STRIKETHROUGH),
        ];
        let set = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag));
        let attributes = set.fold(wit::Attributes::empty(), |all, flag| all | flag);
        let (foreground, background) = (style.foreground.into(), style.background.into());
        Self { text, col, width, foreground, background, attributes, link }
    }
}

impl From<Color> for wit::Color {
    fn from(color: Color) -> Self {
        match color {
            Color::Default => Self::Default,
            Color::Indexed(index) => Self::Indexed(index),
            Color::Rgb(rgb) => Self::Rgb((rgb.r, rgb.g, rgb.b)),
        }
    }
}
