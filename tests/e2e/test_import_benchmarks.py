"""gpubench import, on the JSON of Google Benchmark and of nvbench."""

import json
import statistics
import struct
import subprocess

import pytest
from imports import Run, command, imported, reasons

# Manual times make the real library report figures that no load on the machine can change.
SOURCE = r"""
#include <benchmark/benchmark.h>
#include <cmath>
#include <cstdlib>
#include <unistd.h>
static void Kernel(benchmark::State &state) {
    static int calls;
    const double scale = atof(getenv("SCALE")) * (1 + calls++ % 3 * 0.002);
    const double seconds = 1e-3 * state.range(0) * scale;
    for (auto _ : state)
        state.SetIterationTime(seconds);
    state.counters["nan"] = NAN;
    state.counters["inf"] = -INFINITY;
    state.counters["tiles"] = 7;
    state.SetComplexityN(state.range(0));
}
BENCHMARK(Kernel)->Arg(1)->Arg(2)->UseManualTime()->Iterations(4)->Complexity();
BENCHMARK(Kernel)->Arg(3)->UseManualTime()->Iterations(4)->Unit(benchmark::kMicrosecond);
BENCHMARK(Kernel)->Arg(4)->UseManualTime()->Iterations(4)->Unit(benchmark::kSecond);
static void Waits(benchmark::State &state) {
    for (auto _ : state)
        usleep(100);
}
BENCHMARK(Waits)->Threads(2)->Iterations(2)->Unit(benchmark::kMillisecond);
static void Fails(benchmark::State &state) { state.SkipWithError("no \"device\""); }
BENCHMARK(Fails);
static void Crashes(benchmark::State &) { _exit(9); }
BENCHMARK(Crashes);
BENCHMARK_MAIN();
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Runs the program above, and gives its JSON."""
    folder = tmp_path_factory.mktemp("benchmark")
    (folder / "b.cc").write_text(SOURCE)
    built = subprocess.run(
        ["g++", "b.cc", "-o", "b", "-lbenchmark", "-lpthread"], cwd=folder, capture_output=True
    )
    if b"benchmark/benchmark.h: No such file" in built.stderr:
        pytest.skip("libbenchmark-dev is not installed")
    assert built.returncode == 0, built.stderr

    def run(names, *flags, scale=1):
        words = ["./b", f"--benchmark_filter={names}", "--benchmark_repetitions=3", *flags]
        words.append("--benchmark_out=out.json")
        subprocess.run(words, cwd=folder, env={"SCALE": str(scale)}, capture_output=True)
        return (folder / "out.json").read_text()

    return run


def verdicts(bench, status):
    done = command(bench, "compare", "base.json", "out.json", "--format", "json", status=status)
    return {r["verdict"] for r in done.json["results"]}


def test_the_real_library(bench, library):
    text = library("Kernel|Waits|Fails")
    done = imported(bench, text)
    assert "NaN" in text and reasons(done) == [] and len(done.results()) == 6
    for milliseconds in 1, 2, 3, 4:
        result = done.result(label=f"Kernel/{milliseconds}/iterations:4/manual_time")
        expected = [1000 / milliseconds / (1 + 0.002 * i) for i in range(3)]
        assert result["samples"] == pytest.approx(expected, rel=1e-5)
        assert result["benchmark"]["counters"] == {"tiles": 7, "nan": None, "inf": None}
    entries = [e for e in json.loads(text)["benchmarks"] if e["name"].endswith("threads:2")]
    waits = done.result(label=entries[0]["name"])
    assert waits["samples"] == pytest.approx([1000 / e["real_time"] for e in entries], rel=1e-5)
    assert done.result(status="crashed")["what"] == 'no "device"'
    assert (done.report["backend"], done.report["imported"]["dated_by"]) == ("cpu", "logs")
    assert not any(r["validated"] for r in done.results())
    assert "Time of one iteration" in command(bench, "report", "out.json").stdout
    assert "gpubench import" in command(bench, "report", "a.log", status=2).stderr

    done = imported(bench, library("Kernel/1/", "--benchmark_report_aggregates_only=true"))
    assert done.result()["samples"] == pytest.approx([1000 / 1.002], rel=1e-5)

    imported(bench, library("Kernel"), output="base.json")
    imported(bench, library("Kernel", scale=1.01))
    assert verdicts(bench, 0) == {"same"}
    imported(bench, library("Kernel", scale=1.4))
    assert verdicts(bench, 1) == {"slower"}
    assert (
        imported(bench, library("Kernel|Crashes")).result(status="timeout")["cause"] == "cut-short"
    )
    assert "missing" in verdicts(bench, 1)


def google(*entries):
    usual = {"run_type": "iteration", "real_time": 5, "cpu_time": 1, "time_unit": "ms"}
    listed = [usual | {"family_index": i} | entry for i, entry in enumerate(entries)]
    return json.dumps({"context": {"num_cpus": 2}, "benchmarks": listed})


def test_any_names_give_distinct_ids(bench):
    names = ["a/b", "a_b", "a%2Fb", "a=b", "a b", "a\nb", "a\tb", "", "é", "<script>", "a", "a"]
    names += ["x" * 5000 + ending for ending in "ab"] + ["a_mean", "a/streams=2"]
    done = imported(bench, google(*({"name": name} for name in names)))
    assert len({r["id"] for r in done.results(value=200)}) == len(names)
    assert "<script>" not in command(bench, "report", "out.json", "--format", "html").stdout


def test_skips_useless_times_copies_and_mixtures(bench):
    first = google(
        {"name": "fine"},
        {"name": "skips", "skipped": True, "skip_message": "needs two GPUs"},
        {"name": "empty", "real_time": 0},
        {"name": "odd", "time_unit": "fortnights"},
    )
    again = google({"name": "fine", "real_time": 4})
    done = imported(bench, {"a.json": first, "b.json": again, "c.json": f" {again}"})
    assert done.result(label="fine")["samples"] == [200, 250] and done.report["status"] == "ok"
    assert done.result(status="skipped")["reason"] == "needs two GPUs"
    assert [path for path, _, _ in reasons(done)] == ["a.json", "a.json", "c.json"]
    done = imported(bench, {"a.json": first, "b.log": Run().text()}, status=2)
    assert "a.json is from Google Benchmark, and b.log from nccl-tests" in done.stderr


def nvbench(seconds, era=2022, device=0, side=None, skip=None):
    """One state, as nvbench's json_printer wrote it in March 2021, later that year, and since."""

    def values(**named):
        if era == 2021.5:
            return {name: {"value": str(value)} for name, value in named.items()}
        return [{"name": n, "value": v if era == 2021 else str(v)} for n, v in named.items()]

    tags = ["nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean"]
    if era < 2022:
        tags = ["Average GPU Time (Cold)", "Average GPU Time (Batch)"]
    found = {tags[0]: values(value=seconds), tags[1]: values(value=seconds / 2)}
    if side:
        found["nv/json/bin:nv/cold/sample_times"] = values(filename=side[0], size=side[1])
    summaries = {
        2021: [{"name": tag, "values": data} for tag, data in found.items()],
        2021.5: found,
        2022: [{"tag": tag, "name": "GPU Time", "data": data} for tag, data in found.items()],
    }
    state = {"device": device, "axis_values": values(T="F32", Elements=1024)}
    state |= {"summaries": None if skip else summaries[era], "is_skipped": bool(skip)}
    state |= {"name": f"Device={device} T=F32 Elements=2^10", "skip_reason": skip or ""}
    states = {state["name"]: state} if era == 2021.5 else [state]
    devices = [{"id": number, "name": "NVIDIA H100 80GB HBM3"} for number in range(2)]
    return json.dumps({"devices": devices, "benchmarks": [{"name": "copy", "states": states}]})


@pytest.mark.parametrize("era", [2021, 2021.5, 2022])
def test_nvbench_of_every_age(bench, era):
    done = imported(bench, nvbench(0.002, era))
    assert {r["label"]: r["samples"] for r in done.results()} == {
        "copy T=F32 Elements=1024": [500],
        "copy T=F32 Elements=1024, batch": [1000],
    }
    assert [r["device"]["name"] for r in done.report["ranks"]] == ["NVIDIA H100 80GB HBM3"]


def test_nvbench_s_side_files_are_samples_only_if_they_are_that_run_s(bench):
    times = [0.001, 0.002, 0.004]
    text = nvbench(statistics.mean(times), side=("/elsewhere/n.json-bin/0.bin", 3))
    files = {"n.json": text, "n.json-bin/0.bin": struct.pack("<3f", *times)}
    done = imported(bench, files)
    assert done.results()[0]["samples"] == [1000, 500, 250] and reasons(done) == []
    done = imported(bench, files | {"n.json-bin/0.bin": struct.pack("<3f", 1, 1, 1)})
    assert done.results()[0]["samples"] == [428.571] and "from another run" in done.stderr
    done = imported(bench, nvbench(0.002, side=("a.log", 3)))
    assert "not one that nvbench would write" in done.stderr


def test_compare_judges_nvbench(bench):
    imported(bench, nvbench(0.002), output="base.json")
    imported(bench, nvbench(0.00202, device=1))
    assert verdicts(bench, 0) == {"same"}
    imported(bench, nvbench(0.0026))
    assert verdicts(bench, 1) == {"slower"}
    assert imported(bench, nvbench(1, skip="Unexpected error: x")).result()["status"] == "crashed"
    assert verdicts(bench, 1) == {"missing"}
    assert imported(bench, nvbench(1, skip="too large")).report["status"] == "ok"
