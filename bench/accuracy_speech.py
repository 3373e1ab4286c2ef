"""Speech for the accuracy benchmark. Calibration, test and the two parts for tuning share no recording."""

import wave
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from scipy.signal import resample_poly  # type: ignore[import-untyped]

from bench.accuracy_data import IS_TUNING
from bench.cpu_models import Feeds
from bench.downloads import debian_files

RATE = 16000
STEP, CONTEXT = 512, 64
LONGEST_UTTERANCE = 4 * RATE
# Neighbouring steps are much alike, so only some are kept, and the samples cover more recordings.
STEPS_APART = 5
# Asterisk's prompts have one speaker in each language, at 8 kHz. PocketSphinx's recordings are at 16 kHz.
PACKAGES = {
    **{
        f"asterisk-core-sounds-{language}-wav": "asterisk/sounds/*/[cv]*-*.wav"
        for language in ("en", "fr", "it", "ru")
    },
    "pocketsphinx-testdata": "pocketsphinx/test/data/*/*.wav",
}


def recordings(package: str, is_test: bool) -> list[Path]:
    """A random quarter of them, leaving out the shortest, some of which are beeps."""
    paths = sorted(
        path for path in debian_files(package).glob(PACKAGES[package]) if path.stat().st_size > 16000
    )
    quarter = 2 * int(IS_TUNING) + int(is_test)
    return [paths[index] for index in np.random.default_rng(0).permutation(len(paths))[quarter::4]]


def read_recording(path: Path) -> Any:
    with wave.open(str(path)) as file:
        sound = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        return resample_poly(sound, RATE, file.getframerate())


def noise(rng: np.random.Generator, length: int) -> Any:
    """Of unit power, and between white and brown."""
    spectrum = np.fft.rfft(rng.standard_normal(length))
    hertz = np.maximum(np.fft.rfftfreq(length, 1 / RATE), 50)
    sound = np.fft.irfft(spectrum / hertz ** rng.uniform(0, 1), length)
    return sound / sound.std()


def streams(is_test: bool) -> Iterator[Any]:
    """An utterance between two pauses, at a random level, with noise 5 to 40 dB below it."""
    rng = np.random.default_rng([8, int(IS_TUNING), int(is_test)])
    for speaker in cycle([cycle(recordings(package, is_test)) for package in PACKAGES]):
        speech = read_recording(next(speaker))[:LONGEST_UTTERANCE]
        speech *= 10 ** (rng.uniform(-24, -3) / 20) / np.abs(speech).max()
        sound = np.pad(speech, (RATE * rng.uniform(0.3, 1.5, 2)).astype(int))
        sound += noise(rng, len(sound)) * speech.std() * 10 ** (-rng.uniform(5, 40) / 20)
        yield sound.clip(-1, 1).astype(np.float32)


def detector_steps(model: str, is_test: bool) -> Iterator[Feeds]:
    """Silero VAD's inputs, each with the state that the float32 model had reached by that step."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    for number, stream in enumerate(streams(is_test)):
        sound = np.pad(stream, (CONTEXT, 0))
        state = np.zeros((2, 1, 128), np.float32)
        for step in range(len(stream) // STEP):
            window = sound[None, step * STEP : (step + 1) * STEP + CONTEXT]
            feeds = {"input": window, "state": state, "sr": np.array(RATE, np.int64)}
            if (number + step) % STEPS_APART == 0:
                yield feeds
            _, state = session.run(None, feeds)
