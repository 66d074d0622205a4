//! Serves `lockpane worktree` and `lockpane spawn --worktree`.
//!
//! Invariant: merging, pushing, discarding work and trusting a command each wait for the person.

use lockpane_sdk::commands::{self, Invocation};
use lockpane_sdk::pane_control::Allowances;
use lockpane_sdk::{Caller, Error, PaneId, Result, pane_control};
use serde_json::{Value, json};

use crate::arguments::{Arguments, SPAWN, SUBCOMMANDS, overview};
use crate::changes::Changes;
use crate::commit::{self, Committed};
use crate::create::{self, Made, Wish};
use crate::names::counted;
use crate::remove::{self, Force, Removal, Removed};
use crate::tree::Tree;
use crate::{finish, forge, git, launch, merge, recover, rows};

const WRONG_USAGE: u8 = 2;

/// Under the host's limit on one message, and few enough for the largest diff to fit its backlog.
const WRITE_BYTES: usize = 512 << 10;

struct Run {
    invocation: Invocation,
    caller: Caller,
    arguments: Arguments,
}

pub async fn serve(invocation: Invocation, caller: Caller) -> Result {
    let (id, mut name) = (invocation.run, invocation.name.clone());
    let served = async {
        let (command, words) = match invocation.args.split_first() {
            _ if name == SPAWN.name => (&SPAWN, &invocation.args[..]),
            Some((word, rest)) if !["-h", "--help", "help"].contains(&&word[..]) => {
                let found = SUBCOMMANDS.iter().find(|command| command.name == format!("worktree {word}"));
                (found.ok_or_else(|| Error::Invalid(format!("there is no command {word:?}")))?, rest)
            }
            _ => return commands::write_stdout(id, overview().as_bytes()).map(|()| Vec::new()),
        };
        name = command.name.into();
        match command.parse(words).map_err(Error::Invalid)? {
            Some(arguments) => Run { invocation, caller, arguments }.perform(command.name).await,
            None => commands::write_stdout(id, command.help().as_bytes()).map(|()| Vec::new()),
        }
    };
    match served.await {
        Ok(to_close) => {
            commands::exit(id, 0)?;
            for pane in to_close {
                pane_control::close(pane).await?;
            }
            Ok(())
        }
        Err(Error::Invalid(mistake)) => {
            commands::write_stderr(id, format!("error: {mistake}; see `lockpane {name} --help`\n").as_bytes())?;
            commands::exit(id, WRONG_USAGE)
        }
        Err(error) => commands::fail(id, &error),
    }
}

impl Run {
    /// Returns the panes to close afterwards.
    async fn perform(&self, command: &str) -> Result<Vec<PaneId>> {
        let arguments = &self.arguments;
        recover::all().await?.iter().try_for_each(|note| self.warn(note))?;
        let done = match command.trim_start_matches("worktree ") {
            "spawn" => {
                let agent = required(arguments.operand(0), "name the agent to start")?;
                self.create(arguments.value("--worktree"), Some(agent)).await
            }
            "new" => self.create(arguments.operand(0), arguments.value("--agent")).await,
            "list" => self.list().await,
            "diff" => self.diff().await,
            "commit" => self.commit().await,
            "merge" => self.merge().await,
            "pr" => self.propose().await,
            "trust" => self.trust().await,
            _ => return self.remove().await,
        };
        done.map(|()| Vec::new())
    }

    fn allowances(&self) -> Result<Allowances> {
        let values = |name| self.arguments.values(name).iter();
        let full = |path: &String| {
            if path.starts_with(['/', '~']) { path.clone() } else { format!("{}/{path}", self.invocation.cwd) }
        };
        let port =
            |text: &String| text.parse().map_err(|_| Error::Invalid(format!("{text:?} is no port; write a number")));
        Ok(Allowances {
            allow: values("--allow").cloned().collect(),
            readable: values("--readable").map(full).collect(),
            publish: values("--publish").map(port).collect::<Result<_>>()?,
            is_unattended: self.arguments.has("--unattended"),
            ..Allowances::default()
        })
    }

    async fn create(&self, branch: Option<&str>, agent: Option<&str>) -> Result {
        let arguments = &self.arguments;
        let value = |name| arguments.value(name).map(String::from);
        let wish = Wish {
            branch: required(branch, "name the branch")?.into(),
            base: value("--base"),
            agent: agent.map(String::from),
            prompt: arguments.operand(1).filter(|prompt| !prompt.trim().is_empty()).map(String::from),
            agent_args: arguments.rest.clone(),
            cwd: value("--cwd"),
            name: value("--name"),
            confine: arguments.has("--confine") || arguments.has("--unattended"),
            allowances: self.allowances()?,
            no_focus: arguments.has("--no-focus"),
        };
        if !wish.confine && wish.allowances != Allowances::default() {
            return Err(Error::Invalid(
                "--allow, --readable and --publish are for a confined pane; add --confine".into(),
            ));
        }
        if wish.agent.is_none() && (wish.prompt.is_some() || !wish.agent_args.is_empty()) {
            return Err(Error::Invalid("say with --agent which agent that is for".into()));
        }
        let Made { tree, pane, agent, has_hooks, warnings } =
            create::create(wish, &self.invocation.cwd, &self.caller).await?;
        rows::refresh(&tree)?;
        warnings.iter().try_for_each(|warning| self.warn(warning))?;
        let Tree { branch, base, path, .. } = tree;
        self.say(
            pane,
            json!({ "id": pane, "branch": branch, "base": base, "path": path, "agent": agent, "hooks": has_hooks }),
        )
    }

    async fn list(&self) -> Result {
        let mut table = vec![["BRANCH", "LINES", "UNCOMMITTED", "PULL REQUEST", "PANES", "FOLDER"].map(String::from)];
        let (mut listed, mut troubles) = (Vec::new(), std::collections::BTreeSet::new());
        for tree in Tree::near(&self.invocation.cwd).await? {
            let Tree { branch, base, path, .. } = &tree;
            let panes: Vec<PaneId> = tree.panes()?.iter().map(|pane| pane.id).collect();
            let looked = async {
                Ok((Changes::of(&tree).await?, forge::pull_of(&tree, self.arguments.has("--refresh")).await?))
            };
            let looked: Result<_> = looked.await;
            let (changes, pull) = looked.as_ref().ok().map(|(changes, pull)| (changes, pull)).unzip();
            let error = looked.as_ref().err().map(|error| format!("{branch}: {error}"));
            troubles.extend(error.clone().or(pull.and_then(|pull| pull.trouble())));
            let uncommitted = changes.map(|changes| changes.uncommitted);
            listed.push(json!({
                "branch": branch, "base": base, "path": path, "panes": panes, "added": changes.map(Changes::added),
                "removed": changes.map(Changes::removed), "uncommitted": uncommitted,
                "uncounted": changes.map(|changes| changes.uncounted), "pull_request": pull, "error": error,
            }));
            table.push([
                branch.clone(),
                changes.map_or("?".into(), Changes::lines),
                uncommitted.map_or("?".into(), |count| counted(count, "file")),
                pull.map(|pull| pull.in_brief()).filter(|brief| !brief.is_empty()).unwrap_or("-".into()),
                if panes.is_empty() {
                    "-".into()
                } else {
                    panes.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
                },
                path.clone(),
            ]);
            rows::refresh(&tree)?;
        }
        troubles.iter().try_for_each(|trouble| self.warn(trouble))?;
        let none = "No worktrees here. Make one with `lockpane worktree new BRANCH`.";
        self.say(if listed.is_empty() { none.into() } else { align(&table) }, listed.into())
    }

    async fn diff(&self) -> Result {
        let tree = self.tree().await?;
        let changes = Changes::of(&tree).await?;
        if changes.uncounted > 0 {
            self.warn(&format!("{} left out; see `git status`", counted(changes.uncounted, "more path")))?;
        }
        let patch = match self.arguments.has("--stat") {
            true => None,
            false => Some(changes.patch(&tree, None).await.map_err(|error| match error {
                Error::Limit(why) => Error::Limit(format!("{why}; use --stat, or the review pane")),
                error => error,
            })?),
        };
        match patch {
            _ if self.invocation.json => {
                let patch = patch.as_deref().map(String::from_utf8_lossy);
                let (Tree { branch, base, .. }, Changes { files, uncounted, .. }) = (tree, changes);
                self.say(
                    "",
                    json!({ "branch": branch, "base": base, "files": files, "uncounted": uncounted, "patch": patch }),
                )
            }
            Some(patch) => self.write(&patch),
            None => {
                let rows = changes
                    .files
                    .iter()
                    .map(|file| format!("{:>14}  {}\n", file.lines(), crate::review::plain(&file.path)));
                self.write(rows.collect::<String>().as_bytes())
            }
        }
    }

    async fn commit(&self) -> Result {
        let message = required(self.arguments.value("--message"), "give a commit message with -m")?;
        let tree = self.tree().await?;
        let included = self.arguments.values("--include");
        let Committed { commit, left_out } = commit::commit(&tree, message, included, &self.caller).await?;
        commit::in_words(&left_out).iter().flat_map(|words| words.lines()).try_for_each(|line| self.warn(line))?;
        self.say(
            format!("Committed {commit:.10} on {}", tree.branch),
            json!({ "branch": tree.branch, "commit": commit, "left_out": left_out }),
        )
    }

    async fn merge(&self) -> Result {
        let tree = self.tree().await?;
        let (ready, Tree { branch, base, .. }) = (finish::ready(&tree).await?, &tree);
        self.require_person(&format!("merge {} into {base} of {}", ready.in_words(&tree), tree.repository)).await?;
        let commit = merge::merge(&tree, &ready, &self.caller).await?;
        self.warn_of_left_out(&ready)?;
        self.say(format!("Merged {branch} into {base}"), json!({ "branch": branch, "base": base, "commit": commit }))
    }

    async fn propose(&self) -> Result {
        let tree = self.tree().await?;
        let (ready, remote) = (finish::ready(&tree).await?, finish::remote_of(&tree).await?);
        let what =
            format!("push {} of {} to {remote}, and open its pull request", ready.in_words(&tree), tree.repository);
        self.require_person(&what).await?;
        let wording = (self.arguments.value("--title"), self.arguments.has("--draft"));
        let url = finish::propose(&tree, &ready, &remote, wording, &self.caller).await?;
        self.warn_of_left_out(&ready)?;
        self.say(&url, json!({ "branch": tree.branch, "url": url }))
    }

    fn warn_of_left_out(&self, ready: &finish::Ready) -> Result {
        match ready.left_out.count() {
            0 => Ok(()),
            _ => self.warn(&format!("not committed, and so only in the worktree: {}", ready.left_out)),
        }
    }

    async fn remove(&self) -> Result<Vec<PaneId>> {
        let tree = self.tree().await?;
        let removed = |notes: &[String]| json!({ "branch": tree.branch, "path": tree.path, "notes": notes });
        if git::is_folder(&tree.repository).await == Ok(false) {
            remove::forget(&tree)?;
            return self
                .say(format!("Forgot {}, whose repository has gone", tree.branch), removed(&[]))
                .map(|()| Vec::new());
        }
        let force = match (self.arguments.has("--discard-all"), self.arguments.has("--force")) {
            (true, _) => Force::All,
            (false, true) => Force::Named,
            (false, false) => Force::No,
        };
        let removal =
            Removal { tree: &tree, force, keep_branch: self.arguments.has("--keep-branch"), caller: &self.caller };
        let losses = removal.check().await?;
        let discarded =
            (!losses.is_empty()).then(|| [vec![losses.in_words(&tree)], losses.lists()].concat().join("; "));
        if force != Force::No {
            let discarded = discarded.as_deref().unwrap_or("nothing but build output");
            self.require_person(&format!("remove {}, discarding {discarded}", tree.path)).await?;
        }
        let Removed { panes, mut notes } = removal.carry_out(&losses).await?;
        notes.extend(discarded.map(|discarded| format!("Discarded {discarded}")));
        let lines: String = notes.iter().map(|note| format!("\n{note}")).collect();
        self.say(format!("Removed {}{lines}", tree.path), removed(&notes)).map(|()| panes)
    }

    async fn trust(&self) -> Result {
        let repository = create::repository_of(&self.invocation.cwd).await?;
        let command = match self.arguments.has("--forget") {
            true => None,
            false => Some(required(self.arguments.operand(0), "give the command to trust, in quotes")?.trim()),
        };
        if let Some(command) = command {
            let what = format!("run this in every new worktree of {repository}: {command}");
            commands::require_key(self.invocation.run, &what).await?;
        }
        launch::set_trusted(&repository, command)?;
        let said = command.map_or("No set-up command is trusted here".into(), |command| format!("Trusted: {command}"));
        self.say(said, json!({ "repository": repository, "command": command }))
    }

    async fn tree(&self) -> Result<Tree> {
        Tree::find(self.arguments.operand(0), &self.invocation.cwd).await
    }

    async fn require_person(&self, what: &str) -> Result {
        commands::require_person(self.invocation.run, what).await
    }

    fn say(&self, text: impl std::fmt::Display, json: Value) -> Result {
        self.write(if self.invocation.json { format!("{json}\n") } else { format!("{text}\n") }.as_bytes())
    }

    fn write(&self, bytes: &[u8]) -> Result {
        bytes.chunks(WRITE_BYTES).try_for_each(|bytes| commands::write_stdout(self.invocation.run, bytes))
    }

    fn warn(&self, text: &str) -> Result {
        commands::write_stderr(self.invocation.run, format!("warning: {text}\n").as_bytes())
    }
}

fn required<'a>(text: Option<&'a str>, advice: &str) -> Result<&'a str> {
    text.filter(|text| !text.trim().is_empty()).ok_or_else(|| Error::Invalid(advice.into()))
}

fn align<const COLUMNS: usize>(table: &[[String; COLUMNS]]) -> String {
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| table.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    table.iter().map(line).collect::<Vec<_>>().join("\n")
}
