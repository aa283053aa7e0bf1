"""Saves nightly reports as accept would, and reads what gpubench report makes of them."""

import json
import re

from bench import GPUBENCH
from nights import date_of


def save(bench, report, name):
    path = bench.directory / "nights" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(report))
    return path


def recorded(report, **verdicts):
    """With a verdict as its run would have left it. A node that is not named passes."""
    nodes = [
        {"host": host, "verdict": verdicts.get(host, "PASS"), "when": report["run"]["when"]}
        for host in report["accept"]["hosts"]
    ]
    return report | {"acceptance": {"verdict": "PASS", "nodes": nodes, "problems": []}}


def save_nights(bench, fleet, count, before=lambda night: None):
    """`before` may change the fleet, and may return the hosts that are absent."""
    for night in range(count):
        absent = before(night) or ()
        save(bench, recorded(fleet.night(night, absent=absent)), date_of(night))


def show(bench, form="text", *words, status=0):
    return bench.call([GPUBENCH, "report", *(words or ["nights"]), "--format", form], status)


def strips(run):
    """Each node's letters, in the order of the table."""
    return dict(re.findall(r"^ +(\S+) +\w+ +\|(.*)\|", run.stdout, re.M))


def metrics(run):
    """By series, each of which must be there once, and next to the others of its metric."""
    samples = [line.rpartition(" ") for line in run.stdout.splitlines() if line[0] != "#"]
    names = [series.partition("{")[0] for series, _, _ in samples]
    changes = [name for i, name in enumerate(names) if i == 0 or name != names[i - 1]]
    assert changes == re.findall(r"^# TYPE (\S+)", run.stdout, re.M)
    assert len(set(changes)) == len(changes)
    found = {series: float(value) for series, _, value in samples}
    assert len(found) == len(samples)
    return found
