#!/usr/bin/env bash
# Runs `venturi pack`, `unpack` and `inspect` on folders as a user would. Argument: the command.
set -euo pipefail

venturi=$(realpath "$1")
here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tests/tools/expect.sh
source "$here/expect.sh"
cd "$folder"
umask 022

pack=("$venturi" pack --memory host)
unpack=("$venturi" unpack --memory host)

# As a model cache has it: links to files that are named by their hashes.
mkdir -p blobs model/{empty,'a b/ü'} tokenizer
cp "$here/containers/checkpoint.pt" blobs/5f3a9c
chmod 644 blobs/5f3a9c
ln -s ../blobs/5f3a9c model/weights.bin
ln -s ../tokenizer model/tokenizer
seq 1 1500000 >'model/a b/ü/table'
echo '{}' >tokenizer/.hidden
touch model/- $'model/two\nlines'
install -m 755 tokenizer/.hidden model/convert
listing() { (cd "$1" && find -L . -printf '%p %y %m\n' | sort); }
check_copy() {
  diff -r model "$1" >out || fail "$1 differs"
  [[ $(listing model) == "$(listing "$1")" ]] || fail "$1 has other permissions"
}

expect 0 'ratio' "${pack[@]}" model model.vt
expect 0 'in 6 files' "${unpack[@]}" model.vt back/
check_copy back
[[ -z $(find back -type l) ]] || fail 'a link was made'
"${pack[@]}" ./model// - 2>out | cmp - model.vt
(cd back && "${pack[@]}" . - 2>../out) | cmp - model.vt
mkdir there
(cd there && "${unpack[@]}" - . <../model.vt >../out)
check_copy there
expect 0 'bf16 37%' "$venturi" inspect blobs
expect 0 'is empty' "$venturi" inspect model/empty
expect 0 'packed 0 bytes' "${pack[@]}" model/empty empty.vt
expect 0 'in 0 files' "${unpack[@]}" empty.vt nothing
rmdir nothing

# Against an earlier folder, in which the arrays had another file.
cp -rL model later
mv later/weights.bin later/shard-2.bin
sed -i 's/^12345/54321/' 'later/a b/ü/table'
expect 0 'ratio' "${pack[@]}" later later.vt --base model
(($(stat -c %s later.vt) < 30000)) || fail 'the delta of a folder is not small'
expect 0 'in 6 files' "${unpack[@]}" later.vt later-back --base back/
diff -r later later-back >out || fail 'the delta of a folder differs'
expect 0 'ratio' "${pack[@]}" later/shard-2.bin shard.vt --base model
(($(stat -c %s shard.vt) < 2000)) || fail 'a file did not find its arrays in a folder'
"${unpack[@]}" shard.vt - --base model | cmp - later/shard-2.bin
expect 0 'against the base it takes delta 100%' "$venturi" inspect later --base model
expect 2 'replaces nothing' "${unpack[@]}" later.vt back --base back
expect 2 'another base than later/a b/ü/table' "${unpack[@]}" later.vt nothing --base later
expect 2 'cannot open the base blobs/a b' "${unpack[@]}" later.vt nothing --base blobs
expect 2 'is no folder' "${unpack[@]}" later.vt nothing --base model.vt
expect 2 'also the output' "${pack[@]}" later back/weights.bin --base back
check_copy back
[[ ! -e nothing ]] || fail 'a wrong base left a folder'

# A folder that format version 2 holds for good, with each kind of block that needs no base.
expect 0 'unpacked' "${unpack[@]}" "$here/version2.vt" stored
[[ $(cd stored && find . -type f | sort | xargs cksum | cksum) == "709984678 120" ]] ||
  fail 'a file of version 2 no longer opens as it did'

chmod 600 tokenizer/.hidden
expect 0 'packed' "${pack[@]}" model private.vt
[[ $(stat -c %a private.vt) == 600 && $(stat -c %a model.vt) == 644 ]] || fail 'wrong permissions'

# Nothing that fails leaves a file, or harms one.
mkdir safe
echo precious >safe/weights.bin
head -c -100 model.vt >short.vt
expect 2 'safe/weights.bin exists' "${unpack[@]}" model.vt safe
expect 2 'neither a folder nor a new name' "${unpack[@]}" model.vt safe/weights.bin
expect 2 'neither a folder nor a new name' "${unpack[@]}" model.vt -
expect 2 'cannot make safe/absent/new' "${unpack[@]}" model.vt safe/absent/new
expect 2 'is truncated' "${unpack[@]}" short.vt safe/new
expect 2 'part of the input' "${pack[@]}" safe safe/weights.bin
expect 2 'part of the input' bash -c '"$@" >>safe/weights.bin' - "${pack[@]}" safe -
mkfifo slow
for target in safe safe/new; do
  expect 2 'File too large' bash -c 'ulimit -f 100 && exec "$@"' - "${unpack[@]}" model.vt "$target"
  taskset -c "$(grep -oP 'Cpus_allowed_list:\s*\K\d+' /proc/self/status)" "${unpack[@]}" slow "$target" &
  exec 3>slow
  head -c 200000 model.vt >&3
  until compgen -G 'safe/.venturi-*/a b/ü/table' >out; do
    kill -0 $! || fail 'unpack ended early'
    sleep 0.01
  done
  kill $!
  wait $! && fail 'half a folder was unpacked'
  exec 3>&-
done
[[ $(ls -A safe) == weights.bin && $(cat safe/weights.bin) == precious ]] || fail "a failure left $(ls -A safe)"

for fault in 'absent:leads nowhere' '..:a folder that it is in' '../../slow:is a pipe'; do
  ln -sfn "${fault%:*}" model/empty/odd
  expect 2 "${fault#*:}" "${pack[@]}" model odd.vt
  expect 2 'model/empty/odd' "$venturi" inspect model
done
[[ ! -e odd.vt ]] || fail 'a part of the folder was packed'
