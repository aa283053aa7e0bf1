#!/usr/bin/env python3
"""Shows how the time of gpubench import grows, on made-up logs. Prints the table of
docs/importing.md. Exits 1 if ten times the input takes more than fifteen times as long."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/synthetic"))

from nccl_logs import Run

BUILD = Path(os.environ.get("GPUBENCH_BUILD", Path(__file__).resolve().parents[2] / "build"))
SIZES = [1 << power for power in range(25, 35)]
DEBUG = "node1:41:57 [3] NCCL INFO Channel 00/0 : 3[3] -> 4[0] [send] via NET/IB/3/GDRDMA\n"


def pairs(folder: Path, count: int) -> None:
    hosts = itertools.combinations([f"node{number}" for number in range(200)], 2)
    for number, pair in enumerate(itertools.islice(hosts, count)):
        run = Run(hosts=pair, gpus=8, sizes=SIZES, pid=number)
        (folder / f"{number}.log").write_text(run.text())


def repeats(folder: Path, count: int) -> None:
    """With the same process ids, as in containers, so that each could be a copy of another."""
    runs = (Run(sizes=SIZES, rate=10 + number / 100) for number in range(count))
    (folder / "all.log").write_text("".join(run.text() for run in runs))


def debug_lines(folder: Path, count: int) -> None:
    lines = [f"{line}\n" for line in Run(sizes=SIZES).lines()]
    (folder / "debug.log").write_text("".join([*lines[:9], DEBUG * count, *lines[9:]]))


def benchmarks(folder: Path, count: int) -> None:
    entries = [
        {"name": f"kernel/{number}", "real_time": 5 + repetition, "time_unit": "us"}
        for number in range(count)
        for repetition in range(3)
    ]
    (folder / "b.json").write_text(json.dumps({"context": {}, "benchmarks": entries}))


def measure(write: Callable[[Path, int], None], count: int) -> tuple[float, float, float]:
    """The input's megabytes, the least CPU seconds of three imports, and their peak megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, usage = Path(scratch, "logs"), Path(scratch, "usage")
        folder.mkdir()
        write(folder, count)
        words: list[str | Path] = ["/usr/bin/time", "-f", "%U %S %M", "-o", usage]
        words += [BUILD / "gpubench", "import", folder, "-o", Path(scratch, "report.json")]
        seconds = []
        for _ in range(3):
            subprocess.run(words, check=True, capture_output=True)
            user, system, kilobytes = map(float, usage.read_text().split())
            seconds.append(user + system)
        size = sum(path.stat().st_size for path in folder.iterdir())
        return size / 1e6, min(seconds), kilobytes / 1e3


def main() -> int:
    cases = [
        ("logs of pairs of nodes", pairs, 1000),
        ("runs in one log", repeats, 2000),
        ("debug lines in one log", debug_lines, 300_000),
        ("benchmarks in one JSON", benchmarks, 5000),
    ]
    worst = 0.0
    print("| Input | MB | CPU seconds | Peak MB | Growth |\n|---|---|---|---|---|")
    for name, write, count in cases:
        small, large = measure(write, count), measure(write, 10 * count)
        growth = large[1] / small[1]
        worst = max(worst, growth)
        for n, row, last in (count, small, ""), (10 * count, large, f"{growth:.1f} times"):
            print(f"| {n:,} {name} | {row[0]:.0f} | {row[1]:.2f} | {row[2]:.0f} | {last} |")
    return 1 if worst > 15 else 0


if __name__ == "__main__":
    sys.exit(main())
