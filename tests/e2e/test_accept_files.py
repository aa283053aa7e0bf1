"""accept on saved reports: criteria, formats and bad usage."""

import csv
import io
import json
import os
from xml.etree import ElementTree

import pytest
from bench import BUILD, GPUBENCH, ROOT, mpirun
from fleets import UNLISTED, Fleet
from histories import recorded
from verdicts import accept, found, gpu, letters, notes, only


def test_written_criteria_pass_their_run_and_fail_a_worse_one(bench):
    writing = ["--write-criteria", "site.json"]
    accept(bench, Fleet(4, model=UNLISTED).run(), options=writing, status=0)
    criteria = json.loads((bench.directory / "site.json").read_text())
    assert (criteria["gpus_per_node"], criteria["versions"]["driver"]) == (8, "580.65.06")
    assert found(accept(bench, Fleet(2, model=UNLISTED, seed=1).run(), criteria=criteria)) == set()

    fleet = Fleet(1, gpus=7, model=UNLISTED)
    fleet.speeds |= {("memory", rank): 0.85 for rank in range(7)}
    fleet.report["nodes"][0]["versions"]["driver"] = "570.1"
    verdict = accept(bench, fleet.run(2), criteria=criteria, options=writing, status=1)
    assert {p[2] for p in found(verdict)} == {"below-floor", "gpu-count", "port-count", "version"}
    assert "(allreduce) was not applied" in notes(verdict)
    assert json.loads((bench.directory / "site.json").read_text()) == criteria
    assert (
        only(accept(bench, Fleet(1, 1).run(), criteria={"model": ["A", "B"]}))["cause"] == "model"
    )


def run_with(criteria, nodes=2, day=1):
    fleet = Fleet(nodes)
    fleet.report["run"]["when"] = f"2026-01-{day:02}T00:00:00Z"
    fleet.report["accept"] |= {"tests": ["health", "memory"], "criteria": criteria}
    fleet.run()
    return fleet


def test_saved_reports_are_judged_by_the_criteria_of_their_runs(bench):
    strict = {"floors": [{"test": "memory", "min": 1e9}]}
    first = run_with(strict)
    for reports in (
        [first.report],
        first.node_reports(),
        [first.report, run_with(None, 2, 2).report],
    ):
        verdict = accept(bench, *reports, status=1)
        assert letters(verdict) == "FF" and "run of 2026-01-01T00:00:00Z applied" in notes(verdict)
    assert "not by the other criteria" in notes(accept(bench, first.report, criteria={}, status=0))

    # As in the run itself, a floor does not require a test that --tests left out.
    mild = {"floors": [{"test": "matmul", "min": 1}], "tolerate": ["sockets"]}
    writing = ["--write-criteria", "new.json"]
    accept(bench, first.report, run_with(mild, 2, 2).report, options=writing, status=0)
    assert json.loads((bench.directory / "new.json").read_text())["tolerate"] == ["sockets"]
    mixed = accept(bench, first.report, run_with(mild, 1, 2).report)
    assert "node1 and node2 were tested with different ones" in notes(mixed)


def test_a_verdict_that_is_better_than_the_saved_one_warns_in_every_format(bench):
    fleet = run_with(None)  # the first release did not save its criteria
    report = recorded(fleet.report, node2="FAIL")
    assert [node.get("saved_verdict") for node in accept(bench, report)["nodes"]] == [None, "FAIL"]
    for form in "text", "markdown", "html", "csv", "junit", "prometheus":
        run = accept(bench, report, form=form, status=0)
        words = "better than saved" if form == "prometheus" else "which is FAIL for node2"
        assert words in " ".join(run.stdout.split()), form
        assert ("FAIL for node2" in run.stderr) == (form != "text")

    own = fleet.node_reports()
    own[1]["accept"] = own[1]["accept"] | {"verdict": "FAIL"}
    assert accept(bench, *own)["nodes"][1]["saved_verdict"] == "FAIL"
    report = recorded(fleet.report)
    assert "Warning" not in accept(bench, report, form="text").stdout
    report["acceptance"]["verdict"] = "FAIL"
    assert "FAIL for the cluster" in accept(bench, report, form="text").prose


def test_the_batch_script_drains_by_the_criteria_after_mpi_has_died(bench):
    fleet = run_with({"versions": {"driver": "580.65.06"}})
    fleet.node("node2")["versions"]["driver"] = "570.1"
    for number, report in enumerate(fleet.node_reports()):
        (bench.directory / f"own-{number}.json").write_text(json.dumps(report))
    srun = bench.directory / "srun"
    srun.write_text("#!/bin/sh\ncp own-*.json accept-7/nodes\nexit 9\n")
    srun.chmod(0o755)
    env = {"SLURM_JOB_ID": "7", "PATH": f"{bench.directory}:{BUILD}:{os.environ['PATH']}"}
    options = "--criteria site.json --burn 1m --format csv --backend=cuda".split()
    run = bench.call(["bash", ROOT / "examples/slurm/accept.sbatch", *options], 9, env)
    assert run.stdout.startswith("host,check,") and run.stdout.endswith("nodename=node2\n")


def test_a_gpu_is_named_once_and_rows_of_two_runs_differ(bench):
    first, retest = Fleet(4), Fleet(2)
    retest.report["run"]["when"] = "2026-01-02T00:00:00Z"
    pci = gpu(first.node("node4"))["pci"]
    first.node("node4")["findings"] = [
        {
            "severity": "error",
            "cause": cause,
            "pci": pci,
            "evidence": f"GPU {pci}{rest}",
            "fix": "x",
        }
        for cause, rest in [("wrong-result", ": in a kernel"), ("row-remap-pending", " has a row")]
    ]
    reports = first.run(), retest.run()
    for form in "markdown", "csv", "text":
        shown = accept(bench, *reports, form=form).prose
        assert "in a kernel" in shown and "it has a row" in shown and f"{pci}: in" not in shown
    assert "cluster allreduce, 2 nodes" in shown and "cluster allreduce, 4 nodes" in shown


def test_a_pasted_name_means_what_it_looks_like(bench):
    pasted = UNLISTED.replace(" ", "\u00a0") + " "
    assert "\u00a0" in pasted
    criteria = {"model": pasted, "versions": {"driver": [" 580.65.06", ""]}}
    criteria["floors"] = [{"test": "memory", "min": 1e9, "model": pasted}]
    verdict = accept(bench, Fleet(1, model=UNLISTED).run(2), criteria=criteria)
    assert {problem[2] for problem in found(verdict)} == {"below-floor"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"gpus_per_nod": 8}', 'unknown key "gpus_per_nod"; did you mean "gpus_per_node"?'),
        ('{"floors": [{"test": "h2d", "mni": 4}]}', 'floors[0] has the unknown key "mni"; did'),
        ('{"floors": [{"test": "matmull", "min": 4}]}', 'did you mean "matmul"?'),
        ('{"floors": [{"test": "matmul"}]}', 'floors[0] lacks "min"'),
        ('{"floors": [{"test": "h2d", "min": "40"}]}', "floors[0].min must be a number"),
        ('{"floors": [{"test": "matmul", "min": 6, "unit": "TFLOP/s"}]}', 'must be "GFLOP/s"'),
        ('{"versions": {"drivr": "580"}}', 'did you mean "driver"?'),
        ('{"versions": {"cuda": 13.0}}', "versions.cuda must be a string"),
        ('{"tolerate": ["wrong-result"]}', 'tolerate[0] cannot be "wrong-result"'),
        ('{"outlier_percent": 0.1}', "a percentage from 1 to 99"),
        ('{"schema_version": 2, "new": 1}', "use a newer gpubench"),
        ('{\r\n  "model": "A",\r\n}', "site.json:"),
        ("[]", "must be an object"),
    ],
)
def test_a_mistake_in_the_criteria_is_named(bench, text, message):
    (bench.directory / "site.json").write_text(text)
    run = bench.call([GPUBENCH, "accept", "--criteria", "site.json", "none.json"], 2)
    assert message in run.stderr and run.stdout == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_criteria_from_windows_mean_the_same(bench, encoding):
    criteria = {"floors": [{"min": 60.5, "test": "d2h"}], "gpus_per_node": [4, 8]}
    text = json.dumps(criteria, indent=2).replace("\n", "\r\n")
    (bench.directory / "site.json").write_bytes(text.encode(encoding))
    report = Fleet(1).run()
    verdict = accept(bench, report, options=["--criteria", "site.json"], status=1)
    assert verdict == accept(bench, report, criteria=criteria)


def test_every_format_carries_the_verdict_and_keeps_names_text(bench):
    host = '=<b>"x",y'
    fleet = Fleet(3)
    gpu(fleet.report["nodes"][1])["xids"] = [48, 79]
    fleet.report["nodes"][2]["unwatched"] = "no NVML"
    report = json.loads(json.dumps(fleet.run()).replace('"node2"', json.dumps(host)))

    def shown(form):
        return accept(bench, report, form=form, options=["--failed-nodes", "f"], status=1).stdout

    cases = list(ElementTree.fromstring(shown("junit")).iter("testcase"))
    assert sum(case.find("failure") is not None for case in cases) == 3
    assert len({(case.get("classname"), case.get("name")) for case in cases}) == len(cases)
    rows = [row for row in csv.DictReader(io.StringIO(shown("csv"))) if row["check"] == "node"]
    assert sorted(row["verdict"] for row in rows) == ["FAIL", "PASS", "UNTESTED"]
    assert not any(row["host"].startswith("=") for row in rows)
    assert "<b>" not in shown("html") and "GPU-0000000d" in shown("markdown")
    text = shown("text")
    assert "PASS      node1\n" in text and "GPU 0000:68:00.0 (GPU-0000000d)" in text
    assert text.endswith("FAIL: of 3 nodes, 1 passed, 1 failed and 1 was not fully tested.\n")
    assert (bench.directory / "f").read_text() == '=<b>"x"?y\n'


@pytest.mark.parametrize(
    "mistake", ["--tpyo", "--criteria none.json", "none.json", "--size 4K,8K", "--np 2"]
)
def test_a_usage_error_leaves_the_file_of_failed_nodes(bench, mistake):
    hosts = bench.directory / "hosts"
    hosts.write_text("node1\n")
    before = hosts.stat().st_mtime_ns
    words = [GPUBENCH, "accept", "--failed-nodes", "hosts", *mistake.split()]
    bench.call([*mpirun(1), *words] if "--np" in mistake else words, 2)
    assert (hosts.read_text(), hosts.stat().st_mtime_ns) == ("node1\n", before)


@pytest.mark.parametrize(
    ("options", "env"),
    [("-o absent/report.json", {}), ("--np 2", {"GPUBENCH_MPIRUN": "false"})],
)
def test_a_run_without_a_verdict_leaves_no_earlier_list_of_failed_nodes(bench, options, env):
    (bench.directory / "failed").write_text("node1\n")
    words = [GPUBENCH, "accept", "--backend", "cpu", "--failed-nodes", "failed", *options.split()]
    bench.call(words, 5, env)
    assert not (bench.directory / "failed").exists()


def test_bad_usage_is_refused_and_loses_nothing(bench):
    report = Fleet(1).run()
    for options, message in [
        (["--failed-nodes", "saved-0.json"], "which is an input"),
        (["--failed-nodes", "same", "-o", "same"], "two outputs"),
        (["--burn", "1m"], "--burn is for a live test"),
        (["--backend", "cpu"], "comes from GPUs"),
    ]:
        assert message in accept(bench, report, options=options, status=2, form="text").stderr
    assert json.loads((bench.directory / "saved-0.json").read_text()) == report
    on_cpu = accept(bench, report | {"backend": "cpu"}, status=2, form="text")
    assert "says nothing of GPUs" in on_cpu.stderr
    launched = bench.call([*mpirun(2), GPUBENCH, "accept", "saved-0.json"], 2)
    assert launched.stderr.count("need no launcher") == 1
