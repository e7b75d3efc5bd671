//! Records that wait, in a queue or in a calendar.
//!
//! The capacity is fixed for a program. A replica that needs more fails, and is tried again with more.

mod heap;
mod rank;
mod records;
mod ring;

pub use self::records::Column;
pub use self::ring::Ring;

use self::heap::{Heap, MOST_SEARCHED};
use self::rank::{HEADING, RESIDUE, Rank, time_of};
use self::records::{Record, Records};
use super::capacities::MOST_CAPACITY;
use super::fault::{Cause, Pending, Status};
use super::settings::Settings;
use super::time::{Time, TimeVar};
use crate::ir::{Bool, Builder, Int, Real, Var};
use crate::lang::model::{Discipline, Expr, Statement};
use crate::lang::operands::statements;
use crate::lang::{Model, model};

/// Its methods concern the first copy, unless they take one.
pub struct Container<'p> {
    builder: &'p Builder,
    declared: &'p model::Container,
    index: usize,
    /// Of each copy. A power of two.
    pub capacity: u32,
    counts: Column<'p, u32>,
    /// The most that it has held, if that is asked for.
    high_water: Option<Var<'p, u32>>,
    order: Order<'p>,
    /// For a calendar: its first time, or never.
    next: Option<TimeVar<'p>>,
}

enum Order<'p> {
    /// First in, first out. It needs no heads if no record leaves from before another.
    Ring {
        records: Records<'p>,
        heads: Option<Column<'p, u32>>,
    },
    Heap(Heap<'p>),
}

/// The time that a `schedule` asks for.
#[derive(Clone, Copy)]
pub struct Booking<'p> {
    pub time: Time<'p>,
    /// See [`Time::linked`].
    pub residue: Real<'p>,
}

impl<'p> Container<'p> {
    /// A calendar's records may be known to leave in the order in which they came.
    pub fn new(
        builder: &'p Builder,
        model: &'p Model,
        settings: &Settings,
        index: usize,
        capacities: &[u32],
        is_in_order: bool,
    ) -> Self {
        let (declared, capacity) = (&model.containers[index], capacities[index]);
        let (name, copies) = (&declared.name, declared.copies as u32);
        let heading = HEADING.into_iter().filter(|_| declared.is_calendar());
        let own = declared.fields.iter().map(String::as_str).chain(std::iter::repeat("key")).take(declared.width());
        let fields = Vec::from_iter(heading.chain(own).map(|field| format!("{name}_{field}")));
        let handles = declared.handles.map(|handles| capacities[handles.of] * handles.each as u32);
        let rank = match &declared.discipline {
            Discipline::Keys(keys) => Some(Rank::Keys(keys)),
            Discipline::Time if handles.is_some() || !is_in_order && capacity > 1 => {
                // Without fields, nothing shows which of two events came first. Processes have tickets of their own.
                let shows_arrival = (declared.is_declared || model.has_fixed_clock()) && !declared.fields.is_empty();
                Some(Rank::Time { origin: model.origin(), arrivals: shows_arrival.then(|| builder.state("tickets")) })
            }
            _ => None,
        };
        // Where marks are being counted, a capacity says nothing of how many records there will be.
        let most_searched = if settings.variant.high_water { 4 * MOST_SEARCHED } else { MOST_SEARCHED };
        let is_searched = || capacity <= most_searched && !draws_for_each(model, index);
        let column = |part: &str| Column::new(builder, &format!("{name}_{part}"), copies);
        let heads =
            (rank.is_none() && capacity > 1 && declared.discipline != Discipline::Index).then(|| column("head"));
        let container = Self {
            builder,
            declared,
            index,
            capacity,
            counts: column("count"),
            high_water: settings.variant.high_water.then(|| builder.state(&format!("{name}_most"))),
            order: match rank {
                Some(rank) => {
                    Order::Heap(Heap::new(builder, &fields, rank, [capacity, copies], handles, is_searched()))
                }
                None => Order::Ring { records: Records::new(builder, &fields, capacity * copies), heads },
            },
            next: declared.is_calendar().then(|| TimeVar::new(builder, name)),
        };
        container.clear();
        for copy in (1..copies).map(|copy| builder.constant(copy)) {
            container.counts.set(copy, 0);
        }
        container
    }

    pub fn high_water(&self) -> Option<Real<'p>> {
        self.high_water.map(|most| most.get().to_real())
    }

    fn zero(&self) -> Int<'p> {
        self.builder.constant(0)
    }

    pub fn count(&self) -> Int<'p> {
        self.counts.get(self.zero())
    }

    /// The first time in a calendar, or never.
    pub fn next(&self) -> Time<'p> {
        self.next.map_or(Time::never(self.builder), TimeVar::get)
    }

    pub fn clear(&self) {
        self.counts.set(self.zero(), 0);
        self.next.inspect(|next| next.set(Time::never(self.builder)));
    }

    /// It has held so many, and may have needed more.
    pub fn require(&self, status: &Status<'p>, held: Int<'p>, needs_more: Bool<'p>) -> Pending<'p> {
        self.high_water.inspect(|most| most.set(most.get().max(held)));
        let cause = match self.declared {
            _ if self.capacity < MOST_CAPACITY => Cause::Full(self.index),
            model::Container { discipline: Discipline::Turns, .. } => Cause::LongLoop,
            model::Container { is_declared: false, .. } => Cause::Crowd,
            model::Container { name, .. } => Cause::Overflow(name.clone()),
        };
        status.raise(needs_more, cause, self.declared.span)
    }

    /// Adds a record after all that it does not precede.
    pub fn push(&self, status: &Status<'p>, copy: Int<'p>, record: &[Real<'p>]) -> Pending<'p> {
        let count = self.counts.get(copy);
        self.place(copy, count, record);
        let held = if self.capacity == 1 { self.builder.constant(1) } else { (count + 1).min(self.capacity) };
        self.counts.set(copy, held);
        self.require(status, held, count.ge(self.capacity))
    }

    pub fn schedule(&self, status: &Status<'p>, booking: Booking<'p>, fields: &[Real<'p>]) -> Pending<'p> {
        let ticket = if let Order::Heap(heap) = &self.order { heap.rank.ticket() } else { None };
        let (Booking { time, residue }, ticket) = (booking, ticket.unwrap_or(self.builder.constant(0.0)));
        let fault = self.push(status, self.zero(), &[&[time.high, time.low, residue, ticket], fields].concat());
        self.next.inspect(|next| next.set(time_of(&self.at(self.zero(), self.zero()))));
        fault
    }

    /// Takes out the first record.
    pub fn take(&self, copy: Int<'p>) -> Record<'p> {
        let (first, count) = (self.at(copy, self.zero()), self.counts.get(copy));
        match &self.order {
            Order::Ring { heads, .. } => heads.iter().for_each(|heads| heads.set(copy, heads.get(copy) + 1)),
            Order::Heap(heap) => heap.remove(copy, count, self.zero()),
        }
        self.set_count(copy, if self.capacity == 1 { self.zero() } else { count.max(1) - 1 });
        first
    }

    /// Takes the first event out of a calendar, with its fields.
    pub fn take_event(&self) -> (Booking<'p>, Record<'p>) {
        let (time, mut record) = (self.next(), self.take(self.zero()));
        (Booking { time, residue: record[RESIDUE] }, record.split_off(HEADING.len()))
    }

    /// Takes out the record with this handle, if there is one. A calendar first hands its time to `note`.
    pub fn withdraw(&self, copy: Int<'p>, handle: Real<'p>, note: impl FnOnce(Time<'p>)) {
        let (Order::Heap(heap), count) = (&self.order, self.counts.get(copy)) else { unreachable!("it has handles") };
        let (index, is_found) = heap.find(copy, count, handle);
        self.builder.when(is_found, || {
            if self.next.is_some() {
                note(time_of(&heap.at(copy, index)));
            }
            heap.remove(copy, count, index);
            self.set_count(copy, count - 1);
        });
    }

    /// Keeps the records whose fields pass the test, in their order.
    pub fn retain(&self, test: impl Fn(&[Real<'p>]) -> Bool<'p>) {
        let (builder, zero) = (self.builder, self.zero());
        let passes = |record: &[Real<'p>]| test(&record[self.next.map_or(0, |_| HEADING.len())..]);
        if self.capacity == 1 {
            return builder.when(self.count().gt(0), || builder.when(!passes(&self.at(zero, zero)), || self.clear()));
        }
        let (seen, kept) = (builder.local("seen", 0), builder.local("kept", 0));
        builder.repeat(self.count(), self.capacity, || {
            let (place, record) = (seen.get(), self.at(zero, seen.get()));
            builder.when(passes(&record), || {
                // Until the first is taken out, the others are where they belong.
                builder.when(kept.get().lt(place), || self.place(zero, kept.get(), &record));
                kept.set(kept.get() + 1);
            });
            seen.set(place + 1);
        });
        self.set_count(zero, kept.get());
    }

    /// The first record is at 0. The others follow in their order only if that is by arrival.
    pub fn at(&self, copy: Int<'p>, index: Int<'p>) -> Record<'p> {
        match &self.order {
            Order::Ring { records, .. } => records.read(self.cell(copy, index)),
            Order::Heap(heap) => heap.at(copy, index),
        }
    }

    pub fn store(&self, index: Int<'p>, field: usize, value: Real<'p>) {
        let Order::Ring { records, .. } = &self.order else { unreachable!("a record in a heap has no lasting index") };
        records.0[field].set(self.cell(self.zero(), index), value);
    }

    /// Puts the record among the first `count`.
    fn place(&self, copy: Int<'p>, count: Int<'p>, record: &[Real<'p>]) {
        match &self.order {
            Order::Ring { records, .. } => records.write(self.cell(copy, count), record),
            Order::Heap(heap) => heap.insert(copy, count, record),
        }
    }

    fn set_count(&self, copy: Int<'p>, count: Int<'p>) {
        self.counts.set(copy, count);
        let never = Time::never(self.builder);
        self.next.inspect(|next| next.set(Time::choose(count.eq(0), never, time_of(&self.at(copy, self.zero())))));
    }

    /// A ring may start anywhere, so its head needs no first value.
    fn cell(&self, copy: Int<'p>, index: Int<'p>) -> Int<'p> {
        let Order::Ring { heads: Some(heads), .. } = self.order else { return copy * self.capacity + index };
        copy * self.capacity + ((heads.get(copy) + index) & (self.capacity - 1))
    }
}

/// Whether the model draws for each of a container's records. Then their places show, and no capacity may change those.
fn draws_for_each(model: &Model, container: usize) -> bool {
    let conditions = statements(&model.handlers).filter_map(|statement| match *statement {
        Statement::Discard { container: own, condition, .. } if own == container => condition,
        _ => None,
    });
    model.reachable(conditions, |_| false).into_iter().any(|id| matches!(model[id].expr, Expr::Draw(_)))
}
