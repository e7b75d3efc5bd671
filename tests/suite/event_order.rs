//! Random event models run the same handlers in the same order on both back ends, and in a plain simulator.
//!
//! Each handler stirs its number, its time and its record into a hash, so equal hashes show equal histories.

use std::collections::VecDeque;

use grapeshot::{Backend, Options, Precision};
use rand::rngs::Xoshiro128PlusPlus;
use rand::{Rng, SeedableRng};

use crate::support::{ENGINE, has_gpu, model, pinned, run};

/// Times are whole numbers of ticks. A tick is 0.1, so that most ties are inexact in floating point.
const END: u32 = 30;
/// After so many handlers, none starts anything new.
const BUDGET: u32 = 80;
const MODULUS: u32 = 4093;
const CALENDARS: usize = 2;

#[derive(Clone, Debug)]
enum Trigger {
    Start,
    At(Vec<u32>),
    Every {
        period: u32,
        from: u32,
        to: u32,
    },
    Event(usize),
    WhenCounterIs(u32),
    WhenLongerThan(usize),
    /// Its handler takes a record from the queue.
    WheneverLongerThan(usize),
    Rate,
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Count,
    Push,
    Remove(u32),
    Schedule { calendar: usize, delay: u32 },
    ScheduleAtRandom(usize),
    Cancel { calendar: usize, from_key: u32 },
}

type Handler = (Trigger, Vec<Action>);

struct Dice(Xoshiro128PlusPlus);

impl Dice {
    fn below(&mut self, end: u32) -> u32 {
        self.0.next_u32() % end
    }

    fn trigger(&mut self) -> Trigger {
        match self.below(5) {
            0 => Trigger::At(vec![self.below(10), 10 + self.below(10), 20 + self.below(11)]),
            1 => Trigger::Every { period: 1 + self.below(4), from: self.below(5), to: 15 + self.below(20) },
            2 => Trigger::WhenCounterIs(self.below(3)),
            3 => Trigger::WhenLongerThan(self.below(3) as usize),
            _ => Trigger::WheneverLongerThan(1 + self.below(6) as usize),
        }
    }

    fn action(&mut self, by_chance: bool) -> Action {
        let calendar = self.below(CALENDARS as u32) as usize;
        match self.below(12) {
            0 | 1 => Action::Count,
            2..=4 => Action::Push,
            5 => Action::Remove(self.below(4)),
            6 => Action::Cancel { calendar, from_key: self.below(4) },
            7 | 8 if by_chance => Action::ScheduleAtRandom(calendar),
            _ => Action::Schedule { calendar, delay: self.below(7) },
        }
    }
}

fn random_handlers(seed: u64, by_chance: bool) -> Vec<Handler> {
    let mut dice = Dice(Xoshiro128PlusPlus::seed_from_u64(seed));
    let mut triggers = vec![Trigger::Event(0), Trigger::Event(1), Trigger::Every { period: 3, from: 0, to: END }];
    triggers.extend((0..4).map(|_| dice.trigger()));
    triggers.extend(vec![Trigger::Rate; if by_chance { 2 } else { 0 }]);
    triggers.sort_by_cached_key(|_| dice.below(1000));
    let first = (0..CALENDARS).map(|calendar| Action::Schedule { calendar, delay: dice.below(4) });
    let mut handlers = vec![(Trigger::Start, first.chain([Action::Push]).collect())];
    for trigger in triggers {
        handlers.push((trigger, (0..=dice.below(3)).map(|_| dice.action(by_chance)).collect()));
    }
    handlers
}

/// Handler k stands on line k + 1.
fn text(handlers: &[Handler]) -> String {
    let time = |ticks: u32| (f64::from(ticks) / 10.0).to_string();
    let action = |action: &Action| match *action {
        Action::Count => "counter = (counter + 1) % 3".to_owned(),
        Action::Push => "push line(hash % 4)".to_owned(),
        Action::Remove(key) => format!("remove line where item == {key}"),
        Action::Schedule { calendar, delay } => format!("schedule e{calendar}(hash % 4) after {}", time(delay)),
        Action::ScheduleAtRandom(calendar) => format!("schedule e{calendar}(hash % 4) after exponential(mean: 0.4)"),
        Action::Cancel { calendar, from_key: 0 } => format!("cancel e{calendar}"),
        Action::Cancel { calendar, from_key } => format!("cancel e{calendar} where key >= {from_key}"),
    };
    let line = |(number, (trigger, actions)): (usize, &Handler)| {
        let (heading, record) = match *trigger {
            Trigger::Start => ("start".to_owned(), "0"),
            Trigger::At(ref times) => {
                (format!("at {}", Vec::from_iter(times.iter().map(|&at| time(at))).join(", ")), "0")
            }
            Trigger::Every { period, from, to } => {
                (format!("every {} from {} to {}", time(period), time(from), time(to)), "0")
            }
            Trigger::Event(calendar) => (format!("event e{calendar}(key)"), "key"),
            Trigger::WhenCounterIs(value) => (format!("when counter == {value}"), "0"),
            Trigger::WhenLongerThan(len) => (format!("when len(line) > {len}"), "0"),
            Trigger::WheneverLongerThan(len) => (format!("whenever len(line) > {len}"), "pop(line)"),
            Trigger::Rate => ("rate 1 + counter".to_owned(), "0"),
        };
        let actions = Vec::from_iter(actions.iter().map(action)).join("; ");
        let stir = format!("hash = (31 * hash + {number} + 16 * {record} + 64 * round(10 * t)) % {MODULUS}");
        format!("{heading} {{ ran += 1; {stir}; if ran < {BUDGET} {{ {actions} }} }}\n")
    };
    let lines: String = handlers.iter().enumerate().map(line).collect();
    let rest = "queue line(item); state hash = 1, ran = 0, counter = 0; output hash, ran, marked = hash * replica";
    format!("{lines}{rest}; time 0 to {}", time(END))
}

/// The rules of the manual, one tick at a time.
#[derive(Default)]
struct Plain {
    hash: u32,
    counter: u32,
    line: VecDeque<u32>,
    /// Each record's tick and key, in the order scheduled.
    calendars: [Vec<(u32, u32)>; CALENDARS],
    /// Each handler that has run, and its tick.
    history: Vec<(usize, u32)>,
}

impl Plain {
    fn simulate(handlers: &[Handler]) -> Self {
        let mut plain = Self { hash: 1, ..Self::default() };
        let mut held: Vec<bool> = handlers.iter().map(|(trigger, _)| plain.holds(trigger)).collect();
        for now in 0..=END {
            let mut due: Vec<bool> = handlers.iter().map(|(trigger, _)| is_appointed(trigger, now)).collect();
            while let Some(next) = (0..handlers.len()).find(|&k| due[k] || plain.is_waiting(&handlers[k].0, now)) {
                due[next] = false;
                plain.run(next, &handlers[next], now);
                for (k, (trigger, _)) in handlers.iter().enumerate() {
                    due[k] |= plain.holds(trigger) && !held[k];
                    held[k] = plain.holds(trigger);
                }
            }
        }
        plain
    }

    fn holds(&self, trigger: &Trigger) -> bool {
        match *trigger {
            Trigger::WhenCounterIs(value) => self.counter == value,
            Trigger::WhenLongerThan(len) => self.line.len() > len,
            _ => false,
        }
    }

    fn is_waiting(&self, trigger: &Trigger, now: u32) -> bool {
        match *trigger {
            Trigger::Event(calendar) => self.calendars[calendar].iter().any(|&(tick, _)| tick == now),
            Trigger::WheneverLongerThan(len) => self.line.len() > len,
            _ => false,
        }
    }

    fn run(&mut self, number: usize, (trigger, actions): &Handler, now: u32) {
        let record = match *trigger {
            Trigger::Event(calendar) => {
                let first = self.calendars[calendar].iter().position(|&(tick, _)| tick == now).unwrap();
                self.calendars[calendar].remove(first).1
            }
            Trigger::WheneverLongerThan(_) => self.line.pop_front().unwrap(),
            _ => 0,
        };
        self.history.push((number, now));
        self.hash = (31 * self.hash + number as u32 + 16 * record + 64 * now) % MODULUS;
        let key = self.hash % 4;
        for action in actions.iter().filter(|_| self.history.len() < BUDGET as usize) {
            match *action {
                Action::Count => self.counter = (self.counter + 1) % 3,
                Action::Push => self.line.push_back(key),
                Action::Remove(unwanted) => self.line.retain(|&item| item != unwanted),
                Action::Schedule { calendar, delay } => self.calendars[calendar].push((now + delay, key)),
                Action::Cancel { calendar, from_key } => self.calendars[calendar].retain(|&(_, key)| key < from_key),
                Action::ScheduleAtRandom(_) => unreachable!("the plain simulator draws nothing"),
            }
        }
    }
}

fn is_appointed(trigger: &Trigger, now: u32) -> bool {
    match *trigger {
        Trigger::Start => now == 0,
        Trigger::At(ref times) => times.contains(&now),
        Trigger::Every { period, from, to } => (from..=to).contains(&now) && (now - from).is_multiple_of(period),
        _ => false,
    }
}

#[test]
fn the_reference_runs_the_events_that_a_plain_simulator_does() {
    for seed in 0..100 {
        let handlers = random_handlers(seed, false);
        let (text, plain) = (text(&handlers), Plain::simulate(&handlers));
        let replay = ENGINE.study(&model(&text), &Options::default()).replay(0).unwrap();
        let history = replay.events.iter().map(|event| (event.line - 1, (10.0 * event.time).round() as u32));
        assert_eq!(Vec::from_iter(history), plain.history, "{text}");
        assert_eq!(replay.outputs["hash"], f64::from(plain.hash), "{text}");
    }
}

#[test]
fn so_does_each_back_end_in_f32() {
    for seed in 0..40 {
        let handlers = random_handlers(seed, false);
        let (text, plain) = (text(&handlers), Plain::simulate(&handlers));
        for backend in [Backend::Cpu, Backend::Gpu].into_iter().take(if seed < 4 && has_gpu() { 2 } else { 1 }) {
            let outputs = run(&text, &pinned(3, backend, Precision::F32)).outputs;
            let expected = [f64::from(plain.hash), plain.history.len() as f64];
            assert_eq!([outputs["hash"].mean, outputs["ran"].mean], expected, "on the {backend:?}:\n{text}");
        }
    }
}

/// In f32 a rare replica may part ways by rounding; none of these does.
#[test]
fn the_back_ends_run_the_same_random_events() {
    for seed in (100..104).filter(|_| has_gpu()) {
        let text = text(&random_handlers(seed, true));
        let [cpu, gpu] =
            [(Backend::Cpu, Precision::F64), (Backend::Gpu, Precision::F32)].map(|(backend, precision)| {
                let results = run(&text, &pinned(64, backend, precision));
                assert!(results.outputs["hash"].sd > 0.0);
                (results.steps, ["hash", "marked"].map(|name| results.outputs[name].sum.round()))
            });
        assert_eq!(cpu, gpu, "{text}");
    }
}
