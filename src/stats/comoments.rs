//! The means, variances and covariance of two cells, over the replicas that have both.

use std::iter::zip;

use fearless_simd::{Level, dispatch, prelude::*};

use super::real::{Real, binade, load};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CoMoments {
    pub(super) n: u64,
    pub(super) mean: [f64; 2],
    /// The powers of two in which deviations are measured.
    pub(super) unit: [f64; 2],
    /// The central sums of x², y² and xy.
    pub(super) central: [f64; 3],
    pub(super) rounding: Rounding,
}

/// The largest relative rounding errors that went into some co-moments.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rounding {
    pub values: f64,
    pub sums: f64,
}

/// What a back end gathers from one chunk, of u = (x − centre) · scale and its like, v, for y.
#[derive(Clone, Copy, Debug)]
pub struct PairSums {
    pub n: u64,
    pub centre: [f64; 2],
    pub scale: [f64; 2],
    /// Σu, Σv, Σu², Σv² and Σuv.
    pub sums: [f64; 5],
    pub rounding: Rounding,
}

impl From<PairSums> for CoMoments {
    fn from(PairSums { n, centre, scale, sums: [u, v, uu, vv, uv], rounding }: PairSums) -> Self {
        if n == 0 {
            return Self::default();
        }
        let (du, dv) = (u / n as f64, v / n as f64);
        let central = [(uu - du * u).max(0.0), (vv - dv * v).max(0.0), uv - du * v];
        // Without spread a chunk must not impose its unit on others.
        let unit = [0, 1].map(|i| binade::<f64>(if central[i] > 0.0 { 1.0 / scale[i] } else { 0.0 }));
        Self { n, mean: [centre[0] + du / scale[0], centre[1] + dv / scale[1]], unit, central, rounding }
    }
}

impl CoMoments {
    /// Of columns that were recorded as `T`. `unit` is a power of two near each one's range.
    pub(super) fn of<T: Real>(xs: &[f64], ys: &[f64], unit: [f64; 2]) -> Self {
        // In f64 any one point is a good enough centre, and it leaves a constant column exactly without spread.
        let Some((&x, &y)) = zip(xs, ys).find(|(x, y)| x.is_finite() && y.is_finite()) else { return Self::default() };
        let (centre, scale) = ([x, y], unit.map(f64::recip));
        let (n, sums) = dispatch!(Level::new(), simd => pair_sums(simd, xs, ys, centre, scale));
        PairSums { n, centre, scale, sums, rounding: Rounding { values: T::ROUNDING, sums: f64::ROUNDING } }.into()
    }

    pub fn merge(&mut self, other: &Self) {
        if other.n == 0 {
            return;
        }
        if self.n == 0 {
            *self = *other;
            return;
        }
        let share = other.n as f64 / (self.n + other.n) as f64;
        let gap = [0, 1].map(|i| other.mean[i] - self.mean[i]);
        let unit = [0, 1].map(|i| self.unit[i].max(other.unit[i]).max(binade::<f64>(gap[i])));
        for (sum, (i, j)) in [(0, 0), (1, 1), (0, 1)].into_iter().enumerate() {
            let rescaled = |part: &Self| part.central[sum] * (part.unit[i] / unit[i]) * (part.unit[j] / unit[j]);
            let between = self.n as f64 * share * (gap[i] / unit[i]) * (gap[j] / unit[j]);
            self.central[sum] = rescaled(self) + rescaled(other) + between;
        }
        self.mean = [0, 1].map(|i| self.mean[i] + share * gap[i]);
        self.rounding.values = self.rounding.values.max(other.rounding.values);
        self.rounding.sums = self.rounding.sums.max(other.rounding.sums);
        (self.n, self.unit) = (self.n + other.n, unit);
    }

    pub(super) fn correlation(&self) -> Option<f64> {
        let [xx, yy, xy] = self.central;
        (xx > 0.0 && yy > 0.0).then(|| (xy / (xx * yy).sqrt()).clamp(-1.0, 1.0))
    }

    /// The root of the sum of squared deviations of one of the two.
    pub(super) fn norm(&self, side: usize) -> f64 {
        self.central[side].sqrt() * self.unit[side]
    }
}

#[inline(always)]
fn pair_sums<S: Simd>(simd: S, xs: &[f64], ys: &[f64], centre: [f64; 2], scale: [f64; 2]) -> (u64, [f64; 5]) {
    let (zero, one) = (S::f64s::splat(simd, 0.0), S::f64s::splat(simd, 1.0));
    let [mut n, mut su, mut sv, mut uu, mut vv, mut uv] = [zero; 6];
    for start in (0..xs.len()).step_by(S::f64s::LEN) {
        let u = (load(simd, xs, start) - centre[0]) * scale[0];
        let v = (load(simd, ys, start) - centre[1]) * scale[1];
        let present = (u + v).is_finite();
        let (u, v) = (present.select(u, zero), present.select(v, zero));
        n += present.select(one, zero);
        su += u;
        sv += v;
        uu += u * u;
        vv += v * v;
        uv += u * v;
    }
    let sums = [su.reduce_sum(), sv.reduce_sum(), uu.reduce_sum(), vv.reduce_sum(), uv.reduce_sum()];
    (n.reduce_sum() as u64, sums)
}
