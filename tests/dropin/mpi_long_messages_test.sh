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

# compresses MIB CASE: a rank that is short of a core answers too late, so there are a few tries.
compresses() {
  for _ in 1 2 3 4; do
    expect 0 right "${ranks[@]}" "$venturi" run "$program" "$2"
    ! grep -qF "compressed ($1." "$folder/out" || return 0
  done
  fail "$2 did not compress $1 MiB"
}

for case in sender-leaves receiver-leaves both-leave probed; do
  compresses 40 $case
done
for case in probed-first probed-twice handler; do
  expect 0 right "${ranks[@]}" "$venturi" run "$program" $case
done
ASAN_OPTIONS=${ASAN_OPTIONS:-}:quarantine_size_mb=1 compresses 1280 many
# With no memory for a frame, the chunks go as they are.
VENTURI_STAGING_BYTES=1M compresses 40 probed
grep -qF 'saved 0.0 MiB' "$folder/out" || fail 'it took more than its staging'
VENTURI_VERIFY=1 VENTURI_CHUNK_BYTES=8K compresses 40 receiver-leaves
(($# == 2)) || compresses 2048 counts

unset VENTURI_LINK
expect 0 right "${ranks[@]}" "$venturi" run "$program" noise
grep -qE ' (9[0-9]|100) forwarded .*saved nothing' "$folder/out" || fail 'noise was offered too often'
expect 0 ', 0 compressed' env VENTURI_VERDICT=never "${ranks[@]}" "$venturi" run "$program" probed
for source in 'in this run' earlier; do
  expect 0 right env VENTURI_VERDICT=auto XDG_CACHE_HOME="$folder/cache" "${ranks[@]}" "$venturi" run "$program" probed
  grep -q "messages beside .*(measured $source)" "$folder/out" || fail "no verdict was measured $source"
done
