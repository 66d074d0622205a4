//! The methods with which a test plays the person's part towards a plugin.

use serde_json::Value;

use crate::socket::connection::Connection;
use lockpane_base::error::{Error, Result};
use lockpane_protocol::{OnPlugin, RunAction};
use lockpane_services::Person;
use lockpane_session::SCREEN_EVENT_SPACING;

pub fn run_action(conn: &mut Connection, RunAction { plugin, id }: RunAction) -> Result<Value> {
    let person = self::person(conn)?;
    conn.with(|core| {
        let view = core.lend(&person).current_view();
        core.panels().run_action(&person, view, &plugin, &id, None).map(Value::from)
    })
}

pub async fn settle_plugin(conn: &mut Connection, OnPlugin { plugin }: OnPlugin) -> Result<Value> {
    let person = self::person(conn)?;
    // After this long, the event for every change to a screen has been sent.
    tokio::time::sleep(SCREEN_EVENT_SPACING).await;
    conn.with(|core| core.plugins().post_marker(&person, &plugin)).recv().await;
    Ok(Value::Null)
}

/// A yes from the queue is not enough: an action puts a pane in the plugin's `invoked` scope.
fn person(conn: &Connection) -> Result<Person> {
    conn.caller.as_person().ok_or_else(|| Error::denied("only the person can do this, from outside the session"))
}
