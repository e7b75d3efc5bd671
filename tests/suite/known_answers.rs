//! The built-in models against calculations that share no code with the engine.

use grapeshot::{Backend, Model, Overrides, Precision};

use crate::support::{ENGINE, backends, built_in, pinned, replicas};

/// Where a shot at this elevation was at its last step above the ground.
fn impact(theta: f64) -> f64 {
    let (g, drag, speed, h) = (32.2, 7.5e-5, 900.0, 0.008);
    let slope = |[_, _, u, w]: [f64; 4]| [u, w, -drag * u.hypot(w) * u, -drag * u.hypot(w) * w - g];
    let along = |s: [f64; 4], k: [f64; 4], by: f64| std::array::from_fn(|i| s[i] + by * k[i]);
    let (mut s, mut held) = ([0.0, 0.0, speed * theta.cos(), speed * theta.sin()], 0.0);
    for _ in 0..6250 {
        let k1 = slope(s);
        let k2 = slope(along(s, k1, h / 2.0));
        let k3 = slope(along(s, k2, h / 2.0));
        let k4 = slope(along(s, k3, h));
        s = std::array::from_fn(|i| s[i] + h / 6.0 * (k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]));
        if s[1] > 0.0 {
            held = s[0];
        }
    }
    held
}

#[test]
fn the_cannon_agrees_with_a_plain_loop() {
    let overrides = Overrides { set: vec!["theta=1.1 + replica / 1000".to_owned()], ..Overrides::default() };
    let cannon = Model::load("cannon", &overrides).unwrap();
    let impacts: Vec<f64> = (0..200).map(|replica| impact(1.1 + f64::from(replica) / 1000.0)).collect();
    let mean = impacts.iter().sum::<f64>() / 200.0;
    let sd = (impacts.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 199.0).sqrt();

    let found = &ENGINE.run(&cannon, &pinned(200, Backend::Cpu, Precision::F64)).unwrap().outputs["impact"];
    for (found, expected) in [(found.mean, mean), (found.sd, sd), (found.max, impacts[0]), (found.min, impacts[199])] {
        assert!((found - expected).abs() < 1e-7, "{found} is not {expected}");
    }
    assert_eq!((found.max_replica, found.min_replica), (Some(0), Some(199)));
}

#[test]
fn the_cannon_in_f32_is_within_a_twentieth_of_a_foot_of_the_reference() {
    let cannon = built_in("cannon");
    let mean =
        |backend, precision| ENGINE.run(&cannon, &pinned(4000, backend, precision)).unwrap().outputs["impact"].mean;
    let reference = mean(Backend::Cpu, Precision::F64);
    for backend in backends() {
        let found = mean(backend, Precision::F32);
        assert!((found - reference).abs() < 0.05, "{backend:?}: {found} is not {reference}");
    }
}

/// Lewis's integral of the characteristic function, by the trapezoidal rule.
fn heston_call(rate: f64, xi: f64) -> f64 {
    use num_complex::Complex64;

    let (spot, v0, kappa, theta, rho) = (100.0, 0.04, 2.0, 0.04, -0.7);
    let integrand = |u: f64| {
        let iz = Complex64::new(0.5, u);
        let b = kappa - rho * xi * iz;
        let d = (b * b + xi * xi * (u * u + 0.25)).sqrt();
        let (g, e) = ((b - d) / (b + d), (-d).exp());
        let from_mean = kappa * theta * (b - d - 2.0 * ((1.0 - g * e) / (1.0 - g)).ln());
        let from_start = v0 * (b - d) * (1.0 - e) / (1.0 - g * e);
        ((from_mean + from_start) / (xi * xi) + Complex64::new(0.0, u * rate)).exp().re / (u * u + 0.25)
    };
    let integral: f64 = (0..4000).map(|k| 0.05 * integrand(0.05 * (f64::from(k) + 0.5))).sum();
    spot * (1.0 - (-rate / 2.0).exp() * integral / std::f64::consts::PI)
}

#[test]
fn the_heston_call_has_its_semi_analytic_price() {
    let black_scholes = 10.450_58;
    assert!((heston_call(0.05, 1e-4) - black_scholes).abs() < 1e-3);

    let results = ENGINE.run(&built_in("heston"), &replicas(200_000)).unwrap();
    let call = &results.outputs["call"];
    assert!((call.mean - heston_call(0.03, 0.3)).abs() < 4.0 * call.se, "{call:?}");
    assert_eq!(results.warnings, []);
}

#[test]
fn robertson_is_found_stiff_and_agrees_with_scipy() {
    // At t = 10⁴, as SciPy's Radau gives it with rtol 1e-12.
    let overrides = Overrides { set: vec!["k1=0.04".to_owned()], ..Overrides::default() };
    let results = ENGINE.run(&Model::load("robertson", &overrides).unwrap(), &replicas(2)).unwrap();
    assert_eq!(results.method.as_deref(), Some("rosenbrock"));
    assert!((results.outputs["a"].mean / 0.107300429 - 1.0).abs() < 1e-4, "{results}");
}

#[test]
fn lorenz_is_chaotic_and_still_runs_in_f32() {
    let results = ENGINE.run(&built_in("lorenz"), &replicas(5000)).unwrap();
    let sd = &results.traces["x"].sd;
    assert!(sd[0] < 0.011 && sd[sd.len() - 1] > 5.0, "{results}");
    assert_eq!(results.precision, Precision::F32, "{:?}", results.reasons);
}
