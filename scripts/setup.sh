# shellcheck shell=bash
# Installs what `dev` needs and the machine lacks. `dev` sources it from the repository's root.

cache=${STAFFA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/staffa}
export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache}
# With relative paths, checkouts in different folders share their cached objects.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
export STAFFA_DOWNLOADS=$cache/downloads

say() { printf '==> %s\n' "$*" >&2; }
die() {
  printf 'dev: %s\n' "$*" >&2
  exit 1
}

apt_get() {
  local sudo=()
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "installing packages needs root or sudo: apt-get $*"
    sudo=(sudo)
  fi
  # Two runs of dev take turns, since not all of apt's locks are waited for.
  mkdir -p "$cache"
  flock "$cache/apt.lock" "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 -qq "$@" </dev/null >&2
}

update_package_lists() {
  # A broken third-party source must not stop us; a missing package fails its install.
  [[ -n ${lists_updated:-} ]] || apt_get update || true
  lists_updated=1
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]; }

# Elsewhere than on Debian and Ubuntu the packages are the user's to install, and CMake names what it lacks.
has_apt() { command -v apt-get >/dev/null; }

install_packages() {
  has_apt || return 0
  local missing=() package
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]} > 0)) || return 0
  say "Installing ${missing[*]}"
  update_package_lists
  apt_get install -y --no-install-recommends "${missing[@]}"
}

# install_llvm_tools NAME...: with the distribution's newest version in place of each @. Figures are measured with 22.
install_llvm_tools() {
  has_apt || return 0
  local version
  for version in 22 21 20 19; do
    is_installed "clang-$version" || update_package_lists
    if is_installed "clang-$version" || apt-cache show "clang-$version" >/dev/null 2>&1; then
      install_packages "${@/@/$version}"
      return
    fi
  done
  say "This distribution has no clang 19 or later, so the DSP library will not be built"
}

set_up_build() {
  install_packages ca-certificates g++ cmake ninja-build ccache qemu-user python3-venv python3-dev \
    flatbuffers-compiler libflatbuffers-dev libhwy-dev libprotozero-dev libxxhash-dev libgtest-dev \
    libgmock-dev libcli11-dev libfmt-dev nlohmann-json3-dev rapidjson-dev libjpeg-dev libpng-dev libexif-dev libminizip-dev \
    libstb-dev opencl-c-headers ocl-icd-libopencl1
  install_llvm_tools clang-@ lld-@
}

# set_up_python NAME: installs requirements/NAME.txt into an environment outside the checkout.
set_up_python() {
  local venv=$cache/venv
  local stamp=$venv/.installed-$1 wanted
  wanted=$(cat requirements/*.txt)
  if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then python3 -m venv --clear "$venv"; fi
  if [[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]]; then
    say "Installing Python packages into $venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "requirements/$1.txt" >&2
    echo "$wanted" >"$stamp"
  fi
  export PATH=$venv/bin:$PATH
}

# create_conda_prefix PREFIX WHAT ARGUMENT...
create_conda_prefix() {
  [[ ! -e $1/.complete ]] || return 0
  command -v micromamba >/dev/null || die "installing $2 needs micromamba: see https://mamba.readthedocs.io"
  say "Installing $2 into $1"
  rm -rf "$1"
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:3}" >&2
  touch "$1/.complete"
}

# install_conda VARIABLE NAME WHAT PACKAGE...: names a prefix with these packages in VARIABLE, unless that is set.
install_conda() {
  [[ -z ${!1:-} ]] || return 0
  export "$1=$cache/$2"
  create_conda_prefix "$cache/$2" "$3 (or name its prefix in $1)" "${@:4}"
}

# PoCL has no half arithmetic, and Intel's OpenCL for CPUs has. It is proprietary, and serves only the tests.
set_up_half_opencl() {
  install_conda STAFFA_TEST_HALF_OPENCL intel-opencl "an OpenCL driver with cl_khr_fp16" intel-opencl-rt
}

# Later versions no longer run every operator that MNN's first quantiser wrote.
set_up_old_mnn() {
  export STAFFA_TEST_OLD_MNN=$cache/mnn-3.0.0
  (
    flock 9
    [[ -e $STAFFA_TEST_OLD_MNN/MNN ]] ||
      pip install --quiet --disable-pip-version-check --no-deps --target "$STAFFA_TEST_OLD_MNN" MNN==3.0.0 >&2
  ) 9>"$STAFFA_TEST_OLD_MNN.lock"
}

# Later builds of PyTorch lack Caffe2's operators.
set_up_caffe2() {
  install_conda STAFFA_TEST_CAFFE2 caffe2 "a Python with Caffe2" \
    'pytorch=1.10.2=cpu*' python=3.9 'numpy<1.24' 'protobuf<3.21' future six mkl-include
}
