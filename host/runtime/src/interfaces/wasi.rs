//! WASI, with nothing in it: no files, network, environment or arguments. Output goes to the plugin's log.

use wasmtime::component::Linker;
use wasmtime_wasi::filesystem::{WasiFilesystem, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::sockets::{instance_network, tcp_create_socket, udp_create_socket};
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsCtxView, WasiSocketsView};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::Host;
use crate::fault::MAX_TRANSFER_BYTES;
use crate::log::Log;
use crate::under_test::ManualClock;

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

pub fn empty_context(log: &Log, clock: Option<&'static ManualClock>) -> WasiCtx {
    let mut builder = WasiCtx::builder();
    if let Some(clock) = clock {
        builder.wall_clock(clock).monotonic_clock(clock);
    }
    builder
        .stdout(log.stream("stdout"))
        .stderr(log.stream("stderr"))
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .max_random_size(MAX_TRANSFER_BYTES as u64)
        .build()
}

pub fn add_to_linker(linker: &mut Linker<Host>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;

    // The empty context is what refuses. These are linked again only so that the attempt is reported.
    linker.allow_shadowing(true);
    preopens::add_to_linker::<_, WasiFilesystem>(linker, |host: &mut Host| {
        host.report_once("it tried to open a file, but its sandbox has none; that takes the `files` capability");
        host.filesystem()
    })?;
    instance_network::add_to_linker::<_, WasiSockets>(linker, reported_sockets)?;
    tcp_create_socket::add_to_linker::<_, WasiSockets>(linker, reported_sockets)?;
    udp_create_socket::add_to_linker::<_, WasiSockets>(linker, reported_sockets)?;
    linker.allow_shadowing(false);
    Ok(())
}

fn reported_sockets(host: &mut Host) -> WasiSocketsCtxView<'_> {
    host.report_once("it tried to open a socket, but its sandbox has no network; that takes the `http` capability");
    host.sockets()
}
