use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use crate::git::{Unsaved, unsaved};
use crate::store::Access;
use crate::*;

struct Scratch {
    folder: TempDir,
    store: Arc<Store>,
    project: Project,
    settings: Settings,
}

impl Scratch {
    fn new(set_up: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("shop")).unwrap();
        let store = Arc::new(Store::new(folder.path().join("store")));
        let project = Project::new(store.clone(), folder.path().join("shop").canonicalize().unwrap());
        let mut scratch = Self { folder, store, project, settings: Settings::default() };
        scratch.after(set_up);
        scratch
    }

    fn root(&self) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join("shop")
    }

    #[track_caller]
    fn sh(&self, script: &str) {
        let script = format!("git() {{ command git -c user.name=T -c user.email=t@example.test \"$@\"; }}\n{script}");
        let mut sh = Command::new("sh");
        sh.args(["-ec", &script]).env("HOME", self.folder.path()).current_dir(self.root());
        assert!(sh.output().unwrap().status.success(), "{script}");
    }

    fn take(&mut self) -> Vec<Change> {
        let checkpoint = self.project.take(&self.settings, &Label::default()).unwrap();
        self.store.history().changes(checkpoint.id, &[]).unwrap()
    }

    /// Returns what the next checkpoint finds, as `+path`, `-path` and `~path`, with `?` after what is left out.
    #[track_caller]
    fn after(&mut self, script: &str) -> String {
        self.sh(script);
        let describe = |Change { path, before, after }: Change| {
            let sign = if before.is_none() {
                '+'
            } else if after.is_none() {
                '-'
            } else {
                '~'
            };
            format!("{sign}{}{}", path.escape_ascii(), after.or(before).and_then(Version::gap).map_or("", |_| "?"))
        };
        self.take().into_iter().map(describe).collect::<Vec<_>>().join(" ")
    }

    fn count(&self, table: &str) -> u32 {
        let count = format!("SELECT count(*) FROM {table}");
        self.store.with(Access::Read, |db| Ok(db.query_row(&count, [], |row| row.get(0))?)).unwrap()
    }

    fn age(&self, hours: u32) {
        let sql = "UPDATE checkpoints SET at = at - ? * 3600000";
        self.store.with(Access::Read, |db| Ok(db.execute(sql, [hours])?)).unwrap();
    }

    fn prune(&self) {
        self.store
            .with(Access::Prune, |db| {
                crate::prune::prune(db, self.settings.limits.max_days, self.settings.limits.max_mib << 20)
            })
            .unwrap();
    }
}

#[test]
fn each_kind_of_change_is_found_once() {
    let mut scratch = Scratch::new("mkdir -p a/b; echo 1 >a/b/file; echo 1 >linked; ln linked ../elsewhere");
    let cases = [
        ("echo 2 >a/b/file", "~a/b/file"),
        ("touch a/b/file a; mkfifo pipe", ""),
        ("cp -p a/b/file ../was; echo 3 >a/b/file; touch -r ../was a/b/file", "~a/b/file"),
        ("chmod 700 a a/b/file", "~a ~a/b/file"),
        ("mv a c; echo 4 >c/b/new", "-a -a/b -a/b/file +c +c/b +c/b/file +c/b/new"),
        ("echo 5 >c/b/new", "~c/b/new"),
        ("mv c ../out; echo 6 >../out/b/new; mv ../out c", "~c/b/new"),
        ("mv c ../out; ln -s ../out c", "~c -c/b -c/b/file -c/b/new"),
        ("echo 7 >c/b/new", ""),
        ("echo 2 >>../elsewhere", "~linked"),
        ("cd ..; mv shop old; mkdir shop; cp old/linked shop; echo 1 >shop/new", "-c +new"),
        ("cd ..; rm -r shop; mkdir shop; echo 2 >shop/new", "-linked ~new"),
        ("echo 3 >new", "~new"),
        ("ln new second; echo 4 >second", "~new +second"),
        ("chmod 711 .", "~."),
    ];
    for (script, expected) in cases {
        assert_eq!(scratch.after(script), expected, "{script}");
    }
}

#[test]
fn a_watcher_that_overflows_costs_a_walk_and_misses_nothing() {
    let mut scratch = Scratch::new("mkdir sub; echo 1 >sub/late");
    for number in 0..20_000 {
        fs::write(scratch.root().join(["a", "b"][number % 2]), "x").unwrap();
    }
    assert_eq!(scratch.after("echo 2 >sub/late"), "+a +b ~sub/late");
    assert_eq!(scratch.after("echo 3 >sub/late"), "~sub/late");
}

#[test]
fn what_a_build_makes_again_and_what_is_too_large_are_left_out_unless_git_tracks_them() {
    let mut scratch = Scratch::new(r"git init -q; printf '\357\273\277dist/\r\nbuild\r\n*.db\r\ndata\r\n' >.gitignore");
    scratch.settings.limits = lockpane_system::config::SnapshotsConfig {
        max_file_mib: 2,
        max_ignored_file_mib: 1,
        skip: vec!["*.iso".into()],
        ..Default::default()
    };
    let large = |mib: u32, name: &str| format!("head -c {} /dev/zero >{name}", (mib << 20) + 1);
    let cases = [
        (
            "mkdir dist node_modules target; touch dist/a node_modules/a target/a".into(),
            "+dist? +node_modules? +target +target/a",
        ),
        ("touch dist/b; mkdir env; touch env/pyvenv.cfg a.iso".into(), "+a.iso? +env?"),
        ("mkdir build; touch build/kept; git add -f build/kept".into(), "+build +build/kept"),
        ("mkdir data; echo 1 >data/small; echo 1 >a.db".into(), "+a.db +data +data/small"),
        (format!("{}; {}; {}", large(1, "a.db"), large(1, "plain"), large(2, "huge")), "~a.db? +huge? +plain"),
        (format!("{}; git add -f b.db", large(1, "b.db")), "+b.db"),
        ("git commit -qm First; git worktree add -q inner; git init -q nested".into(), "+inner? +nested +nested/.git?"),
        // What comes into view was not made by anybody now.
        ("echo data >.gitignore".into(), "~.gitignore"),
        ("rm dist/a".into(), "-dist/a"),
        ("rm dist/b; touch dist/c; echo dist >>.gitignore".into(), "~.gitignore -dist/b"),
        ("git add -f dist/c".into(), ""),
        ("echo 1 >dist/c".into(), "~dist/c"),
        (
            "mkdir -p app/lib/site-packages; touch app/pyvenv.cfg".into(),
            "+app +app/lib +app/lib/site-packages? +app/pyvenv.cfg",
        ),
    ];
    for (script, expected) in cases {
        assert_eq!(scratch.after(&script), expected, "{script}");
    }
    let gaps = |path: &str| {
        let gaps =
            Project::gaps(&scratch.store, &scratch.root(), &scratch.root().join(path), &scratch.settings).unwrap();
        gaps.into_iter()
            .map(|(path, gap)| format!("{} {gap:?}", path.file_name().unwrap().display()))
            .collect::<Vec<_>>()
    };
    assert_eq!(gaps("node_modules/a/b"), ["node_modules Remade"]);
    assert_eq!(gaps("nested"), [".git Repository"]);
    assert_eq!(gaps(".git/hooks/new"), [".git Repository"]);
    assert_eq!([gaps("huge"), gaps("data"), gaps("missing/file")], [vec!["huge TooLarge"], vec![], vec![]]);
}

#[test]
fn content_is_stored_once_and_goes_with_its_last_checkpoint() {
    let mut scratch = Scratch::new("echo same >a; echo same >b; mkdir ../other; echo same >../other/a");
    let mut other = Project::new(scratch.store.clone(), scratch.root().with_file_name("other"));
    other.take(&scratch.settings, &Label::default()).unwrap();
    scratch.after("echo new >a; rm b");
    scratch.after("echo same >a");
    assert_eq!(scratch.count("contents"), 2);

    scratch.age(15 * 24);
    scratch.after("echo newer >a");
    scratch.prune();
    assert_eq!(["checkpoints", "projects", "contents"].map(|table| scratch.count(table)), [1, 1, 2]);
}

#[test]
fn the_oldest_checkpoints_make_room_and_recent_ones_never_do() {
    let mut scratch = Scratch::new("");
    scratch.settings.limits.max_mib = 2;
    let rewrite = "head -c 400000 /dev/urandom >noise";
    (0..5).for_each(|_| drop(scratch.after(rewrite)));
    scratch.prune();
    scratch.sh(rewrite);
    assert!(scratch.project.take(&scratch.settings, &Label::default()).unwrap_err().message.contains("recent work"));

    scratch.age(1);
    scratch.prune();
    let size = fs::metadata(scratch.folder.path().join("store/store.sqlite")).unwrap().len();
    assert!(size < 2 << 20 && scratch.count("checkpoints") > 1, "{size}");
    scratch.after("");
    let latest = scratch.store.history().latest(&scratch.root(), &[b"noise".into()]).unwrap()[0].unwrap();
    assert_eq!(
        scratch.store.history().content(latest.content).unwrap(),
        fs::read(scratch.root().join("noise")).unwrap()
    );
}

#[test]
fn what_a_call_destroys_can_be_restored_though_there_is_no_room_for_what_it_made() {
    let mut scratch = Scratch::new("echo 1 >gone; echo 2 >over");
    scratch.settings.limits.max_mib = 1;
    scratch.after("");
    scratch.sh("rm gone; head -c 600000 /dev/zero >over");
    assert!(scratch.project.take(&scratch.settings, &Label::default()).unwrap_err().message.contains("over half"));

    let history = scratch.store.history();
    let changes =
        history.changes(history.checkpoints(scratch.root().to_str().unwrap(), None).unwrap()[0].id, &[]).unwrap();
    let plan = changes.into_iter().map(|it| Change { before: it.after, after: it.before, ..it }).collect();
    scratch.project.restore(plan, &Label::default()).unwrap();
    scratch.sh("test $(cat gone)$(cat over) = 12; test $(wc -c <over.unsaved-1) = 600000");
}

#[test]
fn a_restore_replaces_only_what_it_expects_and_a_second_run_changes_nothing_more() {
    let mut scratch =
        Scratch::new("mkdir -p was/deep; echo 1 >was/deep/a; chmod 555 was/deep; echo 1 >file; echo 1 >raced");
    scratch.sh("chmod 755 was/deep; rm -r was file; echo 2 >was; mkdir file; echo 2 >file/in; echo 2 >raced");
    let reversed = |it: Change| Change { before: it.after, after: it.before, ..it };
    let plan: Vec<Change> = scratch.take().into_iter().map(reversed).collect();
    scratch.sh("echo 3 >raced");
    for _ in 0..2 {
        assert_eq!(scratch.project.restore(plan.clone(), &Label::default()).unwrap().changed, 5);
    }
    assert_eq!(
        scratch.after("test $(cat was/deep/a file | wc -l) = 2; ls -ld was/deep | grep r-xr-xr-x; chmod 755 was/deep"),
        "~raced ~was/deep"
    );

    for path in ["../out", "a//b", ".GIT/config", "/etc/passwd", ""] {
        let change = Change { path: path.into(), ..plan[0].clone() };
        assert!(scratch.project.restore(vec![change], &Label::default()).is_err(), "{path}");
    }
}

#[test]
fn git_is_asked_without_running_the_repositorys_filters_or_touching_its_index() {
    let scratch =
        Scratch::new("git init -q; echo old >modified; touch clean staged both gone; echo ignored >.gitignore");
    scratch.sh(
        "git add -A; git commit -qm First; echo 1 >staged; echo 1 >both; git add -A; echo 2 >both; echo new >modified",
    );
    scratch.sh(
        "rm gone; mkdir ignored new; touch ignored/a new/a; echo '* filter=trap' >.git/info/attributes; touch clean",
    );
    scratch.sh(
        "git config filter.trap.clean 'touch ../ran; cat'; git config core.fsmonitor 'touch ../ran'; cp .git/index ..",
    );
    let root = scratch.root();
    let found = |path: &Path| -> BTreeMap<String, Unsaved> {
        let each = unsaved(path).unwrap().into_iter();
        each.map(|(path, kind)| (path.strip_prefix(&root).unwrap().display().to_string(), kind)).collect()
    };
    let expected = [
        ("both", Unsaved::StagedAndModified),
        ("ignored", Unsaved::Ignored),
        ("modified", Unsaved::Modified),
        ("new", Unsaved::Untracked),
        ("staged", Unsaved::Staged),
    ];
    assert_eq!(found(&root), expected.map(|(path, kind)| (path.to_owned(), kind)).into());
    assert_eq!(found(&root.join("ignored/a")), [("ignored/a".into(), Unsaved::Ignored)].into());
    assert_eq!(found(&root.join("new/a")), [("new/a".into(), Unsaved::Untracked)].into());
    assert!(found(&root.join("clean")).is_empty() && found(&root.join("ignored/none")).is_empty());
    let contents = [&b"old\n"[..], b"never\n"].map(|bytes| Ok(bytes.to_vec()));
    assert_eq!(crate::git::holds(&root, contents.into_iter()).unwrap(), [true, false]);
    scratch.sh("test ! -e ../ran; cmp .git/index ../index");
}
