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

# install_llvm_tools NAME...: in the newest version that the distribution has. Figures are measured with 22.
install_llvm_tools() {
  has_apt || return 0
  local version
  for version in 22 21 20 19; do
    is_installed "clang-$version" || update_package_lists
    if is_installed "clang-$version" || apt-cache show "clang-$version" >/dev/null 2>&1; then
      install_packages "${@/%/-$version}"
      return
    fi
  done
  say "This distribution has no clang 19 or later, so the DSP library will not be built"
}

set_up_build() {
  install_packages ca-certificates g++ cmake ninja-build ccache qemu-user python3-venv python3-dev \
    flatbuffers-compiler libflatbuffers-dev libhwy-dev libprotozero-dev libxxhash-dev libgtest-dev \
    libgmock-dev libcli11-dev libfmt-dev nlohmann-json3-dev libjpeg-dev libpng-dev libexif-dev libminizip-dev \
    libstb-dev opencl-c-headers ocl-icd-libopencl1
  install_llvm_tools clang lld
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

# PoCL has no half arithmetic, and Intel's OpenCL for CPUs has. It is proprietary, and serves only the tests.
set_up_half_opencl() {
  [[ -z ${STAFFA_TEST_HALF_OPENCL:-} ]] || return 0
  local prefix=$cache/intel-opencl
  export STAFFA_TEST_HALF_OPENCL=$prefix
  [[ ! -d $prefix/etc/OpenCL/vendors ]] || return 0
  command -v micromamba >/dev/null ||
    die "the tests of gpu-fp16 need micromamba, or in STAFFA_TEST_HALF_OPENCL the prefix of a driver with cl_khr_fp16"
  say "Installing Intel's OpenCL into $prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge intel-opencl-rt >&2
}
