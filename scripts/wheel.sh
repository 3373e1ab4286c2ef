#!/usr/bin/env bash
# Makes one manylinux wheel for Python 3.11 and every later version. `./dev package` installs what it needs.
#
# nanobind has the stable ABI only from 3.12 on. The wheel therefore holds a second module, for 3.11 alone, which
# that version prefers by its name. Headers of x86-64 serve AArch64 too: Python's ABI is the same on both.
set -euo pipefail
(($# == 2)) || { echo "usage: wheel.sh x86_64|aarch64 FOLDER" >&2 && exit 2; }
arch=$1 folder=$2
source_root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for version in 3.12 3.11; do
  CC="" CXX="" _PYTHON_HOST_PLATFORM=linux-$arch SETUPTOOLS_EXT_SUFFIX=.cpython-${version/./}-$arch-linux-gnu.so PYTHONCOERCECLOCALE=0 \
    "$STAFFA_TOOLCHAINS/python-$version/bin/python" -m pip wheel --quiet --disable-pip-version-check --no-deps \
    --no-build-isolation "$source_root" --wheel-dir "$work/$version" -C "build-dir=build-wheel-$arch/$version" \
    -C "cmake.define.CMAKE_TOOLCHAIN_FILE=$source_root/cmake/toolchains/manylinux.cmake" \
    -C "cmake.define.STAFFA_TARGET=$arch" -C cmake.define.STAFFA_ALL_DSP=ON \
    -C "cmake.define.STAFFA_WARNINGS_AS_ERRORS=${STAFFA_WARNINGS_AS_ERRORS:-OFF}"
  wheel unpack --dest "$work/$version" "$work/$version"/*.whl >/dev/null
done

tree=$(echo "$work"/3.12/staffa-*/)
cp "$work"/3.11/staffa-*/staffa/_native.*.so "$tree/staffa/"
# A build goes on without these, but a release must not.
for part in lib/libstaffa_ort.so lib/staffa/libstaffa_skel_v81.so; do
  [[ -e $tree/staffa/$part ]] || { echo "wheel.sh: $part was not built" >&2 && exit 1; }
done
sed -i "s/^Tag: .*/Tag: cp311-abi3-manylinux_2_28_$arch/" "$tree"/staffa-*.dist-info/WHEEL
wheel pack --dest-dir "$work" "$tree" >/dev/null

# Every library that it needs is inside, so there is nothing to repair, and auditwheel only judges it.
made=$(echo "$work"/*.whl)
verdict=$(auditwheel show "$made" 2>/dev/null | tr '\n' ' ')
if [[ ! $verdict =~ following\ +platform\ +tag:\ +\"manylinux_2_([0-9]+)_$arch\" ]] || ((BASH_REMATCH[1] > 28)); then
  echo "wheel.sh: auditwheel does not accept it as manylinux_2_28: $verdict" >&2
  exit 1
fi
mkdir -p "$folder"
rm -f "$folder"/staffa-*_"$arch".whl
mv "$made" "$folder/"
echo "$folder/${made##*/}"
