//! Serves one attached client: input to its interface, and frames back when there is something new and room to send.
//!
//! Invariant: at most one frame is ever waiting for a client. One that stops reading misses frames and holds up nobody.

mod link;
mod pace;

use std::future::poll_fn;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::link::{Heard, Link};
use self::pace::{Pacer, Resizes};
use crate::socket::connection::Connection;
use crate::{Server, sleep_until};
use lockpane_base::error::{Error, Result};
use lockpane_protocol::Body;
use lockpane_protocol::stream::{Ending, Frame, Hello, Up, VERSION};
use lockpane_services::{Person, Shared};
use lockpane_session::{Launch, Placement};
use lockpane_term::Size;
use lockpane_ui::{Context, Ui};

/// How long a client that is being let go gets to take its last frame.
const LAST_FRAME_PATIENCE: Duration = Duration::from_millis(300);

/// Each client is painted in turn, and holds an image of its whole screen.
const MAX_CLIENTS: usize = 100;

/// Unless it is refused, this takes over the connection and ends by closing it.
pub async fn attach(conn: &mut Connection, hello: Hello) -> Result<Value> {
    if hello.version != VERSION {
        let (theirs, advice) = (hello.version, "`lockpane restart-server` moves the session to this version");
        return Err(Error::failed(format!("this client speaks version {theirs}, the session {VERSION}; {advice}")));
    }
    let person = conn.caller.as_person().filter(|_| !conn.caller.is_typed()).ok_or_else(|| {
        Error::denied(match conn.caller.runs_in() {
            Some(_) => "this is already a pane of that session; open another with `lockpane new-tab`",
            _ => "cannot attach from inside a lockpane session; detach first, or use the session switcher",
        })
    })?;
    conn.caller.note_attached();
    let mut client = enter(&conn.server, person, &hello).await?;
    let view = client.with(|ui, cx| cx.session().view_name(ui.view()));
    conn.send(Body::Result(json!({ "version": VERSION, "view": view }))).await?;

    let broke = |error| Error::failed(format!("cannot attach: {error}"));
    let socket = conn.wire.socket().as_fd().try_clone_to_owned().map_err(broke)?;
    let mut link = Link::accept(socket).await.map_err(broke)?;
    let (term, Size { cols, rows }) = (hello.env.get("TERM").map_or("", String::as_str), hello.size);
    tracing::info!("a client attaches at {cols}x{rows} with TERM={term}");
    link.ending = client.serve(&mut link, hello.size).await.unwrap_or(Ending::Detached);
    tracing::info!("a client leaves: {:?}", link.ending);
    client.ui.take_outbox().iter().for_each(|message| link.send(message));
    drop(client);
    link.drop_unsent_frame();
    let _ = tokio::time::timeout(LAST_FRAME_PATIENCE, poll_fn(|cx| link.poll_drain(cx))).await;
    Ok(Value::Null)
}

/// Adds the client's view, and the pane that it asked for. If that cannot start, the view is removed again.
async fn enter(server: &Server, person: Person, hello: &Hello) -> Result<Client> {
    // Clients that arrive together at an empty session open one pane between them.
    let _first_pane = match server.shared.with(|core| core.lend(&person).is_empty()) {
        true => Some(server.first_pane.lock().await),
        false => None,
    };
    let (ui, opening) = server.shared.with(|core| {
        let session = core.lend(&person);
        if session.attached_views().count() >= MAX_CLIENTS {
            return Err(Error::limit(format!("{MAX_CLIENTS} clients are attached already; detach one first")));
        }
        let opens = session.is_empty() && hello.view.is_none() || !hello.command.is_empty();
        if opens && hello.read_only {
            return Err(Error::failed(
                "a read-only client cannot open a pane; start the session with `lockpane start`",
            ));
        }
        if !hello.read_only {
            session.refresh_environment(&person, &hello.env);
        }
        let ui = Ui::attach(session, &person, hello, server.plugins.clone());
        let opening = opens.then(|| {
            let env = hello.env.clone().into_iter().filter(|(name, _)| name == "PATH").collect();
            let launch = Launch { command: hello.command.clone(), cwd: hello.cwd.clone(), env, ..Launch::default() };
            core.control().open_in_view(&person, ui.view(), Placement::NewTab, launch)
        });
        Ok((ui, opening))
    })?;
    let mut client = Client { shared: server.shared.clone(), person, ui };
    if let Some(opening) = opening {
        opening.settled().await?;
    }
    client.shared.with(|core| client.ui.greet(core.lend(&client.person), &client.person));
    if hello.view.is_some() {
        client.ui.say(Instant::now(), "Reconnected");
    }
    Ok(client)
}

/// Dropping it removes its view, so that happens even if the task is cancelled.
struct Client {
    shared: Shared,
    person: Person,
    ui: Ui,
}

impl Client {
    /// An error means that the client has gone.
    async fn serve(&mut self, link: &mut Link, size: Size) -> std::io::Result<Ending> {
        let view = self.ui.view();
        let changed = self.with(|_, cx| cx.session().view(view).map(|view| view.changed.clone())).unwrap_or_default();
        let (mut pacer, mut resizes) = (Pacer::new(), Resizes::new(size));
        let (mut typed, mut frame, mut is_stale) = (Vec::new(), Vec::new(), true);
        loop {
            let ending = self.with(|ui, cx| {
                // What is typed after a resize must find the pane at its new size.
                if let Some(size) = resizes.take(cx.now, !typed.is_empty()) {
                    ui.resize(cx, size);
                    is_stale = true;
                }
                ui.feed(cx, &std::mem::take(&mut typed));
                is_stale |= ui.deadline().is_some_and(|deadline| deadline <= Instant::now());
                ui.tick(cx);
                let ending = ui.ending().or(cx.has_no_panes().then_some(Ending::SessionEnded));
                let is_ready = is_stale && link.is_drained() && resizes.deadline().is_none() && ending.is_none();
                if is_ready
                    && !cx.session().is_empty()
                    && (ui.has_awaited_frame(cx.session()) || pacer.take_turn(cx.now))
                {
                    ui.paint(cx, &mut frame);
                    ui.take_outbox().iter().for_each(|message| link.send(message));
                    link.draw(&frame);
                    frame.clear();
                    is_stale = false;
                }
                ending
            });
            if let Some(ending) = ending {
                return Ok(ending);
            }

            // Between a flood's frames, its output does not even wake this task.
            let next_turn = pacer.next_turn(Instant::now());
            let listens = next_turn.is_none() || self.ui.is_awaiting_frame() && link.is_drained();
            let deadline = [next_turn, resizes.deadline(), self.ui.deadline()].into_iter().flatten().min();
            tokio::select! {
                biased;
                heard = poll_fn(|cx| link.poll(cx)) => match heard? {
                    Heard::Drained => continue,
                    Heard::Frame(Frame::Bytes(bytes)) => {
                        typed = bytes;
                        pacer.expect_echo();
                        link.size().inspect(|&size| resizes.notice(size));
                    }
                    Heard::Frame(Frame::Message(Up::Resize(size))) => resizes.add(size),
                    Heard::Frame(Frame::Message(Up::Outcome(text))) => self.ui.say(Instant::now(), &text),
                },
                () = sleep_until(deadline) => {
                    is_stale |= self.ui.deadline().is_some_and(|deadline| deadline <= Instant::now());
                    self.with(|ui, cx| ui.expire_input(cx));
                    continue;
                }
                () = changed.notified(), if listens => if !link.is_drained() {
                    pacer.take_turn(Instant::now());
                },
            }
            is_stale = true;
        }
    }

    fn with<T>(&mut self, call: impl FnOnce(&mut Ui, &mut Context) -> T) -> T {
        let view = self.ui.view();
        self.shared.with(|core| call(&mut self.ui, &mut Context::new(core, &self.person, view)))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.shared.with(|core| core.lend(&self.person).clients(&self.person).detach_view(self.ui.view()));
    }
}
