"""Writes down what a WAV file says in English.

Usage: python -m examples.speech.transcribe FOLDER SOUND.wav [RUNTIME]

With a runtime, such as dsp, the decoder is the one that quantize.py wrote. Without, it is float32 on the CPU.
"""

import sys
from pathlib import Path

import staffa

from examples.speech.whisper import Whisper, float_decoder


def main(folder: Path, sound: str, runtime: str | None = None) -> None:
    whisper = Whisper(folder)
    decoder = (
        staffa.Session(folder / "decoder.stf", runtime) if runtime else staffa.Session(float_decoder(folder))
    )
    print(whisper.text(list(whisper.decode(decoder, whisper.listen(sound)))))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]), *sys.argv[2:])
    except (OSError, ValueError, staffa.Error) as error:
        sys.exit(str(error))
