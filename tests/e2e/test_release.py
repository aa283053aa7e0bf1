"""The first release's files still open and mean the same, and its flags are still taken.

Results are compared, not wording. A later build may add members to its JSON and columns to its CSV.
"""

import json

import pytest
from bench import BUILD, GPUBENCH, SCHEMA, mpirun, simulator
from release import FILES, conclude, copy_files, refused_flags, without_prose
from verdicts import found

ANSWERS = json.loads((FILES / "answers.json").read_text())
FLAGS = json.loads((FILES / "flags.json").read_text())
NCCL_TESTS_NAMES = FLAGS.pop("nccl-tests names")
NCCL_TESTS_FLAGS = FLAGS.pop("nccl-tests")
TOLERANCE = 1e-4  # relative; a loss depends a little on the CPU and on the BLAS

# Where the release was wrong: what is different now, as a change to its answer.


def spare_lone_node(answer):
    """It drained a node for a crash, a hang, a missing module or a user's training that blew up,
    with nothing to show that the fault is that node's own. The test that did not finish is now
    listed too."""
    (node,) = answer["json"]["nodes"]
    answer["failed_nodes"] = []
    answer["json"]["verdict"] = node["verdict"] = "UNTESTED"
    for problem in node["problems"]:
        problem["grade"] = problem["grade"].replace("fail", "untested")


def list_unfinished(test):
    def change(answer):
        spare_lone_node(answer)
        problem = {"grade": "untested", "test": test, "cause": "not-run", "pci": None}
        answer["json"]["nodes"][0]["problems"].append(problem)

    return change


def allow_corrected_errors(answer):
    """It allowed 10 corrected ECC errors."""
    for problem in answer["json"]["nodes"][0]["problems"]:
        if problem["cause"] == "counter" and problem["expected"] == 10:
            problem["expected"] = 10_000


def name_slower_of_two(answer):
    """It overlooked a rank that is 13% slower than the only other."""
    problem = {"grade": "warning", "test": "memory", "cause": "slow", "pci": None, "rank": 1}
    answer["json"]["nodes"][0]["problems"].append(problem)


def refuse_failed_baseline(answer):
    """It took as its baseline a run that had failed against its own."""
    answer |= {"exit": 2, "json": None}


CORRECTIONS = {
    "compare run/slow.json run/gpu.json": refuse_failed_baseline,
    "accept accept/error-at-exit.json": spare_lone_node,
    "accept accept/hang.json": list_unfinished("allreduce"),
    "accept accept/nccl-internal-error.json": list_unfinished("allreduce"),
    "accept accept/no-gpu.json": list_unfinished("memory"),
    "accept train/blew-up.json --tests train": list_unfinished("train"),
    "accept train/evaluation-blew-up.json --tests train": list_unfinished("train"),
    "accept accept/state.json": allow_corrected_errors,
    "accept accept/state.json --criteria criteria/tolerant.json": allow_corrected_errors,
    "accept run/cpu.json --backend cpu --tests matmul": name_slower_of_two,
}
for corrected, correct in CORRECTIONS.items():
    correct(ANSWERS[corrected])


def differences(released, today, where=""):
    """Where today's answer lacks or contradicts something that the release said."""
    if isinstance(released, dict) and isinstance(today, dict):
        for key, value in released.items():
            yield from differences(value, today.get(key, "(absent)"), f"{where}.{key}")
    elif isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        for i, value in enumerate(released):
            yield from differences(value, today[i], f"{where}[{i}]")
    elif today != (pytest.approx(released, TOLERANCE) if type(released) is float else released):
        yield f"{where} was {released!r} and is {today!r}"


def in_order(answer):
    """The order of a node's problems means nothing."""
    for node in (answer.get("json") or {}).get("nodes", []):
        node["problems"].sort(key=lambda p: [p[k] or "" for k in ("cause", "test", "pci")])
    return answer


@pytest.mark.parametrize("line", ANSWERS)
def test_a_command_concludes_what_the_release_did(bench, line):
    copy_files(bench)
    changes = list(differences(in_order(ANSWERS[line]), in_order(conclude(bench, line))))
    assert changes == []


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("wrong-result", "corrupt:1"),
        ("nccl-system-error", "nccl-connect=2"),
        ("nccl-internal-error", "nccl-connect=3"),
        ("nccl-invalid-usage", "nccl-connect=5"),
        ("confined", "isolate"),
    ],
)
def test_a_fault_that_happens_today_gets_the_released_verdict(bench, name, fault):
    """Both live and from the new report, whatever that now records about the failure."""

    def on_one_host(verdict):
        """Warnings depend on the machine that runs the test."""
        return verdict["verdict"], {p[1:] for p in found(verdict) if p[1] != "warning"}

    released = ANSWERS[f"accept accept/{name}.json"]
    options = json.loads((FILES / f"accept/{name}.json").read_text())["run"]["options"]
    (bench.directory / "config.json").write_text(json.dumps(options | {"timeout": 60}))
    words = [GPUBENCH, "accept", "--config", "config.json", "-o", bench.report_path]
    live = bench.call([*simulator(2, fault), *mpirun(2), *words], released["exit"])
    saved = conclude(bench, "accept report.json")
    assert on_one_host(live.report["acceptance"]) == on_one_host(released["json"])
    assert on_one_host(saved["json"]) == on_one_host(released["json"])
    assert saved["exit"] == released["exit"]


def test_compare_still_writes_every_member_of_its_json(bench):
    copy_files(bench)
    released = json.loads((FILES / "compare.json").read_text())
    run = bench.call([GPUBENCH, "compare", "baselines", "run/slow.json", "--format", "json"], 1)
    assert list(differences(without_prose(released), run.json)) == []
    assert released.keys() <= run.json.keys()
    assert released["results"][0].keys() <= run.json["results"][0].keys()


def test_every_report_fits_the_schema_and_opens_for_people(bench):
    folders = [FILES / name for name in ("run", "baselines", "accept", "nodes")]
    paths = [FILES / "train.json", *(path for folder in folders for path in folder.iterdir())]
    for path in paths:
        report = json.loads(path.read_text())
        SCHEMA.validate(report)
        blamed = {lane["host"] for result in report["results"] for lane in result.get("blamed", [])}
        for form in "text", "markdown", "html":
            shown = bench.call([GPUBENCH, "report", path, "--format", form]).stdout
            assert shown and all(host in shown for host in blamed), (path.name, form)


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_takes_every_released_flag(bench, command):
    unknown = {"--never-released": ["1"]}
    refused = refused_flags(bench, [GPUBENCH, command], FLAGS[command] | unknown)
    assert refused == [["--never-released", "1"]]


def test_the_nccl_tests_names_take_every_released_flag(bench):
    """They share one parser, so only the first is given each flag by itself."""
    flags = NCCL_TESTS_FLAGS | {"--never-released": ["1"]}
    assert refused_flags(bench, [BUILD / NCCL_TESTS_NAMES[0]], flags) == [["--never-released", "1"]]
    together = [w for flag, values in NCCL_TESTS_FLAGS.items() for w in (flag, *values[:1])]
    for name in NCCL_TESTS_NAMES:
        assert name in bench.call([BUILD / name, *together]).stdout
