//! The ways in which a replica fails.

use std::cell::RefCell;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::ir::{Bool, Builder, Int, Real, Var, status};
use crate::lang::Model;
use crate::lang::model::{Flaw, Statement};
use crate::lang::operands::statements;
use crate::lang::source::Span;

/// One way to fail. The failed replica's position is the time that had elapsed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    pub cause: Cause,
    pub span: Span,
}

/// Saved files hold the names of the variants, so a renamed one needs a `serde(alias)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Noticed some steps late. A careful program finds the time and the equation.
    #[error("a state is not finite")]
    SomeState,
    #[error("`{0}` is not finite")]
    NotFinite(String),
    #[error(
        "`{0}` is not finite, for it has 0 / 0: `exprel(x)` is (exp(x) - 1) / x and `sinc(x)` is sin(x) / x, with 1 at 0"
    )]
    ZeroOverZero(String),
    #[error("`{0}` is not a number")]
    NotANumber(String),
    #[error("a compared value is not a number")]
    Comparison,
    #[error("a time is not a number")]
    Time,
    #[error("the arguments of a draw are out of range")]
    Draw,
    #[error("an index is out of range")]
    Index,
    #[error("the value after `by` is not a whole number in its range, which leaves out its end")]
    NoGroup,
    #[error("the matrix of `solve` is singular")]
    Singular,
    #[error("the matrix of `cholesky` is not symmetric and positive definite")]
    Indefinite,
    #[error("a covariance is not symmetric and positive semi-definite")]
    Covariance,
    #[error("the end time is before the start, or is not finite")]
    End,
    #[error("the step size collapsed")]
    Collapse,
    #[error("this switch chatters, which an explicit method cannot follow: write `method auto`")]
    Chatter,
    #[error("the equations of an implicit step could not be solved: take a shorter `dt`")]
    Unsolved,
    #[error("more than {0} steps were needed (--max-steps)")]
    TooManySteps(u32),
    #[error(
        "this switch flips so often that over {0} steps were needed (--max-steps): smooth it, as `sat(x / 0.001)` does `sgn(x)`"
    )]
    TooManyFlips(u32),
    #[error("the end time is more than {0} fixed steps away")]
    TooLong(u32),
    #[error("the run never stopped")]
    Endless,
    #[error("a rate is negative, or is not finite")]
    Rate,
    /// Under `kinetics auto`. The whole study is to be made again, with leaps.
    #[error("the replica has over a million events: write `kinetics leap`")]
    ManyReactions,
    #[error("this rate is infinite at a time that f32 cannot resolve: use `--precision f64`")]
    CoarseRate,
    #[error("a delay is negative, or is not a number")]
    Delay,
    #[error("the lag of a `delay` is negative")]
    NegativeLag,
    #[error("this `delay` looks back over more than 1M steps")]
    LongDelay,
    /// With its place among the gaps in the model's data.
    #[error("a cell of the data is missing")]
    Missing(usize),
    #[error("a period is not positive")]
    Period,
    #[error("`{0}` is empty")]
    Empty(String),
    #[error("`{0}` holds more than 1M items")]
    Overflow(String),
    #[error("`first` is of an empty queue")]
    NoFirst,
    #[error("more than 1M processes are alive")]
    Crowd,
    #[error("a loop turned more than 1M times at one moment")]
    LongLoop,
    #[error("a deadlock leaves processes in line for ever")]
    Deadlock,
    #[error("events pile up without end at one time")]
    PileUp,
    #[error("events pile up: a state that was turned back from this boundary went through it")]
    FellThrough,
    #[error("{0}")]
    Asked(String),
    /// To be tried again with [`Variant::stiff`](super::Variant::stiff).
    #[error("the equations are stiff")]
    Stiff,
    /// To be tried again with a larger capacity for this container.
    #[error("a queue or a calendar is full")]
    Full(usize),
    /// Only in f32. To be tried again with [`Variant::unguarded`](super::Variant::unguarded).
    #[error("`{0}` is too large for what is added to it")]
    LostIncrement(String),
    /// Only under [`Variant::audit`](super::Variant::audit).
    #[error("`{0}` was read outside its rows, where it keeps the value at the nearer end")]
    OutsideTable(String),
}

impl From<Flaw> for Cause {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::Singular => Self::Singular,
            Flaw::Indefinite => Self::Indefinite,
            Flaw::Covariance => Self::Covariance,
            Flaw::NegativeLag => Self::NegativeLag,
            Flaw::NoGroup => Self::NoGroup,
            Flaw::NoFirst => Self::NoFirst,
            Flaw::Deadlock => Self::Deadlock,
            Flaw::Missing(gap) => Self::Missing(gap),
        }
    }
}

/// Whether a replica is running, has ended or has failed.
pub struct Status<'p> {
    builder: &'p Builder,
    pub code: Var<'p, u32>,
    pub failed_at: Var<'p, f64>,
    /// Only a model that can stop has it.
    pub stopped: Option<Var<'p, bool>>,
    /// Whether the end time has come, and only rows are left to record.
    pub is_over: Var<'p, bool>,
    /// In the order of their codes.
    faults: RefCell<IndexSet<Fault>>,
}

impl<'p> Status<'p> {
    pub fn new(builder: &'p Builder, model: &Model) -> Self {
        let (code, failed_at) = (builder.state("status"), builder.state("failed_at"));
        let stopped = statements(&model.handlers).any(Statement::may_stop).then(|| builder.state("stopped"));
        stopped.inspect(|stopped| stopped.set(false));
        Self { builder, code, failed_at, stopped, is_over: builder.state("is_over"), faults: RefCell::default() }
    }

    /// The fault, if `happened` holds.
    pub fn raise(&self, happened: Bool<'p>, cause: Cause, span: Span) -> Pending<'p> {
        if happened.known() == Some(false) {
            return Pending::NONE;
        }
        let (index, _) = self.faults.borrow_mut().insert_full(Fault { cause, span });
        Pending(Some((happened, self.builder.constant(status::FIRST_FAILURE + index as u32))))
    }

    /// Fails the replica if the fault has happened, unless it has failed before. It runs on to the end of
    /// the pass, which is harmless: every loop has a bound and every index is clamped.
    pub fn fail(&self, fault: Pending<'p>, elapsed: Real<'p>) {
        if let Some((happened, code)) = fault.parts() {
            let note = || {
                self.code.set(code);
                self.failed_at.set(elapsed);
            };
            self.builder.when(happened, || self.builder.when(self.is_sound(), note));
        }
    }

    pub fn fail_if(&self, happened: Bool<'p>, cause: Cause, span: Span, elapsed: Real<'p>) {
        self.fail(self.raise(happened, cause, span), elapsed);
    }

    pub fn faults(&self) -> Vec<Fault> {
        self.faults.borrow().iter().cloned().collect()
    }

    pub fn is_running(&self) -> Bool<'p> {
        self.code.get().eq(status::RUNNING)
    }

    pub fn has_stopped(&self) -> Bool<'p> {
        self.stopped.map_or(self.builder.constant(false), Var::get)
    }

    pub fn has_ended(&self) -> Bool<'p> {
        self.has_stopped() | self.is_over.get()
    }

    pub fn is_sound(&self) -> Bool<'p> {
        self.code.get().lt(status::FIRST_FAILURE)
    }
}

/// A fault that may have happened, with its code. It travels with a value, so that a
/// guard which discards the value discards its fault too.
#[derive(Clone, Copy, Default)]
pub struct Pending<'p>(Option<(Bool<'p>, Int<'p>)>);

impl<'p> Pending<'p> {
    pub const NONE: Self = Self(None);

    pub fn of(happened: Bool<'p>, status: Int<'p>) -> Self {
        Self((happened.known() != Some(false)).then_some((happened, status)))
    }

    /// `None` if nothing can have gone wrong.
    pub fn parts(self) -> Option<(Bool<'p>, Int<'p>)> {
        self.0
    }

    /// This fault, or failing that the later one.
    pub fn or(self, later: Self) -> Self {
        match (self.0, later.0) {
            (Some((first, status)), Some((second, other))) => Self::of(first | second, first.select(status, other)),
            _ => Self(self.0.or(later.0)),
        }
    }

    pub fn only_if(self, condition: Bool<'p>) -> Self {
        self.0.map_or(self, |(happened, status)| Self::of(happened & condition, status))
    }
}

impl<'p> FromIterator<Self> for Pending<'p> {
    fn from_iter<I: IntoIterator<Item = Self>>(faults: I) -> Self {
        faults.into_iter().fold(Self::NONE, Self::or)
    }
}
