//! The code that wit-bindgen generates from `wit/`.
//!
//! Each handler interface has a world of its own, so that a plugin exports only those that it names.

// The generated `unsafe` blocks are the canonical ABI.
#![allow(clippy::undocumented_unsafe_blocks, clippy::too_many_arguments)]

wit_bindgen::generate!({
    path: "../wit",
    world: "imports",
    with: { "lockpane:plugin/types@0.1.0/error": crate::Error },
    additional_derives: [PartialEq, Eq],
    additional_type_attributes: {
        "lockpane:plugin/pane-control@0.1.0/launch": [#[derive(Default)]],
        "lockpane:plugin/pane-read@0.1.0/screen": [#[derive(Default)]],
        "lockpane:plugin/process@0.1.0/rights": [#[derive(Default)]],
        "lockpane:plugin/policy@0.1.0/verdict":
            [#[derive(Hash, serde::Serialize, serde::Deserialize)] #[serde(rename_all = "kebab-case")]],
        "lockpane:plugin/status@0.1.0/source":
            [#[derive(Hash, serde::Serialize, serde::Deserialize)] #[serde(rename_all = "kebab-case")]],
        "lockpane:plugin/status@0.1.0/state":
            [#[derive(Hash, serde::Serialize, serde::Deserialize)] #[serde(rename_all = "kebab-case")]],
    },
});

pub(crate) use lockpane::plugin as host;

/// The `types` interface as the handler worlds expect it, with the error type put back.
pub mod types {
    pub use super::host::types::*;
    pub use crate::Error;
}

macro_rules! handler_world {
    ($module:ident, $export:literal, $world:literal, { $($with:tt)* }) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "../wit",
                inline: $world,
                with: { "lockpane:plugin/types@0.1.0": crate::bindings::types, $($with)* },
                pub_export_macro: true,
                export_macro_name: $export,
            });
        }
    };
}

handler_world!(
    lifecycle,
    "export_lifecycle",
    "package lockpane:sdk; world lifecycle { export lockpane:plugin/lifecycle@0.1.0; }",
    { "lockpane:plugin/runtime@0.1.0": crate::bindings::host::runtime }
);
handler_world!(
    event_handler,
    "export_event_handler",
    "package lockpane:sdk; world events { export lockpane:plugin/event-handler@0.1.0; }",
    {}
);
handler_world!(
    ui_handler,
    "export_ui_handler",
    "package lockpane:sdk; world ui { export lockpane:plugin/ui-handler@0.1.0; }",
    {}
);
handler_world!(
    command_handler,
    "export_command_handler",
    "package lockpane:sdk; world commands { export lockpane:plugin/command-handler@0.1.0; }",
    { "lockpane:plugin/commands@0.1.0": crate::bindings::host::commands }
);
handler_world!(
    policy_handler,
    "export_policy_handler",
    "package lockpane:sdk; world policy { export lockpane:plugin/policy-handler@0.1.0; }",
    { "lockpane:plugin/policy@0.1.0": crate::bindings::host::policy }
);
handler_world!(
    assistant_handler,
    "export_assistant_handler",
    "package lockpane:sdk; world assistant { export lockpane:plugin/assistant-handler@0.1.0; }",
    { "lockpane:plugin/assistant@0.1.0": crate::bindings::host::assistant }
);
handler_world!(
    process_handler,
    "export_process_handler",
    "package lockpane:sdk; world process { export lockpane:plugin/process-handler@0.1.0; }",
    { "lockpane:plugin/process@0.1.0": crate::bindings::host::process }
);
