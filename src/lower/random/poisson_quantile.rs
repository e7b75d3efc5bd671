//! A Poisson count as a rising function of a standard normal, so that runs on like normals stay alike.

use std::f64::consts::FRAC_1_SQRT_2;

use super::choose;
use crate::ir::Real;

/// From here on the expansion is used. Its mean and variance are right, and no probability is off by 0.001.
const LARGE_MEAN: f64 = 8.0;
const MOST_SEARCHED: u32 = 40;
/// Beyond a count with this chance, only rounding would keep a search going.
const NEGLIGIBLE: f64 = 1e-9;

pub fn poisson_quantile<'p>(mean: Real<'p>, normal: Real<'p>) -> Real<'p> {
    choose(mean.lt(LARGE_MEAN), || search(mean, normal), || expansion(mean, normal))
}

fn search<'p>(mean: Real<'p>, normal: Real<'p>) -> Real<'p> {
    let (builder, none) = (mean.builder(), (-mean).exp());
    let (count, chance) = (builder.local("count", 0.0), builder.local("chance", none));
    let rest = builder.local("rest", 0.5 + 0.5 * (normal * FRAC_1_SQRT_2).erf() - none);
    let rises = || rest.get().gt(0.0) & chance.get().gt(NEGLIGIBLE);
    builder.repeat_while(rises(), MOST_SEARCHED, || {
        count.set(count.get() + 1.0);
        chance.set(chance.get() * mean / count.get());
        rest.set(rest.get() - chance.get());
        rises()
    });
    count.get()
}

/// Of Cornish and Fisher, as in Giles (2016). The whole part of the mean is added last, so that it rounds nothing.
fn expansion<'p>(mean: Real<'p>, z: Real<'p>) -> Real<'p> {
    let (sd, whole, skew) = (mean.sqrt(), mean.floor(), z * z + 2.0);
    let offset = (mean.rounded() - whole).opaque() + sd * z + skew * (1.0 / 6.0 - z / (72.0 * sd));
    (whole + offset.floor()).max(0.0)
}
