//! What each part of a model is computed from.

use super::model::{Expr, ExprId, Observable, Place, Statement};

impl Expr {
    /// The nodes that this one reads, in the order written. An aggregate has none of its own.
    pub(crate) fn own_operands(&self) -> Vec<ExprId> {
        match *self {
            Self::Unary(_, x) | Self::Not(x) => vec![x],
            Self::Binary(_, a, b) | Self::Compare(_, a, b) | Self::And(a, b) | Self::Or(a, b) => vec![a, b],
            Self::If(condition, a, b) => vec![condition, a, b],
            Self::Element { ref of, index } => of.iter().copied().chain([index]).collect(),
            Self::Draw(ref draw) => {
                let mut arguments = Vec::new();
                draw.distribution.map(|&argument| arguments.push(argument));
                arguments
            }
            Self::Number(_) | Self::Input(_) | Self::State(_) | Self::Local(_) | Self::Noise(_) => Vec::new(),
            Self::Time | Self::Replica | Self::Replicas | Self::Aggregate(_) => Vec::new(),
        }
    }
}

impl Observable {
    /// Its value and its filter.
    pub(super) fn nodes(&self) -> impl Iterator<Item = ExprId> + use<> {
        self.filter.into_iter().chain([self.value])
    }
}

impl Statement {
    /// Adds the expressions that it, or a statement inside it, may evaluate.
    pub(super) fn add_nodes(&self, nodes: &mut Vec<ExprId>) {
        match self {
            Self::Assign(stores) => {
                for (place, value) in stores {
                    nodes.push(*value);
                    if let Place::Element { index, .. } = place {
                        nodes.push(*index);
                    }
                }
            }
            Self::If { branches, otherwise } => {
                nodes.extend(branches.iter().map(|(condition, _)| condition));
                branches.iter().flat_map(|(_, body)| body).chain(otherwise).for_each(|inner| inner.add_nodes(nodes));
            }
        }
    }
}
