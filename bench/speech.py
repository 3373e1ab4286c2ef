"""Whisper-tiny's decoder as a stream: on the CPU beside ONNX Runtime, and quantised on the DSP."""

import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import staffa

from bench.downloads import debian_files, kept
from examples.speech.export import export
from examples.speech.quantize import quantize
from examples.speech.whisper import Whisper, float_decoder

VOICES = ["en-us", "en-gb", "en-us+f3", "en-gb-x-rp"]
CALIBRATION = [
    "The morning train to the coast leaves at a quarter past seven, and it is usually on time.",
    "Please turn off the lights in the kitchen before you go to bed.",
    "My brother bought three green apples, a loaf of bread and some cheese at the market.",
    "How long does it take to walk from the station to the museum?",
    "It rained for most of the week, so the children stayed inside and played cards.",
    "Set an alarm for six thirty tomorrow, and remind me to call the dentist.",
    "The committee will publish its report on water quality early next year.",
    "She opened the old wooden box and found a letter from her grandfather.",
    "Nobody knew why the bridge had been closed, or when it would open again.",
    "A small boat was moving slowly across the lake towards the mountains.",
    "Could you play some quiet music in the living room?",
    "We measured the temperature twice a day and wrote the numbers in a book.",
]
TEST = [
    "The weather will be cold and windy this evening, with some snow in the north.",
    "Send a message to my sister and tell her that I will be twenty minutes late.",
    "After dinner they walked along the river and talked about their plans for the summer.",
    "Which of these two roads is the shorter way to the airport?",
]
TURNS = 9


def speak(text: str, path: Path, voice: str = VOICES[0]) -> Path:
    subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", path, "--", text], check=True)
    return path


def spoken(name: str, texts: Sequence[str]) -> list[Path]:
    return [speak(text, Path(f"{name}{i}.wav"), VOICES[i % len(VOICES)]) for i, text in enumerate(texts)]


def words_of(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def word_errors(got: Sequence[str], due: Sequence[str]) -> int:
    """The fewest words to insert, drop or replace."""
    row = list(range(len(due) + 1))
    for i, word in enumerate(got):
        above, row = row, [i + 1]
        for j, other in enumerate(due):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


class OnnxRuntimeDecoder:
    """The same calls as Staffa's session, with the caches fed back by hand."""

    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.caches = [port for port in self.session.get_inputs() if ".decoder." in port.name]
        self.state: dict[str, Any] = {}

    def reset_state(self) -> None:
        for port in self.caches:
            self.state[port.name] = np.zeros([*port.shape[:2], 0, port.shape[3]], np.float32)

    def write_state(self, name: str, array: Any) -> None:
        self.state[name] = array

    def run(self, names: None, feeds: Mapping[str, Any]) -> list[Any]:
        logits, *present = self.session.run(names, {**feeds, **self.state})
        self.state |= {port.name: array for port, array in zip(self.caches, present, strict=True)}
        return [logits]


def time_tokens(whisper: Whisper, folder: Path, sound: Any, threads: int) -> dict[str, float]:
    """A sentence's time over its tokens, with the writing of the sound's states. The two take turns."""
    decoders = {
        "staffa_ms": staffa.Session(float_decoder(folder), threads=threads),
        "onnx_runtime_ms": OnnxRuntimeDecoder(folder / "decoder.onnx", threads),
    }
    first, second = (list(whisper.decode(decoder, sound)) for decoder in decoders.values())
    if first != second:
        sys.exit("Staffa and ONNX Runtime give different tokens in float32")
    times: dict[str, list[float]] = {name: [] for name in decoders}
    for _ in range(TURNS):
        for name, decoder in decoders.items():
            # The other one's threads stop spinning meanwhile.
            time.sleep(0.2)
            start = time.perf_counter()
            list(whisper.decode(decoder, sound))
            times[name].append(1000 * (time.perf_counter() - start) / len(first))
    return {name: statistics.median(own) for name, own in times.items()}


def transcribe_on_dsp(whisper: Whisper, folder: Path, sounds: Sequence[Any]) -> dict[str, Any]:
    exact, on_dsp = staffa.Session(float_decoder(folder)), staffa.Session(folder / "decoder.stf", "dsp")
    calls, copied, errors, words = [], [], 0, 0
    for sound in sounds:
        tokens = []
        for token in whisper.decode(on_dsp, sound):
            tokens.append(token)
            calls.append(on_dsp.get_dsp_calls())
            copied.append(on_dsp.get_dsp_copied_bytes())
        due = words_of(whisper.text(list(whisper.decode(exact, sound))))
        errors += word_errors(words_of(whisper.text(tokens)), due)
        words += len(due)
    return {
        "plans": on_dsp.get_plan_count(),
        "calls_per_token": max(calls),
        "copied_bytes_per_token": max(copied),
        "words": words,
        "word_errors": errors,
    }


def measure() -> dict[str, Any]:
    """It calibrates on made speech alone, and tests on other sentences and on recordings of a person."""
    folder = Path("whisper")
    shutil.copytree(kept("whisper-tiny", export), folder)
    whisper = Whisper(folder)
    made = [whisper.listen(path) for path in spoken("test", TEST)]
    recordings = sorted(debian_files("pocketsphinx-testdata").glob("pocketsphinx/test/data/librivox/*.wav"))
    figures: dict[str, Any] = {
        f"cpu_{threads}_threads": time_tokens(whisper, folder, made[0], threads) for threads in (1, 2)
    }
    quantize(folder, spoken("calibration", CALIBRATION))
    figures["dsp_made_speech"] = transcribe_on_dsp(whisper, folder, made)
    figures["dsp_recorded_speech"] = transcribe_on_dsp(whisper, folder, [*map(whisper.listen, recordings)])
    return figures
