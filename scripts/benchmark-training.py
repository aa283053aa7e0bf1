#!/usr/bin/env python3
"""benchmark-training.py [cpu|gpu]: gpubench's training against PyTorch eager, in alternating runs.

PyTorch is yours to install. Exits 1 if a target is missed, and 77 if nothing could be compared.
"""
# mypy: disable-error-code="import-not-found"

import contextlib
import importlib.util
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("GPUBENCH_BUILD", HERE.parent / "build"))
GPUBENCH = HERE / "gpubench" if (HERE / "gpubench").exists() else BUILD / "gpubench"
NOTHING_COMPARED = 77
BATCH, STEPS, WARM_UP = 8, 24, 3
# Layers, width, heads, context and vocabulary, which PyTorch too may pad.
SHAPES = {"cpu": (4, 128, 4, 128, 256), "cuda": (12, 768, 12, 1024, 50304)}


def torch_model(device: str, fused: bool) -> tuple[Callable[[Any], Any], Any]:
    """GPT-2's loss as a function of a batch of tokens, and its modules."""
    import torch
    from torch import nn

    layers, width, heads, context, vocabulary = SHAPES[device]
    sizes = (width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)
    blocks = [
        nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width), *(nn.Linear(*s) for s in sizes)])
        for _ in range(layers)
    ]
    by_token, by_position = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
    final = nn.LayerNorm(width)
    modules = nn.ModuleList([*blocks, by_token, by_position, final]).to(device)
    for weight in modules.parameters():
        if weight.dim() == 2:
            nn.init.normal_(weight, std=0.02)
    future = torch.ones(context, context, dtype=torch.bool, device=device).triu(1)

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


def torch_rate(device: str, attention: str, threads: str) -> float:
    import torch

    torch.set_num_threads(int(threads))
    context, vocabulary = SHAPES[device][3:]
    loss_of, modules = torch_model(device, attention == "fused")
    optimizer = torch.optim.AdamW(modules.parameters(), 6e-4, (0.9, 0.95), fused=True)
    seconds = []
    for _ in range(WARM_UP + STEPS):
        start = time.perf_counter()
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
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
        if process.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{errors.read()}")
        return Run(rate_in(json.load(out)), sum(peaks.values()) / 1024)


def ours(device: str, threads: int, data: str) -> Run:
    options = f"--np 1 --backend {device} --threads {threads} --batch {BATCH} --steps {STEPS + 1}"
    words = [str(GPUBENCH), "train", "--data", data, "-o", "-", *options.split()]
    return watch(words, lambda report: float(report["training"]["tokens_per_second"]))


def theirs(device: str, attention: str, threads: int) -> Run:
    return watch([sys.executable, __file__, "torch", device, attention, str(threads)], float)


def show(name: str, pairs: list[tuple[float, float]], target: float | None, most: bool) -> bool:
    ratios = [mine / peer for mine, peer in pairs]
    ratio = statistics.median(ratios)
    met = target is None or (ratio < target if most else ratio >= target)
    mine, peer = (statistics.median(side) for side in zip(*pairs, strict=True))
    verdict = f"  target {'<' * most}{target}  {'met' if met else 'MISSED'}" if target else ""
    spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"{name:30}{mine:9.0f}{peer:9.0f}  {ratio:.2f} {spread}{verdict}", flush=True)
    return met


def compare_on_cpu(data: str) -> list[bool]:
    """Against fused attention, which is PyTorch's faster kind on the CPU too."""
    met = []
    for n in 1, 2:
        runs = [(ours("cpu", n, data), theirs("cpu", "fused", n)) for _ in range(5)]
        met.append(show(f"tiny on {n}, tokens/s", [(a.rate, b.rate) for a, b in runs], 1.5, False))
        memory = [(a.mebibytes, b.mebibytes) for a, b in runs]
        met.append(show(f"tiny on {n}, MiB", memory, 1, True))
    return met


def compare_on_gpu(data: str) -> list[bool]:
    met = []
    for attention, target in ("plain", 1.0), ("fused", None):
        pair = ours("cuda", 1, data).rate, theirs("cuda", attention, 1).rate
        met.append(show(f"gpt2 / {attention} attention", [pair], target, False))
    return met


def obstacle(on_gpu: bool) -> str | None:
    def says(words: list[str]) -> str:
        return subprocess.run(words, capture_output=True, text=True).stdout

    if on_gpu and "Simulated" in says([str(GPUBENCH), "map", "--json"]):
        return "the simulator's timings mean nothing"
    if not importlib.util.find_spec("torch"):
        return "PyTorch is not installed"
    question = "import torch; print(torch.cuda.is_bf16_supported(including_emulation=False))"
    if on_gpu and "True" not in says([sys.executable, "-c", question]):
        return "PyTorch has no GPU with bf16"
    return None


def main() -> int:
    if sys.argv[1:2] == ["torch"]:
        print(torch_rate(*sys.argv[2:]))
        return 0
    if sys.argv[1:] not in ([], ["cpu"], ["gpu"]):
        sys.exit(__doc__)
    on_gpu = sys.argv[1:] == ["gpu"]
    if why := obstacle(on_gpu):
        print(why)
        return NOTHING_COMPARED
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # ends the child too
    print(f"{'':30}{'gpubench':>9}{'PyTorch':>9}  ratio")
    with tempfile.NamedTemporaryFile() as data:
        data.write(os.urandom(1 << 20))
        data.flush()
        return int(not all((compare_on_gpu if on_gpu else compare_on_cpu)(data.name)))


if __name__ == "__main__":
    sys.exit(main())
