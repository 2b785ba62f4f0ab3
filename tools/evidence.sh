# The checks that docs/security.md rests on. Sourced by ./dev.

FUZZ_TARGETS=(embedded keys signatures jsonl jws config requests http audit)

# divisions OBJDUMP FILE... prints each function that has a division, or calls one.
divisions() {
  "$1" --disassemble --reloc --demangle --no-show-raw-insn "${@:2}" |
    awk '/>:$/ { name = $0 } /\t(v?i?div|[suf]div)[a-z]*[ \t]|__u?(div|mod)[a-z]i3/ { print name }' | sort -u
}

# no_division COMPILER OBJDUMP FOLDER checks the arithmetic that was built in FOLDER. Only what never
# sees a key may divide: the making of the twiddle table at start-up, and numbers in error messages.
no_division() {
  local found
  found=$(divisions "$2" "$3"/mldsa/*.a "$3"/cpu_fallback/*.a |
    sed -E '/>::Ntt\(\)>|Multiplier<.*>::Prepare(Within)?\(|<std::.*to_(string|chars)/d')
  [[ -z $found ]] || die "the arithmetic in $3 divides: $found"
  echo 'int planted(int a, int b) { return a % b; }' | "$1" -x c++ -O2 -c - -o "$3/planted.o"
  [[ -n $(divisions "$2" "$3/planted.o") ]] || die "the check missed a planted division"
}

# ptx_divisions prints each function of the PTX on its input that has a division.
ptx_divisions() {
  awk '/\.entry|\.func/ { name = $0 } /^[ \t]*(@[!%a-z0-9]+ )?(div|rem)\./ { print name }' | sort -u
}

no_division_on_gpus() {
  local found
  found=$("$CUDA_WHEELS/bin/cuobjdump" --dump-ptx "$BIN/sigmill" | ptx_divisions)
  [[ -z $found ]] || die "these kernels divide: $found"
  echo '__global__ void Planted(int* a) { a[0] %= a[1]; }' >build/planted.cu
  "$NVCC" -ptx build/planted.cu -o build/planted.ptx
  [[ -n $(ptx_divisions <build/planted.ptx) ]] || die "the check missed a planted division"
}

# no_leak BACKEND COMMAND... runs a check on a back end, if this processor has it.
no_leak() {
  local plant status=0
  "${@:2}" "$1" || status=$?
  [[ $status -ne 77 ]] || return 0
  [[ $status -eq 0 ]] || die "$1 branches or indexes on a secret"
  echo "$1: no branch or address depends on a secret"
  [[ $1 == portable || $1 == avx512 ]] || return 0 # each check once
  for plant in branch address; do
    status=0
    "${@:2}" "$1" "$plant" &>/dev/null || status=$?
    [[ $status -eq 1 ]] || die "the constant-time check missed a planted $plant"
  done
}

# constant_time FOLDER COMPILER LEVEL
constant_time() {
  need_packages valgrind libzydis-dev
  configure constant-time -B "$1" "-DCMAKE_CXX_COMPILER=$2" "-DSIGMILL_OPTIMIZE=$3" \
    "-DCMAKE_CXX_FLAGS_RELEASE=$3 -DNDEBUG"
  compile "$1" tests/constant_time/all
  say "As compiled by $2 $3"
  local backend
  for backend in reference portable avx2 neon; do
    no_leak "$backend" valgrind --quiet --error-exitcode=1 "$1/bin/sigmill-constant-time"
  done
  [[ $(uname -m) != x86_64 ]] || no_leak avx512 "$1/bin/sigmill-traces"
  no_division "$2" objdump "$1"
}

check_constant_time() { constant_time build/constant-time c++ -O2; }

long_compilers() {
  need_packages clang-19
  local compiler level
  for compiler in g++ clang++-19; do
    for level in -O2 -O3 -Os; do
      constant_time "build/constant-time-$compiler$level" "$compiler" "$level"
    done
  done
}

# differential SIGNATURES SEED
differential() {
  configure_release
  need_mldsa_native
  compile build sigmill-differential
  say "With the seed $2"
  "$BIN/sigmill-differential" "$PEERS" "$@"
}

check_differential() { differential 5000 1; }
long_differential() { differential 1000000 "$RANDOM"; }

# Sets FUZZ_OPTION, for CMake.
need_libfuzzer() {
  need_packages libclang-rt-19-dev
  FUZZ_OPTION=-DSIGMILL_LIBFUZZER=$(dpkg -L libclang-rt-19-dev | grep "fuzzer_no_main-$(uname -m).a$")
}

# fuzz FOLDER FLAG... runs a target on each core. Corpora, logs and findings stay in FOLDER/corpus.
fuzz() (
  mkdir -p "$1/corpus"
  cd "$1/corpus" || return
  # shellcheck disable=SC2016  # for the inner shell
  printf '%s\n' "${FUZZ_TARGETS[@]}" | xargs -P "$(nproc)" -I {} sh -c '
    ../bin/sigmill-fuzz "$0" "$0" -max_len=8192 -timeout=120 -detect_leaks=0 "$@" 2>"$0.log" ||
      { tail -n 60 "$0.log"; exit 1; }
    echo "$0: $(grep DONE "$0.log")"' {} "${@:2}"
)

check_fuzz() {
  need_libfuzzer
  configure_release
  configure release "$FUZZ_OPTION"
  compile build sigmill-fuzz
  fuzz build -runs=3000 -seed=1
}

long_fuzz() {
  need_packages clang-19 llvm-19 # which has the symbolizer
  need_libfuzzer
  configure fuzz "$FUZZ_OPTION"
  compile build/fuzz sigmill-fuzz
  fuzz build/fuzz -max_total_time=600
}

long_soak() {
  configure_release
  compile build sigmill
  run_pytest -s tests/soak
}

long_faults() {
  need_packages "${BUILD_PACKAGES[@]}" "${EMULATOR_PACKAGES[@]}" git strace
  need_python test
  "$TOOLS/venv/bin/python" -B tests/faults/plant.py
}
