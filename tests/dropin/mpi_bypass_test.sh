#!/usr/bin/env bash
# Runs programs whose messages can pass the drop-in by. Arguments: the command, the program of the
# cases, the same with a wrapper, that wrapper as a library, the plugin, and scripts/ranks' option for that MPI.
set -euo pipefail

venturi=$1 program=$2 wrapped=$3 profiler=$4 plugin=$5
here=$(dirname "$(readlink -f "$0")")
ranks=(timeout 120 "$here/../../scripts/ranks" --no-mps --hosts 2 "${@:6}")
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"
export VENTURI_LINK_GBPS=1

said() { grep -qE -- "$1" "$folder/out" || fail "it did not say '$1'"; }
blamed() { said "point-to-point calls are left to MPI: .*$(basename "$1").*MPI_Recv"; }

expect 0 right "${ranks[@]}" "$venturi" run "$program" frame
# Only Open MPI spawns here.
(($# > 5)) || expect 0 right "${ranks[@]}" "$venturi" run "$program" spawn

expect 0 'the wrapper saw room for 200000' "${ranks[@]}" "$venturi" run "$wrapped" plain
blamed "$wrapped"
expect 0 'the wrapper saw room for 200000' "${ranks[@]}" env LD_PRELOAD="$profiler" "$venturi" run "$program" plain
blamed "$profiler"
expect 0 right "${ranks[@]}" "$venturi" run "$program" plugin "$plugin"
blamed "$plugin"

# Without a bypass, the same messages are taken.
expect 0 right "${ranks[@]}" "$venturi" run "$program" plain
said ', [1-9][0-9]* compressed'
! grep -q 'left to MPI' "$folder/out" || fail 'it found a bypass where there is none'
