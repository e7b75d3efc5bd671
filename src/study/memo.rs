//! Keeps what was costly to make.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The values that were used last, by key.
pub(super) struct Memo<K, V>(Mutex<VecDeque<(K, V)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone> Memo<K, V> {
    const CAPACITY: usize = 32;

    /// No lock is held while a value is made, so `make` may take long and use other threads.
    pub fn get<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        if let Some(value) = self.recall(&key) {
            return Ok(value);
        }
        let value = make()?;
        let mut entries = self.entries();
        entries.push_front((key, value.clone()));
        entries.truncate(Self::CAPACITY);
        Ok(value)
    }

    pub fn clear(&self) {
        self.entries().clear();
    }

    fn recall(&self, key: &K) -> Option<V> {
        let mut entries = self.entries();
        let place = entries.iter().position(|(known, _)| known == key)?;
        let entry = entries.remove(place)?;
        let value = entry.1.clone();
        entries.push_front(entry);
        Some(value)
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<(K, V)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_memo_forgets_what_was_used_least_lately() {
        let memo = Memo::<usize, usize>::default();
        let recall = |key| memo.get(key, || Err(()));
        for key in 0..=Memo::<usize, usize>::CAPACITY {
            memo.get(key, || Ok::<_, ()>(key * key)).unwrap();
            assert_eq!(recall(0), Ok(0));
        }
        assert_eq!([recall(1), recall(2)], [Err(()), Ok(4)]);
    }
}
