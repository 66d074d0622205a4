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
    let counts = |file: &Option<PolicyFile>| file.clone().unwrap_or_default().counts();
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

    fn registry(policy: &MachinePolicy, address: &str, root: Option<&str>) -> Option<String> {
        policy.why_not_registry("main", &[address.into()], root)
    }

    fn digest(digit: &str) -> String {
        format!("sha256:{}", digit.repeat(64))
    }

    #[test]
    fn a_list_of_registries_shuts_out_the_others_with_files_and_the_starter_catalogue() {
        let (ours, theirs) = (digest("a"), digest("b"));
        let listed = format!("allow.registries = ['{}', 'HTTPS://Ours.test/Plugins']", ours.to_uppercase());
        for text in [listed.clone(), format!("{listed}\nforbid.registries = ['*']")] {
            let policy = policy(&[&text]);
            let cases = [
                ("/anywhere", Some(&*ours), true),
                ("/anywhere", None, true),
                ("/anywhere", Some(&theirs), false),
                ("https://ours.test/Plugins", Some(&theirs), true),
                ("https://ours.test/plugins", Some(&theirs), false),
                ("https://ours.test/Plugins/more", Some(&theirs), false),
            ];
            for (address, root, is_allowed) in cases {
                assert_eq!(registry(&policy, address, root).is_none(), is_allowed, "{address} {root:?}");
            }
            assert_eq!(policy.why_not_plugin("notes", "bundled"), None);
            assert!(policy.why_not_plugin("notes", &ours).unwrap().contains("from an unsigned file"));
            assert!(policy.why_not_plugin("notes", "starter").unwrap().contains("from the starter catalogue"));
        }
        let wider = policy(&[&format!("[allow]\nregistries = ['starter']\nfiles = ['{ours}']")]);
        assert_eq!([wider.why_not_plugin("a", "starter"), wider.why_not_plugin("a", &ours)], [None, None]);
        assert!(wider.why_not_plugin("a", &theirs).is_some());
        let no_files = policy(&["allow.files = []"]);
        assert!(no_files.why_not_plugin("a", &ours).is_some() && registry(&no_files, "/srv", Some(&theirs)).is_none());
        for stricter in ["forbid.registries = ['*']", "allow.registries = []"] {
            assert!(registry(&policy(&[stricter, &listed]), "/srv", Some(&ours)).is_some(), "{stricter}");
        }
    }

    #[test]
    fn a_capability_is_kept_to_named_plugins_and_no_name_can_be_claimed() {
        let (root, file) = (digest("a"), digest("f"));
        let listed = format!("allow.capabilities.Process = ['tasks', '{root}/notes', '{file}']");
        let from = |digit: &str| format!("registry:{}/{}", digit.repeat(32), "c".repeat(32));
        let cases = [
            ("tasks", "bundled".into(), true),
            ("tasks", "starter".into(), true),
            ("tasks", from("a"), false),
            ("tasks", digest("e"), false),
            ("notes", from("a"), true),
            ("notes", from("b"), false),
            ("notes", root, false),
            ("notes", "bundled".into(), false),
            ("any", file, true),
        ];
        let both = policy(&[&format!("{listed}\nforbid.capabilities = ['process']")]);
        for policy in [&policy(&[&listed]), &both] {
            for (name, origin, is_allowed) in &cases {
                assert_eq!(policy.why_not_holder(Capability::Process, name, origin).is_none(), *is_allowed, "{origin}");
                assert_eq!(policy.why_not_holder(Capability::Http, name, origin), None);
            }
        }
        assert!(both.why_not_capability(Capability::Process).is_some());
        let overruled = policy(&["forbid.capabilities = ['process']", &listed]);
        assert!(overruled.why_not_holder(Capability::Process, "tasks", "bundled").is_some());
    }

    #[test]
    fn a_second_file_adds_to_the_first_and_takes_nothing_away() {
        let first =
            "\u{feff}[forbid]\r\ncapabilities = ['HTTP']\r\nregistries = ['https://*']\r\n[require]\r\nplugins = ['A']";
        let both = policy(&[first, "forbid = { capabilities = ['files'], registries = [] }\nrequire.plugins = []"]);
        assert!(both.why_not_capability(Capability::Http).unwrap().contains("0.toml"));
        assert!(both.why_not_capability(Capability::Files).unwrap().contains("1.toml"));
        assert!(both.why_required("a").is_some() && registry(&both, "https://a.test", None).is_some());
        assert_eq!((both.why_not_capability(Capability::Ui), registry(&both, "/srv", None)), (None, None));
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
            ("[allow]\nregistries = ['company']", "line 2, key `allow.registries[0]`: `company` is no registry"),
            ("[allow]\nregistries = ['https://*.a.test']", "line 2, key `allow.registries[0]`"),
            ("[allow]\nfiles = ['notes.wasm']", "line 2, key `allow.files[0]`: `notes.wasm` is no file"),
            ("[allow.capabilities]\nhttp = ['team/notes']", "line 2, key `allow.capabilities.http[0]`"),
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
