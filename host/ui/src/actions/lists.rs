//! What each picker and menu holds.

use std::path::Path;
use std::time::SystemTime;

use ratatui::layout::Position;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use strum::IntoEnumIterator;

use super::{Handler, handler};
use crate::Ui;
use crate::alerts::attention::{self, Waiter};
use crate::chrome::{age, agents_by_urgency, glyph, place_of};
use crate::copy::Clipboard;
use crate::overlay::{Item, Menu, Picker, Prefixed, Prompt};
use crate::tasks::{Tasks, on_disk};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_protocol::stream::Ending;
use lockpane_protocol::wording;
use lockpane_session::Change;
use lockpane_session::keeper::session_names;
use lockpane_session::{Destination, DirectKey, LayoutFile, Pane, PaneId, PluginAction, Session, Tab, ViewId};
use lockpane_system::config::{Action, Command, CopyCommand, Paths, parse_session_name};

/// Text is cut at this length, which is more than any picker is wide.
const MAX_CHARS: usize = 200;

const MOUSE_HELP: [(&str, &str); 8] = [
    ("Select and copy", "drag"),
    ("Copy a word, or a line", "double or triple click"),
    ("Select a rectangle", "Alt-drag"),
    ("Open a link", "Ctrl-click"),
    ("Paste", "middle click"),
    ("Menu for a pane, tab or workspace", "right click"),
    ("Resize panes or the sidebar", "drag a border"),
    ("Scroll back", "wheel"),
];

pub fn open_palette(tasks: &mut Tasks, paths: &Paths) {
    open_with_layouts(tasks, paths, palette);
}

pub fn open_help(tasks: &mut Tasks, paths: &Paths) {
    open_with_layouts(tasks, paths, help);
}

pub fn open_sessions(tasks: &mut Tasks, paths: &Paths) {
    let paths = paths.clone();
    tasks.spawn_before_input(on_disk(move || Ok(session_names(&paths))), |ui, cx, names| {
        ui.show(sessions(cx.session(), names?));
        Ok(())
    });
}

/// Lists the layout files in the background, and then shows a picker. If the disk fails, it shows without them.
fn open_with_layouts(tasks: &mut Tasks, paths: &Paths, picker: fn(&Ui, &Session, &[String]) -> Picker) {
    let paths = paths.clone();
    tasks.spawn_before_input(on_disk(move || Ok(LayoutFile::names(&paths))), move |ui, cx, layouts| {
        ui.show(picker(ui, cx.session(), layouts.as_deref().unwrap_or_default()));
        layouts.map(drop)
    });
}

fn palette(ui: &Ui, session: &Session, layouts: &[String]) -> Picker {
    let prefixed = session.actions().iter().filter_map(|action| {
        let then = Box::new(with_text(action.clone()));
        Some(Prefixed { prefix: action.text?.prefix?, title: action.title.clone(), then })
    });
    Picker::new("Commands", actions(ui, session, layouts)).with_prefixes(prefixed.collect())
}

/// Runs a plugin's action on the line of text that it needs.
pub fn with_text(action: PluginAction) -> impl Fn(String) -> Handler + Send {
    move |text| {
        let (plugin, id) = (action.plugin.clone(), action.id.clone());
        handler(move |ui, cx| ui.run_plugin_action(cx, &plugin, &id, Some(text.trim().to_owned())))
    }
}

fn help(ui: &Ui, session: &Session, layouts: &[String]) -> Picker {
    let to_read = |title: String, detail: String, keys: String| Item {
        keys: Vec::new(),
        label: title.into(),
        detail,
        aside: Line::styled(keys, ui.settings.theme().accent),
        handler: None,
    };
    let mut items = actions(ui, session, layouts);
    items.push(to_read(
        "Go to a tab by number".into(),
        "tab:N".into(),
        ui.settings.keymap().ways_to(&Action::Tab(1)).join(", "),
    ));
    let taken = |bound: &DirectKey| {
        to_read(format!("Heard by the plugin {}", bound.plugin), String::new(), bound.key.to_string())
    };
    items.extend(session.direct_keys().iter().map(taken));
    items.extend(CopyCommand::iter().filter(|&command| command != CopyCommand::None).map(|command| {
        let keys: Vec<String> = ui.settings.keymap().copy.keys_for(&command).map(|key| key.to_string()).collect();
        to_read(format!("Copy mode: {}", command.title()), command.to_string(), keys.join(", "))
    }));
    items.extend(MOUSE_HELP.map(|(what, how)| to_read(format!("Mouse: {what}"), String::new(), how.into())));
    items.push(to_read("See what each plugin may do".into(), String::new(), "lockpane plugin list".into()));
    Picker::new("Help", items)
}

/// Lists the attention queue, and then the agents who want nothing.
pub fn agents(ui: &Ui, session: &Session) -> Picker {
    let (requests, now) = (ui.requests.waiting(), SystemTime::now());
    let mut waiters = attention::queue(session, requests);
    let calm = agents_by_urgency(session).into_iter().map(|(pane, _)| Waiter::Pane(pane.id));
    waiters.extend(calm.filter(|waiter| !waiters.contains(waiter)).collect::<Vec<_>>());
    let item = |waiter| {
        let request = requests.iter().find(|it| waiter == it.from_pane.map_or(Waiter::Request(it.id), Waiter::Pane));
        let mut item = match waiter {
            Waiter::Pane(pane) => {
                session.pane(pane).map(|it| pane_item(ui, session, it, "", &place_of(session, it))).ok()?
            }
            Waiter::Request(_) => request.map(|it| Item { label: it.who.clone().into(), ..Item::default() })?,
        };
        if let Some(request) = request {
            item.aside = Line::styled(
                format!("▲ {} {}", wording::effect(&request.action), age(request.since, now).0),
                ui.settings.theme().attention,
            );
        }
        if let Waiter::Pane(pane) = waiter {
            item.keys = plugins_keys(session, pane);
        }
        Some(Item { handler: Some(handler(move |ui, cx| ui.attend_to(cx, waiter))), ..item })
    };
    let why_unseen = ui.sidebar.why_unseen().map(|why| Item { label: why.to_owned().into(), ..Item::default() });
    Picker::new("Agents", waiters.into_iter().filter_map(item).chain(why_unseen).collect())
}

/// The actions that plugins offer for an agent. Each goes to its pane first, since an action is for the focused one.
fn plugins_keys(session: &Session, pane: PaneId) -> Vec<(String, String, Handler)> {
    let offered = session.actions().iter().filter(|action| action.is_for_agents && action.text.is_none());
    let key = |action: &PluginAction| {
        let (plugin, id) = (action.plugin.clone(), action.id.clone());
        let run = handler(move |ui, cx| cx.go_to(pane).and_then(|()| ui.run_plugin_action(cx, &plugin, &id, None)));
        Some((format!("M-{}", action.key?.to_string().to_lowercase()), label(&action.id, 20), run))
    };
    offered.filter_map(key).collect()
}

/// Lists the panes with the latest first and the focused one last, so that Enter alone goes back.
pub fn panes(ui: &Ui, session: &Session) -> Picker {
    let (mut panes, recent): (Vec<&Pane>, _) = (session.panes().collect(), session.recent_panes(ui.view));
    panes.sort_by_key(|pane| recent.iter().position(|&id| id == pane.id).unwrap_or(recent.len()).wrapping_sub(1));
    let item = |pane| pane_item(ui, session, pane, "", &place_of(session, pane));
    Picker::new("Find a pane", panes.into_iter().map(item).collect())
}

pub fn tree(ui: &Ui, session: &Session) -> Picker {
    let (view, mut items, mut focused) = (ui.view, Vec::new(), 0);
    for workspace in session.workspaces() {
        let (id, name) = (workspace.id, Span::styled(workspace.name.clone(), Style::new().bold()));
        items.push(Item::new(name, handler(move |_, cx| cx.go_to_workspace(id))));
        for (tab, number) in session.tabs().filter(|tab| tab.workspace == id).zip(1..) {
            let (id, panes) = (tab.id, tab.panes());
            let has_own_row = panes.len() > 1 || tab.name.is_some();
            if has_own_row {
                let name = format!("  {number} {}", session.tab_label(view, tab));
                items.push(Item::new(name, handler(move |_, cx| cx.go_to_tab(id))));
            }
            let lead = if has_own_row { "      ".into() } else { format!("  {number} ") };
            for pane in panes.into_iter().filter_map(|pane| session.pane(pane).ok()) {
                focused = if session.focus(view) == Some(pane.id) { items.len() } else { focused };
                items.push(pane_item(ui, session, pane, &lead, ""));
            }
        }
    }
    Picker::new("Workspaces, tabs and panes", items).starting_at(focused)
}

fn sessions(session: &Session, names: Vec<String>) -> Picker {
    let switch = |name: String| {
        handler(move |ui, cx| {
            if name != cx.session().name() {
                cx.check_writable()?;
                ui.ending = Some(Ending::Switch(parse_session_name(name.trim()).map_err(Error::invalid)?));
            }
            Ok(())
        })
    };
    let item = |name: String| Item {
        aside: if name == session.name() { "this one" } else { "" }.into(),
        ..Item::new(label(&name, MAX_CHARS), switch(name))
    };
    let mut items: Vec<Item> = names.into_iter().map(item).collect();
    let ask = handler(move |ui, _| {
        ui.show(Prompt::new("Name the new session", "", switch));
        Ok(())
    });
    items.push(Item::new("New session…", ask));
    Picker::new("Sessions", items)
}

pub fn buffers(session: &Session) -> Picker {
    let items = session.paste_buffers.iter().cloned().map(|text| Item {
        aside: format!("{} bytes", text.len()).into(),
        ..Item::new(label(&text, MAX_CHARS), handler(move |ui, cx| ui.paste(cx, &text)))
    });
    Picker::new("Paste", items.collect())
}

pub fn messages(ui: &Ui, session: &Session) -> Picker {
    let standing = Line::styled("problem", ui.settings.theme().attention);
    let problems = session.problems().all().map(|text| Item {
        label: text.to_owned().into(),
        aside: standing.clone(),
        ..Item::default()
    });
    let past = ui.alerts.history().filter(|(notice, _)| session.problems().all().all(|text| text != notice.text));
    let notices = past.map(|(notice, at)| Item {
        label: notice.text.clone().into(),
        aside: Line::styled(age(*at, SystemTime::now()).0, ui.settings.theme().muted),
        handler: notice.pane.map(|pane| handler(move |_, cx| cx.go_to(pane))),
        ..Item::default()
    });
    Picker::new("Problems and notices", problems.chain(notices).collect()).spelling_out()
}

pub fn pane_destinations(session: &Session, view: ViewId, pane: PaneId, from: &Tab) -> Picker {
    let item = |name: String, to| Item::new(name, handler(move |_, cx| cx.apply(Change::Move(pane, to))));
    let tabs = session.tabs().filter(|tab| tab.id != from.id).filter_map(|tab| {
        let beside = session.pane(*tab.tiled().last()?).ok()?;
        let name = format!("{} {}", place_of(session, beside), session.tab_label(view, tab));
        Some(item(name, Destination::Beside(beside.id, None)))
    });
    let new =
        [item("A new tab".into(), Destination::NewTab), item("A new workspace".into(), Destination::NewWorkspace)];
    Picker::new("Move the pane to", tabs.chain(new).collect())
}

pub fn tab_destinations(session: &Session, view: ViewId, tab: &Tab) -> Result<Picker> {
    let (id, here) = (tab.id, tab.workspace);
    let item = |name, workspace, position| {
        Item::new(name, handler(move |_, cx| cx.apply(Change::MoveTab(id, workspace, position))))
    };
    let mut items = Vec::new();
    for (index, &other) in session.workspace(here)?.tabs.iter().enumerate() {
        let detail = format!("now {}", session.tab_label(view, session.tab(other)?));
        items.push(Item { detail, ..item(format!("Position {}", index + 1), here, index) });
    }
    let others = session.workspaces().iter().filter(|workspace| workspace.id != here);
    items.extend(others.map(|workspace| item(format!("Workspace {}", workspace.name), workspace.id, usize::MAX)));
    Ok(Picker::new("Move the tab to", items))
}

pub fn pane_menu(ui: &Ui, at: Position, link: Option<String>) -> Menu {
    use Command::*;
    let for_link = link.into_iter().flat_map(|link| {
        let copied = link.clone();
        [
            Item::new(format!("Open {}", label(&link, 50)), handler(move |ui, _| ui.clipboard.open_link(link.clone()))),
            Item::new(
                "Copy the link",
                handler(move |ui, _| {
                    Clipboard::copy_text(&mut ui.tasks, copied.clone());
                    Ok(())
                }),
            ),
        ]
    });
    let commands =
        [Paste, CopyOutput, Search, SplitRight, SplitDown, Zoom, Sidebar, BreakPane, RenamePane, Rerun, ClosePane];
    Menu::new(at, for_link.chain(menu_items(ui, &commands)).collect())
}

pub fn tab_menu(ui: &Ui, at: Position) -> Menu {
    Menu::new(at, menu_items(ui, &[Command::NewTab, Command::RenameTab, Command::MoveTab, Command::CloseTab]))
}

pub fn workspace_menu(ui: &Ui, at: Position) -> Menu {
    Menu::new(at, menu_items(ui, &[Command::NewWorkspace, Command::RenameWorkspace, Command::CloseWorkspace]))
}

fn menu_items(ui: &Ui, commands: &[Command]) -> Vec<Item> {
    let item = |&command: &Command| Item {
        aside: Line::styled(ui.settings.keymap().way_to(command).unwrap_or_default(), ui.settings.theme().muted),
        ..Item::new(command.title(), handler(move |ui, cx| ui.command(cx, command)))
    };
    commands.iter().map(item).collect()
}

/// Lists every action, with its name in the config file and its keys.
fn actions(ui: &Ui, session: &Session, layouts: &[String]) -> Vec<Item> {
    let item = |title: String, name: String, action: Action| Item {
        detail: label(&name, MAX_CHARS),
        aside: Line::styled(ui.settings.keymap().ways_to(&action).join(", "), ui.settings.theme().accent),
        ..Item::new(label(&title, MAX_CHARS), handler(move |ui, cx| ui.perform(cx, &action)))
    };
    let commands = Command::iter().filter(|&command| command != Command::None);
    let names = |it: Command| it.tmux_name().map_or(it.to_string(), |in_tmux| format!("{it} · {in_tmux}"));
    let mut items: Vec<Item> = commands.map(|it| item(it.title().into(), names(it), Action::Command(it))).collect();
    for action in session.actions() {
        let (plugin, id) = (action.plugin.clone(), action.id.clone());
        items.push(item(action.title.clone(), format!("plugin:{plugin}:{id}"), Action::Plugin { plugin, id }));
    }
    for name in layouts {
        items.push(item(format!("Open the layout {name}"), format!("layout:{name}"), Action::Layout(name.clone())));
    }
    for action in ui.settings.keymap().prefixed.actions().chain(ui.settings.keymap().direct.actions()) {
        if let Action::Run(run) = action {
            items.push(item(format!("Run {}", shell_words::join(&run.command)), String::new(), action.clone()));
        }
    }
    items
}

fn pane_item(ui: &Ui, session: &Session, pane: &Pane, lead: &str, place: &str) -> Item {
    let (id, agent) = (pane.id, pane.status.agent());
    let about = agent.and_then(|agent| agent.summary.as_deref()).unwrap_or(pane.terminal.title());
    let is_floating = session.tab(pane.tab).is_ok_and(|tab| tab.floating.contains(&id));
    let facts = [place, if is_floating { "floating" } else { "" }, about, &from_home(&pane.cwd())];
    let aside = match (agent, pane.exit_code()) {
        (Some(agent), _) => {
            let words = format!("{} {} {}", glyph(agent.state), agent.state, age(agent.since, SystemTime::now()).0);
            Line::styled(words, ui.settings.theme().of_state(agent.state))
        }
        (None, Some(code)) => Line::styled(format!("exited {code}"), ui.settings.theme().muted),
        (None, None) => Line::styled(wording::pane(id), ui.settings.theme().muted),
    };
    Item {
        detail: label(&facts.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" · "), MAX_CHARS),
        aside,
        ..Item::new(format!("{lead}{}", pane.label()), handler(move |_, cx| cx.go_to(id)))
    }
}

fn from_home(folder: &str) -> String {
    let below = std::env::home_dir().and_then(|home| Some(Path::new(folder).strip_prefix(home).ok()?.to_owned()));
    below.map_or_else(|| folder.to_owned(), |below| format!("~/{}", below.display()))
}
