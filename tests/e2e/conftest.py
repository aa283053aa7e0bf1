import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("bench", "verdicts")

from bench import Bench  # noqa: E402


@pytest.fixture
def bench(tmp_path):
    """Every test also shows that no process and no temporary file is left behind."""
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="gb") as short:
        bench = Bench(tmp_path, Path(short))
        yield bench
        assert bench.close() == []
