# shellcheck shell=bash disable=SC2154 # common.sh and cache.sh set the variables
# The toolchain for Windows: zig's clang and MinGW, and static libraries from Debian's sources.

windows_needs='
python   -                python3-venv
program  dpkg-source      dpkg-dev
program  llvm-windres-19  llvm-19
program  clang-19         clang-19'

install_zig() {
    python3 -m venv venv
    venv/bin/python -m pip install --no-compile --target . ziglang==0.15.2
    rm -r venv
    # windows.h needs only SSE2 from this header, and would spend most of its time on the rest.
    printf '%s\n' '#define __X86INTRIN_H' '#include <ia32intrin.h>' '#include <emmintrin.h>' \
        >ziglang/lib/include/x86intrin.h
    local own=$PWD/cache
    local zig="ZIG_GLOBAL_CACHE_DIR=${own@Q} ZIG_LOCAL_CACHE_DIR=${own@Q} exec ${PWD@Q}/ziglang/zig"
    wrap() { printf '#!/bin/sh\n%s %s "$@"\n' "$zig" "$2" >"$1" && chmod +x "$1"; }
    wrap windows-x64-cc "cc -target x86_64-windows-gnu"
    wrap windows-arm64-cc "cc -target aarch64-windows-gnu"
    wrap ar ar
    wrap ranlib ranlib
}

# A mirror may list a version whose files it lacks, so each is tried, newest first.
unpack_source() {
    local version
    for version in $(apt-cache "${apt[@]}" madison "$1" | cut -d'|' -f2 | sort -ruV); do
        apt-get "${apt[@]}" source --download-only "$1=$version" || continue
        dpkg-source -x "$1_${version#*:}.dsc" "$1"
        return
    done
    return 1
}

unpack_sources() {
    private_apt deb-src amd64
    local package
    for package in libuv1 jansson utf8proc pcre2 curl cmocka; do unpack_source "$package"; done
    find . -maxdepth 1 -type f -delete
    rm -r apt
}

# Builds the source package $1 with CMake's further options, and installs it here.
install_library() {
    cmake -S "$cache/sources/$1" -B work -G Ninja "${toolchain[@]}" -DCMAKE_BUILD_TYPE=Release \
        -DBUILD_SHARED_LIBS=OFF -DCMAKE_INSTALL_PREFIX="$PWD" -DCMAKE_INSTALL_LIBDIR=lib \
        -DCMAKE_C_FLAGS="-w -g0" -DCMAKE_C_FLAGS_RELEASE="-O2 -DNDEBUG" "${@:2}"
    cmake --build work --target install
    rm -r work
}

# Only the static library: libuv's own rules would compile everything twice.
install_libuv() {
    mkdir lib
    cp -r "$cache/sources/libuv1/include" .
    cmake -S "$cache/sources/libuv1" -B work -G Ninja "${toolchain[@]}" -DLIBUV_BUILD_TESTS=OFF \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS="-w -g0" -DCMAKE_C_FLAGS_RELEASE="-O2 -DNDEBUG"
    cmake --build work --target uv_a
    mv work/libuv*.a lib/libuv.a
    rm -r work
}

prepare_windows_toolchain() {
    prepare "$windows_needs"
    once zig install_zig
    once sources unpack_sources
    once "$1/libuv" install_libuv
    once "$1/jansson" install_library jansson -DJANSSON_BUILD_DOCS=OFF -DJANSSON_EXAMPLES=OFF \
        -DJANSSON_WITHOUT_TESTS=ON
    once "$1/utf8proc" install_library utf8proc
    once "$1/pcre2" install_library pcre2 -DPCRE2_SUPPORT_JIT=ON -DPCRE2_BUILD_PCRE2GREP=OFF \
        -DPCRE2_BUILD_TESTS=OFF
    once "$1/cmocka" install_library cmocka -DWITH_EXAMPLES=OFF
    once "$1/curl" install_library curl -DHTTP_ONLY=ON -DCURL_USE_SCHANNEL=ON -DENABLE_UNICODE=ON \
        -DBUILD_CURL_EXE=OFF -DBUILD_TESTING=OFF -DCURL_ZLIB=OFF -DCURL_USE_LIBSSH2=OFF \
        -DCURL_USE_LIBPSL=OFF -DUSE_LIBIDN2=OFF -DENABLE_MANUAL=OFF -DCMAKE_C_FLAGS_RELEASE=-O1
}
