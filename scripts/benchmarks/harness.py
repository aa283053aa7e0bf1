#!/usr/bin/env python3
"""Measures what the harness itself costs, on the CPU backend: the default run's time, a
rank's memory and its CPU time while it waits, and exec's delay.
Exits 1 if one is over its budget."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ.get("GPUBENCH_BUILD", Path(__file__).resolve().parents[2] / "build"))
ENVIRONMENT = os.environ | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
MPIRUN = ["mpirun", "--oversubscribe", "-np", "4"]
BARE_MPI = """#include <mpi.h>
#include <unistd.h>
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); sleep(3); return MPI_Finalize(); }
"""


def launch(*words: str | Path) -> "subprocess.Popen[bytes]":
    quiet = subprocess.DEVNULL
    return subprocess.Popen([*MPIRUN, *words], env=ENVIRONMENT, stdout=quiet, stderr=quiet)


def gpubench(report: Path, options: str = "") -> "subprocess.Popen[bytes]":
    return launch(BUILD / "gpubench", "--backend", "cpu", "-o", report, *options.split())


def finish(job: "subprocess.Popen[bytes]") -> None:
    if job.wait() != 0:
        sys.exit(f"{job.args!r} failed with status {job.returncode}")


def ranks_of(job: "subprocess.Popen[bytes]") -> list[Path]:
    found = subprocess.run(["pgrep", "-P", str(job.pid)], capture_output=True, text=True)
    return [Path("/proc", pid) for pid in found.stdout.split()]


def peak_megabytes(ranks: list[Path]) -> float:
    statuses = [(rank / "status").read_text() for rank in ranks]
    return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) * 1024 / 1e6


def cpu_seconds(rank: Path) -> float:
    return sum(int(task.read_text().split()[0]) for task in rank.glob("task/*/schedstat")) / 1e9


def default_runs(report: Path) -> tuple[list[float], list[float]]:
    """Each run's seconds, and those over the seconds in its timed windows."""
    seconds, ratios = [], []
    for _ in range(3):
        start = time.monotonic()
        finish(gpubench(report))
        seconds.append(time.monotonic() - start)
        ratios.append(seconds[-1] / json.loads(report.read_text())["timed_seconds"])
    return seconds, ratios


def watch(report: Path, ranks_used: int) -> tuple[float, float]:
    """The busiest rank's share of a core, and the largest one's megabytes, in mid-run."""
    job = gpubench(
        report,
        f"--workloads matmul --shape 512 --modes multi --time 6 --settle 0 --ranks {ranks_used}",
    )
    time.sleep(2)
    ranks = ranks_of(job)
    start, before = time.monotonic(), [cpu_seconds(rank) for rank in ranks]
    time.sleep(8)
    used = max(cpu_seconds(rank) - old for rank, old in zip(ranks, before, strict=True))
    figures = used / (time.monotonic() - start), peak_megabytes(ranks)
    finish(job)
    return figures


def bare_megabytes(scratch: Path) -> float:
    (scratch / "bare.c").write_text(BARE_MPI)
    subprocess.run(["mpicc", "bare.c", "-o", "bare"], cwd=scratch, check=True)
    job = launch(scratch / "bare")
    time.sleep(2)
    megabytes = peak_megabytes(ranks_of(job))
    finish(job)
    return megabytes


def exec_milliseconds() -> float:
    """The CPU backend discovers nothing, so all of the difference is exec's own."""

    def timed(*words: str | Path) -> float:
        start = time.monotonic()
        subprocess.run(words, check=True)
        return 1000 * (time.monotonic() - start)

    placed = (BUILD / "gpubench", "exec", "--backend", "cpu", "true")
    return statistics.median(timed(*placed) - timed("true") for _ in range(21))


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        report = Path(name, "report.json")
        seconds, ratios = default_runs(report)
        host = json.loads(report.read_text())["run"]["first_host"]
        bare = bare_megabytes(Path(name))
        waiting, megabytes = watch(report, 4)
        idle, _ = watch(report, 1)
    rows = [
        (
            f"default run, s ({min(seconds):.1f} to {max(seconds):.1f})",
            statistics.median(seconds),
            30,
        ),
        (
            f"over its timed windows ({min(ratios):.2f} to {max(ratios):.2f})",
            statistics.median(ratios),
            1.8,
        ),
        (f"rank's MB beyond a bare MPI rank's {bare:.1f}", megabytes - bare, 50),
        ("rank's % of a core while its lane works", 100 * waiting, 2),
        ("rank's % of a core while others' lanes work", 100 * idle, 2),
        ("ms that exec adds beyond discovery", exec_milliseconds(), 50),
    ]
    print(f"{host['cpus']} CPUs, {host['cpu']}")
    for what, figure, budget in rows:
        print(f"{what:48}{figure:6.2f}  budget {budget:3}  {'ok' if figure <= budget else 'OVER'}")
    return int(any(figure > budget for _, figure, budget in rows))


if __name__ == "__main__":
    sys.exit(main())
