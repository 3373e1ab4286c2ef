#!/bin/sh
# Builds the package into build/, and compares its kernels. Any arguments go to CMake.
set -eu
cd "$(dirname "$0")"
if [ ! -e build/CMakeCache.txt ] && command -v ninja >/dev/null; then export CMAKE_GENERATOR="${CMAKE_GENERATOR:-Ninja}"; fi
cmake -S . -B build "$@"
cmake --build build
ctest --test-dir build --verbose
