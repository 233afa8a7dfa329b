# shellcheck shell=bash disable=SC2154 # scripts/test sets the variables
# Building and testing for the other targets.

arm_without_i8mm=neoverse-n1

can_cross_build() { [[ $(uname -m) == x86_64 ]] && grep -qsx ID=debian /etc/os-release; }

build_for() {
    build_target "$1" -DBELAY_TESTS=ON -DBELAY_WERROR=ON
    [[ $1 == windows-arm64 ]] || prepare_emulator "$1"
}

# Runs the C tests and then pytest, with the arguments $3..., for the target $1 on the CPU $2.
test_target() (
    local name=$1${2:+ on $2}
    export BELAY_TARGET=$1 QEMU_CPU=$2
    unset BELAY_DRIVER_BUILD
    run_c_tests "C tests for $name" "$build/$1" "$build/$1/emulator"
    run_python_tests "pytest for $name" "${@:3}"
)

# The argument --slow adds the longer suites.
test_targets() {
    local for_windows=(tests/targets tests/windows) for_arm=(tests/targets)
    if (($#)); then
        mapfile -t for_windows <tests/portable.txt
        for_windows+=(tests/windows)
        for_arm+=(tests/e2e)
    fi
    if has_passed "build for windows-x64"; then
        test_target windows-x64 '' "${for_windows[@]}" "$@"
    fi
    if has_passed "build for linux-arm64"; then
        test_target linux-arm64 '' "${for_arm[@]}" "$@"
        (($# == 0)) || test_target linux-arm64 $arm_without_i8mm "${for_arm[@]}" "$@"
    fi
}
