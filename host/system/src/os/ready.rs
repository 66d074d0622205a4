//! Waits for descriptors, of which one may be a terminal.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{FdSetElement, FdSetIter, PollFd, PollFlags, Timespec};
use rustix::event::{fd_set_insert, fd_set_num_elements, poll, select};
use rustix::io::Result;

/// What each descriptor is ready for. All are empty if the time ran out.
pub fn wait_until_ready<const N: usize>(
    wanted: [(BorrowedFd, PollFlags); N],
    longest: Option<Duration>,
) -> Result<[PollFlags; N]> {
    let longest = longest.and_then(|longest| Timespec::try_from(longest).ok());
    let mut fds = wanted.map(|(fd, flags)| PollFd::from_borrowed_fd(fd, flags));
    poll(&mut fds, longest.as_ref())?;
    or_by_select(fds.map(|fd| fd.revents()), wanted, longest.as_ref())
}

/// On macOS `poll` calls `/dev/tty` invalid and returns at once, every time. `select` can wait for it.
fn or_by_select<const N: usize>(
    polled: [PollFlags; N],
    wanted: [(BorrowedFd, PollFlags); N],
    longest: Option<&Timespec>,
) -> Result<[PollFlags; N]> {
    if !polled.iter().any(|flags| flags.contains(PollFlags::NVAL)) {
        return Ok(polled);
    }
    let bound = wanted.iter().map(|(fd, _)| fd.as_raw_fd() + 1).max().unwrap_or(0);
    let [mut reads, mut writes] = [PollFlags::IN, PollFlags::OUT].map(|event| {
        let mut set = vec![FdSetElement::default(); fd_set_num_elements(N, bound)];
        for (fd, _) in wanted.iter().filter(|(_, flags)| flags.contains(event)) {
            fd_set_insert(&mut set, fd.as_raw_fd());
        }
        set
    });
    // SAFETY: every descriptor in the sets is borrowed, and so is open until this returns.
    unsafe { select(bound, Some(&mut reads), Some(&mut writes), None, longest)? };
    Ok(wanted.map(|(fd, _)| {
        let mut ready = PollFlags::empty();
        ready.set(PollFlags::IN, FdSetIter::new(&reads).any(|found| found == fd.as_raw_fd()));
        ready.set(PollFlags::OUT, FdSetIter::new(&writes).any(|found| found == fd.as_raw_fd()));
        ready
    }))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;
    use std::time::Instant;

    use super::*;

    #[test]
    fn a_descriptor_that_poll_refuses_is_still_waited_for() {
        let (terminal, mut keyboard) = UnixStream::pair().unwrap();
        let (other, _peer) = UnixStream::pair().unwrap();
        let (nothing, longest) = (PollFlags::empty(), Duration::from_millis(30));
        let wait = |of_other| {
            let wanted = [(terminal.as_fd(), PollFlags::IN), (other.as_fd(), of_other)];
            or_by_select([PollFlags::NVAL, nothing], wanted, Some(&longest.try_into().unwrap())).unwrap()
        };
        let began = Instant::now();
        assert_eq!(wait(PollFlags::IN), [nothing, nothing]);
        assert!(began.elapsed() >= longest);
        assert_eq!(wait(PollFlags::IN | PollFlags::OUT), [nothing, PollFlags::OUT]);
        keyboard.write_all(b"x").unwrap();
        assert_eq!(wait(PollFlags::IN), [PollFlags::IN, nothing]);
    }
}
