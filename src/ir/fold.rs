//! Operations on constants. Reals stay in f64, so that a constant is rounded only once.

use super::{Binary, Constant, Precision, Unary};

fn real(number: f64) -> Constant {
    Constant::Real(number.to_bits())
}

pub fn unary(op: Unary, a: Constant, precision: Precision) -> Constant {
    let x = match a {
        Constant::Bool(a) => return Constant::Bool(!a),
        Constant::Int(a) => return real(a.into()),
        Constant::Real(bits) => f64::from_bits(bits),
    };
    match (op, precision) {
        (Unary::Neg, _) => real(-x),
        (Unary::Abs, _) => real(x.abs()),
        (Unary::Sqrt, _) => real(x.sqrt()),
        (Unary::Floor, _) => real(x.floor()),
        (Unary::Opaque, _) => a,
        (Unary::IsNan, _) => Constant::Bool(x.is_nan()),
        (Unary::IsFinite, _) => Constant::Bool(precision.round(x).is_finite()),
        (Unary::ToInt, _) => Constant::Int(x as u32),
        (Unary::HighBits, Precision::F32) => Constant::Int((x as f32).to_bits()),
        (Unary::HighBits, Precision::F64) => Constant::Int((x.to_bits() >> 32) as u32),
        (Unary::LowBits, _) => Constant::Int(x.to_bits() as u32),
        (Unary::ToReal | Unary::Not, _) => unreachable!("{op:?} of a Real"),
    }
}

pub fn binary(op: Binary, a: Constant, b: Constant, precision: Precision) -> Constant {
    match (a, b) {
        (Constant::Real(a), Constant::Real(b)) => of_reals(op, f64::from_bits(a), f64::from_bits(b)),
        (Constant::Int(a), Constant::Int(b)) => of_ints(op, a, b, precision),
        (Constant::Bool(a), Constant::Bool(b)) => {
            Constant::Bool(of_ints(op, a.into(), b.into(), precision) == Constant::Int(1))
        }
        _ => unreachable!("{op:?} of two types"),
    }
}

fn of_reals(op: Binary, a: f64, b: f64) -> Constant {
    match op {
        Binary::Add => real(a + b),
        Binary::Sub => real(a - b),
        Binary::Mul => real(a * b),
        Binary::Div => real(a / b),
        Binary::Rough(_) => real(b),
        Binary::Min => real(a.min(b)),
        Binary::Max => real(a.max(b)),
        Binary::Less => Constant::Bool(a < b),
        Binary::LessOrEqual => Constant::Bool(a <= b),
        Binary::Equal => Constant::Bool(a == b),
        _ => unreachable!("{op:?} of Reals"),
    }
}

fn of_ints(op: Binary, a: u32, b: u32, precision: Precision) -> Constant {
    match op {
        Binary::Add => Constant::Int(a.wrapping_add(b)),
        Binary::Sub => Constant::Int(a.wrapping_sub(b)),
        Binary::Mul => Constant::Int(a.wrapping_mul(b)),
        Binary::Min => Constant::Int(a.min(b)),
        Binary::Max => Constant::Int(a.max(b)),
        Binary::And => Constant::Int(a & b),
        Binary::Or => Constant::Int(a | b),
        Binary::Xor => Constant::Int(a ^ b),
        Binary::ShiftLeft => Constant::Int(a.wrapping_shl(b)),
        Binary::ShiftRight => Constant::Int(a.wrapping_shr(b)),
        Binary::Less => Constant::Bool(a < b),
        Binary::LessOrEqual => Constant::Bool(a <= b),
        Binary::Equal => Constant::Bool(a == b),
        Binary::FromBits => match precision {
            Precision::F32 => real(f32::from_bits(a).into()),
            Precision::F64 => Constant::Real(u64::from(a) << 32 | u64::from(b)),
        },
        Binary::Div | Binary::Rough(_) => unreachable!("{op:?} of Ints"),
    }
}
