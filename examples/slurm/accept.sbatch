#!/usr/bin/env bash
# Acceptance: sbatch --nodes=N accept.sbatch [accept options, such as --criteria site.json]
#SBATCH --job-name=gpubench-accept
#SBATCH --ntasks-per-node=8
#SBATCH --gres=gpu:8
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --time=30
set -uo pipefail

out=accept-$SLURM_JOB_ID
rm -f "$out/failed" "$out"/nodes/*.json # a requeued job keeps its number
mkdir -p "$out/nodes"
srun --mpi=pmix --gpu-bind=none gpubench accept -o "$out/report.json" \
    --node-reports "$out/nodes" --failed-nodes "$out/failed" "$@"
status=$?

# If a dead node took MPI with it, there is no verdict yet. Judge what each node saved.
# Those files hold the run's criteria, tests, repairs and switches. Of the other options, most are
# only for a live test, so pass on just these.
again=()
while (($#)); do
    case $1 in
    --backend | --format) again+=("$1" "${2-}") ;;
    --backend=* | --format=*) again+=("$1") ;;
    esac
    shift
done
saved=("$out"/nodes/*.json)
if [[ ! -e $out/failed && -e ${saved[0]} ]]; then
    gpubench accept --failed-nodes "$out/failed" "${again[@]}" "${saved[@]}"
fi
if [[ -s $out/failed ]]; then
    echo "To drain them: scontrol update state=drain reason=gpubench nodename=$(paste -sd, "$out/failed")"
fi
exit "$status"
