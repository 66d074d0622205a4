//! The code that wit-bindgen generates from `wit/`.
//!
//! Each handler interface has a world of its own, so that a plugin exports only those that it names.

// The generated `unsafe` blocks are the canonical ABI.
#![allow(clippy::undocumented_unsafe_blocks, clippy::too_many_arguments)]

wit_bindgen::generate!({
    path: "../wit",
    world: "imports",
    with: { "lockpane:plugin/types@0.2.0/error": crate::Error },
    additional_derives: [PartialEq, Eq],
    additional_derives_ignore: ["request", "response", "source"],
    additional_type_attributes: {
        "lockpane:plugin/launchers@0.2.0/additions": [#[derive(Default)]],
        "lockpane:plugin/types@0.2.0/allowances": [#[derive(Default, serde::Serialize, serde::Deserialize)]],
        "lockpane:plugin/types@0.2.0/state-folder": [#[derive(Default, serde::Serialize, serde::Deserialize)]],
        "lockpane:plugin/pane-control@0.2.0/launch": [#[derive(Default)]],
        "lockpane:plugin/pane-read@0.2.0/screen": [#[derive(Default)]],
        "lockpane:plugin/process@0.2.0/rights": [#[derive(Default)]],
        "lockpane:plugin/policy@0.2.0/verdict":
            [#[derive(Hash, serde::Serialize, serde::Deserialize)] #[serde(rename_all = "kebab-case")]],
        "lockpane:plugin/status@0.2.0/source":
            [#[derive(Hash, serde::Serialize, serde::Deserialize)] #[serde(rename_all = "kebab-case")]],
        "lockpane:plugin/types@0.2.0/state":
            [#[derive(Hash, serde::Serialize, serde::Deserialize)] #[serde(rename_all = "kebab-case")]],
    },
});

pub(crate) use lockpane::plugin as host;

macro_rules! handler_world {
    ($module:ident, $export:literal, $world:literal, { $($with:tt)* }) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "../wit",
                inline: $world,
                with: { "lockpane:plugin/types@0.2.0": crate::bindings::host::types, $($with)* },
                pub_export_macro: true,
                export_macro_name: $export,
            });
        }
    };
}

handler_world!(
    lifecycle,
    "export_lifecycle",
    "package lockpane:sdk; world lifecycle { export lockpane:plugin/lifecycle@0.2.0; }",
    { "lockpane:plugin/runtime@0.2.0": crate::bindings::host::runtime }
);
handler_world!(
    event_handler,
    "export_event_handler",
    "package lockpane:sdk; world events { export lockpane:plugin/event-handler@0.2.0; }",
    {}
);
handler_world!(
    ui_handler,
    "export_ui_handler",
    "package lockpane:sdk; world ui { export lockpane:plugin/ui-handler@0.2.0; }",
    { "lockpane:plugin/ui@0.2.0": crate::bindings::host::ui }
);
handler_world!(
    command_handler,
    "export_command_handler",
    "package lockpane:sdk; world commands { export lockpane:plugin/command-handler@0.2.0; }",
    { "lockpane:plugin/commands@0.2.0": crate::bindings::host::commands }
);
handler_world!(
    policy_handler,
    "export_policy_handler",
    "package lockpane:sdk; world policy { export lockpane:plugin/policy-handler@0.2.0; }",
    { "lockpane:plugin/policy@0.2.0": crate::bindings::host::policy }
);
handler_world!(
    assistant_handler,
    "export_assistant_handler",
    "package lockpane:sdk; world assistant { export lockpane:plugin/assistant-handler@0.2.0; }",
    { "lockpane:plugin/assistant@0.2.0": crate::bindings::host::assistant }
);
handler_world!(
    service_handler,
    "export_service_handler",
    "package lockpane:sdk; world services { export lockpane:plugin/service-handler@0.2.0; }",
    { "lockpane:plugin/services@0.2.0": crate::bindings::host::services }
);
handler_world!(
    snapshot_handler,
    "export_snapshot_handler",
    "package lockpane:sdk; world snapshots { export lockpane:plugin/snapshot-handler@0.2.0; }",
    { "lockpane:plugin/snapshots@0.2.0": crate::bindings::host::snapshots }
);
