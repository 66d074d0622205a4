//! `--remote`, with scripts in place of ssh. Each joins its words for a shell, as ssh does.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use lockpane_protocol::stream::{Down, Ending, push_bytes, push_message};
use serde_json::json;

use crate::plugins_probe::{assert_has, probe};
use crate::support::{BINARY, Puppet, Ran, TestServer, eventually};

/// A machine on which `ssh box` reaches `far`, after running `login` there.
fn near(far: &TestServer, login: &str) -> TestServer {
    let near = TestServer::new();
    let env = shell_words::join(far.env.iter().map(|(name, value)| format!("{name}={value}")));
    let skip_options = r#"printf '%s\n' "$@" >~/ssh-words; until [[ $1 == box ]]; do shift || exit 255; done; shift"#;
    near.script("ssh", &format!("{skip_options}; cd {}; {login}\nexec env -i {env} sh -c \"$*\"", far.env["HOME"]));
    near
}

fn there<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [&["--remote", "box"], args].concat()
}

/// A machine whose `ssh` greets as the bridge does, and then sends the file `~/frames` for every line in `~/cue`.
fn facing_an_impostor() -> TestServer {
    let near = TestServer::new().config("[remote]\npatience-seconds = 600\n[ui]\npane-clipboard = false");
    let speak = "mkfifo ~/cue; exec 3<>~/cue; echo lockpane-bridge 1; while read -r name <&3; do cat ~/$name; done";
    near.script("ssh", &format!("({speak}) & cat >~/heard; kill $!"));
    near
}

fn cue(near: &TestServer, frames: &[u8]) {
    // A real bridge says nothing after its greeting until it has had its order, which follows the login script.
    let has_order = |heard: &Vec<u8>| String::from_utf8_lossy(heard).contains("\"order\"");
    eventually("the order", || fs::read(near.path("home/heard")).ok().filter(has_order));
    let name = fastrand::u64(..).to_string();
    near.write(&format!("home/{name}"), frames);
    let mut cue = eventually("the impostor", || fs::File::options().write(true).open(near.path("home/cue")).ok());
    std::io::Write::write_all(&mut cue, format!("{name}\n").as_bytes()).unwrap();
}

fn cue_stream(near: &TestServer, messages: &[Down], drawn: &str) {
    let (mut inner, mut outer) = (Vec::new(), Vec::new());
    messages.iter().for_each(|message| push_message(&mut inner, message));
    push_bytes(&mut inner, drawn.as_bytes());
    push_bytes(&mut outer, &inner);
    cue(near, &outer);
}

#[test]
fn a_command_has_the_same_output_and_status_there_as_here() {
    let far = TestServer::start();
    let near = near(&far, "echo Welcome; printf 'no line break'; echo grumble >&2");
    let commands: [&[&str]; 8] = [
        &["list-tabs"],
        &["list-workspaces", "--json"],
        &["run", "-t", "1", "echo out; (exit 7)"],
        &["wait", "-t", "1", "--exit", "--timeout", "0.01"],
        &["kill-pane", "-t", "99", "--json"],
        &["list-panes", "--no-such-flag"],
        &["-s", "other", "info"],
        &["spawn", "--help"],
    ];
    for command in commands {
        let (here, there) = (far.run(command), near.run(&[command, &["--remote=box"]].concat()));
        assert_eq!((there.status, there.stdout, there.stderr), (here.status, here.stdout, here.stderr), "{command:?}");
    }
    assert_eq!(near.paths().session_names(), [""; 0]);
}

#[test]
fn arguments_arrive_exactly_and_no_shell_reads_them() {
    let far = TestServer::start();
    let near = near(&far, "");
    let words =
        ["", " a  b ", "$(touch pwned)", "`touch pwned`", "'\";touch pwned;#", "a\nb", "*", "~", "--remote", "é\\"];
    let record = ["new-tab", "--", "sh", "-c", r#"printf '<%s>' "$@" >part; mv part words"#, "sh"];
    near.ok(&there(&[&record[..], &words].concat()));
    let seen = eventually("the words", || fs::read_to_string(far.path("home/words")).ok());
    assert_eq!(seen, words.map(|word| format!("<{word}>")).concat());
    assert!(!far.path("home/pwned").exists());
    assert_eq!(fs::read_to_string(near.path("home/ssh-words")).unwrap(), "-T\nbox\nsh\n");

    let not_text = Ran::from(near.command(&there(&["spawn"])).arg(OsStr::from_bytes(b"\xff")).output().unwrap());
    assert_has(not_text.stderr, "is not UTF-8");
}

#[test]
fn a_host_is_never_an_option_or_a_command() {
    let near = near(&TestServer::new(), "");
    for host in ["-oProxyCommand=x", "-V", "me@-V", "a b", "a;b", "$(a)", "a\nb", ""] {
        assert_has(near.fails(2, &["--remote", host, "ls"]), "give a host such as");
    }
    assert_has(near.fails(2, &["ls", "--remote"]), "a value is required");
    assert_has(near.fails(2, &["ls", "--remote-command", "ssh"]), "--remote <HOST>");
    assert!(!near.path("home/ssh-words").exists());
}

#[test]
fn input_goes_to_a_command_that_reads_it_and_is_left_by_one_that_does_not() {
    let far = TestServer::start();
    let near = near(&far, "");
    let check = ["policy", "check", "--jsonl", "--cwd", "/"];
    let lines =
        format!("{}\n{}\n", json!({ "command": "ls", "padding": "x".repeat(1 << 20) }), json!({ "command": "id" }));
    let judged = near.run_with_input(&there(&check), &lines).stdout;
    assert_eq!((judged.lines().count(), &judged), (2, &far.run_with_input(&check, &lines).stdout));

    let script =
        near.script("each", r#"printf '1\n2\n' | while read -r n; do lockpane --remote box notify $n; echo $n; done"#);
    let ran = Ran::from(std::process::Command::new(script).env_clear().envs(&near.env).output().unwrap());
    assert_eq!(ran.stdout, "1\n2\n");
}

#[test]
fn a_question_is_asked_at_this_terminal() {
    let far = TestServer::new();
    let near = near(&far, "");
    let mut client = near.in_terminal(100, 60, &there(&["integrate", "gemini"]));
    client.wait_for_text("Make this change? [y/N]");
    client.type_line("y");
    assert_eq!(client.wait_for_exit(), 0);
    assert_has(client.text(), "[y/N] y\nInstalled the hooks");
}

#[test]
fn a_command_ends_with_its_caller_and_is_not_repeated_when_it_is_cut_off() {
    let far = TestServer::start();
    far.install(probe(), &["commands"]);
    let near = near(&far, "echo $$ >>~/logins");
    let held = near.spawn(&there(&["probe", "hold"]));
    far.wait_for_log("holding");
    drop(held);
    far.wait_for_log("cancelled");

    let listening = near.spawn(&there(&["listen", "--after", "0"]));
    listening.next_line();
    let logins = || fs::read_to_string(near.path("home/logins")).unwrap();
    let shell = logins().lines().last().unwrap().parse().unwrap();
    for pid in lockpane_system::os::family(shell, usize::MAX, |_| true) {
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_raw(pid as i32).unwrap(),
            rustix::process::Signal::KILL,
        );
    }
    let ran = listening.finish();
    assert_eq!((ran.status, logins().lines().count()), (1, 2));
    assert_has(ran.stderr, "lost the connection to box");
}

#[test]
fn any_command_can_stand_in_for_ssh_by_flag_or_config() {
    let far = TestServer::start();
    let near = TestServer::new();
    // As `docker exec` does, it runs its words with no shell.
    let enter = format!(r#"echo "$1 $2" >~/entered; shift 2; LOCKPANE_HOME={} exec "$@""#, far.env["LOCKPANE_HOME"]);
    near.script("enter", &enter);
    let cases: [(&str, &[&str], &str); 3] = [
        ("", &["--remote-command", "enter {host}:1 --"], "box:1 --\n"),
        ("[remote]\ncommand = 'enter -i'", &[], "-i box\n"),
        ("[remote]\ncommand = 'false'\nhosts.box.command = ['enter', 'a b']", &[], "a b box\n"),
    ];
    for (config, flags, expected) in cases {
        near.write("lp/config.toml", config);
        assert_eq!(near.json(&there(&[flags, &["info"]].concat()))["server_pid"], far.json(&["info"])["server_pid"]);
        assert_eq!(fs::read_to_string(near.path("home/entered")).unwrap(), expected);
    }
}

#[test]
fn what_is_wrong_at_the_other_end_is_named_with_the_next_step() {
    let far = TestServer::new();
    far.script("old", "echo 'error: there is no command `__bridge`' >&2; exit 2");
    far.script("new", "echo lockpane-bridge 2 9.0.0; cat >/dev/null");
    let cases: [(&str, &[&str], &str); 9] = [
        ("", &["--remote-program", "~/no such"], "cannot find ~/no such on box; install lockpane there, or say where"),
        ("", &["--remote-program", "old"], "the lockpane on box is too old for --remote; upgrade it"),
        ("", &["--remote-program", "new"], "lockpane 9.0.0 on box cannot talk to this one"),
        ("", &["--remote-command", "no-such-ssh"], "cannot run `no-such-ssh`"),
        (
            r"printf 'no route\033[21t\n' >&2; exit 255",
            &[],
            "cannot reach box: no route\\e[21t\ncheck that `ssh -T box",
        ),
        ("echo 'Permission denied (password).' >&2; exit 255", &[], "or ssh-agent"),
        ("exit 9", &[], "ended without a word (exit status: 9)"),
        ("exec yes", &[], "printed over 1 MiB at login"),
        (r"printf 'lockpane-bridge 1\r\n'", &[], "gives box a terminal"),
    ];
    for (login, flags, expected) in cases {
        assert_has(near(&far, login).fails(1, &there(&[flags, &["ls"]].concat())), expected);
    }
    let mut client = near(&far, "").in_terminal(120, 24, &there(&["-s", "work", "attach"]));
    assert_eq!(client.wait_for_exit(), 1);
}

#[test]
fn lockpane_is_found_where_cargo_puts_it() {
    let mut far = TestServer::new();
    far.env.insert("PATH".into(), "/usr/bin:/bin".into());
    fs::create_dir_all(far.path("home/.cargo/bin")).unwrap();
    std::os::unix::fs::symlink(BINARY, far.path("home/.cargo/bin/lockpane")).unwrap();
    assert_eq!(near(&far, "").json(&there(&["ls"])), json!([]));
}

#[test]
fn an_attached_client_brings_its_keys_and_none_of_its_login() {
    let mut far = TestServer::new().config("keys.prefix = 'C-x'");
    far.env.insert("DISPLAY".into(), "far".into());
    let mut near = near(&far, "").config("[keys]\nprefix = 'C-a'\nprefixed.v = 'split-right'");
    near.env.extend(["DISPLAY", "SSH_AUTH_SOCK"].map(|name| (name.into(), "near".into())));
    let mut client = near.in_terminal(120, 24, &there(&["-s", "work"]));
    client.wait_for_text("test$");
    client.type_line(r#"echo "<$DISPLAY,$SSH_AUTH_SOCK,${PWD##*/}>""#);
    client.wait_for_text("<far,,home>");
    far.write("lp/config.toml", "keys.prefix = 'C-y'");
    far.ok(&["-s", "work", "reload-config"]);
    client.send("\x01v");
    client.wait_for("two shells", |screen| screen.lines().any(|line| line.matches("test$").count() == 2));
    client.send("\x01d");
    assert_eq!(client.wait_for_exit(), 0);
    assert_has(client.text(), "[detached from session work on box]");
}

#[test]
fn a_client_comes_back_to_its_own_tab_when_the_server_there_is_replaced() {
    let far = TestServer::start();
    far.open(&["new-tab", "-d", "--", "sh", "-c", "echo second tab; exec cat"]);
    let near = near(&far, "echo >>~/logins");
    let (local, client) = (far.attach_to_prompt(100, 24), near.in_terminal(100, 24, &there(&["attach"])));
    client.wait_for_text("test$");
    client.prefix("n");
    client.wait_for_text("second tab");
    local.type_line("echo first $((6 * 7))");
    local.wait_for_text("first 42");

    far.ok(&["restart-server"]);
    far.type_line(2, "afterwards");
    client.wait_for_text("afterwards");
    assert_eq!(fs::read_to_string(near.path("home/logins")).unwrap(), "\n\n");
}

#[test]
fn the_clipboard_and_links_are_this_machines() {
    let far = TestServer::new();
    let near = near(&far, "");
    near.script("pbcopy", "cat >~/clipboard");
    for opener in ["xdg-open", "open"] {
        near.script(opener, "echo \"$1\" >>~/opened");
    }
    let puppet = Puppet::open(&far, &["start"]);
    let client = near.in_terminal(120, 24, &there(&["attach"]));
    puppet.show(&client, "\r\nhttps://a.test/ https://b.test/ \x1b]8;;file:///etc/passwd\x07secrets\x1b]8;;\x07");
    puppet.write("\x1b]52;c;aGk=\x07");
    assert_eq!(client.next_copy(), "hi");
    client.wait_for_text("Copied 2 characters with pbcopy");

    client.click(16, client.find("secrets"));
    client.wait_for_text("That file is on the other machine");
    let opened =
        |all: &str| eventually(all, || fs::read_to_string(near.path("home/opened")).ok().filter(|it| it == all));
    client.click(16, client.find("a.test"));
    opened("https://a.test/\n");
    client.click(2, client.find("b.test"));
    client.click(0, client.find("Open https://b.test"));
    opened("https://a.test/\nhttps://b.test/\n");
}

#[test]
fn all_that_an_honest_server_draws_gets_through() {
    let server = TestServer::new();
    let puppet = Puppet::open(&server, &["start"]);
    let client = server.in_terminal(80, 24, &["attach", "--relay"]);
    let styles =
        "\x1b[1;4:3;58;2;1;2;3;48;5;99m编👩‍💻\x1b]8;;https://a.test\x07a\x1b]8;;\x07\x1b[5 q\x1b[?1003h\x1b[>31u";
    puppet.show(&client, format!("{styles}\x07\x1b]52;c;aGk=\x07"));
    client.send("\x1b[O");
    server.ok(&["notify", "done"]);
    client.prefix("?");
    client.wait_for_text("Split right");
    let mut filter = lockpane::client::OutputFilter::for_screen();
    filter.lets_clipboard_through = true;
    client.wait_until("a whole frame to pass unchanged", |outer| {
        (filter.apply(&outer.bytes) == outer.bytes).then_some(())
    });
}

#[test]
fn a_hostile_server_gets_nothing_from_this_machine() {
    let mut near = facing_an_impostor();
    near.env.insert("EDITOR".into(), "private".into());
    for tool in ["xdg-open", "open", "pbcopy"] {
        near.script(tool, "echo \"${1:-$(cat)}\" >>~/obeyed");
    }
    let mut client = near.in_terminal(80, 24, &there(&[]));
    let mut attached = Vec::new();
    push_message(&mut attached, &json!({ "attached": { "session": "\x1b[21t" } }));
    cue(&near, &attached);
    let open = |link: &str| Down::Open(link.into());
    let sequences = "\x1b[c\x1b]52;c;?\x07\x1b]52;c;aGk=\x07\x1b[21t\x1b]1337;File=:YQ==\x07";
    cue_stream(&near, &[open("https://unasked.test"), Down::Copy("unasked".into())], &format!("{sequences}drawn"));
    client.wait_for_text("drawn");

    // A click inside a paste is text.
    client.send("\x1b[200~\x1b[<16;1;1M\x1b[201~");
    let heard = || String::from_utf8_lossy(&fs::read(near.path("home/heard")).unwrap()).into_owned();
    eventually("the paste", || heard().contains("[201~").then_some(()));
    cue_stream(&near, &[open("https://pasted.test")], " again");
    client.wait_for_text("drawn again");

    client.click(16, (7, 7));
    eventually("the click", || heard().contains("[<16;8;8M").then_some(()));
    cue_stream(&near, &[open("https://clicked.test"), open("https://second.test")], "");
    let obeyed = || fs::read_to_string(near.path("home/obeyed")).unwrap_or_default();
    eventually("the link", || obeyed().ends_with('\n').then_some(()));
    cue_stream(&near, &[Down::End(Ending::Detached)], "");
    assert_eq!(client.wait_for_exit(), 0);

    assert_eq!(obeyed(), "https://clicked.test\n");
    let written = client.with(|outer| String::from_utf8_lossy(&outer.bytes).into_owned());
    assert!(!["\x1b]52", "\x1b[21t", "\x1b]1337"].iter().any(|sequence| written.contains(sequence)), "{written:?}");
    assert!(!heard().contains("private") && !heard().contains(&near.env["HOME"]), "{}", heard());
}

#[test]
fn a_hostile_commands_output_is_only_text_on_a_terminal() {
    let near = facing_an_impostor();
    let mut client = near.in_terminal(80, 24, &there(&["ls"]));
    let mut frames = Vec::new();
    push_bytes(&mut frames, b"a\x1b]52;c;?\x07b");
    push_message(&mut frames, &json!({ "stderr": b"c\x1b[21td" }));
    push_message(&mut frames, &json!({ "exit": 5 }));
    cue(&near, &frames);
    assert_eq!((client.wait_for_exit(), client.with(|outer| outer.bytes.clone())), (5, b"abcd".into()));
}

#[test]
fn a_pane_is_still_a_pane_beyond_the_bridge() {
    let server = TestServer::start();
    server.script("here", "shift; exec \"$@\"");
    let answer = |verb: &str| {
        let request = server.next_approval();
        server.ok(&[verb, &request["id"].to_string()]);
        request
    };
    let line = "lockpane --remote box --remote-command here kill-server; echo status $?";
    server.type_line(1, line);
    let request = answer("deny");
    assert_eq!(request["action"], "use-remote");
    assert_eq!(request["resource"], "here box lockpane kill-server");
    server.wait_for(1, "status 3");

    // Files of its own spare it the first question, and change nothing about who it is.
    server.script("here", &format!("shift; LOCKPANE_HOME={} exec \"$@\"", server.env["LOCKPANE_HOME"]));
    server.type_line(1, &format!("clear; LOCKPANE_HOME=~/own {line} again"));
    let request = answer("deny");
    assert_eq!((&request["action"], &request["subject"]), (&json!("kill-server"), &json!("pane:1")));
    server.wait_for(1, "status 3 again");
}
