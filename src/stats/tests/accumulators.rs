use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::summary_of;
use crate::stats::testing::*;
use crate::stats::*;
use crate::stored::Stored;

fn describe<T: Real>(values: Vec<T>) -> Description {
    summary_of(&[values], &Requests::default()).describe(0)
}

#[test]
fn a_small_sample_has_its_textbook_statistics() {
    let found = describe(vec![4.0, 2.0, 4.0, f64::NAN, 4.0, 5.0, 9.0, 5.0, 7.0]);
    assert_eq!((found.n, found.mean, found.sum, found.sum_sq), (8, Some(5.0), 40.0, 232.0));
    assert_eq!((found.range, found.min_replica, found.max_replica), (Some(7.0), Some(1), Some(6)));
    assert_near("sd", found.sd, Some((32.0f64 / 7.0).sqrt()), 1e-14);
    assert_near("skewness", found.skewness, Some(21.0 / 32.0), 1e-14);
    assert_near("kurtosis", found.kurtosis, Some(-7.0 / 32.0), 1e-14);
    assert_near("share", found.largest_share, Some(0.5), 1e-14);
    assert_near("interval", found.ci95().map(|ends| ends[1]), Some(5.0 + 2.364_624_251_6 * found.se.unwrap()), 1e-8);
}

#[test]
fn what_is_undefined_is_none() {
    assert_eq!(describe(vec![f32::NAN; 5]), Description::default());
    let one = describe(vec![3.0]);
    assert_eq!((one.mean, one.sd, one.se, one.ci95(), one.skewness), (Some(3.0), None, None, None, None));
    let constant = describe(vec![0.1; 10_001]);
    assert_eq!((constant.mean, constant.sd, constant.kurtosis), (Some(0.1), Some(0.0), None));
}

fn moments_match_two_plain_passes<T: Real>(columns: Vec<Vec<T>>, tolerance: f64) {
    for (index, column) in columns.into_iter().enumerate() {
        let values: Vec<f64> = column.iter().map(|&x| x.into()).filter(|x: &f64| x.is_finite()).collect();
        let (found, n) = (describe(column), values.len() as f64);
        let Some(range) = found.range.filter(|&range| range > 0.0) else { continue };
        let shifted: Vec<f64> = values.iter().map(|x| (x - values[0]) / range).collect();
        let mean = shifted.iter().sum::<f64>() / n;
        let [m2, m3, m4] = [2, 3, 4].map(|power| shifted.iter().map(|x| (x - mean).powi(power)).sum::<f64>() / n);
        let (what, sd) = (format!("column {index}"), range * (m2 * n / (n - 1.0)).sqrt());
        assert_near(&what, found.mean, Some(values[0] + range * mean), tolerance * sd);
        assert_near(&what, found.sd, Some(sd), tolerance * sd);
        assert_near(&what, found.skewness, Some(m3 / m2.powf(1.5)), tolerance * m4 / (m2 * m2));
        assert_near(&what, found.kurtosis, Some(m4 / (m2 * m2) - 3.0), tolerance * m4 / (m2 * m2));
    }
}

#[test]
fn moments_hold_at_any_offset_and_scale() {
    moments_match_two_plain_passes::<f32>(awkward_columns(30_000), 1e-5);
    moments_match_two_plain_passes::<f64>(awkward_columns(30_000), 1e-7);
    moments_match_two_plain_passes::<f64>(
        [1e-250, 1e250].map(|size| draw(1, 5000, |r| size * r.normal())).into(),
        1e-12,
    );
    moments_match_two_plain_passes::<f32>(vec![draw(1, 5000, |r| 3e38 * (2.0 * r.uniform() - 1.0))], 1e-5);
}

#[test]
fn counts_pass_the_limits_of_f32_and_of_32_bits() {
    let mut summary = summary_of(&[vec![1f32, 1.0, 0.0]], &Requests::default());
    for _ in 0..33 {
        summary.merge(&summary.clone());
    }
    let found = summary.describe(0);
    assert_eq!((found.n, found.sum, found.sum_sq), (3 << 33, (2u64 << 33) as f64, (2u64 << 33) as f64));
    assert_eq!(summary.quantiles(0, &[0.33, 0.34]), Some(vec![0.0, 1.0]));
}

#[test]
fn a_summary_survives_being_saved() {
    let columns = awkward_columns::<f64>(300);
    let summary = summary_of(&columns, &everything(columns.len()));
    let mut bytes = Vec::new();
    summary.put(&mut bytes);
    assert_eq!(Summary::take(&mut &bytes[..]), Some(summary));
}

#[test]
fn many_cells_share_a_budget_of_counters() {
    let shape = Shape { outputs: 0, series: 1, rows: 100_000, ..Shape::default() };
    let pilot = [0, 1, 2, 3].map(|seed| draw::<f64>(seed, shape.rows, |r| r.normal().max(0.0)));
    let layout = Layout::full(shape, &pilot.each_ref().map(Vec::as_slice), &Requests::default());
    assert!(layout.counters() <= 1 << 24, "{}", layout.counters());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_split_merges_to_the_same_answer_in_any_order(
        mut cuts in prop::collection::vec(0..=3000usize, 0..6),
        turn in 0..7usize,
    ) {
        let columns = awkward_columns::<f64>(3000);
        let layout = layout_for(&columns, &everything(columns.len()));
        cuts.extend([0, 3000]);
        cuts.sort_unstable();
        let mut parts: Vec<Summary> = cuts.windows(2).map(|ends| summarise(&layout, &columns, ends[0]..ends[1])).collect();
        parts.rotate_left(turn % (cuts.len() - 1));
        let (mut merged, whole) = (Summary::empty(&layout), summarise(&layout, &columns, 0..3000));
        parts.iter().for_each(|part| merged.merge(part));
        assert_alike(&merged, &whole, 1e-7);
        for cell in 0..columns.len() {
            prop_assert_eq!(merged.quantiles(cell, &[0.01, 0.5, 0.999]), whole.quantiles(cell, &[0.01, 0.5, 0.999]));
        }
    }
}
