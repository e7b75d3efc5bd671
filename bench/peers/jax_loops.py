"""The fixed-step and discrete-event workloads as hand-written JAX loops over arrays of replicas."""
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
from common import DENSITY_POINTS, Result, parzen_scale, parzen_width
from jax import Array, lax, random

State = tuple[Array, ...]
RING = 128  # a replica's line outgrows it with a chance of about 1e-11, and then the mean is NaN


def summarise(values: Array) -> Result:
    return Result(values.mean(), values.std(ddof=1))


def density(values: Array, width: Array) -> Array:
    """A Parzen estimate from the values rounded to the nearest point."""
    low, spacing = values.min(), jnp.ptp(values) / (DENSITY_POINTS - 1)
    counts = jnp.bincount(jnp.rint((values - low) / spacing).astype(int), length=DENSITY_POINTS)
    z = jnp.arange(DENSITY_POINTS) * spacing / width
    return (jnp.exp(-0.5 * (z[:, None] - z) ** 2) * counts).sum(axis=1) * parzen_scale(width, len(values))


def cannon_start(key: Array, n: int) -> State:
    theta = jnp.radians(70) + 0.03 * random.uniform(key, (4, n), minval=-1, maxval=1).sum(axis=0)
    return jnp.zeros(n), jnp.zeros(n), 900 * jnp.cos(theta), 900 * jnp.sin(theta)


def cannon_slope(s: State) -> State:
    _, _, u, v = s
    drag = -7.5e-5 * jnp.sqrt(u * u + v * v)
    return u, v, drag * u, drag * v - 32.2


def lorenz_slope(s: State, rho: Array) -> State:
    x, y, z = s
    return 10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z


def rk4_step(f: Callable[[State], State], s: State, h: float) -> State:
    def along(length: float, slope: State) -> State:
        return jax.tree.map(lambda x, k: x + length * k, s, slope)

    k1 = f(s)
    k2 = f(along(h / 2, k1))
    k3 = f(along(h / 2, k2))
    k4 = f(along(h, k3))
    return along(h / 6, jax.tree.map(lambda a, b, c, d: a + d + 2 * (b + c), k1, k2, k3, k4))


def cannon_step(_: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
    s = rk4_step(cannon_slope, carry[0], 0.008)
    return s, jnp.where(s[1] > 0, s[0], carry[1])


def cannon(key: Array, n: int, unroll: int) -> Result:
    return summarise(lax.fori_loop(0, 6250, cannon_step, (cannon_start(key, n), jnp.zeros(n)), unroll=unroll)[1])


def cannon_history(key: Array, n: int, unroll: int) -> Result:
    def sample(carry: tuple[State, Array], _: None) -> tuple[tuple[State, Array], Array]:
        carry = lax.fori_loop(0, 25, cannon_step, carry, unroll=unroll)
        return carry, jnp.array([[q.mean(), q.std(ddof=1), q.min(), q.max()] for q in carry[0][:2]])

    (_, impact), trace = lax.scan(sample, (cannon_start(key, n), jnp.zeros(n)), length=250)
    result = summarise(impact)
    return result._replace(trace=trace, density=density(impact, parzen_width(result.sd, n)))


def lorenz_fixed(_: Array, n: int, unroll: int) -> Result:
    slope = partial(lorenz_slope, rho=jnp.linspace(0, 21, n))
    start = jnp.ones(n), jnp.zeros(n), jnp.zeros(n)
    return summarise(lax.fori_loop(0, 1000, lambda _, s: rk4_step(slope, s, 0.001), start, unroll=unroll)[0])


def chain(key: Array, n: int, unroll: int) -> Result:
    """An array for each mass, which XLA fuses far better than slices of one matrix."""

    def slope(s: tuple[State, State]) -> tuple[State, State]:
        stretch = [b - a for a, b in pairwise((0, *s[0], 0))]
        return s[1], tuple(b - a for a, b in pairwise(x + x**3 for x in stretch))

    rest = (jnp.zeros(n),) * 64
    start = rest, (random.uniform(key, (n,), minval=0.5, maxval=1.5), *rest[1:])
    return summarise(lax.fori_loop(0, 500, lambda _, s: rk4_step(slope, s, 0.05), start, unroll=unroll)[0][20])


def gbm(key: Array, n: int, unroll: int) -> Result:
    def step(s: Array, key: Array) -> tuple[Array, None]:
        return s + s * (0.05 * 0.001 + 0.2 * 0.001**0.5 * random.normal(key, (n,))), None

    return summarise(lax.scan(step, jnp.full(n, 100.0), random.split(key, 1000), unroll=unroll)[0])


def run_events(event: Callable[[State, Array], State], start: State, key: Array, unroll: int) -> State:
    """Apply `event` until every replica's clock, the first part of the state, is past 1000. Look every 50 events."""

    def some_events(carry: tuple[State, Array]) -> tuple[State, Array]:
        keys = random.split(carry[1], 51)
        return lax.scan(lambda s, key: (event(s, key), None), carry[0], keys[1:], unroll=unroll)[0], keys[0]

    return lax.while_loop(lambda carry: carry[0][0].min() <= 1000, some_events, (start, key))[0]


def dimer(key: Array, n: int, unroll: int) -> Result:
    def react(s: State, key: Array) -> State:
        t, p, p2 = s
        when, which = random.uniform(key, (2, n))
        binding = 0.0005 * p * (p - 1)
        rate = binding + 0.01 * p2
        t -= jnp.log(1 - when) / rate
        made = jnp.where(t > 1000, 0.0, jnp.where(which * rate < binding, 1.0, -1.0))
        return t, p - 2 * made, p2 + made

    return summarise(run_events(react, (jnp.zeros(n), jnp.full(n, 100.0), jnp.zeros(n)), key, unroll)[1])


def single_server(key: Array, n: int, unroll: int) -> Result:
    """One draw an event: a departure draws the next service time, whenever that service begins."""

    def event(s: State, key: Array) -> State:
        t, arrive, leave, service, line, head, tail, served, waited = s
        draw, running = random.exponential(key, (n,)), t <= 1000
        arrival, idle = arrive < leave, jnp.isinf(leave)
        push, pop = running & arrival & ~idle, running & ~arrival & (head != tail)
        line = line.at[jnp.where(push, tail % RING, RING), jnp.arange(n)].set(t, mode="drop", unique_indices=True)
        waited += jnp.where(pop, t - line[jnp.where(pop, head % RING, 0), jnp.arange(n)], 0)
        waited = jnp.where(tail - head > RING, jnp.nan, waited)
        begins = pop | (running & idle)
        arrive, service = jnp.where(arrival, t + 1.25 * draw, arrive), jnp.where(arrival, service, draw)
        leave = jnp.where(begins, t + service, jnp.where(push, leave, jnp.inf))
        t = jnp.minimum(arrive, leave)
        return t, arrive, leave, service, line, head + pop, tail + push, served + begins, waited

    first, rest = random.split(key)
    gap, service = random.exponential(first, (2, n))
    t, none = 1.25 * gap, jnp.zeros(n, jnp.uint32)
    start = t, t, jnp.full(n, jnp.inf), service, jnp.zeros((RING, n)), none, none, none, jnp.zeros(n)
    *_, served, waited = run_events(event, start, rest, unroll)
    return summarise(waited / served)
