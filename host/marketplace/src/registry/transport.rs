//! Fetches a registry's files, wherever it is. Nothing here is verified.
//!
//! Invariant: no file is read past [`MAX_FILE_BYTES`], whatever length has been signed for it.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tough::{TransportError, TransportErrorKind, TransportStream};
use url::Url;

use super::web::Web;
use super::{Address, MAX_FILE_BYTES, cannot, oci};
use lockpane_base::error::{Code, Error, Result};

pub const TIMESTAMP: &str = "metadata/timestamp.json";

/// The size limit for a root, a timestamp or a snapshot, each of which is normally a few kilobytes.
const MAX_SMALL_BYTES: u64 = 1 << 20;

const CHUNK_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub enum Transport {
    Folder(PathBuf),
    Web(Arc<Web>),
    Oci(Arc<Web>),
}

impl Transport {
    pub fn new(address: &Address) -> Self {
        match address {
            Address::Folder(folder) => Self::Folder(folder.clone()),
            Address::Web(base) => Self::Web(Arc::new(Web::new(base))),
            Address::Oci(api) => Self::Oci(Arc::new(Web::new(api))),
        }
    }

    /// What to give `tough` for `metadata` or `targets`. Only its path is used.
    pub fn base_url(part: &str) -> Url {
        Url::parse(&format!("lockpane://registry/{part}/")).expect("it is a URL for any word")
    }

    pub fn read_small(&self, file: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(file)?.take(MAX_SMALL_BYTES + 1).read_to_end(&mut bytes).map_err(|error| cut_short(file, error))?;
        if bytes.len() as u64 > MAX_SMALL_BYTES { Err(too_large(file, MAX_SMALL_BYTES)) } else { Ok(bytes) }
    }

    fn open(&self, file: &str) -> Result<Box<dyn Read + Send>> {
        let missing = || Error::not_found(format!("{file} is missing"));
        let body = match self {
            Self::Folder(folder) => {
                let path = folder.join(file);
                // The type is checked before the file is opened, because opening a pipe would block.
                return match path.metadata().and_then(|found| found.is_file().then(|| File::open(&path)).transpose()) {
                    Ok(Some(file)) => Ok(Box::new(file)),
                    Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(cannot("read", &path, error)),
                    _ => Err(missing()),
                };
            }
            Self::Web(web) => web.send("GET", &web.url(file)?, None)?.map(|response| response.into_body()),
            Self::Oci(web) => oci::open(web, file)?,
        };
        Ok(Box::new(body.ok_or_else(missing)?.into_reader()))
    }
}

/// Blocking is safe here, because the async runtime has no other task.
#[async_trait::async_trait]
impl tough::Transport for Transport {
    async fn fetch(&self, url: Url) -> Result<TransportStream, TransportError> {
        let file = url.path().trim_start_matches('/').to_owned();
        let failed = move |error: Error| {
            let is_missing = error.code == Code::NotFound;
            let kind = if is_missing { TransportErrorKind::FileNotFound } else { TransportErrorKind::Other };
            TransportError::new_with_cause(kind, &url, error)
        };
        // The stream must be `Sync`.
        let (reader, mut total) = (Mutex::new(self.open(&file).map_err(&failed)?), 0);
        let chunks = std::iter::from_fn(move || {
            let mut chunk = Vec::new();
            let read = (&mut *reader.lock()).take(CHUNK_BYTES).read_to_end(&mut chunk);
            total += chunk.len() as u64;
            match read {
                Ok(0) => None,
                Ok(_) if total > MAX_FILE_BYTES => Some(Err(failed(too_large(&file, MAX_FILE_BYTES)))),
                Ok(_) => Some(Ok(Bytes::from(chunk))),
                Err(error) => Some(Err(failed(cut_short(&file, error)))),
            }
        });
        Ok(Box::pin(futures_util::stream::iter(chunks)))
    }
}

pub fn too_large(what: &str, limit: u64) -> Error {
    Error::limit(format!("{what} is too large: it is over the size limit of {} MiB", limit >> 20))
}

fn cut_short(file: &str, error: io::Error) -> Error {
    Error::failed(format!("the download of {file} was interrupted ({error}); try again"))
}
