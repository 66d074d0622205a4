//! Runs one command on another machine, with this process's input, output and exit status.
//!
//! Invariant: it is never sent twice, since one that was cut off may have been carried out.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::thread;

use anyhow::anyhow;

use super::dial::{LOGIN_PATIENCE, Route};
use super::wire::{Down, Order, Run, Up, copy_chunks};
use crate::client::{OutputFilter, terminal_variables};
use lockpane_protocol::stream::{Frame, size_of_terminal};

pub fn run(route: &Route, args: Vec<OsString>, takes_input: bool) -> anyhow::Result<ExitCode> {
    let terminals = [io::stdin().is_terminal(), io::stdout().is_terminal(), io::stderr().is_terminal()];
    let places = [rustix::fs::fstat(io::stdout()), rustix::fs::fstat(io::stderr())];
    let merged = matches!(places, [Ok(out), Ok(err)] if (out.st_dev, out.st_ino) == (err.st_dev, err.st_ino));
    let order = Run { args, terminals, merged, size: size_of_terminal(io::stdout()), env: terminal_variables() };
    let (_carrier, sender, mut receiver) = route.dial(Order::Run(order), LOGIN_PATIENCE, || None)?;

    // A job in the background would be stopped for reading its terminal.
    let is_behind = rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|front| front != rustix::process::getpgrp());
    thread::spawn(move || {
        if takes_input && !is_behind {
            copy_chunks(io::stdin(), |bytes| sender.bytes(bytes));
        }
        sender.message(&Up::InputEnded)
    });

    let [_, mut out, mut err] = terminals.map(|is_terminal| is_terminal.then(OutputFilter::for_text));
    loop {
        let frame = receiver.next().map_err(|error| {
            anyhow!("{}; the command may have been carried out, so look before you repeat it", route.lost(&error))
        })?;
        match frame {
            Frame::Bytes(bytes) => show(bytes, &mut out, io::stdout())?,
            Frame::Message(Down::Stderr(bytes)) => drop(show(bytes, &mut err, io::stderr())),
            Frame::Message(Down::Exit(status)) => return Ok(status.into()),
            Frame::Message(Down::Failed(error)) => return Err(error.into()),
            Frame::Message(Down::Attached { .. }) => {}
        }
    }
}

fn show(bytes: Vec<u8>, filter: &mut Option<OutputFilter>, mut to: impl Write) -> io::Result<()> {
    to.write_all(&if let Some(filter) = filter { filter.apply(&bytes) } else { bytes })?;
    to.flush()
}
