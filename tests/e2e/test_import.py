"""gpubench import, on the output of nccl-tests."""

import gzip
import itertools
import json
import os
import re
import tarfile
from collections import Counter
from dataclasses import replace

import pytest
from bench import ROOT
from imports import LAYOUTS, Run, command, figures, imported, reasons

GIB = 1 << 30
PAIR = Run(hosts=("node1", "node2"), gpus=2)
FIELD = ROOT.parent / "shared/field/nccl-tests"
NAMES = {"all_reduce": "allreduce", "all_gather": "allgather"}
PROGRAMS = "all_reduce all_gather reduce_scatter alltoall sendrecv broadcast reduce".split()


def largest(outcome, **settings):
    return outcome.result(size=GIB, in_place=False, **settings)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_collective(bench, layout):
    programs = PROGRAMS + ["gather", "scatter", "hypercube"] * (layout != "2019")
    runs = [Run(program, layout=layout, sizes=(1 << 20, GIB)) for program in programs]
    log = "".join(f"$ mpirun -np 4 ./build/{r.program}_perf -g 1\n{r.text()}" for r in runs)
    done = imported(bench, log)
    assert reasons(done) == [] and done.report["imported"]["runs"] == len(runs)
    for run, size, in_place in itertools.product(runs, (1 << 20, GIB), (False, True)):
        name = NAMES.get(run.program, run.program)
        result = done.result(workload=name, size=size, in_place=in_place)
        assert result["value"] == round(run.busbw(size, in_place), 2)
        assert result["validated"] == (run.wrong_at(size, in_place) is not None)
    assert done.report["imported"]["dated_by"] == ("logs" if layout == "timestamp" else "files")


def test_ids_labels_and_ranks_are_those_of_our_own_runs(bench):
    run = Run(types=("float", "half"), ops=("sum", "max"), sizes=(GIB,), cycles=2)
    done = imported(
        bench, run.text(), "--label", "ticket=OPS-1", "--when", "2026-03-01T02:00+01:00"
    )
    result = done.result(dtype="f16", op="max", in_place=True)
    assert result["id"] == (
        f"allreduce/max/f16/size={GIB}/multi/ranks=4/gpus=4/nodes=1/streams=1/transport=nccl/in-place"
    )
    assert result["label"] == "allreduce max in place f16 1 GiB"
    assert (result["rounds"], result["source"], len(done.results())) == (2, "a.log:1", 8)
    assert done.report["ranks"][1]["device"] == {
        "name": "NVIDIA H100 80GB HBM3",
        "uuid": None,
        "pci": "0000:2b:00.0",
    }
    run = done.report["run"]
    assert (run["when"], run["labels"]) == ("2026-03-01T01:00:00Z", {"ticket": "OPS-1"})
    assert run["software"]["nccl"]["version"] == "2.28.7"


def test_tiny_sizes_take_their_figure_from_the_time_and_huge_times_may_have_exponents(bench):
    run = Run(sizes=(0, 8, 64 * GIB), rate=2)
    assert "e+07" in run.text()
    done = imported(bench, run.text())
    assert done.result(size=8, in_place=False)["value"] == pytest.approx(run.busbw(8), rel=1e-3)
    assert done.result(size=64 * GIB, in_place=False)["value"] == 2
    assert reasons(done) == [("a.log", 14, "the row for 0 bytes has no bandwidth")]


def test_hosts_decide_the_groups(bench):
    sets = ["n10", "n9", "n9 n10", "n10 n9", "n9 n11", "n9 n10 n11", "n9 n10 n12"]
    runs = [
        Run(hosts=hosts.split(), gpus=2, rate=100 - i, sizes=(GIB,)) for i, hosts in enumerate(sets)
    ]
    done = imported(bench, {f"{i}.log": run.text() for i, run in enumerate(runs)})
    rates = [round(run.busbw(GIB), 2) for run in runs]
    assert [r["host"] for r in done.report["ranks"]][::2] == ["n9", "n10", "n11", "n12"]
    nodes, pairs = largest(done, grouping="node"), largest(done, grouping="node-pairs")
    assert [(g["hosts"], g["ranks"], g["value"]) for g in nodes["groups"]] == [
        (["n9"], [0, 1], rates[1]),
        (["n10"], [2, 3], rates[0]),
    ]
    assert [(g["name"], g["samples"], g["source"]) for g in pairs["groups"]] == [
        ("n9 and n10", rates[2:4], "2.log:1"),
        ("n9 and n11", rates[4:5], "4.log:1"),
    ]
    assert (pairs["value"], pairs["nodes"], pairs["ranks"]) == (rates[4], 2, 4)
    wide = done.results(nodes=3, in_place=False)
    assert [(r["value"], r["per_rank"][-1]["host"]) for r in wide] == [
        (rates[5], "n11"),
        (rates[6], "n12"),
    ]


def test_a_gpu_is_one_rank_whatever_its_device_number_and_the_log_s_age(bench):
    alone = Run(pid=1).text().replace("device  1", "device  0").replace("device  2", "device  0")
    old = Run(layout="2019", rate=90).text()
    files = {"a.log": alone, "b.log": old, "c.json": Run(rate=80).as_json(gpus_each=4)}
    done = imported(bench, files, "--workload", "allreduce")
    assert [r["device"]["pci"][5:7] for r in done.report["ranks"] if r["device"]["pci"]] == [
        *("1b", "2b", "3b", "4b")
    ]
    assert len(done.report["ranks"]) == 4 and largest(done)["rounds"] == 3


def test_gpus_that_all_show_bus_0_are_told_apart_by_their_device_numbers(bench):
    log = re.sub(r"0x.b", "0x00", Run(layout="2019").text())
    done = imported(bench, log, "--workload", "allreduce")
    assert [r["device"]["pci"] for r in done.report["ranks"]] == [None] * 4
    assert "1 node: 4 x NVIDIA H100" in done.stdout


def test_split_groups_are_told_apart(bench):
    split = replace(PAIR, groups=2)
    done = imported(bench, split.text() + replace(PAIR, pid=9).text())
    result = largest(done, split={"groups": 2, "ranks": 2, "across_nodes": True})
    assert result["value"] == round(split.busbw(GIB), 2) and len(done.results(size=GIB)) == 4


def test_an_old_log_needs_a_name_that_its_rows_bear_out(bench):
    old = Run(layout="2022").text()
    done = imported(bench, {"all_reduce_perf.log": old}, status=2)
    assert "add --workload NAME (its rows fit allreduce)" in done.stderr
    assert "--workload NAME" in imported(bench, "$ all_gather_perf\n" + old, status=2).stderr
    done = imported(bench, old, "--workload", "alltoall", status=2)
    assert "contradict --workload alltoall" in done.stderr
    assert "use one of allreduce" in imported(bench, old, "--workload", "x", status=2).stderr
    for name in "all_reduce_perf", "all_reduce", "allreduce":
        assert largest(imported(bench, old, "--workload", name))["workload"] == "allreduce"
    two = Run("sendrecv", gpus=2, layout="2022").text()  # allreduce has the same factor on two
    assert "they fit sendrecv" in imported(bench, two, "--workload", "allreduce", status=2).stderr


NCCL = "node2: Test NCCL failure common.cu:401 '{} / '"
ECC = "uncorrectable ECC error encountered"
BOTH = ["node1"] * 2 + ["node2"] * 2


@pytest.mark.parametrize(
    ("lines", "status", "cause", "code", "hosts"),
    [
        ([], "timeout", "cut-short", None, BOTH),
        (
            ["slurmstepd: error: *** JOB 7 CANCELLED AT 2026 ***"],
            "timeout",
            "cut-short",
            None,
            BOTH,
        ),
        (["node1: Test timeout (60s) common.cu:3"], "timeout", "hang", None, BOTH),
        (["srun: error: node2: task 3: Segmentation fault"], "crashed", "crash", None, BOTH),
        ([NCCL.format("remote process exited or")], "crashed", "nccl-error", 6, BOTH),
        ([NCCL.format("unhandled system error")], "crashed", "nccl-setup", 2, BOTH),
        (
            [NCCL.format("remote process exited"), f"node1: Test CUDA failure a.cu:1 '{ECC}'"],
            *("crashed", "ecc", 214, BOTH[:2]),
        ),
        (
            [
                f"node2:7:7 [1] init.cc:9 NCCL WARN Cuda failure '{ECC}'",
                NCCL.format("unhandled cuda error"),
            ],
            *("crashed", "ecc", 214, BOTH[2:]),
        ),
    ],
)
def test_a_run_that_failed_has_its_error_and_no_figure(bench, lines, status, cause, code, hosts):
    after = replace(PAIR, program="alltoall", pid=9)
    done = imported(bench, PAIR.stopped(2, *lines) + after.text())
    result = done.result(workload="allreduce")
    assert (result["status"], result["cause"], result.get("code")) == (status, cause, code)
    assert [b["host"] for b in result["blamed"]] == hosts
    assert all(b.get("code") == (214 if code == 214 else None) for b in result["blamed"])
    assert [r["size"] for r in result["reached"]] == [1 << 10, 1 << 20]
    assert (result["grouping"], result["nodes"], result["ranks"]) == ("node-pairs", 2, 4)
    assert not lines or any(result["what"] in line for line in lines)
    assert done.report["status"] == "failed" and done.statuses(workload="alltoall") == {"ok"}


def test_wrong_numbers_fail_a_run_and_a_missed_minimum_does_not(bench):
    for layout in "2019", "2025":
        done = imported(bench, Run(layout=layout, wrong=3).text(), "--workload", "allreduce")
        assert (done.result()["status"], done.result()["cause"]) == ("wrong", "wrong-result")
    assert imported(bench, Run(wrong=3).as_json()).result()["status"] == "wrong"
    slow = Run().text().replace(" \n#\n", " FAILED\n#\n .. node1 pid 4: Test failure common.cu:9\n")
    assert "FAILED" in slow and imported(bench, slow).report["status"] == "ok"


def test_a_run_that_failed_before_its_devices_blames_only_a_host_that_it_names(bench):
    head = "".join(f"{line}\n" for line in Run().head()[:5])
    error = "node7: Test CUDA failure common.cu:9 'system not yet initialized'\n"
    assert "blamed" not in imported(bench, head).result()
    for log, workload in (head + error, "allreduce"), (error * 2, "unknown"):
        result = imported(bench, log).result(workload=workload, cause="fabric-manager")
        assert [b["host"] for b in result["blamed"]] == ["node7"]


def test_a_damaged_row_is_named_and_the_others_are_kept(bench):
    lines = Run(sizes=(1 << 10, 1 << 20, 1 << 25, 1 << 28, GIB)).lines()
    lines[14] = lines[14][:70]
    lines[15] = lines[15].replace("523.32", "823.32")
    done = imported(bench, "\n".join([*lines[:16], "x" * 70000, *lines[16:]]))
    assert [(line, why.split(":")[0]) for _, line, why in reasons(done)] == [
        (15, "the row for 1048576 bytes is torn"),
        (16, "the row for 33554432 bytes is damaged"),
        (17, "the line is longer than the limit of 64 KiB"),
    ]
    assert {r["size"] for r in done.results()} == {1 << 10, 1 << 28, GIB}
    assert "a.log:16: not used" in done.stderr


def test_jobs_in_one_file_are_read_by_their_tags_and_refused_without(bench):
    runs = [Run(hosts=[host], rate=rate) for host, rate in (("a", 100), ("b", 50))]
    apart = imported(bench, {"a.log": runs[0].text(), "b.log": runs[1].text()})
    for lag in range(16):
        late = [None] * lag + runs[1].lines()
        both = [p for pair in itertools.zip_longest(runs[0].lines(), late) for p in enumerate(pair)]
        tagged = "".join(f"{'ab'[job]}: {line}\n" for job, line in both if line)
        assert figures(imported(bench, tagged, validate=False)) == figures(apart)
        plain = "".join(f"{line}\n" for _, line in both if line)
        assert "mixed with another's" in imported(bench, plain, status=2).stderr


def test_a_script_s_summary_of_each_run_is_not_another_run(bench):
    runs = [Run(rate=100 - i, pid=i) for i in range(3)]
    for shown in [-4], [11, -4]:  # the last row, without and with the headings
        summed = [run.text() + "".join(f"{run.lines()[n]}\n" for n in shown) for run in runs]
        done = imported(bench, Run(pid=9).stopped(1) + "".join(summed))
        assert largest(done)["samples"] == [round(run.busbw(GIB), 2) for run in runs]
        assert len(reasons(done)) == 3 and done.result(size=0)["cause"] == "cut-short"


def test_nul_bytes_never_join_two_runs(bench):
    first, second = Run().text(), Run(hosts=["node2"], rate=50).text()
    assert figures(imported(bench, "\0" * 99 + first + "\0" * 99)) == figures(
        imported(bench, first)
    )
    joined = first[: first.index("  1073741824  ")] + "\0" * 99 + second[second.index("  10737") :]
    assert "lost to NUL bytes" in imported(bench, joined, status=2).stderr


def test_debug_lines_give_the_network_and_the_settings(bench):
    debug = [
        "node1:5:5 [0] NCCL INFO Using network IB",
        "node2:6:6 [0] NCCL INFO Using network Socket",
        "node2:6:6 [0] NCCL INFO NCCL_IB_TIMEOUT set by environment to 22.",
        "node2:6:6 [0] NCCL INFO NCCL_IB_PKEY_SECRET set to hunter2",
    ]
    lines = PAIR.lines()
    done = imported(bench, "\n".join([*lines[:9], *debug, *lines[9:]]))
    network = largest(done)["network"]
    assert (network["name"], network["hosts_on_sockets"]) == ("Socket", ["node2"])
    assert done.report["run"]["environment"] == {"NCCL_IB_TIMEOUT": "22"}


def test_json_gives_what_the_text_gives_and_no_secret(bench):
    text, done = imported(bench, PAIR.text()), imported(bench, PAIR.as_json())
    assert done.report["ranks"] == text.report["ranks"]
    values = {r["id"]: pytest.approx(r["value"], abs=0.005) for r in text.results()}
    assert {r["id"]: r["value"] for r in done.results()} == values
    assert done.report["run"]["environment"] == {"NCCL_IB_HCA": "mlx5"}
    assert done.report["run"]["when"] == "2026-03-01T02:00:00Z"
    cut = imported(bench, PAIR.as_json()[:-200]).result()
    assert (cut["cause"], len(cut["reached"])) == ("cut-short", 2)


def test_a_run_counts_once_however_often_it_is_given(bench):
    copies = {"a.json": PAIR.as_json(2), "b.log": PAIR.text(), "c.log": PAIR.text() * 2}
    done = imported(bench, copies | {"d.log": PAIR.stopped(2)}, "b.log")
    assert figures(done) == figures(imported(bench, PAIR.text())) and len(reasons(done)) == 5
    assert done.report["status"] == "ok"
    # In containers, every run has the same process ids.
    again = {"a.log": PAIR.stopped(0), "b.log": PAIR.text(), "c.log": replace(PAIR, rate=99).text()}
    assert imported(bench, again).report["imported"]["runs"] == 3


def test_folders_are_read_whole_and_no_input_is_replaced(bench):
    logs = bench.directory / "logs"
    (logs / "deep/er").mkdir(parents=True)
    (logs / "deep/er/run.out").write_text(Run().text())
    (logs / "old.gz").write_bytes(gzip.compress(b"x"))
    (logs / "notes.txt").write_text("hello")
    (logs / "loop").symlink_to(logs)
    os.mkfifo(logs / "pipe")
    os.utime(logs / "deep/er/run.out", (0, 1772330400))
    for _ in range(2):
        done = command(bench, "import", "logs", "-o", "logs/report.json")
        report = json.loads((logs / "report.json").read_text())
        assert len(report["imported"]["unused"]) == done.stderr.count("not used") == 4
    assert "logs/old.gz: not used: it is an archive or is compressed; unpack it" in done.stderr
    assert report["run"]["when"] == "2026-03-01T02:00:00Z" and "has no date" in done.prose
    for given in "logs", "logs/deep/er/run.out":
        done = command(bench, "import", given, "-o", "logs/deep/er/run.out", status=2)
        assert "would replace" in done.stderr
    assert (logs / "deep/er/run.out").read_text() == Run().text()
    assert "cannot read nil" in command(bench, "import", "nil", "-o", "x", status=2).stderr


@pytest.mark.parametrize("words", [["accept"], ["report"], ["compare", "out.json"]])
def test_other_commands_point_to_import(bench, words):
    files = {"logs/a.log": Run().text(), "b.json": Run().as_json(), "c.log": "\0\0" + Run().text()}
    imported(bench, files)
    for name in [*files, "logs"]:
        assert "gpubench import" in command(bench, words[0], name, *words[1:], status=2).stderr
    damaged = bench.directory / "damaged.json"
    damaged.write_text("# note\n" + (bench.directory / "out.json").read_text())
    assert "JSON has no comments" in command(bench, *words, damaged, status=2).stderr


def test_nothing_is_called_validated_unless_the_tool_checked_it(bench):
    done = imported(bench, Run(checked=False).text())
    assert {r["validated"] for r in done.results()} == {False}
    for form in "text", "markdown", "html":
        assert "validated" not in command(bench, "report", "out.json", "--format", form).stdout
    for form in "text", "markdown", "html", "junit":
        shown = command(bench, "report", "out.json", "--format", form).stdout
        assert "Imported from nccl-tests: 1 run" in shown


def test_compare_judges_two_imports(bench):
    def verdict(log, status):
        imported(bench, log, validate=False)
        done = command(bench, "compare", "base.json", "out.json", "--format", "json", status=status)
        return Counter(r["verdict"] for r in done.json["results"])

    sizes = [GIB + 4096 * i for i in range(200)]
    base = replace(PAIR, sizes=sizes)
    imported(bench, base.text() + Run("alltoall").stopped(1), output="base.json", validate=False)
    assert verdict(replace(base, rate=99, hosts=("node3", "node4")).text(), 0) == {"same": 400}
    assert verdict(replace(base, rate=75).text(), 1) == {"slower": 400}
    assert verdict("node1: Test CUDA failure a.cu:1 'out of memory'\n", 1) == {"missing": 401}
    imported(bench, base.text().replace("H100", "A100"), validate=False)
    assert "A100" in command(bench, "compare", "base.json", "out.json", status=2).stderr


@pytest.mark.skipif(not FIELD.is_dir(), reason="../shared/field has the real logs, and is absent")
def test_real_logs_are_read_whole_and_their_text_report_is_short(bench):
    with tarfile.open(FIELD / "pairs-17-nodes-troubled.tar.gz") as archive:
        logs = {
            f"{i}.log": archive.extractfile(m).read() for i, m in enumerate(archive) if m.isfile()
        }
    done = imported(bench, logs, validate=False)
    assert (done.report["imported"]["runs"], reasons(done)) == (539, [])
    assert Counter(r["status"] for r in done.results()) == {"ok": 80, "crashed": 21, "timeout": 4}
    assert len(command(bench, "report", "out.json").stdout.splitlines()) < 100
