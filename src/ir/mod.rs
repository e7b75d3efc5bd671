//! [`Program`]: what one replica does. Knows nothing of simulation.

mod program;

pub use program::*;
