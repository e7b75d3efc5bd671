//! `replay` tells what a replica did in a run.

use grapeshot::{Backend, Options, Precision, Replay};

use crate::support::{ENGINE, Exit, built_in, grapeshot, model, pinned};

fn replay(text: &str) -> Replay {
    ENGINE.study(&model(text), &Options::default()).replay(0).unwrap()
}

#[test]
fn the_extreme_of_a_run_is_found_again_in_every_built_in_model() {
    for name in grapeshot::BUILT_IN.iter().map(|model| model.name) {
        let (model, options) = (built_in(name), pinned(8, Backend::Cpu, Precision::F64));
        let results = ENGINE.run(&model, &options).unwrap();
        let first = ENGINE.study(&model, &options).replay(0).unwrap();
        let Some(output) = first.outputs.keys().find(|output| results.outputs[*output].sd > 0.0) else { continue };
        let found = &results.outputs[output];
        let replay = ENGINE.study(&model, &options).replay(found.max_replica.unwrap()).unwrap();
        assert!((replay.outputs[output] - found.max).abs() <= 1e-9 * found.max.abs(), "{output} of {name}");
    }
}

#[test]
fn a_bounce_has_its_time_its_line_and_its_change() {
    let replay =
        replay("state y = 5, v = 0\nd/dt y = v; d/dt v = -10\nwhen y < 0 { v = -0.5 * v }\ntime 0 to 1.9; output y");
    let [bounce] = &replay.events[..] else { panic!("{:?}", replay.events) };
    assert_eq!((bounce.line, &bounce.handler[..]), (3, "when y < 0"));
    let [before, after] = bounce.changes["v"];
    assert!((bounce.time - 1.0).abs() + (before + 10.0).abs() + (after - 5.0).abs() < 1e-6);

    let (t, y) = (&replay.trajectory.t, &replay.trajectory.states["y"]);
    let exact = |t: f64| if t < 1.0 { 5.0 - 5.0 * t * t } else { 5.0 * (t - 1.0) * (2.0 - t) };
    assert!(t.is_sorted() && t.windows(2).all(|pair| pair[1] - pair[0] < 0.15), "{t:?}");
    assert!(t.iter().zip(y).all(|(&t, y)| (y - exact(t)).abs() < 1e-6));
    assert_eq!([t[0], replay.end], [0.0, 1.9]);
}

#[test]
fn of_many_events_the_first_are_kept_and_the_last_before_a_failure() {
    let replay = replay(
        "queue q(a); state n = 0
         every 1 from 1 { n += 1; push q(n)
             if n == 100000 { fail \"enough\" } }
         time 0 to inf; output n",
    );
    let failure = replay.failure.as_ref().unwrap();
    assert_eq!((&failure.cause[..], failure.time, failure.line), ("enough", 1e5, 3));
    assert_eq!(replay.event_count, 100_000);
    assert!(replay.events.iter().map(|event| event.number).eq((1..=1024).chain(98_977..=100_000)));
    assert!(replay.events.iter().all(|event| event.changes["len(q)"] == [event.time - 1.0, event.number as f64]));

    let (t, n) = (&replay.trajectory.t, &replay.trajectory.states["n"]);
    assert!((1000..=2048).contains(&t.len()) && t.windows(2).all(|pair| (0.0..200.0).contains(&(pair[1] - pair[0]))));
    assert!(t.iter().zip(n).all(|(t, n)| (0.0..=1.0).contains(&(t - n))));
    assert!(replay.to_string().lines().count() < 120);
}

#[test]
fn a_replica_that_ends_at_once_has_its_inputs() {
    let replay = replay("input x = replica - 4; output y = sqrt(x)");
    assert_eq!((replay.inputs["x"], &replay.failure.unwrap().cause[..]), (-4.0, "`y` is not finite"));
}

#[test]
fn the_command_that_a_failed_run_names_shows_the_failure() {
    let run = Exit::of(&mut grapeshot("run core/failures.shot -n 1000 --seed 7 --with 'output one = 1' --json"));
    let command = run.stderr.split_once("`grapeshot ").and_then(|(_, rest)| rest.split_once('`')).unwrap().0;
    let replay = Exit::of(&mut grapeshot(&format!("{command} --json")));
    let (expected, found) = (&run.json()["failures"][0], &replay.json()["failure"]);
    assert_eq!(replay.status, Some(3), "{replay:?}");
    assert_eq!([&found["replica"], &found["line"]], [&expected["replica"], &expected["line"]]);
    assert!(replay.json()["outputs"].get("one").is_some());
}

#[test]
fn out_writes_the_json_and_a_plot_of_each_state_that_changes() {
    let folder = tempfile::tempdir().unwrap();
    let replay = Exit::of(grapeshot("replay time/bouncing_ball.shot --replica 0 --json --out").arg(folder.path()));
    assert_eq!(std::fs::read_to_string(folder.path().join("result.json")).unwrap(), replay.stdout);
    assert!(folder.path().join("trace-y.png").exists() && folder.path().join("trace-bounces.svg").exists());
}

#[test]
fn the_number_of_replicas_matters_only_to_a_model_that_uses_it() {
    let status = |more: &str| Exit::of(&mut grapeshot(&format!("replay cannon --replica 5M {more}"))).status;
    let share = "--with 'output share = replica / replicas'";
    assert_eq!([status(""), status(share), status(&format!("{share} -n 6M"))], [Some(0), Some(2), Some(0)]);
}
