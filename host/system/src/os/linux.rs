use std::ffi::{c_int, c_void};
use std::io::Read;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::{fs, io, ptr, slice};

use rustix::fs::{FallocateFlags, MemfdFlags};
use rustix::mm::{Advice, madvise};

use super::ProcessEntry;

/// This is enough to recognise a program. A whole command line can run to megabytes.
const MAX_ARGUMENT_BYTES: u64 = 16 << 10;

pub const CAN_ADOPT: bool = true;

/// Makes this process the parent of every orphan below it, so that daemonising does not hide a program's origin.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// A path that runs this very build, even after an upgrade has replaced the file.
pub fn own_binary() -> io::Result<PathBuf> {
    Ok(PathBuf::from("/proc/self/exe"))
}

/// Returns `None` once the process has ended, whether or not it has been reaped.
pub fn process_entry(pid: u32) -> Option<ProcessEntry> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name comes first, in brackets, and may itself hold any bytes.
    let after_name = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    let mut fields = after_name.split_ascii_whitespace();
    let is_stopped = fields.next().filter(|state| !matches!(*state, "Z" | "X"))? == "T";
    let mut number = || fields.next()?.parse().ok();
    let (parent, group, session) = (number()?, number()?, number()?);
    Some(ProcessEntry { pid, parent, group, session, has_terminal: fields.next()? != "0", is_stopped })
}

pub fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists.collect::<String>().split_ascii_whitespace().filter_map(|child| child.parse().ok()).collect()
}

pub fn processes() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Whether the process is this user's, and in no sandbox that this one is outside.
pub fn is_peer(pid: u32) -> bool {
    let namespace = |process: &str| fs::read_link(format!("/proc/{process}/ns/pid")).ok();
    let owner = fs::metadata(format!("/proc/{pid}")).map(|found| std::os::unix::fs::MetadataExt::uid(&found));
    owner.is_ok_and(|owner| owner == rustix::process::geteuid().as_raw())
        && namespace(&pid.to_string()) == namespace("self")
}

pub fn arguments(pid: u32) -> Option<Vec<String>> {
    let mut bytes = Vec::with_capacity(512);
    fs::File::open(format!("/proc/{pid}/cmdline")).ok()?.take(MAX_ARGUMENT_BYTES).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_end_matches('\0');
    (!text.is_empty()).then(|| text.split('\0').map(str::to_owned).collect())
}

/// Whether the process has written a title over its arguments, which leaves the rest of them blank.
pub fn has_title(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|bytes| bytes.ends_with(b"\0\0"))
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

pub fn working_folder(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// Returns the variables that the process started with, each as `NAME=VALUE`.
pub fn environment(pid: u32) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    bytes.split(|&byte| byte == 0).filter_map(|entry| Some(str::from_utf8(entry).ok()?.to_owned())).collect()
}

/// A path by which a child can run an open binary, although its own `path` has been replaced.
pub fn path_to_run(binary: &fs::File, _path: &Path) -> PathBuf {
    format!("/proc/self/fd/{}", binary.as_raw_fd()).into()
}

/// A sparse file with no name, which lasts while some process holds it.
pub fn memory_file(_folder: &Path) -> io::Result<fs::File> {
    Ok(rustix::fs::memfd_create("lockpane-journals", MemfdFlags::CLOEXEC)?.into())
}

/// Gives the pages back. The range then reads as zeros.
pub fn free_range(file: &fs::File, offset: u64, length: u64) -> io::Result<()> {
    Ok(rustix::fs::fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, length)?)
}

/// Lets go of freed heap, and of the binary's pages: most of those that starting touched are never needed again.
pub fn shed_start_up_pages() {
    unsafe extern "C" fn unload_first_object(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, which points at that many headers.
        let (base, headers) =
            unsafe { ((*object).dlpi_addr, slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into())) };
        for header in headers.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0) {
            let start = (base + header.p_vaddr) as usize;
            // SAFETY: the binary is mapped for as long as it runs, and this segment was never writable.
            unsafe { unload_pages(start..start + header.p_filesz as usize) };
        }
        1
    }
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's own locks, and touches only what has been freed.
    unsafe {
        libc::malloc_trim(0);
    }
    // SAFETY: the callback keeps nothing that it is given. The first object is the binary itself.
    unsafe { libc::dl_iterate_phdr(Some(unload_first_object), ptr::null_mut()) };
}

/// The whole pages at these addresses leave the process, and each comes back from the file when it is next touched.
///
/// # Safety
///
/// They must stay mapped from a file throughout, and never have been written to.
pub unsafe fn unload_pages(addresses: Range<usize>) {
    let page = rustix::param::page_size();
    let (start, end) = (addresses.start.next_multiple_of(page), addresses.end / page * page);
    let first = ptr::without_provenance_mut(start);
    // SAFETY: the caller has promised that the file holds the same bytes.
    let _ = unsafe { madvise(first, end.saturating_sub(start), Advice::LinuxDontNeed) };
}
