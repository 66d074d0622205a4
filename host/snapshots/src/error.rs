//! What can go wrong in the store, and how the person is told.

use std::io;

use lockpane_base::error::Error;
use rusqlite::ErrorCode;

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Disk(#[from] io::Error),
    #[error("{}", .0.message)]
    Refused(Error),
}

impl From<rustix::io::Errno> for Failure {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Disk(errno.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

pub(crate) fn disk_is_full() -> Error {
    Error::limit("the disk that holds lockpane's state folder is full; free some space on it")
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let code = if let Failure::Database(error) = &failure { error.sqlite_error_code() } else { None };
        match (failure, code) {
            (Failure::Refused(error), _) => error,
            (Failure::Disk(error), _) if error.kind() == io::ErrorKind::StorageFull => disk_is_full(),
            (_, Some(ErrorCode::DiskFull)) => disk_is_full(),
            (_, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) => Self::failed(
                "the store of snapshots is damaged; move `snapshots` out of lockpane's state folder to start a new one",
            ),
            (Failure::Database(error), _) => Self::failed(format!("cannot use the store of snapshots: {error}")),
            (Failure::Disk(error), _) => Self::failed(format!("cannot take or use a snapshot: {error}")),
        }
    }
}
