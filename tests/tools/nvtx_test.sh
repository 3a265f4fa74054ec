#!/usr/bin/env bash
# A profiler sees the stages. Arguments: the command, host or device, and the test's profiler.
set -euo pipefail

venturi=$1 memory=$2 profiler=$3
here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tests/tools/expect.sh
source "$here/expect.sh"

skip_without_memory "$venturi" bench codec --memory "$memory" --bytes 8

# sees LINK RANGE...
sees() {
  NVTX_INJECTION64_PATH=$profiler "$here/../../scripts/ranks" "$venturi" bench allreduce \
    --memory "$memory" --link "$1" --bytes 1M --runs 1 --in-place >"$folder/out"
  shift
  for range; do grep -qx "range: $range" "$folder/out" || fail "there is no range '$range'"; done
}

sees mpi venturiAllReduce encode transfer reduce decode
if [[ $memory == device ]]; then sees shm launch; else sees shm encode reduce decode; fi
