#!/usr/bin/env bash
# Runs `venturi bench` as a user would. Arguments: the command, and host or device.
set -euo pipefail

venturi=$1 memory=$2
here=$(dirname "$(readlink -f "$0")")
ranks=$here/../../scripts/ranks
# shellcheck source=tests/tools/expect.sh
source "$here/expect.sh"

# field NAME CONDITION, in Python, with x for that field of the JSON's last row
field() {
  python3 -S -c "import json, sys; row = json.load(open(sys.argv[1]))[-1]; x = row['$1']
sys.exit(not ($2))" "$folder/rows.json" || fail "the field $1 is not $2"
}

bench=("$venturi" bench --memory "$memory" --runs 1 --json "$folder/rows.json")
skip_without_memory "${bench[@]}" codec --bytes 8

expect 0 'generated tensor-like' "${bench[@]}" codec --bytes 1MiB
field ratio 'x > 1.45'
field encode_gbps 'x > 0'
field decode_gbps 'x > 0'
field peer_gbps 'x > 0'
# Compared as text, the first would pass and the second fail.
! (field bytes 'x < 11') >/dev/null || fail 'a false condition passes'
field bytes 'x > 200000'

expect 0 'spread' "$ranks" "$venturi" bench send --memory "$memory" --bytes 64K --json "$folder/rows.json"
field runs 'x == 5'
field time_us 'row["least_time_us"] <= x <= row["most_time_us"]'
field spread_percent 'abs(x - 100 * (row["most_time_us"] - row["least_time_us"]) / row["time_us"]) < 1e-6 < x'

for op in send sendrecv allreduce; do
  expect 0 'Bytes saved' "$ranks" -n 3 "${bench[@]}" "$op" -b 6 -e 1536K -f 512 --stages
  field op "x == \"$op\""
  field bytes 'x == 1572864'
  field ranks 'x == 3'
  field memory "x == \"$memory\""
  field ratio 'x > 1.4'
  field wrong 'x == 0'
  for rate in gbps plain_gbps peer_gbps over_slowest_stage; do field "$rate" 'x > 0'; done
done

collective() {
  expect 0 'Out of bounds values : 0 OK' "$ranks" -n 4 --hosts 2 "${bench[@]}" "$@" --bytes 6000004
  field op "x == \"$1\""
  field ratio 'x > 1.4'
  field hosts 'x == 2'
  field peer_gbps 'x > 0'
}
collective allgather --in-place
field bytes 'x == 6000000'
field network_bytes 'x > 6000000 / 2 / 1.55 and x < 6000000 / 2 / 1.4'
collective reducescatter --op Avg --in-place
field error 'x > 0.001 and x < 0.004'
collective reduce --op PreMulSum --root 3
collective alltoallv
collective broadcast --root 1 --split 2
field ranks 'x == 2'

head -c 100000 /dev/urandom >"$folder/earlier.bf16"
tr '\0' '\1' <"$folder/earlier.bf16" >"$folder/later.bf16"
delta=(--data "$folder/later.bf16" --base "$folder/earlier.bf16" --bytes 1200000)
expect 0 'against' "${bench[@]}" codec "${delta[@]}" --no-peers
field ratio 'x > 50'
expect 0 ': 0 OK' "$ranks" -n 3 "${bench[@]}" "${delta[@]:0:4}" send broadcast allgather "${delta[@]:4}"
python3 -S -c "import json, sys; rows = json.load(open(sys.argv[1]))
sys.exit([r['ratio'] > 40 and r['delta_percent'] == 100 for r in rows] != [True] * 3)" "$folder/rows.json" ||
  fail 'deltas were not measured'
expect 0 ': 0 OK' "$ranks" "${bench[@]}" broadcast "${delta[@]}" --stale
field delta_percent 'x == 0'
expect 2 'allreduce takes no --base' "$venturi" bench allreduce "${delta[@]}"
expect 2 'but later.bf16 gives 100000' "$venturi" bench codec "${delta[@]:0:3}" <(echo four.) --type bf16

if [[ $memory == host ]]; then
  for op in alltoall gather scatter; do collective "$op" --root 2; done
  expect 0 "mpi's is" "$ranks" -n 3 "${bench[@]}" allreduce --type f32 --bytes 64K
  expect 0 'which reduce nothing' "$ranks" -n 3 "${bench[@]}" alltoallv --link shm --bytes 64K
  expect 0 'VENTURI_CODECS is ignored' env VENTURI_CODECS=none "$ranks" "${bench[@]}" send --bytes 8
  expect 2 'cannot run --in-place' "$ranks" "$venturi" bench alltoall --in-place
  expect 2 '--root 2 is not from 0 to 1' "$ranks" "$venturi" bench reduce --root 2
  expect 2 '--split 3 does not divide' "$ranks" "$venturi" bench reduce --split 3
else
  for link in p2p nccl; do
    expect 0 'Out of bounds values : 0 OK' "$ranks" "$venturi" bench send allreduce --memory host \
      --link $link --bytes 1M --runs 1 --json "$folder/rows.json"
    field link "x == \"$link\""
    field peer 'x == "mpi"'
  done
fi

for link in mpi ucx; do
  expect 0 'spans of one call' "$ranks" --hosts 2 "${bench[@]}" send --link $link --bytes 16M --trace "$folder/trace.json"
  python3 "$here/check_trace.py" "$folder/trace.json" $((16 << 20)) || fail "the trace of $link is wrong"
done
expect 2 'needs an operation between ranks' "$venturi" bench codec --trace "$folder/trace.json"

head -c 4096 /dev/zero >"$folder/my zeros.F32"
expect 0 'my zeros.F32' "${bench[@]}" codec --data "$folder/my zeros.F32" --bytes 64k
field type 'x == "f32"'
field ratio 'x > 20'

head -c 64K /dev/urandom >"$folder/noise.u8"
both=(--data "$folder/my zeros.F32" "$folder/noise.u8" --bytes 64k)
# cases ROWS: the operation and the file of each row
cases() {
  [[ $(awk -F'"' '/^    "(op|data)"/ { printf "%s ", $4 }' "$folder/rows.json") == "$1 " ]] ||
    fail "the rows are not: $1"
}
expect 0 'noise.u8' "${bench[@]}" codec "${both[@]}"
cases 'codec my zeros.F32 codec noise.u8'
field ratio 'x < 1'
expect 0 'Out of bounds values : 0 OK' "$ranks" "${bench[@]}" send allreduce "${both[@]}"
cases 'send my zeros.F32 send noise.u8 allreduce my zeros.F32 allreduce noise.u8'
expect 0 'noise.u8' "${bench[@]}" --bytes 64k --data "$folder/noise.u8" codec
expect 0 'noise.u8' "${bench[@]}" --data "$folder/noise.u8" Codec --bytes 64k
cases 'codec noise.u8'
expect 0 'noise.u8' "$ranks" "${bench[@]}" --bytes 64k --data "$folder/noise.u8" send allreduce
cases 'send noise.u8 allreduce noise.u8'
expect 2 'OP is required' "$venturi" bench --data "$folder/noise.u8"
expect 2 'is written ./send' "$venturi" bench --data send codec
expect 2 'cannot share a job' "$venturi" bench send codec
expect 2 'one operation and one file' "$venturi" bench send "${both[@]}" --trace "$folder/trace.json"

# Each array compresses far only if it is read from the right place, and as its own type.
python3 - "$folder" <<'END'
import json, os, struct, sys
keys = struct.pack("<8192q", *range(1 << 40, (1 << 40) + 8192))
header = b"{'descr': '<i8', 'fortran_order': False, 'shape': (8192,), }".ljust(120) + b"\n"
with open(sys.argv[1] + "/keys.NPY", "wb") as file:
    file.write(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + keys)
entries, data = {}, b""
for dtype, tensor in ("F16", os.urandom(20002)), ("I64", keys), ("F32", bytes(4096)), ("I64", keys):
    entries[f"t{len(data)}"] = {"dtype": dtype, "data_offsets": [len(data), len(data + tensor)]}
    data += tensor
header = json.dumps(entries).encode()
with open(sys.argv[1] + "/model.safetensors", "wb") as file:
    file.write(struct.pack("<Q", len(header)) + header + data)
END
model=(--data "$folder/model.safetensors" --bytes 128k)
expect 0 'its i64 elements (131072 bytes); left out, unless --type names them: f16 (20002 bytes) f32' \
  "${bench[@]}" codec "${model[@]}"
field ratio 'x > 50 and row["type"] == "i64"'
if [[ $memory == host ]]; then
  expect 0 'its f16 elements' "${bench[@]}" codec "${model[@]}" --type F16
  field ratio 'x < 1.1 and row["type"] == "f16"'
  expect 0 'its i64 elements' "${bench[@]}" codec --data /dev/stdin --type safetensors --bytes 128k \
    < <(cat "$folder/model.safetensors")
  field ratio 'x > 50'
  expect 0 'its i64 elements, taken as u64' "${bench[@]}" codec --data "$folder/keys.NPY" --type u64 --bytes 64k
  field ratio 'x > 50 and row["type"] == "u64"'
  expect 0 'keys.NPY: its i64 elements' "$ranks" "${bench[@]}" allreduce --data "$folder/keys.NPY" \
    --codec cascaded --bytes 128k
  field ratio 'x > 20 and row["type"] == "i64"'
  cp "$folder/noise.u8" "$folder/noise.npy"
  expect 0 'taken as plain bytes, because it cannot be read as a .npy' "${bench[@]}" codec --data "$folder/noise.npy" --bytes 64k
  head -c 131 "$folder/keys.NPY" >"$folder/none.npy"
  expect 2 'has no elements' "$venturi" bench codec --data "$folder/none.npy"
  expect 2 "without --data, --type is 'npy'" "$venturi" bench codec --type npy

  # Results go on where an open file stands, and a failure leaves an earlier file whole.
  echo first >"$folder/log"
  "$venturi" bench codec --memory host --bytes 8 --json /dev/stdout >>"$folder/log"
  # shellcheck disable=SC2016 # The rank's shell expands it.
  "$ranks" -n 1 sh -c '"$@" 3>>"$0"' "$folder/log" "${bench[@]}" allreduce --bytes 8 --trace /dev/fd/3 >"$folder/out"
  [[ $(grep -oE '^first|# Out of|"op"|"traceEvents"' "$folder/log" | xargs) == 'first # Out of op traceEvents' ]] ||
    fail "the log has lost something: $(cat "$folder/log")"
  cp "$folder/rows.json" "$folder/kept.json"
  expect 2 'File too large' bash -c 'ulimit -f 0 && exec "$@"' - "${bench[@]}" codec --bytes 8
  cmp "$folder/rows.json" "$folder/kept.json" || fail 'a failure changed the earlier results'
fi

head -c 5 /dev/zero >"$folder/odd.f32"
touch "$folder/empty.f32" "$folder/table.csv"
expect 2 'No such file' "$venturi" bench codec --data "$folder/absent.f32"
expect 2 'Is a directory' "$venturi" bench codec --data "$folder" --type u8
expect 2 'not a whole number of f32' "$venturi" bench codec --data "$folder/odd.f32"
expect 2 'is empty' "$venturi" bench codec --data "$folder/empty.f32"
expect 2 'without --type' "$venturi" bench codec --data "$folder/table.csv"
expect 2 'must be one of: codec' "$venturi" bench teleport
expect 2 "--bytes is 'lots'" "$venturi" bench codec --bytes lots
expect 2 "--link is 'pigeon'" "$venturi" bench send --link pigeon
expect 2 'cannot write' "$venturi" bench codec --json "$folder/absent/rows.json"
expect 2 'needs two ranks' "$ranks" -n 1 "$venturi" bench send
