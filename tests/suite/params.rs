//! Params as data: other values give the results of `--set`, from the same shader.

use grapeshot::{Backend, Engine, Model, Options, Overrides, Precision, Results};

fn parse(text: &str, set: &[String]) -> Model {
    Model::parse("model.shot", text, &Overrides { set: set.to_vec(), ..Overrides::default() }).unwrap()
}

fn run(engine: &Engine, model: &Model, backend: Backend, precision: Precision) -> Results {
    let options = Options { replicas: 64, backend: Some(backend), precision: Some(precision), ..Options::default() };
    engine.run(model, &options).unwrap()
}

/// Each model, values of its `k`, and how many shaders they take.
const MODELS: &[(&str, [f64; 3], usize)] = &[
    ("param half = k / 2; state x = ran(); d/dt x = -sqrt(half) * x; time 0 to 1; output y = x", [1.0, 2.0, 5.0], 1),
    ("input y = gamma(shape: k, scale: 1) + normal(0, k, min: -k); output y", [0.5, 1.0, 7.0], 1),
    ("input y = choice([1, k]) + binomial(3 * k, 0.5) + exponential(rate: k); output y", [1.0, 2.0, 9.0], 1),
    (
        "state y = 0; at k, 1 { y = 2 * y + t }; every k from -1 to 3 * k { y += t }; time 0 to 9; output y",
        [0.1, 0.7, 2.0],
        1,
    ),
    ("state y = 0; rate k { y += 1 }; time 0 to 3; output y", [0.0, 1.0, 4.0], 1),
    ("output y = if k > 1 then k else ran()", [0.5, 2.0, 3.0], 2),
    ("output y = sum([k * ran() for i in 0..k])", [2.0, 3.0, 2.0], 2),
    ("output y = min(k, 3 + ran())", [1.0, f64::INFINITY, 2.0], 2),
    ("state y = 1; d/dt y = y; time 0 to 1; method euler dt k; output y", [0.5, 0.25, 0.1], 3),
];

#[test]
fn new_values_give_the_results_of_set_and_need_a_new_shader_only_for_a_new_structure() {
    let engine = Engine::new();
    for &(text, values, structures) in MODELS {
        let text = format!("param k = 1\n{text}");
        let (model, mut shaders) = (parse(&text, &[]), std::collections::HashSet::new());
        for k in values {
            let varied = model.with_params(&[("k", k)]).unwrap();
            let [found, expected] = [&varied, &parse(&text, &[format!("k={k}")])]
                .map(|model| run(&engine, model, Backend::Cpu, Precision::F64));
            assert_eq!(found.params, expected.params, "{text}");
            let [found, expected] = [found, expected].map(|results| results.outputs["y"].mean);
            assert!((found - expected).abs() <= 1e-9 * expected.abs(), "{text}\nk = {k}: {found}, not {expected}");
            shaders.insert(engine.study(&varied, &Options::default()).wgsl().unwrap());
        }
        assert_eq!(shaders.len(), structures, "{text}");
    }
}

#[test]
fn varied_times_and_delays_keep_their_digits_in_f32() {
    let text = "param gap = 1, last = 1
        state ticks = 0, beats = 0, seen = 0
        start { schedule tick after gap }
        event tick { ticks += 1; schedule tick after gap }
        every gap from gap to last { beats += 1 }
        at last { seen = ticks + beats }
        time 0 to 400
        output ticks, beats";
    let (engine, model) = (Engine::new(), parse(text, &[]));
    for backend in [Backend::Cpu, Backend::Gpu] {
        // In f32 the first is rounded up, and the second down.
        for (gap, ticks) in [(0.1, 4000.0), (0.04, 10_000.0)] {
            let varied = model.with_params(&[("gap", gap), ("last", 3000.0 * gap)]).unwrap();
            let outputs = run(&engine, &varied, backend, Precision::F32).outputs;
            assert_eq!([outputs["ticks"].mean, outputs["beats"].mean], [ticks, 3000.0], "{gap} on {backend:?}");
        }
    }
}

#[test]
fn each_value_is_checked() {
    let text = "param k = [1, 2], p = 0.5, root = sqrt(k[1])
        input x = normal(0, k[0]) + bernoulli(p) + uniform(0, 2, min: root); output x";
    let model = parse(text, &[]).with_params(&[("k[0]", 3.0), ("k[1]", 1.0), ("p", 0.1)]).unwrap();
    assert!(model.with_params(&[("k[0]", 0.0), ("k[1]", 3.0), ("p", 1.0)]).is_ok());
    for (values, words) in [
        ([-1.0, 1.0, 0.5], "`sd` of `normal`"),
        ([1.0, -1.0, 0.5], "is not a number"),
        ([1.0, 9.0, 0.5], "leave no values"),
        ([1.0, 1.0, 1.5], "p = 1.5"),
    ] {
        let given: Vec<_> = ["k[0]", "k[1]", "p"].into_iter().zip(values).collect();
        let error = model.with_params(&given).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    for (name, words) in [("k", "`k[0]`"), ("x", "is an input"), ("roo", "`root`")] {
        let error = model.with_params(&[(name, 1.0)]).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
