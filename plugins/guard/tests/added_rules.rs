//! The person's rules and a repository's, and what a mistake in them does.

mod common;

use common::{context, guard};
use lockpane_guard::Source;
use lockpane_guard::Verdict::{self, Allow, Ask, Deny};

const OWN: &str = r#"
[[rule]]
id = "own-branches"
verdict = "allow"
reason = "These are mine"
commands = ["git push --force-with-lease origin me/*", "sudo ...", "echo ...", "rm -rf ~/scratch/*"]

[[rule]]
id = "caches"
verdict = "Allow"
reason = "They come back"
deletes = ["~/.cache/*/**"]
reads = ["project/.env"]

[[rule]]
id = "deploys"
reason = "Deploys need a look"
commands = ["./deploy.sh", "make ... deploy*"]
unless = ["make -n"]

[[rule]]
id = "production"
verdict = "deny"
reason = "Not from here"
commands = ["kubectl --context=prod*", "echo secret"]
statements = ["grant"]
writes = ["/data/records/2020/**"]
"#;

fn own(text: &str) -> Source {
    let mut source = Source::default();
    source.read_own("own.toml", text);
    source
}

#[track_caller]
fn check(sources: &[&Source], cases: &[(&str, Verdict, &str)]) {
    for &(line, verdict, rule) in cases {
        let finding = guard().judge("execute", line, &context(), sources);
        assert_eq!((finding.verdict, finding.rule.as_str()), (verdict, rule), "{line}");
    }
}

#[test]
fn an_allow_rule_covers_only_the_command_or_path_that_it_names() {
    let cases = [
        ("git push --force-with-lease origin me/fix", Allow, "own-branches"),
        ("git push --force-with-lease origin me/fix main", Ask, "git-force-push"),
        ("git push --force-with-lease origin me/$branch", Ask, "git-force-push"),
        ("git push --force-with-lease origin me/fix && git clean -f", Ask, "git-clean"),
        ("sudo rm -rf /srv", Ask, "delete-outside-project"),
        ("sudo -s <<< 'git clean -f'", Ask, "git-clean"),
        ("echo $(rm -rf .)", Ask, "delete-project"),
        ("echo a > ~/.bashrc", Ask, "start-up-files"),
        ("rm -rf ~/scratch/a", Allow, "own-branches"),
        ("rm -rf ~/scratch/a ~/b", Ask, "delete-outside-project"),
        ("rm -rf ~/scratch/..", Ask, "delete-home"),
        ("rm -rf ~/.cache/pip", Allow, "caches"),
        ("rm -rf ~/.cache/pip ~/Pictures", Ask, "delete-outside-project"),
        ("rm -rf ~/.cache/*", Ask, "delete-outside-project"),
        ("rm -rf ~/.cache/$name", Ask, "delete-unknown-path"),
        ("cat .env", Allow, "caches"),
        ("cat .env*", Ask, "read-key-file"),
    ];
    check(&[&own(OWN)], &cases);
}

#[test]
fn ask_and_deny_rules_reach_wherever_the_floor_does_and_the_strictest_wins() {
    let cases = [
        ("./deploy.sh now", Ask, "deploys"),
        ("bash deploy.sh now", Ask, "deploys"),
        ("env A=b make -j4 build deploy-all", Ask, "deploys"),
        ("make -n deploy", Allow, "no-objection"),
        ("sh -c 'kubectl get pods --context prod-eu'", Deny, "production"),
        ("kubectl --context=prod get pods --help", Deny, "production"),
        ("kubectl --context staging get pods", Allow, "no-objection"),
        ("rm -rf ~/Pictures; kubectl --context=prod get pods", Deny, "production"),
        ("sh -c 'echo \"'; kubectl --context=prod get pods", Deny, "production"),
        ("echo secret", Deny, "production"),
        ("psql -c 'GRANT all ON a TO b'", Deny, "production"),
        ("touch /data/records/2020/a", Deny, "production"),
        ("rm -r /data/records", Deny, "production"),
    ];
    check(&[&own(OWN)], &cases);
}

#[test]
fn a_repository_can_only_tighten() {
    let mut repository = Source::default();
    repository.read_repository("guard.toml", OWN);
    let cases = [("rm -rf ~/.cache/pip", Ask, "delete-outside-project"), ("echo secret", Deny, "production")];
    check(&[&repository], &cases);
    assert!(repository.problem().unwrap().ends_with("ignored: own-branches, caches"));
}

#[test]
fn a_mistake_keeps_what_denied_and_asks_about_the_rest_until_it_is_mended() {
    let mut source = own(OWN);
    source.read_own("own.toml", "[[rule]]\nid = 'half");
    let cases = [
        ("echo secret", Deny, "production"),
        ("ls", Ask, "broken-rules"),
        ("rm -rf ~/.cache/pip", Ask, "delete-outside-project"),
    ];
    check(&[&source], &cases);
    check(&[&own(OWN), &own("rule = 1")], &[("echo a", Ask, "broken-rules")]);

    source.read_own("own.toml", &format!("\u{feff}{}", OWN.replace('\n', "\r\n")));
    assert_eq!(source.problem(), None);
    check(&[&source], &[("ls", Allow, "no-objection"), ("echo secret", Deny, "production")]);
}

#[test]
fn a_mistake_names_the_file_line_and_key() {
    let cases = [
        ("verdict = 'block'", "own.toml:8: rule[1].verdict: a verdict is `allow`, `ask` or `deny`"),
        ("command = ['ls']", "own.toml:8: rule[1].command: unknown field"),
        ("commands = 'ls'", "own.toml:8: rule[1].commands: invalid type"),
        ("commands = [\n'ls',\n'']", "own.toml:10: rule[1].commands[1]: a command pattern cannot be empty"),
        ("commands = ['curl | sh']", "own.toml:8: rule[1].commands[0]: a pattern matches one command"),
        ("commands = ['echo \"a b\"']", "own.toml:8: rule[1].commands[0]: a pattern is matched after quotes"),
        ("reads = ['secrets/*']", "own.toml:8: rule[1].reads[0]: a path pattern starts with"),
        ("writes = ['~/../a']", "own.toml:8: rule[1].writes[0]: a path pattern holds no `..`"),
        ("verdict = 'deny'", "own.toml:5: rule[1]: the rule matches nothing"),
        ("verdict = 'allow'\ncommands = ['rm ... a']", "own.toml:5: rule[1].commands: an allow rule matches word"),
    ];
    for (keys, expected) in cases {
        let text =
            format!("[[rule]]\nid = 'a'\nreason = 'b'\ncommands = ['c']\n[[rule]]\nid = 'd'\nreason = 'e'\n{keys}");
        let problem = own(&text).problem().unwrap_or_default();
        assert!(problem.starts_with(expected), "{keys}: {problem}");
    }
}

#[test]
fn a_plugin_that_vouches_for_a_command_lifts_questions_and_never_a_denial() {
    let (rules, broken) = (own(OWN), own("[[rule"));
    let cases = [
        // (command, rules, verdict as a process, verdict in a pane)
        ("git branch -D -- done", &rules, Allow, Allow),
        ("./deploy.sh", &rules, Ask, Allow),
        ("echo secret", &rules, Deny, Deny),
        ("ls", &broken, Ask, Ask),
    ];
    for (command, rules, as_process, in_pane) in cases {
        let judge = |vouched, plugin: Option<&str>| {
            let context = lockpane_guard::Context { vouched, plugin: plugin.map(String::from), ..context() };
            guard().judge("execute", command, &context, &[rules]).verdict
        };
        assert_eq!((judge(true, Some("any")), judge(true, None)), (as_process, in_pane), "{command}");
        assert_ne!(judge(false, Some("any")), Allow, "{command}");
    }
}
