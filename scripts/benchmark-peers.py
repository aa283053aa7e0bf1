#!/usr/bin/env python3
"""benchmark-peers.py [cpu|gpu]: gpubench against its peers, as ratios from alternating runs.

The peers are yours to install: likwid and NumPy on the system's OpenBLAS (Debian: likwid,
python3-numpy) and PyTorch. A row whose peer is missing is skipped. Exits 1 if a target is missed.
"""

import json
import os
import re
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("GPUBENCH_BUILD", HERE.parent / "build"))
GPUBENCH = HERE / "gpubench" if (HERE / "gpubench").exists() else BUILD / "gpubench"
NOTHING_COMPARED = 77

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
adds = sys.argv[1] == "add"
shape, dtype = ((1 << 28,), torch.float32) if adds else ((8192, 8192), torch.bfloat16)
a, b, c = (torch.empty(shape, dtype=dtype, device="cuda").uniform_(-1, 1) for _ in "abc")
operation, work, steps = (torch.add, 3 << 30, 200) if adds else (torch.matmul, 2 * 8192**3, 140)
def window():
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        operation(a, b, out=c)
    torch.cuda.synchronize()
    return work * steps / (time.perf_counter() - start) / 1e9
window()
print(statistics.median(window() for _ in range(3)))
"""


class UnavailableError(Exception):
    pass


def output(words: list[str], **variables: str) -> str:
    try:
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)
    except FileNotFoundError:
        raise UnavailableError(f"{words[0]} is not installed") from None
    last = (done.stderr.strip().splitlines() or ["no message"])[-1]
    if done.returncode and words[0] == str(GPUBENCH):
        sys.exit(f"gpubench failed:\n{done.stderr}")
    if done.returncode:
        raise UnavailableError(last)
    return done.stdout


def ours(options: str) -> float:
    words = [str(GPUBENCH), "--np", "1", "--modes", "multi", "-o", "-", *options.split()]
    report = json.loads(output(words))
    (result,) = report["results"]
    if result["status"] != "ok":
        raise UnavailableError(result["reason"])
    return float(result["value"])


def likwid(threads: int) -> float:
    """Three vectors of 256 MiB, as ours."""
    words = ["likwid-bench", "-t", "stream_sp_mem_avx", "-w", f"N:805MB:{threads}", "-i", "12"]
    return float(re.findall(r"MByte/s:\s*([\d.]+)", output(words))[0]) / 1e3


def python(code: str, *arguments: str, **variables: str) -> float:
    return float(output([sys.executable, "-c", code, *arguments], **variables))


Rate = Callable[[], float]
Row = tuple[str, Rate, Rate, float]


def cpu_rows() -> list[Row]:
    rows: list[Row] = []
    for n in 1, 2:
        cpu = f"--backend cpu --threads {n} --time 0.6 --workloads"
        vecadd = partial(ours, f"{cpu} vecadd --size 256M")
        matmul = partial(ours, f"{cpu} matmul --variants vendor --shape 2048")
        numpy = partial(python, NUMPY, OPENBLAS_NUM_THREADS=str(n))
        rows.append((f"vecadd on {n} / likwid", vecadd, partial(likwid, n), 0.98))
        rows.append((f"matmul on {n} / NumPy", matmul, numpy, 0.98))
    return rows


def gpu_rows() -> list[Row]:
    def gpu(options: str) -> Rate:
        return partial(ours, f"--backend cuda --workloads {options}")

    matmul = "matmul --shape 8192 --variants"
    spilled = gpu("vecadd --size 1G --device-memory-limit 768M")
    return [
        ("vecadd / torch.add", gpu("vecadd --size 1G"), partial(python, TORCH, "add"), 1.0),
        (
            "bf16 / torch.matmul",
            gpu(f"{matmul} vendor --dtype bf16"),
            partial(python, TORCH, "mm"),
            0.99,
        ),
        ("tiled / vendor", gpu(f"{matmul} tiled"), gpu(f"{matmul} vendor"), 0.85),
        ("spilled / pinned copy", spilled, gpu("copy --variants h2d --size 256M"), 0.85),
    ]


def compare(row: Row, turns: int) -> bool | None:
    name, own, peer, target = row
    try:
        pairs = [(own(), peer()) for _ in range(turns)]
    except UnavailableError as why:
        print(f"{name:24} skipped: {why}", flush=True)
        return None
    ratios = [mine / theirs for mine, theirs in pairs]
    ratio = statistics.median(ratios)
    mine, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    print(
        f"{name:24}{mine:10.1f}{theirs:10.1f}  {ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        f"  target {target}  {'met' if ratio >= target else 'MISSED'}",
        flush=True,
    )
    return ratio >= target


def main() -> int:
    if sys.argv[1:] not in ([], ["cpu"], ["gpu"]):
        sys.exit(__doc__)
    rows, turns = (gpu_rows(), 2) if sys.argv[1:] == ["gpu"] else (cpu_rows(), 11)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # ends the child too
    if sys.argv[1:] == ["gpu"] and "Simulated" in output([str(GPUBENCH), "map", "--json"]):
        print("the simulator's timings mean nothing")
        return NOTHING_COMPARED
    print(f"{'GB/s or GFLOP/s':24}{'gpubench':>10}{'peer':>10}  ratio")
    verdicts = [compare(row, turns) for row in rows]
    if not any(verdict is not None for verdict in verdicts):
        return NOTHING_COMPARED
    return int(False in verdicts)


if __name__ == "__main__":
    sys.exit(main())
