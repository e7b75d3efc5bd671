//! One uniform number, which is as fine near 1 and near ½ as it is near 0.

use crate::ir::{Bool, Int, Real};

const STEP: f64 = 1.0 / 4_294_967_296.0;
pub const HALF_STEP: f64 = STEP / 2.0;

/// u = (bits + ½) / 2³². Each form of it is exact in f64, and rounded once in f32.
#[derive(Clone, Copy)]
pub struct Unit<'p> {
    bits: Int<'p>,
}

impl<'p> Unit<'p> {
    pub fn new(bits: Int<'p>) -> Self {
        Self { bits }
    }

    /// 1 − u where the condition holds.
    pub fn mirrored_if(self, condition: Bool<'p>) -> Self {
        Self { bits: self.bits ^ condition.select(u32::MAX, 0) }
    }

    /// u, which f32 may round to 1.
    pub fn lower_or_one(self) -> Real<'p> {
        self.bits.to_real().mul_add(STEP, HALF_STEP)
    }

    /// u, never 0 or 1.
    pub fn lower(self) -> Real<'p> {
        let u = self.lower_or_one();
        u.precision().pick(u.min(1.0 - u.precision().epsilon() / 2.0), u)
    }

    /// 1 − u, never 0 or 1.
    pub fn upper(self) -> Real<'p> {
        Self { bits: self.bits ^ u32::MAX }.lower()
    }

    /// 2u − 1, never 0.
    pub fn centred(self) -> Real<'p> {
        let fine = (self.bits & 0xffff).to_real().mul_add(2.0 * STEP, STEP);
        (self.bits >> 16).to_real().mul_add(131_072.0 * STEP, -1.0).opaque() + fine.opaque()
    }

    /// 1 + u, rounded down: the bits become a mantissa, with no conversion.
    pub fn plus_one(self) -> Real<'p> {
        let one = self.bits.builder().constant(1.0);
        Real::from_bits((self.bits >> one.precision().pick(9, 12)) + one.high_bits(), self.bits << 20)
    }

    /// Whether u < p, given p and 1 − p.
    pub fn is_below(self, p: Real<'p>, complement: Real<'p>) -> Bool<'p> {
        p.le(complement).select(self.lower().lt(p), self.upper().gt(complement))
    }

    /// How many of these rising fractions lie below u, by bisection.
    pub fn rank_among(self, fractions: impl Iterator<Item = f64>) -> Int<'p> {
        let builder = self.bits.builder();
        let edges: Vec<_> = fractions.map_while(|p| u32::try_from((p / STEP).round() as u64).ok()).collect();
        let (count, table) = (edges.len() as u32, builder.ints(edges));
        let strides = (0..u32::BITS - count.leading_zeros()).rev().map(|power| 1 << power);
        let advance =
            |rank: Int<'p>, stride: u32| rank + table.get(rank + (stride - 1)).le(self.bits).select(stride, 0);
        strides.fold(builder.constant(0), advance).min(count)
    }
}
