"""gpubench report over nightly reports: verdicts by night, in every format."""

import csv
import html
import io
import json
import re
import shutil
from xml.etree import ElementTree

import pytest
import synthetic_reports
from bench import GPUBENCH, ROOT
from fleets import failure
from histories import metrics, recorded, save, save_nights, show, strips
from nights import Nightly, date_of, time_of

OLD = ROOT / "tests/data/release-4b29bf0"


def small(nodes=4):
    return Nightly(nodes, ["memory"], gpus=2)


def slow_night(fleet, night, minutes=0):
    """node2 is slow, twice."""
    fleet.factors["memory", 2] = 0.7
    fleet.night(night, minutes)
    fleet.measure("memory")
    fleet.factors.clear()
    return json.loads(json.dumps(fleet.report))


def test_nodes_come_and_go_and_an_absent_one_never_passes(bench):
    fleet, absent = small(), {0: ["node4"], 1: ["node4"], 4: ["node1"]}
    for night in 0, 1, 3, 4:
        report = fleet.night(night, absent=absent.get(night, ()))
        save(bench, recorded(report, node3="FAIL" if night > 2 else "PASS"), night)
    text = show(bench)
    expected = {"node3": ".. FF", "node1": ".. . ", "node2": ".. ..", "node4": "   .."}
    assert list(strips(text).items()) == list(expected.items())
    assert text.prose.startswith("2026-01-05: of 4 nodes, 2 passed, 1 failed, 1 absent.")
    assert strips(show(bench, "markdown")) == expected
    tips = re.findall(r"<title>(node1, .*?)</title>", show(bench, "html").stdout)
    assert tips == ["node1, 2026-01-01 to 2026-01-02: passed", "node1, 2026-01-04: passed"]
    found = metrics(show(bench, "prometheus"))
    assert found['gpubench_node_verdict{host="node1",verdict="pass"}'] == 0
    assert found['gpubench_node_verdict{host="node2",verdict="pass"}'] == 1
    assert found['gpubench_node_verdict{host="node3",verdict="fail"}'] == 1
    assert found['gpubench_node_absent_nights{host="node1"}'] == 1
    time = 'gpubench_node_newest_evidence_time_seconds{host="node%d"}'
    assert found[time % 2] - found[time % 1] == 24 * 3600


def test_a_node_that_has_left_is_last_and_has_no_metrics(bench):
    fleet = small()
    save(bench, recorded(fleet.night(0), node1="FAIL"), 0)
    save(bench, recorded(fleet.night(40, absent=["node1"])), 40)
    assert list(strips(show(bench)))[-1] == "node1"
    assert "of 3 nodes, 3 passed, 0 failed." in show(bench).prose
    assert '"node1"' not in show(bench, "prometheus", "nights", "--newest").stdout
    of_node1 = [s for s in metrics(show(bench, "prometheus")) if '"node1"' in s]
    assert of_node1 and all('report="nights/0.json"' in s for s in of_node1)


def test_the_recorded_verdict_stands_until_criteria_are_given(bench):
    fleet = small()
    save(bench, recorded(slow_night(fleet, 0)), 0)
    save(bench, slow_night(fleet, 1), 1)
    save(bench, recorded(fleet.night(2), node2="FAIL"), 2)
    assert strips(show(bench))["node2"] == ".FF"
    (bench.directory / "site").write_text('{"gpus_per_node": 2}')
    anew = show(bench, "text", "nights", "--criteria", "site")
    assert strips(anew)["node2"] == "FF." and "judged anew" in anew.prose
    assert "make 1 verdict better than the runs recorded" in anew.prose
    gauges = metrics(show(bench, "prometheus", "nights", "--criteria", "site"))
    assert gauges["gpubench_history_improved_verdicts"] == 1
    refused = show(bench, "csv", "nights", "--criteria", "site", status=2)
    assert "as they were saved" in refused.stderr


def test_two_runs_on_one_night_merge_as_in_accept(bench):
    fleet, others = small(), ["node1", "node3", "node4"]
    save(bench, recorded(slow_night(fleet, 0), node2="FAIL"), "0a")
    save(bench, recorded(fleet.night(0, minutes=600, absent=others)), "0b")
    wrong = fleet.night(1)
    wrong["results"][0] |= failure("wrong", "wrong sums", [fleet.lanes[2]])
    save(bench, recorded(wrong | {"status": "failed"}, node2="FAIL"), "1a")
    save(bench, recorded(fleet.night(1, minutes=60)), "1b")
    save(bench, recorded(fleet.night(2)), "2a")
    save(bench, recorded(fleet.night(2, minutes=60), node2="FAIL"), "2b")
    save(bench, fleet.night(3) | {"status": "incomplete"}, "3a")
    save(bench, recorded(fleet.night(3, minutes=60)), "3b")
    save(bench, fleet.night(4) | {"status": "incomplete"}, "4")
    save(bench, recorded(fleet.night(5)) | {"status": "incomplete"}, "5")
    found = strips(show(bench))
    assert (found["node2"], found["node1"]) == ("rFF.UU", "....UU")
    assert show(bench).prose.count("UNTESTED since") == 1


def test_a_file_for_each_node(bench):
    fleet = small()
    for night in range(3):
        slow_night(fleet, night) if night else fleet.night(night)
        for host, report in zip(fleet.hosts, fleet.node_reports(), strict=True):
            verdict = "FAIL" if night and host == "node2" else "PASS"
            if (night, host) != (1, "node4"):
                own = report | {"accept": report["accept"] | {"verdict": verdict}}
                save(bench, own, f"{date_of(night)}/{host}")
    folders = sorted((bench.directory / "nights").iterdir())
    text = show(bench)
    assert text.stdout == show(bench, "text", *folders).stdout
    assert strips(text) == {"node2": ".FF", "node1": "...", "node3": "...", "node4": ".U."}
    assert "FAIL since 2026-01-02: memory" in text.prose
    for paths in folders, folders[-1:]:
        found = metrics(show(bench, "prometheus", *paths))
        value = 'gpubench_node_value{host="node%d",test="memory",workload="vecadd",unit="GB/s"}'
        assert found[value % 2] / found[value % 1] == pytest.approx(0.7, abs=0.03)


def test_cron_jobs_on_both_sides_of_midnight_are_one_night_and_have_no_limit(bench):
    fleet = Nightly(3, ["memory"], gpus=1)
    for night in range(340):
        for host, minutes in zip(fleet.hosts, (-130, -125, -110), strict=True):
            report = fleet.night(night, minutes, absent=set(fleet.hosts) - {host})
            save(bench, recorded(report), f"{host}-{night}")
    text = show(bench)
    assert "1020 reports of 340 nights" in text.prose
    assert set(strips(text).values()) == {"." * 35}
    assert show(bench, "csv").stdout.count("\n") == 1 + 1020
    assert (
        show(bench, "prometheus").stdout == show(bench, "prometheus", "nights", "--newest").stdout
    )


def test_csv_and_junit_have_the_rows_of_each_report(bench):
    fleet = small()
    for night in 2, 0, 1:
        report = recorded(fleet.night(night), node1="FAIL" if night == 1 else "PASS")
        report["run"] |= {"labels": {"commit": "b"}} if night == 1 else {}
        save(bench, report, "cab"[night])
    paths = [f"nights/{name}.json" for name in "cab"]

    def rows(*words):
        return list(csv.DictReader(io.StringIO(show(bench, "csv", *words).stdout)))

    assert rows() == [{"labels": ""} | row | {"report": p} for p in paths for row in rows(p)]
    suites = ElementTree.fromstring(show(bench, "junit").stdout)
    assert [(s.get("name"), s.get("tests"), s.get("failures")) for s in suites] == [
        (f"gpubench accept {path}", "4", failed)
        for path, failed in zip(paths[::-1], "010", strict=True)
    ]


@pytest.mark.parametrize("form", ["text", "html", "markdown", "csv", "junit", "prometheus"])
def test_a_damaged_file_is_named_and_the_rest_is_shown(bench, form):
    save_nights(bench, small(), 3)
    path = bench.directory / "nights/2026-01-02.json"
    path.write_text(path.read_text()[:2000])
    run = show(bench, form, status=2)
    assert "nights/2026-01-02.json:1:" in run.stderr and "left out" in run.stderr
    if form == "prometheus":
        assert metrics(run)["gpubench_history_unread_files"] == 1
    else:
        assert "2026-01-03" in run.stdout
    if form == "text":
        assert strips(run)["node1"] == ". ."


def test_other_reports_in_the_folder(bench):
    fleet = small()
    save_nights(bench, fleet, 2)
    save(bench, synthetic_reports.fleet(4, day=9), "plain")
    rewritten = recorded(fleet.night(2))
    rewritten["run"]["when"] = "2026-01-02T21:00:00-05:00"
    save(bench, {}, "tool").write_text(json.dumps(rewritten, sort_keys=True), "utf-16")
    text = show(bench)
    assert set(strips(text).values()) == {"..."}
    assert "1 report with no verdict on nodes, such as nights/plain.json" in text.prose
    rewritten["run"]["when"] = "yesterday"
    save(bench, rewritten, "tool")
    assert "tool.json: run.when is not a time" in show(bench, status=2).stderr


def test_reports_of_the_first_release(bench):
    expected = {}
    for night, name in enumerate(["pass", "slow"]):
        report = json.loads((OLD / f"accept/{name}.json").read_text())
        report["run"]["when"] = time_of(night)
        save(bench, report, name)
        for node in report["acceptance"]["nodes"]:
            letter = {"PASS": "."}.get(node["verdict"], node["verdict"][0])
            expected.setdefault(node["host"], [" ", " "])[night] = letter
    assert strips(show(bench)) == {host: "".join(both) for host, both in expected.items()}
    assert any(s.startswith("gpubench_node_value{") for s in metrics(show(bench, "prometheus")))


def nccl_log(host, rate):
    ranks = [
        f"#  Rank {i:2} Group  0 Pid 1{i} on {host} device {i:2} [0x{i + 1}0] NVIDIA H200"
        for i in range(8)
    ]
    algbw = rate / 1.75
    half = f"{2**30 / algbw / 1e3:.1f} {algbw:.2f} {rate:.2f} 0"
    lines = [
        "# Collective test starting: all_reduce_perf",
        "# nThread 1 nGpus 8 minBytes 1073741824 maxBytes 1073741824 step: 2(factor) "
        "warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0",
        "# Using devices",
        *ranks,
        "#                          out-of-place                       in-place",
        "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong",
        "# (B) (elements) (us) (GB/s) (GB/s) (us) (GB/s) (GB/s)",
        *[f"  1073741824 268435456 float sum -1 {half} {half}"] * 2,
        "# Out of bounds values : 0 OK",
        f"# Avg bus bandwidth    : {rate}",
    ]
    return "\n".join(lines) + "\n"


def test_imported_logs_are_judged_night_by_night(bench):
    (bench.directory / "nights").mkdir()
    for night in range(2):
        logs = [nccl_log(f"gpu{i}", 300 if night and i == 2 else 470) for i in range(5)]
        (bench.directory / "log").write_text("".join(logs))
        words = ["log", "--when", time_of(night), "-o", f"nights/{night}.json"]
        bench.call([GPUBENCH, "import", *words])
    found = strips(show(bench))
    assert found.pop("gpu2") in (".F", ".U") and set(found.values()) == {".."}
    assert re.search(r"allreduce +2 +470 +470 +\+0.0% +300 +GB/s", show(bench).stdout)


def test_one_night_and_plain_runs_are_no_history(bench):
    save(bench, recorded(small().night(0)), "a")
    save(bench, synthetic_reports.fleet(4, day=9), "b")
    assert show(bench).stdout.count("\nbackend cuda, ok\n") == 2
    (bench.directory / "site").write_text("{}")
    refused = show(bench, "text", "nights/b.json", "--criteria", "site", status=2)
    assert "are for reports of accept" in refused.stderr


def test_series_stay_the_same_from_night_to_night(bench):
    fleet, series = small(), []
    for night in range(3):
        fleet.report["run"]["labels"] = {"commit": str(night)}
        save(bench, fleet.night(night), night)
        found = metrics(show(bench, "prometheus", "nights", "--newest"))
        series.append({s for s in found if "_info{" not in s})
    assert series[0] == series[1] == series[2]
    assert any(s.startswith("gpubench_rank_value{id=") for s in series[0])
    if shutil.which("promtool"):
        checker = bench.spawn(["promtool", "check", "metrics"], stdin=-1)
        bench.finish(checker, 0, show(bench, "prometheus").stdout)


def test_prometheus_has_every_reports_series_as_the_first_release_had(bench):
    expected = {}
    for night, name in enumerate(["accept/wrong-result", "run/gpu", "accept/slow", "accept/pass"]):
        report = json.loads((OLD / f"{name}.json").read_text())
        report["run"]["when"] = time_of(night)
        path = str(save(bench, report, night).relative_to(bench.directory))
        alone = metrics(show(bench, "prometheus", path))
        expected |= {
            series.replace("{", f'{{report="{path}",', 1): value
            for series, value in alone.items()
            if series.startswith(("gpubench_result_", "gpubench_rank_")) and "{" in series
        }
    assert sum(s.startswith("gpubench_rank_value") for s in expected) > 10
    expected |= {s: value for s, value in alone.items() if s.startswith("gpubench_accept_")}
    assert alone["gpubench_result_passed"] == alone["gpubench_accept_passed"] == 1
    expected["gpubench_result_passed"] = 0  # for the wrong result of the first night
    found = metrics(show(bench, "prometheus"))
    assert found["gpubench_history_passed"] == 1
    assert {s: found.get(s) for s in expected} == expected


def test_a_write_that_fails_partway_leaves_the_old_file(bench):
    save_nights(bench, small(), 20)
    (bench.directory / "out").mkdir()
    (old := bench.directory / "out/all.prom").write_text("old")
    limited = ["bash", "-c", 'trap "" XFSZ; ulimit -f 20; exec "$@"', "-"]
    run = bench.call([*limited, GPUBENCH, "report", "nights", "-o", old], 5)
    assert "File too large" in run.stderr
    assert list(old.parent.iterdir()) == [old] and old.read_text() == "old"


def test_newest_of_plain_runs(bench):
    newest = save(bench, synthetic_reports.fleet(4, day=9), "a")
    save(bench, synthetic_reports.fleet(4, day=8), "b")
    alone = show(bench, "prometheus", newest).stdout
    assert show(bench, "prometheus", "nights", "--newest").stdout == alone
    refused = show(bench, "html", "nights", "--newest", status=2)
    assert "--newest is only for --format prometheus" in refused.stderr


def test_hosts_and_labels_stay_text(bench):
    fleet, hostile = small(), '<script>"a"</script>|`\\'
    for night in range(2):
        report = recorded(fleet.night(night), node1="FAIL")
        report["run"]["labels"] = {"why": f"{night}{hostile}\n```"}
        path = save(bench, report, night)
        path.write_text(path.read_text().replace("node1", json.dumps(hostile)[1:-1]))
    page, markdown = show(bench, "html").stdout, show(bench, "markdown").stdout
    assert "<script" not in page and f"{hostile}, 2026-01-01 to" in html.unescape(page)
    for text in html.unescape(page), markdown, show(bench).stdout:
        assert f"why=0{hostile} ```" in text
    assert all(line.startswith("    ") for line in markdown.splitlines() if "<script>" in line)
    series = f'gpubench_node_verdict{{host={json.dumps(hostile)},verdict="fail"}}'
    assert metrics(show(bench, "prometheus"))[series] == 1
