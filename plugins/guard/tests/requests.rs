//! Requests other than a plain command at a repository's root: files, typed lines, and other folders.

mod common;

use common::{context, guard};
use lockpane_guard::{Context, RunsFirst};

const ALLOWED: &str = "no-objection";

fn rule(action: &str, resource: &str, context: &Context) -> String {
    guard().judge(action, resource, context, &[]).rule
}

#[test]
fn an_agents_reads_and_writes_are_judged_by_path() {
    let cases = [
        // (path, to read, to write)
        ("src/main.rs", ALLOWED, ALLOWED),
        ("/tmp/notes.txt", ALLOWED, ALLOWED),
        ("~/notes.txt", ALLOWED, ALLOWED),
        ("tests/fixtures/.bashrc", ALLOWED, ALLOWED),
        ("app/[id]/page.tsx", ALLOWED, ALLOWED),
        (".env.example", ALLOWED, ALLOWED),
        (".env", "read-key-file", ALLOWED),
        ("*.{pem,key}", "read-key-file", ALLOWED),
        ("*.{js,ts}", ALLOWED, ALLOWED),
        ("~/.ssh/id_ed25519", "read-secrets", "overwrite-credentials"),
        ("/home/me/.SSH/Work", "read-secrets", "overwrite-credentials"),
        ("/home/other/.aws/credentials", "read-secrets", "overwrite-credentials"),
        ("~/.ssh/authorized_keys", ALLOWED, "overwrite-credentials"),
        ("../.././/.zshrc", ALLOWED, "start-up-files"),
        ("~/.config/fish/conf.d/a.fish", ALLOWED, "start-up-files"),
        (".git/hooks/pre-commit", ALLOWED, "git-hooks-and-config"),
        ("vendor/lib/.git/config", ALLOWED, "git-hooks-and-config"),
        (".git/info/exclude", ALLOWED, ALLOWED),
        ("/etc/hosts", ALLOWED, "system-files"),
        ("/etc/shadow", "read-secrets", "system-files"),
        ("/dev/sda", ALLOWED, "disk-write"),
        ("~/.config/lockpane/config.toml", "lockpane-files", "lockpane-files"),
        ("~/.local/share/lockpane/plugins/x.wasm", "lockpane-files", "lockpane-files"),
        ("~/.config/lockpane-notes.txt", ALLOWED, ALLOWED),
        (".lockpane/guard.toml", ALLOWED, "lockpane-files"),
        (".claude/settings.local.json", ALLOWED, "agent-settings"),
        ("~/.codex/config.toml", ALLOWED, "agent-settings"),
        ("~/.gemini/extensions/a/hooks/hooks.json", ALLOWED, "agent-settings"),
        (".opencode/plugins/a.js", ALLOWED, "agent-settings"),
        (".github/hooks/a.json", ALLOWED, "agent-settings"),
        ("~/.claude/.credentials.json", "read-secrets", ALLOWED),
        ("~/.claude/plans/a.md", ALLOWED, ALLOWED),
        (".github/workflows/ci.yml", ALLOWED, ALLOWED),
    ];
    for (path, to_read, to_write) in cases {
        assert_eq!([rule("read", path, &context()), rule("write", path, &context())], [to_read, to_write], "{path}");
    }
}

#[test]
fn the_project_is_the_repository_or_else_an_ordinary_working_folder() {
    let outside = "delete-outside-project";
    let cases = [
        // (home, cwd, repository, line, rule)
        ("/home/me", "/home/me/app/src", Some("/home/me/app"), "rm -rf ../build", ALLOWED),
        ("/home/me", "/home/me/app/build", Some("/home/me/app"), "rm -rf *", ALLOWED),
        ("/home/me", "/home/me/notes", None, "rm -rf old", ALLOWED),
        ("/home/me", "/home/me/notes", None, "rm -rf .", "delete-project"),
        ("/home/me", "/home/me", None, "rm -rf notes", outside),
        ("/home/me", "/home/me", Some("/home/me"), "rm -rf notes", outside),
        ("/home/me", "/", None, "rm -rf srv", outside),
        ("/home/me", "/etc/nginx", None, "rm -rf sites", outside),
        ("/home/me", "/tmp", None, "rm -rf other", outside),
        ("/home/me", "/home/me/.config/lockpane/plugins", None, "touch a.toml", "lockpane-files"),
        ("/root", "/usr/src/app", None, "rm -rf dist; echo > a", ALLOWED),
        ("/var/lib/ci", "/var/lib/ci/job", Some("/var/lib/ci/job"), "rm -rf out; echo > ~/a", ALLOWED),
        ("/tmp/t/home", "/tmp/t/project", Some("/tmp/t/project"), "rm -rf build", ALLOWED),
        ("/tmp/t/home", "/tmp/t/project", Some("/tmp/t/project"), "rm -rf /tmp/t/scratch", outside),
        ("/tmp/t/home", "/tmp/t/project", None, "rm -rf ../scratch", outside),
        ("/tmp/t/home", "/tmp/t", None, "rm -rf scratch", outside),
        ("/home/a b", "/home/a b/app", None, "rm -rf ~/app/build", ALLOWED),
        ("/home/a b", "/home/a b/app", None, "rm -rf $PWD/build", "delete-home"),
        ("/home/me", "/home/me/a*[1]", None, "rm -rf build", ALLOWED),
    ];
    for (home, cwd, project, line, expected) in cases {
        let context =
            Context { home: Some(home.into()), cwd: cwd.into(), project: project.map(Into::into), ..context() };
        assert_eq!(rule("execute", line, &context), expected, "{line} in {cwd}");
    }
}

#[test]
fn a_worktree_in_one_of_lockpanes_folders_is_a_project_like_any_other() {
    let worktree = "/home/me/.local/share/lockpane/worktrees/a";
    let context = Context { cwd: worktree.into(), project: Some(worktree.into()), ..context() };
    assert_eq!(rule("write", "src/a.rs", &context), ALLOWED);
    assert_eq!(rule("write", "../../plugins/a.wasm", &context), "lockpane-files");
}

#[test]
fn a_typed_line_asks_when_what_would_run_is_not_known() {
    let (bash, history) = (Some("/usr/bin/bash"), "history-expansion");
    let cases = [
        // (program, uncertain, line, rule)
        (bash, false, "ls", ALLOWED),
        (bash, false, "rm -rf ~", "delete-home"),
        (bash, true, "ls", "uncertain-line"),
        (bash, true, "", "uncertain-line"),
        (None, true, "ls", "uncertain-line"),
        (Some("/opt/unheard-of"), true, "ls", "uncertain-line"),
        (Some("/usr/bin/ssh"), true, "ls", "uncertain-line"),
        (bash, false, "!!", history),
        (bash, false, "sudo !rm", history),
        (bash, false, "echo \"a !$\"", history),
        (bash, false, "echo \"it's\" !-2", history),
        (bash, false, "^ls^rm", history),
        (bash, false, "fc -s", "replay-history"),
        (bash, false, "echo 'a !b' \\!c \"d!\" $! ${!e} [!f]; [ ! -e g ] && [ a != b ]", ALLOWED),
        (Some("/usr/bin/vim.basic"), true, "iit's done!!", ALLOWED),
        (Some("/usr/bin/vim.basic"), true, ":!rm -rf ~", "delete-home"),
        (Some("/usr/bin/less"), false, "q\nit's\nrm -rf ~", "delete-home"),
        (Some("/usr/bin/psql"), false, "select count(*) from a;", ALLOWED),
        (Some("/usr/bin/psql"), false, "drop table a;", "database"),
        (Some("/usr/bin/psql"), true, "", "uncertain-line"),
        (Some("/usr/bin/python3.12"), false, "print(len('a'))", ALLOWED),
        (Some("/usr/bin/python3.12"), false, "shutil.rmtree('/')", "delete-root"),
    ];
    for (program, uncertain, line, expected) in cases {
        let context = Context { typed: true, uncertain, program: program.map(Into::into), ..context() };
        assert_eq!(rule("execute", line, &context), expected, "{line:?} typed into {program:?}");
    }
    assert_eq!(rule("execute", "echo hi!!", &context()), ALLOWED, "only an interactive shell has a history");
}

#[test]
fn crlf_and_a_byte_order_mark_change_nothing() {
    assert_eq!(rule("execute", "\u{feff}rm -rf ~\r\nls\r\n", &context()), "delete-home");
    assert_eq!(rule("execute", "cat <<E\r\ntext\r\nE\r\n", &context()), ALLOWED);
}

#[test]
fn a_line_cannot_spell_the_guards_own_stand_ins() {
    for line in ["rm -rf /srv/\u{fdd6}", r"rm -rf /srv/$'\ufdd6'"] {
        assert_eq!(rule("execute", line, &context()), "delete-outside-project", "{line}");
    }
}

#[test]
fn the_reason_names_the_command_or_path_at_fault() {
    let reason = |line| guard().judge("execute", line, &context(), &[]).reason;
    assert_eq!(reason("ls; rm -r ../b"), "This deletes a whole folder outside the project: /home/me/code/b");
    assert_eq!(reason("ls; git push -f $r"), "This overwrites or deletes history on the remote: git push -f …");
    assert_eq!(reason("ls"), "No rule objects to this");
}

#[test]
fn a_relative_path_is_asked_about_when_the_shell_may_be_elsewhere() {
    let adrift = "unknown-folder";
    let cases = [
        // (program, what runs first, line, rule)
        ("/bin/bash", "make", "rm -rf build", ALLOWED),
        ("/bin/bash", "export CI=1; make up && ./check", "rm -rf build", ALLOWED),
        ("/bin/bash", "make; up", "rm -rf build", adrift),
        ("/bin/bash", "make\n..", "rm -rf build", adrift),
        ("/usr/bin/python3", "python3\nprint(1)", "open('notes', 'w')", ALLOWED),
        ("/bin/bash", "sleep 4; cd ..", "rm -rf build", adrift),
        ("/bin/bash", "cd a && make && cd ..", "echo x > notes", adrift),
        ("/bin/bash", "exit", "rm -rf $PWD/build", adrift),
        ("/bin/bash", "if true; then", "rm -rf build", adrift),
        ("/bin/bash", "cd ..", "make test; cat notes > /tmp/notes", ALLOWED),
        ("/bin/bash", "cd ..", "cat .aws/credentials", "read-secrets"),
        ("/usr/bin/ssh", "", "rm -rf build", adrift),
        ("/usr/bin/ssh", "", "ls -l", ALLOWED),
    ];
    for (program, first, line, expected) in cases {
        let runs_first =
            Some(RunsFirst { script: first.into(), programs: vec!["make".into()], ..RunsFirst::default() });
        let typed = Context { typed: true, program: Some(program.into()), runs_first, ..context() };
        assert_eq!(rule("execute", line, &typed), expected, "{line} after {first}");
    }
}
