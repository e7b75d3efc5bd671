//! The row that stays in SIMD registers, and the few shapes of work that instructions do on it.
//!
//! All of it must be inlined into the interpreter's loop, closures too: a call would put the
//! accumulator in memory, and lose the target's features.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;

use super::code::{Mask, first_lanes, row, source};
use super::float::Float;

/// A closure over vectors of one type, which is sure to be inlined.
macro_rules! on {
    ($ty:ty, |$($vector:ident),+| $body:expr) => {
        #[inline(always)]
        |$($vector: $ty),+| $body
    };
}
pub(super) use on;

/// A vector of words, seen as reals or as integers.
pub trait Vector<S: Simd>: SimdBase<S, ByteVector = S::u8s> {}
impl<S: Simd, V: SimdBase<S, ByteVector = S::u8s>> Vector<S> for V {}

/// Operand a or b of an instruction, with its [`source`].
#[derive(Clone, Copy)]
pub struct Operand<const SOURCE: u16>(pub u64);

/// Whether an instruction set has the registers for the spare rows.
pub const fn has_spares<S: Simd>() -> bool {
    S::u32s::LEN == 16 || cfg!(target_arch = "aarch64")
}

pub struct Accumulator<'a, S: Simd, F, const WIDTH: usize> {
    pub simd: S,
    pub vectors: [S::u32s; WIDTH],
    spares: [[S::u32s; WIDTH]; source::SPARES.len()],
    rows: &'a mut [u32],
    float: PhantomData<F>,
}

// An iterator's methods might not be inlined.
#[expect(clippy::needless_range_loop)]
impl<'a, S: Simd, F: Float, const WIDTH: usize> Accumulator<'a, S, F, WIDTH> {
    const WORDS: usize = S::u32s::LEN;
    const LANES: usize = F::Reals::<S>::LEN;
    pub const ALL: Mask = first_lanes(WIDTH * Self::LANES);

    #[inline(always)]
    pub fn new(simd: S, rows: &'a mut [u32]) -> Self {
        let vectors = [S::u32s::splat(simd, 0); WIDTH];
        Self { simd, vectors, spares: [vectors; _], rows, float: PhantomData }
    }

    #[inline(always)]
    pub fn load<const A: u16>(&mut self, a: Operand<A>) {
        for k in 0..WIDTH {
            self.vectors[k] = self.read(a, k);
        }
    }

    /// Loads this row, unless it is 0.
    #[inline(always)]
    pub fn having(&mut self, row: u64) -> &Self {
        if row != 0 {
            self.load(Operand::<{ source::ROW }>(row));
        }
        self
    }

    /// Lets a function that is not inlined work on the accumulator as a row.
    #[inline(always)]
    pub fn lend(&mut self, work: impl FnOnce(&mut [F::Word])) {
        self.write(row::LENT, self.vectors);
        work(self.words(row::LENT));
        self.reset(Operand::<{ source::ROW }>(row::LENT.into()));
    }

    /// Replaces every register, so that none is live across the call that came before.
    #[inline(always)]
    pub fn reset<const A: u16>(&mut self, a: Operand<A>) {
        self.load(a);
        self.spares = [self.vectors; _];
    }

    #[inline(always)]
    pub fn words(&mut self, row: u32) -> &mut [F::Word] {
        cast_slice_mut(&mut self.rows[Self::place(row)])
    }

    /// From the first of these words on.
    #[inline(always)]
    pub fn load_words(&mut self, words: &[u32]) {
        let words = &words[..WIDTH * Self::WORDS];
        for k in 0..WIDTH {
            self.vectors[k] = S::u32s::from_slice(self.simd, &words[k * Self::WORDS..][..Self::WORDS]);
        }
    }

    /// Stores these lanes from the first of these words on, and leaves the others alone.
    #[inline(always)]
    pub fn assign_words(&self, words: &mut [u32], lanes: Mask) {
        let words = &mut words[..WIDTH * Self::WORDS];
        for k in 0..WIDTH {
            let words = &mut words[k * Self::WORDS..][..Self::WORDS];
            self.blend(lanes, k, self.vectors[k], S::u32s::from_slice(self.simd, words)).store_slice(words);
        }
    }

    #[inline(always)]
    pub fn store<const A: u16>(&mut self, a: Operand<A>) {
        if A == source::ROW {
            self.write(a.0 as u32, self.vectors);
        } else {
            self.spares[usize::from(A == source::SPARES[1])] = self.vectors;
        }
    }

    /// Stores these lanes, and leaves the rest of the row alone.
    #[inline(always)]
    pub fn assign(&mut self, row: u32, lanes: Mask) {
        self.keep(lanes, Operand::<{ source::ROW }>(row.into()));
        self.write(row, self.vectors);
    }

    /// Keeps these lanes, and takes a in the others.
    #[inline(always)]
    pub fn keep<const A: u16>(&mut self, lanes: Mask, a: Operand<A>) {
        if lanes != Self::ALL {
            for k in 0..WIDTH {
                self.vectors[k] = self.blend(lanes, k, self.vectors[k], self.read(a, k));
            }
        }
    }

    /// Takes b in these lanes, and a in the others.
    #[inline(always)]
    pub fn choose<const A: u16, const B: u16>(&mut self, lanes: Mask, a: Operand<A>, b: Operand<B>) {
        self.load(b);
        self.keep(lanes, a);
    }

    #[inline(always)]
    pub fn unary<V: Vector<S>>(&mut self, f: impl Fn(V) -> V) {
        for k in 0..WIDTH {
            self.vectors[k] = f(self.vectors[k].bitcast()).bitcast();
        }
    }

    #[inline(always)]
    pub fn binary<V: Vector<S>, const A: u16>(&mut self, a: Operand<A>, f: impl Fn(V, V) -> V) {
        self.vectors = self.results(a, f);
    }

    /// Leaves the results in a row, and the accumulator as it was.
    #[inline(always)]
    pub fn aside<V: Vector<S>, const A: u16>(&mut self, row: u32, a: Operand<A>, f: impl Fn(V, V) -> V) {
        self.write(row, self.results(a, f));
    }

    #[inline(always)]
    pub fn ternary<V: Vector<S>, const A: u16, const B: u16>(
        &mut self,
        (a, b): (Operand<A>, Operand<B>),
        f: impl Fn(V, V, V) -> V,
    ) {
        for k in 0..WIDTH {
            self.vectors[k] =
                f(self.vectors[k].bitcast(), self.read(a, k).bitcast(), self.read(b, k).bitcast()).bitcast();
        }
    }

    /// The lanes in which the accumulator passes a test against a.
    #[inline(always)]
    pub fn compare<V: Vector<S>, const A: u16>(&self, a: Operand<A>, holds: impl Fn(V, V) -> V::Mask) -> Mask {
        let mut lanes = 0;
        for k in 0..WIDTH {
            let truths = holds(self.vectors[k].bitcast(), self.read(a, k).bitcast());
            lanes |= Mask::from(truths.to_bitmask()) << (k * Self::LANES);
        }
        lanes
    }

    /// The lanes in which the accumulator passes a test.
    #[inline(always)]
    pub fn test<V: Vector<S>>(&self, holds: impl Fn(V) -> V::Mask) -> Mask {
        self.compare(Operand::<{ source::CONSTANT }>(0), on!(V, |x, _zero| holds(x)))
    }

    /// The lanes in which the accumulator holds this integer.
    #[inline(always)]
    pub fn equals(&self, int: u32) -> Mask {
        self.compare(Operand::<{ source::CONSTANT }>(int.into()), on!(Ints<S, F>, |x, a| x.simd_eq(a)))
    }

    /// The integer that all these lanes of a row share, if they do. The accumulator holds that row.
    #[inline(always)]
    pub fn shared(&self, row: u32, lanes: Mask) -> Option<u32> {
        let first = self.rows[Self::place(row)][lanes.trailing_zeros() as usize * (Self::WORDS / Self::LANES)];
        (lanes & !self.equals(first) == 0).then_some(first)
    }

    #[inline(always)]
    fn place(row: u32) -> Range<usize> {
        row as usize * WIDTH * Self::WORDS..(row as usize + 1) * WIDTH * Self::WORDS
    }

    #[inline(always)]
    fn read<const SOURCE: u16>(&self, Operand(operand): Operand<SOURCE>, k: usize) -> S::u32s {
        if SOURCE == source::ROW {
            S::u32s::from_slice(self.simd, &self.rows[Self::place(operand as u32)][k * Self::WORDS..][..Self::WORDS])
        } else if SOURCE == source::CONSTANT {
            F::splat(self.simd, operand)
        } else {
            self.spares[usize::from(SOURCE == source::SPARES[1])][k]
        }
    }

    #[inline(always)]
    fn write(&mut self, row: u32, vectors: [S::u32s; WIDTH]) {
        let words = &mut self.rows[Self::place(row)];
        for k in 0..WIDTH {
            vectors[k].store_slice(&mut words[k * Self::WORDS..][..Self::WORDS]);
        }
    }

    #[inline(always)]
    fn results<V: Vector<S>, const A: u16>(&self, a: Operand<A>, f: impl Fn(V, V) -> V) -> [S::u32s; WIDTH] {
        let mut results = self.vectors;
        for k in 0..WIDTH {
            results[k] = f(self.vectors[k].bitcast(), self.read(a, k).bitcast()).bitcast();
        }
        results
    }

    /// Vector `k` of a row that has x in these lanes.
    #[inline(always)]
    fn blend(&self, lanes: Mask, k: usize, x: S::u32s, other: S::u32s) -> S::u32s {
        lanes_of::<S, F>(self.simd, lanes, k).select(x.bitcast::<F::Reals<S>>(), other.bitcast()).bitcast()
    }
}

/// Those of these lanes that lie in vector `k` of a row.
#[inline(always)]
pub fn lanes_of<S: Simd, F: Float>(simd: S, lanes: Mask, k: usize) -> <Reals<S, F> as SimdBase<S>>::Mask {
    SimdMask::from_bitmask(simd, (lanes >> (k * Reals::<S, F>::LEN)) as u64)
}

pub type Reals<S, F> = <F as Float>::Reals<S>;
/// Integers as wide as the reals.
pub type Ints<S, F> = <Reals<S, F> as SimdFloat<S>>::Bits;
