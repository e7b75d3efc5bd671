//! Arrays and tables, which each lane indexes on its own, and the log of observations.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Simd;

use super::addresses::{Addresses, Extent};
use super::code::{Mask, pack_words};
use super::compiler::Compiled;
use super::float::Float;
use super::search::Keys;

/// Its methods work on one row, and in the lanes of the latest `Address`.
pub struct Memory<'a, F: Float> {
    compiled: &'a Compiled,
    pub addresses: Addresses<F>,
    /// Element after element, each with a word for each lane in use: replicas tend to be at nearby indices. A row
    /// of padding follows, so that the last can be read as one.
    arrays: Vec<Vec<F::Word>>,
    /// The tally and the lanes of each `Tally` that has run, and a row of values for each.
    log: Vec<(usize, Mask)>,
    logged: Vec<F::Word>,
    lanes_in_use: usize,
    lanes_in_row: usize,
}

impl<'a, F: Float> Memory<'a, F> {
    pub fn new(compiled: &'a Compiled, lanes_in_use: usize, lanes_in_row: usize) -> Self {
        // Pages that no replica touches cost nothing.
        let arrays =
            compiled.arrays.iter().map(|len| bytemuck::zeroed_vec(len * lanes_in_use + lanes_in_row)).collect();
        let (log, logged) = Default::default();
        Self { compiled, addresses: Addresses::new(), arrays, log, logged, lanes_in_use, lanes_in_row }
    }

    /// The arrays of these lanes alone, moved together to the first lanes.
    pub fn packed(&self, lanes: Mask, lanes_in_row: usize) -> Self {
        let mut packed = Self::new(self.compiled, lanes.count_ones() as usize, lanes_in_row);
        for (from, to) in self.arrays.iter().zip(&mut packed.arrays) {
            let elements = from.chunks_exact(self.lanes_in_use).zip(to.chunks_exact_mut(packed.lanes_in_use));
            elements.for_each(|(from, to)| pack_words(from, lanes, to));
        }
        packed
    }

    pub fn extent(&self, len: u32, is_table: bool) -> Extent {
        Extent { len, stride: if is_table { 1 } else { self.lanes_in_use as u32 }, step: u32::from(!is_table) }
    }

    /// An array's words from this place on.
    #[inline(always)]
    pub fn words_from(&mut self, array: u32, place: usize) -> &mut [u32] {
        cast_slice_mut(&mut self.arrays[array as usize][place..])
    }

    #[inline(always)]
    pub fn element(&self, table: u32, place: usize) -> u64 {
        self.compiled.tables[table as usize][place]
    }

    #[inline(never)]
    pub fn gather(&mut self, array: u32, row: &mut [F::Word]) {
        let array = &self.arrays[array as usize][..];
        self.addresses.visit(|lane, place| row[lane] = array[place]);
    }

    #[inline(never)]
    pub fn look_up(&mut self, table: u32, row: &mut [F::Word]) {
        let table = &self.compiled.tables[table as usize][..];
        self.addresses.visit(|lane, place| row[lane] = F::word(table[place]));
    }

    #[inline(never)]
    pub fn scatter(&mut self, array: u32, row: &[F::Word]) {
        let array = &mut self.arrays[array as usize][..];
        self.addresses.visit(|lane, place| array[place] = row[lane]);
    }

    /// Turns each count into the offset of the least.
    #[inline(never)]
    pub fn least<S: Simd>(&mut self, simd: S, search: u32, row: &mut [F::Word]) {
        let ids = self.compiled.searches[search as usize].keys.map(|array| array.0 as usize);
        let (stride, len) = (self.lanes_in_use, self.compiled.arrays[ids[0]]);
        let keys = Keys::<F> { arrays: ids.map(|id| &self.arrays[id][..]), stride, last: (len - 1) * stride };
        match self.addresses.shared {
            Some(first) => simd.vectorize(
                #[inline(always)]
                || keys.search_together(simd, self.addresses.mask, first, row),
            ),
            None => {
                let counts = row.to_vec();
                self.addresses
                    .visit(|lane, first| row[lane] = keys.search(lane, first - lane, F::int(counts[lane])).into());
            }
        }
    }

    #[inline(never)]
    pub fn log(&mut self, tally: u32, lanes: Mask, row: &[F::Word]) {
        self.log.push((tally as usize, lanes));
        self.logged.extend_from_slice(row);
    }

    pub fn drain_log(&mut self, mut visit: impl FnMut(usize, Mask, &[F])) {
        for (entry, (tally, lanes)) in self.log.drain(..).enumerate() {
            visit(tally, lanes, cast_slice(&self.logged[entry * self.lanes_in_row..][..self.lanes_in_row]));
        }
        self.logged.clear();
    }
}
