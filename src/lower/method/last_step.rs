//! The last accepted step, kept so that later passes can record the rows that it passed.

use super::equations::Vector;
use super::segment::{Path, Segment};
use crate::ir::Var;
use crate::lower::clock::{Time, TimeVar};
use crate::lower::replica::Replica;

/// Only the states that are traced survive as variables.
pub struct LastStep<'p> {
    start: TimeVar<'p>,
    length: Var<'p, f64>,
    paths: Vec<[Var<'p, f64>; 5]>,
}

impl<'p> LastStep<'p> {
    pub fn new(replica: &Replica<'p>) -> Self {
        let builder = replica.builder;
        let paths = replica.continuous.iter().map(|_| [(); 5].map(|()| builder.state("path"))).collect();
        Self { start: TimeVar::new(builder, "step_start"), length: builder.state("step_length"), paths }
    }

    pub fn keep(&self, start: Time<'p>, segment: &Segment<'p>) {
        self.start.set(start);
        self.length.set(segment.length);
        for (variables, path) in self.paths.iter().zip(&segment.paths) {
            let terms = [path.from, path.to].into_iter().chain(path.bends.into_iter().flatten());
            variables.iter().zip(terms).for_each(|(variable, term)| variable.set(term));
        }
    }

    pub fn states_at(&self, time: Time<'p>) -> Vector<'p> {
        let fraction = time.since(self.start.get()) / self.length.get();
        let paths = self.paths.iter().map(|variables| variables.map(Var::get));
        paths.map(|[from, to, a, b, c]| Path { from, to, bends: Some([a, b, c]) }.at(fraction)).collect()
    }
}
