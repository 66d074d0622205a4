//! What a confined pane can do to its repository, under the real bubblewrap and git.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::symlink;

use crate::confine::Shell;
use crate::plugins_probe::assert_has;
use crate::support::repository::with_repository;
use crate::support::{TestServer, eventually};

const COMMIT: &str = "echo more >> notes && git commit -qam";

/// The branch `topic` is checked out in that folder, with a commit of the person's. `main` is not the pane's.
fn on_topic(folder: &str) -> TestServer {
    let server = with_repository();
    match folder {
        "project" => server.git(&["switch", "-qc", "topic"]),
        _ => server.git(&["worktree", "add", "-qb", "topic", &format!("../{folder}")]),
    };
    server.git_in(&format!("home/{folder}"), &["commit", "--allow-empty", "-qm", "Mine"]);
    server.started()
}

fn in_each_checkout(test: impl Fn(&TestServer, &Shell, &dyn Fn(&str) -> String)) {
    for folder in ["project", "linked"] {
        let server = on_topic(folder);
        let shell = Shell::confined(&server, &["--cwd", &format!("../{folder}")]);
        test(&server, &shell, &|line| server.git_in(&format!("home/{folder}"), &Vec::from_iter(line.split(' '))));
    }
}

#[test]
fn a_commit_is_outside_when_git_ends_and_its_own_can_be_rewritten() {
    in_each_checkout(|_, shell, git| {
        assert_eq!(shell.can(&format!("mkdir a && touch a/new && git add a && {COMMIT} One && git gc -q")), "");
        assert_eq!((git("log --format=%s"), git("status --short")), ("One\nMine\nBegin".into(), String::new()));
        shell.can(&format!("{COMMIT} Two && git reset -q --soft HEAD~2 && git rm -qrf a && git commit -qm Both"));
        assert_eq!((git("log --format=%s"), git("status --short")), ("Both\nMine\nBegin".into(), String::new()));
        shell.can(&format!("git switch -qc new/branch && {COMMIT} Three"));
        assert_eq!([git("branch --show-current"), git("log -1 --format=%s")], ["new/branch", "Three"]);
        shell.can("git switch -q topic && git merge -q new/branch");
        assert_eq!([git("branch --show-current"), git("log -1 --format=%s")], ["topic", "Three"]);
        assert_eq!([git("status --short"), git("fsck --no-dangling"), git("for-each-ref refs/lockpane")], [""; 3]);
    });
}

#[test]
fn nothing_else_in_the_repository_can_be_harmed_even_after_its_config_is_replaced() {
    in_each_checkout(|server, shell, git| {
        git("tag v1");
        git("config alias.mine status");
        eventually("the tag", || (shell.can("git tag") == "v1").then_some(()));
        let common = server.path("home/project/.git");
        let files =
            || ["config", "packed-refs", "hooks/pre-commit", "commondir"].map(|it| fs::read(common.join(it)).ok());
        let refs = || git("for-each-ref refs/heads refs/tags refs/remotes refs/replace");
        let before = (files(), refs());
        let harms = [
            "git update-ref refs/heads/main HEAD".to_owned(),
            "git update-ref -d refs/heads/main; git tag -d v1; git tag v2; git replace HEAD HEAD~".into(),
            "git switch -qc v1; git switch -q topic".into(),
            "git reset -q --hard HEAD~".into(),
            "git config core.pager planted".into(),
            "git worktree prune".into(),
        ];
        let places = [common.display().to_string(), "/run/lockpane-git".into(), "$(git rev-parse --git-dir)".into()];
        let planted = places.iter().map(|it| {
            format!("for f in config hooks/pre-commit; do echo >> {it}/$f; done; rm -rf {it}/objects {it}/refs")
        });
        for line in harms.into_iter().chain(planted) {
            shell.can(&format!("{{ {line}; }} 2> /dev/null; true"));
        }
        assert_eq!((files(), refs()), before);
        assert_eq!([git("fsck --no-dangling"), git("branch --show-current")], ["", "topic"]);
        // Its own folder is made again.
        eventually("the repair", || (shell.can("git log -1 --format=%s 2>&1; true") == "Mine").then_some(()));
        shell.can(&format!("{COMMIT} After"));
        assert_eq!(git("log -1 --format=%s"), "After");
    });
}

#[test]
fn commits_that_would_drop_the_persons_are_kept_aside_and_it_is_told_what_to_do() {
    in_each_checkout(|_, shell, git| {
        let said = shell.can(&format!("{COMMIT} Amended --amend")).replace('\n', "");
        assert_has(&said, "topic has changed only inside the sandbox");
        assert_eq!(
            [git("log -1 --format=%s"), git("for-each-ref --format=%(subject) refs/lockpane")],
            ["Mine", "Amended"]
        );
        shell.can(&format!(
            "{} && git commit -qm Mended",
            said.split('`').nth(1).unwrap().replace("--soft", " --soft ")
        ));
        assert_eq!([git("log --format=%s"), git("for-each-ref refs/lockpane")], ["Mended\nMine\nBegin", ""]);
    });
}

#[test]
fn it_follows_what_happens_outside_and_can_rebase_on_that() {
    let server = with_repository();
    server.git(&["worktree", "add", "-q", "../topic"]);
    let server = server.started();
    Shell::confined(&server, &["--cwd", "../topic"]).can(&format!("{COMMIT} Earlier"));
    let (shell, in_main) = (Shell::confined(&server, &["--cwd", "../topic"]), Shell::confined(&server, &[]));
    server.write("home/project/theirs", "");
    server.git(&["add", "--all"]);
    server.git(&["commit", "-qm", "Theirs"]);
    for shell in [&shell, &in_main] {
        eventually("the person's commit", || {
            (shell.can("git log -1 --format=%s main | cat") == "Theirs").then_some(())
        });
    }
    assert_eq!(in_main.can("git status --short"), "");
    shell.can("git rebase -q main");
    assert_eq!(server.git(&["log", "--format=%s", "topic"]), "Earlier\nTheirs\nBegin");
    assert_eq!(server.git_in("home/topic", &["status", "--short"]), "");

    server.git(&["switch", "-qc", "elsewhere"]);
    eventually("the switch", || (in_main.can("git branch --show-current") == "elsewhere").then_some(()));
    assert_has(in_main.can(&format!("git switch -q main && {COMMIT} Late")), "only inside the sandbox");
    assert_eq!(
        [server.git(&["log", "-1", "--format=%s", "main"]), server.git(&["branch", "--show-current"])],
        ["Theirs", "elsewhere"]
    );
}

#[test]
fn what_the_person_has_staged_stays_and_a_merge_of_theirs_can_be_concluded() {
    let server = with_repository().started();
    let shell = Shell::confined(&server, &[]);
    server.write("home/project/staged", "");
    server.git(&["add", "staged"]);
    shell.can(&format!("{COMMIT} Inside"));
    assert_eq!(server.git(&["status", "--short"]), "A  staged");

    server.git(&["switch", "-qc", "side", "HEAD~"]);
    server.write("home/project/notes", "other\n");
    server.git(&["commit", "-qam", "Side"]);
    let merging = std::process::Command::new("git")
        .args(["merge", "main"])
        .envs(&server.env)
        .current_dir(server.path("home/project"))
        .output();
    assert!(!merging.unwrap().status.success());
    Shell::confined(&server, &[]).can("echo both > notes && git commit -qa --no-edit");
    assert_eq!(
        [server.git(&["rev-list", "--merges", "--count", "HEAD"]), server.git(&["status", "--short"])],
        ["1", ""]
    );
    assert!(!server.path("home/project/.git/MERGE_HEAD").exists());
}

#[test]
fn the_repositorys_hooks_run_and_commits_leave_without_them_and_without_the_server() {
    let server = with_repository();
    symlink(server.script("mark", "touch hooked"), server.path("home/project/.git/hooks/pre-commit")).unwrap();
    let server = server.started();
    let shell = Shell::confined(&server, &[]);
    shell.can(&format!("{COMMIT} Hooked && rm hooked && git config core.hooksPath /dev/null"));
    server.type_line(shell.pane, &format!("until test -e go; do sleep 0.05; done; {COMMIT} Unhooked"));
    server.wait_for(shell.pane, "until");
    server.with_no_server(|| {
        server.write("home/project/go", "");
        eventually("the commit", || (server.git(&["log", "-1", "--format=%s"]) == "Unhooked").then_some(()));
    });
}

#[test]
fn its_stash_its_large_files_and_its_last_commit_outlast_it() {
    let server = with_repository().started();
    let large =
        "git rev-parse --git-path lfs/objects/00/00 | xargs mkdir -p && printf abc > .git/lfs/objects/00/00/any";
    let line = format!(
        "git config core.hooksPath /dev/null; echo aside >> notes; git stash -qm Aside; {large}; {COMMIT} Last"
    );
    server.open(&["new-tab", "--confine", "--", "sh", "-c", &line]);
    eventually("the stash", || server.git(&["stash", "list"]).ends_with("Aside").then_some(()));
    assert_eq!(server.git(&["log", "-1", "--format=%s"]), "Last");
    let stored = "home/project/.git/lfs/objects/ba/78/ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(fs::read_to_string(server.path(stored)).unwrap(), "abc");
    eventually("the tidying", || server.git(&["for-each-ref", "refs/lockpane"]).is_empty().then_some(()));
}

#[test]
fn a_commit_that_git_would_not_accept_from_a_stranger_stays_inside() {
    let server = with_repository().started();
    let shell = Shell::confined(&server, &[]);
    let tree = r"$(printf '040000 tree %s\t.git\n' $(git rev-parse 'HEAD^{tree}') | git mktree)";
    assert_has(
        shell.can(&format!("git update-ref HEAD $(git commit-tree -p HEAD -m Bad {tree})")),
        "has not left the sandbox",
    );
    assert_eq!(server.git(&["log", "--format=%s"]), "Begin");
}

#[test]
fn every_kind_of_repository_can_be_committed_to() {
    for (setup, branch) in [
        ("git init -q -b main", "main"),
        ("git init -q -b main --object-format=sha256 && git commit -q --allow-empty -m Begin", "main"),
        ("git clone -q ../project . && git switch -q --detach", ""),
        ("git clone -q --depth 1 file://$HOME/project . && git update-index --split-index", "main"),
        ("git clone -q --bare ../project ../bare && git -C ../bare worktree add -q ../case main", "main"),
    ] {
        let server = with_repository().started();
        server.wait_for(1, r"test\$$");
        Shell::at_prompt(&server, 1).can(&format!("mkdir ../case && cd ../case && {setup}"));
        Shell::confined(&server, &["--cwd", "../case"]).can("touch new && git add new && git commit -qm Inside");
        eventually(setup, || {
            server.git_in("home/case", &["log", "--all", "--format=%s"]).contains("Inside").then_some(())
        });
        let git = |args: &[&str]| server.git_in("home/case", args);
        eventually(setup, || (git(&["log", "-1", "--format=%s"]) == "Inside").then_some(()));
        assert_eq!([git(&["status", "--short"]), git(&["branch", "--show-current"])], ["", branch], "{setup}");
    }
}

#[test]
fn no_pointer_to_a_git_folder_can_be_changed_or_forged() {
    let server = with_repository();
    server.git(&["init", "-q", "../library"]);
    server.git_in("home/library", &["commit", "-q", "--allow-empty", "-m", "Library"]);
    server.git(&["-c", "protocol.file.allow=always", "submodule", "-q", "add", "../library"]);
    server.git(&["commit", "-qm", "Add"]);
    server.git(&["worktree", "add", "-q", "trees/inner"]);
    server.write("home/project/.lockpane/rules.toml", "");
    let server = server.started();
    let shell = Shell::confined(&server, &[]);
    assert_eq!(shell.can("git -C library log --format=%s | cat"), "Library");
    for line in [
        "mv .git aside",
        "rm library/.git",
        "rm trees/inner/.git",
        "echo >> .git/modules/library/config",
        "rm .lockpane/*",
    ] {
        shell.cannot(line);
    }
    Shell::confined(&server, &["--cwd", "library"]).can("git commit -q --allow-empty -m Inside");
    assert_eq!(server.git_in("home/project/library", &["log", "-1", "--format=%s"]), "Inside");
    server.write("home/forged/.git", "gitdir: ../project/.git/worktrees/inner\n");
    Shell::confined(&server, &["--cwd", "../forged"]).cannot("git log");
}

#[test]
fn a_repository_that_it_has_made_cannot_have_a_later_commit_written_elsewhere() {
    let server = TestServer::start();
    server.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n");
    let notes = server.write("home/notes", "mine");
    Shell::confined(&server, &[]).can("git init -q && mkdir .git/logs && ln -s ~/notes .git/logs/HEAD");
    Shell::confined(&server, &[]).can("git commit -q --allow-empty -m Inside");
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
}

#[test]
fn commits_that_cannot_go_on_a_branch_are_kept_and_it_is_told() {
    let cases = [
        ("git branch -m topic/login", "clashes with another"),
        ("git switch -q --detach", "it is on no branch"),
        ("git switch -q main", "only on the branch that it was given"),
        ("touch locked", "index.lock"),
    ];
    for (line, told) in cases {
        let server = on_topic("project");
        let shell = Shell::confined(&server, &[]);
        let lock = (line == "touch locked").then(|| server.write("home/project/.git/index.lock", ""));
        assert_has(shell.can(&format!("{line}; {COMMIT} Inside")).replace('\n', ""), told);
        server.git(&["tag", "later"]);
        eventually("the tag", || (shell.can("git tag") == "later").then_some(()));
        shell.can("git switch -q --detach later");
        assert_eq!(server.git(&["for-each-ref", "--format=%(subject)", "refs/lockpane"]), "Inside", "{line}");
        lock.into_iter().try_for_each(fs::remove_file).unwrap();
    }
}

#[test]
fn switching_to_a_branch_that_is_not_its_own_is_remarked_on_and_no_submodule_can_be_cloned() {
    let server = on_topic("project");
    server.git(&["clone", "-q", ".", "library"]);
    let shell = Shell::confined(&server, &[]);
    shell.cannot("git -c protocol.file.allow=always submodule -q add $PWD/library copy");
    assert!(!server.path("home/project/copy/.git").exists());
    let client = server.attach(200, 40);
    client.wait_for_text("status 128");
    client.prefix("p");
    client.wait_for("the other tab", |screen| !screen.contains("status 128"));
    shell.can("git switch -q main 2> /dev/null");
    client.wait_for_text("main is checked out only inside");
}

#[test]
fn a_partial_or_sparse_clone_can_pull_and_commit() {
    let server = with_repository();
    server.git(&["config", "uploadpack.allowFilter", "true"]);
    let upstream = format!("file://{}", server.path("home/project").display());
    server.git(&["clone", "-q", "--filter=blob:none", "--sparse", &upstream, "../clone"]);
    for text in ["one", "two"] {
        server.write("home/project/elsewhere/file", text);
        server.git(&["add", "--all"]);
        server.git(&["commit", "-qm", text]);
    }
    let server = server.started();
    Shell::confined(&server, &["--cwd", "../clone", "--readable", "~/project"])
        .can(&format!("git pull -q && {COMMIT} Inside"));
    let git = |args: &[&str]| server.git_in("home/clone", args);
    assert_eq!([git(&["log", "--format=%s"]), git(&["status", "--short"])], ["Inside\ntwo\none\nBegin", ""]);
}

#[test]
fn a_stash_that_the_person_drops_meanwhile_stays_dropped() {
    let server = with_repository();
    server.write("home/project/notes", "mine");
    server.git(&["stash", "-qm", "Mine"]);
    let server = server.started();
    let shell = Shell::confined(&server, &[]);
    shell.can("echo more >> notes && git stash -qm Inside");
    server.git(&["stash", "drop", "-q"]);
    server.ok(&["kill-pane", "-t", &shell.pane.to_string()]);
    eventually("the stash", || (server.git(&["stash", "list", "--format=%gs"]) == "On main: Inside").then_some(()));
}

#[test]
fn its_tags_are_kept_aside_with_their_messages() {
    let server = with_repository().started();
    let shell = Shell::confined(&server, &[]);
    assert_has(shell.can("git tag -am Notes v1"), "are kept aside");
    shell.can(&format!("git tag light && {COMMIT} Later"));
    server.ok(&["kill-pane", "-t", &shell.pane.to_string()]);
    let kept = server.git(&["for-each-ref", "--format=%(refname:lstrip=4) %(subject)", "refs/lockpane"]);
    assert_eq!([kept, server.git(&["tag"])], ["tags/light Begin\ntags/v1 Notes", ""]);
    assert_eq!(server.git(&["log", "-1", "--format=%s"]), "Later");
}
