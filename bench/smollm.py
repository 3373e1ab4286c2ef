"""Writes SmolLM2-135M-Instruct as a GGUF file of float16, with llama.cpp's own writer and no PyTorch."""

import importlib
import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from huggingface_hub import hf_hub_download
from safetensors import deserialize

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAMES = {
    "embed_tokens": "token_embd",
    "norm": "output_norm",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def fetch(name: str) -> bytes:
    return Path(hf_hub_download(REPOSITORY, name)).read_bytes()


def read_weights() -> dict[str, npt.NDArray[np.float32]]:
    """By llama.cpp's names. The file has bfloat16, which is the high half of a float32."""
    weights = {}
    tensors = deserialize(fetch("model.safetensors"))  # type: ignore[no-untyped-call]
    for name, stored in sorted(tensors):
        layer, part = re.findall(r"model\.(?:layers\.(\d+)\.)?(.+)\.weight", name)[0]
        bits = np.frombuffer(stored["data"], np.uint16).astype(np.uint32) << 16
        prefix = f"blk.{layer}." if layer else ""
        weights[f"{prefix}{NAMES[part]}.weight"] = bits.view(np.float32).reshape(stored["shape"])
    return weights


def add_vocabulary(writer: Any, config: dict[str, Any]) -> None:
    normal, control = 1, 3
    tokenizer = json.loads(fetch("tokenizer.json"))
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([control if token in special else normal for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(fetch("tokenizer_config.json"))["chat_template"])


def import_gguf(llama_source: Path) -> Any:
    sys.path.insert(0, str(llama_source / "gguf-py"))
    return importlib.import_module("gguf")


def write_gguf(llama_source: Path, path: Path) -> None:
    config = json.loads(fetch("config.json"))
    head = config["hidden_size"] // config["num_attention_heads"]
    writer = import_gguf(llama_source).GGUFWriter(path, "llama")
    writer.add_name(REPOSITORY)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_vocabulary(writer, config)
    for name, weights in read_weights().items():
        rows = np.arange(len(weights))
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            # llama.cpp rotates neighbouring rows together, where the source rotates the two halves of a head.
            rows = rows - rows % head + rows % head // 2 + rows % 2 * (head // 2)
        writer.add_tensor(name, weights[rows].astype(np.float16 if weights.ndim == 2 else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
