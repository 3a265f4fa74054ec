#!/usr/bin/env bash
# PyTorch, and ctypes by path, under `venturi run`. Argument: the command.
set -euo pipefail

venturi=$1
here=$(dirname "$(readlink -f "$0")")
launch=$here/../../scripts/torch-ranks
scripts=$here/../../tools/bench/python
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"

skip_without_memory "$venturi" bench codec --memory device --bytes 8
skip_without_package torch

training=("$scripts/training.py" --width 1024 --steps 2)
expect 0 fsdp_digest "$launch" "${training[@]}"
grep _digest "$folder/out" >"$folder/stock"
(($(cut -d: -f2 "$folder/stock" | tr -d , | sort -u | wc -l) == 4)) || fail 'the training changed nothing'
for non_blocking in 0 1; do
  TORCH_NCCL_USE_COMM_NONBLOCKING=$non_blocking expect 0 'calls seen' "$launch" --venturi "$venturi" "${training[@]}"
  grep _digest "$folder/out" | cmp - "$folder/stock" || fail "the results differ from $(cat "$folder/stock")"
  mostly_compressed 0.9
done
VENTURI_OBSERVE=1 expect 0 'By a model' "$launch" --venturi "$venturi" "${training[@]}"
grep _digest "$folder/out" | cmp - "$folder/stock" || fail 'observing changed the results'

expect 0 '"wrong": 0' "$launch" --venturi "$venturi" "$scripts/by_path.py"
grep -q '"nccl_copies": 1' "$folder/out" || fail 'there is not just one NCCL'
mostly_compressed 0.5
