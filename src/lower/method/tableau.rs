//! Explicit Runge–Kutta methods, as data.

use super::equations::{Field, Vector, step_along, weigh};
use crate::ir::Real;

pub struct Tableau {
    pub c: &'static [f64],
    /// From the second stage on.
    pub a: &'static [&'static [f64]],
    pub b: &'static [f64],
}

pub const EULER: Tableau = Tableau { c: &[], a: &[], b: &[1.0] };

pub const HEUN: Tableau = Tableau { c: &[1.0], a: &[&[1.0]], b: &[0.5, 0.5] };

pub const RK4: Tableau = Tableau {
    c: &[0.5, 0.5, 1.0],
    a: &[&[0.5], &[0.0, 0.5], &[0.0, 0.0, 1.0]],
    b: &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0],
};

/// What a step found on its way.
pub struct Stages<'p> {
    pub slopes: Vec<Vector<'p>>,
    /// Where the last slope was taken.
    pub last: Vector<'p>,
    pub end: Vector<'p>,
}

impl Tableau {
    /// One step of length `h` from `y`, where the slope is `first`. `time` gives the distance at a
    /// fraction of the step.
    pub fn step<'p>(
        &self,
        field: &mut Field<'_, 'p>,
        time: &dyn Fn(f64) -> Real<'p>,
        y: &[Real<'p>],
        first: Vector<'p>,
        h: Real<'p>,
    ) -> Stages<'p> {
        // The increment is formed whole and added once: piece by piece, its rounding would bias y.
        let advance = |weights: &[f64], slopes: &[Vector<'p>]| step_along(y, h, &weigh(weights, slopes));
        let (mut slopes, mut last) = (vec![first], y.to_vec());
        for (&c, a) in self.c.iter().zip(self.a) {
            last = advance(a, &slopes);
            slopes.push(field.slopes(time(c), &last));
        }
        Stages { end: advance(self.b, &slopes), slopes, last }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_sum_to_their_times_and_weights_to_one() {
        for tableau in [EULER, HEUN, RK4, super::super::tsit5::TABLEAU] {
            for (row, time) in tableau.a.iter().zip(tableau.c).chain([(&tableau.b, &1.0)]) {
                assert!((row.iter().sum::<f64>() - time).abs() < 1e-14, "{row:?}");
            }
        }
    }
}
