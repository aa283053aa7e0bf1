# shellcheck shell=bash
# Shared by the scripts: installing packages and building.

root=$(realpath "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../..")
build=$(realpath -m "${GPUBENCH_BUILD:-$root/build}")
export GPUBENCH_BUILD=$build

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# Installs those of the Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "there is no apt here; going on in the hope that you have the equivalents of: $*"
        return
    fi
    local missing=() package as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || {
            say "as root, run: apt-get install ${missing[*]}"
            exit 5
        }
        as_root=(sudo)
    fi
    say "installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq || say "some package lists could not be updated"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs what the build needs, and any further packages.
install_for_build() {
    install_packages build-essential cmake pkg-config libopenmpi-dev openmpi-bin libhwloc-dev \
        libcjson-dev libpcre2-dev libopenblas-dev libcmocka-dev "$@"
}

# Configures with these CMake arguments, builds, and links ./gpubench unless it is a side build.
build_project() {
    local log
    mkdir -p "$build"
    log=$build/build.log
    say "building in $build"
    if ! { cmake -S "$root" -B "$build" "$@" && cmake --build "$build" -j "$(nproc)"; } >"$log" 2>&1; then
        tail -n 60 "$log" >&2
        say "the build failed; $log has all of its output"
        exit 1
    fi
    sed -nE '/^-- (Building|Not building)/s/^-- //p; /^CMake Warning/,/^$/p' "$log" >&2
    [[ $build != "$root/build" ]] || ln -sfn build/gpubench "$root/gpubench"
}
