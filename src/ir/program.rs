//! What one replica does, in the form that back ends read: every value computed once, in a stated order.

use std::fmt::Debug;
use std::sync::Arc;

use indexmap::IndexSet;
use serde::Serialize;

/// The width of the floating-point numbers that replicas compute with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

impl Precision {
    /// The nearest number of this precision.
    pub(crate) fn round(self, number: f64) -> f64 {
        self.pick(f64::from(number as f32), number)
    }

    /// The size of one number.
    pub(crate) fn bytes(self) -> u64 {
        self.pick(4, 8)
    }

    /// The gap between 1 and the next number.
    pub(crate) fn epsilon(self) -> f64 {
        self.pick(f32::EPSILON.into(), f64::EPSILON)
    }

    pub(crate) fn pick<T>(self, single: T, double: T) -> T {
        match self {
            Self::F32 => single,
            Self::F64 => double,
        }
    }
}

/// Named state and three blocks. A back end runs `init`, then `pass` for as long as the status is
/// [`status::RUNNING`], then `finish`, whatever the status has become. Between two blocks nothing
/// but the persistent variables and the arrays is live, so it may pause there.
///
/// A replica records into *cells*: `outputs` of them in `finish`, and `rows` × `series` on the way.
/// NaN marks a cell as absent.
#[derive(Clone, Debug)]
pub struct Program {
    pub precision: Precision,
    /// The type of each [`Value`].
    pub types: Vec<Type>,
    pub variables: Vec<Variable>,
    pub arrays: Vec<Array>,
    /// Read-only data for all replicas. The code does not depend on the numbers in it.
    pub tables: Vec<Table>,
    /// The source of [`Op::Given`].
    pub feed: Option<Arc<dyn Feed>>,
    pub init: Block,
    pub pass: Block,
    pub finish: Block,
    pub control: Control,
    pub outputs: u32,
    pub series: u32,
    pub rows: u32,
    /// The last outputs are these tallies' digests: each part of a [`Digest`] in turn, for every tally.
    pub tallies: u32,
}

/// What a replica says of its observations of one tally, even if it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digest {
    /// These two are absent without an observation. The sd divides by the count.
    Mean,
    Sd,
    /// Each of these two is rounded, and followed by what that left out.
    Count,
    CountRest,
    Sum,
    SumRest,
    /// The third and fourth central moments in units of the sd; 0 without spread.
    Skewness,
    Kurtosis,
    Min,
    Max,
}

impl Digest {
    pub const ALL: [Self; 10] = {
        use Digest::*;
        [Mean, Sd, Count, CountRest, Sum, SumRest, Skewness, Kurtosis, Min, Max]
    };
}

/// Reals that the host gives each replica. They depend on its number alone, and the code does not depend on them.
pub trait Feed: Debug + Send + Sync {
    /// At least 1.
    fn columns(&self) -> u32;
    /// The rows of the replicas with these numbers, one after another.
    fn rows(&self, numbers: &[u64]) -> Vec<f64>;
}

/// The persistent variables that a back end reads.
#[derive(Clone, Copy, Debug)]
pub struct Control {
    /// `Int`: one of [`status`]. `finish` may still turn it into a failure.
    pub status: VarId,
    /// `Int`: how many rows the replica has recorded. A pass records at most one: this row, in every
    /// series, and then counts it. So a back end can hold a replica at the edge of a window of rows.
    /// The rows that a failed replica never reached are absent.
    pub row: VarId,
    /// `Int`: the steps taken, to be summed over the replicas.
    pub steps: VarId,
    /// `Real`: after `finish`, how far a failed replica had got.
    pub position: VarId,
}

/// The values of [`Control::status`].
pub mod status {
    pub const RUNNING: u32 = 0;
    pub const DONE: u32 = 1;
    /// Ended early, and well.
    pub const STOPPED: u32 = 2;
    /// This and every higher value is a failure, whose meaning the maker of the program knows.
    pub const FIRST_FAILURE: u32 = 3;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A float of the program's precision.
    Real,
    /// An unsigned 32-bit integer that wraps.
    Int,
    Bool,
}

/// Starts as zero: before `init` if it is persistent, and otherwise before each block.
#[derive(Clone, Debug)]
pub struct Variable {
    /// For people who read the code. It is any text, and need not be unique.
    pub name: String,
    pub ty: Type,
    /// Whether it lasts from block to block. One that only `init` reads does not.
    pub persistent: bool,
}

/// Each replica has its own, and keeps it between blocks. An element is undefined until it is stored.
#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    pub ty: Type,
    pub len: u32,
}

#[derive(Clone, Debug)]
pub enum Table {
    Reals(Vec<f64>),
    Ints(Vec<u32>),
}

impl Table {
    pub fn len(&self) -> usize {
        match self {
            Self::Reals(reals) => reals.len(),
            Self::Ints(ints) => ints.len(),
        }
    }
}

/// The result of a [`Stmt::Let`], of one at most in each of `init`, `pass` and `finish`. It is in scope until the end
/// of that statement's block. Values are numbered in the order in which they were made, so each follows its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VarId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TableId(pub u32);

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub enum Stmt {
    Let(Value, Op),
    Set(VarId, Value),
    /// An index past the end stands for the last element, here and in every read.
    Store {
        array: ArrayId,
        index: Value,
        value: Value,
    },
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    /// Runs `body` `count` times. The count is at most `most`.
    Repeat {
        count: Value,
        most: u32,
        body: Block,
    },
    /// Runs `body` for as long as the variable is true, and `most` times at the most.
    While {
        condition: VarId,
        most: u32,
        body: Block,
    },
    /// Only in `finish`, which writes every output.
    Output {
        index: u32,
        value: Value,
    },
    /// Only in `pass`. Writes into the row that [`Control::row`] held when the pass began.
    Record {
        series: u32,
        value: Value,
    },
    /// Counts a finite value in a tally's histogram, which all replicas share. Not in `init`. See also [`Program::LOG`].
    Tally {
        tally: u32,
        value: Value,
    },
}

/// A computation without effects. None can trap, so any may run where its result is not wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(Constant),
    /// The low and high halves of the replica's number. Only in `init`.
    ReplicaLow,
    ReplicaHigh,
    /// This column of the replica's row of the [`Feed`]. Only in `init`.
    Given(u32),
    Get(VarId),
    Load(ArrayId, Value),
    /// Of so many elements from this one on, how far on is the first with the least keys.
    Least(Search, Value, Value),
    Lookup(TableId, Value),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// a·b + c, rounded once or twice.
    MulAdd(Value, Value, Value),
    /// The second if the first is true, else the third. Of any type.
    Select(Value, Value, Value),
}

/// What an [`Op::Least`] looks through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    /// Reals, and of one length. The second decides among equals of the first.
    pub keys: [ArrayId; 2],
    /// Its count is at most this, which is the same in all searches of these keys.
    pub most: u32,
}

impl Search {
    /// For each element.
    pub const OPERATIONS: u64 = 8;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// The bits of an f64, which the back end rounds to the precision. May be infinite or NaN.
    Real(u64),
    Int(u32),
    Bool(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    // Real to Real
    Neg,
    Abs,
    Sqrt,
    Floor,
    /// The same number, hidden from a driver's optimiser, so that it cannot regroup across it.
    Opaque,
    // Real to Bool, right even under fast math
    IsNan,
    IsFinite,
    /// Real to Int: towards zero, for 0 ≤ x < 2³¹, and otherwise any value.
    ToInt,
    /// Int to Real, to the nearest.
    ToReal,
    /// Real to Int: all the bits of an f32, or the high half of an f64.
    HighBits,
    /// Real to Int: the low half of an f64. Not in f32.
    LowBits,
    /// Bool to Bool
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    // Both Real or both Int
    Add,
    Sub,
    Mul,
    /// With a NaN, `Min` and `Max` give either operand.
    Min,
    Max,
    /// Real only.
    Div,
    // Both Real or both Int, to Bool. With a NaN, either answer.
    Less,
    LessOrEqual,
    Equal,
    // Both Int or both Bool
    And,
    Or,
    Xor,
    // Int, by fewer than 32 places
    ShiftLeft,
    ShiftRight,
    /// Two Ints to Real: the inverse of `HighBits` and `LowBits`. In f32 the second is ignored.
    FromBits,
    /// Reals, in f32 only: the second, which is this function of the first to about 1e-6. A device
    /// that has the function in hardware may apply that to the first instead.
    Rough(Rough),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rough {
    /// Of a positive number that is not subnormal.
    Log2,
    /// Both between −π and π.
    Sin,
    Cos,
}

impl Stmt {
    /// The values that it uses, apart from those in its blocks.
    pub fn operands(&self) -> impl Iterator<Item = Value> + use<> {
        let (op, others) = match *self {
            Self::Let(_, op) => (Some(op), [None, None]),
            Self::Store { index, value, .. } => (None, [Some(index), Some(value)]),
            Self::Set(_, value)
            | Self::If { condition: value, .. }
            | Self::Repeat { count: value, .. }
            | Self::Output { value, .. }
            | Self::Record { value, .. }
            | Self::Tally { value, .. } => (None, [Some(value), None]),
            Self::While { .. } => (None, [None, None]),
        };
        op.into_iter().flat_map(Op::operands).chain(others.into_iter().flatten())
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let blocks = match self {
            Self::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Self::Repeat { body, .. } | Self::While { body, .. } => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }
}

impl Op {
    /// The same operation on other operands.
    pub fn map(self, mut f: impl FnMut(Value) -> Value) -> Self {
        match self {
            Self::Constant(_) | Self::ReplicaLow | Self::ReplicaHigh | Self::Given(_) | Self::Get(_) => self,
            Self::Load(array, index) => Self::Load(array, f(index)),
            Self::Least(search, first, count) => Self::Least(search, f(first), f(count)),
            Self::Lookup(table, index) => Self::Lookup(table, f(index)),
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::MulAdd(a, b, c) => Self::MulAdd(f(a), f(b), f(c)),
            Self::Select(a, b, c) => Self::Select(f(a), f(b), f(c)),
        }
    }

    pub fn operands(self) -> impl DoubleEndedIterator<Item = Value> {
        let (mut found, mut count) = ([Value(0); 3], 0);
        self.map(|operand| {
            found[count] = operand;
            count += 1;
            operand
        });
        found.into_iter().take(count)
    }
}

impl Program {
    /// In place of a tally: any value, anywhere, is handed back in the replica's log. Only the CPU keeps one.
    pub const LOG: u32 = u32::MAX;

    /// Outputs first, then row after row.
    pub fn cells(&self) -> usize {
        self.outputs as usize + self.rows as usize * self.series as usize
    }

    pub fn searches(&self) -> IndexSet<Search> {
        let (mut searches, mut blocks) = (IndexSet::new(), vec![&self.init, &self.pass, &self.finish]);
        while let Some(block) = blocks.pop() {
            for stmt in block {
                if let Stmt::Let(_, Op::Least(search, ..)) = *stmt {
                    searches.insert(search);
                }
                blocks.extend(stmt.blocks());
            }
        }
        searches
    }

    /// The cell that holds this part of a tally's digest.
    pub fn digest_cell(&self, tally: usize, part: Digest) -> usize {
        self.outputs as usize - (Digest::ALL.len() - part as usize) * self.tallies as usize + tally
    }
}
