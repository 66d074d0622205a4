//! Attaches to a session on another machine, and again whenever the connection is lost.
//!
//! Invariant: between connections the terminal is the person's own, so that ssh can ask for a password, and what is
//! typed then reaches no pane.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use super::dial::{Carrier, Failure, LOGIN_PATIENCE, POLL_INTERVAL, Route};
use super::wire::{Down, Order, Receiver, Sender, Up, copy_chunks};
use crate::client::{Client, Exit, terminal_variables};
use crate::commands::session::attach::report_exit;
use lockpane_base::text::label;
use lockpane_protocol::stream::{Ending, Frame, Hello};

/// The wait before another try doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// What the person asked for, and what their own config says.
pub struct AttachOptions {
    pub session: Option<String>,
    pub read_only: bool,
    /// If there is a command, even an empty one, the session is started when it is not running.
    pub command: Option<Vec<String>>,
    /// The `[keys]` table.
    pub keys: String,
    pub pane_clipboard: bool,
    /// Where the last connection was looking.
    pub view: Option<String>,
}

struct Attachment {
    /// What the client takes for the session's socket.
    socket: UnixStream,
    hello: Hello,
    /// Ends with the reason why the connection did.
    downward: thread::JoinHandle<io::Error>,
    carrier: Carrier,
}

pub fn run(route: &Route, mut options: AttachOptions) -> anyhow::Result<ExitCode> {
    let mut client = Client::for_another_machine(options.pane_clipboard)?;
    let mut reached = connect(route, &mut client, &mut options, LOGIN_PATIENCE);
    loop {
        let exit = match reached {
            Err(Failure::Signal(signal)) => Exit::Signal(signal),
            Err(failure) => return Err(failure.into()),
            Ok(Attachment { socket, hello, downward, carrier }) => {
                let exit = client.run(&socket, &hello)?;
                drop(socket);
                match exit {
                    Exit::Told(Ending::Switch(name)) => {
                        drop(carrier);
                        (options.session, options.command, options.view) = (Some(name), Some(Vec::new()), None);
                        reached = connect(route, &mut client, &mut options, LOGIN_PATIENCE);
                        continue;
                    }
                    Exit::LostServer => {
                        client.release_terminal();
                        let why = downward.join().unwrap_or_else(|_| io::Error::other("it broke"));
                        client.say_last(&format!("[{}]\n[reconnecting; Ctrl-C stops]\n", route.lost(&why)));
                        drop(carrier);
                        reached = reconnect(route, &mut client, &mut options);
                        continue;
                    }
                    exit => exit,
                }
            }
        };
        let session = label(options.session.as_deref().unwrap_or("default"), 40);
        return Ok(report_exit(&client, &exit, &format!("{session} on {}", route.host)));
    }
}

fn reconnect(route: &Route, client: &mut Client, options: &mut AttachOptions) -> Result<Attachment, Failure> {
    let (mut pause, mut limit, mut told) = (FIRST_PAUSE, route.patience, String::new());
    loop {
        let resume = Instant::now() + pause;
        while Instant::now() < resume {
            thread::sleep(POLL_INTERVAL);
            client.take_signal().map_or(Ok(()), |signal| Err(Failure::Signal(signal)))?;
        }
        let began = Instant::now();
        let why = match connect(route, client, options, limit) {
            Err(Failure::Unreachable(why)) => why.lines().next().unwrap_or_default().to_owned(),
            reached => return reached.inspect(|_| client.discard_typing()),
        };
        if told != why {
            client.say_last(&format!("[{why}; still trying]\n"));
        }
        // A login that is only slow must get through in the end.
        limit = if began.elapsed() < limit { limit } else { LOGIN_PATIENCE.min(limit * 2) };
        (pause, told) = (LONGEST_PAUSE.min(pause * 2), why);
    }
}

/// Connects once, and updates `options` so that a reconnection returns to the same session and starts nothing.
fn connect(
    route: &Route,
    client: &mut Client,
    options: &mut AttachOptions,
    limit: Duration,
) -> Result<Attachment, Failure> {
    let near = client.hello(options.read_only, options.command.clone().unwrap_or_default());
    let hello = Hello {
        cwd: None,
        env: terminal_variables(),
        keys: Some(options.keys.clone()),
        view: options.view.clone(),
        ..near
    };
    let (session, starts) = (options.session.clone(), options.command.is_some());
    let order = Order::Attach { session, starts, hello: Box::new(hello.clone()) };
    let (carrier, sender, mut receiver) = route.dial(order, limit, || client.take_signal())?;
    sender.send_heartbeats(route.patience, || {});
    let lost = |error| Failure::Unreachable(route.lost(&error));
    let answer = thread::spawn(move || (receiver.next(), receiver));
    while !answer.is_finished() {
        thread::sleep(Duration::from_millis(2));
        client.take_signal().map_or(Ok(()), |signal| Err(Failure::Signal(signal)))?;
    }
    let (answer, receiver) = answer.join().map_err(|_| lost(io::Error::other("it broke")))?;
    match answer.map_err(lost)? {
        Frame::Message(Down::Attached { session, view }) => {
            (options.session, options.command, options.view) = (Some(session), None, view)
        }
        Frame::Message(Down::Failed(error)) => return Err(Failure::Refused(route.host.clone(), error)),
        _ => return Err(Failure::Hopeless(format!("what answered on {} is not lockpane", route.host))),
    }
    let (socket, downward) = tunnel(sender, receiver).map_err(lost)?;
    Ok(Attachment { socket, hello, downward, carrier })
}

fn tunnel(sender: Sender, mut receiver: Receiver) -> io::Result<(UnixStream, thread::JoinHandle<io::Error>)> {
    let (socket, mut inner) = UnixStream::pair()?;
    let upward = inner.try_clone()?;
    thread::spawn(move || {
        copy_chunks(upward, |bytes| sender.bytes(bytes));
        sender.message(&Up::InputEnded)
    });
    let downward = thread::spawn(move || {
        let why = loop {
            let carried = receiver.next::<Down>().and_then(|frame| match frame {
                Frame::Bytes(bytes) => inner.write_all(&bytes),
                Frame::Message(_) => Ok(()),
            });
            if let Err(why) = carried {
                break why;
            }
        };
        let _ = inner.shutdown(Shutdown::Both);
        why
    });
    Ok((socket, downward))
}
