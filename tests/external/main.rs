//! Tests that need installed programs or the shared test data. Run them with `cargo test --test external`.

mod shells;
