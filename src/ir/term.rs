//! Typed handles on expressions, with operators, so that lowering reads like the mathematics.

use std::marker::PhantomData;
use std::ops;

use super::{Binary, Builder, Constant, Op, Precision, Type, Unary, Value};

/// The Rust type that stands for one of the program's types.
pub trait Scalar: Copy + Default {
    const TYPE: Type;
    fn to_constant(self) -> Constant;
    fn from_constant(constant: Constant) -> Option<Self>;
}

macro_rules! scalar {
    ($rust:ty, $variant:ident, $to:expr, $from:expr) => {
        impl Scalar for $rust {
            const TYPE: Type = Type::$variant;

            fn to_constant(self) -> Constant {
                Constant::$variant($to(self))
            }

            fn from_constant(constant: Constant) -> Option<Self> {
                if let Constant::$variant(inner) = constant { Some($from(inner)) } else { None }
            }
        }

        impl<'p> IntoTerm<'p, $rust> for $rust {
            fn into_term(self, builder: &'p Builder) -> Term<'p, $rust> {
                builder.constant(self)
            }
        }
    };
}

scalar!(f64, Real, f64::to_bits, f64::from_bits);
scalar!(u32, Int, u32::from, u32::from);
scalar!(bool, Bool, bool::from, bool::from);

/// An expression in a program that is being built. One that depends on a read inside a branch or a
/// loop may not be used after it.
#[derive(Clone, Copy)]
pub struct Term<'p, T> {
    pub(super) builder: &'p Builder,
    pub(super) value: Value,
    ty: PhantomData<T>,
}

pub type Real<'p> = Term<'p, f64>;
pub type Int<'p> = Term<'p, u32>;
pub type Bool<'p> = Term<'p, bool>;

/// A term, or a Rust constant that stands for one.
pub trait IntoTerm<'p, T>: Copy {
    fn into_term(self, builder: &'p Builder) -> Term<'p, T>;
}

impl<'p, T: Scalar> IntoTerm<'p, T> for Term<'p, T> {
    fn into_term(self, _: &'p Builder) -> Self {
        self
    }
}

impl<'p, T: Scalar> Term<'p, T> {
    pub(super) fn new(builder: &'p Builder, value: Value) -> Self {
        Self { builder, value, ty: PhantomData }
    }

    pub fn builder(self) -> &'p Builder {
        self.builder
    }

    /// Its value, if that is known while building.
    pub fn known(self) -> Option<T> {
        T::from_constant(self.builder.graph().as_constant(self.value)?)
    }

    /// Whether the two are the very same expression.
    pub fn is(self, other: Self) -> bool {
        self.value == other.value
    }

    fn unary<R: Scalar>(self, op: Unary) -> Term<'p, R> {
        Term::new(self.builder, self.builder.graph().unary(op, self.value))
    }

    pub(super) fn binary<R: Scalar>(self, op: Binary, other: impl IntoTerm<'p, T>) -> Term<'p, R> {
        let other = other.into_term(self.builder);
        Term::new(self.builder, self.builder.graph().binary(op, self.value, other.value))
    }
}

/// Reals and integers. With a NaN, comparisons give either answer, and `min` and `max` either operand.
pub trait Number: Scalar {}
impl Number for f64 {}
impl Number for u32 {}

impl<'p, T: Number> Term<'p, T> {
    pub fn lt(self, other: impl IntoTerm<'p, T>) -> Bool<'p> {
        self.binary(Binary::Less, other)
    }

    pub fn le(self, other: impl IntoTerm<'p, T>) -> Bool<'p> {
        self.binary(Binary::LessOrEqual, other)
    }

    pub fn gt(self, other: impl IntoTerm<'p, T>) -> Bool<'p> {
        other.into_term(self.builder).lt(self)
    }

    pub fn ge(self, other: impl IntoTerm<'p, T>) -> Bool<'p> {
        other.into_term(self.builder).le(self)
    }

    pub fn eq(self, other: impl IntoTerm<'p, T>) -> Bool<'p> {
        self.binary(Binary::Equal, other)
    }

    pub fn ne(self, other: impl IntoTerm<'p, T>) -> Bool<'p> {
        !self.eq(other)
    }

    pub fn min(self, other: impl IntoTerm<'p, T>) -> Self {
        self.binary(Binary::Min, other)
    }

    pub fn max(self, other: impl IntoTerm<'p, T>) -> Self {
        self.binary(Binary::Max, other)
    }
}

impl<'p> Real<'p> {
    pub fn precision(self) -> Precision {
        self.builder.precision()
    }

    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    pub fn floor(self) -> Self {
        self.unary(Unary::Floor)
    }

    /// The same number, but no optimiser, ours or a driver's, regroups or fuses across it.
    pub fn opaque(self) -> Self {
        self.unary(Unary::Opaque)
    }

    /// Keeps a product from fusing with the sum that uses it.
    pub fn rounded(self) -> Self {
        let op = self.builder.graph().op(self.value);
        match op {
            Op::Unary(Unary::Neg, inner) => -Self::new(self.builder, inner).rounded(),
            Op::Binary(Binary::Mul, ..) => self.opaque(),
            _ => self,
        }
    }

    /// `self * factor + addend`, with no constant moved. Some devices round twice.
    pub fn mul_add(self, factor: impl IntoTerm<'p, f64>, addend: impl IntoTerm<'p, f64>) -> Self {
        let (factor, addend) = (factor.into_term(self.builder), addend.into_term(self.builder));
        Self::new(self.builder, self.builder.graph().mul_add(self.value, factor.value, addend.value))
    }

    pub fn is_nan(self) -> Bool<'p> {
        self.unary(Unary::IsNan)
    }

    pub fn is_finite(self) -> Bool<'p> {
        self.unary(Unary::IsFinite)
    }

    /// Towards zero, for 0 ≤ x < 2³¹.
    pub fn to_int(self) -> Int<'p> {
        self.unary(Unary::ToInt)
    }

    /// All the bits of an f32, or the high half of an f64.
    pub fn high_bits(self) -> Int<'p> {
        self.unary(Unary::HighBits)
    }

    /// The low half of an f64; 0 in f32.
    pub fn low_bits(self) -> Int<'p> {
        match self.precision() {
            Precision::F32 => self.builder.constant(0),
            Precision::F64 => self.unary(Unary::LowBits),
        }
    }

    pub fn from_bits(high: Int<'p>, low: impl IntoTerm<'p, u32>) -> Self {
        match high.builder.precision() {
            Precision::F32 => high.binary(Binary::FromBits, 0),
            Precision::F64 => high.binary(Binary::FromBits, low),
        }
    }
}

impl<'p> Int<'p> {
    pub fn to_real(self) -> Real<'p> {
        self.unary(Unary::ToReal)
    }

    pub fn rotate_left(self, places: u32) -> Self {
        (self << places) | (self >> (32 - places))
    }
}

impl<'p> Bool<'p> {
    pub fn select<T: Scalar>(self, yes: impl IntoTerm<'p, T>, no: impl IntoTerm<'p, T>) -> Term<'p, T> {
        let (yes, no) = (yes.into_term(self.builder), no.into_term(self.builder));
        Term::new(self.builder, self.builder.graph().select(self.value, yes.value, no.value))
    }
}

impl ops::Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl ops::Not for Bool<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

macro_rules! operators {
    ($rust:ty: $($name:ident $method:ident $op:ident),*) => {$(
        impl<'p, R: IntoTerm<'p, $rust>> ops::$name<R> for Term<'p, $rust> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                self.binary(Binary::$op, other)
            }
        }

        impl<'p> ops::$name<Term<'p, $rust>> for $rust {
            type Output = Term<'p, $rust>;

            fn $method(self, other: Term<'p, $rust>) -> Self::Output {
                other.builder.constant(self).binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(f64: Add add Add, Sub sub Sub, Mul mul Mul, Div div Div);
operators!(u32: Add add Add, Sub sub Sub, Mul mul Mul, Shl shl ShiftLeft, Shr shr ShiftRight);
operators!(u32: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
operators!(bool: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
