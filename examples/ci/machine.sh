#!/usr/bin/env bash
# Fails if the machine has become slower at gpubench's own workloads, as after a new driver.
# It leaves report.json, report.html, summary.md and junit.xml in $OUT, and exits as gpubench did.
# The options go to gpubench run.
#
#   BASELINES  a folder that the CI system keeps from job to job (default: gpubench-baselines)
#   RECORD     true on the main branch: a run that passes joins the baselines
#   RESET      true to forget the baselines, after a change that was meant
#   LAUNCHER   such as "srun --mpi=pmix"; without one, gpubench starts its own ranks
set -euo pipefail

baselines=${BASELINES:-gpubench-baselines}
out=${OUT:-gpubench-out}
wanted=3 kept=10
read -ra gpubench <<<"${LAUNCHER:-} gpubench"

shopt -s nullglob
mkdir -p "$baselines" "$out"
rm -f "$out"/{report.json,report.html,summary.md,junit.xml}
old=("$baselines"/*.json)
if [[ ${RESET:-} == true && ${RECORD:-} == true ]]; then
    rm -f -- "${old[@]}"
    old=()
fi

# On a machine's first job there is nothing to compare with. The main branch makes that good.
if ((${#old[@]} == 0)) && [[ ${RECORD:-} != true ]]; then
    echo "There are no baselines in $baselines: run this job on the main branch first." >&2
    exit 2
fi
if ((${#old[@]} == 0)); then
    for ((i = 0; i < wanted; i++)); do
        "${gpubench[@]}" run "$@" -o "$out/first-$i.json"
    done
    mv "$out"/first-*.json "$baselines"
    old=("$baselines"/*.json)
fi

status=0
"${gpubench[@]}" run "$@" --baseline "$baselines" -o "$out/report.json" || status=$?
if [[ -s $out/report.json ]]; then
    gpubench report "$out/report.json" -o "$out/summary.md"
    gpubench report "$out/report.json" -o "$out/junit.xml"
    gpubench report "$baselines" "$out/report.json" -o "$out/report.html"
fi

if ((status == 0)) && [[ ${RECORD:-} == true ]]; then
    cp "$out/report.json" "$baselines/run-$(date -u +%Y%m%dT%H%M%S.%N).json"
    ((${#old[@]} < kept)) || rm -f -- "${old[@]:0:${#old[@]}-kept+1}" # names sort by age
fi
exit "$status"
