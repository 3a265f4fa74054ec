#!/usr/bin/env bash
# The PyTorch example has the same losses with and without `venturi run`. Argument: the command.
set -euo pipefail

venturi=$1
here=$(dirname "$(readlink -f "$0")")
launch=$here/../../scripts/torch-ranks
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"

skip_without_memory "$venturi" bench codec --memory device --bytes 8
skip_without_package torch

# shellcheck disable=SC2016 # Each rank's shell expands it, so that the ranks can share a GPU.
job=(--no-python sh -c 'NCCL_HOSTID=rank-$LOCAL_RANK exec python3 "$0"' "$here/../../examples/ddp.py")
expect 0 'step 9: loss' "$launch" "${job[@]}"
grep ^step "$folder/out" >"$folder/stock"
expect 0 'calls seen' "$launch" --venturi "$venturi" "${job[@]}"
grep ^step "$folder/out" | cmp - "$folder/stock" || fail "the losses differ from $(cat "$folder/stock")"
mostly_compressed 0.9
