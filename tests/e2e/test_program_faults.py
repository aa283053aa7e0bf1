"""gpubench -- COMMAND: bad input, copies that fail or hang, and interrupted runs."""

import os
import signal

import pytest
from bench import GPUBENCH, VECADD, simulator, site_daemon, wait_until
from programs import ONCE, RATE, on_gpu, shell

ONE = ["--np", "1", *ONCE]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metric", "x(", "--", "true"], "is not a regular expression"),
        (["--metric", "x", "--", "true"], "has no group"),
        (["--metric", "(x)"], "--metric is about your own program"),
        (["--against", ".", "--"], "--against is about your own program"),
        (["--lower-is-better", "--", "true"], "add --metric"),
        ([*RATE, "--unit", "ms/step", "--", "true"], "is a time: add --lower-is-better"),
        ([*RATE, "--unit", "img/s", "--lower-is-better", "--", "true"], "is a rate"),
        (["--np", "1", "--", "echo hi"], "There is no shell"),
        (["--workloads", "vecadd", "--", "true"], "choose gpubench's own work"),
        (["--against", "nowhere", "--", "true"], "No such file or directory"),
        (["--against", "kept", "--", "true"], "is not a folder"),
        (["--name", "x" * 64, "--", "true"], "longer than 63 bytes"),
        (["--", "echo", "x" * 70_000], "longer than 64 KiB"),
        (["-o", "kept", "--", "sh", "kept"], "would replace kept"),
        (["--time", "1", "true"], "your own program goes after --"),
        (["--np", "2", "--ranks", "1,2", "--", "./absent"], "cannot run ./absent on"),
        (["--np", "1", "--", "./kept"], "Permission denied"),
    ],
)
def test_bad_usage_gets_one_message(bench, options, message):
    (bench.directory / "kept").write_text("true\n")
    run = bench.run(options, status=2)
    assert (run.stdout + run.stderr).count(message) == 1
    assert (bench.directory / "kept").read_text() == "true\n"


@pytest.mark.parametrize(
    ("last", "message"), [("loss 3", "no line of the output matches"), ("rate n/a", "not a number")]
)
def test_a_bad_metric_shows_the_last_lines(bench, last, message):
    run = bench.run([*ONE, *RATE, *shell(f"seq 100; echo {last}; echo careful >&2")], status=2)
    assert message in run.stderr and run.report["status"] == "failed"
    assert all(f"| {line}\n" in run.stderr for line in (100, last, "careful"))
    assert "| 50\n" not in run.stderr


@pytest.mark.parametrize(
    ("end", "what"), [("exit 3", "exited with status 3"), ("kill -9 $$", "was killed by signal 9")]
)
def test_a_copy_that_fails_crashes_only_its_result(bench, end, what):
    script = (
        rf"[ $1 = 0 ] || {{ echo fatal; seq 5000 >&2; printf 'it \033[2Jbroke\n' >&2; {end}; }}"
    )
    options = ["--np", "2", *ONCE, "--modes", "multi"]
    run = bench.run([*options, *shell(script, "{rank}")], status=4)
    failed = run.result(ranks=2)
    assert (run.result(ranks=1)["status"], failed["status"]) == ("ok", "crashed")
    assert [b["rank"] for b in failed["blamed"]] == [1] and failed["cause"] == "program-failed"
    assert what in failed["what"] and "| 5000\n  | it broke\n" in failed["reason"]
    assert "| fatal\nNext: one copy works" in failed["reason"]
    assert "| 5000" in run.stderr and "\033" not in run.stdout + run.stderr


def test_a_script_with_windows_line_ends_is_explained(bench):
    (bench.directory / "script").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (bench.directory / "script").chmod(0o755)
    assert "Windows line ends" in bench.run([*ONE, "--", "./script"], status=2).stderr


def test_an_empty_command_is_pointed_out(bench):
    assert "no command follows --" in bench.run(f"--np 1 --modes multi {VECADD} --").stderr


def test_a_failed_program_is_not_held_against_the_node(bench):
    bench.run([*ONCE, "--", "false"], simulator(1), status=4)
    judged = bench.call([GPUBENCH, "accept", bench.report_path], None)
    assert "UNTESTED" in judged.stdout and "program" not in judged.stdout and judged.status == 1


def test_a_timeout_ends_every_descendant(bench):
    script = "trap '' TERM; setsid sleep 600 & (sleep 600 &); echo started >&2; sleep 600"
    run = bench.run([*ONE, "--backend", "cpu", "--timeout", "2", *shell(script)], status=4)
    assert run.result()["status"] == "timeout" and "| started" in run.result()["reason"]
    assert not bench.processes("sleep")


def test_what_a_copy_leaves_running_is_neither_timed_nor_left_for_the_next_run(bench):
    script = "flock -n lock true || exit 1; setsid flock lock sleep 600 &"
    assert bench.run([*ONE, *shell(script)]).result()["status"] == "ok"


def start_hung_mps_client(bench, *options):
    command = shell(f"{on_gpu(1)} & wait")
    gpus = simulator(1, "hang", "exclusive")  # so that the site's daemon is used, whose log stays
    return bench.start([*ONCE, "--modes", "mps", *options, *command], gpus)


def test_a_hung_mps_client_loses_its_gpu_work_before_it_is_killed(bench):
    with site_daemon(bench) as log:
        run = bench.finish(start_hung_mps_client(bench, "--timeout", "3"), 4)
        assert run.result()["status"] == "timeout"
        assert [line.split()[-1] for line in log.read_text().splitlines()[-2:]] == [
            "terminated",
            "left",
        ]


def test_an_mps_daemon_that_cannot_end_a_hung_copy_is_reported(bench):
    options = [*ONCE, "--modes", "mps", "--timeout", "3", *shell(on_gpu(1))]
    run = bench.run(options, simulator(1, "hang", "mps-stubborn"), status=4)
    assert "MPS did not end the GPU work" in run.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_ends_its_copies_safely(bench, number):
    with site_daemon(bench) as log:
        process = start_hung_mps_client(bench)
        wait_until(lambda: log.read_text().count("code 0") == 2, "the copy")
        process.send_signal(number)
        assert bench.finish(process, -number).report["status"] == "incomplete"
        wait_until(lambda: not bench.processes("vector-add"), "the copy's end")
        assert "terminated" in log.read_text()


def test_a_helper_that_dies_takes_its_copy_and_every_descendant_along(bench):
    script = "setsid sleep 600 & (sleep 600 &); kill -9 $PPID; sleep 600"
    with_own_child = ["sh", "-c", 'sleep 999 >/dev/null 2>&1 & exec "$@"', "sh"]
    run = bench.run([*ONE, *shell(script)], with_own_child, status=4)
    (spared,) = bench.processes("sleep 999")
    os.kill(spared, signal.SIGKILL)
    assert "gpubench-helper, which runs it, died" in run.result()["reason"]
    assert "what killed or stopped the helper" in run.stderr and not bench.processes("sleep 600")


def test_a_dead_helpers_mps_client_loses_its_gpu_work_before_it_is_killed(bench):
    with site_daemon(bench) as log:
        process = start_hung_mps_client(bench)
        wait_until(lambda: log.read_text().count("code 0") == 2, "the copy")
        (helper,) = bench.processes("gpubench-helper copy")
        os.kill(helper, signal.SIGKILL)
        bench.finish(process, 4)
        assert "terminated" in log.read_text() and not bench.processes("vector-add")


def test_an_mps_server_that_goes_away_fails_the_result(bench):
    script = f"[ ! -e warm ] || echo quit | nvidia-cuda-mps-control; touch warm; {on_gpu(4400)}"
    run = bench.run([*ONCE, "--modes", "mps", *shell(script)], simulator(1), status=4)
    assert "the MPS server on" in run.result()["reason"]


SMALL_GPU = ["memory=1", "mps-missing"]
GROWING = "echo rate $((1 << (8 * GPUBENCH_LOCAL_SIZE)))"


def test_the_search_stops_at_the_copies_that_fit(bench):
    command = shell(f"{on_gpu(10, 25_000)} && {GROWING}")
    run = bench.run([*ONCE, *RATE, *command], simulator(1, *SMALL_GPU))
    assert [r["ranks"] for r in run.results(status="ok")] == [1, 2, 3]
    assert run.result(mode="multi", ranks=4)["program"]["limit"] == "gpu-memory"
    assert "4 copies do not fit on one GPU: each takes 293 KiB" in run.prose


@pytest.mark.parametrize("complaint", ["echo CUDA out of memory", "true"])
def test_running_out_of_memory_is_a_finding_only_where_copies_share(bench, complaint):
    script = f"[ $GPUBENCH_LOCAL_SIZE -lt $1 ] || {{ {complaint}; exit 1; }}; {on_gpu(4, 60_000)}"
    options = [*ONCE, "--share", "2", "--modes", "multi"]
    run = bench.run([*options, *shell(script, "2")], simulator(1, *SMALL_GPU))
    assert run.result(ranks=2)["program"]["limit"] == "gpu-memory"
    assert "Stay with 1 copy on each GPU: no more fit" in run.prose
    alone = bench.run([*options, *shell(script, "1")], simulator(1, *SMALL_GPU), status=4)
    assert alone.result(ranks=1)["status"] == "crashed"


def test_the_search_ends_at_a_crash_and_gives_no_advice(bench):
    command = shell(f"{on_gpu()} && [ $GPUBENCH_LOCAL_SIZE = 1 ]")
    run = bench.run([*ONCE, *command], simulator(1), status=4)
    assert [r["status"] for r in run.results()] == ["ok", "crashed"]
    assert "recommendation" not in run.report
