//! Observations pooled over replicas, against values that are known exactly.

use grapeshot::{Backend, Draw, Options, Precision};

use crate::support::{ENGINE, backends, model, pinned, replicas, run, run_failing};

fn everywhere(count: u64) -> Vec<Options> {
    let both = |backend| [Precision::F32, Precision::F64].map(|precision| pinned(count, backend, precision));
    backends().into_iter().flat_map(both).collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, relative: f64) {
    assert!((found - expected).abs() <= relative * expected.abs(), "{found} is not {expected}");
}

#[test]
fn pooled_statistics_are_those_of_all_the_observations() {
    let text = "state k = 0; time 0 to 40; method euler dt 1
        step { k += 1; if k <= replica % 41 { tally x = k * k - replica; tally late = k > 30 } }
        start { if replica < 0 { tally never = 1 } }";
    let own = |replica: u32| (1..=replica % 41).map(move |k| f64::from(k * k) - f64::from(replica));
    let mut all: Vec<f64> = (0..300).flat_map(own).collect();
    all.sort_by(f64::total_cmp);
    let (n, sum) = (all.len() as f64, all.iter().sum::<f64>());
    let central = |power| all.iter().map(|x| (x - sum / n).powi(power)).sum::<f64>() / n;
    let residuals: f64 = (0..300).map(|replica| own(replica).map(|x| x - sum / n).sum::<f64>().powi(2)).sum();
    let observers = (0..300).filter(|replica| replica % 41 > 0).count() as f64;

    for options in everywhere(300) {
        let outputs = run(text, &options).outputs;
        let x = &outputs["x"];
        assert_eq!((x.n as f64, x.sum, x.min, x.max), (n, sum, all[0], 1560.0));
        assert_eq!((x.min_replica, x.max_replica), (Some(299), Some(40)));
        assert_near(x.sd, (central(2) * n / (n - 1.0)).sqrt(), 1e-6);
        assert_near(x.skewness, central(3) / central(2).powf(1.5), 1e-5);
        assert_near(x.kurtosis + 3.0, central(4) / central(2).powi(2), 1e-5);
        assert_near(x.se, (residuals * observers / (observers - 1.0)).sqrt() / n, 1e-9);
        assert_eq!(x.quantiles["p50"], all[all.len() / 2].midpoint(all[(all.len() - 1) / 2]));
        assert_eq!((outputs["late"].condition, outputs["late"].sum), (true, 7.0 * 55.0));
        assert_eq!(outputs["never"].n, 0);
    }
}

#[test]
fn one_replica_may_make_millions_in_any_unit() {
    let text = "time 0 to 2e6; method euler dt 1; step { let u = uniform(1, 2); tally small = 1e-20 * u; tally large = 1e25 * u }";
    for backend in backends() {
        let outputs = run(text, &pinned(1, backend, Precision::F32)).outputs;
        for (found, unit) in [(&outputs["small"], 1e-20), (&outputs["large"], 1e25)] {
            assert!(found.n == 2_000_000 && found.se.is_nan(), "{found:?}");
            assert_near(found.mean, 1.5 * unit, 6e-4);
            assert_near(found.sd, unit / 12f64.sqrt(), 2e-3);
            assert_near(found.kurtosis, -1.2, 5e-3);
            assert_near(found.quantiles["p25"], 1.25 * unit, 1e-3);
        }
    }
}

#[test]
fn observations_count_until_one_that_is_not_finite_fails_the_replica() {
    let text =
        "state k = 0; time 0 to 10; method euler dt 1; step { k += 1; tally x = 1 / (k - replica); tally k2 = k }";
    for options in everywhere(12) {
        let results = run_failing(text, &options);
        assert_eq!((results.failed, results.failures[0].cause.as_str()), (10, "`x` is not finite"));
        assert_eq!((results.outputs["x"].n, results.outputs["k2"].n), (65, 65));
        assert_eq!(results.outputs["k2"].quantiles["p50"], 4.0);
    }
}

#[test]
fn a_start_handler_counts_wherever_it_runs() {
    let text = "input u = uniform(-1, 1); time 0 to 1; start { tally x = max(u, 0) }; output y = max(u, 0)";
    for backend in backends() {
        for draw in [Draw::Host, Draw::Device].into_iter().take(if backend == Backend::Gpu { 2 } else { 1 }) {
            let options = Options { draw: Some(draw), ..pinned(20_000, backend, Precision::F32) };
            let results = run(text, &options);
            let (x, y) = (&results.outputs["x"], &results.outputs["y"]);
            assert_eq!((results.draw, x.n, x.max, x.quantiles["p25"]), (draw, y.n, y.max, 0.0));
            assert_near(x.se, y.se, 1e-5);
            assert_near(x.quantiles["p75"], y.quantiles["p75"], 2e-3);
        }
    }
}

#[test]
fn intervals_cover_although_a_replicas_observations_are_alike() {
    let text =
        "input level = normal(0, 1); time 0 to 5; rate 2 { tally x = level + normal(0, 0.3); tally up = level > 0 }";
    let (model, mut covered) = (model(text), [0, 0]);
    for seed in 0..300 {
        let outputs =
            ENGINE.run(&model, &Options { seed, ..pinned(60, Backend::Cpu, Precision::F64) }).unwrap().outputs;
        for (count, (name, exact)) in covered.iter_mut().zip([("x", 0.0), ("up", 0.5)]) {
            *count += u32::from((outputs[name].ci95[0]..=outputs[name].ci95[1]).contains(&exact));
        }
    }
    assert!(covered.iter().all(|count| (273..=296).contains(count)), "{covered:?}");
}

#[test]
fn auto_precision_and_verify_see_a_tally() {
    let blurred = run("time 0 to 9; every 1 from 1 { tally x = 1e7 + normal(0, 0.1) }", &replicas(2000));
    assert_eq!(blurred.precision, Precision::F64);
    assert_near(blurred.outputs["x"].sd, 0.1, 0.03);

    let verified = |method: &str| {
        let text = format!(
            "state y = uniform(1, 2); d/dt y = -y; time 0 to 1; method {method} dt 0.1; step {{ tally x = y }}"
        );
        ENGINE.study(&model(&text), &replicas(2000)).verify().unwrap().ok
    };
    assert_eq!((verified("rk4"), verified("euler")), (true, false));
}
