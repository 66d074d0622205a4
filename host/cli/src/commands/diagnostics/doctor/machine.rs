//! Checks of lockpane's own files, and of confinement.

use std::path::Path;

use super::check::{Check, Status, find_program};
use lockpane_system::config::{Config, FileError, Paths, machine_policy};

/// Below this, the audit log may soon be unwritable, and then nothing is allowed.
const LOW_SPACE_BYTES: u64 = 64 << 20;

pub fn files(paths: &Paths, mistake: Option<&FileError>) -> Vec<Check> {
    let (check, file) = (|name, status, detail: String| Check::new("files", name, status, detail), paths.config_file());
    let config = match mistake {
        Some(mistake) => {
            check("config", Status::Problem, mistake.to_string()).advise("mend it; no session starts until then")
        }
        None if file.exists() => check("config", Status::Ok, file.display().to_string()),
        None => check("config", Status::Ok, format!("the defaults, since there is no {}", file.display())),
    };
    let in_force =
        machine_policy::paths().into_iter().filter(|file| file.exists()).map(|file| file.display().to_string());
    let policy = match (machine_policy::load().why_closed(), in_force.collect::<Vec<_>>().join(", ")) {
        (Some(why), _) => check("machine policy", Status::Problem, why),
        (None, files) if files.is_empty() => check("machine policy", Status::Absent, "there is none".into()),
        (None, files) => check("machine policy", Status::Ok, files),
    };
    let trouble =
        [&paths.state, &paths.data, &paths.cache, &paths.runtime].into_iter().find_map(|folder| folder_trouble(folder));
    let folders = trouble
        .unwrap_or_else(|| check("folders", Status::Ok, format!("state and logs are in {}", paths.state.display())));
    vec![config, policy, folders]
}

fn folder_trouble(folder: &Path) -> Option<Check> {
    let (nearest, shown) = (folder.ancestors().find(|folder| folder.exists())?, folder.display());
    if let Err(error) = tempfile::tempfile_in(nearest) {
        let check =
            Check::new("files", "folders", Status::Problem, format!("cannot write in {shown}: {}", error.kind()));
        return Some(check.advise("make it a folder of your own, or set LOCKPANE_HOME"));
    }
    let free = rustix::fs::statvfs(nearest).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))?;
    let check = Check::new("files", "folders", Status::Warning, format!("only {} MiB is free for {shown}", free >> 20));
    (free < LOW_SPACE_BYTES).then(|| check.advise("free some space: what cannot be audited is not allowed"))
}

pub fn confinement(config: &Config) -> Check {
    let other_way = "or set `confine-command` under `[gate]` in config.toml";
    let program = config.gate.confine_command.first().map_or("bwrap", String::as_str);
    let check = |status, detail: String| Check::new("confinement", program, status, detail);
    match (find_program(program), config.gate.confine_command.is_empty()) {
        (None, true) => check(Status::Warning, "it is not on PATH, so --confine is refused".into())
            .advise(&format!("on Linux, install the package `bubblewrap`; {other_way}")),
        (None, false) => check(Status::Problem, "`confine-command` names it, and it is not on PATH".into())
            .advise("install it, or correct config.toml"),
        (Some(file), false) => check(Status::Ok, format!("{} is there; no container was started", file.display())),
        (Some(file), true) => match lockpane_session::confine::try_bubblewrap(&file) {
            Ok(()) => check(Status::Ok, format!("{} ran a confined program", file.display())),
            Err(why) => check(Status::Warning, format!("it does not work here, so --confine is refused: {why}"))
                .advise(&format!("{}, {other_way}", lockpane_session::confine::bubblewrap_cure())),
        },
    }
}
