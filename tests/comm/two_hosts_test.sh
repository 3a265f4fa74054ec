#!/usr/bin/env bash
# The ucx link over several interfaces. The argument is venturi_two_hosts.
set -euo pipefail
program=$1
# shellcheck source=tests/tools/expect.sh
source "$(dirname "$0")/../tools/expect.sh"
two_hosts=$(dirname "$0")/../../scripts/two-hosts
"$two_hosts" 1gbit true || { echo "skipped: network namespaces cannot be made here" && exit 77; }
export VENTURI_MEMORY=host VENTURI_TIMEOUT=30
unset NCCL_SOCKET_IFNAME

expect 0 'rank 1 sent quarters: 2 2.' "$two_hosts" 5gbit,5gbit "$program" "$folder/1"
expect 0 'rank 1 sent quarters: 2 0 2.' "$two_hosts" 5gbit,lost,5gbit "$program" "$folder/2"
expect 0 'rank 1 sent quarters: 0 4.' env NCCL_SOCKET_IFNAME=^eth0,lo "$two_hosts" 5gbit,5gbit "$program" "$folder/3"
# shellcheck disable=SC2016 # Each rank's shell expands these.
expect 0 'rank 1 sent quarters: 4.' env NCCL_SOCKET_IFNAME=br0 "$two_hosts" 5gbit sh -ec '
  ip link add br0 up type bridge
  ip link set eth0 master br0
  ip address add "198.19.0.$((1 + OMPI_COMM_WORLD_RANK))/24" dev br0
  until ip link show br0 | grep -q "state UP"; do sleep 0.05; done
  exec "$@"' sh "$program" "$folder/4"
