//! Values over the run so far: integrals, averages and extremes. Each is kept in states of its own.

use super::clock::never;
use super::expr::{Analysis, Evaluator, Uses, Value};
use super::fault::{Cause, Trouble};
use super::method::Segment;
use super::replica::Replica;
use crate::ir::{Bool, Real};
use crate::lang::Model;
use crate::lang::model::{Aggregate, AggregateKind, Equation, Expr, ExprId, Method, Node, State};
use crate::lang::source::Span;

/// One aggregate, and the states that hold it.
pub struct Gatherer {
    aggregate: Aggregate,
    store: Store,
}

enum Store {
    /// The integral of the value, and that of the condition for an average `where` it holds.
    Integral { total: Integral, duration: Option<Integral> },
    /// The largest value, of its negative for a trough, and the distance at which it was seen.
    Extreme { best: usize, place: usize },
}

/// The integral of something that flows is one more equation. Anything else is constant between
/// events and is summed exactly, with a state that carries what rounding dropped.
#[derive(Clone, Copy)]
struct Integral {
    state: usize,
    held: Option<(ExprId, usize)>,
}

/// The model with the states that its aggregates need.
pub fn add_states(model: &Model) -> (Model, Vec<Gatherer>) {
    let analysis = Analysis::of(model);
    let is_adaptive = !matches!(model.time.as_ref().and_then(|axis| axis.method), Some(Method::Fixed { .. }));
    let mut extended = model.clone();
    let gatherers = model.aggregates.iter().map(|aggregate| {
        let &Aggregate { kind, value, filter, span } = aggregate;
        let mut extension = Extension { model: &mut extended, span };
        let filter_uses = filter.map_or(Uses::NOTHING, |filter| analysis.uses(filter));
        let uses = analysis.uses(value) | filter_uses;
        let store = if matches!(kind, AggregateKind::Integral | AggregateKind::Average) {
            let duration = filter.filter(|_| kind == AggregateKind::Average).map(|_| {
                let one = extension.node(Expr::Number(1.0));
                extension.integral(one, filter, filter_uses)
            });
            Store::Integral { total: extension.integral(value, filter, uses), duration }
        } else {
            // Steps resolve the states alone, unless an equation makes them follow the time too.
            if is_adaptive && uses.any(Uses::TIME) {
                extension.integral(value, filter, uses);
            }
            Store::Extreme { best: extension.state(-UNSEEN, None), place: extension.state(0.0, None) }
        };
        Gatherer { aggregate: aggregate.clone(), store }
    });
    let gatherers = gatherers.collect();
    (extended, gatherers)
}

/// Minus this stands for an extreme of no values.
const UNSEEN: f64 = f64::INFINITY;

struct Extension<'m> {
    model: &'m mut Model,
    span: Span,
}

impl Extension<'_> {
    fn node(&mut self, expr: Expr) -> ExprId {
        self.model.nodes.push(Node { expr, span: self.span });
        ExprId(self.model.nodes.len() as u32 - 1)
    }

    fn state(&mut self, initial: f64, slope: Option<ExprId>) -> usize {
        let (initial, span) = (self.node(Expr::Number(initial)), self.span);
        let name = self.model.sources.snippet(span).to_owned();
        self.model.states.push(State { name, span, initial, equation: slope.map(|slope| Equation { span, slope }) });
        self.model.states.len() - 1
    }

    fn integral(&mut self, value: ExprId, filter: Option<ExprId>, uses: Uses) -> Integral {
        let zero = self.node(Expr::Number(0.0));
        let integrand = filter.map_or(value, |filter| self.node(Expr::If(filter, value, zero)));
        if uses.any(Uses::FLOWING) {
            Integral { state: self.state(0.0, Some(integrand)), held: None }
        } else {
            Integral { state: self.state(0.0, None), held: Some((integrand, self.state(0.0, None))) }
        }
    }
}

impl Gatherer {
    fn sign(&self) -> f64 {
        if self.aggregate.kind == AggregateKind::Trough { -1.0 } else { 1.0 }
    }

    /// What an extreme maximises.
    fn candidate<'p>(&self, replica: &Replica<'p>, point: &mut Evaluator<'_, 'p>) -> (Real<'p>, Trouble<'p>) {
        let Aggregate { value: id, filter, span, .. } = self.aggregate;
        let ((passes, trouble), value) = (point.passes(filter), point.value(id));
        let is_nan = value.number().is_nan() & replica.analysis.may_be_nan(id);
        let nan = replica.faults.raise(is_nan, Cause::Comparison, span);
        (passes.select(self.sign() * value.number(), -UNSEEN), trouble.or(value.trouble.or(nan).only_if(passes)))
    }

    /// Whether its `where` has ever held.
    pub fn is_defined<'p>(&self, replica: &Replica<'p>, point: &mut Evaluator<'_, 'p>) -> Bool<'p> {
        let has_held = match self.store {
            Store::Integral { duration: None, .. } => return replica.builder.constant(true),
            Store::Integral { duration: Some(duration), .. } => point.state(duration.state).ne(0.0),
            Store::Extreme { best, .. } => point.state(best).gt(-never(replica.builder.precision())),
        };
        has_held | point.passes(self.aggregate.filter).0
    }

    /// Its value up to and including this point; NaN if it is not defined.
    pub fn value<'p>(&self, replica: &Replica<'p>, point: &mut Evaluator<'_, 'p>) -> Value<'p> {
        let mut trouble = Trouble::NONE;
        let number = match self.store {
            Store::Integral { total, .. } if self.aggregate.kind == AggregateKind::Integral => point.state(total.state),
            Store::Integral { total, duration } => {
                let whole_run = replica.direction() * point.distance();
                let duration = duration.map_or(whole_run, |duration| point.state(duration.state));
                let now = point.value(self.aggregate.value).number();
                duration.eq(0.0).select(now, point.state(total.state).divide(duration))
            }
            Store::Extreme { best, place } => {
                let (now, best) = (self.candidate(replica, point), point.state(best));
                trouble = now.1;
                if self.aggregate.kind == AggregateKind::PeakTime {
                    replica.origin() + replica.direction() * now.0.gt(best).select(point.distance(), point.state(place))
                } else {
                    self.sign() * now.0.max(best)
                }
            }
        };
        Value::new(self.is_defined(replica, point).select(number, f64::NAN), trouble)
    }

    /// Takes in a stretch of time in which no handler ran.
    pub fn gather<'p>(&self, replica: &Replica<'p>, segment: &Segment<'p>) {
        match self.store {
            Store::Integral { total, duration } => {
                for integral in duration.into_iter().chain([total]) {
                    integral.gather(replica, segment);
                }
            }
            Store::Extreme { best, place } => {
                let (value, fraction, trouble) = self.highest(replica, segment);
                let is_higher = value.gt(replica.states[best].get());
                replica.states[best].set_if(is_higher, value);
                replica.states[place].set_if(is_higher, segment.distance(fraction));
                replica.fail(trouble, segment.start);
            }
        }
    }

    /// The highest candidate in the segment, and where it is.
    fn highest<'p>(&self, replica: &Replica<'p>, segment: &Segment<'p>) -> (Real<'p>, Real<'p>, Trouble<'p>) {
        let builder = replica.builder;
        let Aggregate { value, filter, .. } = self.aggregate;
        let at = |fraction| self.candidate(replica, &mut segment.point(replica, fraction));
        let (first, trouble) = at(builder.constant(0.0));
        if !filter.into_iter().chain([value]).any(|id| replica.analysis.uses(id).any(Uses::FLOWING)) {
            return (first, builder.constant(0.0), trouble);
        }

        let (best, place) = (builder.local("highest", first), builder.local("highest_at", 0.0));
        let consider = |fraction: Real<'p>| {
            let (candidate, trouble) = at(fraction);
            let is_higher = candidate.gt(best.get());
            best.set_if(is_higher, candidate);
            place.set_if(is_higher, fraction);
            trouble
        };
        let trouble = trouble.or(consider(builder.constant(1.0)));
        if let Some(bridge) = &segment.bridge {
            let last = at(builder.constant(1.0)).0;
            let variance = bridge.variance_of(replica, segment, |point| point.value(value).number());
            // The maximum of a Brownian bridge between the two ends (Lévy).
            let rise = ((last - first) * (last - first) + 2.0 * variance * bridge.generator.exponential()).sqrt();
            best.set_if(first.is_finite() & last.is_finite(), 0.5 * (first + last + rise));
            return (best.get(), place.get(), trouble);
        }

        // A turn near either end shows as a probe just inside it that is higher.
        const EDGE: f64 = 1.0 / 256.0;
        let intervals = segment.intervals;
        let inner = (1..intervals).map(|i| f64::from(i) / f64::from(intervals));
        for fraction in inner.chain([EDGE, 1.0 - EDGE]) {
            consider(builder.constant(fraction));
        }
        let turns = place.get().gt(0.0) & place.get().lt(1.0);
        builder.when(turns, || {
            let reach = builder.local("reach", 1.0 / f64::from(intervals));
            // A smooth turn is flat, but a kink or the edge of a `where` needs every digit of its place.
            let halvings = builder.precision().pick(18, 32);
            builder.repeat(halvings, halvings, || {
                let (centre, half) = (place.get(), 0.5 * reach.get());
                consider((centre - half).max(0.0));
                consider((centre + half).min(1.0));
                reach.set(half);
            });
        });
        (best.get(), place.get(), trouble)
    }
}

impl Integral {
    fn gather<'p>(self, replica: &Replica<'p>, segment: &Segment<'p>) {
        let Some((integrand, dropped)) = self.held else { return };
        let value = replica.at(segment.start).value(integrand);
        let (total, dropped) = (replica.states[self.state], replica.states[dropped]);
        // Kahan's summation.
        let area = (replica.direction() * segment.length * value.number() + dropped.get()).opaque();
        let sum = (total.get() + area).opaque();
        dropped.set(area - (sum - total.get()).opaque());
        total.set(sum);
        replica.fail(value.trouble, segment.start);
    }
}
