//! Any command line or path gets a verdict with its grounds. The guard only judges: nothing here is run.
//!
//! The first byte chooses the action, and the rest is the resource.

#![no_main]

use std::sync::LazyLock;

use lockpane_guard::{Context, Guard};

static GUARD: LazyLock<Guard> = LazyLock::new(Guard::default);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, resource)) = data.split_first() else { return };
    let action = match choice {
        b'r' => "read",
        b'w' => "write",
        _ => "execute",
    };
    let context = Context {
        cwd: "/home/me/app".into(),
        project: Some("/home/me/app".into()),
        home: Some("/home/me".into()),
        typed: matches!(choice, b't' | b'p'),
        program: Some(if choice == b'p' { "python3" } else { "bash" }.into()),
        ..Context::default()
    };
    let finding = GUARD.judge(action, &String::from_utf8_lossy(resource), &context, &[]);
    assert!(!finding.rule.is_empty() && !finding.reason.is_empty(), "{finding:?}");
});
