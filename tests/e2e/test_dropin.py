"""all_reduce_perf and its siblings. Each parser is written from what a tool that reads nccl-tests'
table is known to depend on."""

import json
import re
import subprocess

import pytest
from bench import BUILD, mpirun, simulator

CPU = {"GPUBENCH_BACKEND": "cpu"}


def perf(bench, flags="", under=(), status=0, env=None, name="all_reduce"):
    return bench.call([*under, BUILD / f"{name}_perf", *flags.split()], status, env)


def rows(run):
    return [line.split() for line in run.stdout.splitlines() if re.match(r"\s*\d", line)]


def test_superbench_reads_it(bench):
    flags = "-b 8 -e 4K -f 8 -g 1 -c 0 -n 20 -w 5 -G 0 -d float"
    run = perf(bench, flags, simulator(2) + mpirun(2), name="all_gather")
    lines = run.stdout.splitlines()
    first = max(i for i, line in enumerate(lines) if "out-of-place" in line)
    last = max(i for i, line in enumerate(lines) if "Out of bounds values" in line)
    (header,) = (x.strip("# ").split() for x in lines[first:last] if "time" in x and "busbw" in x)
    from_right = {name: -1 - header[::-1].index(name) for name in ("time", "algbw", "busbw")}
    data = [x.split() for x in lines[first:last] if x.strip()[0].isdigit()]
    assert [row[header.index("size")] for row in data] == ["0", "64", "512", "4096"]
    time, algbw, busbw = (float(data[-1][at]) for at in from_right.values())
    assert algbw == pytest.approx(4.096 / time, abs=0.006) and busbw <= algbw
    assert {row[8] for row in data} == {"N/A"}


def azure_reads(stdout):
    for line in stdout.splitlines():
        if "FAILED" in line:
            return None
        if "bandwidth" in line:
            return float(line.split()[5])
    return None


def test_azure_nhc_reads_it_and_sees_wrong_data(bench):
    flags = "-b 64K -f 2 -g 1 -e 64K -c 1"
    run = perf(bench, flags, simulator(2) + mpirun(2))
    (row,) = rows(run)
    assert azure_reads(run.stdout) == pytest.approx((float(row[7]) + float(row[11])) / 2, abs=0.01)
    run = perf(bench, flags, simulator(2, "corrupt:1") + mpirun(2), status=7)
    assert azure_reads(run.stdout) is None and "rank 1 on" in run.stderr
    assert int(rows(run)[0][8]) > 0 and rows(run)[0][12] == "1"


def test_dcgm_reads_it_with_no_arguments(bench):
    run = perf(bench, env=CPU)
    for label in "# Out of bounds values", "# Avg bus bandwidth":
        (line,) = (line for line in run.stdout.splitlines() if label in line)
        assert "FAILED" not in line
    (row,) = rows(run)
    assert row[:5] == ["33554432", "8388608", "float", "sum", "-1"] and row[7] == row[11] == "0.00"
    assert "warmup iters: 1 iters: 20 agg iters: 1 validation: 1 graph: 0" in run.stdout
    assert "# One rank: no communication" in run.stdout and "tests no GPU" in run.stdout


def test_googles_scanner_reads_it_among_nccls_debug_lines(bench):
    words = [*simulator(2), *mpirun(2), BUILD / "all_reduce_perf", "-b", "1K", "-e", "3K", "-i1K"]
    process = bench.spawn(words, {"NCCL_DEBUG": "INFO"}, stderr=subprocess.STDOUT)
    merged = process.communicate()[0]
    data = [f for f in map(str.split, merged.splitlines()) if len(f) == 13 and f[2] == "float"]
    assert [int(f[0]) for f in data] == [1024, 2048, 3072] and "NCCL INFO" in merged
    assert all(float(f[9]) > 0 and float(f[11]) >= 0 for f in data)
    assert re.search(r"# Avg bus bandwidth\s*:\s*(\d+)", merged)


def test_metas_gcm_and_shell_scripts_read_it(bench):
    flags, under = "--minbytes=1M --maxbytes 1M --iters 0x2", mpirun(2)
    run = perf(bench, flags, under, env=CPU | {"NCCL_TESTS_MIN_BW": "0.00001"})
    assert "Out of bounds values : 0 OK" in run.stdout
    (average,) = (line.split() for line in run.stdout.splitlines() if "Avg bus" in line)
    assert float(average[5]) > 0 and average[-1] == "OK" and "e" not in average[5]
    assert re.search(r"Avg bus bandwidth\D*([\d.]+)", run.stdout)[1] == average[5]
    hosts = re.findall(r"Rank +(\d+) Group +0 Pid +\d+ on +(\S+) device", run.stdout)
    assert [rank for rank, _ in hosts] == ["0", "1"]
    run = perf(bench, flags, under, 7, CPU | {"NCCL_TESTS_MIN_BW": "1e6"})
    assert re.search(r"# Avg bus bandwidth    : [\d.]+ FAILED\n", run.stdout)


def test_every_type_and_operation_on_nccl(bench):
    run = perf(bench, "-t 3 -b 96 -e 96 -n 1 -w 0 -d all -o all", simulator(3))
    assert len({(row[2], row[3]) for row in rows(run)}) == 12 * 6
    assert {(row[8], row[12]) for row in rows(run)} == {("0", "0")}


@pytest.mark.parametrize(
    ("name", "flags", "columns"),
    [
        ("reduce_scatter", "-G 2 -R 1 -d half", [["512", "128", "half", "sum", "-1"]]),
        ("broadcast", "-r -1 -z 1", [["512", "128", "float", "none", r] for r in "01"]),
        ("reduce", "-r 1 -m 3 -a 3 -o min", [["512", "128", "float", "min", "1"]]),
        ("alltoall", "-z 3 -N 2 -a 0", [["512", "64", "float", "none", "-1"]] * 2),
        ("gather", "-R 2 -c 2 -a 2", [["512", "64", "float", "none", "0"]]),
        ("scatter", "-z 2 -p 1 -u 0", [["512", "64", "float", "none", "0"]]),
        ("sendrecv", "-m 2 -G 1", [["512", "128", "float", "sum", "-1"]]),
    ],
)
def test_the_siblings_and_their_flags(bench, name, flags, columns):
    run = perf(bench, f"-g 2 -b 512 -e 512 -n 3 {flags}", simulator(2), name=name)
    assert [row[:5] for row in rows(run)] == columns
    assert all(len(row) == 13 and row[8] == row[12] == "0" for row in rows(run))


def test_a_sweep_registers_once_since_nccl_2_27_runs_out_of_address_space(bench):
    under = simulator(2, "nccl-version=22707", "memory=8")
    run = perf(bench, "-g 2 -R 2 -b 8 -e 128K -f 4 -n 3", under)
    assert [(row[8], row[12]) for row in rows(run)] == [("0", "0")] * 8
    assert "does not tell whether -R 2 got symmetric memory" in run.stdout


def test_the_cta_policy_reaches_an_nccl_that_has_it(bench):
    flags, env = "-g 2 -b 8 -e 8 -n 1 -x 2 -R 2", {"NCCL_DEBUG": "INFO"}
    run = perf(bench, flags, simulator(2, "nccl-version=22803"), env=env)
    assert run.stderr.count("NCCL_CTA_POLICY=2") == 2 and "overrides" not in run.stdout
    run = perf(bench, flags, simulator(2), env=env | {"NCCL_CTA_POLICY": "1"})
    assert "NCCL_CTA_POLICY=2" not in run.stderr and "overrides -x" in run.stdout
    run = perf(bench, flags, simulator(2, "nccl-version=22707"), status=5)
    assert "-x 2 needs NCCL 2.28, and this is 2.27" in run.stderr and run.stdout == ""


def test_groups_are_shown_each_by_itself_and_json_is_theirs(bench):
    (bench.directory / "out.json").write_text("kept")
    env = {"NCCL_TESTS_SPLIT": "div 0b10", "CI_TOKEN": "secret"}
    under = simulator(4, "slow=9:3") + mpirun(4)
    run = perf(bench, "-b 256K -e 256K -n 4 -J out.json", under, env=env)
    assert re.findall(r"Rank +(\d) Group +(\d)", run.stdout) == [(r, g) for g in "01" for r in "01"]
    own = [float(x) for x in re.findall(r"# Group +\d by itself +: (\S+)", run.stdout)]
    assert len(own) == 2 and azure_reads(run.stdout) <= min(own) * 1.001
    text = (bench.directory / "out.json.0").read_text()
    assert (bench.directory / "out.json").read_text() == "kept" and "secret" not in text
    saved = json.loads(text)
    assert saved["version"] == 3 and saved["out_of_bounds"] == {"count": 0, "okay": "true"}
    assert saved["results"][0]["in_place"]["nwrong"] == 0 and len(saved["config"]["devices"]) == 4


def test_the_mask_wins_and_the_device_can_be_chosen(bench):
    env = CPU | {"NCCL_TESTS_SPLIT": "DIV 2", "NCCL_TESTS_SPLIT_MASK": "1"}
    run = perf(bench, "-b 8 -e 8 -d all -G 1", mpirun(3), env=env)
    assert re.findall(r"Group +(\d) Pid", run.stdout) == ["0", "1", "0"]
    assert "# Skipping half sum: MPI cannot reduce" in run.stdout and len(rows(run)) == 8
    run = perf(bench, "-b 8 -e 8", simulator(4), env={"NCCL_TESTS_DEVICE": "2"})
    assert "device  2 [0000:32:00]" in run.stdout


@pytest.mark.parametrize(
    ("flags", "env", "status", "cause"),
    [
        ("-b 0 -f 2", {}, 255, "would never grow"),
        ("-b 1 -i 0", {}, 255, "would never reach"),
        ("-b 64M", {}, 255, "is above -e"),
        ("-b 8B", {}, 255, "not a size"),
        ("-b 9000G -e 9000G", {}, 255, "at most"),
        ("-d flaot", {}, 6, "'flaot' is not one of"),
        ("-n 0", {}, 6, "--iters"),
        ("-Q 1", {}, 6, "-Q is no flag"),
        ("-e", {}, 6, "-e needs a value"),
        ("-I 1", {}, 5, "--per_iter_timing"),
        ("-d half", {}, 5, "MPI cannot reduce"),
        ("-J none/x.json", {}, 6, "cannot write none/x.json"),
        ("", {"NCCL_TESTS_SPLIT": "MOD 0"}, 6, "NCCL_TESTS_SPLIT is"),
        ("", {"GPUBENCH_BACKEND": "auto"}, 6, "GPUBENCH_BACKEND"),
    ],
)
def test_bad_input_gets_one_message(bench, flags, env, status, cause):
    run = perf(bench, flags, status=status, env=CPU | env)
    assert run.stderr.count(cause) == 1 and run.stdout == ""


def test_it_never_falls_back_shares_a_gpu_or_outgrows_one(bench):
    run = perf(bench, "", simulator(0), status=2)
    assert "GPUBENCH_BACKEND=cpu" in run.stderr and run.stdout == ""
    assert "too few GPUs" in perf(bench, "", simulator(1) + mpirun(2), status=5).stderr
    run = perf(bench, "-b 8 -e 8G -f 1000000000 -n 1", simulator(1))
    assert "# Reducing maxBytes to" in run.stdout and len(rows(run)) == 1


def test_a_hang_and_slurms_isolation_are_named(bench):
    run = perf(bench, "-b 8 -e 8 -T 2", simulator(2, "hang:1") + mpirun(2), status=4)
    assert "rank 1 on" in run.stderr and "rank 0 on" not in run.stderr
    assert "Out of bounds" not in run.stdout
    run = perf(bench, "-b 8 -e 8", simulator(2, "isolate") + mpirun(2), status=3)
    assert "--gpu-bind=none" in run.stderr
