#!/usr/bin/env python3
"""collectives.py cpu | scale | gpu ALL_REDUCE_PERF [RANKS]

cpu    allreduce on two ranks against a plain MPI loop, in alternating runs
scale  16 to 64 ranks as hosts of eight on this machine; needs unshare -n
gpu    bus bandwidth against your own build of nccl-tests, a rank for each GPU

Exits 1 if a target is missed."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("GPUBENCH_BUILD", HERE.parent.parent / "build"))
GPUBENCH = HERE / "gpubench" if (HERE / "gpubench").exists() else BUILD / "gpubench"
ENVIRONMENT = os.environ | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}

# Like gpubench, it gives the median of three windows of 0.2 s, in microseconds for each call.
PLAIN_LOOP = r"""#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int count = atoi(argv[1]) / 4, rank;
    long steps = 4;
    float *in = malloc(4L * count), *out = malloc(4L * count);
    for (int i = 0; i < count; i++) in[i] = i % 1000;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int window = -3; window < 3; window++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double seconds = -MPI_Wtime();
        for (long i = 0; i < steps; i++)
            MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        seconds += MPI_Wtime();
        MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (window >= 0 && rank == 0) printf("%g\n", 1e6 * seconds / steps);
        if (window < 0) steps = 1 + (window < -1 ? 0.02 : 0.2) * steps / seconds;
    }
    return MPI_Finalize();
}
"""


def output(*words: str | Path, **variables: str) -> str:
    done = subprocess.run(words, capture_output=True, text=True, env=ENVIRONMENT | variables)
    if done.returncode:
        sys.exit(f"{words} failed with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def allreduce(ranks: int, size: int, backend: str) -> Any:
    options = f"--backend {backend} --workloads allreduce --modes multi --size {size} -o -"
    words = [*options.split(), "--np", str(ranks), "--ranks", str(ranks)]
    (result,) = json.loads(output(GPUBENCH, *words))["results"]
    if result["status"] != "ok":
        sys.exit(result["reason"])
    return result


def against_plain_mpi(scratch: Path) -> bool:
    (scratch / "loop.c").write_text(PLAIN_LOOP)
    output("mpicc", "-O2", scratch / "loop.c", "-o", scratch / "loop")
    print("| Bytes | gpubench, µs | Plain MPI, µs | Ratio (range) | Target |")
    met = True
    for size in 8, 1 << 20, 16 << 20:
        pairs = []
        for _ in range(11):
            plain = output("mpirun", "-np", "2", scratch / "loop", str(size)).split()
            ours = allreduce(2, size, "cpu")["time_us"]
            pairs.append((ours, statistics.median(map(float, plain))))
        ratios = [ours / plain for ours, plain in pairs]
        ours, plain_us = (statistics.median(side) for side in zip(*pairs, strict=True))
        good = statistics.median(ratios) <= 1.05 or ours - plain_us <= 0.2
        spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        verdict = "met" if good else "MISSED"
        print(f"| {size} | {ours:.4g} | {plain_us:.4g} | {spread} | {verdict} |", flush=True)
        met &= good
    return met


def against_nccl_tests(peer: str, ranks: int) -> bool:
    if "Simulated" in output(GPUBENCH, "map", "--json"):
        sys.exit("the simulator's timings mean nothing")
    print("| Bytes | gpubench, GB/s | nccl-tests, GB/s | Ratio | Target |")
    met = True
    for size in 1 << 20, 32 << 20, 1 << 30:
        pairs = []
        for _ in range(5):
            words = f"-b {size} -e {size} -t {ranks} -w 20 -n 100".split()
            (row,) = (x.split() for x in output(peer, *words).splitlines() if " float " in x)
            pairs.append((allreduce(ranks, size, "cuda")["value"], float(row[7])))
        ratio = statistics.median(ours / theirs for ours, theirs in pairs)
        ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
        verdict = "met" if ratio >= 0.99 else "MISSED"
        print(f"| {size} | {ours:.1f} | {theirs:.1f} | {ratio:.3f} | {verdict} |", flush=True)
        met &= ratio >= 0.99
    return met


def on_hosts(scratch: Path, hosts: int) -> tuple[int, float, float, float, int]:
    """Results, seconds, rank 0's megabytes, the report's kilobytes, and the table's lines."""
    agent, report, peak = scratch / "agent", scratch / "report.json", scratch / "peak"
    agent.write_text('#!/bin/sh\nh=$1; shift; exec unshare --uts sh -c "hostname $h; $*"\n')
    agent.chmod(0o755)
    settings = {"plm_rsh_agent": str(agent), "plm_rsh_no_tree_spawn": "1", "btl": "self,tcp"}
    settings |= {"oob_tcp_if_include": "lo", "btl_tcp_if_include": "lo", "pml": "ob1"}
    settings |= {"if_base_do_not_resolve": "1", "mpi_yield_when_idle": "1"}
    network = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    names = ",".join(f"node{i}:8" for i in range(hosts))
    job = [str(GPUBENCH), *"--backend cpu --pairs --size 64K --time 0.03 -o".split(), str(report)]
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "--host", names]
    first = ["-np", "1", "/usr/bin/time", "-f", "%M", "-o", str(peak), *job]
    start = time.monotonic()
    table = output(
        *network,
        *launcher,
        *first,
        *[":", "--host", names, "-np", str(8 * hosts - 1), *job],
        **{f"OMPI_MCA_{name}": value for name, value in settings.items()},
    )
    seconds, results = time.monotonic() - start, len(json.loads(report.read_text())["results"])
    megabytes = int(peak.read_text().split()[-1]) * 1024 / 1e6
    lines = len(table.split("Conclusions")[0].splitlines())  # those depend on the noise
    return results, seconds, megabytes, report.stat().st_size / 1e3, lines


def scale(scratch: Path) -> bool:
    print("| Ranks | Results | Seconds | Rank 0, MB | Report, kB | Table, lines |")
    costs = []
    for hosts in 2, 4, 8:
        results, *figures, lines = on_hosts(scratch, hosts)
        costs.append([figure / hosts / results for figure in figures])
        shown = " | ".join(f"{figure:.0f}" for figure in figures)
        print(f"| {8 * hosts} | {results} | {shown} | {lines} |", flush=True)
    return lines <= 24 and all(a >= b / 1.1 for a, b in zip(costs[0], costs[-1], strict=True))


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        match sys.argv[1:]:
            case ["cpu"]:
                return int(not against_plain_mpi(Path(scratch)))
            case ["scale"]:
                return int(not scale(Path(scratch)))
            case ["gpu", peer, *ranks] if len(ranks) < 2:
                seen = len(json.loads(output(GPUBENCH, "map", "--json"))["ranks"])
                return int(not against_nccl_tests(peer, int(ranks[0]) if ranks else seen))
    sys.exit(__doc__)


if __name__ == "__main__":
    sys.exit(main())
