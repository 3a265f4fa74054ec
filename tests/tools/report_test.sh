#!/usr/bin/env bash
# Runs venturi-report as a user would. Argument: that command.
set -euo pipefail

report=$1
here=$(dirname "$(readlink -f "$0")")
launcher=(-- "$here/../../scripts/ranks" --no-mps)
# shellcheck source=tests/tools/expect.sh
source "$here/expect.sh"

export PYTHONPATH=$here/../../.cache/python-report MPLCONFIGDIR=$folder
python3 -c 'import matplotlib' || { echo 'Skipped: no matplotlib; see scripts/setup --tests' && exit 77; }
cd "$folder"
export CUDA_VISIBLE_DEVICES='' # So that there is a link that cannot be had.

# holds FOLDER CONDITION, in Python, on the rows and notes
holds() {
  python3 -c "import json; r = json.load(open('$1/results.json')); rows, notes = r['rows'], r['notes']
exit(not ($2))" || fail "in $1, this does not hold: $2"
}

data=my\ \$zeros_\$.F32
head -c 64K /dev/zero >"$data"
small=(--memory host -b 16K -e 256K -n 1)
expect 0 '[13/13]' "$report" all --data "$data" --ops send AllReduce "${small[@]}" "${launcher[@]}"
holds all "{(r['op'], r['asked_link'], r['bytes']) for r in rows[1:]} >=
  {(o, l, 16384 * 4**s) for o in ('send', 'allreduce') for l in ('auto', 'shm', 'mpi') for s in range(3)}"
holds all "rows[0]['op'] == 'codec' and all(r['ratio'] > 10 and r['wrong'] == 0 for r in rows)"
holds all "sum('the p2p link cannot be had' in note for note in notes) == 1"
expect 0 'PNG image data' file all/report.png
expect 0 '/Count 1 ' grep -a -m 1 /Count all/report.pdf

printf '\x93NUMPY\1\0\x10\0{"descr": "<i4"}' | cat - "$data" >zeros.npy
expect 0 'The report is' "$report" typed --data zeros.npy --links mpi --ops send "${small[@]}" "${launcher[@]}"
holds typed "{r['type'] for r in rows} == {'i32'}"

cp all/results.json kept.json
expect 2 'exists already' "$report" all "${small[@]}" "${launcher[@]}"
expect 0 'The report is' "$report" again --from all/results.json
cmp all/report.png again/report.png || fail 'the same results gave another page'
cmp kept.json all/results.json || fail 'the results were changed'

# What fails is named, and the rest is kept.
expect 2 'the p2p link cannot be had' "$report" named --links p2p mpi --ops send "${small[@]}" "${launcher[@]}"
holds named "{r['link'] for r in rows} == {'none', 'mpi'}"
expect 2 'FAILED: send needs two ranks' "$report" alone --links mpi --ops send "${small[@]}" "${launcher[@]}" -n 1
holds alone "len(rows) == 1 and 'FAILED' in notes[-1]"
expect 2 'more than 0.2 s' "$report" slow --links mpi --ops send --timeout 0.2 -- sh -c 'exec sleep 60'
expect 2 "--bytes is 'lots'" "$report" slow --links mpi --ops send -e lots "${launcher[@]}"
grep -q 'on mpi: skipped' "$folder/out" || fail 'it went on with a size that was refused'

# This launcher presses Ctrl-C in the second job.
# shellcheck disable=SC2016
interrupting=(-- sh -c '[ "$1" = sh ] && exec "$@"; kill -INT $PPID; exec sleep 60' sh)
expect 130 interrupted env --default-signal=INT "$report" stopped "${small[@]}" "${interrupting[@]}"
holds stopped 'len(rows) == 1'
[[ -s stopped/report.pdf ]] || fail 'an interrupted sweep has no report'

sed '0,/"wrong": 0/s//"wrong": 3/' kept.json >wrong.json
expect 1 'The report is' "$report" wrong --from wrong.json
echo '[{"op": "send"}]' >short.json
expect 2 "row 1 has no valid 'data'" "$report" bad --from short.json
expect 2 'has no results' "$report" bad --from all/report.png
expect 2 'No such file' "$report" bad --data absent.f32
expect 2 "'mpiran' cannot be found" "$report" bad -- mpiran
expect 2 "invalid choice: 'pigeon'" "$report" bad --links pigeon
[[ ! -e bad ]] || fail 'a refused command left a folder'
