#!/usr/bin/env bash
# A script to measure with gpubench. It needs no GPU.
#
#   gpubench -- examples/programs/primes.sh
#   gpubench --metric '(\d+) numbers/s' --unit numbers/s -- examples/programs/primes.sh
#
# usage: primes.sh [LIMIT]
set -euo pipefail

limit=${1:-100000}
start=${EPOCHREALTIME/[.,]/}
awk -v limit="$limit" 'BEGIN {
    for (n = 2; n <= limit; n++) {
        for (d = 2; d * d <= n && n % d; d++)
            ;
        primes += d * d > n
    }
    print primes + 0, "primes up to", limit
}'
microseconds=$((${EPOCHREALTIME/[.,]/} - start))
echo "$((limit * 1000000 / microseconds)) numbers/s"
