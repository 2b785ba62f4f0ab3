# The checks of the two promises in docs/compatibility.md. Sourced by ./dev.

# Each release has a folder of fixtures there, named by its commit.
RELEASES=$(basename -a tests/promises/released/*/)

# need_release COMMIT builds that commit without CUDA, and installs it with its C++ examples. Sets
# RELEASED to its folder, which has source/, build/, prefix/ and examples/.
need_release() {
  RELEASED=$PWD/build/released/$1
  [[ -f $RELEASED/examples/sign_here ]] && return
  need_packages git
  git cat-file -e "$1^{commit}" || die "this needs a clone that has the commit $1"
  mkdir -p "$RELEASED/source"
  git archive "$1" | tar -x -C "$RELEASED/source"
  # shellcheck disable=SC1091  # it may need packages that today's code does not
  (source "$RELEASED/source/tools/setup.sh" && need_packages "${BUILD_PACKAGES[@]}")
  quietly cmake -S "$RELEASED/source" -B "$RELEASED/build" --preset release -DSIGMILL_CUDA=OFF \
    -DSIGMILL_TESTS=OFF -DSIGMILL_BENCHMARKS=ON -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
  compile "$RELEASED/build" sigmill sigmill-client sigmill-local
  [[ ! -d $RELEASED/source/sdk/pkcs11 ]] || compile "$RELEASED/build" sigmill-modules
  quietly cmake --install "$RELEASED/build" --prefix "$RELEASED/prefix"
  quietly cmake -G Ninja -S "$RELEASED/source/examples/cpp" -B "$RELEASED/examples" \
    "-DCMAKE_PREFIX_PATH=$RELEASED/prefix" -DCMAKE_SKIP_RPATH=ON
  compile "$RELEASED/examples" all
}

need_buf() { need_conda buf buf; }

# Installs today's program and libraries under build/, and sets SIGMILL_PREFIX.
install_here() {
  configure_release
  compile build sigmill sigmill-client sigmill-local sigmill-modules
  export SIGMILL_PREFIX=$PWD/build/prefix
  rm -rf "$SIGMILL_PREFIX"
  quietly cmake --install build --prefix "$SIGMILL_PREFIX"
}

check_promises() {
  need_buf
  install_here
  run_pytest tests/promises
}

# The fixtures are first held to the release that wrote them.
long_released() {
  local release
  need_buf
  for release in $RELEASES; do
    need_release "$release"
    SIGMILL_PREFIX=$RELEASED/prefix SIGMILL_BIN=$RELEASED/prefix/bin run_pytest tests/promises -k "$release"
  done
  install_here
  run_pytest tests/promises/across.py
}

dev_record_release() {
  local folder=$PWD/tests/promises/released/${1:-}
  [[ $# -eq 1 && -f $folder/stored/sigmill.toml && ! -e $folder/stored/keys ]] ||
    die "give a commit whose folder in tests/promises/released has the inputs alone; see docs/compatibility.md"
  need_release "$1"
  need_buf
  need_packages strace
  "$TOOLS/buf/bin/buf" build --exclude-source-info "$RELEASED/source/proto" --output "$folder/protos.binpb"
  SIGMILL_RELEASE=$1 SIGMILL_PREFIX=$RELEASED/prefix SIGMILL_BIN=$RELEASED/prefix/bin \
    run_pytest tests/promises/record.py
}
