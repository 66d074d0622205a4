use super::*;

const RULE: &str = "[[rule]]\nid = 'busy'\nstate = 'working'\nregion = 'title'\n";

fn agent_run_as(catalog: &Catalog, program: &str) -> Option<String> {
    catalog.identify([Process { argv: &[program.to_owned()], executable: "" }]).map(|profile| profile.name.clone())
}

#[test]
fn every_bundled_file_is_valid_and_has_distinct_rule_ids() {
    let bundled =
        lockpane_catalog::Catalog::bundled().agents().filter_map(|it| Some((&*it.name, &*it.texts.first()?.1)));
    for (name, text) in bundled.chain([("generic", GENERIC)]) {
        let file: AgentFile = parse_toml(name, text).unwrap_or_else(|error| panic!("{error}"));
        let ids: std::collections::BTreeSet<_> = file.rule.iter().map(|rule| &rule.id).collect();
        assert_eq!(ids.len(), file.rule.len(), "{name}");
    }
}

#[test]
fn no_bundled_pattern_is_compiled_until_its_agent_is_watched() {
    let (catalog, _) = Catalog::load([]);
    crate::Watch::new(catalog.named("codex"));
    let compiled = catalog.profiles.iter().filter(|profile| profile.rules.get().is_some());
    assert_eq!(compiled.map(|profile| profile.name.as_str()).collect::<Vec<_>>(), ["codex"]);
}

#[test]
fn a_file_adds_an_agent_named_after_it() {
    let saved = format!("\u{feff}\r\n{}", RULE.replace('\n', "\r\n"));
    let (catalog, problems) = Catalog::load([("/c/Mine.TOML", saved.as_str()), ("/c/b.toml", "programs = ['Bee']")]);
    assert_eq!(problems, [""; 0]);
    assert_eq!(agent_run_as(&catalog, "mine").as_deref(), Some("mine"));
    assert_eq!(agent_run_as(&catalog, "bee").as_deref(), Some("b"));
    assert_eq!(agent_run_as(&catalog, "b"), None);
    assert!(!catalog.named("mine").unwrap().is_untested());
}

#[test]
fn a_file_for_a_bundled_agent_changes_only_what_it_gives() {
    let text = format!("programs = ['cc']\n{}", RULE.replace("busy", "spinner"));
    let (catalog, _) = Catalog::load([("claude.toml", text.as_str())]);
    assert_eq!(agent_run_as(&catalog, "cc").as_deref(), Some("claude"));
    assert_eq!(agent_run_as(&catalog, "claude"), None);

    let claude = catalog.named("claude-code").unwrap();
    let origins =
        |id| claude.rules().rules.iter().filter(|(_, rule)| rule.id == id).map(|rule| rule.0).collect::<Vec<_>>();
    assert_eq!([origins("spinner"), origins("permission"), origins("menu")], [["your"], ["bundled"], ["generic"]]);
}

#[test]
fn a_bad_file_names_the_place_and_costs_only_itself() {
    let cases = [
        ("claude.toml", format!("{RULE}match = '('"), "claude.toml:5: rule[0].match: `(` is not a usable"),
        ("claude.toml", format!("{RULE}{RULE}unless = ['a', '*']"), "claude.toml:9: rule[1].unless: `*` is not"),
        ("claude.toml", format!("{RULE}match = '(a{{999}}){{999}}'"), "claude.toml:5: rule[0].match: "),
        ("claude.toml", format!("{RULE}mtach = 'a'"), "claude.toml:5: rule[0].mtach: unknown field"),
        ("claude.toml", RULE.replace("working", "busy"), "claude.toml:3: rule[0].state: unknown variant `busy`"),
        ("claude.toml", "\n[[input]]\nopens = '-'".into(), "claude.toml:2: input[0]: missing field `prompt`"),
        ("claude.toml", "\nprograms = 'a'".into(), "claude.toml:2: programs: invalid type"),
        ("claude.toml", "\n\nprograms = [".into(), "claude.toml:3: "),
        ("claude.toml", "#".repeat((64 << 10) + 1), "claude.toml: an agent's file may hold at most"),
        ("my agent.toml", String::new(), "my agent.toml: the file's name is the agent's"),
    ];
    for (path, text, expected) in cases {
        let (catalog, problems) = Catalog::load([(path, text.as_str()), ("good.toml", RULE)]);
        assert!(matches!(&problems[..], [problem] if problem.starts_with(expected)), "{expected}: {problems:?}");
        assert_eq!(agent_run_as(&catalog, "good").as_deref(), Some("good"));
        assert_eq!(catalog.named("claude").unwrap().agent.texts.len(), 1);
    }
}
