//! Steps of a fixed length, one at a time or in counted runs.

use super::equations::{Field, weigh};
use super::noise::Noise;
use super::segment::{Path, Segment};
use super::tableau::{EULER, HEUN, RK4, Tableau};
use crate::ir::{Cost, Int, Real};
use crate::lang::model::{Expr, ExprId, Scheme, Trigger};
use crate::lower::expr::Care;
use crate::lower::replica::Replica;

/// A pass takes about so many operations at most, so that the back end can pause often.
const OPERATIONS_PER_PASS: u64 = 1 << 15;
/// And so many turns of loops, well under what any device allows.
const TURNS_PER_PASS: u64 = 1 << 13;

pub struct Stepper<'r, 'p> {
    pub replica: &'r Replica<'p>,
    pub dt: f64,
    scheme: Scheme,
    noise: Option<Noise<'p>>,
    /// `dt` as a whole number over a power of ten, if the model looks at the last digit of the time.
    decimal: Option<(f64, f64)>,
}

impl<'r, 'p> Stepper<'r, 'p> {
    pub fn new(replica: &'r Replica<'p>, scheme: Scheme, dt: f64) -> Self {
        let mut nodes = replica.model.nodes.iter().zip(0..);
        let is_exact =
            nodes.any(|(node, id)| matches!(node.expr, Expr::Time) && replica.analysis.care(ExprId(id)) == Care::Exact);
        let as_decimal = |places| {
            let scale = 10f64.powi(places);
            ((dt * scale).round() / scale == dt).then_some(((dt * scale).round(), scale))
        };
        let decimal = (0..=9).find_map(as_decimal).filter(|_| is_exact);
        Self { replica, dt, scheme, noise: Noise::new(replica), decimal }
    }

    /// The distance at a fraction of the way through the step that follows `steps` others.
    pub fn distance(&self, steps: Int<'p>, fraction: f64) -> Real<'p> {
        let steps = steps.to_real() + fraction;
        match self.decimal {
            // After three steps of 0.3, `t >= 0.9` holds.
            Some((digits, scale)) => (steps * digits).divide(self.replica.builder.constant(scale)),
            None => steps * self.dt,
        }
    }

    /// Takes up to `wanted` whole steps after the first `before`, with their handlers. Returns how many.
    pub fn run(&self, before: Int<'p>, wanted: Int<'p>) -> Int<'p> {
        let (replica, builder) = (self.replica, self.replica.builder);
        let counter = builder.local("step", before);
        let taken = builder.repeat_some(
            wanted,
            |cost| self.steps_per_pass(cost),
            || {
                let steps = counter.get();
                self.step(&|fraction| self.distance(steps, fraction), builder.constant(self.dt));
                counter.set(steps + 1);
                self.run_step_handlers(self.distance(steps, 1.0));
            },
        );
        self.check(self.distance(before + taken, 0.0));
        taken
    }

    fn steps_per_pass(&self, cost: Cost) -> u32 {
        let fitting = (OPERATIONS_PER_PASS / cost.operations.max(1)).min(TURNS_PER_PASS / (cost.turns + 1));
        if self.replica.settings.careful { 1 } else { 1 << fitting.clamp(1, 1024).ilog2() }
    }

    pub fn run_step_handlers(&self, distance: Real<'p>) {
        self.replica.run_handlers(|trigger| matches!(trigger, Trigger::Step), distance);
    }

    /// A NaN stays in a continuous state, so one look after many steps finds it.
    pub fn check(&self, distance: Real<'p>) {
        self.replica.fail(self.replica.not_finite(&self.replica.continuous_values()), distance);
    }

    /// One step of length `h`. `time` gives the distance at a fraction of it.
    pub fn step(&self, time: &dyn Fn(f64) -> Real<'p>, h: Real<'p>) {
        let replica = self.replica;
        let parts = if replica.settings.refined { 2 } else { 1 };
        let shocks = self.noise.as_ref().map(|noise| (noise, noise.draw(parts)));
        for part in 0..parts {
            let time = |fraction: f64| time((part as f64 + fraction) / parts as f64);
            let h = h / parts as f64;
            let mut field = Field::new(replica);
            let segment = match &shocks {
                Some((noise, shocks)) => noise.step(self.scheme, &mut field, &time, h, &shocks[part]),
                None => smooth_step(self.scheme, &mut field, &time, h),
            };
            replica.fail(field.trouble, time(0.0));
            replica.follow(&segment);
        }
    }
}

fn smooth_step<'p>(
    scheme: Scheme,
    field: &mut Field<'_, 'p>,
    time: &dyn Fn(f64) -> Real<'p>,
    h: Real<'p>,
) -> Segment<'p> {
    let replica = field.replica;
    let tableau: Tableau = match scheme {
        Scheme::Euler => EULER,
        Scheme::Heun | Scheme::Platen => HEUN,
        Scheme::Rk4 => RK4,
    };
    let y = replica.continuous_values();
    let first = field.slopes(time(0.0), &y);
    let stages = tableau.step(field, time, &y, first, h);
    let mut segment = Segment::straight(time(0.0), h, &y, &stages.end);
    if scheme != Scheme::Euler {
        // The last stage stands in for the slope at the end, which costs the cubic no order.
        let (first, last) = (&stages.slopes[0], &stages.slopes[stages.slopes.len() - 1]);
        let chords = weigh(tableau.b, &stages.slopes);
        for (i, path) in segment.paths.iter_mut().enumerate() {
            let flat = replica.builder.constant(0.0);
            *path = Path::hermite(path.from, path.to, h * chords[i], [h * first[i], h * last[i]], flat);
        }
    }
    segment
}
