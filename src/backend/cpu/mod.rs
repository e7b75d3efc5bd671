//! A program over lanes of replicas, in SIMD on every core. In f64 it is the reference.
