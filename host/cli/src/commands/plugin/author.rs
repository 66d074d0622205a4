//! `lockpane plugin new`, `build`, `test` and `dev`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Subcommand;
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::author::{self, Built, Failure, Language, Project, Script, Template};
use crate::commands::{Target, output};
use lockpane_base::text::printable;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Author {
    /// Start a plugin of your own, with a test, in a new or empty folder
    #[command(aliases = ["init", "create"])]
    New {
        dir: PathBuf,
        #[arg(long, value_enum, ignore_case = true, default_value = "default")]
        template: Template,
        #[arg(long, alias = "language", value_enum, ignore_case = true, default_value = "rust")]
        lang: Language,
        /// The plugin's name [default: from the folder's]
        #[arg(long)]
        name: Option<String>,
    },
    /// Build a plugin's package, and print its path
    Build {
        /// The plugin's folder [default: the current one]
        dir: Option<PathBuf>,
    },
    /// Build a plugin, and run each of its tests/*.toml in a session of its own
    Test {
        /// The plugin's folder [default: the current one]
        dir: Option<PathBuf>,
        /// Only the tests whose file names hold this
        #[arg(long, value_name = "TEXT")]
        filter: Option<String>,
        /// Test this .wasm file, and build nothing
        #[arg(long, value_name = "FILE")]
        package: Option<PathBuf>,
    },
    /// Build and install a plugin on each save, with all that it asks for, and follow its log
    #[command(alias = "watch")]
    Dev {
        /// The plugin's folder [default: the current one]
        dir: Option<PathBuf>,
    },
}

pub fn run(target: &Target, command: Author, json: bool) -> anyhow::Result<ExitCode> {
    match command {
        Author::New { dir, template, lang, name } => {
            let name = author::scaffold(&dir, name, template, lang)?;
            if json {
                return output::print_json(&json!({ "name": name, "path": std::path::absolute(dir)?, "lang": lang }));
            }
            let dir = dir.to_string_lossy();
            let dir = printable(&shell_words::quote(&dir)).into_owned();
            output::print(&format!(
                "Made the plugin {name} in {dir}. Next:\n  cd {dir}\n  \
                 lockpane plugin test   # builds it, and runs its tests\n  \
                 lockpane plugin dev    # runs it in your session, and reloads it on each save\n"
            ))
        }
        Author::Build { dir } => {
            let Built { manifest, path, digest } = author::build(&Project::find(dir.as_deref())?, &target.paths)?;
            let (name, version) = (manifest.name, manifest.version);
            if json {
                return output::print_json(
                    &json!({ "name": name, "version": version, "path": path, "digest": digest }),
                );
            }
            eprintln!("Built {name} {version} ({} KiB)", path.metadata()?.len().div_ceil(1024));
            output::print(&format!("{}\n", printable(&path.to_string_lossy())))
        }
        Author::Test { dir, filter, package } => {
            let project = Project::find(dir.as_deref())?;
            let scripts = Script::all(&project, &filter.unwrap_or_default())?;
            let built = package.map_or_else(|| author::build(&project, &target.paths), |file| Built::read(&file))?;
            test(target, &scripts, &built, json)
        }
        Author::Dev { dir } => {
            author::develop(&Project::find(dir.as_deref())?, target, json).map(|()| ExitCode::SUCCESS)
        }
    }
}

fn test(target: &Target, scripts: &[Script], built: &Built, json: bool) -> anyhow::Result<ExitCode> {
    // The first signal ends the test's session, and a second does not wait for that.
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_conditional_default(signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let (mut tests, mut failed) = (Vec::new(), 0);
    for script in scripts {
        let failure = author::run_test(script, built, &target.paths, stop.clone()).err();
        anyhow::ensure!(!stop.load(Ordering::Relaxed), "the tests were interrupted");
        failed += usize::from(failure.is_some());
        if !json {
            output::print(&report(script, failure.as_ref()))?;
        }
        tests.push(json!({ "name": script.name(), "passed": failure.is_none(), "failure": failure }));
    }
    let passed = scripts.len() - failed;
    match json {
        true => output::print_json(&json!({ "passed": passed, "failed": failed, "tests": tests })),
        false => output::print(&format!("\n{passed} passed, {failed} failed\n")),
    }?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

fn report(script: &Script, failure: Option<&Failure>) -> String {
    let name = printable(&script.name()).into_owned();
    let Some(Failure { line, why, advice, log }) = failure else { return format!("ok      {name}\n") };
    let file = script.path.file_name().unwrap_or_default().display();
    let place = format!("tests/{file}{}: {why}", line.map(|line| format!(":{line}")).unwrap_or_default());
    let log = (!log.is_empty()).then(|| format!("The plugin's log:\n    {}", log.join("\n    ")));
    let parts = [&place].into_iter().chain(&log).chain(advice);
    let lines: String = parts.flat_map(|part| part.lines()).map(|line| format!("  {}\n", printable(line))).collect();
    format!("FAILED  {name}\n{lines}")
}
