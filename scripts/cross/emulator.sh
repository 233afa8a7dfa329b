# shellcheck shell=bash disable=SC2154 # common.sh and cache.sh set the variables
# Emulators. Each describe_* function installs one and prints the lines of sh that run "$@" in it.

qemu_needs='
program  qemu-aarch64  qemu-user'
wine_needs='
wine     -             wine64'

# `max` has i8mm. Like the laptops it goes without SVE, which would slow down all vector code.
default_arm_cpu=max,sve=off

describe_linux_emulator() {
    install_missing "$qemu_needs" >&2
    cat <<END
export QEMU_LD_PREFIX=${cache@Q}/linux-arm64 QEMU_CPU="\${QEMU_CPU:-$default_arm_cpu}"
export BELAY_LAUNCHER="\${BELAY_LAUNCHER:-$(command -v qemu-aarch64)}"
exec $(command -v qemu-aarch64) "\$@"
END
}

has_wine() { [[ -x /usr/lib/wine/wine64 ]]; }

# No dialogs, no debugger and no entries in the desktop's menus. Wine reads arguments and file
# names by the locale. It cuts a process off from its parent, so tests trace them by a variable.
wine_lines() {
    cat <<END
export WINEPREFIX=${cache@Q}/wine WINEDEBUG="\${WINEDEBUG:--all}" DISPLAY= WAYLAND_DISPLAY=
export WINEDLLOVERRIDES='mscoree,mshtml=;winedbg.exe,winemenubuilder.exe=d'
export LC_ALL=C.UTF-8 FIRST_WINE_PID=\$\$
exec /usr/lib/wine/wine64 "\$@"
END
}

make_wine_prefix() {
    sh -c "$(wine_lines)" sh wineboot --init
    sh -c "$(wine_lines)" sh winecfg -v win10
    WINEPREFIX=$PWD /usr/lib/wine/wineserver64 --wait
    # These would lead to the user's own documents.
    find drive_c/users -type l -delete
}

describe_windows_emulator() {
    install_missing "$wine_needs" >&2
    once wine make_wine_prefix
    wine_lines
}

# Leaves build/$1/emulator, which runs the program that it is given. A link to it that is named
# FILE.emulated runs FILE, so that tests can start a foreign program like any other.
prepare_emulator() {
    local script=$build/$1/emulator
    mkdir -p "$build/$1"
    {
        echo '#!/bin/sh'
        # shellcheck disable=SC2016 # for sh to expand
        echo 'case $0 in *.emulated) set -- "${0%.emulated}" "$@" ;; esac'
        "describe_${1%-*}_emulator"
    } </dev/null >"$script.$BASHPID"
    chmod +x "$script.$BASHPID"
    mv "$script.$BASHPID" "$script"
}
