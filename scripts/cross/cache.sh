# shellcheck shell=bash
# The user's cache of toolchains and libraries for other targets, and Debian's packages for it.

# Raise the number when a recipe changes what it leaves here.
cache=${XDG_CACHE_HOME:-~/.cache}/belay-build/1

# Runs a command that fills the empty folder $cache/$1, in it, unless that was once completed.
# Its output is shown only if it fails.
once() (
    local folder=$cache/$1
    shift
    [[ ! -f $folder.done ]] || return 0
    mkdir -p "${folder%/*}"
    exec 8>"$folder.lock"
    flock 8
    [[ ! -f $folder.done ]] || return 0
    say "Preparing $folder"
    rm -rf "$folder"
    mkdir "$folder"
    cd "$folder" || exit
    # In the background, `set -e` holds although we test the result.
    "$@" </dev/null >"$folder.log" 2>&1 &
    wait $! || {
        tail -n 40 "$folder.log" >&2
        die "cannot prepare $folder; $folder.log has the whole story"
    }
    touch "$folder.done"
)

# Sets `apt` to options that give apt a state of its own under ./apt, so that it needs no root and
# leaves the system's alone. It reads Debian's entries as the type $1, for the architecture $2.
private_apt() {
    local state=$PWD/apt file
    mkdir -p "$state"/{sources,lists/partial,archives/partial}
    touch "$state/status"
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources; do
        [[ ! -f $file ]] ||
            sed -E "/^deb-src /d; s/^deb /$1 /; s/^Types:.*/Types: $1/" "$file" \
                >"$state/sources/${file##*/}"
    done
    apt=(-o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "APT::Sandbox::User=$(id -un)"
        -o Dir::Etc::sourcelist=/dev/null -o "Dir::Etc::sourceparts=$state/sources"
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o Acquire::Retries=3 -o Debug::NoLocking=true)
    apt-get "${apt[@]}" update
}
