"""The adaptive, located and stiff workloads in Diffrax, mapped over the replicas."""
from collections.abc import Callable
from typing import Any

import diffrax as dx
import jax
import jax.numpy as jnp
import optimistix
from common import Result
from jax import Array, random
from jax_loops import State, cannon_slope, cannon_start, lorenz_slope, summarise


def solve(slope: Callable, solver: dx.AbstractSolver, start: Any, end: float, h: float, **options: Any) -> Array:
    """The first state at the end, or NaN if the solver gave up."""
    term = dx.ODETerm(lambda t, s, args: slope(s))
    solution = dx.diffeqsolve(term, solver, 0, end, h, start, adjoint=dx.ForwardMode(), throw=False, **options)
    return jnp.where(dx.is_okay(solution.result), jnp.ravel(jax.tree.leaves(solution.ys)[0])[0], jnp.nan)


def cannon_located(key: Array, n: int) -> Result:
    landing = dx.Event(lambda t, y, args, **_: y[1], optimistix.Newton(1e-6, 1e-2), direction=False)
    control = dx.PIDController(rtol=1e-6, atol=1e-6)

    def impact(start: State) -> Array:
        return solve(cannon_slope, dx.Tsit5(), start, 50, 1, stepsize_controller=control, event=landing)

    return summarise(jax.vmap(impact)(cannon_start(key, n)))


def lorenz_adaptive(_: Array, n: int) -> Result:
    control = dx.PIDController(rtol=1e-6, atol=1e-6)

    def x(rho: Array) -> Array:
        return solve(lambda s: lorenz_slope(s, rho), dx.Tsit5(), (1.0, 0.0, 0.0), 1, 0.01, stepsize_controller=control)

    return summarise(jax.vmap(x)(jnp.linspace(0, 21, n)))


def robertson(key: Array, n: int, solver: dx.AbstractSolver) -> Result:
    """Diffrax has no Rosenbrock method. Run this in f64: in f32 some replicas stall and hold up the whole batch."""
    control = dx.PIDController(rtol=1e-4, atol=1e-8)

    def a(k: Array) -> Array:
        def slope(s: Array) -> Array:
            net, made = 1e4 * s[1] * s[2] - k * s[0], 3e7 * s[1] ** 2
            return jnp.stack([net, -net - made, made])

        return solve(slope, solver, jnp.array([1.0, 0, 0]), 1e4, 1e-4, stepsize_controller=control)

    return summarise(jax.vmap(a)(0.04 * random.uniform(key, (n,), minval=0.5, maxval=1.5)))
