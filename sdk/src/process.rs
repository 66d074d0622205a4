//! Run programs with piped standard streams, outside the sandbox. Needs the `process` capability.
//!
//! ```no_run
//! use lockpane_sdk::process::{self, Program};
//!
//! # async fn example() -> lockpane_sdk::Result {
//! let out = process::output(["git", "status"]).await?;
//! lockpane_sdk::info!("{} ({})", out.text(), out.status);
//!
//! let sort = process::start(&Program::new(["sort", "-u"]))?;
//! sort.write(b"b\na\n")?;
//! let sorted = sort.output().await?.stdout;
//! # Ok(()) }
//! ```

use std::future::poll_fn;

use crate::bindings::host::process as host;
use crate::executor::{self, Signal};
use crate::macros::calls;
use crate::task::on_drop;
use crate::ticket::{append_within, poll_take};
use crate::{Error, Result};

pub use host::{Child, News, Program, Rights, Token, check, empty_folder};

/// For each of the two streams of an [`Output`], which is held whole.
const MAX_OUTPUT_BYTES: usize = 8 << 20;

impl Program {
    /// A program and its arguments, run without a shell in the person's home.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: argv.into_iter().map(Into::into).collect(), cwd: None, env: Vec::new() }
    }

    /// Runs it in this folder, which is an absolute path.
    pub fn cwd(self, folder: impl Into<String>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// Adds a variable to its environment.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }
}

impl<S: Into<String>, const N: usize> From<[S; N]> for Program {
    fn from(argv: [S; N]) -> Self {
        Self::new(argv)
    }
}

/// All that a program wrote, and how it ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// Its exit status, or 128 plus the signal.
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// Its standard output, without the line ends at the end.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end_matches(['\r', '\n']).to_owned()
    }
}

/// Runs a program to its end, with no input. Any status is `Ok`. Giving up the wait ends the program.
pub async fn output(program: impl Into<Program>) -> Result<Output> {
    start(&program.into())?.output().await
}

calls! {
    /// The policy plugins judge it first; the child's first news says whether it started. Dropping the child ends it.
    fn start / start_process(program: &Program) -> Result<Child> = |caller| host::start(program, caller);
}

impl Child {
    /// `None` after [`News::Exited`] or an error. Giving up the wait loses nothing.
    pub async fn next(&self) -> Result<Option<News>> {
        let id = self.id();
        let _undo = on_drop(|| executor::forget(Signal::Ticket(id)));
        poll_fn(|context| poll_take(id, self.take(), context)).await
    }

    /// Ends its input, and waits for it to end. Over 8 MiB on either stream gives [`Error::Limit`].
    pub async fn output(self) -> Result<Output> {
        // If this fails, the news says why.
        self.close_stdin().ok();
        let mut output = Output::default();
        loop {
            match self.next().await? {
                Some(News::Started) => {}
                Some(News::Stdout(piece)) => append_within(&mut output.stdout, &piece, MAX_OUTPUT_BYTES)?,
                Some(News::Stderr(piece)) => append_within(&mut output.stderr, &piece, MAX_OUTPUT_BYTES)?,
                Some(News::Exited(status)) => return Ok(Output { status, ..output }),
                None => return Err(Error::failed("the program's end has been read already")),
            }
        }
    }
}
