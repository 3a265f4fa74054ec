#!/usr/bin/env bash
# What the tests of the command share. Source it; it gives them a temporary $folder.

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

fail() {
  echo "FAILED: $*"
  cat "$folder/out"
  exit 1
}

# expect CODE TEXT COMMAND...
expect() {
  local code=0
  # A pipe also waits for the summary of `venturi run`, which may come just after the program's end.
  "${@:3}" 2>&1 | cat >"$folder/out" || code=${PIPESTATUS[0]}
  ((code == $1)) || fail "${*:3} exited with $code"
  grep -qF -- "$2" "$folder/out" || fail "${*:3} did not say '$2'"
}

# skip_without_memory COMMAND...
skip_without_memory() {
  if ! "$@" >"$folder/out" 2>&1 && grep -F -- '--memory device:' "$folder/out"; then
    exit 77
  fi
}

# skip_without_package NAME, of Python's.
skip_without_package() {
  python3 -c 'import importlib.util as i, sys; exit(not i.find_spec(sys.argv[1]))' "$1" ||
    { echo "Skipped: no $1" && exit 77; }
}

# mostly_compressed SHARE, by the summary of `venturi run`. Of all the calls' bytes, small ones included.
mostly_compressed() {
  sed -n 's/.*calls seen (\([0-9.]*\) MiB), .* compressed (\([0-9.]*\) MiB); saved \([0-9.]*\).*/\1 \2 \3/p' "$folder/out" |
    awk -v share="$1" '{ good = $2 >= share * $1 && $3 > 0.2 * $2 } END { exit !good }' || fail 'too little was compressed'
}

# expect_compressed COMMAND..., for an example.
expect_compressed() {
  expect 0 exact "$@"
  awk '/bytes crossed/ { for (i = 2; i < NF; ++i) if ($i == "bytes") good += $NF < 0.9 * $(i - 1) }
    END { exit !good }' "$folder/out" || fail 'it compressed nothing'
}
