"""Voice activity on a WAV file."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.voice_sound import RATE, speech_and_pauses, spoken, write_wav

pytestmark = pytest.mark.package

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "voice" / "activity.py"


@pytest.fixture
def activity(outside_data, tmp_path):
    model = outside_data / "models" / "silero_vad" / "silero_vad_16k_op15.onnx"
    return lambda *files: subprocess.run(
        [sys.executable, EXAMPLE, model, *files], cwd=tmp_path, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("calibration", [[], ["calibration.wav"]], ids=["cpu", "dsp"])
def test_it_finds_each_utterance(activity, tmp_path, calibration):
    sound = np.random.default_rng(0).normal(0, 0.002, 8 * RATE)
    due = []
    for start, text in ((1.0, "is anybody there"), (4.5, "open the window")):
        speech = np.trim_zeros(np.round(0.3 * spoken(text), 3))
        sound[int(start * RATE) :][: len(speech)] += speech
        due.append([start, start + len(speech) / RATE])
    write_wav(tmp_path / "sound.wav", sound)
    write_wav(tmp_path / "calibration.wav", speech_and_pauses(1, 15))
    result = activity("sound.wav", *calibration)
    assert result.returncode == 0, result.stderr
    assert ("under QEMU" in result.stderr) == bool(calibration)
    np.testing.assert_allclose(np.loadtxt(result.stdout.splitlines()), due, atol=0.2)


def test_it_says_what_is_wrong_with_a_file(activity, tmp_path):
    subprocess.run(["espeak-ng", "-w", tmp_path / "fast.wav", "hello"], check=True)
    (tmp_path / "text.wav").write_text("This is no sound at all.")
    assert "fast.wav: it must be mono, 16-bit and 16 kHz" in activity("fast.wav").stderr
    assert activity("text.wav").stderr == "file does not start with RIFF id\n"
