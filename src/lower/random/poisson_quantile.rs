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

#[cfg(test)]
mod tests {
    use statrs::distribution::{DiscreteCDF, Poisson};

    use super::*;
    use crate::backend::probe::Probe;

    #[test]
    fn each_count_has_its_chance() {
        const POINTS: u64 = 4001;
        const MEANS: [f64; 6] = [0.01, 1.0, 7.9, 8.0, 30.5, 1e6];
        let normal = |point: f64| point / 400.0 - 5.0;
        for on in &Probe::all() {
            let counts = on.evaluate(0..POINTS, |b| {
                let z = b.replica()[0].to_real() / 400.0 - 5.0;
                MEANS.map(|mean| poisson_quantile(b.constant(mean), z)).to_vec()
            });
            for (counts, mean) in counts.iter().zip(MEANS) {
                for (&count, point) in counts.iter().zip(0..) {
                    let below = 0.5 * libm::erfc(-normal(f64::from(point)) * FRAC_1_SQRT_2);
                    let cdf =
                        |count: f64| if count < 0.0 { 0.0 } else { Poisson::new(mean).unwrap().cdf(count as u64) };
                    assert!(
                        (cdf(count - 1.0) - 1e-3..cdf(count) + 1e-3).contains(&below),
                        "{}: {count} for {mean}",
                        on.name
                    );
                }
            }
        }
    }
}
