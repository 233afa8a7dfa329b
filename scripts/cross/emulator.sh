# shellcheck shell=bash disable=SC2154 # common.sh and cache.sh set the variables
# Each function installs an emulator, exports its settings and names it in `emulator`.

prepare_linux_emulator() {
    install_missing 'program qemu-aarch64 qemu-user'
    emulator=$(command -v qemu-aarch64)
    export QEMU_LD_PREFIX=$cache/linux-arm64 QEMU_CPU=${QEMU_CPU:-max} BELAY_LAUNCHER=$emulator
}

has_wine() { [[ -x /usr/lib/wine/wine64 ]]; }

make_wine_prefix() {
    "$emulator" wineboot --init
    "$emulator" winecfg -v win10
    /usr/lib/wine/wineserver64 --wait
    # These would lead to the user's own documents.
    find drive_c/users -type l -delete
}

prepare_windows_emulator() {
    install_missing 'wine - wine64'
    emulator=/usr/lib/wine/wine64
    # No dialogs, no debugger, and no entries in the desktop's menus.
    export WINEPREFIX=$cache/wine WINEDEBUG=${WINEDEBUG:--all} DISPLAY='' WAYLAND_DISPLAY=''
    export WINEDLLOVERRIDES='mscoree,mshtml=;winedbg.exe,winemenubuilder.exe=d'
    export LC_ALL=C.UTF-8 # wine reads arguments and file names by the locale
    once wine make_wine_prefix
}
