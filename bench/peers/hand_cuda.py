"""Hand-written CUDA, in cuda/WORKLOAD.cu: the practical limit on an NVIDIA card.

Usage: python hand_cuda.py [REPLICAS] [WORKLOAD...]      (needs cupy)
"""
import math
import os
from functools import cache, partial
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
from common import DENSITY_POINTS, Benchmark, Result, main, parzen_scale, parzen_width

SOURCES = Path(__file__).resolve().parent / "cuda"


@cache
def kernel(workload: str, name: str, **defines: int | str) -> cp.RawKernel:
    options = ("-std=c++17", "--use_fast_math", f"-I{SOURCES}", *(f"-D{k}={v}" for k, v in defines.items()))
    return cp.RawModule(code=(SOURCES / f"{workload}.cu").read_text(), options=options).get_function(name)


@cache
def empty_totals(count: int) -> cp.ndarray:
    return cp.asarray(np.tile([0, 0, -np.inf, -np.inf], (count, 1)))


def statistics(totals: cp.ndarray, n: int) -> np.ndarray:
    """The mean, sd, min and max of each row of the device's totals."""
    rows = totals.get()
    mean = rows[:, 0] / n
    rows[:, 1] = np.sqrt(np.maximum(rows[:, 1] - rows[:, 0] * mean, 0) / (n - 1))
    rows[:, 0], rows[:, 2] = mean, -rows[:, 2]
    return rows


def simulate(workload: str, n: int, block: int = 128, lanes: int = 1, real: str = "float") -> Result:
    totals = empty_totals(1).copy()
    launch = kernel(workload, "simulate", BLOCK=block, LANES=lanes, REAL=real)
    launch((math.ceil(n * lanes / block),), (block,), (np.int32(n), totals))
    total, squares, _, _ = totals.get()[0].tolist()
    return Result(total / n, math.sqrt(max(squares - total * total / n, 0) / (n - 1)))


def cannon_history(n: int, block: int = 128, shots: int = 4) -> Result:
    launch = partial(kernel, "cannon_history", BLOCK=block, SHOTS=shots)
    totals, impacts = empty_totals(1 + 2 * 250).copy(), cp.empty(n, cp.float32)
    sums = cp.zeros(DENSITY_POINTS, cp.float32)
    launch("simulate")((math.ceil(n / (block * shots)),), (block,), (np.int32(n), totals, impacts))
    rows = statistics(totals, n)
    mean, sd, low, high = rows[0]
    width = parzen_width(sd, n)
    grid = np.array([low, (high - low) / (DENSITY_POINTS - 1), width], np.float32)
    launch("parzen")((math.ceil(n / 1024),), (DENSITY_POINTS,), (np.int32(n), impacts, *grid, sums))
    return Result(mean, sd, rows[1:].reshape(250, 2, 4), sums.get() * parzen_scale(width, n))


def benchmark(workload: str, precision: str = "f32", **options: Any) -> Benchmark:
    return Benchmark("cuda", workload, precision, partial(simulate, workload, **options))


BENCHMARKS = [
    benchmark("cannon"),
    benchmark("cannon", "f64", real="double"),
    Benchmark("cuda", "cannon_history", "f32", cannon_history),
    benchmark("cannon_located"),
    benchmark("lorenz_fixed"),
    benchmark("lorenz_adaptive"),
    benchmark("robertson"),
    benchmark("gbm"),
    benchmark("dimer"),
    benchmark("single_server", block=32),
    benchmark("chain", lanes=2),
]

if __name__ == "__main__":
    os.environ["CUPY_CACHE_IN_MEMORY"] = "1"  # CuPy's disk cache would hide the compile time and miss header edits
    empty_totals(1).copy().get()  # start the device before the clock
    main(BENCHMARKS)
