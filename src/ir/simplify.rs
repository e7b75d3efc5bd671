//! Makes nodes in their simplest form. It never hides a NaN, and regroups only constant factors.
//!
//! Constant factors move outwards, through products and sums, until they meet other constants or
//! become part of a multiply-add. That is how `y + h/2 * (-R * v * y)` comes to take two operations.

use super::graph::Graph;
use super::{Binary, Constant, Op, Type, Unary, Value, fold};

/// Only so mild a factor leaves a product, lest what stays behind overflow or vanish.
const MILD: std::ops::RangeInclusive<f64> = 1e-9..=1e9;
/// Factors merge only into what f32 holds with all its digits.
const REPRESENTABLE: std::ops::RangeInclusive<f64> = 1e-30..=1e30;

/// `factor` × `rest`.
#[derive(Clone, Copy)]
struct Scaled {
    factor: f64,
    rest: Value,
}

impl Scaled {
    fn is_unit(self) -> bool {
        self.factor.abs() == 1.0
    }

    fn over(self, divisor: f64) -> Self {
        Self { factor: self.factor / divisor, ..self }
    }
}

fn is_power_of_two(number: f64) -> bool {
    number.is_normal() && number.to_bits() << 12 == 0
}

impl Graph {
    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        if let Some(constant) = self.as_constant(a) {
            return self.constant(fold::unary(op, constant, self.precision));
        }
        let ty = match op {
            Unary::IsNan | Unary::IsFinite | Unary::Not => Type::Bool,
            Unary::ToInt | Unary::HighBits | Unary::LowBits => Type::Int,
            _ => Type::Real,
        };
        match (op, self.op(a)) {
            (Unary::Neg, _) => self.scale(-1.0, a),
            (Unary::Not, Op::Unary(Unary::Not, inner)) => inner,
            (Unary::Abs | Unary::IsNan | Unary::IsFinite, Op::Unary(Unary::Neg | Unary::Abs, inner)) => {
                self.unary(op, inner)
            }
            (Unary::IsNan, Op::Unary(Unary::ToReal, _)) => self.constant(Constant::Bool(false)),
            (Unary::Floor, Op::Unary(Unary::Floor | Unary::ToReal, _))
            | (Unary::Opaque, Op::Unary(Unary::Opaque, _)) => a,
            (_, Op::Select(condition, yes, no)) if self.are_constant(yes, no) => {
                let (yes, no) = (self.unary(op, yes), self.unary(op, no));
                self.select(condition, yes, no)
            }
            _ => self.intern(Op::Unary(op, a), ty),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        if let (Some(a), Some(b)) = (self.as_constant(a), self.as_constant(b)) {
            return self.constant(fold::binary(op, a, b, self.precision));
        }
        match (self.ty(a), op) {
            (Type::Real, Binary::Add) => self.add(a, b),
            (Type::Real, Binary::Sub) => {
                let minus_b = self.scale(-1.0, b);
                self.add(a, minus_b)
            }
            (Type::Real, Binary::Mul) => self.multiply(a, b),
            (Type::Real, Binary::Div) => match self.as_real(b) {
                Some(divisor) if is_power_of_two(divisor) => self.scale(1.0 / divisor, a),
                _ => self.plain(op, a, b),
            },
            (Type::Real, _) => self.plain(op, a, b),
            _ => self.identity(op, a, b).unwrap_or_else(|| self.plain(op, a, b)),
        }
    }

    /// a·b + c as it stands, for code that has its rounding worked out.
    pub fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        match (self.as_real(a), self.as_real(b), self.as_real(c)) {
            (Some(a), Some(b), Some(c)) => self.real(a.mul_add(b, c)),
            (Some(a), Some(b), None) => {
                let product = self.real(a * b);
                self.add(product, c)
            }
            (None, Some(_), _) => self.intern(Op::MulAdd(b, a, c), Type::Real),
            _ => self.intern(Op::MulAdd(a, b, c), Type::Real),
        }
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        match (self.op(condition), self.as_constant(yes), self.as_constant(no)) {
            _ if yes == no => yes,
            (Op::Constant(holds), ..) => [no, yes][usize::from(holds == Constant::Bool(true))],
            (Op::Unary(Unary::Not, opposite), ..) => self.select(opposite, no, yes),
            (_, Some(Constant::Bool(true)), _) => self.binary(Binary::Or, condition, no),
            (_, _, Some(Constant::Bool(false))) => self.binary(Binary::And, condition, yes),
            (_, Some(Constant::Bool(false)), _) => {
                let opposite = self.unary(Unary::Not, condition);
                self.binary(Binary::And, opposite, no)
            }
            _ => self.intern(Op::Select(condition, yes, no), self.ty(yes)),
        }
    }

    fn are_constant(&self, a: Value, b: Value) -> bool {
        self.as_constant(a).is_some() && self.as_constant(b).is_some()
    }

    /// Interns the operation, with a constant first where the order is free.
    fn plain(&mut self, op: Binary, a: Value, b: Value) -> Value {
        use Binary::*;
        let rank = |value: Value| (self.as_constant(value).is_none(), value);
        let commutes = matches!(op, Add | Mul | Min | Max | Equal | And | Or | Xor);
        let (a, b) = if commutes && rank(b) < rank(a) { (b, a) } else { (a, b) };
        let ty = match op {
            Less | LessOrEqual | Equal => Type::Bool,
            FromBits => Type::Real,
            _ => self.ty(a),
        };
        self.intern(Op::Binary(op, a, b), ty)
    }

    /// The operand that an operation on integers or truths comes down to.
    fn identity(&self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        use Constant::{Bool, Int};
        let with = |constant: Value, other: Value| match (op, self.as_constant(constant)?) {
            (Add | Or | Xor | Max, Int(0) | Bool(false)) | (Mul, Int(1)) | (And, Bool(true)) => Some(other),
            (Mul | And | Min, Int(0) | Bool(false)) | (Or, Bool(true)) => Some(constant),
            _ => None,
        };
        match op {
            And | Or | Min | Max if a == b => Some(a),
            Sub | ShiftLeft | ShiftRight => (self.as_constant(b) == Some(Int(0))).then_some(a),
            _ => with(a, b).or_else(|| with(b, a)),
        }
    }

    fn split(&self, value: Value) -> Scaled {
        match self.op(value) {
            Op::Unary(Unary::Neg, rest) => Scaled { factor: -1.0, rest },
            Op::Binary(Binary::Mul, first, rest) => match self.as_real(first) {
                Some(factor) => Scaled { factor, rest },
                None => Scaled { factor: 1.0, rest: value },
            },
            _ => Scaled { factor: 1.0, rest: value },
        }
    }

    fn join(&mut self, Scaled { factor, rest }: Scaled) -> Value {
        if let Some(number) = self.as_real(rest) {
            self.real(factor * number)
        } else if factor == 1.0 {
            rest
        } else if factor == -1.0 {
            self.intern(Op::Unary(Unary::Neg, rest), Type::Real)
        } else {
            let factor = self.real(factor);
            self.plain(Binary::Mul, factor, rest)
        }
    }

    fn scale(&mut self, factor: f64, value: Value) -> Value {
        let inner = self.split(value);
        let merged = factor * inner.factor;
        if factor.abs() == 1.0 || inner.is_unit() || REPRESENTABLE.contains(&merged.abs()) {
            self.join(Scaled { factor: merged, ..inner })
        } else {
            self.join(Scaled { factor, rest: value })
        }
    }

    fn multiply(&mut self, a: Value, b: Value) -> Value {
        match (self.as_real(a), self.as_real(b)) {
            (Some(factor), _) => return self.scale(factor, b),
            (_, Some(factor)) => return self.scale(factor, a),
            _ => {}
        }
        let (left, right) = (self.split(a), self.split(b));
        let factor = left.factor * right.factor;
        if ![left.factor, right.factor, factor].iter().all(|factor| MILD.contains(&factor.abs())) {
            return self.plain(Binary::Mul, a, b);
        }
        let product = self.plain(Binary::Mul, left.rest, right.rest);
        self.join(Scaled { factor, rest: product })
    }

    fn add(&mut self, a: Value, b: Value) -> Value {
        match (self.as_real(a), self.as_real(b)) {
            (Some(0.0), _) => return b,
            (_, Some(0.0)) => return a,
            _ => {}
        }
        let (a, b) = (self.split(a), self.split(b));
        let (small, large) = if a.factor.abs() <= b.factor.abs() { (a, b) } else { (b, a) };
        // Taking out a common factor is exact when the two differ by a power of two.
        let ratio = (large.factor / small.factor).abs();
        let shared = !a.is_unit() && !b.is_unit() && MILD.contains(&small.factor.abs()) && is_power_of_two(ratio);
        let factor = if shared && MILD.contains(&ratio) { small.factor } else { 1.0 };
        let sum = self.add_scaled(a.over(factor), b.over(factor));
        self.scale(factor, sum)
    }

    /// One operation if either term is a product, and its sign left outside if that saves one.
    fn add_scaled(&mut self, a: Scaled, b: Scaled) -> Value {
        let merit = |term: Scaled| (!term.is_unit(), matches!(self.op(term.rest), Op::Binary(Binary::Mul, ..)));
        let (product, addend) = if merit(a) > merit(b) { (a, b) } else { (b, a) };
        if addend.factor == -1.0 && (product.factor == -1.0 || !product.is_unit()) {
            let opposite = self.add_scaled(product.over(-1.0), addend.over(-1.0));
            return self.scale(-1.0, opposite);
        }
        let (left, right) = match self.op(product.rest) {
            _ if !product.is_unit() => (self.real(product.factor), product.rest),
            Op::Binary(Binary::Mul, left, right) => (self.scale(product.factor, left), right),
            _ if addend.factor < 0.0 => return self.plain(Binary::Sub, product.rest, addend.rest),
            _ if product.factor < 0.0 => return self.plain(Binary::Sub, addend.rest, product.rest),
            _ => return self.plain(Binary::Add, addend.rest, product.rest),
        };
        let addend = self.join(addend);
        self.mul_add(left, right, addend)
    }
}
