//! What the statements of handlers mean, and that the manual's page on time is true.

use grapeshot::{Backend, Model, Overrides, Precision};

use crate::support::{ENGINE, backends, pinned, run, run_failing};

/// The outputs of a model that leaves nothing to chance.
fn outputs(text: &str) -> Vec<f64> {
    run(text, &pinned(2, Backend::Cpu, Precision::F64)).outputs.values().map(|output| output.mean).collect()
}

/// `x` and the queue's length after statements that find 1, 2, 3, 4 in the queue `q`.
fn after(statements: &str) -> Vec<f64> {
    outputs(&format!(
        "queue q(a); state x = 0, yes = 1, no = 0; n = len(q)
         fn take() = pop(q); fn minus(a, b) = b - a; fn one(a) = 1; fn head(line) = pop(line)
         start {{ for i in 1..5 {{ push q(i) }}; {statements} }}
         time 0 to 1; output x, n"
    ))
}

#[test]
fn pops_happen_in_the_order_written() {
    for (statements, expected) in [
        ("x = 10 * pop(q) + pop(q)", [12.0, 2.0]),
        ("x = 100 * len(q) + 10 * pop(q) + len(q)", [413.0, 3.0]),
        ("x = 100 * n + 10 * take() + n", [413.0, 3.0]),
        ("x = minus(pop(q), 10 * pop(q))", [19.0, 2.0]),
        ("x = one(pop(q)) + head(q)", [3.0, 2.0]),
        ("x = sum([i * pop(q) for i in 0..3])", [8.0, 1.0]),
        ("pop(q); push q(pop(q) + len(q)); remove q where a < 4; x = 10 * pop(q) + pop(q)", [44.0, 0.0]),
    ] {
        assert_eq!(after(statements), expected, "{statements}");
    }
}

#[test]
fn what_is_skipped_does_not_pop() {
    for (statements, expected) in [
        ("x = no and pop(q)", [0.0, 4.0]),
        ("x = yes or pop(q)", [1.0, 4.0]),
        ("x = no or pop(q) == 1 and pop(q) == 5 and pop(q)", [0.0, 2.0]),
        ("x = yes < no < pop(q)", [0.0, 4.0]),
        ("x = if no then pop(q) else if pop(q) == 1 then 10 * pop(q) else pop(q)", [20.0, 2.0]),
        ("x = if len(q) == 4 then pop(q) else 9", [1.0, 3.0]),
        ("if yes { x = 7 } else if pop(q) { x = 8 } else if pop(q) { x = 9 } else { x = 10 }", [7.0, 4.0]),
        ("if no { x = 7 } else if pop(q) > 1 { x = 8 } else if pop(q) > 1 { x = 9 } else { x = 10 }", [9.0, 2.0]),
        ("if pop(q) > 5 { x = 7 } else if pop(q) > 5 { x = 8 } else { x = pop(q) }", [3.0, 1.0]),
        ("remove q; x = if len(q) > 0 then pop(q) else -1", [-1.0, 0.0]),
    ] {
        assert_eq!(after(statements), expected, "{statements}");
    }
}

#[test]
fn a_draw_that_guards_a_pop_is_made_once() {
    let text = "queue q(a); state x = 0
        fn maybe(coin) = if coin then pop(q) * coin else 0
        start { push q(1); x = maybe(bernoulli(0.5)) }
        time 0 to 1; output x, total = x + len(q)";
    for backend in backends() {
        let found = run(text, &pinned(1000, backend, Precision::F32)).outputs;
        assert_eq!((found["total"].min, found["total"].max), (1.0, 1.0));
        assert!((found["x"].mean - 0.5).abs() < 4.0 * found["x"].se);
    }
}

const STATIONS: &str = "state k = 2, log = 0
    for i in 1..4 { queue line[i](id); event done[i](id) { log = 100 * log + 10 * i + id } }
    time 0 to 10";

#[test]
fn an_index_may_choose_a_queue_or_an_event_at_run_time() {
    let text = format!(
        "{STATIONS}
        start {{
            push line[k](5); push line[k](6); push line[k + 1](7)
            schedule done[k](pop(line[k])) after 1
            schedule done[k - 1](1) at 2; schedule done[k - 1](2) at 3; cancel done[k - 1] where id == 1
            schedule done[3](8) after 12; schedule done[3](9) after 15; cancel done where id == 8
        }}
        output log, here = len(line[k]), all = sum(pending(done)), left = remaining(done[k + 1])"
    );
    assert_eq!(outputs(&text), [2512.0, 1.0, 1.0, 5.0]);
}

#[test]
fn a_bad_statement_fails_its_replica_with_the_cause() {
    for (statement, cause) in [
        ("push line[k + 2](1)", "an index is out of range"),
        ("schedule done[k - 2](1) after 1", "an index is out of range"),
        ("push line[k + 0.5](1)", "an index is out of range"),
        ("log = pop(line[k])", "`line[2]` is empty"),
        ("schedule done[1](1) after -k", "a delay is negative"),
        ("fail \"the tank ran dry\"", "the tank ran dry"),
    ] {
        let text = format!("{STATIONS}\nat 3 {{ {statement} }}; output log");
        let failure = &run_failing(&text, &pinned(2, Backend::Cpu, Precision::F64)).failures[0];
        assert!(failure.cause.contains(cause) && failure.time == 3.0 && failure.line == 4, "{failure:?}");
    }
}

#[test]
fn fields_hide_other_names_only_after_where_and_in_their_event() {
    let text = "state id = 2, sum = 0, empty = len(q) + pending(e), alive = running
        queue q(id, size)
        start { push q(1, 10); push q(2, 20); remove q where id == 1; let _, size = pop(q); schedule e(size + id) at 1 }
        event e(id) { sum = id }
        time 0 to inf; output sum, empty, alive, ended = t, still = running";
    assert_eq!(outputs(text), [22.0, 0.0, 1.0, 1.0, 0.0]);
}

#[test]
fn a_change_reaches_conditions_delays_and_rates() {
    let changed = |handlers: &str| {
        let text = format!("param k = 100; state x = 0; {handlers}; time 0 to 10; output x");
        let overrides = Overrides { changes: vec!["4:k=0".to_owned()], ..Overrides::default() };
        let model = Model::parse("test.shot", &text, &overrides).unwrap();
        ENGINE.run(&model, &pinned(100, Backend::Cpu, Precision::F64)).unwrap().outputs["x"].mean
    };
    assert_eq!(changed("when t > k { x = t }"), 4.0);
    assert_eq!(changed("every 3 from 0 { schedule e after k }; event e { x += t }"), 15.0);
    assert!((changed("rate k { x = t }") - 3.99).abs() < 0.005);
}

/// Each example says what it gives in comments such as `# gives x = 2, y = 0.5`.
#[test]
fn the_examples_on_time_processes_and_reactions_give_what_they_say() {
    let page = [
        include_str!("../../docs/time.md"),
        include_str!("../../docs/processes.md"),
        include_str!("../../docs/reactions.md"),
    ]
    .concat();
    let examples: Vec<_> = page.split("```shot").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(examples.len() >= 6);
    for example in examples {
        let results = run(example, &pinned(4000, Backend::Cpu, Precision::F64));
        let (_, claims) = example.split_once("# gives ").expect("an example says what it gives");
        for (name, expected) in claims.trim().split(", ").map(|claim| claim.split_once(" = ").unwrap()) {
            let (found, expected) = (&results.outputs[name], expected.parse::<f64>().unwrap());
            assert!((found.mean - expected).abs() <= 4.0 * found.se + 1e-4, "{name} = {} in {example}", found.mean);
        }
    }
}
