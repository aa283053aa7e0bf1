"""gpubench report, in each format. scripts/checks/formats has real programs read the same."""

import csv
import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from bench import GPUBENCH, QUICK
from fleets import Fleet
from synthetic_reports import HOSTILE, fleet, hostile, save

# What is left of it once it is safe for a terminal and for XML.
CLEANED = HOSTILE.replace("\x1b", "?").replace("\uffff", "???")
ONE_LINE = CLEANED.replace("\n", " ")


def render(bench, form, *reports):
    paths = [save(made, bench.directory / f"{i}.json") for i, made in enumerate(reports)]
    return bench.call([GPUBENCH, "report", *paths, "--format", form]).stdout


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, "text": ""} | dict(attributes))

    def handle_data(self, data):
        if self.elements:
            self.elements[-1]["text"] += data

    def texts(self, tag):
        return [e["text"].strip() for e in self.elements if e["tag"] == tag]

    def red_cells(self):
        pairs = zip(self.elements, self.elements[1:], strict=False)
        return [tip["text"] for cell, tip in pairs if cell.get("fill", "").startswith("hsl(4,")]


def test_a_real_run_in_every_format(bench):
    run = bench.run(f"--backend cpu --np 2 {QUICK}")
    words = [GPUBENCH, "report", bench.report_path]
    assert bench.call(words).stdout.split("backend cpu, ok\n")[1] in run.stdout
    for name in ("r.html", "r.md", "r.csv", "r.xml", "r.prom"):
        assert bench.call([*words, "-o", name]).stdout == ""
    html, markdown, table, junit, metrics = (
        (bench.directory / f"r.{ending}").read_text() for ending in "html md csv xml prom".split()
    )
    values = {r["id"]: r["value"] for r in run.results(status="ok")}
    rows = csv.DictReader(io.StringIO(table))
    assert {row["id"]: float(row["value"]) for row in rows if row["value"]} == values
    found = re.findall(r'^gpubench_result_value\{id="([^"]*)".*\} (.*)$', metrics, re.M)
    assert {name: float(value) for name, value in found} == values
    suite = ElementTree.fromstring(junit)[0]
    assert len(suite.findall("testcase")) == int(suite.get("tests")) == len(run.results())
    assert len(suite.findall("testcase/skipped")) == len(run.results(status="skipped"))
    assert markdown.count("\n| ok |") == len(values)
    assert Page(html).texts("h1")[0].startswith(f"OK: {len(values)} results")
    assert {"How does it scale?", "How do the modes compare?"} <= set(Page(html).texts("h2"))


@pytest.mark.parametrize(("ranks", "slow"), [(4, 2), (64, 21), (1024, 700)])
def test_the_heat_maps_mark_the_slow_rank_and_no_other(bench, ranks, slow):
    assert Page(render(bench, "html", fleet(ranks))).red_cells() == []
    red = Page(render(bench, "html", fleet(ranks, slow))).red_cells()
    assert any(tip.startswith(f"rank {slow} on node{slow // 8:02}, GPU-") for tip in red)
    assert any(tip.startswith(f"rank {slow} to ") for tip in red)
    for tip in red:
        assert re.search(rf"\b({slow}|node{slow // 8:02})\b", tip.split(":")[0])


def test_the_map_of_pairs_marks_a_slow_node_that_is_in_most_of_them(bench):
    three = Fleet(3)
    three.speeds["pairs", "node3"] = 0.43
    red = Page(render(bench, "html", three.run())).red_cells()
    assert {tip.split(":")[0] for tip in red if " to " in tip} == {
        "node1 to node3",
        "node3 to node1",
        "node2 to node3",
        "node3 to node2",
    }


def test_the_ideal_line_grows_with_the_gpus(bench):
    page = Page(render(bench, "html", fleet(4)))
    ideal = next(i for i, e in enumerate(page.elements) if e.get("class") == "ideal")
    points = page.elements[ideal + 1]["points"].split()
    one, two, four = (float(point.split(",")[1]) for point in points)
    assert two - four == pytest.approx(2 * (one - two), rel=0.01)


def test_trends_go_by_date_and_the_page_by_the_newest(bench):
    newest = fleet(4, day=9) | {"status": "incomplete"}
    page = Page(render(bench, "html", newest, fleet(4, day=2), fleet(4, day=5)))
    assert page.texts("h1")[0].startswith("INCOMPLETE")
    days = [re.search(r"2025-01-(\d\d)", tip) for tip in page.texts("title")]
    assert [day[1] for day in days if day][:3] == ["02", "05", "09"]
    assert 'failures="1"' in render(bench, "junit", newest)


def test_text_stays_text(bench):
    made = hostile(fleet(16, 3))
    page = Page(render(bench, "html", made, made))
    assert CLEANED in page.texts("td")
    assert not [e for e in page.elements if e["tag"] == "script" or {"src", "href"} & set(e)]

    failure = ElementTree.fromstring(render(bench, "junit", made)).find(".//failure")
    assert failure.get("message") == failure.text == CLEANED

    rows = list(csv.reader(io.StringIO(render(bench, "csv", made))))
    assert (rows[-1][1], rows[-1][-1]) == ("'" + ONE_LINE, "'" + CLEANED)
    assert len({len(row) for row in rows}) == 1

    label = r'\w+="([^"\\\n]|\\["\\n])*"'
    for line in render(bench, "prometheus", made, made).splitlines():
        assert re.fullmatch(rf"# .*|\w+(\{{{label}(,{label})*\}})? [-+.e\d]+", line)

    markdown = re.sub(r"\\.", "", render(bench, "markdown", made))
    assert not re.search(r"[<\[`\x1b]|://", markdown)
    assert len({line.count("|") for line in markdown.splitlines() if line.startswith("|")}) == 1
    assert "\x1b" not in render(bench, "text", made)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("", 2, "needs a saved report"),
        ("0.json --format pdf", 2, "not one of"),
        ("0.json -o old", 2, "add --format"),
        ("0.json missing.json --format csv -o old", 2, "cannot read missing.json"),
        ("0.json --format csv -o 0.json", 2, "would replace"),
        ("0.json --format csv -o /dev/full", 5, "No space left"),
    ],
)
def test_a_refusal_loses_nothing(bench, options, status, words):
    before = save(fleet(2), bench.directory / "0.json").read_text()
    (bench.directory / "old").write_text("precious")
    assert words in bench.call([GPUBENCH, "report", *options.split()], status).stderr
    assert (bench.directory / "old").read_text() == "precious"
    assert (bench.directory / "0.json").read_text() == before
