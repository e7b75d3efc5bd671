//! How large an error may be, and what that means for the next step.

use super::adaptive::{Attempt, Start};
use super::equations::{Field, step_along};
use crate::ir::{Bool, Real, Var};
use crate::lower::expr::Evaluator;
use crate::lower::replica::Replica;

/// `refined` asks for so much less error.
const REFINEMENT: f64 = 0.1;

pub struct Tolerance<'p> {
    relative: f64,
    absolute: Absolute<'p>,
}

enum Absolute<'p> {
    Given(f64),
    /// A share of each state's largest magnitude so far, so that units do not matter.
    Scaled(Vec<Var<'p, f64>>),
}

impl<'p> Tolerance<'p> {
    pub fn new(replica: &Replica<'p>, rtol: f64, atol: Option<f64>) -> Self {
        let share = if replica.settings.refined { REFINEMENT } else { 1.0 };
        let largest = |&state: &usize| replica.builder.state(&format!("largest_{}", replica.model.states[state].name));
        let scaled = || Absolute::Scaled(replica.continuous.iter().map(largest).collect());
        // Asked for more than the precision has, steps would shrink until their increments were lost.
        let relative = (share * rtol).max(replica.builder.precision().epsilon());
        Self { relative, absolute: atol.map_or_else(scaled, |atol| Absolute::Given(share * atol)) }
    }

    /// The error that each state may have in this attempt, which starts at `point`.
    pub fn allowances(
        &self,
        replica: &Replica<'p>,
        point: &mut Evaluator<'_, 'p>,
        start: &Start<'p>,
        attempt: &mut Attempt<'p>,
    ) -> Vec<Real<'p>> {
        let precision = replica.builder.precision();
        let least = precision.pick(1e-35, 1e-60);
        let absolute: Vec<_> = match &self.absolute {
            &Absolute::Given(atol) => vec![replica.builder.constant(atol.max(least)); start.y.len()],
            Absolute::Scaled(largest) => {
                let magnitudes = point.magnitudes(&replica.slope_expressions());
                let scaled = |(i, magnitude): (usize, Real<'p>)| {
                    largest[i].set(largest[i].get().max(start.y[i].abs()));
                    // No step can beat the rounding in a slope whose terms cancel.
                    let rounding = precision.epsilon() * attempt.sensitivity[i] * magnitude;
                    let is_at_rest = hold_at_zero(i, start, attempt, rounding);
                    (self.relative / 1000.0 * largest[i].get() + is_at_rest.select(0.0, rounding)).max(least)
                };
                magnitudes.into_iter().enumerate().map(scaled).collect()
            }
        };
        let sizes = attempt.segment.paths.iter().map(|path| path.from.abs().max(path.to.abs()));
        sizes.zip(absolute).map(|(size, absolute)| self.relative * size + absolute).collect()
    }
}

/// A state that leaves 0 with a jolt or a kink has the same relative error at any step, and may even start the
/// wrong way. So it stays at 0 through a step as short as the clock resolves, or in which it moves by no more
/// than rounding. Returns whether it began the step at rest.
fn hold_at_zero<'p>(slot: usize, start: &Start<'p>, attempt: &mut Attempt<'p>, rounding: Real<'p>) -> Bool<'p> {
    let is_brief = start.h.le(attempt.segment.resolution());
    let path = &mut attempt.segment.paths[slot];
    let (is_zero, is_still) = (path.from.eq(0.0), start.slopes[slot].eq(0.0));
    let stays = is_zero & is_still.select(is_brief, path.to.abs().le(8.0 * rounding));
    let held = |value: Real<'p>| stays.select(0.0, value);
    (path.to, attempt.errors[slot]) = (held(path.to), held(attempt.errors[slot]));
    path.bends = path.bends.map(|bends| bends.map(held));
    is_zero & is_still
}

pub fn mean_square<'p>(values: &[Real<'p>], scales: &[Real<'p>]) -> Real<'p> {
    let squares = values.iter().zip(scales).map(|(&value, &scale)| (value / scale) * (value / scale));
    squares.reduce(|sum, square| sum + square).expect("there is an equation") * (1.0 / values.len() as f64)
}

/// What to multiply the step by, when the error goes as the step to this power.
pub fn growth(mean_square: Real, order: u32) -> Real {
    const SAFETY: f64 = 0.9;
    const LEAST: f64 = 0.2;
    const MOST: f64 = 10.0;
    // A float's bits are a logarithm to within 6%, which is all that a controller needs.
    let (one, octave) = mean_square.precision().pick((0x3f80_0000, 1 << 23), (0x3ff0_0000, 1 << 20));
    let power = -0.5 / f64::from(order);
    let shift = f64::from(one) * (1.0 - power) + f64::from(octave) * (SAFETY.log2() + 0.05);
    // The bits of a NaN are those of a huge error, once its sign is gone.
    let logarithm = (mean_square.high_bits() & 0x7fff_ffff).to_real();
    Real::from_bits((power * logarithm + shift).to_int(), 0).max(LEAST).min(MOST)
}

/// A first step in which neither the states nor their slopes change much. It must err on the short side:
/// far too long a step has an error estimate of no meaning, which now and then is small.
pub fn first_step<'p>(replica: &Replica<'p>, span: Real<'p>) -> Real<'p> {
    let (builder, y) = (replica.builder, replica.continuous_values());
    let slopes = Field::new(replica).slopes(builder.constant(0.0), &y);
    let h = y.iter().zip(&slopes).fold(span.is_finite().select(0.01 * span, 1.0), |h, (&y, &slope)| {
        let lifetime = 0.05 * (y / slope).abs();
        (lifetime.is_finite() & lifetime.gt(1e-9 * h)).select(h.min(lifetime), h)
    });
    let size = |vector: &mut dyn Iterator<Item = Real<'p>>| vector.fold(builder.constant(0.0), |sum, x| sum + x.abs());
    let (h, speed) = (builder.local("first_step", h), size(&mut slopes.iter().copied()));
    builder.repeat_while(speed.gt(0.0), 12, || {
        let later = Field::new(replica).slopes(h.get(), &step_along(&y, h.get(), &slopes));
        let change = size(&mut later.iter().zip(&slopes).map(|(&later, &now)| later - now));
        let is_too_long = !change.is_finite() | change.gt(0.25 * speed);
        h.set_if(is_too_long, 0.2 * h.get());
        is_too_long
    });
    h.get()
}
