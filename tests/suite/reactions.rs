//! Reactions: their failures, and leaps in each kind of study.

use grapeshot::{Backend, Precision, Vary};

use crate::support::{ENGINE, model, pinned, replicas, run, run_failing};

const DECAY: &str = "param k = 1; state X = 1e5; reaction X -> rate k * X; time 0 to 1; kinetics leap; output X";

#[test]
fn a_replica_fails_without_whole_counts_or_its_reactants() {
    let cause =
        |text: &str| run_failing(&format!("{text}; time 0 to 100; output X"), &replicas(4)).failures[0].cause.clone();
    assert!(cause("state X = 2.5; reaction X -> rate X").contains("`X` must start as a whole number"));
    assert!(cause("state X = 3; reaction 2 X -> rate X").contains("without enough `X`"));
    assert!(cause("state X = 3; reaction X -> rate 1; kinetics leap").contains("without enough `X`"));
    assert!(cause("state X = 1e4; reaction -> X rate -X; kinetics langevin").contains("negative"));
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
