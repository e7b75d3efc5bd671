//! A program as a WGSL compute shader, and the device that runs it.
