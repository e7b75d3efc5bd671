//! States and equations that the model did not write, but that its features come down to.

use super::{Hazard, Leaping};
use crate::lang::Model;
use crate::lang::model::{
    Adaptive, Aggregate, AggregateKind, Binary, Comparison, Distribution, Draw, Equation, Expr, ExprId, Family,
    Handler, Method, Node, Observable, Place, State, StateOrigin, Statement, Stream, Trigger, Unary,
};
use crate::lang::source::Span;
use crate::lower::expr::{Accumulator, Analysis, Integral, Store, Uses};
use crate::lower::settings::{Probe, Settings};

/// A model under the method that the settings make of its own, and what was added to it.
pub struct Extended {
    pub model: Model,
    pub accumulators: Vec<Accumulator>,
    /// The rates that vary between events. Their handlers have become conditions.
    pub hazards: Vec<Hazard>,
    pub leaping: Option<Leaping>,
    pub quiescence: Quiescence,
}

/// When nothing can happen other than by a handler's doing.
pub enum Quiescence {
    Never,
    /// Unless all in one of these lists hold, which only handlers change.
    Unless(Vec<Vec<ExprId>>),
}

pub(super) struct Extension {
    pub model: Model,
    /// Of the model as it was written.
    analysis: Analysis,
    written: usize,
}

impl Extended {
    pub fn new(written: &Model, settings: &Settings) -> Self {
        let mut extension =
            Extension { model: written.clone(), analysis: Analysis::of(written), written: written.nodes.len() };
        if let Some(axis) = &mut extension.model.time {
            axis.method = axis.method.map(|method| {
                settings
                    .variant
                    .finer
                    .apply(method.refined(settings.variant.refinement), settings.variant.finer_decades)
            });
        }
        settings.variant.probe.into_iter().for_each(|probe| extension.probe(probe, settings));
        let mut drifts = written.states.iter().any(|state| state.equation.is_some());
        let accumulators = written.aggregates.iter().map(|aggregate| extension.accumulator(aggregate)).collect();
        let leaping = extension.leaping(settings.variant);
        let (mut hazards, mut guards) = (Vec::new(), Vec::new());
        for (index, handler) in written.handlers.iter().enumerate() {
            match handler.trigger {
                Trigger::Rate(rate) if extension.flows(rate) => hazards.push(extension.integrate_hazard(index)),
                Trigger::When(condition) | Trigger::Whenever(condition) if extension.flows(condition) => {
                    extension.require_steps(handler.span);
                    let guard = extension.steady_conjuncts(condition);
                    if !guard.is_empty() {
                        guards.push(guard);
                        continue;
                    }
                }
                Trigger::Step => {}
                _ => continue,
            }
            drifts = true;
        }
        Self {
            model: extension.model,
            accumulators,
            hazards,
            leaping,
            quiescence: if drifts { Quiescence::Never } else { Quiescence::Unless(guards) },
        }
    }
}

impl Extension {
    /// Whether it changes between events. Of what is added, only constants are asked about.
    pub fn flows(&self, id: ExprId) -> bool {
        (id.0 as usize) < self.written && self.analysis.uses(id).any(Uses::FLOWING)
    }

    /// The parts that `and` joins in a condition, and that only handlers change.
    fn steady_conjuncts(&self, condition: ExprId) -> Vec<ExprId> {
        let is_joint = |id| self.flows(id) && matches!(self.model[id].expr, Expr::And(..));
        let joints = self.model.reachable([condition], |id| !is_joint(id));
        joints.into_iter().flat_map(|id| self.model[id].expr.own_operands()).filter(|&id| !self.flows(id)).collect()
    }

    pub fn node(&mut self, expr: Expr, span: Span) -> ExprId {
        self.model.nodes.push(Node { expr, span });
        ExprId(self.model.nodes.len() as u32 - 1)
    }

    pub fn state(&mut self, initial: ExprId, derivative: Option<ExprId>, span: Span) -> usize {
        let name = self.model.sources.snippet(span).to_owned();
        self.model.states.push(State {
            name,
            span,
            initial,
            equation: derivative.map(|derivative| Equation { span, derivative }),
            origin: StateOrigin::Internal,
        });
        self.model.states.len() - 1
    }

    fn probe(&mut self, probe: Probe, settings: &Settings) {
        for (index, state) in
            self.model.states.clone().into_iter().enumerate().filter(|(_, state)| state.equation.is_some())
        {
            let (value, name, span) = (self.node(Expr::State(index), state.span), state.name, state.span);
            self.model.outputs.push(Observable { name, span, value, filter: None, is_condition: false });
        }
        self.model.traces.clear();
        if probe != Probe::WithNoise {
            self.model.noises.clear();
            let noises = self.model.nodes.iter_mut().filter(|node| matches!(node.expr, Expr::Noise(_)));
            noises.for_each(|node| node.expr = Expr::Number(0.0));
        }
        if let Some(axis) = self.model.time.as_mut().filter(|_| probe == Probe::AdaptiveDrift) {
            axis.method =
                Some(settings.variant.finer.apply(Method::Adaptive(Adaptive::DEFAULT), settings.variant.finer_decades));
        }
    }

    pub fn constant_state(&mut self, initial: f64, span: Span) -> usize {
        let initial = self.node(Expr::Number(initial), span);
        self.state(initial, None, span)
    }

    /// What changes with the time alone is searched within steps, which only an equation brings about.
    fn require_steps(&mut self, span: Span) {
        let is_fixed = matches!(self.model.method(), Some(Method::Fixed { .. }));
        if !is_fixed && self.model.states.iter().all(|state| state.equation.is_none()) {
            let zero = self.node(Expr::Number(0.0), span);
            self.state(zero, Some(zero), span);
        }
    }

    fn accumulator(&mut self, aggregate: &Aggregate) -> Accumulator {
        let &Aggregate { kind, value, filter, span } = aggregate;
        let store = if matches!(kind, AggregateKind::Integral | AggregateKind::Average) {
            let duration = filter.filter(|_| kind == AggregateKind::Average).map(|_| {
                let one = self.node(Expr::Number(1.0), span);
                self.integral(one, filter, span)
            });
            Store::Integral { total: self.integral(value, filter, span), duration }
        } else {
            if filter.into_iter().chain([value]).any(|id| self.flows(id)) {
                self.require_steps(span);
            }
            let [best, time, uncertainty] =
                [Accumulator::UNSEEN, 0.0, 0.0].map(|start| self.constant_state(start, span));
            Store::Extreme { best, time, uncertainty }
        };
        Accumulator { aggregate: aggregate.clone(), store }
    }

    fn integral(&mut self, value: ExprId, filter: Option<ExprId>, span: Span) -> Integral {
        let flows = filter.into_iter().chain([value]).any(|id| self.flows(id));
        let zero = self.node(Expr::Number(0.0), span);
        let integrand = filter.map_or(value, |filter| self.node(Expr::If(filter, value, zero), span));
        if flows {
            return Integral { state: self.state(zero, Some(integrand), span), summed: None };
        }
        Integral { state: self.constant_state(0.0, span), summed: Some((integrand, self.constant_state(0.0, span))) }
    }

    /// A rate that varies fires when its integral has used up a unit exponential.
    fn integrate_hazard(&mut self, handler: usize) -> Hazard {
        let Handler { trigger: Trigger::Rate(rate), span, .. } = self.model.handlers[handler] else {
            unreachable!("it has a rate")
        };
        let is_falling = self.model.time.as_ref().is_some_and(|axis| axis.falling);
        let (zero, one) = (self.node(Expr::Number(0.0), span), self.node(Expr::Number(1.0), span));
        let distribution = Distribution { family: Family::Exponential { mean: one }, min: None, max: None };
        let mut draw = || {
            self.node(
                Expr::Draw(Box::new(Draw { stream: Stream::Handlers, distribution: distribution.clone(), key: None })),
                span,
            )
        };
        let (first, next) = (draw(), draw());
        let derivative = if is_falling { rate } else { self.node(Expr::Unary(Unary::Neg, rate), span) };
        let state = self.state(first, Some(derivative), span);
        let left = self.node(Expr::State(state), span);
        let is_spent = self.node(Expr::Compare(Comparison::LessOrEqual, left, zero), span);
        let renewed = self.node(Expr::Binary(Binary::Add, left, next), span);
        let Handler { trigger, body, .. } = &mut self.model.handlers[handler];
        *trigger = Trigger::Whenever(is_spent);
        body.insert(0, Statement::Assign(vec![(Place::State(state), renewed)]));
        Hazard { rate, state, span }
    }
}
