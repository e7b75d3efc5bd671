"""What a GPU user would pick: hand-written JAX loops, and Diffrax where the steps adapt.

Usage: python jax_diffrax.py [REPLICAS] [WORKLOAD...]      (needs jax and diffrax; runs on a GPU or the CPU)
"""
from collections.abc import Callable
from functools import partial

import diffrax as dx
import jax
import jax_adaptive
import jax_loops
from common import Benchmark, Result, main

KEY = jax.random.key(1)  # also starts the device before the clock


def benchmark(peer: str, workload: Callable[..., Result], precision: str = "f32", **options: object) -> Benchmark:
    compiled = jax.jit(partial(workload, **options), static_argnums=1)

    def job(n: int) -> Result:
        with jax.enable_x64(precision == "f64"):
            return jax.device_get(compiled(KEY, n))

    return Benchmark(peer, workload.__name__, precision, job)


# The unrollings are the fastest found on an H100.
BENCHMARKS = [
    benchmark("jax", jax_loops.cannon, unroll=6),
    benchmark("jax", jax_loops.cannon_history, unroll=5),
    benchmark("diffrax", jax_adaptive.cannon_located),
    benchmark("jax", jax_loops.lorenz_fixed, unroll=10),
    benchmark("diffrax", jax_adaptive.lorenz_adaptive),
    benchmark("diffrax", jax_adaptive.robertson, "f64", solver=dx.Kvaerno3()),
    benchmark("diffrax kvaerno5", jax_adaptive.robertson, "f64", solver=dx.Kvaerno5()),
    benchmark("jax", jax_loops.gbm, unroll=5),
    benchmark("jax", jax_loops.dimer, unroll=5),
    benchmark("jax", jax_loops.single_server, unroll=1),
    benchmark("jax", jax_loops.chain, unroll=1),
]

if __name__ == "__main__":
    main(BENCHMARKS)
