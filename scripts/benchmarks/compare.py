#!/usr/bin/env python3
"""Calibrates gpubench compare: its false alarms and its catches, on real runs and on seeded made-up
reports, and how its time grows. Prints the tables of docs/comparing.md.
Exits 1 if a figure with three baselines misses its target.
It needs GNU time and an idle machine."""

import argparse
import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/synthetic"))

from synthetic_reports import Json, fleet, noisy, save

BUILD = Path(os.environ.get("GPUBENCH_BUILD", Path(__file__).resolve().parents[2] / "build"))
GPUBENCH = BUILD / "gpubench"
OPTIONS = "--backend cpu --np 1 --modes multi"
KERNELS = "--workloads vecadd,matmul --size 1M --shape 256"
WORK = {"kernels": KERNELS, "training": "--workloads train --batch 2"}
SECONDS = ["--time", "1.8", "--settle", "0"]  # long enough to outlast a neighbour's busy spell
CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
# Goes by its own CPU time, so it takes its share whatever the scheduler's weights are.
THIEF = """import os, time
parent = os.getppid()
start = time.monotonic() - time.process_time() / 0.3
while os.getppid() == parent:
    if time.process_time() > 0.3 * (time.monotonic() - start):
        time.sleep(0.001)
"""


@contextlib.contextmanager
def slowed() -> Iterator[None]:
    """Another process takes 30% of the core that the benchmark runs on."""
    with subprocess.Popen([*CORE, sys.executable, "-c", THIEF]) as thief:
        try:
            yield
        finally:
            thief.kill()


def gpubench(*words: str | Path, under: tuple[str, ...] = ()) -> str:
    done = subprocess.run([*under, GPUBENCH, *words], capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return done.stdout


def measure(path: Path, *more: str | Path, work: str = "kernels") -> Path:
    gpubench(*OPTIONS.split(), *WORK[work].split(), *SECONDS, "-o", path, *more, under=tuple(CORE))
    return path


def compare(*paths: Path) -> Json:
    answer: Json = json.loads(gpubench("compare", "--format", "json", *paths))
    return answer


def failures(answers: list[Json]) -> int:
    return sum(answer["verdict"] == "fail" for answer in answers)


def row(what: str, one: int, three: int, total: int, low: float, high: float) -> bool:
    target = f"at most {high:.0%}" if high < 1 else f"at least {low:.0%}" if low else "none"
    print(f"| {what} | {one} of {total} | {three} of {total} | {target} |", flush=True)
    return low * total - 1e-9 <= three <= high * total + 1e-9


def real_rows(scratch: Path, pairs: int, work: str) -> tuple[list[bool], str]:
    """Each run is set against the unchanged runs just before it."""
    plain = [measure(scratch / f"{work}-plain{i}.json", work=work) for i in range(3)]
    same: dict[int, list[Json]] = {1: [], 3: []}
    slow: dict[int, list[Json]] = {1: [], 3: []}
    for i in range(pairs):
        with slowed():
            hindered = measure(scratch / f"{work}-slow{i}.json", work=work)
        plain.append(measure(scratch / f"{work}-plain{i + 3}.json", work=work))
        for count in (1, 3):
            same[count].append(compare(*plain[-count - 1 :]))
            slow[count].append(compare(*plain[-count - 1 : -1], hindered))
    met = [
        row(f"Real {work}, unchanged", failures(same[1]), failures(same[3]), pairs, 0, 0.05),
        row(
            f"Real {work}, 30% of the core taken",
            failures(slow[1]),
            failures(slow[3]),
            pairs,
            0.95,
            1,
        ),
    ]
    host = json.loads(plain[0].read_text())["run"]["first_host"]
    loss = -statistics.median(r["change"] for answer in slow[3] for r in answer["results"])
    one, three = (statistics.median(a["smallest_visible"] for a in same[n]) for n in (1, 3))
    return met, (
        f"The runs of {work} were on {host['cpus']} CPUs ({host['cpu']}). Their median slow-down "
        f"was {loss:.0%}.\nThe smallest visible slow-down was typically {one:.0%} with one "
        f"baseline and {three:.0%} with three."
    )


def gate_rows(scratch: Path, pairs: int) -> list[bool]:
    """The same through run --baseline, which measures suspects again."""
    counts = {(n, hindered): 0 for n in (1, 3) for hindered in (False, True)}
    for i in range(pairs):
        folder = scratch / f"gate{i}"
        folder.mkdir()
        newest = [measure(folder / f"{j}.json") for j in range(3)][-1]
        for n, hindered in counts:
            with slowed() if hindered else contextlib.nullcontext():
                path = measure(scratch / "gate.json", "--baseline", folder if n == 3 else newest)
            counts[n, hindered] += failures([json.loads(path.read_text())["regression"]])
    return [
        row("`run --baseline`, unchanged", counts[1, False], counts[3, False], pairs, 0, 0.05),
        row("`run --baseline`, 30% taken", counts[1, True], counts[3, True], pairs, 0.95, 1),
    ]


def synthetic_row(scratch: Path, trials: int, results: int, noise: float, loss: float) -> bool:
    rng = random.Random(1)
    failed = {1: 0, 3: 0}
    for _ in range(trials):
        made = [noisy(rng, results, noise, first) for first in (1, 1, 1, 1 - loss)]
        paths = [save(each, scratch / f"made{i}.json") for i, each in enumerate(made)]
        for count in failed:
            answer = compare(*paths[-count - 1 :])
            failed[count] += answer["results"][0]["failed"] if loss else failures([answer])
    what = f"Made up GPUs, {results} results, {noise:.0%} noise, "
    what += f"one {loss:.0%} slower" if loss else "unchanged"
    return row(what, failed[1], failed[3], trials, 0.99 if loss else 0, 1 if loss else 0.05)


def print_cost(what: str, path: Path) -> float:
    """Returns the seconds."""
    runs = []
    for _ in range(3):
        start = time.monotonic()
        words = ["time", "-f", "%M", str(GPUBENCH), "compare", str(path), str(path)]
        done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        runs.append((time.monotonic() - start, int(done.stderr) / 1024))
    seconds, mebibytes = min(runs)
    size = path.stat().st_size / 2**20
    print(f"| {what} | {size:.1f} MiB | {seconds:.2f} s | {mebibytes:.0f} MiB |")
    return seconds


def cost_rows(scratch: Path) -> bool:
    print("\n| Two reports of | Each | Time | Memory |\n|---|---|---|---|")
    rng, path = random.Random(1), scratch / "large.json"
    few, many = (
        print_cost(f"{n:,} results", save(noisy(rng, n, 0.01), path)) for n in (2000, 20000)
    )
    print_cost("16,384 ranks", save(fleet(16384), path))
    return many < 15 * few


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20, help="of real runs; 16 s each")
    parser.add_argument("--trials", type=int, default=1000, help="on made-up reports")
    parser.add_argument("--gate", action="store_true", help="add run --baseline; 70 s a pair")
    parser.add_argument("--keep", type=Path, help="a folder to leave the reports in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = options.keep or Path(name)
        scratch.mkdir(parents=True, exist_ok=True)
        print(
            "| Failed comparisons | One baseline | Three | Target with three |\n|---|---|---|---|"
        )
        real = [real_rows(scratch, options.pairs, work) for work in WORK if options.pairs]
        met = [each for rows, _ in real for each in rows]
        met += gate_rows(scratch, options.pairs) if options.gate else []
        for results, noise, loss in [(3, 0.01, 0.08), (45, 0.01, 0.08), (45, 0.06, 0)]:
            met.append(synthetic_row(scratch, options.trials, results, noise, loss))
        print("", *(remark for _, remark in real), sep="\n")
        met.append(cost_rows(scratch))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
