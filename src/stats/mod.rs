//! Accumulators that merge, and what is computed from them.

/// How the cells that replicas record are reduced.
#[derive(Clone, Debug)]
pub struct Layout {}

/// The accumulators of a [`Layout`].
#[derive(Clone, Debug)]
pub struct Summary {}

impl Summary {
    pub fn empty(_: &Layout) -> Self {
        Self {}
    }

    pub fn merge(&mut self, _: &Self) {}
}
