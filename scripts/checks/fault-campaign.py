#!/usr/bin/env python3
"""Breaks seeded jobs on the simulated GPU at random moments.

Each must end in time with the right status, leave a valid report or none, claim nothing that it did
not do, and leave nothing running or lying about. Prints each failure with its seed, then a table;
exits 1 if there was a failure. Needs root, for the small file systems that it fills, and
python3-jsonschema."""

import argparse
import contextlib
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))
from campaign import accept, program, run, train
from campaign.faults import strike
from campaign.job import NO_FAULT, CheckError, Ending, Job, collect, new_home, start, wait

# The jobs of one kind have the same faults, and take turns from round to round.
KINDS = {
    "run": run.JOBS,
    "accept": accept.JOBS,
    "train": train.JOBS,
    "program": program.JOBS,
    "against": program.AGAINST_JOBS,
}


@dataclass
class Reference:
    """An undisturbed run of a job."""

    job: Job
    ending: Ending
    seconds: float


@dataclass
class Outcome:
    kind: str
    seed: int
    fault: str
    hit: bool = False
    status: int | None = None
    seconds: float = 0  # from the fault to the job's end
    failed: bool = False


def log_tail(home: Path) -> str:
    return (home / "log").read_text(errors="replace")[-1500:]


def take_reference(job: Job, home: Path) -> Reference:
    job.prepare(home)
    began = time.monotonic()
    try:
        status = wait(start(home, job.options))
        seconds = time.monotonic() - began
        ending = collect(home, NO_FAULT, status)
        job.check(job, ending, ending)
    except CheckError as error:
        sys.exit(f"gpubench {job.options}, undisturbed: {error}\n{log_tail(home)}")
    return Reference(job, ending, seconds)


def disturb(outcome: Outcome, reference: Reference, home: Path, earlier: int) -> None:
    dice, job = random.Random(f"{outcome.kind} {outcome.seed}"), reference.job
    job.prepare(home)
    process = start(home, job.options)
    time.sleep(dice.uniform(0.05, reference.seconds) / earlier)
    outcome.hit = strike(process, outcome.fault, home, dice)
    struck = time.monotonic()
    outcome.status = wait(process)
    outcome.seconds = time.monotonic() - struck
    ending = collect(home, outcome.fault if outcome.hit else NO_FAULT, outcome.status)
    job.check(job, ending, reference.ending)


def one_run(outcome: Outcome, references: list[Reference]) -> None:
    turn = outcome.seed // len(references[0].job.faults)
    for earlier in 1, 2, 4:  # a job that ends before it is hit gets its fault sooner
        with new_home() as home:
            try:
                disturb(outcome, references[turn % len(references)], home, earlier)
            except (CheckError, ValueError, subprocess.TimeoutExpired) as error:
                outcome.failed = True
                which = f"{outcome.kind}, seed {outcome.seed}, {outcome.fault}"
                print(f"{which}: {error}\n{log_tail(home)}\n", flush=True)
        if outcome.hit or outcome.failed:
            return


def statuses(outcomes: list[Outcome]) -> str:
    """Of the runs that were hit."""
    seen = sorted({o.status for o in outcomes if o.hit and o.status is not None})
    failures = sum(o.failed for o in outcomes)
    return ", ".join(map(str, seen)) + (f" (**{failures} failed**)" if failures else "")


def print_table(outcomes: list[Outcome]) -> None:
    columns = {kind: [o for o in outcomes if o.kind == kind] for kind in KINDS}
    columns = {kind: own for kind, own in columns.items() if own}
    rows = {"Exit statuses after": [f"`{kind}`" for kind in columns]}
    rows["---"] = ["---"] * len(columns)
    for fault in dict.fromkeys(o.fault for o in outcomes):
        rows[fault] = [statuses([o for o in own if o.fault == fault]) for own in columns.values()]
    rows["**Runs**"] = [str(len(own)) for own in columns.values()]
    rows["**Hit**"] = [str(sum(o.hit for o in own)) for own in columns.values()]
    rows["**Slowest end, s**"] = [f"{max(o.seconds for o in own):.0f}" for own in columns.values()]
    rows["**Failures**"] = [str(sum(o.failed for o in own)) for own in columns.values()]
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(KINDS)} (default: all)")
    add("--rounds", type=int, default=4, help="how often each fault is tried (default: 4)")
    add("--first-seed", type=int, default=0, help="(default: 0)")
    add("--fault", default="", help="take only the seeds whose fault has these words")
    add("--parallel", type=int, default=3, help="runs at a time (default: 3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(KINDS):
        parser.error(f"no such kind of job: {', '.join(sorted(unknown))}")
    if arguments.rounds < 1 or arguments.parallel < 1:
        parser.error("--rounds and --parallel must be at least 1")
    if os.geteuid():
        parser.error("it needs root, to mount small file systems")
    return arguments


def plan(arguments: argparse.Namespace) -> list[Outcome]:
    outcomes = []
    for kind in arguments.kinds or KINDS:
        faults, first = KINDS[kind][0].faults, arguments.first_seed
        for seed in range(first, first + arguments.rounds * len(faults)):
            outcomes.append(Outcome(kind, seed, faults[seed % len(faults)]))
    return [outcome for outcome in outcomes if arguments.fault in outcome.fault]


def main() -> int:
    arguments = parse_arguments()
    outcomes = plan(arguments)
    if not outcomes:
        sys.exit(f"no fault of these jobs has the words '{arguments.fault}'")
    with contextlib.ExitStack() as homes, ThreadPoolExecutor(arguments.parallel) as pool:
        references = {
            kind: [take_reference(job, homes.enter_context(new_home())) for job in KINDS[kind]]
            for kind in dict.fromkeys(outcome.kind for outcome in outcomes)
        }
        list(pool.map(lambda outcome: one_run(outcome, references[outcome.kind]), outcomes))
    print_table(outcomes)
    return int(any(outcome.failed for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
