use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{io, ptr};

use super::ProcessEntry;
use super::process_arguments::ProcessArguments;

const MAX_CHILDREN: usize = 4096;

/// The kernel's own limit on arguments and environment together.
const ARGUMENT_SPACE: usize = 1 << 20;

/// `PROC_FLAG_CONTROLT` in `sys/proc_info.h`.
const HAS_CONTROLLING_TERMINAL: u32 = 0x80;

/// macOS has no subreaper, so `tree` follows an orphan by its terminal session.
pub const CAN_ADOPT: bool = false;

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn own_binary() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Returns the variables that the process started with, each as `NAME=VALUE`. The system may withhold them for its own
/// programs.
pub fn environment(pid: u32) -> Vec<String> {
    start_of(pid).map(|start| start.environment).unwrap_or_default()
}

/// macOS cannot run a descriptor, so this runs whatever has the name now.
pub fn path_to_run(_binary: &File, path: &Path) -> PathBuf {
    path.to_owned()
}

/// Shared memory has a fixed size on macOS, so this is an unlinked file.
pub fn memory_file(folder: &Path) -> io::Result<File> {
    tempfile::tempfile_in(folder)
}

/// Gives the pages back. The range, which must be whole pages, then reads as zeros.
pub fn free_range(file: &File, offset: u64, length: u64) -> io::Result<()> {
    let hole = libc::fpunchhole_t { fp_flags: 0, reserved: 0, fp_offset: offset as i64, fp_length: length as i64 };
    // SAFETY: the descriptor is open, and `F_PUNCHHOLE` only reads the structure that it is given.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_PUNCHHOLE, &hole) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// macOS does not count a file's clean pages against the process.
pub fn shed_start_up_pages() {}

/// # Safety
///
/// As on Linux, the pages must be a file's and unwritten.
pub unsafe fn unload_pages(_addresses: std::ops::Range<usize>) {}

/// Returns `None` once the process has ended, whether or not it has been reaped.
pub fn process_entry(pid: u32) -> Option<ProcessEntry> {
    // The short form can be read for other users' processes too, such as `login`.
    let info: libc::proc_bsdshortinfo = process_info(pid, libc::PROC_PIDT_SHORTBSDINFO)?;
    let session = rustix::process::getsid(rustix::process::Pid::from_raw(pid as i32)).ok()?.as_raw_pid() as u32;
    let (parent, group, is_stopped) = (info.pbsi_ppid, info.pbsi_pgid, info.pbsi_status == libc::SSTOP);
    let has_terminal = info.pbsi_flags & HAS_CONTROLLING_TERMINAL != 0;
    (info.pbsi_status != libc::SZOMB).then_some(ProcessEntry { pid, parent, group, session, has_terminal, is_stopped })
}

pub fn children(pid: u32) -> Vec<u32> {
    let mut pids = vec![0_u32; MAX_CHILDREN];
    // SAFETY: the buffer is as many bytes long as the call is told.
    let count =
        unsafe { libc::proc_listchildpids(pid as i32, pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as i32) };
    pids.truncate(count.max(0) as usize);
    pids
}

pub fn processes() -> Vec<u32> {
    // No process id on macOS has more than five digits.
    let mut pids = vec![0_u32; 100_000];
    // SAFETY: the buffer is as many bytes long as the call is told.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as i32) };
    pids.truncate(count.max(0) as usize);
    pids
}

/// Whether the process is this user's.
pub fn is_peer(pid: u32) -> bool {
    let info: Option<libc::proc_bsdshortinfo> = process_info(pid, libc::PROC_PIDT_SHORTBSDINFO);
    info.is_some_and(|info| info.pbsi_uid == rustix::process::geteuid().as_raw())
}

pub fn arguments(pid: u32) -> Option<Vec<String>> {
    start_of(pid).map(|start| start.arguments)
}

fn start_of(pid: u32) -> Option<ProcessArguments> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as i32];
    let mut bytes = vec![0_u8; ARGUMENT_SPACE];
    let mut length = bytes.len();
    // SAFETY: `name` has three entries, and the kernel writes at most `length` bytes.
    if unsafe { libc::sysctl(name.as_mut_ptr(), 3, bytes.as_mut_ptr().cast(), &mut length, ptr::null_mut(), 0) } != 0 {
        return None;
    }
    ProcessArguments::parse(&bytes[..length])
}

/// Whether the process has written a title over its arguments, which leaves the rest of them blank.
pub fn has_title(pid: u32) -> bool {
    arguments(pid).is_some_and(|words| words.last().is_some_and(String::is_empty))
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    let mut path = [0_u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the buffer is as many bytes long as the call is told.
    let length = unsafe { libc::proc_pidpath(pid as i32, path.as_mut_ptr().cast(), path.len() as u32) };
    (length > 0).then(|| OsStr::from_bytes(&path[..length as usize]).into())
}

pub fn working_folder(pid: u32) -> Option<PathBuf> {
    let info: libc::proc_vnodepathinfo = process_info(pid, libc::PROC_PIDVNODEPATHINFO)?;
    let bytes: Vec<u8> = info.pvi_cdir.vip_path.as_flattened().iter().map(|&byte| byte as u8).collect();
    Some(OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes).ok()?.to_bytes()).into())
}

/// `T` must be the plain C structure that `flavor` fills in.
fn process_info<T>(pid: u32, flavor: i32) -> Option<T> {
    let mut info = MaybeUninit::<T>::zeroed();
    let size = size_of::<T>() as i32;
    // SAFETY: the kernel writes at most `size` bytes, and the value is used only if it wrote them all.
    unsafe {
        (libc::proc_pidinfo(pid as i32, flavor, 0, info.as_mut_ptr().cast(), size) == size).then(|| info.assume_init())
    }
}
