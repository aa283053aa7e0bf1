#!/usr/bin/env python3
"""Calibrates `gpubench accept`: how often it fails healthy made-up fleets and simulated nodes, how
often it names a slow GPU, how its time grows, and whether a burn's memory stays flat.
Exits 1 if a figure misses its target."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/synthetic"))

from fleets import UNLISTED, Fleet, Json

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUBENCH_BUILD", ROOT / "build"))
ACCEPT = [str(BUILD / "gpubench"), "accept"]
FLEETS = 100


def judge(report: Json, folder: Path) -> tuple[Json, float]:
    (folder / "fleet.json").write_text(json.dumps(report))
    start = time.perf_counter()
    run = subprocess.run([*ACCEPT, folder / "fleet.json", "--format", "json"], capture_output=True)
    return json.loads(run.stdout), time.perf_counter() - start


def judge_live(fleet: Fleet, folder: Path) -> Json:
    """As the live test does, measures once more what looked slow."""
    verdict, _ = judge(fleet.run(), folder)
    doubted = {problem["test"] for node in verdict["nodes"] for problem in node["problems"]}
    for test in sorted(doubted):
        fleet.measure(test)
    return judge(fleet.report, folder)[0] if doubted else verdict


def calibrate(folder: Path, scatter: float, speed: float) -> bool:
    """One fleet serves twice: healthy, and then with one GPU slowed in matmul."""
    alarms = named = 0
    for seed in range(FLEETS):
        fleet = Fleet(64, model=UNLISTED, seed=seed, scatter=scatter, noise=0.01, glitches=0.0005)
        alarms += judge_live(fleet, folder)["verdict"] != "PASS"
        rank = fleet.random.randrange(len(fleet.lanes))
        fleet.speeds["matmul", rank] = speed
        fleet.report["results"], fleet.report["accept"]["tests"] = [], ["matmul"]
        nodes = judge_live(fleet, folder)["nodes"]
        named += [p["rank"] for node in nodes for p in node["problems"]] == [rank]
    print(
        f"512 GPUs that differ by {scatter:.0%}: {alarms} of {FLEETS} healthy fleets did not pass; "
        f"a GPU {1 - speed:.0%} slow was named, and it alone, in {named}"
    )
    return alarms <= 1 and named >= 95


def growth(folder: Path) -> bool:
    reports = [Fleet(nodes).run() for nodes in (128, 2048)]
    small, large = (min(judge(report, folder)[1] for _ in range(2)) for report in reports)
    print(f"judging 1,024 GPUs: {small:.2f} s; 16,384: {large:.2f} s, {large / small:.0f} times")
    return large / small < 32


def simulated(folder: Path) -> bool:
    if not (BUILD / "gpusim/lib").is_dir():
        print("healthy simulated nodes: not run, since the simulator is not built")
        return True
    words = [str(ROOT / "tests/gpusim/run"), "--gpus", "4", "--", *ACCEPT, "--time", "0.03"]
    words += ["--size", "64K", "--shape", "64", "-o", str(folder / "live.json")]
    passed = sum(subprocess.run(words, capture_output=True).returncode == 0 for _ in range(20))
    print(f"healthy simulated nodes of 4 GPUs: {passed} of 20 passed")
    return passed == 20


def resident_bytes(pid: int) -> int:
    """Of the process and its children."""
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
    pids = [pid, *map(int, children)]
    pages = sum(int(Path(f"/proc/{each}/statm").read_text().split()[1]) for each in pids)
    return pages * os.sysconf("SC_PAGESIZE")


def burn_memory(folder: Path) -> bool:
    """Tiny products on the CPU make many more passes than a GPU does."""
    words = [*ACCEPT, "--backend", "cpu", "--np", "1", "--tests", "burn", "--burn", "15s"]
    words += ["--shape", "64", "-o", str(folder / "burn.json")]
    job = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    time.sleep(4)
    early = resident_bytes(job.pid)
    time.sleep(10)
    late = resident_bytes(job.pid)
    passed = job.wait() == 0
    checked = json.loads((folder / "burn.json").read_text())["results"][0]["burn"]
    print(
        f"a burn that checked {checked['operations_checked']:,} products held "
        f"{early / 2**20:.1f} MiB after 4 s and {late / 2**20:.1f} MiB after 14 s"
    )
    return passed and late < 1.01 * early


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        met = [calibrate(folder, 0.01, 0.87), calibrate(folder, 0.03, 0.8)]
        met += [growth(folder), simulated(folder), burn_memory(folder)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
