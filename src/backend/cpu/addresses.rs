//! Where each lane is to read or write. That is worked out once for all the fields of a record.

use bytemuck::{Zeroable, cast_slice_mut};
use fearless_simd::prelude::*;

use super::accumulator::{Reals, lanes_of};
use super::code::Mask;
use super::float::Float;

/// Lanes are visited so many at a time, since a CPU cannot foresee the end of a loop over any number of them.
const BATCH: usize = 8;
/// A list may be written a vector past its end.
const ROOM: usize = Mask::BITS as usize + 16;

/// How the words of an array or a table lie.
#[derive(Clone, Copy)]
pub struct Extent {
    pub len: u32,
    /// From one element to the next.
    pub stride: u32,
    /// From one lane to the next: 0 in a table, which all share.
    pub step: u32,
}

pub struct Addresses<F: Float> {
    pub mask: Mask,
    /// Where the element begins, if all lanes have the same. Otherwise the lists hold.
    pub shared: Option<usize>,
    lanes: [F::Word; ROOM],
    places: [F::Word; ROOM],
    count: usize,
}

impl<F: Float> Addresses<F> {
    pub fn new() -> Self {
        Self { mask: 0, shared: None, lanes: [Zeroable::zeroed(); _], places: [Zeroable::zeroed(); _], count: 0 }
    }

    pub fn share(&mut self, mask: Mask, index: u32, Extent { len, stride, .. }: Extent) {
        (self.mask, self.shared) = (mask, Some(index.min(len - 1) as usize * stride as usize));
    }

    // An iterator's methods might not be inlined.
    #[expect(clippy::needless_range_loop)]
    #[inline(always)]
    pub fn list<S: Simd, const WIDTH: usize>(
        &mut self,
        simd: S,
        mask: Mask,
        indices: [S::u32s; WIDTH],
        extent: Extent,
    ) {
        let (mut lanes, mut count) = (F::lane_numbers(simd), 0);
        for k in 0..WIDTH {
            let element = indices[k].min(F::splat(simd, (extent.len - 1).into()));
            let places = element * F::splat(simd, extent.stride.into()) + lanes * F::splat(simd, extent.step.into());
            let own = lanes_of::<S, F>(simd, mask, k);
            Self::append::<S>(&mut self.lanes[count..], lanes.bitcast::<Reals<S, F>>().compress(own));
            Self::append::<S>(&mut self.places[count..], places.bitcast::<Reals<S, F>>().compress(own));
            count += own.to_bitmask().count_ones() as usize;
            lanes += F::splat(simd, Reals::<S, F>::LEN as u64);
        }
        // The last batch is filled with a lane that it does no harm to visit again.
        for list in [&mut self.lanes, &mut self.places] {
            let first = list[0];
            list[count..][..BATCH].fill(first);
        }
        (self.mask, self.shared, self.count) = (mask, None, count);
    }

    #[inline(always)]
    fn append<S: Simd>(rest: &mut [F::Word], vector: Reals<S, F>) {
        vector.bitcast::<S::u32s>().store_slice(&mut cast_slice_mut(rest)[..S::u32s::LEN]);
    }

    /// Visits each listed lane, with its place, at least once.
    #[inline(always)]
    pub fn visit(&self, mut visit: impl FnMut(usize, usize)) {
        let [lanes, places] = [&self.lanes, &self.places].map(|list| list.as_chunks::<BATCH>().0);
        for (lanes, places) in lanes.iter().zip(places).take(self.count.div_ceil(BATCH)) {
            for (&lane, &place) in lanes.iter().zip(places) {
                visit(F::int(lane) as usize, F::int(place) as usize);
            }
        }
    }
}
