# shellcheck shell=bash
# Shared by the scripts: messages, the cache folder and Debian packages.

PROJECT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
DEV_CACHE=${ROCPROF_RS_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rocprof-rs-dev}
export PROJECT DEV_CACHE

say() { printf '\n==> %s\n' "$*" >&2; }

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

is_debian_12() { grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; }

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "there is no sudo; run this as root, then try again: $*"
    fi
}

install_packages() (
    local package missing=()
    # Two scripts can run at once, and `apt-get update` does not wait for another.
    mkdir -p "$DEV_CACHE" && exec 8>"$DEV_CACHE/packages.lock" && flock 8 || exit
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    as_root apt-get update -qq 8>&- &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 \
            install -y -qq --no-install-recommends "${missing[@]}" 8>&-
)

# provide COMMAND:PACKAGE[,PACKAGE...]...
# Installs the packages on Debian 12. Elsewhere their names differ, so it only checks the commands.
provide() {
    local need packages=() absent=()
    have cargo || die "cargo is missing: install Rust first"
    if [[ -x /opt/rocm/bin/hipcc ]] && ! have hipcc; then PATH+=:/opt/rocm/bin; fi
    for need in "$@"; do
        # Debian's ROCm must not be put beside one from AMD.
        if [[ $need == hipcc:* && -d /opt/rocm ]]; then continue; fi
        IFS=, read -ra need <<<"${need#*:}"
        packages+=("${need[@]}")
    done
    if is_debian_12; then install_packages "${packages[@]}"; fi
    for need in "$@"; do have "${need%%:*}" || absent+=("${need%%:*}"); done
    ((${#absent[@]} == 0)) || die "please install these commands first: ${absent[*]}"
}

export NEED_HIPCC=hipcc:hipcc,libamdhip64-dev,libhsa-runtime-dev,libhsakmt-dev,rocm-device-libs

# build_once FOLDER RECIPE COMMAND...
# Runs COMMAND to fill a folder of the cache, unless it was filled from the same RECIPE text.
build_once() (
    local folder=$1 recipe=$2
    shift 2
    mkdir -p "$DEV_CACHE" || exit
    exec 9>"$folder.lock"
    flock 9 || exit
    [[ -d $folder && -f $folder.ready && $(<"$folder.ready") == "$recipe" ]] && exit
    rm -rf --one-file-system "$folder.ready" "$folder" && "$@" 9>&- &&
        printf '%s\n' "$recipe" >"$folder.ready"
)

# json_value KEY...: what the keys lead to in the JSON on the standard input.
json_value() {
    python3 -c 'import json, sys
value = json.load(sys.stdin)
for key in sys.argv[1:]: value = value[int(key) if key.isdigit() else key]
print(value)' "$@"
}

cargo_metadata() {
    cargo metadata --format-version 1 --no-deps --manifest-path "$PROJECT/Cargo.toml" | json_value "$@"
}

# Where cargo builds, which its configuration can move.
target_folder() { cargo_metadata target_directory; }

# manifest_value KEY: a value from the [package] table of Cargo.toml.
manifest_value() { cargo_metadata packages 0 "$1"; }
