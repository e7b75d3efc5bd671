//! The model's outputs and its tallies, which are listed together.

use crate::ir::Digest;
use crate::lang::Model;
use crate::lower::Lowered;

pub(super) struct Listed<'a> {
    pub name: &'a String,
    pub is_condition: bool,
    /// Where a summary has its statistics, and a sample the replica's value, or the mean of its observations.
    pub cell: usize,
    /// Where a sample has the replica's least and greatest value.
    pub extremes: [usize; 2],
}

impl Model {
    pub(super) fn listed<'a>(&'a self, lowered: &'a Lowered) -> impl Iterator<Item = Listed<'a>> {
        let outputs = self.outputs.iter().enumerate().map(|(cell, output)| Listed {
            name: &output.name,
            is_condition: output.is_condition,
            cell,
            extremes: [cell; 2],
        });
        let tallies = self.tallies.iter().enumerate().map(|(index, tally)| Listed {
            name: &tally.name,
            is_condition: tally.is_condition,
            cell: lowered.program.digest_cell(index, Digest::Mean),
            extremes: [Digest::Min, Digest::Max].map(|part| lowered.program.digest_cell(index, part)),
        });
        outputs.chain(tallies)
    }
}
