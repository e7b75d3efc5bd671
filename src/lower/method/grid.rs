//! Fixed steps on the grid start + k·dt, cut short at each stop, after which the grid resumes.

use super::{Flow, Stepper};
use crate::ir::{Int, Var};
use crate::lang::model::{Expr, Statement, Trigger};
use crate::lower::clock::Time;
use crate::lower::expr::statements;
use crate::lower::fault::Cause;
use crate::lower::replica::Settled;

/// The most steps that a run may have.
const LIMIT: u32 = 1_000_000_000;

pub struct Grid<'r, 'p> {
    stepper: Stepper<'r, 'p>,
    length: Settled<'p, f64>,
    /// The last point of the grid that the clock has come to, and whether it has left it.
    point: Var<'p, u32>,
    is_between: Var<'p, bool>,
}

impl<'r, 'p> Grid<'r, 'p> {
    pub fn new(stepper: Stepper<'r, 'p>, length: Settled<'p, f64>) -> Self {
        let builder = stepper.replica.builder;
        Self { stepper, length, point: builder.state("grid_point"), is_between: builder.state("off_grid") }
    }

    fn time_of(&self, point: Int<'p>) -> Time<'p> {
        Time::constant(point.builder(), self.stepper.dt).times(point)
    }

    /// Whether `step` handlers can move the next stop, or need the clock, so that steps must go singly.
    fn goes_singly(&self) -> bool {
        let model = self.stepper.replica.model;
        let steps = || model.handlers.iter().filter(|handler| matches!(handler.trigger, Trigger::Step));
        let varies = |trigger: &Trigger| matches!(*trigger, Trigger::Rate(rate) if !matches!(model[rate].expr, Expr::Number(_) | Expr::Varied(_)));
        statements(steps()).any(|statement| matches!(statement, Statement::Schedule { .. } | Statement::Discard { .. }))
            || steps().next().is_some() && model.handlers.iter().any(|handler| varies(&handler.trigger))
    }

    /// How many whole steps fit before the stop, as far as one pass could take them.
    fn whole_steps(&self, stop: Time<'p>) -> Int<'p> {
        let replica = self.stepper.replica;
        let nearest = (stop.since(replica.clock.get()) * (1.0 / self.stepper.dt) + 0.5).min(4096.0).to_int();
        let fits = stop.has_reached(self.time_of(self.point.get() + nearest), replica.origin());
        (self.is_between.get() | self.goes_singly()).select(0, fits.select(nearest, nearest.max(1) - 1))
    }

    fn run(&self, wanted: Int<'p>, stop: Time<'p>) {
        let replica = self.stepper.replica;
        let (taken, fraction) = self.stepper.run(self.point.get(), wanted);
        let is_cut = fraction.lt(1.0);
        self.point.set(self.point.get() + taken);
        self.is_between.set(is_cut);
        replica.steps.set(replica.steps.get() + taken + is_cut.select(1, 0));
        let time = self.time_of(self.point.get());
        let time = Time::choose(is_cut, time.after(fraction * self.stepper.dt), time);
        replica.clock.set(Time::choose(time.has_reached(stop, replica.origin()), stop, time));
    }

    fn single_step(&self, stop: Time<'p>) {
        let (replica, origin) = (self.stepper.replica, self.stepper.replica.origin());
        let (now, next) = (replica.clock.get(), self.time_of(self.point.get() + 1));
        let target = Time::choose(next.has_reached(stop, origin), stop, next);
        let h = target.since(now).max(0.0);
        let cut = self.stepper.step(&|fraction| if fraction == 1.0 { target.high } else { now.high + fraction * h }, h);
        let later = Time::choose(cut.happened, now.after(cut.fraction * h), target);
        let is_whole = later.has_reached(next, origin);
        replica.clock.set(later);
        self.point.set(self.point.get() + is_whole.select(1, 0));
        self.is_between.set(!is_whole);
        replica.steps.set(replica.steps.get() + 1);
        let is_end = later.has_reached(Time::of(self.length.get()), origin);
        self.stepper.conclude(is_whole | is_end, later.high);
        self.stepper.check(later.high);
    }
}

impl<'p> Flow<'p> for Grid<'_, 'p> {
    fn prepare(&self) {
        let (replica, length) = (self.stepper.replica, self.length.get());
        let is_too_long = length.is_finite() & length.gt(f64::from(LIMIT) * self.stepper.dt);
        let trouble = replica.faults.raise(is_too_long, Cause::TooLong(LIMIT), replica.system_span());
        replica.fail(trouble, replica.builder.constant(0.0));
    }

    fn advance(&self, stop: Time<'p>) {
        let (replica, whole) = (self.stepper.replica, self.whole_steps(stop));
        replica.builder.branch(whole.gt(0), || self.run(whole, stop), || self.single_step(stop));
        // Steps that boundaries cut count as adaptive ones do, and so do all where there is no end.
        let max_steps = replica.settings.max_steps;
        let counted = replica.steps.get() - self.length.get().is_finite().select(self.point.get(), 0);
        let is_exposed = !self.stepper.lookout.is_idle() || self.length.get().known() == Some(f64::INFINITY);
        let is_spent = counted.gt(max_steps) & is_exposed & !replica.has_stopped();
        replica.fail(
            replica.faults.raise(is_spent, Cause::TooManySteps(max_steps), replica.system_span()),
            replica.clock.get().high,
        );
    }
}
