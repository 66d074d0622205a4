//! Why an instance had to be stopped, in words that the person can act on.

use wasmtime::component::ResourceTableError;
use wasmtime::{ResourceLimiter, Trap};
use wasmtime_wasi::I32Exit;

use super::deadline::{CPU_PER_CALL, TIME_PER_CALL};
use lockpane_base::text::label;

/// This limits the sum of an instance's memories. A Python interpreter starts at about a third of it.
const MAX_MEMORY_BYTES: usize = 64 << 20;

/// This limits the sum of an instance's tables, which hold one entry for each function whose address is taken.
const MAX_TABLE_ENTRIES: usize = 200_000;

/// Each memory reserves 4 GiB of address space, however little of it is used.
const MAX_MEMORIES: usize = 4;

/// This limits the core modules and tables in one component. Python, which links dynamically, has a module for each
/// extension.
const MAX_PARTS: usize = 200;

/// Callers, streams and the like that an instance holds at once.
pub const MAX_HANDLES: usize = 4096;

/// What one call may pass to the host, or return to it.
pub const MAX_TRANSFER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("it computed for over {} s in one call, as in an endless loop", CPU_PER_CALL.as_secs())]
    Spinning,
    #[error("it did not return from a call within {} s; a plugin must set a timer, not sleep", TIME_PER_CALL.as_secs())]
    Stalled,
    #[error("it asked for more than its limit of {} MiB of memory", MAX_MEMORY_BYTES >> 20)]
    Memory,
    #[error("it asked for more than its limit of {MAX_TABLE_ENTRIES} table entries")]
    Table,
    #[error("it held more than its limit of {MAX_HANDLES} handles")]
    Handles,
    #[error("it sent a message over the limit of {} MiB", MAX_TRANSFER_BYTES >> 20)]
    Transfer,
    #[error("it ran out of stack, as in an endless recursion")]
    Stack,
    #[error("it exited; a plugin must return from each call")]
    Exited,
    #[error("it {0}")]
    Panicked(String),
    #[error("it crashed: {0}")]
    Crashed(String),
}

impl Fault {
    /// `last_error` is the last error that the plugin logged in the call, which is how the SDK reports a panic.
    pub fn explain(error: &wasmtime::Error, last_error: Option<&str>) -> Self {
        // Wasmtime has no public type for the last two.
        let cause = error.root_cause().to_string();
        match (error.downcast_ref::<Trap>(), last_error) {
            _ if let Some(fault) = error.downcast_ref::<Self>() => fault.clone(),
            (Some(Trap::StackOverflow), _) => Self::Stack,
            (Some(Trap::UnreachableCodeReached), Some(panic)) if panic.starts_with("panicked") => {
                Self::Panicked(label(panic, 300))
            }
            _ if error.is::<I32Exit>() => Self::Exited,
            _ if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => Self::Handles,
            _ if cause.contains("handle limit exceeded") => Self::Handles,
            _ if cause.contains("fuel allocated for hostcalls") => Self::Transfer,
            _ => Self::Crashed(label(&cause, 300)),
        }
    }
}

/// Counts usage over the whole instance, whereas wasmtime's own limiter counts each memory and table separately.
#[derive(Default)]
pub struct Usage {
    memory_bytes: usize,
    table_entries: usize,
}

fn grow(used: &mut usize, by: usize, limit: usize, fault: Fault) -> wasmtime::Result<bool> {
    *used = used.checked_add(by).filter(|total| *total <= limit).ok_or(fault)?;
    Ok(true)
}

impl ResourceLimiter for Usage {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        grow(&mut self.memory_bytes, desired.saturating_sub(current), MAX_MEMORY_BYTES, Fault::Memory)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        grow(&mut self.table_entries, desired.saturating_sub(current), MAX_TABLE_ENTRIES, Fault::Table)
    }

    fn instances(&self) -> usize {
        MAX_PARTS
    }

    fn tables(&self) -> usize {
        MAX_PARTS
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_count_all_memories_and_all_tables_together() {
        let fault = |result: wasmtime::Result<bool>| Fault::explain(&result.unwrap_err(), None);
        let mut usage = Usage::default();
        assert!(usage.memory_growing(0, MAX_MEMORY_BYTES / 2, None).unwrap());
        assert!(usage.memory_growing(0, MAX_MEMORY_BYTES / 2, None).unwrap());
        assert_eq!(fault(usage.memory_growing(0, 1, None)), Fault::Memory);
        assert!(usage.table_growing(0, MAX_TABLE_ENTRIES, None).unwrap());
        assert_eq!(fault(usage.table_growing(0, usize::MAX, None)), Fault::Table);
    }
}
