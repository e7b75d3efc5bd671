//! What differs between the two precisions.

use bytemuck::Pod;
use fearless_simd::prelude::*;

use crate::stats;

/// A lane's word is a float, or the same bits read as an integer. Vectors of words are typed as
/// `u32s` in both precisions: arithmetic on their halves leaves the high halves of integers zero.
pub trait Float: stats::Real + Pod + Send + Sync {
    type Word: Pod + Send + Into<u64> + From<u32> + PartialEq;
    type Reals<S: Simd>: SimdFloat<S, ByteVector = S::u8s>;
    const NAN: Self;

    /// The low bits.
    fn word(bits: u64) -> Self::Word;
    fn splat<S: Simd>(simd: S, bits: u64) -> S::u32s;
    fn to_int<S: Simd>(reals: S::u32s) -> S::u32s;
    fn to_real<S: Simd>(ints: S::u32s) -> S::u32s;

    #[inline(always)]
    fn lane_numbers<S: Simd>(simd: S) -> S::u32s {
        let words = size_of::<Self>() / size_of::<u32>();
        S::u32s::from_fn(simd, |word| if word % words == 0 { (word / words) as u32 } else { 0 })
    }

    fn int(word: Self::Word) -> u32 {
        word.into() as u32
    }
}

impl Float for f32 {
    type Word = u32;
    type Reals<S: Simd> = S::f32s;
    const NAN: Self = f32::NAN;

    fn word(bits: u64) -> u32 {
        bits as u32
    }

    #[inline(always)]
    fn splat<S: Simd>(simd: S, bits: u64) -> S::u32s {
        S::u32s::splat(simd, bits as u32)
    }

    #[inline(always)]
    fn to_int<S: Simd>(reals: S::u32s) -> S::u32s {
        reals.bitcast::<S::f32s>().to_int::<S::i32s>().bitcast()
    }

    #[inline(always)]
    fn to_real<S: Simd>(ints: S::u32s) -> S::u32s {
        ints.to_float::<S::f32s>().bitcast()
    }
}

/// 2⁵². The low bits of its sum with a whole number are that number.
const WHOLE: f64 = (1u64 << 52) as f64;

impl Float for f64 {
    type Word = u64;
    type Reals<S: Simd> = S::f64s;
    const NAN: Self = f64::NAN;

    fn word(bits: u64) -> u64 {
        bits
    }

    #[inline(always)]
    fn splat<S: Simd>(simd: S, bits: u64) -> S::u32s {
        S::u64s::splat(simd, bits).bitcast()
    }

    #[inline(always)]
    fn to_int<S: Simd>(reals: S::u32s) -> S::u32s {
        ((reals.bitcast::<S::f64s>().floor() + WHOLE).to_bits() & u64::from(u32::MAX)).bitcast()
    }

    #[inline(always)]
    fn to_real<S: Simd>(ints: S::u32s) -> S::u32s {
        (S::f64s::from_bits(ints.bitcast::<S::u64s>() | WHOLE.to_bits()) - WHOLE).bitcast()
    }
}
