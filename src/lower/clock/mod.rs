//! How a replica moves through time: what happens in a pass, and in what order.

mod agenda;
mod lockstep;
mod time;
mod timeline;

pub use time::{Time, TimeVar, Timetable, never, same_time};

use super::observe::Rows;
use super::replica::Replica;
use crate::ir::{Real, Var, status};
use crate::lang::ModelError;
use crate::lang::model::Trigger;
use lockstep::Lockstep;
use timeline::Timeline;

/// The simplest way through time that serves the model.
pub enum Driver<'r, 'p> {
    /// A model without time is evaluated once.
    Instant(&'r Replica<'p>),
    Lockstep(Lockstep<'r, 'p>),
    Timeline(Box<Timeline<'r, 'p>>),
}

impl<'r, 'p> Driver<'r, 'p> {
    /// Belongs in `init`, after the initial values. Runs the `start` handlers and readies the first pass.
    pub fn start(replica: &'r Replica<'p>, rows: &'r Rows<'p>) -> Result<Self, ModelError> {
        let Some(axis) = &replica.model.time else {
            replica.status.set_if(replica.is_running(), status::DONE);
            return Ok(Self::Instant(replica));
        };
        let run_start =
            || replica.run_handlers(|trigger| matches!(trigger, Trigger::Start), replica.builder.constant(0.0));
        Ok(match Lockstep::new(replica, rows, axis) {
            Some(lockstep) => {
                run_start();
                Self::Lockstep(lockstep)
            }
            None => {
                let timeline = Timeline::new(replica, rows, axis)?;
                run_start();
                timeline.prepare();
                Self::Timeline(Box::new(timeline))
            }
        })
    }

    pub fn pass(&self) {
        match self {
            Self::Instant(_) => {}
            Self::Lockstep(lockstep) => lockstep.pass(),
            Self::Timeline(timeline) => timeline.pass(),
        }
    }

    /// How far a replica that has ended has come.
    pub fn distance(&self) -> Real<'p> {
        match self {
            Self::Instant(replica) => replica.builder.constant(0.0),
            Self::Lockstep(lockstep) => lockstep.end(),
            Self::Timeline(timeline) => timeline.now().high,
        }
    }

    /// Whether the replica has changed to a method for stiff equations, if it can.
    pub fn stiffness(&self) -> Option<Var<'p, bool>> {
        if let Self::Timeline(timeline) = self { timeline.stiffness() } else { None }
    }
}
