"""Synthetic speech between pauses, for voice detectors. The seed chooses words, voices and noise."""

import subprocess
import wave
from pathlib import Path
from typing import Any

import numpy as np

RATE = 16000
STEP, CONTEXT = 512, 64
VOICES = ["en-us", "en-gb", "en-us+f3", "de", "fr+f2", "es+m3", "it+f4", "en-gb-scotland+m5"]
WORDS = (
    "after again always answer before bridge carry children country evening family garden happen island "
    "journey kitchen letter morning mountain nothing number open people picture question river seven "
    "station summer table together travel under village water weather window yellow"
)


def spoken(text: str, voice: str = "en-us", speed: int = 160) -> Any:
    """At RATE, with a peak of 1."""
    speak = ["espeak-ng", "--stdout", "-v", voice, "-s", str(speed), text]
    resample = ["sox", "-V1", "-D", "-G", "-t", "wav", "-", "-t", "s16", "-r", str(RATE), "-"]
    source = subprocess.run(speak, capture_output=True, check=True).stdout
    sound = np.frombuffer(
        subprocess.run(resample, input=source, capture_output=True, check=True).stdout, "<i2"
    )
    return sound / np.abs(sound.astype(float)).max()


def speech_and_pauses(seed: int, seconds: float) -> Any:
    """Peaks lie 3 to 24 dB below full scale. A quarter of the utterances have no noise, and the rest have it
    15 to 50 dB below their peak."""
    rng = np.random.default_rng(seed)
    parts: list[Any] = []
    while sum(map(len, parts)) < seconds * RATE:
        text = " ".join(rng.choice(WORDS.split(), rng.integers(2, 9)))
        level = 10 ** (rng.uniform(-24, -3) / 20)
        speech = level * spoken(text, rng.choice(VOICES), int(rng.integers(130, 190)))
        sound = np.pad(speech, (RATE * rng.uniform(0.2, 1.2, 2)).astype(int))
        noise = level * 10 ** (rng.uniform(-50, -15) / 20) if rng.integers(4) else 0
        parts.append(sound + noise * rng.standard_normal(len(sound)))
    return np.concatenate(parts)[: int(seconds * RATE)].clip(-1, 1).astype(np.float32)


def write_wav(path: Path, sound: Any) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(np.round(sound * 32767).astype("<i2").tobytes())


def write_steps(folder: Path, sound: Any) -> list[Path]:
    """Silero VAD's inputs: each step's new sound, after the end of the step before."""
    folder.mkdir(parents=True)
    padded = np.pad(sound, (CONTEXT, 0))
    paths = [folder / f"{step:05}.npz" for step in range(len(sound) // STEP)]
    for step, path in enumerate(paths):
        np.savez(path, input=padded[None, step * STEP : (step + 1) * STEP + CONTEXT], sr=np.array(RATE))
    return paths
