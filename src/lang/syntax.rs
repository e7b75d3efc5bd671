//! A model as written. Chains of operators, of `else if` and of indices are flat, so only nesting makes a tree deep.

use super::model::{Binary, Comparison, Kernel, Kinetics, Scheme, Solver};
use super::source::Span;

/// The statements of the file and of the overrides, sorted by kind. Each list is in the order written.
#[derive(Default)]
pub(super) struct Tree<'s> {
    pub definitions: Vec<Definition<'s>>,
    pub dynamics: Vec<Dynamic<'s>>,
    pub time: Option<Time<'s>>,
    pub method: Option<Method<'s>>,
    pub clock: Option<Clock<'s>>,
    pub kinetics: Option<(Kinetics, Span)>,
    pub outputs: Vec<Observed<'s>>,
    /// The names after `tally`.
    pub tallies: Vec<&'s str>,
    /// The name after each `spawn`.
    pub spawns: Vec<Name<'s>>,
    /// The columns of any `data` that are named anywhere.
    pub headers: Vec<&'s str>,
    pub traces: Vec<Trace<'s>>,
    pub quantiles: Vec<Expr<'s>>,
    pub shortfalls: Vec<Shortfall<'s>>,
    pub densities: Vec<Density<'s>>,
    pub regressions: Vec<Regression<'s>>,
    pub tests: Vec<Test<'s>>,
    pub changes: Vec<Change<'s>>,
}

#[derive(Clone, Copy)]
pub(super) struct Name<'s> {
    pub text: &'s str,
    pub span: Span,
}

#[derive(Clone)]
pub(super) struct Expr<'s> {
    pub kind: ExprKind<'s>,
    pub span: Span,
}

#[derive(Clone)]
pub(super) enum ExprKind<'s> {
    Number(f64),
    /// In quotes, as an argument or a side of `==` or `!=`.
    Text(&'s str),
    Name(Name<'s>),
    /// `data.header`.
    Column(Box<[Name<'s>; 2]>),
    Neg(Box<Expr<'s>>),
    Not(Box<Expr<'s>>),
    /// Operators that bind equally tightly, from left to right.
    Chain(Box<Expr<'s>>, Vec<(Operator, Expr<'s>)>),
    If {
        branches: Vec<(Expr<'s>, Expr<'s>)>,
        otherwise: Box<Expr<'s>>,
    },
    Call(Box<Call<'s>>),
    Array(Vec<Expr<'s>>),
    Comprehension(Box<Expr<'s>>, Box<Loop<'s>>),
    Index(Box<Expr<'s>>, Vec<Expr<'s>>),
    /// `from..to`, as an index.
    Slice(Box<[Expr<'s>; 2]>),
    /// A function's `let`s, each with its names, and then its value.
    Let(Vec<(Vec<Name<'s>>, Expr<'s>)>, Box<Expr<'s>>),
    Replaced(Box<Replaced<'s>>),
}

/// An array in which `--set` has replaced a part.
#[derive(Clone)]
pub(super) struct Replaced<'s> {
    pub whole: Expr<'s>,
    pub target: Reference<'s>,
    pub part: Expr<'s>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Or,
    And,
    Compare(Comparison),
    Arithmetic(Binary),
    /// `@`
    MatrixProduct,
}

#[derive(Clone)]
pub(super) struct Call<'s> {
    pub function: Name<'s>,
    pub arguments: Vec<Argument<'s>>,
    /// The condition after `where`.
    pub filter: Option<Expr<'s>>,
    pub span: Span,
}

#[derive(Clone)]
pub(super) struct Argument<'s> {
    pub name: Option<Name<'s>>,
    pub value: Expr<'s>,
}

/// `for variable in from..to`.
#[derive(Clone)]
pub(super) struct Loop<'s> {
    pub variable: Name<'s>,
    pub from: Expr<'s>,
    pub to: Expr<'s>,
}

/// A name, or a part of the array that it names.
#[derive(Clone)]
pub(super) struct Reference<'s> {
    pub name: Name<'s>,
    pub indices: Vec<Expr<'s>>,
    pub span: Span,
}

/// Whatever gives a name its meaning.
pub(super) struct Definition<'s> {
    pub name: Name<'s>,
    pub meaning: Meaning<'s>,
}

pub(super) enum Meaning<'s> {
    Value(Role, Expr<'s>),
    Function(Function<'s>),
    /// With one axis for each loop around it.
    Noise(Vec<Loop<'s>>),
    Container(Container<'s>),
    /// With its arguments. Its statements are among the dynamics.
    Process(Vec<Name<'s>>),
    /// With its capacity.
    Resource(Expr<'s>),
    Table(Table<'s>),
    Data(Data<'s>),
}

pub(super) struct Data<'s> {
    pub file: Name<'s>,
    /// The header of the IDs.
    pub by: Option<Name<'s>>,
}

pub(super) struct Table<'s> {
    pub rows: TableRows<'s>,
    pub interpolation: Interpolation,
}

/// Of a table.
pub(super) const MOST_VARIABLES: usize = 4;

pub(super) enum TableRows<'s> {
    /// An array of rows.
    Listed(Expr<'s>),
    /// A path, and the headers of the variables and then of the value, if they are named.
    File(Name<'s>, Vec<&'s str>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Interpolation {
    Linear,
    Hold,
    Spline,
    Fit,
}

/// A queue or an event, or an array of them with one axis for each loop around it.
pub(super) struct Container<'s> {
    pub kind: Kind,
    pub fields: Vec<Name<'s>>,
    pub loops: Vec<Loop<'s>>,
    /// What follows `by`.
    pub key: Option<Expr<'s>>,
}

/// What a statement may act on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Queue,
    Event,
    Process,
    Resource,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Queue => "a queue",
            Self::Event => "an event",
            Self::Process => "a process",
            Self::Resource => "a resource",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Param,
    Input,
    State,
    Formula,
    /// A formula that an `output` or a `trace` declares.
    Result,
}

pub(super) struct Function<'s> {
    pub parameters: Vec<&'s str>,
    pub body: Expr<'s>,
}

impl Meaning<'_> {
    /// What a message calls it.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Value(Role::Param, _) => "a param",
            Self::Value(Role::Input, _) => "an input",
            Self::Value(Role::State, _) => "a state",
            Self::Value(Role::Formula | Role::Result, _) => "a formula",
            Self::Function(_) => "a function",
            Self::Noise(_) => "a noise",
            Self::Table(_) => "a table",
            Self::Data(_) => "data",
            Self::Container(container) => container.kind.noun(),
            Self::Process(_) => Kind::Process.noun(),
            Self::Resource(_) => Kind::Resource.noun(),
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Container(container) => Some(container.kind),
            Self::Process(_) => Some(Kind::Process),
            Self::Resource(_) => Some(Kind::Resource),
            _ => None,
        }
    }
}

/// What changes the states.
pub(super) enum Dynamic<'s> {
    /// The span covers `d/dt x`.
    Equation {
        state: Reference<'s>,
        derivative: Expr<'s>,
        span: Span,
    },
    /// The span covers all before the brace.
    Handler {
        trigger: Trigger<'s>,
        body: Vec<Statement<'s>>,
        span: Span,
    },
    Process {
        name: Name<'s>,
        arguments: Vec<Name<'s>>,
        body: Vec<Statement<'s>>,
        span: Span,
    },
    Reaction(Reaction<'s>),
    For(Loop<'s>, Vec<Dynamic<'s>>),
}

pub(super) struct Reaction<'s> {
    pub reactants: Vec<Participant<'s>>,
    pub products: Vec<Participant<'s>>,
    pub rate: Expr<'s>,
    /// Of all before `rate`.
    pub span: Span,
}

/// One term of a reaction's side.
pub(super) struct Participant<'s> {
    pub count: Option<Expr<'s>>,
    pub state: Reference<'s>,
}

impl Dynamic<'_> {
    /// Of its beginning.
    pub fn span(&self) -> Span {
        match self {
            Self::Equation { span, .. } | Self::Handler { span, .. } | Self::Process { span, .. } => *span,
            Self::Reaction(reaction) => reaction.span,
            Self::For(head, _) => head.variable.span.to(head.to.span),
        }
    }
}

pub(super) enum Trigger<'s> {
    Start,
    Step,
    At(Vec<Expr<'s>>),
    Every {
        period: Expr<'s>,
        from: Expr<'s>,
        to: Option<Expr<'s>>,
    },
    When(Expr<'s>),
    Whenever(Expr<'s>),
    Rate(Expr<'s>),
    /// The event, and the names of its fields.
    Event(Reference<'s>, Vec<Name<'s>>),
}

pub(super) enum Statement<'s> {
    /// `+=` and its like have an operator.
    Assign {
        target: Reference<'s>,
        operator: Option<Binary>,
        value: Expr<'s>,
    },
    /// `let` or `var`. Several names take a record or an array apart.
    Let {
        names: Vec<Name<'s>>,
        value: Expr<'s>,
        is_variable: bool,
    },
    If {
        branches: Vec<(Expr<'s>, Vec<Statement<'s>>)>,
        otherwise: Vec<Statement<'s>>,
    },
    For(Loop<'s>, Vec<Statement<'s>>),
    While(Expr<'s>, Vec<Statement<'s>>),
    Schedule {
        record: Record<'s>,
        due: Expr<'s>,
        /// Whether it is due `after` so long, not `at` that time.
        is_delay: bool,
    },
    Push(Record<'s>),
    /// A `pop` whose record is not wanted.
    Pop(Expr<'s>),
    /// `cancel` or `remove`, with the condition after `where`.
    Discard(Kind, Reference<'s>, Option<Expr<'s>>),
    Tally(Reference<'s>, Expr<'s>, Option<Groups<'s>>),
    /// The name of a record, and its fields.
    Record(Name<'s>, Vec<(Reference<'s>, Expr<'s>)>),
    Stop,
    Fail(&'s str, Span),
    Spawn(Record<'s>),
    /// Each span covers the whole statement.
    Wait(Expr<'s>, Span),
    WaitUntil(Expr<'s>, Span),
    Use(Box<Use<'s>>),
    Exit(Span),
}

pub(super) struct Use<'s> {
    pub resource: Reference<'s>,
    pub is_any: bool,
    /// The name after `as`.
    pub position: Option<Name<'s>>,
    pub units: Option<Expr<'s>>,
    pub priority: Option<Expr<'s>>,
    pub preempts: bool,
    /// What follows `within`.
    pub patience: Option<Expr<'s>>,
    pub body: Vec<Statement<'s>>,
    pub otherwise: Vec<Statement<'s>>,
    /// Of all before the brace.
    pub span: Span,
}

/// A queue, an event or a process, with a value for each of its fields.
pub(super) struct Record<'s> {
    pub container: Reference<'s>,
    pub fields: Vec<Expr<'s>>,
    pub span: Span,
}

impl<'s> Statement<'s> {
    /// The blocks directly inside it.
    pub fn blocks(&self) -> Vec<&[Self]> {
        match self {
            Self::If { branches, otherwise } => {
                branches.iter().map(|(_, body)| &body[..]).chain([&otherwise[..]]).collect()
            }
            Self::For(_, body) | Self::While(_, body) => vec![body],
            Self::Use(usage) => vec![&usage.body, &usage.otherwise],
            _ => Vec::new(),
        }
    }

    /// The expressions that it evaluates, leaving out those of the statements inside it.
    pub fn own_expressions(&self) -> Vec<&Expr<'s>> {
        match self {
            Self::Assign { target, value, .. } => target.indices.iter().chain([value]).collect(),
            Self::Tally(tally, value, groups) => {
                tally.indices.iter().chain([value]).chain(groups.iter().flat_map(Groups::expressions)).collect()
            }
            Self::Record(_, fields) => {
                fields.iter().flat_map(|(column, value)| column.indices.iter().chain([value])).collect()
            }
            Self::Let { value, .. } | Self::Pop(value) | Self::Wait(value, _) => vec![value],
            Self::While(condition, _) | Self::WaitUntil(condition, _) => vec![condition],
            Self::Use(it) => {
                it.resource.indices.iter().chain(&it.units).chain(&it.priority).chain(&it.patience).collect()
            }
            Self::If { branches, .. } => branches.iter().map(|(condition, _)| condition).collect(),
            Self::Schedule { record, due, .. } => {
                record.container.indices.iter().chain(&record.fields).chain([due]).collect()
            }
            Self::Push(record) | Self::Spawn(record) => record.container.indices.iter().chain(&record.fields).collect(),
            Self::Discard(_, container, _) => container.indices.iter().collect(),
            Self::For(..) | Self::Stop | Self::Fail(..) | Self::Exit(_) => Vec::new(),
        }
    }
}

pub(super) struct Time<'s> {
    pub name: Option<Name<'s>>,
    pub start: Expr<'s>,
    pub extent: Expr<'s>,
    /// Whether the extent follows `for`, not `to`.
    pub is_duration: bool,
    pub unit: Option<&'s str>,
    pub span: Span,
}

pub(super) struct Clock<'s> {
    /// `None` for `clock next`.
    pub interval: Option<Expr<'s>>,
    pub span: Span,
}

pub(super) struct Method<'s> {
    pub name: Name<'s>,
    pub stepping: Stepping<'s>,
    pub span: Span,
}

pub(super) enum Stepping<'s> {
    Fixed { scheme: Scheme, dt: Expr<'s> },
    Adaptive { solver: Solver, rtol: Option<Expr<'s>>, atol: Option<Expr<'s>>, dtmax: Option<Expr<'s>> },
}

/// One item of an `output` or a `trace`. The formula of `name = e` is among the definitions.
pub(super) struct Observed<'s> {
    pub value: Reference<'s>,
    /// The condition after `where`.
    pub filter: Option<Expr<'s>>,
    pub groups: Option<Groups<'s>>,
}

/// `by key in from..to`.
#[derive(Clone)]
pub(super) struct Groups<'s> {
    pub key: Expr<'s>,
    pub from: Expr<'s>,
    pub to: Expr<'s>,
}

impl<'s> Groups<'s> {
    pub fn expressions(&self) -> [&Expr<'s>; 3] {
        [&self.key, &self.from, &self.to]
    }
}

pub(super) struct Trace<'s> {
    pub items: Vec<Observed<'s>>,
    pub against: Option<Observed<'s>>,
    pub times: TraceTimes<'s>,
    pub is_together: bool,
    pub span: Span,
}

pub(super) enum TraceTimes<'s> {
    Default,
    Every(Expr<'s>),
    At(Vec<Expr<'s>>),
}

pub(super) struct Shortfall<'s> {
    pub of: Vec<Reference<'s>>,
    pub percentiles: Vec<Expr<'s>>,
}

pub(super) struct Density<'s> {
    pub name: Option<Name<'s>>,
    pub of: Vec<Reference<'s>>,
    pub kernel: Option<Kernel>,
    pub width: Option<Expr<'s>>,
    pub range: Option<(Expr<'s>, Expr<'s>)>,
    pub points: Option<Expr<'s>>,
    /// The place of the word `equal`.
    pub equal: Option<Span>,
    pub span: Span,
}

pub(super) struct Regression<'s> {
    pub response: Reference<'s>,
    pub predictors: Vec<Reference<'s>>,
    pub span: Span,
}

pub(super) struct Test<'s> {
    pub of: Reference<'s>,
    pub hypothesis: Hypothesis<'s>,
}

pub(super) enum Hypothesis<'s> {
    Mean(Expr<'s>),
    Fits(Expr<'s>),
}

/// `--change time:param=value`.
pub(super) struct Change<'s> {
    pub time: Expr<'s>,
    pub param: Name<'s>,
    pub value: Expr<'s>,
}
