//! The targets of OSC 8 links, which cells name by number.
//!
//! Invariant: the table is bounded. Its oldest links are forgotten, and their cells become plain text.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// This allows a link on every line of the default history.
const MAX_LINKS: usize = 16_384;
const MAX_TOTAL_BYTES: usize = 2 << 20;
/// This bounds one link's id and URI together. Signed URLs run to a few thousand bytes.
const MAX_LINK_BYTES: usize = 8192;

/// Neither field holds a control character. `id` is empty if the program gave none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link {
    pub id: String,
    pub uri: String,
}

impl Link {
    fn bytes(&self) -> usize {
        self.id.len() + self.uri.len()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Unindexed")]
pub(crate) struct Links {
    kept: VecDeque<Arc<Link>>,
    #[serde(skip)]
    numbers: HashMap<Arc<Link>, u32>,
    forgotten: u32,
    #[serde(skip)]
    bytes: usize,
}

#[derive(Deserialize)]
struct Unindexed {
    kept: Vec<Link>,
    forgotten: u32,
}

impl From<Unindexed> for Links {
    fn from(Unindexed { kept, forgotten }: Unindexed) -> Self {
        let mut links = Self { forgotten, ..Self::default() };
        for link in kept {
            links.number(link);
        }
        links
    }
}

impl Links {
    /// The number for a pen to carry; 0, which is no link, if the link is too long.
    pub fn number(&mut self, link: Link) -> u32 {
        if link.bytes() > MAX_LINK_BYTES {
            return 0;
        }
        if let Some(&number) = self.numbers.get(&link) {
            return number;
        }
        self.bytes += link.bytes();
        while self.kept.len() >= MAX_LINKS || self.bytes > MAX_TOTAL_BYTES {
            let Some(oldest) = self.kept.pop_front() else { break };
            self.bytes -= oldest.bytes();
            self.numbers.remove(&oldest);
            self.forgotten = self.forgotten.wrapping_add(1);
        }
        let link = Arc::new(link);
        self.kept.push_back(Arc::clone(&link));
        let number = self.forgotten.wrapping_add(self.kept.len() as u32);
        self.numbers.insert(link, number);
        number
    }

    pub fn get(&self, number: u32) -> Option<&Link> {
        let index = number.checked_sub(1)?.wrapping_sub(self.forgotten);
        self.kept.get(index as usize).map(Arc::as_ref)
    }
}
