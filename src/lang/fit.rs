//! Least-squares polynomials, in a basis that is orthogonal over the rows (Forsythe 1957). The normal equations are
//! never formed, so a fit is as accurate over the years 1990 to 2025 as over −1 to 1.

use std::iter::zip;
use std::sync::Arc;

/// The share of the variance that a fit must explain.
pub(super) const LEAST_R2: f64 = 0.95;
pub(super) const HIGHEST_DEGREE: usize = 30;

/// A polynomial in u, which goes from −1 at the first row to 1 at the last.
#[derive(Clone, Debug)]
pub(crate) struct Fit {
    pub name: String,
    /// Ascending.
    pub xs: Arc<[f64]>,
    pub ys: Arc<[f64]>,
    pub r2: f64,
    pub rms_error: f64,
    /// By degree. Never empty.
    terms: Vec<Term>,
}

/// `weight` times pₖ, where p₀ = 1 and pₖ = (u − `shift`) pₖ₋₁ − `recoil` pₖ₋₂.
#[derive(Clone, Copy, Debug)]
struct Term {
    weight: f64,
    shift: f64,
    recoil: f64,
}

impl Fit {
    /// The fit of the lowest degree that is good enough, or else of the highest.
    pub(super) fn of(name: &str, xs: Arc<[f64]>, ys: Arc<[f64]>) -> Self {
        let mut fit = Self { name: name.to_owned(), xs, ys, r2: 1.0, rms_error: 0.0, terms: Vec::new() };
        let (rows, us) = (fit.xs.len(), fit.xs.iter().map(|&x| fit.scaled(x)).collect::<Vec<_>>());
        // Measured from the first row, so that equal values leave exactly nothing, and scaled so that squares fit.
        let unit = fit.ys.iter().fold(f64::MIN_POSITIVE, |most, y| most.max((y - fit.ys[0]).abs()));
        let mut residuals: Vec<f64> = fit.ys.iter().map(|y| (y - fit.ys[0]) / unit).collect();
        let (mut basis, mut earlier) = (vec![1.0; rows], vec![0.0; rows]);
        let (mut shift, mut recoil, mut earlier_norm, mut total) = (0.0, 0.0, 1.0, None);
        while fit.terms.len() < rows.min(HIGHEST_DEGREE + 1) {
            let norm = dot(&basis, &basis);
            let weight = dot(&residuals, &basis) / norm;
            zip(&mut residuals, &basis).for_each(|(residual, p)| *residual -= weight * p);
            fit.terms.push(Term { weight: weight * unit, shift, recoil });
            let left = dot(&residuals, &residuals);
            fit.r2 = if left == 0.0 { 1.0 } else { 1.0 - left / *total.get_or_insert(left) };
            fit.rms_error = unit * (left / rows as f64).sqrt();
            if fit.r2 >= LEAST_R2 {
                break;
            }
            shift = zip(&us, &basis).map(|(u, p)| u * p * p).sum::<f64>() / norm;
            recoil = norm / std::mem::replace(&mut earlier_norm, norm);
            zip(&mut earlier, zip(&us, &basis))
                .for_each(|(before, (u, p))| *before = (u - shift) * p - recoil * *before);
            std::mem::swap(&mut basis, &mut earlier);
        }
        fit.terms[0].weight += fit.ys[0];
        fit
    }

    pub fn degree(&self) -> usize {
        self.terms.len() - 1
    }

    /// The first x and the last.
    pub fn range(&self) -> [f64; 2] {
        [self.xs[0], self.xs[self.xs.len() - 1]]
    }

    /// The value within the rows.
    pub fn at(&self, x: f64) -> f64 {
        let u = self.scaled(x);
        self.sum(|x| x, |weight, shift, next, recoil, after| weight + (u - shift) * next - recoil * after)
    }

    /// The coefficients of the powers of x − `centre`, from the constant up.
    pub fn powers(&self, centre: f64) -> Vec<f64> {
        let (u, slope) = (self.scaled(centre), 2.0 / (self.range()[1] - self.range()[0]));
        let step = |weight, shift, next: &Vec<f64>, recoil, after: &Vec<f64>| {
            let coefficient = |power: usize| {
                let own = |of: &[f64]| of.get(power).copied().unwrap_or(0.0);
                let raised = power.checked_sub(1).map_or(weight, |lower| slope * next[lower]);
                raised + (u - shift) * own(next) - recoil * own(after)
            };
            (0..=next.len()).map(coefficient).collect()
        };
        self.sum(|x| vec![x], step)
    }

    /// Clenshaw's recurrence, in any arithmetic. `step` gives weight + (u − shift) · next − recoil · after.
    pub(super) fn sum<T>(&self, constant: impl Fn(f64) -> T, mut step: impl FnMut(f64, f64, &T, f64, &T) -> T) -> T {
        let (mut next, mut after, mut recoil) = (constant(self.terms[self.degree()].weight), constant(0.0), 0.0);
        for pair in self.terms.windows(2).rev() {
            let sum = step(pair[0].weight, pair[1].shift, &next, recoil, &after);
            (after, next, recoil) = (next, sum, pair[1].recoil);
        }
        next
    }

    fn scaled(&self, x: f64) -> f64 {
        let [first, last] = self.range();
        if first == last { 0.0 } else { 2.0 * (x - first) / (last - first) - 1.0 }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    zip(a, b).map(|(a, b)| a * b).sum()
}
