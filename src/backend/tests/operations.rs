//! Every operation against plain Rust, on awkward values, with each operand as data and as a constant.

use super::{Backend, backends, halves, whole};
use crate::ir::{Bool, Int, Precision, Real};

const REALS: [f64; 13] = [0.0, -0.0, 1.0, -1.0, 0.1, -0.75, 2.5, -2.5, 3.0, 8_388_607.5, -16_777_216.0, 1e-15, 1e15];
const INTS: [u32; 10] = [0, 1, 2, 31, 0xffff, 0x0100_0001, 0x7fff_ffff, 0x8000_0000, 0x9e37_79b9, u32::MAX];

fn truth(holds: Bool) -> Real {
    holds.select(1.0, 0.0)
}

/// Each pair of indices, as the replica that reads it: the first from its high bits.
fn pairs(len: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    (0..len).flat_map(move |i| (0..len).map(move |j| (i << 4 | j, i, j)))
}

fn check_reals(
    backend: &Backend,
    name: &str,
    ulps: f64,
    ours: impl for<'p> Fn(Real<'p>, Real<'p>) -> Real<'p>,
    rust: impl Fn(f64, f64) -> Option<f64>,
) {
    let (precision, n) = (backend.precision, REALS.len());
    let values = REALS.map(|x| precision.round(x));
    let results = backend.evaluate(n << 4, |replica| {
        let (b, table) = (replica.builder(), replica.builder().reals(values.to_vec()));
        let (x, y) = (table.get(replica >> 4), table.get(replica & 15));
        let with_constants = values.iter().flat_map(|&c| [ours(x, b.constant(c)), ours(b.constant(c), y)]);
        [ours(x, y)].into_iter().chain(with_constants).collect()
    });
    let epsilon = if precision == Precision::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    for (replica, i, j) in pairs(n) {
        let Some(wanted) = rust(values[i], values[j]).map(|exact| precision.round(exact)) else { continue };
        for found in [0, 1 + 2 * j, 2 + 2 * i].map(|form| results[replica][form]) {
            let is_close = found == wanted || (found - wanted).abs() <= ulps * epsilon * wanted.abs();
            assert!(is_close, "{}: {name}({}, {}) is {found}, not {wanted}", backend.name, values[i], values[j]);
        }
    }
}

fn check_ints(
    backend: &Backend,
    name: &str,
    ours: impl for<'p> Fn(Int<'p>, Int<'p>) -> Int<'p>,
    rust: impl Fn(u32, u32) -> u32,
) {
    let results = backend.evaluate(INTS.len() << 4, |replica| {
        let (b, table) = (replica.builder(), replica.builder().ints(INTS.to_vec()));
        let (x, y) = (table.get(replica >> 4), table.get(replica & 15));
        let with_constants = INTS.iter().flat_map(|&c| [ours(x, b.constant(c)), ours(b.constant(c), y)]);
        [ours(x, y)].into_iter().chain(with_constants).flat_map(halves).collect()
    });
    for (replica, i, j) in pairs(INTS.len()) {
        for found in [0, 1 + 2 * j, 2 + 2 * i].map(|form| whole(&results[replica][2 * form..])) {
            assert_eq!(found, rust(INTS[i], INTS[j]), "{}: {name}({}, {})", backend.name, INTS[i], INTS[j]);
        }
    }
}

#[test]
fn arithmetic_on_reals() {
    for on in &backends() {
        check_reals(on, "add", 0.0, |x, y| x + y, |x, y| Some(x + y));
        check_reals(on, "sub", 0.0, |x, y| x - y, |x, y| Some(x - y));
        check_reals(on, "mul", 0.0, |x, y| x * y, |x, y| Some(x * y));
        // WGSL allows division and roots an error of a few units.
        check_reals(on, "div", 3.0, |x, y| x / y, |x, y| (y != 0.0).then_some(x / y));
        check_reals(on, "sqrt", 3.0, |x, _| x.abs().sqrt(), |x, _| Some(x.abs().sqrt()));
        check_reals(on, "min", 0.0, |x, y| x.min(y), |x, y| Some(x.min(y)));
        check_reals(on, "max", 0.0, |x, y| x.max(y), |x, y| Some(x.max(y)));
        check_reals(on, "floor", 0.0, |x, y| (-x).floor().max(y.opaque()), |x, y| Some((-x).floor().max(y)));
    }
}

#[test]
fn multiply_add_in_every_form() {
    // Factors that are powers of two make one rounding and two agree.
    for on in &backends() {
        check_reals(on, "4x + y", 0.0, |x, y| x.mul_add(4.0, y), |x, y| Some(4.0 * x + y));
        check_reals(on, "4x - y", 0.0, |x, y| x.mul_add(4.0, -y), |x, y| Some(4.0 * x - y));
        check_reals(on, "x² + |y|", 2.0, |x, y| x.mul_add(x, y.abs()), |x, y| Some(x * x + y.abs()));
        let clear = |x: f64, y: f64, sum: f64| (sum.abs() >= 0.25 * (x * y).abs()).then_some(sum);
        check_reals(on, "xy + 7", 4.0, |x, y| x.mul_add(y, 7.0), |x, y| clear(x, y, x * y + 7.0));
        check_reals(on, "xy + x", 4.0, |x, y| x.mul_add(y, x), |x, y| clear(x, y, x * y + x));
        check_reals(on, "xy - x", 4.0, |x, y| x.mul_add(y, -x), |x, y| clear(x, y, x * y - x));
        check_reals(on, "x - xy", 4.0, |x, y| (-x).mul_add(y, x), |x, y| clear(x, y, x - x * y));
        check_reals(on, "xy - |y|", 4.0, |x, y| x.mul_add(y, -y.abs()), |x, y| clear(x, y, x * y - y.abs()));
        check_reals(on, "|y| - xy", 4.0, |x, y| (-x).mul_add(y, y.abs()), |x, y| clear(x, y, y.abs() - x * y));
    }
}

#[test]
fn a_factor_may_serve_two_products() {
    fn spread<'p>(x: Real<'p>, y: Real<'p>) -> Real<'p> {
        let (factor, z) = (x.floor(), y.abs());
        let shared = factor * y;
        (factor * z).floor().opaque().max(z).abs().floor().min(shared).max(shared.floor())
    }
    for on in &backends() {
        let round = |x: f64| on.precision.round(x);
        check_reals(on, "spread", 0.0, spread, |x, y| {
            let shared = round(x.floor() * y);
            Some(round(x.floor() * y.abs()).floor().max(y.abs()).floor().min(shared).max(shared.floor()))
        });
    }
}

#[test]
fn comparisons_of_reals() {
    let number = |holds: bool| Some(f64::from(holds));
    for on in &backends() {
        check_reals(on, "lt", 0.0, |x, y| truth(x.lt(y)), |x, y| number(x < y));
        check_reals(on, "le", 0.0, |x, y| truth(x.le(y)), |x, y| number(x <= y));
        check_reals(on, "eq", 0.0, |x, y| truth(x.eq(y)), |x, y| number(x == y));
        check_reals(on, "select", 0.0, |x, y| x.lt(1.0).select(x, y), |x, y| Some(if x < 1.0 { x } else { y }));
    }
}

#[test]
fn arithmetic_on_integers() {
    for on in &backends() {
        check_ints(on, "add", |x, y| x + y, u32::wrapping_add);
        check_ints(on, "sub", |x, y| x - y, u32::wrapping_sub);
        check_ints(on, "mul", |x, y| x * y, u32::wrapping_mul);
        check_ints(on, "min", |x, y| x.min(y), u32::min);
        check_ints(on, "max", |x, y| x.max(y), u32::max);
        check_ints(on, "and", |x, y| x & y, |x, y| x & y);
        check_ints(on, "or", |x, y| x | y, |x, y| x | y);
        check_ints(on, "xor", |x, y| x ^ y, |x, y| x ^ y);
        check_ints(on, "shl", |x, y| x << (y & 31), u32::wrapping_shl);
        check_ints(on, "shr", |x, y| x >> (y & 31), u32::wrapping_shr);
        check_ints(on, "rotate", |x, y| (x + y).rotate_left(7), |x, y| x.wrapping_add(y).rotate_left(7));
    }
}

#[test]
fn comparisons_of_integers_and_logic() {
    for on in &backends() {
        check_ints(on, "lt", |x, y| x.lt(y).select(1, 0), |x, y| (x < y).into());
        check_ints(on, "le", |x, y| x.le(y).select(1, 0), |x, y| (x <= y).into());
        check_ints(on, "ne", |x, y| x.ne(y).select(x, 5), |x, y| if x != y { x } else { 5 });
        check_ints(on, "and", |x, y| (x.lt(9) & y.gt(1)).select(1, 0), |x, y| (x < 9 && y > 1).into());
        check_ints(on, "or", |x, y| (x.lt(9) | !y.gt(1)).select(1, 0), |x, y| (x < 9 || y <= 1).into());
        check_ints(on, "xor", |x, y| (x.lt(9) ^ y.gt(1)).select(1, 0), |x, y| ((x < 9) ^ (y > 1)).into());
        let either = |x, y| u32::from(if x < y { x > 1 } else { y > 2 });
        check_ints(on, "select", |x, y| x.lt(y).select(x.gt(1), y.gt(2)).select(1, 0), either);
    }
}

#[test]
fn conversions_and_bits() {
    let reals = [0.0, 0.99, 1.0, 2.5, 65_537.75, 2_147_483_520.0, 1e-30, 0.1, 3.0, 7e8];
    for on in &backends() {
        let results = on.evaluate(INTS.len(), |replica| {
            let b = replica.builder();
            let (x, int) = (b.reals(reals.to_vec()).get(replica), b.ints(INTS.to_vec()).get(replica));
            let doubled = Real::from_bits(x.high_bits() | 0x8000_0000, x.low_bits()) * 2.0;
            let ints = [x.to_int(), x.high_bits(), x.low_bits()].into_iter().flat_map(halves);
            [int.to_real(), doubled].into_iter().chain(ints).collect()
        });
        for ((found, x), int) in results.iter().zip(reals.map(|x| on.precision.round(x))).zip(INTS) {
            let bits = match on.precision {
                Precision::F32 => [(x as f32).to_bits(), 0],
                Precision::F64 => [(x.to_bits() >> 32) as u32, x.to_bits() as u32],
            };
            assert_eq!(found[..2], [on.precision.round(int.into()), -2.0 * x], "{}", on.name);
            assert_eq!([2, 4, 6].map(|at| whole(&found[at..])), [x as u32, bits[0], bits[1]], "{}: {x}", on.name);
        }
    }
}

#[test]
fn numbers_that_are_not_finite_are_recognised() {
    let values = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -3e38, 1e-40];
    for on in &backends() {
        let results = on.evaluate(values.len(), |replica| {
            let x = replica.builder().reals(values.to_vec()).get(replica);
            let infinity = replica.eq(0).select(f64::INFINITY, 1.0);
            [x.is_nan(), x.is_finite(), infinity.is_finite()].map(truth).to_vec()
        });
        for (replica, x) in values.into_iter().enumerate() {
            assert_eq!(results[replica], [x.is_nan(), x.is_finite(), replica != 0].map(f64::from), "{}: {x}", on.name);
        }
    }
}
