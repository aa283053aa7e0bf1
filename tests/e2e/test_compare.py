"""compare on made-up reports, and run --baseline on real runs."""

import codecs
import copy
import json
import os
import random
from pathlib import Path

import pytest
from bench import BUILD, GPUBENCH, ROOT, VECADD, mpirun
from synthetic_reports import noisy, report, result, save

CPU = f"--backend cpu {VECADD} --modes multi"


def steady(*values, **settings):
    """A report with a result for each value, whose rounds agree closely."""
    results = [result([v * 0.999, v, v * 1.001], size=(i + 1) << 20) for i, v in enumerate(values)]
    return report(results, **settings)


def scaled(made, factor):
    made = copy.deepcopy(made)
    for each in made["results"]:
        each["value"] *= factor
        each["samples"] = [sample * factor for sample in each["samples"]]
    return made


def compare(bench, *reports, options="--format json", status=0):
    paths = [save(made, bench.directory / f"{i}.json") for i, made in enumerate(reports)]
    return bench.call([GPUBENCH, "compare", *paths, *options.split()], status)


def verdicts(outcome):
    return [each["verdict"] for each in outcome.json["results"]]


TIGHT = [steady(100), steady(100.5), steady(99.5)]
LOOSE = [steady(100), steady(109), steady(91)]


@pytest.mark.parametrize(
    ("baselines", "value", "options", "verdict", "status"),
    [
        (TIGHT, 92, "", "slower", 1),
        (TIGHT, 96, "--strict", "same", 0),
        (TIGHT, 96, "--threshold 2%", "slower", 1),
        (TIGHT, 92, "--threshold 10", "same", 0),
        (TIGHT, 300, "--strict", "faster", 0),
        (LOOSE, 88, "", "inconclusive", 0),
        (LOOSE, 88, "--strict", "inconclusive", 1),
        (LOOSE, 112, "--strict", "inconclusive", 0),
        (LOOSE, 60, "", "slower", 1),
        (TIGHT[:1], 91, "", "inconclusive", 0),
        (TIGHT[:1], 91, "--noise 1", "slower", 1),
        (TIGHT[:1], 80, "", "slower", 1),
    ],
)
def test_verdicts(bench, baselines, value, options, verdict, status):
    options += " --format json"
    (only,) = compare(bench, *baselines, steady(value), options=options, status=status).json[
        "results"
    ]
    assert only["verdict"] == verdict
    assert only["change"] == pytest.approx(value / 100 - 1, abs=0.005)
    assert only["low"] < only["change"] < only["high"]


def test_the_smallest_visible_change_is_where_the_verdict_turns(bench):
    visible = compare(bench, *LOOSE, steady(100)).json["results"][0]
    edge = visible["baseline"] * (1 - visible["smallest_visible"])
    assert verdicts(compare(bench, *LOOSE, steady(edge * 1.01))) == ["inconclusive"]
    assert verdicts(compare(bench, *LOOSE, steady(edge * 0.99), status=1)) == ["slower"]


def test_more_results_widen_each_interval(bench):
    few, many = (compare(bench, steady(*[100] * n), steady(*[100] * n)).json for n in (1, 50))
    assert many["smallest_visible"] > 1.2 * few["smallest_visible"]


def test_a_disturbed_round_neither_fails_a_run_nor_hides_a_regression(bench):
    disturbed = report([result([40, 60, 99], size=1 << 20)])
    assert verdicts(compare(bench, *TIGHT, disturbed)) == ["inconclusive"]
    assert verdicts(compare(bench, *TIGHT[:2], disturbed, steady(70), status=1)) == ["slower"]


def test_a_noisy_result_does_not_blind_the_quiet_ones(bench):
    baselines = [steady(v, 100 + d, 100 - d, 100 + d) for v, d in ((70, 0), (100, 0.5), (130, 1))]
    outcome = compare(bench, *baselines, steady(75, 90, 100, 100), status=1)
    assert verdicts(outcome) == ["inconclusive", "slower", "same", "same"]


def test_seeded_noise_gives_few_false_alarms_and_few_misses(bench):
    rng = random.Random(1)

    def failures(noise, first):
        trials = ([noisy(rng, 20, noise, f) for f in (1, 1, 1, first)] for _ in range(40))
        return sum(compare(bench, *reports, status=None).status for reports in trials)

    assert failures(0.06, 1) <= 2
    assert failures(0.01, 0.92) >= 39


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (None, "missing"),
        ({"status": "skipped"}, "missing"),
        ({"status": "timeout"}, "missing"),
        ({"status": "wrong"}, "wrong"),
    ],
)
def test_a_result_that_is_lost_fails(bench, change, verdict):
    current = steady(100, 100)
    lost = current["results"].pop()
    if change:
        current["results"].append(lost | change | {"reason": "why", "value": None, "samples": []})
    assert verdicts(compare(bench, steady(100, 100), current, status=1)) == ["same", verdict]


def test_new_and_long_gone_results_pass_but_nothing_in_common_does_not(bench):
    assert verdicts(compare(bench, steady(100), steady(100, 1))) == ["same", "new"]
    baselines = [steady(100, 100, day=1), steady(100, day=2), steady(100, day=3)]
    assert verdicts(compare(bench, *baselines[::-1], steady(100))) == ["same", "unmatched"]
    other = report([result([100.0], size=4)], ranks=2)
    outcome = compare(bench, steady(100), other, options="--allow-different-hardware", status=1)
    assert "nothing to compare" in outcome.stdout


@pytest.mark.parametrize("what", ["model", "count", "backend"])
def test_other_hardware_is_refused_unless_asked_for(bench, what):
    current = steady(100, ranks=1 + (what == "count"))
    if what == "model":
        current["ranks"][0]["device"]["name"] = "Another GPU"
    if what == "backend":
        current["backend"] = "cpu"
        only = current["results"][0]
        only["id"] = only["id"].replace("gpus=1", "cores=1/threads=1")
    refusal = compare(bench, steady(100), current, status=2)
    assert "1 x Synthetic GPU" in refusal.stderr and refusal.stdout == ""
    allowed = compare(bench, steady(100), current, options="--allow-different-hardware")
    assert "PASS: 1 same" in allowed.stdout and "Changed: hardware" in allowed.stdout


def test_changes_are_shown_and_so_is_an_untested_nccl(bench):
    current = steady(100)
    current["run"]["software"]["nccl"]["version"] = "2.30.7"
    current["run"]["options"] = {"time": "2"}
    current["run"]["environment"] = {"NCCL_ALGO": "Ring", "SLURM_JOB_ID": "7"}
    prose = compare(bench, *TIGHT, current, options="").prose
    for words in ("NCCL, from 2.28.9 to 2.30.7", "--time, from 0.6 to 2", "from unset to Ring"):
        assert prose.count(words) == 1
    assert "NCCL not tested" in prose and "SLURM" not in prose and "driver" not in prose
    collective = report([result([100.0], "allreduce")])
    assert "not tested" not in compare(bench, collective, collective, options="").stdout


def test_a_folder_holds_the_baselines_and_perhaps_the_current_report(bench):
    folder = bench.directory / "results"
    paths = [save(made, folder / f"{i}.json") for i, made in enumerate([*TIGHT, steady(92)])]
    (folder / "notes.txt").write_text("not a report")
    words = [GPUBENCH, "compare", folder, paths[0], paths[3]]
    assert "FAIL: 1 slower" in bench.call([*words, "-o", "verdict.json"], 1).stdout
    assert len(json.loads((bench.directory / "verdict.json").read_text())["baselines"]) == 3
    for path in (paths[1], paths[3]):
        before = path.read_text()
        assert "would replace" in bench.call([*words, "-o", path], 2).stderr
        assert path.read_text() == before
    (bench.directory / "empty").mkdir()
    assert "holds no report" in bench.call([GPUBENCH, "compare", "empty", paths[0]], 2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_an_edited_baseline_reads_the_same(bench, encoding):
    plain = compare(bench, steady(100.5, 7), steady(80.25, 7), options="", status=1)
    text = json.dumps(steady(100.5, 7), indent=2, sort_keys=True).replace("\n", "\r\n")
    (bench.directory / "0.json").write_bytes(codecs.encode(text, encoding))
    edited = bench.call([GPUBENCH, "compare", "0.json", "1.json"], 1, {"LC_ALL": "de_DE.UTF-8"})
    assert edited.stdout == plain.stdout


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"schema_version": 1', '"schema_version": 2', "use a newer gpubench"),
        ('"schema_version"', '"version"', "not a gpubench report"),
        ('"value": 100', '"value": "100"', "results[0].value must be a number"),
        ('"value": 100', '"value": 0', "results[0].value must be a number"),
        ('"value": 100', '"valeu": 100', "results[0].value is missing"),
        ('"value": 100', '"value": 100,5', "b.json:1:"),
        ('"status": "ok", "reason"', '"status": "OK", "reason"', "must be one of ok, skipped"),
        ("size=2097152/", "size=1048576/", "results[1].id is that of an earlier result"),
    ],
)
def test_a_broken_baseline_is_refused_with_the_cause(bench, old, new, words):
    good = save(steady(100, 50), bench.directory / "a.json")
    (bench.directory / "b.json").write_text(good.read_text().replace(old, new))
    outcome = bench.call([GPUBENCH, "compare", "b.json", good], 2)
    assert words in outcome.stderr and outcome.stderr.count("\n") == 1 and outcome.stdout == ""


def test_a_file_beyond_the_limit_is_refused(bench):
    huge = save({}, bench.directory / "huge.json")
    os.truncate(huge, 1 << 36)
    assert "limit of 1 GiB" in bench.call([GPUBENCH, "compare", huge, huge], 2).stderr


def test_run_repeats_a_baseline_and_measures_a_suspect_three_times(bench):
    first = bench.run(f"{CPU} --np 2").report
    baseline = scaled(first, 1e-12)
    baseline["results"][1] = scaled(first, 1e12)["results"][1]
    run = bench.run(["--baseline", save(baseline, bench.directory / "b.json")], status=1)
    assert [r["id"] for r in run.results()] == [r["id"] for r in first["results"]]
    fast, slow = run.report["regression"]["results"]
    assert fast["verdict"] == "faster" and "measurements" not in fast
    assert slow["verdict"] == "slower" and len(slow["measurements"]) == 3
    assert run.results()[1]["value"] == sorted(slow["measurements"])[1]
    assert "FAIL: 1 slower, 1 faster" in run.stdout
    junit = bench.call([GPUBENCH, "report", bench.report_path, "--format", "junit"]).stdout
    assert 'tests="2" failures="1"' in junit


def test_run_takes_the_baselines_sizes_in_place_of_its_defaults(bench):
    options = "--backend cpu --np 1 --workloads vecadd --modes multi --time 0.015"
    baseline = scaled(bench.run(f"{options} --size 12K,20K").report, 1e-12)
    del baseline["run"]["options"]["size"]
    path = save(baseline, bench.directory / "b.json")
    run = bench.run(["--baseline", path])
    assert sorted(r["size"] for r in run.results()) == [12288, 20480]
    assert run.report["regression"]["verdict"] == "pass"

    before = path.read_text()
    assert "would replace" in bench.run(["--baseline", path, "-o", path], status=2).stderr
    assert path.read_text() == before
    gpus = save(steady(100), bench.directory / "gpus.json")
    refusal = bench.run(["--baseline", gpus, "--backend", "cpu"], under=mpirun(2), status=2)
    assert refusal.stderr.count("--allow-different-hardware") == 1


def test_the_machines_ci_job_keeps_baselines_from_passing_runs_only(bench):
    def gate(status, **settings):
        words = ["bash", ROOT / "examples/ci/machine.sh", *f"{CPU} --np 1 --threshold 99".split()]
        return bench.call(words, status, {"PATH": f"{BUILD}:{os.environ['PATH']}"} | settings)

    folder = bench.directory / "gpubench-baselines"
    assert "no baselines" in gate(2).stderr
    gate(0, RECORD="true")
    assert len(list(folder.iterdir())) == 4
    for path in folder.iterdir():
        save(scaled(json.loads(path.read_text()), 1e15), path)
    gate(1, RECORD="true")
    assert len(list(folder.iterdir())) == 4
    assert "**FAIL: 1 slower**" in (bench.directory / "gpubench-out/summary.md").read_text()
    assert "<failure" in (bench.directory / "gpubench-out/junit.xml").read_text()


@pytest.mark.parametrize("rounds", [[1, 1, 10], [50, 50, 75], [70, 70, 84], [92, 92, 95.5]])
def test_an_uneven_loss_is_still_a_loss(bench, rounds):
    same = [steady(100)] * 3
    run = compare(bench, *same, report([result(rounds, size=1 << 20)]), status=1)
    assert verdicts(run) == ["slower"]


def test_what_could_be_seen_is_more_than_what_passed(bench):
    (judged,) = compare(bench, *TIGHT, report([result([60, 60, 99], size=1 << 20)])).json["results"]
    assert judged["verdict"] == "inconclusive" and judged["smallest_visible"] > -judged["change"]


def test_a_glob_does_not_make_the_current_report_its_own_baseline(bench):
    paths = [save(r, bench.directory / f"{i}.json") for i, r in enumerate([*TIGHT, steady(85)])]
    bench.call([GPUBENCH, "compare", *paths, paths[-1]], 1)


def test_a_baselines_micro_batch_is_kept(bench):
    model = "--layers 1 --width 8 --heads 1 --context 8 --vocab 256"
    options = f"--backend cpu --np 1 --modes multi --workloads train {model} --time 0.003"
    made = bench.run(f"{options} --micro-batch 2").report
    del made["run"]["options"]["micro-batch"]  # as if memory had chosen it
    baseline = save(made, bench.directory / "baseline.json")
    assert bench.run(f"--baseline {baseline} --noise 90").result()["micro_batch"] == 2


def test_each_type_keeps_its_own_micro_batch(bench):
    model = "--layers 1 --width 8 --heads 1 --context 8 --vocab 256"
    options = f"--backend cpu --np 1 --modes multi --workloads train {model} --time 0.003"
    made = bench.run(f"{options} --micro-batch 2").report
    del made["run"]["options"]["micro-batch"]
    (own,) = made["results"]
    made["results"].append(
        own | {"id": own["id"].replace("/f32/", "/bf16/"), "dtype": "bf16", "micro_batch": 4}
    )
    baseline = save(made, bench.directory / "baseline.json")
    # The gate fails, since this run has no result in bf16.
    assert bench.run(f"--baseline {baseline} --noise 90", status=1).result()["micro_batch"] == 2


def break_run(chance, made):
    """Changes the report in one of the ways in which a run goes wrong."""
    way, victim = chance.randrange(5), chance.choice(made["results"])
    if way == 0:  # killed after one round of three
        made["status"] = "incomplete"
        for each in made["results"]:
            each |= {"samples": [each["value"]], "rounds": 1}
    elif way == 1:
        made["status"] = chance.choice(["failed", "incomplete"])
    elif way == 2:
        made["results"].remove(victim)
    else:
        status = chance.choice(["crashed", "timeout", "wrong", "skipped"])
        victim |= {"status": status, "reason": "it failed.", "value": None, "samples": []}
    return made


@pytest.mark.parametrize("seed", range(40))
def test_no_broken_or_unfinished_run_passes(bench, seed):
    chance = random.Random(seed)
    values = [chance.uniform(10, 1000) for _ in range(chance.randint(2, 6))]
    baselines = [steady(*values, day=i + 1) for i in range(chance.randint(1, 4))]
    current = scaled(steady(*values, day=9), chance.uniform(1, 1.5))
    options = chance.choice(["", "--strict", "--threshold 50"])
    compare(bench, *baselines, current, options=options)
    compare(bench, *baselines, break_run(chance, current), options=options, status=1)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"regression": {"verdict": "fail"}}, "it failed against its own baselines"),
        ({"status": "failed"}, "its run had a failure"),
        ({"status": "incomplete"}, "its run did not finish"),
    ],
)
def test_a_run_that_proves_nothing_is_no_baseline(bench, change, reason):
    slow, current = steady(70, day=2) | change, steady(70.1, day=3)
    answer = compare(bench, steady(100), slow, current, status=1).json
    assert [(Path(each["path"]).name, each["reason"]) for each in answer["left_out"]] == [
        ("1.json", reason)
    ]
    assert reason in compare(bench, slow, current, status=2).stderr


def test_a_copy_of_the_current_report_is_no_baseline(bench):
    slow = steady(70, day=2)
    assert "is a copy" in compare(bench, steady(100), slow, slow, options="", status=1).prose
    assert "this shows nothing" in compare(bench, slow, slow, options="").prose
    (bench.directory / "kept").mkdir()
    save(slow, bench.directory / "kept/copy.json")
    assert "is a copy" in bench.call([GPUBENCH, "compare", "kept", "1.json"], 2).stderr


def test_figures_of_different_nccl_algorithms_are_not_compared(bench):
    current = steady(100, 70, day=2)
    current["results"][1]["algorithm"] = "Ring"
    assert verdicts(compare(bench, steady(100, 100), current)) == ["same", "new"]
