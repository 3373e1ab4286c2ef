#!/usr/bin/env bash
# Packs a Windows build into an archive that runs wherever it is unpacked.
set -euo pipefail
(($# == 2)) || { echo "usage: windows_zip.sh BUILD_FOLDER ARCHIVE.zip" >&2 && exit 2; }
build=$1 archive=$(realpath --canonicalize-missing "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
name=$(basename "$archive" .zip)

cmake --install "$build" --prefix "$work/$name" >/dev/null
# zig links parts of these into every file.
zig=$(python -c 'import ziglang; print(ziglang.__path__[0])')
install -D --mode=644 "$zig/lib/libc/mingw/COPYING" "$work/$name/share/licenses/mingw-w64/COPYING"
install -D --mode=644 "$zig/lib/libcxx/LICENSE.TXT" "$work/$name/share/licenses/libc++/LICENSE.TXT"
install -D --mode=644 "$zig/LICENSE" "$work/$name/share/licenses/zig/LICENSE"

(cd "$work" && cmake -E tar cf archive.zip --format=zip "$name")
mkdir -p "$(dirname "$archive")"
mv "$work/archive.zip" "$archive"
