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
    /// A cell that is not finite is absent.
    fn is_present(self) -> bool;
}

macro_rules! real {
    ($float:ty, $exponent:expr) => {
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
            fn is_present(self) -> bool {
                self.is_finite()
            }
        }
    };
}
real!(f32, 120);
real!(f64, 1000);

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
pub fn load<S: Simd, T: Real>(simd: S, values: &[T], start: usize) -> T::Native<S> {
    match values.get(start..start + T::Native::<S>::LEN) {
        Some(whole) => T::Native::<S>::from_slice(simd, whole),
        None => T::Native::<S>::from_fn(simd, |lane| values.get(start + lane).copied().unwrap_or(T::narrow(f64::NAN))),
    }
}
