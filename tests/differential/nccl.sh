#!/usr/bin/env bash
# Runs generated NCCL programs under the stock library and under `venturi run`, and compares them.
set -euo pipefail

usage() {
  cat <<'TEXT'
usage: tests/differential/nccl.sh --venturi PATH [OPTION...]

  --venturi PATH     the command under test
  --program PATH     venturi_nccl_differential (default: beside the command)
  --seeds LIST       such as 1-100,205 (default 1-100)
  --ranks N          2 to 4 (default 2)
  --hosts N          as in scripts/ranks (default 1)
  --memory KIND      device, or host for the mock of NCCL (default device)
  --capacity KIND    what NCCL buffers: sockets (the default), or within-host
  --verdict TEXT     for VENTURI_VERDICT (default all=128K,send=0); with auto, a trial decides
  --history BYTES    for VENTURI_HISTORY_BYTES; inputs then repeat, nearly repeat and collide (default 0)
  --without LIST     features to leave out of the programs; a wrong name lists them
  --nccl FOLDER      where libnccl.so.2 is (default: the program's own, or ../lib/mock from it)
  --env NAME=VALUE   for the ranks of both runs; may be repeated
  --unset NAME       the same; without NCCL_HOSTID, NCCL takes the ranks for one host
  --stock FOLDER     keep the stock library's results there, and run only the seeds that it lacks
  --timeout SECONDS  without progress, after which a program hangs (default 20)
  --keep-going       after a hang, a crash or a failed call, go on with the next seeds in a new job
  --print            print the programs, and run nothing
  --list             say what each program demands of a library, and run nothing

Exits with 1 for a difference or if nothing was compressed, with 3 if only the stock library failed,
which is the generator's fault, and with 77 without a GPU.
TEXT
}

fail() {
  echo "nccl.sh: $*" >&2
  exit 2
}

declare -A option=([venturi]='' [program]='' [seeds]=1-100 [ranks]=2 [hosts]=1 [memory]=device
  [capacity]=sockets [history]=0 [without]='' [nccl]='' [stock]='' [timeout]=20 [verdict]='all=128K,send=0')
task=run keep_going=no unset=() given=()
variables=(CUDA_DEVICE_MAX_CONNECTIONS=8)
while (($# > 0)); do
  case $1 in
    -h | --help) usage && exit ;;
    --print | --list) task=${1#--} ;;
    --keep-going) keep_going=yes ;;
    *)
      [[ $1 =~ ^--(env|unset)$ || ($1 == --?* && -v option[${1#--}]) ]] ||
        fail "unknown option $1; try --help"
      (($# > 1)) || fail "$1 needs a value"
      case $1 in
        --env) given+=("$2") ;;
        --unset) unset+=(-u "$2") ;;
        *) option[${1#--}]=$2 ;;
      esac
      shift
      ;;
  esac
  shift
done
program=${option[program]:-$(dirname "${option[venturi]}")/venturi_nccl_differential}
[[ $task != run || -x ${option[venturi]} ]] || fail "--venturi must name the command; try --help"
[[ -x $program ]] || fail "there is no $program; try --help"
[[ ${option[seeds]} =~ ^[0-9]+(-[0-9]+)?(,[0-9]+(-[0-9]+)?)*$ ]] || fail "--seeds is no list"
seeds=$(for range in ${option[seeds]//,/ }; do seq "${range%-*}" "${range#*-}"; done | sort -nu)
[[ -n $seeds ]] || fail "--seeds is empty"
settings=(--ranks "${option[ranks]}" --memory "${option[memory]}" --capacity "${option[capacity]}"
  --history "${option[history]}")
# The mock blocks in a receive that it gets, before the drop-in runs its own part of the group.
[[ ${option[memory]} != host || ${option[verdict]} == *send=0* ]] || option[without]+=${option[without]:+,}replies
[[ -z ${option[without]} ]] || settings+=(--without "${option[without]}")
[[ $task == run ]] || exec "$program" "${settings[@]}" --task "$task" --seeds "${seeds//$'\n'/,}"
"$program" "${settings[@]}" --task list

launcher=("$(dirname "$(readlink -f "$0")")/../../scripts/ranks" -n "${option[ranks]}"
  --hosts "${option[hosts]}")
if [[ ${option[memory]} == host ]]; then
  launcher+=(--no-mps)
  variables+=(CUDA_VISIBLE_DEVICES=)
  : "${option[nccl]:=$(dirname "$program")/../lib/mock}"
fi
if [[ -n ${option[nccl]} ]]; then
  [[ -e ${option[nccl]}/libnccl.so.2 ]] || fail "there is no libnccl.so.2 in ${option[nccl]}"
  variables+=("LD_LIBRARY_PATH=${option[nccl]}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
fi
# Or the waiting kernels of several ranks and communicators could fill a GPU that they share.
[[ ${option[capacity]} == sockets ]] || variables+=(NCCL_MAX_CTAS=4)
launcher+=(env "${unset[@]}" "VENTURI_VERDICT=${option[verdict]}" "VENTURI_HISTORY_BYTES=${option[history]}"
  "${variables[@]}" "${given[@]}")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stock=${option[stock]:-$work/stock}
mkdir -p "$stock" "$work/venturi"
[[ -e $stock/settings ]] || echo "${settings[*]}" >"$stock/settings"
[[ $(<"$stock/settings") == "${settings[*]}" ]] || fail "$stock is of a run with $(<"$stock/settings")"
# What went wrong around the programs of an earlier run says nothing of this one.
find "$stock" -name '*.journal' -exec sed -Ei '/^fault (opening|closing) /d' {} +

# names FOLDER KIND: the programs that have such a line in the journals there.
names() {
  find "$1" -name '*.journal' -exec awk -v kind="$2" '$1 == kind { print $2 }' {} + | sort -u
}

# except LIST OTHERS: the lines of LIST that are not in OTHERS.
except() { grep -vxF -f <(echo "$2") <<<"$1" || true; }

# run_jobs FOLDER SEEDS COMMAND...: runs the seeds, in as many jobs as that takes.
run_jobs() {
  local folder=$1 left=$2 status last
  shift 2
  while [[ -n $left ]]; do
    rm -f "$folder/stop"
    status=0
    "${launcher[@]}" "$@" "${settings[@]}" --timeout "${option[timeout]}" --journals "$folder" \
      --seeds "${left//$'\n'/,}" >"$work/output" 2>&1 </dev/null || status=$?
    cat "$work/output" >>"$folder/output"
    ((status != 0)) || return 0
    ((status != 77)) || { echo "skipped: there is no GPU" && exit 77; }
    # A barrier ends each program, so the latest that any rank began is the one that failed.
    last=$(find "$folder" -name '*.journal' -exec \
      awk '$1 == "begin" { last[FILENAME] = $2 } END { for (file in last) print last[file] }' {} + |
      sed 's/opening/-1/; s/closing/inf/' | sort -g | tail -n 1 | sed 's/^-1/opening/; s/inf/closing/')
    {
      echo "the job ended with status $status"
      awk '/^-----/ { in_box = !in_box; next } !in_box && !/^venturi run/' "$work/output" | tail -n 12
    } | sed "s/^/fault ${last:=opening} /" >>"$folder/job.journal"
    [[ $keep_going == yes && $last != opening ]] || return 0
    left=$(except "$left" "$(names "$folder" begin)")
  done
}

# report FOLDER NAMES TITLE
report() {
  for name in $2; do
    echo "$3 $name:"
    sed -n "s/^fault $name /  /p" "$1"/*.journal
  done
}

count() { wc -w <<<"$1"; }

SECONDS=0
run_jobs "$stock" "$(except "$seeds" "$(names "$stock" begin)")" "$program"
stock_seconds=$SECONDS
invalid=$(names "$stock" fault | grep -xF -e "$seeds" -e opening -e closing | sort -n || true)
report "$stock" "$invalid" "the generator's fault: the stock library fails in program"
valid=$(except "$(names "$stock" end | grep -xF -e "$seeds" | sort -n || true)" "$invalid")

run_jobs "$work/venturi" "$valid" "${option[venturi]}" run "$program" --stock-journals "$stock"
different=$(names "$work/venturi" fault | sort -n)
report "$work/venturi" "$different" "difference in program"
[[ -z $different$invalid ]] ||
  echo "to read one: $0 --program $program ${settings[*]} --print --seeds SEED"

touch "$work/venturi/output"
read -r calls compressed < <(
  sed -En 's/^venturi run.*: ([0-9]+) calls seen [^,]*, ([0-9]+) compressed.*/\1 \2/p' \
    "$work/venturi/output" | awk '{ calls += $1; taken += $2 } END { print calls + 0, taken + 0 }'
)
compared=$(count "$(names "$work/venturi" begin | grep '^[0-9]' || true)")
echo "$compared programs, $(count "$different") differences;" \
  "$compressed of $calls calls compressed ($((calls > 0 ? 100 * compressed / calls : 0))%);" \
  "$stock_seconds s stock, $((SECONDS - stock_seconds)) s under venturi run"
((compared == $(count "$seeds"))) || echo "$(($(count "$seeds") - compared)) programs were not compared"
[[ -z $different ]] || exit 1
[[ -z $invalid ]] || exit 3
((compressed > 0)) || { echo "nothing was compressed, so nothing was tested" && exit 1; }
[[ ${option[history]} == 0 ]] || grep -m 1 'history saved' "$work/venturi/output" ||
  { echo "history was not used, so it was not tested" && exit 1; }
((compared == $(count "$seeds")))
