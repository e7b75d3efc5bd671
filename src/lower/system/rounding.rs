//! How much of each derivative is rounding.

use rustc_hash::FxHashSet;

use super::{System, Vector};
use crate::ir::Real;
use crate::lang::model::{Binary, Expr, ExprId, Unary};
use crate::lower::expr::{Evaluator, Uses};

/// Stages and dense output magnify the rounding of the derivatives by up to so much.
pub const DENSE_ROUNDINGS: f64 = 16.0;

impl<'p> System<'p> {
    /// By slot, how far that moves each state at this point, given how far an error in its derivative does. The states are
    /// known to a share `grain` of their sizes.
    pub fn roundings(&self, point: &mut Evaluator<'p>, sensitivity: &[Real<'p>], grain: f64) -> Vector<'p> {
        let (scope, roundoff) = (self.scope, 0.5 * self.scope.builder.precision().epsilon());
        let grain = grain.max(roundoff);
        let mut own = point.magnitudes(&self.derivatives, grain);
        self.ignore_infinite_rates(&mut own);
        // A state that is driven by the rounding of terms in time passes that on.
        let sizes: Vector = scope.states.continuous.iter().map(|&state| point.state(state).abs()).collect();
        let is_driven = |slot: usize| scope.analysis.uses(self.derivatives[slot]).any(Uses::TIME);
        let driven = |slot: usize, magnification: f64| {
            is_driven(slot).then(|| sizes[slot] + magnification * sensitivity[slot] * own[slot])
        };
        let [plain, magnified] =
            [1.0, DENSE_ROUNDINGS].map(|by| point.magnitudes_given(&self.derivatives, grain, |slot| driven(slot, by)));
        // Others feel it through the stages. A driven state must not magnify its own.
        let mut passed_on: Vector =
            (0..sizes.len()).map(|i| if is_driven(i) { plain[i] } else { magnified[i] }).collect();
        self.ignore_infinite_rates(&mut passed_on);
        let rounding = |slot: usize| {
            if self.is_quadrature[slot] && scope.analysis.uses(self.derivatives[slot]).any(Uses::CONTINUOUS) {
                // What cancels in a mere integral of the states may leave only their errors.
                let sides = [self.derivatives[slot], ExprId::ZERO];
                let residue = point.propagated(sides, |state| driven(state, DENSE_ROUNDINGS).unwrap_or(sizes[state]));
                let residue = residue.lt(passed_on[slot]).select(residue, passed_on[slot]);
                return sensitivity[slot] * (roundoff * own[slot]).max(grain * residue);
            }
            // With less than two roundings, noise would make steps shrink more often than grow.
            let [own, all] =
                [own[slot], passed_on[slot]].map(|magnitude| 2.0 * roundoff * sensitivity[slot] * magnitude);
            // In an unstable step what is passed on outgrows even the errors, and would let the step pass.
            if all.is(own) { own } else { all.is_finite().select(all.min(own + sizes[slot]), own) }
        };
        (0..sizes.len()).map(rounding).collect()
    }

    /// By slot, how far the rounding of opposed offsets moves the states of the cascade that they fill. It never goes back up,
    /// to feed on itself. The point must be the start of a step: at one that has gone astray, it would let the step pass.
    pub fn inherited_roundings(&self, start: &mut Evaluator<'p>, sensitivity: &[Real<'p>]) -> Vector<'p> {
        let (scope, epsilon) = (self.scope, self.scope.builder.precision().epsilon());
        let mut roundings = vec![scope.builder.constant(0.0); self.derivatives.len()];
        let mut magnitudes = vec![None; roundings.len()];
        for (depth, tier) in self.cascade_from_offsets().iter().enumerate() {
            let derivatives = Vec::from_iter(tier.iter().map(|&slot| self.derivatives[slot]));
            let own = start.magnitudes(&derivatives, 0.0);
            let felt = start.magnitudes_given(&derivatives, 0.0, |slot| magnitudes[slot]);
            for ((&slot, own), felt) in tier.iter().zip(own).zip(felt) {
                let excess = if depth == 0 { DENSE_ROUNDINGS * own } else { (felt - own).abs() };
                let moved = excess.is_finite().select(sensitivity[slot] * excess, 0.0);
                magnitudes[slot] = Some(start.state(scope.states.continuous[slot]).abs() + moved);
                if depth > 0 {
                    roundings[slot] = epsilon * moved;
                }
            }
        }
        roundings
    }

    /// The slots whose derivatives have opposed offsets, then those that use them, and so on. Each is in one tier at most.
    fn cascade_from_offsets(&self) -> Vec<Vec<usize>> {
        let (scope, opposed) = (self.scope, self.parts_with_opposed_offsets());
        let (mut tier, rest): (Vec<_>, Vec<_>) =
            (0..self.derivatives.len()).partition(|&slot| opposed.contains(&self.derivatives[slot]));
        let mut users = vec![Vec::new(); self.derivatives.len()];
        for user in rest.into_iter().filter(|_| !tier.is_empty()) {
            let parts = scope.parts_using([self.derivatives[user]], Uses::CONTINUOUS);
            parts.into_iter().filter_map(|id| scope.slot_of(id)).for_each(|slot| users[slot].push(user));
        }
        let (mut tiers, mut seen) = (Vec::new(), FxHashSet::default());
        while !tier.is_empty() {
            let next = tier.iter().flat_map(|&slot| &users[slot]).copied().filter(|&user| seen.insert(user)).collect();
            tiers.push(std::mem::replace(&mut tier, next));
        }
        tiers
    }

    /// The parts of the derivatives with a sum of two terms that are not 0 where the states are, as `1 - exp(-x)` is.
    /// Its rounding does not shrink with the states, and may be all that there is of one that starts from 0.
    fn parts_with_opposed_offsets(&self) -> FxHashSet<ExprId> {
        let model = self.scope.model;
        let (mut vanishing, mut found) = (FxHashSet::from_iter([ExprId::ZERO]), FxHashSet::default());
        for id in self.scope.parts_using(self.derivatives.iter().copied(), Uses::CONTINUOUS) {
            let (expr, vanishes) = (&model[id].expr, |id| vanishing.contains(&id));
            let is_opposed =
                matches!(*expr, Expr::Binary(Binary::Add | Binary::Sub, a, b) if !vanishes(a) && !vanishes(b));
            if is_opposed || model.operands(expr).iter().any(|operand| found.contains(operand)) {
                found.insert(id);
            }
            let is_vanishing = match *expr {
                Expr::State(_) => true,
                Expr::Unary(Unary::Exp | Unary::Cos | Unary::Cosh, _) => false,
                Expr::Unary(_, a) | Expr::Binary(Binary::Div | Binary::Pow, a, _) => vanishes(a),
                Expr::Binary(Binary::Mul, a, b) => vanishes(a) || vanishes(b),
                Expr::Binary(_, a, b) | Expr::If(_, a, b) => vanishes(a) && vanishes(b),
                _ => false,
            };
            vanishing.extend(is_vanishing.then_some(id));
        }
        found
    }

    /// By slot, how far each derivative jumps between two points, at comparisons whose sides differ there by no more than
    /// their rounding. No step can place such a jump any better.
    pub fn unresolved_jumps(&'p self, [first, last]: [(Real<'p>, &[Real<'p>]); 2]) -> Vector<'p> {
        const ROUNDINGS: f64 = 16.0;
        let (scope, builder) = (self.scope, self.scope.builder);
        let [mut before, mut after] = [first, last].map(|(time, y)| self.within(time, y));
        let mut comparisons = scope.parts_using(self.derivatives.iter().copied(), Uses::CONTINUOUS);
        comparisons.retain(|&id| matches!(scope.model[id].expr, Expr::Compare(..)));
        // On a switch that has a layer, the states hop or slide instead.
        comparisons.retain(|id| !self.switching.layers.contains_key(id));
        let flips: Vec<_> = comparisons.iter().map(|&id| before.holds(id).0 ^ after.holds(id).0).collect();
        let jumps: Vec<_> = self.derivatives.iter().map(|_| builder.local("jump", 0.0)).collect();
        builder.when(builder.any(flips.iter().copied()), || {
            let mut flipped = self.within(first.0, first.1);
            for (&id, &flips) in comparisons.iter().zip(&flips) {
                let (sides, epsilon) = (self.sides(id), builder.precision().epsilon());
                let rounding = ROUNDINGS * epsilon * builder.sum(before.magnitudes(&sides, 0.0));
                let is_unresolved = flips & (after.gap(sides) - before.gap(sides)).abs().le(rounding);
                flipped.assume(id, |holds| holds ^ is_unresolved);
            }
            for (jump, &derivative) in jumps.iter().zip(&self.derivatives) {
                let [new, old] = [&mut flipped, &mut before].map(|point| point.value(derivative).number());
                jump.set_if((new - old).is_finite() & !new.is(old), (new - old).abs());
            }
        });
        jumps.iter().map(|jump| jump.get()).collect()
    }
}
