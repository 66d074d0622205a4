//! Runs git.
//!
//! Invariant: a command that only looks runs no program that the repository names, since an agent can write its
//! config. One that changes something runs as it would for the person, hooks included, but for
//! [`Git::confining`].

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use lockpane_sdk::process::Program;
use lockpane_sdk::{AsyncPlugin, Caller, Error, Result};

use crate::Worktrees;
use crate::program::{self, Output};

const TIME_TO_LOOK: Duration = Duration::from_secs(60);

/// A commit's hooks may run a test suite.
const TIME_TO_CHANGE: Duration = Duration::from_secs(30 * 60);

const INERT: [&str; 6] =
    ["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];

#[derive(Clone)]
pub struct Git<'a> {
    /// All but the subcommand.
    program: Program,
    caller: Option<&'a Caller>,
    patience: Duration,
}

/// A row of `git worktree list`.
pub struct Checkout {
    pub path: String,
    pub branch: Option<String>,
    pub is_locked: bool,
    /// Its folder is missing, so `git worktree prune` would forget it.
    pub is_prunable: bool,
}

impl<'a> Git<'a> {
    /// For looking at refs and objects.
    pub fn looking(folder: &str) -> Self {
        // A partial clone would fetch what it lacks, through whatever transport the repository names.
        let program = Program::new(["git"].into_iter().chain(INERT)).cwd(folder).env("GIT_ALLOW_PROTOCOL", "none");
        Self { program, caller: None, patience: TIME_TO_LOOK }
    }

    /// For looking at the working files too, which git would pass through the repository's filters.
    pub async fn looking_at_files(folder: &str) -> Result<Self> {
        let mut git = Self::looking(folder);
        let keys = ["config", "-z", "--show-scope", "--name-only", "--get-regexp", r"^(filter|lfs\.extension)\."];
        let listed = String::from_utf8(git.run(&keys).await?.stdout);
        let listed = listed.map_err(|_| Error::Failed("the repository has a filter whose name is not UTF-8".into()))?;
        let filters = filters_of_the_repository(&listed);
        let keys =
            filters.iter().flat_map(|name| ["clean", "process", "required"].map(|key| format!("filter.{name}.{key}")));
        for key in keys {
            git = git.config(&key, "");
        }
        Ok(git)
    }

    /// With no caller it is the plugin's own doing, which goes on when whoever asked has gone.
    pub fn changing(folder: &str, caller: Option<&'a Caller>) -> Self {
        Self {
            program: Program::new(["git"]).cwd(folder).env("GIT_TERMINAL_PROMPT", "0"),
            caller,
            patience: TIME_TO_CHANGE,
        }
    }

    /// For a command that can run hooks or filters on the work in `worktree`. If a confined pane has been there, they run
    /// confined too.
    pub async fn confining(mut self, worktree: &str) -> Result<Self> {
        let settings = about_hooks(&["settings", worktree], self.program.cwd.clone()).await?;
        for (key, value) in serde_json::from_slice::<BTreeMap<String, String>>(&settings)? {
            self = self.config(&key, &value);
        }
        Ok(self)
    }

    pub fn env(self, name: &str, value: &str) -> Self {
        Self { program: self.program.env(name, value), ..self }
    }

    /// Adds an option that comes before the subcommand.
    pub fn option(mut self, words: &[&str]) -> Self {
        self.program = self.with(words);
        self
    }

    /// Not with `-c`, which cannot spell a key that holds `=`.
    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.program.env.retain(|(name, _)| name != "GIT_CONFIG_COUNT");
        let index = self.program.env.iter().filter(|(name, _)| name.starts_with("GIT_CONFIG_KEY_")).count();
        self.env(&format!("GIT_CONFIG_KEY_{index}"), key)
            .env(&format!("GIT_CONFIG_VALUE_{index}"), value)
            .env("GIT_CONFIG_COUNT", &(index + 1).to_string())
    }

    /// Whatever its status.
    pub async fn run(&self, args: &[&str]) -> Result<Output> {
        self.run_on(args, b"").await
    }

    /// Its output, if it succeeds.
    pub async fn ok(&self, args: &[&str]) -> Result<String> {
        Ok(self.ok_on(args, b"").await?.text())
    }

    pub async fn ok_on(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        succeeded(args, self.run_on(args, input).await?)
    }

    /// Hands over each NUL-ended record of its output, however many there are.
    pub async fn each(&self, args: &[&str], take: impl FnMut(&[u8])) -> Result {
        self.each_ended_by(0, args, take).await
    }

    pub async fn each_ended_by(&self, separator: u8, args: &[&str], take: impl FnMut(&[u8])) -> Result {
        let output = program::run_by_record(&self.with(args), self.caller, self.patience, separator, take).await?;
        succeeded(args, output).map(drop)
    }

    /// The length and a hash of its output, up to `most` bytes.
    pub async fn digest(&self, args: &[&str], most: u64) -> Result<(u64, u64)> {
        let (mut length, mut hasher) = (0, DefaultHasher::new());
        let take = |piece: &[u8]| {
            let wanted = (piece.len() as u64).min(most - length);
            hasher.write(&piece[..wanted as usize]);
            length += wanted;
            Ok(())
        };
        succeeded(args, program::stream(&self.with(args), b"", self.caller, self.patience, take).await?)?;
        Ok((length, hasher.finish()))
    }

    /// Its output, or `None` if its answer is no.
    pub async fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        Ok(Some(self.run(args).await?).filter(|output| output.status == 0).map(|output| output.text()))
    }

    /// The commit that a branch is at.
    pub async fn tip(&self, branch: &str) -> Result<Option<String>> {
        self.ask(&["show-ref", "--verify", "--hash", &full_name(branch)]).await
    }

    /// The object that a name such as `MERGE_HEAD` stands for, if there is one.
    pub async fn resolve(&self, name: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--quiet", "--verify", name]).await
    }

    pub async fn setting(&self, key: &str) -> Result<Option<String>> {
        self.ask(&["config", "--get", key]).await
    }

    pub async fn count_commits(&self, revisions: &[&str]) -> Result<u64> {
        let count = self.ok(&[&["rev-list", "--count"], revisions, &["--"]].concat()).await?;
        count.parse().map_err(|_| Error::Failed(format!("git counted `{count}` commits")))
    }

    /// The git folder that all of a repository's worktrees share. `None` outside a repository.
    pub async fn repository(&self) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--path-format=absolute", "--git-common-dir"]).await
    }

    /// The main one comes first.
    pub async fn checkouts(&self) -> Result<Vec<Checkout>> {
        let listed = self.ok(&["worktree", "list", "--porcelain", "-z"]).await?;
        let checkout = |record: &str| {
            let field = |name: &str| record.split('\0').find_map(|field| field.strip_prefix(name)).map(String::from);
            let (is_locked, is_prunable) = (field("locked").is_some(), field("prunable").is_some());
            Some(Checkout { path: field("worktree ")?, branch: field("branch refs/heads/"), is_locked, is_prunable })
        };
        Ok(listed.split("\0\0").filter_map(checkout).collect())
    }

    async fn run_on(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        program::run(&self.with(args), input, self.caller, self.patience).await
    }

    fn with(&self, args: &[&str]) -> Program {
        let mut program = self.program.clone();
        program.command.extend(args.iter().map(|arg| arg.to_string()));
        program
    }
}

fn succeeded(args: &[&str], output: Output) -> Result<Output> {
    match output.status {
        0 => Ok(output),
        _ => {
            let name = args.iter().find(|word| !word.starts_with('-')).unwrap_or(&"");
            Err(Error::Failed(format!("git {name} failed: {}", output.complaint())))
        }
    }
}

/// Refuses a checkout in which a confined pane could have left a repository that git would look into.
pub async fn check_nested(checkout: &str) -> Result {
    about_hooks(&["check", checkout], None).await.map(drop)
}

/// From now on its hooks are confined or, if `like` is given, they are if that checkout's are.
pub async fn confine_hooks_of(worktree: &str, like: Option<&str>) -> Result {
    about_hooks(&Vec::from_iter(["mark", worktree].into_iter().chain(like)), None).await.map(drop)
}

async fn about_hooks(words: &[&str], cwd: Option<String>) -> Result<Vec<u8>> {
    let asking = Program { cwd, ..Program::new(["lockpane", "__git-hooks"].iter().chain(words).copied()) };
    match program::run(&asking, b"", None, TIME_TO_LOOK).await? {
        Output { status: 0, stdout, .. } => Ok(stdout),
        failed => Err(Error::Failed(failed.complaint().trim_start_matches("error: ").into())),
    }
}

/// The plugin can see no file, but the host starts no program in a folder that is not there.
pub async fn is_folder(path: &str) -> Result<bool> {
    match Git::looking(path).run(&["version"]).await {
        Err(Error::NotFound(_)) => Ok(false),
        ran => ran.map(|_| true),
    }
}

/// A variable of the session's environment, which the plugin's programs have and the plugin does not.
pub async fn variable(name: &str) -> Result<Option<String>> {
    Git::looking("/").ask(&[&format!("--config-env=lockpane.variable={name}"), "config", "lockpane.variable"]).await
}

/// The name of the session that the plugin runs in.
pub async fn session() -> Result<String> {
    let known = &Worktrees::get().session;
    if let Some(name) = known.get() {
        return Ok(name.clone());
    }
    let name = variable("LOCKPANE_SESSION").await?;
    let name = name.ok_or_else(|| Error::Failed("git cannot start; `git config --list` may say why".into()))?;
    Ok(known.get_or_init(|| name).clone())
}

/// In this form a name can pass for neither an option nor a tag.
pub fn full_name(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// From pairs of scope and key. The person's own filters, such as git-lfs, stay on unless the repository adds to them.
fn filters_of_the_repository(listed: &str) -> BTreeSet<&str> {
    let fields: Vec<&str> = listed.split('\0').collect();
    let keys = fields.chunks_exact(2).filter(|pair| !matches!(pair[0], "system" | "global")).map(|pair| pair[1]);
    keys.filter_map(|key| key.strip_prefix("filter.").map_or(Some("lfs"), |rest| Some(rest.rsplit_once('.')?.0)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_repositorys_own_filters_are_turned_off() {
        let listed = "global\0filter.lfs.clean\0local\0filter.a.b=c.clean\0worktree\0filter.d.process\0";
        assert_eq!(filters_of_the_repository(listed), ["a.b=c", "d"].into());
        assert_eq!(filters_of_the_repository("local\0lfs.extension.x.clean\0"), ["lfs"].into());
    }
}
