//! Any text is a manifest whose name is safe as a file's, or a mistake that names its file.

#![no_main]

use lockpane_marketplace::plugins::Manifest;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    match Manifest::parse(&String::from_utf8_lossy(data), "plugin.toml") {
        Ok(manifest) => {
            assert!(!manifest.name.is_empty() && !manifest.name.contains(['/', '.', ' ', '\0']));
            assert!(!manifest.description.contains('\n'));
        }
        Err(mistake) => assert!(mistake.to_string().starts_with("plugin.toml"), "{mistake}"),
    }
});
