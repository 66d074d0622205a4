//! The plugins that `build.rs` has built into this binary.

use lockpane_marketplace::plugins::{Binary, Bundled};

static BUNDLED: &[Bundled] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));
static STARTER: &[Bundled] = include!(concat!(env!("OUT_DIR"), "/starter.rs"));

pub fn register() {
    Binary { bundled: BUNDLED, starter: STARTER, compile: lockpane_runtime::compile }.register();
}

#[cfg(test)]
mod tests {
    use lockpane_marketplace::plugins::{Package, digest};

    use super::*;

    #[test]
    fn every_bundled_plugin_declares_what_it_uses_and_is_named_after_its_folder() {
        for bundled in BUNDLED.iter().chain(STARTER) {
            assert_eq!(Package::parse(bundled.component, bundled.name).unwrap().manifest.name, bundled.name);
            assert_eq!(digest(bundled.component), bundled.digest);
        }
    }
}
