//! Runs a `Program` for many replicas, and reduces what they record.
