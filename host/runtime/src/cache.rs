//! Compiles components in a child process, and keeps the result.
//!
//! Compiling leaves tens of megabytes behind in the process that does it, and can be made to take for ever.
//!
//! Invariant: a cached file is native code, so one is loaded only if it is this user's alone and its checksum holds.
//! What runs is a copy that has no name, so nothing that happens to the cache, and no way of mounting it, can stop or
//! crash a plugin. A cache that cannot be used only costs the time to compile.

use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, bail, ensure};
use wasmtime::Engine;
use wasmtime::component::Component;

use lockpane_base::text::label;
use lockpane_system::config::{Paths, create_private_folder};

/// The hidden subcommand that runs [`compile_from_stdin`].
pub const COMPILE_COMMAND: &str = "__compile";

/// This is twenty times what a component with a Python interpreter takes to compile.
const COMPILE_TIMEOUT: Duration = Duration::from_secs(300);

/// Files from older plugins and engines are removed once they have gone unused for this long.
const KEEP_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

const CHECKSUM_BYTES: u64 = 4;

pub struct Cached {
    component: Component,
    /// Its code is mapped from a file, and not on the heap.
    is_mapped: bool,
}

impl Cached {
    pub fn component(&self) -> &Component {
        &self.component
    }

    /// Unloads the plugin's code pages. Loading and starting touch half of them, and most of those only once.
    pub fn shed_start_up_pages(&self) {
        if self.is_mapped {
            let image = self.component.image_range();
            // SAFETY: `self` keeps the file mapped. Wasmtime refuses code with relocations, so it never writes to an image.
            unsafe { lockpane_system::os::unload_pages(image.start.addr()..image.end.addr()) }
        }
    }
}

/// `component` is not touched unless it has to be compiled.
pub fn load(engine: &Engine, paths: &Paths, digest: &str, component: &[u8]) -> anyhow::Result<Cached> {
    let folder = paths.cache.join("plugins");
    let mut engine_key = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut engine_key);
    let path = folder.join(format!("{digest}-{:016x}.cwasm", engine_key.finish()));
    let warn = |error: &dyn std::fmt::Display| {
        tracing::warn!("cannot use the cache folder {}, so each start will compile: {error}", folder.display());
    };

    if let Err(error) = claim(&folder) {
        warn(&error);
        return map(engine, &compile_in_child(component)?);
    }
    if let Ok(cached) = open(engine, &path) {
        return Ok(cached);
    }
    // Sessions that start together would otherwise each compile it.
    let _turn = Turn::take(path.with_extension("lock"));
    match open(engine, &path) {
        Ok(cached) => return Ok(cached),
        Err(error) if path.exists() => tracing::warn!("compiling {} again: {error:#}", path.display()),
        Err(_) => {}
    }
    let code = compile_in_child(component)?;
    remove_unused(&folder);
    if let Err(error) = keep(&code, &folder, &path) {
        warn(&error);
    }
    open(engine, &path).or_else(|_| map(engine, &code))
}

/// The right to compile one component. It only saves work, so two holders at once do no harm.
struct Turn {
    path: PathBuf,
    _lock: File,
}

impl Turn {
    fn take(path: PathBuf) -> io::Result<Self> {
        let lock = File::create(&path)?;
        lock.lock()?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

/// Whether any of this user's processes is compiling a component just now.
pub fn is_compiling(paths: &Paths) -> bool {
    let files = fs::read_dir(paths.cache.join("plugins")).into_iter().flatten().flatten().map(|entry| entry.path());
    // A process that was killed leaves its file behind, but not its lock.
    let is_held = |file: File| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock));
    files.filter(|path| path.extension().is_some_and(|it| it == "lock")).any(|path| File::open(path).is_ok_and(is_held))
}

/// A session that has it loaded is unharmed, and the next to need it compiles it again.
pub fn forget_compiled(paths: &Paths, digest: &str) {
    for entry in fs::read_dir(paths.cache.join("plugins")).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(digest) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

fn claim(folder: &Path) -> anyhow::Result<()> {
    create_private_folder(folder)?;
    let found = folder.metadata()?;
    ensure!(found.uid() == rustix::process::geteuid().as_raw(), "it belongs to another user");
    if found.mode() & 0o077 != 0 {
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

fn open(engine: &Engine, path: &Path) -> anyhow::Result<Cached> {
    let mut file = File::open(path)?;
    let found = file.metadata()?;
    ensure!(found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o022 == 0, "others can write to it");
    file.set_modified(SystemTime::now()).ok();
    // The copy goes on the disk, where pages of code that never runs take no memory. In a memory file they always
    // would.
    let copy = tempfile::tempfile_in(path.parent().unwrap_or(path));
    match copy.and_then(|mut copy| io::copy(&mut file, &mut copy).map(|_| copy)) {
        Ok(copy) => map(engine, &copy),
        // The copy can fail on a full disk, or under a small `ulimit -f`.
        Err(_) => read_onto_heap(engine, &file),
    }
}

/// `code` must have no name, so that nobody can change it once it has been checked.
fn map(engine: &Engine, mut code: &File) -> anyhow::Result<Cached> {
    code.rewind()?;
    check(code, code.metadata()?.len())?;
    // SAFETY: it is whole, and came from the compiler or from a file that only this user can write to.
    match unsafe { Component::deserialize_file(engine, format!("/dev/fd/{}", code.as_raw_fd())) } {
        Ok(component) => Ok(Cached { component, is_mapped: true }),
        // Some systems run no code from such a file.
        Err(_) => read_onto_heap(engine, code),
    }
}

fn read_onto_heap(engine: &Engine, mut code: &File) -> anyhow::Result<Cached> {
    let mut bytes = Vec::new();
    code.rewind().and_then(|()| code.read_to_end(&mut bytes))?;
    check(&bytes[..], bytes.len() as u64)?;
    // SAFETY: as in `map`.
    let component = unsafe { Component::deserialize(engine, &bytes) }.map_err(|error| anyhow!("{error:#}"))?;
    Ok(Cached { component, is_mapped: false })
}

/// Reads in pieces, so that the pages of code which never runs are never mapped.
fn check(code: impl Read, length: u64) -> anyhow::Result<()> {
    let mut code = BufReader::with_capacity(64 << 10, code).take(length.saturating_sub(CHECKSUM_BYTES));
    let mut checksum = crc32fast::Hasher::new();
    while let piece @ [_, ..] = code.fill_buf()? {
        checksum.update(piece);
        let length = piece.len();
        code.consume(length);
    }
    let mut recorded = [0; CHECKSUM_BYTES as usize];
    code.into_inner().read_exact(&mut recorded)?;
    ensure!(checksum.finalize().to_le_bytes() == recorded, "it is damaged");
    Ok(())
}

/// A file that a power cut leaves half written fails its checksum, so this does not wait for the disk.
fn keep(mut code: &File, folder: &Path, path: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    code.rewind()?;
    io::copy(&mut code, &mut file)?;
    Ok(file.persist(path).map(drop)?)
}

fn compile_in_child(component: &[u8]) -> anyhow::Result<File> {
    let (mut command, code) =
        (Command::new(lockpane_system::os::own_binary()?), lockpane_system::os::memory_file(&std::env::temp_dir())?);
    command.arg(COMPILE_COMMAND).arg(component.len().to_string());
    command.stdin(Stdio::piped()).stdout(code.try_clone()?).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot start the compiler")?;
    // The input is held open until the child has ended, because its end tells the child that this process has gone.
    let mut input = child.stdin.take().context("the compiler has no input")?;
    input.write_all(component).ok();
    let ended = child.wait_with_output()?;
    match String::from_utf8_lossy(&ended.stderr).trim() {
        _ if ended.status.success() => Ok(code),
        "" => bail!("the compiler stopped ({})", ended.status),
        message => bail!("{}", label(message.trim_start_matches("error: "), 400)),
    }
}

/// The child's side: compiles `length` bytes from standard input to standard output.
pub fn compile_from_stdin(length: usize) -> anyhow::Result<()> {
    let mut component = vec![0; length];
    io::stdin().read_exact(&mut component)?;
    thread::spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        process::exit(1);
    });
    thread::spawn(|| {
        thread::sleep(COMPILE_TIMEOUT);
        eprintln!("it took over {} seconds to compile", COMPILE_TIMEOUT.as_secs());
        process::exit(1);
    });
    let compiled = super::engine::new_engine().and_then(|engine| engine.precompile_component(&component));
    let mut code = compiled.map_err(|error| anyhow!("it is not valid WebAssembly: {error:#}"))?;
    code.extend(crc32fast::hash(&code).to_le_bytes());
    io::stdout().write_all(&code).and_then(|()| io::stdout().flush()).context("cannot hand over the compiled code")
}

fn remove_unused(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|found| found.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|unused| unused > KEEP_UNUSED)) {
            fs::remove_file(entry.path()).ok();
        }
    }
}
