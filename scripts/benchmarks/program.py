#!/usr/bin/env python3
"""Calibrates --against on a program of about 0.2 s, and sets gpubench's time for a run beside
hyperfine's. Prints the tables of docs/comparing.md, and exits 1 if a figure misses its target.
It needs hyperfine and an otherwise idle machine."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("GPUBENCH_BUILD", Path(__file__).resolve().parents[2] / "build"))
GPUBENCH = [str(BUILD.resolve() / "gpubench"), "--backend", "cpu", "-o", "-"]
# Its time grows with the number in the file "work" of the folder that it runs in.
PROGRAM = ["awk", "{ for (i = 0; i < $1; i++) sum += i }", "work"]
PROGRAM_SECONDS, LONGEST_SECONDS, TIMER_GAP_SECONDS = 0.2, 60, 0.001
NEIGHBOUR = """import os, random, time
parent = os.getppid()
while os.getppid() == parent:
    until = time.monotonic() + random.expovariate(1)
    while time.monotonic() < until:
        pass
    time.sleep(random.expovariate(1))
"""


@contextlib.contextmanager
def neighbours(count: int) -> Iterator[None]:
    """Processes that are busy half of the time, in random spells of about a second."""
    processes = [subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def gpubench(folder: Path, *words: str) -> Any:
    done = subprocess.run([*GPUBENCH, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def own_seconds(folder: Path, command: list[str]) -> float:
    report = gpubench(folder, "--np", "1", "--time", "1", "--settle", "0", "--", *command)
    return float(report["results"][0]["program"]["seconds"]["median"])


def hyperfine_seconds(folder: Path, command: list[str]) -> float:
    words = ["hyperfine", "-N", "--warmup", "1", "--runs", "6", "--export-json", "times.json"]
    subprocess.run([*words, " ".join(command)], cwd=folder, capture_output=True, check=True)
    return float(json.loads((folder / "times.json").read_text())["results"][0]["median"])


def compare_timers(folder: Path) -> bool:
    print("| Command | gpubench, ms | hyperfine, ms | Difference, ms | Target |")
    print("|---|---|---|---|---|")
    met = True
    for command in ["true"], ["sleep", "0.2"]:
        pairs = [
            (own_seconds(folder, command), hyperfine_seconds(folder, command)) for _ in range(7)
        ]
        ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
        gap = statistics.median(a - b for a, b in pairs)
        met &= abs(gap) <= TIMER_GAP_SECONDS
        cells = f"{1e3 * ours:.2f} | {1e3 * theirs:.2f} | {1e3 * gap:+.2f}"
        print(f"| `{' '.join(command)}` | {cells} | within 1 |", flush=True)
    return met


def make_folders(top: Path) -> None:
    """base and same have equal work, and slower has 10% more."""
    trial = 1_000_000
    (top / "work").write_text(f"{trial}\n")
    work = trial * PROGRAM_SECONDS / own_seconds(top, PROGRAM)
    for name, factor in ("base", 1), ("same", 1), ("slower", 1.1):
        (top / name).mkdir()
        (top / name / "work").write_text(f"{round(work * factor)}\n")


def calibrate(top: Path, machine: str, side: str, trials: int) -> bool:
    failures, seconds, pairs = 0, [], []
    for _ in range(trials):
        start = time.monotonic()
        answer = gpubench(top / side, "--against", "../base", "--", *PROGRAM)["regression"]
        seconds.append(time.monotonic() - start)
        failures += answer["verdict"] == "fail"
        pairs.append(answer["results"][0]["pairs"])
    slower = side == "slower"
    cells = [
        machine,
        "10% more work" if slower else "none",
        f"{failures} of {trials}",
        "at least 95%" if slower else "at most 5%",
        f"{statistics.median(pairs):.0f}",
        f"{statistics.median(seconds):.0f}, {max(seconds):.0f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    mistakes = trials - failures if slower else failures
    return 20 * mistakes <= trials and max(seconds) <= LONGEST_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        met = compare_timers(top)
        make_folders(top)
        print("\n| Machine | Change | Failed | Target | Pairs, median | Seconds: median, most |")
        print("|---|---|---|---|---|---|")
        for machine, count in ("as it is", 0), ("busy", len(os.sched_getaffinity(0))):
            with neighbours(count):
                for side in "same", "slower":
                    met &= calibrate(top, machine, side, trials)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
