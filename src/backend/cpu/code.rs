//! The instructions of an accumulator machine whose every register holds a group of replicas.
//!
//! A number lives in a *row*, with one word for each lane; in f64 an integer is the low half of its
//! word. A truth lives in a *flag*, with one bit for each lane. The accumulator is a row that stays
//! in SIMD registers, so a value that is used at once never reaches memory. On a CPU with 32 such
//! registers, so do two *spare* rows.

use std::num::NonZeroU32;

/// One bit for each lane.
pub type Mask = u128;

/// The rows that have the same place in every program.
pub mod row {
    /// Where the accumulator lies while memory is used. No `Store` names it.
    pub const LENT: u32 = 0;
    pub const REPLICA_LOW: u32 = 1;
    pub const REPLICA_HIGH: u32 = 2;
    /// The row of results that the last pass recorded into.
    pub const RECORDED_AT: u32 = 3;
    /// The outputs, and after them the series.
    pub const FIRST_CELL: u32 = 4;
}

/// The flags that have the same place in every program.
pub mod flag {
    pub const FALSE: u32 = 0;
    pub const TRUE: u32 = 1;
    /// The lanes that a block runs for. It leaves the state of the others alone.
    pub const ACTIVE: u32 = 2;
    /// After `init` and `pass`: the lanes that want another pass.
    pub const RUNNING: u32 = 3;
    /// After `pass`: the lanes that recorded a row.
    pub const RECORDED: u32 = 4;
    pub const FIRST_VARIABLE: u32 = 5;
}

/// Where operand a or b of an instruction is.
pub mod source {
    /// The operand is the number of a row, or of a flag.
    pub const ROW: u16 = 0;
    /// The operand is the bits of a constant.
    pub const CONSTANT: u16 = 1;
    /// A spare row does not outlast an instruction that uses memory.
    pub const SPARES: [u16; 2] = [2, 3];
    pub const COUNT: u16 = 4;
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// From [`Code::key`].
    pub key: u16,
    /// A row that takes the accumulator afterwards. A CPU foresees this better than it does a jump to a `Store`.
    pub store: Option<NonZeroU32>,
    pub a: u64,
    pub b: u64,
    pub c: u32,
    pub d: u32,
}

/// What an instruction does. Here x is the accumulator, which takes the result unless another place is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// x becomes a.
    Load,
    /// a becomes x.
    Store,
    /// Row a becomes x in the lanes of flag c. In the others x becomes row a.
    Assign,
    /// Loads a, and assigns it to row d.
    Move,

    // Reals: x with a.
    Add,
    Sub,
    /// a − x
    SubFrom,
    Mul,
    /// Row c becomes x·a, and x stays.
    MulAside,
    Div,
    /// a / x
    DivInto,
    Min,
    Max,
    /// x·a + b
    MulAdd,
    /// x·a − b
    MulSub,
    /// b − x·a
    NegMulAdd,
    /// x + a·b
    AddProduct,
    /// x − a·b
    SubProduct,
    /// a·b − x
    ProductSub,
    /// x + a²
    AddSquare,
    Square,
    /// x² + a
    SquareAdd,
    Sqrt,
    Floor,
    ToInt,

    // Integers: x with a.
    IntAdd,
    IntSub,
    IntSubFrom,
    IntMul,
    IntMin,
    IntMax,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    /// By a constant.
    RotateLeft,
    /// x xor (x shifted right by a constant).
    Xorshift,
    ToReal,
    /// The high half of a 64-bit word.
    HighHalf,
    /// The 64-bit word whose halves are x and a.
    Join,

    // Tests of x, or of x against a, into flag c. Those against a first load row b, unless that is 0.
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    IntLess,
    IntLessOrEqual,
    IntGreater,
    IntGreaterOrEqual,
    IntEqual,
    IsNan,
    IsFinite,

    /// x where flag c is set, else a.
    KeepIf,
    /// a where flag c is set, else x.
    ReplaceIf,
    /// b where flag c is set, else a.
    Choose,
    /// Flag c becomes flag a where flag d is set, and flag b elsewhere.
    FlagSelect,
    /// Flag c becomes flag a xor flag b.
    FlagXor,

    /// Loads the indices in row a, and aims the next instructions at them, in the lanes of flag c. They index
    /// arrays of d elements.
    Address,
    /// The same for tables.
    AddressTable,
    /// An element of array d.
    Gather,
    /// An element of table d.
    Lookup,
    /// How far on the least is, among x elements of search d.
    Least,
    /// Puts row b into array d, and leaves x undefined.
    Scatter,

    /// Logs x in the lanes of flag c, as observations of tally d.
    Tally,

    // Control, where c is the flag of the lanes that run a block, and d a place in the code.
    /// c becomes a and b. Jumps if it is empty.
    If,
    /// c becomes a and not b. Jumps if it is empty.
    Else,
    /// Sets the counter in flag b to a, and jumps to the loop's test, which is its last instruction.
    Enter,
    /// Enters a `Repeat`, whose counts are in x and in row a.
    Count,
    /// Narrows c to flag a. Jumps while any lane is left and counter b, which falls, is above zero.
    While,
    /// Narrows c to the lanes whose count in row a is above counter b, which rises. Jumps while any is left.
    Repeat,
}

impl Code {
    /// One number for the code and the sources of a and b, so that one jump finds the work to do.
    pub const fn key(self, a: u16, b: u16) -> u16 {
        (self as u16 * source::COUNT + b) * source::COUNT + a
    }

    pub fn is_comparison(self) -> bool {
        (Self::Less as u16..=Self::IntEqual as u16).contains(&(self as u16))
    }

    pub fn uses_memory(self) -> bool {
        matches!(self, Self::Gather | Self::Lookup | Self::Least | Self::Scatter | Self::Tally)
    }

    pub fn opens_loop(self) -> bool {
        matches!(self, Self::Enter | Self::Count)
    }

    pub fn closes_loop(self) -> bool {
        matches!(self, Self::While | Self::Repeat)
    }

    pub fn may_jump(self) -> bool {
        matches!(self, Self::If | Self::Else) || self.opens_loop() || self.closes_loop()
    }
}

/// Visits the lanes of a mask, in rising order.
#[inline(always)]
pub fn for_lanes(mask: Mask, mut visit: impl FnMut(usize)) {
    for (first, mut bits) in [(0, mask as u64), (64, (mask >> 64) as u64)] {
        if bits == u64::MAX {
            (first..first + 64).for_each(&mut visit);
            continue;
        }
        while bits != 0 {
            visit(first + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}

/// The bits of a mask in these lanes, moved together to the first lanes.
pub fn pack(mask: Mask, lanes: Mask) -> Mask {
    let (mut packed, mut count) = (0, 0);
    for_lanes(lanes, |lane| {
        packed |= (mask >> lane & 1) << count;
        count += 1;
    });
    packed
}

/// The words in these lanes, moved together to the start of `packed`.
pub fn pack_words<T: Copy>(words: &[T], lanes: Mask, packed: &mut [T]) {
    let mut count = 0;
    for_lanes(lanes, |lane| {
        packed[count] = words[lane];
        count += 1;
    });
}

/// The mask of lanes `0..count`.
pub const fn first_lanes(count: usize) -> Mask {
    if count == 0 { 0 } else { Mask::MAX >> (Mask::BITS as usize - count) }
}
