//! Moves the focus on Ctrl-h, j, k and l, unless the pane runs a program that uses those keys itself.
//!
//! Invariant: a program can move the focus only out of the focused pane, just after the person pressed one of the keys.

mod settings;

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use lockpane_sdk::commands::{self, Invocation};
use lockpane_sdk::ui::{self, Binding, KeyUse};
use lockpane_sdk::{AsyncCommandHandler, AsyncPlugin, AsyncUiHandler, Caller, Direction, Error, Identity, PaneId};
use lockpane_sdk::{Result, config, pane_control, workspace};

use self::settings::{AtEdge, Settings};

/// An editor has this long after a key to say that it was at its edge.
const HANDOVER_TIME: Duration = Duration::from_secs(5);

const USAGE: &str = "Usage: lockpane navigate left|down|up|right";

const DIRECTIONS: [(&str, Direction); 4] =
    [("left", Direction::Left), ("down", Direction::Down), ("up", Direction::Up), ("right", Direction::Right)];

#[derive(Default)]
struct Navigate {
    settings: RefCell<Settings>,
    /// The pane whose program was last given one of the keys, and when.
    passed_to: Cell<Option<(PaneId, Instant)>>,
}

impl Navigate {
    /// Takes up the settings and binds their keys. Any that cannot be had is shown as the plugin's problem.
    fn bind_keys(&self) -> Result {
        let loaded = config::get::<Settings>();
        let mistake = loaded.as_ref().err().map(ToString::to_string);
        if let Ok(settings) = loaded {
            // This fails only for a key that was never bound.
            self.settings.replace(settings).keys().for_each(|(key, _)| drop(ui::unbind_key(key)));
        }
        let trouble = |(key, _)| match ui::bind_key(key) {
            Ok(Binding::Taken(holder)) => {
                Some(format!("{key} is bound to {holder}; choose another key in config.toml"))
            }
            Ok(_) | Err(Error::Pending(_)) => None,
            Err(error) => Some(error.to_string()),
        };
        let troubles: Vec<String> = self.settings.borrow().keys().filter_map(trouble).collect();
        lockpane_sdk::set_problem(mistake.as_ref().or(troubles.first()).map(String::as_str));
        Ok(())
    }

    /// Returns the pane on that side or, if the settings say so, the farthest on the other.
    fn destination(&self, from: PaneId, toward: Direction) -> Result<Option<PaneId>> {
        let mut found = workspace::neighbor(from, toward)?;
        if found.is_none() && matches!(self.settings.borrow().at_edge, AtEdge::Wrap) {
            while let Some(next) = workspace::neighbor(found.unwrap_or(from), opposite(toward))? {
                found = Some(next);
            }
        }
        Ok(found)
    }

    /// Returns the pane that the caller may move the focus out of.
    fn pane_of(&self, caller: &Caller) -> Result<PaneId> {
        let was_given_key =
            |pane| self.passed_to.get().is_some_and(|(to, at)| to == pane && at.elapsed() < HANDOVER_TIME);
        match (caller.identity(), caller.pane()) {
            (Identity::Person, Some(pane)) => Ok(pane),
            (Identity::Pane(pane), _) if was_given_key(pane) && workspace::get_pane(pane)?.focused => Ok(pane),
            _ => {
                Err(Error::denied("only a program that has just been given one of navigate's keys can move the focus"))
            }
        }
    }
}

fn opposite(direction: Direction) -> Direction {
    match direction {
        Direction::Left => Direction::Right,
        Direction::Right => Direction::Left,
        Direction::Up => Direction::Down,
        Direction::Down => Direction::Up,
    }
}

fn is_alone(pane: PaneId) -> bool {
    DIRECTIONS.iter().all(|&(_, toward)| workspace::neighbor(pane, toward) == Ok(None))
}

impl AsyncPlugin for Navigate {
    fn start() -> Self {
        Self::default()
    }

    async fn run(&self) -> Result {
        self.bind_keys()
    }

    async fn on_config_changed(&self) -> Result {
        self.bind_keys()
    }

    async fn on_grants_changed(&self) -> Result {
        self.bind_keys()
    }
}

impl AsyncUiHandler for Navigate {
    async fn on_direct_key(&self, key: &str, person: Caller) -> Result<KeyUse> {
        let toward = self.settings.borrow().keys().find(|(bound, _)| *bound == key).map(|(_, toward)| toward);
        let Some((pane, toward)) = person.pane().zip(toward) else { return Ok(KeyUse::PassOn) };
        if workspace::foreground(pane)?.processes.iter().any(|process| self.settings.borrow().wants_keys(process)) {
            self.passed_to.set(Some((pane, Instant::now())));
            return Ok(KeyUse::PassOn);
        }
        let at_edge = self.settings.borrow().at_edge;
        match self.destination(pane, toward)? {
            Some(next) => person.focus_pane(next).await.map(|()| KeyUse::Taken),
            None if matches!(at_edge, AtEdge::Pass) || is_alone(pane) => Ok(KeyUse::PassOn),
            None => Ok(KeyUse::Taken),
        }
    }
}

impl AsyncCommandHandler for Navigate {
    async fn on_run(&self, Invocation { run, args, .. }: Invocation, from: Caller) -> Result {
        if args.iter().any(|word| word == "--help" || word == "-h") {
            return commands::println(run, USAGE);
        }
        let named = DIRECTIONS.iter().find(|(name, _)| matches!(&args[..], [word] if word.eq_ignore_ascii_case(name)));
        let Some(&(_, toward)) = named else {
            commands::write_stderr(run, format!("error: give one direction\n{USAGE}\n").as_bytes())?;
            return commands::exit(run, 2);
        };
        // This is done in the plugin's own name, because it carries out the person's key and not the program's wish.
        match self.destination(self.pane_of(&from)?, toward)? {
            Some(next) => pane_control::focus(next).await,
            None => Ok(()),
        }
    }
}

lockpane_sdk::export!(async Navigate: AsyncUiHandler, AsyncCommandHandler);
