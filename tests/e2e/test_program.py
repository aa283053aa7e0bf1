"""gpubench -- COMMAND: where the copies run, what the figure is, the search, and --baseline."""

import csv
import itertools
import json
import os
import shlex

import pytest
from bench import BUILD, GPUBENCH, mpirun, several_hosts, simulator, site_daemon
from programs import ONCE, PRIMES, RATE, VECTOR_ADD, on_gpu, shell

ONE = ["--np", "1", *ONCE]


def lines(bench, name="log"):
    return (bench.directory / name).read_text().splitlines()


def test_the_script_example_is_timed_and_every_format_shows_it(bench):
    run = bench.run(["--np", "2", *ONCE, "--name", "<b>a/b=c", "--", PRIMES, "2000"])
    two = run.result(mode="multi", ranks=2)
    assert two["id"].startswith("program/<b>a_b_c/none/figure=runs/multi/ranks=2/")
    assert two["unit"] == "runs/s" and len(two["samples"]) == 3
    assert 2 / two["value"] >= two["program"]["seconds"]["median"] * 0.5
    assert max(2 / rate for rate in two["samples"]) >= two["program"]["seconds"]["worst"] * 0.999
    assert "put {ranks} in its arguments" in run.result(mode="single")["reason"]
    assert run.report["run"]["program"]["command"] == [str(PRIMES), "2000"]
    assert run.report["planned"] == 3 and "validated" not in run.stdout
    assert "How does it scale?" in run.stdout and "What does each copy take?" in run.stdout

    def shown(form):
        return bench.call([GPUBENCH, "report", bench.report_path, "--format", form]).stdout

    page = shown("html")
    assert "<svg" in page and "&#60;b&#62;a/b=c" in page and "<b>a" not in page
    assert "Advice: " in page and "gpubench exec --np" in page
    row = next(r for r in csv.DictReader(shown("csv").splitlines()) if r["id"] == two["id"])
    assert float(row["copy_seconds"]) == pytest.approx(two["program"]["seconds"]["median"])


def test_the_cuda_example_runs_in_every_mode(bench):
    options = [*ONCE, "--share", "2", "--metric", r"([0-9.]+) adds/s", "--unit", "adds/s"]
    run = bench.run([*options, "--", VECTOR_ADD, "256", "200", "{ranks}"], simulator(1, "mps-slow"))
    assert run.statuses() == {"ok"} and len(run.results()) == 6
    shared, single = run.result(mode="mps", ranks=2), run.result(mode="single", ranks=2)
    assert shared["mps"]["evidence"] in ("get_client_list", "nvml") and shared["unit"] == "adds/s"
    assert (shared["program"]["copies"], shared["program"]["gpu_memory_bytes"]) == (2, 3 * 1024)
    assert (single["program"]["copies"], single["program"]["gpu_memory_bytes"]) == (1, 6 * 1024)
    assert run.comparison("modes", mode="mps", ranks=2)["ratio"] > 0


@pytest.mark.parametrize("launched", [False, True])
def test_copies_are_placed_as_exec_places_them_and_get_their_words_untouched(bench, launched):
    where = "$GPUBENCH_LOCAL_RANK/$GPUBENCH_LOCAL_SIZE $CUDA_VISIBLE_DEVICES"
    script = f'echo "{where} $(grep Cpus_allowed_list /proc/self/status)" "$@" >>log'
    script += "; ! env | grep -E '^(OMPI_COMM|PMIX_RANK|GPUBENCH_WORDS)'"
    # mpirun itself would take the first two for its own, if the user typed them there.
    words = ["$(touch pwned); *", "", "--timeout"] + ([] if launched else [":", "--mca"])
    gpus = simulator(2)
    bench.call([*gpus, GPUBENCH, "exec", "--np", "2", *shell(script, *words)])
    expected = set(lines(bench))
    (bench.directory / "log").unlink()
    options = [*ONCE, "--ranks", "2", "--modes", "multi", *shell(script, *words)]
    run = bench.run(options, [*gpus, *(mpirun(2) if launched else [])])
    assert set(lines(bench)) == expected and len(expected) == 2
    assert run.report["run"]["program"]["command"][4:] == words
    assert not (bench.directory / "pwned").exists()


def test_placeholders_tell_each_copy_its_part_and_rounds_are_interleaved(bench):
    options = ["--np", "2", *ONCE, "--ranks", "2", "--modes", "multi,single", "--streams", "3"]
    run = bench.run([*options, *shell('echo "$1" >>log', "{rank}:{ranks}:{streams}")])
    log = lines(bench)
    assert set(log) == {"0:1:3", "1:1:3", "0:2:3"}
    in_single = [line == "0:2:3" for line in log]
    assert sum(a != b for a, b in itertools.pairwise(in_single)) == 5
    single = run.result(mode="single")
    assert single["per_rank"][0]["value"] > 2 / single["program"]["seconds"]["worst"] * 0.999
    without = bench.run([*options, "--", "true"])
    assert "put {streams} in its arguments" in without.result(mode="multi")["reason"]


def test_copies_run_on_every_node(bench):
    prefix, env = several_hosts(bench)
    options = [*ONCE, "--ranks", "3", "--modes", "multi,single"]
    command = shell('echo "$(hostname) $1" >>log', "{rank}:{ranks}")
    run = bench.run([*options, *command], [*prefix, *mpirun(3, "--host", "a:2,b:1")], env=env)
    assert set(lines(bench)) == {"a 0:1", "a 1:1", "b 2:1", "a 0:2"}
    assert run.result(mode="single")["program"]["copies"] == 2


@pytest.mark.parametrize(
    "script",
    [
        r"printf 'rate 1\nrate 2\rrate 40\r\nbye\n'; echo rate 9 >&2",
        r"printf 'a\0\377 rate 40' >&2",
        r"printf 'rate \033[1;'; sleep 0.02; printf '32m40\033(B\033[m\n'",
        "echo rate 1; (sleep 0.05; echo rate 40) &",
        "echo rate 1; head -c 3000000 /dev/zero; printf 'rate 40 '; head -c 3000000 /dev/zero",
        "head -c 1048569 /dev/zero; printf 'rate 40'; echo; yes | head -c 3000000",
    ],
)
def test_the_metric_is_the_last_match(bench, script):
    result = bench.run([*ONE, *RATE, *shell(script)]).result()
    assert result["samples"] == [40] * 3 and result["program"]["printed"]["median"] == 40


def test_a_printed_time_becomes_a_rate(bench):
    options = ["--np", "2", *ONCE, *RATE, "--unit", "ms", "--lower-is-better"]
    run = bench.run([*options, *shell("echo rate $((4 * $1))", "{ranks}")])
    one, single = run.result(ranks=1), run.result(mode="single")
    assert (one["value"], one["unit"]) == (0.25, "1/ms") and "/figure=time/" in one["id"]
    assert single["value"] == 0.25 and single["program"]["printed"]["median"] == 8
    assert "4 ms" in run.stdout


def test_rates_of_copies_that_took_turns_are_not_added_up(bench):
    options = ["--np", "3", *ONCE, *RATE, "--ranks", "3", "--modes", "multi"]
    run = bench.run([*options, *shell("flock lock sleep 0.15; echo rate 100")])
    assert 100 <= run.result()["value"] < 200
    assert "The copies did not all work at the same time" in run.prose


def test_only_the_time_on_the_gpu_can_overlap(bench):
    script = f"flock lock {on_gpu(400)} >/dev/null; sleep 0.7; echo rate 100"
    options = [*ONCE, *RATE, "--share", "3", "--ranks", "1", "--modes", "multi"]
    assert bench.run([*options, *shell(script)], simulator(1)).result(ranks=3)["value"] < 200


def test_a_gigabyte_of_output_takes_little_memory(bench):
    script = "[ -e done ] || head -c 1G /dev/zero; touch done"
    script += "; echo rate $(awk '/VmHWM/ {print $2}' /proc/$PPID/status) | tee -a log"
    bench.run([*ONE, *RATE, *shell(script)])
    assert max(int(line.split()[1]) for line in lines(bench)) < 100 * 1024


# Its printed rate is made up, in steps that no noise can hide. Under MPS it peaks at 4 copies.
PEAKED = f"""{on_gpu(800)} >/dev/null
case $GPUBENCH_LOCAL_SIZE:$CUDA_MPS_PIPE_DIRECTORY:$CUDA_MPS_ACTIVE_THREAD_PERCENTAGE in
1:*) echo rate 1 ;; 2:*/mps:) echo rate 100 ;; 4:*/mps:) echo rate 1e4 ;;
4:*/mps:50) echo rate 1e8 ;; *) echo rate 0.01 ;; esac
echo $1 $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE >>log"""


def test_the_search_finds_the_best_setting_and_its_command_applies_it(bench):
    gpus = simulator(1)
    run = bench.run(["--time", "0.6", *RATE, *shell(PEAKED, "{rank}")], gpus)
    tried = {
        (r["mode"], r["ranks"], r.get("mps", {}).get("thread_percentage"))
        for r in run.results(status="ok")
    }
    unlimited = {("multi", n, None) for n in (1, 2, 4)} | {("mps", n, None) for n in (2, 4, 8)}
    assert tried == unlimited | {("mps", 4, limit) for limit in (25, 50, 75)}
    assert "4 copies on each GPU under MPS with 50% of the threads give" in run.prose
    assert "But by the clock, whole runs gain only" in run.prose
    (line,) = [line for line in run.stdout.splitlines() if "gpubench exec" in line]
    advised = run.report["recommendation"]["command"]
    assert shlex.join(advised).startswith("gpubench exec --np 4 --mps --mps-thread-percentage 50 ")
    (bench.directory / "log").unlink()
    bench.call([*gpus, "bash", "-c", line], env={"PATH": f"{BUILD}:{os.environ['PATH']}"})
    assert sorted(lines(bench)) == ["0 50", "1 50", "2 50", "3 50"]


def test_where_the_sites_mps_holds_the_gpu_the_advice_uses_it(bench):
    gpus = simulator(1, "exclusive")
    options = [*ONCE, "--share", "2", "--mps-thread-percentage", "50", *shell(on_gpu())]
    with site_daemon(bench):
        bench.call([*gpus, VECTOR_ADD, 1, 1])  # which starts its server
        advised = bench.run(options, gpus).report["recommendation"]["command"]
        assert "--mps" not in advised and "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=50" in advised
        bench.call([*gpus, GPUBENCH, *advised[1:]])


def test_a_program_that_never_touches_the_gpu_is_called_that_and_never_mps(bench):
    searched = bench.run([*ONCE, "--", "true"], simulator(2))
    assert searched.result()["program"]["used_gpu"] is False
    assert "true never touched the GPU" in searched.prose
    assert "recommendation" not in searched.report
    asked = bench.run([*ONCE, "--modes", "mps", "--", "true"], simulator(1)).result()
    assert asked["status"] == "skipped" and "never touched the GPU" in asked["reason"]


def test_mps_is_not_claimed_unless_every_copy_attached(bench):
    script = f'[ "$1" = 0 ] || export CUDA_MPS_PIPE_DIRECTORY=/none; exec {on_gpu()}'
    options = [*ONCE, "--share", "2", "--modes", "mps"]
    run = bench.run([*options, *shell(script, "{rank}")], simulator(1))
    assert run.result(ranks=1)["status"] == "ok"
    assert "not every copy of sh was seen to attach" in run.result(ranks=2)["reason"]


def test_gpu_use_is_seen_where_nvml_gives_other_process_ids(bench):
    script = f"exec {VECTOR_ADD} 4000000 1"  # the simulated GPU hangs, with the memory taken
    command = shell(f"timeout 0.5 sh -c '{script}'; true")
    run = bench.run(
        [*ONCE, "--ranks", "1", "--modes", "multi", *command], simulator(1, "host-pids", "hang")
    )
    assert run.result()["program"]["gpu_memory_bytes"] == 48_000_000


def test_a_baseline_is_repeated_with_the_command_line_and_never_with_its_own_command(bench):
    old = bench.directory / "old.json"
    command = ["--name", "tensor", *RATE, "--unit", "GB/s", *shell("touch ran; echo rate 100")]
    bench.run([*ONE, *command])
    bench.report_path.rename(old)
    (bench.directory / "ran").unlink()
    refusal = bench.run(["--baseline", old], status=2)
    assert "never runs a command from a report" in refusal.stderr
    slower = bench.run(["--baseline", old, "--", "echo", "rate 50"], status=1)
    (judged,) = slower.report["regression"]["results"]
    assert (judged["verdict"], judged["unit"], judged["measurements"]) == (
        "slower",
        "GB/s",
        [50] * 3,
    )
    assert "Changed: the command, from sh -c 'touch ran; echo rate 100' sh to echo" in slower.prose
    assert (
        "Changed: the command"
        in bench.call([GPUBENCH, "compare", old, bench.report_path], 1).stdout
    )
    bench.run(["--baseline", old, "--", "echo", "rate 99"])
    assert not (bench.directory / "ran").exists()

    report = json.loads(old.read_text())
    del report["run"]["program"]
    old.write_text(json.dumps(report))
    assert (
        "gpubench's own workloads" in bench.run(["--baseline", old, "--", "true"], status=2).stderr
    )


def test_a_baseline_from_a_search_is_not_searched_again(bench):
    old = bench.directory / "old.json"
    script = f"{on_gpu(100)} >/dev/null; echo rate $(($1))"
    only_one = "GPUBENCH_LOCAL_SIZE > 1 ? 1 : 1000"
    first = bench.run([*ONCE, *RATE, *shell(script, only_one)], simulator(1, "mps-missing"))
    bench.report_path.rename(old)
    again = bench.run(["--baseline", old, *shell(script, "5000")], simulator(1, "mps-missing"))
    assert [r["id"] for r in again.results()] == [r["id"] for r in first.results(status="ok")]
