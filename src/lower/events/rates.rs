//! Gillespie's direct method, for the rates that are constant between events.

use crate::ir::{Bool, Real, Var};
use crate::lang::model::{ExprId, Handler, Stream, Trigger};
use crate::lang::source::Span;
use crate::lower::clock::{Time, TimeVar, never};
use crate::lower::expr::Uses;
use crate::lower::fault::{Cause, Trouble};
use crate::lower::replica::Replica;

pub struct Rates<'r, 'p> {
    replica: &'r Replica<'p>,
    rates: Vec<ExprId>,
    spans: Vec<Span>,
    /// When the next one fires, and which it is.
    next: TimeVar<'p>,
    chosen: Var<'p, u32>,
}

impl<'r, 'p> Rates<'r, 'p> {
    /// `None` if the model has none.
    pub fn new(replica: &'r Replica<'p>) -> Option<Self> {
        let rate = |handler: &Handler| {
            if let Trigger::Rate(rate) = handler.trigger { Some((rate, handler.span)) } else { None }
        };
        let (rates, spans): (Vec<_>, _) = replica.model.handlers.iter().filter_map(rate).unzip();
        let builder = replica.builder;
        (!rates.is_empty()).then(|| Self {
            replica,
            rates,
            spans,
            next: TimeVar::new(builder, "firing"),
            chosen: builder.state("chosen"),
        })
    }

    pub fn next(&self) -> Time<'p> {
        self.next.get()
    }

    /// Whether the next to fire is this one, counting the model's rates in order.
    pub fn has_chosen(&self, rate: u32) -> Bool<'p> {
        self.chosen.get().eq(rate) | (self.rates.len() == 1)
    }

    /// Whether a handler can change them.
    pub fn vary(&self) -> bool {
        self.rates.iter().any(|&rate| self.replica.analysis.uses(rate) != Uses::NOTHING)
    }

    /// Draws the next firing anew. Waiting has no memory, so this is right at any time.
    pub fn draw(&self, from: Time<'p>, distance: Real<'p>) {
        let (replica, builder) = (self.replica, self.replica.builder);
        let (rates, trouble) = replica.at(distance).numbers(&self.rates);
        let add = |sum: &mut Real<'p>, &rate: &Real<'p>| {
            *sum = *sum + rate;
            Some(*sum)
        };
        let sums: Vec<_> = rates.iter().scan(builder.constant(0.0), add).collect();
        let (total, partial) = sums.split_last().expect("there is a rate");

        let lowest = rates.iter().copied().reduce(Real::min).expect("there is a rate");
        replica.fail(trouble, distance);
        builder.when(lowest.lt(0.0) | !total.is_finite(), || {
            let blame = |(rate, &span): (&Real<'p>, &Span)| {
                replica.faults.raise(rate.lt(0.0) | !rate.is_finite(), Cause::Rate, span)
            };
            replica.fail(rates.iter().zip(&self.spans).map(blame).collect::<Trouble>(), distance);
        });

        let generator = replica.generator(&Stream::Handlers);
        let far = never(builder.precision());
        self.next.set(from.after(total.gt(0.0).select((generator.exponential() / *total).min(far), far)));
        if !partial.is_empty() {
            // The first whose sum reaches the target, which is above 0, so never one whose rate is 0.
            let target = generator.uniform() * *total;
            self.chosen.set(
                partial
                    .iter()
                    .zip(1..)
                    .fold(builder.constant(0), |chosen, (sum, next)| sum.lt(target).select(next, chosen)),
            );
        }
    }
}
