//! Ways through a model's expressions and statements.

use rustc_hash::FxHashSet;

use crate::lang::Model;
use crate::lang::model::{Expr, ExprId, Handler, Statement};

impl Expr {
    /// An aggregate includes the present moment, so here it reads its value and its filter.
    pub(in crate::lower) fn operands(&self, model: &Model) -> Vec<ExprId> {
        let Self::Aggregate(index) = *self else { return self.own_operands() };
        model.aggregates[index].filter.into_iter().chain([model.aggregates[index].value]).collect()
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

/// Every statement of these handlers, however deep.
pub fn statements<'m>(handlers: impl IntoIterator<Item = &'m Handler>) -> impl Iterator<Item = &'m Statement> {
    handlers.into_iter().flat_map(|handler| &handler.body).flat_map(Statement::with_inner)
}
