//! A real shell on a PTY, in a home of its own, feeding the emulator.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use lockpane_system::shell::{Shell, inject};
use lockpane_term::{Event, Options, Size, Terminal};
use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};
use tempfile::TempDir;

/// Only bounds a failure. PowerShell starts slowly on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);
const SIZE: Size = Size { cols: 120, rows: 50 };

/// A folder name that needs quoting in every shell.
const SCRIPT_FOLDER: &str = "it's ‘$x’ `y`";

pub struct Home {
    folder: TempDir,
    env: BTreeMap<String, String>,
}

impl Home {
    pub fn new() -> Self {
        let home = Self { folder: tempfile::tempdir().unwrap(), env: BTreeMap::new() };
        let path = home.path("").to_str().unwrap().trim_end_matches('/').to_owned();
        // Without this folder, fish reads every manual page on its first start.
        for parent in [".local/share/fish", ".cache/fish"] {
            fs::create_dir_all(home.path(parent).join("generated_completions")).unwrap();
        }
        home.env("HOME", &path)
            .env("PATH", &std::env::var("PATH").unwrap())
            .env("TERM", "xterm-256color")
            .env("LANG", "C.UTF-8")
            .env("POWERSHELL_TELEMETRY_OPTOUT", "1")
            .env("POWERSHELL_UPDATECHECK", "Off")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn file(self, name: &str, content: &str) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Starts `command` with the integration injected, and waits for its prompt.
    pub fn start(mut self, command: &str) -> Session {
        let mut argv = shell_words::split(command).unwrap();
        let script_folder = self.path(SCRIPT_FOLDER);
        inject(&mut argv, &mut self.env, &script_folder).unwrap();
        let mut session = self.spawn(&argv);
        session.wait_for_prompt(0);
        session
    }

    /// Starts `argv` as it is.
    pub fn spawn(self, argv: &[impl AsRef<str>]) -> Session {
        let pty =
            native_pty_system().openpty(PtySize { cols: SIZE.cols, rows: SIZE.rows, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::from_argv(argv.iter().map(|word| word.as_ref().into()).collect());
        command.env_clear();
        self.env.iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(self.path(""));
        let child = pty.slave.spawn_command(command).expect("the shell must be installed and on PATH");

        let mut reader = pty.master.try_clone_reader().unwrap();
        let (sender, output) = channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        let terminal = Terminal::new(SIZE, Options::default());
        let input = pty.master.take_writer().unwrap();
        Session { terminal, child, input, output, raw: String::new(), prompts: 0, home: self }
    }
}

pub struct Session {
    pub terminal: Terminal,
    pub home: Home,
    /// Everything that the shell has written.
    pub raw: String,
    prompts: usize,
    child: Box<dyn Child + Send + Sync>,
    input: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
}

impl Session {
    pub fn send(&mut self, keys: &str) {
        self.input.write_all(keys.as_bytes()).unwrap();
    }

    /// Sends keys and waits for the next prompt.
    #[track_caller]
    pub fn press(&mut self, keys: &str) {
        let prompts = self.prompts;
        self.send(keys);
        self.wait_for_prompt(prompts);
    }

    /// Enters a line, checks that it is the command reported, and gives its output and exit status.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> (String, i32) {
        let (command, output, status) = self.enter(&format!("{line}\r"));
        assert_eq!(command, line.trim(), "{}", self.describe());
        (output, status)
    }

    #[track_caller]
    pub fn output(&mut self, line: &str) -> String {
        self.run(line).0
    }

    /// Sends keys that make exactly one command, and gives its text, output and exit status.
    #[track_caller]
    pub fn enter(&mut self, keys: &str) -> (String, String, i32) {
        let number = self.terminal.commands_started() + 1;
        self.send(keys);
        self.wait_for("the command to end", |it| it.terminal.last_command().is_some_and(|last| last.number >= number));
        self.wait_for("a prompt", Self::is_reading);
        assert_eq!(self.terminal.commands_started(), number, "{}", self.describe());
        let block = self.terminal.last_command().unwrap();
        let status = block.exit_code.unwrap_or_else(|| panic!("no exit status; {}", self.describe()));
        (block.command.clone(), self.terminal.command_output(&block).trim_end().into(), status)
    }

    /// The prompt's last line, and whatever has been typed on it.
    pub fn prompt(&self) -> String {
        self.terminal.line_text(self.terminal.prompt_input().unwrap().start.line)
    }

    pub fn screen(&self) -> String {
        self.terminal.screen_text().join("\n").trim_end().into()
    }

    /// Page faults in the children that the shell has waited for, which any fork adds to.
    #[cfg(target_os = "linux")]
    pub fn child_faults(&self) -> u64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.process_id().unwrap())).unwrap();
        stat.split(' ').nth(10).unwrap().parse().unwrap()
    }

    #[track_caller]
    fn wait_for_prompt(&mut self, after: usize) {
        self.wait_for("a new prompt", |it| it.prompts > after && it.is_reading());
    }

    /// PowerShell starts its line editor after the prompt, and that first asks where the cursor is.
    fn is_reading(&self) -> bool {
        let is_powershell = self.terminal.shell().and_then(Shell::of_program) == Some(Shell::PowerShell);
        let since_prompt = self.raw.rsplit("\x1b]133;B").next().unwrap_or_default();
        self.terminal.prompt_input().is_some() && (!is_powershell || since_prompt.contains("\x1b[6n"))
    }

    /// Presses Ctrl-C until the prompt, which ends in `>`, is empty. A line editor can miss a signal that arrives just
    /// before it waits for a key.
    #[track_caller]
    pub fn interrupt(&mut self) {
        let cleared = (0..PATIENCE.as_secs()).any(|_| {
            self.send("\x03");
            self.read_until(Duration::from_secs(1), |it| it.screen().ends_with('>') && it.is_reading())
        });
        assert!(cleared, "Ctrl-C did nothing; {}", self.describe());
    }

    #[track_caller]
    pub fn wait_for(&mut self, what: &str, ready: impl Fn(&Self) -> bool) {
        assert!(self.read_until(PATIENCE, ready), "never saw {what}; {}", self.describe());
    }

    fn read_until(&mut self, patience: Duration, ready: impl Fn(&Self) -> bool) -> bool {
        let deadline = Instant::now() + patience;
        while !ready(self) {
            let Ok(bytes) = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
                return false;
            };
            self.raw += &String::from_utf8_lossy(&bytes);
            self.terminal.feed(&bytes);
            self.prompts += self.terminal.take_events().iter().filter(|event| **event == Event::PromptStarted).count();
            // The shell may have gone, and then needs no reply.
            let _ = self.input.write_all(&self.terminal.take_replies());
        }
        true
    }

    pub fn describe(&self) -> String {
        let tail = &self.raw[self.raw.floor_char_boundary(self.raw.len().saturating_sub(1200))..];
        format!("the screen was:\n{}\nand the last output {tail:?}", self.screen())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
