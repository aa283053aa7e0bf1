"""Programs for the tests of `gpubench -- COMMAND`."""

from bench import BUILD, ROOT

VECTOR_ADD = BUILD / "gpusim/vector-add"
PRIMES = ROOT / "examples/programs/primes.sh"
ONCE = ["--time", "0.001"]  # a warm-up, and one run in each round
RATE = ["--metric", r"rate (\S+)"]


def shell(script, *arguments):
    return ["--", "sh", "-c", script, "sh", *arguments]


def on_gpu(adds=200, elements=256):
    """The example, which the simulated GPU makes last a quarter of a millisecond for each add."""
    return f"{VECTOR_ADD} {elements} {adds}"
