"""What a build concludes from the files of the first release, without its wording.

tests/data/release-4b29bf0/make.py records these answers, and test_release.py asks for them again.
"""

import csv
import io
import shutil
from xml.etree import ElementTree

from bench import GPUBENCH, ROOT, simulator

FILES = ROOT / "tests/data/release-4b29bf0"
PROSE = {"text", "notes", "summary", "reason", "label", "message", "next_step"}


def copy_files(bench):
    """Commands name the files by relative paths, and some of them write there."""
    shutil.copytree(FILES, bench.directory, dirs_exist_ok=True)


def without_prose(value):
    if isinstance(value, dict):
        return {key: without_prose(item) for key, item in value.items() if key not in PROSE}
    if isinstance(value, list):
        return [without_prose(item) for item in value]
    return value


def accept(bench, words):
    options = ["--format", "json", "--failed-nodes", "failed"]
    run = bench.call([GPUBENCH, "accept", *words, *options], None)
    assert run.stdout, run.stderr
    failed = (bench.directory / "failed").read_text().split()
    return {"exit": run.status, "failed_nodes": failed, "json": without_prose(run.json)}


def compare(bench, words):
    run = bench.call([GPUBENCH, "compare", *words, "--format", "json"], None)
    return {"exit": run.status, "json": without_prose(run.json) if run.stdout else None}


def report(bench, words):
    def shown(form):
        return bench.call([GPUBENCH, "report", *words, "--format", form]).stdout

    rows = csv.DictReader(io.StringIO(shown("csv")))
    cases = list(ElementTree.fromstring(shown("junit")).iter("testcase"))
    gauges = [line.split() for line in shown("prometheus").splitlines()]
    return {
        "csv": [without_prose(row) for row in rows],
        "junit": {
            kind: sum(case.find(kind) is not None for case in cases)
            for kind in ("failure", "error", "skipped")
        },
        "passed": [gauge[-1] for gauge in gauges if gauge[0].startswith("gpubench_result_passed")],
    }


def run(bench, words):
    """Which results a new run takes. Their figures depend on the machine."""
    under = [] if "config/cpu.json" in words else simulator(2)
    done = bench.run(words, under)
    return {"results": {result["id"]: result["status"] for result in done.results()}}


def train(bench, words):
    done = bench.call([GPUBENCH, "train", "-o", bench.report_path, "--np", 1, *words])
    training = done.report["training"]
    return {key: training[key] for key in ("first_step", "loss", "eval_loss")}


def conclude(bench, line):
    """`line` is a command line without the program's name."""
    command, *words = line.split()
    commands = {each.__name__: each for each in (accept, compare, report, run, train)}
    return commands[command](bench, words)


def refused_flags(bench, program, flags):
    """Each flag is given each of its values. Flags are parsed before --help ends the program."""
    given = [[flag, value] for flag, values in flags.items() for value in values]
    given += [[flag] for flag, values in flags.items() if not values]
    return [words for words in given if bench.call([*program, *words, "--help"], None).status]
