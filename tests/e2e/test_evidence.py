"""The sheet for a vendor, and the page to sign, from made-up fleets."""

import json
import re
import shlex
import tarfile
from html.parser import HTMLParser

import pytest
from bench import GPUBENCH, ROOT
from fleets import Fleet, failure
from verdicts import accept

OLD = ROOT / "tests/data/release-4b29bf0"
ODD = "<b>a'$(x)*|"


def fleet(nodes=6, day=1, **settings):
    made = Fleet(nodes, machine="hgx-h100", **settings)
    made.report["run"]["when"] = f"2026-01-{day:02}T00:00:00Z"
    for node in made.report["nodes"]:
        node["chassis_serial"] = f"box-of-{node['host']}"
        for gpu in node["gpus"]:
            gpu |= {"serial": f"S{int(gpu['uuid'][4:], 16)}x", "vbios": "96.00.11"}
        for number, port in enumerate(node["ports"]):
            port |= {"firmware": f"28.{number}.7", "board_id": f"MT_{number}", "guid": None}
    return made


def sheet(bench, host, *reports, options=(), status=0):
    for number, report in enumerate(reports):
        (bench.directory / f"{number}.json").write_text(json.dumps(report))
    paths = [f"{number}.json" for number in range(len(reports))]
    return bench.call([GPUBENCH, "report", *paths, "--node", host, *options], status)


def unpack(name, folder):
    archive = ROOT.parent / "shared/field" / name
    if not archive.exists():
        pytest.skip("shared/field is absent")
    with tarfile.open(archive) as files:
        files.extractall(folder)


def commands(run):
    return re.findall(r"^    ((?:mpirun|printf) .*)", run.stdout, re.MULTILINE)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.rows, self.texts, self.tags, self.tag = [], [], set(), ""
        self.feed(text)
        self.prose = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.tag = tag
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if data.strip() and self.tag != "style":
            self.texts.append(data)
            if self.tag == "td":
                self.rows[-1].append(data)


def test_the_sheet_has_the_part_the_comparison_and_no_other_nodes_fault(bench):
    made = fleet()
    made.speeds["memory", 11] = 0.87
    made.speeds["memory", 20] = 0.5
    made.report["run"]["labels"] = {"ticket": "OPS-12"}
    report = made.run(2)
    (problem,) = accept(bench, report)["nodes"][1]["problems"]
    run = sheet(bench, "node2", report)
    for part in [
        "FAIL: node2 failed",
        "Chassis serial box-of-node2",
        "driver 580.65.06",
        "ticket=OPS-12",
        "H100 80GB HBM3 at PCI 0000:48:00.0 UUID GPU-0000000b Serial S11x VBIOS 96.00.11",
        f"Found {problem['value']:.0f} GB/s Expected {problem['expected']:.0f} GB/s",
        f"Expected from {problem['basis']}",
        "Seen 2026-01-01 00:00 UTC",
    ]:
        assert part in run.prose
    assert set(re.findall(r"(node\d) gave", run.prose)) == {"node1", "node4", "node5", "node6"}
    assert "node3" not in run.stdout and "S20x" not in run.stdout


def test_the_sheet_names_partners_ports_and_adapters(bench):
    made = fleet(8)
    made.speeds["pairs", "node5"] = 0.5
    made.node("node5")["ports"][3]["counters"] = {"link_downed": 2}
    for port in made.node("node5")["ports"][:2] + made.node("node6")["ports"][4:5]:
        port["nccl"] = True
    run = sheet(bench, "node5", made.run(2))
    assert "Firmware 28.3.7 Board id MT_3 GUID not readable" in run.prose
    assert "NCCL's ports mlx5_0:1, mlx5_1:1 Seen" in run.prose
    assert re.findall(r"^ (node\d) +17\d +slow", run.stdout, re.M) == ["node6", "node7", "node8"]
    assert re.search(r"node6 .* mlx5_4:1\n", run.stdout)


def test_a_slow_link_is_on_the_sheets_of_its_two_ends_only(bench):
    report = fleet(8).run()
    pair = next(r for r in report["results"] if r.get("round") == 0)["groups"][0]
    pair["value"] /= 2
    shown = [h for h in ("node1", "node2", "node3") if "between" in sheet(bench, h, report).stdout]
    assert shown == pair["hosts"]


def test_a_fault_of_many_nights_is_there_once_and_a_replaced_gpu_is_history(bench):
    nights = [fleet(3, day) for day in range(1, 7)]
    for day, night in enumerate(nights):
        night.node("node2")["ports"][0]["counters"] = {"link_downed": 1 + day}
        night.node("node2")["gpus"][1]["xids"] = [[48], [], [79], [], [], []][day]
    nights[0].node("node2")["gpus"][0]["xids"] = [64]
    reports = [night.run() for night in nights]
    last = json.dumps(reports.pop()).replace("GPU-00000008", "GPU-new").replace("S8x", "Snew")
    now, _, history = sheet(bench, "node2", json.loads(last), *reports).prose.partition("History")
    assert re.findall(r"rose by (\d)", now) == ["6"]
    assert "Seen 2026-01-01 00:00 UTC to 2026-01-06 00:00 UTC" in now
    assert sorted(re.findall(r"raised Xid (\d+)", now)) == ["48", "79"]
    assert "UUID GPU-00000008 Serial S8x" in history and "the GPU was replaced" in history
    assert "Snew" in history.partition("Parts")[2]


@pytest.mark.parametrize("fault", ["own", "everyones", "dropped"])
def test_many_nights_give_the_verdict_that_accept_gives(bench, fault):
    """Old nights are thinned to save memory, which must not change what they prove."""
    reports = []
    for day in range(1, 8):
        night = fleet(4, day, seed=day)
        if day == 2 or (day < 5 and fault == "everyones"):
            night.node(f"node{day}")["gpus"][0]["xids"] = [119]
        if day == 1:
            night.speeds["memory", 9] = night.speeds["allreduce", "node2"] = 0.86
        elif fault == "dropped":
            night.report["accept"]["tests"].remove("allreduce")
        report = night.run(2)
        reports.insert(day % 3, report | {"acceptance": accept(bench, report)})
    node = accept(bench, *reports)["nodes"][1]
    run = sheet(bench, "node2", *reports)
    assert node["verdict"] == ("UNTESTED" if fault == "everyones" else "FAIL")
    assert f"{node['verdict']}: node2" in run.stdout
    expected = [problem["text"] for problem in node["problems"] + node["cleared"]]
    assert len(expected) == run.prose.count("What happened") >= 3
    assert all(text in run.prose for text in expected)


def test_a_gpu_that_is_gone_is_named_from_an_earlier_run(bench):
    later = fleet(5, day=2)
    later.report["accept"]["tests"] = ["health"]
    gone = later.node("node2")["gpus"].pop(3)
    later.report["ranks"].pop(11)
    run = sheet(bench, "node2", fleet(5).run(), later.run())
    assert f"PCI {gone['pci']}, as it was last seen UUID GPU-0000000b Serial S11x" in run.prose
    assert "--host node2:8," in commands(run)[0]


def test_a_sheet_from_real_logs_compares_like_with_like(bench):
    unpack("nccl-tests/pairs-17-nodes-troubled.tar.gz", bench.directory / "logs")
    bench.call([GPUBENCH, "import", "logs", "-o", "logs.json"])
    run = bench.call([GPUBENCH, "report", "logs.json", "--node", "cnode2-003"])
    sections = [
        " ".join(part.split()) for part in run.stdout.partition("== Pairs")[0].split("\n-- ")
    ]
    compared = [part for part in sections if "Expected from" in part]
    assert len(compared) >= 2
    for part in compared:
        expected = float(re.search(r"Expected ([\d.]+)", part)[1])
        others = [float(figure) for figure in re.findall(r"cnode2-\d+ gave ([\d.]+)", part)]
        assert others and all(0.9 < other / expected < 1.1 for other in others)
        gpus, *hosts = re.search(
            r"Log and line logs/nccl_N2_G(\d)_(\S+)_(\S+).log:\d", part
        ).groups()
        assert f"--host {hosts[0]}:{gpus},{hosts[1]}:{gpus} " in part
        assert part.endswith("_perf -b 1M -e 16G -f 2 -d double")


def test_the_sheet_judges_as_the_run_did_unless_it_is_told_otherwise(bench):
    report = fleet(3).run()
    report["accept"]["criteria"] = {
        "floors": [{"test": "d2h", "min": 90}, {"test": "h2d", "min": 1}]
    }
    run = sheet(bench, "node1", report)
    assert "FAIL: node1" in run.stdout
    assert json.loads(shlex.split(commands(run)[0])[2]) == {"floors": [{"test": "d2h", "min": 90}]}
    retested = sheet(bench, "node1", report, fleet(3, day=2).run())
    assert "FAIL: node1" in retested.stdout and "--criteria" in commands(retested)[0]
    (bench.directory / "site").write_text("{}")
    assert "PASS: node1" in sheet(bench, "node1", report, options=["--criteria", "site"]).stdout


def test_a_test_that_began_is_not_called_untested(bench):
    made = fleet(1)
    made.report["accept"]["tests"] = ["health", "memory", "matmul"]
    made.measure_gpus("memory")["per_rank"].pop()
    made.measure_gpus("matmul").update(failure("wrong", "1 element is wrong", made.lanes[:1]))
    (node,) = accept(bench, made.report)["nodes"]
    assert node["partly_tested"] == ["memory"] and {"memory", "matmul"} < set(node["not_tested"])
    text = accept(bench, made.report, form="text").prose
    assert "Not completed: memory, matmul. Not tested: patterns," in text
    own = sheet(bench, "node1", made.report).prose
    assert "Not completed memory, matmul Not tested patterns," in own
    page = accept(bench, made.report, form="markdown").stdout
    assert "not completed" in page and "Not tested on any node: patterns," in page


def test_a_test_that_the_job_cut_short_is_not_said_never_to_have_run(bench):
    made = fleet(1)
    made.report["accept"]["tests"] = ["health", "matmul"]
    killed = failure("crashed", "the worker was killed", made.lanes[:1], cause="signalled")
    made.measure_gpus("matmul").update(killed)
    text = accept(bench, made.report, form="text").prose
    assert "UNTESTED" in text and "matmul did not run to its end" in text


def test_a_nodes_own_file_is_no_better_than_its_run_and_a_missing_one_is_untested(bench):
    made = fleet(4)
    made.speeds["allreduce", "node2"] = 0.86
    made.run(2)
    own = made.node_reports()[1]
    own["accept"] = own["accept"] | {"verdict": "FAIL"}
    run = sheet(bench, "node2", own)
    assert "FAIL: node2" in run.stdout and "give them all" in run.prose
    run = sheet(bench, "node3", own)
    assert "UNTESTED: node3" in run.stdout and "no report holds its results" in run.prose
    assert "--host node3:8" in commands(run)[0]


def test_names_stay_text_in_every_format_and_in_the_command(bench):
    made = fleet(4)
    made.speeds["memory", 11] = 0.5
    made.report["run"] |= {"labels": {"note": ODD}, "environment": {"NCCL_IB_HCA": ODD}}
    report = json.loads(json.dumps(made.run(2)).replace("node2", ODD).replace("S11x", "<i>"))
    words = shlex.split(commands(sheet(bench, ODD, report))[0])
    assert words[4].startswith(f"{ODD}:8,") and f"NCCL_IB_HCA={ODD}" in words
    for name in "sheet.html", "sheet.md", "sheet.txt":
        assert sheet(bench, ODD, report, options=["-o", name]).stdout == ""
    assert f"FAIL: {ODD} failed" in (bench.directory / "sheet.txt").read_text()
    pages = (bench.directory / "sheet.html").read_text(), accept(bench, report, form="html").stdout
    for page in map(Page, pages):
        assert not page.tags & {"b", "i", "script"} and f"note={ODD}" in page.prose
    for text in (
        (bench.directory / "sheet.md").read_text(),
        accept(bench, report, form="markdown").stdout,
    ):
        assert not re.search(r"^(?!    ).*(?<!\\)<", text, re.MULTILINE) and "\\<b\\>" in text


def test_a_host_is_found_by_its_short_name_and_mistakes_are_explained(bench):
    text = json.dumps(fleet(3).run())
    for old, new in ("node1", "gpu01.east"), ("node2", "gpu01.west"), ("node3", "gpu03.west"):
        text = text.replace(old, new)
    report = json.loads(text)
    assert "PASS: gpu03.west" in sheet(bench, "gpu03", report).stdout
    for host, options, message in [
        ("gpu01", [], "fits several nodes: gpu01.east, gpu01.west"),
        ("gpu03.wets", [], "did you mean gpu03.west?"),
        ("WEST", [], "Near names: gpu01.west, gpu03.west\n"),
        ("gpu03", ["-o", "sheet.csv"], "text, markdown or html"),
    ]:
        run = sheet(bench, host, report, options=options, status=2)
        assert message in run.stderr and run.stdout == ""
    assert not (bench.directory / "sheet.csv").exists()


@pytest.mark.parametrize("folder", ["accept", "run"])
def test_every_released_report_gives_a_sheet(bench, folder):
    for path in (OLD / folder).iterdir():
        report = json.loads(path.read_text())
        for rank in report["ranks"][:1]:
            run = bench.call([GPUBENCH, "report", path, "--node", rank["host"]])
            assert "Chassis serial not recorded" in run.prose and commands(run), path.name


def test_the_fleets_page_has_what_a_signature_needs(bench):
    first, second = fleet(), fleet(day=2)
    first.node("node1")["gpus"][0]["xids"] = [79]
    second.speeds["memory", 35] = 0.5
    second.node("node4")["versions"]["driver"] = "575.1"
    reports = first.run(), second.run(2)
    options = ["--repaired", "node1", "--label", "order=77"]
    verdict = accept(bench, *reports, options=options)
    page = Page(accept(bench, *reports, options=options, form="html").stdout)
    markdown = accept(bench, *reports, options=options, form="markdown").stdout
    for part in [
        "FAIL: of 6 nodes, 5 passed and 1 failed.",
        "2026-01-02 00:00 UTC",
        "6 nodes with 8 x NVIDIA H100 80GB HBM3 (48 GPUs in all)",
        "driver 575.1 (on node4); driver 580.65.06 (on 5 nodes)",
        "order=77",
        "serial S35x",
        "the node was repaired",
        "Not tested on any node: patterns, nic, uplinks, host, train, burn",
    ]:
        assert part in page.prose and part in markdown
    assert page.texts[-3:] == ["Name", "Date", "Signature"]
    assert ["memory", "each GPU's memory bandwidth", "5", "1"] in page.rows
    slow = next(f for f in verdict["nodes"][4]["figures"] if f["test"] == "memory")
    assert f"{100 - 100 * slow['value'] / slow['floor']:.0f}% below" in page.prose
    nodes = page.rows[-6:]
    assert nodes[0][:4] == ["FAIL", "node5", "box-of-node5", f"{slow['value']:.0f}"]
    assert [row[0] for row in nodes[1:]] == ["PASS"] * 5
    text = accept(bench, *reports, options=options, form="text").stdout
    assert "Cleared (repaired): health, xid on 0000:18:00.0" in text and "order=77" in text


def test_the_worst_node_comes_first(bench):
    made = fleet(8)
    made.speeds["memory", 8] = made.speeds["memory", 40] = made.speeds["h2d", 41] = 0.5
    text = accept(bench, made.run(2), form="text").stdout
    assert re.findall(r"^FAIL +(\w+)", text, re.MULTILINE) == ["node6", "node2"]
