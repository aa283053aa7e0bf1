"""The overlap workload: a matmul and an allreduce, each alone and then at once."""

import pytest
from bench import GPUBENCH, mpirun, simulator
from pytest import approx

SMALL = "--workloads overlap --shape 64 --size 64K --time 0.05"
MULTI = f"{SMALL} --modes multi"


def assert_consistent(times):
    matmul, allreduce = times["matmul_alone_seconds"], times["allreduce_alone_seconds"]
    together = times["matmul_together_seconds"], times["allreduce_together_seconds"]
    assert min(matmul, allreduce, *together) > 0
    assert times["both_seconds"] >= 0.999 * max(together)
    assert 1 + times["matmul_slowdown"] == approx(together[0] / matmul, rel=1e-3)
    assert 1 + times["allreduce_slowdown"] == approx(together[1] / allreduce, rel=1e-3)
    assert times["hidden_share"] is None or 0 <= times["hidden_share"] <= 1


def test_it_runs_on_the_cpu_in_each_mode_and_says_what_it_found(bench):
    run = bench.run(f"{SMALL} --backend cpu --modes multi,single --ranks 2,3", mpirun(3))
    assert len(run.results(status="ok", transport="mpi", dtype="f32")) == 4
    for result in run.report["results"]:
        assert result["id"].startswith("overlap/allreduce/f32/shape=64x64x64/size=65536/")
        assert (result["shape"], result["size"]) == ([64, 64, 64], 65536)
        assert len(result["per_rank"]) == result["ranks"]
        for part in result, *result["per_rank"]:
            assert_consistent(part["overlap"])
        assert result["remark"] in run.prose
    page = bench.call([GPUBENCH, "report", bench.report_path, "--format", "markdown"]).stdout
    assert "ms alone and" in page


def test_on_nccl_its_parts_take_as_long_as_the_ordinary_workloads(bench):
    options = "--workloads overlap,matmul,allreduce --variants vendor --dtype f32 --ranks 2"
    run = bench.run(f"{MULTI} {options}", simulator(2))
    times = run.result(workload="overlap", transport="nccl")["overlap"]
    assert_consistent(times)
    summed = run.result(workload="allreduce")["per_rank"][0]["value"]
    assert times["allreduce_alone_seconds"] == approx(65536 / (1e9 * summed), rel=0.02)
    # The ordinary matmul is tuned, so it may be faster.
    multiplied = run.result(workload="matmul")["per_rank"][0]["value"]
    assert 0.98 < times["matmul_alone_seconds"] / (2 * 64**3 / (1e9 * multiplied)) < 6


@pytest.mark.parametrize("percent", [None, 100, 110, 200])
def test_the_figures_are_those_that_the_gpu_was_given(bench, percent):
    """The matmul is the longer. Beside the allreduce it takes that percentage of its time."""
    run = bench.run(MULTI, simulator(2, *([f"concurrent={percent}"] if percent else [])))
    result = run.result(dtype="bf16")
    times = result["overlap"]
    lost = (percent or 100) / 100 - 1
    hidden = 1 - lost * times["matmul_alone_seconds"] / times["allreduce_alone_seconds"]
    assert times["matmul_slowdown"] == approx(lost, abs=0.01)
    assert times["allreduce_slowdown"] == approx(0, abs=0.01)
    assert times["hidden_share"] == approx(max(0, hidden) if percent else 0, abs=0.05)
    assert "of the allreduce, the shorter" in result["remark"]
    assert "slowed most" not in result["remark"]


def test_no_share_is_given_of_what_is_lost_in_the_noise(bench):
    result = bench.run(f"{MULTI} --shape 160 --size 4K", simulator(2)).result()
    assert result["overlap"]["hidden_share"] is None
    assert "The allreduce is too short" in result["remark"] and "raise --size" in result["remark"]


def test_a_gpu_that_is_slow_only_beside_a_collective_is_named(bench):
    run = bench.run(f"{MULTI} --ranks 3", simulator(3, "concurrent=200:1"))
    result = run.result()
    slowdowns = [lane["overlap"]["matmul_slowdown"] for lane in result["per_rank"]]
    assert slowdowns == approx([0, 1, 0], abs=0.02)
    assert "slowed most on rank 1 of" in result["remark"]


def test_one_of_two_gpus_is_judged_against_the_other_and_not_their_mean(bench):
    run = bench.run(f"{MULTI} --ranks 2", simulator(2, "concurrent=100:0", "concurrent=118:1"))
    assert "slowed most on rank 1 of" in run.result()["remark"]


def test_share_says_that_it_leaves_it_out_and_what_to_use(bench):
    run = bench.run(f"{MULTI} --share 2", simulator(2))
    assert "--np N --devices 0" in run.report["warnings"][0]
    assert "--np 2 --devices 0" in run.result()["reason"]
    packed = bench.run(f"{MULTI} --np 2 --devices 0", simulator(2)).result()
    assert (packed["status"], packed["ranks"], packed["gpus"]) == ("ok", 2, 1)


def test_a_gpu_that_is_wrong_only_beside_a_collective_is_caught_only_here(bench):
    options = f"{MULTI} --ranks 2 --workloads overlap,matmul,allreduce"
    run = bench.run(options, simulator(2, "corrupt-beside-collective:1"), status=3)
    (wrong,) = run.results(status="wrong")
    assert wrong["workload"] == "overlap" and wrong["cause"] == "wrong-result"
    assert [lane["rank"] for lane in wrong["blamed"]] == [1]
    assert "the matmul, run beside the other" in wrong["what"]


def test_a_wrong_allreduce_is_caught(bench):
    """On the mpi transport its data is copied through the host, and the matmul's is not."""
    run = bench.run(f"{MULTI} --transport mpi", simulator(2, "corrupt-copy:1"), status=3)
    assert "the allreduce, run beside the other" in run.result()["what"]


def test_ranks_that_share_a_gpu_sum_through_the_host(bench):
    run = bench.run(f"{SMALL} --np 2 --modes multi,mps", simulator(1))
    assert len(run.results(status="ok", transport="mpi", ranks=2, gpus=1)) == 2


def test_sizes_follow_the_options_and_the_memory_limit(bench):
    options = "--workloads overlap --modes multi --time 0.015 --backend cpu --np 2"
    run = bench.run(f"{options} --shape 32,48 --streams 1,4 --device-memory-limit 2M")
    assert [r["shape"][0] for r in run.results(status="ok", streams=1)] == [32, 48]
    assert len(run.report["results"]) == 2
    for result in run.report["results"]:
        assert 256 << 10 <= result["size"] < result["memory"]["high_water_bytes"] <= 2 << 20

    baseline = bench.report_path.rename(bench.directory / "baseline.json")
    again = bench.run(f"--baseline {baseline} --device-memory-limit 0 --threshold 99", status=None)
    assert [r["id"] for r in again.results()] == [r["id"] for r in run.results()]


def test_what_it_cannot_do_is_skipped_with_the_reason(bench):
    alone = bench.run(f"{MULTI} --backend cpu --np 1").result(status="skipped")
    assert "needs two ranks" in alone["reason"]
    narrow = bench.run(f"{MULTI} --backend cpu --np 2 --dtype bf16").result(status="skipped")
    assert "bf16 needs a GPU" in narrow["reason"]
