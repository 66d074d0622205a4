//! Starts the relay beside bubblewrap, and ends it when the pane's last process has gone.

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::Context;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::process::{Pid, Resource, Rlimit, WaitOptions, getrlimit, setrlimit, waitpid};

use crate::git::Importer;
use crate::guards::Guards;
use crate::placeholders::Placeholders;
use crate::proxy::serve;
use crate::sign_in::SignIns;
use lockpane_session::confine::orders::RelaySpec;
use lockpane_session::confine::ports::{Outside, Purpose};

/// When a pane is run again, its last relay may hold a published port for a moment yet.
const PORT_PATIENCE: Duration = Duration::from_secs(5);
const PORT_RETRY: Duration = Duration::from_millis(20);

const SIGN_IN_SPACING: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// Leaves the relay running and becomes the command that confines the pane. It returns only if that fails.
///
/// # Safety
///
/// No thread may have been started, since this forks.
pub unsafe fn start(spec_file: &Path) -> anyhow::Error {
    let run = || -> anyhow::Result<Infallible> {
        let spec: RelaySpec = serde_json::from_slice(&fs::read(spec_file)?)?;
        let published = spec.network.published.iter().map(|&port| publish(port)).collect::<anyhow::Result<Vec<_>>>()?;
        let (placeholders, sign_ins) = (Placeholders::hold(&spec)?, SignIns::follow(&spec.sign_ins));
        let (outside, inside) = UnixStream::pair()?;
        // SAFETY: the caller vouches that there is one thread.
        if unsafe { is_detached_copy() }? {
            drop(inside);
            let outcome =
                relay(spec, Outside(outside), published.into_iter().flatten().collect(), placeholders, sign_ins);
            std::process::exit(outcome.is_err().into());
        }
        // The relay has them now.
        std::mem::forget(placeholders);
        if spec.shares_terminal {
            // bubblewrap is in the program's job, and must outlast the keys that interrupt the program.
            // SAFETY: ignoring a signal touches no memory.
            unsafe { (libc::signal(libc::SIGINT, libc::SIG_IGN), libc::signal(libc::SIGQUIT, libc::SIG_IGN)) };
        }
        fcntl_setfd(&inside, FdFlags::empty())?;
        let (program, arguments) = spec.command.split_first().context("there is no command")?;
        Err(Command::new(program).args(arguments).arg(inside.as_raw_fd().to_string()).env_clear().exec().into())
    };
    let Err(error) = run();
    error.context("cannot confine the pane, so nothing was run")
}

/// A browser may take `localhost` for either address. A machine need not have the second.
fn publish(port: u16) -> anyhow::Result<Vec<TcpListener>> {
    let began = Instant::now();
    loop {
        match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            Ok(listener) => {
                return Ok([listener].into_iter().chain(TcpListener::bind((Ipv6Addr::LOCALHOST, port))).collect());
            }
            Err(_) if began.elapsed() < PORT_PATIENCE => std::thread::sleep(PORT_RETRY),
            Err(error) => anyhow::bail!("port {port} cannot be published ({error}); choose another"),
        }
    }
}

/// Forks twice, so that the copy is neither among the pane's processes nor hung up on with them.
unsafe fn is_detached_copy() -> io::Result<bool> {
    // SAFETY: the caller vouches that there is one thread.
    let fork = || match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        child => Ok(Pid::from_raw(child)),
    };
    if let Some(child) = fork()? {
        retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()))?;
        return Ok(false);
    }
    if rustix::process::setsid().is_err() || !matches!(fork(), Ok(None)) {
        std::process::exit(0);
    }
    Ok(true)
}

fn relay(
    spec: RelaySpec,
    link: Outside,
    published: Vec<TcpListener>,
    mut placeholders: Placeholders,
    mut sign_ins: SignIns,
) -> io::Result<()> {
    // The pane's terminal must close when its program ends.
    let null = fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null).and(rustix::stdio::dup2_stdout(&null)).and(rustix::stdio::dup2_stderr(&null))?;
    // It ends when the pane has, and has tidying to do first, even if the whole session is being ended.
    // SAFETY: ignoring a signal touches no memory.
    unsafe { (libc::signal(libc::SIGHUP, libc::SIG_IGN), libc::signal(libc::SIGTERM, libc::SIG_IGN)) };
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });

    std::env::set_current_dir("/")?;

    let (mut listeners, mut namespace, mut table) = (Vec::new(), None, None);
    let (importer, importing) = spec.repository.clone().map(Importer::start).unzip();
    for (purpose, socket) in link.take_sockets()? {
        match purpose {
            Purpose::Commits => drop(importer.as_ref().map(|importer| importer.send(socket.into()))),
            Purpose::Namespace => namespace = Some(socket),
            Purpose::MountTable => table = Some(socket),
            Purpose::Forward(to) => listeners.push((Some(to), socket.into())),
            Purpose::Proxy => listeners.push((None, socket.into())),
        }
    }
    drop(importer);
    let (watched, spacing) = (link.0.try_clone()?, (!spec.sign_ins.is_empty()).then_some(SIGN_IN_SPACING));
    let guards =
        namespace.zip(table).map(|(namespace, table)| Guards { namespace, table, places: spec.guarded.clone() });
    std::thread::spawn(move || {
        loop {
            // With no event asked for, the link has one only when the other end has closed.
            let mut sources = vec![PollFd::new(&watched, PollFlags::empty())];
            sources.extend(guards.iter().map(|guards| PollFd::new(&guards.table, PollFlags::PRI)));
            let found = retry_on_intr(|| poll(&mut sources, spacing.as_ref()));
            sign_ins.carry();
            if found.is_err() || !sources[0].revents().is_empty() {
                break;
            }
            guards.iter().filter(|_| found != Ok(0)).for_each(|guards| guards.renew(&mut placeholders));
        }
        drop(placeholders);
        importing.map(std::thread::JoinHandle::join);
        std::process::exit(0)
    });
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(serve(spec, link, listeners, published))
}
