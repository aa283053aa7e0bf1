"""Seeded properties of import. tests/unit/test_import.c cuts files short at every byte."""

import random

import pytest
from imports import LAYOUTS, Run, figures, imported, reasons

PREFIXES = [
    lambda n: "",
    lambda n: " 0: ",
    lambda n: "[1,0]<stdout>:",
    lambda n: "10.0.0.17: ",
    lambda n: "[pod/nccl-launcher-x7/main] ",
    lambda n: f"2026-03-01T02:{n // 60 % 60:02}:{n % 60:02}.{n:06}Z ",
    lambda n: f"Mar 01 02:{n // 60 % 60:02}:{n % 60:02} ",
    lambda n: f"{1772330400 + n / 7:.3f} ",
    lambda n: f"{n:6}\t",
    lambda n: "\x1b[36m(head, rank=0, pid=3808)\x1b[0m ",
]
DEBUG = [
    "{}:41:41 [0] NCCL INFO Channel 00/02 :    0   1   2   3   4   5   6   7",
    "{}:41:57 [3] NCCL INFO comm 0x55 rank 3 nranks 8 cudaDev 3 busId 4b000 - Init COMPLETE",
    "{}:41:57 [1] NCCL INFO     AllReduce |    10.4/   2.9 |    15.8/   0.0 |",
    "\n{}:41:57 [1] misc/ibvwrap.cc:63 NCCL WARN Failed to open libibverbs.so[.1]",
]
NOISE = ["", "+ module load cuda/12.4", "real\t0m12.345s", "Warning: Permanently added 'n1'"]


def made_up_runs(rng):
    hosts = ["node1", "node12", "4f3a9c", "10-0-0-7"]
    return [
        Run(
            program=rng.choice(["all_reduce", "all_gather", "reduce", "alltoall", "sendrecv"]),
            hosts=rng.sample(hosts, rng.randint(1, 3)),
            gpus=2,
            layout=rng.choice([layout for layout in LAYOUTS if layout != "timestamp"]),
            rate=rng.uniform(1, 400),
            sizes=(1 << 20, 1 << 25, 1 << 32),
            checked=rng.random() < 0.7,
            pid=1000 * number,
        )
        for number in range(4)
    ]


def decorated(run, rng):
    def debug():
        return rng.choice(DEBUG).format(rng.choice(run.hosts)) + "\n"

    text = "".join(f"{line}\n{debug() * (rng.random() < 0.2)}" for line in run.head())
    for row in run.pieces():
        text += "".join(piece + debug() * (rng.random() < 0.4) for piece in row) + "\n"
    lines = [rng.choice(NOISE), f"+ srun {run.program}_perf -g 1", *text.splitlines(), *run.foot()]
    prefix, end = rng.choice(PREFIXES), rng.choice(["\n", "\r\n"])
    text = "".join(f"{prefix(n)}{line}{end}" for n, line in enumerate(lines))
    return text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))


def unordered(outcome):
    """Dates among the prefixes put repeated runs in another order."""
    return {
        name: (validated, [(hosts, sorted(own)) for hosts, own in groups] or sorted(samples))
        for name, (samples, validated, groups) in figures(outcome).items()
    }


@pytest.mark.parametrize("seed", range(25))
def test_decorations_and_the_order_of_files_change_nothing(bench, seed):
    rng = random.Random(seed)
    runs = made_up_runs(rng)
    plain = "".join(f"$ {run.program}_perf\n{run.text()}" for run in runs)
    expected = imported(bench, plain, validate=False)
    assert expected.report["imported"]["runs"] == len(runs)
    files = [(f"{number}.log", decorated(run, rng)) for number, run in enumerate(runs)]
    done = imported(bench, dict(files), validate=False)
    assert reasons(done) == [] and done.report["status"] == "ok"
    assert unordered(done) == unordered(expected)
    assert done.report["ranks"] == expected.report["ranks"]
    shuffled = imported(bench, dict(rng.sample(files, len(files))), validate=False)
    assert shuffled.report["results"] == done.report["results"]


@pytest.mark.parametrize("seed", range(40))
def test_jobs_that_write_at_once_without_tags_are_never_misread(bench, seed):
    rng = random.Random(seed)
    layout = rng.choice(LAYOUTS)
    runs = [Run(hosts=[host], layout=layout, rate=rng.uniform(90, 100)) for host in "abc"]
    waiting, lines = [run.lines() for run in runs], []
    while waiting:
        job = rng.choice(waiting)
        burst = rng.choice([1, 3, 9, 30])
        lines += job[:burst]
        del job[:burst]
        waiting = [job for job in waiting if job]
    done = imported(bench, "\n".join(lines), "--workload", "allreduce", status=None, validate=False)
    assert done.report or "mixed with another's" in done.stderr
    for result in done.results() if done.report else []:
        assert result["status"] == "ok"
        for group in result.get("groups") or [result | {"name": result["per_rank"][0]["host"]}]:
            true = runs["abc".index(group["name"])].busbw(result["size"], result["in_place"])
            assert group["samples"] == pytest.approx([true], abs=0.005)
