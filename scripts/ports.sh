# shellcheck shell=bash
# Builds, packs and tests Staffa for other platforms. `dev` sources it.

build_aarch64() {
  set_up_build
  set_up_gcc aarch64
  export STAFFA_AARCH64_SYSROOT=${cache:?}/gcc-aarch64/aarch64-conda-linux-gnu/sysroot
  build aarch64
}

make_bundle() {
  # A skel is the same for every host.
  all_dsp=ON build release staffa_skels
  build_aarch64
  local bundle=build/staffa-aarch64-linux.tar.gz
  scripts/bundle.sh build-aarch64 build/lib/staffa "$bundle"
  say "Wrote $bundle"
}

# make_wheel ARCH
make_wheel() {
  set_up_build
  set_up_gcc "$1"
  set_up_python ports
  set_up_wheel_pythons
  say "Building the wheel for $1"
  local wheel
  wheel=$(scripts/wheel.sh "$1" build/dist)
  say "Wrote $wheel"
}

# build_windows x86_64|arm64
build_windows() {
  set_up_build
  set_up_zig "${1/arm64/aarch64}-windows-gnu"
  all_dsp=ON build "windows-$1"
}

make_windows_zip() {
  build_windows "$1"
  scripts/windows_zip.sh "build-windows-$1" "build/dist/staffa-windows-$1.zip"
  say "Wrote build/dist/staffa-windows-$1.zip"
}

make_aar() {
  [[ -e ${ANDROID_NDK_HOME:-}/build/cmake/android.toolchain.cmake ]] ||
    die "name the folder of Android's NDK in ANDROID_NDK_HOME; see docs/android.md"
  set_up_build
  set_up_java
  all_dsp=ON build android
  local prefix=build/dist/staffa-android
  rm -rf "$prefix"
  cmake --install build-android --strip --prefix "$prefix" >/dev/null
  scripts/aar.sh "$prefix" build/dist/staffa.aar
  say "Wrote build/dist/staffa.aar, and the commands into $prefix"
}

make_package() {
  case $1 in
    aarch64-linux) make_bundle ;;
    wheel) make_wheel x86_64 ;;
    wheel-aarch64) make_wheel aarch64 ;;
    windows-x86_64 | windows-arm64) make_windows_zip "${1#windows-}" ;;
    android) make_aar ;;
    *) die "the targets are wheel, wheel-aarch64, aarch64-linux, windows-x86_64, windows-arm64 and android" ;;
  esac
}

set_up_windows_tests() {
  set_up_wine
  install_for_windows STAFFA_TEST_WINDOWS_ORT onnxruntime==1.26.0
  make_windows_zip x86_64
}

set_up_port_tests() {
  set_up_windows_tests
  # Microsoft's own package of .NET, which runs the C# example.
  install_for_windows STAFFA_TEST_WINDOWS_DOTNET dotnetcore2==3.1.23
  make_windows_zip arm64
  make_wheel x86_64
  make_wheel aarch64
  set_up_bare_system
  for version in 3.11 3.12; do
    create_conda_prefix "$cache/python-$version-aarch64" "Python $version for AArch64" --platform linux-aarch64 --no-pyc "python=$version"
  done
  install_packages libc6-arm64-cross
  export STAFFA_AARCH64_SYSROOT=$cache/gcc-aarch64/aarch64-conda-linux-gnu/sysroot
  set_up_zig aarch64-linux-gnu.2.28
  build libcxx
}
