"""Writes a Llama of a billion random weights as a GGUF file, for timing. Its output means nothing."""

import argparse
import ctypes
import os
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from formats import Array

WIDTH, LAYERS, HEADS, KV_HEADS, HIDDEN, VOCABULARY = 2048, 16, 32, 8, 8192, 32000
KV_WIDTH = WIDTH // HEADS * KV_HEADS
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


def describe(file: gguf.GGUFWriter) -> None:
    file.add_context_length(8192)
    file.add_embedding_length(WIDTH)
    file.add_block_count(LAYERS)
    file.add_feed_forward_length(HIDDEN)
    file.add_head_count(HEADS)
    file.add_head_count_kv(KV_HEADS)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_rope_freq_base(500000.0)
    file.add_rope_dimension_count(WIDTH // HEADS)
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


def main() -> None:
    parser = argparse.ArgumentParser(prog="run model", description=__doc__)
    parser.add_argument("mixture", choices=MIXTURES)
    parser.add_argument("path", type=Path, metavar="FILE.gguf")
    args = parser.parse_args()
    usual, fine = MIXTURES[args.mixture]
    file, rng = gguf.GGUFWriter(args.path, "llama"), np.random.default_rng(0)
    describe(file)

    def add(name: str, kind: Type, rows: int, dim: int) -> None:
        blocks = matrix(kind, rows, dim, rng)
        if name == "output":
            blocks[:3] = 0  # so that the end token never wins
        file.add_tensor(f"{name}.weight", blocks, raw_dtype=kind)

    add("token_embd", usual, VOCABULARY, WIDTH)
    add("output", fine, VOCABULARY, WIDTH)
    file.add_tensor("output_norm.weight", np.ones(WIDTH, "f4"))
    for i in range(LAYERS):
        for name in "attn_norm", "ffn_norm":
            file.add_tensor(f"blk.{i}.{name}.weight", np.ones(WIDTH, "f4"))
        add(f"blk.{i}.attn_q", usual, WIDTH, WIDTH)
        add(f"blk.{i}.attn_k", usual, KV_WIDTH, WIDTH)
        add(f"blk.{i}.attn_v", fine if i % 2 else usual, KV_WIDTH, WIDTH)
        add(f"blk.{i}.attn_output", usual, WIDTH, WIDTH)
        add(f"blk.{i}.ffn_gate", usual, HIDDEN, WIDTH)
        add(f"blk.{i}.ffn_up", usual, HIDDEN, WIDTH)
        add(f"blk.{i}.ffn_down", fine if i % 2 else usual, WIDTH, HIDDEN)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


if __name__ == "__main__":
    main()
