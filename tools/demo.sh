# ./dev demo. Sourced by ./dev.

dev_demo() (
  [[ $# -eq 0 || $* == --stay || $* == --simulated ]] || die "./dev demo takes only --stay or --simulated"
  local count=20000 serve=(sigmill serve) work server address http
  [[ $* != --simulated ]] || count=300 serve=(sigmill-simt serve --backend cuda)
  configure_release
  compile build sigmill "${serve[0]}"

  work=$(mktemp -d)
  "$BIN/sigmill" key create demo --keys "$work/keys"
  seq -f 'This is message %.0f.' "$count" >"$work/messages.txt"

  say "Starting a server"
  "$BIN/${serve[0]}" "${serve[@]:1}" --keys "$work/keys" --listen 127.0.0.1:0 --http 127.0.0.1:0 2>"$work/log" &
  server=$!
  # shellcheck disable=SC2064  # the folder is wanted now
  trap "kill \$(jobs -p) 2>/dev/null; wait; rm -rf '$work'" EXIT
  until grep -qs 'serving gRPC' "$work/log"; do
    kill -0 "$server" 2>/dev/null || die "the server stopped: $(cat "$work/log")"
    sleep 0.1
  done
  cat "$work/log"
  read -r address http < <(sed -n 's/.*serving gRPC on \(.*\) and HTTP on /\1 /p' "$work/log")

  say "Signing $count messages over gRPC"
  "$BIN/sigmill" sign --server "$address" --key demo --lines "$work/messages.txt" \
    --out "$work/signatures.jsonl"
  echo "$(head -c 90 "$work/signatures.jsonl")..."

  say "Verifying them here, with the public key alone"
  "$BIN/sigmill" key public demo --keys "$work/keys" >"$work/public.pem"
  "$BIN/sigmill" verify --public-key "$work/public.pem" --lines "$work/messages.txt" \
    --signatures "$work/signatures.jsonl" >/dev/null

  say "The back end that signed, from http://$http/metrics"
  exec 3<>"/dev/tcp/${http/://}"
  printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3
  grep '^sigmill_signatures_total' <&3
  [[ $* == --stay ]] || return 0

  say "The dashboard is at http://$http/ and gRPC at $address, for an hour or until Ctrl-C"
  local load=("$BIN/sigmill" bench --server "$address" --key demo --seconds 3600)
  "${load[@]}" --calls single --rate 50 >/dev/null &
  "${load[@]}" --calls batch --batch 100 --rate 1000 >/dev/null &
  wait $!
)
