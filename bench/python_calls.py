"""What Python adds to a run: the time of a repeated call with new params, and the memory of `samples=True`.

Usage, with a release build of the package on Linux: python bench/python_calls.py [auto|gpu|cpu]
"""

import resource
import statistics
import sys
import time
from typing import Any

import grapeshot as gs

ROUNDS = 5
SAMPLES = 10_000_000
BARE = "param v0 = 900; input theta = uniform(0, 1.5); output impact = v0^2 * sin(2 * theta) / 32.2"


def repeated_call(model: gs.Model, n: int, backend: Any) -> None:
    """The two are timed in turns, so that a busy machine slows both alike."""
    warm, called = [], []
    model.run(n=n, set={"v0": 900}, backend=backend)
    for turn in range(ROUNDS):
        warm.append(model.bench(n=n, backend=backend)["warm_ms"])
        times = []
        for call in range(int(min(max(1000 / warm[-1], 3), 51))):
            started = time.perf_counter()
            assert model.run(n=n, set={"v0": 901 + turn + call / 64}, backend=backend).outputs["impact"].mean > 0
            times.append(1e3 * (time.perf_counter() - started))
        called.append(statistics.median(times))
    warm_ms, call_ms = statistics.median(warm), statistics.median(called)
    print(f"{model.name}, n = {n:,}: warm_ms {warm_ms:.2f}, call {call_ms:.2f} ms, target {1.1 * warm_ms + 0.3:.2f} ms")


def samples(model: gs.Model, backend: Any) -> None:
    """A second copy of the data would show in the peak of memory."""
    model.run(n=SAMPLES, backend=backend)
    plain = model.run(n=SAMPLES, backend=backend).timing.total_s
    before, started = peak_mb(), time.perf_counter()
    result = model.run(n=SAMPLES, backend=backend, samples=True)
    seconds, data = time.perf_counter() - started, sum(column.nbytes for column in result.samples.values()) / 1e6
    grown = peak_mb() - before
    print(
        f"samples=True, n = {SAMPLES:,}: {data:.0f} MB of arrays, peak memory up {grown:.0f} MB ({grown / data:.2f} x)"
    )
    print(f"  in {seconds:.2f} s, against {plain:.2f} s without samples")


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    chosen = sys.argv[1] if len(sys.argv) > 1 else "auto"
    bare = gs.Model.from_text(BARE, "vacuum.shot")
    samples(bare, chosen)
    for timed, replicas in [(bare, 1000), (bare, 2**20), (gs.Model("cannon"), 2**10), (gs.Model("cannon"), 2**14)]:
        repeated_call(timed, replicas, chosen)
