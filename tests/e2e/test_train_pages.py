"""How reports of training are shown: the curves, the sample, and a study of scaling.

The reports are made up. No figure here was measured.
"""

import csv
import io
import json
import re

import pytest
from bench import GPUBENCH
from synthetic_reports import HOSTILE, report, result
from test_report import CLEANED, ONE_LINE, Page, render

MODEL = {"name": "l6-w768", "context": 1000}


def measured(ranks, batch, step_ms, parts_ms, variation=0.0, **more):
    """`parts_ms` are a step's compute, communication and waiting."""
    rate = batch * MODEL["context"] / (step_ms / 1000)
    made = result([rate * (1 - variation / 2), rate, rate * (1 + variation / 2)], "train", 0, ranks)
    keys = "compute_seconds", "communication_seconds", "waiting_seconds"
    step = {key: ms / 1000 for key, ms in zip(keys, parts_ms, strict=True)}
    made |= {"label": "train l6-w768", "unit": "tokens/s", "model": MODEL}
    made["scaling"] = "strong" if ranks > 1 and batch == 8 else "weak"
    return made | {"batch": batch, "step": step} | more


def trained(loss, evaluations=(), day=1, **more):
    training = {"model": MODEL, "data": "book.txt", "first_step": 1, "loss": loss}
    if evaluations:
        training["evaluations"] = [{"step": step, "loss": value} for step, value in evaluations]
        training |= {"eval_loss": evaluations[-1][1], "eval_tokens": 4000}
    return report([measured(1, 8, 100, (100, 0, 0))], day=day) | {"training": training | more}


def study(base, *others, backend="cuda"):
    made = report([base, *others], ranks=4) | {"backend": backend}
    for each in made["results"]:
        speedup = each["value"] / base["value"]
        ratios = {"speedup": speedup, "efficiency": speedup * base["gpus"] / each["gpus"]}
        made["scaling"].append({"id": each["id"], "baseline": base["id"]} | ratios)
    if backend == "cpu":
        made["results"] = [each | {"cores": each["gpus"], "gpus": 0} for each in made["results"]]
    return made


def prose(bench, made):
    return " ".join(render(bench, "text", made).split())


def lines_of(html, series):
    """Each unbroken line of the series, as (step, loss), read off the chart's own axes."""
    chart = html.split("How does the loss change?")[1].split("</svg>")[0]
    steps = re.findall(r'<text x="([\d.]+)" y="[\d.]+" text-anchor="middle">(\d+)<', chart)
    losses = re.findall(r'd="M\d+ ([\d.]+)H\d+"/><text[^>]*>([\d.]+)<', chart)

    def read(ticks, at):
        (a, low), (b, high) = (map(float, tick) for tick in (ticks[0], ticks[-1]))
        return low + (float(at) - a) * (high - low) / (b - a)

    groups = "".join(re.findall(rf'<g class="{series}".*?</g>', chart, re.S))
    return [
        [(read(steps, x), read(losses, y)) for x, y in (p.split(",") for p in points.split())]
        for points in re.findall(r'<polyline[^>]* points="([^"]*)"', groups)
    ]


def rounded(lines):
    return [[(round(step), round(loss, 2)) for step, loss in line] for line in lines]


def curve(row, name):
    cells = (cell for key, cell in row.items() if key.startswith(f"{name}_curve_"))
    points = (point.split("=") for cell in cells for point in cell.split())
    return {int(step): None if loss == "nan" else float(loss) for step, loss in points}


def test_the_chart_has_each_loss_at_its_step_and_a_gap_for_nan(bench):
    made = trained([5, 4.5, None, 3.5, 3.25], [(10, 5.5), (15, 3.75)], first_step=11)
    html = render(bench, "html", made)
    assert rounded(lines_of(html, "training")) == [[(11, 5), (12, 4.5)], [(14, 3.5), (15, 3.25)]]
    assert rounded(lines_of(html, "evaluation")) == [[(10, 5.5), (15, 3.75)]]
    assert "training, step 13: NaN or infinite" in Page(html).texts("title")


@pytest.mark.parametrize(
    ("made", "tip"),
    [
        (trained([5.5]), "training, step 1: 5.5000"),
        (trained([0, 0]), "training, step 2: 0.0000"),
        (trained([5, 1e30]), "training, step 2: 1.0000e+30"),
        (trained([None]), "training, step 1: NaN or infinite"),
        (trained([], [(0, 3.5)]), "evaluation, step 0: 3.5000"),
        (trained([5, 4], eval_loss=4.25), "evaluation, step 2: 4.2500"),  # an older report
    ],
)
def test_the_smallest_runs_have_a_chart(bench, made, tip):
    page = Page(render(bench, "html", made))
    assert tip in page.texts("title")
    for dot in (each for each in page.elements if each["tag"] == "circle"):
        assert 0 <= float(dot["cx"]) <= 960 and 0 <= float(dot["cy"]) <= 300


def test_a_long_run_is_thinned_for_people_and_whole_in_csv(bench):
    loss = [3 + step % 2 for step in range(100_000)]
    loss[54_320], loss[70_000] = 9, None
    html = render(bench, "html", trained(loss))
    assert len(html) < 30_000 and "mean of every 500 steps" in html
    (line,) = lines_of(html, "training")
    assert [mean for _, mean in line] == pytest.approx([3.5] * 200, abs=0.02)
    assert "training, steps 70001-70500: 1 NaN or infinite" in html

    markdown = bench.call([GPUBENCH, "report", "0.json", "--format", "markdown"]).stdout
    assert "as many as 5000 steps" in markdown
    assert "| 50001-55000 | 3.5012 | 3.0000 | 9.0000 |  |" in markdown
    assert "| 70001-75000 | 3.5001 | 3.0000 | 4.0000 | 1 step |" in markdown

    table = bench.call([GPUBENCH, "report", "0.json", "--format", "csv"]).stdout
    (row,) = csv.DictReader(io.StringIO(table))
    assert curve(row, "loss") == dict(enumerate(loss, 1))
    assert max(map(len, row.values())) < 32_767  # what a spreadsheet's cell holds


def test_a_resumed_run_continues_the_chart_and_another_model_has_its_own(bench):
    other = trained([9, 8], model={"name": "tiny"}, day=1)
    first, resumed = trained([5, 4], day=2), trained([3, 2], first_step=3, day=3)
    html = render(bench, "html", resumed, other, first)
    assert rounded(lines_of(html, "training")) == [[(1, 5), (2, 4)], [(3, 3), (4, 2)]]
    titles = Page(html).texts("figcaption")
    assert titles[0] == "l6-w768 on book.txt" and titles[1].startswith("tiny on book.txt (")


def test_csv_keeps_its_rows_and_columns(bench):
    first = trained([5.12345678, 4], [(0, 6), (2, None)], day=2)
    first["run"]["labels"] = {"commit": "abc"}
    reports = [report([result([1.0])]), first, trained([3], first_step=3, day=3)]
    with_curves = render(bench, "csv", *reports)
    bare = [{key: made[key] for key in made if key != "training"} for made in reports]
    before = list(csv.reader(io.StringIO(render(bench, "csv", *bare))))
    rows = list(csv.reader(io.StringIO(with_curves)))
    assert [row[:-2] for row in rows] == before
    assert [row[-2:] for row in rows] == [
        ["eval_curve_1", "loss_curve_1"],
        ["", ""],
        ["0=6 2=nan", "1=5.12345678 2=4"],
        ["", "3=3"],
    ]


def test_the_summary_names_the_model_the_files_and_the_evaluations(bench):
    file = {"use": "data", "path": "a.bin", "read_as": "16-bit tokens", "bytes": 80, "tokens": 40}
    evaluations = [(0, 6), (1, 3.5), (2, 4)]
    made = trained([5, 4], evaluations, model_name="distilgpt2", files=[file])
    markdown = render(bench, "markdown", made)
    for shown in prose(bench, made), markdown, render(bench, "html", made):
        assert "Where does a step of train distilgpt2 go?" in shown
        assert "Training data: a.bin, read as 16-bit tokens: 40 tokens from 80 bytes." in shown
        assert "3, from 6.0000 at step 0 to 4.0000 at step 2. The lowest was 3.5000 at" in shown
    assert "| 0 | 6.0000 |\n| 1 | 3.5000 |\n| 2 | 4.0000 |\n" in markdown


def test_the_sample_keeps_its_lines_and_stays_text(bench):
    lines = "word " * 40 + "\n\n\tend\n```\n"
    made = trained([5], sample_prompt="Once\nupon", sample=lines + HOSTILE, model_name=HOSTILE)
    made["run"]["labels"] = {"sample": "one\nline"}
    text = render(bench, "text", made)
    assert "----- Prompt -----\nOnce\nupon\n----- end -----\n" in text
    assert f"----- Continuation -----\n{lines}=1+1" in text
    assert "\x1b" not in text and "one\nline" not in text

    page = Page(render(bench, "html", made))
    assert page.texts("pre") == ["Once\nupon", lines + CLEANED]
    assert f"Where does a step of train {ONE_LINE} go?" in page.texts("h2")
    assert not page.texts("script")

    markdown = render(bench, "markdown", made)
    assert "Prompt:\n\n    Once\n    upon\n" in markdown and "    \tend\n    ```\n" in markdown
    assert not re.search(r"[<\[`\x1b]|://", re.sub(r"(?m)^    .*|\\.", "", markdown))


ONE = measured(1, 8, 100, (99, 0, 0))
STRAGGLER = {"rank": 2, "host": "node00", "pci": "0000:12:00.0", "ratio": 1.2}


def test_a_weak_study_opens_with_where_the_time_goes(bench):
    made = study(ONE, measured(4, 32, 160, (109, 30, 18), straggler=STRAGGLER))
    sentences = [
        "train l6-w768 scales poorly: 4 GPUs give 2.5 times the rate of 1 GPU (62% efficiency).",
        "It trains 200000 tokens/s on 4 GPUs, and 80000 tokens/s on 1 GPU (weak scaling: each "
        "rank takes 8 sequences).",
        "A step on 4 GPUs takes 160.0 ms. Perfect scaling would take 100.0 ms, so 60.0 ms is "
        "lost: 30.0 ms to communication that computing does not hide, 18.0 ms to waiting for a "
        "slower rank, 10.0 ms to more compute per rank, 2.0 ms unexplained.",
        "There is a straggler: rank 2 on node00, GPU 0000:12:00.0 computes 1.20x as long as the "
        "others.",
    ]
    assert Page(render(bench, "html", made)).texts("li")[:4] == [f"Scaling: {s}" for s in sentences]
    assert "Conclusions Scaling: " + " ".join(sentences) in prose(bench, made)
    assert "set by the slow parts" not in prose(bench, made)
    assert "SLOW: In train l6-w768 on 4 ranks in mode multi, rank 2" in prose(bench, made)
    row = "| multi | 4 | 4 | 32 | 200000 | 62% | 160.0 | 100.0 | 10.0 | 30.0 | 18.0 | 2.0 |"
    assert row in render(bench, "markdown", made)


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (
            study(ONE, measured(4, 8, 40, (34.75, 5, 0))),
            "divide a batch of 8 sequences). A step on 4 GPUs takes 40.00 ms. Perfect scaling "
            "would take 25.00 ms, so 15.00 ms is lost: 10.00 ms to more compute per rank, 5.00 ms "
            "to communication that computing does not hide.",
        ),
        (  # a baseline that communicates too
            study(measured(2, 8, 60, (50, 10, 0)), measured(4, 8, 40, (23, 17, 0))),
            "30.00 ms, so 10.00 ms is lost: 12.00 ms to communication that computing does not "
            "hide. Against that, it gains 2.00 ms from less compute per rank.",
        ),
        (study(ONE, measured(4, 8, 20, (19, 1, 0))), "would take 25.00 ms, so no time is lost."),
        (
            study(ONE, measured(4, 32, 400, (198, 200, 0), gpus=2), backend="cpu"),
            "would take 200.0 ms, so 200.0 ms is lost: 200.0 ms to communication that computing "
            "does not hide. These ranks share cores",
        ),
        (study(ONE, measured(4, 32, 200, (110, 10, 0))), "With so much unexplained"),
        (study(ONE, measured(4, 32, 200, (99, 100, 0), 0.2)), "rough: rounds varied by up to 20%"),
        (study(ONE, measured(4, 32, 125, (99, 25, 0), 0.3)), "cannot tell where time is lost."),
        (
            study(ONE, measured(4, 32, 200, (99, 100, 0), 0.2, straggler=STRAGGLER)),
            "1.20x as long as the others, but noise can cause that.",
        ),
        (study(ONE), "Conclusions Rate: train l6-w768 runs at 80000 tokens/s on 1 GPU"),
    ],
)
def test_the_lost_time_is_split_only_as_far_as_the_run_can_tell(bench, made, words):
    shown = prose(bench, made)
    assert words in shown
    assert "SLOW" not in shown and "set by the slow parts" not in shown
    assert not ("cannot tell" in shown and "ms is lost" in shown)


@pytest.mark.parametrize(
    ("made", "headline"),
    [
        (
            study(ONE, measured(4, 32, 160, (109, 18, 30))),
            "OK: train l6-w768 runs at 200000 tokens/s on 4 GPUs, with 62% efficiency; the largest "
            "loss is to waiting for a slower rank",
        ),
        (study(ONE, measured(4, 32, 200, (110, 10, 0))), "on 4 GPUs, with 50% efficiency"),
        (study(ONE, measured(4, 8, 20, (19, 1, 0))), "on 4 GPUs, with 125% efficiency"),
        (study(ONE, measured(4, 32, 125, (99, 25, 0), 0.3)), "to tell what it loses in scaling"),
        (study(ONE), "OK: train l6-w768 runs at 80000 tokens/s on 1 GPU"),
        (study(ONE) | {"status": "failed"}, "0 skipped, 0 failed"),
        (trained([4, 40]), "OK: the run finished, but its loss more than doubled"),
        (trained([4, 3]), "0 skipped, 0 failed"),
    ],
)
def test_the_headline_is_the_answer_as_far_as_there_is_one(bench, made, headline):
    html = render(bench, "html", made)
    (shown,) = Page(html).texts("h1")
    assert shown.endswith(headline) and "0 skipped, 0 failed" in html


@pytest.mark.parametrize(
    ("changes", "doubt"),
    [
        ({}, None),
        ({"samples": [200000], "rounds": 1}, "chance in so short a run"),
        ({"samples": [170000, 200000, 230000]}, "noise"),
        ({"gpus": 2}, "sharing"),
        ({"gpus": 0, "cores": 4}, "other work on its cores"),
    ],
)
def test_a_straggler_in_train_is_certain_only_in_a_steady_run(bench, changes, doubt):
    made = trained([5, 4], straggler=STRAGGLER)
    made["results"] = [measured(4, 32, 160, (109, 30, 18), straggler=STRAGGLER) | changes]
    made["backend"] = "cpu" if "cores" in changes else "cuda"
    for shown in prose(bench, made), render(bench, "markdown", made):
        assert ("SLOW" in shown) == ("can cause that" not in shown) == (doubt is None)
        assert doubt is None or f"but {doubt} can cause that" in shown


def test_a_run_that_blew_up_does_not_read_as_a_hardware_fault(bench):
    made = trained([5, None]) | {"status": "failed"}
    made["results"][0] |= {"status": "wrong", "cause": "blew-up", "reason": "NaN", "value": None}
    for other in "blew-up", "wrong-result":
        causes = enumerate(["blew-up", other])
        made["results"][0]["blamed"] = [{"rank": i, "host": "a", "cause": c} for i, c in causes]
        (said,) = [s for s in Page(render(bench, "html", made)).texts("li") if "FAILED" in s]
        assert ("hardware fault: training became NaN" in said) == (other == "blew-up")


def test_the_curves_alone_have_a_row_for_each_step(bench):
    path = bench.directory / "=a,b.json"
    path.write_text(json.dumps(trained([5.5, None, 4.25], [(0, 5.75), (2, 5), (3, 4.5)])))
    rows = bench.call([GPUBENCH, "report", "--curves", path.name]).stdout
    assert [*csv.reader(io.StringIO(rows))] == [
        ["report", "step", "loss", "eval_loss"],
        ["'=a,b.json", "0", "", "5.75"],
        ["'=a,b.json", "1", "5.5", ""],
        ["'=a,b.json", "2", "nan", "5"],
        ["'=a,b.json", "3", "4.25", "4.5"],
    ]
    path.write_text(json.dumps(report([measured(1, 8, 100, (100, 0, 0))])))
    refused = bench.call([GPUBENCH, "report", "--curves", path.name], 2)
    assert "needs a report of gpubench train" in refused.stderr


def test_a_loss_that_doubles_gets_a_warning(bench):
    assert "Try a lower --learning-rate" in prose(bench, trained([4, 4], [(0, 4), (2, 40)]))
    assert "Try a lower --learning-rate" in render(bench, "markdown", trained([4, 40]))
    assert "Try a lower" not in prose(bench, trained([4, 7], [(0, 4), (2, 5)]))
