"""The plain command, and the arithmetic of its report."""

import json
import os
import re
import statistics

import pytest
from bench import GPUBENCH, QUICK, VECADD, mpirun, simulator


def check_report(run):
    results = {r["id"]: r for r in run.report["results"]}
    assert run.report["status"] == "ok"
    assert len(results) == len(run.report["results"]) == run.report["planned"] <= 60
    assert max(len(line) for line in run.stdout.splitlines() if "/" not in line[:9]) <= 80
    assert re.search(r"\d+%, about \d+ s left", run.stderr)
    for result in run.results(status="ok"):
        assert len(result["samples"]) >= 3
        assert result["value"] == pytest.approx(statistics.median(result["samples"]), rel=1e-4)
        assert len(result["per_rank"]) == result["ranks"]
    for entry in run.report["scaling"] + run.report["modes"] + run.report["streams"]:
        new, old = results[entry["id"]], results[entry["baseline"]]
        ratio = new["value"] / old["value"]
        assert (new["transport"], new["size"]) == (old["transport"], old["size"])
        stated = entry.get("ratio") or entry["speedup"] or entry["bandwidth_kept"]
        assert stated == pytest.approx(ratio, rel=1e-4)
        if entry.get("efficiency"):
            unit = "gpus" if new["gpus"] else "cores"
            assert entry["efficiency"] == pytest.approx(ratio * old[unit] / new[unit], rel=1e-4)
    assert all(results[entry["id"]]["transport"] != "mpi" for entry in run.report["modes"])


def test_four_ranks_on_the_cpu(bench):
    run = bench.run("--backend cpu --time 0.03", mpirun(4))
    check_report(run)
    assert [rank["local_rank"] for rank in run.report["ranks"]] == [0, 1, 2, 3]
    for workload, counts in [("vecadd", {1, 2, 4}), ("matmul", {1, 2, 4}), ("allreduce", {2, 4})]:
        measured = run.results(workload=workload, mode="multi", status="ok")
        assert {r["ranks"] for r in measured} == counts
        assert len({r["size"] for r in measured}) == 2
    assert {r["transport"] for r in run.results(workload="allreduce")} == {"mpi"}
    assert run.statuses(mode="single") == run.statuses(variant="tiled") == {"ok"}
    assert run.statuses(mode="mps") == {"skipped"}
    assert "MPS needs an NVIDIA GPU" in run.prose


@pytest.mark.parametrize("gpus", [1, 2, 4])
def test_four_ranks_on_gpus(bench, gpus):
    run = bench.run("--time 0.015", simulator(gpus) + mpirun(4))
    check_report(run)
    assert run.statuses() == {"ok"}
    uuids = [rank["device"]["uuid"] for rank in run.report["ranks"]]
    assert len(set(uuids)) == gpus and uuids == [uuids[i % gpus] for i in range(4)]
    for result in run.results(workload="allreduce"):
        assert result["transport"] == ("nccl" if result["ranks"] <= gpus else "mpi")
    for mode in "multi", "single", "mps":
        for used in {1, gpus}:
            assert len(run.results(mode=mode, ranks=4, gpus=used, transport=None, dtype="f32")) == 4
    assert [r["ranks"] for r in run.results(workload="matmul", dtype="bf16")] == [1, 2, 4]
    assert len(run.results(streams=4)) == 4
    assert {entry["verdict"] for entry in run.report["modes"]} == {"unresolved"}
    assert {"cuda", "nccl", "cublaslt", "driver"} <= run.report["run"]["software"].keys()
    for question in "How does it scale", "sharing one GPU", "more streams", "whether MPS helps":
        assert question in run.prose
    assert bench.kept_logs() == []


@pytest.mark.parametrize("gpus", [1, 3])
def test_alone_it_starts_a_rank_for_each_gpu_and_still_tries_sharing(bench, gpus):
    run = bench.run(QUICK, simulator(gpus), env={"OMPI_ALLOW_RUN_AS_ROOT": None})
    assert len(run.report["ranks"]) == gpus
    assert run.statuses(ranks=4, gpus=1) == {"ok"}
    assert run.statuses(workload="allreduce") == ({"ok"} if gpus > 1 else {"skipped"})


def test_a_time_sliced_gpu_is_not_counted_once_for_each_rank(bench):
    run = bench.run("--workloads vecadd --size 4K --share 4 --modes multi", simulator(1))
    sliced = run.result(ranks=4)
    assert sliced["value"] < 0.26 * sum(lane["value"] for lane in sliced["per_rank"])
    assert sliced["window_seconds"] >= 0.2
    entry = run.comparison("scaling", ranks=4)
    assert entry["efficiency"] is None and entry["gain"] == entry["speedup"]


def test_windows_reach_their_length_and_the_report_says_where_the_time_went(bench):
    run = bench.run("--backend cpu --np 2 --workloads vecadd --size 4K --modes multi --time 0.3")
    assert min(result["window_seconds"] for result in run.results()) >= 0.1
    phases = run.report["phase_seconds"]
    assert 0.6 <= run.report["timed_seconds"] <= phases["measure"]
    assert {"start-up", "prepare", "warm-up", "poisoning", "validate"} <= phases.keys()
    assert sum(phases.values()) <= run.report["elapsed_seconds"]


def test_rates_count_the_right_work(bench):
    """The simulator's event clock: 250 us a launch, 0.2 GB/s, and at best 0.25 GFLOP/s."""
    options = "--time 0.015 --size 64K --shape 64 --variants vendor --modes multi --ranks 4"
    run = bench.run(options, simulator(4) + mpirun(4))
    for workload, work, speed in [
        ("vecadd", 3 * 65536, 2e8),
        ("matmul", 2 * 64**3, 2.5e8),
        ("allreduce", 65536 * 2 * 3 / 4, 2e8),
    ]:
        result = run.result(workload=workload)
        modelled = work / (250e-6 + work / speed) / 1e9
        assert [lane["value"] for lane in result["per_rank"]] == pytest.approx([modelled] * 4, 0.01)
        assert result["value"] < 1.01 * modelled * (1 if workload == "allreduce" else 4)
    assert run.result(workload="matmul")["choice"] == 1


def test_a_slow_gpu_shows_in_its_own_figure(bench):
    run = bench.run(f"{VECADD} --modes single --ranks 4", simulator(4, "slow:2"))
    rates = [lane["value"] for lane in run.result()["per_rank"]]
    assert rates[2] < 0.6 * min(rates[:2] + rates[3:])


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_named_lists_run_every_combination(bench, backend):
    options = "--np 3 --ranks 2,3 --streams 1,3 --modes single,multi --scaling strong --time 0.006"
    run = bench.run(
        f"{options} --backend {backend} --size 4092 --shape 17x9x5 --variants vendor,tiled,naive",
        simulator(3) if backend == "cuda" else (),
    )
    assert len(run.results(status="ok")) == len(run.results()) == 2 * 2 * 2 * 5
    assert {r["scaling"] for r in run.results(transport=None)} == {"strong"}


def test_precisions_that_a_device_lacks_are_skipped(bench):
    options = "--workloads matmul --variants vendor --modes multi --time 0.006 --shape 32,17"
    options += " --dtype f64,tf32,f16,bf16,fp8"
    run = bench.run(options, simulator(1))
    assert [(r["dtype"], r["shape"][0]) for r in run.results(status="skipped")] == [("fp8", 17)]
    assert len(run.results(status="ok")) == 9
    run = bench.run(options, simulator(1, "capability=75"))
    assert {r["dtype"] for r in run.results(status="ok")} == {"f64", "f16"}
    assert "compute capability 8.0" in run.results(dtype="bf16")[0]["reason"]


def test_the_default_report_is_a_new_file_each_time(bench):
    for _ in range(2):
        run = bench.call([GPUBENCH, "--np", 1, "--backend", "cpu", *VECADD.split()])
        assert (bench.directory / run.stdout.split("Report: ")[1].strip()).is_file()
    assert len(os.listdir(bench.directory / "results")) == 2


def test_the_report_holds_settings_but_no_secrets(bench):
    secrets = {"CI_JOB_TOKEN": "hunter2", "NCCL_IB_AUTH_TOKEN": "hunter2", "CUDA_KEY": "hunter2"}
    run = bench.run(
        f"{VECADD} --np 1 --backend cpu", env=secrets | {"NCCL_IB_HCA": os.fsdecode(b'"\xff\n')}
    )
    assert "hunter2" not in json.dumps(run.report)
    assert run.report["run"]["environment"]["NCCL_IB_HCA"] == '"?\n'
