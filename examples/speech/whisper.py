"""Speech to text with the two models that export.py writes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import staffa
from scipy.io import wavfile  # type: ignore[import-untyped]
from scipy.signal import resample_poly  # type: ignore[import-untyped]
from transformers import WhisperProcessor

RATE = 16000
LONGEST_SECONDS = 30
CAPACITY = 448  # The decoder has this many positions.
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]

Arrays = dict[str, Any]


def read_sound(path: str | Path) -> Any:
    """As one channel, from -1 to 1, at Whisper's rate."""
    rate, samples = wavfile.read(path)
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        samples = (samples.astype(float) - limits.min) / (limits.max - limits.min + 1) * 2 - 1
    if not 0 < len(samples) <= LONGEST_SECONDS * rate:
        raise ValueError(
            f"{path} lasts {len(samples) / rate:.1f} s, and Whisper takes up to {LONGEST_SECONDS} s"
        )
    return resample_poly(samples.reshape(len(samples), -1).mean(axis=1), RATE, rate)


def float_decoder(folder: Path) -> staffa.Model:
    """Its own keys and values are caches that grow. Those of the sound are held for a whole sentence."""
    path = folder / "decoder.onnx"
    return staffa.convert(path, states=staffa.convert(path).suggest_states(), capacity=CAPACITY)


class Whisper:
    def __init__(self, folder: Path) -> None:
        self.processor: Any = WhisperProcessor.from_pretrained(folder, local_files_only=True)
        self.encoder = staffa.Session(folder / "encoder.onnx")
        self.prompt: list[int] = self.processor.tokenizer.convert_tokens_to_ids(PROMPT)
        settings = json.loads((folder / "generation_config.json").read_bytes())
        self.end: int = settings["eos_token_id"]
        self.unwanted = [token for token in settings["suppress_tokens"] if token < self.end]

    def listen(self, path: str | Path) -> Arrays:
        """The keys and values of the sound, by the names of the decoder's states."""
        features = self.processor(read_sound(path), sampling_rate=RATE, return_tensors="np").input_features
        names = [port.name for port in self.encoder.get_outputs()]
        return dict(zip(names, self.encoder.run(None, {"features": features}), strict=True))

    def decode(self, decoder: Any, sound: Arrays) -> Iterator[int]:
        """Gives each token once the decoder has read it, from the prompt's first to the sentence's last."""
        decoder.reset_state()
        for name, array in sound.items():
            decoder.write_state(name, array)
        token = 0
        for place in range(CAPACITY):
            token = self.prompt[place] if place < len(self.prompt) else token
            if token == self.end:
                return
            scores = decoder.run(None, {"input_ids": np.array([[token]])})[0].ravel()[: self.end + 1]
            yield token
            scores[self.unwanted] = -np.inf
            token = int(scores.argmax())

    def text(self, tokens: list[int]) -> str:
        return str(
            self.processor.tokenizer.decode(
                tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
        ).strip()

    def calibration(self, decoder: staffa.Session, path: str | Path) -> staffa.Stream:
        """A sentence as the steps of one stream. The first also writes the states of the sound."""
        sound = self.listen(path)
        steps: list[Arrays] = [{"input_ids": np.array([[token]])} for token in self.decode(decoder, sound)]
        return staffa.Stream([steps[0] | sound, *steps[1:]])
