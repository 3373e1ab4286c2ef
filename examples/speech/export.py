"""Exports openai/whisper-tiny as two ONNX models: an encoder, and a decoder that takes one token at a time.

Usage: python -m examples.speech.export FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import torch
from transformers import DynamicCache, EncoderDecoderCache, WhisperForConditionalGeneration, WhisperProcessor

REPOSITORY = "openai/whisper-tiny"


def cache_names(prefix: str, part: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}.{kind}" for layer in range(layers) for kind in ("key", "value")]


class Encoder(torch.nn.Module):  # type: ignore[misc]
    """It gives the keys and values of the sound, so that no token computes them again."""

    def __init__(self, whisper: Any) -> None:
        super().__init__()
        self.whisper = whisper

    def forward(self, features: torch.Tensor) -> list[torch.Tensor]:
        sound = self.whisper.model.encoder(features).last_hidden_state
        return [
            project(sound).unflatten(-1, (layer.encoder_attn.num_heads, -1)).transpose(1, 2)
            for layer in self.whisper.model.decoder.layers
            for project in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)
        ]


class Decoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, whisper: Any) -> None:
        super().__init__()
        self.whisper = whisper

    def forward(self, tokens: torch.Tensor, past: list[torch.Tensor], sound: list[torch.Tensor]) -> list[Any]:
        caches = [DynamicCache(), DynamicCache()]
        for cache, tensors in zip(caches, (past, sound), strict=True):
            for layer in range(len(tensors) // 2):
                cache.update(tensors[2 * layer], tensors[2 * layer + 1], layer)
        # The decoder reads only the keys and values of the sound, but needs to be told that there is one.
        unread = torch.zeros(1, sound[0].shape[2], self.whisper.config.d_model)
        hidden = self.whisper.model.decoder(
            tokens, encoder_hidden_states=unread, past_key_values=EncoderDecoderCache(*caches), use_cache=True
        ).last_hidden_state
        present = [tensor for layer in caches[0].layers for tensor in (layer.keys, layer.values)]
        return [self.whisper.proj_out(hidden), *present]


def export(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    WhisperProcessor.from_pretrained(REPOSITORY).save_pretrained(folder)
    whisper = WhisperForConditionalGeneration.from_pretrained(REPOSITORY).eval()
    whisper.generation_config.save_pretrained(folder)
    layers = whisper.config.decoder_layers
    features = torch.zeros(1, whisper.config.num_mel_bins, 2 * whisper.config.max_source_positions)
    of_sound = cache_names("past_key_values", "encoder", layers)
    encoder = Encoder(whisper).eval()
    torch.onnx.export(
        encoder,
        (features,),
        folder / "encoder.onnx",
        input_names=["features"],
        output_names=of_sound,
        verbose=False,
    )
    with torch.no_grad():
        sound = [tensor.contiguous() for tensor in encoder(features)]
    past = [tensor[:, :, :3].clone() for tensor in sound]
    length = torch.export.Dim("length", max=whisper.config.max_target_positions - 1)
    torch.onnx.export(
        Decoder(whisper).eval(),
        (torch.zeros(1, 1, dtype=torch.int64), past, sound),
        folder / "decoder.onnx",
        input_names=["input_ids", *cache_names("past_key_values", "decoder", layers), *of_sound],
        output_names=["logits", *cache_names("present", "decoder", layers)],
        dynamic_shapes=(None, [{2: length}] * len(past), [None] * len(sound)),
        verbose=False,
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    export(Path(sys.argv[1]))
