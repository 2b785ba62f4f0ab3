#!/usr/bin/env bash
# Tests and times Sigmill on this machine's first GPU and its CPU, and writes one report.
# It needs only the NVIDIA driver. Correctness comes first, and timing stops when the time is up.
set -uo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
rig=("$here/sigmill-rig")
report=$here/report.txt
count=1000000
budget=450

usage() {
  echo "usage: run.sh [--count N] [--report FILE] [--seconds N] [--rig PROGRAM]" >&2
  exit 2
}
while [[ $# -gt 0 ]]; do
  [[ $# -ge 2 ]] || usage
  case $1 in
    --count) count=$2 ;;
    --report) report=$2 ;;
    --seconds) budget=$2 ;;
    --rig) rig=("$2") ;;
    *) usage ;;
  esac
  shift 2
done
[[ $count =~ ^[1-9][0-9]*$ && $budget =~ ^[0-9]+$ ]] || usage

# With a C library that is too old, the one in this folder takes its place.
if [[ $("${rig[@]}" 2>&1) != usage:* ]]; then
  rig=("$here/libc/ld-linux-x86-64.so.2" --library-path
    "$here/libc:${LD_LIBRARY_PATH:-/usr/lib64}:/usr/lib64:/usr/lib/x86_64-linux-gnu" "${rig[@]}")
fi

failed=0
missed=0
: >"$report" || exit 2
note() { printf '%s\n' "$*" | tee -a "$report"; }

# step LABEL COMMAND...
step() {
  local output status=0 left=$((budget - SECONDS))
  if ((left <= 0)); then
    note "$1: not run, since the time is up"
    missed=$((missed + 1))
    return
  fi
  output=$(timeout --kill-after=5 "$left" "${@:2}" 2>&1) || status=$?
  note "$1: $output"
  if ((status != 0)); then
    note "  FAILED with status $status"
    failed=$((failed + 1))
  fi
}

# A small --count, for the simulator, also bounds each timed run and its batches.
small=$((count < 10000))
timed() {
  local bounds=()
  ((small)) && bounds=("count=$count" "batch=$(((count + 3) / 4))" in-flight=2)
  step "  $*" "${rig[@]}" throughput seconds=1 "$@" ${bounds[@]+"${bounds[@]}"}
}

note "# Machine"
note "$(date -u '+%Y-%m-%d %H:%M UTC'), $(nproc) cores,$(grep -m1 'model name' /proc/cpuinfo | cut -d: -f2)"
if command -v nvidia-smi >/dev/null; then
  note "$(nvidia-smi --query-gpu=name,driver_version,clocks.max.sm,pcie.link.gen.max --format=csv)"
fi
info=$("${rig[@]}" info 2>&1)
note "$info"
[[ $info != *simulator* ]] || note "This is the simulator. Its rates say nothing about a GPU."
((small == 0)) || note "With so small a count, the batches are smaller than their labels say."

if [[ $info =~ GPU\ 0:.*slots=([0-9]+)\ speculate-to=([0-9]+) ]]; then
  slots=${BASH_REMATCH[1]}
  speculate=${BASH_REMATCH[2]}

  note $'\n# Known answers'
  parts=(accumulated=100 edges "batches=$((small ? 33 : 1000))")
  if [[ -f $here/vectors.txt ]]; then
    parts+=("vectors=$here/vectors.txt")
  else
    note "The public vectors are not in this folder, and were skipped."
  fi
  step cuda "${rig[@]}" answers cuda "${parts[@]}"
  step "The rival Reject kernel" "${rig[@]}" answers reject=ntt cuda batches=33

  note $'\n# The same bytes as the CPU'
  for alg in 44 65 87; do step "  alg=$alg" "${rig[@]}" compare "alg=$alg" "count=$count"; done

  note $'\n# Hedged signing through the engine, host memory to host memory'
  for alg in 44 65 87; do timed backend=cuda "alg=$alg" seconds=3; done
  note $'\n# Latency'
  for batch in 1 32 256; do timed backend=cuda "batch=$batch" in-flight=1; done

  note $'\n# compute-sanitizer'
  sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer)
  if [[ -n $sanitizer && $info != *simulator* ]]; then
    for tool in memcheck racecheck synccheck; do
      step "$tool" "$sanitizer" --tool "$tool" --error-exitcode 1 \
        "${rig[@]}" answers slots=64 max-width=2 cuda batches=31
    done
  else
    note "Skipped: it is not installed, or there is no real GPU."
  fi

  note $'\n# Verifying, and the cost of --verify-after-sign'
  for alg in 44 65 87; do
    timed backend=cuda "alg=$alg" operation=verify
    timed backend=cuda "alg=$alg" verify-after-sign=1
  done
  note $'\n# DPSTPM, above, against the NTT'
  for alg in 44 65 87; do timed backend=cuda "alg=$alg" reject=ntt; done
  note $'\n# One stream against several, and the batch size'
  for streams in 1 2 4 8 12; do timed backend=cuda "streams=$streams" keys=256; done
  for batch in 256 1024 4096 16384; do timed backend=cuda "batch=$batch"; done
  note $'\n# Tunables'
  for factor in 1 2 8; do timed backend=cuda "slots=$((slots * factor / 4))"; done
  for factor in 1 8 16; do timed backend=cuda "speculate-to=$((speculate * factor / 4))"; done
  timed backend=cuda max-width=16 batch=32 in-flight=1
  note $'\n# The GPUs and the CPU together'
  timed backend=auto
else
  note "FAILED: there is no GPU to test."
  failed=$((failed + 1))
fi

note $'\n# The CPU back ends'
for backend in avx512 avx2 portable; do
  [[ $info == *"CPU: $backend"* ]] || continue
  step "$backend" "${rig[@]}" answers "$backend" accumulated=100 edges arithmetic
  for alg in 44 65 87; do
    timed "backend=$backend" "alg=$alg" threads=1 in-flight=2
    timed "backend=$backend" "alg=$alg" threads=1 in-flight=2 operation=verify
  done
  timed "backend=$backend"
done

note $'\n'"$failed steps failed and $missed were not run, in $SECONDS s. The report is $report"
((failed == 0 && missed == 0))
