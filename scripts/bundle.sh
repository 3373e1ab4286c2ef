#!/usr/bin/env bash
# Packs an AArch64 build into an archive that runs wherever it is unpacked. It needs only the system's C and C++
# libraries: Debian's builds of the others come along, with their licences.
set -euo pipefail
(($# == 4)) || { echo "usage: bundle.sh BUILD_FOLDER SYSROOT SKEL_FOLDER ARCHIVE.tar.gz" >&2 && exit 2; }
build=$1 sysroot=$2 skels=$3 archive=$4
source_root=$(dirname "${BASH_SOURCE[0]}")/..

work=$(mktemp -d)
trap 'rm -rf "$work" "$archive.partial"' EXIT
name=$(basename "$archive" .tar.gz)
home=$work/$name

cmake --install "$build" --strip --prefix "$home" >/dev/null
cp "$skels"/libstaffa_skel_v*.so "$home/lib/staffa/"
cp "$source_root/scripts/bundle_env.sh" "$home/env.sh"
cp "$source_root/LICENSE" "$home/"
for entry in libhwy1:libhwy.so.1 libpng16-16:libpng16.so.16 libjpeg62-turbo:libjpeg.so.62 libexif12:libexif.so.12 \
  libminizip1:libminizip.so.1 zlib1g:libz.so.1; do
  library=${entry#*:}
  cp --dereference "$(find "$sysroot" -name "$library" -print -quit)" "$home/lib/$library"
  install -D --mode=644 "$sysroot/usr/share/doc/${entry%:*}/copyright" "$home/share/licenses/${entry%:*}"
done

tar --create --gzip --owner=0 --group=0 --file "$archive.partial" --directory "$work" "$name"
mv "$archive.partial" "$archive"
