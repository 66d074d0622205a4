//! A git repository in a test's project folder.

use std::process::Command;

use super::{Ran, TestServer};

/// The branch `main` has one commit, `Begin`, of the file `notes`.
pub fn with_repository() -> TestServer {
    let server = TestServer::new();
    server.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n");
    server.write("home/project/notes", "first\nsecond\n");
    server.git(&["init", "--initial-branch=main"]);
    server.git(&["add", "--all"]);
    server.git(&["commit", "-m", "Begin"]);
    server
}

impl TestServer {
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.git_in("home/project", args)
    }

    /// The trimmed output of a command that must succeed.
    #[track_caller]
    pub fn git_in(&self, folder: &str, args: &[&str]) -> String {
        let mut git = Command::new("git");
        let ran =
            Ran::from(git.args(args).env_clear().envs(&self.env).current_dir(self.path(folder)).output().unwrap());
        assert_eq!(ran.status, 0, "git {args:?}: {}", ran.stderr);
        ran.stdout.trim().to_owned()
    }
}
