//! Lets a confined pane commit, though it cannot write to its repository.
//!
//! The pane has a `private` git folder in memory, which borrows the real objects. Its first process `follow`s both, and
//! offers what the pane has committed to the relay, which `import`s the part that harms nothing.

mod branches;
mod follow;
mod import;
mod kept;
mod objects;
mod private;
mod run;
mod watch;

use serde::{Deserialize, Serialize};

pub use follow::hand_over;
pub use import::Importer;
pub use private::PrivateFolder;

const BRANCHES: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";
const STASH: &str = "refs/stash";

/// While no branch is checked out, the commit goes by this name among the refs.
const DETACHED: &str = "HEAD";

/// The relay begins by sending the real refs. After that it answers these, each of which comes with one open file.
#[derive(Serialize, Deserialize)]
enum Message {
    /// The file is a pack of the objects that are new. The answer is a [`Receipt`].
    Commits(Offer),
    /// The file is one that Git LFS has stored.
    LargeFile,
}

/// All that differs between the pane's refs and the real ones as it last saw them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Offer {
    /// The branch that is checked out inside.
    head: Option<String>,
    /// A rebase or a bisection has detached `HEAD` for a while.
    is_under_way: bool,
    changes: Vec<Change>,
    /// Some changes have been left out, and what was kept of them must stay so.
    is_partial: bool,
    /// The commit and the message of each entry of the stash, newest first.
    stashes: Vec<(String, String)>,
    /// The name and the object of each tag that is new or has moved. These are only ever kept aside.
    tags: Vec<(String, String)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Change {
    name: String,
    from: Option<String>,
    to: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    /// The names of the changes that the real repository now has.
    taken: Vec<String>,
    /// The branch that is checked out there.
    head: Option<String>,
    /// These say what was not taken, and why.
    remarks: Vec<String>,
}
