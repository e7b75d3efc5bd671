use statrs::distribution::{ContinuousCDF, Discrete, Normal, Poisson};

use super::{probit, summary_of};
use crate::stats::testing::*;
use crate::stats::*;

#[test]
fn wilson_intervals_match_newcombes_examples() {
    // Newcombe (1998), Statistics in Medicine 17, table II.
    for (successes, n, expected) in [(81, 263, [0.2553, 0.3662]), (0, 20, [0.0, 0.1611]), (1, 29, [0.0061, 0.1718])] {
        let column: Vec<f64> = (0..n).map(|i| f64::from(i < successes)).collect();
        let found = summary_of(&[column], &Requests::default()).describe(0).wilson95().unwrap();
        (0..2).for_each(|end| assert_near("end", Some(found[end]), Some(expected[end]), 5e-5));
    }
}

#[test]
fn the_interval_of_a_large_sample_still_follows_student() {
    let found = summary_of(&[draw::<f64>(1, 1001, Rng::normal)], &Requests::default()).describe(0);
    assert_near(
        "t",
        Some((found.ci95().unwrap()[1] - found.mean.unwrap()) / found.se.unwrap()),
        Some(1.962_339_081),
        1e-9,
    );
}

#[test]
fn the_t_test_matches_students_sleep_data() {
    let summary =
        summary_of(&[vec![1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4], vec![1.0; 10]], &Requests::default());
    let found = summary.t_test(0, 0.0).unwrap();
    assert_eq!(found.dof, 9);
    assert_near("t", Some(found.statistic), Some(4.0621), 5e-5);
    assert_near("p", Some(found.p), Some(0.002833), 5e-7);
    assert_eq!(summary.t_test(1, 0.0), None);
}

struct StandardNormal;

impl Fitted for StandardNormal {
    fn quantile(&self, p: f64) -> f64 {
        probit(p)
    }

    fn cdf(&self, x: f64) -> f64 {
        Normal::standard().cdf(x)
    }
}

struct Counted(Poisson);

impl Fitted for Counted {
    fn quantile(&self, p: f64) -> f64 {
        (0..).map(f64::from).find(|&k| self.cdf(k) >= p).unwrap()
    }

    fn cdf(&self, x: f64) -> f64 {
        (0..(x + 1.0) as u64).map(|k| self.0.pmf(k)).sum()
    }
}

#[test]
fn the_test_of_fit_rejects_a_true_law_as_often_as_it_says() {
    let laws: [&dyn Fitted; 3] =
        [&StandardNormal, &Counted(Poisson::new(3.2).unwrap()), &Counted(Poisson::new(0.02).unwrap())];
    for law in laws {
        let test = |seed| {
            summary_of(&[draw::<f32>(seed, 1000, |r| law.quantile(r.uniform()))], &Requests::default())
                .chi2_test(0, law)
        };
        let rejected = (0..200).filter(|&seed| test(seed).unwrap().p < 0.2).count();
        assert!((23..=57).contains(&rejected), "{rejected} of 200");
    }
}

#[test]
fn the_test_of_fit_rejects_a_wrong_law_near_or_far() {
    let uniforms = |r: &mut Rng| (0..4).map(|_| r.uniform() - 0.5).sum::<f64>() * 3f64.sqrt();
    let columns = [draw::<f32>(1, 200_000, uniforms), draw(2, 200_000, |r| 1e3 + r.normal()), vec![0.0; 200_000]];
    let summary = summary_of(&columns, &Requests::default());
    (0..3).for_each(|output| assert!(summary.chi2_test(output, &StandardNormal).unwrap().p < 1e-9));
    assert_eq!(summary_of(&[vec![0.1, 0.2]], &Requests::default()).chi2_test(0, &StandardNormal), None);
}

fn regress<T: Real>(columns: &[Vec<T>], predictors: &[usize]) -> (Summary, Regression) {
    let request = RegressionRequest { response: 0, predictors: predictors.to_vec() };
    let requests = Requests {
        correlated: (0..columns.len()).collect(),
        regressions: vec![request.clone()],
        ..Requests::default()
    };
    let summary = summary_of(columns, &requests);
    let found = summary.regression(&request).unwrap();
    (summary, found)
}

#[test]
fn regression_matches_anscombes_first_set() {
    let x = vec![10.0, 8.0, 13.0, 9.0, 11.0, 14.0, 6.0, 4.0, 12.0, 7.0, 5.0];
    let y = vec![8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68];
    let (summary, found) = regress(&[y, x], &[1]);
    let values =
        [Some(found.intercept), found.intercept_se, found.slopes[0], found.se[0], found.r2, summary.correlation(1, 0)];
    for (found, expected) in values.into_iter().zip([3.0001, 1.1247, 0.5001, 0.1179, 0.6665, 0.8164]) {
        assert_near("figure", found, Some(expected), 5e-5);
    }
}

#[test]
fn regression_drops_what_is_collinear_or_constant_and_needs_whole_replicas() {
    let n = 20_000;
    let (a, noise) = (draw::<f64>(1, n, |r| 1e3 + r.normal()), draw::<f64>(3, n, Rng::normal));
    let b: Vec<f64> = draw::<f64>(2, n, Rng::normal).iter().zip(&a).map(|(own, a)| 1e-9 * (own + a - 1e3)).collect();
    let y = (0..n).map(|i| 7.0 + 2.0 * a[i] - 3e9 * b[i] + 0.1 * noise[i]).collect();
    let both = (0..n).map(|i| if i % 2 == 0 { a[i] + 1e9 * b[i] } else { f64::NAN }).collect();
    let (summary, found) = regress(&[y, a, b, both, vec![5.0; n]], &[4, 1, 2, 3]);
    assert_eq!((found.n, found.slopes[0], found.slopes[3], found.se[3]), (10_000, None, None, None));
    assert_near("se", found.se[1], Some(0.001 * 2f64.sqrt()), 1e-4);
    assert_near("se", found.se[2], Some(1e6), 1e5);
    assert_near("slope", found.slopes[1], Some(2.0), 0.006);
    assert_near("slope", found.slopes[2], Some(-3e9), 4e6);
    assert_near("pairwise", summary.correlation(1, 3), Some(0.8f64.sqrt()), 0.01);
    assert_eq!((summary.correlation(1, 4), summary.correlation(4, 4)), (None, None));
}

#[test]
fn rounding_in_f32_does_not_make_a_collinear_predictor_new() {
    let [a, b, y] = [1, 2, 3].map(|seed| draw::<f64>(seed, 5000, |r| 1e4 + r.normal()));
    let difference = a.iter().zip(&b).map(|(a, b)| a - b).collect();
    let columns = [y, a, b, difference].map(|column| column.into_iter().map(|x| x as f32).collect::<Vec<_>>());
    let slopes = regress(&columns, &[1, 2, 3]).1.slopes;
    assert_eq!(slopes.iter().map(Option::is_some).collect::<Vec<_>>(), [true, true, false]);
}
