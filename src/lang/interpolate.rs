//! The piecewise polynomials through a table's rows.

use std::sync::Arc;

use super::model::Table;
use super::syntax::Interpolation;

impl Table {
    /// The xs ascend, and there is at least one.
    pub(super) fn through(name: &str, xs: Arc<[f64]>, ys: Arc<[f64]>, interpolation: Interpolation) -> Self {
        let width = |i: usize| xs[i + 1] - xs[i];
        let secant = |i: usize| (ys[i + 1] - ys[i]) / width(i);
        let per_piece = |coefficient: &dyn Fn(usize) -> f64| (0..xs.len() - 1).map(coefficient).chain([0.0]).collect();
        let mut coefficients = vec![Arc::clone(&ys)];
        match interpolation {
            Interpolation::Spline if xs.len() > 2 => {
                let slopes = monotone_slopes(xs.len(), width, secant);
                coefficients.extend([
                    per_piece(&|i| slopes[i]),
                    per_piece(&|i| (3.0 * secant(i) - 2.0 * slopes[i] - slopes[i + 1]) / width(i)),
                    per_piece(&|i| (slopes[i] + slopes[i + 1] - 2.0 * secant(i)) / width(i) / width(i)),
                ]);
            }
            Interpolation::Linear | Interpolation::Spline if xs.len() > 1 => coefficients.push(per_piece(&secant)),
            _ => {}
        }
        Self { name: name.to_owned(), xs, coefficients }
    }

    pub(super) fn at(&self, x: f64) -> f64 {
        if x.is_nan() {
            return x;
        }
        let x = x.clamp(self.xs[0], self.xs[self.xs.len() - 1]);
        let row = self.xs.partition_point(|&start| start <= x) - 1;
        self.coefficients.iter().rev().fold(0.0, |higher, power| higher * (x - self.xs[row]) + power[row])
    }

    /// Whether x lies beyond the rows by more than a slip of rounding, where the function is not 0.
    pub(super) fn is_guessed_at(&self, x: f64) -> bool {
        let (first, last) = (self.xs[0], self.xs[self.xs.len() - 1]);
        let margin = 1e-6 * (last - first);
        (x < first - margin || x > last + margin) && self.at(x) != 0.0
    }
}

/// The slope at each of three or more rows that keeps a cubic monotone wherever the rows are: Fritsch and Butland's
/// (1984) weighted harmonic mean inside, and Moler's (2004) three-point rule at the ends.
fn monotone_slopes(rows: usize, width: impl Fn(usize) -> f64, secant: impl Fn(usize) -> f64) -> Vec<f64> {
    let agree = |a: f64, b: f64| a != 0.0 && b != 0.0 && (a < 0.0) == (b < 0.0);
    let inside = |row: usize| {
        let (left, right) = (secant(row - 1), secant(row));
        let (a, b) = (2.0 * width(row) + width(row - 1), width(row) + 2.0 * width(row - 1));
        if agree(left, right) { (a + b) / (a / left + b / right) } else { 0.0 }
    };
    let end = |near: usize, far: usize| {
        let slope = secant(near) + (secant(near) - secant(far)) * width(near) / (width(near) + width(far));
        match agree(slope, secant(near)) {
            true if slope.abs() > 3.0 * secant(near).abs() => 3.0 * secant(near),
            true => slope,
            false => 0.0,
        }
    };
    [end(0, 1)].into_iter().chain((1..rows - 1).map(inside)).chain([end(rows - 2, rows - 3)]).collect()
}
