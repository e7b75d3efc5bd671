//! What a program depends on besides the model, and what it reports besides the model's outputs.

use super::capacities::Capacities;
use super::random::Design;
use crate::ir::Precision;
use crate::lang::model::{Adaptive, Method, Refinement, tightened};
use crate::lang::source::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub precision: Precision,
    /// Goes into a table, so another seed gives the same code.
    pub seed: u64,
    /// How many replicas the whole study has.
    pub replicas: u64,
    pub design: Design,
    /// Adaptive steps that a replica may take.
    pub max_steps: u32,
    pub variant: Variant,
}

/// One of the forms that a model's program takes within a study.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    /// Of a method that was left open.
    pub refinement: Refinement,
    /// What is made finer still, for a comparison. That adds the gauges from [`Gauge::Elapsed`] on.
    pub finer: Finer,
    /// By so many decades that tightens a tolerance.
    pub finer_decades: u8,
    pub probe: Option<Probe>,
    /// The steps that a replica may take in a finer run, and in f32 if that is only on trial. The study turns it into
    /// [`Settings::max_steps`].
    pub budget: Option<u32>,
    /// Spares a replica that would fail as [`LostIncrement`](super::fault::Cause::LostIncrement).
    pub unguarded: bool,
    /// Looks for failures in every step, at the cost of speed, to find their time and line.
    pub careful: bool,
    /// Lets `method auto` change to `rosenbrock`. Without it a stiff replica fails as [`Stiff`](super::fault::Cause::Stiff).
    pub stiff: bool,
    /// A replica that needs more fails as [`Full`](super::fault::Cause::Full).
    pub capacities: Capacities,
    /// Fails a replica that reads a table outside its rows, so that the study can warn of it.
    pub audit: bool,
    /// Adds [`Gauge::HighWater`] for each container.
    pub high_water: bool,
    /// Adds the gauges from [`Gauge::Stiffness`] to [`Gauge::Crossings`].
    pub resolution: bool,
    /// Records what the replica did in place of its traces, as [`JournalPlan`](super::JournalPlan) lays it out.
    pub journal: bool,
    /// Logs each row of a `record`: the record's index, the elapsed time, and its fields. Only the CPU runs that.
    pub records: bool,
    /// Draws the inputs, records them as its outputs, and does nothing else.
    pub inputs_only: bool,
}

/// Forms of a model with noise, in which its continuous states are further outputs, and it has no traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    WithNoise,
    DriftAlone,
    /// The same in adaptive steps, which pass over no pulse.
    AdaptiveDrift,
}

/// Each includes those before it, but for leaps. Nothing else changes: handlers run at the same times, and noise follows the same paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finer {
    #[default]
    Nothing,
    /// Half of each leap of the reactions.
    Leap,
    /// Half the `dt`, or a tighter `rtol` with the floors that follow it.
    Step,
    Atol,
    /// Half the interval of a fixed clock.
    Clock,
}

impl Finer {
    /// Leaps and steps are refined apart, so a difference must be known to be the one's or the other's.
    pub fn halves_leaps(self) -> bool {
        !matches!(self, Self::Nothing | Self::Step)
    }

    /// The method of the finer run. A fixed step stays, and is taken in two halves.
    pub(crate) fn apply(self, method: Method, decades: u8) -> Method {
        let Method::Adaptive(options) = method else { return method };
        let decades = |from: Self| if self >= from { decades } else { 0 };
        let (rtol, atol) = (tightened(options.rtol, decades(Self::Step)), options.atol);
        Method::Adaptive(Adaptive { rtol, atol: atol.map(|atol| tightened(atol, decades(Self::Atol))), ..options })
    }
}

impl Variant {
    /// By how many decades an adaptive method's `rtol` is below the model's own.
    pub fn decades(&self) -> u8 {
        self.refinement.level + if self.finer >= Finer::Step { self.finer_decades } else { 0 }
    }
}

/// An output that the model did not ask for, but the study needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gauge {
    /// 1 in the replicas that changed to `rosenbrock`.
    Stiff,
    /// In a careful program: how many adaptive steps were rejected.
    Rejections,
    /// Under a fixed clock: how many handlers ran, how many of them shared their edge, and over what time.
    Events,
    Grouped,
    Duration,
    /// 1 in the replicas in which this `when` was true from the start, and so never ran.
    NeverFalse(Span),
    /// 1 in the replicas in which a time of this `at` lay before the start.
    TooEarly(Span),
    /// In a program for several points: the replica's steps, which a job sums over all points.
    Steps,
    /// The most records that this container held.
    HighWater(usize),
    /// The mean over its steps of their length times the drift's fastest rate.
    Stiffness,
    /// The same for the states that noise drives and that are observed, whose spread an implicit step would damp.
    NoisyStiffness,
    /// [`Self::Stiffness`] in its worst step.
    PeakStiffness,
    /// The share of its steps that ended where noise crossed a boundary.
    Crossings,
    /// How long the replica ran.
    Elapsed,
    /// 1 if its states have slid along a switch, from which they then lie a hair's breadth off.
    HasSlid,
    /// How large a value would be if the states in it were at their largest and none cancelled. The outputs are numbered
    /// first, then the traces, and then one that stands for any other value.
    Scale(usize),
}
