//! Fixed steps on the grid start + k·dt, cut short at each stop, after which the grid resumes.

use super::{Flow, Stepper};
use crate::ir::{Int, Var};
use crate::lower::clock::{Time, TimeVar};
use crate::lower::fault::Cause;
use crate::lower::replica::Settled;

/// The most steps that a run may have.
const LIMIT: u32 = 1_000_000_000;

pub struct Grid<'r, 'p> {
    stepper: Stepper<'r, 'p>,
    clock: TimeVar<'p>,
    length: Settled<'p, f64>,
    /// The last point of the grid that the clock has come to, and whether it has left it.
    point: Var<'p, u32>,
    is_between: Var<'p, bool>,
}

impl<'r, 'p> Grid<'r, 'p> {
    pub fn new(stepper: Stepper<'r, 'p>, clock: TimeVar<'p>, length: Settled<'p, f64>) -> Self {
        let builder = stepper.replica.builder;
        Self { stepper, clock, length, point: builder.state("grid_point"), is_between: builder.state("off_grid") }
    }

    fn time_of(&self, point: Int<'p>) -> Time<'p> {
        Time::constant(point.builder(), self.stepper.dt).times(point)
    }

    /// How many whole steps fit before the stop, as far as one pass could take them.
    fn whole_steps(&self, stop: Time<'p>) -> Int<'p> {
        let (now, origin) = (self.clock.get(), self.stepper.replica.origin());
        let nearest = (stop.since(now) * (1.0 / self.stepper.dt) + 0.5).min(4096.0).to_int();
        let fits = stop.has_reached(self.time_of(self.point.get() + nearest), origin);
        self.is_between.get().select(0, fits.select(nearest, nearest.max(1) - 1))
    }

    fn run(&self, wanted: Int<'p>, stop: Time<'p>) {
        let replica = self.stepper.replica;
        let taken = self.stepper.run(self.point.get(), wanted);
        self.point.set(self.point.get() + taken);
        replica.steps.set(replica.steps.get() + taken);
        let time = self.time_of(self.point.get());
        self.clock.set(Time::choose(time.has_reached(stop, replica.origin()), stop, time));
    }

    fn cut_step(&self, stop: Time<'p>) {
        let (replica, origin) = (self.stepper.replica, self.stepper.replica.origin());
        let (now, next) = (self.clock.get(), self.time_of(self.point.get() + 1));
        let is_whole = stop.has_reached(next, origin);
        let target = Time::choose(next.has_reached(stop, origin), stop, next);
        let h = target.since(now);
        self.stepper.step(&|fraction| if fraction == 1.0 { target.high } else { now.high + fraction * h }, h);
        self.clock.set(target);
        self.point.set(self.point.get() + is_whole.select(1, 0));
        self.is_between.set(!is_whole);
        replica.steps.set(replica.steps.get() + 1);
        let is_end = target.has_reached(Time::of(self.length.get()), origin);
        replica.builder.when(is_whole | is_end, || self.stepper.run_step_handlers(target.high));
        self.stepper.check(target.high);
    }
}

impl<'p> Flow<'p> for Grid<'_, 'p> {
    fn prepare(&self) {
        let replica = self.stepper.replica;
        let is_too_long = self.length.get().gt(f64::from(LIMIT) * self.stepper.dt);
        let trouble = replica.faults.raise(is_too_long, Cause::TooLong(LIMIT), replica.system_span());
        replica.fail(trouble, replica.builder.constant(0.0));
    }

    fn advance(&self, stop: Time<'p>) {
        let whole = self.whole_steps(stop);
        self.stepper.replica.builder.branch(whole.gt(0), || self.run(whole, stop), || self.cut_step(stop));
    }
}
