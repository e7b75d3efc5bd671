//! Fixed steps, with nothing off the grid. The clock is the count of steps, and all replicas keep together.

use super::same_time;
use crate::ir::{Real, Shared, status};
use crate::lang::model::{Expr, Method, TimeAxis, Trigger};
use crate::lower::events::Lookout;
use crate::lower::method::Stepper;
use crate::lower::observe::Rows;
use crate::lower::replica::Replica;

pub struct Lockstep<'r, 'p> {
    replica: &'r Replica<'p>,
    rows: &'r Rows<'p>,
    stepper: Stepper<'r, 'p>,
    length: f64,
    last_step: u32,
    /// The step of each row, then the last step.
    stops: Option<Shared<'p, u32>>,
}

impl<'r, 'p> Lockstep<'r, 'p> {
    /// `None` if the model needs more.
    pub fn new(lookout: &'r Lookout<'r, 'p>, rows: &'r Rows<'p>, axis: &TimeAxis) -> Option<Self> {
        let (replica, model) = (lookout.replica, lookout.replica.model);
        let (Some(Method::Fixed { scheme, dt }), &Expr::Number(length)) = (axis.method, &model[axis.length].expr)
        else {
            return None;
        };
        let is_plain = model.handlers.iter().all(|handler| matches!(handler.trigger, Trigger::Start | Trigger::Step));
        if !is_plain || replica.stopped.is_some() || length.is_infinite() {
            return None;
        }
        let step_at = |&distance: &f64| {
            let steps = (distance / dt).round() as u32;
            same_time(f64::from(steps) * dt, distance, axis.start).then_some(steps)
        };
        let stops: Vec<u32> = rows.distances.iter().chain([&length]).map(step_at).collect::<Option<_>>()?;
        Some(Self {
            replica,
            rows,
            stepper: Stepper::new(lookout, scheme, dt),
            length,
            last_step: stops[stops.len() - 1],
            stops: (stops.len() > 1).then(|| replica.builder.ints(stops)),
        })
    }

    pub fn end(&self) -> Real<'p> {
        self.replica.builder.constant(self.length)
    }

    pub fn distance(&self) -> Real<'p> {
        self.stepper.distance(self.replica.steps.get(), 0.0)
    }

    pub fn pass(&self) {
        let Self { replica, rows, .. } = *self;
        let stop = self.stops.map_or(replica.builder.constant(self.last_step), |stops| stops.get(rows.row.get()));
        let before = replica.steps.get();
        let steps = before + self.stepper.run(before, stop - before).0;
        replica.steps.set(steps);
        replica.builder.when(rows.remain() & steps.eq(stop), || {
            rows.record(replica, replica.at(self.stepper.distance(steps, 0.0)));
        });
        replica.status.set_if(replica.is_running() & steps.eq(self.last_step) & !rows.remain(), status::DONE);
    }
}
