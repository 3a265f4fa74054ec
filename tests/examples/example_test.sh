#!/usr/bin/env bash
# Runs an example, which must be exact and must compress.
# Arguments: the command, host or device, and the example's own command line.
set -euo pipefail

# shellcheck source=tests/tools/expect.sh
source "$(dirname "$(readlink -f "$0")")/../tools/expect.sh"

skip_without_memory "$1" bench codec --memory "$2" --bytes 8
expect_compressed "${@:3}"
