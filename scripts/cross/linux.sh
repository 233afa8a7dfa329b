# shellcheck shell=bash disable=SC2154 # common.sh and cache.sh set the variables
# The toolchain for Linux on Arm: clang, and a system root unpacked from Debian's arm64 packages.

linux_needs='
program  clang-19   clang-19
program  ld.lld-19  lld-19'

unpack_system_root() {
    private_apt deb arm64
    local gcc package link
    gcc=$(apt-cache "${apt[@]}" depends gcc | sed -n 's/.*Depends: gcc-\([0-9]*\)$/\1/p')
    apt-get "${apt[@]}" install --download-only -y --no-install-recommends libc6-dev \
        "libgcc-$gcc-dev" libuv1-dev libcurl4-openssl-dev libssl-dev libedit-dev libjansson-dev \
        libpcre2-dev libutf8proc-dev libcmocka-dev
    for package in apt/archives/*.deb; do dpkg -x "$package" .; done
    rm -r apt
    [[ -e lib ]] || ln -s usr/lib lib
    find . -type l -lname '/*' | while read -r link; do
        ln -sfn "$PWD$(readlink "$link")" "$link"
    done
}

prepare_linux_toolchain() {
    prepare "$linux_needs"
    once "$1" unpack_system_root
}
