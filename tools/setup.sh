# Installing what is missing, and building. Sourced by ./dev, in the project's root.

TOOLS=$PWD/build/tools
BIN=$PWD/build/bin
ALL_GPUS="75;80;90;100;120"

BUILD_PACKAGES=(
  build-essential ca-certificates ccache cmake ninja-build pkg-config python3 python3-venv
  libabsl-dev libarchive-dev libbenchmark-dev libboost-context-dev libbz2-dev libcli11-dev liblzma-dev libzstd-dev
  libcurl4-openssl-dev libgmock-dev libgrpc++-dev libgtest-dev libjemalloc-dev
  libprotobuf-dev libjs-chart.js libp11-kit-dev libssl-dev libtomlplusplus-dev nlohmann-json3-dev
  prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc zlib1g-dev
)

say() { printf '\n==> %s\n' "$*" >&2; }

die() {
  printf 'dev: %s\n' "$*" >&2
  exit 1
}

as_root() {
  if [[ $EUID -eq 0 ]]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "installing packages needs root or sudo"
  fi
}

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian, so these are taken to be installed: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null | sort -u | head -1) == installed ]] ||
      missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  say "Installing with apt: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}" >/dev/null
}

# need_python GROUP installs tools/requirements/GROUP.txt into a virtual environment.
need_python() {
  local list=tools/requirements/$1.txt stamp=$TOOLS/venv/$1.installed
  cmp -s "$list" "$stamp" && return
  say "Installing with pip, under build/: $(grep -v '^#' "$list" | xargs)"
  [[ -x $TOOLS/venv/bin/pip ]] || python3 -m venv "$TOOLS/venv"
  "$TOOLS/venv/bin/pip" install --quiet --disable-pip-version-check -r "$list"
  cp "$list" "$stamp"
}

# NVIDIA's wheels, which have nvcc and the disassembler. Sets CUDA_WHEELS to their folder.
need_cuda_wheels() {
  need_python cuda
  CUDA_WHEELS=$(echo "$TOOLS"/venv/lib/python3*/site-packages/nvidia/cu13)
  ln -sfn lib "$CUDA_WHEELS/lib64"
  ln -sfn libcudart.so.13 "$CUDA_WHEELS/lib/libcudart.so"
}

# Sets NVCC: the system's if it knows C++20, or else NVIDIA's wheel.
need_nvcc() {
  NVCC=$(PATH=$PATH:/usr/local/cuda/bin command -v nvcc || true)
  [[ -n $NVCC && $("$NVCC" --help) == *c++20* ]] && return
  need_cuda_wheels
  NVCC=$CUDA_WHEELS/bin/nvcc
}

# The architectures of this machine's GPUs, or else the H100's.
local_gpus() {
  local found
  found=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
    tr -d . | grep -E '^[0-9]+$' | sort -nu | paste -sd ';' || true)
  echo "${found:-90}"
}

quietly() {
  local output
  output=$("$@" 2>&1) && return
  printf '%s\n' "$output" >&2
  return 1
}

# configure PRESET [OPTION...]
configure() {
  need_packages "${BUILD_PACKAGES[@]}"
  quietly cmake --preset "$@" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
}

# compile FOLDER [TARGET...]
compile() {
  say "Building in $1"
  cmake --build "$1" --parallel "$(nproc)" --target "${@:2}"
}

# configure_release [ARCHITECTURES]. Without them it keeps those of the last build, if there is one.
configure_release() {
  need_packages "${BUILD_PACKAGES[@]}"
  need_nvcc
  local gpus=${1:-}
  [[ -n $gpus || -f build/build.ninja ]] || gpus=$(local_gpus)
  configure release -DSIGMILL_CUDA=ON -DSIGMILL_BENCHMARKS=ON -DSIGMILL_STATIC_GRPC=ON \
    "-DCMAKE_CUDA_COMPILER=$NVCC" ${gpus:+"-DSIGMILL_CUDA_ARCHITECTURES=$gpus"} "${@:2}"
}

dev_build() {
  configure_release "$ALL_GPUS"
  compile build sigmill sigmill-simt sigmill-modules
  say "Built build/bin/sigmill, build/bin/sigmill-simt, and the C library and its modules in build/lib"
}

dev_package() {
  need_packages file
  build_portable
  compile build sigmill sigmill-client sigmill-local sigmill-modules
  rm -rf build/dist
  (umask 022 && quietly cpack --config build/CPackConfig.cmake -D CPACK_CMAKE_GENERATOR=Ninja)
  rm -rf build/dist/_CPack_Packages
  say "Made $(echo build/dist/*)"
}
