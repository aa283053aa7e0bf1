"""The benchmark run, in all three modes."""

from campaign.faults import COMMON, kill_and_stop
from campaign.job import Ending, Job, check_status


def check(job: Job, ending: Ending, undisturbed: Ending) -> None:
    check_status(ending)


OPTIONS = "run --workloads vecadd,allreduce --size 64K --ranks 2 --time 0.2"
JOBS = [Job(OPTIONS, [*COMMON, *kill_and_stop("a worker", "the MPS daemon")], check)]
