//! How much work a block can be.

use super::{Op, Search, Stmt};

/// An upper bound on what one run of a block takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub operations: u64,
    /// Turns of all its loops together, counting one more for each time a loop is left.
    pub turns: u64,
}

impl Cost {
    pub fn of(block: &[Stmt]) -> Self {
        block.iter().fold(Self::default(), |sum, stmt| {
            sum.plus(match stmt {
                Stmt::Let(_, Op::Constant(_) | Op::Get(_)) | Stmt::Set(..) => Self::default(),
                // Lanes that disagree run both branches.
                Stmt::If { then, otherwise, .. } => Self::of(then).plus(Self::of(otherwise)),
                Stmt::Repeat { most, body, .. } | Stmt::While { most, body, .. } => {
                    let (turn, most) = (Self::of(body).plus(Self { operations: 1, turns: 1 }), u64::from(*most));
                    Self {
                        operations: turn.operations.saturating_mul(most),
                        turns: turn.turns.saturating_mul(most + 1),
                    }
                }
                Stmt::Let(_, Op::Least(Search { most, .. }, ..)) => {
                    Self { operations: Search::OPERATIONS * u64::from(*most), turns: u64::from(*most) + 1 }
                }
                // It searches for the value's bin.
                Stmt::Tally { .. } => Self { operations: 40, turns: 8 },
                _ => Self { operations: 1, turns: 0 },
            })
        })
    }

    /// The operations if every branch is taken, and no loop turns more often than this.
    pub fn operations_within(block: &[Stmt], turns: u32) -> u64 {
        let within = |block: &[Stmt]| Self::operations_within(block, turns);
        let each = |stmt: &Stmt| match stmt {
            Stmt::If { then, otherwise, .. } => within(then).saturating_add(within(otherwise)),
            Stmt::Repeat { most, body, .. } | Stmt::While { most, body, .. } => {
                u64::from(turns.min(*most)).saturating_mul(within(body))
            }
            Stmt::Let(_, Op::Least(search, ..)) => Search::OPERATIONS * u64::from(turns.min(search.most)),
            _ => Self::of(std::slice::from_ref(stmt)).operations,
        };
        block.iter().map(each).fold(0, u64::saturating_add)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            operations: self.operations.saturating_add(other.operations),
            turns: self.turns.saturating_add(other.turns),
        }
    }
}
