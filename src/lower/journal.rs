//! What one replica did, for `replay`. It is written into an array of the replica's own, and when the replica has
//! ended, further passes record that array as rows. So the back ends need know nothing of it.

use super::replica::Replica;
use crate::ir::{Bool, Builder, Int, List, Real, Var, status};
use crate::lang::Model;
use crate::lang::model::Handler;

/// A row takes so many numbers out of the array.
pub const SERIES: u32 = 64;
/// The array starts with the number of events and the number of points. The inputs follow.
const HEADER: u32 = 2;

/// Where things stand in the array.
#[derive(Clone, Debug)]
pub struct JournalPlan {
    /// What is watched: so many of the first states, then the lengths of these containers.
    states: usize,
    queues: Vec<usize>,
    inputs: u32,
    /// So many of the first events are kept, and as many of the last. A power of two.
    ends: u32,
    /// When the trajectory has so many points, every other one is dropped. A power of two.
    points: u32,
}

/// One run of a handler.
pub struct Entry<'a> {
    /// From 0.
    pub number: u32,
    pub distance: f64,
    pub handler: usize,
    pub before: &'a [f64],
    pub after: &'a [f64],
}

impl JournalPlan {
    pub fn of(model: &Model) -> Self {
        let queues: Vec<usize> = (0..model.containers.len()).filter(|&at| !model.containers[at].is_calendar).collect();
        let fitting = 1 << ((1 << 16) / (1 + model.states.len() + queues.len())).clamp(2, 1024).ilog2();
        let (states, inputs) = (model.states.len(), model.inputs.len() as u32);
        Self { states, queues, inputs, ends: fitting, points: 2 * fitting }
    }

    /// The names of the watched values.
    pub fn names(&self, model: &Model) -> Vec<String> {
        let lengths = self.queues.iter().map(|&queue| format!("len({})", model.containers[queue].name));
        model.states.iter().map(|state| state.name.clone()).chain(lengths).collect()
    }

    pub fn inputs<'a>(&self, array: &'a [f64]) -> &'a [f64] {
        &array[HEADER as usize..self.first_entry() as usize]
    }

    /// How many handlers ran, and those that were kept.
    pub fn entries<'a>(&self, array: &'a [f64]) -> (u32, impl Iterator<Item = Entry<'a>>) {
        let (count, ends) = (array[0] as u32, self.ends);
        let kept = (0..count.min(ends)).chain(count.saturating_sub(ends).max(ends)..count);
        let entry = move |number: u32| {
            let slot = if number < ends { number } else { ends + number % ends };
            let entry = &array[(self.first_entry() + slot * self.entry_len()) as usize..][..self.entry_len() as usize];
            let (before, after) = entry[2..].split_at(self.watched() as usize);
            Entry { number, distance: entry[0], handler: entry[1] as usize, before, after }
        };
        (count, kept.map(entry))
    }

    /// Each point of the trajectory: a distance, and the watched values there.
    pub fn trajectory<'a>(&self, array: &'a [f64]) -> impl Iterator<Item = &'a [f64]> {
        array[self.first_point() as usize..].chunks(self.point_len() as usize).take(array[1] as usize)
    }

    pub(super) fn rows(&self) -> u32 {
        (self.first_point() + self.points * self.point_len()).div_ceil(SERIES)
    }

    fn watched(&self) -> u32 {
        (self.states + self.queues.len()) as u32
    }

    fn entry_len(&self) -> u32 {
        2 + 2 * self.watched()
    }

    fn point_len(&self) -> u32 {
        1 + self.watched()
    }

    fn first_entry(&self) -> u32 {
        HEADER + self.inputs
    }

    fn first_point(&self) -> u32 {
        self.first_entry() + 2 * self.ends * self.entry_len()
    }
}

pub struct Journal<'p> {
    builder: &'p Builder,
    pub plan: JournalPlan,
    array: List<'p, f64>,
    events: Var<'p, u32>,
    /// One more than the index of the handler that has just run.
    handler: Var<'p, u32>,
    /// How many points were offered and how many are kept: those whose number has no bit of `skip`.
    offered: Var<'p, u32>,
    kept: Var<'p, u32>,
    skip: Var<'p, u32>,
    /// The status with which the replica ended, held back until the last row.
    ending: Var<'p, u32>,
    pub row: Var<'p, u32>,
}

impl<'p> Journal<'p> {
    pub fn new(builder: &'p Builder, plan: JournalPlan) -> Self {
        let [events, handler, offered, kept, skip, ending, row] =
            ["events", "handler", "offered", "kept", "skip", "ending", "journal_row"].map(|name| builder.state(name));
        let array = builder.list("journal", plan.rows() * SERIES);
        Self { builder, plan, array, events, handler, offered, kept, skip, ending, row }
    }

    /// Belongs at the end of `init`.
    pub fn open(&self, replica: &Replica<'p>) {
        let inputs = (0..self.plan.inputs as usize).map(|input| replica.input(input));
        self.write(self.builder.constant(HEADER), inputs);
        self.conclude(replica, self.builder.constant(0.0));
    }

    /// One of the replica's own passes, which returns how far it has come, or else one row.
    pub fn pass(&self, replica: &Replica<'p>, pass: impl FnOnce() -> Real<'p>) {
        let record = || {
            let row = self.row.get();
            (0..SERIES).for_each(|series| self.builder.record(series, self.array.get(row * SERIES + series)));
            self.row.set(row + 1);
            replica.status.set_if((row + 1).eq(self.plan.rows()), self.ending.get());
        };
        self.builder.branch(self.ending.get().eq(status::RUNNING), || self.conclude(replica, pass()), record);
    }

    /// Offers a point within a step, where the continuous states have these values.
    pub fn plot(&self, replica: &Replica<'p>, distance: Real<'p>, continuous: &[Real<'p>]) {
        let mut values = self.watch(replica);
        for (&state, &value) in
            replica.continuous.iter().zip(continuous).filter(|(state, _)| **state < self.plan.states)
        {
            values[state] = value;
        }
        self.offer(distance, &values);
    }

    fn conclude(&self, replica: &Replica<'p>, distance: Real<'p>) {
        let values = self.watch(replica);
        let close = || {
            self.keep(distance, &values);
            self.write(self.builder.constant(0), [self.events, self.kept].map(|count| count.get().to_real()));
            self.ending.set(replica.status.get());
            replica.status.set(status::RUNNING);
        };
        self.builder.branch(replica.is_running(), || self.offer(distance, &values), close);
    }

    fn watch(&self, replica: &Replica<'p>) -> Vec<Real<'p>> {
        let lengths = self.plan.queues.iter().map(|&queue| replica.store(queue).count().to_real());
        replica.states[..self.plan.states].iter().map(|state| state.get()).chain(lengths).collect()
    }

    fn offer(&self, distance: Real<'p>, values: &[Real<'p>]) {
        let offered = self.offered.get();
        self.offered.set(offered + 1);
        self.builder.when((offered & self.skip.get()).eq(0), || {
            self.keep(distance, values);
            self.builder.when(self.kept.get().eq(self.plan.points), || self.thin());
        });
    }

    fn keep(&self, distance: Real<'p>, values: &[Real<'p>]) {
        let kept = self.kept.get();
        self.write(kept * self.plan.point_len() + self.plan.first_point(), [&[distance], values].concat());
        self.kept.set(kept + 1);
    }

    fn thin(&self) {
        let (builder, half, len) = (self.builder, self.plan.points / 2, self.plan.point_len());
        let (to, from) = (builder.local("to", self.plan.first_point()), builder.local("from", self.plan.first_point()));
        builder.repeat(half, half, || {
            builder.repeat(len, len, || {
                self.array.set(to.get(), self.array.get(from.get()));
                to.set(to.get() + 1);
                from.set(from.get() + 1);
            });
            from.set(from.get() + len);
        });
        self.kept.set(half);
        self.skip.set((self.skip.get() << 1) + 1);
    }

    fn enter(&self, distance: Real<'p>, before: &[Real<'p>], after: &[Real<'p>]) {
        let (number, ends) = (self.events.get(), self.plan.ends);
        let slot = number.lt(ends).select(number, (number & (ends - 1)) + ends);
        let heading = [distance, (self.handler.get() - 1).to_real()];
        self.write(slot * self.plan.entry_len() + self.plan.first_entry(), [&heading, before, after].concat());
        self.events.set(number + 1);
    }

    fn write(&self, start: Int<'p>, values: impl IntoIterator<Item = Real<'p>>) {
        values.into_iter().zip(0u32..).for_each(|(value, place)| self.array.set(start + place, value));
    }
}

impl<'p> Replica<'p> {
    /// Runs a handler's statements, within [`Self::logged`].
    pub fn handle(&self, handler: &Handler, distance: Real<'p>) {
        if let Some(journal) = &self.journal {
            let index = self.model.handlers.iter().position(|known| std::ptr::eq(known, handler));
            journal.handler.set(index.expect("the handler is the model's") as u32 + 1);
        }
        self.run_block(&handler.body, distance);
    }

    /// Enters in the journal, if there is one, the handler that `run` picks. One that `is_routine` must also have
    /// changed something, or failed.
    pub fn logged(&self, distance: Real<'p>, is_routine: bool, run: impl FnOnce()) {
        let Some(journal) = &self.journal else { return run() };
        let (before, was_sound) = (journal.watch(self), self.is_sound());
        self.builder.when(was_sound, || journal.offer(distance, &before));
        journal.handler.set(0);
        run();
        let after = journal.watch(self);
        let changes = before.iter().zip(&after).map(|(&before, &after)| before.ne(after));
        let matters: Bool =
            changes.fold(!self.is_sound() | self.has_stopped() | !is_routine, |any, change| any | change);
        self.builder
            .when(was_sound & journal.handler.get().gt(0) & matters, || journal.enter(distance, &before, &after));
    }
}
