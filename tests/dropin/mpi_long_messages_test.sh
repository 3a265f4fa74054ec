#!/usr/bin/env bash
# Runs messages of many chunks under `venturi run`. Arguments: the command, the program, and
# scripts/ranks' option for its MPI.
set -euo pipefail

venturi=$1 program=$2
here=$(dirname "$(readlink -f "$0")")
"$program" || exit
ranks=(timeout 200 "$here/../../scripts/ranks" --hosts 2 "${@:3}")
[[ $TEST_MEMORY == device ]] || ranks+=(--no-mps)
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"
export VENTURI_LINK=mpi VENTURI_LINK_GBPS=1

for case in sender-leaves receiver-leaves both-leave probed; do
  expect 0 ', 1 compressed' "${ranks[@]}" "$venturi" run "$program" $case
done
for case in probed-first probed-twice handler; do
  expect 0 right "${ranks[@]}" "$venturi" run "$program" $case
done
expect 0 ', 32 compressed' "${ranks[@]}" "$venturi" run "$program" many
# With no memory for a frame, the chunks go as they are.
expect 0 'saved 0.0 MiB of 40.0' env VENTURI_STAGING_BYTES=1M "${ranks[@]}" "$venturi" run "$program" probed
expect 0 ', 1 compressed' env VENTURI_VERIFY=1 VENTURI_CHUNK_BYTES=8K "${ranks[@]}" "$venturi" run "$program" receiver-leaves
if (($# == 3)); then
  expect 0 ', 1 compressed' "${ranks[@]}" "$venturi" run "$program" counts
fi

unset VENTURI_LINK
expect 0 right "${ranks[@]}" "$venturi" run "$program" noise
grep -qE ' (9[0-9]|100) forwarded .*saved nothing' "$folder/out" || fail 'noise was offered too often'
expect 0 ', 0 compressed' env VENTURI_VERDICT=never "${ranks[@]}" "$venturi" run "$program" probed
for source in 'in this run' earlier; do
  expect 0 right env VENTURI_VERDICT=auto XDG_CACHE_HOME="$folder/cache" "${ranks[@]}" "$venturi" run "$program" probed
  grep -q "messages beside .*(measured $source)" "$folder/out" || fail "no verdict was measured $source"
done
