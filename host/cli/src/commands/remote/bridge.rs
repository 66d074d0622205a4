//! The far end of `--remote`: runs one command, or carries one attached client, over standard input and output.
//!
//! Invariant: it lends no rights. A session places the bridge and its commands by their ancestry, like any caller.

use std::fs::File;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};
use std::thread;

use anyhow::bail;
use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, Winsize};

use super::wire::{Down, GREETING, Order, Receiver, Run, Sender, Up, VERSION, copy_chunks};
use crate::client::login_variables;
use crate::commands::{Target, as_error};
use lockpane_base::error::Error;
use lockpane_protocol::Request;
use lockpane_protocol::stream::{Frame, Hello};
use lockpane_system::config::parse_session_name;
use lockpane_term::Size;

/// A client is let go after this many times its own patience, so that it is always the first to give up.
const PATIENCE_FACTOR: u32 = 3;

const END_OF_INPUT: &[u8] = b"\x04";

pub fn serve() -> anyhow::Result<ExitCode> {
    // A login script may have left its last line open.
    println!("\n{GREETING} {VERSION} {}", env!("CARGO_PKG_VERSION"));
    let sender = Sender::new(io::stdout().as_fd().try_clone_to_owned()?);
    let mut receiver = Receiver::new(io::stdin().as_fd().try_clone_to_owned()?, None);
    let Frame::Message(Up::Order { order, patience }) = receiver.next()? else { bail!("no order came") };
    let served = match order {
        Order::Attach { session, starts, hello } => {
            sender.send_heartbeats(patience, || std::process::exit(1));
            receiver.patience = patience.checked_mul(PATIENCE_FACTOR);
            attach(session, starts, *hello, &sender, receiver)
        }
        Order::Run(order) => run(order, &sender, receiver, patience),
    };
    if let Err(error) = served {
        sender.message(&Down::Failed(as_error(&error)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn attach(
    session: Option<String>,
    starts: bool,
    mut hello: Hello,
    sender: &Sender,
    mut receiver: Receiver,
) -> anyhow::Result<()> {
    let target = Target::find(session.as_deref().map(parse_session_name).transpose().map_err(Error::invalid)?)?;
    let mut link = if starts { target.connect_or_start()? } else { target.connect()? };
    hello.env.extend(login_variables());
    hello.cwd = std::env::current_dir().ok().filter(|folder| folder.to_str().is_some());
    let view = link.call(&Request::Attach(hello))?["view"].as_str().map(String::from);
    sender.message(&Down::Attached { session: target.session, view })?;

    let mut server = link.stream.get_ref().try_clone()?;
    thread::spawn(move || {
        while let Ok(Frame::Bytes(bytes)) = receiver.next::<Up>() {
            let _ = server.write_all(&bytes);
        }
        let _ = server.shutdown(Shutdown::Write);
    });
    copy_chunks(&mut link.stream, |bytes| sender.bytes(bytes));
    Ok(())
}

fn run(order: Run, sender: &Sender, mut receiver: Receiver, patience: std::time::Duration) -> anyhow::Result<()> {
    let Run { args, terminals, merged, size, env } = order;
    let output = |is_terminal| if is_terminal { terminal(size) } else { pipe() };
    let (input, stdin) = if terminals[0] { terminal(size)? } else { pipe().map(|(read, write)| (write, read))? };
    let (out, stdout) = output(terminals[1])?;
    let (err, stderr) =
        if merged { (None, stdout.try_clone()?) } else { output(terminals[2]).map(|(ours, its)| (Some(ours), its))? };
    let mut child = Command::new(std::env::current_exe()?)
        .args(args)
        .envs(env)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr)
        .spawn()?;

    // With its caller gone, the command ends, and so withdraws whatever it was waiting for.
    let pid = Pid::from_child(&child);
    let hang_up = move || {
        let _ = kill_process(pid, Signal::TERM);
        std::process::exit(1)
    };
    sender.send_heartbeats(patience, hang_up);
    thread::spawn(move || {
        let mut input = Some(File::from(input));
        while let Ok(frame) = receiver.next::<Up>() {
            match (frame, &mut input) {
                (Frame::Bytes(bytes), Some(input)) => drop(input.write_all(&bytes)),
                (Frame::Message(Up::InputEnded), Some(input)) if terminals[0] => drop(input.write_all(END_OF_INPUT)),
                (Frame::Message(Up::InputEnded), _) => input = None,
                _ => {}
            }
        }
        hang_up()
    });
    thread::scope(|scope| {
        scope
            .spawn(|| err.map(|err| copy_chunks(File::from(err), |bytes| sender.message(&Down::Stderr(bytes.into())))));
        copy_chunks(File::from(out), |bytes| sender.bytes(bytes));
    });
    let status = child.wait()?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    Ok(sender.message(&Down::Exit(code as u8))?)
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(read, write)| (read.into(), write.into()))
}

/// Opens a pseudo-terminal, and returns our end and the command's. The caller's own terminal does the echoing and ends
/// the lines.
fn terminal(size: Option<Size>) -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    pty::grantpt(&ours).and_then(|()| pty::unlockpt(&ours))?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    let mut modes = termios::tcgetattr(&theirs)?;
    modes.local_modes -= LocalModes::ECHO;
    modes.output_modes -= OutputModes::OPOST;
    termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    if let Some(Size { cols, rows }) = size {
        termios::tcsetwinsize(&theirs, Winsize { ws_col: cols, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 })?;
    }
    Ok((ours, theirs))
}
