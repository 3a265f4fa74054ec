#!/usr/bin/env bash
# What the summary says of history. Arguments: the command, and the plain NCCL program.
set -euo pipefail
venturi=$1 program=$2
# shellcheck source=tests/tools/expect.sh
source "$(dirname "$0")/../tools/expect.sh"

launcher=("$(dirname "$0")/../../scripts/ranks" -n 2 --hosts 2)
[[ $TEST_MEMORY == device ]] || launcher+=(--no-mps)
[[ $TEST_MEMORY != device ]] || skip_without_memory "$venturi" bench codec --memory device --bytes 1M -n 1 --no-peers

# run BUDGET TAG EXPECTED
run() { VENTURI_HISTORY_BYTES=$1 expect 0 "$3" "${launcher[@]}" "$venturi" run "$program" "$2"; }
advice() { sed -n 's/.*give every rank VENTURI_HISTORY_BYTES=//p' "$folder/out"; }

run 0 '[repeats]' 'could go as deltas'
! grep -q 'history saved' "$folder/out" || fail 'history is on by default'
[[ $(advice) == $'128M\n128M' ]] || fail "for 40 MiB the ranks ask for $(advice)"
run 128M '[repeats]' 'history saved'
[[ -z $(advice) ]] || fail 'it asks for more than it asked for'
run 16M '[repeats]' 'took 16.0 MiB'
[[ $(advice) == $'128M\n128M' ]] || fail "with too little the ranks ask for $(advice)"
run 0 '[no-repeats]' 'compressed'
[[ -z $(advice) ]] || fail 'it asks for history where nothing repeats'
