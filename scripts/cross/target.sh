# shellcheck shell=bash disable=SC2154 # common.sh sets the variables
# Building for another target, on Debian.

targets=(windows-x64 windows-arm64 linux-arm64)

# shellcheck source=scripts/cross/cache.sh
source "$root/scripts/cross/cache.sh"
# shellcheck source=scripts/cross/linux.sh
source "$root/scripts/cross/linux.sh"
# shellcheck source=scripts/cross/windows.sh
source "$root/scripts/cross/windows.sh"
# shellcheck source=scripts/cross/emulator.sh
source "$root/scripts/cross/emulator.sh"

is_target() { [[ $1 != *' '* && " ${targets[*]} " == *" $1 "* ]]; }

program_of() {
    if [[ $1 == windows-* ]]; then echo "$build/$1/belay.exe"; else echo "$build/$1/belay"; fi
}

# Installs the target's toolchain and libraries, and sets `toolchain` to CMake's options for them.
prepare_toolchain() {
    has_program apt-get || die "building for $1 needs Debian; docs/platforms.md has other ways"
    toolchain=(-DCMAKE_TOOLCHAIN_FILE="$root/cmake/toolchains/${1%-*}.cmake"
        -DBELAY_CACHE="$cache" -DBELAY_TARGET="$1")
    "prepare_${1%-*}_toolchain" "$1"
}

# Builds in build/$1. Further arguments are CMake's options.
build_target() (
    local folder=$build/$1
    mkdir -p "$folder"
    exec </dev/null >&2 9>"$folder/lock"
    flock 9
    prepare_toolchain "$1"
    shift
    [[ -f $folder/build.ninja ]] || set -- "${toolchain[@]}" "$@"
    compile "$folder" "$@"
)
