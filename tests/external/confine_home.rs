//! What a confined pane can learn of the person, under the real bubblewrap. Every secret here is made up.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::confine::Shell;
use crate::plugins_probe::assert_has;
use crate::support::TestServer;
use crate::support::repository::with_repository;

#[test]
fn the_home_folder_is_hidden_but_for_toolchains_and_what_is_named() {
    let server = TestServer::new().config("[gate]\nconfine-readable = ['~/.vimrc', 'missing']").started();
    let hidden = [".ssh/id_ed25519", ".cargo/credentials.toml", ".npmrc", ".bash_history", "other/main.rs"];
    let shown = [".rustup/settings.toml", ".cargo/bin/cargo", ".vimrc", "notes/today"];
    hidden.iter().chain(&shown).for_each(|file| drop(server.write(&format!("home/{file}"), "text")));
    let shell = Shell::confined(&server, &["--readable", "../notes"]);
    hidden.iter().for_each(|file| shell.cannot(&format!("test -e ~/{file}")));
    for file in shown {
        shell.can(&format!("grep -q text ~/{file}"));
        shell.cannot(&format!("touch ~/{file}"));
    }
    assert_has(shell.can("lockpane new-tab --confine --readable ~/other || true"), "a confined pane cannot");
    shell.can("ln -s ~/.ssh keys");
    let cases = [("keys", "a link that a confined pane"), ("/var/tmp", "shared by all"), ("~/missing", "there is no")];
    for (path, expected) in cases {
        assert_has(server.fails(1, &["new-tab", "--confine", "--readable", path]), expected);
    }
    Shell::confined(&server, &["--readable", "~"]).can("test -e ~/other/main.rs && test ! -w ~");
}

#[test]
fn what_is_named_through_a_link_keeps_that_name() {
    let server = TestServer::start();
    for (link, file) in [(".vimrc", "dots/vimrc"), (".state", "dots/state/file"), ("code", "disk/shop/file")] {
        server.write(&format!("home/{file}"), "text");
        symlink(file.trim_end_matches("/file"), server.path("home").join(link)).unwrap();
    }
    let code = server.path("home/code");
    let options = ["--cwd", code.to_str().unwrap(), "--readable", "~/.vimrc", "--writable", "~/.state"];
    assert_eq!(Shell::confined(&server, &options).can("cat ~/.vimrc ~/.state/file ~/code/file file"), "text".repeat(4));
}

#[test]
fn a_program_that_is_linked_from_the_path_has_its_packages() {
    let mut server = TestServer::new();
    let packages = server.write("home/.store/node_modules/helper/word", "linked").parent().unwrap().with_file_name("");
    fs::rename(server.script("tool", "cat ~/.store/node_modules/helper/word"), packages.join("tool")).unwrap();
    let folder = server.write("home/.store/login", "").with_file_name("../bin");
    fs::create_dir(&folder).unwrap();
    symlink(packages.join("tool"), folder.join("tool")).unwrap();
    symlink(server.path("home/.store/login"), folder.join("no-program")).unwrap();
    let path = format!("{}:{}", server.path("home/bin").display(), server.env["PATH"]);
    server.env.insert("PATH".into(), path);
    let server = server.started();
    let shell = Shell::confined(&server, &[]);
    assert_eq!(shell.can("tool"), "linked");
    shell.cannot("test -e ~/.store/login");
}

#[test]
fn git_has_the_persons_identity_for_that_folder_and_none_of_their_tokens() {
    let server = with_repository();
    server.write("home/.work", "[user]\nname = \"A \\\"B\\\" C\"\n");
    server.write("home/dots/ignored", ".env\n");
    server.write("home/project/.env", "");
    let settings = "[core]\nexcludesfile = ~/dots/ignored\n[filter \"lfs\"]\nrequired = true\n[user]\nname = Other\nemail = test@example.test\n[http]\nextraheader = Authorization: made-up\n";
    server.write("home/.gitconfig", format!("{settings}[includeIf \"gitdir:~/project/\"]\npath = .work\n"));
    let server = server.started();
    let shell = Shell::confined(&server, &[]);
    assert_eq!(shell.can("git commit -q --allow-empty -m Inside && git config --global user.name"), r#"A "B" C"#);
    assert_eq!(shell.can("git status --porcelain; git config filter.lfs.required"), "true");
    shell.cannot("git config http.extraheader");
}

#[test]
fn variables_that_hold_secrets_are_left_out() {
    let mut server = TestServer::new().config("[gate]\nconfine-variables = ['NPM_TOKEN']");
    let secrets = [
        ("GITHUB_TOKEN", "made-up"),
        ("AWS_SECRET_ACCESS_KEY", "made-up"),
        ("PGPASSWORD", "x"),
        ("npm_config__authToken", "made-up"),
        ("DATABASE_URL", "postgres://me:hunter2x9@db.test/shop"),
    ];
    let plain = [("EDITOR", "vi"), ("NPM_TOKEN", "kept"), ("REDIS_URL", "redis://db.test"), ("MAX_TOKENS", "4000")];
    server.env.extend(secrets.iter().chain(&plain).map(|(name, value)| (name.to_string(), value.to_string())));
    let server = server.started();
    let shell = Shell::confined(&server, &["--env", "GIVEN_TOKEN=mine"]);
    secrets
        .iter()
        .for_each(|(name, _)| shell.cannot(&format!("grep -qs {name}= /proc/*/environ /run/lockpane-pane/*.json")));
    for (name, value) in plain.into_iter().chain([("GIVEN_TOKEN", "mine")]) {
        assert_eq!(shell.can(&format!("printenv {name}")), value);
    }
}

#[test]
fn it_is_told_the_commands_of_its_own_panes_alone() {
    let server = TestServer::start();
    server.open(&["new-tab", "--", "sh", "-c", r"printf '\033]2;private\007'; cat # private"]);
    let shell = Shell::confined(&server, &[]);
    let opened = shell.can("lockpane new-tab -d -- cat -u");
    shell.can("lockpane list-panes --json > panes");
    let listed = fs::read_to_string(server.path("home/project/panes")).unwrap();
    assert!(!listed.contains("private") && server.pane(2)["title"] == "private", "{listed}");
    let listed: Value = serde_json::from_str(&listed).unwrap();
    assert_eq!((listed[3]["id"].to_string(), listed[3]["command"].as_str()), (opened, Some("cat -u")));
}
