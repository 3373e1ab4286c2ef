#!/usr/bin/env bash
# Classifies a cat with a pretrained ResNet-18, on the CPU and on the DSP. `./dev demo` runs it.
set -euo pipefail

staffa=$(realpath "${1:?usage: demo.sh STAFFA WORK_FOLDER}")
work=${2:?usage: demo.sh STAFFA WORK_FOLDER}
scripts=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
mkdir -p "$work"
cd "$work"

# Shows a command, so that it can be typed again, and runs it.
staffa() {
  printf '\n$ staffa %s\n' "$*"
  "$staffa" "$@"
}

echo "Downloading timm/resnet18.a1_in1k, and writing it as $work/resnet18.onnx"
python "$scripts/make_model.py" resnet18 resnet18.onnx
python "$scripts/make_samples.py" .

staffa quantize resnet18.onnx --calibration calibration -o resnet18.stf \
  --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375 --fit crop
staffa run resnet18.stf cat.png --labels labels.txt --runtime cpu -o cpu
staffa run resnet18.stf cat.png --labels labels.txt --runtime dsp -o dsp

printf '\n$ cmp cpu/cat.npz dsp/cat.npz\n'
cmp cpu/cat.npz dsp/cat.npz
echo "The CPU's and the DSP's bytes are equal."

staffa bench resnet18.stf cat.png --runtime dsp | grep -E '^$|^\$|^  (MAC|DSP)'
