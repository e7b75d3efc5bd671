//! Handlers: when each runs, and what it does.

use super::{ExprId, RowTimes};
use crate::lang::source::Span;

#[derive(Clone, Debug)]
pub(crate) struct Handler {
    pub trigger: Trigger,
    pub span: Span,
    pub body: Vec<Statement>,
    /// Whether it changes nothing that the model's text can see, so that a replay leaves it out.
    pub is_internal: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    Start,
    Step,
    /// After a replica has ended, unless it stopped or failed.
    End,
    /// Values on the time axis, in any order. They may use inputs, and may lie outside the run.
    At(Vec<ExprId>),
    /// Once for each of the replica's rows of some `data`.
    Rows(RowTimes),
    /// `from` and `to` are values on the time axis. All three may use inputs.
    Every {
        period: ExprId,
        from: ExprId,
        to: Option<ExprId>,
    },
    When(ExprId),
    Whenever(ExprId),
    Rate(ExprId),
    /// Whenever the reactions leap, if they do. It has no statements.
    Leap,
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
        copy: ExprId,
        fields: Vec<ExprId>,
    },
    /// Overwrites one field of the record at an index.
    Store {
        container: usize,
        index: ExprId,
        field: usize,
        value: ExprId,
    },
    /// Takes out the record with this handle, if there is one. A calendar gives the time left to it in a local, or −1.
    Withdraw {
        container: usize,
        copy: ExprId,
        handle: ExprId,
        left: Option<usize>,
    },
    /// The container bounds its turns, which count as steps if that is declared.
    While {
        condition: ExprId,
        body: Vec<Statement>,
        turns: usize,
    },
    /// Takes the first record into these locals. A `pop` within an expression becomes one of these before it.
    Pop {
        queue: usize,
        copy: ExprId,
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
    /// The fields draw nothing, so it changes nothing whether this runs.
    Record {
        record: usize,
        fields: Vec<ExprId>,
    },
    /// A line of the processes' story, for a replay. See [`Act`](super::Act).
    Log([ExprId; 5]),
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
