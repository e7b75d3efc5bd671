//! The interpreter's loop, compiled for each instruction set, precision and width.

use std::slice::Iter;
use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::prelude::*;

use super::accumulator::{Accumulator, Ints, Operand, Reals, has_spares, on};
use super::code::{Code, Instruction, Mask, source};
use super::float::Float;
use super::memory::Memory;

/// A block that is being run. Few instructions need any of this, so it is kept out of the registers.
pub struct Block<'a, 'm, F: Float> {
    pub code: &'a [Instruction],
    pub memory: &'a mut Memory<'m, F>,
    pub interrupt: &'a AtomicBool,
    /// How many instructions it has taken by its end, if it jumps no more.
    pub executed: u64,
}

/// Runs a block over rows of `WIDTH` vectors. Returns `None` if it was interrupted.
#[inline(always)]
pub fn execute<S: Simd, F: Float, const WIDTH: usize>(
    simd: S,
    block: &mut Block<F>,
    rows: &mut [u32],
    flags: &mut [Mask],
) -> Option<()> {
    let x = Accumulator::<S, F, WIDTH>::new(simd, rows);
    let mut interpreter = Interpreter { x, flags, rest: block.code.iter(), block };
    while let Some(instruction) = interpreter.rest.next() {
        interpreter.perform(instruction)?;
        if let Some(row) = instruction.store {
            interpreter.x.store(Operand::<{ source::ROW }>(row.get().into()));
        }
    }
    Some(())
}

struct Interpreter<'a, 'b, 'm, S: Simd, F: Float, const WIDTH: usize> {
    x: Accumulator<'a, S, F, WIDTH>,
    flags: &'a mut [Mask],
    rest: Iter<'b, Instruction>,
    block: &'a mut Block<'b, 'm, F>,
}

/// A `match` on an instruction's code, in which `Add(a) => …` stands for one arm for each source of
/// operand a. All of them together become one table of jumps.
macro_rules! by_key {
    ($i:ident, $($code:ident $(($($operand:ident),+))? => $body:expr,)*) => {
        by_key!(@forms $i [] $($code [$($($operand)+)?] $body;)*)
    };
    (@forms $i:ident [$($done:tt)*] $code:ident [] $body:expr; $($rest:tt)*) => {
        by_key!(@forms $i [$($done)* $code _a _b [0] $body;] $($rest)*)
    };
    (@forms $i:ident [$($done:tt)*] $code:ident [$a:ident] $body:expr; $($rest:tt)*) => {
        by_key!(@forms $i [$($done)* $code $a _b [0 1 2 3] $body;] $($rest)*)
    };
    (@forms $i:ident [$($done:tt)*] $code:ident [$a:ident $b:ident] $body:expr; $($rest:tt)*) => {
        by_key!(@forms $i [$($done)* $code $a $b [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] $body;] $($rest)*)
    };
    (@forms $i:ident [$($code:ident $a:ident $b:ident [$($form:literal)+] $body:expr;)*]) => {
        match $i.key {
            $($(Form::<{ Code::$code.key(0, 0) }, $form>::KEY if const { is_possible::<S>($form) } => {
                let $a = Operand::<{ $form % source::COUNT }>($i.a);
                let $b = Operand::<{ $form / source::COUNT }>($i.b);
                $body
            })+)*
            _ => unreachable!("the compiler makes no other instruction"),
        }
    };
}

/// Makes a pattern of a key. The *form* is its part that tells the sources.
struct Form<const FIRST_KEY: u16, const FORM: u16>;

impl<const FIRST_KEY: u16, const FORM: u16> Form<FIRST_KEY, FORM> {
    const KEY: u16 = FIRST_KEY + FORM;
}

const fn is_possible<S: Simd>(form: u16) -> bool {
    has_spares::<S>() || form % source::COUNT < source::SPARES[0] && form / source::COUNT < source::SPARES[0]
}

impl<'m, S: Simd, F: Float, const WIDTH: usize> Interpreter<'_, '_, 'm, S, F, WIDTH> {
    const ALL: Mask = Accumulator::<S, F, WIDTH>::ALL;

    #[inline(always)]
    fn perform(&mut self, i: &Instruction) -> Option<()> {
        let (x, flags) = (&mut self.x, &mut *self.flags);
        by_key! { i,
            Load(a) => x.load(a),
            Store(a) => x.store(a),
            Assign => x.assign(i.a as u32, flags[i.c as usize]),
            Move(a) => {
                x.load(a);
                x.assign(i.d, flags[i.c as usize])
            },

            Add(a) => x.binary(a, on!(Reals<S, F>, |x, a| x + a)),
            Sub(a) => x.binary(a, on!(Reals<S, F>, |x, a| x - a)),
            SubFrom(a) => x.binary(a, on!(Reals<S, F>, |x, a| a - x)),
            Mul(a) => x.binary(a, on!(Reals<S, F>, |x, a| x * a)),
            MulAside(a) => x.aside(i.c, a, on!(Reals<S, F>, |x, a| x * a)),
            Div(a) => x.binary(a, on!(Reals<S, F>, |x, a| x / a)),
            DivInto(a) => x.binary(a, on!(Reals<S, F>, |x, a| a / x)),
            Min(a) => x.binary(a, on!(Reals<S, F>, |x, a| x.min(a))),
            Max(a) => x.binary(a, on!(Reals<S, F>, |x, a| x.max(a))),
            MulAdd(a, b) => x.ternary((a, b), on!(Reals<S, F>, |x, a, b| x.mul_add(a, b))),
            MulSub(a, b) => x.ternary((a, b), on!(Reals<S, F>, |x, a, b| x.mul_sub(a, b))),
            NegMulAdd(a, b) => x.ternary((a, b), on!(Reals<S, F>, |x, a, b| (-x).mul_add(a, b))),
            AddProduct(a, b) => x.ternary((a, b), on!(Reals<S, F>, |x, a, b| a.mul_add(b, x))),
            SubProduct(a, b) => x.ternary((a, b), on!(Reals<S, F>, |x, a, b| (-a).mul_add(b, x))),
            ProductSub(a, b) => x.ternary((a, b), on!(Reals<S, F>, |x, a, b| a.mul_sub(b, x))),
            AddSquare(a) => x.binary(a, on!(Reals<S, F>, |x, a| a.mul_add(a, x))),
            Square => x.unary(on!(Reals<S, F>, |x| x * x)),
            SquareAdd(a) => x.binary(a, on!(Reals<S, F>, |x, a| x.mul_add(x, a))),
            Sqrt => x.unary(on!(Reals<S, F>, |x| x.sqrt())),
            Floor => x.unary(on!(Reals<S, F>, |x| x.floor())),
            ToInt => x.unary(on!(S::u32s, |x| F::to_int::<S>(x))),

            IntAdd(a) => x.binary(a, on!(S::u32s, |x, a| x + a)),
            IntSub(a) => x.binary(a, on!(S::u32s, |x, a| x - a)),
            IntSubFrom(a) => x.binary(a, on!(S::u32s, |x, a| a - x)),
            IntMul(a) => x.binary(a, on!(S::u32s, |x, a| x * a)),
            IntMin(a) => x.binary(a, on!(S::u32s, |x, a| x.min(a))),
            IntMax(a) => x.binary(a, on!(S::u32s, |x, a| x.max(a))),
            And(a) => x.binary(a, on!(S::u32s, |x, a| x & a)),
            Or(a) => x.binary(a, on!(S::u32s, |x, a| x | a)),
            Xor(a) => x.binary(a, on!(S::u32s, |x, a| x ^ a)),
            ShiftLeft(a) => x.binary(a, on!(S::u32s, |x, a| x << a)),
            ShiftRight(a) => x.binary(a, on!(S::u32s, |x, a| x >> a)),
            RotateLeft(a) => x.unary(on!(S::u32s, |x| x << (a.0 as u32 & 31) | x >> (a.0.wrapping_neg() as u32 & 31))),
            Xorshift(a) => x.unary(on!(S::u32s, |x| x ^ x >> (a.0 as u32 & 31))),
            ToReal => x.unary(on!(S::u32s, |x| F::to_real::<S>(x))),
            HighHalf => x.unary(on!(S::u64s, |x| x >> 32)),
            Join(a) => x.binary(a, on!(S::u64s, |x, a| (x << 32) | a)),

            Less(a) => flags[i.c as usize] = x.having(i.b).compare(a, on!(Reals<S, F>, |x, a| x.simd_lt(a))),
            LessOrEqual(a) => flags[i.c as usize] = x.having(i.b).compare(a, on!(Reals<S, F>, |x, a| x.simd_le(a))),
            Greater(a) => flags[i.c as usize] = x.having(i.b).compare(a, on!(Reals<S, F>, |x, a| x.simd_gt(a))),
            GreaterOrEqual(a) => flags[i.c as usize] = x.having(i.b).compare(a, on!(Reals<S, F>, |x, a| x.simd_ge(a))),
            Equal(a) => flags[i.c as usize] = x.having(i.b).compare(a, on!(Reals<S, F>, |x, a| x.simd_eq(a))),
            IntLess(a) => flags[i.c as usize] = x.having(i.b).compare(a, on!(Ints<S, F>, |x, a| x.simd_lt(a))),
            IntLessOrEqual(a) => flags[i.c as usize] = x.having(i.b).compare(a, on!(Ints<S, F>, |x, a| x.simd_le(a))),
            IntGreater(a) => flags[i.c as usize] = x.having(i.b).compare(a, on!(Ints<S, F>, |x, a| x.simd_gt(a))),
            IntGreaterOrEqual(a) => flags[i.c as usize] = x.having(i.b).compare(a, on!(Ints<S, F>, |x, a| x.simd_ge(a))),
            IntEqual(a) => flags[i.c as usize] = x.having(i.b).compare(a, on!(Ints<S, F>, |x, a| x.simd_eq(a))),
            IsNan => flags[i.c as usize] = x.test(on!(Reals<S, F>, |x| x.is_nan())),
            IsFinite => flags[i.c as usize] = x.test(on!(Reals<S, F>, |x| x.is_finite())),

            KeepIf(a) => x.keep(flags[i.c as usize], a),
            ReplaceIf(a) => x.keep(flags[i.c as usize] ^ Self::ALL, a),
            Choose(a, b) => x.choose(flags[i.c as usize], a, b),
            FlagSelect => self.select_flag(i),
            FlagXor => flags[i.c as usize] = flags[i.a as usize] ^ flags[i.b as usize],

            Address => self.address(i, false),
            AddressTable => self.address(i, true),
            Gather => self.gather(i.d),
            Lookup => self.look_up(i.d),
            Least => self.least(i.d),
            Scatter => self.scatter(i.d, i.b),
            Tally => x.lend(|row| self.block.memory.log(i.d, flags[i.c as usize], row)),

            If => self.branch(i, 0),
            Else => self.branch(i, Mask::MAX),
            Enter(a) => self.enter(i, a.0.into()),
            Count => self.count(i),
            While => self.turn_while(i)?,
            Repeat => self.repeat(i)?,
        }
        Some(())
    }

    #[inline(always)]
    fn select_flag(&mut self, i: &Instruction) {
        let (yes, no, condition) = (self.flags[i.a as usize], self.flags[i.b as usize], self.flags[i.d as usize]);
        self.flags[i.c as usize] = (yes & condition) | (no & !condition);
    }

    #[inline(always)]
    fn address(&mut self, i: &Instruction, is_table: bool) {
        self.x.load(Operand::<{ source::ROW }>(i.a));
        let (x, mask, extent) = (&self.x, self.flags[i.c as usize], self.block.memory.extent(i.d, is_table));
        match x.shared(i.a as u32, mask) {
            Some(index) => self.block.memory.addresses.share(mask, index, extent),
            None => self.block.memory.addresses.list(x.simd, mask, x.vectors, extent),
        }
    }

    #[inline(always)]
    fn gather(&mut self, array: u32) {
        match self.block.memory.addresses.shared {
            Some(place) => self.x.load_words(self.block.memory.words_from(array, place)),
            None => self.assemble(|memory, row| memory.gather(array, row)),
        }
    }

    #[inline(always)]
    fn look_up(&mut self, table: u32) {
        match self.block.memory.addresses.shared {
            Some(place) => self.x.load(Operand::<{ source::CONSTANT }>(self.block.memory.element(table, place))),
            None => self.assemble(|memory, row| memory.look_up(table, row)),
        }
    }

    /// The lanes that read nothing get 0: an integer left behind would be a subnormal real, which is slow.
    #[inline(always)]
    fn assemble(&mut self, read: impl FnOnce(&mut Memory<'m, F>, &mut [F::Word])) {
        self.x.load(Operand::<{ source::CONSTANT }>(0));
        self.x.lend(|row| read(self.block.memory, row));
    }

    #[inline(always)]
    fn least(&mut self, search: u32) {
        let simd = self.x.simd;
        self.x.lend(|row| self.block.memory.least(simd, search, row));
    }

    #[inline(always)]
    fn scatter(&mut self, array: u32, row: u64) {
        let memory = &mut *self.block.memory;
        if let (Some(place), mask) = (memory.addresses.shared, memory.addresses.mask) {
            self.x.load(Operand::<{ source::ROW }>(row));
            self.x.assign_words(memory.words_from(array, place), mask);
        } else {
            memory.scatter(array, self.x.words(row as u32));
            self.x.reset(Operand::<{ source::CONSTANT }>(0));
        }
    }

    #[inline(always)]
    fn branch(&mut self, i: &Instruction, opposite: Mask) {
        let lanes = self.flags[i.a as usize] & (self.flags[i.b as usize] ^ opposite);
        self.flags[i.c as usize] = lanes;
        if lanes == 0 {
            self.jump(i);
        }
    }

    #[inline(always)]
    fn enter(&mut self, i: &Instruction, counter: Mask) {
        self.flags[i.b as usize] = counter;
        self.jump(i);
    }

    /// The low half of a `Repeat`'s counter is the turns done. The high half is the turns that every
    /// lane is known to want, which spares a test for each of them.
    #[inline(always)]
    fn count(&mut self, i: &Instruction) {
        let certain = self.x.shared(i.a as u32, self.flags[i.c as usize]).unwrap_or(0);
        self.enter(i, Mask::from(certain) << 64);
    }

    #[inline(always)]
    fn repeat(&mut self, i: &Instruction) -> Option<()> {
        let counter = self.flags[i.b as usize];
        let (done, certain) = (counter as u32, (counter >> 64) as u32);
        if done >= certain {
            self.x.load(Operand::<{ source::ROW }>(i.a));
            self.flags[i.c as usize] &= !self.x.equals(done);
        }
        self.turn(i, counter + 1)
    }

    #[inline(always)]
    fn turn_while(&mut self, i: &Instruction) -> Option<()> {
        let left = self.flags[i.b as usize];
        self.flags[i.c as usize] &= if left > 0 { self.flags[i.a as usize] } else { 0 };
        self.turn(i, left.wrapping_sub(1))
    }

    /// Takes another turn of a loop, if any lane is left in it.
    #[inline(always)]
    fn turn(&mut self, i: &Instruction, counter: Mask) -> Option<()> {
        if self.flags[i.c as usize] != 0 {
            self.enter(i, counter);
        }
        (!self.block.interrupt.load(Ordering::Relaxed)).then_some(())
    }

    #[inline(always)]
    fn jump(&mut self, i: &Instruction) {
        let target = self.block.code[i.d as usize..].iter();
        self.block.executed =
            self.block.executed.wrapping_add(target.len() as u64).wrapping_sub(self.rest.len() as u64);
        self.rest = target;
    }
}
