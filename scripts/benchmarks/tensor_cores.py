#!/usr/bin/env python3
"""tensor_cores.py gpu [FIGURES.json]: fused attention and `--variants tensor` against their peers.

PyTorch is yours to install; if it cannot run, its rows are skipped with the reason. Exits 1 if a
target is missed, and otherwise 77 if a row was skipped or the GPU is the simulator.
"""

import json
import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))

from side_by_side import (
    GPUBENCH,
    Comparison,
    GpubenchError,
    Row,
    UnavailableError,
    compare,
    one_result,
    ours,
    output,
    python,
    read_arguments,
)

# Sequences, heads, context and depth.
SHAPES = {"gpu": (8, 12, 1024, 64), "simulator": (1, 1, 16, 64)}

# The best of a few runs, as in gpubench's trial. A graph keeps Python's own time out of them.
TORCH = """
import sys, torch
from torch.nn.attention import SDPBackend, sdpa_kernel
batch, heads, context, depth = map(int, sys.argv[2:])
q, k, v, d_out = (
    torch.randn(batch, context, heads, depth, dtype=torch.bfloat16, device="cuda").transpose(1, 2)
    for _ in range(4)
)
def both_passes():
    inputs = [x.detach().requires_grad_() for x in (q, k, v)]
    with sdpa_kernel(getattr(SDPBackend, sys.argv[1])):
        out = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
    torch.autograd.grad(out, inputs, d_out)
both_passes()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    both_passes()
def seconds():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3
print(batch * context / min(seconds() for _ in range(8)))
"""


def our_attention(batch: int, heads: int, context: int, depth: int) -> float:
    """Under --attention auto, gpubench checks the fused path against the unfused, and times it."""
    model = f"--layers 1 --vocab 256 --heads {heads} --width {heads * depth} --context {context}"
    options = f"--backend cuda --workloads train --time 0.02 --batch {batch} --micro-batch {batch}"
    attention = one_result(f"{options} {model}")["attention"]
    if "trial" not in attention:
        raise UnavailableError(attention["reason"])
    if attention["used"] != "fused":
        raise GpubenchError(attention["reason"])
    return batch * context / float(attention["trial"]["fused_seconds"])


def attention_row(machine: str, against: str, backend: str, target: float | None) -> Row:
    shape = SHAPES[machine]
    return (
        Comparison("attention of `gpt2`, both passes", against, "tokens/s", target),
        partial(our_attention, *shape),
        partial(python, TORCH, backend, *map(str, shape)),
    )


def matmul_row(edge: int, seconds: float, target: float | None) -> Row:
    options = f"--backend cuda --workloads matmul --dtype bf16 --shape {edge} --time {seconds}"
    return (
        Comparison(f"`tensor` {edge}", "`vendor`", "GFLOP/s", target),
        partial(ours, f"{options} --variants tensor"),
        partial(ours, f"{options} --variants vendor"),
    )


def is_hopper() -> bool:
    ranks = json.loads(output([str(GPUBENCH), "map", "--json", "--backend", "cuda"]))["ranks"]
    return bool(ranks[0]["device"]["compute_capability"] == "9.0")


def main() -> int:
    machine, saved = read_arguments(__doc__)
    if machine == "cpu":
        sys.exit(__doc__)
    simulated = machine == "simulator"
    edges, seconds = ((24,), 0.015) if simulated else ((4096, 8192), 0.6)
    target = 1.0 if is_hopper() else None
    rows = [
        attention_row(machine, "PyTorch's flash attention", "FLASH_ATTENTION", 0.9),
        *(matmul_row(edge, seconds, target) for edge in edges),
        attention_row(machine, "PyTorch's cuDNN attention", "CUDNN_ATTENTION", None),
    ]
    return compare(rows, 1 if simulated else 2, simulated, saved)


if __name__ == "__main__":
    sys.exit(main())
