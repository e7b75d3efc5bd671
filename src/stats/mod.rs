//! Accumulators that merge, and what is computed from them.
