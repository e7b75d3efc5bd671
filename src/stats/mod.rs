//! Accumulators that merge, and what is computed from them.

use serde::{Deserialize, Serialize};

/// Batches, shards and saves that end on multiples of this many replicas give the digits of the whole run.
pub const CHUNK: u64 = 1 << 14;

/// A float that cells are made of.
pub trait Real: Copy + Into<f64> {}
impl Real for f32 {}
impl Real for f64 {}

/// The cells that a replica records: the outputs first, then row after row of series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub outputs: usize,
    pub series: usize,
    pub rows: usize,
}

/// What is wanted beyond moments and quantiles. Every index names an output.
#[derive(Clone, Debug, Default)]
pub struct Requests {
    /// Every pair of these gets a correlation. The cost grows with the square of their number: keep to about 32.
    pub correlated: Vec<usize>,
    pub regressions: Vec<RegressionRequest>,
    pub densities: Vec<DensityRequest>,
}

#[derive(Clone, Debug)]
pub struct RegressionRequest {
    pub response: usize,
    pub predictors: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct DensityRequest {
    /// One or two.
    pub axes: Vec<AxisRequest>,
    pub kernel: Option<Kernel>,
    pub points: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct AxisRequest {
    pub output: usize,
    pub width: Option<f64>,
    pub range: Option<(f64, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kernel {
    Parzen,
    Triangle,
    Rect,
    Exact,
}

/// How the cells that replicas record are reduced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {}

impl Layout {
    /// Moments alone.
    pub fn plain(_: Shape) -> Self {
        Self {}
    }

    /// Places the bins by the pilot, which is all the cells of each of its replicas. It may be empty.
    pub fn full(_: Shape, _pilot: &[&[f64]], _: &Requests) -> Self {
        Self {}
    }
}

/// The histograms of one CPU worker, kept over many chunks. Their order does not matter.
pub struct Counts {}

impl Counts {
    pub fn new(_: &Layout) -> Self {
        Self {}
    }
}

/// The accumulators of a [`Layout`]. An empty one holds no histograms, so one for each chunk is cheap.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {}

impl Summary {
    pub fn empty(_: &Layout) -> Self {
        Self {}
    }

    pub fn merge(&mut self, _: &Self) {}

    /// Adds values of one trace cell: their moments here, their histogram to `counts`. `replica` numbers a place.
    pub fn add_cell<T: Real>(&mut self, _: &mut Counts, _cell: usize, _values: &[T], _replica: impl Fn(usize) -> u64) {}

    /// Adds values of all the outputs, one column each.
    pub fn add_outputs<T: Real>(&mut self, _: &mut Counts, _columns: &[&[T]], _replica: impl Fn(usize) -> u64) {}

    /// Takes in a worker's histograms, once its chunks have been merged.
    pub fn add_counts(&mut self, _: Counts) {}

    pub fn describe(&self, _cell: usize) -> Description {
        Description::default()
    }

    /// One for each probability, in any order. `None` without values, or in a plain layout.
    pub fn quantiles(&self, _cell: usize, _probabilities: &[f64]) -> Option<Vec<f64>> {
        None
    }

    /// Over the replicas that have both. `None` if either has no spread there, or the pair was not requested.
    pub fn correlation(&self, _a: usize, _b: usize) -> Option<f64> {
        None
    }

    pub fn regression(&self, _: &RegressionRequest) -> Option<Regression> {
        None
    }

    pub fn t_test(&self, _output: usize, _mean: f64) -> Option<TestResult> {
        None
    }

    /// Pearson's test, over classes that are as nearly equally likely as the law allows.
    pub fn chi2_test(&self, _output: usize, _law: &dyn Fitted) -> Option<TestResult> {
        None
    }

    /// `None` without values.
    pub fn density(&self, _: &DensityRequest, _: &dyn Smoother) -> Option<Density> {
        None
    }
}

/// A law that values are tested against.
pub trait Fitted {
    /// The least x at which `cdf` reaches `p`.
    fn quantile(&self, p: f64) -> f64;
    /// The probability of x or less.
    fn cdf(&self, x: f64) -> f64;
}

/// Sums a kernel over weighted points.
pub trait Smoother {}

/// The twin of the Parzen shader.
pub struct CpuSmoother;
impl Smoother for CpuSmoother {}

/// The statistics of one cell. What is undefined is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Description {
    pub n: u64,
    pub mean: Option<f64>,
    pub se: Option<f64>,
    pub sd: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub range: Option<f64>,
    pub sum: f64,
    pub sum_sq: f64,
    pub min_replica: Option<u64>,
    pub max_replica: Option<u64>,
    pub skewness: Option<f64>,
    pub kurtosis: Option<f64>,
    /// The share of the variance that the farthest replica holds.
    pub largest_share: Option<f64>,
}

impl Description {
    /// Student's interval for the mean.
    pub fn ci95(&self) -> Option<[f64; 2]> {
        None
    }

    /// Wilson's interval, for values that are 0 or 1.
    pub fn wilson95(&self) -> Option<[f64; 2]> {
        None
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Regression {
    pub n: u64,
    pub intercept: f64,
    pub intercept_se: Option<f64>,
    /// `None` for a predictor that is constant, or that those before it explain.
    pub slopes: Vec<Option<f64>>,
    pub se: Vec<Option<f64>>,
    pub r2: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TestResult {
    pub statistic: f64,
    pub dof: u64,
    pub p: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Density {
    pub kernel: Kernel,
    pub axes: Vec<DensityAxis>,
    /// With the last axis changing fastest.
    pub f: Vec<f64>,
    pub se: Vec<f64>,
    /// In two dimensions: the heights of the contours that contain 50, 90 and 99% of the replicas.
    pub levels: Option<[f64; 3]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DensityAxis {
    /// 0 for exact frequencies.
    pub width: f64,
    pub points: Vec<f64>,
}
