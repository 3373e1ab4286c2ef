"""Prints when someone speaks in a WAV file, with Silero VAD.

Usage: activity.py MODEL SOUND.wav [CALIBRATION.wav]
With a second file, the model is quantised on that sound, and runs on the DSP.
"""

import sys
import wave
from collections.abc import Iterator
from typing import Any

import numpy as np
import staffa

RATE = 16000
STEP = 512  # New samples in each step.
CONTEXT = 64  # The model also hears this much of the step before.
# Speech starts above one probability, and ends below a lower one, so that it does not flicker.
STARTS, ENDS = 0.5, 0.35


def steps(path: str) -> Iterator[dict[str, Any]]:
    with wave.open(path) as file:
        if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, RATE):
            sys.exit(
                f"{path}: it must be mono, 16-bit and 16 kHz; convert it with `sox IN -c1 -b16 -r16k OUT`"
            )
        window = np.zeros(CONTEXT, np.float32)
        while len(frames := file.readframes(STEP)) == 2 * STEP:
            window = np.concatenate([window[-CONTEXT:], np.frombuffer(frames, "<i2") / np.float32(32768)])
            yield {"input": window[np.newaxis], "sr": np.array(RATE)}


def main(model_file: str, sound: str, calibration: str | None = None) -> None:
    model = staffa.convert(model_file, states={"stateN": "state"})
    if calibration:
        session = staffa.Session(staffa.quantize(model, steps(calibration)), "dsp")
    else:
        session = staffa.Session(model, "cpu")

    start = None
    now = 0.0
    for inputs in steps(sound):
        probability = session.run(None, inputs)[0].item()
        if start is None and probability > STARTS:
            start = now
        elif start is not None and probability < ENDS:
            print(f"{start:.2f} {now:.2f}")
            start = None
        now += STEP / RATE
    if start is not None:
        print(f"{start:.2f} {now:.2f}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (OSError, EOFError, wave.Error, staffa.Error) as error:
        sys.exit(str(error) or "the WAV file ends within its header")
