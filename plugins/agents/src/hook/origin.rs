//! Tells the hooks of a pane's own agent from those of a helper, such as a second copy that it has started.

use lockpane_catalog::{Agent, CommandLine, shared};
use lockpane_sdk::Caller;
use lockpane_sdk::workspace::{self, Ancestor};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Own,
    /// It is the pane's own agent, and does one task with no conversation to come back to.
    OwnTask,
    Helper,
}

/// Where the processes cannot be seen, the hook counts as the pane's own agent's.
pub fn of(agent: &Agent, caller: &Caller) -> Origin {
    let ancestors = caller.runs_in().and_then(|_| workspace::ancestors(caller).ok());
    among(agent, &ancestors.unwrap_or_default())
}

fn among(agent: &Agent, ancestors: &[Ancestor]) -> Origin {
    let catalog = shared::current();
    let copies = ancestors.iter().filter_map(|Ancestor { process, is_foreground }| {
        Some((*is_foreground, CommandLine::parse(agent, catalog.launch_of(&agent.name, process.into())?.1)))
    });
    let named = ancestors.iter().filter_map(|above| catalog.identify([(&above.process).into()]));
    let is_under_another = named.skip_while(|it| it.name != agent.name).any(|it| it.name != agent.name);
    // One that only serves is part of the copy above it.
    let mut copies = copies.filter(|(_, line)| !line.is_serving);
    match copies.next() {
        _ if is_under_another => Origin::Helper,
        Some((_, nearest)) if nearest.is_headless && copies.any(|(_, line)| !line.is_headless) => Origin::Helper,
        Some((false, _)) => Origin::Helper,
        Some((_, nearest)) if nearest.is_headless => Origin::OwnTask,
        _ => Origin::Own,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_copy_or_one_in_the_background_is_a_helper() {
        // The chain above the hook, of which this many at the top are in the foreground job.
        let cases: [(_, &[_], _, _); 8] = [
            ("claude", &["sh -c hook", "claude", "bash"], 2, Origin::Own),
            ("claude", &["claude -p go", "bash -c claude", "claude"], 1, Origin::Helper),
            ("claude", &["claude -p go", "claude"], 2, Origin::Helper),
            ("claude", &["claude -p go", "kimi"], 2, Origin::Helper),
            ("claude", &["claude"], 0, Origin::Helper),
            ("claude", &["claude -p go", "sh /bin/claude -p go"], 2, Origin::OwnTask),
            ("opencode", &["opencode serve --stdio", "opencode"], 1, Origin::Own),
            ("codex", &["unknown"], 0, Origin::Own),
        ];
        for (agent, chain, in_job, expected) in cases {
            let ancestor = |(at, line): (usize, &&str)| {
                let (argv, executable) = (line.split(' ').map(String::from).collect(), String::new());
                Ancestor {
                    process: workspace::Process { pid: 0, argv, executable },
                    is_foreground: at + in_job >= chain.len(),
                }
            };
            let ancestors: Vec<_> = chain.iter().enumerate().map(ancestor).collect();
            assert_eq!(among(shared::current().named(agent).unwrap(), &ancestors), expected, "{chain:?}");
        }
    }
}
