//! The commands that the README and the manual show: each page's are run in order, in a session of its own.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use crate::support::repository::with_repository;
use crate::support::{Ran, TestServer};

/// Of these only the usage is checked, since each needs another machine, a terminal, a toolchain, or a file, request or
/// conversation of the reader's. `tests/external/authoring.rs` runs the tutorial.
const NOT_RUN: &[&str] = &[
    "lockpane demo",
    "--remote ",
    "example.com",
    "team/",
    ".wasm",
    " notes ",
    "approve 7",
    "deny 8",
    "--open login",
    "--confine",
    "--unattended",
    "lockpane record",
    "--trace last",
    "writing-plugins.md",
    "online-key-only",
    "integrate gemini",
    "undo.md",
];

const AGENT: &str = r"printf '\e]7501;state=done\a'; echo made >made.txt; while read -r; do :; done";

const RECORDING: &str = "{\"version\": 2, \"width\": 40, \"height\": 5}\n[0.1, \"o\", \"wren> \"]\n";

/// Without comments, and without what the output is piped to.
fn commands(page: &str) -> Vec<&str> {
    let blocks =
        page.split("```").skip(1).step_by(2).filter(|it| it.starts_with("sh\n") || it.starts_with("console\n"));
    let lines = blocks.flat_map(str::lines).map(|line| line.trim_start_matches("$ "));
    let cut = |line| [" # ", " | "].iter().fold(line, |line: &str, end| line.split(end).next().unwrap().trim_end());
    lines.filter(|line| line.starts_with("lockpane ")).map(cut).collect()
}

fn reader(page: &str) -> TestServer {
    let server = with_repository();
    for carrier in ["ssh", "docker", "kubectl"] {
        server.script(carrier, "exec sh");
    }
    server.script("claude", AGENT);
    server.write("home/project/wren.cast", RECORDING);
    server.write("home/project/commands.jsonl", "{\"command\": \"ls\"}\n");
    server.write("home/project/stricter.toml", "[[rule]]\nid = 'ship'\nreason = 'No'\ncommands = ['make ship']\n");
    let rules = page.split("```toml\n").find(|block| block.starts_with("# plugins/detect/wren.toml"));
    server.write("home/project/wren.toml", rules.and_then(|block| block.split("```").next()).unwrap_or_default());
    server.started()
}

fn run(server: &TestServer, line: &str) -> Ran {
    let mut shell = std::process::Command::new("bash");
    shell.args(["-c", line]).env_clear().envs(&server.env).current_dir(server.path("home/project"));
    shell.stdin(Stdio::null()).output().unwrap().into()
}

#[test]
fn every_command_that_is_shown_works() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let (mut failures, mut count) = (Vec::new(), 0);
    for path in pages.chain(["README.md", "registry/README.md"].map(|name| root.join(name))) {
        let page = fs::read_to_string(&path).unwrap();
        let mut session = None;
        for line in commands(&page) {
            let server = session.get_or_insert_with(|| reader(&page));
            let is_run = !NOT_RUN.iter().any(|sign| line.contains(sign) || path.ends_with(sign));
            let (options, program) = line.split_at(line.find(" -- ").unwrap_or(line.len()));
            let options = options.replace("/opt/bin/lockpane", "lockpane");
            let ran = run(server, &if is_run { line.into() } else { format!("{options} --help{program}") });
            if ran.status != 0 {
                failures.push(format!(
                    "{}: `{line}` gave {}: {}{}",
                    path.display(),
                    ran.status,
                    ran.stdout,
                    ran.stderr
                ));
            }
            count += usize::from(is_run);
        }
    }
    assert!(failures.is_empty() && count >= 30, "{count} were run\n{}", failures.join("\n"));
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches(['#', ' ']).chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut broken = Vec::new();
    for path in pages.chain(["README.md", "SECURITY.md", "registry/README.md"].map(|name| root.join(name))) {
        for found in link.captures_iter(&fs::read_to_string(&path).unwrap()) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let has = |wanted: &str| text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            if !target.exists() || found.get(2).is_some_and(|wanted| !has(wanted.as_str())) {
                broken.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
