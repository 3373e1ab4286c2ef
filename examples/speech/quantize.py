"""Quantises Whisper's decoder on some spoken sentences, and writes FOLDER/decoder.stf.

Usage: python -m examples.speech.quantize FOLDER SOUND.wav...
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import staffa

from examples.speech.whisper import Whisper, float_decoder


def quantize(folder: Path, sounds: Sequence[str | Path]) -> staffa.Model:
    whisper, model = Whisper(folder), float_decoder(folder)
    decoder = staffa.Session(model)
    return staffa.quantize(
        model, (whisper.calibration(decoder, path) for path in sounds), folder / "decoder.stf"
    )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        report = quantize(Path(sys.argv[1]), sys.argv[2:]).report
    except (OSError, ValueError, staffa.Error) as error:
        sys.exit(str(error))
    print(report.verdict if report else "")
