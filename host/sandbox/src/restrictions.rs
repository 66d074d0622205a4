//! What the kernel is told to refuse, beyond what the mounts do. Each holds for the calling thread and its children.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// A 64-bit Intel kernel may take `ioctl` under this number too, from a program with 32-bit pointers.
const X32_IOCTL: i64 = 0x4000_0000 + 514;

/// Mounts do not stop abstract sockets, sockets made later, or named pipes. Landlock does, as far as the kernel has it.
pub fn restrict_pane(writable: &[PathBuf], kit: &Path) -> anyhow::Result<()> {
    let scoped = || Ruleset::default().scope(Scope::AbstractUnixSocket | Scope::Signal);
    let by_path = AccessFs::ResolveUnix | AccessFs::WriteFile | AccessFs::Refer;
    // Any rule about paths also forbids mounting, which is too high a price where it would not cover sockets.
    let Ok(ruleset) = scoped()?.set_compatibility(CompatLevel::HardRequirement).handle_access(by_path) else {
        scoped()?.create()?.restrict_self()?;
        return Ok(());
    };
    let beneath = |paths: &[PathBuf], access| path_beneath_rules(paths.to_vec(), access);
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    let terminals = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()].into_iter().filter(|fd| fd.is_terminal());
    ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .create()?
        .add_rules(beneath(writable, AccessFs::WriteFile | AccessFs::Refer))?
        .add_rules(beneath(&["/dev".into(), "/proc".into()], AccessFs::WriteFile | AccessFs::Refer))?
        .add_rules(beneath(&[kit.into()], AccessFs::ResolveUnix.into()))?
        // `/dev/stdout` opens the terminal again, by its name outside.
        .add_rules(terminals.map(|fd| Ok::<_, RulesetError>(PathBeneath::new(fd, AccessFs::WriteFile))))?
        .restrict_self()?;
    Ok(())
}

/// A shell outside reads the same terminal, and would run whatever the program had pushed into it.
pub fn forbid_typing_into_terminal() -> anyhow::Result<()> {
    let is =
        |request| SeccompRule::new(vec![SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, request)?]);
    let rules = vec![is(libc::TIOCSTI as _)?, is(libc::TIOCLINUX as _)?];
    let calls = [(libc::SYS_ioctl, rules.clone()), (X32_IOCTL, rules)].into();
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// A repository that a confined pane has made can hold links, which git would write through.
pub fn write_only_beneath(folder: &Path) -> Result<(), RulesetError> {
    let access = AccessFs::from_write(ABI::V3);
    let rules = path_beneath_rules([folder, "/dev/null".as_ref()], access);
    Ruleset::default().handle_access(access)?.create()?.add_rules(rules)?.restrict_self().map(drop)
}
