# shellcheck shell=bash disable=SC2154 # scripts/test sets the variables
# The C tests and pytest, for this machine or for the target that BELAY_TARGET names.

# Runs the cmocka programs of the build in the folder $2, as the stage $1. Further arguments go in
# front of each.
run_c_tests() {
    local stage=$1 folder=$2 program output status cases bad total=0 start=$SECONDS
    shift 2
    while read -r program; do
        status=0
        output=$(timeout 1800 "$@" "$program" 2>&1 </dev/null) || status=$?
        cases=$(grep -c '^\[ *OK \]' <<<"$output" || true)
        # A case that began and did not pass failed. A leak shows only in the status.
        bad=$(($(grep -c '^\[ RUN *\]' <<<"$output" || true) - cases))
        ((status != 0 || cases == 0)) && bad=$((bad > 0 ? bad : 1)) || bad=0
        ((bad == 0)) || echo "$output"
        tally "$stage: ${program##*/}" "$cases" "$bad"
        total=$((total + cases))
    done <"$folder/tests/suites.txt"
    ((total > 0)) || tally "$stage" 0 1
    echo "== $stage: $total ok, $((SECONDS - start)) s"
}

# Runs pytest as the stage $1. Further arguments are pytest's.
run_python_tests() {
    local stage=$1 report=$logs/${1// /-}.xml status=0 counts=(0 0)
    shift
    echo "== $stage"
    # More workers than cores, since many tests wait for a timeout of Belay's to pass.
    "$venv/bin/python" -m pytest --quiet --junit-xml "$report" \
        --numprocesses $((jobs < 8 ? 2 * jobs : jobs)) --dist worksteal "$@" || status=$?
    [[ ! -f $report ]] || read -r -a counts < <("$venv/bin/python" scripts/count_tests.py "$report")
    tally "$stage" "${counts[0]}" $((status != 0 && counts[1] == 0 ? 1 : counts[1]))
}
