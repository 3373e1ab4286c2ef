"""Speech to text with Whisper, by the commands of the example's README."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.package, pytest.mark.download, pytest.mark.slow]

ROOT = Path(__file__).resolve().parent.parent
# Whisper-tiny mishears much of what espeak-ng says. In transformers it gets this sentence right.
SENTENCE = "I would like a cup of coffee and a glass of water."


def example(name, *arguments, status=0):
    command = [sys.executable, "-m", f"examples.speech.{name}", *arguments]
    result = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return result


def test_it_writes_down_a_sentence_on_the_cpu_and_on_the_dsp(tmp_path, monkeypatch):
    from bench.speech import CALIBRATION, speak, spoken, words_of

    monkeypatch.chdir(tmp_path)
    example("export", "whisper")
    speak(SENTENCE, Path("sound.wav"))
    assert words_of(example("transcribe", "whisper", "sound.wav").stdout) == words_of(SENTENCE)

    subprocess.run(["sox", "sound.wav", "-r", "44100", "-c", "2", "-b", "24", "stereo.wav"], check=True)
    assert words_of(example("transcribe", "whisper", "stereo.wav").stdout) == words_of(SENTENCE)
    subprocess.run(["sox", "sound.wav", "long.wav", "pad", "0", "30"], check=True)
    assert "Whisper takes up to 30 s" in example("transcribe", "whisper", "long.wav", status=1).stderr

    assert "Meets the target" in example("quantize", "whisper", *spoken("sentence", CALIBRATION)).stdout
    on_dsp = example("transcribe", "whisper", "sound.wav", "dsp")
    assert "under QEMU" in on_dsp.stderr
    assert words_of(on_dsp.stdout) == words_of(SENTENCE)
