//! Shares a machine's GPUs among worker processes that know nothing of each other.

use std::fs::{File, TryLockError};
use std::path::Path;

/// A number that no other process on this machine holds. The system frees it when the process ends, however it ends,
/// so a worker that is restarted takes over the GPU of the one that it replaces.
#[derive(Debug, Default)]
pub struct Seat {
    pub number: usize,
    _lock: Option<File>,
}

impl Seat {
    /// The lowest free seat among those that meet in this folder. Where no file can be locked, all take the first.
    pub fn take(folder: &Path) -> Self {
        for number in 0.. {
            let path = folder.join(format!("grapeshot-worker-{number}.lock"));
            // Another user's file can be locked, but not written.
            let Ok(file) = File::create_new(&path).or_else(|_| File::open(&path)) else { break };
            match file.try_lock() {
                Ok(()) => return Self { number, _lock: Some(file) },
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(_)) => break,
            }
        }
        Self::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_takes_the_lowest_free_seat() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second, third] = [(); 3].map(|()| Seat::take(folder.path()));
        assert_eq!([first.number, second.number, third.number], [0, 1, 2]);
        drop(second);
        assert_eq!(Seat::take(folder.path()).number, 1);
        assert_eq!(Seat::take(&folder.path().join("missing")).number, 0);
    }
}
