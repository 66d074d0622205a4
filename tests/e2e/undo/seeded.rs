//! Two agents and the person change one project at random, with calls that overlap.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::Agent;
use crate::support::TestServer;
use crate::support::tree::{Node, tree};

const NAMES: [&[u8]; 8] = [b"a", b"b", b"sub", b"two words", b"-rf", b"new\nline", b"caf\xe9", "\u{202e}é*".as_bytes()];

const MOVES: usize = 70;

type Tree = BTreeMap<PathBuf, Node>;

struct World<'a> {
    random: fastrand::Rng,
    project: PathBuf,
    outside: PathBuf,
    agents: [Agent<'a>; 2],
    is_in_call: [bool; 2],
    lines_written: usize,
    /// The project at the last checkpoint.
    seen: Tree,
    /// For each path, whose calls were running at each of its changes.
    touched: BTreeMap<PathBuf, Vec<[bool; 2]>>,
    /// Each line that any checkpoint has seen.
    lines: BTreeSet<String>,
}

fn lines_in(tree: &Tree) -> BTreeSet<String> {
    let texts = tree.values().filter_map(|node| if let Node::File(_, text) = node { Some(text) } else { None });
    texts.flat_map(|text| text.split_terminator(r"\n").map(String::from)).collect()
}

impl World<'_> {
    /// It is in a real folder of the project, so that the test itself writes through no link.
    fn path(&mut self) -> PathBuf {
        let folders = tree(&self.project).into_iter().filter(|(_, node)| matches!(node, Node::Folder(_)));
        let folders: Vec<PathBuf> = folders.map(|(path, _)| path).chain([PathBuf::new(), PathBuf::new()]).collect();
        let (folder, name) = (self.random.choice(folders).unwrap(), self.random.choice(NAMES).unwrap());
        self.project.join(folder).join(OsStr::from_bytes(name))
    }

    /// Many of these fail, as when a name is taken, and that is as good a move as any.
    fn change(&mut self) {
        let (path, other) = (self.path(), self.path());
        let is_link = path.is_symlink();
        self.lines_written += 1;
        let line = format!("line-{}.\n", self.lines_written);
        let append = || fs::OpenOptions::new().append(true).create(true).open(&path)?.write_all(line.as_bytes());
        let _ = match self.random.u8(..12) {
            0..=1 if !is_link => fs::write(&path, &line),
            2..=4 if !is_link => append(),
            5 if !is_link => fs::set_permissions(&path, fs::Permissions::from_mode(0o700 | self.random.u32(..0o100))),
            6 => fs::rename(&path, other),
            7 => symlink(if self.random.bool() { &self.outside } else { Path::new("a") }, &path),
            8 => fs::remove_dir_all(&path).and_then(|()| symlink(&self.outside, &path)),
            9 => fs::create_dir(&path),
            _ => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
        };
    }

    fn note_checkpoint(&mut self) {
        let now = tree(&self.project);
        let paths: BTreeSet<&PathBuf> = now.keys().chain(self.seen.keys()).collect();
        for path in paths.into_iter().filter(|path| now.get(*path) != self.seen.get(*path)) {
            self.touched.entry(path.clone()).or_default().push(self.is_in_call);
        }
        self.lines.extend(lines_in(&now));
        self.seen = now;
    }

    fn begin_or_end_call(&mut self, who: usize) {
        self.note_checkpoint();
        self.agents[who].call(if self.is_in_call[who] { "done" } else { "tool" }, "work").says_nothing();
        self.is_in_call[who] ^= true;
    }
}

fn play(seed: u64) {
    let server = TestServer::start();
    let (project, outside) = (server.path("home/project"), server.write("home/outside/a", "theirs").with_file_name(""));
    let (agents, random) = ([(); 2].map(|()| Agent::spawn(&server, &[])), fastrand::Rng::with_seed(seed));
    let (is_in_call, lines_written, seen, touched, lines) = Default::default();
    let mut world = World { random, project, outside, agents, is_in_call, lines_written, seen, touched, lines };
    (0..20).for_each(|_| world.change());
    let (first, outside) = (tree(&world.project), tree(&world.outside));
    world.seen = first.clone();
    world.begin_or_end_call(0);
    for _ in 0..MOVES {
        match world.random.usize(..8) {
            who @ (0 | 1) => world.begin_or_end_call(who),
            _ => (0..2).for_each(|_| world.change()),
        }
    }
    for who in [0, 1] {
        (0..2 - usize::from(world.is_in_call[who])).for_each(|_| world.begin_or_end_call(who));
    }
    let last = tree(&world.project);

    for (who, agent) in world.agents.iter().enumerate() {
        let is_own = |running: &[bool; 2]| running[who] && !running[1 - who];
        let said = agent.undo(&["--turns", "99"]);
        let now = tree(&world.project);
        for (path, changes) in &world.touched {
            let about = format!("seed {seed}, agent {who}, {path:?}, {changes:?}\n{said}");
            let is_related = |other: &Path| other.starts_with(path) || path.starts_with(other);
            let related =
                || world.touched.iter().filter(|(other, _)| is_related(other)).flat_map(|(_, changes)| changes);
            if related().all(is_own) {
                assert_eq!(now.get(path), first.get(path), "its own change is undone: {about}");
            } else if !changes.iter().any(is_own) && last.contains_key(path) || !related().any(is_own) {
                assert_eq!(now.get(path), last.get(path), "another's is left alone: {about}");
            } else if !changes.last().is_some_and(is_own) && last.contains_key(path) {
                assert!(now.contains_key(path) || !first.contains_key(path), "a later change is kept: {about}");
            }
        }
        agent.undo(&["--redo"]);
        assert_eq!(tree(&world.project), last, "seed {seed}: undo and then redo changes nothing");
    }

    world.agents.iter().for_each(|agent| drop(agent.undo(&["--turns", "99", "--force", "--", "."])));
    assert_eq!(tree(&world.outside), outside, "seed {seed}");
    let mut found = lines_in(&tree(&world.project));
    let ids: BTreeSet<_> =
        server.json(&["checkpoints"]).as_array().unwrap().iter().map(|it| it["id"].to_string()).collect();
    for id in ids {
        found.extend(
            server.ok(&["changes", "--checkpoint", &id]).lines().filter_map(|it| Some(it.get(1..)?.to_owned())),
        );
    }
    assert_eq!(Vec::from_iter(world.lines.difference(&found)), [""; 0], "seed {seed}: no content is lost for good");
}

/// `LOCKPANE_SEEDS=100` plays more.
#[test]
fn undo_keeps_its_promises_whatever_is_done_to_a_project() {
    (0..std::env::var("LOCKPANE_SEEDS").map_or(4, |count| count.parse().unwrap())).for_each(play);
}
