#!/usr/bin/env bash
# What the summary says of NCCL's calls, of history and under --observe. Arguments: the command, and the plain NCCL program.
set -euo pipefail
venturi=$1 program=$2
# shellcheck source=tests/tools/expect.sh
source "$(dirname "$0")/../tools/expect.sh"

launcher=("$(dirname "$0")/../../scripts/ranks" -n 2 --hosts 2)
[[ $TEST_MEMORY == device ]] || launcher+=(--no-mps)
[[ $TEST_MEMORY != device ]] || skip_without_memory "$venturi" bench codec --memory device --bytes 1M -n 1 --no-peers

# run BUDGET TAG EXPECTED [OPTION]
run() { VENTURI_HISTORY_BYTES=$1 expect 0 "$3" "${launcher[@]}" "$venturi" run --json "$folder/json" "${@:4}" "$program" "$2"; }
holds() { python3 -c "import json, sys; s = json.load(open(sys.argv[1])); assert $1, s" "$folder/json"; }
advice() { sed -n 's/.*give every rank VENTURI_HISTORY_BYTES=//p' "$folder/out"; }

run 0 '[repeats]' 'could go as deltas'
! grep -q 'history saved' "$folder/out" || fail 'history is on by default'
[[ $(advice) == 128M ]] || fail "for 40 MiB the ranks ask for $(advice)"
run 128M '[repeats]' 'history saved'
[[ -z $(advice) ]] || fail 'it asks for more than it asked for'
run 16M '[repeats]' 'took 16.0 MiB'
[[ $(advice) == 128M ]] || fail "with too little the ranks ask for $(advice)"
run 0 '[no-repeats]' 'compressed'
[[ -z $(advice) ]] || fail 'it asks for history where nothing repeats'
holds '(s["processes"], s["compressed_calls"], s["sent_bytes"]) == (2, 12, 240 << 20)'
holds '0.99 < s["operations"]["broadcast"]["ratio"] < 1'
(($(grep -c 'calls seen' "$folder/out") == 1)) || fail 'each rank has a summary'
grep -q '; added 0\.[1-9] MiB to 240.0 MiB sent by 2 processes' "$folder/out" || fail 'noise did not grow'

run 0 '[exchange]' 'all-to-all'
holds 's["operations"]["all-to-all"]["ratio"] > 1.4 and s["operations"]["allreduce"]["forwarded"]["small"]["calls"] == 6'
run 0 '[exchange]' 'By a model, not a measurement' --observe
holds 's["compressed_calls"] == s["sent_bytes"] == 0 and s["forwarded"]["observed"]["calls"] == s["calls"]'
holds '1.4 < s["operations"]["all-to-all"]["observed"]["ratio"] < 1.6 and s["observed"]["seconds"] > 0'
holds '1 <= s["forecast"]["modelled_speed_up"] <= s["observed"]["modelled_speed_up"] < 1.6'
