"""--label in every format of report and compare."""

import csv
import html
import io
import json
import re
from xml.etree import ElementTree

from bench import GPUBENCH, VECADD
from synthetic_reports import fleet, save

HOSTILE = '=1+1,"q" <script>x</script> & \\ | *b* [l](u) \'é\nsecond'
ONE_LINE = HOSTILE.replace("\n", " ")


def labelled(bench, day, **labels):
    made = fleet(4, day=day)
    made["run"] |= {"labels": labels} if labels else {}
    return save(made, bench.directory / f"{day}.json").name


def shown(bench, command, form, *words):
    return bench.call([GPUBENCH, command, *words, "--format", form], None).stdout


def properties(junit):
    found = ElementTree.fromstring(junit).iter("property")
    return {each.get("name"): each.get("value") for each in found}


def for_people(bench, command, *paths):
    """The three formats, as a reader sees them."""
    page, markdown = (shown(bench, command, form, *paths) for form in ("html", "markdown"))
    assert "<script" not in page and not re.search(r"(?<!\\)<script", markdown)
    text = " ".join(shown(bench, command, "text", *paths).split())
    return text, html.unescape(page), re.sub(r"\\(.)", r"\1", markdown)


def test_a_label_stays_text_in_every_format(bench):
    path = labelled(bench, 1, **{"@key <i>": HOSTILE})
    for text in for_people(bench, "report", path):
        assert f"Labels: @key <i>={ONE_LINE}" in text
    assert properties(shown(bench, "report", "junit", path)) == {"@key <i>": ONE_LINE}
    rows = list(csv.DictReader(io.StringIO(shown(bench, "report", "csv", path))))
    assert list(rows[0])[-2:] == ["message", "labels"]
    assert {row["labels"] for row in rows} == {f"'@key <i>={ONE_LINE}"}
    value = json.dumps(ONE_LINE, ensure_ascii=False)
    metrics = shown(bench, "report", "prometheus", path)
    assert f'gpubench_result_label_info{{key="@key <i>",value={value}}} 1\n' in metrics


def test_a_new_commit_makes_no_new_series_of_figures(bench):
    first, second = (
        set(shown(bench, "report", "prometheus", labelled(bench, 1, commit=commit)).splitlines())
        for commit in "ab"
    )
    assert second - first == {'gpubench_result_label_info{key="commit",value="b"} 1'}


def test_each_of_several_runs_shows_its_own(bench):
    paths = [labelled(bench, 1, commit="aa"), labelled(bench, 2), labelled(bench, 3, commit="cc")]
    for text in for_people(bench, "report", *paths):
        assert "commit=aa" in text and "commit=cc" in text
    rows = csv.DictReader(io.StringIO(shown(bench, "report", "csv", *paths)))
    expected = {("1.json", "commit=aa"), ("2.json", ""), ("3.json", "commit=cc")}
    assert {(row["report"], row["labels"]) for row in rows} == expected
    suites = ElementTree.fromstring(shown(bench, "report", "junit", *paths))
    assert [[p.get("value") for p in s.iter("property")] for s in suites] == [["cc"], [], ["aa"]]
    metrics = shown(bench, "report", "prometheus", *paths)
    assert 'gpubench_result_label_info{report="1.json",key="commit",value="aa"} 1' in metrics


def test_compare_shows_both_sides(bench):
    paths = [labelled(bench, 1, commit=HOSTILE), labelled(bench, 2, commit="new")]
    for text in for_people(bench, "compare", *paths):
        assert "Labels: commit=new" in text
        assert f"Labels of the baseline 1.json: commit={ONE_LINE}" in text
    answer = json.loads(shown(bench, "compare", "json", *paths))
    assert answer["current"]["labels"] == {"commit": "new"}
    assert answer["baselines"][0]["labels"] == {"commit": ONE_LINE}
    junit = properties(shown(bench, "compare", "junit", *paths))
    assert junit == {"commit": "new", "baseline 1.json: commit": ONE_LINE}
    row = next(csv.DictReader(io.StringIO(shown(bench, "compare", "csv", *paths))))
    assert (row["labels"], row["baseline_labels"]) == ("commit=new", f"commit={ONE_LINE}")
    metrics = shown(bench, "compare", "prometheus", *paths)
    assert 'gpubench_compare_label_info{key="commit",value="new"} 1' in metrics
    assert 'gpubench_compare_baseline_label_info{report="1.json",key="commit"' in metrics


def test_a_run_takes_labels_from_its_config_but_not_from_its_baseline(bench):
    (bench.directory / "c.json").write_text(json.dumps({"label": ["site=a", "commit=config"]}))
    options = [*VECADD.split(), "--backend", "cpu", "--np", 1, "--modes", "multi"]
    first = bench.run([*options, "--config", "c.json", "--label", f"commit={HOSTILE}"])
    assert first.report["run"]["labels"] == {"site": "a", "commit": ONE_LINE}
    bench.report_path.rename(bench.directory / "old.json")
    second = bench.run("--baseline old.json --threshold 99 --label ticket=7", status=None)
    answer = second.report["regression"]
    assert second.report["run"]["labels"] == answer["current"]["labels"] == {"ticket": "7"}
    assert answer["baselines"][0]["labels"] == first.report["run"]["labels"]
    assert "Labels: ticket=7" in second.prose


def test_the_most_and_longest_labels_are_shown_whole(bench):
    labels = {f"{i:063}": f"{i:0511}" for i in range(16)}
    paths = [labelled(bench, 1), labelled(bench, 2, **labels)]
    for text in for_people(bench, "report", *paths) + for_people(bench, "compare", *paths):
        assert all(f"{key}={value}" in text for key, value in labels.items())
