//! The parts of [`Results`], from which every table, plot and file of a run is made.
//!
//! A number that is undefined, such as the `sd` of one replica, is NaN here and `null` in JSON.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::records::Origin;
pub use super::validate::{Accuracy, Discrepancy};
pub use super::warnings::{Warning, WarningKind};
use crate::ir::Precision;

/// The version of the JSON layout.
pub(crate) const FORMAT: u32 = 1;

/// The statistics of an ensemble, and how they were computed. It serialises to the JSON of `--json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Results {
    /// The version of the JSON layout.
    pub format: u32,
    /// The model's name.
    pub model: String,
    /// The text of the model's file, without overrides. In a sweep, the sweep has it instead.
    #[serde(skip)]
    pub text: String,
    /// The value of each param at the start.
    pub params: IndexMap<String, f64>,
    /// The seed of all random streams.
    pub seed: u64,
    /// The replicas described, with those that stopped and those that failed.
    pub replicas: u64,
    /// The replicas asked for.
    pub requested: u64,
    /// Whether the run was cut short or shards are missing, so that only `replicas` of those asked for are described.
    pub partial: bool,
    /// The replicas that ended by `stop`.
    pub stopped: u64,
    /// The replicas that failed.
    pub failed: u64,
    /// The failures by cause, the most frequent first.
    pub failures: Vec<Failure>,
    /// Where the replicas ran.
    pub backend: Backend,
    /// The name of the adapter or the processor.
    pub device: String,
    /// The precision of the replicas' arithmetic.
    pub precision: Precision,
    /// Where the inputs were drawn.
    pub draw: Draw,
    /// The method that most replicas used, if the model has one.
    pub method: Option<String>,
    /// How the reactions were simulated, if the model has any: `exact`, `leap`, `langevin` or `ode`.
    pub kinetics: Option<String>,
    /// Why each option that was left on `auto` came out as it did.
    pub reasons: Reasons,
    /// What was measured of the errors of the method and of rounding.
    pub accuracy: Accuracy,
    /// The steps of all replicas together.
    pub steps: u64,
    /// Wall times.
    pub timing: Timing,
    /// What the reader should know before trusting the numbers.
    pub warnings: Vec<Warning>,
    /// The model's time variable, if it has one.
    pub time: Option<TimeAxis>,
    /// How well the interval of `clock fixed` suits the events.
    pub clock: Option<Clock>,
    /// The statistics of each output, in the model's order.
    pub outputs: IndexMap<String, Output>,
    /// Pearson's coefficient for each pair of different outputs, in both orders.
    pub correlation: IndexMap<String, IndexMap<String, f64>>,
    /// The statistics of each trace.
    pub traces: IndexMap<String, Trace>,
    /// Each `trace y against x`.
    pub against: Vec<Against>,
    /// The traces of each `trace … together`, which share one plot.
    pub together: Vec<Vec<String>>,
    /// Each density, under its own name, or else its output's, or as `x,y`.
    pub densities: IndexMap<String, Density>,
    /// Each regression, under its response's name.
    pub regressions: IndexMap<String, Regression>,
    /// The tests, in the model's order.
    pub tests: Vec<Test>,
    #[serde(skip)]
    pub(crate) origin: Origin,
}

/// A kind of machine that runs replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// A compute shader, through wgpu.
    Gpu,
    /// SIMD lanes on every core.
    Cpu,
}

/// Where the replicas' inputs are drawn. Either place gives the same values, up to rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Draw {
    /// On the CPU, while the device steps the batch before.
    Host,
    /// On the GPU.
    Device,
}

/// The grounds for the automatic choices. One that the options made is `None`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Reasons {
    /// Why this back end.
    pub backend: Option<String>,
    /// Why this precision.
    pub precision: Option<String>,
    /// Why inputs were drawn where they were.
    pub draw: Option<String>,
}

/// Wall times, in seconds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Timing {
    /// From the call to the finished statistics.
    pub total_s: f64,
    /// Until the main run began: opening the device, compiling, and placing the bins.
    pub startup_s: f64,
    /// The rest.
    pub run_s: f64,
}

/// The replicas that failed for one cause.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong.
    pub cause: String,
    /// How many replicas it happened to.
    pub count: u64,
    /// The lowest of their numbers.
    pub replica: u64,
    /// The ID whose rows that replica takes, if the model has `data … by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// When that replica failed.
    pub time: f64,
    /// The line at which it failed, from 1.
    pub line: usize,
    /// The file, or the option, that holds the line.
    pub file: String,
}

/// The events of all replicas, under `clock fixed`.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Clock {
    /// The clock's interval.
    pub interval: f64,
    /// The time that passed, over the number of events.
    pub mean_gap: f64,
    /// The share of the events that ran at the same edge as another.
    pub grouped: f64,
}

/// The independent variable.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TimeAxis {
    /// `t`, unless the model names it.
    pub name: String,
    /// The unit, if the model gives one.
    pub unit: Option<String>,
}

/// The statistics of one value at the end of each replica.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Output {
    /// Whether the value is a truth, so that `mean` is a relative frequency and `ci95` Wilson's interval.
    pub condition: bool,
    /// The replicas that count: those that did not fail, and in which any `where` holds.
    pub n: u64,
    /// The mean.
    pub mean: f64,
    /// The standard error of the mean.
    pub se: f64,
    /// The 95% confidence interval of the mean.
    pub ci95: [f64; 2],
    /// The standard deviation, dividing by n − 1.
    pub sd: f64,
    /// The smallest value.
    pub min: f64,
    /// The largest value.
    pub max: f64,
    /// `max − min`.
    pub range: f64,
    /// The sum of the values.
    pub sum: f64,
    /// The sum of their squares.
    pub sum_sq: f64,
    /// The first replica that gave `min`.
    pub min_replica: Option<u64>,
    /// The first replica that gave `max`.
    pub max_replica: Option<u64>,
    /// The skewness.
    pub skewness: f64,
    /// The excess kurtosis.
    pub kurtosis: f64,
    /// Percentiles in rising order, under keys such as `p5` and `p99.9`.
    pub quantiles: IndexMap<String, f64>,
    /// The standard error of each of `quantiles`.
    pub quantile_se: IndexMap<String, f64>,
    /// For each percentile of `shortfall`, the mean beyond it.
    pub shortfalls: IndexMap<String, f64>,
    /// The standard error of each of `shortfalls`.
    pub shortfall_se: IndexMap<String, f64>,
    /// In a sweep, the mean less that at the first point, on the same random numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<f64>,
    /// In a sweep, the standard error of `change`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_se: Option<f64>,
}

/// The statistics of one value as functions of time. Every series has one entry for each of `t`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// Whether the value is a truth, so that `mean` is a relative frequency.
    pub condition: bool,
    /// The times, in the order of travel. They fall if the model's time does.
    pub t: Vec<f64>,
    /// The replicas that count at each time.
    pub n: Vec<u64>,
    /// The mean.
    pub mean: Vec<f64>,
    /// The standard error of the mean.
    pub se: Vec<f64>,
    /// The standard deviation.
    pub sd: Vec<f64>,
    /// The smallest value.
    pub min: Vec<f64>,
    /// The largest value.
    pub max: Vec<f64>,
    /// Percentiles in rising order: `p5`, `p25`, `p50`, `p75`, `p95`, and any that the model asks for.
    pub quantiles: IndexMap<String, Vec<f64>>,
    /// The values of the first few replicas, one series each.
    pub paths: Vec<Vec<f64>>,
    /// Whether a statement without `together` names it.
    #[serde(skip)]
    pub(crate) has_own_plot: bool,
}

/// Two traces with the same times, to be plotted one against the other.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Against {
    /// The trace on the vertical axis.
    pub y: String,
    /// The trace on the horizontal axis.
    pub x: String,
}

/// A kernel estimate of a probability density. Its series are empty if no replica counts.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Density {
    /// Of one output.
    Single(SingleDensity),
    /// Of two outputs together.
    Joint(JointDensity),
}

/// The density of one output or tally.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SingleDensity {
    /// Its name.
    pub output: String,
    /// `parzen`, `triangle` or `rect`; or `exact`, when `f` holds the relative frequency of each value in `x`.
    pub kernel: String,
    /// The Gaussian's standard deviation, or another kernel's half-width.
    pub width: f64,
    /// The points, rising.
    pub x: Vec<f64>,
    /// The estimate at each point.
    pub f: Vec<f64>,
    /// Its standard error.
    pub se: Vec<f64>,
}

/// The joint density of two outputs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JointDensity {
    /// The outputs along `x` and `y`.
    pub outputs: [String; 2],
    /// `parzen`, `triangle` or `rect`.
    pub kernel: String,
    /// The kernel's width along `x` and `y`.
    pub width: [f64; 2],
    /// The points along the first axis, rising.
    pub x: Vec<f64>,
    /// The points along the second axis, rising.
    pub y: Vec<f64>,
    /// `f[i][j]` is the estimate at `x[i]`, `y[j]`.
    pub f: Vec<Vec<f64>>,
    /// The contours that hold 50, 90 and 99% of the replicas.
    pub containment: Vec<Containment>,
    /// The mean of each output, over the replicas that have both.
    pub mean: [f64; 2],
    /// The circular error probable: the radius about `mean` that holds half of the replicas.
    pub cep: f64,
    /// Its standard error.
    pub cep_se: f64,
    /// The covariance ellipses for 50, 90 and 99%.
    pub ellipses: Vec<Ellipse>,
    /// Whether both axes are drawn to one scale.
    pub equal: bool,
}

/// An ellipse about the mean, which would hold `share` of the replicas if they were normal.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Ellipse {
    /// Between 0 and 1.
    pub share: f64,
    /// Half the major axis, and half the minor.
    pub semi_axes: [f64; 2],
    /// From the x axis to the major axis, anticlockwise, in radians.
    pub angle: f64,
}

/// The region in which a joint density is at least `level` holds `share` of the replicas.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Containment {
    /// Between 0 and 1.
    pub share: f64,
    /// NaN if the grid holds less than that share.
    pub level: f64,
}

/// A least-squares fit of one output on others.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Regression {
    /// The fitted value where every predictor is 0.
    pub intercept: f64,
    /// Its standard error.
    pub intercept_se: f64,
    /// The coefficient of each predictor.
    pub slopes: IndexMap<String, f64>,
    /// The standard error of each coefficient.
    pub se: IndexMap<String, f64>,
    /// The share of the variance that the fit explains.
    pub r2: f64,
}

/// A test of a hypothesis about one output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Test {
    /// The output's name.
    pub output: String,
    /// Which test.
    pub kind: TestKind,
    /// The hypothesis in words, such as `mean 6900`.
    pub hypothesis: String,
    /// The value of t or χ².
    pub statistic: f64,
    /// The degrees of freedom.
    pub dof: f64,
    /// The probability, under the hypothesis, of a statistic at least as extreme.
    pub p: f64,
}

/// The tests that a model can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TestKind {
    /// Student's two-sided test of a mean.
    T,
    /// Pearson's test of fit, over equally likely classes.
    Chi2,
}
