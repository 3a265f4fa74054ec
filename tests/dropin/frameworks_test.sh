#!/usr/bin/env bash
# JAX or CuPy under `venturi run`. Arguments: the command, and jax or cupy.
set -euo pipefail

venturi=$1 framework=$2
here=$(dirname "$(readlink -f "$0")")
ranks=("$here/../../scripts/ranks" --hosts 2)
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"

skip_without_memory "$venturi" bench codec --memory device --bytes 8
skip_without_package "$framework"

if [[ $framework == cupy ]]; then
  expect 0 'calls seen' "${ranks[@]}" "$venturi" run python3 "$here/cupy_program.py" "$folder/id"
else
  program=(python3 "$here/../../tools/bench/python/jax_psum.py")
  expect 0 digest "${ranks[@]}" "${program[@]}"
  expect 0 "$(grep -o '"digest.*' "$folder/out")" "${ranks[@]}" "$venturi" run "${program[@]}"
fi
mostly_compressed 0.9
