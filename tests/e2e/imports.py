"""What the tests of gpubench import share."""

import json
import sys

from bench import GPUBENCH, ROOT, SCHEMA, Outcome

sys.path.insert(0, str(ROOT / "tests/synthetic"))

from nccl_logs import LAYOUTS, Run

__all__ = ["LAYOUTS", "Run", "command", "figures", "imported", "reasons"]


def command(bench, *words, status=0):
    return bench.call([GPUBENCH, *words], status)


def imported(bench, files, *options, status=0, output="out.json", validate=True):
    """Writes the files, which may be one text, and imports them in that order."""
    files = files if isinstance(files, dict) else {"a.log": files}
    for name, content in files.items():
        path = bench.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path = bench.directory / output
    path.unlink(missing_ok=True)
    done = command(bench, "import", *files, *options, "-o", output, status=status)
    report = json.loads(path.read_text()) if path.exists() else None
    assert (report is None) == (done.status != 0)
    if report and validate:
        SCHEMA.validate(report)
    return Outcome(done.status, done.stdout, done.stderr, report)


def figures(outcome):
    """All that was measured, without where it was read."""
    return {
        r["id"]: (r["samples"], r["validated"], [(g["hosts"], g["samples"]) for g in groups])
        for r in outcome.results(status="ok")
        for groups in [r.get("groups", [])]
    }


def reasons(outcome):
    return [(u["path"], u["line"], u["why"]) for u in outcome.report["imported"]["unused"]]
