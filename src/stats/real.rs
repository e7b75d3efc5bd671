//! The two kinds of float that cells are made of, and scaling by powers of two.

use std::ops::{Mul, Sub};

use fearless_simd::prelude::*;

/// A float that cells are made of.
pub trait Real: SimdFloatElement + Sub<Output = Self> + Mul<Output = Self> + Into<f64> {
    const ROUNDING: f64;
    /// A power of two whose reciprocal is a normal number too.
    const LARGE: f64;

    /// To the nearest.
    fn narrow(value: f64) -> Self;
    fn single(self) -> f32;
    /// The values as f64, in `room` unless they are that already.
    fn widen<'a>(values: &'a [Self], room: &'a mut Vec<f64>) -> &'a [f64];
    /// A cell that is not finite is absent.
    fn is_present(self) -> bool;
}

macro_rules! real {
    ($float:ty, $exponent:expr, |$values:ident, $room:ident| $widened:expr) => {
        impl Real for $float {
            const ROUNDING: f64 = <$float>::EPSILON as f64;
            const LARGE: f64 = two_to($exponent);

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn single(self) -> f32 {
                self as f32
            }

            #[inline(always)]
            fn widen<'a>($values: &'a [Self], $room: &'a mut Vec<f64>) -> &'a [f64] {
                $widened
            }

            #[inline(always)]
            fn is_present(self) -> bool {
                self.is_finite()
            }
        }
    };
}
real!(f32, 120, |values, room| {
    room.resize(values.len(), 0.0);
    room.iter_mut().zip(values).for_each(|(wide, &value)| *wide = value.into());
    room
});
real!(f64, 1000, |values, _room| values);

pub const fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The largest power of two that is at most |x|, within the range of `T`. Scaling by it rounds nothing.
#[inline]
pub fn binade<T: Real>(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & f64::INFINITY.to_bits()).clamp(1.0 / T::LARGE, T::LARGE)
}

/// The vector that begins at `start`, with absent values past the end.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f64], start: usize) -> S::f64s {
    match values.get(start..start + S::f64s::LEN) {
        Some(whole) => S::f64s::from_slice(simd, whole),
        None => S::f64s::from_fn(simd, |lane| values.get(start + lane).copied().unwrap_or(f64::NAN)),
    }
}
