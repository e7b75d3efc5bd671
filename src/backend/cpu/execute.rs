//! The interpreter's loop, compiled for each instruction set, precision and width.
//!
//! Its speed rests on the accumulator staying in registers. So all that it does to vectors is
//! inlined, by macros since a closure would lose the target's features, and the accumulator is
//! never live across a call.

use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::prelude::*;

use super::code::{Code, Instruction, Mask, first_lanes, row};
use super::float::Float;
use super::memory::Memory;

/// Runs a block over rows of `WIDTH` vectors. Returns how many instructions that took, or `None` if
/// it was interrupted.
#[inline(always)]
pub fn execute<S: Simd, F: Float, const WIDTH: usize>(
    simd: S,
    code: &[Instruction],
    rows: &mut [u32],
    flags: &mut [Mask],
    memory: &mut Memory<F>,
    interrupt: &AtomicBool,
) -> Option<u64> {
    let (words, lanes) = (S::u32s::LEN, F::Reals::<S>::LEN);
    let all = first_lanes(WIDTH * lanes);
    let mut acc = [S::u32s::splat(simd, 0); WIDTH];
    let (mut rest, mut executed) = (code.iter(), code.len() as u64);

    while let Some(instruction) = rest.next() {
        let Instruction { a, b, c, d, .. } = instruction;

        // An operand, as something that `vector!` can index.
        macro_rules! source {
            (row $number:expr) => {
                &rows[$number as usize * WIDTH * words..($number as usize + 1) * WIDTH * words]
            };
            (constant $bits:expr) => {
                F::splat(simd, $bits)
            };
        }
        macro_rules! vector {
            (row $source:ident, $k:ident) => {
                S::u32s::from_slice(simd, &$source[$k * words..][..words]).bitcast()
            };
            (constant $source:ident, $k:ident) => {
                $source.bitcast()
            };
        }
        // Runs a body for each vector, with the accumulator and operands seen as one type. An `any`
        // operand is told apart once, outside the loop.
        macro_rules! each {
            ($ty:ty, $k:ident, $x:ident, [$($known:tt)*] [$y:ident any $test:ident $at:expr; $($more:tt)*] $body:expr) => {
                if instruction.$test {
                    each!($ty, $k, $x, [$($known)* $y constant $at;] [$($more)*] $body)
                } else {
                    each!($ty, $k, $x, [$($known)* $y row $at;] [$($more)*] $body)
                }
            };
            ($ty:ty, $k:ident, $x:ident, [$($y:ident $kind:ident $at:expr;)*] [] $body:expr) => {{
                $(let $y = source!($kind $at);)*
                for $k in 0..WIDTH {
                    let $x: $ty = acc[$k].bitcast();
                    $(let $y: $ty = vector!($kind $y, $k);)*
                    $body;
                }
            }};
        }
        macro_rules! update {
            ($ty:ty, |$x:ident| $new:expr) => {
                each!($ty, k, $x, [] [] acc[k] = $new.bitcast())
            };
            ($ty:ty, |$x:ident, $y:ident| $new:expr) => {
                each!($ty, k, $x, [] [$y any a_is_constant *a;] acc[k] = $new.bitcast())
            };
            ($ty:ty, |$x:ident, row $y:ident, $z:ident| $new:expr) => {
                each!($ty, k, $x, [$y row *a;] [$z any b_is_constant *b;] acc[k] = $new.bitcast())
            };
            ($ty:ty, |$x:ident, $y:ident, $z:ident| $new:expr) => {
                each!($ty, k, $x, [] [$y any a_is_constant *a; $z any b_is_constant *b;] acc[k] = $new.bitcast())
            };
        }
        macro_rules! lanes_where {
            ($ty:ty, |$x:ident, $y:ident = ($bits:expr)| $holds:expr) => {
                lanes_where!($ty, $x, [$y constant $bits;] [] $holds)
            };
            ($ty:ty, $x:ident, $known:tt $any:tt $holds:expr) => {{
                let mut mask: Mask = 0;
                each!($ty, k, $x, $known $any mask |= Mask::from($holds.to_bitmask()) << (k * lanes));
                mask
            }};
        }
        macro_rules! test {
            ($ty:ty, |$x:ident $(, $y:ident)?| $holds:expr) => {
                flags[*c as usize] = lanes_where!($ty, $x, [] [$($y any a_is_constant *a;)?] $holds)
            };
        }
        macro_rules! load {
            ($number:expr) => {
                each!(S::u32s, k, _x, [y row $number;] [] acc[k] = y)
            };
        }
        macro_rules! store {
            ($vectors:ident, $number:expr) => {{
                let target = &mut rows[$number as usize * WIDTH * words..($number as usize + 1) * WIDTH * words];
                for k in 0..WIDTH {
                    $vectors[k].store_slice(&mut target[k * words..][..words]);
                }
            }};
        }
        macro_rules! jump {
            () => {{
                let target = code[*d as usize..].iter();
                executed = executed.wrapping_add(target.len() as u64).wrapping_sub(rest.len() as u64);
                rest = target;
            }};
        }
        macro_rules! turn {
            ($going_on:expr, $counter:expr) => {{
                flags[*c as usize] &= $going_on;
                if flags[*c as usize] != 0 {
                    if interrupt.load(Ordering::Relaxed) {
                        return None;
                    }
                    flags[*b as usize] = $counter;
                    jump!();
                }
            }};
        }

        if instruction.load != row::NONE {
            load!(instruction.load);
        }
        match instruction.code {
            Code::Keep => {}
            Code::Splat => acc = [F::splat(simd, *a); WIDTH],

            Code::Add => update!(Reals<S, F>, |x, y| x + y),
            Code::Sub => update!(Reals<S, F>, |x, y| x - y),
            Code::SubFrom => update!(Reals<S, F>, |x, y| y - x),
            Code::Mul => update!(Reals<S, F>, |x, y| x * y),
            Code::MulAside => {
                let mut products = acc;
                each!(Reals<S, F>, k, x, [y row *a;] [] products[k] = (x * y).bitcast());
                store!(products, *c);
            }
            Code::Div => update!(Reals<S, F>, |x, y| x / y),
            Code::DivInto => update!(Reals<S, F>, |x, y| y / x),
            Code::Min => update!(Reals<S, F>, |x, y| x.min(y)),
            Code::Max => update!(Reals<S, F>, |x, y| x.max(y)),
            Code::MulAdd => update!(Reals<S, F>, |x, y, z| x.mul_add(y, z)),
            Code::MulSub => update!(Reals<S, F>, |x, y, z| x.mul_sub(y, z)),
            Code::NegMulAdd => update!(Reals<S, F>, |x, y, z| (-x).mul_add(y, z)),
            Code::AddProduct => update!(Reals<S, F>, |x, row y, z| y.mul_add(z, x)),
            Code::SubProduct => update!(Reals<S, F>, |x, row y, z| (-y).mul_add(z, x)),
            Code::ProductSub => update!(Reals<S, F>, |x, row y, z| y.mul_sub(z, x)),
            Code::AddSquare => update!(Reals<S, F>, |x, y| y.mul_add(y, x)),
            Code::Square => update!(Reals<S, F>, |x| x * x),
            Code::SquareAdd => update!(Reals<S, F>, |x, y| x.mul_add(x, y)),
            Code::Sqrt => update!(Reals<S, F>, |x| x.sqrt()),
            Code::Floor => update!(Reals<S, F>, |x| x.floor()),
            Code::ToInt => update!(S::u32s, |x| F::to_int::<S>(x)),

            Code::IntAdd => update!(S::u32s, |x, y| x + y),
            Code::IntSub => update!(S::u32s, |x, y| x - y),
            Code::IntSubFrom => update!(S::u32s, |x, y| y - x),
            Code::IntMul => update!(S::u32s, |x, y| x * y),
            Code::IntMin => update!(S::u32s, |x, y| x.min(y)),
            Code::IntMax => update!(S::u32s, |x, y| x.max(y)),
            Code::And => update!(S::u32s, |x, y| x & y),
            Code::Or => update!(S::u32s, |x, y| x | y),
            Code::Xor => update!(S::u32s, |x, y| x ^ y),
            Code::ShiftLeft => update!(S::u32s, |x, y| x << y),
            Code::ShiftRight => update!(S::u32s, |x, y| x >> y),
            Code::RotateLeft => update!(S::u32s, |x| (x << (*a as u32 & 31)) | (x >> (a.wrapping_neg() as u32 & 31))),
            Code::ToReal => update!(S::u32s, |x| F::to_real::<S>(x)),
            Code::HighHalf => update!(S::u64s, |x| x >> 32),
            Code::Join => update!(S::u64s, |x, y| (x << 32) | y),

            Code::Less => test!(Reals<S, F>, |x, y| x.simd_lt(y)),
            Code::LessOrEqual => test!(Reals<S, F>, |x, y| x.simd_le(y)),
            Code::Greater => test!(Reals<S, F>, |x, y| x.simd_gt(y)),
            Code::GreaterOrEqual => test!(Reals<S, F>, |x, y| x.simd_ge(y)),
            Code::Equal => test!(Reals<S, F>, |x, y| x.simd_eq(y)),
            Code::IntLess => test!(Ints<S, F>, |x, y| x.simd_lt(y)),
            Code::IntLessOrEqual => test!(Ints<S, F>, |x, y| x.simd_le(y)),
            Code::IntGreater => test!(Ints<S, F>, |x, y| x.simd_gt(y)),
            Code::IntGreaterOrEqual => test!(Ints<S, F>, |x, y| x.simd_ge(y)),
            Code::IntEqual => test!(Ints<S, F>, |x, y| x.simd_eq(y)),
            Code::IsNan => test!(Reals<S, F>, |x| x.is_nan()),
            Code::IsFinite => test!(Reals<S, F>, |x| x.is_finite()),

            Code::KeepIf | Code::ReplaceIf => {
                let kept = flags[*c as usize] ^ if instruction.code == Code::KeepIf { 0 } else { all };
                if kept != all {
                    each!(Reals<S, F>, k, x, [] [y any a_is_constant *a;] {
                        let mask = Truths::<S, F>::from_bitmask(simd, (kept >> (k * lanes)) as u64);
                        acc[k] = mask.select(x, y).bitcast();
                    });
                }
            }
            Code::FlagSelect => {
                let condition = flags[*d as usize];
                flags[*c as usize] = (flags[*a as usize] & condition) | (flags[*b as usize] & !condition);
            }
            Code::FlagXor => flags[*c as usize] = flags[*a as usize] ^ flags[*b as usize],

            Code::Load | Code::Lookup | Code::Store => {
                let mask = flags[*c as usize];
                let first = source!(row * a)[mask.trailing_zeros() as usize * (words / lanes)];
                let shared =
                    (mask & !lanes_where!(Ints<S, F>, |x, y = (first.into())| x.simd_eq(y)) == 0).then_some(first);
                if instruction.code == Code::Store {
                    memory.scatter(instruction, rows, mask, shared);
                } else {
                    memory.gather(instruction, rows, mask, shared);
                }
                load!(row::GATHERED);
            }
            Code::Tally => {
                memory.log(instruction, rows, flags[*c as usize]);
                load!(row::GATHERED);
            }

            Code::If | Code::Else => {
                let condition = flags[*b as usize] ^ if instruction.code == Code::If { 0 } else { all };
                flags[*c as usize] = flags[*a as usize] & condition;
                if flags[*c as usize] == 0 {
                    jump!();
                }
            }
            Code::Enter => {
                flags[*b as usize] = Mask::from(*a);
                jump!();
            }
            Code::While => {
                let left = flags[*b as usize];
                turn!(if left > 0 { flags[*a as usize] } else { 0 }, left - 1);
            }
            Code::Repeat => {
                let done = flags[*b as usize];
                turn!(lanes_where!(Ints<S, F>, |x, y = (done as u64)| x.simd_gt(y)), done + 1);
            }
        }
        if instruction.store != row::NONE {
            store!(acc, instruction.store);
        }
    }
    Some(executed)
}

type Reals<S, F> = <F as Float>::Reals<S>;
/// Integers as wide as the reals.
type Ints<S, F> = <Reals<S, F> as SimdFloat<S>>::Bits;
type Truths<S, F> = <Reals<S, F> as SimdBase<S>>::Mask;
