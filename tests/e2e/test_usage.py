"""Bad input, config files and outputs."""

import codecs
import json
import os
import re
import subprocess

import pytest
from bench import GPUBENCH, VECADD, mpirun

CPU = f"--backend cpu {VECADD} --modes multi"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--stremas 4", "did you mean --streams?"),
        ("--prompt hello", "unknown option --prompt (see"),
        ("--init gpt2", "it belongs to gpubench train"),
        ("--data book.txt", "it belongs to gpubench train"),
        ("-np 4", "did you mean --np?"),
        ("--size", "needs a value"),
        ("--size 12XB", "'12XB' is not a size"),
        ("--size 0", "positive multiple of 4"),
        ("--size 6", "positive multiple of 4"),
        ("--size 900T", "of host memory"),
        ("--shape 8x8", "MxNxK"),
        ("--streams 1,,2", "'' is not a whole number"),
        ("--ranks 1 2", "unexpected argument '2'"),
        ("--ranks 2", "the job has 1"),
        ("--modes turbo", "not one of multi, single, mps"),
        ("--time nan", "not a time"),
        ("--mps-thread-percentage 101", "from 1 to 100"),
        ("--mps-memory-limit 4", "give a unit"),
        ("--workloads vecadd --dtype f16", "are f32 only"),
        ("--share 2", "on the CPU"),
        ("--devices 0", "uses none"),
        ("--config missing.json", "cannot read missing.json"),
    ],
)
def test_bad_usage_is_refused_and_loses_nothing(bench, options, words):
    old = bench.directory / "old.json"
    old.write_text("precious")
    run = bench.run(f"--backend cpu --np 1 -o {old} {options}", status=2)
    assert words in run.stderr and run.stderr.count("gpubench: ") == 1 and run.stdout == ""
    assert old.read_text() == "precious"


@pytest.mark.parametrize(
    "command", ["run", "map", "exec", "doctor", "train", "compare", "accept", "report"]
)
def test_help_opens_with_examples_that_parse_and_groups_its_options(bench, command):
    _, examples, *parts = bench.call([GPUBENCH, command, "--help"]).stdout.split("\n\n")
    lines = re.findall(r"^  (?:mpirun -np \d+ )?gpubench(.*)$", examples, re.M)
    assert examples.startswith("Examples:") and len(lines) >= 2
    for line in lines:
        bench.call([GPUBENCH, *line.split(" -- ")[0].split(), "--help"])
    groups = [re.findall(r"^  -", part, re.M) for part in parts if re.match(r".*:\n  -", part)]
    assert sum(map(len, groups)) == len(re.findall(r"^  -", "\n".join(parts), re.M))
    assert 0 < max(map(len, groups)) <= 12


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--nonsense"], 2, "unknown option"),
        (["train", "--modes", "mps"], 2, "did you mean --mode?"),
        (["rnu"], 2, "did you mean 'run'"),
        (["--np", "2"], 2, "the launcher started 3"),
        (["-o", "absent/report.json"], 5, "No such file"),
        (["-o", "."], 5, "Is a directory"),
        (["-o", "/proc/report.json"], 5, "cannot write /proc/report.json"),
    ],
)
def test_under_mpirun_a_refusal_comes_once(bench, words, status, cause):
    run = bench.call([*mpirun(3), GPUBENCH, *words], status)
    assert run.stderr.count(cause) == 1 and run.stdout == ""
    assert os.listdir(bench.directory) == []


def test_an_option_without_effect_is_pointed_out(bench):
    run = bench.run(f"{CPU} --np 1 --shape 64")
    assert "--shape has no effect" in run.stderr and "--shape" in run.report["warnings"][0]


def test_help_fits_the_screen_and_comes_once(bench):
    text = bench.call([*mpirun(2), GPUBENCH, "--help"]).stdout
    assert text.count("Usage:") == 1 and "--mps-thread-percentage" in text
    assert max(map(len, text.splitlines())) <= 80
    assert bench.call([GPUBENCH, "--version"]).stdout.startswith("gpubench ")


@pytest.mark.parametrize(
    "variables",
    [
        {"PMI_RANK": "{}", "PMI_SIZE": "2", "MPI_LOCALRANKID": "{}"},
        {"SLURM_PROCID": "{}", "SLURM_LOCALID": "{}", "SLURM_STEP_NUM_TASKS": "2"},
    ],
)
def test_copies_from_another_mpis_launcher_are_detected(bench, variables):
    environments = [{name: v.format(rank) for name, v in variables.items()} for rank in (0, 1)]
    first, second = (bench.finish(p, 5) for p in [bench.start(CPU, env=e) for e in environments])
    assert "started 2 copies, but each is alone" in first.stderr
    assert second.stderr == "" and second.report is None


def test_a_batch_script_is_not_a_launcher(bench):
    batch = {"SLURM_PROCID": 0, "SLURM_LOCALID": 0, "SLURM_NTASKS": 4}
    assert len(bench.run(f"{CPU} --np 2", env=batch).report["ranks"]) == 2


def test_an_output_name_is_only_a_name(bench):
    name = "$(touch pwned) : 'é\" %s;.json"
    bench.run([*CPU.split(), "--np", "2", "-o", name])
    assert os.listdir(bench.directory) == [name]
    assert f"--output={name}" in json.loads((bench.directory / name).read_text())["run"]["command"]


def test_outputs_that_are_links_pipes_or_stdout(bench):
    (bench.directory / "real.json").write_text("old")
    (bench.directory / "real.json").chmod(0o600)
    bench.report_path.symlink_to("real.json")
    assert bench.run(f"{CPU} --np 1").report["status"] == "ok"
    assert bench.report_path.is_symlink() and bench.report_path.stat().st_mode & 0o777 == 0o600

    os.mkfifo(bench.directory / "pipe")
    reader = bench.spawn(["cat", "pipe"])
    bench.run(f"{CPU} --np 1 -o pipe")
    assert bench.finish(reader).json["status"] == "ok"
    assert bench.run(f"{CPU} --np 2 -o -").json["status"] == "ok"


CONFIG = {"backend": "cpu", "np": 1, "workloads": ["vecadd"], "size": "4K", "streams": [1, 2]}
CONFIG |= {"modes": "multi", "time": 0.006}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_config_in_any_encoding(bench, encoding):
    text = json.dumps(CONFIG, indent=1).replace("\n", "\r\n")
    (bench.directory / "c.json").write_bytes(codecs.encode(text, encoding))
    run = bench.run("--size 8K --config c.json", env={"LC_ALL": "de_DE.UTF-8"})
    assert [(r["size"], r["streams"]) for r in run.results()] == [(8192, 1), (8192, 2)]


def test_a_reports_options_repeat_its_run_even_through_a_pipe(bench):
    first = bench.run(f"{CPU} --np 2 --streams 2")
    words = [GPUBENCH, "--config", "/dev/stdin", "-o", bench.report_path]
    process = bench.spawn(words, stdin=subprocess.PIPE)
    second = bench.finish(process, stdin=json.dumps(first.report["run"]["options"]))
    assert [r["id"] for r in second.results()] == [r["id"] for r in first.results()]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "c.json is empty"),
        ('{\n "np": 1,\n // note\n}', "c.json:3:"),
        ('{"np": 1', "ends too early"),
        ('{"np": 1} {}', "c.json:1:11"),
        ("[1]", "one JSON object"),
        ('{"Stream": 1}', 'did you mean "streams"'),
        ('{"np": 1, "np": 2}', "given twice"),
        ('{"np": 1.5}', "not a whole number"),
        ('{"streams": [[1]]}', '"streams": the value must be'),
        ('{"streams": null}', '"streams": the value must be'),
        ('{"streams": []}', "empty"),
        ("[" * 5000, "c.json:1:"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_config_is_refused_with_the_cause(bench, text, words):
    (bench.directory / "c.json").write_text(text)
    assert words in bench.run("--config c.json", status=2).stderr
