import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("bench", "verdicts")

from bench import Bench  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def _signals_as_on_a_terminal():
    """nohup and a script's `&` ignore these, and every process that a test starts would too.

    A signal that is caught here has its default action again in a child.
    """
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def bench(tmp_path):
    """Every test also shows that no process and no temporary file is left behind."""
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="gb") as short:
        bench = Bench(tmp_path, Path(short))
        yield bench
        assert bench.close() == []
