"""Across the commands: no output is lost in silence, and no file is destroyed."""

import json
import os
import resource
import socket

import pytest
from bench import BUILD, GPUBENCH, VECADD, namespaces
from synthetic_reports import fleet, save

RUN = f"--backend cpu {VECADD} --modes multi --ranks 1"
ACCEPT = "accept --backend cpu --tests memory --size 16K --time 0.015"
PERF = [BUILD / "all_reduce_perf", "-b", "1K", "-e", "1K"]
ON_CPU = {"GPUBENCH_BACKEND": "cpu"}
FULL = "gpubench: cannot write to standard output: No space left on device\n"


def gpubench(options):
    return [GPUBENCH, *options.split()]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "options",
    [
        f"{RUN} --np 2 -o -",
        f"{RUN} --np 2 -o report.json",
        f"{ACCEPT} --np 2 -o report.json",
        "train --backend cpu --np 1 --model tiny --layers 1 --steps 0 -o report.json",
        "accept old.json --tests memory",
        "compare old.json old.json",
        "report old.json",
        "map --backend cpu",
        "doctor",
        "exec --help",
    ],
)
def test_a_full_standard_output_fails_with_its_cause(bench, options):
    save(fleet(2), bench.directory / "old.json")
    with open("/dev/full", "w") as full:
        run = bench.finish(bench.spawn(gpubench(options), stdout=full), None)
    assert (run.stderr.count(FULL), run.status) == (1, 5)
    assert (run.report is not None) == ("report.json" in options)


def test_the_nccl_tests_names_have_one_status_for_lost_output(bench):
    assert "No space left" in bench.call([*PERF, "-J", "/dev/full"], 6, ON_CPU).stderr
    with open("/dev/full", "w") as full:
        assert bench.finish(bench.spawn(PERF, ON_CPU, stdout=full), 6).stderr == FULL


def test_a_descriptor_is_still_the_users_when_ranks_are_started(bench):
    words = ["bash", "-c", '"$@" -o >(cat >piped.json); wait $!', "bash"]
    bench.call([*words, *gpubench(f"{RUN} --np 2")])
    assert len(json.loads((bench.directory / "piped.json").read_text())["ranks"]) == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--config c.json -o c.json", "-o would replace c.json, which is an input (--config)"),
        ("--config c.json -o folder/../link", "would replace c.json"),
        ("--config c.json -o hard --np 2", "would replace c.json"),
        ("train --config link -o c.json", "would replace link"),
        ("compare --config c.json folder old.json -o c.json", "would replace c.json"),
        ("report folder --format csv -o alias/0.json", "would replace folder/0.json"),
        ("accept --failed-nodes ./y.json -o y.json", "two outputs, -o and --failed-nodes"),
        ("accept --failed-nodes ./x --write-criteria x", "two outputs"),
        ("accept --failed-nodes alias/new --write-criteria dangling", "two outputs"),
        ("accept --criteria c.json --write-criteria link", "would replace c.json"),
        ("accept folder --failed-nodes alias/0.json", "would replace folder/0.json"),
        ("accept --node-reports alias/ -o folder/HOST.json", "two outputs"),
        ("accept --node-reports new/ --failed-nodes new", "two outputs"),
        ("train --data old.json --checkpoint new -o ./new/config.json", "two outputs"),
        ("train --data model/optimizer-7.safetensors --checkpoint model", "an input (--data)"),
        ("train --init model -o c.json", "would replace c.json, which is an input (--init)"),
    ],
)
def test_no_output_replaces_an_input_or_another_output(bench, options, words):
    here = bench.directory
    save(fleet(2), here / "old.json")
    save(fleet(2), here / "folder/0.json")
    save({}, here / "model/optimizer-7.safetensors")
    os.link(save({}, here / "c.json"), here / "hard")
    links = {"link": "c.json", "alias": "folder", "dangling": "folder/new"}
    for name, target in (links | {"model/config.json": "../c.json"}).items():
        (here / name).symlink_to(target)
    before = contents(here)
    run = bench.call(gpubench(options.replace("HOST", socket.gethostname())), 2)
    assert words in run.stderr and run.stderr.count("\n") == 1
    assert contents(here) == before


def test_a_redirection_counts_as_an_output_and_a_device_may_serve_twice(bench):
    old = save(fleet(2), bench.directory / "old.json")
    before = old.read_bytes()
    with old.open("a") as appended:
        run = bench.finish(bench.spawn(gpubench("report old.json"), stdout=appended), 2)
    assert "standard output would replace old.json" in run.stderr and old.read_bytes() == before
    bench.call(gpubench("accept old.json -o /dev/null --failed-nodes /dev/null"), 1)


def test_an_output_is_written_through_a_link_to_a_new_file(bench):
    save(fleet(2), bench.directory / "old.json")
    (bench.directory / "latest.csv").symlink_to("today.csv")
    bench.call(gpubench("report old.json -o latest.csv"))
    assert "vecadd" in (bench.directory / "today.csv").read_text()


@pytest.mark.parametrize(
    "options",
    [
        f"{RUN} --np 1",
        f"{ACCEPT} --np 1 -o /dev/null --node-reports nodes",
        "train --backend cpu --np 1 --model tiny --steps 0 -o /dev/null --checkpoint a/b",
    ],
)
def test_a_read_only_folder_is_called_that(bench, options):
    script = 'mkdir disk && mount -t tmpfs -o ro none disk && cd disk && exec "$@"'
    run = bench.call([*namespaces("-m"), "sh", "-c", script, "sh", *gpubench(options)], 5)
    assert "Read-only file system" in run.stderr


def test_a_nodes_report_that_a_full_disk_loses_is_a_failure(bench):
    script = 'mkdir disk && mount -t tmpfs -o size=4k none disk && echo >disk/filler && exec "$@"'
    words = gpubench(f"{ACCEPT} --np 1 -o report.json --node-reports disk")
    run = bench.call([*namespaces("-m"), "sh", "-c", script, "sh", *words], 5)
    assert "No space left" in run.stderr and run.report["acceptance"]["verdict"] == "PASS"


@pytest.mark.parametrize(
    "options", ["compare folder old.json", "report folder", "accept folder", "--baseline folder"]
)
def test_a_pipe_among_saved_reports_is_refused(bench, options):
    save(fleet(2), bench.directory / "old.json")
    save(fleet(2), bench.directory / "folder/0.json")
    os.mkfifo(bench.directory / "folder/x.json")
    assert "folder/x.json is a pipe" in bench.call(gpubench(options), 2).stderr


@pytest.mark.parametrize("too_large", ["text", "tree"])
def test_a_report_that_memory_cannot_hold_is_named(bench, too_large):
    with (bench.directory / "big.json").open("w") as big:
        big.write(f"[{'0,' * 4_000_000}0]")
        big.truncate(900 << 20 if too_large == "text" else None)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))

    run = bench.finish(bench.spawn(gpubench("report big.json"), preexec_fn=cap), 5)
    assert "not enough memory to read big.json" in run.stderr


def test_a_saved_text_cannot_forge_a_line_or_turn_one_round(bench):
    forged = "x\u202ey\u2066\nFORGED"
    report = fleet(2) | {"warnings": [forged], "errors": [forged]}
    report["ranks"][0]["host"] = report["ranks"][0]["device"]["name"] = forged
    report["results"][0] |= {"id": forged}
    report["results"][0] |= {"status": "wrong", "label": forged, "reason": forged}
    save(report, bench.directory / "old.json")
    formats = ["text", "markdown", "html", "csv", "junit", "prometheus"]
    commands = [f"report old.json --format {name}" for name in formats]
    save(fleet(2), bench.directory / "base.json")
    commands.append("compare base.json old.json --allow-different-hardware")
    for options in [*commands, "accept old.json", "accept old.json --format json"]:
        shown = bench.call(gpubench(options), None).stdout
        assert "x???y??? FORGED" in " ".join(shown.split())
        assert "\u202e" not in shown
        assert "\nFORGED" not in shown or options.endswith(("csv", "junit", "html"))  # in a field


@pytest.mark.parametrize("when", ["2025-01-01 12:00:00Z", "2025-01-01T17:30:00.000+05:30"])
def test_a_reports_time_means_the_same_however_it_is_spelt(bench, when):
    report = fleet(2)
    report["run"]["when"] = when
    save(report, bench.directory / "old.json")
    assert ",1735732800," in bench.call(gpubench("report old.json --format csv")).stdout
