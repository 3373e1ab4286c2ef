#!/usr/bin/env bash
# Unpacks Debian's AArch64 builds of Staffa's libraries into a folder, for the cross build.
# It keeps its own apt state, so the machine's packages and architectures stay as they are.
set -euo pipefail

sysroot=${1:?usage: aarch64_sysroot.sh FOLDER}
packages=(libhwy-dev libhwy1 libgtest-dev libgmock-dev libpng-dev libpng16-16 libjpeg62-turbo-dev
  libjpeg62-turbo libexif-dev libexif12 libminizip-dev libminizip1 zlib1g-dev zlib1g)

[[ $(cat "$sysroot/.packages" 2>/dev/null) == "${packages[*]}" ]] && exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/cache" "$work/debs"
touch "$work/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
  -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work/cache")
# A third-party source without arm64 packages may fail; the download below is what counts.
"${apt[@]}" update || true
(cd "$work/debs" && "${apt[@]}" download "${packages[@]}")

mkdir -p "$sysroot"
for deb in "$work"/debs/*.deb; do dpkg-deb -x "$deb" "$sysroot"; done
# Absolute links would lead out of the folder.
find "$sysroot" -type l -lname '/*' | while read -r link; do
  target=$(readlink "$link")
  [[ $target == "$sysroot"/* ]] || ln -sfn "$sysroot$target" "$link"
done
echo "${packages[*]}" >"$sysroot/.packages"
