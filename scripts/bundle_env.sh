# shellcheck shell=sh
# Source this to use the bundle where it lies: `. ./env.sh`. Shells other than Bash must be in its folder.

# shellcheck disable=SC3028,SC2128
staffa_home=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE:-./env.sh}")" && pwd)
if [ ! -e "$staffa_home/lib/libstaffa.so" ]; then
  echo "env.sh: change into the bundle's folder first" >&2
  return 1
fi
export PATH="$staffa_home/bin:$PATH"
export LD_LIBRARY_PATH="$staffa_home/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
# FastRPC parts its folders with ';', and reads only the second variable when both are set.
export ADSP_LIBRARY_PATH="$staffa_home/lib/staffa${ADSP_LIBRARY_PATH:+;$ADSP_LIBRARY_PATH}"
if [ -n "${DSP_LIBRARY_PATH:-}" ]; then export DSP_LIBRARY_PATH="$staffa_home/lib/staffa;$DSP_LIBRARY_PATH"; fi
unset staffa_home
