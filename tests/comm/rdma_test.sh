#!/usr/bin/env bash
# What scripts/test-rdma runs in its virtual machine. Arguments: venturi_job, and its two of UCX.
set -euo pipefail
job=$1 ucx=$2 old_ucx=$3
# shellcheck source=tests/tools/expect.sh
source "$(dirname "$0")/../tools/expect.sh"
PATH=/usr/bin:/usr/sbin:/bin:/sbin

ip link set lo up
ip link add fabric up type dummy
ip address add 198.18.0.1/24 dev fabric
rdma link add rxe0 type rxe netdev fabric
ulimit -l unlimited
export NCCL_SOCKET_IFNAME=fabric NCCL_IB_GID_INDEX=1 VENTURI_TIMEOUT=20 VENTURI_UCX_LIBRARY=$ucx/lib/libucp.so.0
# Without TCP, only RDMA can carry the frames. Software RoCE does not tell a packet's destination.
export UCX_TLS=rc_verbs,ud_verbs UCX_UD_VERBS_ETH_DGID_CHECK=n

show() { expect "$@" && cat "$folder/out"; }
packets() { cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts; }

show 0 'all ranks passed' "$job" 2 2
show 0 'all ranks passed' "$job" 6 3
show 0 'an error after' "$job" 3 3 kill

# Only a rendezvous has the receiver read a frame where it lies.
expect 0 'all ranks passed' env UCX_PROTO_INFO=y "$job" 2 2
grep -qE '(16384|16K)\.\.inf .*zero-copy read' "$folder/out" || fail 'frames are copied'

# With TCP to choose from, the frames still take the fabric.
before=$(packets)
show 0 'all ranks passed' env UCX_TLS=^sm,self,dc,rc_mlx5 "$job" 2 2
(($(packets) - before > 5000)) || fail 'the frames went by TCP'

with_locked_mib() { (ulimit -l $(($1 * 1024)) && setpriv --bounding-set -ipc_lock "${@:2}"); }
show 1 'needs a limit on locked memory' with_locked_mib 0 "$job" 2 2
show 1 'needs a limit on locked memory' with_locked_mib 64 "$job" 5 5
show 0 'all ranks passed' with_locked_mib 700 "$job" 2 2
show 1 'registering the rings' with_locked_mib 700 env VENTURI_STAGING_BYTES=1G VENTURI_CHUNK_BYTES=30M "$job" 2 2

[[ -z $old_ucx ]] ||
  show 1 'aborts on RDMA' env VENTURI_UCX_LIBRARY="$(find "$old_ucx/lib" -maxdepth 2 -name libucp.so.0)" "$job" 2 2
