#!/usr/bin/env bash
# Packs an installation for Android, built with STAFFA_BUILD_JAVA, into a library that Gradle takes.
set -euo pipefail
(($# == 2)) || { echo "usage: aar.sh INSTALL_PREFIX OUTPUT.aar" >&2 && exit 2; }
prefix=$1 archive=$2
source_root=$(dirname "${BASH_SOURCE[0]}")/..
libraries=(libstaffa.so libstaffa_jni.so)

for part in "${libraries[@]/#/lib/}" share/java/staffa.jar share/licenses; do
  if [[ ! -e $prefix/$part ]]; then
    echo "aar.sh: $prefix has no $part; install a build that has STAFFA_BUILD_JAVA=ON there" >&2
    exit 1
  fi
done
# Only a library for glibc names versions of it.
if grep --quiet --text GLIBC_ "${libraries[@]/#/$prefix/lib/}"; then
  echo "aar.sh: warning: these libraries were not built with an NDK, so Android will not load them" >&2
fi

work=$(mktemp -d)
trap 'rm -rf "$work" "$archive.partial"' EXIT

for library in "${libraries[@]}"; do
  install -D --mode=644 "$prefix/lib/$library" "$work/jni/arm64-v8a/$library"
done
cp "$prefix/share/java/staffa.jar" "$work/classes.jar"
cp "$source_root"/java/android/{AndroidManifest.xml,proguard.txt} "$work/"
mkdir "$work/META-INF"
cp --recursive --dereference "$prefix/share/licenses" "$work/META-INF/licenses"

jar --create --no-manifest --file "$archive.partial" -C "$work" .
mv "$archive.partial" "$archive"
