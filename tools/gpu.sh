# ./dev gpu-check, and the checks and benchmarks of the GPU's code that need no GPU. Sourced by ./dev.

C_LIBRARY='^(libc|libm|libdl|libpthread|librt|libresolv|ld-linux.*)\.so'

# pack_gpu_check FOLDER SIGMILL RIG
pack_gpu_check() {
  local folder=$1 library
  rm -rf "$folder"
  mkdir -p "$folder"/{lib,libc}
  strip -o "$folder/sigmill" "$2"
  strip -o "$folder/sigmill-rig" "$3"
  cp bench/gpu/{run.sh,served.sh,launch} LICENSE "$folder"
  python3 tests/known_answers/convert_vectors.py "$VECTORS" "$folder/vectors.txt"
  [[ ! -f $folder/vectors.txt ]] || gzip "$folder/vectors.txt"

  for library in $(ldd "$folder"/sigmill{,-rig} | awk '$2 == "=>" { print $3 }' | sort -u); do
    [[ ${library##*/} =~ $C_LIBRARY ]] || cp -L "$library" "$folder/lib"
  done
  # For a machine whose C library is older than this one's. The driver needs the last three.
  for library in ld-linux-x86-64.so.2 libc.so.6 libm.so.6 libresolv.so.2 libdl.so.2 libpthread.so.0 \
    librt.so.1; do
    cp -L "$(cc "-print-file-name=$library")" "$folder/libc"
  done
  library=$(LD_LIBRARY_PATH=$folder/lib:$folder/libc ldd "$folder"/sigmill{,-rig} |
    awk -v own="$folder/" '$2 == "=>" && index($3, own) != 1 && $1 !~ /ld-linux/ { print $1 }')
  [[ -z $library ]] || die "$folder lacks $library"
}

dev_gpu_check() {
  build_portable
  compile build sigmill-rig
  local folder=$PWD/build/gpu-check
  pack_gpu_check "$folder" "$BIN/sigmill-portable" "$BIN/sigmill-rig"
  [[ $(du -sm "$folder" | cut -f1) -le 56 ]] || die "$folder has grown past 56 MiB"
  say "Copy build/gpu-check ($(du -sh "$folder" | cut -f1)) to a machine with a GPU, and run its run.sh"
}

# The same folder with the simulator's programs, outside the checkout. Only NVIDIA's two tools may
# be left out.
check_gpu_script() (
  configure_release
  compile build sigmill-simt sigmill-rig-simt
  local work status=0
  work=$(mktemp -d)
  # shellcheck disable=SC2064  # the folder is wanted now
  trap "rm -rf '$work'" EXIT
  pack_gpu_check "$work/gpu-check" "$BIN/sigmill-simt" "$BIN/sigmill-rig-simt"
  cd "$work" || return
  gpu-check/run.sh --count 12 --seconds 1500 || status=$?
  if [[ $status -ne 3 ]] || ! grep -q '^0 steps failed and 2 were not run' gpu-check/report.txt; then
    die "the script of gpu-check did not get through"
  fi
)

# ptx ARCHITECTURE PART...
ptx() {
  configure_release
  compile build "sigmill-ptx-$1"
  "$BIN/sigmill-ptx-$1" cuda "${@:2}"
}

check_ptx() {
  local refusal
  refusal=$(echo 'rem.u32 %r1, %r2, %r3;' | python3 tests/ptx/translate.py /dev/stdin /dev/null 2>&1) || true
  [[ $refusal == *"cannot translate rem.u32"* ]] || die "the translator took an unknown instruction"
  ptx 90 edges batches=33
}

long_ptx() {
  local architecture
  python3 tests/known_answers/convert_vectors.py "$VECTORS" build/vectors.txt
  for architecture in 75 90 120; do
    ptx "$architecture" edges batches=33 accumulated=100 vectors=build/vectors.txt
  done
}

bench_gpu_host() {
  compile build sigmill-host-cost >&2
  echo "ML-DSA-65 through the engine, over a device that finishes at once:"
  echo
  echo "| Items in a request | Host CPU, µs a signature |"
  echo "|--:|--:|"
  "$BIN/sigmill-host-cost" batch=1
  local batch
  for batch in 32 256 4096; do "$BIN/sigmill-host-cost" "batch=$batch" most-ns=300; done
}
