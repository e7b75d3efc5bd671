//! A checked model: names resolved, functions inlined, arrays taken apart, constants folded in f64.

use std::ops::Index;

use super::source::{Sources, Span};

/// One replica of a dynamic system, ready to run.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) name: String,
    pub(crate) sources: Sources,
    /// Every operand comes before its user.
    pub(crate) nodes: Vec<Node>,
    /// For reports alone: where a param is used, its value stands. Elements are named `k[0]`.
    pub(crate) params: Vec<(String, f64)>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) states: Vec<State>,
    pub(crate) time: Option<TimeAxis>,
    /// In the order of the file.
    pub(crate) handlers: Vec<Handler>,
    pub(crate) outputs: Vec<Observable>,
    // The fields below arrive with their features.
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
    Input(usize),
    /// The present value. In an initial value, the other state's own initial expression stands instead.
    State(usize),
    /// The value of a `let`, numbered through the whole model.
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
    Element { of: Vec<ExprId>, index: ExprId },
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
    /// The distance from the start to the end, positive in either direction. It may use inputs.
    pub length: ExprId,
    pub falling: bool,
    /// `None` if there is nothing to step.
    pub method: Option<Method>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    Fixed { scheme: Scheme, dt: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Euler,
    Heun,
    Rk4,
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
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    /// All the values are computed before any is stored.
    Assign(Vec<(Place, ExprId)>),
    /// The first branch whose condition holds, or else `otherwise`.
    If { branches: Vec<(ExprId, Vec<Statement>)>, otherwise: Vec<Statement> },
}

#[derive(Clone, Debug)]
pub(crate) enum Place {
    State(usize),
    Local(usize),
    /// One of these states, chosen at run time.
    Element { of: Vec<usize>, index: ExprId },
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

impl Index<ExprId> for Model {
    type Output = Node;

    fn index(&self, id: ExprId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}
