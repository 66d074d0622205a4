//! Reads the machine's policy from its files.

use std::path::{Path, PathBuf};

use lockpane_gate::{MachinePolicy, PolicyFile};

use super::{FileError, LastGood, Timing, parse_toml};

const SYSTEM_FILE: &str = "/etc/lockpane/policy.toml";

/// Names a second file.
const VARIABLE: &str = "LOCKPANE_POLICY";

pub fn paths() -> Vec<PathBuf> {
    let added = std::env::var_os(VARIABLE).filter(|file| !file.is_empty());
    std::iter::once(SYSTEM_FILE.into()).chain(added.map(PathBuf::from)).collect()
}

pub fn load() -> MachinePolicy {
    follow(&LastGood::new(&[], |_| {}), Timing::Now)
}

/// This is for a running session, in which a file that is missing or cut short for a moment keeps its restrictions.
pub fn follow(files: &LastGood, timing: Timing) -> MachinePolicy {
    read(paths(), files, timing)
}

fn read(paths: Vec<PathBuf>, files: &LastGood, timing: Timing) -> MachinePolicy {
    let mut policy = MachinePolicy::default();
    for path in paths {
        if let Some(file) = read_file(&path, files, timing).transpose() {
            policy.add(path, file.map_err(|error| error.to_string()));
        }
    }
    policy
}

/// A broken file may hold a restriction that has never been read, so its last good text is not enough.
fn read_file(path: &Path, files: &LastGood, timing: Timing) -> Result<Option<PolicyFile>, FileError> {
    if path.is_relative() {
        return Err(FileError::new(path.display(), format!("{VARIABLE} must be a full path")));
    }
    let parse = |text: Option<&str>| text.map(|text| parse_toml(text, path.display())).transpose();
    let counts = |file: &Option<PolicyFile>| file.as_ref().map(PolicyFile::counts).unwrap_or_default();
    let loses = |old: &_, new: &_| counts(old).into_iter().zip(counts(new)).any(|(old, new)| new < old);
    let reading = files.read(path, timing, parse, loses);
    reading.mistake.map_or(Ok(reading.good.flatten()), Err)
}

#[cfg(test)]
mod tests {
    use lockpane_gate::Capability;

    use super::*;

    fn policy(texts: &[&str]) -> MachinePolicy {
        let folder = tempfile::tempdir().unwrap();
        let paths: Vec<_> = (0..texts.len()).map(|index| folder.path().join(format!("{index}.toml"))).collect();
        paths.iter().zip(texts).for_each(|(path, text)| std::fs::write(path, text).unwrap());
        read(paths, &LastGood::new(&[], |_| {}), Timing::Now)
    }

    #[test]
    fn a_second_file_adds_to_the_first_and_takes_nothing_away() {
        let first =
            "\u{feff}[forbid]\r\ncapabilities = ['HTTP']\r\nregistries = ['https://*']\r\n[require]\r\nplugins = ['A']";
        let both = policy(&[first, "forbid = { capabilities = ['files'], registries = [] }\nrequire.plugins = []"]);
        assert!(both.why_not_capability(Capability::Http).unwrap().contains("0.toml"));
        assert!(both.why_not_capability(Capability::Files).unwrap().contains("1.toml"));
        assert!(both.why_required("a").is_some() && both.why_not_registry("main", "https://a.test").is_some());
        assert_eq!((both.why_not_capability(Capability::Ui), both.why_not_registry("main", "/srv")), (None, None));
        assert!(policy(&[first, "nonsense"]).why_required("a").is_some());
    }

    #[test]
    fn a_mistake_is_named_and_forbids_everything() {
        let cases = [
            ("[forbid]\ncapabilities = ['htp']", "line 2, key `forbid.capabilities[0]`: `htp` is not one of"),
            ("[forbid]\n\nagent = ['a']", "line 3, key `forbid.agent`: unknown field"),
            ("[forbid]\nagents = ['a, b']", "line 2, key `forbid.agents[0]`: `a, b` would match nothing"),
            ("[forbid]\nagents = ['/bin/a']", "line 2, key `forbid.agents[0]`"),
            ("[require]\nplugins = 'a'", "line 2, key `require.plugins`"),
            ("version = 2", "line 1, key `version`"),
        ];
        for (text, expected) in cases {
            let why = policy(&["", text]).why_not_plugin("any", "bundled").unwrap();
            assert!(why.contains(&format!("1.toml, {expected}")), "{why}");
        }
    }

    #[test]
    fn a_launch_is_refused_by_its_program_and_not_by_its_arguments() {
        let policy = policy(&["forbid.agents = ['robo', 'auto-*']"]);
        let cases = [
            ("robo --yes", true),
            ("/opt/bin/Robo", true),
            ("auto-pilot", true),
            ("env A=1 nice -n 5 robo", true),
            ("bash -lc 'exec robo'", true),
            ("node ./robo.js", true),
            ("npx -y @maker/robo@latest", true),
            ("robot", false),
            ("man robo", false),
            ("sh -c 'grep robo notes'", false),
        ];
        for (line, is_refused) in cases {
            assert_eq!(policy.why_not_launch(&shell_words::split(line).unwrap()).is_some(), is_refused, "{line}");
        }
    }
}
