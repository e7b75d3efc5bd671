"""Time Grapeshot beside its peers in one run, and print a Markdown table.

Usage: python bench/compare.py BINARY gpu|cpu [WORKLOAD...]

The CPU peers need numba, scipy, simpy and rebop; the GPU peers need cupy, jax and diffrax.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PEERS = {"gpu": ["hand_cuda.py", "jax_diffrax.py"], "cpu": ["numba_cpu.py", "field_tools.py"]}
HAND_TUNED = {"cuda", "numba simd"}

Run = dict[str, Any]


def printed(*command: object) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True).stdout


def row(binary: str, backend: str, workload: str, peers: list[Run]) -> str:
    """Slow peers run fewer replicas, so their times are scaled up to the largest count."""
    n = max(peer["replicas"] for peer in peers)
    model = HERE / "workloads" / f"{workload}.shot"
    ours = json.loads(printed(binary, "bench", model, "-n", n, "--backend", backend, "--json"))["runs"][0]

    def against_fastest(tuned: bool) -> str:
        times = [(p["warm_ms"] * n / p["replicas"], p["peer"]) for p in peers if (p["peer"] in HAND_TUNED) == tuned]
        if not times:
            return " | "
        ms, peer = min(times)
        return f"{peer} {ms:.1f} | {ms / ours['warm_ms']:.2f}"

    ours_text = f"{ours['precision']} {ours['warm_ms']:.1f}"
    return f"| `{workload}` | {n:,} | {ours_text} | {against_fastest(False)} | {against_fastest(True)} |"


def main(binary: str, backend: str, *workloads: str) -> None:
    lines = "".join(printed(sys.executable, HERE / "peers" / script, *workloads) for script in PEERS[backend])
    runs = [json.loads(line) for line in lines.splitlines()]
    print("| workload | replicas | Grapeshot, ms | best library, ms | speed-up | tuned by hand, ms | speed-up |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for workload in dict.fromkeys(run["workload"] for run in runs):
        print(row(binary, backend, workload, [run for run in runs if run["workload"] == workload]), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[2] not in PEERS:
        sys.exit(__doc__)
    main(*sys.argv[1:])
