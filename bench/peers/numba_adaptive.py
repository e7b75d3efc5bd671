"""One replica of each adaptive workload in Numba, with the methods and the controller of the CUDA peer."""
from collections.abc import Callable

import numba as nb
import numpy as np
from numba_cannon import muzzle_velocity

compiled = nb.njit(fastmath=True, error_model="numpy")
inlined = nb.njit(fastmath=True, error_model="numpy", inline="always")

TSIT5 = np.array([
    [0.161, 0, 0, 0, 0, 0],
    [-0.008480655492357, 0.335480655492357, 0, 0, 0, 0],
    [2.897153057105494, -6.359448489975075, 4.362295432869582, 0, 0, 0],
    [5.325864828439257, -11.74888356406283, 7.495539342889837, -0.092495066361755, 0, 0],
    [5.861455442946420, -12.92096931784711, 8.159367898576159, -0.071584973281401, -0.028269050394068, 0],
    [0.096460766818065, 0.01, 0.479889650414500, 1.379008574103742, -3.290069515436081, 2.324710524099774],
])
TSIT5_ERROR = np.array([
    -0.001780011052226, -0.000816434459657, 0.007880878010262, -0.144711007173263, 0.582357165452555,
    -0.458082105929187, 1 / 66,
])
RODAS4_STATE = np.array([
    [0, 0, 0, 0, 0],
    [1.544, 0, 0, 0, 0],
    [0.946678528081583, 0.255701169898328, 0, 0, 0],
    [3.314825187068521, 2.896124015972201, 0.998641913997782, 0, 0],
    [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895, 0],
    [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895, 1],
])
RODAS4_CARRY = np.array([
    [0, 0, 0, 0, 0],
    [-5.6688, 0, 0, 0, 0],
    [-2.430093356833875, -0.206359915709192, 0, 0, 0],
    [-0.107352905815138, -9.594562251023355, -20.47028614809616, 0, 0],
    [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160, 0],
    [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054],
])


@inlined
def weigh(weights: np.ndarray | tuple[float, ...], k: np.ndarray, stages: int, j: int) -> float:
    total = 0.0
    for stage in range(stages):
        total += weights[stage] * k[stage, j]
    return total


@inlined
def growth(mean_square: float, power: int) -> float:
    return min(max(0.9 * (mean_square + 1e-30) ** (-0.5 / power), 0.2), 10)


@inlined
def tsit5(f: Callable, stop: Callable, start: tuple, arg: float, left: float, h: float) -> tuple:
    """Step at tolerances of 1e-6 until no time is left or `stop` holds. Returns the last step's ends, slopes and h."""
    size = len(start)
    s, to, k = np.array(start), np.empty(size), np.empty((7, size))
    for j, slope in enumerate(f(s, arg)):
        k[0, j] = slope
    while True:
        for stage in range(1, 7):
            for j in range(size):
                to[j] = s[j] + h * weigh(TSIT5[stage - 1], k, stage, j)
            for j, slope in enumerate(f(to, arg)):
                k[stage, j] = slope
        error = 0.0
        for j in range(size):
            error += (h * weigh(TSIT5_ERROR, k, 7, j) / (1e-6 + 1e-6 * max(abs(s[j]), abs(to[j])))) ** 2 / size
        if error <= 1:
            left -= h
            if left <= 0 or stop(to):
                return s, to, k, h
            for j in range(size):
                s[j], k[0, j] = to[j], k[6, j]
        h = min(h * growth(error, 5), left)


@inlined
def tsit5_weights(s: float) -> tuple[float, ...]:
    """The interpolant's weights at the fraction `s` of a step."""
    return (
        -1.053088497729022 * s * (s - 1.329989018975141) * (s * s - 1.436402854171635 * s + 0.713981691707421),
        0.1017 * s * s * (s * s - 2.196656833824975 * s + 1.294985250737463),
        2.490627285651253 * s * s * (s * s - 2.385356454720617 * s + 1.578034682080925),
        -16.54810288924490 * s * s * (s - 1.217129272955332) * (s - 0.616204060378001),
        47.37952196281928 * s * s * (s - 1.203071208372363) * (s - 0.658047292653547),
        -34.87065786149661 * s * s * (s - 1.2) * (s - 2 / 3),
        2.5 * s * s * (s - 1) * (s - 0.6),
    )


@compiled
def cannon_slope(s: np.ndarray, _: float) -> tuple[float, ...]:
    drag = -7.5e-5 * np.sqrt(s[2] * s[2] + s[3] * s[3])
    return s[2], s[3], drag * s[2], drag * s[3] - 32.2


@compiled
def lorenz_slope(s: np.ndarray, rho: float) -> tuple[float, ...]:
    return 10 * (s[1] - s[0]), s[0] * (rho - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]


landed, never = compiled(lambda s: s[1] < 0), compiled(lambda s: False)


@compiled
def cannon_located(replica: int, replicas: int) -> float:
    u, v = muzzle_velocity()
    s, to, k, h = tsit5(cannon_slope, landed, (0.0, 0.0, u, v), 0.0, 50.0, 1.0)
    if not landed(to):
        return to[0]
    part = s[1] / (s[1] - to[1])
    for _ in range(3):  # Newton's method on the interpolant
        weights = tsit5_weights(part)
        part -= (s[1] + h * weigh(weights, k, 7, 1)) / (h * (s[3] + h * weigh(weights, k, 7, 3)))
    return s[0] + h * weigh(tsit5_weights(part), k, 7, 0)


@compiled
def lorenz_adaptive(replica: int, replicas: int) -> float:
    return tsit5(lorenz_slope, never, (1.0, 0.0, 0.0), 21 * replica / (replicas - 1), 1.0, 0.01)[1][0]


@compiled
def robertson(replica: int, replicas: int) -> float:
    """Rodas4. l, u and the reciprocal pivots are the LU factors of 4 / h - Jacobian."""
    rate = 0.04 * np.random.uniform(0.5, 1.5)
    s, to, k = np.array((1.0, 0.0, 0.0)), np.empty(3), np.empty((6, 3))
    left, h = 1e4, 1e-4
    while left > 0:
        u12, u13, pivot1 = -1e4 * s[2], -1e4 * s[1], 1 / (4 / h + rate)
        l21 = -rate * pivot1
        u23, pivot2 = -u13 - l21 * u13, 1 / (4 / h + 6e7 * s[1] - u12 - l21 * u12)
        l32 = -6e7 * s[1] * pivot2
        pivot3 = 1 / (4 / h - l32 * u23)
        for i in range(6):
            for j in range(3):
                to[j], k[i, j] = s[j] + weigh(RODAS4_STATE[i], k, i, j), weigh(RODAS4_CARRY[i], k, i, j) / h
            net, made = 1e4 * to[1] * to[2] - rate * to[0], 3e7 * to[1] ** 2
            first = k[i, 0] + net
            second = k[i, 1] - net - made - l21 * first
            k[i, 2] = (k[i, 2] + made - l32 * second) * pivot3
            k[i, 1] = (second - u23 * k[i, 2]) * pivot2
            k[i, 0] = (first - u12 * k[i, 1] - u13 * k[i, 2]) * pivot1
        error = 0.0
        for j in range(3):
            to[j] += k[5, j]
            error += (k[5, j] / (1e-8 + 1e-4 * max(abs(s[j]), abs(to[j])))) ** 2 / 3
        if error <= 1:
            s, to, left = to, s, left - h
        h = min(h * growth(error, 4), left)
    return s[0]
