"""Fine-tuning: the tokenizer that travels with a model, evaluations on the way, and the sample."""

import json
import shutil
from array import array

import pytest
from bench import simulator
from training import (
    END_OF_TEXT,
    SHAPE,
    STORY,
    STORY_IDS,
    VOCAB,
    contents,
    losses,
    refusal,
    tokenize,
    tokenizer_json,
    train,
    two_files,
    write_folder,
)

NEW = f"{SHAPE} --backend cpu --batch 4"
FILES = two_files() | {"tokenizer_config.json": {"model_max_length": 12}}


@pytest.fixture(autouse=True)
def files(bench):
    write_folder(bench.directory / "tok", FILES)
    (bench.directory / "story.txt").write_bytes(STORY.encode())
    (bench.directory / "story.bin").write_bytes(array("H", STORY_IDS).tobytes())


def training(bench, options, *more, under=()):
    return train(bench, options, under, more=more).report["training"]


def test_the_tokenizer_and_the_name_travel_with_the_model(bench):
    here, base = bench.directory, "models--acme--small-gpt/snapshots/0f3c"
    training(bench, f"{NEW} --tokenizer tok --steps 0 --checkpoint {base}")
    config = json.loads((here / base / "config.json").read_text())
    assert (config["vocab_size"], config["eos_token_id"]) == (len(VOCAB), VOCAB[END_OF_TEXT])

    tuning = f"--backend cpu --init {base}/ --decay-steps 4"
    whole = training(bench, f"{tuning} --data story.bin --steps 4")
    first = train(bench, f"{tuning} --data story.txt --steps 2 --checkpoint tuned")
    assert "gpubench: acme/small-gpt, " in first.stderr
    shutil.rmtree(here / base)
    rest = training(bench, "--backend cpu --checkpoint tuned --resume --data story.txt --steps 4")
    assert losses(first) + rest["loss"] == whole["loss"]
    assert (rest["model_name"], rest["tokenizer"]) == ("acme/small-gpt", "tuned")
    for name in FILES:
        assert (here / "tuned" / name).read_bytes() == (here / "tok" / name).read_bytes()

    resume = "--checkpoint tuned --resume --data story.txt --steps 5 --decay-steps 4"
    write_folder(here / "other", {"tokenizer.json": tokenizer_json()})
    assert "holds only one tokenizer" in refusal(bench, f"{resume} --tokenizer other")
    for name in FILES:
        (here / "tuned" / name).unlink()
    assert "saved with a tokenizer, whose files are gone" in refusal(bench, resume)


def test_bytes_can_be_forced_and_are_never_silent(bench):
    training(bench, f"{NEW} --tokenizer tok --steps 0 --checkpoint base")
    tuning = "--backend cpu --init base --data story.txt --steps 1"
    forced = train(bench, f"{tuning} --data-format bytes --checkpoint forced")
    assert forced.report["training"]["files"][0]["tokens"] == len(STORY.encode())
    assert "no tokenizer" not in forced.stderr
    assert not (bench.directory / "forced/vocab.json").exists()

    (bench.directory / "base/merges.txt").unlink()
    assert "base has no whole tokenizer" in refusal(bench, tuning)
    training(bench, f"{tuning} --data story.bin")
    (bench.directory / "base/vocab.json").unlink()
    guessed = train(bench, tuning)
    assert losses(guessed) == losses(forced)
    assert "warning: there is no tokenizer, so story.txt is read as bytes" in guessed.stderr
    assert "the model has no tokenizer" in refusal(bench, "--init base --steps 0 --sample a")


def test_a_checkpoint_of_tokens_warns_of_bytes_and_takes_a_tokenizer_later(bench):
    (bench.directory / "plain.txt").write_text("plain text " * 9)
    made = train(bench, f"{NEW} --vocab {len(VOCAB)} --data story.bin --steps 1 --checkpoint m")
    assert "the checkpoint will have no tokenizer" in made.stderr
    resume = "--backend cpu --checkpoint m --resume --steps 0 --eval plain.txt"
    assert "plain.txt is read as bytes" in train(bench, resume).stderr
    train(bench, f"{resume} --tokenizer tok")
    assert training(bench, resume)["files"][0]["format"] == "text"


def test_the_config_names_the_tokenizers_special_tokens_that_the_model_has(bench):
    roles = {"pad_token": "!", "eos_token": "<|stop|>"}
    write_folder(bench.directory / "tok", {"tokenizer_config.json": roles})
    training(bench, f"{NEW} --tokenizer tok --vocab {len(VOCAB)} --steps 0 --checkpoint m")
    config = json.loads((bench.directory / "m/config.json").read_text())
    ids = [config[f"{role}_token_id"] for role in ("bos", "eos", "pad")]
    assert ids == [VOCAB[END_OF_TEXT], None, VOCAB["!"]]


def test_what_is_given_in_place_of_a_folder_is_explained(bench):
    write_folder(bench.directory / "shards", {"model.safetensors.index.json": {}})
    write_folder(bench.directory / "torch", {"pytorch_model.bin": "PK"})
    for options, words in [
        ("--init openai-community/gpt2", "hf download openai-community/gpt2 --local-dir gpt2"),
        ("--tokenizer gpt2", "then use --tokenizer gpt2"),
        ("--init ./gone", "cannot read ./gone"),
        ("--init shards", "sharded over several files"),
        ("--init torch", "in PyTorch's own format"),
        ("--tokenizer tok/vocab.json", "name the folder that it is in"),
        ("--eval-every 2", "--eval-every needs --eval"),
        ("--sample-tokens 2", "--sample-tokens needs --sample"),
    ]:
        assert words in refusal(bench, f"{options} --data story.txt")


def test_evaluations_on_the_way_change_nothing_and_equal_those_of_shorter_runs(bench):
    options = f"{NEW} --np 2 --data story.txt --eval story.txt --decay-steps 7"
    run = training(bench, f"{options} --steps 7 --eval-every 3 --checkpoint with")
    plain = training(bench, f"{options} --steps 7 --checkpoint without")
    saved = [[*contents(bench.directory / name).values()] for name in ("with", "without")]
    assert saved[0] == saved[1]
    curve = {point["step"]: point["loss"] for point in run["evaluations"]}
    assert [point["step"] for point in run["evaluations"]] == [0, 3, 6, 7]
    assert curve[7] == run["eval_loss"] == plain["eval_loss"] < curve[0]
    assert curve[3] == training(bench, f"{options} --steps 3")["eval_loss"]


def test_the_sample_recites_what_the_model_has_learnt(bench):
    """The line is longer than the context, so the window has to move."""
    line = "Node\tseven:\nhôte 这个 link, 3.14 GB/s"
    (bench.directory / "line.txt").write_bytes(f"{line}{END_OF_TEXT}".encode() * 9)
    prompt, rest = line[:12], line[12:]
    ids = tokenize(bench, "tok", rest)
    assert len(ids) > 12
    learning = "--tokenizer tok --data line.txt --batch 16 --steps 250 --learning-rate 0.01"
    run = training(bench, f"{NEW} {learning} --width 32 --checkpoint m --np 2", "--sample", prompt)
    assert (run["sample_prompt"], run["sample"], run["sample_ids"]) == (prompt, rest, ids)

    again = ["--init m --steps 0 --sample-tokens 14 --micro-batch 2", "--sample", prompt]
    assert training(bench, *again, under=simulator(1))["sample_ids"] == ids[:14]


def test_a_sample_of_bytes_stays_text(bench):
    line = b"ab\xe8\xbf!\x00\xff\xe8\xbf\x99\x1b"
    (bench.directory / "line").write_bytes(line * 20)
    options = f"{NEW} --data line --steps 120 --learning-rate 0.02 --sample ab --sample-tokens 9"
    run = train(bench, options)
    assert run.report["training"]["sample"] == "\ufffd!\ufffd\ufffd这\x1b"
    assert "\x1b" not in run.stdout
