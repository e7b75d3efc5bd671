//! Runs a `Least`. Lanes that search the same elements read them a vector at a time.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;

use super::accumulator::{Reals, lanes_of};
use super::code::Mask;
use super::float::Float;

/// The two arrays of keys. An element is known by the place at which it begins.
pub struct Keys<'a, F: Float> {
    pub arrays: [&'a [F::Word]; 2],
    /// From one element to the next.
    pub stride: usize,
    pub last: usize,
}

/// The search of one vector of lanes. Its integers are kept as reals.
#[derive(Clone, Copy)]
struct Progress<V> {
    counts: V,
    keys: [V; 2],
    found: V,
}

impl<F: Float> Keys<'_, F> {
    /// How far on from `first` is the least of `count` elements.
    pub fn search(&self, lane: usize, first: usize, count: u32) -> u32 {
        let keys = |offset| self.arrays.map(|array| cast::<_, F>(array[self.place(first, offset) + lane]));
        (1..count).fold(0, |least, offset| if keys(offset) < keys(least) { offset } else { least })
    }

    /// The same in these lanes of a row of counts. Each step waits for the last, so two vectors go side by side.
    #[inline(always)]
    pub fn search_together<S: Simd>(&self, simd: S, lanes: Mask, first: usize, row: &mut [F::Word]) {
        let len = Reals::<S, F>::LEN;
        for (pair, words) in row.chunks_exact_mut(2 * len).enumerate() {
            let (low, high) = words.split_at_mut(len);
            let mut a = self.begin(simd, lanes, first, 2 * pair, low);
            let mut b = self.begin(simd, lanes, first, 2 * pair + 1, high);
            let mut offset = 1;
            loop {
                let here: Reals<S, F> = F::to_real::<S>(F::splat(simd, offset.into())).bitcast();
                if here.simd_lt(a.counts.max(b.counts)).all_false() {
                    break;
                }
                let place = self.place(first, offset) + 2 * pair * len;
                Self::consider::<S>(&mut a, here, self.read(simd, place));
                Self::consider::<S>(&mut b, here, self.read(simd, place + len));
                offset += 1;
            }
            F::to_int::<S>(a.found.bitcast()).store_slice(cast_slice_mut(low));
            F::to_int::<S>(b.found.bitcast()).store_slice(cast_slice_mut(high));
        }
    }

    #[inline(always)]
    fn begin<S: Simd>(
        &self,
        simd: S,
        lanes: Mask,
        first: usize,
        k: usize,
        counts: &[F::Word],
    ) -> Progress<Reals<S, F>> {
        let zero: Reals<S, F> = F::splat(simd, 0).bitcast();
        let counts: Reals<S, F> = F::to_real::<S>(S::u32s::from_slice(simd, cast_slice(counts))).bitcast();
        let keys = self.read(simd, first + k * Reals::<S, F>::LEN);
        Progress { counts: lanes_of::<S, F>(simd, lanes, k).select(counts, zero), keys, found: zero }
    }

    #[inline(always)]
    fn consider<S: Simd>(progress: &mut Progress<Reals<S, F>>, offset: Reals<S, F>, [x, y]: [Reals<S, F>; 2]) {
        let Progress { counts, keys: [major, minor], found } = *progress;
        let is_less = offset.simd_lt(counts) & (x.simd_lt(major) | x.simd_eq(major) & y.simd_lt(minor));
        progress.keys = [is_less.select(x, major), is_less.select(y, minor)];
        progress.found = is_less.select(offset, found);
    }

    fn place(&self, first: usize, offset: u32) -> usize {
        (first + offset as usize * self.stride).min(self.last)
    }

    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, place: usize) -> [Reals<S, F>; 2] {
        let [major, minor]: [&[u32]; 2] = [cast_slice(&self.arrays[0][place..]), cast_slice(&self.arrays[1][place..])];
        let len = S::u32s::LEN;
        [S::u32s::from_slice(simd, &major[..len]).bitcast(), S::u32s::from_slice(simd, &minor[..len]).bitcast()]
    }
}
