#!/usr/bin/env python3
"""fault-campaign.py [RUNS [FIRST_SEED]]: breaks seeded runs on the simulated GPU at random moments.

Each must end in time with the right status, leave a valid report or none, and leave nothing running
or lying about. Prints a table, and each failure with its seed; exits 1 if there was one. Needs
root, for the small file systems that it fills, and python3-jsonschema."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import jsonschema  # type: ignore[import-untyped]

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUBENCH_BUILD", ROOT / "build"))
SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())
TIMEOUT = 4
# The slowest ending is a rank's watchdog while a daemon starts or stops.
DEADLINE = TIMEOUT + 75
CLEANUP = 20
OPTIONS = f"--workloads vecadd,allreduce --size 64K --ranks 2 --time 0.2 --timeout {TIMEOUT}"

# What the command line of each kind of process holds.
TARGETS = {
    "a worker": "gpubench-worker-cuda\0lanes",
    "a rank": "/gpubench\0--workloads",
    "mpirun": "mpirun\0--oversubscribe",
    "the MPS daemon": "nvidia-cuda-mps-control\0-",
}
FAULTS = [f"{how} {who}" for who in TARGETS for how in ("kill", "stop")]
FAULTS += ["fill the report's disk", "fill the temporary disk", "fill /dev/shm"]

# The run gets a /dev/shm of its own, and small disks that the campaign can see.
PRIVATE_SHM = 'mount --bind "$0" /dev/shm && exec "$@"'


@dataclass
class Outcome:
    seed: int
    fault: str
    hit: bool = False
    status: int | None = None
    seconds: float = 0
    problem: str = ""


def processes(tag: str, command: str = "") -> list[int]:
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (entry / "cmdline").read_text(errors="replace")
            ours = f"CAMPAIGN={tag}\0".encode() in (entry / "environ").read_bytes()
            # mpirun's command line holds its ranks' too.
            launcher = "mpirun\0" in words and command == TARGETS["a rank"]
            if ours and command in words and not launcher:
                found.append(int(entry.name))
    return sorted(found)


def send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def fill(disk: Path) -> None:
    with contextlib.suppress(OSError), open(disk / "filler", "wb", buffering=0) as filler:
        while filler.write(bytes(1 << 20)):
            pass


def strike(job: "subprocess.Popen[bytes]", fault: str, home: Path, dice: random.Random) -> int:
    """Gives the process that was hit, -1 for a disk, or 0 if the run ended first."""
    how, what = fault.split(" ", 1)
    time.sleep(dice.uniform(0.05, 3.5))
    if how == "fill":
        fill(home / ("out" if "report" in what else "tmp" if "temporary" in what else "shm"))
        return -1 if job.poll() is None else 0
    while job.poll() is None:
        if found := processes(home.name, TARGETS[what]):
            victim = dice.choice(found)
            send(victim, signal.SIGKILL if how == "kill" else signal.SIGSTOP)
            return victim
        time.sleep(0.02)
    return 0


def judge(outcome: Outcome, home: Path, log: str) -> str:
    path = home / "out/report.json"
    report = json.loads(path.read_text()) if path.exists() else None
    if report:
        jsonschema.validate(report, SCHEMA)
    state = report["status"] if report else "incomplete"
    statuses = {result["status"] for result in report["results"]} if report else set()
    status, fault = outcome.status, outcome.fault
    if "wrong" in statuses or status == 3:
        return "a wrong result"
    if status == 0 and state != "ok":
        return f"status 0 with a report that is {state}"
    if not outcome.hit or fault == "stop mpirun":
        return "" if status == 0 or (outcome.hit and status == 4) else f"status {status} unharmed"
    if fault in ("kill a rank", "kill mpirun") or fault.startswith("fill"):
        # The status may be the launcher's, and a full disk can keep MPI itself from starting.
        return "" if status != 4 or "gpubench: " in log else "status 4 without a word"
    if fault == "stop a rank" and state != "failed":
        return "" if status == 4 or (status == 0 and state == "ok") else f"status {status}"
    if (status, state) == (4, "failed"):
        return "" if "gpubench: rank" in log else "nobody was named"
    # A worker that had already finished, or a daemon that the run could do without.
    return "" if status == 0 else f"status {status} with a report that is {state}"


def leftovers(home: Path) -> list[str]:
    files = [*home.glob("tmp/gpubench-run-*"), *home.glob("out/.gpubench-*")]
    return [*map(str, processes(home.name)), *(f.name for f in files)]


def disturb(outcome: Outcome, home: Path) -> None:
    dice = random.Random(outcome.seed)
    environment = os.environ | {"CAMPAIGN": home.name, "TMPDIR": str(home / "tmp")}
    environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    environment |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "PMIX_MCA_gds": "hash"}
    words = ["unshare", "-m", "sh", "-c", PRIVATE_SHM, f"{home}/shm"]
    words += [f"{ROOT}/tests/gpusim/run", "--gpus", "2", "--", "mpirun", "--oversubscribe"]
    words += ["-np", "2", f"{BUILD}/gpubench", *OPTIONS.split(), "-o", f"{home}/out/report.json"]
    with open(home / "log", "wb") as log:
        job = subprocess.Popen(
            words, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    victim = strike(job, outcome.fault, home, dice)
    outcome.hit, start = victim != 0, time.monotonic()
    if outcome.fault == "stop mpirun" and victim:  # only whoever stopped it can let it end
        time.sleep(2 * TIMEOUT)
        send(victim, signal.SIGCONT)
    try:
        outcome.status = job.wait(DEADLINE)
        outcome.seconds = time.monotonic() - start
        end = time.monotonic() + CLEANUP
        while (left := leftovers(home)) and time.monotonic() < end:
            time.sleep(0.2)
        said = (home / "log").read_text(errors="replace")
        outcome.problem = f"left behind: {left}" if left else judge(outcome, home, said)
    except (subprocess.TimeoutExpired, ValueError, jsonschema.ValidationError) as error:
        outcome.problem = f"{type(error).__name__}: {str(error)[-200:]}"
    for pid in processes(home.name):
        send(pid, signal.SIGKILL)
    job.wait()


def one_run(seed: int) -> Outcome:
    outcome = Outcome(seed, FAULTS[seed % len(FAULTS)])
    with tempfile.TemporaryDirectory(dir="/tmp") as name, contextlib.ExitStack() as mounts:
        home = Path(name)
        for disk, size in ("out", "1m"), ("tmp", "32m"), ("shm", "32m"):
            (home / disk).mkdir()
            subprocess.run(
                ["mount", "-t", "tmpfs", "-o", f"size={size}", "none", home / disk], check=True
            )
            mounts.callback(subprocess.run, ["umount", "-l", str(home / disk)])
        disturb(outcome, home)
        if outcome.problem:
            tail = (home / "log").read_text(errors="replace")[-1200:]
            print(f"seed {seed}, {outcome.fault}: {outcome.problem}\n{tail}\n", flush=True)
    return outcome


def main() -> int:
    if len(sys.argv) > 3 or not all(word.isdigit() for word in sys.argv[1:]) or os.geteuid():
        sys.exit(__doc__)
    runs, first = [*map(int, sys.argv[1:]), *[264, 0][len(sys.argv) - 1 :]]
    with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
        outcomes = list(pool.map(one_run, range(first, first + runs)))
    by_fault = defaultdict(list)
    for outcome in outcomes:
        by_fault[outcome.fault].append(outcome)
    print("| Fault | Runs | Hit | Exit statuses | Slowest end, s | Failures |")
    for fault, own in by_fault.items():
        statuses = ", ".join(sorted({str(o.status) for o in own}))
        slowest, failures = max(o.seconds for o in own), sum(bool(o.problem) for o in own)
        hit = sum(o.hit for o in own)
        print(f"| {fault} | {len(own)} | {hit} | {statuses} | {slowest:.0f} | {failures} |")
    return int(any(outcome.problem for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
