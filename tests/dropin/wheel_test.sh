#!/usr/bin/env bash
# A binding that would load its wheel's NCCL only if it missed a symbol gets that NCCL all the same.
# Arguments: the command, a loader, the binding, and the NCCL.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"

packages=$folder/lib/python3.12/site-packages
mkdir -p "$packages/nvidia/nccl/lib" "$packages/nccl/bindings"
cp "$3" "$packages/nccl/bindings/binding.so"
cp "$4" "$packages/nvidia/nccl/lib/libnccl.so.2"
expect 0 'NCCL 21899' "$1" run "$2" "$packages/nccl/bindings/binding.so"
