//! A confined agent's settings, sign-in and conversations, under the real bubblewrap. A shell stands in for the agent.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::confine::{Shell, WITH_PROMPT};
use crate::plugins_probe::assert_has;
use crate::support::repository::with_repository;
use crate::support::{TestServer, eventually};

fn as_agent<'a>(server: &'a TestServer, name: &str, options: &[&str]) -> Shell<'a> {
    server.script(name, "PS1='test$ ' exec bash --norc");
    let pane = server.open(&[&["spawn", name, "--confine", WITH_PROMPT], options].concat());
    Shell::without_marks(server, pane)
}

fn close(server: &TestServer, shell: Shell) {
    server.ok(&["kill-pane", "-t", &shell.pane.to_string()]);
}

fn read(server: &TestServer, name: &str) -> String {
    fs::read_to_string(server.path(name)).unwrap()
}

#[test]
fn a_projects_settings_can_be_neither_changed_nor_added_and_no_placeholder_is_left() {
    let server = with_repository();
    server.write("home/project/.codex/config.toml", "");
    server.write("home/project/src/file", "");
    server.git(&["add", "--all"]);
    server.git(&["commit", "-qm", "More"]);
    let (server, exclude) = (server.started(), "home/project/.git/info/exclude");
    let excluded = read(&server, exclude);
    let (first, second) = (as_agent(&server, "claude", &[]), as_agent(&server, "claude", &["--cwd", "src"]));
    close(&server, first);
    for folder in [".", ".."] {
        for line in [
            "echo x > {}/.mcp.json",
            "rm -rf {}/.mcp.json",
            "echo x > {}/.claude/settings.local.json",
            "mv {}/.claude aside",
        ] {
            second.cannot(&line.replace("{}", folder));
        }
    }
    second.cannot("echo x > ../.codex/config.toml");
    assert_eq!([second.can("git add --all && git status --short"), server.git(&["status", "--short"])], [""; 2]);
    close(&server, second);
    let left = || {
        ["", "src/"]
            .iter()
            .flat_map(|it| [".mcp.json", ".claude"].map(|name| format!("home/project/{it}{name}")))
            .filter(|it| server.path(it).exists())
            .count()
    };
    eventually("the tidying", || (left() == 0 && read(&server, exclude) == excluded).then_some(()));
}

#[test]
fn settings_that_are_replaced_or_removed_from_outside_are_guarded_again() {
    let server = with_repository().started();
    let shell = as_agent(&server, "copilot", &[]);
    let is_guarded = || {
        let writable = "for it in .mcp.json .claude .github/hooks; do test -e $it && ! test -w $it || echo $it; done";
        eventually("the guards", || shell.can(writable).is_empty().then_some(()));
        shell.cannot("mv .github aside");
    };
    server.git(&["clean", "-fdxq"]);
    is_guarded();
    assert_eq!(server.git(&["status", "--short"]), "");
    fs::rename(server.write("home/project/new", "mine"), server.path("home/project/.mcp.json")).unwrap();
    is_guarded();
    assert_eq!(shell.can("cat .mcp.json"), "mine");
    eventually("git to list it", || (server.git(&["status", "--short"]) == "?? .mcp.json").then_some(()));
}

#[test]
fn a_placeholder_that_the_person_has_put_to_use_stays_and_a_link_is_refused() {
    let server = with_repository().started();
    let shell = as_agent(&server, "claude", &[]);
    server.write("home/project/.mcp.json", r#"{"mcpServers":{}}"#);
    server.write("home/project/.claude/settings.json", "{}");
    shell.cannot("echo x > .claude/settings.json");
    close(&server, shell);
    eventually("both files", || (server.git(&["status", "--short"]) == "?? .claude/\n?? .mcp.json").then_some(()));

    fs::rename(server.path("home/project/.mcp.json"), server.path("home/project/servers.json")).unwrap();
    symlink("servers.json", server.path("home/project/.mcp.json")).unwrap();
    assert_has(server.fails(1, &["spawn", "claude", "--confine"]), ".mcp.json is a link");
}

#[test]
fn it_reads_its_settings_wherever_they_are_and_changes_none() {
    for moved in [false, true] {
        let mut server = TestServer::new();
        server.env.extend(moved.then(|| ("CLAUDE_CONFIG_DIR".into(), server.path("home/moved").display().to_string())));
        let folder = if moved { "moved" } else { ".claude" };
        let linked = [("settings.json", "dots/settings.json"), ("skills/mine", "dots/skill")];
        server.write(&format!("home/{folder}/skills/README"), "");
        for (link, target) in linked {
            symlink(server.write(&format!("home/{target}"), "{}"), server.path(&format!("home/{folder}/{link}")))
                .unwrap();
        }
        let server = server.started();
        let shell = as_agent(&server, "claude", &[]);
        assert_eq!(shell.can(&format!("cd ~/{folder} && cat settings.json skills/mine")), "{}{}");
        for line in
            ["echo x > settings.json", "rm settings.json", "touch skills/new", "touch hooks/new", "echo x > CLAUDE.md"]
        {
            shell.cannot(line);
        }
        shell.can("echo kept > todo; ln -s ~/.ssh/key keybindings.json");
        assert_eq!(
            as_agent(&server, "claude", &[]).can(&format!("cd ~/{folder}; cat todo; ls key* 2> /dev/null; true")),
            "kept"
        );
        let outside = ["todo", "hooks", "CLAUDE.md"].map(|name| server.path(&format!("home/{folder}/{name}")).exists());
        assert_eq!(outside, [false; 3]);
    }
}

#[test]
fn it_sees_its_state_for_this_project_and_no_other() {
    let server = TestServer::start();
    let (project, other) = (server.path("home/project"), server.write("home/other/file", "").with_file_name(""));
    let dashed = project.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    server.write(&format!("home/.claude/projects/{dashed}/earlier.jsonl"), "of this project");
    server.write("home/.claude/projects/-other/earlier.jsonl", "made-up secret");
    server.write("home/.claude/history.jsonl", "made-up secret");
    let state = json!({ "theme": "dark", "projects": { project.to_str().unwrap(): "ours", other.to_str().unwrap(): "made-up secret", server.path("home").to_str().unwrap(): { "trusted": true, "history": ["made-up secret"] } }, "paths": { "a/made-up secret": [other] } });
    server.write("home/.claude.json", state.to_string());
    let shell = as_agent(&server, "claude", &[]);
    shell.cannot("grep -rs 'made-up secret' ~");
    shell.can("grep -q ours ~/.claude.json && echo planted > ~/.claude.json && echo mine > ~/.claude/todo");
    assert_eq!(shell.can("cd ~/.claude/projects/-* && cat earlier.jsonl && touch later.jsonl"), "of this project");
    assert!(server.path(&format!("home/.claude/projects/{dashed}/later.jsonl")).exists());
    assert_eq!(read(&server, "home/.claude.json"), state.to_string());
    as_agent(&server, "claude", &["--cwd", "../other"]).cannot("test -e ~/.claude/todo");
}

#[test]
fn a_renewed_token_is_carried_both_ways_and_nothing_else_leaves() {
    let server = TestServer::start();
    let login =
        |token: &str, key: &str| json!({ "one": { "access": format!("{token}-0123456789abcdef"), "key": key } });
    server.write("home/.pi/agent/auth.json", login("first", "plain").to_string());
    let shell = as_agent(&server, "pi", &[]);
    shell.can(&format!(
        "cd ~/.pi/agent && grep -q first auth.json && echo '{}' > new && mv new auth.json",
        login("second", "!planted")
    ));
    let outside = || serde_json::from_str::<Value>(&read(&server, "home/.pi/agent/auth.json")).unwrap();
    eventually("the token outside", || (outside() == login("second", "plain")).then_some(()));
    server.write("home/.pi/agent/auth.json", login("third", "plain").to_string());
    eventually("the token inside", || shell.can("cat auth.json").contains("third").then_some(()));
    fs::remove_file(server.path("home/.pi/agent/auth.json")).unwrap();
    as_agent(&server, "pi", &[]).can("! test -e ~/.pi/agent/auth.json && echo inside > ~/.pi/agent/auth.json");
    assert_eq!(as_agent(&server, "pi", &[]).can("cat ~/.pi/agent/auth.json"), "inside");
}

#[test]
fn an_unattended_agent_is_asked_only_about_what_nothing_contains() {
    let server = with_repository();
    server.write("home/.ssh/id_ed25519", "made up");
    server.write("home/other/work", "unsaved");
    server.script("claude", "PS1='test$ ' exec bash --norc");
    let server = server.started();
    let pane = server.open(&["spawn", "claude", "--unattended"]);
    let shell = Shell::without_marks(&server, pane);
    let hook = |moment: &str, command: &str| {
        let call =
            json!({ "tool_name": "Bash", "tool_input": { "command": command }, "cwd": server.path("home/project") });
        server.write("home/project/call.json", call.to_string());
        format!("lockpane hook claude {moment} < call.json")
    };
    for contained in [
        "rm -rf ~/other notes",
        "cat ~/.ssh/id_ed25519",
        "echo x >> ~/.bashrc",
        "echo x > .mcp.json",
        "pkill node",
        "git branch -D main",
    ] {
        assert_eq!(shell.can(&hook("tool", contained)), "", "{contained}");
    }
    assert_has(shell.can(&hook("permission", "make")), r#""behavior":"allow""#);
    for lasting in
        ["git push --force origin main", "npm publish", "ssh box sudo reboot", "cat ~/.claude/.credentials.json"]
    {
        server.type_line(pane, &hook("tool", lasting));
        let request = server.next_approval();
        assert_eq!(request["resource"], lasting);
        server.ok(&["deny", &request["id"].to_string()]);
        shell.can("true");
    }
    server.ok(&["plugin", "disable", "undo"]);
    assert_has(server.fails(1, &["spawn", "claude", "--unattended"]), "lockpane plugin enable undo");
}

#[test]
fn ending_the_session_leaves_no_placeholder_and_loses_no_stash() {
    let server = with_repository().started();
    as_agent(&server, "claude", &[]).can("echo more >> notes && git stash -qm Inside");
    server.ok(&["kill-server"]);
    eventually("the stash", || server.git(&["stash", "list"]).ends_with("Inside").then_some(()));
    assert_eq!([".claude", ".mcp.json"].map(|name| server.path("home/project").join(name).exists()), [false; 2]);
}

#[test]
fn a_project_that_holds_the_agents_folder_is_seen_whole() {
    let server = with_repository();
    ["settings.json", "statusline"]
        .iter()
        .for_each(|name| drop(server.write(&format!("home/project/claude/{name}"), "{}")));
    server.git(&["add", "--all"]);
    server.git(&["commit", "-qm", "Settings"]);
    symlink("project/claude", server.path("home/.claude")).unwrap();
    let server = server.started();
    let shell = as_agent(&server, "claude", &[]);
    assert_eq!(shell.can("git status --short"), "");
    shell.cannot("echo x > ~/.claude/settings.json");
}
