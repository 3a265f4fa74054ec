#!/usr/bin/env bash
# Trials and their cache under `venturi run`. Arguments: the command, a program, and its arguments.
# With TEST_MOCK_IS_USED, the stock library can be made slow or wrong.
set -euo pipefail
venturi=$1
shift
# shellcheck source=tests/tools/expect.sh
source "$(dirname "$0")/../tools/expect.sh"
export VENTURI_VERDICT=auto VENTURI_LINK_GBPS=1

launcher=("$(dirname "$0")/../../scripts/ranks" -n 2 --hosts 2)
[[ $TEST_MEMORY == device ]] || launcher+=(--no-mps)

# run CACHE_OF_RANK_0 CACHE_OF_RANK_1: prints the ranks' verdicts, and where they came from.
run() {
  # shellcheck disable=SC2016 # Each rank's shell expands these.
  "${launcher[@]}" sh -c 'export XDG_CACHE_HOME=$0; [ "$OMPI_COMM_WORLD_RANK" = 0 ] || XDG_CACHE_HOME=$1; shift; exec "$@"' \
    "$folder/$1" "$folder/$2" "$venturi" run "${program[@]}" 2>&1 | cat >"$folder/output" ||
    { cat "$folder/output" >&2 && return 1; }
  sed -n '/messages beside/d; s/^venturi run.*VENTURI_VERDICT=//p' "$folder/output" | sort -u
}
program=("$@")
touch "$folder/out"
[[ $TEST_MEMORY != device ]] || skip_without_memory "$venturi" bench codec --memory device --bytes 1M -n 1 --no-peers

[[ -z ${TEST_MOCK_IS_USED:-} ]] || export TEST_MOCK_SECONDS_PER_MIB=0.3
first=$(run a a)
verdict=${first%% *}
[[ $first == "$verdict (measured in this run)" ]] || fail "the ranks' verdicts are $first"
expect 0 'GB/s, ours/stock: allreduce' cat "$folder/output"
[[ -z ${TEST_MOCK_IS_USED:-} || $verdict == 1M ]] || fail "beside a slow NCCL the verdict is $verdict"
unset TEST_MOCK_SECONDS_PER_MIB

# A rank that has none takes the other's, and keeps it.
for caches in 'a a' 'b a' 'b b'; do
  # shellcheck disable=SC2086 # They are two.
  [[ $(run $caches) == "$verdict (measured earlier)" ]] || fail "with the caches $caches it is another"
done
expect 0 "VENTURI_VERDICT=$verdict (measured earlier)" env XDG_CACHE_HOME="$folder/b" "$venturi" info

if [[ -n ${TEST_MOCK_IS_USED:-} ]]; then
  with_history=$(VENTURI_HISTORY_BYTES=8M run a a)
  [[ $with_history == *=64K* && $with_history == *=1M* ]] || fail "with history the verdict is $with_history"
fi

echo damage | tee -a "$folder"/a/venturi/* >/dev/null
touch "$folder/file"
expect 0 '(measured in this run)' run file a
expect 0 "cannot be kept in '$folder/file/venturi'" cat "$folder/output"

[[ -n ${TEST_MOCK_IS_USED:-} ]] || exit 0
[[ -z $(TEST_MOCK_SPOILS_MAXIMA=1 run c c) ]] || fail "a failed trial gave a verdict"
expect 0 "trial failed: on rank 0, its result differs" cat "$folder/output"
expect 0 ', 0 compressed' cat "$folder/output"
[[ ! -e $folder/c/venturi ]] || fail "a failed trial was kept"
