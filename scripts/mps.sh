#!/usr/bin/env bash
# To be sourced: a private MPS, so that the kernels of processes on one GPU run side by side.

mps_folder=

# It does nothing without MPS, or where one is in use already.
start_mps() {
  [[ -z ${CUDA_MPS_PIPE_DIRECTORY:-} ]] && command -v nvidia-cuda-mps-control >/dev/null || return 0
  mps_folder=$(mktemp -d)
  export CUDA_MPS_PIPE_DIRECTORY=$mps_folder CUDA_MPS_LOG_DIRECTORY=$mps_folder
  nvidia-cuda-mps-control -d || echo "$0: MPS did not start; going on without it" >&2
}

stop_mps() {
  [[ -n $mps_folder ]] || return 0
  # It waits for its clients, and one of them may be stuck.
  echo quit | timeout 30 nvidia-cuda-mps-control >/dev/null 2>&1 || true
  rm -rf "$mps_folder"
}
