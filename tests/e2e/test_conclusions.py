"""The first screen of real runs. The unit tests try its rules on made-up samples."""

import html
import re

import synthetic_reports
from bench import GPUBENCH, ROOT, simulator


def conclusions(text):
    return " ".join(text.split("\nConclusions\n")[1].split())


def page_of(bench, report):
    return html.unescape(bench.call([GPUBENCH, "report", report, "--format", "html"]).stdout)


def test_a_slow_gpu_is_named_last_and_on_top_of_the_page(bench):
    options = "--workloads matmul --variants vendor --modes multi --shape 64 --time 0.3"
    run = bench.run(options, simulator(4, "slow=8:2"))
    gpu = f"GPU {run.report['ranks'][2]['device']['pci']} (rank 2 on"
    assert conclusions(run.stdout).count(gpu) == conclusions(run.stdout).count("(rank ") == 1
    assert gpu in page_of(bench, bench.report_path).split("</header>")[0]


def test_mps_settings_share_one_baseline_and_one_chart(bench):
    options = "--workloads matmul --variants vendor --shape 16 --share 2,4 --modes multi,mps"
    run = bench.run(f"{options} --mps-thread-percentage 25,100 --time 0.015", simulator(1))
    shared = [entry for entry in run.report["scaling"] if entry["ranks"] > 1]
    assert len(shared) == 6
    assert {entry["baseline"] for entry in shared} == {run.result(mode="multi", ranks=1)["id"]}
    best = max(run.results(mode="mps", ranks=2) + run.results(mode="mps", ranks=4), key=rate)
    setting = f"{best['ranks']} ranks on 1 GPU with --mps-thread-percentage "
    setting += f"{best['mps']['thread_percentage']}:"
    page = page_of(bench, bench.report_path)
    assert setting in conclusions(run.stdout) and setting in page.split("</header>")[0]
    assert len(re.findall("<figcaption>[^<]*sharing one GPU", page)) == 1


def rate(result):
    return result["value"]


def test_training_rows_can_be_told_apart(bench):
    model = "--model tiny --layers 1 --width 16 --heads 2 --context 4 --vocab 32"
    options = f"--workloads train {model} --modes multi --ranks 2 --share 2 --time 0.006"
    table = bench.run(options, simulator(2)).stdout.split("Where does a step")[1]
    assert set(re.findall(r"^ multi +2 +(\d) +16 ", table, re.M)) == {"1", "2"}


def test_a_noisy_report_of_the_first_release_is_not_called_the_same(bench):
    report = ROOT / "tests/data/noisy-cpu-4b29bf0.json"
    assert '"same"' in report.read_text()
    text = bench.call([GPUBENCH, "report", report]).stdout
    assert "too noisy to tell which mode is fastest" in conclusions(text)
    assert "no difference" not in text.lower() + page_of(bench, report)


def test_a_narrow_link_is_a_slow_gpu_and_not_a_shared_one(bench):
    options = "--workloads copy --variants h2d --size 256K --time 0.15"
    run = bench.run(options, simulator(3, "narrow-pcie:1"))
    assert conclusions(run.stdout).count("(rank ") == conclusions(run.stdout).count("(rank 1 ") == 1
    assert run.report["links"][0]["kept"] > 0.95 and "slowed beside" not in run.prose


def test_ranks_that_were_packed_on_purpose_are_not_the_jobs(bench):
    run = bench.run("--workloads vecadd --size 4K --time 0.006", simulator(2))
    assert run.results(ranks=4) and "have to share" not in conclusions(run.stdout)


def test_after_a_crash_the_conclusions_name_it_and_say_what_they_cover(bench):
    options = "--workloads vecadd --size 4K --modes multi,single --time 0.006"
    said = conclusions(bench.run(options, simulator(2, "crash:1"), 4).stdout)
    assert "crashed or hung, first on rank 1" in said and "Mode: With one rank," in said


def test_a_saved_acceptance_gives_its_reasons_and_no_conclusions(bench):
    words = [GPUBENCH, "accept", "--tests", "memory", "--time", 0.006, "-o", "accept.json"]
    live = bench.call([*simulator(2, "corrupt:1"), *words], 3).stdout
    saved = bench.call([GPUBENCH, "report", "accept.json"]).stdout
    assert "wrong-result" in saved and saved.endswith(live[live.index("\nFAIL ") :])
    assert "Conclusions" not in saved


def test_an_unknown_workload_with_a_transport_is_compute_work_and_its_remark_is_shown(bench):
    results = []
    for ranks, value in ((2, 1000.0), (4, 1900.0)):
        made = synthetic_reports.result([value] * 3, "blend", ranks=ranks, extra="/transport=nccl")
        results.append(made | {"transport": "nccl", "unit": "GFLOP/s", "shape": [8, 8, 8]})
    results[1]["remark"] = "Half of it is hidden."
    report = synthetic_reports.report(results, ranks=4)
    scaled = {
        key: results[1][key] for key in ("id", "workload", "mode", "ranks", "gpus", "streams")
    }
    figures = {"speedup": 1.9, "efficiency": 0.95, "gain": None, "bandwidth_kept": None}
    report["scaling"] = [scaled | figures | {"baseline": results[0]["id"]}]
    path = synthetic_reports.save(report, bench.report_path)

    text = bench.call([GPUBENCH, "report", path]).stdout
    markdown = bench.call([GPUBENCH, "report", path, "--format", "markdown"]).stdout
    assert "Collectives" not in text
    for said in (conclusions(text), markdown, page_of(bench, path)):
        assert "4 GPUs give 1.9 times the rate of 2 GPUs (95% efficiency)" in said
        assert "Remark: blend 1024 MiB, multi, 4 ranks, nccl: Half of it is hidden." in said
        assert said.count("Remark") == 1
