//! Systems of many equations, whose shaders are loops.

use std::f64::consts::PI;

use grapeshot::Precision;

use crate::support::{backends, pinned, run};

/// Heat in a rod. A sine is an eigenvector of the second difference, so it only decays.
fn check_rod(cells: u32, method: &str, precision: Precision) {
    let text = format!(
        "param n = {cells}
         input k = 0.5 + replica / 8
         state u = [sin(300 * pi * (i + 1) / (n + 1)) for i in 0..n]
         d/dt u = [k * ((if i == 0 then 0 else u[i - 1]) - 2 * u[i] + (if i == n - 1 then 0 else u[i + 1])) for i in 0..n]
         time 0 to 1
         method {method}
         output first = u[0], last = u[n - 1], energy = sum([u[i]^2 for i in 0..n])"
    );
    let angle = 300.0 * PI / f64::from(cells + 1);
    let decay = |power: f64| {
        let of_replica = |replica| (power * (0.5 + f64::from(replica) / 8.0) * (2.0 * angle.cos() - 2.0)).exp();
        (0..8).map(of_replica).sum::<f64>() / 8.0
    };
    let edge = angle.sin() * decay(1.0);
    for backend in backends() {
        let outputs = run(&text, &pinned(8, backend, precision)).outputs;
        for (name, exact) in [("first", edge), ("last", -edge), ("energy", f64::from(cells + 1) / 2.0 * decay(2.0))] {
            let found = outputs[name].mean;
            assert!((found / exact - 1.0).abs() < 1e-4, "{name} on {backend:?} is {found}, not {exact}");
        }
    }
}

#[test]
fn a_thousand_equations_by_fixed_steps() {
    check_rod(1000, "rk4 dt 0.1", Precision::F32);
}

#[test]
fn a_thousand_equations_by_explicit_adaptive_steps() {
    check_rod(1000, "tsit5", Precision::F32);
}

#[test]
fn a_thousand_equations_by_implicit_steps() {
    check_rod(1000, "rosenbrock", Precision::F32);
}
