"""Numba on every core: the usual prange over the replicas, and the cannon also laid out so that it vectorises.

Usage: python numba_cpu.py [REPLICAS] [WORKLOAD...]      (needs numba; its threads' draws differ from run to run)
"""
from collections.abc import Callable

import numba as nb
import numba_adaptive
import numba_cannon
import numba_loops
import numpy as np
from common import Benchmark, main, summarise


def in_parallel(workload: Callable[[int, int], float], replicas: int) -> Benchmark:
    @nb.njit(parallel=True)
    def outputs(n: int) -> np.ndarray:
        out = np.empty(n)
        for i in nb.prange(n):
            out[i] = workload(i, n)
        return out

    return Benchmark("numba", workload.__name__, "f64", lambda n: summarise(outputs(n)), replicas)


BENCHMARKS = [
    Benchmark("numba", "cannon", "f32", numba_cannon.per_replica(np.float32), 1 << 12),
    Benchmark("numba", "cannon", "f64", numba_cannon.per_replica(np.float64), 1 << 12),
    Benchmark("numba simd", "cannon", "f32", numba_cannon.vectorised(np.float32), 1 << 15),
    Benchmark("numba simd", "cannon", "f64", numba_cannon.vectorised(np.float64), 1 << 15),
    Benchmark("numba", "cannon_history", "f64", numba_cannon.history, 1 << 12),
    in_parallel(numba_adaptive.cannon_located, 1 << 19),
    in_parallel(numba_loops.lorenz_fixed, 1 << 16),
    in_parallel(numba_adaptive.lorenz_adaptive, 1 << 18),
    in_parallel(numba_adaptive.robertson, 1 << 17),
    in_parallel(numba_loops.gbm, 1 << 16),
    in_parallel(numba_loops.dimer, 1 << 16),
    in_parallel(numba_loops.single_server, 1 << 15),
    in_parallel(numba_loops.chain, 1 << 13),
]

if __name__ == "__main__":
    main(BENCHMARKS)
