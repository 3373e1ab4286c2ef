#!/usr/bin/env bash
# Builds programs of an unmodified llama.cpp, for the tests and the benchmark of the ggml backend.
# Usage: llama_cpp.sh SOURCE_FOLDER BUILD_FOLDER TARGET...
set -euo pipefail
source=$1 build=$2
shift 2

# The DSP does the heavy work, so little optimisation is needed, and the build is much shorter.
if [[ ! -e $build/build.ninja ]]; then
  cmake -S "$source" -B "$build" -G Ninja --log-level=ERROR -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_C_FLAGS_RELEASE='-O2 -DNDEBUG' -DCMAKE_CXX_FLAGS_RELEASE='-Og -DNDEBUG' -DBUILD_SHARED_LIBS=ON \
    -DGGML_BACKEND_DL=ON -DGGML_NATIVE=OFF -DGGML_CCACHE=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_SERVER=OFF \
    -DLLAMA_BUILD_APP=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_USE_PREBUILT_UI=OFF >/dev/null
fi
cmake --build "$build" --parallel "$(nproc)" --target ggml-cpu "$@" >&2
