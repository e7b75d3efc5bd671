//! Records that wait: in a queue, which is a ring, or in a calendar, which is a binary heap.
//!
//! The room is fixed for a program. A replica that needs more fails, and is tried again with more.

use crate::ir::{Bool, Builder, Int, List, Real, Var};
use crate::lower::clock::{Time, TimeVar};
use crate::lower::fault::{Cause, Trouble};
use crate::lower::replica::Replica;

/// The most records that a container may hold.
pub const MOST_ROOM: u32 = 1 << 20;

/// One field of every record. With room for one, that is a plain variable.
#[derive(Clone, Copy)]
enum Column<'p> {
    Single(Var<'p, f64>),
    Many(List<'p, f64>),
}

pub struct Store<'p> {
    builder: &'p Builder,
    container: usize,
    /// A power of two.
    room: u32,
    count: Var<'p, u32>,
    /// Only in a census.
    most_held: Option<Var<'p, u32>>,
    /// The model's fields; for a heap, then the two parts of the time and the order of arrival.
    columns: Vec<Column<'p>>,
    order: Order<'p>,
}

enum Order<'p> {
    Arrival {
        head: Var<'p, u32>,
    },
    /// `next` is the first time, or never.
    Time {
        next: TimeVar<'p>,
        arrivals: Var<'p, u32>,
        origin: f64,
    },
}

/// Arrivals are numbered modulo this, which an f32 holds exactly.
const TICKETS: u32 = 1 << 24;

impl<'p> Store<'p> {
    pub fn new(replica: &Replica<'p>, container: usize) -> Self {
        let (builder, declared) = (replica.builder, &replica.model.containers[container]);
        let (name, room) = (&declared.name, replica.settings.room(container));
        let mut fields: Vec<&str> = declared.fields.iter().map(String::as_str).collect();
        let order = if declared.is_calendar {
            fields.extend(["time", "time_low", "ticket"].iter().filter(|_| room > 1));
            let next = TimeVar::new(builder, name);
            next.set(Time::never(builder));
            Order::Time { next, arrivals: builder.state("tickets"), origin: replica.origin() }
        } else {
            Order::Arrival { head: builder.state(&format!("{name}_head")) }
        };
        let column = |field| match format!("{name}_{field}") {
            name if room == 1 => Column::Single(builder.state(&name)),
            name => Column::Many(builder.list(&name, room)),
        };
        let (count, columns) = (builder.state(&format!("{name}_count")), fields.into_iter().map(column).collect());
        count.set(0);
        let most_held = replica.settings.census.then(|| builder.state(&format!("{name}_most")));
        Self { builder, container, room, count, most_held, columns, order }
    }

    pub fn most_held(&self) -> Option<Real<'p>> {
        self.most_held.map(|most| most.get().to_real())
    }

    pub fn count(&self) -> Int<'p> {
        self.count.get()
    }

    /// The first time in a calendar, or never.
    pub fn next(&self) -> Time<'p> {
        if let Order::Time { next, .. } = self.order { next.get() } else { Time::never(self.builder) }
    }

    pub fn clear(&self) {
        self.count.set(0);
        self.note_next();
    }

    /// Adds a record to the end of a queue.
    pub fn push(&self, replica: &Replica<'p>, fields: &[Real<'p>]) -> Trouble<'p> {
        self.write(self.count(), fields);
        self.grow(replica)
    }

    /// Adds a record to a calendar, after those of the same time.
    pub fn schedule(&self, replica: &Replica<'p>, time: Time<'p>, fields: &[Real<'p>]) -> Trouble<'p> {
        let Order::Time { next, arrivals, .. } = self.order else { unreachable!("only events are scheduled") };
        if self.room == 1 {
            next.set(time);
            return self.push(replica, fields);
        }
        let ticket = arrivals.get();
        arrivals.set((ticket + 1) & (TICKETS - 1));
        self.rise(self.count().min(self.room - 1), &[fields, &[time.high, time.low, ticket.to_real()]].concat());
        let trouble = self.grow(replica);
        self.note_next();
        trouble
    }

    /// Takes out the first record, and returns its fields.
    pub fn take(&self) -> Vec<Real<'p>> {
        let first = self.read(self.builder.constant(0));
        self.count.set(if self.room == 1 { self.builder.constant(0) } else { self.count().max(1) - 1 });
        match self.order {
            Order::Arrival { head } => head.set(head.get() + 1),
            Order::Time { .. } if self.room > 1 => self.sink(&self.read(self.count())),
            Order::Time { .. } => {}
        }
        self.note_next();
        first
    }

    /// Keeps the records whose fields pass the test, in their order.
    pub fn retain(&self, test: impl Fn(&[Real<'p>]) -> Bool<'p>) {
        let builder = self.builder;
        if self.room == 1 {
            return builder.when(self.count().gt(0), || builder.when(!test(&self.read(self.count())), || self.clear()));
        }
        let (seen, kept) = (builder.local("seen", 0), builder.local("kept", 0));
        builder.repeat(self.count(), self.room, || {
            let (place, record) = (seen.get(), self.read(seen.get()));
            builder.when(test(&record), || {
                // Until the first is taken out, the others are where they belong.
                builder.when(kept.get().lt(place), || match self.order {
                    Order::Arrival { .. } => self.write(kept.get(), &record),
                    Order::Time { .. } => self.rise(kept.get(), &record),
                });
                kept.set(kept.get() + 1);
            });
            seen.set(place + 1);
        });
        self.count.set(kept.get());
        self.note_next();
    }

    fn grow(&self, replica: &Replica<'p>) -> Trouble<'p> {
        let (declared, is_full) = (&replica.model.containers[self.container], self.count().ge(self.room));
        self.count.set(if self.room == 1 { self.builder.constant(1) } else { (self.count() + 1).min(self.room) });
        self.most_held.inspect(|most| most.set(most.get().max(self.count())));
        let cause =
            if self.room < MOST_ROOM { Cause::NoRoom(self.container) } else { Cause::Overflow(declared.name.clone()) };
        replica.faults.raise(is_full, cause, declared.span)
    }

    fn note_next(&self) {
        if let Order::Time { next, .. } = self.order {
            let first = if self.room == 1 { next.get() } else { time_of(&self.read(self.builder.constant(0))) };
            next.set(Time::choose(self.count().eq(0), Time::never(self.builder), first));
        }
    }

    fn index(&self, place: Int<'p>) -> Int<'p> {
        if let Order::Arrival { head } = self.order { (head.get() + place) & (self.room - 1) } else { place }
    }

    fn read(&self, place: Int<'p>) -> Vec<Real<'p>> {
        let read = |column: &Column<'p>| match column {
            Column::Single(variable) => variable.get(),
            Column::Many(list) => list.get(self.index(place)),
        };
        self.columns.iter().map(read).collect()
    }

    fn write(&self, place: Int<'p>, record: &[Real<'p>]) {
        for (column, &value) in self.columns.iter().zip(record) {
            match column {
                Column::Single(variable) => variable.set(value),
                Column::Many(list) => list.set(self.index(place), value),
            }
        }
    }

    /// Whether one record of a heap comes before another: by time, and at the same time by arrival.
    fn precedes(&self, a: &[Real<'p>], b: &[Real<'p>]) -> Bool<'p> {
        let Order::Time { origin, .. } = self.order else { unreachable!("only calendars are heaps") };
        let tickets_between = (b[b.len() - 1].to_int() - a[a.len() - 1].to_int()) & (TICKETS - 1);
        let (a, b) = (time_of(a), time_of(b));
        !a.has_reached(b, origin) | b.has_reached(a, origin) & tickets_between.lt(TICKETS / 2)
    }

    /// Puts the record at this place in the heap, or as far up as it belongs.
    fn rise(&self, place: Int<'p>, record: &[Real<'p>]) {
        let hole = self.builder.local("hole", place);
        self.builder.repeat_while(place.gt(0), self.room.ilog2(), || {
            let parent_place = (hole.get() - 1) >> 1;
            let parent = self.read(parent_place);
            let rises = self.precedes(record, &parent);
            self.builder.when(rises, || {
                self.write(hole.get(), &parent);
                hole.set(parent_place);
            });
            rises & parent_place.gt(0)
        });
        self.write(hole.get(), record);
    }

    /// Puts the record at the top of the heap, or as far down as it belongs.
    fn sink(&self, record: &[Real<'p>]) {
        let (hole, count) = (self.builder.local("hole", 0), self.count());
        self.builder.repeat_while(count.gt(1), self.room.ilog2(), || {
            let left_place = (hole.get() << 1) + 1;
            let (left, right) = (self.read(left_place), self.read(left_place + 1));
            let goes_right = (left_place + 1).lt(count) & self.precedes(&right, &left);
            let child: Vec<_> = right.iter().zip(&left).map(|(&right, &left)| goes_right.select(right, left)).collect();
            let (child_place, sinks) = (goes_right.select(left_place + 1, left_place), self.precedes(&child, record));
            self.builder.when(sinks, || {
                self.write(hole.get(), &child);
                hole.set(child_place);
            });
            sinks & ((child_place << 1) + 1).lt(count)
        });
        self.write(hole.get(), record);
    }
}

fn time_of<'p>(record: &[Real<'p>]) -> Time<'p> {
    Time { high: record[record.len() - 3], low: record[record.len() - 2] }
}
