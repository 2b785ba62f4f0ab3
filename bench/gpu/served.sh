#!/usr/bin/env bash
# Starts a server on loopback, puts one load on it, and prints what came out.
# Root has it all done by the user nobody. run.sh calls this.
#
# usage: served.sh BACKEND SECONDS CLIENTS CALLS BATCH CONCURRENCY [tls]
# CALLS is one of `sigmill bench`'s, or `lines` to have `sigmill sign` sign BATCH lines.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
backend=$1 seconds=$2 clients=$3 calls=$4 batch=$5 concurrency=$6

status=0
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT
trap 'exit 143' TERM
if ((EUID == 0)); then
  cp -R "$here"/{sigmill,lib,libc,launch,served.sh} "$work" # that user may not reach this folder
  chmod -R a+rX "$work"
  mkdir -m 1777 "$work/tmp"
  cd "$work"
  nobody=(env "TMPDIR=$work/tmp" setpriv --reuid=65534 --regid=65534 --clear-groups)
  if [[ $("${nobody[@]}" ./launch ./sigmill info) == $("$here/launch" "$here/sigmill" info) ]]; then
    "${nobody[@]}" ./served.sh "$@" &
    wait $!
    exit
  fi
  echo "the user nobody cannot run the program, or lacks a device; so this fails, but runs"
  status=1
fi

sigmill=("$here/launch" "$here/sigmill")
"${sigmill[@]}" key create load --keys "$work/keys" >/dev/null 2>&1
trust=()
: >"$work/config"
if [[ ${7:-} == tls ]]; then
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=load \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$work/tls.key" -out "$work/tls.crt" 2>/dev/null
  printf '[tls]\ncertificate = "tls.crt"\nprivate_key = "tls.key"\n' >"$work/config"
  trust=(--tls-ca "$work/tls.crt")
fi
: >"$work/log"
"${sigmill[@]}" serve --config "$work/config" --keys "$work/keys" --backend "$backend" --listen 127.0.0.1:0 \
  --http 127.0.0.1:0 2>"$work/log" &
server=$!
until grep -q 'serving gRPC' "$work/log"; do
  kill -0 "$server" 2>/dev/null || { cat "$work/log" && exit 1; }
  sleep 0.1
done
read -r address http < <(sed -n 's/.*serving gRPC on \(.*\) and HTTP on /\1 /p' "$work/log")

metrics() {
  exec 3<>"/dev/tcp/${http/://}"
  printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3
  cat <&3
}

lines() {
  seq -f '%032.0f' "$batch" >"$work/lines"
  "${sigmill[@]}" sign "${target[@]}" --lines "$work/lines" --out /dev/null 2>&1 || status=1
}

# Each client is a process. Of their quantiles, the worst is given.
load() {
  local n room pids=()
  # A third of the queue, so that nothing is shed.
  room=$(metrics | awk -v each=$((3 * clients * batch)) '/^sigmill_queue_limit_items/ { print int($2 / each) }')
  ((room >= concurrency)) || concurrency=$((room > 0 ? room : 1))
  for ((n = 0; n < clients; ++n)); do
    "${sigmill[@]}" bench "${target[@]}" --seconds "$seconds" --json --calls "$calls" \
      --batch "$batch" --concurrency "$concurrency" >"$work/client-$n" &
    pids+=($!)
  done
  for n in "${pids[@]}"; do wait "$n" || status=1; done
  awk -F '[:,]' -v label="as user $EUID, with $concurrency in flight from each" '
    !/"failed_calls":[{][}]/ { refused = 1; print }
    { for (i = 1; i < NF; i += 2) value[$i] = $(i + 1)
      rate += value["\"signatures_per_second\""]
      if (value["\"p50_ms\""] > p50) p50 = value["\"p50_ms\""]
      if (value["\"p99_ms\""] > p99) p99 = value["\"p99_ms\""] }
    END { printf "%.0f a second, p50 %.3f ms, p99 %.3f ms, %s\n", rate, p50, p99, label
          exit refused || rate == 0 }' "$work"/client-* || status=1
}

target=(--server "$address" --key load ${trust[@]+"${trust[@]}"})
if [[ $calls == lines ]]; then lines; else load; fi

shown='(signatures|gpu_rounds|gpu_attempts|(limited|stage|.*_busy)_seconds|gpu_ecc_errors)_total'
shown+='|gpu_(memory|temperature|power|throttled)'
metrics | sed -nE "/ 0$/d; s/^sigmill_(($shown).*)/    \\1/p"
if grep -E ' (error|warning) ' "$work/log"; then status=1; fi
exit "$status"
