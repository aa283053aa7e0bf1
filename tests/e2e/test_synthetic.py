"""The made-up reports are such as gpubench could have written, so tests that rest on them count."""

import random

import pytest
from bench import SCHEMA
from fleets import Fleet, failure
from synthetic_reports import fleet, hostile, noisy, report, result


def with_a_hang():
    made = Fleet(2, gpus=2)
    made.run()["results"][-1] |= failure("timeout", "no progress for 60 s.", made.lanes)
    return made.report


MAKERS = {
    "a fleet before its tests": lambda: Fleet(1).report,
    "a fleet of one GPU": lambda: Fleet(1, gpus=1).run(),
    "a fleet that is measured twice": lambda: Fleet(3, gpus=2, glitches=0.1).run(2),
    "a fleet with a hang": with_a_hang,
    "one result": lambda: report([result([1.0, 2.0], "allreduce")]),
    "a noisy run": lambda: noisy(random.Random(0), 7, 0.05),
    "a run on one GPU": lambda: fleet(1),
    "a run on two nodes": lambda: fleet(16, slow_rank=3),
    "hostile text": lambda: hostile(fleet(16)),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_made_up_report_fits_the_schema_and_repeats_no_id(name):
    made = MAKERS[name]()
    assert [f"{list(error.path)}: {error.message}" for error in SCHEMA.iter_errors(made)] == []
    assert len({each["id"] for each in made["results"]}) == len(made["results"])
