# ./dev test, check and format. Sourced by ./dev.

VECTORS=${SIGMILL_VECTORS:-$PWD/../shared/vectors}
export SIGMILL_VECTORS=$VECTORS

# sources PATTERN... lists the project's files.
sources() {
  local pattern names=()
  for pattern; do names+=(-o -name "$pattern"); done
  find . \( -path ./build -o -path ./.git \) -prune -o -type f \( "${names[@]:1}" \) -printf '%P\n' | sort
}

run_pytest() {
  need_python test
  "$TOOLS/venv/bin/python" -B -m pytest -q -rs "$@"
}

# run_ctest FOLDER [OPTION...]. The limit only keeps a broken test from hanging.
run_ctest() { ctest --parallel "$(nproc)" --output-on-failure --timeout 900 --test-dir "$@"; }

# service_tests BIN_FOLDER [MORE_TESTS...]
service_tests() {
  need_packages bzip2 logrotate opensc openssl softhsm2 strace xz-utils zsh zstd
  SIGMILL_BIN=$1 run_pytest -n 3 tests/{keys,server,client,cli} "${@:2}"  # they mostly wait
}

dev_test() {
  configure_release
  compile build all
  say "Running the tests"
  run_ctest build
  service_tests "$BIN" tests/sdk
}

# generate FOLDER writes the Python and Go clients' stubs, as they lie under sdk/.
generate() {
  need_go
  (cd tools/protoc-go && go build -o "$TOOLS/bin/" tool)
  local go=module=sigmill,Msigmill/v1/signer.proto=sigmill/sigmillv1,Msigmill/v1/keys.proto=sigmill/sigmillv1
  mkdir -p "$1/python/src" "$1/go"
  PATH=$TOOLS/bin:$PATH protoc -Iproto sigmill/v1/{signer,keys}.proto \
    "--plugin=protoc-gen-grpc=$(command -v grpc_python_plugin)" \
    --{python,pyi,grpc}_out="$1/python/src" --{go,go-grpc}_out="$go:$1/go"
}

dev_generate() {
  need_packages "${BUILD_PACKAGES[@]}"
  generate sdk
}

lint_go() {
  local module
  rm -rf build/generated
  generate build/generated
  (cd build/generated && find . -type f -print0 | xargs -0 -I {} cmp {} ../../sdk/{}) ||
    die "the clients' stubs are not those of the proto; run ./dev generate"
  [[ -z $(sources '*.go' | xargs gofmt -l | tee -a /dev/stderr) ]] || die "those are not formatted"
  for module in sdk/go examples/go tests/integration/{circl,go}; do (cd "$module" && go vet ./...); done
  for module in sdk/go tests/integration/go; do (cd "$module" && "$TOOLS/newer-go/go" vet ./...); done
}

lint_javascript() {
  need_javascript
  local programs=$TOOLS/javascript/node_modules/.bin pages=server/monitoring/dashboard
  "$programs/eslint" --config "$TOOLS/javascript/eslint.config.js" "$pages"/*.js tools/javascript/*.js \
    examples/node/*.js tests/tokens/*.js
  "$programs/tsc" --noEmit --allowJs --checkJs --strict --target es2022 --module es2022 "$pages"/*.{js,ts}
}

dev_format() {
  need_packages clang-format-19 python3-venv
  need_python lint
  sources '*.c' '*.cc' '*.h' '*.cu' '*.cuh' '*.proto' | xargs clang-format-19 -i
  "$TOOLS/venv/bin/ruff" format --quiet
  need_go
  sources '*.go' | xargs gofmt -w
}

check_lint() {
  need_packages "${BUILD_PACKAGES[@]}" clang-format-19 shellcheck
  need_python lint
  sources '*.c' '*.cc' '*.h' '*.cu' '*.cuh' '*.proto' | xargs clang-format-19 --dry-run --Werror
  shellcheck --external-sources --check-sourced dev .ci/run bench/gpu/{run.sh,served.sh,launch} \
    deploy/completion.bash deploy/debian/{postinst,prerm}
  "$TOOLS/venv/bin/ruff" format --check --quiet
  "$TOOLS/venv/bin/ruff" check --quiet
  "$TOOLS/venv/bin/mypy"
  lint_go
  lint_javascript
  python3 tools/layers.py
}

# clang-tidy needs the build's flags, and the headers of all that any check compiles.
prepare_tidy() {
  need_packages clang-tidy-19 libclang-rt-19-dev valgrind libzydis-dev g++-aarch64-linux-gnu \
    "${EMULATOR_PACKAGES[@]}"
  configure_release
  compile build sigmill_keys_proto sigmill_health_proto sigmill_kms_proto sigmill_alpha_reflection_proto
}

check_tidy() {
  prepare_tidy
  python3 tools/tidy.py build
}

# The product carries code for each GPU, and starts where there is none.
check_architectures() {
  dev_build
  need_cuda_wheels
  local gpu carried
  carried=$("$CUDA_WHEELS/bin/cuobjdump" --list-elf --list-ptx "$BIN/sigmill")
  for gpu in ${ALL_GPUS//;/ }; do
    if [[ $("$NVCC" --list-gpu-code) == *"sm_$gpu"* && $carried != *"sm_$gpu.cubin"* ]]; then
      die "the product lacks sm_$gpu"
    fi
  done
  [[ $carried == *.ptx* ]] || die "the product lacks PTX"
  no_division_on_gpus
  "$BIN/sigmill" selftest
  dev_gpu_check
}

# sanitized PRESET EXCLUDED_TESTS [TARGET...]
sanitized() {
  need_libfuzzer
  configure "$1" "$FUZZ_OPTION"
  compile "build/$1" sigmill-unit-tests sigmill-core-unit-tests sigmill-client-tests "${@:3}"
  run_ctest "build/$1" --exclude-regex "$2"
}

# The service takes too long to build with the sanitizers, so that is left to the long check.
check_asan() {
  configure asan
  compile build/asan sigmill-answers
  run_ctest build/asan --no-tests=error --tests-regex 'answers.(reference|portable|avx2).(vectors|edges)'
  embedded_on_host build/asan
}

# It leaves out what only repeats the same paths for longer.
long_asan() {
  sanitized asan 'bench|accumulated|AllOfZq|CudaLeaks|reference.batches|simulated_cuda.(batches|vectors)|GpuFault.*/[12]$' \
    sigmill sigmill-simt sigmill-answers sigmill-rig-simt sigmill-fuzz sigmill-guest-unit-tests
  service_tests "$PWD/build/asan/bin" tests/sdk/test_guests.py
  embedded_on_host build/asan
  fuzz build/asan -runs=3000 -seed=1
}

# The product among other people's programs.
check_integration() {
  configure_release
  compile build sigmill sigmill-simt sigmill-client sigmill-local sigmill-modules
  need_packages curl git chromium fonts-dejavu-core liblua5.3-0 libopentracing-c-wrapper0
  need_unpacked haproxy prometheus
  need_conda openssl 'openssl>=3.5'
  need_conda grpcurl grpcurl
  need_conda vault vault
  need_hosts
  need_go_programs
  need_javascript
  need_python integration
  run_pytest -n 2 --dist loadfile tests/integration
}

long_tokens() {
  configure_release
  compile build sigmill
  need_packages maven default-jdk-headless
  need_conda newer-node 'nodejs>=24.7' # for ML-DSA
  need_python integration
  PATH=$TOOLS/newer-node/bin:$PATH run_pytest tests/tokens
}

long_packaging() {
  need_packages git man-db systemd
  dev_package
  run_pytest tests/deployment/test_packages.py
}

long_kubernetes() {
  configure_release
  compile build sigmill sigmill-simt
  need_conda kubernetes kubernetes-server kubernetes-client kubernetes-helm etcd docker-compose
  need_python integration
  run_pytest tests/deployment/test_chart.py
}

# The newest gRPC, Protobuf, Abseil and OpenSSL that conda-forge installs together.
long_newest() {
  local libraries=$TOOLS/newest
  local found="-L$libraries/lib -Wl,-rpath,$libraries/lib"
  need_conda newest libgrpc libprotobuf libabseil openssl
  configure release -B build/newest -DSIGMILL_CUDA=OFF "-DCMAKE_PREFIX_PATH=$libraries" \
    "-DCMAKE_EXE_LINKER_FLAGS=$found" "-DCMAKE_SHARED_LINKER_FLAGS=$found"
  compile build/newest sigmill sigmill-simt sigmill-client sigmill-local
  ldd build/newest/bin/sigmill | grep -E "lib(grpc\+\+|protobuf|absl_status|crypto)\.so.* => $libraries/" >build/newest/linked
  [[ $(wc -l <build/newest/linked) -eq 4 ]] || die "the program does not load all four from $libraries"
  cut -d ' ' -f 1 build/newest/linked
  service_tests "$PWD/build/newest/bin"
}

long_tsan() {
  sanitized tsan 'bench|answers|AllOfZq|GpuFault.*/[12]$' sigmill sigmill-simt
  service_tests "$PWD/build/tsan/bin"
}

# run_checks KIND NAME...
run_checks() {
  local name
  for name in "${@:2}"; do
    declare -F "$1_${name//-/_}" >/dev/null || die "there is no such check: $name"
  done
  for name in "${@:2}"; do
    say "Check: $name"
    SECONDS=0
    "$1_${name//-/_}"
    say "Check $name passed in $SECONDS s"
  done
}

# The other checks often wait or use one core, so clang-tidy runs in the time that they leave.
run_all_checks() {
  prepare_tidy
  nice -n 19 python3 tools/tidy.py build &
  local tidy=$!
  # shellcheck disable=SC2064  # the id is wanted now
  trap "kill $tidy 2>/dev/null || true" EXIT
  run_checks check lint architectures gpu-script ptx constant-time differential emulated embedded \
    promises integration fuzz asan
  say "Waiting for clang-tidy"
  trap - EXIT
  wait "$tidy" || die "clang-tidy failed; ./dev check tidy runs it alone"
  say "All checks passed"
}

dev_check() {
  if [[ $# -eq 0 ]]; then
    run_all_checks
  elif [[ $1 == --long ]]; then
    [[ $# -gt 1 ]] || die "--long needs a name; see ./dev help"
    run_checks long "${@:2}"
  else
    run_checks check "$@"
  fi
}
