//! What a process that was forked from a running one can still use. It has its parent's memory, but not its threads.

use std::sync::atomic::{AtomicU32, Ordering};

/// The stack of a thread that runs a study.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// The process that first used something with threads of its own.
pub(crate) struct Owner(AtomicU32);

impl Owner {
    pub const fn nobody() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Takes it for this process, unless an ancestor has.
    pub fn claim(&self) -> bool {
        let this = std::process::id();
        self.0.compare_exchange(0, this, Ordering::Relaxed, Ordering::Relaxed).err().is_none_or(|owner| owner == this)
    }
}

/// Does work that may use rayon. After a fork its global pool would wait for ever, so a new one stands in.
pub(crate) fn with_live_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static GLOBAL_POOL: Owner = Owner::nobody();
    if GLOBAL_POOL.claim() {
        return work();
    }
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
    pool.expect("the system allows more threads").install(work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_process_may_claim() {
        let owner = Owner::nobody();
        assert!(owner.claim() && owner.claim());
        assert!(!Owner(AtomicU32::new(std::process::id() + 1)).claim());
    }
}
