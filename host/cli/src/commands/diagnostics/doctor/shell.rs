//! Checks shell integration by starting the person's shell as a pane would, and looking for a marked prompt.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use super::check::{Check, Status, find_program};
use lockpane_system::config::{Config, Paths};
use lockpane_system::shell::{Shell, inject};
use lockpane_term::{Options, Size, Terminal};

/// Long enough for start-up files that load a version manager on a busy machine.
const PROMPT_PATIENCE: Duration = Duration::from_secs(15);

const LOSS: &str = "lockpane cannot tell where commands end or whether they failed";

pub fn check(config: &Config, paths: &Paths) -> Check {
    let mut argv = config.terminal.shell.clone();
    if argv.is_empty() {
        argv.push(CommandBuilder::new_default_prog().get_shell());
    }
    let program = argv[0].clone();
    let check = |status, detail: String| Check::new("shell integration", &program, status, detail);
    if find_program(&program).is_none() {
        return check(Status::Problem, "there is no such program, so no pane can open".into())
            .advise("set SHELL, or `shell` under `[terminal]` in config.toml");
    }
    if !config.terminal.shell_integration {
        return check(Status::Absent, "it is turned off in config.toml".into());
    }
    if Shell::of_program(&program).is_none() {
        return check(Status::Warning, format!("there is none for this shell, so {LOSS}"))
            .advise("use bash, zsh, fish or pwsh, or have your prompt print OSC 133 marks");
    }
    let began = Instant::now();
    match try_shell(argv, config, paths) {
        Ok(()) => {
            check(Status::Ok, format!("its prompt is marked, {} ms after it starts", began.elapsed().as_millis()))
        }
        Err(why) => check(Status::Warning, format!("{why}, so {LOSS}"))
            .advise("see whether your start-up files `exec` another program, exit, or wait for an answer"),
    }
}

fn try_shell(mut argv: Vec<String>, config: &Config, paths: &Paths) -> anyhow::Result<()> {
    let ours = [("TERM", config.terminal.term.as_str()), ("TERM_PROGRAM", "lockpane"), ("LOCKPANE_PANE", "0")];
    let inherited =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut env: BTreeMap<_, _> = inherited.chain(ours.map(|(name, value)| (name.into(), value.into()))).collect();
    inject(&mut argv, &mut env, &paths.cache.join("shell"))?;
    let mut command = CommandBuilder::from_argv(argv.into_iter().map(Into::into).collect());
    env.iter().for_each(|(name, value)| command.env(name, value));

    let pair = native_pty_system().openpty(PtySize::default())?;
    let (mut reader, mut keyboard) = (pair.master.try_clone_reader()?, pair.master.take_writer()?);
    let mut child = pair.slave.spawn_command(command)?;
    drop(pair.slave);
    let (sender, output) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = reader.read(&mut buffer)
            && sender.send(buffer[..length].to_vec()).is_ok()
        {}
    });
    let (mut terminal, deadline) =
        (Terminal::new(Size { cols: 80, rows: 24 }, Options::default()), Instant::now() + PROMPT_PATIENCE);
    let trouble = loop {
        let left = deadline.checked_duration_since(Instant::now()).ok_or(RecvTimeoutError::Timeout);
        match left.and_then(|left| output.recv_timeout(left)) {
            Ok(bytes) => terminal.feed(&bytes),
            Err(RecvTimeoutError::Timeout) => {
                break Some(format!("no marked prompt came in {} s", PROMPT_PATIENCE.as_secs()));
            }
            Err(RecvTimeoutError::Disconnected) => break Some("it ended before it showed a marked prompt".into()),
        }
        if terminal.prompt_input().is_some() {
            break None;
        }
        let _ = keyboard.write_all(&terminal.take_replies());
    };
    let _ = child.kill().and_then(|()| child.wait());
    trouble.map_or(Ok(()), |why| Err(anyhow::Error::msg(why)))
}
