//! Ways through a model's expressions and statements.

use rustc_hash::FxHashSet;

use crate::lang::Model;
use crate::lang::model::{Expr, ExprId, Place, Statement};

impl Expr {
    pub(in crate::lower) fn operands(&self, model: &Model) -> Vec<ExprId> {
        match *self {
            Self::Unary(_, a) | Self::Not(a) => vec![a],
            Self::Binary(_, a, b) | Self::Compare(_, a, b) | Self::And(a, b) | Self::Or(a, b) => vec![a, b],
            Self::If(condition, yes, no) => vec![condition, yes, no],
            Self::Draw(ref draw) => {
                let mut arguments = Vec::new();
                draw.distribution.map(|&argument| arguments.push(argument));
                arguments
            }
            Self::Element { ref of, index } => of.iter().copied().chain([index]).collect(),
            Self::Aggregate(index) => {
                let aggregate = &model.aggregates[index];
                aggregate.filter.into_iter().chain([aggregate.value]).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// The roots and all that they use, operands first, without entering the nodes that are `known`.
pub fn reachable(
    model: &Model,
    roots: impl IntoIterator<Item = ExprId>,
    known: impl Fn(ExprId) -> bool,
) -> Vec<ExprId> {
    let mut found = FxHashSet::default();
    let mut work: Vec<_> = roots.into_iter().collect();
    while let Some(id) = work.pop() {
        if !known(id) && found.insert(id) {
            work.extend(model[id].expr.operands(model));
        }
    }
    let mut found: Vec<_> = found.into_iter().collect();
    found.sort_unstable();
    found
}

/// Every statement of every handler, however deep.
pub fn statements(model: &Model) -> impl Iterator<Item = &Statement> {
    let mut work: Vec<_> = model.handlers.iter().flat_map(|handler| &handler.body).collect();
    std::iter::from_fn(move || {
        let statement = work.pop()?;
        if let Statement::If { branches, otherwise } = statement {
            work.extend(branches.iter().flat_map(|(_, body)| body).chain(otherwise));
        }
        Some(statement)
    })
}

impl Statement {
    /// Its own, without those of the statements inside it.
    pub(super) fn expressions(&self) -> Vec<ExprId> {
        match self {
            Self::Assign(stores) => {
                let index = |place: &Place| if let Place::Element { index, .. } = *place { Some(index) } else { None };
                stores.iter().flat_map(|(place, value)| index(place).into_iter().chain([*value])).collect()
            }
            Self::If { branches, .. } => branches.iter().map(|&(condition, _)| condition).collect(),
        }
    }
}
