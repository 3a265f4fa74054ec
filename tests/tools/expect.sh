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
  "${@:3}" >"$folder/out" 2>&1 || code=$?
  ((code == $1)) || fail "${*:3} exited with $code"
  grep -qF -- "$2" "$folder/out" || fail "${*:3} did not say '$2'"
}

# skip_without_memory COMMAND...
skip_without_memory() {
  if ! "$@" >"$folder/out" 2>&1 && grep -F -- '--memory device:' "$folder/out"; then
    exit 77
  fi
}
