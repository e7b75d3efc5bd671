//! Checked statements, among which a process may wait.

use super::statements::choose;
use super::value::Scalar;
use crate::lang::model::{ExprId, Statement};
use crate::lang::source::Span;

/// An `If` or a `While` has something other than a `Do` within it.
pub(super) enum Step {
    Do(Statement),
    If { branches: Vec<(ExprId, Vec<Step>)>, otherwise: Vec<Step> },
    While { condition: ExprId, body: Vec<Step>, span: Span },
    Wait(Scalar, Span),
    WaitUntil(Scalar, Span),
    Use(Box<Use>),
    Exit,
}

/// None of its scalars changes once it has begun.
pub(super) struct Use {
    pub resource: usize,
    /// The resource's lines that it may join, and which of those it does.
    pub lines: Vec<usize>,
    pub choice: Scalar,
    /// The local after `as`.
    pub position: Option<usize>,
    pub units: Scalar,
    pub priority: Scalar,
    pub preempts: bool,
    pub patience: Option<Scalar>,
    pub body: Vec<Step>,
    pub otherwise: Vec<Step>,
    /// The resource as it is written, and all before the brace.
    pub target: Span,
    pub span: Span,
}

impl Step {
    pub fn each(statements: Vec<Statement>) -> Vec<Self> {
        statements.into_iter().map(Self::Do).collect()
    }

    /// How deeply `use`s nest among them.
    pub fn depth(steps: &[Self]) -> usize {
        let depth = |step: &Self| match step {
            Self::If { branches, otherwise } => {
                branches.iter().map(|(_, body)| Self::depth(body)).fold(Self::depth(otherwise), usize::max)
            }
            Self::While { body, .. } => Self::depth(body),
            Self::Use(usage) => Self::depth(&usage.otherwise).max(1 + Self::depth(&usage.body)),
            _ => 0,
        };
        steps.iter().map(depth).max().unwrap_or(0)
    }

    pub fn any_waits_until(steps: &[Self]) -> bool {
        steps.iter().any(|step| match step {
            Self::If { branches, otherwise } => {
                branches.iter().map(|(_, body)| body).chain([otherwise]).any(|body| Self::any_waits_until(body))
            }
            Self::While { body, .. } => Self::any_waits_until(body),
            Self::Use(usage) => Self::any_waits_until(&usage.body) || Self::any_waits_until(&usage.otherwise),
            _ => matches!(step, Self::WaitUntil(..)),
        })
    }

    fn is_plain(&self) -> bool {
        matches!(self, Self::Do(_))
    }

    /// Their statements, if they are all plain.
    pub fn plain(steps: Vec<Self>) -> Result<Vec<Statement>, Vec<Self>> {
        if !steps.iter().all(Self::is_plain) {
            return Err(steps);
        }
        Ok(steps
            .into_iter()
            .filter_map(|step| if let Self::Do(statement) = step { Some(statement) } else { None })
            .collect())
    }

    pub fn choose(branches: Vec<(ExprId, Vec<Self>)>, otherwise: Vec<Self>) -> Vec<Self> {
        if branches.is_empty() {
            return otherwise;
        }
        if !branches.iter().flat_map(|(_, body)| body).chain(&otherwise).all(Self::is_plain) {
            return vec![Self::If { branches, otherwise }];
        }
        let plain = |steps| Self::plain(steps).unwrap_or_default();
        Self::each(choose(branches.into_iter().map(|(test, body)| (test, plain(body))).collect(), plain(otherwise)))
    }

    /// Steps that are taken only if the condition holds, or always if there is none.
    pub fn under(condition: Option<ExprId>, steps: Vec<Self>) -> Vec<Self> {
        match condition {
            Some(condition) if !steps.is_empty() => Self::choose(vec![(condition, steps)], Vec::new()),
            _ => steps,
        }
    }
}
