//! The commands' arguments, and their help.

use lexopt::prelude::*;
use lockpane_sdk::PaneId;

use crate::selection::Target;

const CHANGES: &str = "\
Show what an agent changed in its last turns, as a diff

Usage: lockpane changes [-t ID] [OPTIONS] [-- PATH...]

Options:
SELECTING
      --stat           List the files, and count their lines
      --json           Print {\"pane\", \"turns\", \"files\", \"cannot_undo\"}
  -h, --help           Print help";

const UNDO: &str = "\
Take an agent's changes back, keeping everyone else's. Run it again to go further back

Usage: lockpane undo [-t ID] [OPTIONS] [-- PATH...]

Arguments:
  PATH...              Only these files and folders. A shared change is undone only when it is named

Options:
SELECTING
      --redo           Reverse the last undo
  -n, --dry-run        Only show what would be done
  -y, --yes            Do not ask
      --force          Where a later change conflicts, go back all the same. `--redo` brings it back
      --quiet          Do not tell the agent
      --json           Print {\"pane\", \"done\", \"files\", \"kept\", \"cannot_undo\"}
  -h, --help           Print help";

const SELECTING: &str = "\
  -t, --target ID      The agent's pane [default: this one, or else the last to change this project]
      --turns N        Its last N turns that changed something [default: 1]
      --call N         One call, by its number in `lockpane checkpoints`
      --checkpoint N   What one checkpoint found, whoever changed it";

const CHECKPOINTS: &str = "\
List the turns and calls that can be undone, the latest first

Usage: lockpane checkpoints [-t ID] [--all]

Options:
  -t, --target ID  Only this pane's [default: everything in this folder's project]
  -a, --all        List more than the last 50
      --json       Print [{\"id\", \"at\", \"project\", \"by\", \"pane\", \"agent\", \"turn\", \"call\", \"what\", \"files\", ...}]
  -h, --help       Print help";

const BLAME: &str = "\
Show which pane, turn and call changed a file, the latest first

Usage: lockpane blame FILE

Options:
      --json  Print [{\"id\", \"at\", \"by\", \"pane\", \"agent\", \"turn\", \"call\", \"what\", \"status\", ...}]
  -h, --help  Print help";

pub fn help(command: &str) -> String {
    let texts = [("changes", CHANGES), ("checkpoints", CHECKPOINTS), ("blame", BLAME)];
    let text = texts.into_iter().find(|(name, _)| *name == command).map_or(UNDO, |(_, text)| text);
    text.replace("SELECTING", &format!("  {SELECTING}"))
}

#[derive(Default)]
pub struct Options {
    pub pane: Option<PaneId>,
    pub turns: usize,
    /// A call or a checkpoint.
    pub number: Option<Target>,
    pub paths: Vec<String>,
    pub redoes: bool,
    pub is_dry_run: bool,
    pub is_sure: bool,
    pub forces: bool,
    pub is_quiet: bool,
    pub counts_lines: bool,
    pub lists_all: bool,
}

impl Options {
    /// `None` asks for help.
    pub fn parse(command: &str, args: &[String]) -> Result<Option<Self>, lexopt::Error> {
        let (mut parser, mut options, mut choices) =
            (lexopt::Parser::from_args(args), Self { turns: 1, ..Self::default() }, 0);
        let (undoes, selects) = (command == "undo", matches!(command, "undo" | "changes"));
        while let Some(argument) = parser.next()? {
            choices += usize::from(matches!(argument, Long("turns" | "call" | "checkpoint" | "redo")));
            match argument {
                Short('h') | Long("help") => return Ok(None),
                Short('t') | Long("target") if command != "blame" => {
                    options.pane = Some(parser.value()?.parse_with(|id| id.trim_start_matches('%').parse())?);
                }
                Long("turns") if selects => options.turns = parser.value()?.parse::<std::num::NonZeroUsize>()?.get(),
                Long("call") if selects => options.number = Some(Target::Call(parser.value()?.parse()?)),
                Long("checkpoint") if selects => options.number = Some(Target::Checkpoint(parser.value()?.parse()?)),
                Long("redo") if undoes => options.redoes = true,
                Short('n') | Long("dry-run") if undoes => options.is_dry_run = true,
                Short('y') | Long("yes") if undoes => options.is_sure = true,
                Long("force") if undoes => options.forces = true,
                Long("quiet") if undoes => options.is_quiet = true,
                Long("stat") if command == "changes" => options.counts_lines = true,
                Short('a') | Long("all") if command == "checkpoints" => options.lists_all = true,
                Value(path) if command != "checkpoints" => options.paths.push(path.string()?),
                other => return Err(other.unexpected()),
            }
        }
        match options.paths.len() {
            _ if choices > 1 => Err("give only one of --turns, --call, --checkpoint and --redo".into()),
            _ if options.paths.iter().any(String::is_empty) => Err("a path is empty".into()),
            1.. if options.redoes => Err("--redo reverses the whole of the last undo, so it takes no path".into()),
            0 | 2.. if command == "blame" => Err("name one file".into()),
            _ => Ok(Some(options)),
        }
    }
}
