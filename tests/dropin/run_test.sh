#!/usr/bin/env bash
# Runs `venturi run` as a user would. Arguments: the command, the plain MPI program, a loader of
# modules, a module with another MPI, a program and a module with stubs, and a module with our MPI.
# shellcheck disable=SC2016 # The programs' shells expand these.
set -euo pipefail

venturi=$1 program=$2
here=$(dirname "$(readlink -f "$0")")
ranks=("$here/../../scripts/ranks" --no-mps)
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"

said() { grep -qE -- "$1" "$folder/out" || fail "it did not say '$1'"; }

expect 0 'saw no call' "$venturi" run true
expect 0 '--help|a b||--' "$venturi" run -- printf '%s|%s|%s|%s' --help 'a b' '' --
expect 0 'typed in' sh -c 'echo typed in | "$0" run cat' "$venturi"
expect 7 'saw no call' "$venturi" run sh -c 'exit 7'
expect 143 'saw no call' "$venturi" run sh -c 'kill $$'
expect 127 'cannot run absent-program' "$venturi" run absent-program
expect 126 'Permission denied' "$venturi" run "$folder"
expect 2 'No such file' "$venturi" run --json "$folder/absent/file" true
expect 2 '--watch' "$venturi" run --watch true
expect 2 'VENTURI_DETERMINISTIC forbids' env VENTURI_DETERMINISTIC=1 "$venturi" run --observe true
expect 0 '"calls":0' env VENTURI_LOG=off "$venturi" run --json=- -- true
expect 2 'needs a program' "$venturi" run
expect 0 'PROGRAM' "$venturi" run --help
expect 2 "VENTURI_LINK is 'pigeon'" env VENTURI_LINK=pigeon "$venturi" run true
expect 0 'libventuri_mpi.so' env LD_PRELOAD=libm.so.6 "$venturi" run printenv LD_PRELOAD
said ':libm.so.6$'
libraries=$(dirname "$venturi")/../lib
if [[ -f $libraries/libventuri_nccl.so ]]; then
  expect 0 /their/nccl.so env VLLM_NCCL_SO_PATH=/their/nccl.so "$venturi" run \
    sh -c 'echo "$VENTURI_NCCL_LIBRARY $VLLM_NCCL_SO_PATH $SGLANG_NCCL_SO_PATH"'
  said '^/their/nccl.so .*/libventuri_nccl.so .*/libventuri_nccl.so$'
fi

expect 0 'sent by 2 processes' "${ranks[@]}" "$venturi" run "$program" '[one-machine]'
said '18 calls seen .*, 0 compressed .*; saved 0.0 MiB'
said '2 forwarded .*within one machine'
expect 0 '"observed":{"calls":10' "${ranks[@]}" "$venturi" run --observe --json /dev/stdout "$program" '[observed]'
said 'allreduce .* 1\.[0-9]+ +1\.[0-9]+x'
expect 0 'outruns the codec' env VENTURI_LINK_GBPS=400 "${ranks[@]}" --hosts 2 "$venturi" run "$program" '[fast]'

expect 0 'its own MPI got text 4 1275068673 0 1140850688' "$venturi" run "$3" "$4"
said 'neither Open MPI nor'
expect 0 'the stub gave 42' "$venturi" run "$5"
expect 0 'the stub gave 42' "$venturi" run "$3" "$6"
# The stubs are loaded first, and called once the real MPI has come and gone.
expect 0 'the stub gave 42' env VENTURI_LINK=mpi "${ranks[@]}" "$venturi" run "$3" "$6" "$7"
said 'MPI gave 2'
said ', 2 compressed'
expect 0 libventuri_mpi.so "$venturi" run cat /proc/self/maps
! grep -E 'libmpi|libnccl' "$folder/out" || fail 'the preload brought in a library'

# Around a launcher, it sees the calls of the processes below that.
expect 0 'venturi run: 2 calls seen' "$venturi" run "${ranks[@]}" -n 1 "$program" '[alone]'

mkdir -p "$folder/my tools/bin"
cp "$venturi" "$folder/my tools/bin"
cp -r "$libraries" "$folder/my tools/lib"
expect 0 '100 calls seen' env VENTURI_LINK=MPI "${ranks[@]}" "$folder/my tools/bin/venturi" run \
  "$program" '[insisted]'
said ', 66 compressed .*; saved [1-9]'
said ' forwarded .*too small'
