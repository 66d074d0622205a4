//! Lists live and past conversations across agents, and takes the person to one. See `docs/conversations.md`.

mod cli;
mod launches;
mod listing;
mod opening;
mod picker;
mod printing;
mod scan;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use lockpane_sdk::commands::Invocation;
use lockpane_sdk::ui::{self, Action};
use lockpane_sdk::{AsyncCommandHandler, AsyncEventHandler, AsyncPlugin, AsyncUiHandler};
use lockpane_sdk::{Caller, Error, PaneId, Result, services, task};

use launches::Launches;
use listing::{Listing, Row};
use picker::{Choice, Picker};

#[derive(Default)]
struct Conversations {
    launches: RefCell<Launches>,
    listing: RefCell<Listing>,
    picker: RefCell<Option<Picker>>,
}

impl AsyncPlugin for Conversations {
    fn start() -> Self {
        Self::default()
    }

    async fn run(&'static self) -> Result {
        self.on_grants_changed().await
    }

    async fn on_grants_changed(&'static self) -> Result {
        self.picker.borrow_mut().take_if(|picker| ui::size(picker.pane).is_err());
        Action::new("list", "Find a conversation, live or past (sessions)").with_key("H").offer();
        ask_detect().await
    }
}

impl Conversations {
    /// Reads the agents' records a slice at a time, and shows the picker what there is so far.
    async fn scan(&self) -> Result<Vec<Rc<Row>>> {
        lockpane_catalog::shared::refresh().await.ok();
        self.listing.borrow_mut().begin_scan();
        loop {
            let is_complete = self.listing.borrow_mut().scan.advance();
            let found = self.listing.borrow().scan.found.len();
            if is_complete || self.picker.borrow().as_ref().is_some_and(|picker| picker.lags(found)) {
                let rows = self.rows();
                self.in_picker(|picker| picker.fill(&rows, &self.listing.borrow().scan.troubles, is_complete))?;
                if is_complete {
                    return Ok(rows);
                }
            }
            task::sleep(Duration::ZERO).await?;
        }
    }

    fn rows(&self) -> Vec<Rc<Row>> {
        self.listing.borrow_mut().rows(&self.launches.borrow())
    }

    fn in_picker<T>(&self, change: impl FnOnce(&mut Picker) -> Result<T>) -> Result<Option<T>> {
        self.picker.borrow_mut().as_mut().map(change).transpose()
    }

    fn close_picker(&self) -> Result {
        self.picker.take().map_or(Ok(()), |picker| ui::close_pane(picker.pane))
    }

    async fn choose(&self, row: Row, person: &Caller) -> Result {
        // It may have started or ended since the list was drawn.
        let now = self.rows().into_iter().find(|it| it.is_same(&row));
        match opening::open(&now.map_or(Row { pane: None, ..row }, Rc::unwrap_or_clone), person).await {
            Ok(_) => self.close_picker(),
            Err(error) => self.in_picker(|picker| picker.refuse(&error)).map(drop),
        }
    }
}

/// What was said before this instance listened is said again.
async fn ask_detect() -> Result {
    match services::call("detect.repeat", &()).await {
        Err(Error::NotFound(_)) => Ok(()),
        repeated => repeated,
    }
}

impl AsyncCommandHandler for Conversations {
    async fn on_run(&self, invocation: Invocation, from: Caller) -> Result {
        cli::serve(self, invocation, &from).await
    }
}

impl AsyncEventHandler for Conversations {
    /// A pane can send an event too, and this one says what to run.
    async fn on_custom(&self, _: &str, data: &str, pane: Option<PaneId>, sender: Caller) -> Result {
        pane.filter(|_| sender.is_plugin("detect")).map_or(Ok(()), |pane| self.launches.borrow_mut().note(pane, data))
    }

    async fn on_lagged(&self, _: u64) -> Result {
        ask_detect().await
    }
}

impl AsyncUiHandler for Conversations {
    async fn on_action(&self, _: &str, person: Caller) -> Result {
        self.close_picker().ok();
        self.picker.replace(Some(Picker::open(person)?));
        self.scan().await.map(drop)
    }

    async fn on_key(&'static self, _: PaneId, key: &str, text: Option<&str>) -> Result {
        match self.in_picker(|picker| picker.press(key, text))?.flatten() {
            Some(Choice::Close) => self.close_picker(),
            Some(Choice::Take(row, person)) => self.choose(*row, &person).await,
            None => Ok(()),
        }
    }

    async fn on_paste(&'static self, pane: PaneId, text: &str) -> Result {
        self.on_key(pane, "", Some(text)).await
    }

    async fn on_resize(&self, _: PaneId, _: u16, _: u16) -> Result {
        self.in_picker(Picker::draw).map(drop)
    }

    async fn on_close(&self, pane: PaneId) -> Result {
        self.picker.borrow_mut().take_if(|picker| picker.pane == pane);
        Ok(())
    }
}

lockpane_sdk::export!(async Conversations: AsyncCommandHandler, AsyncEventHandler, AsyncUiHandler);
