//! The WIT world and the entry module of a JavaScript, TypeScript or Python plugin, cut to its manifest.
//!
//! Those toolchains import the whole of a world and need every function of an exported interface, whereas an author
//! should write only the handlers that they need. The entry has the SDK fill in the rest.

use std::collections::BTreeMap;

use heck::{ToLowerCamelCase, ToSnakeCase, ToUpperCamelCase};
use serde_json::json;

use super::embedded::{self, Files, VENDORED, WIT};
use super::project::Language;
use lockpane_gate::Capability;
use lockpane_marketplace::plugins::{CONTRACT_VERSION, FREE_IMPORTS, HANDLERS, Manifest};

pub const WORLD: &str = "lockpane-plugin";
pub const JS_ENTRY: &str = "entry.js";
pub const JS_BUNDLER: &str = "bundler.mjs";
pub const PYTHON_ENTRY: &str = "lockpane_entry";

/// The one function of WASI that the JavaScript SDK calls for itself.
const RANDOM_WIT: &str =
    "package wasi:random@0.2.12; interface random { get-random-bytes: func(len: u64) -> list<u8>; }";

pub struct World {
    imports: Vec<&'static str>,
    exports: Vec<&'static str>,
    /// The interfaces that it cannot export, each with the capability that it would take.
    withheld: BTreeMap<&'static str, Capability>,
}

impl World {
    pub fn of(manifest: &Manifest) -> Self {
        let imports = FREE_IMPORTS.into_iter().chain(manifest.requests.keys().map(Into::into)).collect();
        let mut world = Self { imports, exports: Vec::new(), withheld: BTreeMap::new() };
        for (interface, needs) in HANDLERS {
            match needs.filter(|capability| !manifest.requests.contains_key(capability)) {
                None => world.exports.push(interface),
                Some(lacking) => world.withheld.extend([(interface, lacking)]),
            }
        }
        world
    }

    /// Returns the generated files, which belong in a folder two levels below the project's.
    pub fn files(&self, language: Language) -> Files {
        let mut files = embedded::files(&WIT, "wit/deps/lockpane");
        files.insert("wit/world.wit".into(), self.wit(language).into());
        if language == Language::Python {
            files.insert(format!("{PYTHON_ENTRY}.py").into(), self.python_entry().into());
        } else {
            files.insert(JS_ENTRY.into(), self.js_entry(language.main_file()).into());
            files.insert("wit/deps/random.wit".into(), RANDOM_WIT.into());
            files.insert(JS_BUNDLER.into(), self.js_bundler().into());
        }
        files
    }

    fn wit(&self, language: Language) -> String {
        let line = |way: &str, name: &str| format!("    {way} lockpane:plugin/{name}@{CONTRACT_VERSION};\n");
        let imports = lines(&self.imports, |name| line("import", name));
        let exports = lines(&self.exports, |name| line("export", name));
        let random = if language == Language::Python { "" } else { "    import wasi:random/random@0.2.12;\n" };
        format!("package local:plugin;\n\nworld {WORLD} {{\n{random}{imports}{exports}}}\n")
    }

    fn js_entry(&self, main_file: &str) -> String {
        let camel = str::to_lower_camel_case;
        let imports =
            lines(&self.imports, |name| format!("import * as {} from \"lockpane:plugin/{name}\";\n", camel(name)));
        let modules: Vec<String> = self.imports.iter().map(|name| camel(name)).collect();
        let exports =
            lines(&self.exports, |name| format!("export const {} = plugin.exported({name:?});\n", camel(name)));
        format!(
            "import \"../../{VENDORED}/js/core/globals.ts\";\n\
             import {{ Plugin }} from \"../../{VENDORED}/js/core/handlers.ts\";\n\
             {imports}import * as own from \"../../{main_file}\";\n\n\
             const plugin = new Plugin(own, {{ {} }});\n{}{exports}",
            modules.join(", "),
            self.check()
        )
    }

    fn js_bundler(&self) -> String {
        let plugin = json!({ "sdk": format!("{VENDORED}/js"), "version": CONTRACT_VERSION, "imports": self.imports });
        format!(
            "import {{ configure }} from \"../../{VENDORED}/js/bundler.mjs\";\n\nexport default configure({plugin});\n"
        )
    }

    fn python_entry(&self) -> String {
        // Only what is imported now is in the component, and a handler may import an interface when it runs.
        let imports = lines(&self.imports, |name| format!("import lockpane.imports.{}\n", name.to_snake_case()));
        let types = lines(&self.exports, |name| format!("import lockpane.exports.{}\n", name.to_snake_case()));
        let exports =
            lines(&self.exports, |name| format!("{} = plugin.exported({name:?})\n", name.to_upper_camel_case()));
        format!(
            "from lockpane.core.handlers import Plugin\n{imports}{types}import plugin as own\n\n\
             plugin = Plugin(own)\n{}{exports}",
            self.check()
        )
    }

    /// Its arguments are JSON, so the line is the same in both languages.
    fn check(&self) -> String {
        format!("plugin.check({}, {});\n", json!(self.exports), json!(self.withheld))
    }
}

fn lines(interfaces: &[&str], line: impl Fn(&str) -> String) -> String {
    interfaces.iter().map(|name| line(name)).collect()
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
            let opening = format!("interface {interface} {{");
            let all = WIT.files().filter_map(|file| file.contents_utf8()).flat_map(str::lines);
            let body: Vec<_> = all.skip_while(|line| *line != opening).take_while(|line| *line != "}").collect();
            assert!(!body.is_empty(), "{interface} was not found");
            for (used, _) in body.iter().filter_map(|line| line.trim().strip_prefix("use ")?.split_once('.')) {
                assert!(FREE_IMPORTS.contains(&used) || own.map(Into::into) == Some(used), "{interface} uses {used}");
            }
        }
    }
}
