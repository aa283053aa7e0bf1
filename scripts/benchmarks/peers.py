#!/usr/bin/env python3
"""peers.py [cpu|gpu [FIGURES.json]]: gpubench against its peers, in alternating runs.

The peers are yours to install: likwid and NumPy on the system's OpenBLAS (Debian: likwid,
python3-numpy) and PyTorch. A row whose peer cannot run is skipped, with the reason. Exits 1 if a
target is missed, and otherwise 77 if a row was skipped or the GPU is the simulator.
"""

import re
import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))

from side_by_side import Comparison, Rate, Row, compare, ours, output, python, read_arguments

NUMPY = """
import statistics, time, numpy
a, b = (numpy.random.uniform(-1, 1, (2048, 2048)).astype("f4") for _ in "ab")
c = a @ b
def once():
    start = time.perf_counter()
    numpy.matmul(a, b, out=c)
    return time.perf_counter() - start
print(2 * 2048**3 / statistics.median(once() + once() for _ in range(4)) * 2 / 1e9)
"""

TORCH = """
import statistics, sys, time, torch
device, adds, n = sys.argv[1], sys.argv[2] == "add", int(sys.argv[3])
shape, dtype = ((n,), torch.float32) if adds else ((n, n), torch.bfloat16)
a, b, c = (torch.empty(shape, dtype=dtype, device=device).uniform_(-1, 1) for _ in "abc")
operation, work, steps = (torch.add, 12 * n, 200) if adds else (torch.matmul, 2 * n**3, 140)
synchronize = getattr(torch, device).synchronize
def window():
    synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        operation(a, b, out=c)
    synchronize()
    return work * steps / (time.perf_counter() - start) / 1e9
window()
print(statistics.median(window() for _ in range(3)))
"""


def likwid(threads: int) -> float:
    """Three vectors of 256 MiB, as ours."""
    words = ["likwid-bench", "-t", "stream_sp_mem_avx", "-w", f"N:805MB:{threads}", "-i", "12"]
    return float(re.findall(r"MByte/s:\s*([\d.]+)", output(words))[0]) / 1e3


def cpu_rows() -> list[Row]:
    rows: list[Row] = []
    xeon = "Xeon" in Path("/proc/cpuinfo").read_text()  # one core gains from four pages at once
    for n, threads in (1, "1 thread"), (2, "2 threads"):
        cpu = f"--backend cpu --threads {n} --time 0.6 --workloads"
        vecadd = partial(ours, f"{cpu} vecadd --size 256M")
        matmul = partial(ours, f"{cpu} matmul --variants vendor --dtype f32 --shape 2048")
        tiled = partial(ours, f"{cpu} matmul --variants tiled --dtype f32 --shape 2048")
        vecadd_target = 1.05 if xeon and n == 1 else 0.98
        numpy = partial(python, NUMPY, OPENBLAS_NUM_THREADS=str(n))
        rows += [
            (
                Comparison(f"vecadd on {threads}", "likwid", "GB/s", vecadd_target),
                vecadd,
                partial(likwid, n),
            ),
            (Comparison(f"matmul on {threads}", "NumPy", "GFLOP/s", 0.98), matmul, numpy),
            (Comparison(f"`tiled` on {threads}", "OpenBLAS", "GFLOP/s", 0.9), tiled, matmul),
        ]
    return rows


def gpu_rows(simulated: bool) -> list[Row]:
    """On the simulator the sizes are small, and PyTorch runs on the CPU."""
    size, n, seconds = (1 << 18, 24, 0.015) if simulated else (1 << 30, 8192, 0.6)

    def gpu(options: str) -> Rate:
        return partial(ours, f"--backend cuda --time {seconds} --workloads {options}")

    def torch(operation: str, extent: int) -> Rate:
        return partial(python, TORCH, "cpu" if simulated else "cuda", operation, str(extent))

    matmul = f"matmul --shape {n} --variants"
    return [
        (
            # Both run at the speed of memory, so 1.0 would be a coin toss.
            Comparison("vecadd", "`torch.add`", "GB/s", 0.98),
            gpu(f"vecadd --size {size}"),
            torch("add", size // 4),
        ),
        (
            Comparison("bf16 matmul", "`torch.matmul`", "GFLOP/s", 0.99),
            gpu(f"{matmul} vendor --dtype bf16"),
            torch("matmul", n),
        ),
        (
            Comparison("`tiled` in f32", "`vendor`", "GFLOP/s", 0.85),
            gpu(f"{matmul} tiled --dtype f32"),
            gpu(f"{matmul} vendor --dtype f32"),
        ),
        (
            # Two vectors go up and one comes down: 1.0 if they take turns, 1.5 if they overlap.
            Comparison("spilled vecadd", "a pinned copy", "GB/s", 1.25),
            gpu(f"vecadd --size {size} --device-memory-limit {size * 3 // 4}"),
            gpu(f"copy --variants h2d --size {size // 4}"),
        ),
    ]


def main() -> int:
    machine, saved = read_arguments(__doc__)
    simulated = machine == "simulator"
    rows = cpu_rows() if machine == "cpu" else gpu_rows(simulated)
    return compare(rows, {"cpu": 11, "gpu": 2, "simulator": 1}[machine], simulated, saved)


if __name__ == "__main__":
    sys.exit(main())
