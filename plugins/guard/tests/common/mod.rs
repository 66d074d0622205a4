use std::sync::LazyLock;

use lockpane_guard::{Context, Guard};

pub fn guard() -> &'static Guard {
    static GUARD: LazyLock<Guard> = LazyLock::new(Guard::default);
    &GUARD
}

/// At the root of a repository below the home folder.
pub fn context() -> Context {
    Context {
        cwd: "/home/me/code/app".into(),
        project: Some("/home/me/code/app".into()),
        home: Some("/home/me".into()),
        lockpane_paths: vec!["/home/me/.config/lockpane".into(), "/home/me/.local/share/lockpane".into()],
        ..Context::default()
    }
}
