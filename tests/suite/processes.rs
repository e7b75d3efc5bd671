//! Processes with the rest of the language, their draws, their failures and their stories.

use grapeshot::{Action, Backend, Model, Overrides, Precision, Replay, Vary, report};

use crate::support::{ENGINE, backends, model, pinned, replicas, run, run_failing, warns};

fn means<const N: usize>(text: &str, names: [&str; N], expected: [f64; N]) {
    let machines =
        backends().into_iter().map(|backend| (backend, Precision::F32)).chain([(Backend::Cpu, Precision::F64)]);
    for (backend, precision) in machines {
        let outputs = run(text, &pinned(2, backend, precision)).outputs;
        for (name, expected) in names.into_iter().zip(expected) {
            assert!(
                (outputs[name].mean - expected).abs() < 1e-4,
                "{name} = {} on {backend:?} in {precision:?}",
                outputs[name].mean
            );
        }
    }
}

fn replay(text: &str) -> Replay {
    ENGINE.study(&model(text), &replicas(1)).replay(0).unwrap()
}

#[test]
fn a_service_that_its_predecessor_starts_ends_as_in_a_turn_of_its_own() {
    let text = "resource desk = 2, till = 1; state hash = 0
        process customer(me) {
            use desk priority me % 3 within 2 { wait integer(0, 4) / 2 } else { hash = (31 * hash + me) % 9973; exit }
            use till { wait 0.5; use desk { wait me % 2 } }
            hash = (31 * hash + 2 * t + me) % 9973
        }
        state number = 0; every 0.5 from 0 { number += 1; spawn customer(number) }; time 0 to 100; output hash";
    // A `wait until` anywhere gives each process all its own turns.
    let in_turns = format!("{text}; process idler {{ wait until hash < 0 }}; start {{ spawn idler }}");
    let [short, long] = [text, &in_turns].map(|text| run(text, &pinned(64, Backend::Cpu, Precision::F64)));
    assert_eq!(short.outputs["hash"].mean, long.outputs["hash"].mean);
    assert!(short.outputs["hash"].sd > 1000.0 && 10 * short.steps < 9 * long.steps);
}

#[test]
fn a_wait_that_never_begins_cannot_fail() {
    let text = "resource desk = 1; param needs = [1, 2]; state lost = 0
        process customer(kind) { use desk within 0 { wait needs[kind] + exponential(mean: 1 - kind) } else { lost += 1 } }
        at 0 { spawn customer(0) }; at 0.5 { spawn customer(2) }; time 0 to 5; output lost";
    assert_eq!(run(text, &replicas(2)).outputs["lost"].min, 1.0);
}

#[test]
fn many_wait_for_thresholds_of_their_own() {
    let text = "state level = [0, 0], error = 0, done = 0; d/dt level = [1, 2]
        process alarm(k, mark) { wait until level[k] > mark; error += abs(t * (k + 1) - mark); done += 1 }
        start { var i = 0; while i < 40 { i += 1; spawn alarm(i % 2, (i * 7) % 20 / 4) } }
        time 0 to 6; output error, done";
    means(text, ["error", "done"], [0.0, 40.0]);
}

#[test]
fn a_condition_that_mixes_own_and_flowing_values_serves_a_few() {
    let text = |count| {
        format!(
            "state x = 0, total = 0; d/dt x = 1; time 0 to 20; output total
            process near(mine) {{ wait until abs(x - mine) < 0.5; total += t }}
            start {{ for i in 0..{count} {{ spawn near(i + 1); spawn near(i + 1) }} }}"
        )
    };
    means(&text(3), ["total"], [9.0]);
    assert!(run_failing(&text(9), &replicas(2)).failures[0].cause.starts_with("more than 8 processes wait here"));
}

#[test]
fn a_wait_for_a_time_drains() {
    let text = "state open = false, left = 0
        process guest(due) { wait until open or t >= due; left += t }
        process idler(due) { wait until t >= due and left < 0 }
        process sleeper { wait until t > 1 and left < 0 }
        start { spawn guest(2); spawn guest(9); spawn idler(1); spawn sleeper }; at 5 { open = true }
        time 0 to inf; output left, closed = t, alive = len(idler)";
    means(text, ["left", "closed", "alive"], [7.0, 5.0, 1.0]);
}

#[test]
fn constant_waits_tie_however_many_there_are() {
    let text = "state order = 0
        process slow { wait 30; order = 10 * order + 1 }
        process quick { var n = 0; while n < 300 { wait 0.1; n += 1 }; order = 10 * order + 2 }
        start { spawn quick; spawn slow }; time 0 to 30; output order";
    means(text, ["order"], [12.0]);
}

#[test]
fn a_capacity_follows_its_own_line_and_any_takes_a_row() {
    let text = "resource till = if waiting(till) > 1 then 2 else 1, mill = [[1, 1], [1, 1]]
        state paid = 0, used = 0
        process shopper { use till { wait 1 }; paid += t }
        process job(kind) { use any mill[kind] as k { used = 10 * used + 2 * kind + k + 1; wait 1 + kind - k / 2 } }
        start { for i in 0..3 { spawn shopper; spawn job(1); spawn job(0) } }
        time 0 to inf; output paid, used";
    means(text, ["paid", "used"], [4.0, 314_224.0]);
}

#[test]
fn variables_are_copied_and_indexed() {
    let text = "state total = 0; queue line(x)
        process sorter(n) {
            var counts = [0, 0, 0]; var i = 0
            let before = i
            while i < n { counts[i % 3] += i; i += 1; wait 1 }
            while len(line) > 0 and pop(line) < 3 { i += 1 }
            total = dot(counts, [1, 100, 1000]) + before + i / 100
        }
        start { for x in 1..5 { push line(x) }; spawn sorter(5) }; time 0 to inf; output total, rest = len(line)";
    means(text, ["total", "rest"], [2503.07, 1.0]);
}

#[test]
fn each_process_turn_and_statement_has_its_own_draw() {
    let text = "state a = 0, b = 0, c = 0, d = 0
        process job(is_first) {
            var n = 0
            while n < 2 {
                let x = normal(0, 1); wait 1
                if is_first { a += x; b += normal(0, 1) } else { c += x; var m = 0; while m < 2 { d += normal(0, 1); m += 1 } }
                n += 1
            }
        }
        start { spawn job(true); spawn job(false) }; time 0 to 3; output all = a + b + c + d; test all fits normal(0, sqrt(10))";
    let results = run(text, &replicas(40_000));
    assert!((results.outputs["all"].sd / 10_f64.sqrt() - 1.0).abs() < 0.015 && results.tests[0].p > 1e-3);
}

#[test]
fn a_customer_needs_the_same_service_however_many_servers_there_are() {
    let text = "param servers = 1; resource server = servers; state work = 0
        process customer { use server { let needs = exponential(mean: 1); work += needs; wait needs } }
        every 0.5 from 0 to 20 { spawn customer }; time 0 to inf; output work, closed = t";
    let varied: [Vary; 1] = ["servers=1,3".parse().unwrap()];
    let sweep = ENGINE.study(&model(text), &pinned(200, Backend::Cpu, Precision::F64)).sweep(&varied).unwrap();
    let outputs = &sweep.points[1].outputs;
    assert!(outputs["work"].change_se.unwrap() < 1e-12 && outputs["closed"].change.unwrap() < -10.0);
}

#[test]
fn a_branch_that_a_param_rules_out_takes_no_draws_from_what_follows() {
    let got = |extra| {
        let text = format!(
            "param extra = {extra}; state got = 0; start {{ spawn job }}; time 0 to inf; output got
            process job {{ if extra > 0 {{ wait exponential(mean: extra) }}; for i in 0..extra {{ wait ran()^2 }}; got = ran() }}"
        );
        replay(&text).outputs["got"]
    };
    assert_eq!(got(0), got(2));
}

#[test]
fn a_value_that_a_handler_restores_wakes_a_newcomer() {
    let text = "state x = 5, done = 0; when x < 4 { x = 5 }
        process taker(goal, left) { x = left; wait until x >= goal; done += 1 }
        start { spawn taker(100, 5) }; at 1 { spawn taker(5, 3) }; time 0 to 10; output done";
    means(text, ["done"], [1.0]);
}

#[test]
fn under_a_fixed_clock_waits_end_in_the_order_in_which_they_came_due() {
    let text = "state order = 0; process sleeper(digit, length) { wait length; order = 10 * order + digit }
        start { spawn sleeper(2, 0.9); spawn sleeper(3, 0.9); spawn sleeper(1, 0.2); spawn sleeper(4, 0.9) }
        time 0 to 5; clock fixed 1; output order";
    means(text, ["order"], [1234.0]);
}

#[test]
fn likely_slips_are_warned_of() {
    let warns_of = |body: &str, words| {
        let text = format!(
            "resource desk = 2; process job {{ {body} }}; start {{ spawn job }}; time 0 to 1; output n = len(job)"
        );
        assert!(warns(&run(&text, &replicas(1)), words), "{body}");
    };
    warns_of("use desk preempt { wait 1 }", "nobody is ever preempted");
    warns_of("use desk units 3 { wait 1 }", "more units than there are");
}

#[test]
fn a_deadlock_names_who_holds_what() {
    let text = "resource saw = 1, vice = 1
        process joiner { use saw { wait 1; use vice { } } }
        process fitter { use vice { wait 1; use saw { } } }
        start { spawn joiner; spawn fitter; spawn fitter; spawn fitter }; time 0 to inf; output end = t";
    let expected = "a deadlock: `joiner` holds `saw` and waits for `vice` (line 2), `fitter` waits for `vice` (line 3, 2 of them), \
        `fitter` holds `vice` and waits for `saw` (line 3)";
    assert_eq!(replay(text).failure.unwrap().cause, expected);
}

#[test]
fn a_loop_that_never_waits_fails() {
    let text = "resource desk = 1; process spinner { while true { use desk { } } }; start { spawn spinner }; time 0 to 1; output end = t";
    assert_eq!(run_failing(text, &replicas(1)).failures[0].cause, "a loop turned more than 1M times at one moment");
}

#[test]
fn a_replay_tells_the_stories() {
    let replay = replay(
        "resource lathe = 1
        process job(size) { use lathe priority 1 within 1 { wait size } }
        process breakdown { wait 3; use lathe preempt { wait 2 } }
        start { spawn job(4); spawn job(1); spawn breakdown }; time 0 to inf; output end = t",
    );
    let told = |story: usize| Vec::from_iter(replay.stories[story].steps.iter().map(|step| (step.time, step.action)));
    use Action::*;
    assert_eq!(
        told(0),
        [(0.0, Start), (0.0, Take), (0.0, Wait), (3.0, Preempted), (5.0, Take), (6.0, Release), (6.0, End)]
    );
    assert_eq!(told(1), [(0.0, Start), (0.0, Join), (1.0, GiveUp), (1.0, End)]);
    assert_eq!((replay.stories[1].number, replay.stories[1].arguments["size"]), (2, 1.0));
    let held = Vec::from_iter(replay.holdings.iter().map(|it| (it.process.as_str(), it.start, it.end)));
    assert_eq!(held, [("job", 0.0, 3.0), ("breakdown", 3.0, 5.0), ("job", 5.0, 6.0)]);
    assert_eq!(
        Vec::from_iter(replay.trajectory.states.keys()),
        ["busy(lathe)", "waiting(lathe)", "len(job)", "len(breakdown)"]
    );
    assert!(
        replay.to_string().contains("loses lathe") && report::html(&replay, None).contains("Resources in replica 0")
    );
}

/// Nothing is left to wait for, so each stay is the sum of its parts.
#[test]
fn an_empty_emergency_department_takes_the_mean_times() {
    let set =
        ["nurses=99", "beds=99", "day_doctors=99", "night_doctors=99", "scanned=[0, 0, 0]"].map(String::from).to_vec();
    let ample = Model::load("emergency", &Overrides { set, ..Overrides::default() }).unwrap();
    let outputs = ENGINE.run(&ample, &replicas(200)).unwrap().outputs;
    for (level, expected) in [1.0, 0.15 + 0.55, 0.15 + 0.3].into_iter().enumerate() {
        let stay = &outputs[&format!("stay[{level}]")];
        assert!((stay.mean - expected).abs() < 4.0 * stay.se + 0.003, "{level}: {}", stay.mean);
    }
    assert_eq!(outputs["left"].mean, 0.0);
}
