//! Work that reads or writes files for a screen, done away from the thread that serves panes.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Context, Ui};
use lockpane_base::error::Result;

/// What to do with an errand's result, back in the interface.
type Finish = Box<dyn FnOnce(&mut Ui, &mut Context) -> Result<()> + Send>;

#[derive(Default)]
pub struct Errands(Arc<Mutex<Vec<Finish>>>);

impl Ui {
    pub(super) fn run_errand<T: Send + 'static>(
        &mut self,
        cx: &mut Context,
        work: impl Future<Output = T> + Send + 'static,
        finish: impl FnOnce(&mut Ui, &mut Context, T) -> Result<()> + Send + 'static,
    ) {
        let (done, wake) = (self.errands.0.clone(), cx.session().view(self.view).map(|view| view.changed.clone()));
        tokio::spawn(async move {
            let result = work.await;
            done.lock().push(Box::new(move |ui, cx| finish(ui, cx, result)));
            wake.inspect(|wake| wake.notify_one());
        });
    }

    pub(crate) fn finish_errands(&mut self, cx: &mut Context) {
        let done = std::mem::take(&mut *self.errands.0.lock());
        for finish in done {
            let result = finish(self, cx);
            self.report(cx.now, result);
            self.redraw();
        }
    }
}
