//! Tells which of the paths that a command in a new container touches are the host's.

use std::mem;

use crate::line::Line;
use crate::place::{Place, below, join, resolve};
use crate::programs::Arguments;
use crate::rules::Access;
use crate::shell::Scope;

const VOLUME_OPTIONS: [&str; 2] = ["-v", "--volume"];

/// With one of these, a container can reach more than its image and the folders that are bound into it.
const SHARING_OPTIONS: [&str; 8] =
    ["--mount", "--volumes-from", "--device", "--privileged", "--cap-add", "--pid", "--ipc", "--rootfs"];

/// The machine that a command was launched from, while that command is being judged.
pub struct Host {
    pub place: Place,
    pub scope: Scope,
    pub mounts: Mounts,
}

/// What a container shares with its host. By default that is not known.
#[derive(Default)]
pub struct Mounts {
    binds: Vec<Bind>,
    /// It shares nothing, so its files are only a copy of its image.
    pub is_sealed: bool,
}

struct Bind {
    outside: String,
    inside: String,
    is_read_only: bool,
}

impl Mounts {
    /// `options` are those of `docker run`.
    pub fn of(line: &Line, options: &Arguments) -> Self {
        let bind = |volume: &str| {
            let mut parts = volume.split(':');
            let (outside, inside) = (line.place.with_home(parts.next()?), parts.next()?);
            // Any other source is the name of a volume.
            outside.starts_with(['/', '.']).then(|| Bind {
                outside: resolve(&line.scope.cwd, &outside),
                inside: resolve("/", inside),
                is_read_only: parts.any(|modes| modes.split(',').any(|mode| mode == "ro")),
            })
        };
        Self {
            binds: options.values(|name| VOLUME_OPTIONS.contains(&name)).into_iter().filter_map(bind).collect(),
            is_sealed: !options.has(|name| VOLUME_OPTIONS.contains(&name) || SHARING_OPTIONS.contains(&name)),
        }
    }

    /// The host's name for a path in the container, if the access can reach it.
    pub fn on_host(&self, access: Access, path: &str) -> Option<String> {
        let around = self.binds.iter().filter_map(|bind| Some((bind, below(path, &bind.inside)?)));
        let (bind, rest) = around.min_by_key(|(_, rest)| rest.len())?;
        (access == Access::Read || !bind.is_read_only).then(|| join(&bind.outside, rest))
    }
}

/// Judges what `inside` does as if it were done on the host.
pub fn on_host(line: &mut Line, inside: impl FnOnce(&mut Line)) {
    let Some(mut host) = line.host.take() else { return };
    let mut swap = |line: &mut Line| {
        mem::swap(&mut line.place, &mut host.place);
        mem::swap(&mut line.scope, &mut host.scope);
    };
    swap(line);
    inside(line);
    swap(line);
    line.host = Some(host);
}
