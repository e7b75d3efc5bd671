//! A checked model: names resolved, functions inlined, arrays taken apart, constants folded in f64.

use std::ops::Index;
use std::sync::Arc;

use super::data::DataFile;
use super::diagnostic::{Diagnostic, ModelError};
use super::fit::Fit;
use super::source::{Sources, Span};
use super::varied::Varied;

/// One replica of a dynamic system, ready to run.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) name: String,
    pub(crate) sources: Sources,
    /// Every operand comes before its user.
    pub(crate) nodes: Vec<Node>,
    /// For reports alone: where a param is used, its value stands. Elements are named `k[0]`.
    pub(crate) params: Vec<(String, f64)>,
    pub(crate) varied: Varied,
    pub(crate) inputs: Vec<Input>,
    pub(crate) states: Vec<State>,
    pub(crate) time: Option<TimeAxis>,
    /// In the order of the file.
    pub(crate) handlers: Vec<Handler>,
    pub(crate) outputs: Vec<Observable>,
    /// The names of the white noises.
    pub(crate) noises: Vec<String>,
    /// Each is used by an output or a trace, and by nothing else.
    pub(crate) aggregates: Vec<Aggregate>,
    pub(crate) traces: Vec<Trace>,
    /// `trace y against x`, as the indices of (y, x) in `traces`. The two have the same times.
    pub(crate) against: Vec<(usize, usize)>,
    /// The percentiles asked for beside the usual ones: ascending, distinct, and strictly between 0 and 100.
    pub(crate) quantiles: Vec<f64>,
    pub(crate) densities: Vec<Density>,
    pub(crate) regressions: Vec<Regression>,
    pub(crate) tests: Vec<Test>,
    pub(crate) tables: Vec<Table>,
    /// The queues, and the calendar of each event. An element of an array is one of its own.
    pub(crate) containers: Vec<Container>,
    pub(crate) tallies: Vec<Tally>,
    /// For reports alone: where a fit is used, its polynomial stands.
    pub(crate) fits: Vec<Fit>,
    /// The data files that were read, each once.
    pub(crate) files: Vec<DataFile>,
    /// What is allowed but doubtful, and where.
    pub(crate) warnings: Vec<(String, Span)>,
}

impl Model {
    /// The name of the model's file, without its folder and extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text of the model's file, without the overrides.
    pub fn text(&self) -> &str {
        self.sources.text(0)
    }

    pub(crate) fn method(&self) -> Option<Method> {
        self.time.as_ref()?.method
    }

    /// Renders a mistake that was found after checking.
    pub(crate) fn error(&self, diagnostic: Diagnostic) -> ModelError {
        diagnostic.render(&self.sources)
    }
}

/// A handle on one of a model's nodes. Formulas and arguments are shared, not copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ExprId(pub u32);

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub expr: Expr,
    pub span: Span,
}

/// A scalar expression. A node is evaluated once in each statement that uses it, and once for all
/// inputs and initial values together, so a shared draw is one draw.
#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Number(f64),
    /// One of the numbers that depend on varied params alone. It is finite in every precision.
    Varied(usize),
    Input(usize),
    /// The present value. In an initial value, the other state's own initial expression stands instead.
    State(usize),
    /// The value of a `let` or of a record's field, numbered through the whole model.
    Local(usize),
    Time,
    Replica,
    Replicas,
    Unary(Unary, ExprId),
    Binary(Binary, ExprId, ExprId),
    Compare(Comparison, ExprId, ExprId),
    Not(ExprId),
    And(ExprId, ExprId),
    Or(ExprId, ExprId),
    If(ExprId, ExprId, ExprId),
    Draw(Box<Draw>),
    /// An element chosen at run time.
    Element {
        of: Vec<ExprId>,
        index: ExprId,
    },
    /// Unit white noise. Only slopes use it, and each is affine in all the noises together.
    Noise(usize),
    /// The value of one of the model's aggregates, over the run so far.
    Aggregate(usize),
    /// One of the model's tables, read at a place.
    Table(usize, ExprId),
    /// How many records a container holds: `len` of a queue, or `pending` of an event.
    Count(usize),
    /// The distance to the first time in an event's calendar; infinite if it has none.
    Remaining(usize),
    Running,
}

/// The functions of one number that cannot be written with the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Neg,
    Abs,
    Sqrt,
    Cbrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Erf,
    Floor,
    Ceil,
    Round,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Mod,
    Pow,
    Min,
    Max,
    Atan2,
    Hypot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
}

#[derive(Clone, Debug)]
pub(crate) struct Draw {
    pub stream: Stream,
    pub distribution: Distribution<ExprId>,
}

/// Which of a replica's generators a draw advances.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stream {
    /// That of the input or state with this name; an array has one for all its elements.
    Named(String),
    Handlers,
}

/// A law, cut off below `min` and above `max`.
#[derive(Clone, Debug)]
pub(crate) struct Distribution<T> {
    pub law: Law<T>,
    pub min: Option<T>,
    pub max: Option<T>,
}

impl<T> Distribution<T> {
    /// The same distribution with other arguments.
    pub fn map<U>(&self, mut f: impl FnMut(&T) -> U) -> Distribution<U> {
        let law = match &self.law {
            Law::Uniform { lo, hi } => Law::Uniform { lo: f(lo), hi: f(hi) },
            Law::Normal { mean, sd } => Law::Normal { mean: f(mean), sd: f(sd) },
            Law::Lognormal { mu, sigma } => Law::Lognormal { mu: f(mu), sigma: f(sigma) },
            Law::Exponential { mean } => Law::Exponential { mean: f(mean) },
            Law::Gamma { shape, scale } => Law::Gamma { shape: f(shape), scale: f(scale) },
            Law::Weibull { shape, scale } => Law::Weibull { shape: f(shape), scale: f(scale) },
            Law::Triangular { lo, mode, hi } => Law::Triangular { lo: f(lo), mode: f(mode), hi: f(hi) },
            Law::Beta { a, b } => Law::Beta { a: f(a), b: f(b) },
            Law::Bernoulli { p } => Law::Bernoulli { p: f(p) },
            Law::Binomial { n, p } => Law::Binomial { n: f(n), p: f(p) },
            Law::Poisson { mean } => Law::Poisson { mean: f(mean) },
            Law::Integer { lo, hi } => Law::Integer { lo: f(lo), hi: f(hi) },
            Law::Choice { weights } => Law::Choice { weights: weights.iter().map(&mut f).collect() },
        };
        Distribution { law, min: self.min.as_ref().map(&mut f), max: self.max.as_ref().map(f) }
    }
}

/// Each law in one convention; the others are converted to it.
#[derive(Clone, Debug)]
pub(crate) enum Law<T> {
    Uniform { lo: T, hi: T },
    Normal { mean: T, sd: T },
    Lognormal { mu: T, sigma: T },
    Exponential { mean: T },
    Gamma { shape: T, scale: T },
    Weibull { shape: T, scale: T },
    Triangular { lo: T, mode: T, hi: T },
    Beta { a: T, b: T },
    Bernoulli { p: T },
    Binomial { n: T, p: T },
    Poisson { mean: T },
    Integer { lo: T, hi: T },
    Choice { weights: Vec<T> },
}

/// An input, or one element of an array of them. It uses only inputs before it.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub name: String,
    pub span: Span,
    pub value: ExprId,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub name: String,
    pub span: Span,
    pub initial: ExprId,
    pub equation: Option<Equation>,
}

/// A `d/dt`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Equation {
    pub span: Span,
    pub slope: ExprId,
}

#[derive(Clone, Debug)]
pub(crate) struct TimeAxis {
    pub name: String,
    pub unit: Option<String>,
    pub span: Span,
    pub start: f64,
    /// The distance from the start to the end, positive in either direction. It may use inputs, or be
    /// the number infinity.
    pub length: ExprId,
    /// The interval of `clock fixed`.
    pub interval: Option<f64>,
    pub falling: bool,
    /// `None` if there is nothing to step.
    pub method: Option<Method>,
}

impl TimeAxis {
    /// The value of the time variable at this distance from the start.
    pub fn at(&self, distance: f64) -> f64 {
        if self.falling { self.start - distance } else { self.start + distance }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    Fixed { scheme: Scheme, dt: f64 },
    Adaptive { solver: Solver, rtol: f64, atol: Option<f64>, dtmax: Option<f64> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Solver {
    Auto,
    Tsit5,
    Rosenbrock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Euler,
    Heun,
    Rk4,
    Platen,
}

#[derive(Clone, Debug)]
pub(crate) struct Handler {
    pub trigger: Trigger,
    pub span: Span,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    Start,
    Step,
    /// Values on the time axis, in any order. They may use inputs, and may lie outside the run.
    At(Vec<ExprId>),
    /// `from` and `to` are values on the time axis. All three may use inputs.
    Every {
        period: ExprId,
        from: ExprId,
        to: Option<ExprId>,
    },
    When(ExprId),
    Whenever(ExprId),
    Rate(ExprId),
    /// `fields` are the locals that receive the record's fields.
    Event {
        calendar: usize,
        fields: Vec<usize>,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    /// All the values are computed before any is stored.
    Assign(Vec<(Place, ExprId)>),
    /// The first branch whose condition holds, or else `otherwise`.
    If {
        branches: Vec<(ExprId, Vec<Statement>)>,
        otherwise: Vec<Statement>,
    },
    Schedule {
        calendar: usize,
        fields: Vec<ExprId>,
        due: Due,
        span: Span,
    },
    Push {
        queue: usize,
        fields: Vec<ExprId>,
    },
    /// Takes the first record into these locals. A `pop` within an expression becomes one of these before it.
    Pop {
        queue: usize,
        fields: Vec<usize>,
        span: Span,
    },
    /// `cancel` or `remove`: takes out the records for which the condition holds, or all of them.
    /// The condition sees each record's fields in these locals.
    Discard {
        container: usize,
        fields: Vec<usize>,
        condition: Option<ExprId>,
    },
    Tally {
        tally: usize,
        value: ExprId,
    },
    Stop,
    Fail {
        why: String,
        span: Span,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Due {
    After(ExprId),
    /// A value on the time axis.
    At(ExprId),
}

/// A queue, or an event's calendar.
#[derive(Clone, Debug)]
pub(crate) struct Container {
    pub name: String,
    pub span: Span,
    pub fields: Vec<String>,
    pub is_calendar: bool,
}

/// Observations that are pooled over the replicas. Several statements may add to one.
#[derive(Clone, Debug)]
pub(crate) struct Tally {
    pub name: String,
    pub span: Span,
    pub is_condition: bool,
}

/// A function given by rows. Outside them it keeps its value at the nearer end.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Table {
    pub name: String,
    /// Ascending, distinct and finite. Never empty.
    pub xs: Arc<[f64]>,
    /// From each x to the next, the function is a polynomial in the distance past that x. Here are the
    /// coefficients of each power in turn, with one entry for each x: the values first, then
    /// nothing for `hold`, slopes for `linear`, and three more for `spline`. At the last x the others are 0.
    pub coefficients: Vec<Arc<[f64]>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Place {
    State(usize),
    Local(usize),
    /// One of these states, chosen at run time.
    Element {
        of: Vec<usize>,
        index: ExprId,
        span: Span,
    },
}

/// A value that gets statistics.
#[derive(Clone, Debug)]
pub(crate) struct Observable {
    pub name: String,
    pub span: Span,
    pub value: ExprId,
    /// The condition after `where`.
    pub filter: Option<ExprId>,
    /// Whether the value is a truth, so that its mean is a relative frequency.
    pub is_condition: bool,
}

/// A value gathered over the run so far. Neither `value` nor `filter` uses another aggregate.
#[derive(Clone, Debug)]
pub(crate) struct Aggregate {
    pub kind: AggregateKind,
    pub value: ExprId,
    /// The condition after `where`.
    pub filter: Option<ExprId>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AggregateKind {
    Integral,
    Average,
    Peak,
    Trough,
    PeakTime,
}

/// A value that gets statistics as functions of time.
#[derive(Clone, Debug)]
pub(crate) struct Trace {
    pub observable: Observable,
    /// Distances from the start: ascending, distinct, and not past a constant end. Never empty.
    pub times: Arc<[f64]>,
}

#[derive(Clone, Debug)]
pub(crate) struct Density {
    pub span: Span,
    /// One or two.
    pub axes: Vec<DensityAxis>,
    /// `None` if the model names none.
    pub kernel: Option<Kernel>,
    /// Along each axis, with the default filled in. At least 2.
    pub points: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct DensityAxis {
    /// An index into the outputs.
    pub output: usize,
    pub width: Option<f64>,
    /// From the lower end to the upper.
    pub range: Option<(f64, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kernel {
    Parzen,
    Triangle,
    Rect,
}

/// A least-squares fit among the outputs, which it names by index.
#[derive(Clone, Debug)]
pub(crate) struct Regression {
    pub span: Span,
    pub response: usize,
    pub predictors: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Test {
    pub span: Span,
    /// An index into the outputs.
    pub output: usize,
    pub hypothesis: Hypothesis,
}

#[derive(Clone, Debug)]
pub(crate) enum Hypothesis {
    Mean(f64),
    Fits(Distribution<f64>),
}

impl Index<ExprId> for Model {
    type Output = Node;

    fn index(&self, id: ExprId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}
