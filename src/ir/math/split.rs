//! Half as many digits again, from products that are exact without a fused multiply-add (Dekker, 1971).

use crate::ir::Real;

/// head + tail, where the head has at most half the digits of a number.
#[derive(Clone, Copy)]
pub struct Split<'p> {
    pub head: Real<'p>,
    pub tail: Real<'p>,
}

/// The leading half of the digits.
pub fn head(x: Real) -> Real {
    let (high, low) = (x.high_bits(), x.low_bits());
    Real::from_bits(x.precision().pick(high & 0xffff_f000, high), low & 0xf800_0000)
}

impl<'p> Split<'p> {
    pub fn of(x: Real<'p>) -> Self {
        Self::sum([x.rounded()])
    }

    /// The sum of terms that fall in size.
    pub fn sum<const N: usize>(terms: [Real<'p>; N]) -> Self {
        let head = head(terms.into_iter().rev().reduce(|sum, term| sum + term).expect("a sum has a term"));
        Self { head, tail: terms.into_iter().fold(-head, |rest, term| (rest + term).opaque()) }
    }

    /// The product, as an exact leading term and a small rest.
    pub fn times(self, other: Self) -> [Real<'p>; 2] {
        let rest = self.tail.mul_add(other.head + other.tail, self.head * other.tail);
        [(self.head * other.head).opaque(), rest.opaque()]
    }

    /// x − self · other, where the two nearly cancel. It is exact if the result is representable.
    pub fn residual(self, other: Self, x: Real<'p>) -> Real<'p> {
        let pairs =
            [(self.head, other.head), (self.tail, other.head), (self.head, other.tail), (self.tail, other.tail)];
        let needed = pairs.into_iter().filter(|(_, b)| b.known() != Some(0.0));
        needed.fold(x, |rest, (a, b)| a.mul_add(-b, rest).opaque())
    }
}
