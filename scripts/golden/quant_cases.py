"""Writes cases for GGUF's narrowest formats: random blocks, and what the gguf package makes of them.

Run it from the repository's root. Needs numpy, gguf and safetensors.
"""

import gguf
import numpy as np
from safetensors.numpy import save_file

ROWS, COLS, DIM = 3, 5, 256
# Where each format's float16 numbers start. MXFP4 has an exponent in its first byte instead.
HALVES = {"Q2_K": [80, 82], "Q3_K": [108], "IQ4_NL": [0], "IQ4_XS": [0], "MXFP4": []}


def write(name: str, rng: np.random.Generator) -> None:
    kind = gguf.GGMLQuantizationType[name]
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(0, 256, (COLS * DIM // values, size), np.uint8)
    for at in HALVES[name]:
        blocks[:, at : at + 2] = rng.normal(0, 0.01, (len(blocks), 1)).astype("<f2").view("u1")
    if not HALVES[name]:
        blocks[:, 0] = 120 + blocks[:, 0] % 8
        blocks[: DIM // values, 0] = np.arange(DIM // values)  # the subnormal scales
    blocks = blocks.reshape(COLS, -1)
    weights = gguf.quants.dequantize(blocks, kind).astype("f4")
    x, bias = rng.standard_normal((ROWS, DIM), "f4"), rng.standard_normal(COLS, "f4")
    exact = weights.astype("f8").T
    steps = np.abs(x).reshape(ROWS, -1, 32).max(2).repeat(32, 1) / 127
    bound = 6 * np.sqrt(steps**2 / 12 @ exact**2) + 1e-6 * (
        np.abs(x) @ np.abs(exact) + np.abs(bias)
    )
    tensors = {"blocks": blocks, "weights": weights, "x": x, "bias": bias}
    tensors |= {"out": (x @ exact + bias).astype("f4"), "bound": bound.astype("f4")}
    source = "random blocks; gguf.quants.dequantize; product in float64"
    about = {"kind": "quant", "format": name, "atol": "0", "rtol": "0", "source": source}
    save_file(tensors, f"testdata/quant/{name.lower()}_random.safetensors", about)


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for format_name in HALVES:
        write(format_name, generator)
