"""GGUF's block formats, byte for byte: an array of blocks runs along its last axis."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Q8_0 = np.dtype([("scale", "f2"), ("codes", "i1", 32)])
Q4_0 = np.dtype([("scale", "f2"), ("codes", "u1", 16)])
Q4_K = np.dtype([("scale", "f2"), ("offset", "f2"), ("factors", "u1", 12), ("codes", "u1", 128)])
BLOCKS = {"q8_0": Q8_0, "q4_0": Q4_0, "q4_k": Q4_K}
VALUES = {Q8_0: 32, Q4_0: 32, Q4_K: 256}  # in one block


def randomise(blocks: Array, rng: np.random.Generator) -> Array:
    """Fills blocks with uniform codes, and scales that give values of about unit variance."""
    raw = blocks.view("u1")
    raw[...] = np.frombuffer(rng.bytes(raw.size), "u1").reshape(raw.shape)
    spread = {Q8_0: 76, Q4_0: 4.8, Q4_K: 270}[blocks.dtype]
    blocks["scale"] = (rng.random(blocks.shape, "f4") + 0.5) / spread
    if blocks.dtype == Q8_0:
        np.maximum(blocks["codes"], -127, out=blocks["codes"])  # no quantiser writes -128
    elif blocks.dtype == Q4_K:
        blocks["offset"] = blocks["scale"] * 7.5
    return blocks


def nibbles(codes: Array) -> Array:
    """Returns the low halves of a run of bytes, followed by the high halves."""
    return np.concatenate([codes & 15, codes >> 4], -1)


def decode(a: Array) -> Array:
    """Returns the float64 values of an array of blocks or of plain numbers."""
    if a.dtype not in VALUES:
        return a.astype("f8")
    scale = a["scale"].astype("f8")[..., None]
    if a.dtype == Q8_0:
        values = scale * a["codes"]
    elif a.dtype == Q4_0:
        values = scale * (nibbles(a["codes"]).view("i1") - 8)
    else:  # each run of 32 has a six-bit factor for the scale, and another for the offset
        first, second, rest = np.split(a["factors"], 3, -1)
        scales = np.concatenate([first & 63, first >> 6 << 4 | rest & 15], -1) * scale
        offsets = np.concatenate([second & 63, second >> 6 << 4 | rest >> 4], -1)
        codes = nibbles(a["codes"].reshape(*a.shape, 4, 32)).reshape(*a.shape, 8, 32)
        values = scales[..., None] * codes
        values -= (offsets * a["offset"].astype("f8")[..., None])[..., None]
    return values.reshape(*a.shape[:-1], -1)
