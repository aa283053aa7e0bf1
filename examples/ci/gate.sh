#!/usr/bin/env bash
# Fails a pull request that makes your program slower. It builds this checkout and the base branch,
# and runs the command in both by turns. Start it in your checkout:
#
#   BASE=origin/main BUILD="make -j8 bench" ci/gate.sh [gpubench options] -- build/bench ARGUMENT...
#
#   BASE   the commit to compare with
#   BUILD  the command that builds a checkout. It is split at blanks; for more, name a script
#
# It leaves report.json, report.html, summary.md and junit.xml in $OUT (default: gpubench-out).
# Exit status: 0 not slower, 1 slower, 2 it could not build or start, 4 the program failed.
set -euo pipefail

give_up() {
    echo "gate.sh: $1" >&2
    exit 2
}

[[ -n ${BASE:-} && -n ${BUILD:-} ]] || give_up "set BASE and BUILD, as the top of this script shows"
command -v gpubench >/dev/null || give_up "gpubench is not on PATH"
for word; do
    [[ $word != -- ]] || break
    [[ ! $word =~ ^(-o|--output)(=|$) ]] || give_up "set OUT in place of $word"
done
commit=$(git rev-parse --verify --quiet "$BASE^{commit}") ||
    give_up "this clone has no commit $BASE: fetch it first"
read -ra build <<<"$BUILD"
out=${OUT:-gpubench-out}
mkdir -p "$out"
rm -f "$out"/{report.json,report.html,summary.md,junit.xml}

"${build[@]}" || give_up "the build failed"

# Beside this checkout: on the same disk, and not found by a command that searches its own tree.
checkout=$(mktemp -d "$(dirname "$(git rev-parse --show-toplevel)")/gpubench-base.XXXXXX") ||
    give_up "the folder above this checkout must be writable"
trap 'rm -rf "$checkout"; git worktree prune' EXIT
git worktree add --quiet --detach "$checkout" "$commit"
git -C "$checkout" submodule --quiet update --init --recursive
base=$checkout/$(git rev-parse --show-prefix)
(cd "$base" && "${build[@]}") || give_up "the build of $BASE failed"

status=0
gpubench --against "$base" -o "$out/report.json" "$@" || status=$?
if [[ -s $out/report.json ]]; then
    for page in summary.md junit.xml report.html; do
        gpubench report "$out/report.json" -o "$out/$page"
    done
fi
exit "$status"
