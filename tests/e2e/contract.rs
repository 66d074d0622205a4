//! Components kept from earlier releases still load and are called. `tests/contract/keep.py` adds a release's.
//!
//! Loading one checks the type of every import. A handler's type is checked only when it is called, so each is also
//! compared with the probe's, which is built on the present WIT.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::json;
use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type};

use crate::plugins_probe::{assert_has, probe};
use crate::support::TestServer;

/// The file of this name from each release, oldest first.
fn kept(name: &str) -> Vec<Vec<u8>> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/contract")).unwrap();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.is_dir());
    paths.sort();
    assert!(!paths.is_empty());
    paths.iter().map(|path| fs::read(path.join(name)).unwrap()).collect()
}

/// The type of each exported function, by `INTERFACE.FUNCTION`.
fn handlers(component: &[u8]) -> BTreeMap<String, String> {
    let engine = Engine::default();
    let (component, mut found) = (Component::new(&engine, component).unwrap().component_type(), BTreeMap::new());
    for (interface, export) in component.exports(&engine) {
        let ComponentItem::ComponentInstance(instance) = export.ty else { continue };
        for (name, export) in instance.exports(&engine) {
            let ComponentItem::ComponentFunc(function) = export.ty else { continue };
            let (takes, gives) = (shapes(function.params().map(|(_, ty)| ty)), shapes(function.results()));
            found.insert(format!("{}.{name}", interface.split('@').next().unwrap()), format!("({takes}) -> ({gives})"));
        }
    }
    found
}

fn shapes(types: impl IntoIterator<Item = Type>) -> String {
    let shape = |ty| match ty {
        Type::List(list) => format!("list<{}>", shapes([list.ty()])),
        Type::Option(option) => format!("option<{}>", shapes([option.ty()])),
        Type::Result(result) => format!("result<{}; {}>", shapes(result.ok()), shapes(result.err())),
        Type::Tuple(tuple) => format!("tuple<{}>", shapes(tuple.types())),
        Type::Record(record) => record.fields().map(|it| format!("{}: {};", it.name, shapes([it.ty]))).collect(),
        Type::Variant(variant) => variant.cases().map(|it| format!("{}({})|", it.name, shapes(it.ty))).collect(),
        Type::Enum(cases) => cases.names().collect::<Vec<_>>().join("|"),
        Type::Flags(flags) => flags.names().collect::<Vec<_>>().join("+"),
        Type::Own(_) => "own".into(),
        Type::Borrow(_) => "borrow".into(),
        plain => format!("{plain:?}"),
    };
    types.into_iter().map(shape).collect::<Vec<_>>().join(", ")
}

/// The component as it would be had a field been named otherwise in its release.
fn with_field_renamed(component: &[u8], field: &str) -> Vec<u8> {
    let mut bytes = component.to_vec();
    for at in memchr::memmem::find_iter(component, field) {
        bytes[at] = b'x';
    }
    assert_ne!(bytes, component);
    bytes
}

#[test]
fn every_kept_component_loads_and_is_called() {
    for component in kept("whole.wasm") {
        let server = TestServer::start();
        server.install(&component, &["events:all,*", "ui", "commands", "policy:execute"]);
        let pane = server.shell().to_string();
        server.ok(&["run", "-t", &pane, "true"]);
        server.ok(&["report", "-t", &pane, "--state", "idle"]);
        server.ok(&["rename-pane", "-t", &pane, "x"]);
        server.ok(&["send-event", "-e", "probe.news"]);
        server.ok(&["kill-pane", "-t", &pane]);
        server.ok(&["plugin", "grant", "probe", "status"]);
        server.write("lp/config.toml", "plugins.probe.changed = true");
        let run = server.spawn(&["probe"]);
        server.wait_for_log("command-handler.on-run");
        drop(run);
        let case = json!({ "type": "any", "id": "x" });
        let params = json!({ "subject": case, "action": { "name": "probe-action" }, "resource": case });
        server.ok(&["plugin", "grant", "probe", "policy", "--scope", "probe-action"]);
        let mut socket = server.socket();
        socket.send(json!({ "method": "evaluate", "params": params }));

        let called = "start on-config-changed on-grants-changed on-pane-opened on-pane-closed on-pane-focused \
                      on-screen-changed on-command-finished on-agent-changed on-custom on-pane-renamed on-cancel judge";
        called.split(' ').for_each(|handler| drop(server.wait_for_log(&format!(".{handler}\n"))));
        let listed = server.plugin("probe");
        assert_eq!((&listed["status"], &listed["fault"]), (&json!("running"), &json!(null)));
    }
}

#[test]
fn a_plugin_built_with_an_earlier_sdk_gets_the_same_answers() {
    for component in kept("probe.wasm") {
        let server = TestServer::start();
        server.install(&component, &["commands", "events", "pane-read", "pane-input", "status", "workspace"]);
        assert_has(server.order("pane-input.send 1 echo${IFS}$((6*7))"), "ok");
        server.wait_for(1, "42");
        assert_has(server.order("pane-read.read-screen 1"), "42");
        server.order("status.report 1");
        assert_eq!(server.json(&["agents"])[0]["state"], "needs-input");
        assert_has(server.order("pane-control.focus 1"), "has no pane-control grant");
    }
}

#[test]
fn no_handler_has_gone_or_changed_its_type_and_one_that_had_would_be_found() {
    let present = handlers(probe());
    let broken = |component: &[u8]| -> Vec<String> {
        handlers(component)
            .into_iter()
            .filter(|(name, ty)| present.get(name) != Some(ty))
            .map(|(name, _)| name)
            .collect()
    };
    kept("whole.wasm").iter().for_each(|component| assert_eq!(broken(component), [""; 0]));
    assert_eq!(
        broken(&with_field_renamed(&kept("whole.wasm")[0], "interactive")),
        ["lockpane:plugin/command-handler.on-run"]
    );
}

#[test]
fn a_changed_type_in_an_import_stops_a_kept_component_from_loading() {
    let server = TestServer::new();
    let file = server.write("old.wasm", with_field_renamed(&kept("whole.wasm")[0], "cursor-visible"));
    assert_has(server.fails(1, &["plugin", "install", file.to_str().unwrap()]), "built for another version");
}
