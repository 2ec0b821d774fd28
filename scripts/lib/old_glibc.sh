# shellcheck shell=bash
# The oldest system that a release runs on: RHEL 8's glibc 2.28, and the libgcc_s of its GCC 8.5.

OLD_GLIBC=2.28
OLD_PACKAGES=("sysroot_linux-64=$OLD_GLIBC=h4ee821c_9" kernel-headers_linux-64=4.18.0
    libgcc-ng=8.5.0=h9698f3f_19)
OLD_PREFIX=$DEV_CACHE/glibc-$OLD_GLIBC
OLD_SYSROOT=$OLD_PREFIX/x86_64-conda-linux-gnu/sysroot

# With `--sysroot` alone, cc still takes the machine's own start files and libraries first.
OLD_LINK_ARGUMENTS=("--sysroot=$OLD_SYSROOT" "-B$OLD_SYSROOT/usr/lib64" "-L$OLD_SYSROOT/lib64")

install_old_glibc() {
    build_once "$OLD_PREFIX" "${OLD_PACKAGES[*]}" make_old_sysroot ||
        die "cannot install glibc $OLD_GLIBC"
}

make_old_sysroot() {
    have micromamba || die "glibc $OLD_GLIBC comes from conda-forge, and micromamba is not on PATH"
    say "Installing glibc $OLD_GLIBC in $OLD_PREFIX"
    micromamba create --yes --quiet --prefix "$OLD_PREFIX" --override-channels --channel conda-forge \
        --no-deps "${OLD_PACKAGES[@]}" >&2 &&
        cp "$OLD_PREFIX/lib/libgcc_s.so.1" "$OLD_SYSROOT/lib64" &&
        ln -s libgcc_s.so.1 "$OLD_SYSROOT/lib64/libgcc_s.so"
}

# Runs cargo so that it links the executable and its libraries for that system. SQLite is C, and
# with this machine's headers it would call functions that the old C library lacks.
cargo_for_old_glibc() {
    CFLAGS="--sysroot=${OLD_SYSROOT@Q}" CC_SHELL_ESCAPED_FLAGS=1 \
        ROCPROF_RS_LINK_ARGUMENTS=$(printf '%s\n' "${OLD_LINK_ARGUMENTS[@]}") cargo "$@"
}

# Fails unless that system can load the EXECUTABLE and each library that is embedded in it.
check_on_old_glibc() {
    python3 "$PROJECT/scripts/lib/check_loading.py" "$OLD_SYSROOT/lib64" "$1"
}

# Runs COMMAND in a private mount namespace, where it and all its children get the old loader. That
# searches only /lib64 and a program's RUNPATH, so it cannot fall back on Debian's libraries.
on_old_glibc() {
    local namespaces=(--mount)
    ((EUID == 0)) || namespaces+=(--map-root-user)
    # shellcheck disable=SC2016 # The inner shell expands these.
    unshare "${namespaces[@]}" sh -ec \
        'mount --bind /dev/null /etc/ld.so.cache; mount --bind "$0" /lib64; exec "$@"' \
        "$OLD_SYSROOT/lib64" "$@"
}
