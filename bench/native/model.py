"""Writes a decoder of random weights as a GGUF file, for timing. Its output means nothing."""

import argparse
import ctypes
import math
import os
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from formats import Array

WIDTH, VOCABULARY = 2048, 32000
# The type of most matrices, and of those that llama.cpp's mixtures keep finer.
MIXTURES = {
    "q4_k_m": (Type.Q4_K, Type.Q6_K),
    "q4_0": (Type.Q4_0, Type.Q4_0),
    "q8_0": (Type.Q8_0, Type.Q8_0),
}


def matrix(kind: Type, rows: int, dim: int, rng: np.random.Generator) -> Array:
    """Returns the bytes of a matrix whose rows are drawn from 509 that ggml has quantised."""
    library = Path(os.environ["PEERS_ENV"], "ggml/libggml-base.so")
    quantise = ctypes.CDLL(str(library)).ggml_quantize_chunk
    pointer, count = ctypes.c_void_p, ctypes.c_int64
    quantise.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
    values, size = gguf.GGML_QUANT_SIZES[kind]
    weights = rng.standard_normal((509, dim), "f4") / np.float32(dim**0.5)
    blocks = np.zeros((len(weights), dim // values * size), "u1")
    quantise(kind, weights.ctypes.data, blocks.ctypes.data, 0, len(weights), dim, None)
    return blocks[rng.integers(len(blocks), size=rows)]


def add_vocabulary(file: gguf.GGUFWriter) -> None:
    kinds = [gguf.TokenType.UNKNOWN] + 2 * [gguf.TokenType.CONTROL] + 256 * [gguf.TokenType.BYTE]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    tokens += ["▁", "a", "b", "▁a", "▁b"]
    tokens += [f"▁t{i}" for i in range(len(tokens), VOCABULARY)]
    file.add_tokenizer_model("llama")
    file.add_token_list(tokens)
    file.add_token_scores([0.0] * VOCABULARY)
    file.add_token_types(kinds + [gguf.TokenType.NORMAL] * (VOCABULARY - len(kinds)))
    file.add_bos_token_id(1)
    file.add_eos_token_id(2)


class Decoder:
    """A file that is being filled."""

    def __init__(self, file: gguf.GGUFWriter, mixture: str) -> None:
        self.file, self.rng = file, np.random.default_rng(0)
        self.usual, self.fine = MIXTURES[mixture]

    def add(self, name: str, *shape: int, fine: bool = False) -> None:
        kind = self.fine if fine else self.usual
        blocks = matrix(kind, math.prod(shape[:-1]), shape[-1], self.rng)
        if name == "output":
            blocks[:3] = 0  # so that the end token never wins
        self.file.add_tensor(f"{name}.weight", blocks.reshape(*shape[:-1], -1), raw_dtype=kind)

    def floats(self, name: str, rows: int, dim: int) -> None:
        weights = self.rng.standard_normal((rows, dim), "f4") / np.float32(dim**0.5)
        self.file.add_tensor(f"{name}.weight", weights)

    def norm(self, name: str, size: int = WIDTH) -> None:
        self.file.add_tensor(f"{name}.weight", np.ones(size, "f4"))

    def begin(self, layers: int, heads: int, kv_heads: int, size: int, rotated: int) -> None:
        file = self.file
        self.queries, self.keys = heads * size, kv_heads * size
        file.add_context_length(8192)
        file.add_embedding_length(WIDTH)
        file.add_block_count(layers)
        file.add_head_count(heads)
        file.add_head_count_kv(kv_heads)
        file.add_key_length(size)
        file.add_value_length(size)
        file.add_layer_norm_rms_eps(1e-5)
        file.add_rope_freq_base(500000.0)
        file.add_rope_dimension_count(rotated)
        add_vocabulary(file)
        self.add("token_embd", VOCABULARY, WIDTH)
        self.add("output", VOCABULARY, WIDTH, fine=True)
        self.norm("output_norm")
        for i in range(layers):
            self.norm(f"blk.{i}.attn_norm")

    def attention(self, i: int, norm_size: int = 0, gated: bool = False) -> None:
        self.add(f"blk.{i}.attn_q", self.queries * (2 if gated else 1), WIDTH)
        self.add(f"blk.{i}.attn_k", self.keys, WIDTH)
        self.add(f"blk.{i}.attn_v", self.keys, WIDTH, fine=i % 2 == 1)
        self.add(f"blk.{i}.attn_output", WIDTH, self.queries)
        if norm_size:
            self.norm(f"blk.{i}.attn_q_norm", norm_size)
            self.norm(f"blk.{i}.attn_k_norm", norm_size)

    def feed_forward(self, i: int, hidden: int, *experts: int) -> None:
        suffix = "_exps" if experts else ""
        self.add(f"blk.{i}.ffn_gate{suffix}", *experts, hidden, WIDTH)
        self.add(f"blk.{i}.ffn_up{suffix}", *experts, hidden, WIDTH)
        self.add(f"blk.{i}.ffn_down{suffix}", *experts, WIDTH, hidden, fine=i % 2 == 1)


def llama(model: Decoder) -> None:
    """A billion weights."""
    layers, hidden = 16, 8192
    model.begin(layers, heads=32, kv_heads=8, size=64, rotated=64)
    model.file.add_feed_forward_length(hidden)
    for i in range(layers):
        model.attention(i)
        model.norm(f"blk.{i}.ffn_norm")
        model.feed_forward(i, hidden)


def qwen3moe(model: Decoder) -> None:
    """Three billion weights: Qwen3-30B-A3B's layers with half of their experts."""
    layers, hidden, experts = 9, 768, 64
    model.begin(layers, heads=32, kv_heads=4, size=128, rotated=128)
    model.file.add_expert_feed_forward_length(hidden)
    model.file.add_expert_count(experts)
    model.file.add_expert_used_count(8)
    for i in range(layers):
        model.attention(i, norm_size=128)
        model.norm(f"blk.{i}.ffn_norm")
        model.floats(f"blk.{i}.ffn_gate_inp", experts, WIDTH)
        model.feed_forward(i, hidden, experts)


def qwen35(model: Decoder) -> None:
    """A billion weights, with the delta rule in three layers of four."""
    layers, hidden, heads, size, taps, file = 16, 6144, 16, 128, 4, model.file
    model.begin(layers, heads=8, kv_heads=2, size=256, rotated=64)
    file.add_feed_forward_length(hidden)
    file.add_rope_dimension_sections([11, 11, 10, 0])
    file.add_ssm_conv_kernel(taps)
    file.add_ssm_state_size(size)
    file.add_ssm_group_count(heads)
    file.add_ssm_time_step_rank(heads)
    file.add_ssm_inner_size(heads * size)
    for i in range(layers):
        model.norm(f"blk.{i}.post_attention_norm")
        model.feed_forward(i, hidden)
        if i % 4 == 3:
            model.attention(i, norm_size=256, gated=True)
            continue
        model.add(f"blk.{i}.attn_qkv", 3 * heads * size, WIDTH)
        model.add(f"blk.{i}.attn_gate", heads * size, WIDTH)
        model.add(f"blk.{i}.ssm_beta", heads, WIDTH)
        model.add(f"blk.{i}.ssm_alpha", heads, WIDTH)
        model.add(f"blk.{i}.ssm_out", WIDTH, heads * size)
        model.floats(f"blk.{i}.ssm_conv1d", 3 * heads * size, taps)
        model.norm(f"blk.{i}.ssm_norm", size)
        file.add_tensor(f"blk.{i}.ssm_a", np.full(heads, -0.1, "f4"))
        file.add_tensor(f"blk.{i}.ssm_dt.bias", np.zeros(heads, "f4"))


ARCHITECTURES = {"llama": llama, "qwen3moe": qwen3moe, "qwen35": qwen35}


def main() -> None:
    parser = argparse.ArgumentParser(prog="run model", description=__doc__)
    parser.add_argument("--architecture", choices=ARCHITECTURES, default="llama")
    parser.add_argument("mixture", choices=MIXTURES)
    parser.add_argument("path", type=Path, metavar="FILE.gguf")
    args = parser.parse_args()
    file = gguf.GGUFWriter(args.path, args.architecture)
    ARCHITECTURES[args.architecture](Decoder(file, args.mixture))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


if __name__ == "__main__":
    main()
