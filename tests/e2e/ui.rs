//! The chrome: agents, notices, dialogs, themes and small screens.

use lockpane_term::{Color, Event, Line};

use crate::plugins_probe::panel;
use crate::support::{TestServer, eventually, puppet_show, report};

pub fn declare(server: &TestServer, pane: u32, agent: &str, state: &str, summary: &str) {
    server.ok(&["report", "-t", &pane.to_string(), "--agent", agent, "--state", state, "--summary", summary]);
}

/// A pane in a tab of its own that shows `inside NAME`.
fn stand_in(server: &TestServer, name: &str) -> u32 {
    let pane = server.open(&["new-tab", "--no-focus", "--", "sh", "-c", &format!("echo inside {name}; read x")]);
    server.wait_for(pane, "inside");
    pane
}

#[test]
fn the_sidebar_lists_agents_by_urgency_and_one_key_goes_through_those_who_wait() {
    let server = TestServer::start().config("[ui]\nnotify = []");
    let client = server.attach_to_prompt(120, 40);
    let (before, _) = (server.pane(1), client.wait_for_text("None running"));
    let agents = [("busy", "working"), ("ended", "done"), ("early", "needs-input"), ("late", "needs-approval")];
    for (name, state) in agents {
        declare(&server, stand_in(&server, name), name, state, &format!("about {name}"));
    }
    let rows = ["◆ early", "▲ late", "✓ ended", "● busy"].map(|row| client.find(row).1);
    assert!(rows.is_sorted(), "{}", client.text());
    let screen = client.wait_for_text("▌▲ project");
    assert!(agents.iter().all(|(name, state)| screen.contains(state) && screen.contains(&format!("about {name}"))));
    assert!(screen.contains("ungated · <1m"), "{screen}");
    assert_eq!(server.pane(1)["cols"], before["cols"]);

    for name in ["early", "late", "ended"] {
        client.prefix("a");
        client.wait_for_text(&format!("inside {name}"));
    }
    client.wait_for_text("○ ended");
    client.click(0, client.find("about busy"));
    client.wait_for_text("inside busy");
    client.prefix("b");
    assert!(client.wait_for_absence("AGENTS").contains("▲ 1 needs-approval"), "{}", client.text());
}

#[test]
fn an_agent_out_of_sight_raises_one_notice_and_one_in_view_raises_none() {
    let server = TestServer::start();
    let client = server.attach_to_prompt(80, 24);
    let (hidden, witness) = (stand_in(&server, "hidden"), stand_in(&server, "witness"));
    declare(&server, 1, "seen", "needs-input", "in view");
    declare(&server, hidden, "hidden", "needs-approval", "first time");
    assert!(!client.wait_for_text("hidden needs approval: first time").contains("in view"));

    client.send("\x1b[O");
    for state in ["working", "needs-approval", "working", "needs-approval"] {
        declare(&server, hidden, "hidden", state, "again");
    }
    declare(&server, witness, "witness", "done", "at last");
    let told = client.wait_until("a notification", |outer| {
        outer.terminal.take_events().into_iter().find(|event| matches!(event, Event::Notification { .. }))
    });
    assert_eq!(
        told,
        Event::Notification { title: String::new(), body: "lockpane: witness has finished: at last".into() }
    );
    client.click(0, client.find("witness has finished"));
    client.wait_for_text("inside witness");
}

#[test]
fn a_pane_that_fails_stays_with_its_status_and_keys_to_rerun_or_close() {
    let server = TestServer::start();
    let client = server.attach_to_prompt(80, 24);
    server.open(&["new-tab", "--", "sh", "-c", "seq 40; echo >>runs; printf 'run %s' $(wc -l <runs); exit 7"]);
    assert!(client.wait_for_text("exited with status 7").contains("run 1"));
    client.send("\r");
    client.wait_for("a second run", |screen| screen.contains("run 2") && screen.contains("exited with status 7"));
    client.send("q");
    assert!(!client.wait_for_text("test$").contains(" 2 "));
}

#[test]
fn closing_asks_first_only_if_something_is_running() {
    let server = TestServer::start();
    let client = server.attach_to_prompt(80, 24);
    let idle = server.shell();
    client.wait_for_text("▸2");
    client.prefix("x");
    eventually("the idle shell to close", || server.pane(idle).is_null().then_some(()));

    server.ok(&["run", "-t", "1", "sleep 600 &"]);
    client.prefix("x");
    client.wait_for_text("Close this pane?");
    client.send("\r");
    client.wait_for_absence("Close this pane?");

    let busy = server.shell();
    server.type_line(busy, "exec cat");
    client.wait_for_text("▸2 cat");
    for (keys, question) in [("x", "Close this pane?"), ("&", "Close this tab?"), ("X", "Close this workspace?")] {
        client.prefix(keys);
        assert!(client.wait_for_text(question).contains("cat."));
        client.send("\r");
        client.wait_for_absence(question);
    }
    assert_eq!(server.pane(busy)["alive"], true);
    client.prefix("&y");
    client.wait_for_absence("cat");
}

#[test]
fn things_are_renamed_found_and_looked_up_by_typing() {
    let server = TestServer::start();
    let client = server.attach_to_prompt(120, 30);
    client.prefix(",edits\x7f\r");
    client.prefix("$\x15site\r");
    client.prefix("P\x1b[200~my\x1b[2J\nshell\x1b[201~\r");
    client.wait_for("the names", |screen| screen.contains("▸1 edit ") && screen.contains("· site"));
    assert_eq!(server.pane(1)["name"], "my\\e[2J shell");

    client.prefix("N");
    client.wait_for_absence("1 edit");
    client.prefix("fmyshl\r");
    client.wait_for_text("▸1 edit");
    client.prefix("w\x1b[B\x1b[B\r");
    client.wait_for_absence("1 edit");
    client.prefix("?rectangle");
    let screen = client.wait_for("the matches", |screen| screen.contains("C-v") && !screen.contains("Detach"));
    assert!(screen.contains("Alt-drag"), "{screen}");
}

#[test]
fn the_palette_finds_a_command_by_its_name_in_tmux() {
    let server = TestServer::start();
    let client = server.attach_to_prompt(80, 24);
    client.prefix(":new-window\r");
    eventually("a second tab", || server.json(&["list-tabs"]).get(1).map(drop));
}

#[test]
fn a_plugins_actions_run_from_the_palette_and_from_keys_and_its_pane_takes_keys() {
    let server = TestServer::new()
        .config("[keys.direct]\nF2 = 'plugin:probe:ui.add-action,from-key'")
        .started()
        .with_probe(&["ui"]);
    let client = server.attach_to_prompt(80, 24);
    for action in ["ui.add-action,from-palette", "ui.add-action,from-key"] {
        server.order(&format!("ui.add-action {action}"));
    }
    client.prefix(":from-palette\r");
    client.send("\x1bOQ");
    server.answers(4);
    client.prefix(":probe:from");
    client.wait_for("the entries that those added", |screen| {
        screen.contains("plugin:probe:from-palette") && screen.contains("plugin:probe:from-key")
    });
    client.send("\x03");

    server.install(panel(), &["ui"]);
    client.wait_for_text("2 panel: Panel");
    client.prefix("2\x18");
    client.wait_for_text("key: C-x");
}

#[test]
fn a_pause_after_the_prefix_shows_the_keys() {
    let server = TestServer::start();
    let client = server.attach_to_prompt(80, 24);
    client.prefix("");
    client.wait_for_text("%  split right");
    client.send("Z");
    assert!(!client.wait_for_text("C-b Z is not bound").contains("split right"));
}

#[test]
fn the_welcome_shows_once_beside_the_pane_and_takes_no_keys() {
    for cols in [50, 80, 200] {
        let server = TestServer::new();
        let (mut puppet, client) = puppet_show(&server, cols, 30);
        let screen = client.wait_for_text("lockpane plugin list");
        assert!(screen.contains("C-b ?"), "{screen}");
        let pane = server.pane(1);
        let cells = (pane["cols"].as_u64().unwrap() * pane["rows"].as_u64().unwrap()) as usize;
        puppet.show(&client, "#".repeat(cells));
        client.wait_for("the whole pane", |screen| screen.matches('#').count() == cells);
        client.send("q\r");
        assert_eq!(puppet.read_all(&client), "q\r");
        assert!(!server.attach(cols, 30).wait_for_text("###").contains("plugin list"));
    }
}

#[test]
fn a_phone_shows_one_pane_with_counts_and_a_switcher() {
    let server = TestServer::start().config("[ui]\nnotify = []");
    let split = server.open(&["split-pane", "--no-focus", "--", "sh", "-c", "echo beside; read x"]);
    server.wait_for(split, "beside");
    declare(&server, split, "helper", "needs-approval", "may I");
    let client = server.attach_to_prompt(45, 30);
    assert!(!client.wait_for_text("▲ 1 needs-approval").contains("beside"));
    assert_eq!((&server.pane(1)["cols"], &server.pane(1)["rows"]), (&45.into(), &28.into()));
    client.click(0, client.find("≡"));
    client.click(0, client.find("helper"));
    assert!(!client.wait_for_text("beside").contains("test$"));
}

#[test]
fn no_color_leaves_the_chrome_without_colour_and_panes_as_they_are() {
    let mut server = TestServer::new();
    server.env.insert("NO_COLOR".into(), "1".into());
    let (puppet, client) = puppet_show(&server, 120, 24);
    declare(&server, stand_in(&server, "a"), "a", "needs-approval", "may I");
    puppet.show(&client, "\x1b[31m@");
    client.prefix("[");
    client.wait_for("all of it", |screen| screen.contains("COPY") && screen.contains("a needs approval"));
    let mut coloured = String::new();
    client.with(|outer| {
        for row in 0..24 {
            outer.terminal.visit_line(Line(outer.terminal.screen_top().0 + row), |cell| {
                if (cell.style.foreground, cell.style.background) != (Color::Default, Color::Default) {
                    coloured += cell.text;
                }
            });
        }
    });
    assert_eq!(coloured, "@");
}

#[test]
fn no_mix_of_keys_clicks_and_sizes_breaks_the_interface() {
    let server = TestServer::new().config("[terminal]\nshell = ['cat']\n[keys.prefixed]\ne = 'none'");
    let (puppet, client) = puppet_show(&server, 100, 30);
    puppet.show(&client, "日本 (text) 👩‍💻 and more of it\r\n".repeat(200));
    declare(&server, 1, "名前", "needs-input", &"長い summary ".repeat(30));
    let mut random = fastrand::Rng::with_seed(7);
    let mut size = (100, 30);
    for round in 0..150 {
        for _ in 0..6 {
            let at = (random.u16(..size.0 + 2), random.u16(..size.1 + 2));
            match random.u8(..6) {
                0..3 => client.prefix(
                    &random.choice("%\"czbFAfw?q[/=~,.@!{ oanN".chars().collect::<Vec<_>>()).unwrap().to_string(),
                ),
                3 => client
                    .send(random.choice(["jjv", "Vk", "\x16b", "G$%", "9w", "g}", "日", "\x1b[5~", "n#"]).unwrap()),
                4 => client.send(report(random.choice([64, 65]).unwrap(), at, 'M')),
                _ => client.drag(0, at, (random.u16(..size.0 + 2), random.u16(..size.1 + 2))),
            }
        }
        size = (random.choice([1, 2, 5, 20, 64, 65, 100, 160]).unwrap(), random.choice([1, 2, 3, 6, 24]).unwrap());
        client.resize(size.0, size.1);
        // A redraw shows that all of it has been handled.
        let seen = client.with(|outer| outer.bytes.len());
        client.send("\x1b[24~\x02r");
        client
            .wait_until(&format!("round {round}: {}", server.log()), |outer| (outer.bytes.len() > seen).then_some(()));
    }
    assert!(!server.log().contains("panicked"), "{}", server.log());
    assert_eq!(server.json(&["info"])["clients"], 1);
}
