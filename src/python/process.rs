//! The engines of this process, which last from call to call.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::Engine;

const FORKED_IN_A_CALL: &str = "this process was forked while another thread was in a call to Grapeshot, and might \
    wait for that thread for ever\n  = start it by `spawn` instead, or fork between calls";

pub struct Process {
    id: u32,
    calls: AtomicUsize,
    pub engine: Engine,
    /// For the shards of an executor.
    pub worker: LazyLock<Engine>,
}

/// A call that is under way.
pub struct Call(pub &'static Process);

impl Call {
    /// Python forks only while it holds the GIL, and so never in the middle of this.
    pub fn begin(_: Python) -> PyResult<Self> {
        // What a parent left is never dropped: that would call on a driver whose threads are gone.
        static LATEST: Mutex<Option<&'static Process>> = Mutex::new(None);
        let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        let id = std::process::id();
        let process = match *latest {
            Some(own) if own.id == id => own,
            Some(parent) if parent.calls.load(Ordering::SeqCst) > 0 => {
                return Err(PyRuntimeError::new_err(FORKED_IN_A_CALL));
            }
            _ => {
                let (engine, worker) = (Engine::new(), LazyLock::new(Engine::for_worker as fn() -> Engine));
                latest.insert(Box::leak(Box::new(Process { id, calls: AtomicUsize::new(0), engine, worker })))
            }
        };
        process.calls.fetch_add(1, Ordering::SeqCst);
        Ok(Self(process))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Ordering::SeqCst);
    }
}
