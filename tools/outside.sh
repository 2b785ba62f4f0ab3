# The outside programs that tests and benchmarks run, installed under build/. Sourced by ./dev.

# need_conda FOLDER PACKAGE... installs from conda-forge into build/tools/FOLDER.
need_conda() {
  local prefix=$TOOLS/$1 wanted=("${@:2}")
  [[ -f $prefix/installed && $(<"$prefix/installed") == "${wanted[*]}" ]] && return
  command -v micromamba >/dev/null ||
    die "this needs micromamba on the PATH, to install from conda-forge: ${wanted[*]}"
  say "Installing from conda-forge, under build/: ${wanted[*]}"
  quietly micromamba create --yes --prefix "$prefix" --channel conda-forge "${wanted[@]}"
  echo "${wanted[*]}" >"$prefix/installed"
}

# Programs that load the provider and the PKCS#11 module.
need_hosts() { need_conda hosts nginx 'p11-kit>=0.26' 'openssl>=3.5,<4'; }

# The linter, the type checker and the accessibility checker, in build/tools/javascript.
need_javascript() {
  if ! command -v npm >/dev/null || [[ $(node --version) < v20.19 ]]; then
    need_conda node 'nodejs>=22'
    PATH=$TOOLS/node/bin:$PATH
  fi
  mkdir -p "$TOOLS/javascript"
  cp tools/javascript/eslint.config.js "$TOOLS/javascript"
  cmp -s tools/javascript/package.json "$TOOLS/javascript/installed" && return
  say "Installing with npm, under build/: the packages of tools/javascript"
  cp tools/javascript/package.json "$TOOLS/javascript"
  quietly npm install --prefix "$TOOLS/javascript" --ignore-scripts --no-audit --no-fund
  cp tools/javascript/package.json "$TOOLS/javascript/installed"
}

# Debian's servers are only unpacked, into build/tools/debian, since installing would start them.
need_unpacked() {
  local package folder=$TOOLS/debian
  mkdir -p "$folder"
  for package; do
    [[ -d $folder/usr/share/doc/$package ]] && continue
    say "Unpacking under build/: $package"
    apt-cache show "$package" >/dev/null 2>&1 || as_root apt-get update -qq
    (cd "$folder" && quietly apt-get download "$package" && dpkg-deb --extract "$package"_*.deb .)
  done
}

# fetch_go VERSION prints the folder of that toolchain's programs.
fetch_go() {
  local module
  module=golang.org/toolchain@v0.0.1-go$1.linux-$(go env GOARCH)
  (cd "$TOOLS" && go mod download "$module")
  chmod -R u+x "$GOMODCACHE/$module/bin" "$GOMODCACHE/$module/pkg/tool"
  echo "$GOMODCACHE/$module/bin"
}

# Before 1.21 Go does not fetch the toolchain that a module asks for, so this does. A second one,
# which has crypto/mldsa, goes in $TOOLS/newer-go.
need_go() {
  command -v go >/dev/null || need_packages golang-go
  export GOMODCACHE=$TOOLS/go GOFLAGS="-modcacherw -buildvcs=false"
  local programs
  if [[ $(go env GOVERSION) =~ ^go1\.(1[0-9]|20)(\.|$) ]]; then
    programs=$(fetch_go 1.26.8)
    PATH=$programs:$PATH
  fi
  [[ ! -x $TOOLS/newer-go/go ]] || return 0
  programs=$(fetch_go 1.27.0)
  ln -sfn "$programs" "$TOOLS/newer-go"
}

# The Go example, and CIRCL's command.
need_go_programs() {
  need_go
  say "Building the Go example and CIRCL's command under build/"
  (cd examples/go && go build -o "$TOOLS/bin/example")
  (cd tests/integration/circl && go build -o "$TOOLS/bin/circl")
}

# The program that needs only the C library, for every GPU. It takes Debian's source of prometheus-cpp,
# by lists of sources that stay under build/.
build_portable() {
  local folder=$TOOLS/source
  local apt=(apt-get -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder/cache")
  need_packages dpkg-dev
  if [[ ! -d $folder/prometheus-cpp ]]; then
    say "Fetching under build/: Debian's source of prometheus-cpp"
    mkdir -p "$folder"/{lists/partial,cache}
    # shellcheck disable=SC2016  # those are apt's
    apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
      'Identifier: Packages' | sort -u >"$folder/sources.list"
    (cd "$folder" && quietly "${apt[@]}" update && quietly "${apt[@]}" source prometheus-cpp)
    mv "$folder"/prometheus-cpp-*/ "$folder/prometheus-cpp"
  fi
  configure_release "$ALL_GPUS" "-DSIGMILL_PROMETHEUS_SOURCE=$folder/prometheus-cpp"
  compile build sigmill-portable
}
