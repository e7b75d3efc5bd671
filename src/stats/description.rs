//! What the moments of one cell say.

use std::sync::OnceLock;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::moments::Moments;
use super::tally::Scatter;

/// The normal quantile at 97.5%.
pub const Z95: f64 = 1.959_963_984_540_054;

/// The statistics of one cell. What is undefined is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Description {
    pub n: u64,
    /// How many gave those values: as many, unless they are the observations of a tally.
    pub replicas: u64,
    pub mean: Option<f64>,
    pub se: Option<f64>,
    /// How many independent scrambles `se` rests on, if the replicas came in such.
    pub scrambles: Option<u64>,
    pub sd: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub range: Option<f64>,
    pub sum: f64,
    pub sum_sq: f64,
    pub min_replica: Option<u64>,
    pub max_replica: Option<u64>,
    pub skewness: Option<f64>,
    /// The excess over a normal distribution's.
    pub kurtosis: Option<f64>,
    /// The share of the variance that the farthest value holds.
    pub largest_share: Option<f64>,
}

impl From<&Moments> for Description {
    fn from(moments: &Moments) -> Self {
        let &Moments { n, sum, central: [m2, m3, m4], min: (min, min_replica), max: (max, max_replica), .. } = moments;
        if n == 0 {
            return Self::default();
        }
        let (count, unit) = (n as f64, moments.unit());
        let counted = [min, max, sum].iter().all(|x| x.fract() == 0.0 && x.abs() < 1e15);
        let mean = if counted { sum / count } else { moments.mean }.clamp(min, max);
        let sd = (n > 1).then(|| (m2 / (count - 1.0)).sqrt() * unit);
        let farthest = (max / unit - mean / unit).max(mean / unit - min / unit);
        let with_spread = |value: f64| (m2 > 0.0).then_some(value);
        let mut sum_sq = m2 * unit * unit + sum * mean;
        if counted && (sum_sq - sum_sq.round()).abs() <= 1e-6 * sum_sq {
            sum_sq = sum_sq.round();
        }
        Self {
            n,
            replicas: n,
            mean: Some(mean),
            se: sd.map(|sd| sd / count.sqrt()),
            scrambles: None,
            sd,
            min: Some(min),
            max: Some(max),
            range: Some(max - min),
            sum: if sum.abs() < f64::MAX { sum } else { sum * f64::INFINITY },
            sum_sq,
            min_replica: Some(min_replica),
            max_replica: Some(max_replica),
            skewness: with_spread(count.sqrt() * m3 / (m2 * m2.sqrt())),
            kurtosis: with_spread(count * m4 / (m2 * m2) - 3.0),
            largest_share: with_spread((farthest * farthest / m2).min(1.0)),
        }
    }
}

impl Description {
    pub(super) fn of_tally(moments: &Moments, scatter: &Scatter) -> Self {
        Self { replicas: scatter.replicas, se: scatter.se(moments), ..moments.into() }
    }

    /// The degrees of freedom of `se`.
    pub fn dof(&self) -> u64 {
        self.scrambles.unwrap_or(self.replicas).saturating_sub(1)
    }

    /// Student's interval for the mean.
    pub fn ci95(&self) -> Option<[f64; 2]> {
        let (mean, se) = (self.mean?, self.se?);
        let half = student_975(self.dof() as f64)? * se;
        Some([mean - half, mean + half])
    }

    /// Wilson's interval, for values that are 0 or 1.
    pub fn wilson95(&self) -> Option<[f64; 2]> {
        Some(wilson(self.mean?, self.independent_trials()?))
    }

    /// So many independent values of 0 or 1 would give an interval as wide (Korn and Graubard, 1998).
    fn independent_trials(&self) -> Option<u64> {
        let are_dependent = self.scrambles.is_some() || self.replicas != self.n;
        // Without scatter, nothing shows that a replica is more than one trial.
        let (p, Some(se @ 1e-300..), true) = (self.mean?, self.se, are_dependent) else { return Some(self.replicas) };
        let se = se * student_975(self.dof() as f64)? / Z95;
        Some((p * (1.0 - p) / (se * se)).ceil() as u64)
    }
}

/// Wilson's 95% interval for a share `p` of `n`.
pub fn wilson(p: f64, n: u64) -> [f64; 2] {
    let (n, z) = (n as f64, Z95);
    // In this form the lower end is exactly 0 without a success, and nothing cancels.
    let lower = |p: f64| 2.0 * n * p * p / (2.0 * n * p + z * z + z * (z * z + 4.0 * n * p * (1.0 - p)).sqrt());
    [lower(p), 1.0 - lower(1.0 - p)]
}

fn student_975(dof: f64) -> Option<f64> {
    if dof < 1000.0 {
        // Inverting is slow, and a sweep asks for the same one at every point.
        static KNOWN: [OnceLock<Option<f64>>; 1000] = [const { OnceLock::new() }; _];
        return *KNOWN[dof as usize].get_or_init(|| Some(StudentsT::new(0.0, 1.0, dof).ok()?.inverse_cdf(0.975)));
    }
    // Fisher's expansion (Abramowitz and Stegun, 26.7.5) is good to 1e-11 here, where inverting is slow and rough.
    let z2 = Z95 * Z95;
    let terms = [
        (z2 + 1.0) / 4.0,
        ((5.0 * z2 + 16.0) * z2 + 3.0) / 96.0,
        (((3.0 * z2 + 19.0) * z2 + 17.0) * z2 - 15.0) / 384.0,
    ];
    Some(Z95 * (1.0 + terms.iter().rev().fold(0.0, |sum, term| (sum + term) / dof)))
}
