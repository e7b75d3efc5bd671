//! Events: when they run, in what order, and with which values.

use super::{assert_ends, document, parameters, results, rules};

/// `flags` are the attributes to turn off, and `parts` are such as `delay 1` and `x = formula`, with `;` between them.
fn event(flags: &str, trigger: &str, parts: &str) -> String {
    let off = |name: &str| format!("{name}='{}'", !flags.contains(name));
    let (mut others, mut assignments) = (String::new(), String::new());
    for part in parts.split("; ") {
        match (part.split_once(" = "), part.split_once(' ').unwrap()) {
            (Some((id, value)), _) => {
                assignments += &format!("<eventAssignment variable='{id}'>{{{value}}}</eventAssignment>")
            }
            (None, (tag, value)) => others += &format!("<{tag}>{{{value}}}</{tag}>"),
        }
    }
    let trigger = format!("<trigger {} {}>{{{trigger}}}</trigger>", off("initialValue"), off("persistent"));
    let values = off("useValuesFromTriggerTime");
    format!("<event {values}>{trigger}{others}<listOfEventAssignments>{assignments}</listOfEventAssignments></event>")
}

/// `x` is 1, `y` is 2, `n` is 0, and `clock` runs with the time.
fn with_events(events: &[String]) -> String {
    let (ids, clock) = (parameters("x=1 y=2 n=0 clock=0"), rules("clock' = 1"));
    document(&format!("{ids}{clock}<listOfEvents>{}</listOfEvents>", events.concat()))
}

const AT_1: &str = "(geq @time 1)";
const LATE_VALUES: &str = "useValuesFromTriggerTime";

#[test]
fn assignments_are_made_at_once() {
    let swapped = [("x", 2.0), ("y", 1.0)];
    assert_ends(&with_events(&[event("", AT_1, "x = y; y = x")]), 2.0, &[], &swapped);
    assert_ends(&with_events(&[event("", AT_1, "x = y"), event("", AT_1, "y = x")]), 2.0, &[], &swapped);
}

#[test]
fn a_delayed_event_keeps_its_values_only_if_it_says_so() {
    let events = [event("", AT_1, "delay 2; x = clock"), event(LATE_VALUES, AT_1, "delay (times 2 clock); y = clock")];
    assert_ends(&with_events(&events), 2.9, &[], &[("x", 1.0), ("y", 2.0)]);
    assert_ends(&with_events(&events), 4.0, &[], &[("x", 1.0), ("y", 3.0)]);
}

#[test]
fn a_trigger_that_is_true_at_the_start_fires_only_if_it_was_false_before() {
    let events = [event("", "(lt clock 1)", "x = 5"), event("initialValue", "(lt clock 1)", "y = (plus y 5)")];
    assert_ends(&with_events(&events), 2.0, &[], &[("x", 1.0), ("y", 7.0)]);
}

#[test]
fn an_event_that_is_not_persistent_lapses_with_its_trigger() {
    let window = "(lt 1 clock 2)";
    for (flags, lag, count) in [("", 1.5, 1.0), ("persistent", 1.5, 0.0), ("persistent", 0.5, 1.0)] {
        assert_ends(&with_events(&[event(flags, window, &format!("delay {lag}; n = 1"))]), 3.0, &[], &[("n", count)]);
    }
    for (flags, count) in [("", 1.0), ("persistent", 0.0)] {
        let events = [event(flags, window, "priority 1; n = 1"), event("", window, "priority 2; clock = 5")];
        assert_ends(&with_events(&events), 3.0, &[], &[("n", count)]);
    }
}

#[test]
fn the_highest_priority_runs_first_as_it_stands_at_each_turn() {
    let digit = |digit: u8, rest: &str| event(LATE_VALUES, AT_1, &format!("n = (plus (times 10 n) {digit}); {rest}"));
    let fixed = [digit(1, "priority -1"), digit(2, "priority 7"), digit(3, "priority 0")];
    assert_ends(&with_events(&fixed), 2.0, &[], &[("n", 231.0)]);
    let varying = [digit(1, "priority y"), digit(2, "priority 7; x = 3"), digit(3, "priority x")];
    assert_ends(&with_events(&varying), 2.0, &[], &[("n", 231.0)]);
}

#[test]
fn an_event_that_is_triggered_twice_while_it_waits_runs_twice() {
    for last in ["0", "(minus y 2)"] {
        let events = [
            event(LATE_VALUES, "(gt x 1)", &format!("priority {last}; n = (plus n 1)")),
            event("", AT_1, "priority 3; x = 2"),
            event("", AT_1, "priority 2; x = 0"),
            event("", AT_1, "priority 1; x = 2"),
        ];
        assert_ends(&with_events(&events), 2.0, &[], &[("n", 2.0)]);
    }
}

#[test]
fn equal_priorities_run_in_random_order() {
    let events = [0, 0, 0, 1].map(|value| event("", AT_1, &format!("priority 1; n = {value}")));
    let found = results(&with_events(&events), "time 0 to 2; output n", &[], 10_000);
    let is_last = &found.outputs["n"];
    assert!((is_last.mean - 0.25).abs() < 4.5 * is_last.se, "{is_last:?}");
}

#[test]
fn a_change_of_size_keeps_the_amounts() {
    let species =
        ["kept", "ruled", "set"].map(|id| format!("<species id='{id}' compartment='V' initialConcentration='6'/>"));
    let text = document(&format!(
        "<listOfCompartments><compartment id='V' size='2'/></listOfCompartments>
        <listOfSpecies>{}</listOfSpecies>{}<listOfEvents>{}</listOfEvents>",
        species.concat(),
        rules("ruled' = 3"),
        event("", AT_1, "V = 6; set = 12"),
    ));
    assert_ends(&text, 2.0, &[], &[("kept", 2.0), ("ruled", 6.0), ("set", 4.0)]);
}
