# shellcheck shell=bash
# Installs the compilers of the other platforms, and the pinned sources that they build. `dev` sources it after setup.sh.

export STAFFA_TOOLCHAINS=${cache:?}
# zig compiles its C and C++ libraries once for each target, which takes minutes.
export ZIG_GLOBAL_CACHE_DIR=$cache/zig ZIG_LOCAL_CACHE_DIR=$cache/zig

fill_sources() {
  export STAFFA_SOURCES=${STAFFA_SOURCES:-$cache/sources}
  install_packages ca-certificates cmake
  mkdir -p "$STAFFA_SOURCES"
  flock "$STAFFA_SOURCES" cmake -P cmake/fill_sources.cmake >&2
}

# set_up_gcc ARCH: conda-forge's GCC, with the headers and libraries of glibc 2.28.
set_up_gcc() {
  local platform=linux-64 version=14
  [[ $1 == x86_64 ]] || platform=linux-aarch64 version=15
  create_conda_prefix "$cache/gcc-$1" "GCC for $1" "gxx_impl_$platform=$version" "sysroot_$platform=2.28"
  # It would write its own prefix into every file's search path.
  find "$cache/gcc-$1/lib/gcc" -name specs -exec sed -i 's/ *%{!static:-rpath [^}]*}//' {} +
  fill_sources
}

# write_tool FILE COMMAND: leaves an unchanged script alone, since ccache knows a compiler by its file's date.
write_tool() {
  local text=$'#!/bin/sh\n'"exec $2 \"\$@\""
  [[ $(cat "$1" 2>/dev/null) != "$text" ]] || return 0
  echo "$text" >"$1"
  chmod +x "$1"
}

# set_up_zig TARGET
set_up_zig() {
  set_up_python ports
  local zig tools=$cache/zig/$1
  zig=$(python -c 'import shlex, ziglang; print(shlex.quote(ziglang.__path__[0] + "/zig"))')
  mkdir -p "$cache/zig"
  # Unlike clang, zig adds debugging information and checks for undefined behaviour unasked.
  local flags="-target $1 -g0 -fno-sanitize=undefined"
  write_tool "$tools-clang" "$zig cc $flags"
  write_tool "$tools-clang++" "$zig c++ $flags"
  for tool in ar ranlib rc; do write_tool "$tools-$tool" "$zig $tool"; done
  fill_sources
}

set_up_wine() {
  install_packages wine wine64
  export WINEPREFIX=$cache/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree=;mshtml="
  [[ ! -e $WINEPREFIX/.complete ]] || return 0
  say "Making a prefix for wine in $WINEPREFIX"
  /usr/lib/wine/wine64 wineboot --init >&2
  /usr/lib/wine/wineserver --wait
  touch "$WINEPREFIX/.complete"
}

# install_for_windows VARIABLE REQUIREMENT: unpacks a wheel for Windows, and names its folder in VARIABLE.
install_for_windows() {
  local folder=$cache/windows/${2/==/-}
  export "$1=$folder"
  [[ -d $folder ]] || pip install --quiet --disable-pip-version-check --no-deps --no-compile --only-binary=:all: \
    --platform win_amd64 --target "$folder" "$2" >&2
}

# A wheel's modules are compiled against these.
set_up_wheel_pythons() {
  for version in 3.11 3.12; do
    create_conda_prefix "$cache/python-$version" "Python $version" "python=$version" pip
    "$cache/python-$version/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
      'scikit-build-core>=0.10' 'nanobind>=2.4' >&2
  done
}

# Debian 12 with Python, pip and QEMU, and no compiler or development package.
set_up_bare_system() {
  export STAFFA_TEST_BARE_SYSTEM=$cache/bare-debian
  [[ ! -e $STAFFA_TEST_BARE_SYSTEM/.complete ]] || return 0
  ((EUID == 0)) || die "making a bare system to install the wheel on needs root"
  install_packages debootstrap
  say "Installing a bare Debian into $STAFFA_TEST_BARE_SYSTEM"
  rm -rf "$STAFFA_TEST_BARE_SYSTEM"
  debootstrap --variant=minbase --include=python3-venv,qemu-user bookworm "$STAFFA_TEST_BARE_SYSTEM" >/dev/null
  touch "$STAFFA_TEST_BARE_SYSTEM/.complete"
}
