//! Queues and calendars grow by themselves, and a run tells what it has learnt of its events.

use grapeshot::{Backend, CheckKind, Options, Precision};

use crate::support::{ENGINE, backends, model, pinned, replicas, run, run_failing, warns};

/// Each replica queues the numbers from 1 to `wanted`, and then sums the odd ones.
fn filling(wanted: &str, sift: &str) -> String {
    format!(
        "input wanted = {wanted}; queue q(a); state put = 0, total = 0
         whenever put < wanted {{ put += 1; push q(put) }}
         at 1 {{ {sift}; schedule drain after 0 }}
         event drain {{ if len(q) > 0 {{ let a = pop(q); total += a % 2; schedule drain after 0 }} }}
         time 0 to 2; output total"
    )
}

#[test]
fn replicas_that_need_a_thousand_times_the_room_count_once() {
    let text = filling("if replica % 9000 == 77 then 8000 else 8", "put += 0");
    for backend in backends() {
        let results = run(&text, &pinned(20_000, backend, Precision::F32));
        let total = &results.outputs["total"];
        assert_eq!((total.n, total.sum.round(), total.max), (20_000, 19_997.0 * 4.0 + 3.0 * 4000.0, 4000.0));
    }
}

#[test]
fn a_replica_gets_its_answer_where_the_device_cannot_give_it_room() {
    let text = filling("if replica == 4321 then 70000 else 2", "remove q where a > 9");
    for backend in backends() {
        let total = &run(&text, &pinned(5000, backend, Precision::F32)).outputs["total"];
        assert_eq!((total.n, total.max, total.max_replica), (5000, 5.0, Some(4321)));
    }
}

#[test]
fn a_queue_that_grows_without_end_fails_the_pilot() {
    let results =
        run_failing("queue q(a); every 1 from 0 { push q(t) }; time 0 to inf; output n = len(q)", &replicas(2));
    assert_eq!((&results.failures[0].cause[..], results.failed), ("`q` holds more than 1M items", 2));
}

/// The model's code for one pass.
fn pass_of(text: &str) -> String {
    let wgsl = ENGINE.study(&model(text), &Options::default()).wgsl().unwrap();
    wgsl[wgsl.find("fn advance").unwrap()..wgsl.find("fn finish").unwrap()].to_owned()
}

#[test]
fn handlers_that_each_draw_share_one_draw() {
    let text = "state n = 0; start { schedule a after 1; schedule b after 1; schedule c after 1 }
        event a { n += 1; schedule a after exponential(mean: 1) }
        event b { n += 2; schedule b after exponential(mean: 2) }
        event c { if n > 9 { schedule c after exponential(mean: 3) } else { schedule c after exponential(mean: 4) } }
        time 0 to 9; output n";
    assert_eq!(pass_of(text).matches("log2(").count(), 1);
}

#[test]
fn events_that_all_have_one_delay_need_no_search() {
    let searches = |delay: &str| {
        let text = format!("rate 9 {{ schedule a after {delay} }}; event a {{ }}; time 0 to 9; output n = pending(a)");
        pass_of(&text).contains("least_")
    };
    assert!(!searches("1.5") && searches("uniform(1, 2)"));
}

#[test]
fn a_calendar_that_holds_one_record_takes_no_array() {
    let has_array = |first: &str| {
        let text = format!(
            "state n = 0; start {{ {first} }}; event tick(a) {{ n += a; schedule tick(1) after exponential(mean: 1) }}
             time 0 to 9; output n"
        );
        pass_of(&text).contains("ticket")
    };
    assert!(!has_array("schedule tick(1) after 0"));
    assert!(has_array("schedule tick(1) after 0; schedule tick(2) after 0"));
}

#[test]
fn a_fixed_clock_reports_its_gaps_and_groups_and_verify_refines_it() {
    let text = "state last = 0; at 0.2, 0.4, 1.2, 3.1 { last = t }; time 0 to 8; clock fixed 1; output last";
    let results = run(text, &replicas(10));
    let clock = results.clock.as_ref().unwrap();
    assert_eq!([clock.interval, clock.mean_gap, clock.grouped], [1.0, 2.0, 0.5]);
    assert!(results.to_string().contains("50.0%"));

    let checks = ENGINE.study(&model(text), &replicas(10)).verify().unwrap().checks;
    assert!(checks.iter().any(|check| check.kind == CheckKind::Step && check.difference == 0.5 && !check.ok));
}

#[test]
fn a_when_that_never_turned_false_is_a_warning() {
    let text = |start: &str| {
        format!("state x = {start}, n = 0\nwhen x > 0 {{ n += 1 }}\nat 1 {{ x += 1 }}; time 0 to 2; output n")
    };
    assert!(warns(&run(&text("replica % 4"), &replicas(100)), "test.shot:2: `when x > 0` never ran in 75 of 100"));
    assert!(!warns(&run(&text("0"), &replicas(100)), "never ran"));
}

#[test]
fn reading_a_table_outside_its_rows_is_a_warning() {
    let text = |end: u32| format!("table f = [(0, 1), (2, 3)]\nstate x = 0\nd/dt x = f(t)\ntime 0 to {end}; output x");
    assert!(warns(&run(&text(3), &replicas(10)), "test.shot:3: `f` was read outside its rows"));
    assert!(!warns(&run(&text(2), &replicas(10)), "outside"));
}

/// The map makes rounding reorder the events of nearly every replica, but not change their law.
#[test]
fn events_that_rounding_reorders_fail_nothing() {
    let text = "state x = uniform(0.1, 0.9), ahead = 0
        every 1 from 0 { x = 3.9 * x * (1 - x); schedule mine after x; schedule yours after uniform(0, 1) }
        event mine { ahead += pending(yours) }
        event yours { ahead -= 0 }
        time 0 to 100; output ahead";
    for seed in 1..=8 {
        let options = Options { seed, ..crate::support::pinned(1000, Backend::Cpu, Precision::F32) };
        let verification = ENGINE.study(&model(text), &options).verify().unwrap();
        assert!(verification.ok && verification.precision == Precision::F32, "{verification}");
        assert!(verification.checks[0].largest.unwrap().difference > 1.0);
    }
}
