//! `pane-read`: what a pane shows and has shown.

use wasmtime::component::Resource;

use super::handles::{Handle, handle};
use super::wit::pane_read as wit;
use super::{Host, Result};
use lockpane_services::{Caller, CommandOutput, Page, Readable, Screen};
use lockpane_session::{PaneId, RecentOsc};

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
        _: u32,
        _: Option<u64>,
        _: u32,
        _: Option<Resource<Caller>>,
    ) -> Result<Vec<wit::StyledRow>> {
        super::not_built()
    }

    fn follow(&mut self, _: u32, _: Option<Resource<Caller>>) -> Result<Resource<OutputStream>> {
        super::not_built()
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
