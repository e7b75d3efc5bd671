//! The model's differential equations as one system in the elapsed time: its right-hand side, its Jacobian, and the
//! places where it is not smooth. Nothing here changes once it is made. It names the variables in `switching`, which
//! `events` and `control` write.

mod decay;
mod domain;
mod extension;
mod feedback;
mod hazard;
mod layers;
mod leaping;
mod mixture;
mod rounding;
mod state_switch;
mod surface;
mod time_switches;

pub use decay::{Decay, DecayClass};
pub use domain::Edge;
pub use extension::{Extended, Quiescence};
pub use hazard::Hazard;
pub use leaping::{Leaper, Leaping};
pub use rounding::DENSE_ROUNDINGS;
pub use state_switch::{Kind, SignedGap, StateSwitch};

use std::collections::BTreeSet;

use super::expr::{Accumulator, Evaluator, Gradient, Mode, Scope, Store, Switching, Uses};
use super::fault::{Cause, Pending};
use crate::ir::{Bool, Real};
use crate::lang::model::{Binary, Equation, Expr, ExprId, Method, Solver};
use crate::lang::source::Span;
use feedback::Feedback;
use mixture::Mixture;

/// By slot.
pub type Vector<'p> = Vec<Real<'p>>;

pub struct System<'p> {
    pub scope: &'p Scope<'p>,
    /// The right side of each equation, by slot.
    pub derivatives: Vec<ExprId>,
    /// By slot: whether no derivative depends on the state.
    pub is_quadrature: Vec<bool>,
    pub hazards: Vec<Hazard>,
    pub leaping: Option<Leaping>,
    /// The comparisons in conditions whose crossings are located within steps. In order.
    pub roots: Vec<ExprId>,
    /// Operands first.
    pub time_switches: Vec<ExprId>,
    /// Those of the delays that are read within steps, each once.
    pub lags: Vec<ExprId>,
    pub state_switches: Vec<StateSwitch<'p>>,
    pub edges: Vec<Edge>,
    pub switching: Switching<'p>,
    /// Whether the program has the stiff solver.
    pub may_be_stiff: bool,
    mixtures: Vec<Mixture>,
}

impl<'p> System<'p> {
    /// Belongs in `init`.
    pub fn new(scope: &'p Scope<'p>, hazards: Vec<Hazard>, leaping: Option<Leaping>) -> Self {
        let (builder, model) = (scope.builder, scope.model);
        let derivatives: Vec<_> = model.states.iter().filter_map(|state| Some(state.equation?.derivative)).collect();
        // A fixed clock looks at conditions only at its edges.
        let conditions = model.handlers.iter().filter_map(|handler| handler.trigger.condition());
        let mut roots = scope.parts_using(conditions.filter(|_| !model.has_fixed_clock()), Uses::FLOWING);
        roots.retain(|&id| matches!(model[id].expr, Expr::Compare(..)));

        let searched = extremes(scope).flat_map(|extreme| extreme.aggregate.nodes());
        let watched: Vec<_> = derivatives.iter().chain(&roots).copied().chain(searched).collect();
        let time_switches = time_switches::find(scope, watched.iter().copied());
        let lag = |id| if let Expr::Past(past) = model[id].expr { Some(past.lag) } else { None };
        let lags: BTreeSet<_> = scope.parts_using(watched, Uses::TIME).into_iter().filter_map(lag).collect();
        let edges = domain::edges(scope, &derivatives);
        let Feedback { is_quadrature, loops } = Feedback::of(scope, &derivatives);
        let mut switching = Switching {
            latches: time_switches.iter().map(|&id| (id, builder.state("latch"))).collect(),
            edges: edges.iter().map(|edge| edge.function).collect(),
            ..Switching::default()
        };
        let is_adaptive = !matches!(model.method(), Some(Method::Fixed { .. }));
        if is_adaptive {
            switching.uncertainties = derivatives.iter().map(|_| builder.state("uncertainty")).collect();
        }
        let solver = if let Some(Method::Adaptive(options)) = model.method() { Some(options.solver) } else { None };
        let can_slide = scope.settings.variant.stiff && matches!(solver, Some(Solver::Auto | Solver::Rosenbrock));
        let may_be_stiff = can_slide || solver == Some(Solver::Rosenbrock);
        let layers::Found { switches: state_switches, layers, mixtures, passive } =
            layers::find(scope, &derivatives, &loops, &roots, can_slide);
        (switching.layers, switching.passive) = (layers, passive);
        Self {
            scope,
            derivatives,
            is_quadrature,
            hazards,
            leaping,
            roots,
            time_switches,
            lags: lags.into_iter().collect(),
            state_switches,
            edges,
            switching,
            may_be_stiff,
            mixtures,
        }
    }

    pub fn extremes(&self) -> impl Iterator<Item = &'p Accumulator> + use<'p> {
        extremes(self.scope)
    }

    /// The divisors in these expressions that the continuous states may take through 0.
    pub fn poles(&self, roots: impl IntoIterator<Item = ExprId>) -> BTreeSet<ExprId> {
        let Scope { model, analysis, .. } = self.scope;
        let divisor =
            |id: ExprId| if let Expr::Binary(Binary::Div, _, divisor) = model[id].expr { Some(divisor) } else { None };
        let divisors = self.scope.parts_using(roots, Uses::CONTINUOUS).into_iter().filter_map(divisor);
        let is_switch =
            |divisor| self.state_switches.iter().any(|one| one.kind == Kind::Divisor && one.sides[0] == divisor);
        divisors.filter(|&divisor| analysis.uses(divisor).any(Uses::CONTINUOUS) && !is_switch(divisor)).collect()
    }

    /// The comparisons of continuous states whose outcomes are watched or reported, but for those that the states may
    /// slide on.
    pub fn thresholds(&self) -> impl Iterator<Item = ExprId> {
        let Scope { model, analysis, .. } = self.scope;
        let outputs = model.outputs.iter().map(|output| output.value);
        let watched = self
            .scope
            .parts_using(self.derivatives.iter().chain(&self.roots).copied().chain(outputs), Uses::CONTINUOUS);
        watched
            .into_iter()
            .filter(|&id| self.switching.passive.contains(&id) && !analysis.uses(id).any(Uses::AGGREGATE))
    }

    /// Whether the states slide along the switch of this operation.
    pub fn slides_on(&self, operation: ExprId) -> Bool<'p> {
        self.switching.layers.get(&operation).map_or(self.scope.builder.constant(false), |layer| layer.is_there())
    }

    /// The hazards whose rates may be infinite for an instant.
    pub fn infinite_rates(&self) -> impl Iterator<Item = &Hazard> {
        self.hazards.iter().filter(|hazard| hazard.may_be_infinite(self.scope))
    }

    /// The two sides of a comparison.
    pub fn sides(&self, comparison: ExprId) -> [ExprId; 2] {
        let Expr::Compare(_, left, right) = self.scope.model[comparison].expr else { unreachable!("it has no sides") };
        [left, right]
    }

    /// Whether the states can reach any of the roots by themselves, with no time passing.
    pub fn roots_move(&self) -> bool {
        self.roots.iter().any(|&root| self.scope.analysis.uses(root).any(Uses::CONTINUOUS))
    }

    /// At an instant between steps, with the states as they are.
    pub fn at(&'p self, elapsed: Real<'p>) -> Evaluator<'p> {
        Evaluator::new(self.scope, Mode::Instant(&self.switching), elapsed)
    }

    /// Within a step, with these continuous states.
    pub fn within(&'p self, elapsed: Real<'p>, y: &[Real<'p>]) -> Evaluator<'p> {
        Evaluator::new(self.scope, Mode::Step(&self.switching), elapsed).with_continuous(y)
    }

    /// The right-hand side, without noise.
    pub fn derivatives_at(&self, point: &mut Evaluator<'p>) -> (Vector<'p>, Pending<'p>) {
        let (scope, mut fault) = (self.scope, Pending::NONE);
        let values: Vec<_> = self.derivatives.iter().map(|&id| point.value(id)).collect();
        let plain: Vector = values.iter().map(|value| value.number()).collect();
        let mut derivatives = plain.clone();
        self.mixtures.iter().for_each(|mixture| mixture.correct(point, &plain, &mut derivatives));
        derivatives.iter_mut().for_each(|derivative| *derivative = scope.model.direction() * *derivative);
        self.ignore_infinite_rates(&mut derivatives);
        let is_careful = scope.settings.variant.careful;
        let undefined = if is_careful { point.zeros_over_zeros(&self.derivatives) } else { Vec::new() };
        for (slot, (value, derivative)) in values.into_iter().zip(&derivatives).enumerate() {
            let ((name, equation), is_bad) = (self.equation(slot), !derivative.is_finite() & is_careful);
            let explain = |&is_undefined| {
                scope.status.raise(is_bad & is_undefined, Cause::ZeroOverZero(format!("d/dt {name}")), equation.span)
            };
            fault = fault
                .or(value.fault)
                .or(undefined.get(slot).map_or(Pending::NONE, explain))
                .or(self.blame(slot, is_bad));
        }
        (derivatives, fault)
    }

    /// The gradient of each derivative by one kind of variable. By the continuous states, that is the Jacobian.
    pub fn gradients(&self, point: &mut Evaluator<'p>, by: Uses) -> Vec<Gradient<'p>> {
        let plain = point.gradients(&self.derivatives, by);
        let mut gradients = plain.clone();
        self.mixtures.iter().for_each(|mixture| mixture.correct_gradients(point, by, &plain, &mut gradients));
        for partial in gradients.iter_mut().flat_map(Gradient::values_mut) {
            *partial = self.scope.model.direction() * *partial;
        }
        for hazard in &self.hazards {
            gradients[hazard.slot(self.scope)].values_mut().for_each(|x| *x = hazard.finite_or_zero(self.scope, *x));
        }
        gradients
    }

    pub fn ignore_infinite_rates(&self, by_slot: &mut [Real<'p>]) {
        for hazard in &self.hazards {
            let number = &mut by_slot[hazard.slot(self.scope)];
            *number = hazard.finite_or_zero(self.scope, *number);
        }
    }

    /// The equation in this slot, and its state's name.
    fn equation(&self, slot: usize) -> (&'p str, Equation) {
        let state = &self.scope.model.states[self.scope.states.continuous[slot]];
        (&state.name, state.equation.expect("the state is continuous"))
    }

    /// The fault that the derivative in this slot is not finite.
    pub fn blame(&self, slot: usize, happened: Bool<'p>) -> Pending<'p> {
        let (name, equation) = self.equation(slot);
        self.scope.status.raise(happened, Cause::NotFinite(format!("d/dt {name}")), equation.span)
    }

    /// Where a failure of the whole system is shown.
    pub fn span(&self) -> Span {
        let axis = self.scope.model.time.as_ref().expect("only models with time have methods");
        if self.derivatives.is_empty() { axis.span } else { self.equation(0).1.span }
    }

    /// The fault if any of these values of the continuous states is not finite.
    pub fn not_finite(&self, y: &[Real<'p>]) -> Pending<'p> {
        let Scope { builder, status, settings, .. } = self.scope;
        if settings.variant.careful {
            let blame = |(slot, y): (usize, &Real<'p>)| {
                let (name, equation) = self.equation(slot);
                status.raise(!y.is_finite(), Cause::NotFinite(name.into()), equation.span)
            };
            return y.iter().enumerate().map(blame).collect();
        }
        let all_finite = y.iter().fold(builder.constant(true), |all, y| all & y.is_finite());
        status.raise(!all_finite, Cause::SomeState, self.span())
    }
}

fn extremes<'p>(scope: &'p Scope<'p>) -> impl Iterator<Item = &'p Accumulator> {
    scope.accumulators.iter().filter(|accumulator| matches!(accumulator.store, Store::Extreme { .. }))
}
