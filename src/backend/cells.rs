//! What a program's cells mean to the accumulators.

use crate::ir::{Digest, Program};
use crate::stats::{Observed, Real, Shape, Summary};

impl From<&Program> for Shape {
    fn from(program: &Program) -> Self {
        let [outputs, series, rows, tallies] =
            [program.outputs, program.series, program.rows, program.tallies].map(|count| count as usize);
        Self { outputs, series, rows, tallies, digests: tallies * Digest::ALL.len() }
    }
}

/// Pools the tallies of some replicas, given a column for each cell of their digests. `replica` numbers a place.
pub(super) fn pool_digests<T: Real>(summary: &mut Summary, columns: &[&[T]], replica: impl Fn(usize) -> u64) {
    let tallies = summary.layout().shape().tallies;
    for tally in 0..tallies {
        let observed = |place: usize| {
            let part = |part: Digest| -> f64 { columns[part as usize * tallies + tally][place].into() };
            Observed {
                replica: replica(place),
                n: part(Digest::Count) + part(Digest::CountRest),
                sum: part(Digest::Sum) + part(Digest::SumRest),
                sd: part(Digest::Sd),
                skewness: part(Digest::Skewness),
                kurtosis: part(Digest::Kurtosis),
                min: part(Digest::Min),
                max: part(Digest::Max),
            }
        };
        summary.add_observed(tally, &Vec::from_iter((0..columns[0].len()).map(observed).filter(|own| own.n > 0.0)));
    }
}
