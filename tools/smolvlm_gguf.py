"""Writes the hub's SmolVLM-256M-Instruct (Apache 2.0, Hugging Face) as text.gguf and vision.gguf, for llama-server."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

Config = dict[str, Any]
UNAVAILABLE = 69


def fetch(name: str) -> Path:
    try:
        return Path(hf_hub_download("HuggingFaceTB/SmolVLM-256M-Instruct", name))
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        print(error, file=sys.stderr)
        sys.exit(UNAVAILABLE)


def tensors() -> Iterator[tuple[str, np.ndarray]]:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    data = np.memmap(fetch("model.safetensors"), mode="r")
    start = 8 + int(data[:8].view("<u8")[0])
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            begin, end = entry["data_offsets"]
            halves = data[start + begin : start + end].view("<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def add_vocabulary(file: gguf.GGUFWriter) -> None:
    tokenizer = json.loads(fetch("tokenizer.json").read_text())
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.__getitem__)
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(tokens)
    file.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    file.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
    file.add_bos_token_id(ids["<|im_start|>"])
    file.add_eos_token_id(ids["<end_of_utterance>"])
    file.add_add_bos_token(False)
    file.add_chat_template(json.loads(fetch("chat_template.json").read_text())["chat_template"])


def text_file(path: Path, text: Config) -> gguf.GGUFWriter:
    file = gguf.GGUFWriter(path, "llama")
    file.add_block_count(text["num_hidden_layers"])
    file.add_context_length(text["max_position_embeddings"])
    file.add_embedding_length(text["hidden_size"])
    file.add_feed_forward_length(text["intermediate_size"])
    file.add_head_count(text["num_attention_heads"])
    file.add_head_count_kv(text["num_key_value_heads"])
    file.add_rope_freq_base(text["rope_theta"])
    file.add_layer_norm_rms_eps(text["rms_norm_eps"])
    add_vocabulary(file)
    return file


def vision_file(path: Path, config: Config) -> gguf.GGUFWriter:
    vision = config["vision_config"]
    file = gguf.GGUFWriter(path, "clip")
    file.add_bool("clip.has_vision_encoder", True)
    file.add_bool("clip.use_gelu", True)
    file.add_string("clip.projector_type", "idefics3")
    for key, value in {
        "projection_dim": config["text_config"]["hidden_size"],
        "image_size": vision["image_size"],
        "preproc_image_size": vision["image_size"],  # Larger images would be cut into tiles.
        "patch_size": vision["patch_size"],
        "embedding_length": vision["hidden_size"],
        "feed_forward_length": 4 * vision["hidden_size"],
        "block_count": 12,
        "attention.head_count": vision["num_attention_heads"],
        "projector.scale_factor": config["scale_factor"],
    }.items():
        file.add_uint32(f"clip.vision.{key}", value)
    file.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    file.add_array("clip.vision.image_mean", [0.5] * 3)
    file.add_array("clip.vision.image_std", [0.5] * 3)
    return file


def main(folder: Path) -> None:
    config = json.loads(fetch("config.json").read_text())
    text = text_file(folder / "text.gguf", config["text_config"])
    vision = vision_file(folder / "vision.gguf", config)
    text_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["text_config"]["num_hidden_layers"])
    vision_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, 12)
    for name, values in tensors():
        is_text = "vision_model" not in name and "connector" not in name
        if is_text and ("q_proj" in name or "k_proj" in name):
            # llama.cpp rotates neighbouring channels, and transformers a head's two halves.
            halves = values.reshape(-1, 2, config["text_config"]["head_dim"] // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        names, file = (text_names, text) if is_text else (vision_names, vision)
        new_name = names.get_name(name.replace("text_model.", ""), try_suffixes=(".weight", ".bias"))
        file.add_tensor(new_name, np.ascontiguousarray(values))
    for file in (text, vision):
        file.write_header_to_file()
        file.write_kv_data_to_file()
        file.write_tensors_to_file()
        file.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
