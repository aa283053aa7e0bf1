"""What can be said of the kernels' speed without a GPU: what the compiler made of them."""

import re
import shutil
import subprocess

import pytest
from bench import BUILD, ROOT

WORKER = BUILD / "gpubench-worker-cuda"
pytestmark = pytest.mark.skipif(
    not (WORKER.exists() and all(map(shutil.which, ["nvcc", "cuobjdump", "nvdisasm"]))),
    reason="this needs the CUDA backend, nvcc, cuobjdump and nvdisasm",
)

# Instructions in the main loop, and the tensor-core instructions among them, of public kernels
# built with nvcc 13.0: gau-nernst/learn-cuda's attention 5 (at depth 64, with --use_fast_math),
# and pranjalssh/fast.cu's matmul 10.
REFERENCE_LOOPS = {
    "attention_mma_64": (454, 64),
    "attention_mma_128": (755, 128),
    "matmul_wgmma": (154, 8),
}


def cuobjdump(*words):
    return subprocess.check_output(["cuobjdump", *words], text=True, stderr=subprocess.DEVNULL)


def kernels_in(*words):
    listing = cuobjdump("-sass", *words)
    return re.findall(r"Function : (\w+)\n(.*?)\n\s*\.{10}", listing, re.DOTALL)


def compile_for_hopper(source, cubin, *options):
    """Gives what ptxas said."""
    words = ["nvcc", "-std=c++17", f"-I{ROOT}", "-gencode=arch=compute_90a,code=sm_90a", "-cubin"]
    words += ["-Xptxas=-v", *options, "-x", "cu", ROOT / "kernels/cuda" / source, "-o", cubin]
    return subprocess.run(words, check=True, capture_output=True, text=True).stderr


def complaints(said):
    """ptxas gives these as information, so warnings as errors do not catch them."""
    return re.findall(r"\(C75\d\d\).*|[1-9]\d* bytes (?:stack frame|spill)", said)


def main_loop(code):
    """The shortest loop that uses the tensor cores."""
    lines = [(int(at, 16), text) for at, text in re.findall(r"/\*(\w{4,})\*/\s+(.*?);", code)]
    loops = [
        [text for at, text in lines if int(jump[1], 16) <= at <= end]
        for end, last in lines
        if (jump := re.search(r"\bBRA\b.*0x(\w+)", last))
    ]
    return min((loop for loop in loops if any("MMA." in text for text in loop)), key=len)


def test_the_f32_kernels_have_the_intended_instructions():
    kernels = kernels_in("-fun", "vecadd,matmul_tiled", WORKER)
    if not kernels:
        pytest.skip("this build has only PTX")
    assert {name for name, _ in kernels} == {"vecadd", "matmul_tiled"}
    for name, code in kernels:
        wide = re.findall(r"\b(LDG|STG|LDS)[.A-Z]*\.128", code)
        if name == "vecadd":
            assert wide == ["LDG"] * 4 + ["STG"] * 2
        else:
            assert wide.count("LDG") == 2 and wide.count("STG") == 16
            assert code.count("FFMA") == 16 * wide.count("LDS") > 0


def test_no_timed_kernel_has_a_stack_frame_on_any_gpu():
    usage = re.findall(
        r"Function (\w+):\n.*STACK:(\d+) .*LOCAL:(\d+)", cuobjdump("-res-usage", WORKER)
    )
    timed = [entry for entry in usage if re.match("vecadd|matmul_|attention_", entry[0])]
    assert "matmul_wgmma" in {name for name, *_ in timed}
    assert [entry for entry in timed if entry[1:] != ("0", "0")] == []


@pytest.mark.parametrize(("folder", "instruction"), [("sm80", "HMMA."), ("sm90a", "HGMMA.")])
def test_the_main_loops_are_as_short_as_the_references(tmp_path, folder, instruction):
    assert complaints(compile_for_hopper(f"{folder}/launchers.cu", tmp_path / "cubin")) == []
    loops = {name: main_loop(code) for name, code in kernels_in(tmp_path / "cubin")}
    assert len(loops) == 7 and set(loops) & set(REFERENCE_LOOPS)
    for name, loop in loops.items():
        products = sum(instruction in text for text in loop)
        assert products > 0, name
        if name in REFERENCE_LOOPS:
            instructions, their_products = REFERENCE_LOOPS[name]
            assert len(loop) / products <= 1.15 * instructions / their_products, name


def test_a_kernel_that_is_short_of_registers_draws_complaints(tmp_path):
    (tmp_path / "tight.h").write_text(
        "#undef __launch_bounds__\n"
        "#define __launch_bounds__(...) __attribute__((launch_bounds(256, 2)))\n"
    )
    said = compile_for_hopper(
        "sm90a/attention.cuh", tmp_path / "cubin", "-include", tmp_path / "tight.h"
    )
    found = " ".join(complaints(said))
    assert "serialized" in found and "stack frame" in found
