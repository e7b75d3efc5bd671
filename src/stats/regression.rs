//! Least squares from co-moments.

use super::comoments::Rounding;
use super::layout::Pair;
use super::summary::Summary;

#[derive(Clone, Debug)]
pub struct RegressionRequest {
    pub response: usize,
    pub predictors: Vec<usize>,
}

impl RegressionRequest {
    /// The predictors, then the response.
    pub(super) fn members(&self) -> Vec<usize> {
        self.predictors.iter().copied().chain([self.response]).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Regression {
    pub n: u64,
    pub intercept: f64,
    pub intercept_se: Option<f64>,
    /// `None` for a predictor that is constant, or that those before it explain.
    pub slopes: Vec<Option<f64>>,
    pub se: Vec<Option<f64>>,
    pub r2: Option<f64>,
}

/// The members of a regression, each centred and scaled to length 1.
struct Standardised {
    n: u64,
    means: Vec<f64>,
    norms: Vec<f64>,
    correlations: Vec<Vec<f64>>,
    rounding: Rounding,
}

impl Summary {
    /// Over the replicas that have the response and all the predictors. `None` if there are none.
    pub fn regression(&self, request: &RegressionRequest) -> Option<Regression> {
        let Standardised { n, means, norms, correlations: mut matrix, rounding } =
            self.standardise(&request.members())?;
        let response = request.predictors.len();

        // A predictor of which only rounding is left would give the others wild slopes.
        let grain = |i: usize| (rounding.values * means[i] / norms[i]).powi(2) * n as f64;
        let mut kept = Vec::new();
        for predictor in 0..response {
            let inherited: f64 = kept.iter().map(|&i: &usize| matrix[i][predictor].powi(2) * grain(i)).sum();
            let least_left = (30.0 * rounding.sums).max(1e-11) + (grain(predictor) + inherited).min(0.01);
            if matrix[predictor][predictor] > least_left && (kept.len() as u64) < n - 1 {
                sweep(&mut matrix, predictor);
                kept.push(predictor);
            }
        }

        let unexplained = matrix[response][response].clamp(0.0, 1.0);
        let dof = n - 1 - kept.len() as u64;
        let scatter = (dof > 0).then(|| norms[response] * (unexplained / dof as f64).sqrt());
        let slope = |i: usize| matrix[i][response] * norms[response] / norms[i];
        let se = |i: usize| Some(scatter? * (-matrix[i][i]).sqrt() / norms[i]);
        let offset = |i: usize| means[i] / norms[i];
        let leverage: f64 =
            kept.iter().map(|&i| kept.iter().map(|&j| -matrix[i][j] * offset(i) * offset(j)).sum::<f64>()).sum();
        let fit = Regression {
            n,
            intercept: means[response] - kept.iter().map(|&i| slope(i) * means[i]).sum::<f64>(),
            intercept_se: scatter.map(|scatter| scatter * (1.0 / n as f64 + leverage).sqrt()),
            slopes: (0..response).map(|i| kept.contains(&i).then(|| slope(i))).collect(),
            se: (0..response).map(|i| se(i).filter(|_| kept.contains(&i))).collect(),
            r2: (norms[response] > 0.0).then_some(1.0 - unexplained),
        };
        Some(self.jackknife(request, fit))
    }

    fn standardise(&self, members: &[usize]) -> Option<Standardised> {
        let (size, group) = (members.len(), self.layout().groups().iter().position(|group| group == members)?);
        let (means, norms, correlations) = (vec![0.0; size], vec![0.0; size], vec![vec![0.0; size]; size]);
        let mut found = Standardised { n: 0, means, norms, correlations, rounding: Rounding::default() };
        for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))).filter(|(i, j)| i != j) {
            let pair = self.comoments(&Pair::new(group, members[i], members[j]))?;
            let side = usize::from(members[i] > members[j]);
            (found.n, found.rounding) = (pair.n, pair.rounding);
            (found.means[i], found.norms[i]) = (pair.mean[side], pair.norm(side));
            found.correlations[i][j] = pair.correlation().unwrap_or(0.0);
            found.correlations[i][i] = f64::from(pair.norm(side) > 0.0);
        }
        (found.n > 0).then_some(found)
    }
}

/// The symmetric sweep operator (Goodnight, 1979). Among the swept it leaves the negated inverse, between them and
/// the others the coefficients, and among the others what is left unexplained.
fn sweep(matrix: &mut [Vec<f64>], pivot: usize) {
    let line = matrix[pivot].clone();
    for (i, row) in matrix.iter_mut().enumerate() {
        for (j, entry) in row.iter_mut().enumerate() {
            *entry = match (i == pivot, j == pivot) {
                (true, true) => -1.0 / line[pivot],
                (true, false) | (false, true) => *entry / line[pivot],
                (false, false) => *entry - line[i] * line[j] / line[pivot],
            };
        }
    }
}
