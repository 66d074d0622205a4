//! A branch's pull request and its checks, from `gh`.
//!
//! Invariant: `gh` is asked only about a branch that may have been pushed, and ever less often while nothing changes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use lockpane_sdk::process::Program;
use lockpane_sdk::{AsyncPlugin, Caller, Error, Result, Tone};
use serde::{Deserialize, Serialize};

use crate::git::{Git, full_name};
use crate::program::{self, Output};
use crate::tree::Tree;
use crate::{Worktrees, remotes, turns};

/// The wait doubles from the first while the answer stays the same.
const FIRST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT_FOR_CHECKS: Duration = Duration::from_secs(2 * 60);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

/// `gh`'s status when it has no credentials.
const NEEDS_SIGN_IN: i32 = 4;

/// The status of `gh pr checks` when none has failed and some have not ended.
const CHECKS_PENDING: i32 = 8;

const FIELDS: &str = "--json=number,url,state,isDraft,isCrossRepository,headRefOid,headRepositoryOwner";

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case", tag = "state")]
pub enum Pull {
    NotPushed,
    /// Pushed, with no pull request, or not to a host that `gh` knows.
    None,
    Open {
        number: u64,
        url: String,
        draft: bool,
        checks: Checks,
    },
    Merged {
        number: u64,
        url: String,
    },
    Closed {
        number: u64,
        url: String,
    },
    GhAbsent,
    SignedOut,
    RateLimited,
    Unavailable {
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Checks {
    None,
    Passed,
    Cancelled,
    Running,
    Failed,
}

impl Pull {
    /// A glyph and a word. Empty if there is nothing to say.
    pub fn in_brief(&self) -> String {
        match self {
            Self::NotPushed | Self::None => String::new(),
            Self::Open { number, checks: Checks::Passed, .. } => format!("#{number} ✓ passed"),
            Self::Open { number, checks: Checks::Running, .. } => format!("#{number} ◌ running"),
            Self::Open { number, checks: Checks::Failed, .. } => format!("#{number} ✗ failed"),
            Self::Open { number, checks: Checks::Cancelled, .. } => format!("#{number} ⊘ cancelled"),
            Self::Open { number, draft, .. } => format!("#{number} ○ {}", if *draft { "draft" } else { "open" }),
            Self::Merged { number, .. } => format!("#{number} ◆ merged"),
            Self::Closed { number, .. } => format!("#{number} ⊘ closed"),
            Self::GhAbsent => "! gh not installed".into(),
            Self::SignedOut => "! gh signed out".into(),
            Self::RateLimited => "! gh rate-limited".into(),
            Self::Unavailable { .. } => "! gh failed".into(),
        }
    }

    pub fn tone(&self) -> Tone {
        match self {
            Self::Open { checks: Checks::Passed, .. } | Self::Merged { .. } => Tone::Good,
            Self::Open { checks: Checks::Running, .. } => Tone::Busy,
            Self::Open { checks: Checks::Failed, .. } => Tone::Bad,
            Self::Open { checks: Checks::Cancelled, .. } => Tone::Warning,
            Self::NotPushed | Self::None | Self::Open { .. } | Self::Closed { .. } => Tone::Plain,
            Self::GhAbsent | Self::SignedOut | Self::RateLimited | Self::Unavailable { .. } => Tone::Warning,
        }
    }

    /// What is wrong, and what to do.
    pub fn trouble(&self) -> Option<String> {
        Some(match self {
            Self::GhAbsent => "gh is not installed; pull requests need GitHub's command-line tool on PATH".into(),
            Self::SignedOut => "gh is signed out; run `gh auth login`".into(),
            Self::RateLimited => "GitHub's rate limit has been reached; try again later".into(),
            Self::Unavailable { reason } => format!("gh failed: {reason}"),
            _ => return None,
        })
    }

    fn from_failure(outcome: Result<Output>) -> Self {
        let (status, reason) = match outcome {
            Ok(output) => (output.status, output.complaint()),
            Err(Error::NotInstalled(_)) => return Self::GhAbsent,
            Err(error) => return Self::Unavailable { reason: error.to_string() },
        };
        match reason.to_lowercase() {
            said if said.contains("rate limit") => Self::RateLimited,
            said if status == NEEDS_SIGN_IN || said.contains("http 401") => Self::SignedOut,
            said if said.contains("none of the git remotes") => Self::None,
            _ => Self::Unavailable { reason },
        }
    }
}

struct Known {
    pull: Pull,
    /// The commit that the remote branch was at.
    pushed: String,
    wait: Duration,
    due: Instant,
}

#[derive(Default)]
pub struct Cache {
    /// By the worktree's path.
    known: RefCell<BTreeMap<String, Known>>,
    /// The limit is the account's, so it holds for every worktree.
    limited_until: Cell<Option<Instant>>,
}

/// The latest answer. `gh` is asked again if that is due, the branch has been pushed since, or `afresh`.
pub async fn pull_of(tree: &Tree, afresh: bool) -> Result<Pull> {
    let Cache { known, limited_until } = &Worktrees::get().pulls;
    let pattern = format!("refs/remotes/*/{}", tree.branch);
    let git = Git::looking(&tree.path);
    let mut pushed = git.ok(&["for-each-ref", "--format=%(objectname)", &pattern]).await?;
    let (remote, mut is_guess) = (remotes::for_push(tree).await?.unwrap_or_default(), false);
    if pushed.is_empty() && !remote.is_empty() && !remotes::is_tracked(tree, &remote).await? {
        // A push leaves no trace in this clone, so only the forge can say whether there has been one.
        let (tip, base) = (git.tip(&tree.branch).await?, git.tip(&tree.base).await?);
        pushed = tip.filter(|tip| Some(tip) != base.as_ref()).unwrap_or_default();
        is_guess = git.setting(&format!("branch.{}.merge", tree.branch)).await?.is_none();
    }
    if pushed.is_empty() {
        // A forge deletes the branch of a pull request that has been merged.
        known.borrow_mut().retain(|path, last| *path != tree.path || matches!(last.pull, Pull::Merged { .. }));
        return Ok(last_known(tree));
    }
    let _one_at_a_time = turns::take("gh").await;
    let last = known
        .borrow()
        .get(&tree.path)
        .filter(|last| last.pushed == pushed && !afresh)
        .map(|last| (last.pull.clone(), last.wait, last.due));
    let pull = match &last {
        Some((pull, _, due)) if Instant::now() < *due => return Ok(pull.clone()),
        _ if !afresh && limited_until.get().is_some_and(|until| Instant::now() < until) => Pull::RateLimited,
        _ => {
            let pull = match ask(tree, &pushed, remotes::fork_owner(tree, &remote).await?.as_deref()).await {
                Pull::None | Pull::GhAbsent | Pull::SignedOut if is_guess => Pull::NotPushed,
                pull => pull,
            };
            limited_until.set((pull == Pull::RateLimited).then(|| Instant::now() + LONGEST_WAIT));
            pull
        }
    };
    let wait = next_wait(&pull, last.filter(|(last, ..)| *last == pull).map(|(_, wait, _)| wait));
    let answer = Known { pull: pull.clone(), pushed, wait, due: Instant::now() + wait };
    known.borrow_mut().insert(tree.path.clone(), answer);
    Ok(pull)
}

/// Without asking anybody.
pub fn last_known(tree: &Tree) -> Pull {
    Worktrees::get().pulls.known.borrow().get(&tree.path).map_or(Pull::NotPushed, |last| last.pull.clone())
}

/// How long until it is worth asking again, if it ever is.
pub fn time_to_next(tree: &Tree) -> Option<Duration> {
    let known = Worktrees::get().pulls.known.borrow();
    let last = known.get(&tree.path).filter(|last| !matches!(last.pull, Pull::Merged { .. }))?;
    Some(last.due.saturating_duration_since(Instant::now()))
}

pub fn forget(tree: &Tree) {
    Worktrees::get().pulls.known.borrow_mut().remove(&tree.path);
}

/// Opens a pull request for a branch that has been pushed, and returns its address.
pub async fn create(tree: &Tree, remote: &str, title: Option<&str>, draft: bool, caller: &Caller) -> Result<String> {
    let owner = remotes::fork_owner(tree, remote).await?.map(|owner| format!("{owner}:")).unwrap_or_default();
    let mut args = vec![format!("--head={owner}{}", tree.branch), format!("--base={}", tree.base)];
    args.extend(draft.then(|| "--draft".into()));
    let run = async |wording: Vec<String>| {
        let args = args.iter().cloned().chain(wording).chain(title.map(|title| format!("--title={title}")));
        program::run(&gh(tree, "create", args.collect()), b"", Some(caller), TIME_TO_ANSWER).await
    };
    let mut outcome = run(vec!["--fill".into()]).await;
    // For `--fill`, gh compares with the remote's base, which a fork or a shallow clone may never have fetched.
    if outcome.as_ref().is_ok_and(|output| output.complaint().contains("could not compute title")) {
        outcome = run(wording(tree).await?).await;
    }
    match outcome {
        Ok(output) if output.status == 0 => Ok(output.text()),
        Err(denied @ Error::Denied(_)) => Err(denied),
        failure => {
            let trouble = Pull::from_failure(failure).trouble().unwrap_or("gh knows none of its remotes".into());
            Err(Error::Failed(format!("{} was pushed, but no pull request was opened: {trouble}", tree.branch)))
        }
    }
}

/// A title and a body, from the branch's commits.
async fn wording(tree: &Tree) -> Result<Vec<String>> {
    let range = format!("{}..{}", full_name(&tree.base), full_name(&tree.branch));
    let log = ["log", "-z", "--reverse", "--max-count=100", "--no-show-signature", "--format=%s%n%b", &range, "--"];
    let log = Git::looking(&tree.path).ok(&log).await?;
    let commits: Vec<(&str, &str)> = log.split('\0').filter_map(|commit| commit.split_once('\n')).collect();
    let (title, body) = match commits[..] {
        [(subject, body)] => (subject, body.to_owned()),
        _ => (&tree.branch[..], commits.iter().map(|(subject, _)| format!("- {subject}\n")).collect()),
    };
    Ok(vec![format!("--title={title}"), format!("--body={body}")])
}

/// `fork_owner` is there if the branch is pushed to a fork.
async fn ask(tree: &Tree, pushed: &str, fork_owner: Option<&str>) -> Pull {
    let args = vec![format!("--head={}", tree.branch), "--state=all".into(), "--limit=100".into(), FIELDS.into()];
    let mut pull = match program::run(&gh(tree, "list", args), b"", None, TIME_TO_ANSWER).await {
        Ok(output) if output.status == 0 => parse(&output.stdout, pushed, fork_owner),
        failure => Pull::from_failure(failure),
    };
    if let Pull::Open { number, checks, .. } = &mut pull {
        // A listing has only the first hundred checks, and among them runs that a later one has replaced.
        let outcome = program::run(&gh(tree, "checks", vec![number.to_string()]), b"", None, TIME_TO_ANSWER).await;
        match outcome.as_ref().ok().and_then(verdict) {
            Some(verdict) => *checks = verdict,
            None => return Pull::from_failure(outcome),
        }
    }
    pull
}

/// From the table that `gh pr checks` prints, which older versions have too. `None` if it could not find out.
fn verdict(output: &Output) -> Option<Checks> {
    let table = output.text();
    let has = |word| table.lines().any(|row| row.split('\t').nth(1) == Some(word));
    Some(match output.status {
        _ if table.is_empty() => return output.complaint().contains("no checks reported").then_some(Checks::None),
        // The table calls a cancelled check failed, but the status does not.
        0 if has("fail") || has("cancel") => Checks::Cancelled,
        0 => Checks::Passed,
        status if status == CHECKS_PENDING || has("pending") && !has("fail") => Checks::Running,
        _ => Checks::Failed,
    })
}

fn gh(tree: &Tree, action: &str, args: Vec<String>) -> Program {
    let program = Program::new(["gh", "pr", action].map(String::from).into_iter().chain(args)).cwd(&tree.path);
    program.env("GH_NO_UPDATE_NOTIFIER", "1").env("CLICOLOR_FORCE", "0").env("GH_FORCE_TTY", "")
}

/// `unchanged_after` is the last wait, if the answer is the same as before it.
fn next_wait(pull: &Pull, unchanged_after: Option<Duration>) -> Duration {
    let doubled = unchanged_after.map_or(FIRST_WAIT, |wait| wait * 2);
    match pull {
        Pull::Open { checks: Checks::Running, .. } => doubled.min(LONGEST_WAIT_FOR_CHECKS),
        Pull::RateLimited | Pull::Merged { .. } | Pull::Closed { .. } => LONGEST_WAIT,
        _ => doubled.min(LONGEST_WAIT),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    number: u64,
    url: String,
    state: String,
    is_draft: bool,
    is_cross_repository: bool,
    head_ref_oid: String,
    head_repository_owner: Option<Owner>,
}

#[derive(Deserialize)]
struct Owner {
    #[serde(default)]
    login: String,
}

fn parse(json: &[u8], pushed: &str, fork_owner: Option<&str>) -> Pull {
    let listed: Vec<Listed> = match serde_json::from_slice(json) {
        Ok(listed) => listed,
        Err(error) => return Pull::Unavailable { reason: format!("its answer cannot be read: {error}") },
    };
    // Anyone's fork may have a branch of the same name.
    let is_ours = |pull: &Listed| {
        let owner = pull.head_repository_owner.as_ref().map_or("", |owner| &owner.login);
        fork_owner.map_or(!pull.is_cross_repository, |ours| ours.eq_ignore_ascii_case(owner))
            || pushed.lines().any(|commit| commit == pull.head_ref_oid)
    };
    let Some(pull) = listed.into_iter().filter(is_ours).min_by_key(|pull| pull.state != "OPEN") else {
        return Pull::None;
    };
    let Listed { number, url, .. } = pull;
    match pull.state.as_str() {
        "MERGED" => Pull::Merged { number, url },
        "CLOSED" => Pull::Closed { number, url },
        _ => Pull::Open { number, url, draft: pull.is_draft, checks: Checks::None },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_wait_doubles_while_nothing_changes_and_stays_short_while_checks_run() {
        let waits = |pull: Pull| {
            let waits = std::iter::successors(Some(next_wait(&pull, None)), |&wait| Some(next_wait(&pull, Some(wait))));
            waits.take(7).map(|wait| wait.as_secs()).collect::<Vec<_>>()
        };
        let open = |checks| Pull::Open { number: 1, url: String::new(), draft: false, checks };
        assert_eq!(waits(open(Checks::Passed)), [30, 60, 120, 240, 480, 900, 900]);
        assert_eq!(waits(open(Checks::Running)), [30, 60, 120, 120, 120, 120, 120]);
        assert_eq!(waits(Pull::RateLimited), [900; 7]);
    }

    #[test]
    fn an_open_pull_request_of_our_own_is_preferred() {
        let pull = |number: u64, state: &str, fork: bool, commit: &str| {
            json!({ "number": number, "url": "", "state": state, "isDraft": false, "isCrossRepository": fork,
                    "headRefOid": commit })
        };
        let cases = [
            (json!([pull(3, "OPEN", true, "theirs")]), ""),
            (json!([pull(3, "OPEN", true, "ours")]), "#3 ○ open"),
            (json!([pull(3, "CLOSED", false, "ours"), pull(2, "OPEN", false, "ours")]), "#2 ○ open"),
            (json!([pull(3, "MERGED", false, "ours"), pull(2, "CLOSED", false, "ours")]), "#3 ◆ merged"),
            (json!({ "not": "a list" }), "! gh failed"),
        ];
        for (listed, expected) in cases {
            assert_eq!(parse(listed.to_string().as_bytes(), "ours", None).in_brief(), expected, "{listed}");
        }
    }
}
