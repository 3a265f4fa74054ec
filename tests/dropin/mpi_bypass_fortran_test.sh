#!/usr/bin/env bash
# Arguments: the command, the program that mixes C and Fortran, and scripts/ranks' option for that MPI.
set -euo pipefail

(($# > 0)) || { echo "Skipped: this MPI has no Fortran compiler" && exit 77; }
here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"
export VENTURI_LINK_GBPS=1

expect 0 right timeout 120 "$here/../../scripts/ranks" --no-mps --hosts 2 "${@:3}" "$1" run "$2"
grep -qE 'point-to-point calls are left to MPI: .*libmpi.*MPI_' "$folder/out" || fail 'it did not name the bindings'
