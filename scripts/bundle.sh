#!/usr/bin/env bash
# Packs an AArch64 build into an archive that runs wherever it is unpacked. It needs only the system's C library.
set -euo pipefail
(($# == 3)) || { echo "usage: bundle.sh BUILD_FOLDER SKEL_FOLDER ARCHIVE.tar.gz" >&2 && exit 2; }
build=$1 skels=$2 archive=$3
source_root=$(dirname "${BASH_SOURCE[0]}")/..

work=$(mktemp -d)
trap 'rm -rf "$work" "$archive.partial"' EXIT
name=$(basename "$archive" .tar.gz)
home=$work/$name

cmake --install "$build" --strip --prefix "$home" >/dev/null
cp "$skels"/libstaffa_skel_v*.so "$home/lib/staffa/"
cp "$source_root/scripts/bundle_env.sh" "$home/env.sh"
cp "$source_root/LICENSE" "$home/"

tar --create --gzip --owner=0 --group=0 --file "$archive.partial" --directory "$work" "$name"
mv "$archive.partial" "$archive"
