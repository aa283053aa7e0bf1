"""gpubench and the examples on a real Slurm, with simulated GPUs."""

import json

import pytest
from bench import ROOT, VECADD, simulator
from slurm import running_slurm

EXAMPLES = ROOT / "examples/slurm"
SMALL = "--time 0.015 --size 16K --shape 24".split()
BRIEF = ["--time", "0.015", "--size", "16K", "--workloads", "vecadd,allreduce", "--ranks", "4"]


@pytest.fixture
def slurm(bench):
    simulator(4)
    with running_slurm(bench) as slurm:
        yield slurm


def distinct_gpus(report):
    return len({rank["device"]["uuid"] for rank in report["ranks"]})


def test_srun_and_mpirun_inside_sbatch(bench, slurm):
    job = ["gpubench", "-o", bench.report_path, *BRIEF]
    srun = ["srun", "--mpi=pmix", "-n4"]
    # With device cgroups, Slurm numbers each task's only GPU 0.
    confined = ["--gpus-per-task=1", "env", "CUDA_VISIBLE_DEVICES=0"]
    run = slurm.call([*simulator(4, "isolate"), *srun, *confined, *job], 4)
    assert distinct_gpus(run.report) == 4
    assert run.statuses(workload="vecadd", mode="multi") == {"ok"}
    assert run.statuses(mode="single") == run.statuses(mode="mps") == {"skipped"}
    assert "--gpu-bind=none" in run.result(workload="allreduce", mode="multi")["reason"]

    run = slurm.call([*simulator(4), *srun, "--gpus-per-task=1", *job, "--modes", "multi"])
    assert distinct_gpus(run.report) == 4 and run.statuses(transport="nccl") == {"ok"}

    script = bench.directory / "job"
    script.write_text('#!/bin/sh\nexec mpirun "$@"\n')
    batch = ["sbatch", "--wait", "-n4", "--gres=gpu:2", script]
    run = slurm.call([*simulator(4), *batch, *job, "--modes", "multi"])
    assert distinct_gpus(run.report) == 2 and run.statuses() == {"ok"}
    assert run.report["run"]["environment"]["SLURM_JOB_ID"] == "3"

    run = slurm.call([*simulator(4), "srun", "--mpi=none", "-n2", "--gres=gpu:2", *job], 5)
    assert "--mpi=pmix" in run.stderr


def test_the_scaling_and_acceptance_examples(bench, slurm):
    slurm.call([*simulator(4), "sbatch", "--wait", EXAMPLES / "scaling.sbatch", *BRIEF])
    report = json.loads((bench.directory / "scaling-1.json").read_text())
    assert distinct_gpus(report) == 4
    assert {r["mode"] for r in report["results"] if r["status"] == "ok"} == {
        "multi",
        "single",
        "mps",
    }
    assert "<svg" in (bench.directory / "scaling-1.html").read_text()

    four = ["--nodes=1", "--ntasks-per-node=4", "--gres=gpu:4"]
    batch = ["sbatch", "--wait", *four, EXAMPLES / "accept.sbatch", "--tests", "memory", *SMALL]
    assert slurm.call([*simulator(4, "corrupt:2"), *batch], None).status != 0
    assert (bench.directory / "accept-2/failed").read_text() == "node1\n"
    assert "nodename=node1" in (bench.directory / "slurm-2.out").read_text()


def test_the_health_check_drains_only_a_failed_node(bench, slurm):
    check, env = [EXAMPLES / "health-check", *SMALL], {"GPUBENCH_HEALTH_LOGS": "logs"}
    slurm.call(check, env=env | {"SLURMD_NODENAME": "without-gpus"})
    assert not (bench.directory / "logs").exists()
    slurm.call([*simulator(2), *check], env=env)
    slurm.call([*simulator(2), *check, "--tpyo"], 2, env)
    assert slurm.node_state() == "idle"
    assert slurm.call([*simulator(2, "corrupt:1"), *check], None, env).status != 0
    assert slurm.node_state() == "drained"


def test_scancel_leaves_a_valid_report_and_no_daemon(bench, slurm):
    options = [*VECADD.split(), "--modes", "mps", "--streams", "1,2,3,4,5,6", "--time", "0.6"]
    job = ["gpubench", "-o", bench.report_path, *options]
    process = slurm.spawn([*simulator(4), "srun", "--mpi=pmix", "-n4", "--gres=gpu:4", *job])
    bench.wait_for_result(mode="mps")
    assert bench.processes("nvidia-cuda-mps-control")
    slurm.call(["scancel", "1"])
    run = bench.finish(process, None)
    assert run.status != 0 and run.report["status"] == "incomplete" and run.results(status="ok")
