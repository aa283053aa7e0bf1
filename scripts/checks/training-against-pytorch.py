#!/usr/bin/env python3
"""training-against-pytorch.py [OPTION...]: gpubench train against PyTorch and Hugging Face.

It needs torch, transformers and safetensors, and downloads distilbert/distilgpt2 (350 MB). Options
go to every gpubench run, as in --backend cuda. Exits 1 if a difference is over its limit.
"""
# mypy: disable-error-code="import-not-found"

import json
import math
import os
import subprocess
import sys
import tempfile
from array import array
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel, logging, pipeline

ROOT = Path(__file__).resolve().parents[2]
GPUBENCH = Path(os.environ.get("GPUBENCH_BUILD", ROOT / "build")).resolve() / "gpubench"
TEXT = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
PROMPTS = ["The cluster is", "ROMEO:\n", "这个节点很", "Thanks for reading!", TEXT[:400]]
LIMIT = 1e-4
verdicts: list[bool] = []


def train(*words: object) -> dict[str, Any]:
    command = [GPUBENCH, "train", "--np=1", "--dtype=f32", "-o", "-", *words, *sys.argv[1:]]
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"gpubench failed:\n{done.stderr}")
    return dict(json.loads(done.stdout)["training"])


def note(what: str, difference: float, limit: float = LIMIT) -> None:
    verdicts.append(difference <= limit)
    print(f"{what:66}{difference:9.1e}  {'ok' if verdicts[-1] else 'TOO FAR'}", flush=True)


def load(folder: object) -> Any:
    model, found = GPT2LMHeadModel.from_pretrained(
        folder, attn_implementation="eager", output_loading_info=True
    )
    if found["missing_keys"] or found["mismatched_keys"]:
        sys.exit(f"Hugging Face did not load all of {folder}: {found}")
    return model.float().eval()


def loss_of(model: Any, tokens: list[int], context: int) -> Any:
    """The mean over consecutive windows, each with the token after it."""
    windows = torch.tensor(tokens).unfold(0, context + 1, context)
    logits = model(windows[:, :-1]).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


def write_tokens(name: str, tokens: list[int]) -> str:
    Path(name).write_bytes(array("H", tokens).tobytes())
    return name


def worst(ours: dict[str, Any], theirs: dict[str, Any]) -> float:
    """The largest error in any tensor, as a share of that tensor's largest element."""
    errors = [(ours[name] - t).abs().max() / t.abs().max() for name, t in theirs.items()]
    return float(torch.stack(errors).max())


def gradients_of(model: Any, tokens: list[int]) -> tuple[float, dict[str, Any]]:
    loss = loss_of(model, tokens, len(tokens) - 1)
    loss.backward()
    return loss.item(), {key: weight.grad for key, weight in model.transformer.named_parameters()}


def check_gradients(name: str, folder: object, tokens: list[int]) -> None:
    """A file of one sequence fixes the batch. After one step, Adam's mean is a tenth of the
    gradient."""
    context = len(tokens) - 1
    options = ["--init", folder, "--data", write_tokens("one.bin", tokens), "--context", context]
    run = train(*options, "--batch=2", "--steps=1", "--clip=0", "--checkpoint", f"{name}-1")
    loss, exact = gradients_of(load(folder).double(), tokens)
    theirs = worst(gradients_of(load(folder), tokens)[1], exact)
    state = load_file(f"{name}-1/optimizer-1.safetensors")
    ours = worst({key: 10 * state[f"exp_avg.{key}"] for key in exact}, exact)
    note(f"{name}: loss", abs(run["loss"][0] - loss))
    what = f"{name}: gradients against f64 (PyTorch's f32: {theirs:.1e})"
    note(what, ours, max(LIMIT, theirs))  # a trained model's gradients are sensitive in any f32


def check_updates(folder: str, tokens: list[int], steps: int = 10, peak: float = 1e-4) -> None:
    options = ["--init", folder, "--data", write_tokens("one.bin", tokens), "--batch=2"]
    run = train(*options, "--steps", steps, "--warmup-steps=2", "--learning-rate", peak)
    model = load(folder)
    groups = [
        {"params": [w for w in model.parameters() if w.dim() == dimensions], "weight_decay": decay}
        for dimensions, decay in ((1, 0.0), (2, 0.1))
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95))
    errors = []
    for step, ours in enumerate(run["loss"]):
        cosine = 0.55 + 0.45 * math.cos(math.pi * (step - 2) / (steps - 2))
        for group in optimizer.param_groups:
            group["lr"] = peak * ((step + 1) / 2 if step < 2 else cosine)
        loss = loss_of(model, tokens, len(tokens) - 1)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        errors.append(abs(ours - loss.item()))
    note(f"{folder}: loss over {len(errors)} steps of AdamW", max(errors))


def check_evaluation(name: str, folder: object, tokens: list[int], context: int) -> None:
    path = write_tokens("eval.bin", tokens)
    ours = train("--init", folder, "--steps=0", "--eval", path, "--context", context)["eval_loss"]
    with torch.no_grad():
        theirs = loss_of(load(folder), tokens, context).item()
    note(f"{name}: evaluation loss {ours:.6f} against {theirs:.6f}", abs(ours - theirs))


def check_text(folder: str) -> None:
    """From text to a sample, and through a checkpoint back to Hugging Face."""
    tokenizer, model = AutoTokenizer.from_pretrained(folder), load(folder)
    Path("book.txt").write_text(TEXT[:3000])
    ours = train("--init", folder, "--steps=0", "--eval=book.txt", "--context=256")["eval_loss"]
    with torch.no_grad():
        theirs = loss_of(model, tokenizer(TEXT[:3000]).input_ids, 256).item()
    note(f"distilgpt2: loss on text {ours:.6f} against {theirs:.6f}", abs(ours - theirs))

    for prompt in PROMPTS:
        given = tokenizer(prompt, return_tensors="pt")
        made = model.generate(**given, max_new_tokens=32, do_sample=False)
        wanted = tokenizer.decode(made[0, given.input_ids.shape[1] :], skip_special_tokens=True)
        sample = train("--init", folder, "--steps=0", "--sample", prompt)["sample"]
        note(f"distilgpt2: sample after {prompt[:28]!r}", sample != wanted)

    tuning = ["--data=book.txt", "--context=64", "--batch=2", "--steps=3", "--checkpoint=tuned"]
    sample = train("--init", folder, *tuning, "--sample", PROMPTS[0])["sample"]
    write = pipeline("text-generation", "tuned", device="cpu")
    (made,) = write(PROMPTS[0], max_new_tokens=32, do_sample=False)
    note("tuned: sample, from a pipeline", made["generated_text"] != PROMPTS[0] + sample)


def check_all() -> None:
    raw = list(TEXT.encode())
    Path("text").write_text(TEXT)
    train("--model=tiny", "--data=text", "--steps=40", "--batch=8", "--checkpoint=tiny")
    check_evaluation("tiny", "tiny", raw[:3000], 128)
    check_gradients("tiny", "tiny", raw[:129])
    check_updates("tiny", raw[:129])

    torch.manual_seed(0)
    odd = GPT2Config(vocab_size=259, n_positions=50, n_embd=72, n_layer=2, n_head=6)
    for dtype in "float16", "bfloat16":
        GPT2LMHeadModel(odd).to(getattr(torch, dtype)).save_pretrained(dtype)
        check_gradients(dtype, dtype, raw[:46])

    folder = snapshot_download("distilbert/distilgpt2", allow_patterns=["*.json", "*.safetensors"])
    tokens = AutoTokenizer.from_pretrained("distilbert/distilgpt2")(TEXT[:12000]).input_ids
    check_evaluation("distilgpt2", folder, tokens[:2100], 1024)
    check_gradients("distilgpt2", folder, tokens[:257])
    check_gradients("distilgpt2-later", folder, tokens[1000:1257])
    check_text(folder)


if __name__ == "__main__":
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        check_all()
    sys.exit(not all(verdicts))
