//! Step control. Each replica limits its step, attempts it, projects it, estimates the error, and accepts or rejects it.

mod collapse;
mod delays;
mod fsal;
mod guard;
mod leap_size;
mod projection;
mod sliding;
mod step_size;
mod stiffness;
mod tolerance;

pub use self::leap_size::LeapSize;

use self::collapse::Collapse;
use self::delays::{Overlap, limit_by_lags};
use self::fsal::Fsal;
use self::guard::Guard;
use self::projection::project;
use self::sliding::{Sliding, Trial};
use self::step_size::{ErrorNorm, Predictor, first_step};
use self::stiffness::MethodSwitch;
use self::tolerance::Tolerance;
use super::invariant::Invariant;
use super::method::{AdaptiveMethod, DenseOutput, RightHandSide, Stage, Start};
use super::settings::Gauge;
use super::system::System;
use super::time::{Time, resolution};
use crate::ir::{Bool, Real, Var};
use crate::lang::ModelError;
use crate::lang::model::Adaptive;

/// A step may grow by this factor to land on a stop, rather than leave a sliver.
const STRETCH: f64 = 1.01;
/// A step below this share of the elapsed time is part of a runaway, or of the return from one.
const RUNAWAY: f64 = 1e-10;

/// The last stage that the error estimate takes in. `vern9`'s leaves out the derivatives at the new solution.
fn last_in_estimate<'a, 'p>(method: AdaptiveMethod, stages: &'a [Stage<'p>]) -> &'a Stage<'p> {
    let left_out = match method {
        AdaptiveMethod::Explicit(pair) => pair.tableau.b.len() + 1 - pair.error.len(),
        AdaptiveMethod::Rosenbrock { .. } => 0,
    };
    &stages[stages.len() - 1 - left_out]
}

/// Stores the states and moves the clock, neither of which the controller does.
pub trait Committer<'p> {
    /// Follows an accepted step, which `lands` on the stop or falls short. Returns whether an event cut it short.
    fn accept(&self, dense: &DenseOutput<'p>, lands: Bool<'p>, stop: Time<'p>) -> Bool<'p>;

    /// The step has collapsed. Takes the states across a condition that is an instant away, and returns whether
    /// there was one.
    fn leap(&self) -> Bool<'p>;
}

pub struct Controller<'p> {
    system: &'p System<'p>,
    methods: MethodSwitch<'p>,
    tolerance: Tolerance<'p>,
    guard: Guard<'p>,
    sliding: Sliding<'p>,
    fsal: Fsal<'p>,
    predictor: Predictor<'p>,
    collapse: Collapse<'p>,
    dtmax: Option<f64>,
    run_length: Invariant<'p, f64>,
    h: Var<'p, f64>,
    steps: Var<'p, u32>,
    rejections: Var<'p, u32>,
}

impl<'p> Controller<'p> {
    /// It counts each attempt among the `steps`.
    pub fn new(
        system: &'p System<'p>,
        options: Adaptive,
        needs_dense_output: bool,
        run_length: Invariant<'p, f64>,
        steps: Var<'p, u32>,
    ) -> Result<Self, ModelError> {
        let builder = system.scope.builder;
        Ok(Self {
            system,
            methods: MethodSwitch::new(system, options, needs_dense_output, steps)?,
            tolerance: Tolerance::new(system, options, run_length),
            guard: Guard::new(system, run_length),
            sliding: Sliding::new(system, options, steps),
            fsal: Fsal::new(system),
            predictor: Predictor::new(builder),
            collapse: Collapse::new(system),
            dtmax: options.dtmax,
            run_length,
            h: builder.state("h"),
            steps,
            rejections: builder.state("rejections"),
        })
    }

    /// Runs once, after the `start` handlers.
    pub fn prepare(&self) {
        self.set_step(first_step(self.system, self.run_length.get()));
    }

    /// The states or the derivatives have changed since the last step.
    pub fn disturb(&self) {
        self.fsal.forget();
    }

    /// The most coefficients that an interpolant has.
    pub fn coefficients(&self) -> usize {
        self.methods.all().map(AdaptiveMethod::coefficients).max().unwrap_or(0)
    }

    pub fn gauges(&self) -> impl Iterator<Item = (Gauge, Real<'p>)> {
        let is_careful = self.system.scope.settings.variant.careful;
        let rejections = is_careful.then(|| (Gauge::Rejections, self.rejections.get().to_real()));
        self.methods.gauge().map(|is_stiff| (Gauge::Stiff, is_stiff)).into_iter().chain(rejections)
    }

    /// One attempt at a step towards `stop`.
    pub fn step(&self, stop: Time<'p>, committer: &impl Committer<'p>) {
        self.methods.dispatch(|method| self.attempt(method, stop, committer));
    }

    fn attempt(&self, method: AdaptiveMethod, stop: Time<'p>, committer: &impl Committer<'p>) {
        let (system, scope) = (self.system, self.system.scope);
        let is_implicit = matches!(method, AdaptiveMethod::Rosenbrock { .. });
        let (now, wanted, y) = (scope.clock.now(), self.h.get(), scope.states.continuous_values());
        let (time, ahead, mut rhs) = (now.high, self.run_length.get() - now.high, RightHandSide::new(system));
        self.sliding.release(time);
        self.tolerance.remember(&y, wanted.le(RUNAWAY * time) & system.roots_move());
        let derivatives = if is_implicit { rhs.at(time, &y) } else { self.fsal.refresh(time) };

        // Limit.
        let first = Stage { time, y, derivatives };
        let approaches = self.sliding.begin(&first, self.run_length.get(), is_implicit);
        let (limited, gap) = (limit_by_lags(system, method, &first, approaches.limit(wanted)), stop.since(now));
        let lands = gap.le(STRETCH * limited);
        let (h, end_time) = (lands.select(gap, limited), lands.select(stop.high, time + limited));
        let start = Start { time, y: first.y, derivatives: first.derivatives, h, end_time };

        // Attempt, and project.
        let overlap = Overlap::resolve(system, method, &start);
        let mut attempt = method.attempt(&mut rhs, &start);
        let unsettled = overlap.as_ref().map(|overlap| (overlap, attempt.dense.end()));
        approaches.amend(&start, &mut attempt);
        let scales = self.tolerance.scales(&start, &attempt, last_in_estimate(method, &rhs.stages));
        scales.add_dense_errors(&mut attempt);
        let projection = project(system, &start, &rhs.stages, &scales, &mut attempt);

        // Estimate, and veto. A trial that goes wrong only shows that the step was too long.
        let trial = Trial { stages: &rhs.stages, dense: &attempt.dense, ahead };
        let chatter = self.sliding.judge(&approaches, trial);
        let own_error = ErrorNorm::of(&attempt.errors, &scales.total);
        let fault = rhs.fault.or(projection.fault);
        self.methods.test_stiffness(&attempt, &scales.total, own_error.failed_if(fault).is_acceptable(), ahead);
        let hidden = self.guard.inspect(&attempt, &scales, approaches.hops);
        let whole_error = own_error
            .plus(hidden.square_sum)
            .plus(unsettled.map(|(overlap, end)| overlap.square_sum(&end, &scales.total)));
        let has_missed = scope.builder.any(overlap.map(|overlap| overlap.was_missed(&start, &rhs.stages)));
        let error = whole_error.vetoed(hidden.is_vetoed | chatter.is_vetoed | has_missed).failed_if(fault);
        let (is_accepted, proposed) = (error.is_acceptable(), h * error.growth(attempt.error_order));
        let must_slide =
            self.sliding.conclude((&approaches, &chatter), trial, whole_error.is_acceptable(), is_accepted);
        self.methods.turn_stiff(must_slide | projection.is_stiff & is_accepted);

        // Accept, or reject.
        let accept = || {
            self.tolerance.note_uncertainties(&attempt, &scales);
            let was_cut = committer.accept(&attempt.dense, lands, stop);
            if let Some(derivatives) = &attempt.end_derivatives {
                self.fsal.keep(derivatives, !(was_cut | projection.has_moved | approaches.hops));
            }
            let next = lands.select(wanted.max(proposed), self.predictor.update(proposed));
            // Where the method is exact, steps would grow without bound and blur the events in them.
            self.set_step(was_cut.select(next.min(wanted), next));
        };
        scope.builder.branch(is_accepted, accept, || {
            let shorter = hidden.aim.gt(0.0).select((hidden.aim * h).max(0.5 * resolution(time).min(h)), proposed);
            self.h.set(chatter.has_bounced.select(approaches.aim(h, shorter), shorter));
            self.rejections.set(self.rejections.get() + 1);
        });

        self.steps.set(self.steps.get() + 1);
        let leap = || {
            self.fsal.forget();
            committer.leap()
        };
        let last_fault = || fault.or(system.not_finite(&attempt.dense.end())).only_if(!is_accepted);
        self.collapse.give_up_if_stuck(time, (self.h, self.steps.get()), leap, || [last_fault(), self.sliding.blame()]);
    }

    fn set_step(&self, h: Real<'p>) {
        self.h.set(self.dtmax.map_or(h, |dtmax| h.min(dtmax)));
    }
}
