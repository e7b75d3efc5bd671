//! The values of the model's expressions at one point.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Mode, Scope, Uses, Value, functions};
use crate::ir::{Bool, Int, Precision, Real};
use crate::lang::model::{Binary, Comparison, Expr, ExprId, Unary};
use crate::lang::source::Span;
use crate::lower::fault::{Cause, Pending};
use crate::lower::time::{Time, slack_of};

/// By state.
pub type Counts<'p> = BTreeMap<usize, Real<'p>>;

/// Evaluates each expression at most once. It must not outlive a change of state, or the block that it began in.
pub struct Evaluator<'p> {
    pub scope: &'p Scope<'p>,
    pub(super) mode: Mode<'p>,
    elapsed: Real<'p>,
    /// A method's trial values, in place of the continuous states' own.
    trial: Option<Vec<Real<'p>>>,
    /// Likewise, in place of those of some other states.
    counts: Counts<'p>,
    /// Whether functions keep to their domains even within a step.
    is_strict: bool,
    /// A switch that is not spread here, and whether the point counts as lying above it.
    pub(super) side: Option<(ExprId, bool)>,
    /// The inputs so far, while they are being drawn.
    drawn: Vec<Real<'p>>,
    values: FxHashMap<ExprId, Value<'p>>,
}

impl<'p> Evaluator<'p> {
    /// With the states as they are, so long after the start.
    pub fn new(scope: &'p Scope<'p>, mode: Mode<'p>, elapsed: Real<'p>) -> Self {
        let (counts, drawn, values) = Default::default();
        Self { scope, mode, elapsed, trial: None, counts, is_strict: false, side: None, drawn, values }
    }

    /// The same point, as if it lay on the side of a switch where this comparison on it holds, or does not. A jump
    /// "holds" above its level.
    pub fn beside(&self, comparison: ExprId, holds: bool) -> Self {
        let side = self.mode.layer(comparison).map(|layer| (layer.switch, layer.holds_above == holds));
        Self { side, trial: self.trial.clone(), ..Self::new(self.scope, self.mode, self.elapsed) }
    }

    pub fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    pub fn with_continuous(self, continuous: &[Real<'p>]) -> Self {
        Self { trial: Some(continuous.to_vec()), ..self }
    }

    pub fn with_counts(self, counts: &Counts<'p>) -> Self {
        Self { counts: counts.clone(), ..self }
    }

    /// Gives the next input its value.
    pub fn define_input(&mut self, number: Real<'p>) {
        self.drawn.push(number);
    }

    pub(super) fn drawn_inputs(&self) -> &[Real<'p>] {
        &self.drawn
    }

    /// Overrules a comparison, before anything that uses it is evaluated.
    pub fn assume(&mut self, comparison: ExprId, overrule: impl FnOnce(Bool<'p>) -> Bool<'p>) {
        let (holds, fault) = self.holds(comparison);
        self.values.insert(comparison, Value::of_truth(overrule(holds), fault));
    }

    /// The left side of a comparison less the right.
    pub fn gap(&mut self, [left, right]: [ExprId; 2]) -> Real<'p> {
        let (left, right) = self.value(left).aligned_with(self.value(right));
        left - right
    }

    pub fn elapsed(&self) -> Real<'p> {
        self.elapsed
    }

    pub fn value(&mut self, root: ExprId) -> Value<'p> {
        let scope = self.scope;
        let known = |id| self.values.contains_key(&id) || scope.is_hoisted(id);
        for id in scope.model.reachable([root], known) {
            let sharp = self.compute(id);
            self.values.insert(id, self.regularised(id, sharp));
        }
        self.get(root)
    }

    pub fn numbers(&mut self, roots: &[ExprId]) -> (Vec<Real<'p>>, Pending<'p>) {
        let values: Vec<_> = roots.iter().map(|&root| self.value(root)).collect();
        (values.iter().map(|value| value.number()).collect(), values.iter().map(|value| value.fault).collect())
    }

    /// A delay, with all the digits of a constant, also of one that an `if` picks.
    pub fn span_of_time(&mut self, mut id: ExprId) -> Time<'p> {
        let mut choices = Vec::new();
        while let Expr::If(condition, yes, no) = self.scope.model[id].expr {
            choices.push((self.holds(condition).0, self.time_beyond(yes, 0.0, 1.0)));
            id = no;
        }
        let last = self.time_beyond(id, 0.0, 1.0);
        choices.into_iter().rfold(last, |no, (holds, yes)| Time::choose(holds, yes, no))
    }

    /// How far from the start a value on the time axis lies.
    pub fn elapsed_at(&mut self, id: ExprId) -> Time<'p> {
        self.time_beyond(id, self.scope.model.origin(), self.scope.model.direction())
    }

    /// A varied param or a number from the data keeps all its digits, as a constant does.
    fn time_beyond(&mut self, id: ExprId, origin: f64, direction: f64) -> Time<'p> {
        match self.scope.model[id].expr {
            Expr::Varied(number) => self.scope.params.time(number, origin).towards(direction),
            _ => match self.time_in_data(id, origin) {
                Some(time) => time.towards(direction),
                None => Time::of(direction * self.value(id).beyond(origin)),
            },
        }
    }

    /// Whether the condition holds.
    pub fn holds(&mut self, condition: ExprId) -> (Bool<'p>, Pending<'p>) {
        self.value(condition);
        self.truth(condition)
    }

    /// Whether the condition after a `where` holds; without one, it does.
    pub fn passes(&mut self, filter: Option<ExprId>) -> (Bool<'p>, Pending<'p>) {
        filter.map_or((self.scope.builder.constant(true), Pending::NONE), |filter| self.holds(filter))
    }

    pub fn state(&self, state: usize) -> Real<'p> {
        match (&self.trial, self.scope.states.slots[state]) {
            (Some(trial), Some(slot)) => trial[slot],
            _ => self.counts.get(&state).copied().unwrap_or_else(|| self.scope.states.all[state].get()),
        }
    }

    /// The value of something that has been evaluated.
    pub(super) fn get(&self, id: ExprId) -> Value<'p> {
        self.values.get(&id).copied().unwrap_or_else(|| self.scope.hoisted(id))
    }

    pub(super) fn truth(&self, id: ExprId) -> (Bool<'p>, Pending<'p>) {
        let value = self.get(id);
        match value.truth {
            Some(truth) => (truth, value.fault),
            None => (value.number().ne(0.0), self.compared(id, id)),
        }
    }

    /// A comparison must not turn a NaN into "no".
    fn compared(&self, id: ExprId, comparison: ExprId) -> Pending<'p> {
        let (scope, value) = (self.scope, self.get(id));
        let is_nan = value.offset.is_nan() & scope.analysis.may_be_nan(id);
        value.fault.or(scope.status.raise(is_nan, Cause::Comparison, scope.model[comparison].span))
    }

    pub(super) fn latch(&self, id: ExprId) -> Option<Real<'p>> {
        Some(self.mode.within_step()?.latches.get(&id)?.get())
    }

    /// How far the argument of a function lies beyond its domain: above 0 if too high, and below if too low.
    pub fn overshoot(&mut self, function: ExprId) -> Real<'p> {
        self.value(function);
        let argument = self.scope.model.operands(&self.scope.model[function].expr)[0];
        let (given, taken) = (self.get(argument).number(), self.argument(function, argument));
        given.eq(taken).select(0.0, given - taken)
    }

    /// The first argument of a function, as the function takes it.
    pub(super) fn argument(&self, function: ExprId, argument: ExprId) -> Real<'p> {
        let x = self.operand_beside(function).unwrap_or_else(|| self.get(argument).number());
        let expr = &self.scope.model[function].expr;
        let is_extended = self.mode.within_step().is_some_and(|switching| switching.edges.contains(&function));
        let Some((lo, hi)) = functions::domain(expr).filter(|_| is_extended && !self.is_strict) else { return x };
        let has_edge = match *expr {
            Expr::Binary(Binary::Pow, _, power) => !self.get(power).number().is_whole(),
            _ => self.scope.builder.constant(true),
        };
        // A NaN must stay one, which `max` does not promise.
        let x = (x.lt(lo) & has_edge).select(lo, x);
        if hi.is_finite() { x.gt(hi).select(hi, x) } else { x }
    }

    fn compute(&mut self, id: ExprId) -> Value<'p> {
        let (scope, builder) = (self.scope, self.scope.builder);
        let node = &scope.model[id];
        let plain = |number| Value::new(number, Pending::NONE);
        match node.expr {
            Expr::Number(number) => plain(builder.constant(number)),
            Expr::Varied(number) => plain(scope.params.number(number)),
            // Derivatives are affine in the noises, so this leaves the drift.
            Expr::Noise(_) => plain(builder.constant(0.0)),
            Expr::Input(input) => plain(self.drawn.get(input).copied().unwrap_or_else(|| scope.input(input))),
            Expr::State(state) => plain(self.state(state)),
            Expr::Local(local) => plain(scope.local(local).get()),
            Expr::Time => Value { origin: scope.model.origin(), ..plain(scope.model.direction() * self.elapsed) },
            Expr::Replica => plain(scope.origins.replica()),
            Expr::Replicas => plain(builder.constant(scope.settings.replicas as f64)),
            Expr::Subject => plain(scope.origins.subject()),
            Expr::Unary(op, a) => self.unary(id, op, a),
            Expr::Binary(op, a, b) => self.binary(id, op, a, b),
            Expr::Compare(op, a, b) => self.compare(id, op, [a, b]),
            Expr::Not(a) => {
                let (truth, fault) = self.truth(a);
                Value::of_truth(!truth, fault)
            }
            Expr::And(a, b) => {
                let ((first, fault), (second, more)) = (self.truth(a), self.truth(b));
                Value::of_truth(first & second, fault.or(more.only_if(first)))
            }
            Expr::Or(a, b) => {
                let ((first, fault), (second, more)) = (self.truth(a), self.truth(b));
                Value::of_truth(first | second, fault.or(more.only_if(!first)))
            }
            Expr::If(condition, yes, no) => {
                let (holds, yes, no) = (self.takes_first(condition, [yes, no]), self.get(yes), self.get(no));
                let fault = self.truth(condition).1.or(yes.fault.only_if(holds)).or(no.fault.only_if(!holds));
                Value::new(holds.select(yes.number(), no.number()), fault)
            }
            Expr::Draw(ref draw) => {
                let distribution = draw.distribution.map(|&argument| self.get(argument).number());
                let generator = match &draw.key {
                    Some(key) => {
                        let numbers = key.numbers.iter().map(|&number| self.get(number).number().to_int());
                        scope.generator(&draw.stream).keyed(key.site, numbers)
                    }
                    None => scope.generator(&draw.stream).led_by(scope.origins.point(id, &draw.stream)),
                };
                let (number, valid) = generator.draw(&distribution);
                let fault: Pending = scope.model.operands(&node.expr).iter().map(|&id| self.get(id).fault).collect();
                Value::new(number, fault.or(scope.status.raise(!valid, Cause::Draw, node.span)))
            }
            Expr::Element { ref of, index } => self.element(of, index, node.span),
            Expr::Table(table, x) => self.table(id, table, x),
            Expr::Grid(grid, ref positions) => self.grid(grid, positions),
            Expr::Lookup(column, index) => self.cell(column, index),
            Expr::Past(past) => self.past(past),
            Expr::Count(container) => plain(scope.containers[container].count().to_real()),
            Expr::Field { container, field, copy, index } => {
                let [copy, index] = [copy, index].map(|id| self.get(id).number().to_int());
                plain(scope.containers[container].at(copy, index)[field])
            }
            Expr::Remaining(calendar) => {
                let (next, now) = (scope.containers[calendar].next(), scope.clock.now());
                plain(next.is_never().select(f64::INFINITY, (next.since(now) - (self.elapsed - now.high)).max(0.0)))
            }
            Expr::Running => Value::of_truth(scope.status.is_running() & !scope.status.has_ended(), Pending::NONE),
            Expr::Failure(flaw) => {
                Value::new(builder.constant(0.0), scope.status.raise(builder.constant(true), flaw.into(), node.span))
            }
            Expr::Aggregate(index) => scope.accumulators[index].value(self),
        }
    }

    /// Whether an `if` takes the first of its branches, which have been evaluated.
    pub(super) fn takes_first(&self, condition: ExprId, branches: [ExprId; 2]) -> Bool<'p> {
        let (analysis, holds) = (&self.scope.analysis, self.truth(condition).0);
        let uses = |id, what| analysis.uses(id).any(what);
        let may_be_latched =
            self.mode.within_step().is_some() && uses(condition, Uses::TIME) && !uses(condition, Uses::CONTINUOUS);
        if !may_be_latched || !branches.iter().any(|&id| uses(id, Uses::TIME) && analysis.may_be_nan(id)) {
            return holds;
        }
        // A latch holds right up to its switch, where a branch may have no value, as `sin(t) / t` has none at 0.
        let as_written = Self::new(self.scope, Mode::Plain, self.elapsed).holds(condition).0;
        let has_value = holds.select(self.get(branches[0]).number(), self.get(branches[1]).number()).is_finite();
        has_value & holds | !has_value & as_written
    }

    fn compare(&mut self, id: ExprId, op: Comparison, sides @ [a, b]: [ExprId; 2]) -> Value<'p> {
        let (uses, builder) = (self.scope.analysis.uses(id), self.scope.builder);
        let (left, right) = self.get(a).aligned_with(self.get(b));
        let (gap, is_instant) = ((left - right).abs(), self.mode.within_step().is_none());
        let mut is_tie = builder.constant(false);
        if is_instant && uses.any(Uses::TIME) && !uses.any(Uses::CONTINUOUS) && builder.precision() == Precision::F64 {
            // Times that differ only by rounding, as 3 * 0.1 and 0.3 do, are the same time.
            let mut blur = 4.0 * f64::EPSILON * left.abs().min(right.abs());
            if self.scope.model.origin() != 0.0 {
                blur = blur + slack_of(self.scope.model.origin()) * self.speeds(&[sides], &[])[0].abs();
            }
            is_tie = gap.le(blur);
        }
        if let Some(layer) = self.mode.layer(id).filter(|layer| is_instant || !layer.is_spread) {
            is_tie = is_tie | gap.lt(layer.margin());
        }
        if let Some(uncertainty) = self.mode.has_ties(id).then(|| self.uncertainty(sides)).flatten() {
            is_tie = is_tie | gap.lt(uncertainty);
        }
        let compared = || functions::compare(op, left, is_tie.select(left, right));
        let truth = self.latch(id).map_or_else(compared, |latch| latch.ne(0.0));
        Value::of_truth(truth, self.compared(a, id).or(self.compared(b, id)))
    }

    fn unary(&self, id: ExprId, op: Unary, a: ExprId) -> Value<'p> {
        let x = self.argument(id, a);
        let number = match (op, self.latch(id)) {
            (Unary::Abs, Some(sign)) => sign * x,
            (_, Some(whole)) => whole,
            (_, None) => functions::unary(op, x, self.scope.analysis.rounding(id)),
        };
        Value::new(number, self.get(a).fault)
    }

    fn binary(&self, id: ExprId, op: Binary, left: ExprId, right: ExprId) -> Value<'p> {
        let analysis = &self.scope.analysis;
        let (a, b) = (self.get(left), self.get(right));
        let is_bare_noise = |id| analysis.uses(id).any(Uses::NOISE) && self.get(id).offset.known() == Some(0.0);
        let is_far = a.origin != 0.0 || b.origin != 0.0;
        let cannot_be_nan = !analysis.may_be_nan(left) && !analysis.may_be_nan(right);
        let (x, y) = (self.argument(id, left), self.second_operand(id, right));
        let number = match (op, self.latch(id)) {
            (Binary::Add, _) if is_far => return a.shifted_by(1.0, b),
            (Binary::Sub, _) if is_far => return a.shifted_by(-1.0, b),
            (Binary::Mul | Binary::Div, _) if is_bare_noise(left) => x,
            (Binary::Mul, _) if is_bare_noise(right) => y,
            (Binary::Mod, Some(periods)) => self.dividend(left, right) - periods * y,
            (Binary::Mod, None) => self.operand_beside(id).unwrap_or_else(|| self.dividend(left, right)).modulo(y),
            (_, Some(is_first)) => is_first.ne(0.0).select(x, y),
            (Binary::Min, None) if cannot_be_nan => x.min(y),
            (Binary::Max, None) if cannot_be_nan => x.max(y),
            _ => functions::binary(op, x, y, analysis.rounding(id)),
        };
        Value::new(number, a.fault.or(b.fault))
    }

    /// The left side of `%`, less the whole periods in its origin.
    pub fn dividend(&self, left: ExprId, right: ExprId) -> Real<'p> {
        let value = self.get(left);
        match self.get(right).number().known() {
            Some(period) if period.is_normal() => value.origin % period + value.offset,
            _ => value.number(),
        }
    }

    /// A position in an array of this length, which is checked.
    pub fn index(&mut self, index: ExprId, len: usize, span: Span) -> (Int<'p>, Pending<'p>) {
        let value = self.value(index);
        let number = value.number();
        let valid = number.is_finite() & number.ge(0.0) & number.lt(len as f64) & number.floor().eq(number);
        let out_of_range = self.scope.status.raise(!valid, Cause::Index, span);
        (number.to_int(), value.fault.or(out_of_range))
    }

    fn element(&mut self, of: &[ExprId], index: ExprId, span: Span) -> Value<'p> {
        let (position, fault) = self.index(index, of.len(), span);
        let elements = || of.iter().map(|&id| self.get(id));
        let chosen = elements().zip(0..).filter(|(element, _)| element.fault.parts().is_some());
        let fault = fault.or(chosen.map(|(element, place)| element.fault.only_if(position.eq(place))).collect());
        let numbers: Vec<_> = elements().map(Value::number).collect();
        Value::new(self.scope.tables.choose(&numbers, position), fault)
    }
}
