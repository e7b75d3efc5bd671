//! Reactions: their failures, and leaps in each kind of study.

use grapeshot::{Backend, Model, Overrides, Precision, Vary};

use crate::support::{ENGINE, model, pinned, replicas, run, run_failing};

const DECAY: &str = "param k = 1; state X = 1e5; reaction X -> rate k * X; time 0 to 1; kinetics leap; output X";

#[test]
fn a_replica_fails_without_whole_counts_or_its_reactants() {
    let cause =
        |text: &str| run_failing(&format!("{text}; time 0 to 100; output X"), &replicas(4)).failures[0].cause.clone();
    assert!(cause("state X = 2.5; reaction X -> rate X").contains("`X` must start as a whole number"));
    assert!(cause("state X = 3; reaction 2 X -> rate X").contains("without enough `X`"));
    assert!(cause("state X = 3; reaction X -> rate 1; kinetics leap").contains("without enough `X`"));
    assert!(cause("state X = 50; reaction X -> rate 5; kinetics langevin").contains("without enough `X`"));
    assert!(cause("state X = 1e4; reaction -> X rate -X; kinetics langevin").contains("negative"));
}

#[test]
fn a_logistic_rate_ends_at_its_capacity() {
    for kinetics in ["exact", "leap"] {
        let text = format!(
            "state X = 10; reaction X -> 2 X rate X * (1 - X / 1000); time 0 to 40; kinetics {kinetics}; output X"
        );
        for precision in [Precision::F32, Precision::F64] {
            assert_eq!(run(&text, &pinned(8, Backend::Cpu, precision)).outputs["X"].min, 1000.0);
        }
    }
}

#[test]
fn a_pulse_that_rises_from_nothing_takes_few_leaps() {
    let text = "state S = 1e7; reaction S -> rate S * 0.5 * exp(-(t - 37)^2 / 2) / sqrt(2 * pi); time 0 to 100; kinetics leap; output S";
    let (results, left) = (run(text, &replicas(200)), f64::exp(-0.5));
    let (found, sd) = (&results.outputs["S"], (1e7 * left * (1.0 - left)).sqrt());
    assert!((found.mean - 1e7 * left).abs() < 4.5 * found.se && (found.sd / sd - 1.0).abs() < 0.2);
    assert!(results.warnings.is_empty() && results.steps < 200 * 2000, "{}", results.steps);
}

#[test]
fn a_count_that_only_rounding_keeps_from_whole_is_whole() {
    let text = "state X = 0.07 * 100; reaction X -> rate X; time 0 to 100; output X";
    assert_eq!(run(text, &replicas(4)).outputs["X"].max, 0.0);
}

#[test]
fn a_count_before_a_state_may_be_a_param_and_a_state_may_be_called_rate() {
    let text = "param n = 3; state X = 4, rate = 0; reaction X -> n X + (n - 1) rate + X rate 0
        reaction X -> rate rate X; reaction 2 X -> 2 rate rate 0; time 0 to 100; output rate";
    assert_eq!(run(text, &replicas(4)).outputs["rate"].min, 4.0);
}

#[test]
fn auto_leaps_only_past_a_million_reactions() {
    let kinetics = |count: f64| {
        let text = format!("state X = {count}; reaction X -> rate X; time 0 to 100; output X");
        run(&text, &pinned(2, Backend::Cpu, Precision::F64)).kinetics.unwrap()
    };
    assert_eq!([9e5, 2e6].map(kinetics), ["exact", "leap"]);
}

#[test]
fn a_larger_study_takes_shorter_leaps() {
    let text = "state X = 4000; reaction -> X rate 4000; reaction X -> rate X; time 0 to 3; kinetics leap
        output square = (X - 4000)^2";
    let [few, many] = [1000, 400_000].map(|count| run(text, &replicas(count)));
    assert!(many.steps / many.replicas >= few.steps / few.replicas);
    let (square, exact) = (&many.outputs["square"], 4000.0 * (1.0 - f64::exp(-6.0)));
    assert!((square.mean - exact).abs() < 4.0 * square.se, "{} ± {}", square.mean, square.se);
    assert!(many.accuracy.compared.iter().any(|compared| compared.starts_with("leaps of")));
}

#[test]
fn a_rate_changes_when_a_handler_changes_it_whatever_runs_that() {
    let decay = "state X = 1e4, k = 0.001; reaction X -> rate k * X; time 0 to 10; kinetics leap; output X";
    let raised = 1e4 * f64::exp(-0.008 - 1.0);
    // A switch at a rate of 0.2 comes at T with the density 0.2 exp(-0.2 T), or never.
    let at_random = 1e4 * (f64::exp(-2.01) + f64::exp(-5.0) * 0.2 / 0.299 * f64::exp_m1(2.99));
    for (switch, exact) in [
        ("when t > 8 { k = 0.5 }", raised),
        ("state y = 0; d/dt y = 1; when y > 8 { k = 0.5 }", raised),
        ("method rk4 dt 0.25; step { if t > 7.9 { k = 0.5 } }", raised),
        ("start { k = 0.5 }; when t > 2 { k = 0 }", 1e4 * f64::exp(-1.0)),
        ("rate 0.2 { k = 0.5 }", at_random),
    ] {
        let found = &run(&format!("{decay}; {switch}"), &replicas(500)).outputs["X"];
        assert!((found.mean - exact).abs() < 4.5 * found.se, "{switch}: {} ± {}, not {exact}", found.mean, found.se);
    }
}

#[test]
fn rows_of_data_dose_a_network() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("doses.csv"), "TIME,AMT\n1,1000\n2,2000\n").unwrap();
    let text = "data doses = \"doses.csv\"; state X = 0, ticks = 0; every 1 from 1 { ticks += 1 }
        at doses.TIME { X += doses.AMT }; reaction X -> rate 0.1 * X; time 0 to 5; kinetics leap; output X, ticks";
    let model = Model::parse(folder.path().join("dosed.shot").to_str().unwrap(), text, &Overrides::default()).unwrap();
    let outputs = ENGINE.run(&model, &replicas(500)).unwrap().outputs;
    let exact = 1000.0 * f64::exp(-0.4) + 2000.0 * f64::exp(-0.3);
    assert!((outputs["X"].mean - exact).abs() < 4.5 * outputs["X"].se && outputs["ticks"].min == 5.0);
}

#[test]
fn a_sweep_leaps_at_each_point() {
    let vary: Vary = "k=0.5,1,4".parse().unwrap();
    let sweep = ENGINE.study(&model(DECAY), &replicas(2000)).sweep(&[vary]).unwrap();
    for (point, k) in sweep.points.iter().zip([0.5, 1.0, 4.0]) {
        let found = &point.outputs["X"];
        assert!((found.mean - 1e5 * f64::exp(-k)).abs() < 4.5 * found.se, "{k}: {}", found.mean);
    }
}

#[test]
fn a_replay_takes_the_leaps_of_its_run() {
    let (model, options) = (model(DECAY), pinned(1, Backend::Cpu, Precision::F64));
    let (replay, results) = (ENGINE.study(&model, &options).replay(0).unwrap(), ENGINE.run(&model, &options).unwrap());
    assert_eq!(replay.outputs["X"], results.outputs["X"].mean);
}
