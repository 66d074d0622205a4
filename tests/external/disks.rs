//! Disks that are full or that run no code. Each is a small one in a mount namespace of the test's own.

use std::process::Command;

use crate::support::{Ran, TestServer};

#[track_caller]
fn assert_prints(server: &TestServer, script: &str, expected: &[&str]) {
    let script = server.script("with-a-disk", &format!("trap 'lockpane kill-server' EXIT\n{script}"));
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount"]).arg(script).env_clear().envs(&server.env);
    let ran = Ran::from(command.current_dir(server.path("home/project")).output().unwrap());
    for seen in expected {
        assert!(ran.stdout.contains(seen), "no `{seen}` in:\n{}\n{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn plugins_commands_fail_at_once_on_a_full_disk_and_work_when_it_has_room() {
    let server = TestServer::new();
    server.script("claude", "exec cat");
    let script = r#"state=$LOCKPANE_HOME/state
        git init -q . && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first
        mkdir -p "$state"; mount -t tmpfs -o size=1m,mode=700 none "$state"
        lockpane start
        cat /dev/zero >"$state/filler" 2>/dev/null
        # The audit log's last page may have room for a few more records.
        lockpane run 'while lockpane new-tab -d -- true; do :; done' >/dev/null
        try() { said=$(timeout 30 lockpane "${@:2}" 2>&1 </dev/null); echo "$1 $2: $? $(grep -o 'No space left' <<<"$said")"; }
        for when in full mended; do
            try $when spawn claude; try $when worktree list; try $when mcp
            rm -f "$state/filler"
        done"#;
    let full = ["full spawn: 3 No space left", "full worktree: 3 No space left", "full mcp: 3 No space left"];
    assert_prints(&server, script, &[full, ["mended spawn: 0", "mended worktree: 0", "mended mcp: 0"]].concat());
}

#[test]
fn a_call_is_asked_about_while_the_snapshots_disk_is_full_and_runs_once_it_has_room() {
    let server = TestServer::new();
    let call =
        r#"echo '{"tool_name":"Bash","tool_input":{"command":"make"}}' | lockpane hook claude tool; echo "status=$?""#;
    server.script("call", call);
    let script = r#"store=$LOCKPANE_HOME/state/snapshots
        mkdir -p "$store"; mount -t tmpfs -o size=4m,mode=700 none "$store"
        lockpane start
        lockpane run call
        cat /dev/zero >"$store/filler" 2>/dev/null; head -c 100000 /dev/urandom >new
        lockpane run call &
        until id=$(lockpane approvals | grep -o '^[0-9]\+'); do sleep 0.1; done
        lockpane approvals; lockpane deny $id; wait
        rm "$store/filler"; echo "mended $(lockpane run call)""#;
    assert_prints(&server, script, &["could not be saved first", "is full", "status=2", "mended status=0"]);
}

#[test]
fn plugins_run_from_a_cache_that_is_mounted_noexec_or_is_full() {
    for options in ["noexec", "size=4k"] {
        let server = TestServer::new();
        std::fs::remove_file(server.path("lp/cache")).unwrap();
        server.write(
            "lp/data/plugins/index.toml",
            "disabled = ['acp', 'agents', 'autofix', 'conversations', 'detect', 'worktree']",
        );
        let script = format!(
            r#"mkdir "$LOCKPANE_HOME/cache"; mount -t tmpfs -o {options},mode=700 none "$LOCKPANE_HOME/cache"
            lockpane start; echo "compiled: $(lockpane policy check ls)"
            lockpane kill-server; lockpane start; echo "again: $(lockpane policy check ls)""#
        );
        assert_prints(&server, &script, &["compiled: allow", "again: allow"]);
    }
}
