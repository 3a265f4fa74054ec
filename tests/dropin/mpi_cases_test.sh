#!/usr/bin/env bash
# Runs unusual MPI programs under `venturi run`. Arguments: the command, the program of the cases, a
# profiler, the library that takes the name service away, and scripts/ranks' option for that MPI.
# shellcheck disable=SC2016 # The ranks' shells expand these.
set -euo pipefail

venturi=$1 program=$2 profiler=$3 without_names=$4
here=$(dirname "$(readlink -f "$0")")
ranks=(timeout 120 "$here/../../scripts/ranks" --no-mps --hosts 2 "${@:5}")
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"
export VENTURI_LINK_GBPS=1

said() { grep -qE -- "$1" "$folder/out" || fail "it did not say '$1'"; }

expect 0 ', 2 compressed' "${ranks[@]}" "$venturi" run "$program" attribute
expect 0 ', 2 compressed' "${ranks[@]}" "$venturi" run "$program" counts
expect 0 right "${ranks[@]}" "$venturi" run "$program" eager
for hosts in 1 2; do
  expect 0 '6 calls seen' "${ranks[@]}" --hosts $hosts "$venturi" run "$program" polls
done
for early in gather scatter; do
  expect 0 ', 3 compressed' "${ranks[@]}" -n 3 "$venturi" run "$program" $early
done
if (($# == 4)); then
  # Only Open MPI takes more room than it needs, spawns here, has those bindings, and lacks large counts.
  expect 0 ', 2 compressed' "${ranks[@]}" "$venturi" run "$program" fortran
  expect 0 right "${ranks[@]}" "$venturi" run "$program" room
  expect 0 right "${ranks[@]}" "$venturi" run "$program" beyond
  expect 0 ', 2 compressed' "${ranks[@]}" "$venturi" run "$program" spawn
else
  expect 0 ', 2200 compressed' env VENTURI_STAGING_BYTES=1M "${ranks[@]}" "$venturi" run "$program" communicators
  for hosts in 1 2; do
    expect 0 '4 calls seen (4.0 MiB' "${ranks[@]}" --hosts $hosts "$venturi" run "$program" started
    said 'a non-blocking collective'
    expect 0 right "${ranks[@]}" --hosts $hosts "$venturi" run "$program" wrapper
  done
fi

# On rank $0 the command is $1, and on the others `venturi run`.
one_rank=(sh -c '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = "$0" ] && exec $1 "$3" sum; exec "$2" run "$3" sum')
for outsider in 0 2; do
  expect 0 'some ranks do not run under' env VENTURI_TIMEOUT=1 "${ranks[@]}" -n 3 \
    "${one_rank[@]}" $outsider env "$venturi" "$program"
done
expect 0 'the profiler saw 40000' "${ranks[@]}" env LD_PRELOAD="$profiler" "$venturi" run "$program" sum
said 'left to MPI: a profiler'

for job in first second; do
  expect 0 ', 2 compressed' "${ranks[@]}" env LD_PRELOAD="$without_names" "$venturi" run "$program" sum
  grep 'refused .*call' "$folder/out" >"$folder/$job" || fail 'there was no roll call'
done
! cmp -s "$folder/first" "$folder/second" || fail 'two jobs that share a name service would clash'
# At an abort, MPICH's launcher can drop what the ranks wrote last. So that goes to a file.
expect 1 '' env VENTURI_TIMEOUT=0.2 "${ranks[@]}" sh -c 'echo >&2; exec "$@" 2>>"$0"' "$folder/errors" \
  env LD_PRELOAD="$without_names" "${one_rank[@]}" 1 env "$venturi" "$program"
expect 0 'some ranks do not run under' cat "$folder/errors"
