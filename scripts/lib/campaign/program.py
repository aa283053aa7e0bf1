"""A user's program, alone and with --against: no figure of a broken copy may count."""

from pathlib import Path

from campaign.faults import COMMON, kill_and_stop
from campaign.job import BUILD, Ending, Job, check_status, require

RATE = 100
# A copy notes its start and its end, and leaves a process for gpubench to end. Its last figure is
# absurd if it is cut short, or if it should have run under MPS and the daemon had gone.
COPY = """set -e
echo start >>"$CAMPAIGN/copies"
echo rate 1e9
sleep 600 >/dev/null 2>&1 &
rate={rate}
if read -r daemon <"$CUDA_MPS_PIPE_DIRECTORY/nvidia-cuda-mps-control.pid"; then
    read -r _ _ state _ <"/proc/$daemon/stat" && [ "$state" != Z ] || rate=1e9
fi 2>/dev/null
{build}/gpusim/vector-add 256 200
echo rate $rate
echo end >>"$CAMPAIGN/copies"
"""


def prepare(home: Path) -> None:
    (home / "base").mkdir()
    for folder in home, home / "base":
        (folder / "copy.sh").write_text(COPY.format(rate=RATE, build=BUILD))


def check_figures(ending: Ending) -> None:
    notes = ending.home / "copies"
    words = notes.read_text().split() if notes.exists() else []
    if words.count("start") > words.count("end"):
        require(ending.status != 0 and ending.state != "ok", "a copy was cut short unnoticed")
    for result in ending.results:
        if result["status"] == "ok" and "figure=rate" in result["id"]:
            samples = [*result["samples"], *result["program"].get("against_samples", [])]
            most = 1.001 * RATE * result["ranks"]
            require(max(samples) <= most, f"{result['id']} counts a broken copy's figure")


def check(job: Job, ending: Ending, undisturbed: Ending) -> None:
    check_status(ending)
    check_figures(ending)
    advised = "recommendation" in ending.report
    require(not advised or ending.state == "ok", f"advice from a run that is {ending.state}")


def check_against(job: Job, ending: Ending, undisturbed: Ending) -> None:
    """Both folders hold the same program."""
    regression = ending.report.get("regression", {})
    verdicts = {result["verdict"] for result in regression.get("results", [])}
    require(not verdicts & {"slower", "faster"}, f"the same program is judged {sorted(verdicts)}")
    measured = all(result["status"] == "ok" for result in ending.results)
    if regression.get("verdict") == "pass" or ending.status == 0:
        require(measured and verdicts, "the gate passes, and a result was not measured")
    # Without a daemon the only result is skipped, and a gate that compares nothing fails.
    skipped = {result["status"] for result in ending.results} == {"skipped"}
    if not (skipped and ending.status == 1):
        check(job, ending, undisturbed)


FAULTS = [*COMMON, *kill_and_stop("the MPS daemon", "a copy", "a copy's helper"), "pause a copy"]
FIGURES = [r"--metric rate.(\S+)", ""]
SHARING = "run --share 2 --modes multi,mps --time 0.001"
# The threshold is wide so that a busy machine's noise does not look like a fault.
AGAINST = "run --against base --modes mps --time 1 --threshold 25"
JOBS = [Job(f"{SHARING} {figure} -- sh copy.sh", FAULTS, check, prepare) for figure in FIGURES]
AGAINST_JOBS = [
    Job(f"{AGAINST} {figure} -- sh copy.sh", FAULTS, check_against, prepare) for figure in FIGURES
]
