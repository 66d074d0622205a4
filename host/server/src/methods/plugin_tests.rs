//! The methods with which a test plays the person's part towards a plugin.

use std::time::Duration;

use serde_json::{Value, json};

use crate::socket::connection::Connection;
use lockpane_base::error::{Error, Result};
use lockpane_protocol::{AdvanceClock, OnPlugin, RunAction};
use lockpane_runtime::under_test;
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
    Ok(conn.with(|core| {
        let session = core.lend(&person);
        let own = session.segments().iter().filter(|it| it.plugin == plugin);
        let tab = session.shown_tab(session.current_view()).and_then(|tab| session.tab(tab).ok());
        json!({
            "segments": Vec::from_iter(own.map(|it| it.segment.text())),
            "tab": tab,
            "workspace": tab.and_then(|tab| Some(&session.workspace(tab.workspace).ok()?.name)),
            "focus": session.current_focus(),
        })
    }))
}

pub async fn advance_clock(
    conn: &mut Connection,
    AdvanceClock { plugin, milliseconds }: AdvanceClock,
) -> Result<Value> {
    let person = self::person(conn)?;
    let clock = under_test::clock(&conn.server.paths, &plugin)
        .ok_or_else(|| Error::invalid("only `lockpane plugin test` gives a plugin a clock that can be moved"))?;
    let settle = || {
        let mut passed = conn.with(|core| core.plugins().post_marker(&person, &plugin));
        async move { passed.recv().await }
    };
    clock.advance(Duration::from_millis(milliseconds), settle).await.map(Value::from)
}

/// A yes from the queue is not enough: an action puts a pane in the plugin's `invoked` scope.
fn person(conn: &Connection) -> Result<Person> {
    conn.caller.as_person().ok_or_else(|| Error::denied("only the person can do this, from outside the session"))
}
