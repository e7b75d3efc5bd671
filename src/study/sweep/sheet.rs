//! What each replica of a job recorded, read by stretches of replicas.

use std::iter::zip;
use std::ops::Range;

use indexmap::IndexMap;

use super::pairing::Series;
use crate::backend::{Block, Outcome};
use crate::ir::Digest;
use crate::lang::Model;
use crate::lower::Lowered;

pub(super) struct Sheet {
    /// Each with the place of its first replica.
    blocks: Vec<(usize, Block)>,
}

impl Sheet {
    /// Takes the blocks out of an outcome.
    pub fn take(outcome: &mut Outcome) -> Self {
        let place = |end: &mut usize, block: Block| Some((std::mem::replace(end, *end + block.statuses.len()), block));
        Self { blocks: std::mem::take(&mut outcome.blocks).into_iter().scan(0, place).collect() }
    }

    pub fn statuses(&self, places: &Range<usize>) -> Vec<u32> {
        self.gather(places, |block| &block.statuses)
    }

    pub fn column(&self, output: usize, places: &Range<usize>) -> Vec<f64> {
        self.gather(places, |block| block.column(output))
    }

    /// The model's outputs and tallies, in the order of the results.
    pub fn series(&self, model: &Model, lowered: &Lowered, places: &Range<usize>) -> Vec<Series> {
        let output = |output| Series { values: self.column(output, places), weights: None };
        let tally = |tally| {
            let whole = |parts: [Digest; 2]| {
                let [rounded, rest] = parts.map(|part| self.column(lowered.program.digest_cell(tally, part), places));
                zip(rounded, rest).map(|(rounded, rest)| rounded + rest).collect::<Vec<_>>()
            };
            let (sums, counts) = (whole([Digest::Sum, Digest::SumRest]), whole([Digest::Count, Digest::CountRest]));
            Series { values: zip(sums, &counts).map(|(sum, count)| sum / count).collect(), weights: Some(counts) }
        };
        (0..model.outputs.len()).map(output).chain((0..model.tallies.len()).map(tally)).collect()
    }

    /// The same, by name.
    pub fn named(&self, model: &Model, lowered: &Lowered, places: &Range<usize>) -> IndexMap<String, Series> {
        zip(model.listed(lowered).map(|output| output.name.clone()), self.series(model, lowered, places)).collect()
    }

    fn gather<T: Copy>(&self, places: &Range<usize>, part: impl Fn(&Block) -> &[T]) -> Vec<T> {
        let first = self.blocks.partition_point(|(start, _)| *start <= places.start).saturating_sub(1);
        let mut found = Vec::with_capacity(places.len());
        for (start, block) in self.blocks[first..].iter().take_while(|(start, _)| *start < places.end) {
            let part = part(block);
            found.extend(&part[places.start.saturating_sub(*start)..part.len().min(places.end - start)]);
        }
        found
    }
}
