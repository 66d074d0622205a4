//! Tells from a call's words what it may have done that no snapshot holds.

use serde::{Deserialize, Serialize};

const GIT_CHANGES: &str = "add am branch cherry-pick commit merge pull rebase reset revert stash switch tag";

const DATABASES: &str = "alembic clickhouse-client cqlsh dropdb flyway mariadb mongo mongosh mysql mysqladmin pg_restore \
    prisma psql redis-cli sqlcmd supabase";

const SENDERS: &str = "ansible-playbook aws az curl docker fly flyctl gcloud gh glab helm heroku http kubectl netlify \
    podman pulumi rclone rsync scp sftp ssh terraform tofu twine vercel wget wrangler";

/// These words mean the same after any program.
const DATABASE_WORDS: [&str; 4] = ["migrate", "db:migrate", "db:reset", "db:drop"];
const SENDING_WORDS: [&str; 2] = ["publish", "deploy"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lasting {
    Commits,
    Push,
    Database,
    Network,
    Outside,
}

impl Lasting {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Commits => "git's commits, branches and index",
            Self::Push => "a push",
            Self::Database => "a database",
            Self::Network => "the network",
            Self::Outside => "a file outside the project",
        }
    }

    pub fn of(action: &str, target: &str, project: &str) -> Vec<Self> {
        let has = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
        let mut found = Vec::new();
        match action {
            "write" if !std::path::Path::new(target).starts_with(project) => found.push(Self::Outside),
            "use-tool" => {
                let name = target.split(':').next().unwrap_or_default().to_ascii_lowercase();
                let is_served = name.starts_with("mcp") || name.contains("fetch") || target.contains("://");
                let is_query = target.contains("\"sql\":") || name.contains("sql");
                found.extend(is_query.then_some(Self::Database).or(is_served.then_some(Self::Network)));
            }
            "execute" => {
                for command in target.split([';', '&', '|', '(', '\n', '`']) {
                    let is_setting = |word: &&str| word.contains('=') || has("sudo env time npx do then", word);
                    let mut words = command.split_whitespace().skip_while(is_setting);
                    let program = words.next().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
                    let words: Vec<&str> = words.take(4).collect();
                    let says = |list: &[&str]| words.iter().any(|word| list.contains(word));
                    found.extend(match program {
                        "git" if says(&["push"]) && !says(&["stash"]) => Some(Self::Push),
                        "git" => words.iter().any(|word| has(GIT_CHANGES, word)).then_some(Self::Commits),
                        _ if has("cat echo grep ls printf rg", program) => None,
                        _ if has(DATABASES, program) || says(&DATABASE_WORDS) => Some(Self::Database),
                        _ => (has(SENDERS, program) || says(&SENDING_WORDS)).then_some(Self::Network),
                    });
                }
            }
            _ => {}
        }
        found.sort();
        found.dedup();
        found
    }
}

#[cfg(test)]
mod tests {
    use super::Lasting::{self, *};

    #[test]
    fn a_call_is_known_by_its_programs_and_not_by_words_that_it_only_prints() {
        let cases: [(_, _, &[Lasting]); 10] = [
            ("execute", "git add -A && git commit -m x; git push", &[Commits, Push]),
            ("execute", "git -C sub stash push", &[Commits]),
            ("execute", "git status | grep push", &[]),
            ("execute", "PGHOST=db /usr/bin/psql -f a.sql", &[Database]),
            ("execute", "python manage.py migrate && npm publish", &[Database, Network]),
            ("execute", "echo deploy with curl", &[]),
            ("write", "/code/shop/a", &[]),
            ("write", "/code/shop-2/a", &[Outside]),
            ("use-tool", r#"mcp__db__run: {"sql":"delete from t"}"#, &[Database]),
            ("use-tool", r#"TodoWrite: {"todos":[]}"#, &[]),
        ];
        for (action, target, expected) in cases {
            assert_eq!(Lasting::of(action, target, "/code/shop"), expected, "{target}");
        }
    }
}
