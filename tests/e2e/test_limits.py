"""Limits and the state of the GPU beside each figure; spilling; copies; launches; profiling."""

import json
import re

import pytest
from bench import BUILD, GPUBENCH, QUICK, VECADD, simulator, wait_until

ONE = "--modes multi --np 1 --time 0.006"


def test_each_figure_stands_beside_its_limit(bench):
    options = "--size 16K --shape 32 --variants vendor --dtype f32,bf16 --modes multi --time 0.015"
    run = bench.run(f"{options} --np 4", simulator(2))
    shared = run.result(workload="vecadd", ranks=4)
    assert shared["peak"] == 2 * 0.25 and shared["peak_source"] == "memory clock and bus width"
    assert shared["percent_of_peak"] == pytest.approx(100 * shared["value"] / 0.5, rel=1e-4)
    assert run.result(workload="matmul", dtype="f32", ranks=1)["peak"] == 0.512
    unknown = run.result(dtype="bf16", ranks=1)
    assert (unknown["peak"], unknown["peak_source"]) == (None, "unknown")
    assert re.search(r"matmul bf16 32 .* unknown", run.stdout)
    assert max(len(line) for line in run.stdout.splitlines()[:-1]) <= 80


def test_a_baseline_from_before_the_default_run_had_bf16_still_passes(bench):
    old = bench.run("--workloads matmul --variants vendor --shape 16 --time 0.003", simulator(1))
    assert old.result(dtype="bf16")["status"] == "ok"
    for key in "results", "scaling":
        old.report[key] = [entry for entry in old.report[key] if "/bf16/" not in entry["id"]]
    old.report["planned"] -= 1
    (bench.directory / "old.json").write_text(json.dumps(old.report))
    new = bench.run("--baseline old.json --threshold 99", simulator(1))
    added = [r["id"] for r in new.report["regression"]["results"] if r["verdict"] == "new"]
    assert added == [new.result(dtype="bf16")["id"]]
    bench.call([GPUBENCH, "compare", "--threshold", 99, "old.json", bench.report_path])


def test_launch_gaps_stay_out_of_a_devices_own_best(bench):
    """The simulator's event clock: 0.2 GB/s, and 250 us for a launch but 5 us inside a graph."""
    run = bench.run("--workloads vecadd --size 4K --modes multi,mps --time 0.3", simulator(1))
    (lane,) = run.result(mode="multi")["per_rank"]
    assert lane["value"] == pytest.approx(12288 / (250e-6 + 12288 / 2e8) / 1e9, rel=0.01)
    assert lane["gapless_value"] > 3 * lane["value"]
    assert "gapless_value" not in run.result(mode="mps")["per_rank"][0]


def test_the_limit_is_set_against_the_sustained_rate_and_long_steps_get_no_burst(bench):
    run = bench.run("--workloads vecadd --size 4K,256K --modes multi --time 0.03", simulator(1))
    short, long = (result["per_rank"][0] for result in run.results())
    assert "gapless_value" in short and "gapless_value" not in long
    table = run.stdout.split("How close is a GPU")[1]
    for label, lane in ("4 KiB", short), ("256 KiB", long):
        assert re.search(
            rf"{label} +0 +\S+ MB/s +{100 * lane['value'] / lane['peak']:.0f}% ", table
        )


def test_clocks_power_temperature_and_throttling_are_recorded(bench):
    options = "--workloads vecadd --size 16K --modes multi --ranks 2 --time 0.3"
    run = bench.run(options, simulator(2, "throttled:1"))
    cool, hot = (lane["telemetry"] for lane in run.result()["per_rank"])
    assert cool == {"sm_mhz": 2, "memory_mhz": 125, "watts": 123, "celsius": 45, "throttles": []}
    assert (hot["sm_mhz"], hot["celsius"], hot["throttles"]) == (1, 91, ["thermal"])
    assert "held down (thermal) in 1 result, first on rank 1" in run.prose


def test_variables_that_change_what_a_type_means_are_recorded_and_said(bench):
    env = {"NVIDIA_TF32_OVERRIDE": "0", "CUBLAS_EMULATE_SINGLE_PRECISION": "1"}
    env |= {"CUBLAS_EMULATE_DOUBLE_PRECISION": "0"}
    run = bench.run(f"{VECADD} {ONE}", simulator(1), env=env)
    assert env.items() <= run.report["run"]["environment"].items()
    page = bench.call([GPUBENCH, "report", "--format", "markdown", bench.report_path]).stdout
    for said in " ".join(run.report["warnings"]), " ".join(run.stderr.split()), page:
        assert "tf32 products run as f32" in said and "f32 products may be emulated" in said
        assert "f64" not in said


@pytest.mark.parametrize(("version", "found"), [(22907, None), (23003, "Tree")])
def test_nccls_own_file_is_sought_where_that_version_seeks_it(bench, version, found):
    (bench.directory / ".nccl.conf").write_text("NCCL_ALGO=Tree\n")
    under = simulator(1, f"nccl-version={version}")
    run = bench.run(f"{VECADD} {ONE}", under, env={"HOME": bench.directory})
    assert run.report["run"]["environment"].get("NCCL_ALGO") == found


def test_sampling_stops_when_the_spread_settles(bench):
    options = "--backend cpu --workloads vecadd --size 16K --modes multi --np 1 --time 2.4"

    def settled():
        samples = bench.run(f"{options} --settle 100").result()["samples"]
        low, middle, high = sorted(samples[:3])  # on a busy machine, even 100% may be too tight
        assert len(samples) == 3 * (3 if high - low < middle else 4)
        return len(samples) == 3 * 3

    wait_until(settled, "a run that stops early")
    assert len(bench.run(f"{options} --settle 0").result()["samples"]) == 3 * 4


def test_nvtx_ranges_label_every_phase(bench):
    under = simulator(2)
    profiler = BUILD / "gpusim/lib/libprofiler.so"
    if not profiler.exists():
        pytest.skip("the CUDA toolkit has no NVTX headers")
    run = bench.run(f"{QUICK} --modes multi", under, env={"NVTX_INJECTION64_PATH": profiler})
    ranges = re.findall(r"gpusim: range (.*)", run.stderr)
    assert len(ranges) == run.stderr.count("end of range")
    phases = "prepare tuning warm-up poisoning measure validate release".split()
    expected = {"start-up", "shutdown", "allreduce sum: NCCL connect"}
    assert expected | {f"matmul vendor: {phase}" for phase in phases} <= set(ranges)


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_work_larger_than_the_limit_spills_and_validates(bench, backend):
    options = f"--backend {backend} {ONE} --streams 1,4 --size 700004 --shape 300x333x3"
    options += " --workloads vecadd,matmul --device-memory-limit 700K"
    run = bench.run(options, simulator(1) if backend == "cuda" else ())
    assert len(run.results(status="ok")) == 6 and "spilled" in run.stdout
    for result in run.results():
        memory = result["memory"]
        assert 0 < memory["high_water_bytes"] <= memory["limit_bytes"] == 700 << 10
        assert memory["spilled_bytes"] >= result["size"] * (1 if "shape" in result else 3)
        assert result["id"].endswith("/memory-limit=716800")


def test_the_default_limit_is_divided_among_ranks_and_lets_work_pass_the_device(bench):
    options = "--workloads vecadd --size 1M --time 0.003 --share 2 --modes single"
    run = bench.run(options, simulator(1, "memory=4"))
    assert run.result(ranks=1)["memory"]["spilled_bytes"] == 0
    assert run.result(ranks=2)["memory"]["spilled_bytes"] == 6 << 20
    assert run.result(ranks=2)["memory"]["limit_bytes"] == int(0.4 * (4 << 20))
    assert bench.run(options, simulator(1, "memory=2", "corrupt"), status=3).statuses() == {"wrong"}
    off = bench.run(f"{options} --device-memory-limit 0", simulator(1, "memory=2"), status=2)
    assert "3.001 MiB of one GPU's memory" in off.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--device-memory-limit 1", "one byte or the whole GPU"),
        ("--device-memory-limit 1.5", "neither a fraction"),
        ("--device-memory-limit -1", "not a size"),
        ("--device-memory-limit 1M --workloads vecadd --size 900T", "of host memory on"),
        ("--device-memory-limit 1M --workloads matmul --shape 9x9x999999", "--device-memory-limit"),
    ],
)
def test_limits_that_cannot_be_met_are_refused(bench, options, words):
    assert words in bench.run(f"--backend cpu {ONE} {options}", status=2).stderr


def test_copies_alone_together_and_between_gpus(bench):
    options = "--workloads copy --size 16K --time 0.015"
    run = bench.run(options, simulator(3, "no-peer:2"))
    assert len(run.results(status="ok")) == len(run.results()) == 13
    for result in run.results(alone=True, mode="multi"):
        assert [lane["value"] for lane in result["per_rank"]] == pytest.approx([0.049] * 3, 0.02)
        assert result["peak"] == (0.5 if result["variant"] == "both" else 0.25)
    assert len(run.report["links"]) == 6 and "slowed beside the others" not in run.stdout
    pairs = {(p["from"], p["to"]): p for p in run.result(variant="peer")["pairs"]}
    assert [key for key, pair in pairs.items() if pair["direct"]] == [(1, 0), (0, 1)]
    assert len(pairs) == 6 and pairs[0, 1]["value"] > 3 * pairs[0, 2]["value"]
    assert max(len(line) for line in run.stdout.splitlines()[:-1]) <= 80


def test_a_shared_link_shows_only_when_all_copy_together(bench):
    options = "--workloads copy --variants h2d --size 256K --time 0.6"
    run = bench.run(options, simulator(3, "shared-link:0", "shared-link:1"))
    first, second, apart = (lane["kept"] for lane in run.report["links"][0]["per_rank"])
    assert min(first, second) < 0.75 and apart == pytest.approx(1, abs=0.01)
    assert "slowed beside the others" in run.prose


def test_a_gpu_that_spoils_copies_is_named(bench):
    run = bench.run("--workloads copy --size 4K --time 0.006", simulator(2, "corrupt-copy:1"), 3)
    assert [[lane["rank"] for lane in r["blamed"]] for r in run.results()] == [[1]] * 13


def test_launch_latency_and_rate_plain_and_from_a_graph(bench):
    run = bench.run("--workloads launch --modes multi --streams 1,2 --time 0.03", simulator(1))
    own = {r["variant"]: r["per_rank"][0]["value"] for r in run.results(streams=1, status="ok")}
    assert own["rate"] == pytest.approx(1 / 250e-6, rel=0.01)
    assert own["graph_rate"] == pytest.approx(100 / (250e-6 + 99 * 5e-6), rel=0.02)
    for variant in "latency", "graph_latency":
        result = run.result(variant=variant, streams=1)
        assert result["latency_us"] == pytest.approx(1e6 / result["value"], rel=1e-4)
    wrong = bench.run(f"--workloads launch {ONE}", simulator(1, "corrupt"), status=3)
    assert wrong.statuses() == {"wrong"}


def test_copy_and_launch_are_opt_in_and_need_a_gpu(bench):
    run = bench.run(f"{VECADD},copy,launch --backend cpu --modes multi --np 1")
    assert run.statuses(workload="copy") == run.statuses(workload="launch") == {"skipped"}


@pytest.mark.parametrize(("refused", "status"), [(1, 0), (2, 0), (7, 4)])
def test_an_algorithm_that_fails_at_launch_is_passed_over(bench, refused, status):
    model = "--model tiny --layers 1 --width 16 --heads 2 --context 4 --vocab 32"
    options = f"{ONE} --workloads matmul,train --variants vendor --shape 32 {model}"
    run = bench.run(options, simulator(1, f"refused-algorithms={refused}"), status)
    assert [r["status"] for r in run.results()] == ["crashed" if status else "ok"] * 2
