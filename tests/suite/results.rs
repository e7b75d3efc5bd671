//! What the results hold, also when there is little to describe.

use grapeshot::results::Density;
use grapeshot::{Options, Precision, report};
use serde_json::{Value, json};

use crate::support::{ENGINE, backends, model, pinned, replicas, run, run_failing, warns};

/// Every kind of statistic of `x` and `y`, which the test declares as states.
const EVERYTHING: &str = "
    time 0 to 1; method euler dt 0.5
    output x, y; trace y against x; density x; density x, y; regress y on x; test x mean 0; test x fits normal(0, 1)";

fn as_json(results: &grapeshot::Results) -> Value {
    assert!(!results.to_string().contains("NaN"), "{results}");
    serde_json::from_str(&report::json(results)).unwrap()
}

#[test]
fn one_replica_has_a_mean_and_no_spread() {
    for backend in backends() {
        let text = format!("state x = 3, y = ran() {EVERYTHING}");
        let found = as_json(&run(&text, &pinned(1, backend, Precision::F32)));
        let x = &found["outputs"]["x"];
        assert_eq!(
            json!([x["mean"], x["quantiles"]["p1"], x["sd"], x["se"], x["ci95"]]),
            json!([3.0, 3.0, null, null, [null, null]])
        );
        assert_eq!(json!([found["correlation"]["x"]["y"], found["tests"][0]["p"]]), json!([null, null]));
    }
}

#[test]
fn no_spread_gives_no_shape_and_no_slope() {
    for backend in backends() {
        let text = format!("state x = 0.25, y = ran() {EVERYTHING}");
        let found = as_json(&run(&text, &pinned(1000, backend, Precision::F32)));
        let x = &found["outputs"]["x"];
        assert_eq!(json!([x["sd"], x["skewness"], x["quantiles"]["p99"]]), json!([0.0, null, 0.25]));
        assert_eq!(json!([found["regressions"]["y"]["slopes"]["x"], found["warnings"]]), json!([null, []]));
    }
}

#[test]
fn no_survivor_gives_nulls() {
    for backend in backends() {
        let text = format!("state x = 1, y = 0; d/dt y = log(-x) {EVERYTHING}");
        let found = as_json(&run_failing(&text, &pinned(10, backend, Precision::F32)));
        assert_eq!(json!([found["outputs"]["x"]["n"], found["outputs"]["x"]["mean"]]), json!([0, null]));
        assert_eq!(json!([found["densities"]["x"]["f"], found["densities"]["x,y"]["f"]]), json!([[], []]));
        assert_eq!(
            json!([found["traces"]["x"]["n"], found["traces"]["x"]["mean"]]),
            json!([[10, 0, 0], [1.0, null, null]])
        );
    }
}

#[test]
fn a_trace_that_is_never_defined_is_null_and_named() {
    let results =
        run("state x = 1; d/dt x = 1; time 0 to 1; method euler dt 1; trace low = x where x < 0", &replicas(10));
    assert_eq!(as_json(&results)["traces"]["low"]["quantiles"]["p50"], json!([null, null]));
    assert!(warns(&results, "no replica counts in `low`"));
}

#[test]
fn the_gpu_reduces_traces_as_the_cpu_does() {
    let text = "state x = replica; d/dt x = -2; time 10 to 8; method euler dt 0.5; trace x every 1; quantiles 2.5";
    for backend in backends() {
        let results = run(text, &Options { paths: 2, ..pinned(40_001, backend, Precision::F32) });
        let x = &results.traces["x"];
        assert_eq!((&x.t[..], &x.min[..]), (&[10.0, 9.0, 8.0][..], &[0.0, 2.0, 4.0][..]));
        assert_eq!(x.paths, [[0.0, 2.0, 4.0], [1.0, 3.0, 5.0]]);
        assert!((x.mean[2] - 20_004.0).abs() < 0.01 && (x.quantiles["p2.5"][2] - 1004.0).abs() < 6.0, "{x:?}");
    }
}

#[test]
fn a_failure_has_its_first_replica_time_and_line() {
    let text = "state x = 10.255 - replica, y = 0\nd/dt x = -1\nd/dt y = sqrt(x)\ntime 100 to 105\nmethod euler dt 0.01\noutput x";
    for backend in backends() {
        let results = run_failing(text, &pinned(9, backend, Precision::F32));
        let [failure] = &results.failures[..] else { panic!("{:?}", results.failures) };
        assert_eq!((failure.count, failure.replica, failure.line), (3, 6, 3));
        assert!((failure.time - 104.265).abs() < 0.006 && failure.cause.contains("`d/dt y`"), "{failure:?}");
    }
}

#[test]
fn rare_events_and_heavy_tails_are_warned_of() {
    let text = "input u = uniform(0, 1); output u, cauchy = tan(pi * u), rare = replica < 3, common = u < 0.01";
    let results = run(text, &replicas(100_000));
    assert!(warns(&results, "variance of `cauchy`, `rare`:"), "{:?}", results.warnings);
    assert!(!warns(&run("input u = ran(); output u", &replicas(5)), "variance"));
}

#[test]
fn containment_levels_of_a_normal_pair_are_those_of_its_density() {
    let results = run("input x = normal(0, 1), y = normal(0, 1); density x, y", &replicas(200_000));
    let Density::Joint(joint) = &results.densities["x,y"] else { panic!("not joint") };
    for contour in &joint.containment {
        let exact = (1.0 - contour.share) / std::f64::consts::TAU;
        assert!((contour.level / exact - 1.0).abs() < 0.1, "{contour:?} is not at {exact}");
    }
}

#[test]
fn an_engine_keeps_kernels_without_mixing_up_studies() {
    let (one, two) = (model("input x = replicas + ran(); output x"), model("input x = -replicas + ran(); output x"));
    let mean = |model, count, seed| ENGINE.run(model, &Options { seed, ..replicas(count) }).unwrap().outputs["x"].mean;
    let first = mean(&one, 100, 1);
    assert_eq!([first, mean(&two, 100, 1), mean(&one, 200, 1)].map(f64::round), [100.0, -100.0, 200.0]);
    assert_ne!(first, mean(&one, 100, 2));
    assert_eq!(first, mean(&one.clone(), 100, 1));
}

#[test]
fn a_replica_knows_its_number_at_any_time() {
    let text = "state x = 0; d/dt x = 1; time 0 to 1 + replica % 7; input first = replica
        output replica, same = replica == first; trace last = replica at 1";
    for backend in backends() {
        let results = run(text, &pinned(3001, backend, Precision::F32));
        assert_eq!([results.outputs["same"].min, results.outputs["replica"].max], [1.0, 3000.0]);
        assert_eq!(results.traces["last"].max, [3000.0]);
    }
}
