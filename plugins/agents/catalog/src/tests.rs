use std::collections::BTreeSet;

use super::*;

const WREN: &str = "programs = ['Wren']\n[hooks]\ndialect = 'claude'\nevents = { Before = 'tool' }\n";

#[test]
fn a_file_changes_only_what_it_gives() {
    let mut catalog = Catalog::bundled();
    let text = "\u{feff}title = 'Mine'\r\n[tools]\r\nbash = { runs = 'line' }\r\n";
    let claude = catalog.add(Origin::Person, "/c/Claude.TOML", text).unwrap();
    assert!(matches!(claude.tool("Bash"), Some(Tool::Runs { command, .. }) if command == "line"));
    assert!(claude.title == "Mine" && claude.tool("Read").is_some() && claude.hooks.is_some());
    assert_eq!(catalog.add(Origin::Person, "wren.toml", WREN).unwrap().program(), "wren");
}

#[test]
fn a_later_edition_replaces_a_bundled_file_whole_and_in_its_place() {
    let mut catalog = Catalog::bundled();
    catalog.add(Origin::Bundled, "codex", "title = 'Later'").unwrap();
    let codex = catalog.agents().nth(1).unwrap();
    assert!(codex.title == "Later" && codex.hooks.is_none());
}

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    let cases = [
        ("titel = 'x'".into(), "w.toml:1: titel: unknown field"),
        ("version = 2".into(), "reads version 1"),
        (WREN.replace("programs = ['Wren']", ""), "must list its programs"),
        (WREN.replace("'tool'", "'stop'"), "before a tool call"),
        (WREN.replace("claude", "wren"), "w.toml:3: hooks.dialect: unknown variant"),
        (format!("{WREN}seconds = 1"), "hooks.seconds"),
        (format!("{WREN}[[hooks.install]]\npath = 'x'\nholds = 'hooks'"), "each path starts with"),
        (format!("{WREN}[[launch]]\nvariable = 'X'"), "together"),
        ("[[launch]]\nargs = ['x']".into(), "no [hooks] table"),
        ("[tools]\nx = { runs = 'a', reads = 'b' }".into(), "w.toml:2: tools.x: give one of"),
        ("[command]\nprompt = ['-p']".into(), "{prompt}"),
        ("[acp]\ncommand = ''".into(), "acp.command"),
    ];
    for (text, expected) in cases {
        let mut catalog = Catalog::bundled();
        let problem = catalog.add(Origin::Person, "w.toml", &text).unwrap_err();
        assert!(problem.contains(expected) && catalog.named("w").is_none(), "{expected}: {problem}");
    }
}

#[test]
fn the_manifests_ask_for_all_that_the_bundled_files_need() {
    #[derive(serde::Deserialize)]
    struct Manifest {
        capabilities: BTreeMap<String, Request>,
    }
    #[derive(serde::Deserialize)]
    struct Request {
        #[serde(default)]
        names: Vec<String>,
    }
    let mut needed = BTreeSet::new();
    for agent in Catalog::bundled().agents() {
        if let Some(hooks) = &agent.hooks {
            needed.insert(("agents", "launchers", agent.program().to_owned()));
            let written = hooks.install.iter().flat_map(|file| file.path.all()).map(|path| format!("write:{path}"));
            let read = hooks.off.iter().map(|it| &it.path).chain(agent.launch.iter().flat_map(|it| &it.replaces));
            needed.extend(written.chain(read.flat_map(Paths::all).cloned()).map(|path| ("agents", "files", path)));
        }
        let Sandbox { address_variables, address, .. } = &agent.sandbox;
        needed.extend(address_variables.iter().map(|name| ("agents", "launchers", format!("env:{name}"))));
        needed.extend(address.iter().flat_map(|it| it.path.all()).map(|path| ("agents", "files", path.clone())));
        for (variable, when) in agent.launch.iter().filter_map(|step| Some((step.variable.as_ref()?, step.when))) {
            needed.insert(("agents", "launchers", format!("env:{variable}")));
            needed.extend(
                agent
                    .acp
                    .as_ref()
                    .filter(|_| when == Mode::Plain)
                    .map(|_| ("acp", "process", format!("env:{variable}"))),
            );
        }
        needed.extend(agent.acp.iter().map(|acp| ("acp", "process", acp.command.clone())));
        needed.extend(agent.command.resume.iter().map(|word| ("detect", "status", format!("resume:{word}"))));
        if let Some(Records { folder, file, format }) = &agent.records {
            let own =
                |folder: &String| if *format == Format::Opencode { format!("{folder}/{file}") } else { folder.clone() };
            for path in folder.all().iter().map(own) {
                needed.extend(["detect", "conversations"].map(|plugin| (plugin, "files", path.clone())));
            }
        }
    }
    needed.retain(|(plugin, capability, name)| {
        let path = format!("{}/../../{plugin}/plugin.toml", env!("CARGO_MANIFEST_DIR"));
        let manifest: Manifest = parse_toml(plugin, &std::fs::read_to_string(path).unwrap()).unwrap();
        let asked = manifest.capabilities[*capability].names.iter();
        let mut asked = asked.flat_map(|asked| [asked, asked.trim_start_matches("write:")]);
        !asked.any(|asked| asked == name || name.starts_with(&format!("{asked}/")))
    });
    assert_eq!(needed, BTreeSet::new());
}
