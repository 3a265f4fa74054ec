#!/usr/bin/env bash
# Runs `venturi info`, --help and --version as a user would. Arguments: the command, and host or device.
set -euo pipefail

venturi=$1 memory=$2
here=$(dirname "$(readlink -f "$0")")
ranks=$here/../../scripts/ranks
# shellcheck source=tests/tools/expect.sh
source "$here/expect.sh"

says() { grep -qE -- "$1" "$folder/out" || fail "it did not say '$1'"; }

if [[ $memory == device ]]; then
  skip_without_memory "$venturi" bench codec --memory device --bytes 8
  expect 0 'ucx to 2-3 (another host)' "$ranks" -n 4 --hosts 2 "$venturi" info
  says '^  GPU 0 +.*, sm_[0-9]+, [0-9]+ MiB, at '
  says '^  NCCL +2\.[0-9]+\.[0-9]+, from /'
  says '^  rank 0, host 0, GPU at .*: (p2p|shm) to 1 '
  exit
fi

export VENTURI_MEMORY=host
expect 0 'Under mpirun' "$venturi" info
says '^  MPI +[A-Z].*, from /'
says '^  UCX +([0-9]+\.[0-9]+.*, from /|none: .)'
expect 0 'NCCL     none: ' env VENTURI_NCCL_LIBRARY="$folder/absent.so" "$venturi" info

expect 0 "link mpi, because on rank 0: the memory option is 'host'" "$ranks" -n 4 --hosts 2 "$venturi" info
says '^Host 1 is .*, as rank 2 sees it$'
says '^  network +lo'
says '^  rank 2, host 1, no GPU: mpi to 0-1 \(another host\); mpi to 3 \(same host\)$'
(($(grep -c '^Host' "$folder/out") == 2)) || fail 'there is not one entry a host'
expect 0 'shm to 0, 2 (same host)' env VENTURI_LINK=SHM "$ranks" -n 3 "$venturi" info
expect 2 'ranks 0 and 1 are on different hosts' env VENTURI_LINK=shm "$ranks" --hosts 2 "$venturi" info
expect 2 "VENTURI_LINK is 'pigeon'" env VENTURI_LINK=pigeon "$ranks" "$venturi" info
expect 0 'VENTURI_LNK is ignored' env VENTURI_LNK=shm "$venturi" info

expect 0 'Examples:' "$venturi" --help
expect 2 'Subcommands:' "$venturi"
expect 2 'not expected: bnech' "$venturi" bnech
expect 0 'built with' "$venturi" --version
says '^venturi [0-9]+\.[0-9]+\.[0-9]+$'
