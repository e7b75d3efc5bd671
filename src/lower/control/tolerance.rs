//! How large an error each state may have: `rtol` times its size, and a floor.

use crate::ir::{Bool, Precision, Real, Var};
use crate::lang::model::{Adaptive, ExprId};
use crate::lower::expr::{Uses, least_resolved};
use crate::lower::invariant::Invariant;
use crate::lower::method::{Attempt, DenseOutput, ERROR_SAFETY, Interpolant, Stage, Start};
use crate::lower::settings::Finer;
use crate::lower::system::{DENSE_ROUNDINGS, Decay, DecayClass, System, Vector};

/// With each decade of refinement, states are followed so much further towards 0.
const DEEPER: f64 = 1e-40;
/// Without an `atol`, a state's error is relative down to this share of its usual size.
const RELATIVE_DOWN_TO: f64 = 1e-3;
/// The run that measures an `atol` has one of at most this share of each state's largest magnitude.
const OF_PEAK: f64 = 1e-5;
/// The shortest step has the floors of this tolerance at the least.
const USUAL_RTOL: f64 = 1e-6;
/// A state's size counts for no more than so many times its distance from a threshold.
const GAPS: f64 = 10.0;
/// A state is at rest if a step moves it by no more than so many tolerances.
const AT_REST: f64 = 32.0;

pub struct Tolerance<'p> {
    system: &'p System<'p>,
    run_length: Invariant<'p, f64>,
    rtol: f64,
    atol: Option<f64>,
    /// By slot, if there is no `atol`. Floors that follow the states make units not matter.
    histories: Vec<History<'p>>,
    /// By slot, if an `atol` is being measured: the largest magnitude so far.
    peaks: Vec<Var<'p, f64>>,
}

/// What a state has been.
struct History<'p> {
    largest: Var<'p, f64>,
    lowest: Var<'p, f64>,
    highest: Var<'p, f64>,
    decay: Decay,
}

/// The errors that one attempt may have, by slot.
pub struct Scales<'p> {
    pub rtol: f64,
    pub total: Vector<'p>,
    /// The part that a state has however small it is.
    pub floors: Vector<'p>,
    /// The error that no step can get below, since the derivative is rounded.
    pub roundings: Vector<'p>,
    /// Empty under an `atol`.
    pub decays: Vec<Decay>,
}

impl<'p> Scales<'p> {
    /// Counts the errors of the dense output among those of the attempt, as far as they are more than its rounding.
    pub fn add_dense_errors(&self, attempt: &mut Attempt<'p>) {
        let dense_errors = attempt.dense.errors.iter_mut().flatten();
        for ((error, within), &rounding) in attempt.errors.iter_mut().zip(dense_errors).zip(&self.roundings) {
            let (at_end, between) = (error.abs(), within.abs());
            (*error, *within) =
                (at_end.max_or_nan(between - DENSE_ROUNDINGS * rounding), between.max(at_end + rounding));
        }
    }
}

impl<'p> Tolerance<'p> {
    pub fn new(system: &'p System<'p>, Adaptive { rtol, atol, .. }: Adaptive, run_length: Invariant<'p, f64>) -> Self {
        let scope = system.scope;
        let history = |&state: &usize| {
            let variable = |role| scope.builder.state(&format!("{role}_{}", scope.model.states[state].name));
            let [largest, lowest, highest] = ["largest", "lowest", "highest"].map(variable);
            History { largest, lowest, highest, decay: Decay::of(scope, state) }
        };
        let histories = scope.states.continuous.iter().filter(|_| atol.is_none()).map(history).collect();
        // Asked for more than the precision has, steps would shrink until their increments were lost.
        let rtol = rtol.max(scope.builder.precision().epsilon());
        let is_measured = atol.is_some() && scope.settings.variant.finer >= Finer::Atol;
        let peaks = system.derivatives.iter().filter(|_| is_measured).map(|_| scope.builder.state("peak")).collect();
        Self { system, run_length, rtol, atol, histories, peaks }
    }

    /// The states have come to these values. Those of a runaway say nothing of their usual size.
    pub fn remember(&self, y: &[Real<'p>], is_runaway: Bool<'p>) {
        self.peaks.iter().zip(y).for_each(|(peak, y)| peak.set(peak.get().max(y.abs())));
        for (History { largest, lowest, highest, .. }, &y) in self.histories.iter().zip(y) {
            let y = is_runaway.select(0.0, y);
            largest.set(largest.get().max(y.abs()));
            lowest.set(lowest.get().min(y));
            highest.set(highest.get().max(y));
        }
    }

    /// Rounding is taken at the `last` stage. At an end that has gone astray it would be huge, and let the step pass.
    pub fn scales(&self, start: &Start<'p>, attempt: &Attempt<'p>, last: &Stage<'p>) -> Scales<'p> {
        let (system, builder, slots) = (self.system, start.h.builder(), 0..start.y.len());
        let jumps = system.unresolved_jumps([(start.time, &start.y), (last.time, &last.y)]);
        let mut roundings: Vector =
            jumps.into_iter().map(|jump| if jump.known().is_some() { jump } else { 2.0 * start.h * jump }).collect();
        let plus = |a: Real<'p>, b: Real<'p>| if a.known() == Some(0.0) { b } else { a + b };
        let of_terms = || {
            let (grain, sensitivity) = (self.rtol * RELATIVE_DOWN_TO, &attempt.sensitivity);
            let own = system.roundings(&mut system.within(last.time, &last.y), sensitivity, grain);
            let inherited = system.inherited_roundings(&mut system.within(start.time, &start.y), sensitivity);
            Vec::from_iter(inherited.into_iter().zip(own).map(|(inherited, own)| plus(inherited, own)))
        };
        let floors: Vector = match self.atol.map(|atol| atol.max(least_resolved(builder.precision()))) {
            Some(atol) if self.peaks.is_empty() => roundings.iter().map(|&jump| jump + atol).collect(),
            // An `atol` may dwarf a state, and so may its hundredth. Then both runs would take the same steps.
            Some(atol) => {
                let floor = |(slot, terms): (usize, Real<'p>)| {
                    let peak = self.peaks[slot].get().max(start.y[slot].abs());
                    let is_free = peak.eq(0.0) | attempt.dense.is_min_step();
                    roundings[slot] + is_free.select(atol, (OF_PEAK * peak + terms).min(atol))
                };
                of_terms().into_iter().enumerate().map(floor).collect()
            }
            None => {
                roundings = roundings.into_iter().zip(of_terms()).map(|(jump, terms)| plus(jump, terms)).collect();
                slots.map(|slot| self.floor(slot, start, attempt, roundings[slot])).collect()
            }
        };
        let total = |(slot, size): (usize, Real<'p>)| {
            let scale = self.rtol * size + floors[slot];
            attempt.coupled_rounding.as_ref().map_or(scale, |coupled| scale + coupled[slot])
        };
        let mut total: Vector = self.sizes(&attempt.dense).into_iter().enumerate().map(total).collect();
        // A step from an infinite rate has a hundred times the error that it shows. The shortest must pass all the same.
        for slot in system.infinite_rates().map(|hazard| hazard.slot(system.scope)) {
            let scale = start.derivatives[slot].eq(0.0).select(0.01 * total[slot], total[slot]);
            total[slot] = start.h.le(1e-12 * start.time).select(1.0, scale);
        }
        Scales {
            rtol: self.rtol,
            total,
            floors,
            roundings,
            decays: self.histories.iter().map(|one| one.decay).collect(),
        }
    }

    /// Notes how much of each state that is at rest may be error. A state that nears a limit then never seems to pass it.
    pub fn note_uncertainties(&self, attempt: &Attempt<'p>, scales: &Scales<'p>) {
        for (slot, uncertainty) in self.system.switching.uncertainties.iter().enumerate() {
            let (&Interpolant { from, to, .. }, error) =
                (&attempt.dense.interpolants[slot], attempt.errors[slot].abs());
            let note = || {
                let rounding = error.gt(0.0).select(0.5 * to.precision().epsilon() * to.abs(), 0.0);
                // The errors of a state that dies away die with it.
                let kept = uncertainty.get() * to.abs().lt(from.abs()).select((to / from).abs(), 1.0);
                uncertainty.set(kept.max(ERROR_SAFETY * error.max(rounding)));
            };
            // Near a threshold the tolerance may be no more than the last digit, by many of which a state at rest wavers.
            let least =
                if self.atol.is_none() { 8.0 * to.precision().epsilon() * to.abs() } else { scales.total[slot] };
            let is_at_rest = (to - from).abs().le(AT_REST * scales.total[slot].max(least));
            to.builder().branch(is_at_rest, note, || uncertainty.set(0.0));
        }
    }

    /// By slot, what `rtol` is a share of. That is the state's magnitude, unless it is far nearer to a threshold than to
    /// 0, as a temperature in kelvins may be.
    fn sizes(&self, dense: &DenseOutput<'p>) -> Vector<'p> {
        let (system, epsilon, mut ends) = (self.system, dense.length.precision().epsilon(), dense.ends(self.system));
        let own: Vector = dense.interpolants.iter().map(|state| state.from.abs().max(state.to.abs())).collect();
        let (mut sizes, least) = (own.clone(), RELATIVE_DOWN_TO.max(epsilon / self.rtol));
        let is_of_sign = |sides: [ExprId; 2]| {
            sides.contains(&ExprId::ZERO) && sides.iter().any(|&side| system.scope.slot_of(side).is_some())
        };
        for id in system.thresholds().filter(|&id| self.atol.is_none() && !is_of_sign(system.sides(id))) {
            let [first, last] = ends.each_mut().map(|end| end.gap(system.sides(id)).abs());
            for (slot, partial) in ends[0].gap_gradient(system.sides(id), Uses::CONTINUOUS) {
                let size = (GAPS * first.max(last) / partial.abs()).max(least * own[slot]);
                sizes[slot] = size.lt(sizes[slot]).select(size, sizes[slot]);
            }
        }
        sizes
    }

    fn floor(&self, slot: usize, start: &Start<'p>, attempt: &Attempt<'p>, rounding: Real<'p>) -> Real<'p> {
        let (precision, may_regrow) = (start.h.precision(), self.histories[slot].decay.class == DecayClass::MayRegrow);
        // One that may grow back is followed nearly until it underflows.
        let (lowest, depth) =
            (precision.pick(1e-35, 1e-290), DEEPER.powi(self.system.scope.settings.variant.decades().into()));
        let usual = if may_regrow { lowest } else { least_resolved(precision) };
        // A state on its way up from 0 has nothing to lose down there.
        let has_been_large =
            self.histories[slot].largest.get().gt(usual / DEEPER) & (depth * usual < usual && usual > lowest);
        let least = has_been_large.select(f64::max(depth * usual, lowest), usual);
        let is_at_rest = start.y[slot].eq(0.0) & start.derivatives[slot].eq(0.0);
        // However tight the tolerance, the shortest step must get across a jump.
        let rtol = attempt.dense.is_min_step().select(self.rtol.max(USUAL_RTOL), self.rtol);
        rtol * RELATIVE_DOWN_TO * self.usual_size(slot, start, attempt) + is_at_rest.select(least, rounding + least)
    }

    /// In f32 that is a state's largest magnitude, unless it plainly may regrow. f64 follows every state far lower, in
    /// case it does or is tested. The pilot compares the two, so a study pays for that only where it changes a result.
    fn usual_size(&self, slot: usize, start: &Start<'p>, attempt: &Attempt<'p>) -> Real<'p> {
        /// A state that swings about 0 may be the echo of others' rounding. This leaves it the margin that f32 does.
        const SWINGING: f64 = f64::EPSILON / f32::EPSILON as f64;
        /// A decay by so many factors of e within the run is over at once.
        const SUDDEN: f64 = 1e4;
        let (History { largest, lowest, highest, decay }, precision) = (&self.histories[slot], start.h.precision());
        // At a kink or a jump, the relative error is the same at any step.
        let is_min_step = attempt.dense.is_min_step();
        if precision == Precision::F32 {
            return (is_min_step | (decay.class != DecayClass::MayRegrow)).select(largest.get(), 0.0);
        }
        let (below, above, length) = (-lowest.get(), highest.get(), self.run_length.get());
        let swings = above.min(below).gt(1e10 * least_resolved(precision));
        let is_sudden = length.is_finite() & (start.derivatives[slot] * length).abs().gt(SUDDEN * start.y[slot].abs());
        let vanishes = is_sudden & (decay.class == DecayClass::Final && attempt.is_l_stable);
        // Nothing need damp a swing within a layer, which is far too fast to follow.
        let slides =
            start.h.builder().any(self.system.state_switches.iter().map(|switch| self.system.slides_on(switch.id)));
        above.max(below) * (is_min_step | vanishes | swings & slides).select(1.0, swings.select(SWINGING, 0.0))
    }
}
