//! The WIT world and the entry module of a JavaScript or Python plugin, cut to its manifest.
//!
//! Those toolchains import the whole of a world and need every function of an exported interface, whereas an author
//! should write only the handlers that they need. The functions are read from the WIT, so a new one needs nothing here.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::{Value, json};

use super::embedded::{self, Files, GLUE, WIT};
use lockpane_gate::Capability;
use lockpane_marketplace::plugins::{CONTRACT_VERSION, FREE_IMPORTS, HANDLERS, Manifest};

pub const WORLD: &str = "lockpane-plugin";
pub const JS_ENTRY: &str = "entry.js";
pub const PYTHON_ENTRY: &str = "lockpane_entry";

pub struct World {
    imports: Vec<&'static str>,
    /// Each interface, with its functions.
    exports: Vec<(&'static str, Vec<Handler>)>,
    /// The handlers that it cannot have, each with the capability that it would take.
    withheld: Vec<(String, Capability)>,
}

struct Handler {
    function: &'static str,
    /// What the author calls it. A plugin's handlers are all in one module, so if an earlier interface has the name,
    /// the capability is put in: `on-cancel` becomes `on-assistant-cancel`.
    name: String,
    has_result: bool,
}

impl World {
    pub fn of(manifest: &Manifest) -> Self {
        let imports = FREE_IMPORTS.into_iter().chain(manifest.requests.keys().map(Into::into)).collect();
        let (mut world, mut taken) = (Self { imports, exports: Vec::new(), withheld: Vec::new() }, Vec::new());
        for (interface, needs) in HANDLERS {
            let handlers = handlers_of(interface, needs, &mut taken);
            match needs.filter(|capability| !manifest.requests.contains_key(capability)) {
                None => world.exports.push((interface, handlers)),
                Some(lacking) => world.withheld.extend(handlers.into_iter().map(|handler| (handler.name, lacking))),
            }
        }
        world
    }

    /// Returns the generated files, which belong in a folder two levels below the project's.
    pub fn files(&self) -> Files {
        let mut files = embedded::files(&WIT, "wit/deps/lockpane");
        files.extend(embedded::files(&GLUE, ""));
        files.insert("wit/world.wit".into(), self.wit().into());
        files.insert(JS_ENTRY.into(), self.js_entry().into());
        files.insert(format!("{PYTHON_ENTRY}.py").into(), self.python_entry().into());
        files
    }

    fn wit(&self) -> String {
        let imports = self.imports.iter().map(|name| ("import", name));
        let lines = imports.chain(self.exports.iter().map(|(name, _)| ("export", name)));
        let body: String = lines.map(|(way, name)| format!("    {way} {};\n", full_name(name))).collect();
        format!("package local:plugin;\n\nworld {WORLD} {{\n{body}}}\n")
    }

    fn js_entry(&self) -> String {
        let mut entry = String::from("import { check, handlers } from \"./glue.js\";\n");
        // `types` has no function, and so no module.
        let modules: Vec<&str> = self.imports.iter().copied().filter(|name| *name != "types").collect();
        for name in &modules {
            let _ = writeln!(entry, "import * as {} from {:?};", camel_case(name), full_name(name));
        }
        let modules = modules.into_iter().map(camel_case).collect::<Vec<_>>().join(", ");
        let _ = writeln!(entry, "import * as plugin from \"../../plugin.js\";\n\nconst modules = {{ {modules} }};");
        let _ = writeln!(entry, "check(plugin, {});", self.check_arguments(camel_case));
        for (interface, handlers) in &self.exports {
            let (name, table) = (camel_case(interface), table(handlers, camel_case));
            let _ = writeln!(entry, "export const {name} = handlers(plugin, {table}, modules);");
        }
        entry
    }

    fn python_entry(&self) -> String {
        // Only what is imported now is in the component, and a handler may import an interface when it runs.
        let modules: Vec<String> = self.imports.iter().map(|name| snake_case(name)).collect();
        let mut entry = format!(
            "import plugin\nfrom lockpane.imports import {}\nfrom lockpane_glue import check, handlers\n\n\
             check(plugin, {})\n",
            modules.join(", "),
            self.check_arguments(snake_case)
        );
        for (interface, handlers) in &self.exports {
            let (class, table) = (camel_case(&format!("-{interface}")), table(handlers, snake_case));
            let _ = writeln!(entry, "{class} = handlers(plugin, {table}, globals())");
        }
        entry
    }

    /// The handlers that it may have, and those that are withheld. In JSON, which both languages read.
    fn check_arguments(&self, spell: Spell) -> String {
        let offered = self.exports.iter().flat_map(|(_, handlers)| handlers).map(|handler| spell(&handler.name));
        let withheld: BTreeMap<_, _> = self.withheld.iter().map(|(name, lacking)| (spell(name), lacking)).collect();
        format!("{}, {}", Value::from_iter(offered), json!(withheld))
    }
}

/// A WIT name as a language writes it.
type Spell = fn(&str) -> String;

/// The author's name for each function, and then those of the names that return something.
fn table(handlers: &[Handler], spell: Spell) -> String {
    let names: BTreeMap<_, _> = handlers.iter().map(|it| (spell(it.function), spell(&it.name))).collect();
    let returning = handlers.iter().filter(|handler| handler.has_result).map(|handler| spell(&handler.name));
    format!("{}, {}", json!(names), Value::from_iter(returning))
}

fn handlers_of(interface: &str, needs: Option<Capability>, taken: &mut Vec<&'static str>) -> Vec<Handler> {
    let (lines, mut handlers) = (lines_of(interface), Vec::new());
    for (at, line) in lines.iter().enumerate() {
        let Some((function, _)) = line.trim_start_matches('%').split_once(": func(") else { continue };
        let has_result = lines[at..].concat().split(';').next().is_some_and(|signature| signature.contains("->"));
        let name = match needs.filter(|_| taken.contains(&function)) {
            Some(capability) => format!("on-{capability}-{}", function.trim_start_matches("on-")),
            None => function.into(),
        };
        taken.push(function);
        handlers.push(Handler { function, name, has_result });
    }
    handlers
}

/// Returns an interface's lines, without comments. It relies on the files in `wit/` closing an interface at the margin
/// and starting a line with each function.
fn lines_of(interface: &str) -> Vec<&'static str> {
    let opening = format!("interface {interface} {{");
    let lines = WIT.files().filter_map(|file| file.contents_utf8()).flat_map(str::lines);
    let body = lines.skip_while(|line| *line != opening).take_while(|line| *line != "}");
    body.map(str::trim).filter(|line| !line.starts_with("//")).collect()
}

fn full_name(interface: &str) -> String {
    format!("lockpane:plugin/{interface}@{CONTRACT_VERSION}")
}

fn snake_case(name: &str) -> String {
    name.replace('-', "_")
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('-');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |joined, word| joined + &word[..1].to_uppercase() + &word[1..])
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    /// A world imports whatever its interfaces take types from, and the manifest would have to declare that too.
    #[test]
    fn each_capability_is_an_interface_that_brings_in_no_other() {
        let imports = Capability::iter().map(|capability| (capability.into(), Some(capability)));
        for (interface, own) in imports.chain(HANDLERS) {
            let lines = lines_of(interface);
            assert!(lines.iter().any(|line| line.contains(": func(")), "{interface} was not found");
            for (used, _) in lines.iter().filter_map(|line| line.strip_prefix("use ")?.split_once('.')) {
                assert!(FREE_IMPORTS.contains(&used) || own.map(Into::into) == Some(used), "{interface} uses {used}");
            }
        }
    }

    #[test]
    fn a_name_that_is_taken_gets_the_capability_put_in() {
        let handlers = handlers_of("process-handler", Some(Capability::Process), &mut vec!["on-exit"]);
        assert_eq!(table(&handlers, camel_case), r#"{"onExit":"onProcessExit","onOutput":"onOutput"}, []"#);
        let handlers = handlers_of("policy-handler", Some(Capability::Policy), &mut Vec::new());
        assert_eq!(table(&handlers, snake_case), r#"{"judge":"judge"}, ["judge"]"#);
    }
}
