#!/usr/bin/env python3
"""training.py [cpu|gpu [FIGURES.json]]: gpubench's training against PyTorch.

PyTorch is yours to install; if it cannot run, the rows are skipped with the reason. Exits 1 if a
target is missed, and otherwise 77 if a row was skipped or the GPU is the simulator.
"""
# mypy: disable-error-code="import-not-found"

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))

from side_by_side import (
    GPUBENCH,
    Comparison,
    Rate,
    Row,
    UnavailableError,
    compare,
    raise_for,
    read_arguments,
)

BATCH, STEPS, WARM_UP = 8, 24, 3
# Layers, width, heads, context and vocabulary, which PyTorch too may pad.
SHAPES = {
    "cpu": (4, 128, 4, 128, 256),
    "gpu": (12, 768, 12, 1024, 50304),
    "simulator": (1, 8, 2, 2, 256),
}


def torch_model(machine: str, fused: bool) -> tuple[Callable[[Any], Any], Any]:
    """GPT-2's loss as a function of a batch of tokens, and its modules."""
    import torch
    from torch import nn

    layers, width, heads, context, vocabulary = SHAPES[machine]
    sizes = (width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)
    blocks = [
        nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width), *(nn.Linear(*s) for s in sizes)])
        for _ in range(layers)
    ]
    by_token, by_position = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
    final = nn.LayerNorm(width)
    modules = nn.ModuleList([*blocks, by_token, by_position, final])
    for weight in modules.parameters():
        if weight.dim() == 2:
            nn.init.normal_(weight, std=0.02)
    future = torch.ones(context, context, dtype=torch.bool).triu(1)

    def attend(q: Any, k: Any, v: Any) -> Any:
        if fused:
            return nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        scores = (q * (width // heads) ** -0.5) @ k.transpose(-1, -2)
        return scores.masked_fill_(future, -torch.inf).softmax(-1, dtype=v.dtype) @ v

    def loss_of(tokens: Any) -> Any:
        x = by_token(tokens[:, :-1]) + by_position.weight
        for norm1, norm2, qkv, mix, expand, shrink in blocks:
            parts = qkv(norm1(x)).split(width, -1)
            y = attend(*(part.view(BATCH, context, heads, -1).transpose(1, 2) for part in parts))
            x = x + mix(y.transpose(1, 2).flatten(2))
            x = x + shrink(nn.functional.gelu(expand(norm2(x)), approximate="tanh"))
        logits = nn.functional.linear(final(x), by_token.weight)
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

    return loss_of, modules


def torch_rate(machine: str, attention: str, threads: str, mode: str = "eager") -> float:
    """`mode` is eager or compiled. Beside the simulator, the code for a GPU runs on the CPU."""
    import torch

    torch.set_num_threads(int(threads))
    device = "cuda" if machine == "gpu" else "cpu"
    context, vocabulary = SHAPES[machine][3:]
    with torch.device(device):
        loss_of, modules = torch_model(machine, attention == "fused")
    if mode == "compiled":
        loss_of = torch.compile(loss_of)  # both passes are compiled in the first warm-up step
    optimizer = torch.optim.AdamW(modules.parameters(), 6e-4, (0.9, 0.95), fused=True)
    seconds = []
    for _ in range(WARM_UP + STEPS):
        start = time.perf_counter()
        with torch.autocast(device, torch.bfloat16, enabled=machine != "cpu"):
            loss = loss_of(torch.randint(vocabulary, (BATCH, context + 1), device=device))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(modules.parameters(), 1.0)
        optimizer.step()
        loss.item()
        seconds.append(time.perf_counter() - start)
    return BATCH * context / statistics.median(seconds[WARM_UP:])


class Run(NamedTuple):
    rate: float
    mebibytes: float  # the sum of its processes' peak resident memory


def note_peaks(pid: int, peaks: dict[int, int]) -> None:
    with contextlib.suppress(OSError, IndexError):
        peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            note_peaks(int(child), peaks)


def watch(words: list[str], rate_in: Callable[[Any], float]) -> Run:
    peaks: dict[int, int] = {}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(words, stdout=out, stderr=errors)
        try:
            while process.poll() is None:
                note_peaks(process.pid, peaks)
                time.sleep(0.1)
        finally:
            process.kill()
        out.seek(0)
        errors.seek(0)
        raise_for(words, process.returncode, errors.read())
        return Run(rate_in(json.load(out)), sum(peaks.values()) / 1024)


def ours(machine: str, threads: int, data: str) -> Run:
    options = f"--np 1 --threads {threads} --batch {BATCH} --steps {STEPS + 1}"
    options += " --backend cpu" if machine == "cpu" else " --backend cuda"
    if machine == "simulator":
        options += " --layers {} --width {} --heads {} --context {} --vocab {}".format(
            *SHAPES[machine]
        )

    def rate_in(report: Any) -> float:
        if machine != "cpu" and report["results"][0]["dtype"] != "bf16":
            raise UnavailableError("this GPU has no bf16")
        return float(report["training"]["tokens_per_second"])

    return watch([str(GPUBENCH), "train", "--data", data, "-o", "-", *options.split()], rate_in)


def theirs(machine: str, attention: str, threads: int, mode: str = "eager") -> Run:
    arguments = ["torch", machine, attention, str(threads), mode]
    return watch([sys.executable, "-B", __file__, *arguments], float)


def rate_and_memory(run: Callable[[], Run]) -> tuple[Rate, Rate]:
    """The second gives the memory of each run that the first made."""
    runs: list[Run] = []

    def rate() -> float:
        runs.append(run())
        return runs[-1].rate

    return rate, lambda: (runs.pop(0) if runs else run()).mebibytes


def cpu_rows(data: str) -> list[Row]:
    """Which attention is PyTorch's faster kind depends on the CPU, so the targets are for both."""
    peers = (
        ("PyTorch eager, fused attention", "fused", "eager", 1.5, 1),
        ("PyTorch eager, plain attention", "plain", "eager", 1.5, 1),
        ("`torch.compile`, fused attention", "fused", "compiled", None, None),
    )
    rows: list[Row] = []
    for n, work in (1, "`tiny` on 1 thread"), (2, "`tiny` on 2 threads"):
        for against, attention, mode, rate_target, memory_target in peers:
            own = rate_and_memory(partial(ours, "cpu", n, data))
            peer = rate_and_memory(partial(theirs, "cpu", attention, n, mode))
            rows += [
                (Comparison(work, against, "tokens/s", rate_target), own[0], peer[0]),
                (Comparison(work, against, "MiB", memory_target, True), own[1], peer[1]),
            ]
    return rows


def gpu_rows(machine: str, data: str) -> list[Row]:
    def row(against: str, attention: str, mode: str) -> Row:
        return (
            Comparison("training `gpt2`", against, "tokens/s", 1.0),
            lambda: ours(machine, 1, data).rate,
            lambda: theirs(machine, attention, 1, mode).rate,
        )

    return [
        row("PyTorch eager, plain attention", "plain", "eager"),
        row("`torch.compile`, fused attention", "fused", "compiled"),
    ]


def main() -> int:
    if sys.argv[1:2] == ["torch"]:
        print(torch_rate(*sys.argv[2:]))
        return 0
    machine, saved = read_arguments(__doc__)
    with tempfile.NamedTemporaryFile() as data:
        data.write(os.urandom(1 << 20))
        data.flush()
        if machine == "cpu":
            return compare(cpu_rows(data.name), 5, False, saved)
        return compare(gpu_rows(machine, data.name), 1, machine == "simulator", saved)


if __name__ == "__main__":
    sys.exit(main())
