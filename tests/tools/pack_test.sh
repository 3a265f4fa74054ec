#!/usr/bin/env bash
# Runs `venturi pack`, `unpack` and `inspect` as a user would. Arguments: the command, and host or device.
set -euo pipefail

venturi=$(realpath "$1") memory=$2
here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tests/tools/expect.sh
source "$here/expect.sh"
cd "$folder"

pack=("$venturi" pack --memory "$memory")
unpack=("$venturi" unpack --memory "$memory")
skip_without_memory "${pack[@]}" /dev/null /dev/null

# Each way between the CPU and the memory under test, over several blocks and a ragged end.
seq 1 1500000 >'a table.TXT'
expect 0 'ratio' "${pack[@]}" 'a table.TXT' table.vt
expect 0 'unpacked' "$venturi" unpack --memory host table.vt back
cmp 'a table.TXT' back
(($(stat -c %s table.vt) < $(stat -c %s back) / 2)) || fail "the table did not shrink"
expect 0 'ratio' "$venturi" pack --memory host --codec LZ4 --type F64 'a table.TXT' other.vt
expect 0 'unpacked' "${unpack[@]}" other.vt back
cmp 'a table.TXT' back

# The same against a base, which the output may replace.
sed 's/^12345/54321/' 'a table.TXT' >later.txt
expect 0 'ratio' "${pack[@]}" later.txt later.vt --base 'a table.TXT'
(($(stat -c %s later.vt) < $(stat -c %s later.txt) / 200)) || fail "the delta is not small"
expect 0 'unpacked' "$venturi" unpack --memory host later.vt back --base back
cmp later.txt back
expect 0 'ratio' "$venturi" pack --memory host 'a table.TXT' earlier.vt --base later.txt
expect 0 'unpacked' "${unpack[@]}" --base back earlier.vt back
cmp 'a table.TXT' back

# Files that format version 1 holds for good: one tile of each scheme, and each float type.
"${unpack[@]}" "$here/version1.vt" - | cksum >out
[[ $(cat out) == "2516646210 49229" ]] || fail "a file of version 1 no longer opens as it did"
"${unpack[@]}" "$here/../codec/version1_floats.vt" - | cksum >out
[[ $(cat out) == "3957509294 48310" ]] || fail "floats of version 1 no longer open as they did"
"${unpack[@]}" "$here/version2_delta.vt" - --base "$here/containers/checkpoint.pt" | cksum >out
[[ $(cat out) == "3233054250 11899" ]] || fail "a delta of version 2 no longer opens as it did"
[[ $memory == host ]] || exit 0

touch empty.f32
expect 0 'packed 0 bytes' "${pack[@]}" empty.f32 empty.vt
expect 0 'unpacked 0 bytes' "${unpack[@]}" empty.vt back
cmp empty.f32 back
seq 1 100000 | "${pack[@]}" - - | "${unpack[@]}" - - | cmp - <(seq 1 100000)
# The content says what a file is, unless --type does. An input that is open counts from where it stands.
cp "$here/containers/checkpoint.pt" 5f3a9c
expect 0 'bf16 37%' "$venturi" inspect 5f3a9c
expect 0 'u8 100%' "$venturi" inspect --type u8 5f3a9c
cat <(echo first) 5f3a9c >after-a-line
{ read -r _ && expect 0 'bf16 37%' "$venturi" inspect -; } <after-a-line
echo 'not an array' >broken.npy
expect 0 'magic number' "${pack[@]}" broken.npy broken.vt
chmod 600 broken.npy
expect 0 'packed' "${pack[@]}" broken.npy private.vt
[[ $(stat -c %a private.vt) == 600 ]] || fail "a private file was packed into an open one"

# A path for a file that is open already goes on where that stands, and gets no summary.
echo line >line
"${pack[@]}" line line.vt >out
ln -s /dev/stdout link
ln -s link 'link to link'
for path in - /dev/stdout /dev/stderr /dev/fd/3 /proc/self/fd/3 /proc/thread-self/fd/1 'link to link' /proc/$$/fd/4; do
  echo first >log
  exec 4>>log
  if [[ $path == /dev/stderr ]]; then exec 5>&4; else exec 5>out; fi
  "${unpack[@]}" line.vt "$path" >>log 3>&1 2>&5
  [[ $(grep -v unpacked log) == $'first\nline' ]] || fail "unpacking to $path left: $(cat log)"
done
exec 4>&- 5>&-
{ echo first && "${pack[@]}" line /dev/stdout 2>out && echo last; } >log
cat <(echo first) line.vt <(echo last) | cmp - log || fail 'packing to /dev/stdout lost its place'
{ read -r _ && "${pack[@]}" /dev/stdin rest.vt >out; } <log
"${unpack[@]}" rest.vt - | cmp - <(tail -n +2 log) || fail 'packing /dev/stdin lost its place'
expect 2 'Bad file descriptor' "${pack[@]}" line /dev/fd/3 3>&-
expect 2 'Bad file descriptor' "${unpack[@]}" line.vt /dev/stdin <line
expect 2 'the input itself' bash -c '"$@" >>line' - "${pack[@]}" line /dev/stdout
echo first >log
expect 2 'File too large' bash -c 'ulimit -f 100 && "$@" >>log' - "${unpack[@]}" table.vt /dev/stdout
[[ $(head -n 1 log) == first && $(cat line) == line ]] || fail 'a failure harmed an open file'

# Nothing that fails leaves a file, or harms the one that was there.
mkdir safe
echo precious >safe/kept
head -c -100 table.vt >short.vt
{ head -c 8 table.vt && printf '\3' && tail -c +10 table.vt; } >newer.vt
{ head -c 3000 table.vt && printf 'oops' && tail -c +3005 table.vt; } >corrupt.vt
for target in safe/kept safe/new; do
  expect 2 'is truncated' "${unpack[@]}" short.vt "$target"
  expect 2 'format version 3' "${unpack[@]}" newer.vt "$target"
  expect 2 'checksum' "${unpack[@]}" corrupt.vt "$target"
  expect 2 'no packed file' "${unpack[@]}" 'a table.TXT' "$target"
  expect 2 'File too large' bash -c 'ulimit -f 100 && exec "$@"' - "${unpack[@]}" table.vt "$target"
  expect 2 'File too large' bash -c 'ulimit -f 100 && exec "$@"' - "${pack[@]}" 'a table.TXT' "$target"
  timeout 0.5 "${pack[@]}" /dev/urandom "$target" && fail "an endless file was packed"
done
expect 2 'the input itself' "${pack[@]}" safe/kept safe/../safe/kept
[[ $(ls -A safe) == kept && $(cat safe/kept) == precious ]] || fail "a failure left $(ls -A safe)"

expect 2 'needs that as --base' "${unpack[@]}" later.vt back
expect 2 'cannot open the base absent' "${unpack[@]}" later.vt back --base absent
expect 2 'another base than line, which has 5 bytes' "${unpack[@]}" later.vt back --base line
expect 2 'the right size but other contents' "${unpack[@]}" later.vt later.txt --base later.txt
expect 2 'is a folder' "${unpack[@]}" later.vt back --base safe
expect 2 'also the output' bash -c '"$@" >>later.txt' - "${unpack[@]}" earlier.vt - --base later.txt
expect 2 'also the output' "${pack[@]}" 'a table.TXT' later.txt --base ./later.txt
expect 2 'more than once' "${pack[@]}" later.txt back --base <(echo line)
expect 2 'standard input' "${pack[@]}" later.txt back --base - <line
expect 2 'cannot open the base' "${pack[@]}" later.txt back --base ''
sed 's/^12345/54321/' 'a table.TXT' | cmp - later.txt || fail 'a failure harmed the base'
echo line | "${pack[@]}" - - --base empty.f32 | "${unpack[@]}" - - --base empty.f32 | cmp - line
expect 0 'against the base it takes delta 100%' "$venturi" inspect later.txt --base 'a table.TXT'

expect 2 'No such file' "${pack[@]}" absent back
expect 2 'Is a directory' "${unpack[@]}" safe back
expect 2 'Is a directory' "${pack[@]}" empty.f32 safe
expect 2 'cannot write absent/out' "${pack[@]}" empty.f32 absent/out
expect 2 'No space left' "${pack[@]}" empty.f32 /dev/full
expect 2 "--type is 'f33'" "${pack[@]}" --type f33 empty.f32 back
expect 2 "--codec is 'zip'" "${pack[@]}" --codec zip empty.f32 back

expect 0 '100%' script -qec "'$venturi' pack --memory host broken.npy shown.vt" /dev/null
expect 0 'packed' "${pack[@]}" broken.npy shown.vt
! grep -q 'packing' out || fail "progress was shown without a terminal"

head -c 300000 'a table.TXT' >start.txt
expect 0 'a model' "$venturi" inspect start.txt
grep -q '^lz4-huffman .*x$' out || fail "inspect has no row for a codec"
expect 0 '2.5 Gbit/s' "$venturi" inspect start.txt --link-gbps 2.5
expect 0 'is empty' "$venturi" inspect empty.f32
expect 2 "--link-gbps is '0'" "$venturi" inspect start.txt --link-gbps 0
