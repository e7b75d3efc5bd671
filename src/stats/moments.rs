//! The count, extremes and first four moments of one cell.

use fearless_simd::{Level, dispatch, prelude::*};

use super::real::{Real, binade, load};

/// So many values share a centre and a scale.
const BLOCK: usize = 2048;

/// The central sums are kept in units of [`Moments::unit`], so that fourth powers neither overflow nor vanish.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    pub(super) n: u64,
    pub(super) mean: f64,
    /// Kept beside the mean because it is exact for counts.
    pub(super) sum: f64,
    /// Σ(x − mean)², Σ(x − mean)³ and Σ(x − mean)⁴.
    pub(super) central: [f64; 3],
    /// Each with the lowest replica that gave it.
    pub(super) min: (f64, u64),
    pub(super) max: (f64, u64),
}

/// What a back end gathers from one chunk.
#[derive(Clone, Copy, Debug)]
pub struct PowerSums {
    pub n: u64,
    pub centre: f64,
    pub scale: f64,
    /// The first four powers of (x − centre) · scale, each summed.
    pub sums: [f64; 4],
    pub min: (f64, u64),
    pub max: (f64, u64),
}

impl From<PowerSums> for Moments {
    fn from(PowerSums { n, centre, scale, sums: [s1, s2, s3, s4], min, max }: PowerSums) -> Self {
        let count = n as f64;
        if n == 0 {
            return Self::default();
        }
        if min.0 == max.0 {
            return Self { n, mean: min.0, sum: saturate(count * min.0), central: [0.0; 3], min, max };
        }
        let shift = s1 / count;
        let central = [
            (s2 - shift * s1).max(0.0),
            s3 - shift * (3.0 * s2 - 2.0 * shift * s1),
            (s4 - shift * (4.0 * s3 - shift * (6.0 * s2 - 3.0 * shift * s1))).max(0.0),
        ];
        let (mean, sum) = (centre + shift / scale, saturate(count * centre + s1 / scale));
        let moments = Self { n, mean, sum, central, min, max };
        Self { central: rescale(central, 1.0 / (scale * moments.unit())), ..moments }
    }
}

impl Moments {
    /// Of the values that are present. `replica` numbers a place. The sums are in f64, so that it hardly matters how
    /// a run is cut into chunks.
    pub(super) fn of<T: Real>(values: &[T], replica: impl Fn(usize) -> u64) -> Self {
        let mut moments = Self::default();
        let mut wide = Vec::new();
        for (index, block) in values.chunks(BLOCK).enumerate() {
            let mut sums = dispatch!(Level::new(), simd => power_sums(simd, T::widen(block, &mut wide)));
            if sums.n > 0 {
                sums.min.1 = replica(index * BLOCK + sums.min.1 as usize);
                sums.max.1 = replica(index * BLOCK + sums.max.1 as usize);
                moments.merge(&sums.into());
            }
        }
        moments
    }

    pub(super) fn unit(&self) -> f64 {
        binade::<f64>(self.max.0 - self.min.0)
    }

    /// The pairwise update of Chan, Golub and LeVeque (1979), with Pébay's (2008) higher terms.
    pub fn merge(&mut self, other: &Self) {
        if other.n == 0 {
            return;
        }
        if self.n == 0 {
            *self = *other;
            return;
        }
        let first = *self;
        self.n += other.n;
        self.sum = saturate(first.sum + other.sum);
        if (other.min.0, other.min.1) < (first.min.0, first.min.1) {
            self.min = other.min;
        }
        if (-other.max.0, other.max.1) < (-first.max.0, first.max.1) {
            self.max = other.max;
        }

        let (n, unit) = (self.n as f64, self.unit());
        let (p, q, scale) = (first.n as f64 / n, other.n as f64 / n, 1.0 / unit);
        let [a2, a3, a4] = rescale(first.central, first.unit() * scale);
        let [b2, b3, b4] = rescale(other.central, other.unit() * scale);
        let gap = if first.mean == other.mean { 0.0 } else { other.mean * scale - first.mean * scale };
        let between = n * p * q * gap * gap;
        self.mean += q * gap * unit;
        self.central = [
            a2 + b2 + between,
            a3 + b3 + gap * (between * (p - q) + 3.0 * (p * b2 - q * a2)),
            a4 + b4
                + gap * gap * (between * (p * p - p * q + q * q) + 6.0 * (p * p * b2 + q * q * a2))
                + 4.0 * gap * (p * b3 - q * a3),
        ];
    }
}

fn rescale([m2, m3, m4]: [f64; 3], ratio: f64) -> [f64; 3] {
    let square = ratio * ratio;
    [m2 * square, m3 * square * ratio, m4 * square * square]
}

/// Keeps an accumulator finite, so that it can be saved.
fn saturate(sum: f64) -> f64 {
    sum.clamp(f64::MIN, f64::MAX)
}

/// Two passes: one finds a centre and a scale, and one sums about them. Places stand for replicas.
#[inline(always)]
fn power_sums<S: Simd>(simd: S, values: &[f64]) -> PowerSums {
    let lanes = S::f64s::LEN;
    let splat = |value: f64| S::f64s::splat(simd, value);
    let (zero, one, infinity) = (splat(0.0), splat(1.0), splat(f64::INFINITY));

    let (mut count, mut total, mut low, mut high) = (zero, zero, infinity, -infinity);
    for start in (0..values.len()).step_by(lanes) {
        let x = load(simd, values, start);
        let present = x.is_finite();
        count += present.select(one, zero);
        total += present.select(x, zero) * (1.0 / BLOCK as f64);
        low = low.min(present.select(x, infinity));
        high = high.max(present.select(x, -infinity));
    }
    let (n, min, max) = (count.reduce_sum(), low.reduce_min(), high.reduce_max());
    let mut found = PowerSums { n: n as u64, centre: min, scale: 1.0, sums: [0.0; 4], min: (min, 0), max: (max, 0) };
    if n == 0.0 {
        return found;
    }
    found.min.1 = place_of(simd, values, min);
    found.max.1 = place_of(simd, values, max);
    if min == max {
        return found;
    }

    // A centre of few digits leaves the deviations of counts, and their sum, exact.
    let mean = total.reduce_sum() / n * BLOCK as f64;
    found.scale = 1.0 / binade::<f64>(max - min);
    let grain = 256.0 * found.scale;
    found.centre = ((mean * grain).round_ties_even() / grain).clamp(min, max);

    let (scale, centre) = (splat(found.scale), splat(found.centre * found.scale));
    let [mut s1, mut s2, mut s3, mut s4] = [zero; 4];
    for start in (0..values.len()).step_by(lanes) {
        let x = load(simd, values, start);
        let deviation = x.is_finite().select(x * scale - centre, zero);
        let square = deviation * deviation;
        s1 += deviation;
        s2 += square;
        s3 += square * deviation;
        s4 += square * square;
    }
    found.sums = [s1.reduce_sum(), s2.reduce_sum(), s3.reduce_sum(), s4.reduce_sum()];
    found
}

/// The first place that holds a value which is known to be there.
#[inline(always)]
fn place_of<S: Simd>(simd: S, values: &[f64], wanted: f64) -> u64 {
    let mut start = 0;
    loop {
        let hits = load(simd, values, start).simd_eq(wanted).to_bitmask();
        if hits != 0 {
            return start as u64 + u64::from(hits.trailing_zeros());
        }
        start += S::f64s::LEN;
    }
}
