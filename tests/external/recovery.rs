//! Kills and restarts under real agents, and a disk that is really full.
//!
//! The only thing that a command here can delete is a scratch folder in the test's own home.

use std::cell::Cell;
use std::env;

use serde_json::{Value, json};

use crate::agents_launcher::{RealAgent, one_at_a_time};
use crate::plugins_probe::assert_has;
use crate::support::numbered::{Numbered, Tally};
use crate::support::outage::{OUTAGES, is_running};
use crate::support::{TestServer, eventually};

fn setting(name: &str, usual: u64) -> u64 {
    env::var(name).map_or(usual, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// The number of the last word that the scripted model has streamed to a pane.
fn last_word(server: &TestServer, pane: u32) -> u32 {
    let screen = server.screen(pane);
    let numbers = screen
        .split_whitespace()
        .filter_map(|word| word.strip_prefix("word")?.trim_end_matches('.').parse::<u32>().ok());
    numbers.max().unwrap_or_default()
}

/// `tests/recovery/ordeal` runs a hundred rounds of each.
#[test]
fn real_agents_work_on_through_kills_and_restarts() {
    let (rounds, seed) = (setting("LOCKPANE_TEST_ROUNDS", 2), setting("LOCKPANE_TEST_SEED", 1));
    let _turn = one_at_a_time();
    let mut server = TestServer::new();
    let home = server.write("agents/claude/home/.bashrc", "PS1='test$ '\n").parent().unwrap().to_owned();
    server.env.insert("HOME".into(), home.to_str().unwrap().into());
    let server = server.started();
    let client = server.attach_to_prompt(150, 40);

    // One streams a turn that outlasts the test. The other wants to delete a folder.
    RealAgent::install(&server, "codex");
    let claude = RealAgent::install(&server, "claude");
    let streaming = server.open(&["new-tab", "--", "codex", "--dangerously-bypass-hook-trust", "slow: 100000"]);
    let kept = claude.write_home("scratch/kept", "");
    let delete = format!("run: rm -r {}", kept.parent().unwrap().display());
    std::fs::create_dir(claude.project().join(".git")).unwrap();
    let project = claude.project();
    let asking =
        server.open(&["spawn", "claude", "--cwd", project.to_str().unwrap(), &delete, "--", "--allowedTools=Bash"]);
    let results = || {
        let log = claude.model_log();
        log.lines().filter(|line| serde_json::from_str::<Value>(line).is_ok_and(|it| it["result"].is_object())).count()
    };
    // A hook that has outlived several servers blocks its call, and the agent is then told to make it again.
    let blocked = Cell::new(0);
    let waiting_call = || {
        eventually("the call in the queue", || {
            if results() > blocked.get() {
                blocked.set(blocked.get() + 1);
                server.wait(asking, &["--until", "idle", "--until", "done"]);
                server.ok(&["prompt", "-t", &asking.to_string(), &delete]);
            }
            server.json(&["approvals"]).get(0).cloned()
        })
    };
    waiting_call();
    server.wait_for(streaming, "word1");
    let programs = [1, streaming, asking].map(|pane| server.pane(pane)["pid"].clone());
    let mut numbered = Numbered::open(&server, seed);

    for outage in OUTAGES {
        let mut tally = Tally::default();
        for _ in 0..rounds {
            assert_has(&waiting_call()["resource"], "rm -r");
            numbered.round(outage, &mut tally);
            let word = last_word(&server, streaming);
            eventually("the turn to go on", || (last_word(&server, streaming) > word).then_some(()));
            assert_eq!(server.pane(streaming)["state"], "working");
            assert!(programs.iter().all(is_running) && kept.exists());
        }
        println!("seed {seed}, {outage:?}: {tally:?}");
    }

    let (id, before) = (waiting_call()["id"].to_string(), results());
    println!("the waiting call never ran; its hook gave up and blocked it {} times", blocked.get());
    server.ok(&["approve", &id]);
    eventually("the approved call to run", || (results() > before && !kept.exists()).then_some(()));
    server.ok(&["audit", "verify"]);
    assert_eq!(server.json(&["info"])["crashes"], json!(rounds));
    client.prefix("c");
    client.type_line("echo same-$((6 * 7))");
    client.wait_for_text("same-42");
}

/// In a mount namespace of its own, the state folder is a small disk. The script prints what it sees at each step.
#[test]
fn a_full_disk_loses_nothing_that_was_saved_and_allows_nothing_that_it_cannot_audit() {
    let server = TestServer::new().config("[recovery]\nsave-history = true\n[gate.panes]\npane-input = 'always'");
    let script = server.script(
        "fill-the-disk",
        r#"set -e
        state=$LOCKPANE_HOME/state saved=$LOCKPANE_HOME/state/sessions/default
        await() { for _ in {1..1200}; do eval "$1" && return; sleep 0.05; done; echo "never: $1"; return 1; }
        shut_down() { kill "$(lockpane info | sed -n 's/^server_pid: //p')"; await '[ ! -e $LOCKPANE_HOME/run/default.sock ]'; }
        mkdir -p "$state"; mount -t tmpfs -o size=1m,mode=700 none "$state"
        trap 'lockpane kill-server' EXIT
        lockpane start; lockpane new-tab --name before; lockpane run -t 2 'echo shown-$((6 * 7))' >/dev/null
        shut_down; lockpane start
        await 'lockpane capture-pane -t 2 | grep -q shown-42'

        cat /dev/zero >"$state/filler" 2>/dev/null || true
        lockpane rename-pane -t 2 during
        await 'lockpane info | grep -q "cannot save the session.*No space left"'
        # The audit log's last page may have room for a few more records.
        lockpane run -t 1 'while lockpane send-keys -t 2 Space; do :; done' | tr -d '\n'; echo
        lockpane restart-server >/dev/null
        echo "while full: $(lockpane run -t 2 'echo typed-$((6 * 7))')"
        shut_down; lockpane start
        echo "came back: $(lockpane list-panes --json | grep -o 'before\|during' | head -1)"
        echo "history: $(lockpane capture-pane -t 2 --scrollback | grep -c shown-42)"

        rm "$state/filler"; lockpane rename-pane -t 2 after
        await 'grep -q after $saved/session.json && ! lockpane info | grep -q "cannot save"'
        lockpane run -t 1 'lockpane send-keys -t 2 Space'; lockpane audit verify; echo mended"#,
    );
    let mut command = std::process::Command::new("unshare");
    command.args(["--map-root-user", "--mount"]).arg(script).env_clear().envs(&server.env);
    let ran = crate::support::Ran::from(command.current_dir(server.path("home/project")).output().unwrap());
    for seen in ["cannot write the audit log", "while full: typed-42", "came back: before", "history: 1", "mended"] {
        assert!(ran.stdout.contains(seen), "no `{seen}` in:\n{}\n{}", ran.stdout, ran.stderr);
    }
}
