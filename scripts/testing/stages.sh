# shellcheck shell=bash disable=SC2154 # common.sh sets the variables
# Stages of scripts/test: counting their results, and running some beside others.

logs=$build/logs
declare -A running=()

begin_stages() {
    rm -rf "$logs"
    mkdir -p "$logs"
    touch "$logs/tally"
    trap stop_background EXIT
}

# Adds $2 passes and $3 failures, of the stage $1, to the totals.
tally() { echo "$2 $3 $1" >>"$logs/tally"; }

# Runs a command that counts as one test, and shows its output if it fails.
check() {
    local name=$1 log=$logs/${1// /-}.log start=$SECONDS status=0
    shift
    # In the background, `set -e` holds although we test the result.
    "$@" >"$log" 2>&1 &
    wait $! || status=$?
    if ((status == 0)); then
        echo "== $name: ok, $((SECONDS - start)) s"
    else
        echo "== $name: failed"
        grep -v '^\[[0-9]*/[0-9]*\] ' "$log"
    fi
    tally "$name" $((status == 0)) $((status != 0))
}

has_passed() { grep -qxF "1 0 $1" "$logs/tally"; }

# Starts the command $3... under the name $1, with the niceness $2, in a process group of its own.
start() {
    set -m
    (
        renice -n "$2" "$BASHPID" >/dev/null || true
        "${@:3}"
    ) </dev/null >"$logs/$1.output" 2>&1 &
    running[$1]=$!
    set +m
}

# Waits for what was started as $1, and shows its output.
await() {
    wait "${running[$1]}" || tally "$1" 0 1
    unset "running[$1]"
    cat "$logs/$1.output"
}

stop_background() {
    local group
    for group in "${running[@]}"; do kill -- "-$group" 2>/dev/null || true; done
}

finish() {
    local passed=0 failed=0 failures='' good bad name
    while read -r good bad name; do
        passed=$((passed + good)) failed=$((failed + bad))
        ((bad == 0)) || failures+="$name; "
    done <"$logs/tally"
    ((failed == 0)) || say "Failed: $failures"
    [[ ! -x $belay ]] || say_where
    echo "$passed passed, $failed failed"
    exit $((failed > 0))
}
