//! Keeps a pane's copy of a login in step with the person's own, since renewing a token makes the old one worthless.
//!
//! Invariant: only tokens and their times are carried out. Such a file can also name a command or an address, and the
//! pane must not choose those for a program outside.

use std::io::{self, Read};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use lockpane_session::confine::SignIn;
use lockpane_system::config::{read_limited, write_atomically};
use serde_json::Value;

const MAX_SIGN_IN_BYTES: u64 = 1 << 20;

/// A shorter word is the name of a kind or a provider.
const MIN_TOKEN_BYTES: usize = 16;

/// Each comes with what the person's file held when it was last read.
pub struct SignIns(Vec<(SignIn, Option<Vec<u8>>)>);

impl SignIns {
    pub fn follow(files: &[SignIn]) -> Self {
        Self(files.iter().map(|file| (file.clone(), read_limited(&file.original, MAX_SIGN_IN_BYTES).ok())).collect())
    }

    /// A file that cannot be read now, as while it is being written, is left for the next time.
    pub fn carry(&mut self) {
        self.0.iter_mut().for_each(|(file, known)| drop(carry(file, known)));
    }
}

fn carry(SignIn { original, store, name }: &SignIn, known: &mut Option<Vec<u8>>) -> io::Result<()> {
    let outside = read_limited(original, MAX_SIGN_IN_BYTES)?;
    let store = Dir::open_ambient_dir(store, cap_std::ambient_authority())?;
    // The pane may have put a pipe there.
    let open = |options: &mut OpenOptions| store.open_with(name, options.mode(0o600).custom_flags(libc::O_NONBLOCK));
    if known.as_ref() != Some(&outside) {
        io::copy(&mut &*outside, &mut open(OpenOptions::new().write(true).create(true).truncate(true))?)?;
        *known = Some(outside);
        return Ok(());
    }
    let mut inside = Vec::new();
    open(OpenOptions::new().read(true))?.take(MAX_SIGN_IN_BYTES).read_to_end(&mut inside)?;
    let mut login: Value = serde_json::from_slice(&outside)?;
    if inside != outside && take_tokens(&mut login, &serde_json::from_slice(&inside)?) {
        let renewed = serde_json::to_vec_pretty(&login)?;
        write_atomically(original, &renewed)?;
        *known = Some(renewed);
    }
    Ok(())
}

/// Returns whether anything has changed.
fn take_tokens(ours: &mut Value, theirs: &Value) -> bool {
    let is_token = |text: &str| {
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._~+/=:-".contains(c));
        text.len() >= MIN_TOKEN_BYTES && is_plain && !text.starts_with(['/', '.', '~']) && !text.contains(":/")
    };
    let is_renewal = match (&mut *ours, theirs) {
        (Value::Object(ours), _) => {
            let changed = ours.iter_mut().filter_map(|(key, ours)| Some(take_tokens(ours, theirs.get(key)?)));
            return changed.fold(false, |so_far, changed| so_far | changed);
        }
        (Value::String(old), Value::String(new)) => is_token(old) && is_token(new),
        (Value::Number(_), Value::Number(_)) => true,
        _ => false,
    };
    is_renewal && std::mem::replace(ours, theirs.clone()) != *theirs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_tokens_and_numbers_are_taken() {
        let (old, new) = ("old-0123456789abcdef", "new-0123456789abcdef");
        let login = |token, until| json!({ "a": { "token": token, "until": until, "type": "oauth", "url": "https://a.test/v1/x" } });
        for planted in ["!sh ./planted-script", "/project/planted-script", "https://b.test/v1/x", "wellknown"] {
            let mut ours = login(old, 1);
            let theirs = json!({ "a": { "token": planted, "type": planted, "url": planted, "more": new }, "b": new });
            assert_eq!((take_tokens(&mut ours, &theirs), ours), (false, login(old, 1)), "{planted}");
        }
        let mut ours = login(old, 1);
        assert_eq!((take_tokens(&mut ours, &login(new, 2)), ours), (true, login(new, 2)));
    }
}
