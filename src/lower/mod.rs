//! `Model` to `Program`: all the logic of simulation, written once for every back end.
