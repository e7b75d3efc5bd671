"""The fixed-step cannon in Numba: the usual loop per replica, one laid out so that it vectorises, and the history."""
from collections.abc import Callable

import numba as nb
import numpy as np
from common import DENSITY_POINTS, Result, parzen_scale, parzen_width, summarise

BLOCK = 256


@nb.njit(fastmath=True)
def muzzle_velocity() -> tuple[float, float]:
    error = 0.0
    for _ in range(4):
        error += np.random.uniform(-1, 1)
    theta = np.radians(70) + 0.03 * error
    return 900 * np.cos(theta), 900 * np.sin(theta)


def stepper(real: type) -> Callable:
    """One RK4 step and the track-hold, in this precision."""
    R, G, H, H2, H6, TWO = map(real, (7.5e-5, 32.2, 0.008, 0.004, 0.008 / 6, 2))

    @nb.njit(inline="always", fastmath=True)
    def accel(u: float, v: float) -> tuple[float, float]:
        drag = -R * np.sqrt(u * u + v * v)
        return drag * u, drag * v - G

    @nb.njit(inline="always", fastmath=True)
    def step(x: float, y: float, u: float, v: float, held: float) -> tuple[float, float, float, float, float]:
        a1, b1 = accel(u, v)
        u2, v2 = u + H2 * a1, v + H2 * b1
        a2, b2 = accel(u2, v2)
        u3, v3 = u + H2 * a2, v + H2 * b2
        a3, b3 = accel(u3, v3)
        u4, v4 = u + H * a3, v + H * b3
        a4, b4 = accel(u4, v4)
        x, y = x + H6 * (u + u4 + TWO * (u2 + u3)), y + H6 * (v + v4 + TWO * (v2 + v3))
        u, v = u + H6 * (a1 + a4 + TWO * (a2 + a3)), v + H6 * (b1 + b4 + TWO * (b2 + b3))
        return x, y, u, v, x if y > 0 else held

    return step


def per_replica(real: type) -> Callable[[int], Result]:
    step = stepper(real)

    @nb.njit(parallel=True, fastmath=True)
    def impacts(n: int) -> np.ndarray:
        out: np.ndarray = np.empty(n, real)
        for i in nb.prange(n):
            u0, v0 = muzzle_velocity()
            x, y, u, v, held = real(0), real(0), real(u0), real(v0), real(0)
            for _ in range(6250):
                x, y, u, v, held = step(x, y, u, v, held)
            out[i] = held
        return out

    return lambda n: summarise(impacts(n))


def vectorised(real: type) -> Callable[[int], Result]:
    step = stepper(real)
    Y, U, V, HELD = (k * BLOCK for k in (1, 2, 3, 4))

    @nb.njit(fastmath=True, error_model="numpy")
    def block() -> np.ndarray:
        s: np.ndarray = np.zeros(5 * BLOCK, real)
        for i in range(BLOCK):
            s[U + i], s[V + i] = muzzle_velocity()
        for _ in range(6250):
            for i in range(BLOCK):
                s[i], s[Y + i], s[U + i], s[V + i], s[HELD + i] = step(s[i], s[Y + i], s[U + i], s[V + i], s[HELD + i])
        return s[HELD:]

    @nb.njit(parallel=True)
    def impacts(n: int) -> np.ndarray:
        out: np.ndarray = np.empty(((n + BLOCK - 1) // BLOCK, BLOCK), real)
        for b in nb.prange(len(out)):
            out[b] = block()
        return out.ravel()[:n]

    return lambda n: summarise(impacts(n))


step64 = stepper(np.float64)


@nb.njit(fastmath=True)
def fly_and_record(totals: np.ndarray) -> float:
    x = y = held = 0.0
    u, v = muzzle_velocity()
    for sample in range(250):
        for _ in range(25):
            x, y, u, v, held = step64(x, y, u, v, held)
        for k, value in enumerate((x, y)):
            row = totals[sample, k]
            row[0], row[1], row[2], row[3] = row[0] + value, row[1] + value**2, min(row[2], value), max(row[3], value)
    return held


@nb.njit(parallel=True)
def impacts_and_totals(n: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """The totals are each thread's sum, sum of squares, min and max of x and y at each time."""
    impacts, totals = np.empty(n), np.zeros((threads, 250, 2, 4))
    totals[..., 2], totals[..., 3] = 1e300, -1e300
    for thread in nb.prange(threads):
        for i in range(thread, n, threads):
            impacts[i] = fly_and_record(totals[thread])
    return impacts, totals


def history(n: int) -> Result:
    impacts, totals = impacts_and_totals(n, nb.get_num_threads())
    sums, squares, lows, highs = np.moveaxis(totals, -1, 0)
    mean = sums.sum(0) / n
    trace = np.stack([mean, np.sqrt((squares.sum(0) - n * mean**2) / (n - 1)), lows.min(0), highs.max(0)], axis=-1)
    result = summarise(impacts)
    width = parzen_width(result.sd, n)
    counts, edges = np.histogram(impacts, DENSITY_POINTS)
    z = edges[1:] / width
    density = (np.exp(-0.5 * (z[:, None] - z) ** 2) * counts).sum(axis=1) * parzen_scale(width, n)
    return result._replace(trace=trace, density=density)
