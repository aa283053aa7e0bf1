"""The simulated tensor cores keep each element where NVIDIA's CuTe says the real ones do.

A case arranges one instruction's operands by CuTe's tables and says what must come out.
tests/gpusim/layouts/ has the program that prints the tables and the one that runs the instruction.
"""

import ctypes
import fcntl
import json
import operator
import random
import shlex
import shutil
import struct
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from bench import BUILD, PATIENCE, ROOT, simulator

CUTLASS = "nvidia-cutlass==4.2.0.0"
GPUSIM = ROOT / "tests/gpusim"
THREADS, WARP, DEPTH = 128, 32, 16
INSTRUCTIONS = ["mma", "ldmatrix", "ldmatrix_trans", "stmatrix", "wgmma", "tma_load", "tma_store"]
SETTINGS = "instruction columns along_n add swizzle box_columns box_rows box_start".split()


class State(ctypes.Structure):
    """struct state of probe.cuh, with registers and memory as 16-bit elements."""

    _fields_ = (
        ("a", ctypes.c_uint64),
        ("b", ctypes.c_uint64),
        *((name, ctypes.c_uint32) for name in SETTINGS),
        ("rows", ctypes.c_uint32 * THREADS),
        ("a_registers", ctypes.c_uint16 * 8 * THREADS),
        ("b_registers", ctypes.c_uint16 * 4 * THREADS),
        ("sums", ctypes.c_float * 128 * THREADS),
        ("shared", ctypes.c_uint16 * (24 << 10)),
        ("matrix", ctypes.c_uint16 * (4 << 10)),
    )


def compile_commands(target):
    """The build's commands for that target, without their input and output, by source file."""
    commands = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        at = words.index("-o")
        if f"/{target}.dir/" in words[at + 1]:
            commands[Path(entry["file"])] = words[:at], Path(entry["directory"]) / words[at + 1]
    return commands


def install_cute(folder):
    headers = folder / "cutlass_library/source/include"
    if not headers.is_dir():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--retries=1"]
        run = subprocess.run(
            [*pip, "--target", folder, CUTLASS], capture_output=True, text=True, timeout=PATIENCE
        )
        if run.returncode:
            pytest.skip(f"cannot install {CUTLASS}: {run.stderr.strip()[-200:]}")
    return headers


@pytest.fixture(scope="module")
def cute():
    """CuTe's tables, by name and field. The first process to need them builds the program."""
    simulator(1)
    source, program = GPUSIM / "layouts/cute.cu", BUILD / "gpusim/cute-layouts"
    with (BUILD / "gpusim/cute.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
            ((words, _),) = compile_commands("layout-probe-kernels").values()
            toolkit = [words[i + 1] for i, word in enumerate(words) if word == "-isystem"]
            folders = [install_cute(BUILD / "cutlass"), *toolkit, *(f"{t}/cccl" for t in toolkit)]
            options = ["-std=c++17", "-w", *(f"-I{folder}" for folder in folders)]
            subprocess.run([words[0], *options, "-xc++", source, "-o", program], check=True)
    tables = {}
    for line in subprocess.check_output([program], text=True).splitlines():
        name, field, value = line.split()
        tables.setdefault(name, {})[field] = json.loads(value)
    return tables


def new_state(instruction, **settings):
    return State(instruction=INSTRUCTIONS.index(instruction), **settings)


def copy(state):
    return State.from_buffer_copy(state)


def bf16(number):
    return struct.unpack("<I", struct.pack("<f", number))[0] >> 16


def random_matrix(rows, columns, seed):
    """Small integers, so that products are exact."""
    generator = random.Random(seed)
    return [generator.choices(range(-15, 16), k=columns) for _ in range(rows)]


def put_fragments(registers, layout, matrix, convert=bf16):
    """A warp's layout serves all four warps."""
    for thread in range(THREADS):
        for value, index in enumerate(layout[thread % len(layout)]):
            column, row = divmod(index, len(matrix))
            registers[thread][value] = convert(matrix[row][column])


def put_operand(state, tile, step, matrix):
    """Returns the descriptor of the tile's part for that step along K."""
    for i, row in enumerate(matrix):
        for k, number in enumerate(row):
            state.shared[tile["addresses"][i][DEPTH * step + k] // 2] = bf16(number)
    return tile["descriptors"][step]


def with_product(before, layout, a, b, add):
    """The states before and after sums = a (M, K) b (N, K) transposed, plus the old sums."""
    old = random_matrix(len(a), len(b), "sums")
    new = [
        [sum(map(operator.mul, left, right)) + add * old[m][n] for n, right in enumerate(b)]
        for m, left in enumerate(a)
    ]
    put_fragments(before.sums, layout, old, float)
    after = copy(before)
    put_fragments(after.sums, layout, new, float)
    return before, after


def mma(cute):
    state = new_state("mma")
    a, b = random_matrix(16, DEPTH, "a"), random_matrix(8, DEPTH, "b")
    put_fragments(state.a_registers, cute["mma"]["a"], a)
    put_fragments(state.b_registers, cute["mma"]["b"], b)
    return with_product(state, cute["mma"]["sums"], a, b, True)


def wgmma(cute, columns, tile, step, add):
    layouts = cute[f"wgmma_{columns}"]
    state = new_state("wgmma", columns=columns, along_n=tile.startswith("n_"), add=add)
    a, b = random_matrix(64, DEPTH, "a"), random_matrix(columns, DEPTH, "b")
    if "a" in layouts:
        put_fragments(state.a_registers, layouts["a"], a)
    else:
        state.a = put_operand(state, cute["a_128"], step, a)
    state.b = put_operand(state, cute[tile], step, b)
    return with_product(state, layouts["sums"], a, b, add)


def matrix_copy(cute, instruction):
    """Each element is its own number. The rows lie in no order, but free of bank conflicts."""
    before = new_state(instruction)
    before.rows[:] = [128 * (37 * t % THREADS) + 16 * (3 * t % 8) for t in range(THREADS)]

    def put(state, end, in_registers):
        for thread in range(THREADS):
            row = [1 + thread // WARP * 256 + i for i in cute[instruction][end][thread % WARP]]
            if in_registers:
                state.a_registers[thread][:] = row
            else:
                state.shared[state.rows[thread] // 2 : state.rows[thread] // 2 + 8] = row

    put(before, "from", instruction == "stmatrix")
    after = copy(before)
    put(after, "to", instruction != "stmatrix")
    return before, after


def tma(cute, instruction, tile):
    """The box is the tile's leading atoms, as far as they lie one after another in memory."""
    along_n, tile = tile.startswith("n_"), cute[tile]
    addresses = list(zip(*tile["addresses"], strict=True)) if along_n else tile["addresses"]
    columns, rows = (tile["atom"][0], 8) if along_n else (tile["atom"][1], 40)
    before = new_state(instruction, swizzle=tile["tma_swizzle"], box_start=tile["start"])
    before.box_columns, before.box_rows = columns, rows

    def put(state, in_shared):
        for i in range(rows * columns):
            if in_shared:
                state.shared[addresses[i // columns][i % columns] // 2] = 1 + i
            else:
                state.matrix[i] = 1 + i

    put(before, instruction == "tma_store")
    after = copy(before)
    put(after, instruction == "tma_load")
    return before, after


TILES = [f"{side}_{span}" for side in "kn" for span in ("128", "64", "32", "plain")]
TILES.append("k_128_unaligned")
CASES = {"mma": mma}
for name in "ldmatrix", "ldmatrix_trans", "stmatrix":
    CASES[name] = partial(matrix_copy, instruction=name)
for tile in TILES:
    for name in "tma_load", "tma_store":
        CASES[f"{name}-{tile}"] = partial(tma, instruction=name, tile=tile)
    for step, columns in enumerate((32, 64, 128, 256)):
        CASES[f"wgmma_{columns}-{tile}"] = partial(
            wgmma, columns=columns, tile=tile, step=step, add=step % 2
        )


def failures(bench, cute, names, under=()):
    """Those of the cases whose instruction does not leave the state that CuTe predicts."""
    states = {name: CASES[name](cute) for name in names}
    assert all(bytes(before) != bytes(after) for before, after in states.values())
    (bench.directory / "in").write_bytes(b"".join(bytes(before) for before, _ in states.values()))
    bench.call([*simulator(1), *under, BUILD / "gpusim/layout-probe", "in", "out"])
    with (bench.directory / "out").open("rb") as out:
        size = ctypes.sizeof(State)
        return [name for name, (_, after) in states.items() if out.read(size) != bytes(after)]


def test_every_instruction_agrees_with_cute(bench, cute):
    assert failures(bench, cute, list(CASES)) == []


def build_mutant(folder, file, right, wrong):
    """Builds the simulator's libcudart again, with that change to a file of sm/."""
    sources = shutil.copytree(GPUSIM / "sm", folder / "sm")
    text = (sources / file).read_text()
    assert text.count(right) == 1, "the emulator has changed: plant this mistake anew"
    (sources / file).write_text(text.replace(right, wrong))
    objects = []
    for source, (words, output) in compile_commands("sim-cudart").items():
        if source.parent.name == "sm" and (
            source.name == file or f'"{file}"' in source.read_text()
        ):
            output = folder / f"{source.name}.o"
            command = [*words, "-O0", "-w", "-c", sources / source.name, "-o", output]
            subprocess.run(command, check=True)
        objects.append(output)
    (real,) = (BUILD / "gpusim/lib").glob("libcudart.so.*")
    built = BUILD / "tests/gpusim"
    options = ["-shared", f"-Wl,--version-script={built}/cudart.map", "-o", folder / real.name]
    subprocess.run([words[0], *options, *objects, built / "libsim-machine.a", "-lm"], check=True)
    return ["env", f"LD_LIBRARY_PATH={folder}"]


# Each is a file, the text to replace, its replacement, and cases that must then fail.
MISTAKES = {
    "no-swizzle": (
        "layouts.h",
        "address ^ (address >> 3 & (span - 16))",
        "address",
        "tma_load-k_128 tma_store-k_128 wgmma_64-k_128 wgmma_64-n_128",
    ),
    "swizzle-by-other-bits": (
        "layouts.h",
        "address >> 3 &",
        "address >> 4 &",
        "tma_load-k_128 wgmma_64-k_128",
    ),
    "swizzle-of-offset": (
        "layouts.h",
        "swizzle(start + row * row_bytes + byte, span)",
        "start + swizzle(row * row_bytes + byte, span)",
        "tma_load-k_128_unaligned",
    ),
    "swizzle-modes-swapped": (
        "layouts.h",
        "{16, 128, 64, 32}",
        "{16, 32, 64, 128}",
        "wgmma_32-k_128 wgmma_32-k_32",
    ),
    "leading-for-stride-along-k": (
        "layouts.h",
        "d.start + i / 8 * d.stride",
        "d.start + i / 8 * d.leading",
        "wgmma_256-k_128",
    ),
    "offsets-swapped-along-n": (
        "layouts.h",
        "d.span * d.leading + k / 8 * d.stride",
        "d.span * d.stride + k / 8 * d.leading",
        "wgmma_128-n_128",
    ),
    "offsets-swapped-unswizzled": (
        "layouts.h",
        "in_atom + i / 8 * d.stride + k / 8 * d.leading",
        "in_atom + i / 8 * d.leading + k / 8 * d.stride",
        "wgmma_32-n_plain",
    ),
    "a-registers-swapped": (
        "layouts.h",
        "const int r = element / 2;",
        "const int r = element / 4 + element / 2 % 2 * 2;",
        "mma wgmma_64-k_128",
    ),
    "b-halves-swapped": (
        "layouts.h",
        "element % 2 + 8 * (element / 2)",
        "1 - element % 2 + 8 * (element / 2)",
        "mma",
    ),
    "sum-rows-swapped": (
        "layouts.h",
        "8 * (sum / 2 % 2)",
        "8 * (1 - sum / 2 % 2)",
        "mma wgmma_32-k_128 wgmma_256-k_128",
    ),
    "matrix-lanes-mixed-up": (
        "layouts.h",
        "{lane / 4, 2 * (lane % 4) + half}",
        "{lane % 8, 2 * (lane / 8) + half}",
        "ldmatrix ldmatrix_trans stmatrix",
    ),
    "no-transpose": (
        "mma.c",
        "load_matrices(warp, true)",
        "load_matrices(warp, false)",
        "ldmatrix_trans",
    ),
    "old-sums-kept": ("wgmma.c", "w.add ? sums[column] : 0", "sums[column]", "wgmma_32-k_128"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_in_the_emulator_disagrees_with_cute(bench, cute, mistake):
    *change, names = MISTAKES[mistake]
    mutant = build_mutant(bench.directory, *change)
    assert failures(bench, cute, names.split(), mutant) == names.split()


def test_the_emulator_rebuilt_without_a_mistake_agrees(bench, cute):
    mutant = build_mutant(bench.directory, "layouts.h", "#pragma once", "#pragma once\n")
    names = sorted({name for *_, names in MISTAKES.values() for name in names.split()})
    assert failures(bench, cute, names, mutant) == []
