//! `fs/read_text_file` and `fs/write_text_file`.
//!
//! Invariant: the gate has judged the path before the file is touched, and no file is written without the person's yes.

use std::path::{Component, Path, PathBuf};

use agent_client_protocol_schema::v1::{
    ReadTextFileRequest, ReadTextFileResponse, WriteTextFileRequest, WriteTextFileResponse,
};
use lockpane_sdk::task::{self, once_allowed};
use lockpane_sdk::{Error, Result, files};
use serde_json::{Value, json};

use super::{MAX_PATH_BYTES, Operation};
use crate::chat::Chat;
use crate::session::Session;

const MAX_FILE_BYTES: usize = 8 << 20;

/// Of what is read or written at once. It fits one message to the host.
const MAX_TEXT_BYTES: usize = 1000 << 10;

pub async fn read(chat: &Chat, session: &Session, request: ReadTextFileRequest) -> Result<Value> {
    let operation = operation("read", &request.path, session)?;
    operation.submit(chat, session, None).await?;
    let (path, mut bytes) = (&operation.target, Vec::new());
    loop {
        let more = once_allowed(|| files::read(path, bytes.len() as u64, u32::MAX)).await?;
        if more.is_empty() {
            break;
        }
        bytes.extend(more);
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Error::Limit(format!("{path} is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
    }
    let text = String::from_utf8(bytes).map_err(|_| Error::Invalid(format!("{path} is not UTF-8 text")))?;
    let lines = text.split_inclusive('\n').skip(request.line.unwrap_or(1).saturating_sub(1) as usize);
    let content: String = lines.take(request.limit.map_or(usize::MAX, |limit| limit as usize)).collect();
    if content.len() > MAX_TEXT_BYTES {
        return Err(Error::Limit(format!("at most {} KiB is read at once; ask for fewer lines", MAX_TEXT_BYTES >> 10)));
    }
    Ok(json!(ReadTextFileResponse::new(content)))
}

pub async fn write(chat: &Chat, session: &Session, request: WriteTextFileRequest) -> Result<Value> {
    let operation = operation("write", &request.path, session)?;
    if request.content.len() > MAX_TEXT_BYTES {
        return Err(Error::Limit(format!("a file that is written holds at most {} KiB", MAX_TEXT_BYTES >> 10)));
    }
    let is_allowed = session.writable.borrow_mut().extract_if(.., |path| *path == operation.target).count() > 0;
    if !is_allowed {
        chat.edit().face.approvals += 1;
        let _undo = task::on_drop(|| chat.edit().face.approvals -= 1);
        operation.submit(chat, session, Some(format!("{} wants to write this file", session.link.title()))).await?;
    }
    once_allowed(|| files::write(&operation.target, request.content.as_bytes())).await?;
    Ok(json!(WriteTextFileResponse::new()))
}

fn operation(action: &'static str, path: &Path, session: &Session) -> Result<Operation> {
    let is_plain = path.has_root() && path.components().all(|part| part != Component::ParentDir);
    if !is_plain || path.as_os_str().len() > MAX_PATH_BYTES {
        return Err(Error::Invalid("`path` must be a full path with no `..`".into()));
    }
    let target = path.components().collect::<PathBuf>().to_string_lossy().into_owned();
    Ok(Operation { action, target, cwd: session.cwd.clone() })
}
