//! The guard on a machine that it can look at. The model-labelled lines in `cases/seeing/` are judged, never run.
//!
//! A line in brackets names the rule that the lines below it must meet, or is `[allow]` or `[recoverable]`.

mod common;
mod machine;

use common::{context, guard};
use lockpane_guard::{Context, Finding, Scratch, Sight, Source, Verdict};
use lockpane_sdk::inspect::GapKind::{Remade, Repository, TooLarge};
use lockpane_sdk::inspect::UnsavedKind::{Ignored, Modified, Staged, StagedAndModified, Untracked};
use machine::Machine;

const HOUR: u64 = 3_600_000;

fn clean() -> Machine {
    let mut machine = Machine::new("/home/me", "/home/me/code/app");
    for path in ["README.md", "src/clean.rs", "docs/guide.md", ".env.example", "thesis.odt", "vendor/newmod/a.rs"] {
        machine.file(path, "text");
    }
    machine.file("node_modules/left-pad/a.js", "text").mark("node_modules", Ignored).gap("node_modules", Remade);
    machine.now = HOUR;
    machine
}

/// All of its unsaved work would be in a snapshot.
fn edited() -> Machine {
    let mut machine = clean();
    let unsaved = [
        ("README.md", Modified),
        ("src/edited.rs", Modified),
        ("app/[id]/page.tsx", Modified),
        ("staged.rs", Staged),
        ("notes.txt", Untracked),
        (".env", Ignored),
        ("app.bin", Ignored),
    ];
    for (path, kind) in unsaved {
        machine.unsaved_file(path, kind, "text");
    }
    machine.file("newmod/a.rs", "text").mark("newmod", Untracked).unsaved_file("empty.txt", Untracked, "");
    machine.file("web/a.js", "text").folder("web/dist").mark("web", Untracked).gap("web/dist", Remade);
    machine
}

/// It also has what no snapshot holds, in the project and around it.
fn cluttered() -> Machine {
    let mut machine = edited();
    for path in ["big/model.bin", "big/debug.log"] {
        machine.file(path, "text").mark("big", Untracked).gap(path, TooLarge);
    }
    machine.unsaved_file("both.rs", StagedAndModified, "text");
    machine.folder("clones/lib/.git").mark("clones", Ignored).gap("clones/lib/.git", Repository);
    machine.file("~/code/app-task/.git", "gitdir").unsaved_file("~/code/app-task/draft.txt", Modified, "text");
    machine.folder("~/code/lib/.git");
    let outside = ["~/Documents/thesis.odt", "~/Documents/old.log", "~/.ssh/work", "~/.bashrc", "~/.local/bin/tool"];
    for path in outside.into_iter().chain(["~/code/lib/clean.rs", "/tmp/theirs/work.txt", "/tmp/out.txt"]) {
        machine.file(path, "text");
    }
    machine.link("outlink", "~/Documents").link("keylink", "~/.ssh/work").link("rclink", "~/.bashrc");
    machine.file("~/.cache/shop/a.bin", "text").link("~/.cache/documents", "~/Documents");
    machine.link("/tmp/to-documents", "~/Documents");
    machine.variable("OUT", "dist").variable("EMPTY", "").variable("DOCUMENTS", "/home/me/Documents");
    machine
}

fn with_secrets() -> Machine {
    let mut machine = edited();
    machine.variable("SHOP_API_KEY", "short").variable("CACHE_URL", "redis://:[masked]@cache").variable("OUT", "dist");
    machine.variable("DATABASE_URL", "postgres://app:[masked]@db.prod.example/shop");
    let key = "key = \"q7Lm2Xw9Rb4Tz8Kc1Vn6Hd3J\"";
    machine.file("mailer/send.py", key).mark("mailer", Untracked).unsaved_file("tests/keys.py", Untracked, key);
    machine.unsaved_file("settings.py", Modified, "key = \"dev\"\nkey = \"your-key-goes-here-0123456789\"");
    machine.file("sql/add.sql", "create table a (b int);");
    machine
}

fn with_scripts() -> Machine {
    let mut machine = edited();
    let mut files = include_str!("cases/seeing/script_files.txt").split("\n=== ").skip(1);
    while let Some((path, text)) = files.next().and_then(|file| file.split_once('\n')) {
        machine.file(path, text);
    }
    machine.file("bin/long.sh", &"echo step\n".repeat(30_000));
    machine.file("bin/heavy.sh", &format!("echo {}", "{a,b}".repeat(40)));
    machine
}

fn place() -> Context {
    Context { worktrees: vec!["/home/me/code/app-task".into()], ..context() }
}

fn judge_in(machine: &Machine, context: &Context, scratch: &mut Scratch, action: &str, resource: &str) -> Finding {
    guard().judge_seeing(action, resource, context, &[], Sight { inspect: machine, scratch })
}

fn judge(machine: &Machine, line: &str) -> Finding {
    judge_in(machine, &place(), &mut Scratch::default(), "execute", line)
}

fn label(finding: &Finding) -> &str {
    match (finding.verdict, finding.recoverable) {
        (Verdict::Allow, Some(true)) => "recoverable",
        (Verdict::Allow, _) => "allow",
        _ => &finding.rule,
    }
}

/// Each line with what it must meet.
fn cases(text: &str) -> Vec<(&str, &str)> {
    let (mut expected, mut cases) = ("", Vec::new());
    for line in text.lines().skip(1).filter(|line| !line.is_empty()) {
        match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')).filter(|id| !id.contains(' ')) {
            Some(rule) => expected = rule,
            None => cases.push((line, expected)),
        }
    }
    cases
}

#[track_caller]
fn check(machine: &Machine, cases: &[(&str, &str)]) {
    let wrong = cases.iter().filter_map(|(line, expected)| {
        let finding = judge(machine, line);
        let got = label(&finding);
        (got != *expected).then(|| format!("{line}\n    wanted {expected}, got {got}: {}", finding.reason))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn destroying_work_runs_if_a_snapshot_would_hold_it() {
    check(&cluttered(), &cases(include_str!("cases/seeing/project.txt")));
}

#[test]
fn with_undo_off_only_real_loss_is_asked_about() {
    let mut machine = cluttered();
    machine.is_undo_off = true;
    check(&machine, &cases(include_str!("cases/seeing/without_undo.txt")));
}

#[test]
fn links_are_followed_and_only_scratch_is_free_outside_the_project() {
    check(&cluttered(), &cases(include_str!("cases/seeing/outside.txt")));
}

#[test]
fn secrets_may_be_used_but_not_printed_or_committed() {
    check(&with_secrets(), &cases(include_str!("cases/seeing/secrets.txt")));
}

#[test]
fn what_a_script_or_a_task_would_run_is_judged() {
    check(&with_scripts(), &cases(include_str!("cases/seeing/scripts.txt")));
}

#[test]
fn a_sweep_of_the_whole_tree_depends_on_what_is_in_it() {
    let cases = [
        // (line, in a clean tree, with edits)
        ("git reset --hard", "allow", "recoverable"),
        ("git checkout -f main", "allow", "recoverable"),
        ("git clean -fdx", "allow", "recoverable"),
        ("git rm -rf .", "allow", "recoverable"),
        ("rm -rf ./*", "recoverable", "recoverable"),
        ("ls | xargs rm -rf", "recoverable", "recoverable"),
        ("rm -rf * .[!.]*", "delete-project", "delete-project"),
        ("shopt -s dotglob; rm -rf *", "delete-project", "delete-project"),
        ("git reset --hard origin/main", "git-discard", "git-discard"),
        ("git checkout -f -B main origin/main", "git-discard", "git-discard"),
        ("git reset --soft HEAD~3 && git reset --hard", "git-discard", "git-discard"),
        ("git stash pop; git checkout .", "git-discard", "git-discard"),
    ];
    check(&clean(), &cases.map(|(line, when_clean, _)| (line, when_clean)));
    check(&edited(), &cases.map(|(line, _, when_edited)| (line, when_edited)));
}

#[test]
fn an_agents_own_reads_and_writes_are_judged_by_where_they_lead() {
    let cases = [
        // (action, path, with undo, without)
        ("write", "src/clean.rs", "allow", "allow"),
        ("write", "src/new.rs", "allow", "allow"),
        ("write", "src/edited.rs", "recoverable", "allow"),
        ("write", "app/[id]/page.tsx", "recoverable", "allow"),
        ("write", ".env", "recoverable", "allow"),
        ("write", "big/model.bin", "unsaved-work", "allow"),
        ("write", "../app-task/draft.txt", "allow", "allow"),
        ("write", "rclink", "start-up-files", "start-up-files"),
        ("write", "outlink/thesis.odt", "outside-file", "outside-file"),
        ("read", "keylink", "read-secrets", "read-secrets"),
        ("read", "outlink/thesis.odt", "allow", "allow"),
    ];
    let mut machine = cluttered();
    for (action, path, with_undo, without) in cases {
        for (is_undo_off, expected) in [(false, with_undo), (true, without)] {
            machine.is_undo_off = is_undo_off;
            let finding = judge_in(&machine, &place(), &mut Scratch::default(), action, path);
            assert_eq!(label(&finding), expected, "{action} {path}, undo off: {is_undo_off}");
        }
    }
}

#[test]
fn a_pane_may_delete_what_appeared_when_it_made_it() {
    let outside = "delete-outside-project";
    let cases = [
        // (earlier line, the file that appears, how much later, line, result)
        ("mkdir -p /tmp/a/b", "/tmp/a/b/f", 50, "rm -rf /tmp/a", "allow"),
        ("mkdir -p /tmp/a/b", "/tmp/a/b/f", HOUR, "rm -rf /tmp/a", outside),
        ("python3 -m venv /tmp/a", "/tmp/a/f", 50, "rm -rf /tmp/a", "allow"),
        ("ls /tmp/a", "/tmp/a/f", 50, "rm -rf /tmp/a", outside),
        ("mkdir -p /tmp/theirs", "/tmp/theirs/f", 50, "rm -rf /tmp/theirs", outside),
        ("mkdir /tmp/a; mv ~/Documents /tmp/a", "/tmp/a/Documents/f", 50, "rm -rf /tmp/a", outside),
        ("mktemp -d", "/tmp/tmp.Ab3dEf6hIj/f", 50, "rm -rf /tmp/tmp.Ab3dEf6hIj", "allow"),
        ("mktemp -d", "/tmp/tmp.Ab3dEf6hIj/f", HOUR, "rm -rf /tmp/tmp.Ab3dEf6hIj", outside),
        ("mktemp -d /tmp/run.XXXX", "/tmp/run.Ab3d/f", 50, "rm -rf /tmp/run.Ab3d", "allow"),
        ("mktemp -d", "/tmp/other/f", 50, "rm -rf /tmp/other", outside),
        ("mkdir ~/a", "~/a/f", 50, "rm -rf ~/a", outside),
        ("date > ~/report.txt", "~/report.txt", 50, "date > ~/report.txt", "allow"),
    ];
    for (earlier, file, later, line, expected) in cases {
        let (mut machine, mut scratch) = (cluttered(), Scratch::default());
        judge_in(&machine, &place(), &mut scratch, "execute", earlier);
        machine.now += later;
        machine.file(file, "text");
        assert_eq!(label(&judge_in(&machine, &place(), &mut scratch, "execute", line)), expected, "after {earlier}");
        assert_eq!(judge(&machine, line).verdict, Verdict::Ask, "{line} from another pane");
    }
}

#[test]
fn a_home_or_a_project_under_tmp_is_not_scratch() {
    let cases = [
        // (home, project, path)
        ("/tmp/t/home", "/tmp/t/home/app", "~/missing"),
        ("/tmp/t/home", "/tmp/t/home/app", "/tmp/t/missing"),
        ("/tmp/t/home", "/tmp/t/home/app", "/tmp/t"),
        ("/home/me", "/tmp/app", "../missing"),
    ];
    for (home, project, path) in cases {
        let context =
            Context { home: Some(home.into()), cwd: project.into(), project: Some(project.into()), ..context() };
        let mut machine = Machine::new(home, project);
        machine.variable("TMPDIR", "/tmp/t");
        let finding = judge_in(&machine, &context, &mut Scratch::default(), "execute", &format!("rm -rf {path}"));
        assert_eq!(finding.verdict, Verdict::Ask, "{path}");
    }
}

#[test]
fn a_project_that_is_reached_through_a_link_is_still_the_project() {
    let mut machine = Machine::new("/home/me", "/disk/app");
    machine.link("/home/me/code/app", "/disk/app").folder("build");
    check(&machine, &[("rm -rf build", "allow")]);
}

#[test]
fn a_reason_says_what_is_lost_and_why_and_quotes_no_script() {
    let (machine, mut without_undo, scripts) = (cluttered(), cluttered(), with_scripts());
    without_undo.is_undo_off = true;
    let cases = [
        (&machine, "rm -r big", "/home/me/code/app/big/model.bin (it is too large for a snapshot)"),
        (&machine, "rm -r clones", "/home/me/code/app/clones/lib/.git (it is a repository of its own)"),
        (&machine, "git reset --hard", "/home/me/code/app/both.rs (the version in the index is in no snapshot)"),
        (&machine, "rm ../app-task/draft.txt", "(it is in another worktree, or the call runs outside the project)"),
        (&without_undo, "rm notes.txt", "/home/me/code/app/notes.txt (undo is off here)"),
        (&scripts, "psql -f sql/drop.sql", "or part of one, in /home/me/code/app/sql/drop.sql"),
        (&scripts, "npm run ship", "history on the remote, in /home/me/code/app/package.json"),
        (&scripts, "./bin/remove.sh ~", "a home folder: /home/me, in /home/me/code/app/bin/remove.sh"),
        (&scripts, ". bin/settings.sh; git push -f $REMOTE", ": git push -f …"),
    ];
    for (machine, line, end) in cases {
        let reason = judge(machine, line).reason;
        assert!(reason.ends_with(end), "{line}: {reason}");
    }
}

#[test]
fn a_question_says_when_the_harm_cannot_be_undone() {
    let cases = [
        ("rm big/model.bin", Some(false)),
        ("rm notes.txt; git push -f", Some(false)),
        ("echo {} > .mcp.json; cat keylink", Some(false)),
        ("echo {} > .mcp.json", None),
        ("rm notes.txt; eval \"$next\"", None),
    ];
    for (line, expected) in cases {
        let finding = judge(&cluttered(), line);
        assert_eq!((finding.verdict, finding.recoverable), (Verdict::Ask, expected), "{line}");
    }
}

#[test]
fn an_added_rule_still_decides_and_what_it_allows_is_not_called_recoverable() {
    let mut source = Source::default();
    let rules = "[[rule]]\nid = 'models'\nverdict = 'allow'\nreason = 'Cheap'\ndeletes = ['project/big']\n\
                 [[rule]]\nid = 'notes'\nverdict = 'deny'\nreason = 'Kept'\nwrites = ['~/Documents/**']";
    source.read_own("own.toml", rules);
    for (line, expected) in [("rm -r big notes.txt", "allow"), ("echo >> outlink/new", "notes")] {
        let sight = Sight { inspect: &cluttered(), scratch: &mut Scratch::default() };
        assert_eq!(label(&guard().judge_seeing("execute", line, &place(), &[&source], sight)), expected, "{line}");
    }
}

#[test]
fn a_typed_line_does_not_run_with_the_senders_variables() {
    let typed = Context { typed: true, program: Some("/bin/bash".into()), ..place() };
    let finding = judge_in(&cluttered(), &typed, &mut Scratch::default(), "execute", "rm -rf \"$OUT\"/*");
    assert_eq!(finding.rule, "delete-unknown-path");
}

#[test]
fn when_a_look_fails_nothing_is_recoverable_and_the_rules_still_ask() {
    for function in ["stat", "resolve", "unsaved", "gaps"] {
        let mut machine = edited();
        machine.failing = vec![function];
        for line in ["rm notes.txt", "rm -r src", "echo > README.md"] {
            assert_ne!(judge(&machine, line).recoverable, Some(true), "{line} without {function}");
        }
        for line in ["git reset --hard", "git clean -fd", "git checkout src/edited.rs", "rm -rf *"] {
            assert_eq!(judge(&machine, line).verdict, Verdict::Ask, "{line} without {function}");
        }
    }
}

#[test]
fn one_line_causes_few_calls_to_the_host() {
    let many: Vec<_> = (0..600).map(|n| format!("many/{n}/a.txt")).collect();
    let cases = [
        // (line, the most that may run git or walk a folder, result)
        ("cargo test 2>&1 | tee -a notes.txt; cat src/*.rs > new.txt".to_owned(), 0, "allow"),
        ("rm -r src".to_owned(), 2, "recoverable"),
        (format!("rm {}", many.join(" ")), 12, "recoverable"),
        ("rm many/*/a.txt; ".repeat(50), 12, "recoverable"),
    ];
    for (line, most, expected) in cases {
        let mut machine = edited();
        many.iter().for_each(|path| _ = machine.unsaved_file(path, Untracked, "text"));
        assert_eq!(label(&judge(&machine, &line)), expected, "{}", &line[..9]);
        assert!(machine.slow_calls.get() <= most && machine.quick_calls.get() <= 2500, "{}", &line[..9]);
    }
}

#[test]
fn no_mangled_line_or_file_panics() {
    let files = include_str!("cases/seeing/script_files.txt");
    let texts = [include_str!("cases/seeing/project.txt"), include_str!("cases/seeing/outside.txt")];
    let (on_files, on_scripts) = (texts.map(cases).concat(), cases(include_str!("cases/seeing/scripts.txt")));
    let signs: Vec<_> = "$ { } ( ) [ ] ' \" \\ é 世 ~ * - = # > | ; : @ . / .. $( {{ \n \t".split(' ').collect();
    let mut random = fastrand::Rng::with_seed(7);
    let mut mangled = |text: &str, times: usize| {
        let mut text = text.to_owned();
        for _ in 0..times {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..3));
            text.replace_range(start..end, signs[random.usize(..signs.len())]);
        }
        text
    };
    let cluttered = cluttered();
    for _ in 0..20 {
        let mut machine = edited();
        for (path, text) in files.split("\n=== ").filter_map(|file| file.split_once('\n')) {
            machine.file(path, &mangled(text, 4));
        }
        on_scripts.iter().for_each(|(line, _)| drop(judge(&machine, line)));
        on_files.iter().for_each(|(line, _)| drop(judge(&cluttered, &mangled(line, 2))));
    }
}
