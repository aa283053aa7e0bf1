#!/usr/bin/env python3
"""Measures `gpubench report` on a year of nightly reports, and calibrates its drift rule on seeded
fleets. Exits 1 if a figure misses its target.

usage: history.py [speed | drift]"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/synthetic"))

from fleets import Fleet
from nights import Nightly, date_of, slope, time_of

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUBENCH_BUILD", ROOT / "build"))
GPUBENCH = str(BUILD / "gpubench")
NIGHTS, NODES, GPUS = 365, 64, 8
SECONDS_MAX, BYTES_MAX = 30, 1e9
DISTINCT_NIGHTS = 5  # the year repeats these


def printed(item: Any, depth: int = 0) -> str:
    """As gpubench writes JSON."""
    if isinstance(item, list):
        return "[" + ", ".join(printed(each, depth + 1) for each in item) + "]"
    if not isinstance(item, dict):
        return json.dumps(item)
    tabs = "\t" * depth
    members = [f'\n{tabs}\t"{key}":\t{printed(value, depth + 1)}' for key, value in item.items()]
    return "{" + ",".join(members) + f"\n{tabs}}}"


def flesh_out(fleet: Nightly) -> None:
    """Adds what a real report has and a made-up one lacks, so that it is as large."""
    report = fleet.report
    for rank in report["ranks"]:
        rank |= {"mpi_rank": rank["rank"], "numa_node": 0, "nic": "mlx5_0"}
        rank["device"] |= {"visible_index": 0, "compute_capability": "9.0", "nvlinks": 18}
        rank["device"] |= {"multiprocessors": 132, "memory_bytes": 85e9, "cache_bytes": 52428800}
        rank["reasons"] = dict.fromkeys(["device", "cpus", "nic"], "the nearest one, " * 4)
    for node in report["nodes"]:
        card = {"pci": "0001:00:00.0", "link_layer": "InfiniBand", "visible": True}
        node["adapters_on_bus"] = [card] * len(node["ports"])
        for port in node["ports"]:
            port |= {"pci": card["pci"], "pcie_rate": 63.008, "firmware": "28.39.1002"}
            names = "symbol_error link_downed link_error_recovery port_rcv_errors"
            port["counters"] = dict.fromkeys(names.split(), 0)
        for gpu in node["gpus"]:
            names = "ecc_uncorrected ecc_corrected nvlink_errors pcie_replays nvlink_replays"
            gpu["counters"] = dict.fromkeys(names.split(), 0)
            gpu["fabric"] = dict(state=3, status=0, health_mask=170, cluster=None, clique=0)
            gpu |= {"kernel_ran": True, "serial": "1654123456789", "vbios": "96.00.74.00.01"}
    clocks = {"sm_mhz": 1980, "memory_mhz": 2619, "watts": 523, "celsius": 61, "throttles": []}
    for result in report["results"]:
        result |= {"scaling": None, "peak": None, "percent_of_peak": None, "spread": 0.00671213}
        result |= {"peak_source": "unknown", "window_seconds": 0.408054, "choice": 0}
        result["memory"] = {"limit_bytes": None, "high_water_bytes": 1 << 31, "spilled_bytes": 0}
        for lane in result["per_rank"]:
            lane |= {"peak": None, "telemetry": clocks}


def judged_night(fleet: Nightly, scratch: Path) -> tuple[str, dict[str, str]]:
    """The job's report, and each node's, as of night 0."""
    fleet.night(0)
    flesh_out(fleet)
    fleet.report["run"]["labels"] = {"image": "2026.01", "ticket": "OPS-12"}
    scratch.write_text(json.dumps(fleet.report))
    judged = subprocess.run([GPUBENCH, "accept", scratch, "--format", "json"], capture_output=True)
    acceptance = json.loads(judged.stdout)
    fleet.report["status"] = "failed" if acceptance["exit_status"] else "ok"
    own = {}
    for node, report in zip(acceptance["nodes"], fleet.node_reports(), strict=True):
        accept = report["accept"] | {"verdict": node["verdict"]}
        own[node["host"]] = printed(report | {"accept": accept})
    return printed(fleet.report | {"acceptance": acceptance}), own


def write_year(folder: Path) -> None:
    """One node fails on every night, which makes report judge the nodes' own files again."""
    fleet = Nightly(NODES, machine="hgx-h100", scatter=0.01, noise=0.01)
    fleet.factors["memory", 100] = 0.8
    for rank in range(NODES * GPUS):
        fleet.replace_gpu(rank, f"GPU-{uuid.UUID(int=fleet.random.getrandbits(128))}")
    models = [judged_night(fleet, folder / "scratch") for _ in range(DISTINCT_NIGHTS)]
    (folder / "jobs").mkdir()
    for night in range(NIGHTS):
        whole, own = models[night % DISTINCT_NIGHTS]
        files = {f"nodes/{date_of(night)}/{host}.json": text for host, text in own.items()}
        (folder / "nodes" / date_of(night)).mkdir(parents=True)
        for name, text in (files | {f"jobs/{date_of(night)}.json": whole}).items():
            (folder / name).write_text(text.replace(time_of(0), time_of(night)))
    (folder / "criteria").write_text('{"gpus_per_node": 8}')


def time_report(name: str, words: list[str | Path], output: Path) -> bool:
    start = time.perf_counter()
    with output.open("w") as out:
        process = subprocess.Popen([GPUBENCH, "report", *words], stdout=out)
        _, status, usage = os.wait4(process.pid, 0)
    seconds, peak = time.perf_counter() - start, usage.ru_maxrss * 1024
    print(
        f"  {name:20} {seconds:5.1f} s, {usage.ru_utime + usage.ru_stime:5.1f} s of CPU, "
        f"{peak / 1e6:4.0f} MB of memory; it wrote {output.stat().st_size / 1e6:.2f} MB",
        flush=True,
    )
    return status == 0 and seconds < SECONDS_MAX and peak < BYTES_MAX


def measure_speed(folder: Path) -> bool:
    # In a process of its own, since a child's peak memory starts at its parent's.
    subprocess.run([sys.executable, __file__, "write", folder], check=True)
    good = True
    for layout in "jobs", "nodes":
        sizes = [path.stat().st_size for path in (folder / layout).rglob("*.json")]
        print(f"{NIGHTS} nights of {NODES} nodes in {len(sizes)} files, {sum(sizes) / 1e9:.2f} GB")
        paths: list[str | Path] = [folder / layout]
        for form in "html", "text", "markdown", "prometheus", "csv", "junit":
            good &= time_report(form, [*paths, "--format", form], folder / "output")
        newest: list[str | Path] = ["--format", "prometheus", "--newest"]
        good &= time_report("prometheus, --newest", paths + newest, folder / "output")
        anew: list[str | Path] = ["--format", "html", "--criteria", folder / "criteria"]
        good &= time_report("html, --criteria", paths + anew, folder / "output")
    return good


GPU_TESTS, NODE_TESTS = range(1, 6), range(6, 11)  # by enum test
MEMORY, THE_FLEET, STEP, SLOPE = 1, -1, 0, 1
Change = Callable[[int, int, int], float]  # a factor, by night, node and GPU


@dataclass(frozen=True)
class Alarm:
    night: int
    test: int
    node: int
    gpu: int
    shape: int


def build_driver(folder: Path) -> Path:
    names = "pure-judge-accept", "pure-report", "shared-base"
    libraries = [BUILD / f"harness/lib{name}.a" for name in names]
    source, driver = Path(__file__).with_name("history_drift.c"), folder / "driver"
    flags = ["-O2", "-D_GNU_SOURCE", f"-I{ROOT / 'harness'}"]
    subprocess.run(["cc", *flags, source, *libraries, "-lcjson", "-lm", "-o", driver], check=True)
    return driver


def watch(
    driver: Path, nodes: int, nights: int, noise: float, seed: int, change: Change | None = None
) -> list[Alarm]:
    """Every night's alarms, oldest first. With a change there is only `memory`."""
    fleet = Fleet(1, seed=seed, scatter=noise, noise=noise, glitches=0.0005)
    parts = [(test, gpu) for test in ([MEMORY] if change else GPU_TESTS) for gpu in range(GPUS)]
    parts += [] if change else [(test, 0) for test in NODE_TESTS]
    lines = [str(nights)]
    for night in reversed(range(nights)):
        lines.append(str(nodes * len(parts)))
        for node in range(nodes):
            for test, gpu in parts:
                rate = 1000 * fleet.speed(str(test), node * GPUS + gpu)
                rate *= change(night, node, gpu) if change else 1
                lines.append(f"{test} {node} {gpu} {fleet.sample(rate)}")
    run = subprocess.run(driver, input="\n".join(lines), capture_output=True, text=True, check=True)
    return [Alarm(*map(int, line.split()[:5])) for line in reversed(run.stdout.splitlines())]


def count_false_alarms(driver: Path, nodes: int, years: int, noise: float) -> bool:
    found = [watch(driver, nodes, NIGHTS, noise, seed) for seed in range(years)]
    parts = sum(len({(a.test, a.node, a.gpu) for a in alarms}) for alarms in found)
    print(
        f"  {nodes * years} sound node-years in fleets of {nodes}: {parts} false alarms, "
        f"listed on {sum(map(len, found))} nights in all",
        flush=True,
    )
    return parts <= nodes * years / 16


START, TRIALS = 60, 100  # the night on which a change begins; fleets for each kind of change


def on_one_gpu(factor: Callable[[int], float]) -> Change:
    return lambda night, node, gpu: factor(night) if (node, gpu) == (0, 3) else 1


def time_alarms(driver: Path, name: str, nodes: int, noise: float, change: Change) -> bool:
    """A slope of 0.3% a night has lost 10% on its 35th night."""
    delays, shapes = [], []
    for seed in range(TRIALS):
        alarms = watch(driver, nodes, START + 35, noise, seed, change)
        own = [a for a in alarms if (a.node, a.gpu) == (0, 3) and a.night >= START]
        delays += [own[0].night - START + 1] if own else []
        shapes += [own[-1].shape] if own else []
    print(
        f"  {name}, fleets of {nodes}: {len(delays)} of {TRIALS} named within 35 nights, on night "
        f"{statistics.median(delays):.0f} (median) and {max(delays)} (latest); in the end "
        f"{shapes.count(STEP)} were called a step and {shapes.count(SLOPE)} a slope",
        flush=True,
    )
    return len(delays) >= 0.95 * TRIALS


def try_fleet_step(driver: Path, noise: float) -> bool:
    said = blamed = 0
    for seed in range(TRIALS):
        alarms = watch(driver, 16, START + 20, noise, seed, lambda n, *_: 1 - 0.05 * (n >= START))
        said += any(alarm.node == THE_FLEET for alarm in alarms)
        blamed += any(alarm.node != THE_FLEET for alarm in alarms)
    print(f"  all lose 5%: said of the fleet in {said} of {TRIALS}; a node was named in {blamed}")
    return said >= 0.95 * TRIALS and blamed <= 0.02 * TRIALS


def try_repair(driver: Path, noise: float) -> bool:
    repaired = START + 20
    change = on_one_gpu(lambda night: 0.92 if START <= night < repaired else 1)
    lingered = []
    for seed in range(TRIALS):
        alarms = watch(driver, 16, repaired + 30, noise, seed, change)
        listed = [a.night - repaired + 1 for a in alarms if (a.node, a.gpu) == (0, 3)]
        lingered.append(max([0, *listed]))
    print(
        f"  a loss of 8%, repaired: last listed on night {statistics.median(lingered):.0f} "
        f"(median) and {max(lingered)} (latest) after the repair"
    )
    return statistics.median(lingered) <= 3


def calibrate_drift(folder: Path) -> bool:
    driver, good = build_driver(folder), True
    sloping = on_one_gpu(lambda night: slope(START, 0.003, night))
    stepping = on_one_gpu(lambda night: 0.94 if night >= START else 1)
    for noise in 0.03, 0.01:
        print(f"Noise of {noise:.0%}, looked at after every night")
        for nodes, years in (NODES, 4), (2, 16), (1, 32):
            good &= count_false_alarms(driver, nodes, years, noise)
        for nodes in 16, 1:
            good &= time_alarms(driver, "0.3% a night", nodes, noise, sloping)
        good &= time_alarms(driver, "a step of 6%", 16, noise, stepping)
        good &= try_fleet_step(driver, noise)
        good &= try_repair(driver, noise)
    return good


def main() -> int:
    if sys.argv[1:2] == ["write"]:
        write_year(Path(sys.argv[2]))
        return 0
    parts = {"speed": measure_speed, "drift": calibrate_drift}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        results = [parts[name](Path(folder)) for name in sys.argv[1:] or parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
