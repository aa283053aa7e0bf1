#!/usr/bin/env python3
"""Plants one mistake at a time in the tensor cores' kernels, and expects their unit test to fail.

Build first. It works on a copy of the sources, and takes about ten minutes. Exits 1 if a mistake
goes unnoticed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TEST = Path(os.environ.get("GPUBENCH_BUILD", ROOT / "build")) / "tests/test-tensor-cores-cuda"
ORDERS: list[list[str]] = [[], ["--fault", "warps-backwards"], ["--fault", "warps-random"]]

# For each file of kernels/cuda: the right text, and what replaces its first occurrence.
MISTAKES = {
    "sm80/tiles.cuh": [
        ("(chunk ^ row) % 8", "chunk % 8"),
        ("i * AT_ONCE < rows_left", "true"),
        ("to_row + r < to.rows && ", ""),
    ],
    "sm80/attention_passes.cuh": [
        ("cp_async_wait<0>();", ""),
        ("__syncthreads();", ""),
        ("own_ahead < behind", "own_ahead <= behind"),
        ("ahead <= -WARP_ROWS", "ahead <= 0"),
        ("attended[i] *= shrink[i / 2 % 2];", ";"),
        ("sum[r] *= shrink[r];", ""),
        ("d_keys[i] *= Plan::SCALE;", ";"),
        ("finish<1>(weights)", "finish<2>(weights)"),
        ("d_weights[i + 1] - mean.y", "d_weights[i + 1] - mean.x"),
    ],
    "sm80/matmul.cuh": [("    __syncthreads();\n    const tile", "    const tile")],
    "sm90a/attention.cuh": [("fence_proxy_async();", ""), ("k > 0", "true")],
    "sm90a/descriptors.cuh": [("NEXT_PANEL << 16", "NEXT_PANEL << 15")],
    "sm90a/matmul.cuh": [
        ("at.parity ^ 1", "at.parity"),
        ("wgmma_wait<1>();", ""),
        ("tma_store_wait_read<tiling::BOXES - 1>()", ""),
        ("fence_proxy_async();", ""),
        ("tiling::CONSUMERS * tiling::CLUSTER", "tiling::CONSUMERS"),
    ],
}


def complaint(copy: Path) -> str | None:
    """The first thing that the test says is wrong, or None if it passes in every order."""
    targets = ["sim-cudart", "sim-cublasLt", "sim-nccl"]
    words = ["cmake", "--build", str(copy / "build"), "--target", *targets]
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
    for order in ORDERS:
        words = [str(copy / "tests/gpusim/run"), "--gpus", "1", *order, "--", str(TEST)]
        environment = os.environ | {"GPUBENCH_BUILD": str(copy / "build")}
        run = subprocess.run(words, capture_output=True, text=True, env=environment)
        if run.returncode:
            return run.stderr.partition("\n")[0]
    return None


def main() -> int:
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "gpubench"
        shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns("build*", ".*"))
        words = ["cmake", "-S", str(copy), "-B", str(copy / "build"), "-DCMAKE_CXX_FLAGS=-w"]
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
        if said := complaint(copy):
            sys.exit(f"the test fails with no mistake planted: {said}")
        for name, mistakes in MISTAKES.items():
            path = copy / "kernels/cuda" / name
            text = path.read_text()
            for right, wrong in mistakes:
                if right not in text:
                    sys.exit(f"{name} no longer has {right!r}")
                path.write_text(text.replace(right, wrong, 1))
                said = complaint(copy)
                missed += said is None
                print(f"{name}: {right!r} to {wrong!r}\n    {said or 'NOT NOTICED'}", flush=True)
            path.write_text(text)
    print(f"{missed} of {sum(map(len, MISTAKES.values()))} mistakes went unnoticed")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
