"""--against, and the CI example that is built on it."""

import os

import pytest
from bench import BUILD, GPUBENCH, ROOT, mpirun
from programs import RATE, shell


def two_folders(bench, here, there):
    """Each has its own ./bench, which is the given script."""
    for folder, script in (bench.directory, here), (bench.directory / "base", there):
        folder.mkdir(exist_ok=True)
        (folder / "bench").write_text(f"#!/bin/sh\necho $PWD >>{bench.directory}/log\n{script}\n")
        (folder / "bench").chmod(0o755)


def judged(run):
    (result,) = run.report["regression"]["results"]
    return result


@pytest.mark.parametrize(
    ("rate", "verdict", "status"), [(90, "slower", 1), (97, "same", 0), (120, "faster", 0)]
)
def test_a_clear_answer_comes_after_seven_pairs(bench, rate, verdict, status):
    two_folders(bench, f"echo rate {rate}", "echo rate 100")
    run = bench.run(["--against", "base", *RATE, "--", "./bench"], status=status)
    result = judged(run)
    assert (result["verdict"], result["pairs"], result["baseline"]) == (verdict, 7, 100)
    assert result["change"] == pytest.approx(rate / 100 - 1)
    assert run.result()["program"]["against_samples"] == [100] * 7
    assert not any("--against" in warning for warning in run.report["warnings"])
    junit = bench.call([GPUBENCH, "report", bench.report_path, "--format", "junit"]).stdout
    assert ("<failure" in junit) == bool(status)


def test_runs_are_timed_in_both_folders_under_a_launcher(bench):
    two_folders(bench, "sleep 0.3", "true")
    run = bench.run(["--against", "base", "--", "./bench"], mpirun(2), status=1)
    assert judged(run)["verdict"] == "slower" and run.result()["ranks"] == 2


def test_pairs_come_in_random_order_and_an_unclear_answer_says_so(bench):
    count = f"$(grep -cx $PWD {bench.directory}/log)"
    two_folders(bench, f"echo rate $((60 + {count} % 2 * 50))", "echo rate 100")
    options = ["--against", "base", "--time", "0.001", *RATE, "--", "./bench"]
    firsts = set()
    for strict, status in ([], 0), (["--strict"], 1), ([], 0):
        (bench.directory / "log").write_text("")
        run = bench.run([*strict, *options], status=status)
        assert (judged(run)["verdict"], judged(run)["pairs"]) == ("inconclusive", 12)
        assert "raise --time" in run.prose and "no effect" not in run.stderr
        log = (bench.directory / "log").read_text().splitlines()[2:]
        assert all(a != b for a, b in zip(log[::2], log[1::2], strict=True))
        firsts |= set(log[::2])
    assert len(firsts) == 2


@pytest.mark.parametrize(
    ("here", "there", "where"), [("false", "true", "the current folder"), ("true", "false", "base")]
)
def test_a_crash_on_either_side_never_passes(bench, here, there, where):
    two_folders(bench, here, there)
    run = bench.run(["--against", "base", "--", "./bench"], status=4)
    assert f"bench in {where} exited with status 1" in run.stderr
    assert run.report["regression"]["verdict"] == "fail"


def test_the_same_code_on_both_sides_is_pointed_out(bench):
    two_folders(bench, "echo rate 1", "echo rate 100")
    path = {"PATH": f"{bench.directory}:{os.environ['PATH']}"}
    for program in bench.directory / "bench", "bench":
        run = bench.run(["--against", "base", *RATE, "--", program], env=path)
        assert "give a relative path" in run.report["warnings"][0]
    run = bench.run(["--against", ".", *RATE, *shell("echo rate 1")])
    assert "both sides run the same code" in run.report["warnings"][0]


def test_an_interval_that_holds_the_threshold_is_never_the_same(bench):
    count = f"$(grep -cx $PWD {bench.directory}/log)"
    two_folders(bench, f"echo rate $((90 + {count} % 2 * 20))", "echo rate 100")
    result = judged(bench.run(["--against", "base", "--time", "0.001", *RATE, "--", "./bench"]))
    assert result["verdict"] == "inconclusive" and result["smallest_visible"] > 0.15


def test_a_large_noisy_loss_does_not_claim_that_a_small_one_was_visible(bench):
    count = f"$(grep -cx $PWD {bench.directory}/log)"
    two_folders(bench, f"echo rate $(({count} == 3 ? 55 : 73))", "echo rate 100")
    result = judged(bench.run(["--against", "base", *RATE, "--", "./bench"], status=1))
    assert (result["verdict"], result["pairs"]) == ("slower", 7)
    assert result["smallest_visible"] == pytest.approx(0.27)


def test_a_noisy_gain_says_that_a_slow_down_is_ruled_out(bench):
    count = f"$(grep -cx $PWD {bench.directory}/log)"
    two_folders(bench, f"echo rate $(({count} == 3 ? 97 : 121))", "echo rate 100")
    run = bench.run(["--against", "base", *RATE, "--", "./bench"])
    assert judged(run)["verdict"] == "inconclusive" and "was clear" not in run.prose
    assert "PASS: 1 inconclusive (a slow-down of more than 5% is ruled out)" in run.prose
    assert "was ruled out after 7 pairs" in run.prose


def test_a_printed_time_is_shown_as_printed_and_doubted_if_the_clock_differs(bench):
    two_folders(bench, "sleep 0.1; echo rate 50", "echo rate 51")
    options = ["--against", "base", *RATE, "--unit", "ms", "--lower-is-better", "--", "./bench"]
    run = bench.run(options)
    assert "It printed 51 ms there, and 50 ms here." in run.prose
    assert "which the printed figure does not show" in run.prose


def test_the_ci_example_builds_both_sides_and_times_them(bench):
    def git(*words):
        return bench.call(["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *words])

    def commit(rate):
        (bench.directory / "source").write_text(f"echo rate {rate}\n")
        git("add", "source")
        git("commit", "-m", "rate")

    def gate(status, base):
        words = ["bash", ROOT / "examples/ci/gate.sh", *RATE, *shell(alone)]
        env = {"PATH": f"{BUILD}:{os.environ['PATH']}", "BASE": base, "BUILD": "cp source built"}
        return bench.call(words, status, env)

    alone = "[ $(find . -name built | wc -l) = 1 ] && sh built"
    git("init")
    commit(100)
    commit(80)
    gate(1, "HEAD~1")
    assert "**FAIL: 1 slower**" in (bench.directory / "gpubench-out/summary.md").read_text()
    assert "<failure" in (bench.directory / "gpubench-out/junit.xml").read_text()
    gate(0, "HEAD")
    assert len(git("worktree", "list").stdout.splitlines()) == 1
    assert "fetch it first" in gate(2, "origin/absent").stderr
