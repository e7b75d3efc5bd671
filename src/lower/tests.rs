//! The methods against exact solutions, on the reference.

use std::fmt::Write;

use super::expr::{Scope, Uses};
use super::system::System;
use super::{Capacities, Gauge, Lowered, Settings, Variant, lower};
use crate::backend::probe::{self, Probe};
use crate::backend::{Job, Kernel, Outcome, Replicas, cpu};
use crate::ir::{self, Builder, Precision};
use crate::lang::{Model, Overrides};
use crate::stats::{Layout, Shape};

fn model(text: &str) -> Model {
    Model::parse("test.shot", text, &Overrides::default()).unwrap_or_else(|error| panic!("{error}"))
}

fn settings(precision: Precision, replicas: u64) -> Settings {
    let capacities = Capacities([6; Capacities::DECLARATIONS]);
    let variant = Variant { stiff: true, finer_decades: 2, capacities, ..Variant::default() };
    Settings { replicas, max_steps: 10_000_000, variant, ..probe::settings(precision) }
}

fn run_on(kernel: &dyn Kernel, program: &ir::Program, replicas: u64, pause_after: Option<u32>) -> Outcome {
    let layout = &Layout::plain(Shape::from(program));
    let (samples, replicas) = (replicas.min(300), Replicas::Range(0..replicas));
    let outcome = kernel.run(&Job { samples, pause_after, ..Job::new(replicas, layout) });
    assert_eq!((outcome.failed(), &outcome.fault), (0, &None));
    outcome
}

fn run(text: &str, settings: &Settings) -> (Lowered, Outcome) {
    let lowered = lower(&model(text), settings).unwrap();
    let outcome = run_on(&cpu::compile(&lowered.program), &lowered.program, settings.replicas, None);
    (lowered, outcome)
}

fn cells(text: &str) -> Vec<f64> {
    run(text, &settings(Precision::F64, 1)).1.samples.remove(0).cells
}

/// The slope of log error against log step.
fn order(steps: &[f64], error: impl Fn(f64) -> f64) -> f64 {
    let points: Vec<_> = steps.iter().map(|&h| (h.ln(), error(h).abs().ln())).collect();
    let centre = points.iter().map(|point| point.0).sum::<f64>() / points.len() as f64;
    let sum = |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|&(x, y)| term(x - centre, y)).sum::<f64>();
    sum(&|x, y| x * y) / sum(&|x, _| x * x)
}

/// Nonlinear, coupled and driven by the time. The solution is x = exp(sin t), y = 1 / (1 + t²).
const SMOOTH: &str = "
    state x = 1, y = 1
    d/dt x = x * cos(t) * y * (1 + t^2)
    d/dt y = -2 * t * y^2 * x * exp(-sin(t))
    time 0 to 2
    output error = hypot(x - exp(sin(t)), y - 1 / (1 + t^2))
";

#[test]
fn fixed_methods_have_their_orders() {
    for (method, expected) in [("euler", 1.0), ("implicit", 1.0), ("heun", 2.0), ("rk4", 4.0)] {
        let found = order(&[0.01, 0.005, 0.0025], |h| cells(&format!("{SMOOTH} method {method} dt {h}"))[0]);
        assert!((found - expected).abs() < 0.1, "{method} has order {found}");
    }
}

#[test]
fn adaptive_methods_and_their_interpolants_have_their_orders() {
    // So loose a tolerance leaves `dtmax` to set the step.
    for (method, expected, between) in [("tsit5", 5.0, 5.0), ("rosenbrock", 4.0, 4.0)] {
        let run = |h: f64| {
            // The error in x changes sign with the step, which would spoil the measure.
            let trace = format!("trace e = abs(y - 1 / (1 + t^2)) every {}", h * 0.37);
            cells(&format!("{SMOOTH} method {method} rtol 0.1 atol 1 dtmax {h}; {trace}"))
        };
        let steps = [0.04, 0.02, 0.01];
        let at_end = order(&steps, |h| run(h).pop().unwrap());
        let within = order(&steps, |h| run(h)[1..].iter().copied().fold(0.0, f64::max));
        assert!((at_end - expected).abs() < 0.3, "{method} has order {at_end}");
        assert!((within - between).abs() < 0.3, "{method} interpolates with order {within}");
    }
}

/// Its errors reach rounding within a few halvings, so they are measured over one long step.
#[test]
fn the_method_of_high_order_and_its_dense_output_have_their_orders() {
    let error = |h: f64, fraction: f64| {
        let text = format!(
            "state x = 1, v = 0; d/dt x = v; d/dt v = -x; time 0 to 400 * {h}; method vern9 rtol 0.1 atol 1 dtmax {h}
             output at_end = hypot(x - cos(t), v + sin(t))
             trace e = hypot(x, v) at 20 * {h}, (20 + {fraction}) * {h}"
        );
        let cells = cells(&text);
        [cells[0], cells[cells.len() - 1] - cells[cells.len() - 2]]
    };
    let steps = [0.8, 0.6, 0.4];
    // So many steps add up their local errors, of order 10, and the dense output's is local too.
    let found = [0, 1].map(|which| order(&steps, |h| error(h, 0.37)[which]));
    assert!(found[0] > 9.7 && found[1] > 8.7, "{found:?}");
}

#[test]
fn the_error_follows_the_tolerance() {
    for method in ["tsit5", "rosenbrock"] {
        for rtol in [1e-3, 1e-5, 1e-7, 1e-9, 1e-11] {
            let error = cells(&format!("{SMOOTH} method {method} rtol {rtol} dtmax 2"))[0];
            assert!((0.005 * rtol..20.0 * rtol).contains(&error), "{method} is off by {error} at rtol {rtol}");
        }
    }
}

#[test]
fn methods_for_noise_have_their_weak_orders() {
    // The noises do not commute, and the mean of x² + y² grows as exp(3t).
    for (method, expected, steps) in
        [("euler", 1.0, [32.0, 64.0]), ("implicit", 1.0, [32.0, 64.0]), ("platen", 2.0, [4.0, 8.0])]
    {
        let error = |h| {
            let text = format!(
                "noise u, v; state x = 1, y = 0; d/dt x = x + y * u; d/dt y = y + x * v
                 time 0 to 0.75; method {method} dt 0.75 * {h}; output size = (x^2 + y^2) / exp(3 * t)"
            );
            run(&text, &settings(Precision::F32, 8_000_000)).1.summary.describe(0).mean.unwrap() - 1.0
        };
        let found = order(&steps.map(f64::recip), error);
        assert!((found - expected).abs() < 0.25, "{method} has weak order {found}");
    }
}

#[test]
fn a_refined_step_follows_the_same_noise() {
    let text = "noise w; state x = 0; d/dt x = w; time 0 to 1; method euler dt 0.03; output x";
    let plain = settings(Precision::F64, 50);
    let [plain, refined] =
        [plain.clone(), Settings { variant: Variant { finer: super::Finer::Step, ..plain.variant }, ..plain }]
            .map(|settings| run(text, &settings).1);
    for (plain, refined) in plain.samples.iter().zip(&refined.samples) {
        assert!((plain.cells[0] - refined.cells[0]).abs() < 1e-12);
    }
}

#[test]
fn the_jacobian_agrees_with_differences() {
    let functions = [
        "abs(-a) * sqrt(b) / cbrt(a + b)",
        "exp(a * b) - expm1(a) * log(b) + log1p(a) * log2(b) - log10(a * b)",
        "sin(a) * cos(b) + tan(a * b) + asin(a) * acos(b) + atan(a / b)",
        "sinh(a) * cosh(b) * tanh(a - b) * erf(a * b)",
        "a^b + b^3 + 2^a + (a + 1) % b + floor(10 * a) * b",
        "atan2(a, b) * hypot(a, b) + min(a, b) * max(a * a, b)",
        "(if a < b then a * b else sqrt(-b)) + [a, a * b, b][floor(5 * a)]",
        "interp(a * b, [0, 0.1, 1], [1, 3, 2]) * sat(3 * a) * deadz(2 * b)",
    ];
    for function in functions {
        let model = model(&format!("state a = 0.31, b = 0.67; d/dt a = {function}; d/dt b = 0; time 0 to 1; output a"));
        let partials = jacobian_and_differences(&model);
        for pair in partials.chunks(2) {
            assert!((pair[0] - pair[1]).abs() < 1e-7 * pair[1].abs().max(1.0), "{function}: {partials:?}");
        }
    }
}

/// For each state, the first equation's derivative by it, and then a central difference.
fn jacobian_and_differences(model: &Model) -> Vec<f64> {
    const NUDGE: f64 = 1e-6;
    let (builder, settings) = (Builder::new(Precision::F64), settings(Precision::F64, 1));
    builder.begin();
    let scope = Scope::new(&builder, model, &settings, Vec::new());
    super::driver::initialise(&scope);
    scope.status.code.set(ir::status::DONE);
    let system = System::new(&scope, Vec::new(), None);
    let init = builder.end();
    let finish = builder.block(|| {
        let (zero, y) = (builder.constant(0.0), scope.states.continuous_values());
        let gradient = system.gradients(&mut system.within(zero, &y), Uses::CONTINUOUS).remove(0);
        for slot in 0..2 {
            let [above, below] = [NUDGE, -NUDGE].map(|nudge| {
                let mut y = y.clone();
                y[slot] = y[slot] + nudge;
                system.derivatives_at(&mut system.within(zero, &y)).0[0]
            });
            builder.output(2 * slot as u32, gradient[&slot]);
            builder.output(2 * slot as u32 + 1, (above - below) / (2.0 * NUDGE));
        }
    });
    let (status, steps, position) = (scope.status.code, builder.state("steps"), scope.status.failed_at);
    let (pass, row) = (Vec::new(), builder.state("row"));
    let program = builder.finish(ir::Shape {
        init,
        pass,
        finish,
        status,
        row,
        steps,
        position,
        outputs: 4,
        series: 0,
        rows: 0,
        tallies: 0,
    });
    run_on(&cpu::compile(&program), &program, 1, None).samples.remove(0).cells
}

#[test]
fn the_work_of_adaptive_methods_is_as_recorded() {
    let problems = [
        (
            "lorenz",
            include_str!("../../tests/cases/solvers/lorenz.shot").replace("21 * replica / (replicas - 1)", "21"),
        ),
        ("pleiades", include_str!("../../tests/cases/methods/pleiades.shot").into()),
        ("pulse", include_str!("../../tests/cases/solvers/pulse.shot").into()),
        ("robertson", include_str!("../../tests/cases/solvers/robertson.shot").into()),
        ("van der pol", include_str!("../../tests/cases/solvers/van_der_pol.shot").into()),
        ("hires", include_str!("../../tests/cases/methods/hires.shot").into()),
    ];
    let mut table = String::new();
    for (name, text) in problems {
        let mut settings = settings(Precision::F64, 1);
        settings.variant.careful = true;
        let (lowered, outcome) = run(&text, &settings);
        let rejections = outcome.samples[0].cells[lowered.output_of(Gauge::Rejections).unwrap()];
        writeln!(table, "{name}: {} steps, of which {rejections} were rejected", outcome.steps).unwrap();
    }
    insta::assert_snapshot!(table);
}

#[test]
fn pausing_after_every_pass_changes_no_bit() {
    let models = [
        include_str!("../../kernels/cannon.shot").replace("0.008", "0.08"),
        include_str!("../../tests/cases/solvers/daily_infusion.shot").to_owned() + "trace given every 7",
        include_str!("../../tests/cases/solvers/ornstein_uhlenbeck.shot").into(),
    ];
    for probe in Probe::all() {
        for text in &models {
            let program = lower(&model(text), &settings(probe.precision, 100)).unwrap().program;
            let kernel = probe.compile(&program);
            let [whole, paused] = [None, Some(1)].map(|pause| {
                let samples = run_on(&*kernel, &program, 100, pause).samples;
                samples.iter().flat_map(|sample| &sample.cells).map(|cell| cell.to_bits()).collect::<Vec<_>>()
            });
            assert!(whole == paused, "{}:\n{text}", probe.name);
        }
    }
}
