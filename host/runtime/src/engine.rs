//! The process's one wasmtime engine and linker, made when the first plugin needs them.

use std::sync::LazyLock;

use wasmtime::component::{InstancePre, Linker};
use wasmtime::{Config, Engine};

use super::cache::{self, Cached};
use super::interfaces::{self, Host};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_system::config::Paths;

static LINKER: LazyLock<Result<Linker<Host>>> = LazyLock::new(|| {
    let linker = new_engine().and_then(|engine| interfaces::linker(&engine));
    linker.map_err(|error| Error::failed(format!("cannot start the WebAssembly engine: {error:#}")))
});

pub struct Prepared {
    pub code: Cached,
    pub linked: InstancePre<Host>,
}

/// The child process that compiles plugins makes an identical engine.
pub fn new_engine() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config.epoch_interruption(true);
    // Plugins are stripped, so a backtrace would be only numbers. Without the tables for one, code maps less memory.
    config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
    Engine::new(&config)
}

/// Loads a component from the cache, compiling it first if need be, and checks it against the host's functions.
pub fn prepare(paths: &Paths, digest: &str, component: &[u8]) -> Result<Prepared> {
    let linker = LINKER.as_ref().map_err(Clone::clone)?;
    let code =
        cache::load(linker.engine(), paths, digest, component).map_err(|error| Error::failed(format!("{error:#}")))?;
    let linked = linker.instantiate_pre(code.component()).map_err(|error| {
        let detail = label(&format!("{error:#}"), 300);
        Error::failed(format!("it was built for another version of lockpane; upgrade whichever is older ({detail})"))
    })?;
    Ok(Prepared { code, linked })
}

/// Fills the cache, and fails if the component could not be run.
pub fn compile(paths: &Paths, digest: &str, component: &[u8]) -> Result<()> {
    prepare(paths, digest, component).map(drop)
}
