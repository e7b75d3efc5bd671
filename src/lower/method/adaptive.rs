//! Steps whose length each replica chooses for itself. A pass is one attempt.

use super::control::{Tolerance, first_step, growth, mean_square};
use super::equations::{Field, Vector};
use super::last_step::LastStep;
use super::segment::Segment;
use super::snags::Snags;
use super::sparse::Elimination;
use super::switches::Switches;
use super::{Flow, rosenbrock, tsit5};
use crate::ir::{Bool, Real, Var};
use crate::lang::ModelError;
use crate::lang::diagnostic::Diagnostic;
use crate::lang::model::Solver;
use crate::lower::Gauge;
use crate::lower::clock::{Time, never};
use crate::lower::events::Lookout;
use crate::lower::expr::Uses;
use crate::lower::fault::{Cause, Trouble};
use crate::lower::replica::{Replica, Settled};

/// The most operations that factoring a Jacobian may take.
const FACTORING_LIMIT: usize = 5_000_000;
const MANY_EQUATIONS: usize = 32;

pub struct Start<'p> {
    pub distance: Real<'p>,
    pub y: Vector<'p>,
    pub slopes: Vector<'p>,
    pub h: Real<'p>,
}

pub struct Attempt<'p> {
    pub segment: Segment<'p>,
    pub errors: Vector<'p>,
    /// The power of the step that the errors go as.
    pub error_order: u32,
    /// How far an error in each slope moves its state.
    pub sensitivity: Vector<'p>,
    /// A small change in the states, and the change in the slopes that it caused.
    pub secant: Option<[Vector<'p>; 2]>,
}

enum Choice<'p> {
    Explicit,
    Implicit(Elimination),
    /// Explicit until the count of stiff steps says otherwise. Then implicit, or a failure to be tried again.
    Auto {
        stiff_steps: Var<'p, u32>,
        fallback: Option<(Var<'p, bool>, Elimination)>,
    },
}

pub struct Adaptive<'r, 'p> {
    replica: &'r Replica<'p>,
    lookout: &'r Lookout<'r, 'p>,
    choice: Choice<'p>,
    tolerance: Tolerance<'p>,
    dtmax: Option<f64>,
    switches: Switches<'r, 'p>,
    snags: Snags<'r, 'p>,
    length: Settled<'p, f64>,
    h: Var<'p, f64>,
    rejections: Var<'p, u32>,
    last_step: Option<LastStep<'p>>,
}

impl<'r, 'p> Adaptive<'r, 'p> {
    pub fn new(
        lookout: &'r Lookout<'r, 'p>,
        solver: Solver,
        tolerance: Tolerance<'p>,
        dtmax: Option<f64>,
        length: Settled<'p, f64>,
    ) -> Result<Self, ModelError> {
        let (replica, builder) = (lookout.replica, lookout.replica.builder);
        let switches = Switches::new(replica);
        let snags = Snags::new(replica);
        let choice = match solver {
            Solver::Tsit5 => Choice::Explicit,
            Solver::Rosenbrock => Choice::Implicit(plan_elimination(replica)?),
            Solver::Auto => {
                let elimination = replica.settings.stiff.then(|| plan_elimination(replica)).transpose()?;
                let fallback = elimination.map(|elimination| (builder.state("is_stiff"), elimination));
                Choice::Auto { stiff_steps: builder.state("stiff_steps"), fallback }
            }
        };
        // Aggregates are gathered to the end of a step, so a trace of one needs a step that ends on its row.
        let mut traced = replica.model.traces.iter().flat_map(|trace| trace.observable.nodes());
        let interpolates =
            !replica.model.traces.is_empty() && !traced.any(|id| replica.analysis.uses(id).any(Uses::AGGREGATE));
        let last_step = interpolates.then(|| LastStep::new(replica));
        let (h, rejections) = (builder.state("h"), builder.state("rejections"));
        Ok(Self { replica, lookout, choice, tolerance, dtmax, switches, snags, length, h, rejections, last_step })
    }

    /// A curve in time that no state feels yet, such as a narrow pulse, must not be stepped over.
    fn longest_step(&self) -> Real<'p> {
        let builder = self.replica.builder;
        match self.dtmax {
            Some(dtmax) => builder.constant(dtmax),
            None if self.switches.curves_in_time() && self.length.get().known() != Some(f64::INFINITY) => {
                0.01 * self.length.get()
            }
            None => builder.constant(f64::INFINITY),
        }
    }

    fn try_step(&self, stop: Time<'p>, elimination: Option<&Elimination>) {
        let (replica, now) = (self.replica, self.replica.clock.get());
        let (wanted, gap) = (self.h.get(), stop.since(now));
        let lands = gap.le(1.01 * wanted);
        let (y, h) = (replica.continuous_values(), lands.select(gap, wanted));
        let mut field = Field::new(replica);
        let mut point = replica.trial(now.high, &y);
        let start = Start { distance: now.high, slopes: field.slopes_at(&mut point), y, h };
        let mut attempt = match elimination {
            Some(elimination) => rosenbrock::attempt(&mut field, &mut point, &start, elimination),
            None => tsit5::attempt(&mut field, &start),
        };
        let allowances = self.tolerance.allowances(replica, &mut point, &start, &mut attempt);
        let error = mean_square(&attempt.errors, &allowances);
        let error = self.snags.penalise(error, &mut point, &attempt.segment, self.length.get());
        // A trial that goes wrong only shows that the step was too long.
        let error = field.trouble.parts().map_or(error, |(happened, _)| happened.select(f64::INFINITY, error));
        let is_accepted = error.is_finite() & error.le(1.0);

        let proposed = h * growth(error, attempt.error_order);
        let proposed = (is_accepted & lands).select(proposed.max(wanted), proposed);
        self.h.set(self.limited(proposed));
        replica.builder.when(is_accepted, || {
            if let Some(last_step) = &self.last_step {
                last_step.keep(now, &attempt.segment);
            }
            let cut = self.lookout.follow(&attempt.segment);
            if let Some(journal) = &replica.journal {
                // A step may be far too long to draw as a straight line.
                for fraction in (1..8).map(|eighths| f64::from(eighths) / 8.0 * cut.fraction) {
                    journal.plot(replica, now.high + fraction * h, &attempt.segment.states(fraction));
                }
            }
            let later = Time::choose(lands & !cut.happened, stop, now.after(cut.fraction * h));
            replica.clock.set(later);
            // Where the method is exact, steps would grow without bound and blur the events in them.
            self.h.set_if(cut.happened, self.h.get().min(wanted));
            self.lookout.look_after(later.high);
            if let Some(secant) = &attempt.secant {
                self.watch_for_stiffness(secant, &allowances, h);
            }
        });
        self.rejections.set_if(!is_accepted, self.rejections.get() + 1);
        self.give_up_if_stuck(!is_accepted, &attempt, field.trouble);
    }

    fn limited(&self, h: Real<'p>) -> Real<'p> {
        let longest = self.longest_step();
        if longest.known() == Some(f64::INFINITY) { h } else { h.min(longest) }
    }

    fn give_up_if_stuck(&self, is_rejected: Bool<'p>, attempt: &Attempt<'p>, trouble: Trouble<'p>) {
        let (replica, distance) = (self.replica, attempt.segment.start);
        let (span, max_steps) = (replica.system_span(), replica.settings.max_steps);
        let shortest = 2f64.powi(-46) * distance + 1.0 / never(replica.builder.precision());
        let has_collapsed = self.h.get().lt(shortest);
        let steps = replica.steps.get() + 1;
        replica.steps.set(steps);
        replica.builder.when(has_collapsed | steps.gt(max_steps), || {
            let cause = trouble.or(replica.not_finite(&attempt.segment.end())).only_if(is_rejected & has_collapsed);
            let cause = cause.or(replica.faults.raise(has_collapsed, Cause::Collapse, span));
            let always = replica.builder.constant(true);
            replica.fail(cause.or(replica.faults.raise(always, Cause::TooManySteps(max_steps), span)), distance);
        });
    }

    /// Hairer's test: the step is held at the edge of stability, where h·|λ| is about 3.3, time after time.
    fn watch_for_stiffness(&self, [states, slopes]: &[Vector<'p>; 2], scales: &[Real<'p>], h: Real<'p>) {
        const EDGE: f64 = 2.5;
        const PROOF: u32 = 15;
        // A short job is done before a change of method would pay.
        const PATIENCE: u32 = 100;
        const STEPS_AHEAD: f64 = 1000.0;
        let Choice::Auto { stiff_steps, fallback } = &self.choice else { return };
        let (replica, now) = (self.replica, self.replica.clock.get().high);
        let has_far_to_go = (self.length.get() - now).gt(STEPS_AHEAD * h);
        replica.builder.when(replica.steps.get().ge(PATIENCE) & has_far_to_go, || {
            let moves: Vector = slopes.iter().map(|&slope| h * slope).collect();
            let is_at_edge = mean_square(&moves, scales).gt(EDGE * EDGE * mean_square(states, scales));
            stiff_steps.set(is_at_edge.select(stiff_steps.get() + 1, stiff_steps.get().max(1) - 1));
            let is_stiff = stiff_steps.get().ge(PROOF);
            match fallback {
                Some((flag, _)) => flag.set(is_stiff),
                None => replica.fail(replica.faults.raise(is_stiff, Cause::Stiff, replica.system_span()), now),
            }
        });
    }
}

impl<'p> Flow<'p> for Adaptive<'_, 'p> {
    fn prepare(&self) {
        self.switches.latch(self.replica.clock.get());
        // Folded with their initial values, equations that are alike would each get code of their own.
        if self.replica.continuous.len() >= MANY_EQUATIONS {
            self.replica.builder.forget_values();
        }
        self.h.set(self.limited(first_step(self.replica, self.length.get())));
    }

    fn advance(&self, stop: Time<'p>) {
        let stop = stop.earliest(self.switches.next(self.replica.clock.get()));
        match &self.choice {
            Choice::Explicit | Choice::Auto { fallback: None, .. } => self.try_step(stop, None),
            Choice::Implicit(elimination) => self.try_step(stop, Some(elimination)),
            Choice::Auto { fallback: Some((is_stiff, elimination)), .. } => self.replica.builder.branch(
                is_stiff.get(),
                || self.try_step(stop, Some(elimination)),
                || self.try_step(stop, None),
            ),
        }
    }

    fn disturb(&self) {
        self.switches.expire();
    }

    fn interpolates(&self) -> bool {
        self.last_step.is_some()
    }

    fn interpolate(&self, time: Time<'p>) -> Vector<'p> {
        self.last_step.as_ref().map(|last_step| last_step.states_at(time)).unwrap_or_default()
    }

    fn gauges(&self) -> Vec<(Gauge, Real<'p>)> {
        // With and without a fallback the cells are the same, so that the outcomes of the two programs merge.
        let is_stiff = match &self.choice {
            Choice::Auto { fallback: Some((is_stiff, _)), .. } => Some(is_stiff.get().select(1.0, 0.0)),
            Choice::Auto { fallback: None, .. } => Some(self.replica.builder.constant(0.0)),
            _ => None,
        };
        let rejections = self.replica.settings.careful.then(|| (Gauge::Rejections, self.rejections.get().to_real()));
        is_stiff.map(|is_stiff| (Gauge::Stiff, is_stiff)).into_iter().chain(rejections).collect()
    }
}

fn plan_elimination(replica: &Replica) -> Result<Elimination, ModelError> {
    let mut pattern = Vec::new();
    replica.builder.block(|| {
        let mut point = replica.trial(replica.steps.get().to_real(), &replica.continuous_values());
        let rows = replica.slope_gradients(&mut point, Uses::CONTINUOUS);
        pattern = rows.into_iter().map(|row| row.into_keys().collect()).collect();
    });
    Elimination::plan(pattern, FACTORING_LIMIT).ok_or_else(|| {
        let diagnostic = Diagnostic::new("these equations are too tightly coupled for `rosenbrock`")
            .label(replica.system_span(), "solving them would pass the limit of 5M operations a step")
            .help("write `method tsit5`, which takes more steps but needs no matrix");
        replica.model.error(diagnostic)
    })
}
