//! Bounds the work that one request can cause. Loops, functions and variables can multiply a short line without end.

/// Work is counted roughly in bytes handled.
const BUDGET: usize = 1 << 20;

/// What handling a word costs beyond its length.
pub const WORD_COST: usize = 16;

/// What putting an act to every rule costs.
pub const ACT_COST: usize = 400;

pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(BUDGET)
    }
}

impl Budget {
    pub fn is_spent(&self) -> bool {
        self.0 == 0
    }

    pub fn spend(&mut self, cost: usize) {
        self.0 = self.0.saturating_sub(cost);
    }
}
