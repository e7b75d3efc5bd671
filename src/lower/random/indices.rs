//! Whole numbers that are equally likely, or likely by their weights.

use super::{Generator, Unit, choose};
use crate::ir::{Int, Real};

/// The most that converts to an integer.
const MOST_DIRECT: f64 = 2_147_483_648.0;
const BLOCK: f64 = 16_777_216.0;
/// Beyond so many constant weights, bisection in a table is quicker than a comparison with each.
const MOST_COMPARED: usize = 8;

impl<'p> Generator<'p> {
    /// One of `0..count`, for a count of up to 2⁵⁴.
    pub(super) fn index(self, count: Real<'p>) -> Real<'p> {
        let in_blocks = || {
            self.first_accepted(|| {
                let block = self.below((count / BLOCK).ceil().to_int()).to_real();
                let index = block.mul_add(BLOCK, (self.bits() >> 8).to_real());
                (index, index.lt(count))
            })
        };
        choose(count.lt(MOST_DIRECT), || self.below(count.to_int()).to_real(), in_blocks)
    }

    /// floor(count · u) for a u of 64 bits, whose second half is drawn only if it can matter (Canon, 2021).
    fn below(self, count: Int<'p>) -> Int<'p> {
        let bits = self.bits();
        let (index, room) = (high_product(bits, count), u32::MAX - bits * count);
        choose(room.lt(count), || index + high_product(self.bits(), count).gt(room).select(1, 0), || index)
    }
}

/// The high half of a 64-bit product.
fn high_product<'p>(a: Int<'p>, b: Int<'p>) -> Int<'p> {
    let ([a_high, a_low], [b_high, b_low]) = ([a >> 16, a & 0xffff], [b >> 16, b & 0xffff]);
    let middle = a_high * b_low + ((a_low * b_low) >> 16);
    a_high * b_high + (middle >> 16) + ((a_low * b_high + (middle & 0xffff)) >> 16)
}

/// An index into the weights. One with a weight of zero is never chosen.
pub fn choice<'p>(unit: Unit<'p>, weights: &[Real<'p>]) -> Real<'p> {
    let zero = unit.lower().builder().constant(0.0);
    let running = |sum: &mut Real<'p>, &weight: &Real<'p>| {
        *sum = *sum + weight;
        Some(*sum)
    };
    let before: Vec<_> = weights.iter().scan(zero, running).collect();
    let Some((&total, before)) = before.split_last() else { return zero };
    if let (Some(total), true) = (total.known(), weights.len() > MOST_COMPARED) {
        return unit.rank_among(before.iter().filter_map(|sum| Some(sum.known()? / total))).to_real();
    }
    // Summed from both ends, a small weight counts wherever it stands.
    let (after, scale) = (weights.iter().rev().scan(zero, running), 1.0 / total);
    let edges = before.iter().rev().zip(after);
    edges.fold(zero, |index, (&before, after)| index + unit.is_below(before * scale, after * scale).select(0.0, 1.0))
}
