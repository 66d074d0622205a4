//! Which remote a branch comes from and goes to, and whose fork that is.

use lockpane_sdk::{Error, Result};

use crate::git::{self, Git, full_name};
use crate::tree::Tree;

/// With no default set, `gh` opens a pull request in the first of these that there is.
const PREFERRED_BY_GH: [&str; 3] = ["upstream", "github", "origin"];

/// A branch that a remote has.
#[derive(Clone, Debug, PartialEq)]
pub struct Upstream {
    pub remote: String,
    pub branch: String,
    pub commit: String,
}

impl Upstream {
    /// The remote's branch that `name` stands for, as `review` or as `origin/review`.
    pub async fn named(git: &Git<'_>, name: &str) -> Result<Option<Self>> {
        let mut found = Vec::new();
        for remote in git.ok(&["remote"]).await?.lines() {
            let branch = name.strip_prefix(&format!("{remote}/")).filter(|branch| *branch != "HEAD").unwrap_or(name);
            let commit = git.ask(&["show-ref", "--verify", "--hash", &tracking_name(remote, branch)]).await?;
            found.extend(commit.map(|commit| Self { remote: remote.into(), branch: branch.into(), commit }));
        }
        let default = git.setting("checkout.defaultRemote").await?;
        found.sort_by_key(|it| (Some(&it.remote) != default.as_ref(), it.remote != "origin"));
        match &found[..] {
            [first, rest @ ..]
                if Some(&first.remote) != default.as_ref() && rest.iter().any(|it| it.commit != first.commit) =>
            {
                let names: Vec<String> = found.iter().map(|it| format!("{}/{}", it.remote, it.branch)).collect();
                Err(Error::Failed(format!("several remotes have `{name}`; name one of {}", names.join(", "))))
            }
            _ => Ok(found.into_iter().next()),
        }
    }

    /// Not with `git branch --track`, which refuses in a clone that fetches only one branch.
    pub async fn track(&self, git: &Git<'_>) -> Result {
        git.ok(&["config", "--", &format!("branch.{}.remote", self.branch), &self.remote]).await?;
        git.ok(&["config", "--", &format!("branch.{}.merge", self.branch), &full_name(&self.branch)]).await.map(drop)
    }
}

pub fn tracking_name(remote: &str, branch: &str) -> String {
    format!("refs/remotes/{remote}/{branch}")
}

/// The remote that the branch is pushed to, if the repository has any.
pub async fn for_push(tree: &Tree) -> Result<Option<String>> {
    let (git, Tree { branch, base, .. }) = (Git::looking(&tree.path), tree);
    let remotes = git.ok(&["remote"]).await?;
    if remotes.lines().count() < 2 {
        return Ok(remotes.lines().next().map(String::from));
    }
    let mut wanted = Vec::new();
    for key in [&format!("branch.{branch}.pushRemote"), "remote.pushDefault", &format!("branch.{branch}.remote")] {
        wanted.extend(git.setting(key).await?);
    }
    wanted.extend(git.setting(&format!("branch.{base}.pushRemote")).await?);
    // In a fork the base follows `upstream`, which is not where the person's branches go.
    wanted.extend(git.setting(&format!("branch.{base}.remote")).await?.filter(|remote| remote != "upstream"));
    let mut choices = wanted.iter().map(String::as_str).chain(["origin"]).chain(remotes.lines());
    Ok(choices.find(|wanted| remotes.lines().any(|remote| remote == *wanted)).map(String::from))
}

/// Whether a push of the branch leaves a remote-tracking ref. In a shallow clone it does not.
pub async fn is_tracked(tree: &Tree, remote: &str) -> Result<bool> {
    let refspecs = Git::looking(&tree.path).ask(&["config", "--get-all", &format!("remote.{remote}.fetch")]).await?;
    let name = full_name(&tree.branch);
    let covers = |refspec: &str| {
        let source = refspec.trim_start_matches('+').split(':').next().unwrap_or_default();
        source.split_once('*').map_or(source == name, |(start, end)| name.starts_with(start) && name.ends_with(end))
    };
    Ok(refspecs.unwrap_or_default().lines().any(covers))
}

/// The owner of `remote`, if that is not the owner of the repository in which `gh` opens pull requests.
pub async fn fork_owner(tree: &Tree, remote: &str) -> Result<Option<String>> {
    let git = Git::looking(&tree.path);
    let owner = async |options: &[&str], remote: &str| {
        let url = git.ask(&[&["remote", "get-url"], options, &["--", remote]].concat()).await?;
        Ok::<_, Error>(url.as_deref().and_then(owner_in_url).map(String::from))
    };
    let Some(ours) = owner(&["--push"], remote).await?.or(owner(&[], remote).await?) else { return Ok(None) };
    let owner_in_name = |name: String| name.rsplit('/').nth(1).map(String::from);
    let (mut chosen, mut first) = (git::variable("GH_REPO").await?.and_then(owner_in_name), None);
    let remotes = git.ok(&["remote"]).await?;
    let mut remotes: Vec<&str> = remotes.lines().collect();
    remotes.sort_by_key(|remote| PREFERRED_BY_GH.iter().position(|name| name == remote).unwrap_or(usize::MAX));
    for remote in remotes {
        let its = owner(&[], remote).await?;
        // This is what `gh repo set-default` writes.
        chosen = chosen.or(match git.setting(&format!("remote.{remote}.gh-resolved")).await? {
            Some(name) if name == "base" => its.clone(),
            name => name.and_then(owner_in_name),
        });
        first = first.or(its);
    }
    Ok(chosen.or(first).is_some_and(|theirs| !theirs.eq_ignore_ascii_case(&ours)).then_some(ours))
}

/// `None` unless it has the form of a hosted repository's address.
fn owner_in_url(url: &str) -> Option<&str> {
    let (host, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':').filter(|(host, _)| !host.contains('/'))?,
    };
    let (owner, name) = path.trim_matches('/').split_once('/')?;
    (!host.is_empty() && !name.contains('/')).then_some(owner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owner_is_read_from_every_form_of_address() {
        let hosted = ["https://u@h.test/me/a.git", "git@h.test:me/a", "ssh://git@h.test:22/me/a/", "alias:/me/a.git"];
        hosted.into_iter().for_each(|url| assert_eq!(owner_in_url(url), Some("me"), "{url}"));
        let local = ["../remote", "/me/a", "file:///me/a", "./a:me/b", "https://h.test/group/me/a"];
        local.into_iter().for_each(|url| assert_eq!(owner_in_url(url), None, "{url}"));
    }
}
