//! Records in order. The first is kept apart, since it is read most and is often alone. The rest are a binary heap,
//! or if they are few in no order: a search reads the same place in every replica, which is far cheaper than a sift.

use std::iter::zip;

use super::rank::Rank;
use super::records::{Column, Record, Records};
use crate::ir::{Bool, Builder, Int, List, Real};

/// Up to this capacity a search is the faster.
pub const MOST_SEARCHED: u32 = 64;

pub struct Heap<'p> {
    pub rank: Rank<'p>,
    capacity: u32,
    is_searched: bool,
    /// One for each copy.
    firsts: Records<'p>,
    rest: Records<'p>,
    /// For each handle, where among the rest its record was last put.
    places: Option<List<'p, u32>>,
}

fn handle_of<'p>(record: &[Real<'p>]) -> Real<'p> {
    record[record.len() - 1]
}

fn choose<'p>(condition: Bool<'p>, yes: &[Real<'p>], no: &[Real<'p>]) -> Record<'p> {
    zip(yes, no).map(|(&yes, &no)| condition.select(yes, no)).collect()
}

/// Each method takes a copy, and the count that this has before the call.
impl<'p> Heap<'p> {
    pub fn new(
        builder: &'p Builder,
        fields: &[String],
        rank: Rank<'p>,
        [capacity, copies]: [u32; 2],
        handles: Option<u32>,
        is_searched: bool,
    ) -> Self {
        Self {
            rank,
            capacity,
            is_searched,
            firsts: Records::new(builder, fields, copies),
            rest: Records::new(builder, fields, (capacity - 1).max(1) * copies),
            places: handles.map(|handles| builder.list("places", handles.max(2))),
        }
    }

    /// The first record is at 0, and the others follow in no order.
    pub fn at(&self, copy: Int<'p>, index: Int<'p>) -> Record<'p> {
        let first = self.firsts.read(copy);
        if self.capacity == 1 { first } else { choose(index.eq(0), &first, &self.read(copy, index - 1)) }
    }

    pub fn insert(&self, copy: Int<'p>, count: Int<'p>, record: &[Real<'p>]) {
        if self.capacity == 1 {
            return self.firsts.write(copy, record);
        }
        let first = self.firsts.read(copy);
        let is_first = count.eq(0) | self.rank.precedes(record, &first);
        self.firsts.write(copy, &choose(is_first, record, &first));
        count.builder().when(count.gt(0), || {
            let other = choose(is_first, &first, record);
            self.write(copy, if self.is_searched { count - 1 } else { self.rise(copy, count - 1, &other) }, &other);
        });
    }

    /// The index of the record with this handle, and whether there is one.
    pub fn find(&self, copy: Int<'p>, count: Int<'p>, handle: Real<'p>) -> (Int<'p>, Bool<'p>) {
        let builder = count.builder();
        let is_first = count.gt(0) & handle_of(&self.firsts.read(copy)).eq(handle);
        let (index, is_found) = (builder.local("index", 0), builder.local("is_found", is_first));
        builder.when(count.gt(1) & !is_first & (self.capacity > 1), || {
            let place = self.places.expect("the records have handles").get(handle.to_int());
            is_found.set(place.lt(count - 1) & handle_of(&self.read(copy, place)).eq(handle));
            index.set(place + 1);
        });
        (index.get(), is_found.get())
    }

    pub fn remove(&self, copy: Int<'p>, count: Int<'p>, index: Int<'p>) {
        let builder = count.builder();
        builder.when(count.gt(1) & (self.capacity > 1), || {
            let (hole, last) = (builder.local("hole", index - 1), count - 2);
            builder.when(index.eq(0), || {
                hole.set(if self.is_searched { self.search(copy, last) } else { builder.constant(0) });
                self.firsts.write(copy, &self.read(copy, hole.get()));
            });
            builder.when(hole.get().lt(last) & (self.capacity > 2), || {
                let record = self.read(copy, last);
                let sifted = || self.sink(copy, self.rise(copy, hole.get(), &record), last, &record);
                self.write(copy, if self.is_searched { hole.get() } else { sifted() }, &record);
            });
        });
    }

    /// The place of the earliest of the rest, up to the `last`.
    fn search(&self, copy: Int<'p>, last: Int<'p>) -> Int<'p> {
        let builder = last.builder();
        if self.capacity == 2 {
            return builder.constant(0);
        }
        if let Some([Column::Many(major), Column::Many(minor)]) =
            self.rank.keys().map(|keys| keys.map(|key| self.rest.0[key]))
        {
            return major.least(minor, copy * (self.capacity - 1), last + 1, self.capacity - 1);
        }
        let [place, found] = ["place", "found"].map(|name| builder.local(name, 0));
        let best = Vec::from_iter(self.read(copy, place.get()).into_iter().map(|field| builder.local("best", field)));
        builder.repeat(last, self.capacity - 2, || {
            let next = place.get() + 1;
            let (record, known) = (self.read(copy, next), Vec::from_iter(best.iter().map(|field| field.get())));
            place.set(next);
            builder.when(self.rank.precedes(&record, &known), || {
                found.set(next);
                zip(&best, record).for_each(|(field, value)| field.set(value));
            });
        });
        found.get()
    }

    /// Moves a hole among the rest as far up as the record belongs, and returns its place.
    fn rise(&self, copy: Int<'p>, place: Int<'p>, record: &[Real<'p>]) -> Int<'p> {
        let (builder, hole) = (place.builder(), place.builder().local("hole", place));
        builder.repeat_while(place.gt(0) & (self.capacity > 2), self.capacity.ilog2() - 1, || {
            let parent_place = (hole.get() - 1) >> 1;
            let parent = self.read(copy, parent_place);
            let rises = self.rank.precedes(record, &parent);
            builder.when(rises, || {
                self.write(copy, hole.get(), &parent);
                hole.set(parent_place);
            });
            rises & parent_place.gt(0)
        });
        hole.get()
    }

    /// Likewise down, among the first `count` of the rest. The record follows those.
    fn sink(&self, copy: Int<'p>, place: Int<'p>, count: Int<'p>, record: &[Real<'p>]) -> Int<'p> {
        let (builder, hole) = (place.builder(), place.builder().local("hole", place));
        let first_child = |place: Int<'p>| (place << 1) + 1;
        builder.repeat_while(first_child(place).lt(count), self.capacity.ilog2() - 1, || {
            // A child that lacks a sibling has the sinking record beside it, which stops either way.
            let (child_place, child) =
                self.rank.earlier_of_two(first_child(hole.get()), |place| self.read(copy, place));
            let sinks = self.rank.precedes(&child, record) & child_place.lt(count);
            builder.when(sinks, || {
                self.write(copy, hole.get(), &child);
                hole.set(child_place);
            });
            sinks & first_child(child_place).lt(count)
        });
        hole.get()
    }

    fn read(&self, copy: Int<'p>, place: Int<'p>) -> Record<'p> {
        self.rest.read(copy * (self.capacity - 1) + place)
    }

    fn write(&self, copy: Int<'p>, place: Int<'p>, record: &[Real<'p>]) {
        self.rest.write(copy * (self.capacity - 1) + place, record);
        self.places.inspect(|places| places.set(handle_of(record).to_int(), place));
    }
}
