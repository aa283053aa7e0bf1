"""Has accept judge saved reports, and reads its verdict."""

import json

from bench import GPUBENCH


def accept(bench, *reports, criteria=None, options=(), status=None, form="json"):
    paths = [bench.directory / f"saved-{i}.json" for i in range(len(reports))]
    for path, report in zip(paths, reports, strict=True):
        path.write_text(json.dumps(report))
    if criteria is not None:
        (bench.directory / "criteria.json").write_text(json.dumps(criteria))
        options = [*options, "--criteria", "criteria.json"]
    run = bench.call([GPUBENCH, "accept", *paths, "--format", form, *options], status)
    if form != "json":
        return run
    assert (run.status == 0) == (run.json["verdict"] == "PASS"), run.stdout
    return run.json


def found(verdict):
    """Every problem, as host, grade, cause and test."""
    nodes = [*verdict["nodes"], {"host": None, "problems": verdict["problems"]}]
    return {
        (node["host"], problem["grade"], problem["cause"], problem["test"])
        for node in nodes
        for problem in node["problems"]
    }


def only(verdict):
    (problem,) = [problem for node in verdict["nodes"] for problem in node["problems"]]
    return problem


def notes(verdict):
    return " ".join(verdict["notes"])


def gpu(node):
    return node["gpus"][5]


def letters(verdict):
    """A letter for each node's verdict: "PFU"."""
    return "".join(node["verdict"][0] for node in verdict["nodes"])
