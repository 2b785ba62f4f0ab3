#!/usr/bin/env bash
# Tests and times Sigmill on this machine's first GPU and its CPU, and writes one report. It needs
# only the NVIDIA driver. The headline figures come in the first two minutes, and each step has its
# own time limit.
#
# The exit status is 1 if a step failed, and 3 if none did but some were not run.
set -uo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
rig=("$here/launch" "$here/sigmill-rig")
report=$here/report.txt
count=1000000
budget=540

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
[[ $count =~ ^[1-9][0-9]*$ && $budget =~ ^(0|[1-9][0-9]*)$ ]] || usage

# A small --count, for the simulator, also bounds each timed run, and gives each step more time.
small=$((count < 10000))
failed=0
missed=0
: >"$report" || exit 2
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
output=$work/output
PATH=$PATH:/usr/local/cuda/bin

note() { printf '%s\n' "$*" | tee -a "$report"; }
section() { note $'\n'"# $*"; }
skip() {
  note "  $1: NOT RUN, since $2"
  missed=$((missed + 1))
}

# step SECONDS LABEL COMMAND... A process that is stuck in the driver cannot be killed, and is left.
step() {
  local limit=$((small ? 4 * $1 : $1)) left=$((budget - SECONDS)) status=124 process
  : >"$output"
  ((left > 0)) || { skip "$2" "the time is up" && return 1; }
  ((limit < left)) || limit=$left
  timeout --kill-after=2 "$limit" "${@:3}" >"$output" 2>&1 </dev/null &
  process=$!
  if timeout $((limit + 4)) tail --pid="$process" --sleep-interval=0.05 --follow /dev/null; then
    wait "$process"
    status=$?
  fi
  note "  $2: $(cat "$output")"
  ((status != 0)) || return 0
  if ((status == 124 || status == 137)); then
    note "    FAILED: it was stopped after $limit s"
  else
    note "    FAILED with status $status"
  fi
  failed=$((failed + 1))
  return 1
}

timed() {
  local bounds=()
  ((small)) && bounds=("count=$count" "batch=$(((count + 3) / 4))" in-flight=2)
  step 25 "$*" "${rig[@]}" throughput seconds=1 "$@" ${bounds[@]+"${bounds[@]}"}
}

# sweep SETTINGS... times each. The simulator takes only the first and the last.
sweep() {
  local settings
  ((small)) && set -- "$1" "${@: -1}"
  for settings; do
    # shellcheck disable=SC2086  # they are several words
    timed backend=cuda $settings
  done
}

# served BACKEND CLIENTS CALLS BATCH CONCURRENCY [tls]
served() {
  local shape=(2 "${@:2}")
  ((small)) && shape=(0.3 "$(($2 > 1 ? 2 : 1))" "$3" "$(($4 > 1 ? count : 1))" 2 "${@:6}")
  step 30 "$1, $2 x $3 calls of $4${6:+, over TLS}" "$here/served.sh" "$1" "${shape[@]}"
}

compare() { step 60 "alg=$1" "${rig[@]}" compare "alg=$1" "count=$count"; }

# with_tool TOOL tells whether that tool of NVIDIA's can run.
with_tool() {
  [[ $info != *simulator* ]] || { skip "$1" "this is the simulator" && return 1; }
  command -v "$1" >/dev/null || { skip "$1" "it is not installed" && return 1; }
}

# The whole profile stays beside the report, for Nsight Compute to open.
profile() {
  local file=${report%.txt}-ncu-$1.ncu-rep
  step 90 "alg=$1" ncu --set full --clock-control none --target-processes all --force-overwrite \
    --export "$file" "${rig[@]}" profile "alg=$1" "${whole[@]}" || return
  # shellcheck disable=SC2016  # for the inner shell
  step 20 "its summary" bash -o pipefail -c 'ncu --import "$0" --page details | grep -E "$1"' "$file" \
    'Context [0-9]|Duration|(Compute \(SM\)|Memory|DRAM) Throughput|L2 Hit Rate|Achieved Occupancy|Executed Ipc Active'
}

headlines() {
  section "Known answers"
  local alg batch parts=(accumulated=100 edges batches=33)
  if gzip -dc "$here/vectors.txt.gz" >"$work/vectors.txt"; then
    parts+=("vectors=$work/vectors.txt")
  else
    skip "The public vectors" "they are not in this folder"
  fi
  step 20 cuda "${rig[@]}" answers cuda "${parts[@]}"

  section "Hedged signing through the engine, host memory to host memory, each signature verified"
  for alg in 65 44 87; do timed backend=cuda "alg=$alg" seconds=2; done
  section "Latency"
  for batch in 32 256 1; do timed backend=cuda "batch=$batch" in-flight=1; done
  section "Verifying"
  timed backend=cuda operation=verify
  section "ML-DSA-65 served over loopback gRPC"
  served cuda "$clients" packed 1024 32
  section "The same bytes as the CPU"
  compare 65
}

the_rest_on_the_gpu() {
  local setting
  section "Warps and messages to a block, under a full load"
  sweep warps={1,2,4}\ block-messages={32,64,128,256}
  section "The same for a lone batch, with the attempts in a round"
  sweep "batch=32 in-flight=1 "warps={4,8}\ attempts={16,25,32}
  sweep "batch=256 in-flight=1 "warps={4,6,8}\ block-messages={1,2}
  section "With the shared memory that a list of positions for each challenge would take"
  timed backend=cuda warps=1 shared-bytes=11392
  section "Streams and slots"
  sweep streams={4,12} slots={$((slots / 4)),$((slots / 2))}
  section "Requests of other sizes"
  sweep "in-flight=16 "batch={32,256,4096}
  section "Without verify-after-sign; verifying from plain memory, and the other parameter sets"
  sweep verify-after-sign=0 "operation=verify "{alg=44,alg=87,pinned=0}
  section "The GPUs and the CPU together"
  timed backend=auto

  section "Other served loads, each on a server of its own"
  for setting in "" tls; do
    served auto "$clients" packed 1024 32 $setting
    served auto 1 packed 1024 32 $setting
    served auto 1 client 8192 4 $setting
    served auto 1 lines 2000000 1 $setting
    served auto "$clients" single 1 256 $setting
  done
  served auto "$clients" stream 1024 32
  served auto 1 single 1 1

  section "The same bytes as the CPU, for the other parameter sets"
  compare 44
  compare 87

  section "A profile of each kernel, in a chunk that fills the device"
  step 20 "without the profiler" "${rig[@]}" profile "${whole[@]}"
  with_tool ncu && profile 65

  section "compute-sanitizer"
  if with_tool compute-sanitizer; then
    for setting in memcheck racecheck synccheck; do
      step 40 "$setting" compute-sanitizer --tool "$setting" --target-processes all \
        --error-exitcode 1 "${rig[@]}" answers slots=64 warps=2 block-messages=16 attempts=8 cuda batches=31
    done
  fi
}

note "# Machine"
note "  $(date -u '+%Y-%m-%d %H:%M UTC'), $(nproc) cores,$(grep -m1 'model name' /proc/cpuinfo | cut -d: -f2)"
if command -v nvidia-smi >/dev/null; then
  step 15 nvidia-smi nvidia-smi --query-gpu=name,driver_version,clocks.max.sm,pcie.link.gen.max \
    --format=csv,noheader
fi
step 30 devices "${rig[@]}" info
info=$(cat "$output")
[[ $info != *simulator* ]] || note "  This is the simulator. Its rates say nothing about a GPU."
((small == 0)) || note "  With so small a count, the batches are smaller than their labels say."
mapfile -t cpus < <(sed -n 's/.*CPU: \(avx512\|avx2\|portable\)$/\1/p' <<<"$info")

clients=$((($(nproc) + 3) / 4))
if [[ $info =~ GPU\ 0:.*streams=([0-9]+)\ slots=([0-9]+) ]]; then
  slots=${BASH_REMATCH[2]}
  whole=(streams=1 "slots=$((small ? count : BASH_REMATCH[1] * slots))")
  headlines
  the_rest_on_the_gpu
else
  note "    FAILED: there is no GPU to test."
  failed=$((failed + 1))
fi

section "The CPU on all $(nproc) cores, in process and served"
for alg in 65 44 87; do timed "backend=${cpus[0]:-portable}" "alg=$alg" seconds=2; done
served "${cpus[0]:-portable}" "$clients" stream 256 8

section "Each CPU back end on one core"
for backend in ${cpus[@]+"${cpus[@]}"}; do
  step 30 "$backend" "${rig[@]}" answers "$backend" accumulated=100 edges arithmetic
  timed "backend=$backend" threads=1 in-flight=2
  timed "backend=$backend" threads=1 in-flight=2 operation=verify
done

note $'\n'"$failed steps failed and $missed were not run, in $SECONDS s. The report is $report"
exit $((failed > 0 ? 1 : missed > 0 ? 3 : 0))
