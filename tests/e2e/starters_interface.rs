//! The starter plugins that a person works with the keys, through a real client.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::plugins_probe::assert_has;
use crate::support::repository::with_repository;
use crate::support::starters::PATIENT_KEYS;
use crate::support::{Puppet, TestClient, TestServer, eventually, puppet_show};

fn status_line(screen: &str) -> &str {
    screen.lines().last().unwrap_or_default()
}

#[track_caller]
fn wait_for_status(client: &TestClient, text: &str) {
    client.wait_for(&format!("`{text}` on the status line"), |screen| status_line(screen).contains(text));
}

#[test]
fn statusbar_follows_the_branch_of_the_focused_pane() {
    let server = with_repository().started();
    server.install_as_its_readme_says("statusbar");
    let client = server.attach_to_prompt(140, 24);
    wait_for_status(&client, " on main ");
    client.type_line("git switch -qc fix/login");
    wait_for_status(&client, " on fix/login ");

    client.prefix("c");
    wait_for_status(&client, "▸2");
    client.type_line("cd /");
    client.wait_for("no branch outside a repository", |screen| !status_line(screen).contains(" on "));
    client.prefix("p");
    wait_for_status(&client, " on fix/login ");
    client.type_line("git switch -q --detach");
    wait_for_status(&client, &format!(" at {} ", server.git(&["rev-parse", "--short", "HEAD"])));
    assert_eq!(server.json(&["approvals"]), serde_json::json!([]));
}

#[test]
fn statusbar_shows_local_time_and_the_persons_words_and_keeps_them_through_a_mistake() {
    let config = |clock: &str| {
        format!(
            "[plugins.statusbar]\nclock = '{clock}'\ndate = 'day %j'\nsegments = [{{ text = 'prod', tone = 'Bad', left = true }}]"
        )
    };
    let mut server = TestServer::new().config(&config("%z %Z %s"));
    server.env.insert("TZ".into(), "NPT-5:45".into());
    let server = server.started();
    server.install_as_its_readme_says("statusbar");
    let client = server.attach_to_prompt(160, 24);
    let seconds = |screen: &str| status_line(screen).split_once("+0545 NPT ")?.1.parse::<u64>().ok();
    let first = client.wait_until("the clock", |outer| seconds(&outer.text()));
    assert!(first.abs_diff(std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()) < 60);
    client.wait_for("the clock to move", |screen| seconds(screen) > Some(first));
    wait_for_status(&client, "bash  prod ");
    client.click(0, (155, 23));
    wait_for_status(&client, " day ");

    client.type_line("lockpane statusbar set ci \"tests $((6 * 7))\" --tone good");
    wait_for_status(&client, " tests 42 ");
    assert_has(server.fails(2, &["statusbar", "set", "ci", "x", "--tone", "pink"]), "`pink` is not one of");
    server.ok(&["plugin", "revoke", "statusbar", "ui"]);
    client.wait_for("the segments to go", |screen| !status_line(screen).contains("prod"));
    server.ok(&["plugin", "grant", "statusbar", "ui"]);
    wait_for_status(&client, " tests 42 ");
    server.ok(&["statusbar", "clear", "ci"]);
    client.wait_for("it to go", |screen| !status_line(screen).contains("tests 42"));

    server.write("lp/config.toml", config("%H:%"));
    server.ok(&["reload-config"]);
    let problem = server.wait_for_plugin("statusbar", "the problem", |it| it["problem"].is_string())["problem"].take();
    assert_has(problem, "clock: `%H:%` is not a format");
    client.resize(400, 24);
    wait_for_status(&client, " prod ");
}

#[test]
fn navigate_moves_the_focus_before_the_next_key_and_leaves_a_lone_pane_its_keys() {
    let server = TestServer::new().config(PATIENT_KEYS);
    let (mut left, client) = puppet_show(&server, 100, 24);
    server.install_as_its_readme_says("navigate");
    client.send("a\x0c\nb");
    assert_eq!(left.read_all(&client), "a\x0c\nb");

    let mut right = Puppet::open(&server, &["split-pane", "-h"]);
    client.send("0\x081\x0c2\x0c\n3\x084");
    assert_eq!((left.read_all(&client), right.read_through("3")), ("14".into(), "023".into()));

    assert_has(server.fails(2, &["navigate", "sideways"]), "give one direction");
    server.write("lp/config.toml", format!("{PATIENT_KEYS}[plugins.navigate]\nat-edge = 'wrap'\nright = 'M-l'"));
    server.ok(&["reload-config"]);
    let problem = server.wait_for_plugin("navigate", "the problem", |it| it["problem"].is_string())["problem"].take();
    assert_has(problem, "`key:M-l` is outside navigate's ui grant");
    client.send("\x0c\x085");
    assert_eq!((left.read_through("\x0c"), right.read_through("5")), ("\x0c".into(), "5".into()));
}

#[test]
fn navigate_lets_no_program_move_the_focus_unasked() {
    let server = TestServer::start();
    server.install_as_its_readme_says("navigate");
    server.ok(&["split-pane", "-h", "-d"]);
    server.type_line(1, "lockpane navigate right; echo status-$?");
    assert_has(server.wait_for(1, r"status-\d"), "status-3");
    assert_eq!(server.pane(1)["focused"], true);
    server.ok(&["navigate", "right"]);
    assert_eq!(server.pane(2)["focused"], true);
}

#[test]
fn hints_labels_what_a_pane_shows_in_place_and_copies_the_one_that_is_typed() {
    let server = TestServer::new().config(PATIENT_KEYS);
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    server.install_as_its_readme_says("hints");
    client.prefix("h");
    client.wait_for_text("No link, path or hash here");
    client.send("x");

    let link = format!("https://docs.test/{}end", "long/".repeat(20));
    let made = "\x1b]8;;file:///srv/report.pdf\x07Report\x1b]8;;\x07";
    puppet.show(&client, format!("see <{link}>\r\n日本 \x1b[31msrc/\x1b[mmain.rs:12 in 487f19e\r\n{made}\r\n"));
    for (label, expected) in [("a", "file:///srv/report.pdf"), ("S", "487f19e"), ("d", "src/main.rs"), ("f", &link)] {
        client.prefix("h");
        let screen = client.wait_for_text("日本 drc/main.rs:12 in s87f19e\naeport");
        assert!(screen.starts_with("see <fttps://") && status_line(&screen).contains("plugin hints"), "{screen}");
        client.send(format!("z{label}"));
        assert_eq!(client.next_copy(), expected);
        client.wait_for_text("in 487f19e");
    }
    client.prefix("hd");
    assert_eq!(client.next_copy(), "src/main.rs");
    client.wait_for_absence("plugin hints");
    client.prefix("]");
    assert_eq!(puppet.read_all(&client), "src/main.rs");

    server.ok(&["plugin", "revoke", "hints", "clipboard"]);
    server.settle_plugin("hints");
    client.prefix("ha");
    client.wait_for_text("hints has no clipboard grant");
}

#[test]
fn projects_opens_a_folder_or_a_layout_once_and_then_goes_back_to_it() {
    let server = TestServer::new().config(&format!("{PATIENT_KEYS}[plugins.projects]\nroots = ['~/src', '~/missing']"));
    for file in ["shop/dev", "blog/x", ".hidden/x", "plain-file"] {
        server.write(&format!("home/src/{file}"), "this is no layout");
    }
    server.write("lp/layouts/dev.toml", "name = 'laid-out'\n[[tabs]]\npanes = [{}, {}]\n");
    let server = server.started();
    server.install_as_its_readme_says("projects");
    let client = server.attach_to_prompt(100, 24);
    let choose = |keys: &str, name: &str| {
        client.prefix("j");
        client.wait_for_text("dev  ");
        client.type_line(keys);
        client.wait_for_absence("plugin projects");
        let all = server.json(&["list-workspaces"]).as_array().unwrap().clone();
        assert_eq!(all.iter().find(|it| it["active"] == true).unwrap()["name"], name, "{keys}");
        all.len()
    };
    let panes_in = |folder: &str| {
        let panes = server.json(&["list-panes"]);
        panes.as_array().unwrap().iter().filter(|pane| pane["cwd"].as_str().unwrap().ends_with(folder)).count()
    };
    client.prefix("j");
    let screen = client.wait_for_text("home/missing");
    assert!(screen.contains("blog") && !screen.contains("hidden") && !screen.contains("plain-file"), "{screen}");
    client.send("zz");
    client.wait_for_text("Nothing matches");
    client.send("\r\x03");
    client.wait_for_absence("Nothing matches");

    assert_eq!((choose("blg", "blog"), panes_in("src/blog")), (2, 1));
    assert_eq!((choose("shop\t", "shop"), panes_in("src/shop")), (3, 2));
    assert_eq!(choose("blog", "blog"), 3);
    assert_eq!((choose("dev", "laid-out"), panes_in("src/blog")), (4, 3));
    assert_eq!(choose("project", "project"), 4);
    assert_eq!(choose("dev", "laid-out"), 4);
}

fn only_log(server: &TestServer, folder: &str) -> PathBuf {
    let files: Vec<_> = fs::read_dir(server.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files[0].clone()
}

#[test]
fn logger_writes_plain_lines_between_two_presses_of_its_key() {
    let server = TestServer::start();
    server.install_as_its_readme_says("logger");
    let client = server.attach_to_prompt(140, 24);
    client.type_line("echo before-$((6 * 7))");
    client.wait_for_text("before-42");
    client.prefix("L");
    client.wait_for_text("[● log]");
    client.type_line(r"printf '\e[31m10%%\r\e[Kdone é\e[m\n'; seq 20000");
    client.wait_for_text("19999");
    let file = only_log(&server, "home/lockpane-logs");
    eventually("the output", || fs::read_to_string(&file).ok().filter(|log| log.contains("\n20000\n")));
    client.prefix("L");
    client.wait_for_text("Saved the log of pane 1");
    client.wait_for_absence("● log");
    client.type_line("echo after-$((6 * 7))");
    client.wait_for_text("after-42");

    let (log, numbers) = (fs::read_to_string(&file).unwrap(), (1..=20_000).map(|it| format!("{it}\n")));
    assert!(log.contains(&format!("; seq 20000\ndone é\n{}", numbers.collect::<String>())), "{log:.300}");
    assert!(!log.contains(['\x1b', '\r']) && !log.contains("before") && !log.contains("after"), "{log:.300}");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn logger_keeps_raw_bytes_on_request_and_says_why_it_has_stopped() {
    let server = TestServer::new().config("[plugins.logger]\nfolder = '~/raw'\nraw = true\nmax-mib = 1");
    let (puppet, client) = puppet_show(&server, 140, 24);
    server.install_as_its_readme_says("logger");
    client.prefix("L");
    client.wait_for_text("[● log]");
    let (bytes, file) = (b"\x1b[31m\xff\r\n", only_log(&server, "home/raw"));
    puppet.write(bytes);
    eventually("the bytes", || (fs::read(&file).unwrap() == bytes).then_some(()));
    puppet.write(vec![b'\r'; 1 << 20]);
    client.wait_for_text("Not logging pane 1: it reached 1");
    client.wait_for_absence("● log");
    assert!(fs::metadata(&file).unwrap().len() <= 1 << 20);

    server.ok(&["plugin", "revoke", "logger", "files"]);
    client.prefix("L");
    let log = || Some(server.ok(&["plugin", "logs", "logger"])).filter(|log| log.matches("Not logging").count() == 2);
    assert_has(eventually("the second notice", log).lines().last().unwrap(), "logger has no files grant");
}
