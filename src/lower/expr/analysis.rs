//! What can be known of each expression before it runs, so that a model pays only for what it uses.

use std::ops::BitOr;

use super::finiteness::{Finiteness, finiteness};
use super::functions;
use crate::lang::Model;
use crate::lang::model::{Binary, Due, Expr, ExprId, Handler, Kinetics, Observable, Statement, Stream, Trigger, Unary};
use crate::lang::operands::statements;

/// A set of the things that make a value change during a run.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Uses(u8);

impl Uses {
    pub const NOTHING: Self = Self(0);
    /// What only handlers change.
    pub const HELD: Self = Self(1);
    pub const TIME: Self = Self(2);
    pub const CONTINUOUS: Self = Self(4);
    pub const NOISE: Self = Self(8);
    pub const AGGREGATE: Self = Self(16);
    /// What changes between events.
    pub const FLOWING: Self = Self(Self::TIME.0 | Self::CONTINUOUS.0);

    pub fn any(self, of: Self) -> bool {
        self.0 & of.0 != 0
    }
}

impl BitOr for Uses {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// How much the last bit of a value matters.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rounding {
    /// It only flows smoothly into a derivative.
    #[default]
    Smooth,
    /// It goes under a root or the like, where a difference of equals must not turn negative.
    Sign,
    /// It is compared, rounded, stored or reported.
    Exact,
}

#[derive(Clone, Copy)]
struct Traits {
    is_nonnegative: bool,
    may_overflow: bool,
    degree: f64,
}

pub struct Analysis {
    uses: Vec<Uses>,
    finiteness: Vec<Finiteness>,
    traits: Vec<Traits>,
    rounding: Vec<Rounding>,
}

impl Analysis {
    pub fn of(model: &Model) -> Self {
        let uses = uses(model);
        Self { finiteness: finiteness(model), traits: traits(model, &uses), rounding: rounding(model), uses }
    }

    pub fn uses(&self, id: ExprId) -> Uses {
        self.uses[id.0 as usize]
    }

    pub fn may_be_nan(&self, id: ExprId) -> bool {
        self.finiteness[id.0 as usize] == Finiteness::Nan
    }

    pub fn is_finite(&self, id: ExprId) -> bool {
        self.finiteness[id.0 as usize] == Finiteness::Finite
    }

    /// Whether it has an exponential or a quotient within it, which may be infinite at quite ordinary values.
    pub fn may_overflow(&self, id: ExprId) -> bool {
        self.traits[id.0 as usize].may_overflow
    }

    /// Its degree as a polynomial in what changes between events. Any other function of that counts as a variable.
    pub fn degree(&self, id: ExprId) -> f64 {
        self.traits[id.0 as usize].degree
    }

    /// Whether it is a sum of multiples of the continuous states and the time, between events.
    pub fn is_affine(&self, model: &Model, root: ExprId) -> bool {
        let is_steady = |id| !self.uses(id).any(Uses::FLOWING);
        model.reachable([root], is_steady).into_iter().all(|id| match model[id].expr {
            Expr::State(_) | Expr::Time | Expr::Unary(Unary::Neg, _) | Expr::Binary(Binary::Add | Binary::Sub, ..) => {
                true
            }
            Expr::Binary(Binary::Mul, a, b) => is_steady(a) || is_steady(b),
            Expr::Binary(Binary::Div, _, divisor) => is_steady(divisor),
            _ => false,
        })
    }

    /// Whether it is a function whose argument may leave its domain between events.
    pub fn has_edge(&self, model: &Model, id: ExprId) -> bool {
        let Some((lo, hi)) = functions::domain(&model[id].expr) else { return false };
        let operands = model.operands(&model[id].expr);
        let is_whole = |&power: &ExprId| matches!(model[power].expr, Expr::Number(power) if power.fract() == 0.0);
        let is_safe = self.traits[operands[0].0 as usize].is_nonnegative && lo <= 0.0 && hi.is_infinite();
        self.uses(operands[0]).any(Uses::FLOWING) && !is_safe && !operands.get(1).is_some_and(is_whole)
    }

    /// For each calendar, whether its records leave in the order in which they came, as they do if they all have the
    /// same delay.
    pub fn are_in_order(&self, model: &Model) -> Vec<bool> {
        let (mut in_order, mut delays) = (vec![true; model.containers.len()], vec![None; model.containers.len()]);
        for statement in statements(&model.handlers) {
            let Statement::Schedule { calendar, due, .. } = *statement else { continue };
            in_order[calendar] &= match model.as_delay(due) {
                Due::After(delay) if self.uses(delay) == Uses::NOTHING => {
                    *delays[calendar].get_or_insert(delay) == delay
                }
                _ => false,
            };
        }
        in_order
    }

    pub fn rounding(&self, id: ExprId) -> Rounding {
        self.rounding[id.0 as usize]
    }

    /// The largest expressions that are fixed for a replica and cost more to repeat than to keep.
    pub fn worth_hoisting(&self, model: &Model) -> Vec<ExprId> {
        let mut costly = Vec::with_capacity(model.nodes.len());
        let mut used_later: Vec<_> = model.states.iter().filter_map(|state| Some(state.equation?.derivative)).collect();
        for ((node, uses), id) in model.nodes.iter().zip(&self.uses).zip(0..) {
            // Only `init` can read the replica's number.
            used_later.extend(matches!(node.expr, Expr::Replica | Expr::Subject).then_some(ExprId(id)));
            let operands = model.operands(&node.expr);
            let by_itself = match node.expr {
                Expr::Unary(op, _) => !matches!(op, Unary::Neg | Unary::Abs),
                Expr::Binary(Binary::Div, _, divisor) => !matches!(model[divisor].expr, Expr::Number(_)),
                Expr::Binary(op, ..) => matches!(op, Binary::Mod | Binary::Pow | Binary::Atan2 | Binary::Hypot),
                Expr::Draw(_) | Expr::Replica | Expr::Element { .. } | Expr::Table(..) | Expr::Grid(..) => true,
                Expr::Subject | Expr::Lookup(..) => true,
                _ => false,
            };
            costly.push(by_itself || operands.iter().any(|operand| costly[operand.0 as usize]));
            if *uses != Uses::NOTHING {
                used_later.extend(operands);
            }
        }
        used_later.retain(|&id| self.uses(id) == Uses::NOTHING && costly[id.0 as usize]);
        used_later.sort_unstable();
        used_later.dedup();
        used_later
    }
}

fn uses(model: &Model) -> Vec<Uses> {
    let mut uses: Vec<Uses> = Vec::with_capacity(model.nodes.len());
    for node in &model.nodes {
        let own = match node.expr {
            Expr::State(state) if model.states[state].equation.is_some() => Uses::CONTINUOUS,
            Expr::State(_) | Expr::Local(_) | Expr::Count(_) | Expr::Field { .. } | Expr::Running => Uses::HELD,
            Expr::Remaining(_) => Uses::HELD | Uses::TIME,
            Expr::Draw(ref draw) if !matches!(draw.stream, Stream::Named(_)) => Uses::HELD,
            Expr::Time => Uses::TIME,
            Expr::Noise(_) => Uses::NOISE,
            Expr::Aggregate(_) => Uses::AGGREGATE,
            _ => Uses::NOTHING,
        };
        uses.push(model.operands(&node.expr).iter().fold(own, |all, operand| all | uses[operand.0 as usize]));
    }
    uses
}

fn traits(model: &Model, uses: &[Uses]) -> Vec<Traits> {
    let mut traits: Vec<Traits> = Vec::with_capacity(model.nodes.len());
    for (node, own) in model.nodes.iter().zip(uses) {
        let of = |id: ExprId| traits[id.0 as usize].is_nonnegative;
        let is_nonnegative = match node.expr {
            Expr::Number(number) => number >= 0.0,
            Expr::Unary(Unary::Abs | Unary::Magnitude | Unary::Sqrt | Unary::Exp | Unary::Cosh, _)
            | Expr::Binary(Binary::Hypot, ..) => true,
            Expr::Binary(Binary::Mul, a, b) if a == b => true,
            Expr::Binary(Binary::Pow, base, power) => of(base) || model.natural(power).is_some_and(|n| n % 2.0 == 0.0),
            Expr::Binary(Binary::Add | Binary::Mul | Binary::Div | Binary::Min, a, b) | Expr::If(_, a, b) => {
                of(a) && of(b)
            }
            Expr::Binary(Binary::Max, a, b) => of(a) || of(b),
            _ => false,
        };
        let overflows = match node.expr {
            Expr::Unary(op, _) => matches!(op, Unary::Exp | Unary::Expm1 | Unary::Sinh | Unary::Cosh | Unary::Exprel),
            // The power of a steep Hill function counts too.
            Expr::Binary(Binary::Pow, _, power) => !matches!(model[power].expr, Expr::Number(-4.0..=4.0)),
            Expr::Binary(Binary::Div, _, divisor) => uses[divisor.0 as usize].any(Uses::FLOWING),
            _ => false,
        };
        let degree_of = |id: ExprId| traits[id.0 as usize].degree;
        let degree = match node.expr {
            _ if !own.any(Uses::FLOWING) => 0.0,
            Expr::Unary(Unary::Neg, a) | Expr::Binary(Binary::Div, a, _) => degree_of(a).max(1.0),
            Expr::Binary(Binary::Add | Binary::Sub, a, b) => degree_of(a).max(degree_of(b)),
            Expr::Binary(Binary::Mul, a, b) => degree_of(a) + degree_of(b),
            Expr::Binary(Binary::Pow, base, power) => degree_of(base).max(1.0) * model.natural(power).unwrap_or(1.0),
            _ => 1.0,
        };
        let has_one = node.expr.own_operands().iter().any(|operand| traits[operand.0 as usize].may_overflow);
        traits.push(Traits { is_nonnegative, may_overflow: overflows || has_one, degree });
    }
    traits
}

fn rounding(model: &Model) -> Vec<Rounding> {
    let mut rounding = vec![Rounding::Smooth; model.nodes.len()];
    let observables = model.outputs.iter().chain(model.traces.iter().map(|trace| &trace.observable));
    let exact = (model.inputs.iter().map(|input| input.value))
        .chain(model.states.iter().map(|state| state.initial))
        .chain(observables.flat_map(Observable::nodes))
        .chain(statements(&model.handlers).flat_map(Statement::own_nodes))
        .chain(model.handlers.iter().flat_map(|handler| handler.trigger.nodes()))
        .chain(model.time.iter().map(|axis| axis.length));
    // A rate such as 1 − n / N must be 0 where it ends, and not a little less.
    let rate = |handler: &Handler| if let Trigger::Rate(rate) = handler.trigger { Some(rate) } else { None };
    let reactions = model.network.iter().filter(|it| it.kinetics != Kinetics::Ode).flat_map(|it| &it.reactions);
    let in_rates =
        model.reachable(model.handlers.iter().filter_map(rate).chain(reactions.map(|it| it.rate)), |_| false);
    let differences = in_rates.into_iter().filter(|&id| matches!(model[id].expr, Expr::Binary(Binary::Sub, ..)));
    for id in exact.chain(differences) {
        rounding[id.0 as usize] = Rounding::Exact;
    }
    for (index, node) in model.nodes.iter().enumerate().rev() {
        let demanded = match node.expr {
            Expr::Unary(Unary::Floor | Unary::Ceil | Unary::Round, _)
            | Expr::Binary(Binary::Mod, ..)
            | Expr::Compare(..) => Rounding::Exact,
            Expr::Unary(Unary::Sqrt | Unary::Log | Unary::Asin | Unary::Acos | Unary::Acosh, _) => Rounding::Sign,
            Expr::Binary(Binary::Pow, _, exponent) if model.natural(exponent).is_none() => Rounding::Sign,
            Expr::Element { index, .. } => {
                rounding[index.0 as usize] = Rounding::Exact;
                Rounding::Smooth
            }
            _ => Rounding::Smooth,
        };
        for operand in model.operands(&node.expr) {
            rounding[operand.0 as usize] = rounding[operand.0 as usize].max(rounding[index]).max(demanded);
        }
    }
    rounding
}
