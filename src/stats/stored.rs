//! The plan and the accumulators as a saved file holds them. The order of the fields here is the file's format.

use std::sync::Arc;

use super::comoments::{CoMoments, Rounding};
use super::layout::{Joint, Layout, Pair, Parts, Shape};
use super::moments::Moments;
use super::ruler::{Piece, Ruler};
use super::scrambles::Scramble;
use super::summary::Summary;
use super::tally::Scatter;
use crate::stored::{Stored, stored};

stored!(Parts { shape, rulers, groups, pairs, joints, counters, has_densities });
stored!(Shape { outputs, series, rows, tallies, digests });
stored!(Ruler { first, whole, pieces });
stored!(Piece { start, anchor, unit, core, octave, knee, tolerance, lowest, highest, zero });
stored!(Pair { group, outputs });
stored!(Joint { outputs, first, rulers });

stored!(Moments { n, mean, sum, central, min, max });
stored!(CoMoments { n, mean, unit, central, rounding });
stored!(Scatter { replicas, weight, mean, norm });
stored!(Rounding { values, sums });
stored!(Scramble { moments, comoments, histograms });

impl Stored for Summary {
    fn put(&self, bytes: &mut Vec<u8>) {
        let Self { layout, moments, comoments, scatters, counters, scrambles } = self;
        layout.0.put(bytes);
        moments.put(bytes);
        comoments.put(bytes);
        scatters.put(bytes);
        put_counters(counters, bytes);
        scrambles.put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let layout = Layout(Arc::new(Parts::take(bytes)?));
        let (moments, comoments, scatters) = (Vec::take(bytes)?, Vec::take(bytes)?, Vec::take(bytes)?);
        let fits = (moments.len(), comoments.len(), scatters.len())
            == (layout.shape().cells(), layout.pairs().len(), layout.shape().tallies);
        let counters = take_counters(layout.counters(), bytes)?;
        fits.then_some(Self { layout, moments, comoments, scatters, counters, scrambles: Vec::take(bytes)? })
    }
}

/// Most counters are 0, so each of the others is stored as the number of zeros before it, and its count.
fn put_counters(counters: &[u64], bytes: &mut Vec<u8>) {
    counters.iter().filter(|&&count| count > 0).count().put(bytes);
    for run in counters.split_inclusive(|&count| count > 0) {
        if let [zeros @ .., count @ 1..=u64::MAX] = run {
            (zeros.len(), *count).put(bytes);
        }
    }
}

fn take_counters(len: usize, bytes: &mut &[u8]) -> Option<Vec<u64>> {
    let used = usize::take(bytes)?;
    let mut counters = vec![0; if used == 0 { 0 } else { len }];
    let mut places = counters.iter_mut();
    for _ in 0..used {
        let (zeros, count) = Stored::take(bytes)?;
        *places.nth(zeros)? = count;
    }
    Some(counters)
}
