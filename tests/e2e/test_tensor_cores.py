"""--variants tensor and --attention, as a user meets them. Unit tests check their arithmetic."""

import json

import pytest
from bench import GPUBENCH, simulator

ONE = "--modes multi --np 1 --time 0.003"
TENSOR = f"{ONE} --workloads matmul --variants tensor"
MODEL = "--layers 1 --width 64 --heads 1 --context 20 --vocab 256 --batch 2"
TRAIN = f"{ONE} --workloads train {MODEL}"


def train(bench, options, under, status=0):
    data = bench.directory / "text"
    data.write_text("the quick brown fox jumps over the lazy dog. " * 20)
    words = [GPUBENCH, "train", "--np", 1, "--data", data, "-o", bench.report_path]
    return bench.call([*under, *words, *f"{MODEL} {options}".split()], status)


@pytest.mark.parametrize("capability", [80, 89, 90, 120])
def test_tensor_runs_on_every_gpu_that_has_bf16(bench, capability):
    run = bench.run(f"{TENSOR} --shape 70x72x40", simulator(1, f"capability={capability}"))
    result = run.result(variant="tensor")
    assert (result["status"], result["dtype"]) == ("ok", "bf16")


def test_tensor_runs_only_when_named(bench):
    run = bench.run(f"{ONE} --workloads matmul --dtype bf16 --shape 32", simulator(1))
    assert {result["variant"] for result in run.results()} == {"vendor"}


@pytest.mark.parametrize(
    ("options", "faults", "words"),
    [
        ("--shape 32x30x20", [], "multiples of 8: use --shape 32x32x24"),
        ("--shape 32 --dtype f32", [], "bf16 only"),
        ("--shape 32", ["capability=75"], "needs compute capability 8.0"),
        ("--shape 32 --backend cpu", [], "needs a GPU"),
    ],
)
def test_tensor_is_skipped_with_the_reason(bench, options, faults, words):
    run = bench.run(f"{TENSOR},vendor {options}", simulator(1, *faults), None)
    result = run.result(variant="tensor")
    assert result["status"] == "skipped" and words in result["reason"]


def test_tensor_spills(bench):
    run = bench.run(f"{TENSOR} --shape 520x392x8 --device-memory-limit 700K", simulator(1))
    assert run.result(status="ok")["memory"]["spilled_bytes"] > 0


@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize(("variant", "blamed"), [("tensor", False), ("vendor", True)])
def test_a_wrong_product_is_noticed_and_only_the_vendors_drains_a_node(
    bench, capability, variant, blamed
):
    options = f"{ONE} --workloads matmul --variants {variant} --shape 32 --dtype bf16"
    run = bench.run(options, simulator(1, "corrupt", f"capability={capability}"), 3)
    assert run.statuses() == {"wrong"} and ("drain" in run.stderr) == blamed
    verdict = bench.call([GPUBENCH, "accept", bench.report_path], None)
    assert ("FAIL" in verdict.stdout) == blamed and verdict.status != 0


@pytest.mark.parametrize(("variant", "named"), [("tensor", False), ("vendor", True)])
def test_only_the_vendors_product_calls_a_gpu_slow(bench, variant, named):
    options = f"--modes multi --np 3 --ranks 3 --workloads matmul --variants {variant} --time 0.03"
    run = bench.run(f"{options} --shape 64 --dtype bf16", simulator(3, "slow=4:1"))
    rates = [entry["value"] for entry in run.result(variant=variant)["per_rank"]]
    assert rates[1] < 0.7 * min(rates[0], rates[2])
    # On a busy machine it only "seemed" slower, and the line is not marked SLOW.
    assert ("than the faster GPUs" in run.prose) == named
    assert named or "SLOW" not in run.stdout


@pytest.mark.parametrize(("variant", "status"), [("tensor", 0), ("vendor", 1)])
def test_only_the_vendors_product_fails_a_comparison(bench, variant, status):
    options = f"{ONE} --workloads matmul --variants {variant} --shape 64 --dtype bf16 --time 0.03"
    baseline = bench.directory / "baseline.json"
    report = bench.run(options, simulator(1)).report
    for result in report["results"]:
        result["value"] *= 100
    baseline.write_text(json.dumps(report))
    run = bench.run(f"--baseline {baseline} --strict", simulator(1), status)
    assert [entry["verdict"] for entry in run.report["regression"]["results"]] == ["slower"]


@pytest.mark.parametrize("capability", [80, 90])
def test_both_kinds_of_attention_learn_alike(bench, capability):
    under, losses = simulator(1, f"capability={capability}"), {}
    for asked, used in ("auto", "fused"), ("fused", "fused"), ("unfused", "unfused"):
        run = train(bench, f"--steps 6 --warmup-steps 0 --attention {asked}", under)
        attention = run.report["training"]["attention"]
        assert attention["used"] == used and ("trial" in attention) == (asked == "auto")
        assert f"Attention: {used}: " in run.stdout
        losses[asked] = run.report["training"]["loss"]
    assert losses["auto"] == losses["fused"] != losses["unfused"]
    assert losses["fused"] == pytest.approx(losses["unfused"], rel=2e-3)
    assert losses["fused"][-1] < 0.9 * losses["fused"][0]


def test_an_evaluation_alone_says_which_attention_ran(bench):
    run = train(bench, f"--steps 0 --eval {bench.directory}/text --context 300", simulator(1))
    assert run.report["training"]["attention"]["used"] == "fused"


def test_the_id_is_the_same_whichever_attention_runs(bench):
    results = [
        bench.run(f"{TRAIN} --attention {kind}", simulator(1)).result(status="ok")
        for kind in ("auto", "fused", "unfused")
    ]
    assert len({result["id"] for result in results}) == 1
    trial = results[0]["attention"]["trial"]
    assert 0 < trial["fused_seconds"] < trial["unfused_seconds"] and 0 < trial["difference"] < 0.03


@pytest.mark.parametrize(
    ("options", "faults", "words"),
    [
        ("", ["wrong-attention"], "disagreed"),
        ("", ["slow-attention"], "no faster"),
        ("--heads 2", [], "depth 64 or 128, not 32"),
        ("--dtype f32", [], "bf16, not f32"),
        ("", ["capability=75"], "compute capability 8.0 or later"),
    ],
)
def test_auto_stays_unfused_and_says_why(bench, options, faults, words):
    run = train(bench, f"--steps 2 {options}", simulator(1, *faults))
    attention = run.report["training"]["attention"]
    assert attention["used"] == "unfused" and words in attention["reason"]
    unfused = train(bench, f"--steps 2 {options} --attention unfused", simulator(1, *faults))
    assert run.report["training"]["loss"] == unfused.report["training"]["loss"]


def test_a_gpu_that_falls_back_is_named_in_every_form_and_compare_tells_of_it(bench):
    options, baseline = f"{TRAIN} --np 2 --ranks 2", bench.directory / "baseline.json"
    baseline.write_text(json.dumps(bench.run(options, simulator(2)).report))
    run = bench.run(options, simulator(2, "wrong-attention:1"))
    attention, device = run.result(status="ok")["attention"], run.report["ranks"][1]["device"]
    assert attention["used"] == "mixed" and attention["trial"]["difference"] > 0.06
    (fallen,) = attention["trial"]["fell_back"]
    assert (fallen["rank"], fallen["uuid"], fallen["why"]) == (1, device["uuid"], "disagreed")
    for form in "text", "markdown", "html":
        page = bench.call([GPUBENCH, "report", bench.report_path, "--format", form]).stdout
        assert f"GPU {device['pci']}, fused attention disagreed" in " ".join(page.split())
    compared = bench.call([GPUBENCH, "compare", baseline, bench.report_path], None)
    assert "Changed: attention, from fused to mixed." in compared.stdout


@pytest.mark.parametrize(
    ("options", "faults", "words"),
    [
        ("--heads 2", [], "not 32: use --attention auto"),
        ("--dtype f32", [], "not f32: use --dtype bf16"),
        ("--backend cpu", [], "which the CPU is not"),
        ("", ["capability=75"], "8.0 or later, which the Simulated"),
    ],
)
def test_fused_is_refused_where_it_cannot_run(bench, options, faults, words):
    run = train(bench, f"--attention fused {options}", simulator(1, *faults), 2)
    assert words in " ".join(run.stderr.split())


def test_a_gpu_that_disagrees_in_only_one_round_is_named(bench):
    last_product_of_the_first_trial = 4 * 6  # four runs of unfused attention
    run = bench.run(TRAIN, simulator(1, f"corrupt-once={last_product_of_the_first_trial}"))
    attention = run.result(status="ok")["attention"]
    assert attention["used"] == "mixed" and "disagreed" in attention["reason"]
    assert [lane["why"] for lane in attention["trial"]["fell_back"]] == ["disagreed"]


def test_memory_grows_with_the_context_and_not_with_its_square(bench):
    def needed_mebibytes(kind, context):
        options = f"{TRAIN} --layers 12 --context {context} --attention {kind}"
        said = bench.run(options, simulator(1, "memory=8"), None).stderr
        number, unit = said.split("it needs ")[1].split()[:2]
        return float(number) * {"MiB": 1, "GiB": 1024}[unit]

    growth = {
        kind: needed_mebibytes(kind, 32768) / needed_mebibytes(kind, 8192)
        for kind in ("auto", "fused", "unfused")
    }
    assert growth["auto"] == growth["fused"] < 4 and growth["unfused"] > 14


def test_a_model_that_fits_only_fused_does_not_fall_back(bench):
    options = "--steps 0 --layers 24 --context 512 --batch 1"
    run = train(bench, options, simulator(1, "memory=64"))
    assert run.report["training"]["attention"]["used"] == "fused"
    run = train(bench, f"{options} --attention unfused", simulator(1, "memory=64"), 2)
    assert "use --attention fused, or a smaller" in " ".join(run.stderr.split())
    run = train(bench, options, simulator(1, "memory=64", "wrong-attention"), 5)
    assert "fits only with fused attention, which disagreed" in run.stderr
    assert json.loads(bench.report_path.read_text())["results"][0]["status"] == "skipped"


def test_gelu_goes_into_the_products_on_hopper_unless_the_library_refuses(bench):
    fused, refused, ampere = (
        train(
            bench, "--steps 6 --warmup-steps 0 --attention unfused", simulator(1, *faults)
        ).report["training"]["loss"]
        for faults in ([], ["refused-gelu"], ["capability=80"])
    )
    assert refused == ampere != fused  # the fused one rounds once less
    assert fused == pytest.approx(refused, rel=2e-3)
