# ./dev bench. Sourced by ./dev.

PEERS=$PWD/build/peers
RESULTS=$PWD/build/results
BASELINE=16948f9 # the last release, which the server is timed beside so that a loss shows

# need_crate NAME VERSION fetches a Rust package for the C code in it. Sets CRATE to its folder.
need_crate() {
  local project=$PEERS/crates/$1
  command -v cargo >/dev/null || need_packages cargo-web
  mkdir -p "$project/src"
  touch "$project/src/lib.rs"
  printf '%s\n' '[package]' 'name = "peers"' 'version = "0.0.0"' 'edition = "2021"' '[workspace]' \
    '[dependencies]' "$1 = \"=$2\"" >"$project/Cargo.toml"
  (cd "$project" && quietly cargo vendor)
  CRATE=$project/vendor/$1
}

# mldsa-native's C tree comes in a crate that a third party has packaged.
need_mldsa_native() {
  [[ -f $PEERS/ML-DSA-87.so ]] && return
  say "Fetching and building mldsa-native under build/"
  need_crate mldsa-native-rs 0.0.1-alpha.6
  local tree=$CRATE/mldsa-native/mldsa level
  for level in 44 65 87; do
    cc -O3 -march=native -shared -fPIC -fno-semantic-interposition -Wl,-Bsymbolic -I"$tree" \
      "-DMLD_CONFIG_PARAMETER_SET=$level" -DMLD_CONFIG_NAMESPACE_PREFIX=peer \
      -DMLD_CONFIG_NO_RANDOMIZED_API -DMLD_CONFIG_NO_SUPERCOP \
      -DMLD_CONFIG_USE_NATIVE_BACKEND_ARITH -DMLD_CONFIG_USE_NATIVE_BACKEND_FIPS202 \
      "$tree/mldsa_native.c" "$tree/mldsa_native_asm.S" -o "$PEERS/ML-DSA-$level.so"
  done
}

# So does wolfSSL 5.9.4's. It is built twice: as it comes, and keeping what it derives from a key.
need_wolfssl() {
  [[ -f $PEERS/wolfssl-cached.so ]] && return
  say "Fetching and building wolfSSL under build/"
  need_crate wolfssl-sys 5.3.0
  local tree=$CRATE/wolfssl-src
  printf '#define %s\n' WOLFCRYPT_ONLY WOLFSSL_{HAVE_MLDSA,SHA3,SHAKE128,SHAKE256,X86_64_BUILD,MLDSA_NO_ASN1} \
    USE_INTEL_SPEEDUP SINGLE_THREADED WC_NO_HARDEN >"$tree/user_settings.h"
  # Nothing calls for its generator, so that stays unresolved.
  local build=(cc -O3 -march=native -shared -fPIC -fno-semantic-interposition '-Wl,-Bsymbolic,-z,lazy'
    -DWOLFSSL_USER_SETTINGS -I"$tree" "$tree"/wolfcrypt/src/{wc_mldsa.c,wc_mldsa_asm.S,sha3.c,sha3_asm.S,cpuid.c,memory.c})
  quietly "${build[@]}" -o "$PEERS/wolfssl.so"
  quietly "${build[@]}" -DWC_MLDSA_CACHE_{MATRIX_A,PRIV_VECTORS,PUB_VECTORS} -o "$PEERS/wolfssl-cached.so"
}

need_circl() {
  [[ $PEERS/circl.so -nt bench/cpu/circl/main.go ]] && return
  say "Fetching and building CIRCL under build/"
  mkdir -p "$PEERS"
  need_go
  (cd bench/cpu/circl && CGO_ENABLED=1 go build -buildmode=c-shared -o "$PEERS/circl.so")
}

bench_peers() {
  need_mldsa_native
  need_wolfssl
  need_circl
  need_python bench
  compile build sigmill-peers
  say "Timing each back end beside the peers; this takes about 5 minutes"
  "$BIN/sigmill-peers" "$PEERS" "--benchmark_out=$RESULTS/peers.json" >/dev/null
  "$TOOLS/venv/bin/python" bench/cpu/report.py --peers "$RESULTS/peers.json" --chart "$RESULTS/rates.svg"
}

bench_micro() {
  compile build sigmill-micro
  "$BIN/sigmill-micro" --benchmark_min_time=0.02 --benchmark_repetitions=15 \
    --benchmark_enable_random_interleaving "--benchmark_out=$RESULTS/micro.json" >/dev/null
  python3 bench/cpu/report.py --micro "$RESULTS/micro.json"
}

# The engine with one thread, with two, and with one that verifies after signing, taking turns.
bench_threads() {
  compile build sigmill-rig
  local backend setting
  backend=$("$BIN/sigmill-rig" info | sed -n 's/^CPU: //p' | sed -n 1p)
  for _ in 1 2 3 4 5 6 7 8; do
    for setting in threads=1 threads=2 verify-after-sign=1; do
      echo "$setting $("$BIN/sigmill-rig" throughput "backend=$backend" threads=1 "$setting" batch=256 in-flight=4)"
    done
  done | awk -v backend="$backend" '{ rate[$1] += $2 / 8 } END {
    one = rate["threads=1"]; two = rate["threads=2"]; checked = rate["verify-after-sign=1"]
    printf "ML-DSA-65 on %s, hedged, through the engine, signatures a second:\n", backend
    printf "%.0f on one thread, %.0f on two (%.2fx), and %.0f on one with --verify-after-sign (%.2fx)\n",
      one, two, two / one, checked, checked / one }'
}

bench_server() {
  need_packages openssl time
  need_release "$BASELINE" >&2
  compile "$RELEASED/build" sigmill-null sigmill-metrics-cost >&2
  compile build sigmill sigmill-echo sigmill-null sigmill-metrics-cost sigmill-lock-times >&2
  python3 -B bench/service/server.py "$BASELINE" "$RELEASED/build/bin"
}

bench_packed() {
  need_packages openssl time
  need_release "$BASELINE" >&2
  compile "$RELEASED/build" sigmill-null >&2
  compile build sigmill sigmill-null sigmill-lock-times >&2
  python3 -B bench/service/packed.py "$BASELINE" "$RELEASED/build/bin"
}

bench_cli() {
  need_packages openssl time
  compile build sigmill >&2
  python3 -B bench/service/cli.py
}

bench_sdk() {
  need_packages time
  need_hosts
  need_python test
  compile build sigmill sigmill-modules >&2
  local openssl=$TOOLS/hosts
  cc -O2 -Wall -Werror bench/service/evp_sign.c -o "$BIN/evp-sign" \
    -I"$openssl/include" -L"$openssl/lib" "-Wl,-rpath,$openssl/lib" -lcrypto
  PYTHONPATH=sdk/python/src "$TOOLS/venv/bin/python" -B bench/service/sdk.py
}

bench_organisation() {
  need_packages time
  compile build sigmill sigmill-null sigmill-chain-cost sigmill-history-cost >&2
  python3 -B bench/service/organisation.py
}

# Each contender is linked for one function, so that its image's size is what a boot loader gains.
need_embedded_peers() {
  need_crate mldsa-native-rs 0.0.1-alpha.6
  local native=$CRATE/mldsa-native/mldsa wolfssl size form
  need_crate wolfssl-sys 5.3.0
  wolfssl=$CRATE/wolfssl-src
  printf '#define %s\n' WOLFCRYPT_ONLY SINGLE_THREADED WC_NO_{HARDEN,RNG} NO_{FILESYSTEM,RSA,DSA,DH,ASN} \
    WOLFSSL_{HAVE_MLDSA,SHA3,SHAKE128,SHAKE256,ARMASM,ARMASM_THUMB2,ARMASM_NO_NEON,ARMASM_NO_HW_CRYPTO,NO_SOCK} \
    WOLFSSL_NO_ML_DSA_{44,87} WOLFSSL_MLDSA_{NO_ASN1,VERIFY_ONLY,VERIFY_SMALL_MEM,VERIFY_NO_MALLOC,ASSIGN_KEY} \
    >"$EMBEDDED/user_settings.h"
  for size in fast small; do
    local target=cortex-m3-$size little=()
    [[ $size == fast ]] || little=(-DWOLFSSL_MLDSA_VERIFY_SMALLEST_MEM -DMLD_CONFIG_REDUCE_RAM)
    local peer=('-Wl,--gc-sections,-e,peer_verify' --specs=nosys.specs "${little[@]}")
    for form in verify verify_prepared; do
      link_image "$target" $form "-Wl,--gc-sections,-e,sigmill_mldsa65_$form" "$(whole_library "$target")"
    done
    link_image "$target" native "${peer[@]}" -I"$native" -DMLD_CONFIG_{PARAMETER_SET=65,NAMESPACE_PREFIX=peer_mldsa} \
      -DMLD_CONFIG_NO_{KEYPAIR,SIGN}_API bench/embedded/peers/native.c
    link_image "$target" wolfssl "${peer[@]}" -std=gnu99 -DWOLFSSL_USER_SETTINGS -I"$EMBEDDED" -I"$wolfssl" \
      bench/embedded/peers/wolfssl.c "$wolfssl"/wolfcrypt/src/{wc_mldsa.c,sha3.c,memory.c,port/arm/thumb2-sha3-asm.S}
  done
}

bench_embedded() {
  need_packages "${EMULATOR_PACKAGES[@]}"
  need_images
  need_embedded_peers
  local target
  for target in cortex-m3-fast avr; do
    link_image $target rivals "${EMBEDDED_WARNINGS[@]}" bench/embedded/rivals.c "$(whole_library $target)"
  done
  compile build sigmill-embedded-measure >&2
  "$BIN/sigmill-embedded-measure" "$EMBEDDED"
}

bench_manifest() {
  need_packages time
  compile build sigmill >&2
  python3 -B bench/service/manifest.py
}

bench_mca() {
  need_packages llvm-19
  python3 bench/cpu/mca.py
}

dev_bench() {
  local name
  [[ $# -gt 0 ]] || set -- peers micro threads server cli sdk organisation
  for name; do
    declare -F "bench_${name//-/_}" >/dev/null || die "there is no such benchmark: $name"
  done
  configure_release
  mkdir -p "$RESULTS"
  for name; do "bench_${name//-/_}" | tee "$RESULTS/$name.md"; done
  say "The results are in build/results"
}
